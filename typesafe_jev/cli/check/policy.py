"""From readings to verdicts. Nothing here asks Jev anything."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Literal, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from ..shared.loading import Strict
from ..shared.stops import ExitCode
from ..slopcheck.patterns import PATTERNS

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


class Table(Thresholds):
    """The keys of `[tool.jev.slopcheck]`, and of a `--config` file."""

    off: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_all_skipped: bool = False

    @field_validator("off")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in PATTERNS]:
            raise ValueError(f"there is no pattern {unknown[0]!r}. The patterns are {', '.join(PATTERNS)}")
        return names

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.model_dump(include=set(Thresholds.model_fields)))


class Verdict(StrEnum):
    """From best to worst."""

    NO_CHANGES = "NO CHANGES"
    READY = "MERGE READY"
    POLISH = "POLISH THEN MERGE"
    REWORK = "NEEDS REWORK"
    HUMAN = "NEEDS A HUMAN"

    @property
    def exit_code(self) -> ExitCode:
        return {Verdict.REWORK: ExitCode.FINDING, Verdict.HUMAN: ExitCode.NOT_JUDGED}.get(
            self, ExitCode.PASSED
        )


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.NO_CHANGES)


def line_value(p: float, excuse: float | None) -> float:
    """Rounded so that 1 - 0.15 meets a threshold of 0.85."""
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


def verdict_of(*, blocking: bool, gap: bool) -> Verdict:
    """What one finding or coverage gap makes of its file. A polish pattern never fails the gate."""
    if not blocking:
        return Verdict.POLISH
    return Verdict.HUMAN if gap else Verdict.REWORK
