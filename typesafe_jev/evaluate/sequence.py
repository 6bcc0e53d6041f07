"""Choosing a threshold by fixed-sequence testing (Learn then Test, Angelopoulos et al. 2021).

A cut is a whole number of hundredths, 0 to 100, and accepts the readings at or above it. Each cut is one
exact binomial test of "the true rate is under the target". The cuts are tested in an order that the labels
play no part in, and the walk ends at the first failure. To end on a bad cut, it must pass the first bad cut
in that order, and that one test errs with a chance of `risk` at most. So two things must stay true: the
start never looks at `right`, and no second start is tried when the first fails.

The published proof takes an order that is fixed in advance. Our start depends on the readings, which is
checked by simulation and not proved.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

Counts: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

STEPS = 100
UNANSWERED = -1
"""The hundredths of a case without a reading, which no cut accepts."""

_EVEN_ODDS = 50
_LARGEST_START = 6  # As a multiple of the fewest cases that can pass.

# An estimate of the cases needed is the first of these multiples of the sample that passes 4 times in 5.
_GROWTH = [1.1**step for step in range(1, 100)]
_POWER = 0.8


def hundredths(readings: NDArray[np.float64]) -> Counts:
    """The strictest cut that accepts each reading. NaN stands for no reading."""
    # Rounded first, because 0.29 * 100 is 28.999999999999996.
    return np.nan_to_num(np.floor(np.round(readings * STEPS, 6)), nan=UNANSWERED).astype(np.int64)


def accepted_by_cut(steps: Counts) -> Counts:
    """For each cut, how many of these readings it accepts."""
    at_each = np.bincount(steps[steps != UNANSWERED], minlength=STEPS + 1)
    return np.cumsum(at_each[::-1])[::-1]


@dataclass(frozen=True)
class Goal:
    """A rate of at least `target`, with a chance of `risk` at most that the promise is false."""

    target: float
    risk: float

    @property
    def fewest(self) -> int:
        """The fewest cases that can pass, which they do only if all are right."""
        return math.ceil(math.log(self.risk) / math.log(self.target))

    def is_shown_by(self, right: Counts, tried: Counts) -> Flags:
        return np.asarray(binom.sf(right - 1, tried, self.target) <= self.risk)

    def is_refuted_by(self, right: int, tried: int) -> bool:
        return bool(binom.cdf(right, tried, self.target) <= self.risk)

    def chance_to_show(self, tried: int, rate: float) -> float:
        """How often that many cases pass, if their true rate is `rate`."""
        most_that_fails = binom.isf(self.risk, tried, self.target)
        return float(binom.sf(most_that_fails, tried, rate))


class Tally(NamedTuple):
    """For each cut, the rate that is promised is `right / tried`."""

    right: Counts
    tried: Counts
    upwards: bool
    """Whether the walk starts at 0 and grows stricter. Otherwise it starts strict and loosens."""


def among_accepted(steps: Counts, good: Flags) -> Tally:
    """Precision or accuracy: how many of the accepted cases are good."""
    return Tally(accepted_by_cut(steps[good]), accepted_by_cut(steps), upwards=False)


def among_good(steps: Counts, good: Flags) -> Tally:
    """Recall: how many of the good cases are accepted. One without a reading counts as missed."""
    return Tally(accepted_by_cut(steps[good]), np.full(STEPS + 1, good.sum()), upwards=True)


def _strictest_accepting(accepted: Counts, count: int) -> int | None:
    cuts = np.flatnonzero(accepted >= count)
    return int(cuts[-1]) if len(cuts) else None


def _half_of_the_likely(accepted: Counts) -> int:
    return math.ceil(int(accepted[_EVEN_ODDS]) / 2)


def start(tried: Counts, upwards: bool, goal: Goal) -> int | None:
    """The first cut to test, or None if no cut has enough cases. It is given no labels to look at."""
    if upwards:
        return 0 if tried[0] >= goal.fewest else None
    # A small start fails on one unlucky case. A large one reaches down into doubtful readings.
    wanted = min(max(_half_of_the_likely(tried), goal.fewest), _LARGEST_START * goal.fewest)
    return _strictest_accepting(tried, wanted)


def choose(tally: Tally, goal: Goal) -> int | None:
    """The last cut that passes before the first that fails, or None if the start does not pass."""
    first = start(tally.tried, tally.upwards, goal)
    if first is None:
        return None
    passes, chosen = goal.is_shown_by(tally.right, tally.tried), None
    for cut in range(first, STEPS + 1) if tally.upwards else range(first, -1, -1):
        if not passes[cut]:
            break
        chosen = cut
    return chosen


def best_supported(tally: Tally, goal: Goal) -> float | None:
    """The highest target under the goal's, in hundredths, for which there is a threshold."""
    targets = (step / STEPS for step in range(STEPS - 1, 0, -1))
    lower = (Goal(target, goal.risk) for target in targets if target < goal.target)
    return next((one.target for one in lower if choose(tally, one) is not None), None)


def most_confident(tally: Tally, goal: Goal) -> int:
    """The strictest cut with enough cases to say how a larger sample would do.

    A larger sample starts at a stricter cut. Judged by the one or two cases that this sample has there,
    even a useless question could look promising.
    """
    if tally.upwards:
        return 0
    enough = min(_half_of_the_likely(tally.tried) or goal.fewest, goal.fewest)
    return _strictest_accepting(tally.tried, enough) or 0


def growth_needed(tally: Tally, goal: Goal) -> float | None:
    """How many times larger a sample like this one must be to pass, or None if no size would."""
    strictest = most_confident(tally, goal)
    for growth in _GROWTH:
        tried = (tally.tried * growth).astype(np.int64)
        first = start(tried, tally.upwards, goal)
        if first is None:
            continue
        known = min(first, strictest)
        if goal.chance_to_show(int(tried[first]), tally.right[known] / tally.tried[known]) >= _POWER:
            return growth
    return None
