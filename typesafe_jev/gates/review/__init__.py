"""The engine of `jev review`."""
