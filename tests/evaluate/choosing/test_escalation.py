import numpy as np
import pytest

from tests.evaluate.choosing.test_promise import STEPS, WORLDS, draw
from tests.evaluate.samples import card_of
from typesafe_jev import NoulAnswer
from typesafe_jev.evaluate import EvaluationError, NoThresholdError, Scorecard

# Jev is right on the 150 that it is sure of, and on half of the 50 that it is not.
CARD = card_of((75, 0.95, True), (75, 0.05, False), (25, 0.6, True), (25, 0.6, False))
TRUTH = [True] * 75 + [False] * 75 + [True] * 25 + [False] * 25


def test_a_second_judge_that_helps():
    gate = CARD.threshold(accuracy=0.95, escalate_to=["yes" if one else " No" for one in TRUTH])
    assert (gate.value, gate.accuracy.value, gate.escalated.value, gate.coverage.value) == (
        0.61,
        1,
        0.25,
        0.75,
    )
    assert [gate.accepts(NoulAnswer(noul=one)) for one in (0.05, 0.6)] == [True, False]
    assert str(gate) == (
        "Accept when the top probability is 0.61 or more, and send the rest to the second judge: "
        "the combined accuracy is at "
        "least 0.95, with 95% confidence, for new rows like these.\nOn these cases: accuracy 1.000, "
        "sent to the judge 0.250 (0.195 to 0.314). The second judge fixed 25 and broke 0."
    )
    assert CARD.threshold(accuracy=0.95, escalate_to=[NoulAnswer(noul=one) for one in TRUTH]) == gate


def test_a_second_judge_that_is_not_needed_and_one_that_must_answer_everything():
    assert "does not help, as Jev meets" in str(CARD.threshold(accuracy=0.8, escalate_to=TRUTH))
    gate = card_of((50, 1.0, True), (50, 1.0, False)).threshold(accuracy=0.9, escalate_to=[1] * 50 + [0] * 50)
    assert (gate.escalated.value, gate.accepts(NoulAnswer(noul=1))) == (1, False)
    assert str(gate).startswith("Accept no answer")


def test_a_second_judge_that_harms_and_whose_failures_count_as_wrong():
    second = TRUTH[:150] + [None, "no idea"] * 25
    with pytest.raises(NoThresholdError, match="does not help: it fixes 0 of Jev's answers and breaks 25"):
        CARD.threshold(accuracy=0.8, escalate_to=second)


def test_the_second_judge_gets_no_credit_for_the_rows_that_a_stop_left():
    card = card_of(*[(1, 0.9, True), (1, 0.1, False)] * 40, *[(1, None, True), (1, None, False)] * 20)
    with pytest.raises(NoThresholdError, match="40 have no answer from Jev"):
        card.threshold(accuracy=0.9, escalate_to=[True, False] * 60)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"accuracy": 0.9, "escalate_to": TRUTH[1:]}, "200 cases but 199"),
        ({"accuracy": 0.9, "escalate_to": ["billing"] * 200}, "200 of its answers cannot be read"),
        ({"accuracy": 0.9, "escalate_to": dict(enumerate(TRUTH))}, "not a dict"),
        ({"precision": 0.9, "escalate_to": TRUTH}, "goes with accuracy"),
    ],
)
def test_what_makes_no_sense(options, cause):
    with pytest.raises(EvaluationError, match=cause):
        CARD.threshold(**options)


def test_the_pair_misses_at_most_one_time_in_twenty_and_jev_keeps_most():
    often, yes = WORLDS["overconfident"]
    top, right = np.maximum(STEPS, 100 - STEPS), np.where(STEPS > 50, yes, 1 - yes)
    random, missed, kept = np.random.default_rng(0), 0, []
    for _ in range(200):
        steps, labels = draw("overconfident", random)
        second = labels ^ (random.random(len(labels)) < 0.02)
        gate = Scorecard(steps / 100, labels).threshold(accuracy=0.9, escalate_to=second)
        accepted = top >= round(gate.value * 100)
        missed += often @ np.where(accepted, right, 0.98) < 0.9
        kept.append(often[accepted].sum())
    assert missed <= 10
    assert np.mean(kept) > 0.7
