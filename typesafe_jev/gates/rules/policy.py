"""From readings to verdicts. Nothing here asks Jev anything.

Invariant: raising a reading never turns a failure into a pass. A high reading for a file's whole diff is a
coverage gap unless one of its lines is a finding. A close call is not enough to explain it: otherwise a line
that rose from clear to a close call would remove the gap, and the file would pass.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from ...support.loading import Strict
from ..gate import Decision
from .rules import Example, Glob, Pattern, RuleName, TeamRule

Standing: TypeAlias = Literal["found", "evidence", "close call", "clear"]


class LineThresholds(Strict):
    found: float = Field(default=0.85, ge=0, le=1)
    evidence: float = Field(default=0.70, ge=0, le=1)
    close_call: float = Field(default=0.60, ge=0, le=1)
    coverage_gap: float = Field(default=0.85, ge=0, le=1)
    score_level: int = Field(default=3, ge=1, le=4)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.close_call <= self.evidence <= self.found:
            raise ValueError(
                "close_call, evidence and found must rise in that order, "
                f"but they are {self.close_call}, {self.evidence} and {self.found}"
            )
        return self


class RuleSettings(LineThresholds):
    """The keys that `[tool.jev.check]` and `[tool.jev.slopcheck]` share."""

    off: tuple[str, ...] = ()
    exclude: tuple[Glob, ...] = ()
    include: tuple[Glob, ...] = ()
    allow_all_skipped: bool = False

    @cached_property
    def thresholds(self) -> LineThresholds:
        return LineThresholds(**self.model_dump(include=set(LineThresholds.model_fields)))

    @abstractmethod
    def all_patterns(self) -> Mapping[str, Pattern]:
        """The gate's rules by name, including those that are off."""

    def examples_of(self, name: str) -> tuple[Sequence[Example], Sequence[Example]]:
        """The code that a rule must flag, and the code that it must pass."""
        pattern = self.all_patterns()[name]
        return pattern.flags, pattern.passes


class CheckSettings(RuleSettings):
    rules: dict[RuleName, TeamRule] = Field(default_factory=dict)

    def all_patterns(self) -> Mapping[str, Pattern]:
        return {name: Pattern.of(name, rule) for name, rule in self.rules.items()}


class Verdict(StrEnum):
    """From best to worst."""

    NO_CHANGES = "NO CHANGES"
    READY = "MERGE READY"
    POLISH = "POLISH THEN MERGE"
    REWORK = "NEEDS REWORK"
    HUMAN = "NEEDS A HUMAN"

    @property
    def decision(self) -> Decision:
        failures: dict[Verdict, Decision] = {Verdict.REWORK: "fail", Verdict.HUMAN: "escalate"}
        return failures.get(self, "pass")


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.NO_CHANGES)


def line_value(p: float, excuse: float | None) -> float:
    """A line's reading, capped at 1 - `excuse`. That is rounded, so that 1 - 0.15 meets a 0.85 threshold."""
    return p if excuse is None else min(p, round(1 - excuse, 12))


def standing(value: float, strongest: float, limits: LineThresholds) -> Standing:
    """Classify a line's reading. `strongest` is the pattern's highest reading for any line in the file."""
    if value >= limits.found:
        return "found"
    if value >= limits.evidence and strongest >= limits.found:
        return "evidence"
    return "close call" if value >= limits.close_call else "clear"


def is_gap(whole: float, lines: Iterable[float], limits: LineThresholds) -> bool:
    """Jev sees the pattern in the diff, and on none of its lines."""
    return whole >= limits.coverage_gap and all(value < limits.found for value in lines)


def verdict_of(*, blocking: bool, gap: bool) -> Verdict:
    """What one finding or coverage gap makes of its file. A polish pattern never fails the gate."""
    if not blocking:
        return Verdict.POLISH
    return Verdict.HUMAN if gap else Verdict.REWORK
