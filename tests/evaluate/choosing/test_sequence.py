"""The threshold logic by itself, on counts that can be checked by hand."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st

from typesafe_jev.evaluate.choosing.sequence import (
    Goal,
    accepted_by_threshold,
    among_accepted,
    among_positive,
    best_supported,
    choose,
    growth_needed,
    in_hundredths,
    middle_of_gap,
    most_confident,
    passed_thresholds,
    starts,
)
from typesafe_jev.evaluate.scoring.arrays import UNANSWERED

NINETY = Goal(0.9, 0.05)


def cases(*groups):
    """From groups of (hundredths, how many are good, how many are not)."""
    rows = [(step, n < good) for step, good, bad in groups for n in range(good + bad)]
    return np.array([step for step, _ in rows], np.int64), np.array([good for _, good in rows], bool)


def precision(*groups):
    return among_accepted(*cases(*groups))


def recall(*groups):
    return among_positive(*cases(*groups))


def start_of(*groups):
    return starts(precision(*((step, count, 0) for step, count in groups)).tried, False, NINETY)


def test_every_hundredth_is_its_own_step():
    assert in_hundredths(np.arange(101) / 100).tolist() == list(range(101))


def test_a_reading_between_steps_goes_down_and_no_reading_is_below_every_cut():
    assert in_hundredths(np.array([0.299, 0.2999999, 0.301, 0.1 + 0.7, np.nan])).tolist() == [
        29,
        29,
        30,
        80,
        -1,
    ]


def test_readings_can_be_counted_by_cut():
    assert accepted_by_threshold(in_hundredths(np.array([0.29, 0.3, np.nan])))[29:32].tolist() == [2, 1, 0]


def test_a_cut_accepts_its_own_step_and_those_above():
    accepted = accepted_by_threshold(np.array([0, 1, 1, 99, 100, UNANSWERED]))
    assert accepted.tolist() == [5, 4, *[2] * 98, 1]
    assert accepted_by_threshold(np.array([], np.int64)).tolist() == [0] * 101


def test_the_tallies():
    groups = (90, 2, 1), (10, 4, 8), (UNANSWERED, 16, 32)
    for tally, tried, upwards in ((precision(*groups), [15, 3, 0], False), (recall(*groups), [22] * 3, True)):
        assert tally.right[[0, 11, 100]].tolist() == [6, 2, 0]
        assert (tally.tried[[0, 11, 100]].tolist(), len(tally.tried)) == (tried, 101)
        assert tally.upwards is upwards


@pytest.mark.parametrize(
    ("target", "risk", "fewest"),
    [(0.9, 0.05, 29), (0.95, 0.05, 59), (0.97, 0.05, 99), (0.99, 0.05, 299), (0.9, 0.01, 44), (0.5, 0.25, 2)],
)
def test_the_fewest_cases_that_can_pass(target, risk, fewest):
    goal, counts = Goal(target, risk), np.array([fewest - 1, fewest])
    assert goal.fewest_cases == fewest
    assert goal.is_shown_by(counts, counts).tolist() == [False, True]


def test_one_mistake_takes_46_cases_and_no_cases_show_nothing():
    shown = NINETY.is_shown_by(np.array([44, 45, 0]), np.array([45, 46, 0]))
    assert shown.tolist() == [False, True, False]


def test_refuting_a_target():
    assert [NINETY.is_refuted_by(right, 20) for right in (15, 16)] == [True, False]
    assert Goal(0.5, 0.25).is_refuted_by(0, 2)


def test_the_chance_to_pass():
    assert NINETY.chance_to_show(28, 1.0) == 0
    assert NINETY.chance_to_show(45, 0.99) == pytest.approx(0.99**45)
    assert NINETY.chance_to_show(46, 0.99) == pytest.approx(0.99**46 + 46 * 0.01 * 0.99**45)


@pytest.mark.parametrize(
    ("groups", "first"),
    [
        pytest.param([(90, 28)], None, id="too few"),
        pytest.param([(90, 28), (UNANSWERED, 50)], None, id="failures do not count"),
        pytest.param([(100, 29)], 100, id="just enough"),
        pytest.param([(90, 28), (0, 1)], 0, id="down to the last cut"),
        pytest.param([(90, 28), (80, 1), (70, 1)], 80, id="raised to the fewest"),
        pytest.param([(90, 39), (80, 1), (70, 1), (50, 39)], 80, id="half"),
        pytest.param([(90, 39), (80, 1), (70, 1), (50, 40)], 70, id="half, rounded up"),
        pytest.param([(90, 39), (80, 1), (70, 1), (50, 39), (49, 500)], 80, id="not those under 0.50"),
    ],
)
def test_where_the_walk_starts(groups, first):
    assert start_of(*groups) == ([] if first is None else [first])


def test_a_large_sample_has_three_starts():
    top = (99, 57), (95, 1), (90, 115), (80, 1), (70, 87), (60, 1)
    assert start_of(*top, (50, 86)) == [80]
    assert start_of(*top, (50, 87)) == [95, 80, 60]
    assert start_of((90, 1000)) == [90]


def test_three_starts_share_the_risk_and_the_loosest_pass_is_taken():
    assert passed_thresholds(precision((99, 57, 1), (90, 60, 60), (60, 90, 90)), NINETY) == list(
        range(99, 90, -1)
    )
    assert passed_thresholds(precision((99, 59, 2), (90, 60, 60), (60, 90, 90)), NINETY) == []
    assert NINETY.is_shown_by(np.array([59]), np.array([61]))
    assert choose(precision((99, 50, 8), (90, 100, 16), (60, 900, 0), (10, 0, 900)), NINETY) == 11


def test_doubtful_cases_count_as_wrong_and_do_not_move_the_start():
    steps, good = cases((90, 28, 0), (80, 17, 0), (10, 0, 50))
    assert [choose(among_accepted(steps, good, doubtful), NINETY) for doubtful in (1, 2)] == [11, None]


def test_the_middle_of_a_gap_is_among_the_cuts_that_passed():
    accepted = precision((90, 30, 0), (40, 0, 30)).tried
    assert [middle_of_gap(90, passed, accepted) for passed in (range(20, 91), range(80, 91))] == [66, 85]


def test_recall_starts_at_zero_if_there_are_enough_good_cases():
    firsts = [starts(recall((90, good, 100)).tried, True, NINETY) for good in (28, 29)]
    assert firsts == [[], [0]]


@pytest.mark.parametrize(
    ("tally", "cut"),
    [
        pytest.param(precision((90, 28, 0)), None, id="no start"),
        pytest.param(precision((90, 29, 0), (40, 0, 1)), 41, id="the last pass"),
        pytest.param(precision((90, 29, 0), (89, 0, 1)), 90, id="only the start"),
        pytest.param(precision((90, 45, 0), (40, 0, 1)), 0, id="all the way down"),
        pytest.param(precision((90, 29, 0), (40, 0, 1), (30, 500, 0)), 41, id="never past a failure"),
        pytest.param(precision((90, 28, 1), (40, 500, 0)), None, id="never a second start"),
        pytest.param(precision((91, 0, 1), (90, 45, 0), (10, 0, 9)), 11, id="nothing above the start"),
        pytest.param(recall((70, 29, 0), (90, 0, 50)), 70, id="recall: the last pass"),
        pytest.param(recall((70, 45, 0), (20, 1, 0)), 70, id="recall: one miss is allowed"),
        pytest.param(recall((70, 44, 0), (20, 1, 0)), 20, id="recall: one miss is not"),
        pytest.param(recall((70, 44, 0), (0, 1, 0)), 0, id="recall: only the start"),
        pytest.param(recall((100, 29, 0)), 100, id="recall: all the way up"),
        pytest.param(recall((70, 44, 0), (UNANSWERED, 1, 0)), None, id="recall: a failure is a miss"),
    ],
)
def test_the_chosen_cut(tally, cut):
    assert choose(tally, NINETY) == cut


def by_the_book(steps, good, target):
    """The method for precision again, in plain loops and exact arithmetic."""
    fewest = next(n for n in range(1, 1000) if target**n <= Fraction(1, 20))
    likely = sum(step >= 50 for step in steps)
    sizes = [max((likely + 1) // 2, fewest)]
    if (likely + 1) // 2 > 6 * fewest:
        sizes = [2 * fewest, 6 * fewest, math.ceil(likely * 3 / 4)]
    firsts = {sorted(steps)[-size] for size in sizes if size <= len(steps)}
    passed = []
    for first in firsts:
        for cut in range(first, -1, -1):
            kept = [one for step, one in zip(steps, good, strict=True) if step >= cut]
            n = len(kept)
            tail = sum(math.comb(n, k) * target**k * (1 - target) ** (n - k) for k in range(sum(kept), n + 1))
            if tail > 0.05 / len(firsts):
                break
            passed.append(cut)
    return min(passed, default=None)


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 30), st.integers(0, 2)), max_size=8))
def test_it_agrees_with_the_method_as_written(groups):
    steps, good = cases(*groups)
    expected = by_the_book(steps.tolist(), good.tolist(), Fraction(7, 10))
    assert choose(among_accepted(steps, good), Goal(0.7, 0.05)) == expected


@pytest.mark.parametrize(
    ("tally", "goal", "supported"),
    [
        (precision((90, 28, 0)), NINETY, 0.89),
        (precision((90, 20, 0)), NINETY, 0.86),
        (precision((90, 20, 0)), Goal(0.9, 0.2), 0.89),
        (precision((90, 1, 0)), Goal(0.9, 0.015), 0.01),
        (precision((90, 300, 0)), Goal(0.999, 0.05), 0.99),
        (precision((0, 20, 0)), NINETY, 0.86),
        (precision((90, 0, 50)), NINETY, None),
    ],
)
def test_the_best_lower_target(tally, goal, supported):
    assert best_supported(tally, goal) == supported


@pytest.mark.parametrize(
    ("tally", "cut"),
    [
        (precision((99, 28, 0), (95, 1, 0), (90, 1, 0), (60, 100, 0)), 95),
        (precision((99, 4, 0), (95, 1, 0), (90, 5, 0), (10, 0, 50)), 95),
        (precision((40, 28, 0), (30, 1, 0), (20, 9, 0)), 30),
        (precision((40, 5, 0)), 0),
        (recall((90, 50, 0)), 0),
    ],
)
def test_the_cases_that_an_estimate_rests_on(tally, cut):
    assert most_confident(tally, NINETY) == cut


def test_a_clean_sample_needs_only_to_reach_the_fewest():
    assert growth_needed(precision((90, 28, 0)), NINETY) == pytest.approx(1.1)
    assert growth_needed(recall((90, 10, 5)), NINETY) == pytest.approx(1.1**12)
    # The larger sample's start no longer reaches down into the bad cases.
    assert growth_needed(precision((90, 20, 0), (10, 0, 20)), NINETY) == pytest.approx(1.1**4)


@pytest.mark.parametrize("good", range(37, 44))
def test_growth_is_the_first_size_that_passes_four_times_in_five(good):
    tried = good + 2
    growth = growth_needed(precision((90, good, 2)), NINETY)
    chances = [NINETY.chance_to_show(int(tried * times), good / tried) for times in (growth / 1.1, growth)]
    assert chances[0] < 0.8 <= chances[1]


def test_growth_is_looked_for_up_to_about_twelve_thousand_times():
    assert growth_needed(precision((90, 1, 0)), Goal(0.99975, 0.05)) == pytest.approx(1.1**99)
    assert growth_needed(precision((90, 1, 0)), Goal(0.99977, 0.05)) is None


@pytest.mark.parametrize(
    "tally",
    [
        pytest.param(precision((90, 90, 10)), id="exactly on target"),
        pytest.param(precision((99, 1, 0), (90, 60, 40)), id="one lucky case at the top"),
        pytest.param(precision((UNANSWERED, 50, 50)), id="no answers"),
        pytest.param(recall((90, 40, 0), (UNANSWERED, 10, 0)), id="too many failures"),
    ],
)
def test_more_cases_would_not_help(tally):
    assert growth_needed(tally, NINETY) is None
