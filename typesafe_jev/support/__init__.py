"""Plumbing that the rest of the package shares: JSON content, frames, files, locks and wording.

The command and the gates also share `failures`, and the reading of settings in `loading` and `project`.
"""
