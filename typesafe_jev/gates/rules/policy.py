"""From readings to verdicts. A reading is Jev's probability that a rule is broken.

One promise shapes this file: raising a reading never turns a failure into a pass.

A high reading for a file's whole diff is a *coverage gap*, which fails the gate, unless one of the file's
lines is a finding and so explains it. A line that is only a close call does not explain it. If it did, then
raising that line from clear to a close call would remove the gap, and the file would pass.
"""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Literal, Self, TypeAlias

from pydantic import Field, model_validator

from ...support.loading import Strict
from ..gate import Decision
from .rules import Example, GateRule, Glob, RuleName, TeamRule

Standing: TypeAlias = Literal["found", "evidence", "close call", "clear"]


class LineThresholds(Strict):
    """The thresholds for readings. The fields are keys of the settings."""

    found: float = Field(default=0.85, ge=0, le=1)
    """A line that reads this or more is a finding."""
    evidence: float = Field(default=0.70, ge=0, le=1)
    """Once a rule has a finding in a file, the file's other lines from here up are shown as evidence."""
    close_call: float = Field(default=0.60, ge=0, le=1)
    """Any other line from here up is shown, and decides nothing."""
    coverage_gap: float = Field(default=0.85, ge=0, le=1)
    """A whole diff that reads this or more is a coverage gap, if none of its lines is a finding."""
    score_level: int = Field(default=3, ge=1, le=4)
    """The reading of a Score is its probability of this level or a higher one."""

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
    def all_rules(self) -> Mapping[str, GateRule]:
        """The gate's rules by name, including those that are off."""

    def examples_of(self, name: str) -> tuple[Sequence[Example], Sequence[Example]]:
        """The code that a rule must flag, and the code that it must pass."""
        rule = self.all_rules()[name]
        return rule.flags, rule.passes


class CheckSettings(RuleSettings):
    rules: dict[RuleName, TeamRule] = Field(default_factory=dict)

    def all_rules(self) -> Mapping[str, GateRule]:
        return {name: GateRule.of(name, rule) for name, rule in self.rules.items()}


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


def line_value(probability: float, excuse: float | None) -> float:
    """A line's reading. If the rule also asks whether the line has an excuse, a likely excuse lowers it."""
    if excuse is None:
        return probability
    # The rounding removes floating-point error, so that a value which is exactly at a threshold reaches it.
    return min(probability, round(1 - excuse, 12))


def standing(value: float, strongest: float, thresholds: LineThresholds) -> Standing:
    """Classify a line's reading. `strongest` is the rule's highest reading for any line in the file."""
    if value >= thresholds.found:
        return "found"
    if value >= thresholds.evidence and strongest >= thresholds.found:
        return "evidence"
    return "close call" if value >= thresholds.close_call else "clear"


def is_gap(whole: float, lines: Iterable[float], thresholds: LineThresholds) -> bool:
    """True if Jev sees the rule broken in the whole diff, but on none of its lines."""
    return whole >= thresholds.coverage_gap and all(value < thresholds.found for value in lines)


def verdict_of(*, blocking: bool, gap: bool) -> Verdict:
    """The verdict that one finding or coverage gap gives its file. Only a blocking rule can fail the gate."""
    if not blocking:
        return Verdict.POLISH
    return Verdict.HUMAN if gap else Verdict.REWORK
