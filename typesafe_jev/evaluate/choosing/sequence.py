"""Choosing a threshold by fixed-sequence testing (Learn then Test, Angelopoulos et al. 2021).

A threshold here is a whole number of hundredths, from 0 to 100. It *accepts* the readings at or above it. An
array that has an entry "for each threshold" has 101 entries, and is indexed by the threshold.

A threshold *passes* if an exact one-sided binomial test shows that its true rate, such as its precision, is
above the target. A *bad* threshold is one whose true rate is not. It passes only by luck, with a chance of
`risk` at most. But if all 101 thresholds were tested, there would be many chances of such luck.

So the thresholds are tested in a *walk*. A walk begins at one threshold, its *start*, goes on one hundredth
at a time, and ends at the first threshold that fails. To pass any bad threshold, it must pass the first bad
one on its way. That is a single test, so the whole walk errs with a chance of `risk` at most. All the
thresholds that passed therefore keep the promise together, and the caller may pick any of them.

For precision and accuracy, a walk starts at a strict threshold and goes down. For example, if it starts at 90
and the first failure is at 83, then 90 to 84 have passed. For recall, it starts at 0 and goes up.

The argument above needs two things to stay true:

- The start must not depend on the labels.
- If there are several walks, they must divide the risk between them.

The published proof goes further, and needs a start that is fixed in advance. But a fixed start would find
nothing for a question whose readings never reach it, so our starts depend on the readings. That is checked by
simulation, and is not proved.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..scoring.arrays import UNANSWERED, Counts, Flags, Floats
from ..scoring.significance import chance_of_at_least, chance_of_at_most

STEPS = 100
"""The number of steps from a reading of 0 to a reading of 1. It is also the strictest threshold."""

EVEN_ODDS = 50
"""The threshold 0.50. The cases that it accepts are called the likely ones."""

# How many cases the small start and the medium start accept, as multiples of `Goal.fewest_cases`.
_SMALL_START = 2
_MEDIUM_START = 6

# To estimate how many cases a refused target needs, the sample is scaled up by each of these factors in turn.
# The estimate is the first size that would pass with a chance of `_POWER`.
_GROWTH_FACTORS = [1.1**step for step in range(1, 100)]
_POWER = 0.8


def in_hundredths(readings: Floats) -> Counts:
    """Each reading, rounded down to whole hundredths. That is the strictest threshold that accepts it.

    NaN stands for a case without a reading, and becomes `UNANSWERED`.
    """
    scaled = np.round(readings * STEPS, 6)  # Without this rounding, 0.29 * 100 is 28.999999999999996.
    return np.nan_to_num(np.floor(scaled), nan=UNANSWERED).astype(np.int64)


def accepted_by_threshold(hundredths: Counts) -> Counts:
    """For each threshold, how many of these readings it accepts."""
    readings_at = np.bincount(hundredths[hundredths != UNANSWERED], minlength=STEPS + 1)
    return np.cumsum(readings_at[::-1])[::-1]  # A running total, from the top down.


@dataclass(frozen=True)
class Goal:
    """A rate of at least `target`, to be shown with a chance of `risk` at most of being wrong."""

    target: float
    risk: float

    @property
    def fewest_cases(self) -> int:
        """The smallest sample that can pass. It passes only if every case in it is right."""
        return math.ceil(math.log(self.risk) / math.log(self.target))

    def shared_by(self, tests: int) -> "Goal":
        """The goal for each of several tests, whose risks must add up to this goal's risk."""
        return Goal(self.target, self.risk / tests)

    def is_shown_by(self, right: Counts, tried: Counts) -> Flags:
        """For each pair of counts, whether it shows that the true rate is above the target."""
        return np.asarray(chance_of_at_least(right, tried, self.target) <= self.risk)

    def is_refuted_by(self, right: int, tried: int) -> bool:
        """Whether these counts show that the true rate is under the target."""
        return bool(chance_of_at_most(right, tried, self.target) <= self.risk)

    def chance_to_show(self, tried: int, rate: float) -> float:
        """The chance that a sample of `tried` cases passes, if their true rate is `rate`."""

        def passes(right: int) -> bool:
            return bool(chance_of_at_least(right, tried, self.target) <= self.risk)

        fewest_right = bisect_left(range(tried + 1), True, key=passes)
        return float(chance_of_at_least(fewest_right, tried, rate))


class ThresholdCounts(NamedTuple):
    """Two counts for each threshold. The threshold's rate on the sample is `right / tried`."""

    right: Counts
    tried: Counts
    upwards: bool
    """True if the walk starts at 0 and goes up, as it does for recall."""
    doubtful: int = 0
    """How many cases have no reading, and were counted as accepted and wrong at every threshold."""


def among_accepted(hundredths: Counts, should_accept: Flags, doubtful: int = 0) -> ThresholdCounts:
    """The counts for precision or accuracy: of the accepted cases, how many should have been accepted."""
    return ThresholdCounts(
        right=accepted_by_threshold(hundredths[should_accept]),
        tried=accepted_by_threshold(hundredths) + doubtful,
        upwards=False,
        doubtful=doubtful,
    )


def among_positive(hundredths: Counts, is_positive: Flags) -> ThresholdCounts:
    """The counts for recall: of the positive cases, how many are accepted. An unanswered case is missed."""
    return ThresholdCounts(
        right=accepted_by_threshold(hundredths[is_positive]),
        tried=np.full(STEPS + 1, is_positive.sum()),
        upwards=True,
    )


def strictest_accepting(accepted: Counts, count: int) -> int | None:
    """The highest threshold that accepts at least `count` cases. None if there are not that many."""
    thresholds = np.flatnonzero(accepted >= count)
    return int(thresholds[-1]) if len(thresholds) else None


def _half_of_the_likely(accepted: Counts) -> int:
    """Half the number of readings at or above 0.50, rounded up."""
    return math.ceil(int(accepted[EVEN_ODDS]) / 2)


def starts(tried: Counts, upwards: bool, goal: Goal) -> list[int]:
    """The start of each walk, strictest first. The list is empty if there are too few cases to pass."""
    if upwards:
        return [0] if tried[0] >= goal.fewest_cases else []

    # A start is chosen by its size, which is the number of cases that it accepts. If the size is too small,
    # one unlucky case fails the start. If it is too large, the start takes in readings that are often wrong.
    # Half of the likely cases is a compromise.
    half = _half_of_the_likely(tried)
    medium_size = _MEDIUM_START * goal.fewest_cases
    if half <= medium_size:
        sizes = [max(half, goal.fewest_cases)]
    else:
        # A sample this large can afford to divide the risk between three walks.
        small_size = _SMALL_START * goal.fewest_cases
        large_size = math.ceil(0.75 * tried[EVEN_ODDS])
        sizes = [small_size, medium_size, large_size]

    thresholds = set()
    for size in sizes:
        threshold = strictest_accepting(tried, size)
        if threshold is not None:
            thresholds.add(threshold)
    return sorted(thresholds, reverse=True)


def starts_of(counts: ThresholdCounts, goal: Goal) -> list[int]:
    # The number of doubtful cases depends on their labels, so it must play no part in choosing a start.
    return starts(counts.tried - counts.doubtful, counts.upwards, goal)


def walk(thresholds: Iterable[int], passes: Flags) -> list[int]:
    """The thresholds that come before the first one that fails."""
    return list(takewhile(passes.__getitem__, thresholds))


def passed_thresholds(counts: ThresholdCounts, goal: Goal) -> list[int]:
    """Every threshold that passed, in the order of the walk.

    The last is the lowest that passed for precision or accuracy, and the highest that passed for recall.
    """
    walk_starts = starts_of(counts, goal)
    if not walk_starts:
        return []
    passes = goal.shared_by(len(walk_starts)).is_shown_by(counts.right, counts.tried)
    if counts.upwards:
        return walk(range(STEPS + 1), passes)
    passed: set[int] = set()
    for start in walk_starts:
        passed.update(walk(range(start, -1, -1), passes))
    return sorted(passed, reverse=True)


def choose(counts: ThresholdCounts, goal: Goal) -> int | None:
    """The last of `passed_thresholds`, or None if there are none."""
    passed = passed_thresholds(counts, goal)
    return passed[-1] if passed else None


def middle_of_gap(threshold: int, passed: Iterable[int], accepted: Counts) -> int:
    """Move a threshold to the middle of the gap between two readings, as far as those thresholds passed.

    If no reading lies between 0.60 and 0.80, every threshold from 61 to 80 accepts the same cases. The middle
    one is the safest. A threshold at the edge is so close to a reading that noise could carry it across.
    """
    equivalent = sorted(other for other in passed if accepted[other] == accepted[threshold])
    return equivalent[len(equivalent) // 2]


# The functions below explain a refusal. They play no part in choosing a threshold.


def best_supported(counts: ThresholdCounts, goal: Goal) -> float | None:
    """The highest target, under the goal's own, for which some threshold passes. It has two decimals."""
    for step in range(STEPS - 1, 0, -1):
        target = step / STEPS
        if target < goal.target and choose(counts, Goal(target, goal.risk)) is not None:
            return target
    return None


def most_confident(counts: ThresholdCounts, goal: Goal) -> int:
    """The strictest threshold that accepts enough cases to predict how a larger sample would do.

    A larger sample would start at a stricter threshold, where this sample may have only one or two cases.
    Judged by so few, even a useless question could look promising.
    """
    if counts.upwards:
        return 0
    enough = goal.fewest_cases
    half = _half_of_the_likely(counts.tried)
    if 0 < half < enough:
        enough = half
    return strictest_accepting(counts.tried, enough) or 0


def growth_needed(counts: ThresholdCounts, goal: Goal) -> float | None:
    """How many times larger a sample like this one must be to pass, or None if no size would pass."""
    strictest_measured = most_confident(counts, goal)
    for growth in _GROWTH_FACTORS:
        tried = (counts.tried * growth).astype(np.int64)
        walk_starts = starts(tried, counts.upwards, goal)
        for start in walk_starts:
            # If this sample has too few cases at the start, the rate comes from a lower threshold.
            measured_at = min(start, strictest_measured)
            rate = counts.right[measured_at] / counts.tried[measured_at]
            chance = goal.shared_by(len(walk_starts)).chance_to_show(int(tried[start]), rate)
            if chance >= _POWER:
                return growth
    return None
