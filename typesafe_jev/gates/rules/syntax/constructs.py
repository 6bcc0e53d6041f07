"""`Construct`: a piece of syntax that a rule can ask about."""

from typing import Literal, NamedTuple, TypeAlias

Kind: TypeAlias = Literal[
    "class",
    "function",
    "name",
    "test",
    "comment",
    "import",
    "handler",
    "cast",
    "config",
    "loop",
    "debug",
    "assertion",
    "skip",
    "error_check",
    "line",
    "hunk",
    "waiver",
    "match",
    "suite",
]
INTERNAL_KINDS: tuple[Kind, ...] = ("waiver", "match", "suite")
"""A rule cannot name these. A match is what a rule's `pattern` found. A suite is a module of test code."""


class Construct(NamedTuple):
    """A piece of syntax. Lines and columns are counted from 0, and columns are in characters."""

    kind: Kind
    line: int
    """Where a reader would point: `def`, and not the decorator above it."""
    first: int
    """Its first line, which may be that of a decorator."""
    last: int
    column: int = 0
    names: tuple[str, ...] = ()
    """What it declares, its own name first. For a waiver, the comment. For a match, the pattern."""
    end_column: int | None = None
    """Where it ends on its last line. None is the end of that line."""
