"""The engine of `jev check` and `jev slopcheck`."""
