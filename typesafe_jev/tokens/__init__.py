"""Counting tokens as the service does."""
