"""Plumbing that the rest of the package shares: JSON content, frames, files, locks and wording."""
