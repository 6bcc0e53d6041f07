"""Which rows the search asks for and which cuts it passes, on pools small enough to follow by hand."""

import numpy as np
import pytest

from typesafe_jev.evaluate.choosing.search import (
    CANNOT_TELL,
    UNLABELLED,
    Search,
    Trial,
    is_shown,
    rows_needed,
)
from typesafe_jev.evaluate.choosing.sequence import Goal
from typesafe_jev.evaluate.choosing.target import Target
from typesafe_jev.evaluate.scoring.arrays import UNANSWERED

YES, NO = 1, 0
HALF = Goal(0.5, 0.05)
"""A cut passes with 7 right rows of 7, or 10 of 11, or 12 of 14."""


class Labelling:
    """A search in which each row is given as its reading in hundredths.

    `copies` maps each row that has copies to their number, with the row itself included.
    """

    def __init__(self, metric, steps, rate=0.5, copies=None):
        self.good = np.zeros(len(steps), bool)
        self.truth = np.full(len(steps), UNLABELLED)
        weights = np.array([copies.get(row, 1) for row in range(len(steps))]) if copies else None
        target = Target(metric, rate, 0.95, 1)
        self.search = Search(target, np.array(steps), self.good, self.truth, weights)
        self.label([])

    def label(self, rows, outcome=YES):
        self.truth[list(rows)], self.good[list(rows)] = outcome, outcome == YES
        self.search.advance(int(np.sum(self.truth != UNLABELLED)))
        return self.search


def test_the_rows_that_a_cut_needs_are_those_of_the_averaged_likelihood_ratio():
    def ratio(right, wrong, target):
        rates = np.linspace(target, 1, 2001)
        return np.mean((rates / target) ** right * ((1 - rates) / (1 - target)) ** wrong)

    rows_needed.cache_clear()
    assert [rows_needed(wrong, HALF) for wrong in range(3)] == [7, 11, 14]
    for goal in HALF, Goal(0.9, 0.05), Goal(0.01, 0.5):
        for wrong in range(6):
            right = rows_needed(wrong, goal) - wrong
            assert ratio(right - 1, wrong, goal.target) < 1 / goal.risk <= ratio(right, wrong, goal.target)


def test_a_rate_at_the_target_or_under_it_is_never_shown():
    assert not is_shown(0, 5000, HALF)
    assert not is_shown(1, 2, Goal(0.5, 0.99))


# Precision. The first fifth of the rows plans the cuts, and the others test them.


def test_a_cut_is_tested_on_the_rows_that_it_accepts_and_then_the_next_looser_one_is():
    pool = Labelling("precision", [90, 90, 90, 90, 60, 10] + [90, 60] * 12)
    search = pool.search
    assert (search.current, search.passed, search.could_gain) == (Trial(90, 0, 0, rows_lacking=7), [], True)
    assert (search.wanted(1), search.wanted(3)) == ([6], [6, 8, 10])
    assert search.accepted[[0, 60, 90, 91]].tolist() == [30, 29, 16, 0]
    pool.label(range(6, 20, 2))
    assert (search.passed, search.current) == (
        [Trial(90, 7, 7, rows_lacking=0)],
        Trial(60, 1, 1, rows_lacking=6),
    )
    pool.label([7, 9, 11])
    assert [trial.threshold for trial in search.passed] == [90, 60, 10]
    assert (search.current, search.could_gain, search.wanted(5)) == (None, False, [])


def test_labels_count_only_up_to_the_first_row_that_has_none():
    search = Labelling("precision", [90] * 50).label([10, 11, *range(13, 50)])
    assert (search.current, search.wanted(1)) == (Trial(90, 2, 2, rows_lacking=5), [12])


@pytest.mark.parametrize(
    ("wrong", "passed"),
    [([17], Trial(90, 7, 7, 0)), ([16], Trial(90, 10, 11, 0)), ([10, 20], Trial(90, 12, 14, 0))],
)
def test_a_cut_passes_at_the_first_row_that_shows_it_whatever_comes_later(wrong, passed):
    pool = Labelling("precision", [90] * 50)
    pool.label([*wrong, *range(30, 50)], NO)
    assert pool.label(set(range(10, 30)) - set(wrong)).passed == [passed]


@pytest.mark.parametrize(("rows", "hopeless"), [(13, False), (12, True)])
def test_a_cut_is_given_up_once_too_few_rows_are_left(rows, hopeless):
    search = Labelling("precision", [90] * rows).label([2], NO)
    assert search.current == Trial(90, 0, 1, rows_lacking=10, hopeless=hopeless)
    assert (search.could_gain, search.wanted(1)) == (not hopeless, [] if hopeless else [3])


@pytest.mark.parametrize(("wrong", "hopeless"), [(9, False), (10, True)])
def test_a_cut_is_given_up_once_its_labels_have_a_chance_of_one_in_a_thousand(wrong, hopeless):
    assert Labelling("precision", [90] * 100).label(range(20, 20 + wrong), NO).current.hopeless is hopeless


@pytest.mark.parametrize(
    ("planning", "strictest"),
    [
        ([99, 98, 97, 96, 95], 96),
        ([99, 98, 50, 49, 48], 50),
        ([99, 51, 49, 48, 47], 51),
        ([99, 49, 48, 47, 46], 47),
        ([20, 10, *[UNANSWERED] * 3], 0),
    ],
)
def test_the_strictest_start_takes_four_planning_rows_or_two_if_no_more_are_likely(planning, strictest):
    assert Labelling("precision", planning * 5).search.strictest == strictest


def scouted():
    """The planning rows read 99 down to 50, so half of them are at 75 or more, and a quarter at 87."""
    return Labelling("precision", [*range(99, 49, -1)] * 5)


def test_twelve_planning_rows_are_labelled_before_any_testing_label_is_read():
    pool = scouted()
    assert (pool.search.current, pool.search.wanted(1)) == (Trial(75, 0, 0, rows_lacking=19), [0])
    assert pool.search.wanted(14) == [*range(12), 50, 51]
    assert pool.label([*range(11), *range(50, 60)]).current == Trial(75, 0, 0, rows_lacking=8)
    assert pool.label([11]).passed[0] == Trial(75, 7, 7, rows_lacking=0)


@pytest.mark.parametrize(("wrong", "start"), [(range(9, 12), 75), (range(8, 12), 93), (range(12), 96)])
def test_the_start_is_halved_while_its_scouts_are_wrong_half_as_often_as_the_target_allows(wrong, start):
    pool = scouted()
    pool.label(range(12))
    assert pool.label(wrong, NO).current == Trial(start, 0, 0, rows_lacking=7)


def test_the_first_start_accepts_half_of_the_rows_that_read_even_odds_or_more():
    assert Labelling("precision", [*range(69, 29, -1)] * 5).search.current.threshold == 60


@pytest.mark.parametrize(("wrong", "start"), [(1, 75), (2, 94)])
def test_a_higher_target_allows_fewer_wrong_scouts(wrong, start):
    pool = Labelling("precision", [*range(99, 49, -1)] * 5, rate=0.7)
    assert pool.label(range(wrong), NO).current.threshold == start


def test_a_start_that_cannot_be_halved_gets_stricter_by_one_hundredth():
    pool = Labelling("precision", ([80] * 16 + [81] * 4 + [82] * 4) * 5)
    search = pool.label(range(4), NO)
    assert search.current.threshold == 81


@pytest.mark.parametrize(("accepted", "hopeless"), [(7, False), (6, True)])
def test_no_scout_is_labelled_for_a_start_with_too_few_rows_to_test_it(accepted, hopeless):
    search = Labelling("precision", [*range(99, 79, -1)] + [99] * accepted + [0] * (80 - accepted)).search
    assert search.current == Trial(90, 0, 0, rows_lacking=17, hopeless=hopeless)


def test_a_batch_takes_the_rows_that_a_cut_is_likely_to_need_and_then_those_of_the_next():
    pool = Labelling("precision", [90] * 16 + [60] * 4 + [90, 60] * 40)
    pool.label(range(20, 28, 2))
    assert pool.search.wanted(5) == [28, 30, 32, 21, 23]
    pool.label([28], NO)  # More are now expected to go wrong: 6 in all, which takes 26 rows.
    assert pool.search.wanted(22) == [*range(30, 72, 2), 21]


def test_a_batch_takes_all_of_a_cuts_rows_while_it_is_not_likely_to_pass():
    search = Labelling("precision", [90] * 20).search
    assert search.wanted(50) == [*range(4, 20)]


def test_rare_rows_are_found_however_far_down_they_are():
    steps = np.zeros(5000, int)
    steps[::100] = 90
    assert Labelling("precision", steps).search.wanted(3) == [1000, 1100, 1200]


# Accuracy and recall. Every row is labelled in turn.


def test_for_accuracy_no_row_is_scouted_or_skipped_and_only_those_accepted_count():
    pool = Labelling("accuracy", [*range(99, 79, -1)] + [90, 89] * 40)
    assert pool.search.wanted(40) == [*range(20, 60)]
    pool.label([21, 23], NO)
    assert pool.label([20, 22, 24]).current == Trial(90, 3, 3, rows_lacking=4)


def test_for_accuracy_a_batch_is_the_next_rows_even_if_fewer_might_do():
    search = Labelling("accuracy", [90] * 100).label(range(20, 26))
    assert search.wanted(20) == [*range(26, 46)]


def test_for_recall_the_cuts_rise_from_zero_and_only_positive_rows_count():
    pool = Labelling("recall", [5, 70, 70, 70, 70, 70, 70, 30] + [70] * 20)
    assert pool.search.wanted(3) == [0, 1, 2]
    pool.label([0], NO)
    search = pool.label(range(1, 8))
    assert [trial.threshold for trial in search.passed] == [*range(31)]
    assert (search.current, search.wanted(2)) == (Trial(31, 6, 7, rows_lacking=4), [8, 9])


def test_for_recall_the_last_cut_is_one():
    search = Labelling("recall", [100] * 7).label(range(7))
    assert (search.passed[-1].threshold, search.current) == (100, None)


@pytest.mark.parametrize(
    ("step", "outcome", "trial"),
    [
        (UNANSWERED, YES, Trial(0, 0, 1, rows_lacking=10)),
        (UNANSWERED, CANNOT_TELL, Trial(0, 0, 1, rows_lacking=10)),
        (90, CANNOT_TELL, Trial(0, 0, 0, rows_lacking=7)),
    ],
)
def test_for_recall_a_row_that_may_have_been_missed_counts_against_a_cut(step, outcome, trial):
    assert Labelling("recall", [step] + [90] * 10).label([0], outcome).current == trial


def test_for_recall_negative_rows_use_the_pool_up_too():
    pool = Labelling("recall", [90] * 10)
    assert [pool.label(range(count), NO).could_gain for count in (3, 4)] == [True, False]


# Frequent rows, which have so many copies that one of them can move the rate over the whole table.


def test_a_frequent_row_is_asked_for_first_and_no_threshold_passes_without_its_label():
    pool = Labelling("precision", [90] * 50, copies={49: 30})
    assert pool.search.wanted(3) == [49, 10, 11]
    search = pool.label(range(10, 17))
    assert (search.passed, search.current) == ([], Trial(90, 7, 7, rows_lacking=1))
    assert search.wanted(1) == [49]
    assert pool.label([49]).passed == [Trial(90, 7, 7, rows_lacking=0)]


@pytest.mark.parametrize(
    ("rows", "copies", "is_frequent"),
    [
        pytest.param(50, 3, False, id="three times the median"),
        pytest.param(50, 4, True, id="more than that"),
        pytest.param(295, 6, True, id="a fiftieth of the table"),
        pytest.param(296, 6, False, id="less than that"),
    ],
)
def test_a_row_is_frequent_only_if_it_stands_out_and_can_move_the_rate(rows, copies, is_frequent):
    last = rows - 1
    search = Labelling("precision", [90] * rows, copies={last: copies}).search
    assert (search.wanted(1) == [last]) == is_frequent


def test_only_the_twenty_heaviest_rows_are_asked_for_as_frequent():
    copies = {row: row for row in range(75, 100)}
    search = Labelling("precision", [90] * 100, copies=copies).search
    first_testing_row = 20
    assert search.wanted(21) == [*range(99, 79, -1), first_testing_row]


def test_rows_that_the_threshold_rejects_do_not_make_up_for_a_frequent_mistake():
    pool = Labelling("precision", [90] * 30 + [10] * 70, copies={29: 30})
    pool.label([29], NO)
    assert pool.label(range(20, 27)).current.outweighed


def test_a_frequent_row_that_the_threshold_rejects_needs_no_label_for_precision():
    pool = Labelling("precision", [90] * 49 + [10], copies={49: 500})
    assert pool.search.wanted(1) == [10]
    assert pool.label(range(10, 17)).passed == [Trial(90, 7, 7, rows_lacking=0)]


@pytest.mark.parametrize(("copies", "passes"), [(40, True), (41, False)])
def test_a_wrong_row_counts_with_all_its_copies(copies, passes):
    # The sample has 10 right of 11, so about 44.5 of the 49 ordinary rows are right. That is half of 89.
    pool = Labelling("precision", [90] * 50, copies={49: copies})
    pool.label([10, 49], NO)
    search = pool.label(range(11, 21))
    assert bool(search.passed) == passes
    if not passes:
        assert (search.current.outweighed, search.could_gain, search.wanted(1)) == (True, False, [])


@pytest.mark.parametrize(("copies", "highest"), [(24, 90), (25, 20)])
def test_a_missed_frequent_row_is_weighed_against_the_positive_rows_alone(copies, highest):
    # Half of the sample is positive, so about 24.5 of the 49 ordinary rows are.
    pool = Labelling("recall", [90] * 49 + [20], copies={49: copies})
    pool.label(range(1, 14, 2), NO)
    search = pool.label([*range(0, 14, 2), 49])
    assert search.passed[-1].threshold == highest
