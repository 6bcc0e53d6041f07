"""The log: JSON Lines, one round to a line, each with the format's version.

Version 2 added `quality`, `quoted` and `gaps`. A log is appended to, so one file may hold both versions.
"""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Discriminator, Tag, field_validator

from examples.shared import load

from . import policy
from .history import Round


class _Round1(BaseModel):
    number: int
    fresh: bool
    draft: str
    readings: dict[str, float]
    issues: list[policy.Issue]
    feedback: list[str]

    @field_validator("readings")
    @classmethod
    def _complete(cls, readings: dict[str, float]) -> dict[str, float]:
        missing = policy.CRITERIA.keys() - readings.keys()
        if missing:
            raise ValueError(f"{min(missing)} is missing")
        return readings

    def upgraded(self) -> Round:
        """The round in today's form. Version 1 kept only the mean of the gradings, so `gaps` is empty."""
        sentences = set()
        for note in self.feedback:
            _, _, quoted_sentence = note.partition(' For one: "')
            if quoted_sentence:
                sentences.add(quoted_sentence)
        return Round(**dict(self), quality=policy.quality(self.readings), quoted=len(sentences), gaps={})


class _Line1(BaseModel):
    version: Literal[1]
    round: _Round1


class _Line2(BaseModel):
    version: Literal[2]
    round: Round


def _version_tag(line: object) -> str | None:
    if not isinstance(line, dict):
        return None
    return f"version {line.get('version')}"


# Pydantic checks each line against the model whose tag matches the line's version.
_Line = Annotated[
    Annotated[_Line1, Tag("version 1")] | Annotated[_Line2, Tag("version 2")],
    Discriminator(
        _version_tag,
        custom_error_type="version",
        custom_error_message="this release reads rounds of versions 1 and 2",
    ),
]


def as_line(round_: Round) -> str:
    return json.dumps({"version": 2, "round": asdict(round_)}) + "\n"


def append(path: Path, round_: Round) -> None:
    with path.open("a", encoding="utf-8", newline="\n") as file:
        file.write(as_line(round_))


def read(path: Path) -> list[Round]:
    rounds = []
    for line in load(path, dict[str, _Line], _by_line).values():
        if isinstance(line, _Line2):
            rounds.append(line.round)
        else:
            rounds.append(line.round.upgraded())
    return rounds


def _by_line(text: str) -> dict[str, object]:
    """Parse each line. The keys are "line 1" and so on, because Pydantic names the key in its errors."""
    documents = {}
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                documents[f"line {number}"] = json.loads(line)
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number} is not JSON: {error.msg}") from None
    return documents
