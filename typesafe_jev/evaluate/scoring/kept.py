"""Whether a threshold's promised rate survives a change.

Right and wrong decisions can balance out while that rate falls, as when a new model reads everything lower.
So the rate is checked by itself. Being under the target on these cases is not enough, since noise does that
to a rate near it. It must be clearly under, or else under and clearly lower than before.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ...policy.rules import Promise
from ..choosing.sequence import STEPS
from ..choosing.target import Target
from ..metrics import Estimate, wilson
from .arrays import Counts, Flags
from .readings import Readings
from .significance import chance_of_at_least, chance_of_at_most

Paired: TypeAlias = tuple[Readings, Counts, int | None]
"""A run's readings, its rows of the paired cases, and the outcome that counts as yes."""

_RISK = 0.025  # For each of the two tests.


@dataclass(frozen=True)
class RateCheck:
    promise: Promise
    before: Estimate
    after: Estimate
    missed: bool
    """True if the new run clearly does not keep the promise."""

    @property
    def fell_under(self) -> bool:
        return self.after.value < min(self.promise.target, self.before.value)

    def __str__(self) -> str:
        ending = "so the promise is broken" if self.missed else "which is not clearly missed"
        if self.after.value >= self.promise.target:
            ending = "which is met"
        return (
            f"At {self.promise.cut:.2f}, {self.promise.metric} went from {self.before} to {self.after}. "
            f"The target is {self.promise.target:g}, {ending}."
        )


def check_rate(promise: Promise, old: Paired, new: Paired) -> RateCheck:
    was_hit, was_slip = _hits_and_slips(promise, *old)
    hit, slip = _hits_and_slips(promise, *new)
    before = wilson(was_hit.sum(), was_hit.sum() + was_slip.sum())
    tried = hit.sum() + slip.sum()
    after = wilson(hit.sum(), tried)
    new_slips, mended = np.sum(slip & ~was_slip), np.sum(was_slip & ~slip)
    clearly_under = chance_of_at_most(hit.sum(), tried, promise.target) <= _RISK
    clearly_lower = chance_of_at_least(new_slips, new_slips + mended, 0.5) <= _RISK
    missed = after.value < promise.target and (clearly_under or clearly_lower)
    return RateCheck(promise, before, after, bool(missed))


def _hits_and_slips(
    promise: Promise, readings: Readings, rows: Counts, position: int | None
) -> tuple[Flags, Flags]:
    """The cases that count for the rate, and those that count against it."""
    target = Target(promise.metric, promise.target, promise.confidence, position)
    accepted = target.steps(readings)[rows] >= round(promise.cut * STEPS)
    good = target.good(readings)[rows]
    hits, tried = target.hits_and_tried(accepted, good)
    return hits, tried & ~hits
