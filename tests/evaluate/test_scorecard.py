import math

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import metrics

from tests.evaluate.samples import Team, card_of, choice, score
from typesafe_jev import BoxAnswer, BoxCoordinates, ChoiceAnswer, FirewallError, NoulAnswer
from typesafe_jev.evaluate import Estimate, EvaluationError, LabelError, Mistake, Scorecard

BOX = BoxAnswer(box=BoxCoordinates(top=0, bottom=1, left=0, right=1), confidence=None)
TEAM = ChoiceAnswer(choice=Team.TECH, confidence=0.5, probabilities={Team.BILLING: 0.2, Team.TECH: 0.8})
STARS = score(0, 0, 1, legend=["1", "2", "3"])


def figures(estimate):
    return pytest.approx((estimate.value, estimate.low, estimate.high), abs=5e-4)


def test_a_noul():
    card = card_of((168, 0.9, True), (18, 0.3, True), (8, 0.8, False), (106, 0.1, False))
    assert figures(card.accuracy) == (274 / 300, 0.876, 0.940)
    assert figures(card.precision) == (168 / 176, 0.913, 0.977)
    assert figures(card.recall) == (168 / 186, 0.852, 0.938)
    assert figures(card.f1) == (336 / 362, 0.896, 0.951)
    assert card.confusion == {False: {False: 106, True: 8}, True: {False: 18, True: 168}}
    assert card.brier == pytest.approx((274 * 0.01 + 18 * 0.49 + 8 * 0.64) / 300)
    assert card.auc == pytest.approx(1 - 18 * 8 / (186 * 114))
    assert (card.total, card.failed, card.rps) == (300, [], None)


def test_a_choice_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    rows = random.dirichlet([0.5] * 4, 200)
    answers = [choice(**dict(zip("abcd", row, strict=True)), unused=0) for row in rows]
    labels, given = random.choice(list("abc"), 200), [answer.choice for answer in answers]
    card = Scorecard(answers, labels)
    expected = metrics.precision_recall_fscore_support(labels, given, average="macro", zero_division=0)[:3]
    assert (card.precision.value, card.recall.value, card.f1.value) == pytest.approx(expected)
    assert card.accuracy.value == metrics.accuracy_score(labels, given)
    assert card.brier == pytest.approx(4 * metrics.mean_squared_error(labels[:, None] == list("abcd"), rows))
    assert (list(card.by_label), card.by_label["d"].recall) == (list("abcd"), Estimate(0, 0, 1))
    assert (card.rps, card.auc) == (None, None)


def test_a_perfect_sample_still_has_an_interval():
    card = card_of((10, choice(a=1, b=0), "a"), (10, choice(a=0, b=1), "b"))
    assert all(one.low < 0.9 and one.value == one.high == 1 for one in (card.precision, card.recall, card.f1))


def test_a_near_miss_costs_a_score_less():
    near, far = (card_of((1, score(1, 0, 0), 0), (1, score(1, 0, 0), label)) for label in (1, 2))
    assert (near.rps, far.rps, near.brier, far.brier) == (0.25, 0.5, 1, 1)


def test_probabilities_that_sum_to_099_are_scaled_up():
    card = card_of((1, score(0.99, 0, 0), 0), (1, score(0, 0, 0.99), 2))
    assert (card.rps, card.brier, card.ece) == (0, 0, 0)


def test_ties_go_to_no_to_the_lowest_level_and_to_the_services_choice():
    assert card_of((1, 0.5, False), (1, 0.51, True)).mistakes == []
    assert card_of((1, score(0, 0.5, 0.5), 1), (1, score(0.5, 0.5, 0), 0)).mistakes == []
    assert card_of((1, choice("b", a=0.5, b=0.49), "b"), (1, choice(b=0.1, a=0.9), "a")).mistakes == []


def test_calibration_bins_are_closed_on_the_left_and_the_last_holds_one():
    card = card_of((1, 0.69, True), (1, 0.3, True), (1, 0.7, True), (1, 0.9, True), (1, 0.0, False))
    bins = [(one.low, one.high, one.cases, one.probability, one.accuracy.value) for one in card.calibration]
    assert bins == [(0.6, 0.7, 1, 0.69, 1), (0.7, 0.8, 2, 0.7, 0.5), (0.9, 1.0, 2, 0.95, 1)]
    assert card.ece == pytest.approx((0.31 + 2 * 0.2 + 2 * 0.05) / 5)


def test_the_floor_is_the_ece_that_calibrated_readings_show():
    random = np.random.default_rng(0)
    readings = random.beta(0.4, 0.4, 100).round(2)
    cards = [Scorecard(readings, random.random(100) < readings) for _ in range(60)]
    assert cards[0].ece_floor == pytest.approx(np.mean([card.ece for card in cards]), rel=0.12)
    assert cards[0].ece_floor == cards[1].ece_floor


def test_mistakes_come_most_confident_first():
    card = Scorecard([0.6, 0.05, 0.9, 0.8], [False, True, True, False], ["a", "b", "c", "d"])
    assert card.mistakes == [
        Mistake("b", True, False, 0.95),
        Mistake("d", False, True, 0.8),
        Mistake("a", False, True, 0.6),
    ]


def test_answers_with_one_key_are_averaged_into_one_case():
    card = Scorecard([0.9, 0.1, 0.2, None, 0.1], [1, 0, 1, 1, 1], ["a", "b", "a", "a", "a"])
    assert (card.total, card.failed, card.mistakes) == (2, [], [Mistake("a", True, False, 0.6)])
    answers = [choice(a=0.6, b=0.4), choice(a=0.1, b=0.9), choice(a=1, b=0)]
    assert Scorecard(answers, ["b", "b", "a"], [1, 1, 2]).mistakes == []


def test_a_failed_case_stays_in_the_total():
    card = Scorecard(
        [0.9, 0.1, None, FirewallError("blocked")], [True, False, True, False], ["a", "b", "c", "d"]
    )
    assert (card.total, card.failed, card.mistakes) == (4, ["c", "d"], [])
    assert (card.accuracy.value, card.recall.value, card.precision.value) == (0.5, 0.5, 1)
    assert (card.brier, card.ece) == pytest.approx((0.01, 0.1))


@pytest.mark.parametrize("column", [np.array, pd.Series, pl.Series, iter])
def test_columns_of_any_kind(column):
    card = Scorecard(column([0.9, 0.8]), column([True, False]), column([7, 8]))
    assert (card.mistakes, type(card.mistakes[0].key)) == ([Mistake(8, False, True, 0.8)], int)


@pytest.mark.parametrize(
    ("answer", "other", "meant", "spellings"),
    [
        (0.9, False, True, ["Yes", "TRUE", " y ", "T", "1", "1.0", 1, 1.0, np.True_, "\u00a0yes\r"]),
        (0.1, True, False, ["No", "FALSE ", "n", "f", "0", 0, 0.0, np.int64(0)]),
        (TEAM, "billing", "tech support", [Team.TECH, "TECH", " Tech  Support "]),
        (choice(a=0, A=1), "a", "A", ["A"]),
        (choice(**{"1": 0, "2": 1}), "1", "2", [2, 2.0, "2.0"]),
        (choice(some=0, none=1), "some", "none", ["None"]),
        (score(0, 0, 1), 0, 2, [2, "2", 2.0, " Furious"]),
        (STARS, "1", 2, ["3", " 3 "]),
        (score(0, 1, legend=[{"is": "low"}, {"is": "high"}]), 0, 1, [{"is": "high"}, 1]),
    ],
)
def test_labels_as_people_type_them(answer, other, meant, spellings):
    card = Scorecard([answer] * (len(spellings) + 1), [other, *spellings])
    assert card.confusion[meant][meant] == len(spellings)


@pytest.mark.parametrize("label", [None, "", "  ", math.nan, pd.NA, pd.NaT])
@pytest.mark.parametrize("answer", [0.9, choice(none=1, true=0), score(1, 0, 0)])
def test_a_missing_label(answer, label):
    with pytest.raises(LabelError, match=r"^Case 'T-2': the label is missing\.$"):
        Scorecard([answer], [label], ["T-2"])


@pytest.mark.parametrize(
    ("answer", "label", "cause"),
    [
        (0.9, "maybe", "'maybe' is neither yes nor no"),
        (0.9, 0.7, "0.7 is neither"),
        (0.9, 2, "2 is neither"),
        (0.9, ["yes"], "is neither"),
        (0.9, "x" * 10_000, "xxx... is neither"),
        (TEAM, "sales", "'sales' fits no option. They are 'billing', 'tech support'."),
        (choice(a=0, A=1), " a", "' a' could be 'a' or 'A'"),
        (score(1, 0, 0), 3, "3 fits no level. Use a number from 0 to 2, or one of 'calm', 'cross'"),
        (score(1, 0, 0), -1, "fits no level"),
        (score(1, 0, 0), 1.5, "fits no level"),
        (score(1, 0, 0), True, "fits no level"),
        (STARS, 2, "2 could be a level's number or its text"),
        (STARS, "0", "fits no level. Use one of '1', '2', '3'"),
    ],
)
def test_a_label_that_fits_nothing(answer, label, cause):
    with pytest.raises(LabelError) as caught:
        Scorecard([answer] * 2, [label] * 2, ["T-2", "T-3"])
    assert str(caught.value).startswith("Case 'T-2': the label ")
    assert str(caught.value).endswith(" 2 cases have a label that cannot be read.")
    assert cause in str(caught.value)
    assert len(str(caught.value)) < 300


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (([], []), "There are no cases"),
        (([0.9, 0.1], ["yes", "TRUE"]), "Every label is 'yes'. With one class only"),
        (([0.9, 0.1], [True]), "2 answers but 1 labels"),
        (([0.9, 0.1], [1, 0], ["a"]), "2 answers but 1 keys"),
        (([0.9, 0.1], [1, 0], ["a", "a"]), "Case 'a' is labelled both 'yes' and 'no'"),
        (([0.9, 0.1], [1, 0], ["a", None]), "position 1: its key is missing"),
        (([0.9, 0.1], [1, 0], [math.nan, 1]), "position 0: its key is missing"),
        (([None, None], [1, 0]), "All 2 cases failed"),
        (([0.9, 1.2], [1, 0]), "Case 1: its reading is not a probability"),
        (([0.9, NoulAnswer(noul=math.nan)], [1, 0]), "Case 1: its reading is not a probability"),
        (([choice(a=1, b=0), choice(a=0, b=0)], ["a", "b"]), "Case 1: its reading is not a probability"),
        (([0.9, True], [1, 0]), "Case 1: a bool is not an answer"),
        (([0.9, TEAM], [1, 0]), "Case 1: its answer has another type"),
        (([TEAM, 0.9], list(Team)), "Case 1: its answer has another type"),
        (([choice(a=1, b=0), choice(a=1, c=0)], ["a", "b"]), "Case 1: .* other outcomes"),
        (([choice(a=1, b=0), choice(a=1, b=0, c=0)], ["a", "b"]), "Case 1: .* other outcomes"),
        (([BOX, BOX], [1, 0]), "not a BoxAnswer"),
        (({"a": 0.9, "b": 0.1}, [1, 0]), "answers is a sequence .* not a dict"),
    ],
)
def test_what_cannot_be_scored(arguments, cause):
    with pytest.raises(EvaluationError, match=cause):
        Scorecard(*arguments)
