"""From readings to verdicts. Nothing here asks Jev anything."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from typesafe_jev.console.command import Strict

Standing: TypeAlias = Literal["found", "evidence", "close call", "clear"]


class Thresholds(Strict):
    found: float = Field(default=0.85, ge=0, le=1)
    evidence: float = Field(default=0.70, ge=0, le=1)
    close_call: float = Field(default=0.60, ge=0, le=1)
    coverage_gap: float = Field(default=0.85, ge=0, le=1)
    score_level: int = Field(default=3, ge=1, le=4)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.close_call <= self.evidence <= self.found:
            raise ValueError("close_call, evidence and found must rise in that order")
        return self


class Verdict(StrEnum):
    """From best to worst."""

    NO_CHANGES = "NO CHANGES"
    READY = "MERGE READY"
    POLISH = "POLISH THEN MERGE"
    REWORK = "NEEDS REWORK"
    HUMAN = "NEEDS A HUMAN"

    @property
    def exit_code(self) -> int:
        return {Verdict.REWORK: 1, Verdict.HUMAN: 3}.get(self, 0)


@dataclass(frozen=True)
class Reading:
    pattern: str
    path: str
    line: int | None
    removed: bool
    code: str
    value: float
    arithmetic: str
    standing: Standing


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.NO_CHANGES)


def line_value(p: float, excuse: float | None) -> float:
    return p if excuse is None else min(p, round(1 - excuse, 12))


def standing(value: float, strongest: float, limits: Thresholds) -> Standing:
    """`strongest` is the highest line of the same pattern in the same file."""
    if value >= limits.found:
        return "found"
    if value >= limits.evidence and strongest >= limits.found:
        return "evidence"
    return "close call" if value >= limits.close_call else "clear"


def is_gap(whole: float, lines: Iterable[float], limits: Thresholds) -> bool:
    """Jev sees the pattern in the diff, and no candidate line accounts for it."""
    return whole >= limits.coverage_gap and all(value < limits.close_call for value in lines)


def file_verdict(blocking: Iterable[bool], *, unjudged: bool) -> Verdict:
    """`blocking` has one entry for each finding in the file."""
    found = (Verdict.REWORK if one else Verdict.POLISH for one in blocking)
    return Verdict.HUMAN if unjudged else worst([Verdict.READY, *found])
