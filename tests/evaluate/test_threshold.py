import pickle

import pytest

from tests.evaluate.samples import Team, card_of, choice, knowing_mock, run_on, score, tickets
from typesafe_jev import ChoiceAnswer, FirewallError, JevError, NoulAnswer
from typesafe_jev.evaluate import EvaluationError, LabelError, NoThresholdError, Scorecard

NOULS = card_of((60, 0.9, True), (20, 0.56, False), (10, 0.3, True), (60, 0.1, False))
CHOICES = card_of(
    (40, choice(a=0.9, b=0.05, c=0.05), "a"),
    (20, choice(a=0.1, b=0.8, c=0.1), "b"),
    (20, choice(a=0.6, b=0.1, c=0.3), "c"),
)
SCORES = card_of(
    (40, score(0.2, 0.1, 0.7), 2), (20, score(0.2, 0.7, 0.1), 1), (20, score(0.21, 0.09, 0.7), 0)
)


def accepted(gate, *readings):
    return [gate.accepts(NoulAnswer(noul=reading)) for reading in readings]


def refusal(card, **target):
    with pytest.raises(NoThresholdError) as caught:
        card.threshold(**target)
    return caught.value


def test_precision_and_what_it_costs():
    gate = NOULS.threshold(precision=0.9)
    assert (gate.value, gate.metric, gate.target, gate.confidence) == (0.57, "precision", 0.9, 0.95)
    assert (gate.precision.value, gate.recall.value, gate.coverage.value) == (1, 60 / 70, 60 / 150)
    assert (gate.accuracy, gate.positive) == (None, True)
    assert accepted(gate, 0.56, 0.569, 0.57, 1) == [False, False, True, True]
    assert str(gate) == (
        "Accept when the probability of yes is 0.57 or more: precision is at least 0.90, with 95% "
        "confidence, for new rows like these.\n"
        "On these cases: precision 1.000, recall 0.857 (0.757 to 0.921)."
    )
    assert pickle.loads(pickle.dumps(gate)) == gate


def test_a_threshold_cannot_be_moved_from_under_its_promise():
    with pytest.raises(AttributeError):
        NOULS.threshold(precision=0.9).value = 0.1


def test_recall_and_what_it_costs():
    gate = NOULS.threshold(recall=0.9)
    assert (gate.value, gate.recall.value, gate.precision.value) == (0.3, 1, 70 / 90)


def test_accuracy_cuts_on_the_top_probability_whichever_way_it_points():
    gate = NOULS.threshold(accuracy=0.95)
    assert (gate.value, gate.accuracy.value, gate.coverage.value) == (0.71, 1, 120 / 150)
    assert (gate.precision, gate.recall, gate.positive) == (None, None, None)
    assert accepted(gate, 0.29, 0.3, 0.7, 0.71) == [True, False, False, True]
    assert "the top probability is 0.71" in str(gate)
    assert "accuracy 1.000, coverage 0.800" in str(gate)


def test_a_threshold_for_no():
    gate = NOULS.threshold(precision=0.9, positive=False)
    assert (gate.value, gate.recall.value, accepted(gate, 0.29, 0.3)) == (0.71, 60 / 80, [True, False])
    assert "probability of no is" in str(gate)


def test_a_choice():
    sure, doubtful = choice(c=0.29, b=0.61, a=0.1), choice(c=0.3, b=0.1, a=0.6)
    gate = CHOICES.threshold(accuracy=0.9)
    assert (gate.value, gate.accepts(sure), gate.accepts(doubtful)) == (0.61, True, False)
    gate = CHOICES.threshold(precision=0.9, positive=" A")
    assert (gate.value, gate.positive, gate.accepts(sure)) == (0.61, "a", False)
    assert gate.accepts(choice(c=0.29, b=0.1, a=0.61))
    assert "probability of 'a' is" in str(gate)


def test_a_threshold_from_names_judges_answers_with_enum_options():
    names = {"billing": 0.9, "tech support": 0.1}, {"billing": 0.4, "tech support": 0.6}
    card = card_of((60, choice(**names[0]), Team.BILLING), (20, choice(**names[1]), Team.TECH))
    answer = ChoiceAnswer(choice=Team.TECH, confidence=0, probabilities={Team.TECH: 0.59, Team.BILLING: 0.41})
    assert card.threshold(precision=0.9, positive=Team.BILLING).accepts(answer)


def test_a_score_counts_the_levels_above_as_positive_too():
    gate = SCORES.threshold(precision=0.9, positive="cross")
    assert (gate.value, gate.positive, gate.recall.value) == (0.8, 1, 1)
    assert (gate.accepts(score(0.2, 0.1, 0.7)), gate.accepts(score(0.21, 0.79, 0))) == (True, False)
    assert "the level 'cross' or higher" in str(gate)


def test_a_scores_threshold_follows_a_reworded_level_and_refuses_a_moved_one():
    gate = SCORES.threshold(precision=0.9, positive="cross")
    assert gate.accepts(score(0, 1, 0, legend=["calm", "annoyed", "furious"]))
    assert gate.accepts(score(0, 1, 0, 0, legend=["calm", "cross", "furious", "gone"]))
    for legend in (
        ["glad", "calm", "cross", "furious"],
        ["glad", "calm", "furious"],
        ["cross", "mad", "worse"],
    ):
        with pytest.raises(EvaluationError, match="for the level 'cross', but the levels have changed"):
            gate.accepts(score(1, *[0] * (len(legend) - 1), legend=legend))


def test_more_confidence_takes_more_cases():
    card = card_of((40, 0.9, True), (40, 0.1, False))
    assert card.threshold(precision=0.9).value == 0.11
    assert "precision 0.90 with 99% confidence" in str(refusal(card, precision=0.9, confidence=0.99))


def test_repeats_are_not_more_evidence():
    rows = [(0.9 if n % 2 else 0.1, n % 2, n) for n in range(20)] * 5
    answers, labels, keys = zip(*rows, strict=True)
    assert Scorecard(answers, labels).threshold(precision=0.9).value == 0.11
    assert "These 20 cases" in str(refusal(Scorecard(answers, labels, keys), precision=0.9))


def test_failed_cases_are_never_accepted_and_stay_in_the_totals():
    card = card_of((60, 0.9, True), (30, 0.1, False), (10, None, True))
    assert card.threshold(precision=0.9).recall.value == 60 / 70
    assert str(refusal(card, recall=0.9)) == (
        "These 100 cases cannot support recall 0.90 with 95% confidence: only 60 of the 70 positive cases "
        "have an answer. More cases would not help while so many fail. They do support recall 0.76."
    )


def test_scattered_failures_are_left_out_of_the_promise():
    card = card_of(
        *[(5, 0.9, True), (4, 0.1, False), (1, None, True), (4, 0.9, True), (5, 0.1, False), (1, None, False)]
        * 5
    )
    gate = card.threshold(accuracy=0.9)
    assert (gate.value, gate.coverage.value, gate.right, gate.tried) == (0, 0.9, 90, 90)
    assert str(gate).startswith("Accept every answer: accuracy is at least 0.90")


@pytest.mark.parametrize("metric", ["precision", "accuracy"])
@pytest.mark.parametrize(
    "groups",
    [
        pytest.param(
            [*[(1, 0.9, True), (1, 0.1, False)] * 60, *[(1, None, True), (1, None, False)] * 20], id="a stop"
        ),
        pytest.param([(3, 0.9, True), (1, None, False), (1, 0.1, False)] * 30, id="one class"),
    ],
)
def test_failures_that_are_no_random_part_count_as_wrong(groups, metric):
    error = refusal(card_of(*groups), **{metric: 0.9})
    assert "had to count as wrong. Get their answers first." in str(error)
    assert (error.cases_needed, error.supported) == (None, None)


def test_cases_refused_for_their_content_would_be_in_production_too_and_do_not_count():
    card = card_of((40, 0.9, True), (40, 0.1, False), (20, FirewallError("Blocked"), False))
    mock = knowing_mock()
    mock.when(state="quiet").fail("firewall")
    for one in (card, run_on(mock, tickets(60))["urgent"]):
        assert one.threshold(precision=0.9).precision.value == 1


def test_a_refusal_for_too_few_cases():
    card = card_of((10, 0.9, True), (10, 0.1, False))
    error = pickle.loads(pickle.dumps(refusal(card, precision=0.9)))
    assert (error.cases_needed, error.supported, isinstance(error, JevError)) == (63, 0.74, True)
    assert str(error) == (
        "These 20 cases cannot support precision 0.90 with 95% confidence: that takes at least 29 accepted "
        "cases, and there are only 20. More cases could help: about 63 in all, if they are like these. "
        "They do support precision 0.74."
    )
    assert card.threshold(precision=error.supported).value == 0.11
    assert "at least 29 positive cases, and there are only 10" in str(refusal(card, recall=0.9))
    assert refusal(card, precision=0.995).cases_needed == 1300
    assert "precision 0.995 with" in str(refusal(card, precision=0.995))


def test_a_refusal_for_too_few_positives_among_enough_cases():
    error = refusal(card_of((20, 0.9, True), (80, 0.1, False)), precision=0.9)
    assert "20 of the 100 readings from 0.10 up are right, and it takes at least 29 right ones." in str(error)


def test_a_refusal_counts_the_readings_of_zero_too():
    assert "there are only 20." in str(refusal(card_of((10, 0.9, True), (10, 0.0, False)), precision=0.9))
    just_enough = card_of((28, 0.9, True), (5, 0.9, False), (1, 0.0, True))
    assert "right ones" not in str(refusal(just_enough, precision=0.9))


def test_a_refusal_for_a_question_that_is_not_good_enough():
    error = refusal(card_of((70, 0.9, True), (30, 0.9, False)), precision=0.9)
    assert (error.cases_needed, error.supported) == (None, 0.61)
    assert (
        ": 70 of the 100 readings from 0.90 up are right. More cases like these would not help: of the 100 "
        "most confident, 70 are right. Improve the question"
    ) in str(error)
    assert "too few to rule the target out" in str(refusal(card_of((4, 0.9, 1), (1, 0.9, 0)), precision=0.9))


def test_a_refusal_when_no_target_holds():
    error = refusal(card_of((50, 0.9, False), (50, 0.1, True)), accuracy=0.9)
    assert (error.supported, str(error).endswith("They support no accuracy target.")) == (None, True)


@pytest.mark.parametrize(
    ("card", "target", "cause"),
    [
        (NOULS, {}, "give one of"),
        (NOULS, {"precision": 0.9, "recall": 0.9}, "give one of"),
        (NOULS, {"precision": 95}, "precision is above 0 and below 1, such as 0.95, not 95.$"),
        (NOULS, {"recall": 0}, "recall is above 0"),
        (NOULS, {"recall": 1.0}, "No number of cases"),
        (NOULS, {"accuracy": float("nan")}, "not nan"),
        (NOULS, {"accuracy": "0.9"}, "not '0.9'"),
        (NOULS, {"precision": 0.9, "confidence": 95}, "confidence is above 0"),
        (NOULS, {"accuracy": 0.9, "positive": True}, "positive goes with precision or recall"),
        (CHOICES, {"precision": 0.9}, "Precision for a Choice needs positive=, the option"),
        (CHOICES, {"recall": 0.9, "positive": "d"}, "positive 'd' fits no option"),
        (SCORES, {"recall": 0.9}, "Recall for a Score needs positive=, the lowest level"),
    ],
)
def test_a_target_that_makes_no_sense(card, target, cause):
    with pytest.raises(EvaluationError, match=cause):
        card.threshold(**target)


def test_a_positive_outcome_needs_cases_on_both_sides():
    with pytest.raises(LabelError, match="Every case counts as '0: calm'"):
        SCORES.threshold(precision=0.9, positive=0)
    with pytest.raises(LabelError, match="No case counts as '2: furious'"):
        card_of((40, score(1, 0, 0), 0), (40, score(0, 1, 0), 1)).threshold(recall=0.9, positive=2)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (NoulAnswer(noul=1), "is for a Choice, not a Noul"),
        (choice(x=1, y=0), "is for 'a', which is not an outcome here"),
        (JevError("down"), "judges one question's answer, not a JevError"),
    ],
)
def test_a_threshold_refuses_to_judge_another_questions_answer(answer, cause):
    with pytest.raises(EvaluationError, match=cause):
        CHOICES.threshold(precision=0.9, positive="a").accepts(answer)
