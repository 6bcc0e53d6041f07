"""The gates' engine."""
