"""The patterns, which `patterns.toml` holds as data."""

from pathlib import Path

from ...console.command import Strict, load
from ..findings import Rule
from .syntax.constructs import Kind


class Pattern(Strict):
    """The top of `patterns.toml` explains each field."""

    title: str
    meaning: str
    fix: str
    blocking: bool
    needs_goal: bool = False
    needs_references: bool = False
    whole: str
    yes: str | None = None
    no: str | None = None
    levels: list[str] | None = None
    kinds: list[Kind]
    line: str
    line_yes: str | None = None
    line_no: str | None = None
    excuse: str | None = None


PATTERNS = load(Path(__file__).with_name("patterns.toml"), dict[str, Pattern])
RULES = {name: Rule(name, one.title, one.meaning, one.fix) for name, one in PATTERNS.items()}
