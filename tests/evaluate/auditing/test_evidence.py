"""The two tests of one rate, against the definition of their likelihood ratios."""

import random

import numpy as np
import pytest

from typesafe_jev.evaluate.auditing import evidence
from typesafe_jev.evaluate.auditing.evidence import RIGHT, WRONG, Evidence
from typesafe_jev.evaluate.choosing.sequence import Goal

GOAL = Goal(0.9, 0.05)


def after(bearings, goal=GOAL):
    seen = Evidence(goal)
    for bearing in bearings:
        seen.add(bearing)
    return seen


def mean_ratio(right, wrong, target, lowest, highest):
    """The likelihood ratio against the target, averaged over a range of rates by brute force."""
    rates = lowest + (np.arange(2000) + 0.5) / 2000 * (highest - lowest)
    return np.mean((rates / target) ** right * ((1 - rates) / (1 - target)) ** wrong)


@pytest.mark.parametrize("rate", [0.6, 0.8, 0.99])
def test_a_verdict_comes_when_its_ratio_reaches_twenty(rate):
    draws = random.Random(1)
    seen = Evidence(GOAL)
    assert (seen.verdict, seen.bounds()) == ("open", (0, 1))
    while seen.verdict == "open":
        seen.add(RIGHT if draws.random() < rate else WRONG)
        wrong = seen.tried - seen.right
        assert (seen.verdict == "holds") == (mean_ratio(seen.right, wrong, 0.9, 0.9, 1) >= 20)
        assert (seen.verdict == "broken") == (mean_ratio(seen.right, wrong, 0.9, 0, 0.9) >= 20)
    assert seen.verdict == ("holds" if rate > 0.9 else "broken")
    assert seen.doubtful == 0


@pytest.mark.parametrize(("right", "wrong"), [(18, 2), (90, 10), (8, 1), (1, 0)])
def test_the_bounds_are_the_last_targets_that_are_ruled_out(right, wrong):
    low, high = after(
        [RIGHT] * 5 * (right > 5) + [WRONG] * wrong + [RIGHT] * (right - 5 * (right > 5))
    ).bounds()
    assert mean_ratio(right, wrong, low, low, 1) >= 20 > mean_ratio(right, wrong, low + 0.01, low + 0.01, 1)
    assert mean_ratio(right, wrong, high - 0.01, 0, high - 0.01) < 20
    assert high == 1 or mean_ratio(right, wrong, high, 0, high) >= 20
    assert high == round(high, 2)


def test_the_bounds_reach_both_ends():
    assert after([RIGHT] * 500).bounds() == (0.99, 1)
    assert after([WRONG] * 500).bounds() == (0, 0.01)


def test_it_says_how_many_rows_it_lacks():
    assert after([]).rows_lacking() == 43
    assert after([RIGHT] * 42).rows_lacking() == 1
    assert after([RIGHT] * 42).verdict == "open"
    assert after([RIGHT] * 43).verdict == "holds"
    start = [RIGHT] * 20 + [WRONG] * 2
    lacking = after(start).rows_lacking()
    assert after(start + [RIGHT] * (lacking - 1)).verdict == "open"
    assert after(start + [RIGHT] * lacking).verdict == "holds"


def test_later_rows_leave_a_pass_standing_until_they_go_against_it():
    passed = [RIGHT] * 45
    assert after(passed + [WRONG] * 5).verdict == "holds"
    assert after(passed + [WRONG] * 5).bounds()[0] == 0.9
    assert after(passed + [WRONG] * 6).verdict == "open"
    assert after(passed + [WRONG] * 6).rows_lacking() == 9
    refuted = after(passed + [WRONG] * 40)
    low, high = refuted.bounds()
    assert (refuted.verdict, low <= 45 / 85 <= high < 0.9) == ("broken", True)


def test_a_pass_that_was_lost_comes_back_after_the_rows_that_it_lacks():
    goal = Goal(0.7, 0.05)
    lost = [RIGHT] * 15 + [WRONG] * 7
    assert after(lost, goal).rows_lacking() == 2
    assert after([*lost, RIGHT], goal).verdict == "open"
    assert after([*lost, RIGHT, RIGHT], goal).verdict == "holds"


def test_a_broken_promise_stays_broken():
    seen = after([WRONG] * 3 + [RIGHT] * 200)
    low, high = seen.bounds()
    assert (seen.verdict, low <= 200 / 203 <= high) == ("broken", True)


@pytest.mark.parametrize(
    ("bearing", "tried", "doubtful"),
    [
        (evidence.RIGHT_OR_WRONG, 100, 100),
        (evidence.WRONG_OR_NO_PART, 100, 100),
        (evidence.RIGHT_OR_NO_PART, 0, 100),
        (evidence.NO_PART, 0, 0),
    ],
)
def test_doubtful_rows_bring_no_verdict_about(bearing, tried, doubtful):
    seen = after([bearing] * 100)
    assert (seen.verdict, seen.right, seen.tried, seen.doubtful) == ("open", 0, tried, doubtful)


@pytest.mark.parametrize(
    ("bearing", "verdict"),
    [
        (evidence.RIGHT_OR_WRONG, "open"),
        (evidence.RIGHT_OR_NO_PART, "open"),
        (evidence.WRONG_OR_NO_PART, "broken"),
        (evidence.NO_PART, "broken"),
    ],
)
def test_a_row_that_may_be_right_delays_the_verdict_broken(bearing, verdict):
    assert after([bearing] * 50 + [WRONG] * 3).verdict == verdict
