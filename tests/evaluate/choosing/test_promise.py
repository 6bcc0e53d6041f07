"""The promises, on seeded simulated readings whose true rates are known exactly."""

import contextlib
import functools

import numpy as np
import pytest
from scipy.stats import beta

from typesafe_jev.evaluate import NoThresholdError, Scorecard, compare, metrics
from typesafe_jev.evaluate.choosing import sequence
from typesafe_jev.evaluate.scorecard import thresholds_for_policy
from typesafe_jev.evaluate.threshold import hundredths_of

STEPS = np.arange(101)
READINGS = STEPS / 100
GOAL = sequence.Goal(0.9, 0.05)
AT_THE_ENDS = np.diff(beta.cdf(np.linspace(0, 1, 102), 0.35, 0.25))
# For each reading: how often it comes, and how often its label is yes.
WORLDS = {
    "calibrated": (AT_THE_ENDS, READINGS),
    "overconfident": (AT_THE_ENDS, 0.03 + 0.94 * READINGS),
    "squeezed": (np.bincount(15 + STEPS * 70 // 100, AT_THE_ENDS, 101), np.clip((STEPS - 15) / 70, 0, 1)),
    "every cut just misses": (AT_THE_ENDS, np.full(101, 0.899)),
}


def draw(world, random, count=300):
    often, yes = WORLDS[world]
    steps = random.choice(STEPS, count, p=often)
    return steps, random.random(count) < yes[steps]


def true_rates(world):
    often, yes = WORLDS[world]
    hits, accepted = (np.cumsum(shares[::-1])[::-1] for shares in (often * yes, often))
    return {"precision": hits / np.maximum(accepted, 1e-12), "recall": hits / hits[0]}


def outcome(world, metric, pick, draws=1000):
    """The share of draws that miss 0.90, and the mean of the other rate, in which a refusal is 0."""
    random, rates = np.random.default_rng(0), true_rates(world)
    tally = sequence.among_accepted if metric == "precision" else sequence.among_positive
    cuts = [cut for _ in range(draws) if (cut := pick(tally(*draw(world, random)), GOAL)) is not None]
    other = "recall" if metric == "precision" else "precision"
    return (rates[metric][cuts] < GOAL.target).sum() / draws, rates[other][cuts].sum() / draws


@pytest.mark.parametrize(
    ("world", "metric", "least_kept"),
    [
        ("calibrated", "precision", 0.7),
        ("squeezed", "precision", 0.7),
        ("overconfident", "precision", 0.35),
        ("every cut just misses", "precision", 0),
        ("calibrated", "recall", 0.75),
        ("overconfident", "recall", 0.7),
    ],
)
def test_a_threshold_misses_at_most_one_time_in_twenty_and_is_still_useful(world, metric, least_kept):
    missed, kept = outcome(world, metric, sequence.choose)
    assert missed <= 0.05
    assert kept >= least_kept


def test_the_loosest_cut_that_looks_good_would_fail_this_check():
    def loosest(tally, goal):
        return int(np.argmax(tally.right >= goal.target * tally.tried))

    assert outcome("calibrated", "precision", loosest, draws=200)[0] > 0.35


def test_the_promise_for_accuracy_through_a_scorecard():
    often, yes = WORLDS["overconfident"]
    top, right = np.maximum(STEPS, 100 - STEPS), np.where(STEPS > 50, yes, 1 - yes)
    random, seen = np.random.default_rng(0), []
    for _ in range(120):
        steps, labels = draw("overconfident", random)
        try:
            cut = round(Scorecard(steps / 100, labels).threshold(accuracy=0.85).value * 100)
        except NoThresholdError:
            continue
        seen.append(np.average(right[top >= cut], weights=often[top >= cut]))
    assert len(seen) > 100
    assert sum(accuracy < 0.85 for accuracy in seen) <= 6


def test_as_many_cases_as_a_refusal_asks_for_usually_give_a_threshold():
    random, passed = np.random.default_rng(0), []
    for _ in range(60):
        tally = sequence.among_accepted(*draw("calibrated", random, 60))
        if sequence.choose(tally, GOAL) is None and (growth := sequence.growth_needed(tally, GOAL)):
            larger = sequence.among_accepted(*draw("calibrated", random, int(60 * growth) + 1))
            passed.append(sequence.choose(larger, GOAL) is not None)
    assert len(passed) > 20
    assert np.mean(passed) > 0.5


def test_noise_between_repeats_flips_cases_but_raises_no_alarm_and_real_damage_does():
    random, noisy, damaged = np.random.default_rng(0), [], []

    def card(readings, labels):
        noise = random.normal(0, 0.02 * 4 * readings * (1 - readings))
        return Scorecard(np.clip(readings + noise, 0, 1).round(2), labels)

    for _ in range(40):
        steps, labels = draw("calibrated", random)
        readings = steps / 100
        before, turned = card(readings, labels), np.where(random.random(300) < 0.1, 1 - readings, readings)
        noisy.append(compare(before, card(readings, labels)))
        damaged.append(compare(before, card(turned, labels)))
    assert sum(bool(change.flipped) for change in noisy) > 20
    assert sum(change.verdict != "no evidence" for change in noisy) <= 2
    assert sum(change.verdict == "worse" for change in damaged) >= 36


@pytest.mark.parametrize(
    "shares",
    [
        np.array([[45, 5], [5, 45]]),
        np.array([[50, 5, 5], [4, 22, 4], [1, 2, 7]]),
        np.eye(25, dtype=int) * 100 + 1,
    ],
    ids=["two labels", "uneven", "a few cases of each"],
)
def test_the_intervals_of_a_mean_over_labels_cover_the_truth(shares, monkeypatch):
    def mean_rates(table):
        return metrics.macro_average(list(map(metrics.rates, table.diagonal(), table.sum(0), table.sum(1))))

    monkeypatch.setattr(metrics, "wilson", functools.cache(metrics.wilson))  # Only for speed.
    tables = np.random.default_rng(0).multinomial(150, shares.ravel() / shares.sum(), 400)
    truth, samples = mean_rates(shares), [mean_rates(table.reshape(shares.shape)) for table in tables]
    for name in ("precision", "recall", "f1"):
        intervals, value = [getattr(one, name) for one in samples], getattr(truth, name).value
        assert np.mean([one.low <= value <= one.high for one in intervals]) >= 0.92
        assert np.mean([one.high - one.low for one in intervals]) < 0.25


@pytest.mark.parametrize(("rate", "least", "most"), [(0.899, 0, 0.05), (0.93, 0.85, 1)])
def test_three_starts_keep_the_promise_and_pass_a_large_sample_that_deserves_it(rate, least, most):
    random, passed = np.random.default_rng(0), []
    for _ in range(500):
        steps, _ = draw("calibrated", random, 3000)
        tally = sequence.among_accepted(steps, random.random(3000) < rate)
        passed.append(sequence.choose(tally, GOAL) is not None)
    assert least <= np.mean(passed) <= most


def test_a_policys_two_promises_hold_together():
    random, rates, kept = np.random.default_rng(0), true_rates("overconfident"), []
    for _ in range(100):
        steps, labels = draw("overconfident", random, 500)
        with contextlib.suppress(NoThresholdError):
            yes, no = thresholds_for_policy(Scorecard(steps / 100, labels), precision=0.9, recall=0.95)
            assert no.value <= yes.value
            kept.append(
                rates["precision"][hundredths_of(yes)] >= 0.9 and rates["recall"][hundredths_of(no)] >= 0.95
            )
    assert len(kept) > 60
    assert kept.count(False) <= 5


def test_a_run_that_stops_on_a_sorted_table_keeps_the_promise():
    random, rates, missed = np.random.default_rng(0), true_rates("calibrated"), 0
    for _ in range(100):
        steps, labels = draw("calibrated", random)
        yes_first, answered = np.argsort(~labels, kind="stable"), random.integers(150, 300)
        answers = [*(steps[yes_first][:answered] / 100), *[None] * (300 - answered)]
        with contextlib.suppress(NoThresholdError):
            missed += (
                rates["precision"][
                    hundredths_of(Scorecard(answers, labels[yes_first]).threshold(precision=0.9))
                ]
                < 0.9
            )
    assert missed <= 5
