"""From readings to flags. Nothing here asks Jev anything."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from pydantic import Field

from ...support.loading import Strict

CONTRADICTION, THOROUGHNESS, WEAKEST_AREA = FIXED_IDS = ("contradiction", "thoroughness", "weakest_area")
"""The checks of every unit. Any other check is named by its behaviour's text."""

# Half of the widest span that live readings of one input have shown, which is 0.16.
_PROBABILITY_NOISE = 0.08
_LEVEL_NOISE = 0.15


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
    status: Literal["ok", "FLAGGED", "accepted", "stale acceptance"]
    within_noise: bool
    note: str | None
    threshold: float

    @property
    def fired(self) -> bool:
        return self.status in ("FLAGGED", "accepted")


def check(name: str, reading: float, acceptance: str | None, thresholds: CheckThresholds) -> Check:
    """Compare a reading with its threshold. `name` is one of `FIXED_IDS`, or a behaviour's text."""
    limit = {
        CONTRADICTION: _Limit(thresholds.max_contradiction, high_is_good=False),
        THOROUGHNESS: _Limit(thresholds.min_thorough, high_is_good=True, noise=_LEVEL_NOISE),
        WEAKEST_AREA: _Limit(thresholds.max_weakest, high_is_good=False),
    }.get(name, _Limit(thresholds.min_coverage, high_is_good=True))
    fired = reading < limit.threshold if limit.high_is_good else reading > limit.threshold
    within_noise = round(abs(reading - limit.threshold), 12) <= limit.noise
    if acceptance is None:
        return Check(name, reading, "FLAGGED" if fired else "ok", within_noise, None, limit.threshold)
    status: Literal["accepted", "stale acceptance"] = "accepted" if fired else "stale acceptance"
    return Check(name, reading, status, within_noise, acceptance, limit.threshold)
