"""Where the units file names each unit and behaviour, so that a flag can point at a line.

`tomllib` gives values without their positions, so this looks through the text for the strings again.
"""

import re
import tomllib
from collections.abc import Iterator
from typing import NamedTuple

from .config import OTHER_NAMES, Config

# Comments are matched so that a quote inside one is not taken for a string. TOML has four kinds of string.
_COMMENT_KEY_OR_STRING = re.compile(
    r"""
    \#[^\n]*
    | \b (?P<key> \w+ ) [ \t]* =
    | (?P<string> "{3} (?:\\.|[^\\])*? "{3,5} | '{3} .*? '{3,5} | " (?:\\.|[^"\\\n])* " | ' [^'\n]* ' )
    """,
    re.VERBOSE | re.DOTALL,
)


class Places(NamedTuple):
    """The line numbers of one unit's strings in the units file.

    A line is None if the string was not found, as when its key is in quotes. The flag then points at the
    whole file.
    """

    name: int | None
    behaviours: dict[str, int | None]
    acceptances: dict[str | int, int | None]
    """By the name of the check."""

    def of(self, check: str) -> int | None:
        """The line for a check. A check that is about the whole unit gets the line of the unit's name."""
        return self.behaviours.get(check, self.name)


def find_places(text: str, config: Config) -> list[Places]:
    """The places of each unit, in the order of `config.unit`."""
    # For each key and string, the lines where they occur together.
    lines: dict[tuple[str, str], list[int]] = {}
    for key, string, line in _strings(text):
        name = OTHER_NAMES.get(string, string) if key == "finding" else string
        lines.setdefault((key, name), []).append(line)

    def take(key: str, string: str) -> int | None:
        """Several units may list the same string. They come in the file's order, so each takes the next."""
        remaining = lines.get((key, string))
        return remaining.pop(0) if remaining else None

    places = []
    for unit in config.unit:
        name_line = take("name", unit.name)
        behaviours = {behaviour: take("behaviours", behaviour) for behaviour in unit.behaviours}
        acceptances = {accepted.finding: take("finding", str(accepted.finding)) for accepted in unit.accept}
        places.append(Places(name_line, behaviours, acceptances))
    return places


def _strings(text: str) -> Iterator[tuple[str, str, int]]:
    """Yield each string's key, its value, and the line that it starts on."""
    key = ""
    line = 1
    counted_up_to = 0
    for match in _COMMENT_KEY_OR_STRING.finditer(text):
        line += text.count("\n", counted_up_to, match.start())
        counted_up_to = match.start()
        if match["key"]:
            key = match["key"]
        elif match["string"]:
            value = tomllib.loads(f"value = {match['string']}")["value"]  # This undoes quotes and escapes.
            yield key, value, line
