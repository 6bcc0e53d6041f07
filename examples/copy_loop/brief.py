"""What is to be written, and the style guide that it answers to."""

import re
from dataclasses import dataclass
from pathlib import Path

from pydantic import Field

from typesafe_jev import Text
from typesafe_jev.console.command import InputError, Strict

_LIST_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+(?:`(.+?)`)?")


class Brief(Strict):
    brief: str
    audience: str
    tone: str
    format: str
    words: int = Field(ge=1)
    max_rounds: int = Field(default=8, ge=1, le=100)
    style_guide: Path


@dataclass(frozen=True)
class Guide:
    text: str
    watched: list[re.Pattern[str]]


def read_guide(path: Path) -> Guide:
    """The last section is a list. Each item starts with a regular expression in backticks."""
    guide = Text.read(path)
    watched = []
    for number, line in guide.sections[-1][1].lines.items() if guide.sections else ():
        if item := _LIST_ITEM.match(line):
            try:
                watched.append(re.compile(item[1], re.IGNORECASE))
            except (re.error, TypeError):
                raise InputError(
                    f"{path}, line {number}: expected a regular expression in backticks"
                ) from None
    if not watched:
        raise InputError(f"{path}: the last section must list the regex checks, as in: - `\\bsimply\\b`")
    return Guide(guide.text, watched)
