"""What is to be written, and how strictly it is judged."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from examples.shared import Strict

from .policy import THRESHOLDS


class Brief(Strict):
    brief: str
    audience: str
    tone: str
    format: str
    words: int = Field(ge=1)
    """About how many words to write."""
    max_rounds: int = Field(default=8, ge=1, le=100)
    style_guide: Path
    gradings: int = Field(default=2, ge=1, le=20)
    """How many times each draft is graded. The readings are averaged."""
    thresholds: dict[str, Annotated[float, Field(ge=0, le=1)]] = THRESHOLDS

    @field_validator("thresholds")
    @classmethod
    def _fill_in_defaults(cls, given: dict[str, float]) -> dict[str, float]:
        unknown = given.keys() - THRESHOLDS.keys()
        if unknown:
            raise ValueError(f"unknown key {min(unknown)!r}. The thresholds are {', '.join(THRESHOLDS)}")
        return THRESHOLDS | given
