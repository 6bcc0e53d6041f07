"""Which rows of a judged pool to label, and which cuts their labels have shown to hold.

The pool is shuffled once, and a row here is a position in that order. As in `sequence`, cuts are tested in an
order that the testing labels play no part in, and the walk never goes past a cut that has not passed. The
test differs: it is the likelihood ratio averaged over the rates above the target. For a bad cut, that ever
reaches `1 / risk` with a chance of `risk` at most (Ville's inequality). So the promise holds whenever the
labelling stops, and the result may be looked at after every label.

For precision, the first fifth of the rows only plans the order of cuts, and a cut is tested on the other rows
that it accepts. For recall and accuracy, every row is labelled in turn, which makes a random sample.

A test reads labels only up to the first row that has none. Spare labels therefore do no harm, and no row can
be skipped. Giving up on a cut early costs power, but never makes a promise false.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, betaln

from ..scoring.arrays import UNANSWERED, Counts, Flags
from .frequent import FrequentRows
from .sequence import STEPS, Goal, accepted_by_cut, strictest_accepting
from .target import Target

UNLABELLED, CANNOT_TELL = -1, -2
"""In place of a row's outcome. A row of which a person cannot tell counts against every cut."""

_SCOUTED = 12  # How many planning rows are labelled to see whether a starting cut is strict enough.
_STRICTEST_START = 0.625  # Planning rows, as a multiple of the fewest. Four times as many then test it.
_HOPELESS = 0.001


def is_shown(right: int, tried: int, goal: Goal) -> bool:
    """The test that may be repeated after every label."""
    if right <= tried * goal.target:
        return False
    wrong = tried - right
    at_target = right * math.log(goal.target) + wrong * math.log1p(-goal.target)
    above_target = betaln(right + 1, wrong + 1) + math.log(bdtr(right, tried + 1, goal.target))
    return bool(above_target - math.log1p(-goal.target) - at_target >= -math.log(goal.risk))


@lru_cache(maxsize=100_000)
def rows_needed(wrong: int, goal: Goal) -> int:
    """The fewest rows that pass with this many wrong among them."""
    enough = wrong + 1
    while not is_shown(enough - wrong, enough, goal):
        enough *= 2
    return bisect_left(range(enough), True, lo=wrong, key=lambda rows: is_shown(rows - wrong, rows, goal))


@dataclass(frozen=True)
class Trial:
    """How far the test of one cut has come."""

    cut: int
    right: int
    tried: int
    lacking: int
    """How many more right rows in a row would make it pass. 0 if it has passed."""
    hopeless: bool = False
    """True if the rows run out first, or the cut is all but certainly under the target."""
    outweighed: bool = False
    """True if it is hopeless because rows with many copies go wrong."""


class Search:
    """The walk for one target.

    Args:
        steps: For each row, the strictest cut that accepts it.
        good: For each row, whether it is right to accept it. The caller fills this in with the labels.
        truth: For each row, its label, which the caller fills in.
        weights: For each row, how many copies it stands for. None if there are no copies.
    """

    def __init__(
        self, target: Target, steps: Counts, good: Flags, truth: Counts, weights: Counts | None = None
    ) -> None:
        self.target = target
        self._frequent = None if weights is None else FrequentRows(target, steps, weights)
        self._steps, self._good, self._truth = steps.astype(np.int8), good, truth
        self._first_tested = 0 if target.metric == "recall" else len(steps) // 5
        self._planned = accepted_by_cut(steps[: self._first_tested])
        self._tested = accepted_by_cut(steps[self._first_tested :])
        self.accepted = self._planned + self._tested
        """For each cut, how many rows of the pool it accepts."""
        enough = math.ceil(_STRICTEST_START * target.goal.fewest)
        likely = int(self._planned[STEPS // 2])
        if enough // 2 <= likely < enough:  # A short test of likely rows beats a long one of unlikely rows.
            enough = likely
        self.strictest = strictest_accepting(self._planned, enough) or 0
        """The strictest cut that the pool has enough rows to test."""
        self.passed: list[Trial] = []
        self.current: Trial | None = None
        """The cut that more labels would test. None once there is no further cut."""
        self._scouts: Counts = np.empty(0, np.int64)
        self._labels = 0

    def advance(self, labels: int) -> None:
        """Go as far as the labels allow, given their number. If one has changed, clear `passed` first."""
        self._labels = labels
        cut = self._cut_after(self.passed[-1].cut) if self.passed else self._start()
        while cut is not None:
            self.current = self._trial(cut)
            if self.current.lacking:
                return
            self.passed.append(self.current)
            cut = self._cut_after(cut)
        self.current = None

    @property
    def could_gain(self) -> bool:
        return self.current is not None and not self.current.hopeless

    def wanted(self, count: int) -> list[int]:
        """The next rows to label, in order.

        After a pass, the next cut soon lacks a label. So a batch looks ahead to the cuts that it may reach.
        """
        if self.current is None or self.current.hopeless:
            return []
        wanted = dict.fromkeys(self._unlabelled(self._scouts))
        if self._frequent is not None:
            wanted |= dict.fromkeys(self._unlabelled(self._frequent.at(self.current.cut)))
        cut: int | None = self.current.cut
        while cut is not None and len(wanted) < count:
            rows = self._rows_for(cut, self._labels + count)
            if count == 1 or self.target.metric != "precision":
                return list(wanted | dict.fromkeys(self._unlabelled(rows)))[:count]
            wanted |= dict.fromkeys(self._unlabelled(rows[: self._likely_enough(rows)]))
            cut = self._cut_after(cut)
        return list(wanted)[:count]

    def _unlabelled(self, rows: Counts) -> list[int]:
        return [int(row) for row in rows[self._truth[rows] == UNLABELLED]]

    def _likely_enough(self, rows: Counts) -> int:
        """How many of these rows would pass a cut, if those without labels are like those with them."""
        labelled = self._truth[rows] != UNLABELLED
        wrong = labelled & ~self._good[rows]
        rate = (wrong.sum() + 0.5) / (labelled.sum() + 1)
        expected = np.cumsum(np.where(labelled, wrong, rate)).round().astype(int).tolist()
        needed = {count: rows_needed(count, self.target.goal) for count in set(expected)}
        return next((size for size, count in enumerate(expected, 1) if size >= needed[count]), len(rows))

    def _start(self) -> int:
        """The first cut to test. While `_scouts` holds rows, their labels may yet make it stricter."""
        if self.target.metric == "recall":
            return 0
        goal, self._scouts = self.target.goal, np.empty(0, np.int64)
        strictest = self.strictest
        cut = min(self._halved(STEPS // 2), strictest)
        allowed = math.floor(round(_SCOUTED / 2 * (1 - goal.target), 9))
        while cut < strictest and self.target.metric == "precision":
            scouts = self._accepted_rows(cut, 0, self._first_tested, _SCOUTED)
            labelled = self._labelled_part(scouts)
            if np.sum(~self._good[labelled]) <= allowed:
                self._scouts = scouts[len(labelled) :]
                break
            cut = min(max(self._halved(cut), cut + 1), strictest)
        return cut

    def _halved(self, cut: int) -> int:
        """The strictest cut that accepts half as many planning rows."""
        return strictest_accepting(self._planned, math.ceil(self._planned[cut] / 2)) or 0

    def _cut_after(self, cut: int) -> int | None:
        if self.target.metric == "recall":
            return cut + 1 if cut < STEPS else None
        return strictest_accepting(self._planned, self._planned[cut] + 1)

    def _trial(self, cut: int) -> Trial:
        goal = self.target.goal
        if len(self._scouts):  # The start is not settled, so no testing label may be read yet.
            needed = rows_needed(0, goal)
            return Trial(cut, 0, 0, len(self._scouts) + needed, hopeless=bool(self._tested[cut] < needed))
        rows = self._labelled_part(self._rows_for(cut, self._labels))
        is_right = self._outcomes(cut, rows)
        tried = len(is_right)
        # The cut passes if, for some number of wrong rows, enough rows came before the next wrong one.
        for wrong, before_next in enumerate([*np.flatnonzero(~is_right).tolist(), tried]):
            needed = rows_needed(wrong, goal)
            if before_next >= needed:
                return self._with_frequent_rows(Trial(cut, needed - wrong, needed, lacking=0), rows)
        lacking = needed - tried
        left = len(self._steps) - len(rows) if self.target.metric == "recall" else self._tested[cut] - tried
        refuted = bdtr(tried - wrong, tried, goal.target) <= _HOPELESS
        return Trial(cut, tried - wrong, tried, lacking, hopeless=bool(lacking > left or refuted))

    def _with_frequent_rows(self, passed: Trial, sample: Counts) -> Trial:
        """The trial, held back if a frequent row lacks a label or pulls the rate under the target."""
        if self._frequent is None:
            return passed
        frequent = self._frequent.at(passed.cut)
        if not len(frequent):
            return passed
        if unlabelled := self._unlabelled(frequent):
            return replace(passed, lacking=len(unlabelled))
        # The other rows are taken to be like the sample, in how many bear on the rate and how many are right.
        share_tried = len(self._outcomes(passed.cut, sample)) / len(sample)
        if self._frequent.reach_target(
            passed.cut,
            share_tried,
            passed.right / passed.tried,
            lambda row: self._outcomes(passed.cut, np.array([row])),
        ):
            return passed
        return replace(passed, lacking=1, hopeless=True, outweighed=True)

    def _outcomes(self, cut: int, rows: Counts) -> Flags:
        """For each of these rows that bears on the cut's rate, whether it speaks for it."""
        accepted, good = self._steps[rows] >= cut, self._good[rows]
        if self.target.metric != "recall":
            return np.asarray(good[accepted])
        may_be_missed = (self._truth[rows] == CANNOT_TELL) & ~accepted
        return np.asarray(accepted[good | may_be_missed])

    def _rows_for(self, cut: int, count: int) -> Counts:
        """The first rows that the test of this cut goes through."""
        lowest = cut if self.target.metric == "precision" else UNANSWERED
        return self._accepted_rows(lowest, self._first_tested, len(self._steps), count)

    def _accepted_rows(self, cut: int, start: int, end: int, count: int) -> Counts:
        # Only as much of the pool is scanned as it takes, so that a huge one is as quick as a small one.
        size = count + 1
        while True:
            rows = np.flatnonzero(self._steps[start : min(start + size, end)] >= cut)
            if len(rows) >= count or start + size >= end:
                return rows[:count] + start
            size *= 8

    def _labelled_part(self, rows: Counts) -> Counts:
        """The rows before the first that has no label."""
        gaps = np.flatnonzero(self._truth[rows] == UNLABELLED)
        return rows[: gaps[0]] if len(gaps) else rows
