"""Each gateway's and local server's routes and envelopes around the service."""
