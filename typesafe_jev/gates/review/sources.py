"""A unit's files as a `Splittable`, so that `ask_split` cuts an oversized unit and nothing is left out."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, Self

from ...split.text import Text
from ...support.failures import InputError
from .config import Unit


class UnitFile(NamedTuple):
    role: str
    path: str
    content: Text


@dataclass(frozen=True)
class Sources:
    files: Sequence[UnitFile]

    @classmethod
    def read(cls, folder: Path, unit: Unit) -> Self:
        roles = {"implementation": unit.implementation, "tests": unit.tests}
        files = [
            UnitFile(role, path.as_posix(), Text.read(folder / path))
            for role in roles
            for path in dict.fromkeys(roles[role])
        ]
        for role in roles:
            if not any(file.content.text.strip() for file in files if file.role == role):
                raise InputError(f"The {role} files of unit {unit.name!r} are empty.")
        return cls(files)

    def of(self, role: str) -> dict[str, str]:
        return {file.path: file.content.text for file in self.files if file.role == role}

    @property
    def text(self) -> str:
        return "".join(file.content.text for file in self.files)

    def split(self) -> list[Self]:
        first, *others = self.files
        pieces = self.files if others else [first._replace(content=piece) for piece in first.content.split()]
        return [type(self)([piece]) for piece in pieces]

    def join(self, pieces: Sequence[Self]) -> Self:
        files = []
        all_files = (file for piece in pieces for file in piece.files)
        for (role, path), same in groupby(all_files, lambda file: (file.role, file.path)):
            contents = [file.content for file in same]
            files.append(UnitFile(role, path, contents[0].join(contents)))
        return type(self)(files)
