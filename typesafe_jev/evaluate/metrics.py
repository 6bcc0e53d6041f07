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
    """The lower end of the interval."""
    high: float
    """The upper end of the interval."""

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True)
class Rates:
    """The precision, recall and F1 of one outcome, taken against all the other outcomes."""

    precision: Estimate
    recall: Estimate
    f1: Estimate
    cases: int
    """How many cases have this outcome as their label."""


@dataclass(frozen=True)
class CalibrationBin:
    """The answers whose top probability is from `low` up to, but not including, `high`.

    The last bin also holds the answers whose top probability is 1.
    """

    low: float
    high: float
    cases: int
    probability: float
    """The mean top probability of these answers."""
    accuracy: Estimate
    """The share of these answers that were right. With perfect calibration, it equals `probability`."""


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


def rates(hits: int, answered: int, labelled: int) -> Rates:
    """The rates of one outcome, from how many cases have it as their answer, as their label, and as both."""
    # Wilson's interval is for a share, and F1 is not one. But F1 is a rising function of the share
    # TP / (TP + FP + FN), the Jaccard index. So the interval is found for that share, and then converted.
    jaccard = wilson(hits, answered + labelled - hits)
    f1 = Estimate(_as_f1(jaccard.value), _as_f1(jaccard.low), _as_f1(jaccard.high))
    return Rates(precision=wilson(hits, answered), recall=wilson(hits, labelled), f1=f1, cases=int(labelled))


def _as_f1(jaccard: float) -> float:
    return 2 * jaccard / (1 + jaccard)


def macro_average(classes: Sequence[Rates]) -> Rates:
    """The plain mean of each rate over the outcomes, in which a rare outcome counts as much as any other."""
    return Rates(
        precision=_mean([outcome.precision for outcome in classes]),
        recall=_mean([outcome.recall for outcome in classes]),
        # A mistake lowers the F1 of two classes at once, which at most doubles the variance of their sum.
        f1=_mean([outcome.f1 for outcome in classes], widen_by=math.sqrt(2)),
        cases=sum(outcome.cases for outcome in classes),
    )


def _mean(estimates: Sequence[Estimate], widen_by: float = 1.0) -> Estimate:
    """The mean of several estimates, with Newcombe's square-and-add interval.

    A bootstrap would give an interval of no width when no answer was wrong. This method does not, although
    it is a little too narrow when each class has only about five cases.
    """
    value = math.fsum(estimate.value for estimate in estimates) / len(estimates)
    # For each estimate, how far its interval reaches below its value and above it.
    margins = np.array(
        [(estimate.value - estimate.low, estimate.high - estimate.value) for estimate in estimates]
    )
    # A small class has a lopsided interval, and adding up many short margins would give too narrow a result.
    # So the shorter margin of each estimate is raised to the mean of its two margins.
    margins = np.maximum(margins, margins.mean(axis=1, keepdims=True))
    below, above = (widen_by * np.linalg.norm(margins, axis=0) / len(estimates)).tolist()
    return Estimate(value, max(0.0, value - below), min(1.0, value + above))


def brier_by_case(distributions: Floats, truth: Counts, *, is_noul: bool) -> Floats:
    """The Brier score of each case. It is kept by case, because comparing two runs pairs their cases."""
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
    # For each level, the chance of that level or a lower one: as answered, and as the label has it.
    answered = distributions.cumsum(axis=1)
    labelled = np.arange(levels) >= truth[:, None]
    gaps = answered - labelled
    return float(np.square(gaps).sum(axis=1).mean() / max(1, levels - 1))


def _bin_of(top: Floats) -> Counts:
    # Bins are closed on the left, as they are in published figures.
    return np.minimum(np.round(top * _BINS, 9).astype(np.int64), _BINS - 1)


def calibration(top: Floats, right: Flags) -> list[CalibrationBin]:
    """Group the answers by their `top` probability, and see how many were `right`. No bin is empty."""
    bins = _bin_of(top)
    table = []
    for index in np.unique(bins).tolist():
        inside = bins == index
        count = int(inside.sum())
        accuracy = wilson(right[inside].sum(), count)
        mean_top = float(top[inside].mean())
        table.append(CalibrationBin(index / _BINS, (index + 1) / _BINS, count, mean_top, accuracy))
    return table


def calibration_error(bins: Sequence[CalibrationBin]) -> float:
    """The expected calibration error (ECE): the bins' mean gap between probability and accuracy."""
    gaps = [abs(bin_.accuracy.value - bin_.probability) for bin_ in bins]
    return float(np.average(gaps, weights=[bin_.cases for bin_ in bins]))


def calibration_floor(top: Floats) -> float:
    """The ECE that perfectly calibrated readings would show by chance alone.

    It is simulated. Each answer is made right at random, with the chance that its own reading states, and the
    ECE is averaged over many such draws.
    """
    # Equal readings are drawn together, so the cost does not grow with the number of cases.
    values, counts = np.unique(np.round(top, 3), return_counts=True)
    drawn_right = np.random.default_rng(0).binomial(counts, values, (_REDRAWS, len(values)))
    surplus = drawn_right - counts * values
    is_in_bin = np.eye(_BINS)[_bin_of(values)]  # A row for each value, with a 1 in the column of its bin.
    surplus_by_bin = surplus @ is_in_bin
    return float(np.abs(surplus_by_bin).sum(axis=1).mean() / len(top))
