"""Thresholds from a random sample of labelled cases, or the reason that there are none.

`sequence` finds every threshold that keeps the promise. This module picks one of them, and measures its rates
on the sample. If none passed, it words a refusal that says what would help.
"""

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
from .sequence import STEPS, Goal, ThresholdCounts
from .target import Target


def loosest_threshold(readings: Readings, target: Target) -> Threshold:
    """The lowest threshold that meets a target of precision or accuracy, or the highest for recall."""
    passed = _passed_thresholds(readings, target)
    return _with_rates(readings, target, passed[-1])


def balanced_thresholds(readings: Readings, targets: Sequence[Target]) -> list[Threshold]:
    """For each target, the threshold with the best F1 among those that passed. A policy takes these."""
    passed_by_target = [_passed_thresholds(readings, target) for target in targets]
    # If a single threshold meets both precision and recall, it serves for both, and no case is left unsure.
    # Otherwise recall's threshold comes out under precision's, as a policy needs. That is because the
    # thresholds that pass for recall run from 0 upwards without a gap.
    passed_for_all = sorted(set.intersection(*map(set, passed_by_target)))

    thresholds = []
    for target, passed in zip(targets, passed_by_target, strict=True):
        best = _best_f1(readings, target, passed_for_all or passed)
        thresholds.append(_with_rates(readings, target, best))
    return thresholds


def _best_f1(readings: Readings, target: Target, passed: Sequence[int]) -> int:
    hundredths = target.hundredths(readings)
    should_accept = target.should_accept(readings)
    accepted = sequence.accepted_by_threshold(hundredths)
    rightly_accepted = sequence.accepted_by_threshold(hundredths[should_accept])
    f1 = 2 * rightly_accepted / (accepted + should_accept.sum())
    best = max(passed, key=f1.__getitem__)
    return sequence.middle_of_gap(best, passed, accepted)


def _passed_thresholds(readings: Readings, target: Target) -> list[int]:
    """The thresholds that keep the promise. It raises if there are none."""
    should_accept = target.should_accept(readings)
    if target.positive_position is not None and (should_accept.all() or not should_accept.any()):
        outcome = quoted(readings.scale.titles[target.positive_position])
        which = "Every" if should_accept.any() else "No"
        raise LabelError(
            f"{which} case counts as {outcome}, so there is one class only. A threshold needs cases on "
            "both sides."
        )
    counts = target.counts(readings)
    passed = sequence.passed_thresholds(counts, target.goal)
    if not passed:
        raise _refusal(counts, target, cases=len(should_accept))
    if readings.weights is None:
        return passed

    hundredths = target.hundredths(readings)

    def hits_and_tried(threshold: int) -> tuple[Flags, Flags]:
        return target.hits_and_tried(hundredths >= threshold, should_accept)

    return holding_with_copies(passed, target, readings.weights, hits_and_tried)


def holding_with_copies(
    passed: Sequence[int],
    target: Target,
    weights: Counts,
    hits_and_tried: Callable[[int], tuple[Flags, Flags]],
) -> list[int]:
    """The passed thresholds that also meet the target when every copy of a case is counted.

    The test counts the copies of a case as one. But the real traffic may repeat that case just as often. A
    mistake on it is then a frequent mistake, and counting it once would hide that.

    Args:
        weights: For each case, how many copies it stands for.
        hits_and_tried: Takes a threshold, and returns what `Target.hits_and_tried` does.
    """
    holding = []
    for threshold in passed:
        hits, tried = hits_and_tried(threshold)
        if weights[hits].sum() >= target.rate * weights[tried].sum():
            holding.append(threshold)
    if not holding:
        raise NoThresholdError(
            f"These cases cannot support {claim(target.metric, target.rate, target.confidence)}: some "
            "that are answered wrongly have so many copies that the rate over all cases is under the target."
        )
    return holding


def _with_rates(readings: Readings, target: Target, threshold: int) -> Threshold:
    """The public `Threshold`, with the rates that it has on these cases."""
    accepted = target.hundredths(readings) >= threshold
    should_accept = target.should_accept(readings)
    hits = int(np.sum(accepted & should_accept))
    tried = int(target.counts(readings).tried[threshold])
    among_accepted = wilson(hits, accepted.sum())
    if target.positive_position is None:
        rates = {"accuracy": among_accepted}
    else:
        rates = {"precision": among_accepted, "recall": wilson(hits, should_accept.sum())}
    coverage = wilson(accepted.sum(), len(accepted))
    return threshold_at(
        threshold, target, readings.scale, right=hits, tried=tried, coverage=coverage, **rates
    )


def _refusal(counts: ThresholdCounts, target: Target, cases: int) -> NoThresholdError:
    """An error that says what the cases showed, whether more would help, and what they do support."""
    goal = target.goal
    opening = f"These {cases:,} cases cannot support {claim(target.metric, target.rate, target.confidence)}"
    if counts.doubtful:
        return NoThresholdError(
            f"{opening}: the cases without an answer are no random part of them, so {counts.doubtful:,} "
            "had to count as wrong. Get their answers first."
        )
    sentences = [f"{opening}: {_what_was_seen(counts, goal)}."]

    growth = sequence.growth_needed(counts, goal)
    if growth is None:
        needed = None
        sentences.append(_whether_more_could_help(counts, goal))
    else:
        needed = _rounded_up(cases * growth)
        sentences.append(f"More cases could help: about {needed:,} in all, if they are like these.")

    supported = sequence.best_supported(counts, goal)
    if supported is None:
        sentences.append(f"They support no {target.metric} target.")
    else:
        sentences.append(f"They do support {target.metric} {supported:.2f}.")
    return detailed(NoThresholdError(" ".join(sentences)), cases_needed=needed, supported=supported)


def _what_was_seen(counts: ThresholdCounts, goal: Goal) -> str:
    """Why the walk failed at its start, or why it had no start."""
    is_recall = counts.upwards
    fewest = goal.fewest_cases
    walk_starts = sequence.starts_of(counts, goal)
    if not walk_starts:
        which = "positive" if is_recall else "accepted"
        return f"that takes at least {fewest:,} {which} cases, and there are only {counts.tried[0]:,}"
    start = walk_starts[0]
    fraction = f"{counts.right[start]:,} of the {counts.tried[start]:,}"
    if is_recall:
        # Recall starts at 0, which accepts every answer. Only failed cases can make it miss the target.
        return f"only {fraction} positive cases have an answer"
    seen = f"{fraction} readings from {start / STEPS:.2f} up are right"
    if counts.right[0] < fewest:
        return f"{seen}, and it takes at least {fewest:,} right ones"
    return seen


def _whether_more_could_help(counts: ThresholdCounts, goal: Goal) -> str:
    """What to say when no larger sample like this one is expected to pass."""
    threshold = sequence.most_confident(counts, goal)
    right = int(counts.right[threshold])
    tried = int(counts.tried[threshold])
    if counts.upwards or not tried:
        return "More cases would not help while so many fail."
    seen = f"of the {tried:,} most confident, {right:,} are right"
    if goal.is_refuted_by(right, tried):
        return f"More cases like these would not help: {seen}. Improve the question, or check the labels."
    return f"Whether more cases could help is not known: {seen}, which is too few to rule the target out."


def _rounded_up(count: float) -> int:
    """Round up to two significant figures. More figures would make a rough estimate look exact."""
    digits = len(str(int(count)))
    unit: int = 10 ** max(0, digits - 2)
    return math.ceil(count / unit) * unit
