"""From readings to flags. Nothing here asks Jev anything."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class Limit(NamedTuple):
    threshold: float
    high_is_good: bool
    noise: float


COVERAGE = Limit(0.6, high_is_good=True, noise=0.05)
FIXED = {
    "contradiction": Limit(0.4, high_is_good=False, noise=0.05),
    "thoroughness": Limit(2.0, high_is_good=True, noise=0.15),
}


@dataclass(frozen=True)
class Check:
    name: str
    reading: float
    status: Literal["ok", "FLAGGED", "accepted", "stale acceptance"]
    within_noise: bool
    note: str | None


def check(name: str, reading: float, acceptance: str | None) -> Check:
    """`name` is a fixed id or a behaviour."""
    limit = FIXED.get(name, COVERAGE)
    fired = reading < limit.threshold if limit.high_is_good else reading > limit.threshold
    within_noise = round(abs(reading - limit.threshold), 12) <= limit.noise
    if acceptance is None:
        return Check(name, reading, "FLAGGED" if fired else "ok", within_noise, None)
    return Check(name, reading, "accepted" if fired else "stale acceptance", within_noise, acceptance)
