"""The log: JSON Lines, one round to a line, each with the format's version."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from typesafe_jev.console.command import load

from .loop import Round


class _Line(BaseModel):
    version: Literal[1]
    round: Round


def append(path: Path, one: Round) -> None:
    with path.open("a", encoding="utf-8") as file:
        file.write(json.dumps({"version": 1, "round": asdict(one)}) + "\n")


def read(path: Path) -> list[Round]:
    def lines(text: str) -> list[Any]:
        return [json.loads(line) for line in text.split("\n") if line.strip()]

    return [line.round for line in load(path, list[_Line], lines)]
