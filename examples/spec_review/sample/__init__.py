"""A small library with gaps in its tests, for spec_review to read."""
