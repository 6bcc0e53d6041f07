"""Our own formulas give the figures of SciPy and scikit-learn, and the commands load neither's statistics."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from typesafe_jev.evaluate import Scorecard
from typesafe_jev.evaluate.choosing.sequence import Goal
from typesafe_jev.evaluate.metrics import wilson
from typesafe_jev.evaluate.scoring import significance

SPLITS = [(hits, tried) for tried in (1, 2, 7, 30) for hits in range(tried + 1)] + [(49_700, 100_000)]


def same(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-300)


@pytest.mark.parametrize("rate", [0.0, 0.01, 0.5, 0.9, 0.999, 1.0])
@pytest.mark.parametrize("tried", [0, 1, 29, 3000])
def test_binomial_tails(tried, rate):
    hits = np.arange(-1, tried + 3)
    assert significance.chance_of_at_least(hits, tried, rate) == same(stats.binom.sf(hits - 1, tried, rate))
    at_most = significance.chance_of_at_most(hits, tried, rate)
    assert at_most == pytest.approx(stats.binom.cdf(hits, tried, rate), rel=1e-10, abs=1e-200)


@pytest.mark.parametrize("tried", [0, 10, 29, 300, 1_000_000])
def test_the_chance_that_a_sample_passes(tried):
    most_that_fails = stats.binom.isf(0.05, tried, 0.9)
    for rate in (0.9, 0.95, 1.0):
        assert Goal(0.9, 0.05).chance_to_show(tried, rate) == same(
            stats.binom.sf(most_that_fails, tried, rate)
        )


def test_wilsons_interval_and_mcnemars_test():
    for hits, tried in SPLITS:
        expected = stats.binomtest(hits, tried)
        estimate = wilson(hits, tried)
        assert (estimate.low, estimate.high) == same(tuple(expected.proportion_ci(method="wilson")))
        assert significance.mcnemar_p_value(hits, tried - hits) == same(expected.pvalue)


@pytest.mark.parametrize("groups", [1, 2, 3, 10])
def test_independence(groups):
    random = np.random.default_rng(groups)
    for count in range(12, 200, 7):
        flags = np.append(random.random(count) < 0.2, [True, False])
        grouping = random.integers(groups, size=len(flags)) * 3
        table = stats.contingency.crosstab(flags, grouping).count
        assert significance.independence_p_value(flags, grouping) == same(
            stats.chi2_contingency(table).pvalue
        )


@pytest.mark.parametrize("count", [2, 31, 701])
def test_the_bootstrap(count):
    values = np.random.default_rng(count).normal(size=count)
    expected = stats.bootstrap((values,), np.mean, method="percentile", n_resamples=2000, rng=0)
    assert significance.bootstrap_interval(values) == same(tuple(expected.confidence_interval))


def test_a_nouls_auc_and_brier_score_with_ties_and_a_failure():
    random = np.random.default_rng(0)
    readings = random.random(200).round(1)
    labels = random.random(200) < readings
    card = Scorecard([*readings, None], [*labels, True])
    assert card.auc == same(roc_auc_score(labels, readings))
    assert card.brier == same(brier_score_loss(labels, readings))


def test_the_commands_load_no_slow_library():
    program = (
        "import sys, typesafe_jev.cli.eval.scoring, typesafe_jev.cli.label.session\n"
        "print(sorted({'scipy.stats', 'sklearn', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
