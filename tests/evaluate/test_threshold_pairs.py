"""Thresholds as a policy takes them: two targets at once, the best F1, and a second judge."""

from dataclasses import replace

import pytest

from tests.evaluate.samples import card_of
from typesafe_jev.evaluate import EvaluationError
from typesafe_jev.evaluate.choosing.target import Target, targets_of
from typesafe_jev.evaluate.metrics import wilson
from typesafe_jev.evaluate.scorecard import thresholds_for_policy
from typesafe_jev.evaluate.scoring.scale import Scale
from typesafe_jev.evaluate.threshold import promise_of, target_of
from typesafe_jev.policy.rules import Promise

NOUL = Scale("noul")


def card(doubtful_yes=20, doubtful_no=40):
    return card_of((130, 0.9, True), (doubtful_yes, 0.5, True), (doubtful_no, 0.5, False), (60, 0.1, False))


def test_two_targets_each_get_half_of_the_risk():
    assert targets_of(NOUL, recall=0.8) == [Target("recall", 0.8, 0.95, 1)]
    assert targets_of(NOUL, recall=0.8, precision=0.9, confidence=0.9) == [
        Target("precision", 0.9, 0.95, 1),
        Target("recall", 0.8, 0.95, 1),
    ]


@pytest.mark.parametrize("rates", [{}, {"accuracy": 0.9, "recall": 0.9}])
def test_a_target_is_needed_and_accuracy_stands_alone(rates):
    with pytest.raises(EvaluationError, match=r"^A target is precision, recall, those two together"):
        targets_of(NOUL, **rates)


def test_targets_that_no_one_cut_meets_each_get_the_middle_of_their_own_gap():
    assert [promise_of(one) for one in thresholds_for_policy(card(), precision=0.9, recall=0.9)] == [
        Promise(metric="precision", cut=0.71, target=0.9, confidence=0.975, right=130, tried=130),
        Promise(metric="recall", cut=0.31, target=0.9, confidence=0.975, right=150, tried=150),
    ]


@pytest.mark.parametrize(("yes", "no", "cut"), [(20, 40, 0.71), (20, 24, 0.71), (20, 22, 0.31)])
def test_of_the_cuts_that_keep_both_promises_the_one_with_the_best_f1_is_taken(yes, no, cut):
    assert [one.value for one in thresholds_for_policy(card(yes, no), precision=0.5, recall=0.5)] == [
        cut,
        cut,
    ]


def test_a_better_f1_does_not_split_a_cut_that_keeps_both_promises():
    assert [one.value for one in thresholds_for_policy(card(), precision=0.5, recall=0.9)] == [0.31, 0.31]


def test_a_threshold_knows_the_target_that_it_was_made_for():
    assert target_of(card().threshold(precision=0.9), NOUL) == Target("precision", 0.9, 0.95, 1)


@pytest.mark.parametrize(
    ("cut", "sent_on", "fixed", "rule", "judge"),
    [
        (
            1,
            50,
            4,
            "when the top probability is 1.00 or more, and send the rest to the second judge",
            "fixed 4 and broke 3",
        ),
        (
            1.01,
            100,
            3,
            "no answer, and send every case to the second judge",
            "does not help: it fixed 3 and broke 3",
        ),
        (0, 0, 0, "every answer", "does not help, as Jev meets the target alone"),
    ],
)
def test_with_a_second_judge_it_says_what_is_sent_on_and_whether_that_helps(cut, sent_on, fixed, rule, judge):
    alone, share = card().threshold(accuracy=0.9), wilson(sent_on, 100)
    paired = replace(alone, value=cut, escalated=share, fixed=fixed, broken=3)
    promise, seen = str(paired).splitlines()
    assert promise.startswith(f"Accept {rule}: the combined accuracy is at least 0.90")
    assert seen.endswith(f", sent to the judge {share}. The second judge {judge}.")
