"""A reviewer's findings."""

import json
from pathlib import Path

from pydantic import Field

from ...support.loading import Strict, load
from ..secrets import holds_secret, is_secret_file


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
        """True if it is about a file of secrets, or quotes a key in any of the fields that are sent."""
        quoted = [self.claim, self.failure_scenario, self.hunk, self.surrounding_code, self.conventions]
        return is_secret_file(self.path) or holds_secret("\n".join(quoted))


def read_claims(path: Path) -> list[Claim]:
    return load(path, list[Claim], json.loads)
