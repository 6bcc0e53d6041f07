"""How much `find_threshold` gains by choosing the rows to label, compared with labelling random rows.

`evaluation.py` runs this. The readings are simulated, so the true precision and recall of every threshold are
known exactly. Readings and thresholds are given as whole hundredths, from 0 to 100.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from scipy.stats import norm

from typesafe_jev.evaluate import NoThresholdError, find_threshold
from typesafe_jev.evaluate.choosing import sequence

from .tools import goal, print_table

TARGET_PRECISION = 0.9
POOL_SIZE = 20_000
LABELS = 100
_POSSIBLE_READINGS = 101


class Quality(NamedTuple):
    """How good the thresholds from many pools or samples are."""

    mean_recall: float
    """A pool or sample that gave no threshold counts as a recall of 0."""
    share_below_target: float


class Population:
    """All the rows that a program could see.

    The log-odds of a row's reading are normal, with a standard deviation of 1.5. Their mean is 2.5 if the
    right answer is yes, and -3.5 if it is no.
    """

    def __init__(self, share_of_yes: float) -> None:
        # A reading is rounded, so it covers the probabilities within half a hundredth of it.
        edges = (np.arange(_POSSIBLE_READINGS + 1) - 0.5) / 100
        log_odds = logit(np.clip(edges, 0, 1))
        # For each reading, these are the shares of all rows that have this reading and this right answer.
        self._no_shares = np.diff(norm.cdf(log_odds, -3.5, 1.5)) * (1 - share_of_yes)
        self._yes_shares = np.diff(norm.cdf(log_odds, 2.5, 1.5)) * share_of_yes

    def draw(self, count: int, seed: int) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Draw rows at random. Return their readings, and whether the right answer for each is yes."""
        shares = np.concatenate([self._no_shares, self._yes_shares])
        indexes = np.random.default_rng(seed).choice(len(shares), count, p=shares)
        return indexes % _POSSIBLE_READINGS, indexes >= _POSSIBLE_READINGS

    def quality_of(self, thresholds: list[int | None]) -> Quality:
        total_recall = 0.0
        below_target = 0
        for threshold in thresholds:
            if threshold is None:
                continue
            accepted_yes = self._yes_shares[threshold:].sum()
            accepted_no = self._no_shares[threshold:].sum()
            total_recall += accepted_yes / self._yes_shares.sum()
            if accepted_yes < TARGET_PRECISION * (accepted_yes + accepted_no):
                below_target += 1
        return Quality(total_recall / len(thresholds), below_target / len(thresholds))


def readings_by_key(hundredths: NDArray[np.int64]) -> dict[int, float]:
    """Return readings in the form that `find_threshold` takes. A row's key is its index."""
    return dict(enumerate((hundredths / 100).tolist()))


def _threshold_from_chosen_labels(population: Population, seed: int) -> int | None:
    readings, is_yes = population.draw(POOL_SIZE, seed)
    try:
        threshold = find_threshold(
            readings_by_key(readings), lambda key: is_yes[key], precision=TARGET_PRECISION, budget=LABELS
        )
    except NoThresholdError:
        return None
    return round(threshold.value * 100)


def _threshold_from_random_labels(population: Population, labels: int, seed: int) -> int | None:
    readings, is_yes = population.draw(labels, seed)
    counts = sequence.among_accepted(readings, is_yes)
    return sequence.choose(counts, sequence.Goal(TARGET_PRECISION, risk=0.05))


def _random_labels_needed(population: Population, recall: float, draws: int) -> int:
    """Return how many random labels give thresholds with this mean recall. Sizes are tried 10% apart."""
    labels = LABELS
    while True:
        thresholds = [_threshold_from_random_labels(population, labels, seed) for seed in range(draws)]
        if population.quality_of(thresholds).mean_recall >= recall:
            return labels
        labels = round(labels * 1.1)


def _rows(pools: int) -> Iterator[list[str]]:
    for share_of_yes, goal_recall in [(0.10, 0.85), (0.02, 0.60)]:
        population = Population(share_of_yes)
        thresholds = [_threshold_from_chosen_labels(population, seed) for seed in range(pools)]
        quality = population.quality_of(thresholds)
        random_labels = _random_labels_needed(population, quality.mean_recall, draws=min(pools, 300))
        is_met = quality.mean_recall >= goal_recall and quality.share_below_target <= 0.05
        yield [
            f"{share_of_yes:.0%}",
            f"{quality.share_below_target:.1%}",
            f"{thresholds.count(None) / pools:.1%}",
            f"{quality.mean_recall:.3f}",
            f"{random_labels:,}",
            goal(f"Recall of {goal_recall:.2f}", is_met),
        ]


def main(pools: int) -> None:
    print(f"\nThe next table is from {pools:,} pools.")
    headings = [
        "Rows where yes is right",
        "Thresholds that fell short",
        "Pools with no threshold",
        "Mean recall",
        "Random labels needed for the same recall",
        "Goal",
    ]
    print_table(headings, _rows(pools))
