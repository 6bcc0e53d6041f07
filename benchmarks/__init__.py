"""The benchmarks, which print the tables of docs/benchmarks.md in Markdown.

Run them all with `python -m benchmarks`, or run one with `python -m benchmarks.NAME`. Every server that they
use is on loopback. If you change a table's headings here, change them on that page too.

A "goal" is a figure that this project has set for itself. A "target" is a rate that a user asks a threshold
to reach, such as a precision of 0.9.
"""
