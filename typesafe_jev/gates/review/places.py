"""Where the units file names each unit and behaviour, so that a flag can point at a line.

`tomllib` gives values without their positions, so this looks through the text for the strings again.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from .config import OTHER_NAMES, Config

_COMMENT_KEY_OR_STRING = re.compile(
    r"""
    \#[^\n]*
    | \b (?P<key> \w+ ) [ \t]* =
    | (?P<string> "{3} (?:\\.|[^\\])*? "{3,5} | '{3} .*? '{3,5} | " (?:\\.|[^"\\\n])* " | ' [^'\n]* ' )
    """,
    re.VERBOSE | re.DOTALL,
)


class Places(NamedTuple):
    """One unit's line numbers. A key in quotes is not found: its line is None, meaning the whole file."""

    name: int | None
    behaviours: dict[str, int | None]
    acceptances: dict[str | int, int | None]
    """By the name of the check."""

    def of(self, check: str) -> int | None:
        """A check of the whole unit belongs to the line of its name."""
        return self.behaviours.get(check, self.name)


def find_places(text: str, config: Config) -> list[Places]:
    # Units come in the file's order, so the second unit to list a string has its second occurrence.
    lines: dict[tuple[str, str], list[int]] = {}
    for key, string, line in _strings(text):
        name = OTHER_NAMES.get(string, string) if key == "finding" else string
        lines.setdefault((key, name), []).append(line)

    def take(key: str, string: str) -> int | None:
        found = lines.get((key, string))
        return found.pop(0) if found else None

    return [
        Places(
            take("name", unit.name),
            {behaviour: take("behaviours", behaviour) for behaviour in unit.behaviours},
            {accepted.finding: take("finding", str(accepted.finding)) for accepted in unit.accept},
        )
        for unit in config.unit
    ]


def _strings(text: str) -> Iterator[tuple[str, str, int]]:
    """Each string, with the key that it follows and the line that it starts on."""
    key, line, counted = "", 1, 0
    for found in _COMMENT_KEY_OR_STRING.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        if found["key"]:
            key = found["key"]
        elif found["string"]:
            yield key, tomllib.loads(f"value = {found['string']}")["value"], line
