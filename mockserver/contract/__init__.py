"""`jev-mock check`, which tests whether any server behaves as the Jev service is known to."""
