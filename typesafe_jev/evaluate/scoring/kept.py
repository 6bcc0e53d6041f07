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
    may_be_missed: bool = False
    """True if it might clearly not, once it was known which cases are copies."""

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


def check_rate(promise: Promise, old: Paired, new: Paired, unnamed_copies: int = 0) -> RateCheck:
    """`unnamed_copies` of the cases are no evidence, and nobody knows which. So both extremes are tested."""
    was_hit, was_slip = _hits_and_slips(promise, *old)
    hit, slip = _hits_and_slips(promise, *new)
    before = wilson(was_hit.sum(), was_hit.sum() + was_slip.sum())
    after = wilson(hit.sum(), hit.sum() + slip.sum())
    hits = int(hit.sum())
    slips = int(slip.sum())
    new_slips = int(np.sum(slip & ~was_slip))
    mended = int(np.sum(was_slip & ~slip))

    def less_copies(count: int) -> int:
        return max(0, count - unnamed_copies)

    missed = _is_missed(promise.target, hits, less_copies(slips), less_copies(new_slips), mended)
    may_be_missed = _is_missed(promise.target, less_copies(hits), slips, new_slips, less_copies(mended))
    return RateCheck(promise, before, after, missed, may_be_missed)


def _is_missed(target: float, hits: int, slips: int, new_slips: int, mended: int) -> bool:
    tried = hits + slips
    clearly_under = chance_of_at_most(hits, tried, target) <= _RISK
    clearly_lower = chance_of_at_least(new_slips, new_slips + mended, 0.5) <= _RISK
    return wilson(hits, tried).value < target and bool(clearly_under or clearly_lower)


def _hits_and_slips(
    promise: Promise, readings: Readings, rows: Counts, position: int | None
) -> tuple[Flags, Flags]:
    """The cases that count for the rate, and those that count against it."""
    target = Target(promise.metric, promise.target, promise.confidence, position)
    accepted = target.steps(readings)[rows] >= round(promise.cut * STEPS)
    good = target.good(readings)[rows]
    hits, tried = target.hits_and_tried(accepted, good)
    return hits, tried & ~hits
