"""Draft, grade, revise."""
