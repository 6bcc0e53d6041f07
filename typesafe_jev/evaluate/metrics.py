"""Rates with their 95% intervals, losses and calibration, from arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from .scoring.arrays import Counts, Flags, Floats

_BINS = 10
_REDRAWS = 1000
_Z = float(ndtri(0.975))  # 95% of a normal distribution is within this many standard deviations.


@dataclass(frozen=True)
class Estimate:
    """A figure measured on the cases, with its 95% interval.

    A rate over no cases, such as the precision of an option that was never chosen, is 0 with an interval
    of 0 to 1.
    """

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Rates:
    """How well one outcome is told from the rest."""

    precision: Estimate
    recall: Estimate
    f1: Estimate
    cases: int
    """How many cases have this outcome as their label."""


@dataclass(frozen=True)
class CalibrationBin:
    """The answers whose top probability is from `low` up to, but not including, `high`. The last holds 1."""

    low: float
    high: float
    cases: int
    probability: float
    """Their mean top probability."""
    accuracy: Estimate


def wilson(right: int, tried: int) -> Estimate:
    """A share, with Wilson's score interval."""
    if not tried:
        return Estimate(0.0, 0.0, 1.0)
    count = int(tried)
    share = int(right) / count
    denominator = 2 * (count + _Z**2)
    centre = (2 * count * share + _Z**2) / denominator
    half_width = _Z / denominator * math.sqrt(4 * count * share * (1 - share) + _Z**2)
    # At the two ends, rounding would leave the bound a little off 0 or 1.
    low = 0.0 if right == 0 else centre - half_width
    high = 1.0 if right == tried else centre + half_width
    return Estimate(share, low, high)


def rates(hits: int, answered_so: int, labelled_so: int) -> Rates:
    # F1 is not a share of anything, but it rises with one that is: hits among hits and both kinds of miss.
    overlap = wilson(hits, answered_so + labelled_so - hits)
    f1 = Estimate(*(2 * share / (1 + share) for share in (overlap.value, overlap.low, overlap.high)))
    return Rates(wilson(hits, answered_so), wilson(hits, labelled_so), f1, int(labelled_so))


def macro_average(classes: Sequence[Rates]) -> Rates:
    return Rates(
        precision=_mean([one.precision for one in classes]),
        recall=_mean([one.recall for one in classes]),
        # A mistake lowers the F1 of two classes at once, which at most doubles the variance of their sum.
        f1=_mean([one.f1 for one in classes], widened=math.sqrt(2)),
        cases=sum(one.cases for one in classes),
    )


def _mean(estimates: Sequence[Estimate], widened: float = 1.0) -> Estimate:
    """Newcombe's square-and-add interval. Unlike a bootstrap, it keeps a width when nothing was wrong."""
    value = math.fsum(one.value for one in estimates) / len(estimates)
    sides = np.array([(one.value - one.low, one.high - one.value) for one in estimates])
    # A small class's interval is lopsided, and many short sides would add up to too little.
    sides = np.maximum(sides, sides.mean(axis=1, keepdims=True))
    below, above = (widened * np.linalg.norm(sides, axis=0) / len(estimates)).tolist()
    return Estimate(value, max(0.0, value - below), min(1.0, value + above))


def brier_by_case(distributions: Floats, truth: Counts, *, is_noul: bool) -> Floats:
    """Each case's loss, which a paired comparison needs."""
    gaps = distributions.copy()
    gaps[np.arange(len(truth)), truth] -= 1
    # By convention a yes-or-no question counts its gap once, and not once for each side.
    return np.asarray(np.square(gaps).sum(axis=1) / (2 if is_noul else 1))


def area_under_roc(of_yes: Floats, of_no: Floats) -> float:
    """Of all pairs of a yes and a no, the share in which the yes reads higher. A tie counts as half."""
    ordered = np.sort(of_no)
    lower = np.searchsorted(ordered, of_yes, side="left").sum()
    lower_or_tied = np.searchsorted(ordered, of_yes, side="right").sum()
    return float((lower + lower_or_tied) / (2 * len(of_yes) * len(of_no)))


def ranked_probability_score(distributions: Floats, truth: Counts) -> float:
    levels = distributions.shape[1]
    gaps = distributions.cumsum(axis=1) - (np.arange(levels) >= truth[:, None])
    return float(np.square(gaps).sum(axis=1).mean() / max(1, levels - 1))


def _bin_of(top: Floats) -> Counts:
    # Bins are closed on the left, as they are in published figures.
    return np.minimum(np.round(top * _BINS, 9).astype(np.int64), _BINS - 1)


def calibration(top: Floats, right: Flags) -> list[CalibrationBin]:
    """The bins that hold any answers."""
    bins, table = _bin_of(top), []
    for index in np.unique(bins).tolist():
        inside = bins == index
        count = int(inside.sum())
        accuracy = wilson(right[inside].sum(), count)
        table.append(
            CalibrationBin(index / _BINS, (index + 1) / _BINS, count, float(top[inside].mean()), accuracy)
        )
    return table


def calibration_error(bins: Sequence[CalibrationBin]) -> float:
    gaps = [abs(one.accuracy.value - one.probability) for one in bins]
    return float(np.average(gaps, weights=[one.cases for one in bins]))


def calibration_floor(top: Floats) -> float:
    """The mean ECE when outcomes are redrawn from the readings, which makes those perfectly calibrated."""
    # Equal readings are drawn together, so the cost does not grow with the cases.
    values, counts = np.unique(np.round(top, 3), return_counts=True)
    surplus = np.random.default_rng(0).binomial(counts, values, (_REDRAWS, len(values))) - counts * values
    by_bin = surplus @ np.eye(_BINS)[_bin_of(values)]
    return float(np.abs(by_bin).sum(axis=1).mean() / len(top))
