"""Running an evaluation: checking the cases, asking about them, and the run file."""
