"""Whether a new run still keeps the rate that a threshold promised.

Comparing accuracy is not enough. If a new model gives lower readings throughout, a threshold accepts fewer
cases. Its false alarms and its new misses may cancel out in the accuracy, while its recall falls badly. So
the promised rate is checked separately.

A rate near its target often dips under it by chance. So the promise counts as missed only if the rate is
under the target, and one of two exact binomial tests agrees:

- The rate is clearly under the target.
- The rate is clearly lower than it was in the old run, on the same cases.

A *hit* is a case that counts for the rate, and a *slip* is a case that counts against it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...policy.rules import Promise
from ..choosing.sequence import STEPS
from ..choosing.target import Target
from ..metrics import Estimate, wilson
from .arrays import Counts, Flags
from .readings import Readings
from .significance import chance_of_at_least, chance_of_at_most

_RISK = 0.025  # For each of the two tests.


class PairedCases(NamedTuple):
    """One run's side of the cases that both runs have."""

    readings: Readings
    rows: Counts
    """Where those cases are in `readings`. Both sides list the cases in the same order."""
    positive_position: int | None
    """The position of the outcome that counts as yes. None for accuracy."""


@dataclass(frozen=True)
class RateCheck:
    """A promised rate, as measured in the old run and in the new one."""

    promise: Promise
    before: Estimate
    after: Estimate
    missed: bool
    """True if the new run clearly does not keep the promise."""
    may_be_missed: bool = False
    """True if `missed` could turn out true, were it known which cases are copies."""

    @property
    def fell_under(self) -> bool:
        """True if the rate is under its target and lower than before, whether or not that is significant."""
        return self.after.value < min(self.promise.target, self.before.value)

    def __str__(self) -> str:
        if self.after.value >= self.promise.target:
            ending = "which is met"
        elif self.missed:
            ending = "so the promise is broken"
        else:
            ending = "which is not clearly missed"
        return (
            f"At {self.promise.cut:.2f}, {self.promise.metric} went from {self.before} to {self.after}. "
            f"The target is {self.promise.target:g}, {ending}."
        )


def check_rate(promise: Promise, old: PairedCases, new: PairedCases, unmarked_copies: int = 0) -> RateCheck:
    """Measure the promised rate in both runs, and test whether the new run misses it.

    Args:
        unmarked_copies: How many of the cases are copies, if the runs' files do not say which ones.
    """
    was_hit, was_slip = _hits_and_slips(promise, old)
    is_hit, is_slip = _hits_and_slips(promise, new)
    before = wilson(was_hit.sum(), was_hit.sum() + was_slip.sum())
    hits = int(is_hit.sum())
    slips = int(is_slip.sum())
    after = wilson(hits, hits + slips)
    new_slips = int(np.sum(is_slip & ~was_slip))
    mended_slips = int(np.sum(was_slip & ~is_slip))

    def minus_copies(count: int) -> int:
        return max(0, count - unmarked_copies)

    # Copies are no evidence, and any case could be one, so both extremes are tested. First the copies are
    # taken from the cases that speak against the new run, and then from the cases that speak for it.
    missed = _is_missed(promise.target, hits, minus_copies(slips), minus_copies(new_slips), mended_slips)
    may_be_missed = _is_missed(
        promise.target, minus_copies(hits), slips, new_slips, minus_copies(mended_slips)
    )
    return RateCheck(promise, before, after, missed, may_be_missed)


def _is_missed(target: float, hits: int, slips: int, new_slips: int, mended_slips: int) -> bool:
    tried = hits + slips
    clearly_under = chance_of_at_most(hits, tried, target) <= _RISK
    clearly_lower = chance_of_at_least(new_slips, new_slips + mended_slips, 0.5) <= _RISK
    return wilson(hits, tried).value < target and bool(clearly_under or clearly_lower)


def _hits_and_slips(promise: Promise, cases: PairedCases) -> tuple[Flags, Flags]:
    target = Target(promise.metric, promise.target, promise.confidence, cases.positive_position)
    accepted = target.hundredths(cases.readings)[cases.rows] >= round(promise.cut * STEPS)
    should_accept = target.should_accept(cases.readings)[cases.rows]
    hits, tried = target.hits_and_tried(accepted, should_accept)
    return hits, tried & ~hits
