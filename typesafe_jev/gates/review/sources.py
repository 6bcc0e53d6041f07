"""A unit's files as a `Splittable`, so that `ask_split` can judge a large unit in parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, Self

from ...split.text import Text
from ...support.failures import InputError
from .config import Unit


class UnitFile(NamedTuple):
    role: str
    """Either "implementation" or "tests"."""
    path: str
    content: Text


@dataclass(frozen=True)
class Sources:
    files: Sequence[UnitFile]

    @classmethod
    def read(cls, folder: Path, unit: Unit) -> Self:
        roles = {"implementation": unit.implementation, "tests": unit.tests}
        files = []
        for role, paths in roles.items():
            for path in dict.fromkeys(paths):  # A file that is listed twice is sent once.
                files.append(UnitFile(role, path.as_posix(), Text.read(folder / path)))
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
        """Several files are split into single files, and a single file into pieces of its text."""
        pieces = self.files
        if len(self.files) == 1:
            file = self.files[0]
            pieces = [file._replace(content=content) for content in file.content.split()]
        return [type(self)([piece]) for piece in pieces]

    def join(self, pieces: Sequence[Self]) -> Self:
        """Put pieces together in one part. Neighbouring pieces of the same file become one text again."""
        files = []
        all_files = chain.from_iterable(piece.files for piece in pieces)
        for (role, path), of_one_file in groupby(all_files, lambda file: (file.role, file.path)):
            contents = [file.content for file in of_one_file]
            files.append(UnitFile(role, path, contents[0].join(contents)))
        return type(self)(files)
