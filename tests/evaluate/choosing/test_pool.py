"""`find_threshold`, and its promise on seeded pools whose true rates are known exactly."""

import math
from fractions import Fraction

import numpy as np
import pytest

from tests.evaluate.choosing.test_promise import WORLDS, draw, true_rates
from tests.evaluate.samples import choice, score
from typesafe_jev import FirewallError, NoulAnswer, ServerError
from typesafe_jev.evaluate import EvaluationError, LabelError, NoThresholdError, find_threshold
from typesafe_jev.evaluate.choosing.pool import Pool
from typesafe_jev.evaluate.choosing.search import UNLABELLED, Search, is_shown, rows_needed
from typesafe_jev.evaluate.choosing.sequence import Goal
from typesafe_jev.evaluate.choosing.target import Target

NINETY = Goal(0.9, 0.05)


def pool_of(*groups):
    """From groups of (how many, answer, label): the answers and the labels, by key."""
    rows = [(answer, label) for count, answer, label in groups for _ in range(count)]
    return tuple(dict(enumerate(column)) for column in zip(*rows, strict=True))


def asking(labels, asked):
    return lambda key: asked.append(key) or labels[key]


def test_the_test_is_the_averaged_likelihood_ratio():
    def averaged(right, wrong, target=Fraction(9, 10)):
        terms = (
            (-1) ** j * math.comb(wrong, j) * (1 - target ** (right + j + 1)) / (right + j + 1)
            for j in range(wrong + 1)
        )
        return sum(terms) / (1 - target) / (target**right * (1 - target) ** wrong)

    for wrong in range(8):
        rows = rows_needed(wrong, NINETY)
        assert averaged(rows - 1 - wrong, wrong) < 20 <= averaged(rows - wrong, wrong)
    assert (rows_needed(0, NINETY), rows_needed(0, Goal(0.95, 0.05))) == (43, 88)
    assert not is_shown(0, 1000, NINETY)


def test_a_cut_on_the_target_passes_at_most_one_time_in_twenty_however_long_it_is_tried():
    """Exactly, by following the chance of each number of wrong rows."""
    chances, passed = np.array([1.0]), 0.0
    for tried in range(1, 2001):
        chances = np.convolve(chances, [0.9, 0.1])
        for wrong in range(tried):
            if tried < rows_needed(wrong, NINETY):
                break
            passed, chances[wrong] = passed + chances[wrong], 0
    assert 0.025 < passed <= 0.05


def walked(world, metric, pools, labels=250):
    """The last cut that passed in each pool, with the labels given in rounds."""
    random = np.random.default_rng(0)
    for _ in range(pools):
        steps, yes = draw(world, random, 3000)
        good, truth = np.zeros(3000, bool), np.full(3000, UNLABELLED)
        search = Search(Target(metric, 0.9, 0.95, 1), steps, good, truth)
        search.advance(0)
        for given in range(50, labels + 1, 50):
            rows = search.wanted(50)
            good[rows] = truth[rows] = yes[rows]
            search.advance(given)
        if search.passed:
            yield search.passed[-1].threshold


@pytest.mark.parametrize(
    ("world", "metric", "least_kept"),
    [
        ("every cut just misses", "precision", 0),
        ("calibrated", "precision", 0.7),
        ("calibrated", "recall", 0.7),
    ],
)
def test_a_threshold_misses_at_most_one_time_in_twenty_and_is_still_useful(world, metric, least_kept):
    cuts, rates = list(walked(world, metric, 300)), true_rates(world)
    assert np.sum(rates[metric][cuts] < 0.9) <= 15
    assert rates["recall" if metric == "precision" else "precision"][cuts].sum() / 300 >= least_kept


def test_the_promise_for_accuracy():
    often, yes = WORLDS["overconfident"]
    top, right = np.maximum(np.arange(101), 100 - np.arange(101)), np.where(np.arange(101) > 50, yes, 1 - yes)
    random, seen = np.random.default_rng(0), []
    for _ in range(20):
        steps, labels = draw("overconfident", random, 1000)
        gate = find_threshold(dict(enumerate(steps / 100)), labels.__getitem__, accuracy=0.8, budget=200)
        accepted = top >= round(gate.value * 100)
        seen.append(np.average(right[accepted], weights=often[accepted]))
    assert sum(accuracy < 0.8 for accuracy in seen) <= 1


def test_rare_positives_take_few_labels_each_asked_once_in_an_order_of_its_own():
    answers, labels = pool_of((200, 0.95, "yes"), (100, 0.6, "no"), (9700, 0.02, "no"))
    first, second, other_seed = [], [], []
    gate = find_threshold(answers, asking(labels, first), precision=0.9)
    assert (gate.value, gate.right, gate.tried, gate.recall, gate.coverage.value) == (
        0.95,
        43,
        43,
        None,
        0.02,
    )
    assert (gate.accepts(NoulAnswer(noul=0.95)), gate.accepts(NoulAnswer(noul=0.94))) == (True, False)
    assert str(gate).endswith(
        "like these.\nOn these cases: precision 1.000, coverage 0.020 (0.017 to 0.023)."
    )
    assert len(first) == len(set(first)) < 80
    find_threshold(dict(reversed(answers.items())), asking(labels, second), precision=0.9)
    find_threshold(answers, asking(labels, other_seed), precision=0.9, seed=1)
    assert first == second != other_seed


def test_scouting_moves_the_start_past_readings_that_are_wrong():
    answers, labels = pool_of((200, 0.99, True), (300, 0.9, False), (400, 0.6, False), (1000, 0.1, False))
    assert find_threshold(answers, labels.get, precision=0.9, budget=60).value > 0.9


def test_a_small_pool_starts_among_its_likely_rows():
    answers, labels = pool_of((60, 0.9, True), (60, 0.0, False))
    assert find_threshold(answers, labels.get, precision=0.9).value == 0.9


def test_a_choice_and_a_score():
    answers, labels = pool_of((300, choice(a=0.8, b=0.2), "a"), (300, choice(a=0.3, b=0.7), "b"))
    assert find_threshold(answers, labels.get, precision=0.9, positive="b").value == 0.7
    assert find_threshold(answers, labels.get, accuracy=0.9).value == 0.7
    answers, labels = pool_of((300, score(0.1, 0.2, 0.7), "furious"), (300, score(0.8, 0.2, 0), 0))
    assert find_threshold(answers, labels.get, recall=0.9, positive="cross").value == 0.9


@pytest.mark.parametrize("unknown", [(None, True), (0.1, "?")])
def test_for_recall_a_positive_without_an_answer_and_a_row_that_cannot_be_told_are_misses(unknown):
    answers, labels = pool_of(*[(2, 0.9, True), (1, *unknown)] * 200)
    try:
        cut = find_threshold(answers, labels.get, recall=0.9).value
    except NoThresholdError:
        cut = 0
    assert cut <= 0.1


def test_the_budget_and_none_both_stop_it_and_the_refusal_says_what_is_lacking():
    answers, labels = pool_of((200, 0.9, True), (200, 0.1, False))
    with pytest.raises(NoThresholdError, match=r"40 labels so far.*More labels could help"):
        find_threshold(answers, labels.get, precision=0.9, budget=40)
    with pytest.raises(NoThresholdError, match="0 labels so far"):
        find_threshold(answers, lambda key: None, precision=0.9)
    with pytest.raises(LabelError, match="the label 'maybe'"):
        find_threshold(answers, lambda key: "maybe", precision=0.9)


def test_precision_and_recall_share_the_risk_and_never_overlap_and_a_label_can_be_taken_back():
    answers, labels = pool_of((400, 0.9, 1), (20, 0.5, 0), (400, 0.1, 0))
    pool, first = Pool(answers, 0, precision=0.8, recall=0.8), None
    while keys := pool.wanted(20):
        first = first or keys
        pool.set_labels({key: labels[key] for key in keys})
    assert [(gate.value, gate.confidence) for gate in pool.thresholds()] == [(0.5, 0.975), (0.5, 0.975)]
    pool.set_labels(dict.fromkeys(first, UNLABELLED))
    assert (pool.thresholds(), pool.wanted(1)) == ([], first[:1])


def test_a_pool_with_a_stretch_missing_is_refused_unless_its_content_was():
    answers, labels = pool_of((300, 0.9, True), (100, FirewallError("Blocked"), False))
    assert find_threshold(answers, labels.get, precision=0.9).value == 0.9
    answers, labels = pool_of((300, 0.9, True), (100, ServerError("Down"), False))
    with pytest.raises(EvaluationError, match="100 rows in one part of the pool had no answer"):
        find_threshold(answers, labels.get, precision=0.9)


@pytest.mark.parametrize(
    ("answers", "options", "cause"),
    [
        ([0.5], {}, "a mapping from key to answer"),
        ({}, {}, "No row of the pool"),
        ({"a": 1.5}, {}, "not a probability"),
        ({"a": float("nan")}, {}, "not a probability"),
        ({"a": "0.5"}, {}, "is not an answer"),
        ({"a": 0.5}, {"recall": 0.9}, "give one of"),
        ({"a": 0.5}, {"budget": -1}, "budget is a whole number"),
    ],
)
def test_what_makes_no_sense(answers, options, cause):
    with pytest.raises(EvaluationError, match=cause):
        find_threshold(answers, print, precision=0.9, **options)
