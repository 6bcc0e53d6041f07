"""The engine of `jev triage`."""
