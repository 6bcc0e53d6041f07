"""From readings to flags. Nothing here asks Jev anything."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from pydantic import Field

from ...support.loading import Strict

CONTRADICTION = "contradiction"
THOROUGHNESS = "thoroughness"
WEAKEST_AREA = "weakest_area"
FIXED_IDS = (CONTRADICTION, THOROUGHNESS, WEAKEST_AREA)
"""The checks that every unit has. Any other check is named by its behaviour's text."""

# A reading this close to its threshold is "within noise": another run might put it on the other side. The
# service's readings of one input are reported to span up to 0.16, and this is half of that.
_PROBABILITY_NOISE = 0.08
_LEVEL_NOISE = 0.15


Status: TypeAlias = Literal["ok", "FLAGGED", "accepted", "stale acceptance"]


class _Limit(NamedTuple):
    threshold: float
    high_is_good: bool
    noise: float = _PROBABILITY_NOISE


class CheckThresholds(Strict):
    min_coverage: float = Field(default=0.6, ge=0, le=1)
    max_contradiction: float = Field(default=0.4, ge=0, le=1)
    min_thorough: float = Field(default=2.0, ge=0, le=3)
    max_weakest: float = Field(default=0.8, ge=0, le=1)


@dataclass(frozen=True)
class Check:
    name: str
    reading: float
    status: Status
    within_noise: bool
    note: str | None
    threshold: float

    @property
    def fired(self) -> bool:
        """True if the reading is on the wrong side of the threshold, whether or not that was accepted."""
        return self.status in ("FLAGGED", "accepted")


def check(name: str, reading: float, acceptance: str | None, thresholds: CheckThresholds) -> Check:
    """Compare a reading with its threshold.

    Args:
        name: One of `FIXED_IDS`, or a behaviour's text.
        reading: Jev's answer.
        acceptance: The note of the unit's `accept` entry for this check, if it has one.
        thresholds: The thresholds for this run.
    """
    limit = _limit_for(name, thresholds)
    fired = reading < limit.threshold if limit.high_is_good else reading > limit.threshold
    # Rounding removes floating-point error, which could put a distance of exactly the noise just over it.
    distance = round(abs(reading - limit.threshold), 12)
    status: Status
    if acceptance is None:
        status = "FLAGGED" if fired else "ok"
    else:
        status = "accepted" if fired else "stale acceptance"
    return Check(name, reading, status, distance <= limit.noise, acceptance, limit.threshold)


def _limit_for(name: str, thresholds: CheckThresholds) -> _Limit:
    if name == CONTRADICTION:
        return _Limit(thresholds.max_contradiction, high_is_good=False)
    if name == THOROUGHNESS:
        return _Limit(thresholds.min_thorough, high_is_good=True, noise=_LEVEL_NOISE)
    if name == WEAKEST_AREA:
        return _Limit(thresholds.max_weakest, high_is_good=False)
    return _Limit(thresholds.min_coverage, high_is_good=True)
