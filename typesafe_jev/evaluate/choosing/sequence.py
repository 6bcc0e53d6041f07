"""Choosing a threshold by fixed-sequence testing (Learn then Test, Angelopoulos et al. 2021).

A cut is a whole number of hundredths, 0 to 100, and accepts the readings at or above it. Each cut is one
exact binomial test of "the true rate is under the target". The cuts are tested in an order that the labels
play no part in, and the walk ends at the first failure. To end on a bad cut, it must pass the first bad cut
in that order, and that one test errs with a chance of `risk` at most. So two things must stay true: the
starts never look at the labels, and walks from several starts share the risk between them. Every cut that
passed then keeps the promise at once, so any of them may be picked afterwards.

The published proof takes an order that is fixed in advance. Our starts depend on the readings, which is
checked by simulation and not proved.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..scoring.arrays import UNANSWERED, Counts, Flags
from ..scoring.significance import chance_of_at_least, chance_of_at_most

STEPS = 100

_EVEN_ODDS = 50
_SMALL_START, _LARGEST_START = 2, 6  # As multiples of the fewest cases that can pass.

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

    def shared_by(self, tests: int) -> "Goal":
        """The goal of each of that many tests, if their risks are to add up to this one's."""
        return Goal(self.target, self.risk / tests)

    def is_shown_by(self, right: Counts, tried: Counts) -> Flags:
        return np.asarray(chance_of_at_least(right, tried, self.target) <= self.risk)

    def is_refuted_by(self, right: int, tried: int) -> bool:
        return bool(chance_of_at_most(right, tried, self.target) <= self.risk)

    def chance_to_show(self, tried: int, rate: float) -> float:
        """How often that many cases pass, if their true rate is `rate`."""

        def passes(right: int) -> bool:
            return bool(chance_of_at_least(right, tried, self.target) <= self.risk)

        fewest_right = bisect_left(range(tried + 1), True, key=passes)
        return float(chance_of_at_least(fewest_right, tried, rate))


class CutCounts(NamedTuple):
    """For each cut, the rate that is promised is `right / tried`."""

    right: Counts
    tried: Counts
    upwards: bool
    """Whether the walk starts at 0 and grows stricter. Otherwise it starts strict and loosens."""
    doubtful: int = 0
    """How many of `tried`, at every cut, have no reading and were counted as wrong to be safe."""


def among_accepted(steps: Counts, good: Flags, doubtful: int = 0) -> CutCounts:
    """Precision or accuracy: how many of the accepted cases are good."""
    return CutCounts(accepted_by_cut(steps[good]), accepted_by_cut(steps) + doubtful, False, doubtful)


def among_good(steps: Counts, good: Flags) -> CutCounts:
    """Recall: how many of the good cases are accepted. One without a reading counts as missed."""
    return CutCounts(accepted_by_cut(steps[good]), np.full(STEPS + 1, good.sum()), upwards=True)


def strictest_accepting(accepted: Counts, count: int) -> int | None:
    cuts = np.flatnonzero(accepted >= count)
    return int(cuts[-1]) if len(cuts) else None


def _half_of_the_likely(accepted: Counts) -> int:
    return math.ceil(int(accepted[_EVEN_ODDS]) / 2)


def starts(tried: Counts, upwards: bool, goal: Goal) -> list[int]:
    """The first cut of each walk. There is none if no cut has enough cases. No label is looked at."""
    if upwards:
        return [0] if tried[0] >= goal.fewest else []
    # A small start fails on one unlucky case. A large one reaches down into doubtful readings.
    half, largest = _half_of_the_likely(tried), _LARGEST_START * goal.fewest
    if half <= largest:
        sizes = [max(half, goal.fewest)]
    else:  # There are enough cases to pay for trying both kinds.
        sizes = [_SMALL_START * goal.fewest, largest, math.ceil(0.75 * tried[_EVEN_ODDS])]
    cuts = {strictest_accepting(tried, size) for size in sizes}
    return sorted((cut for cut in cuts if cut is not None), reverse=True)


def starts_of(tally: CutCounts, goal: Goal) -> list[int]:
    return starts(tally.tried - tally.doubtful, tally.upwards, goal)


def walk(cuts: Iterable[int], passes: Flags) -> list[int]:
    """The cuts before the first that fails."""
    return list(takewhile(passes.__getitem__, cuts))


def passed_cuts(tally: CutCounts, goal: Goal) -> list[int]:
    """Every cut that keeps the promise. The last is the one that gives up least of the other rate."""
    firsts = starts_of(tally, goal)
    if not firsts:
        return []
    passes = goal.shared_by(len(firsts)).is_shown_by(tally.right, tally.tried)
    if tally.upwards:
        return walk(range(STEPS + 1), passes)
    passed = {cut for first in firsts for cut in walk(range(first, -1, -1), passes)}
    return sorted(passed, reverse=True)


def choose(tally: CutCounts, goal: Goal) -> int | None:
    """The last of `passed_cuts`, or None if there are none."""
    passed = passed_cuts(tally, goal)
    return passed[-1] if passed else None


def middle_of_gap(cut: int, passed: Iterable[int], accepted: Counts) -> int:
    """The middle one of the passed cuts that accept the same cases as `cut`.

    A cut at the edge of a gap sits next to a reading, which the noise between repeats would carry across it.
    """
    alike = sorted(one for one in passed if accepted[one] == accepted[cut])
    return alike[len(alike) // 2]


def best_supported(tally: CutCounts, goal: Goal) -> float | None:
    """The highest target under the goal's, in hundredths, for which there is a threshold."""
    targets = (step / STEPS for step in range(STEPS - 1, 0, -1))
    lower = (Goal(target, goal.risk) for target in targets if target < goal.target)
    return next((one.target for one in lower if choose(tally, one) is not None), None)


def most_confident(tally: CutCounts, goal: Goal) -> int:
    """The strictest cut with enough cases to say how a larger sample would do.

    A larger sample starts at a stricter cut. Judged by the one or two cases that this sample has there,
    even a useless question could look promising.
    """
    if tally.upwards:
        return 0
    enough = min(_half_of_the_likely(tally.tried) or goal.fewest, goal.fewest)
    return strictest_accepting(tally.tried, enough) or 0


def growth_needed(tally: CutCounts, goal: Goal) -> float | None:
    """How many times larger a sample like this one must be to pass, or None if no size would."""
    strictest = most_confident(tally, goal)
    for growth in _GROWTH:
        tried = (tally.tried * growth).astype(np.int64)
        firsts = starts(tried, tally.upwards, goal)
        for first in firsts:
            known = min(first, strictest)
            rate = tally.right[known] / tally.tried[known]
            if goal.shared_by(len(firsts)).chance_to_show(int(tried[first]), rate) >= _POWER:
                return growth
    return None
