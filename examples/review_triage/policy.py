"""From readings to a verdict. Nothing here asks Jev anything."""

from dataclasses import dataclass
from enum import StrEnum

DROP_UNDER, ESCALATE_UNDER, DUPLICATE_FROM, NOTE_UNDER, OLDER_UNDER = 0.35, 0.70, 0.70, 0.55, 0.40


class Verdict(StrEnum):
    COMMENT = "COMMENT"
    NOTE = "NOTE"
    ESCALATE = "ESCALATE"
    DUPLICATE = "DUPLICATE"
    DROP = "DROP"


@dataclass(frozen=True)
class Readings:
    grounding: float
    claim: float
    failure: float
    novelty: float
    worth: float
    severity: float
    duplicate: float = 0.0


def doubt(**readings: float) -> tuple[Verdict, str] | None:
    name = min(readings, key=readings.__getitem__)
    for verdict, cut in ((Verdict.DROP, DROP_UNDER), (Verdict.ESCALATE, ESCALATE_UNDER)):
        if readings[name] < cut:
            return verdict, f"{name} {readings[name]:.2f} is under {cut:.2f}"
    return None


def decide(readings: Readings, *, asserts_failure: bool) -> tuple[Verdict, str]:
    if doubted := doubt(grounding=readings.grounding, claim=readings.claim):
        return doubted
    if readings.duplicate >= DUPLICATE_FROM:
        return Verdict.DUPLICATE, f"a known issue matches at {readings.duplicate:.2f}"
    if asserts_failure and (doubted := doubt(failure=readings.failure)):
        return doubted
    if readings.worth < NOTE_UNDER:
        return Verdict.NOTE, f"worth {readings.worth:.2f} is under {NOTE_UNDER:.2f}"
    return Verdict.COMMENT, f"worth {readings.worth:.2f}"


def possibly_older(readings: Readings) -> bool:
    return readings.novelty < OLDER_UNDER
