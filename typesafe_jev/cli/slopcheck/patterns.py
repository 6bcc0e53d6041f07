"""The patterns, which `patterns.toml` holds as data."""

import re
from pathlib import Path

from ..check.syntax.constructs import Kind
from ..gates.findings import Rule
from ..shared.loading import Strict, load

_TEST_FILE = re.compile(
    r"(?:^|/)(?:(?:tests?|__tests__|__mocks__|testdata)/|test_[^/]*$|conftest\.py$)|(?:_test|\.test|\.spec)\.\w+$"
)


class Pattern(Strict):
    """The top of `patterns.toml` explains each field."""

    title: str
    meaning: str
    fix: str
    blocking: bool
    needs_goal: bool = False
    needs_references: bool = False
    spares_test_files: bool = False
    whole: str
    yes: str | None = None
    no: str | None = None
    levels: list[str] | None = None
    kinds: list[Kind]
    line: str
    line_yes: str | None = None
    line_no: str | None = None
    excuse: str | None = None

    def applies_to(self, kind: Kind, path: str) -> bool:
        return kind in self.kinds and not (self.spares_test_files and _TEST_FILE.search(path))


PATTERNS = load(Path(__file__).with_name("patterns.toml"), dict[str, Pattern])
RULES = {name: Rule(name, one.title, one.meaning, one.fix) for name, one in PATTERNS.items()}
