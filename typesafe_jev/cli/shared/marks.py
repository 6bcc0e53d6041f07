"""The *mark* in a sheet's column `jev.chosen`, which records why a row was chosen and what the person saw.

In format 2, a mark looks like this:

    v2 precision 90% wording 5d41402a options 9e107d9d text 7b502c3a1f48e2c1

- `precision 90% wording 5d41402a` is the *purpose*: the target, and a hash of the question's wording. It
  tells `jev eval` how the row was chosen, and tells a later run whether either has changed.
- `options` is a hash of the outcomes that the person chose among, with their descriptions.
- `text` is a hash of the state. It ties the label to that text, whatever a spreadsheet does to the cells.

In the sheet of an audit, the purpose is `audit` and a hash of the thresholds, their targets and the wording.
That hash leaves out the model, so that the same labels can test the policy on any model.

    v2 audit 3c59dc04 options 9e107d9d text 7b502c3a1f48e2c1

Format 1 has no hash of the options or of the text, and ends in a hash of the row's key:

    v1 precision 90% wording 5d41402a row 7b502c3a1f48
"""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...questions import Question, encoded_of
from ..tables.header import folded
from ..tables.reading import Table
from ..tables.writing import inert_cell

MARK_COLUMN = "jev.chosen"
VERSION = 2
AUDIT = "audit"

_VERSION = re.compile(r"v(\d+) ")
_FORMATS = (
    re.compile(r"v2 (?P<purpose>.*) options (?P<options>[0-9a-f]{8}) text (?P<text>[0-9a-f]{16})"),
    re.compile(r"v1 (?P<purpose>.*) row (?P<key>[0-9a-f]{12})"),
)


@dataclass(frozen=True)
class Mark:
    purpose: str
    options: str | None = None
    text: str | None = None
    key: str | None = None
    """Format 1 has this hash, and neither `options` nor `text`."""

    def __str__(self) -> str:
        return f"v{VERSION} {self.purpose} options {self.options} text {self.text}"


def mark_column(table: Table) -> str | None:
    return table.find_column(MARK_COLUMN)


def read_mark(cell: str) -> Mark | None:
    for pattern in _FORMATS:
        match = pattern.fullmatch(cell.strip())
        if match:
            return Mark(**match.groupdict())
    return None


def is_audit(purpose: str) -> bool:
    return purpose.startswith(f"{AUDIT} ")


def is_from_newer_release(cell: str) -> bool:
    match = _VERSION.match(cell.strip())
    return match is not None and int(match[1]) > VERSION


def short_hash(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


def key_hash(key: str) -> str:
    return short_hash(key, 12)


def text_hash(state: Mapping[str, Any]) -> str:
    """A hash of a state, which ignores the order of its fields and the letter case of their names."""
    cells = sorted((folded(field), inert_cell(value)) for field, value in state.items())
    return short_hash(json.dumps(cells), 16)


def options_hash(questions: Iterable[Question[Any]]) -> str:
    """A hash that ignores the order of a Choice's options, since a label names its option."""
    options = [encoded_of(question).fields.get("criteria") for question in questions]
    return short_hash(json.dumps(options, sort_keys=True), 8)
