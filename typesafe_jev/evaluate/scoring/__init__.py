"""Scoring answers against labels: a question's outcomes, its readings, and whether a rate was kept."""
