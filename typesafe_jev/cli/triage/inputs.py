"""A reviewer's findings."""

import json
from pathlib import Path

from pydantic import Field

from ..gates.secrets import holds_private_key, is_secret_file
from ..shared.loading import Strict, load


class Claim(Strict):
    """One finding as the reviewer wrote it, which Jev has yet to judge."""

    claim: str = Field(min_length=1)
    failure_scenario: str = ""
    hunk: str
    surrounding_code: str = ""
    file: str
    line: int
    conventions: str = ""
    asserts_failure: bool = True

    @property
    def has_scenario(self) -> bool:
        return bool(self.failure_scenario.strip())

    @property
    def path(self) -> str:
        """`file` as git and SonarQube spell it."""
        return self.file.replace("\\", "/").removeprefix("./")

    @property
    def is_secret(self) -> bool:
        return is_secret_file(self.path) or holds_private_key(f"{self.hunk}\n{self.surrounding_code}")


def read_claims(path: Path) -> list[Claim]:
    return load(path, list[Claim], json.loads)
