"""Which rows of a pool to label next, and which thresholds their labels have shown to hold.

A *pool* is a set of rows that have readings but no labels yet. It is shuffled once, and a row here is a
position in that order. Labels cost a person's time, so the search asks for them a few at a time.

The search is a walk, as in `sequence`: it tests thresholds one after another, and never goes past one that
has not passed. But it uses another test, which may be repeated after every label. That test takes the
likelihood ratio of the labels so far, averaged over all the rates above the target, and passes once the ratio
reaches `1 / risk`. By Ville's inequality, the chance that a bad threshold ever gets there is `risk` at most.
So the promise holds whenever the labelling stops.

For precision, the search goes like this:

1. The first fifth of the pool is set aside as *planning rows*. They decide which thresholds are tested, and
   in what order. The other rows are the *testing rows*, and only their labels count as evidence.
2. A start is proposed from the planning rows' readings. A few planning rows that it accepts, the *scouts*,
   are labelled. If too many of them are wrong, a stricter start is proposed, and is scouted in turn.
3. The threshold is tested on the testing rows that it accepts, in order. Rows that it does not accept need no
   label, which is a large saving where positives are rare.
4. After a pass, the next threshold is the next lower reading among the planning rows. Its test reuses the
   labels so far, and needs labels only for the rows that it newly accepts.

Accuracy goes the same way, but has no scouts, and every testing row is labelled in turn. Recall has no
planning rows. It starts at 0 and goes up one hundredth at a time, and every row is labelled in turn.

A test reads labels only as far as the first of its rows that has none. So nobody can skip a hard row, and
labels for later rows do no harm. The search gives up on a threshold that looks hopeless. That may lose a
threshold that would have passed, but it never makes a promise false.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import bdtr, betaln

from ..scoring.arrays import UNANSWERED, Counts, Flags
from .frequent import FrequentRows
from .sequence import EVEN_ODDS, STEPS, Goal, accepted_by_threshold, strictest_accepting
from .target import Target

UNLABELLED = -1
"""Stands in for the label of a row that has none yet."""
CANNOT_TELL = -2
"""Stands in for the label of a row that the person could not decide. Such a row counts as a mistake."""

# How many scouts are labelled for each proposed start.
_SCOUTS = 12
# A start must accept this many planning rows, as a multiple of `Goal.fewest_cases`. There are four testing
# rows for each planning row, so the test can then expect 2.5 times the fewest cases.
_LEAST_PLANNING_ROWS = 0.625
# The search gives up on a threshold whose rate is under the target with this p-value.
_HOPELESS_P_VALUE = 0.001


def is_shown(right: int, tried: int, goal: Goal) -> bool:
    """Whether `right` of `tried` shows that the rate is above the target. It may be asked after every label.

    The likelihoods are too small for floats, so this works with their logarithms.
    """
    if right <= tried * goal.target:
        return False
    wrong = tried - right
    log_at_target = right * math.log(goal.target) + wrong * math.log1p(-goal.target)
    # The likelihood at a rate p is p**right * (1 - p)**wrong. Its integral from the target to 1 is a beta
    # function times a binomial tail. Dividing by the width of that range turns the integral into a mean.
    log_integral = betaln(right + 1, wrong + 1) + math.log(bdtr(right, tried + 1, goal.target))
    log_mean_above_target = log_integral - math.log1p(-goal.target)
    return bool(log_mean_above_target - log_at_target >= -math.log(goal.risk))


@lru_cache(maxsize=100_000)
def rows_needed(wrong: int, goal: Goal) -> int:
    """The fewest rows that pass the test, if `wrong` of them are wrong."""

    def passes(rows: int) -> bool:
        return is_shown(rows - wrong, rows, goal)

    enough = wrong + 1
    while not passes(enough):
        enough *= 2
    return bisect_left(range(enough), True, lo=wrong, key=passes)


@dataclass(frozen=True)
class Trial:
    """How far the test of one threshold has come."""

    threshold: int
    right: int
    tried: int
    rows_lacking: int
    """How many more rows it needs to pass, if all of them are right. It is 0 once the threshold passes."""
    hopeless: bool = False
    """True if too few rows are left, or the threshold's rate is almost certainly under the target."""
    outweighed: bool = False
    """True if the threshold is hopeless because it is wrong on rows that have many copies."""


class Search:
    """The walk for one target.

    The caller keeps `should_accept` and `truth` up to date as labels arrive, and then calls `advance`.

    Args:
        hundredths: For each row, its reading in hundredths.
        should_accept: For each row, whether its label says that accepting it is right.
        truth: For each row, its label, or `UNLABELLED` or `CANNOT_TELL`.
        weights: For each row, how many copies it stands for. None if there are no copies.
    """

    def __init__(
        self,
        target: Target,
        hundredths: Counts,
        should_accept: Flags,
        truth: Counts,
        weights: Counts | None = None,
    ) -> None:
        self.target = target
        self._hundredths = hundredths.astype(np.int8)
        self._should_accept = should_accept
        self._truth = truth
        self._frequent = None if weights is None else FrequentRows(target, hundredths, weights)
        self._label_count = 0
        self._unlabelled_scouts: Counts = np.empty(0, np.int64)

        self._first_testing_row = 0 if target.metric == "recall" else len(hundredths) // 5
        # For each threshold, how many rows of each kind it accepts.
        self._planning_accepted = accepted_by_threshold(hundredths[: self._first_testing_row])
        self._testing_accepted = accepted_by_threshold(hundredths[self._first_testing_row :])
        self.accepted = self._planning_accepted + self._testing_accepted
        """For each threshold, how many rows of the whole pool it accepts."""
        self.strictest = self._strictest_start()
        """The strictest threshold that the pool has enough rows to test."""
        self.passed: list[Trial] = []
        """The thresholds that have passed, in the order of the walk."""
        self.current: Trial | None = None
        """The threshold that more labels would test. None once there is no further threshold."""

    def _strictest_start(self) -> int:
        enough = math.ceil(_LEAST_PLANNING_ROWS * self.target.goal.fewest_cases)
        likely = int(self._planning_accepted[EVEN_ODDS])
        if enough // 2 <= likely < enough:
            # To accept enough rows, the start would have to go under 0.50, where most rows are wrong. It has
            # a better chance with only the rows from 0.50 up, although they are few.
            enough = likely
        return strictest_accepting(self._planning_accepted, enough) or 0

    def advance(self, label_count: int) -> None:
        """Walk as far as the labels allow. If a label has changed, the caller must clear `passed` first.

        Args:
            label_count: How many rows of the pool have a label.
        """
        self._label_count = label_count
        threshold = self._threshold_after(self.passed[-1].threshold) if self.passed else self._choose_start()
        while threshold is not None:
            self.current = self._trial(threshold)
            if self.current.rows_lacking:
                return
            self.passed.append(self.current)
            threshold = self._threshold_after(threshold)
        self.current = None

    @property
    def could_gain(self) -> bool:
        """True if more labels might make another threshold pass."""
        return self.current is not None and not self.current.hopeless

    def wanted(self, count: int) -> list[int]:
        """Up to `count` rows to label next: the scouts, then the frequent rows, then the testing rows."""
        if self.current is None or self.current.hopeless:
            return []
        # This dict is used as a set that keeps its order.
        wanted = dict.fromkeys(self._unlabelled(self._unlabelled_scouts))
        if self._frequent is not None:
            frequent_rows = self._frequent.at(self.current.threshold)
            wanted |= dict.fromkeys(self._unlabelled(frequent_rows))

        threshold: int | None = self.current.threshold
        while threshold is not None and len(wanted) < count:
            # At most `_label_count` of these rows have a label, which leaves `count` or more that do not.
            rows = self._testing_rows(threshold, self._label_count + count)
            if count == 1 or self.target.metric != "precision":
                wanted |= dict.fromkeys(self._unlabelled(rows))
                break
            # For precision, each threshold is tested on different rows. If a batch served only the current
            # one, the walk would stall right after that one passed. So each threshold gets only as many rows
            # as it is expected to need, and the rest of the batch goes to the thresholds after it.
            expected_need = self._rows_expected_to_pass(rows)
            wanted |= dict.fromkeys(self._unlabelled(rows[:expected_need]))
            threshold = self._threshold_after(threshold)
        return list(wanted)[:count]

    def _unlabelled(self, rows: Counts) -> list[int]:
        return [int(row) for row in rows[self._truth[rows] == UNLABELLED]]

    def _rows_expected_to_pass(self, rows: Counts) -> int:
        """How many of these rows a test will need, if the unlabelled ones are wrong as often as the rest."""
        is_labelled = self._truth[rows] != UNLABELLED
        is_wrong = is_labelled & ~self._should_accept[rows]
        # Half a wrong row is added, so that a few right labels do not predict a perfect run.
        error_rate = (is_wrong.sum() + 0.5) / (is_labelled.sum() + 1)
        expected_errors = np.where(is_labelled, is_wrong, error_rate)
        errors_so_far = np.cumsum(expected_errors).round().astype(int).tolist()

        needed = {errors: rows_needed(errors, self.target.goal) for errors in set(errors_so_far)}
        for row_count, errors in enumerate(errors_so_far, 1):
            if row_count >= needed[errors]:
                return row_count
        return len(rows)

    def _choose_start(self) -> int:
        """The first threshold to test. It may still become stricter while `_unlabelled_scouts` has rows."""
        if self.target.metric == "recall":
            return 0
        self._unlabelled_scouts = np.empty(0, np.int64)
        start = min(self._halved(EVEN_ODDS), self.strictest)
        if self.target.metric != "precision":
            return start

        # A start near its target would take very many labels to pass. So the scouts may be wrong only half
        # as often as the target allows.
        most_wrong = math.floor(round(_SCOUTS / 2 * (1 - self.target.goal.target), 9))
        while start < self.strictest:
            scouts = self._accepted_rows(start, 0, self._first_testing_row, _SCOUTS)
            labelled_scouts = self._before_first_unlabelled(scouts)
            if np.sum(~self._should_accept[labelled_scouts]) <= most_wrong:
                self._unlabelled_scouts = scouts[len(labelled_scouts) :]
                break
            # Where many rows share one reading, halving may not move the threshold. It must rise anyway.
            stricter = max(self._halved(start), start + 1)
            start = min(stricter, self.strictest)
        return start

    def _halved(self, threshold: int) -> int:
        """The strictest threshold that accepts at least half as many planning rows as this one."""
        half = math.ceil(self._planning_accepted[threshold] / 2)
        return strictest_accepting(self._planning_accepted, half) or 0

    def _threshold_after(self, threshold: int) -> int | None:
        """The next threshold of the walk, or None at its end."""
        if self.target.metric == "recall":
            return threshold + 1 if threshold < STEPS else None
        return strictest_accepting(self._planning_accepted, self._planning_accepted[threshold] + 1)

    def _trial(self, threshold: int) -> Trial:
        """Test one threshold on the labels so far."""
        goal = self.target.goal
        if len(self._unlabelled_scouts):
            # The start is not settled yet. No testing label may be read, or it could influence the start.
            needed = rows_needed(0, goal)
            too_few_rows = bool(self._testing_accepted[threshold] < needed)
            return Trial(threshold, 0, 0, len(self._unlabelled_scouts) + needed, hopeless=too_few_rows)

        sample = self._before_first_unlabelled(self._testing_rows(threshold, self._label_count))
        is_right = self._outcomes(threshold, sample)
        tried = len(is_right)

        # The threshold has passed if the test passed at any point along the labels. The evidence is at its
        # strongest just before each wrong row and at the end, so only those points need to be checked.
        wrong_positions = np.flatnonzero(~is_right).tolist()
        for wrong_so_far, rows_so_far in enumerate([*wrong_positions, tried]):
            needed = rows_needed(wrong_so_far, goal)
            if rows_so_far >= needed:
                passed = Trial(threshold, right=needed - wrong_so_far, tried=needed, rows_lacking=0)
                return self._checked_against_frequent_rows(passed, sample)

        right = tried - len(wrong_positions)
        rows_lacking = rows_needed(len(wrong_positions), goal) - tried
        if self.target.metric == "recall":
            rows_left = len(self._hundredths) - len(sample)
        else:
            rows_left = self._testing_accepted[threshold] - tried
        is_refuted = bdtr(right, tried, goal.target) <= _HOPELESS_P_VALUE  # The binomial's lower tail.
        hopeless = bool(rows_lacking > rows_left or is_refuted)
        return Trial(threshold, right, tried, rows_lacking, hopeless=hopeless)

    def _checked_against_frequent_rows(self, passed: Trial, sample: Counts) -> Trial:
        """Withhold a pass while a frequent row lacks a label, or if such rows pull the rate too low."""
        if self._frequent is None:
            return passed
        threshold = passed.threshold
        frequent_rows = self._frequent.at(threshold)
        if not len(frequent_rows):
            return passed
        unlabelled = self._unlabelled(frequent_rows)
        if unlabelled:
            return replace(passed, rows_lacking=len(unlabelled))

        def outcomes_of(row: int) -> Flags:
            return self._outcomes(threshold, np.array([row]))

        # The ordinary rows are assumed to be like the sample.
        share_tried = len(self._outcomes(threshold, sample)) / len(sample)
        rate = passed.right / passed.tried
        if self._frequent.reach_target(threshold, share_tried, rate, outcomes_of):
            return passed
        # Any `rows_lacking` above 0 marks the threshold as not passed.
        return replace(passed, rows_lacking=1, hopeless=True, outweighed=True)

    def _outcomes(self, threshold: int, rows: Counts) -> Flags:
        """Whether the threshold gets each row right. Rows that do not count towards its rate are left out."""
        accepted = self._hundredths[rows] >= threshold
        should_accept = self._should_accept[rows]
        if self.target.metric != "recall":
            return np.asarray(should_accept[accepted])
        # Recall counts the positive rows. An undecided row may be positive, so it counts if it is a miss.
        may_be_missed = (self._truth[rows] == CANNOT_TELL) & ~accepted
        return np.asarray(accepted[should_accept | may_be_missed])

    def _testing_rows(self, threshold: int, count: int) -> Counts:
        """The first `count` rows that the test of this threshold reads."""
        # Precision reads only the accepted rows. `UNANSWERED` is the lowest value, so it takes in every row.
        lowest = threshold if self.target.metric == "precision" else UNANSWERED
        return self._accepted_rows(lowest, self._first_testing_row, len(self._hundredths), count)

    def _accepted_rows(self, threshold: int, start: int, end: int, count: int) -> Counts:
        """The first `count` rows from `start` to `end` that the threshold accepts."""
        # The scan widens only until it has enough rows, so that a huge pool is as quick as a small one.
        width = count + 1
        while True:
            window = self._hundredths[start : min(start + width, end)]
            rows = np.flatnonzero(window >= threshold)
            if len(rows) >= count or start + width >= end:
                return rows[:count] + start
            width *= 8

    def _before_first_unlabelled(self, rows: Counts) -> Counts:
        gaps = np.flatnonzero(self._truth[rows] == UNLABELLED)
        return rows[: gaps[0]] if len(gaps) else rows
