"""Thresholds from a random sample of labelled cases, or the reason that there are none."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...errors import detailed
from ...policy.rules import claim
from ..errors import LabelError, NoThresholdError, quoted
from ..metrics import wilson
from ..scoring.arrays import Counts, Flags
from ..scoring.readings import Readings
from ..threshold import Threshold, threshold_at
from . import sequence
from .sequence import STEPS, CutCounts, Goal
from .target import Target


def loosest_threshold(readings: Readings, target: Target) -> Threshold:
    """The threshold that meets the target and gives up least of the other rate."""
    return _measured(readings, target, _passed_cuts(readings, target)[-1])


def balanced_thresholds(readings: Readings, targets: Sequence[Target]) -> list[Threshold]:
    """For each target, the passed cut with the best F1. Recall's cut is never above precision's."""
    passed = [_passed_cuts(readings, target) for target in targets]
    # Recall's cuts run from 0 up. So if none keeps both promises, they are all under those of precision.
    keeping_all = sorted(set.intersection(*map(set, passed)))
    if keeping_all:
        passed = [keeping_all for _ in targets]
    return [
        _measured(readings, target, _best_f1(readings, target, cuts))
        for target, cuts in zip(targets, passed, strict=True)
    ]


def _best_f1(readings: Readings, target: Target, cuts: Sequence[int]) -> int:
    steps, good = target.steps(readings), target.good(readings)
    accepted = sequence.accepted_by_cut(steps)
    f1 = 2 * sequence.accepted_by_cut(steps[good]) / (accepted + good.sum())
    return sequence.middle_of_gap(max(cuts, key=f1.__getitem__), cuts, accepted)


def _passed_cuts(readings: Readings, target: Target) -> list[int]:
    good = target.good(readings)
    if target.position is not None and (good.all() or not good.any()):
        outcome = quoted(readings.scale.titles[target.position])
        raise LabelError(
            f"{'Every' if good.any() else 'No'} case counts as {outcome}, so there is "
            "one class only. A threshold needs cases on both sides."
        )
    tally = target.tally(readings)
    passed = sequence.passed_cuts(tally, target.goal)
    if not passed:
        raise _refusal(tally, target, cases=len(good))
    if readings.weights is None:
        return passed
    steps = target.steps(readings)
    return holding_with_copies(
        passed, target, readings.weights, lambda cut: target.hits_and_tried(steps >= cut, good)
    )


def holding_with_copies(
    passed: Sequence[int],
    target: Target,
    weights: Counts,
    hits_and_tried: Callable[[int], tuple[Flags, Flags]],
) -> list[int]:
    """The cuts that also meet the target when every copy is counted.

    Copies may be how the traffic really comes. A mistake on a frequent state is then a frequent mistake,
    which counting it once would hide.
    """
    holding = []
    for cut in passed:
        hits, tried = hits_and_tried(cut)
        if weights[hits].sum() >= target.rate * weights[tried].sum():
            holding.append(cut)
    if not holding:
        raise NoThresholdError(
            f"These cases cannot support {claim(target.metric, target.rate, target.confidence)}: some "
            "that are answered wrongly have so many copies that the rate over all cases is under the target."
        )
    return holding


def _measured(readings: Readings, target: Target, cut: int) -> Threshold:
    accepted, good = target.steps(readings) >= cut, target.good(readings)
    hits, tried = int(np.sum(accepted & good)), int(target.tally(readings).tried[cut])
    among_accepted = wilson(hits, accepted.sum())
    rates = {"accuracy": among_accepted}
    if target.position is not None:
        rates = {"precision": among_accepted, "recall": wilson(hits, good.sum())}
    coverage = wilson(accepted.sum(), len(accepted))
    return threshold_at(cut, target, readings.scale, right=hits, tried=tried, coverage=coverage, **rates)


def _refusal(tally: CutCounts, target: Target, cases: int) -> NoThresholdError:
    goal, metric = target.goal, target.metric
    opening = f"These {cases:,} cases cannot support {claim(metric, target.rate, target.confidence)}"
    if tally.doubtful:
        return NoThresholdError(
            f"{opening}: the cases without an answer are no random part of them, so {tally.doubtful:,} "
            "had to count as wrong. Get their answers first."
        )
    growth, supported = sequence.growth_needed(tally, goal), sequence.best_supported(tally, goal)
    sentences = [f"{opening}: {_what_was_seen(tally, goal)}."]
    needed = None
    if growth is None:
        sentences.append(_whether_more_could_help(tally, goal))
    else:
        needed = _rounded_up(cases * growth)
        sentences.append(f"More cases could help: about {needed:,} in all, if they are like these.")
    if supported is None:
        sentences.append(f"They support no {metric} target.")
    else:
        sentences.append(f"They do support {metric} {supported:.2f}.")
    return detailed(NoThresholdError(" ".join(sentences)), cases_needed=needed, supported=supported)


def _what_was_seen(tally: CutCounts, goal: Goal) -> str:
    firsts = sequence.starts_of(tally, goal)
    if not firsts:
        which = "positive" if tally.upwards else "accepted"
        return f"that takes at least {goal.fewest:,} {which} cases, and there are only {tally.tried[0]:,}"
    first = firsts[0]
    counts = f"{tally.right[first]:,} of the {tally.tried[first]:,}"
    if tally.upwards:
        return f"only {counts} positive cases have an answer"
    seen = f"{counts} readings from {first / STEPS:.2f} up are right"
    if tally.right[0] < goal.fewest:
        return f"{seen}, and it takes at least {goal.fewest:,} right ones"
    return seen


def _whether_more_could_help(tally: CutCounts, goal: Goal) -> str:
    cut = sequence.most_confident(tally, goal)
    right, tried = int(tally.right[cut]), int(tally.tried[cut])
    if tally.upwards or not tried:
        return "More cases would not help while so many fail."
    seen = f"of the {tried:,} most confident, {right:,} are right"
    if goal.is_refuted_by(right, tried):
        return f"More cases like these would not help: {seen}. Improve the question, or check the labels."
    return f"Whether more cases could help is not known: {seen}, which is too few to rule the target out."


def _rounded_up(count: float) -> int:
    """To two significant figures, as more would claim a precision that the estimate lacks."""
    unit: int = 10 ** max(0, len(str(int(count))) - 2)
    return math.ceil(count / unit) * unit
