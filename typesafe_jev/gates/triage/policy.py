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
        return self not in (Verdict.DUPLICATE, Verdict.DROP)


@dataclass(frozen=True)
class Readings:
    grounding: float
    claim: float
    failure: float | None
    """None for a finding that asserts no failure and has no scenario."""
    novelty: float
    worth: float
    severity: float
    duplicate: float = 0.0


def doubt(limits: TriageThresholds, **readings: float) -> tuple[Verdict, str] | None:
    """The verdict and its reason, if the lowest of these readings is too low to go on."""
    name = min(readings, key=readings.__getitem__)
    for verdict, cut in ((Verdict.DROP, limits.drop_under), (Verdict.ESCALATE, limits.escalate_under)):
        if readings[name] < cut:
            return verdict, f"{name} {readings[name]:.2f} is under {cut:.2f}"
    return None


def decide(readings: Readings, limits: TriageThresholds, *, asserts_failure: bool) -> tuple[Verdict, str]:
    if doubted := doubt(limits, grounding=readings.grounding, claim=readings.claim):
        return doubted
    if readings.duplicate >= limits.duplicate_from:
        return Verdict.DUPLICATE, f"a known issue matches at {readings.duplicate:.2f}"
    if (
        asserts_failure
        and readings.failure is not None
        and (doubted := doubt(limits, failure=readings.failure))
    ):
        return doubted
    if readings.worth < limits.note_under:
        return Verdict.NOTE, f"worth {readings.worth:.2f} is under {limits.note_under:.2f}"
    return Verdict.COMMENT, f"worth {readings.worth:.2f}"


def possibly_older(readings: Readings, limits: TriageThresholds) -> bool:
    return readings.novelty < limits.older_under
