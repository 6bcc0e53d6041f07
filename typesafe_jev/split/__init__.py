"""Cutting large input into parts that fit, and merging their answers. No network."""
