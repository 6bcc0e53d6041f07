"""A reviewer's findings."""

import json
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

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

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.asserts_failure and not self.has_scenario:
            raise ValueError(
                "this finding asserts a failure and has no failure_scenario. "
                "Give one, or set asserts_failure to false if it is about style or upkeep"
            )
        return self

    @property
    def has_scenario(self) -> bool:
        return bool(self.failure_scenario.strip())

    @property
    def path(self) -> str:
        """`file` as git and SonarQube spell it."""
        return self.file.replace("\\", "/").removeprefix("./")


def read_claims(path: Path) -> list[Claim]:
    return load(path, list[Claim], json.loads)
