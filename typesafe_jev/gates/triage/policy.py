"""From readings to a verdict. Nothing here asks Jev anything."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from pydantic import Field, model_validator

from ...support.loading import Strict


class TriageThresholds(Strict):
    """The keys of `[tool.jev.triage]`."""

    drop_under: float = Field(default=0.35, ge=0, le=1)
    escalate_under: float = Field(default=0.70, ge=0, le=1)
    duplicate_from: float = Field(default=0.70, gt=0, le=1)
    note_under: float = Field(default=0.55, ge=0, le=1)
    older_under: float = Field(default=0.40, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.drop_under > self.escalate_under:
            raise ValueError("drop_under must not be over escalate_under")
        return self


class Verdict(StrEnum):
    COMMENT = "COMMENT"
    NOTE = "NOTE"
    ESCALATE = "ESCALATE"
    DUPLICATE = "DUPLICATE"
    DROP = "DROP"

    @property
    def survives(self) -> bool:
        """True if someone should still see a finding with this verdict."""
        return self not in (Verdict.DUPLICATE, Verdict.DROP)


@dataclass(frozen=True)
class Readings:
    """Jev's answers about one finding. Each but `severity` is the probability that a statement is true."""

    grounding: float
    """The code that the claim describes is really there."""
    claim: float
    """The claim is true of that code."""
    failure: float | None
    """The failure would happen. It is None for a finding that asserts no failure and has no scenario."""
    novelty: float
    """The change introduced the problem."""
    worth: float
    """The merge should wait for a fix."""
    severity: float
    """The expected level of severity, from 0 to 4."""
    duplicate: float = 0.0
    """The likeliest known issue is the same defect."""


def doubt(thresholds: TriageThresholds, **readings: float) -> tuple[Verdict, str] | None:
    """If the lowest of these readings is too low to trust the finding, return a verdict and its reason."""
    name = min(readings, key=readings.__getitem__)
    lowest = readings[name]
    if lowest < thresholds.drop_under:
        return Verdict.DROP, f"{name} {lowest:.2f} is under {thresholds.drop_under:.2f}"
    if lowest < thresholds.escalate_under:
        return Verdict.ESCALATE, f"{name} {lowest:.2f} is under {thresholds.escalate_under:.2f}"
    return None


def decide(readings: Readings, thresholds: TriageThresholds, *, asserts_failure: bool) -> tuple[Verdict, str]:
    """The verdict about a finding, and its reason. The first test that applies decides."""
    doubted = doubt(thresholds, grounding=readings.grounding, claim=readings.claim)
    if doubted:
        return doubted
    if readings.duplicate >= thresholds.duplicate_from:
        return Verdict.DUPLICATE, f"a known issue matches at {readings.duplicate:.2f}"
    if asserts_failure and readings.failure is not None:
        doubted = doubt(thresholds, failure=readings.failure)
        if doubted:
            return doubted
    if readings.worth < thresholds.note_under:
        return Verdict.NOTE, f"worth {readings.worth:.2f} is under {thresholds.note_under:.2f}"
    return Verdict.COMMENT, f"worth {readings.worth:.2f}"


def possibly_older(readings: Readings, thresholds: TriageThresholds) -> bool:
    return readings.novelty < thresholds.older_under
