"""The statistical tests, from NumPy and `scipy.special`.

`scipy.stats` has all of these, but importing it would take most of a command's running time. Our tests check
that each function here gives the same figures as `scipy.stats`.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betaincc, chdtrc

from .arrays import Counts, Flags, Floats

_RESAMPLES = 2000
_NUMBERS_AT_ONCE = 100_000


def chance_of_at_least(hits: ArrayLike, tried: ArrayLike, rate: float) -> Floats:
    """The binomial distribution's upper tail: the chance of that many hits or more."""
    hits = np.asarray(hits)
    misses = np.asarray(tried) - hits
    # The incomplete beta function gives the tail only for 1 to `tried` hits.
    tail = np.where(misses < 0, 0.0, betainc(hits, misses + 1, rate))
    return np.where(hits <= 0, 1.0, tail)


def chance_of_at_most(hits: ArrayLike, tried: ArrayLike, rate: float) -> Floats:
    """The binomial distribution's lower tail: the chance of that many hits or fewer."""
    hits = np.asarray(hits)
    misses = np.asarray(tried) - hits
    tail = np.where(misses <= 0, 1.0, betaincc(hits + 1, misses, rate))
    return np.where(hits < 0, 0.0, tail)


def mcnemar_p_value(broken: int, fixed: int) -> float:
    """McNemar's exact two-sided test: the chance of so uneven a split, if breaks and fixes are as likely."""
    if abs(broken - fixed) <= 1:  # No split is more even, and the two tails would meet or overlap.
        return 1.0
    return 2 * float(chance_of_at_most(min(broken, fixed), broken + fixed, 0.5))


def independence_p_value(flags: Flags, groups: Counts) -> float:
    """Pearson's chi-squared test of whether every group has the same share of flagged cases.

    Args:
        flags: A flag for each case. At least one must be true, and at least one false.
        groups: The group of each case.
    """
    _, positions, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    degrees_of_freedom = len(sizes) - 1
    if not degrees_of_freedom:
        return 1.0
    flagged = np.bincount(positions[flags], minlength=len(sizes))
    observed = np.array([sizes - flagged, flagged])
    expected = np.outer(observed.sum(axis=1), sizes) / len(flags)
    gaps = np.abs(observed - expected)
    if degrees_of_freedom == 1:  # Yates's correction, which is for a table of two by two.
        gaps = np.maximum(gaps - 0.5, 0)
    return float(chdtrc(degrees_of_freedom, np.sum(gaps**2 / expected)))


def bootstrap_interval(values: Floats) -> tuple[float, float]:
    """The 95% percentile bootstrap interval of the mean. The seed is fixed, so a report can be repeated."""
    random = np.random.default_rng(0)
    # The resamples are drawn in batches, which bounds the memory for a large run.
    batch = max(1, _NUMBERS_AT_ONCE // len(values))
    means = []
    for done in range(0, _RESAMPLES, batch):
        picks = random.integers(len(values), size=(min(batch, _RESAMPLES - done), len(values)))
        means.append(values[picks].mean(axis=1))
    low, high = np.percentile(np.concatenate(means), [2.5, 97.5])
    return float(low), float(high)
