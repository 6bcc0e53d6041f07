"""The cut under which a second judge should answer in Jev's place.

The pair's right answers are counted over all the cases. The walk starts at "send everything on" and steps
down. That order depends on nothing in the sample, so the promise of `sequence` is proved here.
"""

from collections.abc import Sequence

import numpy as np

from ...answers import ChoiceAnswer, NoulAnswer, ScoreAnswer
from ...policy.rules import claim, likeliest
from ..errors import EvaluationError, LabelError, NoThresholdError, quoted
from ..metrics import wilson
from ..scoring.arrays import UNANSWERED, Counts, Flags
from ..scoring.readings import Readings
from ..scoring.significance import chance_of_at_least
from ..threshold import Threshold, threshold_at
from . import sequence
from .choosing import holding_with_copies
from .sequence import STEPS
from .target import Target

_SEND_EVERYTHING = STEPS + 1


def escalating_threshold(
    readings: Readings, target: Target, second: Sequence[object], *, mid_gap: bool = False
) -> Threshold:
    if target.metric != "accuracy":
        raise EvaluationError(
            "escalate_to goes with accuracy, which is then that of the two judges together."
        )
    steps, total = target.steps(readings), len(readings.keys)
    # Jev might have kept a doubtful case and been wrong, so the second judge gets no credit for it.
    second_right = (_outcomes(readings, second) == readings.truth) & ~readings.doubtful
    fixed = _sent_on_by_cut(steps, second_right & ~readings.right)
    broken = _sent_on_by_cut(steps, readings.right & ~second_right)
    right = readings.right.sum() + fixed - broken
    passes = target.goal.is_shown_by(right, np.full_like(right, total))
    passed = sequence.walk(range(_SEND_EVERYTHING, -1, -1), passes)
    if not passed:
        raise _refusal(readings, target, fixed, broken)
    if readings.weights is not None:
        passed = holding_with_copies(
            passed,
            target,
            readings.weights,
            lambda cut: (np.where(steps >= cut, readings.right, second_right), np.ones(total, bool)),
        )
    sent_on = _sent_on_by_cut(steps, np.ones(total, bool))
    cut = sequence.middle_of_gap(passed[-1], passed, sent_on) if mid_gap else passed[-1]
    return threshold_at(
        cut,
        target,
        readings.scale,
        right=int(right[cut]),
        tried=total,
        accuracy=wilson(right[cut], total),
        coverage=wilson(total - sent_on[cut], total),
        escalated=wilson(sent_on[cut], total),
        fixed=int(fixed[cut]),
        broken=int(broken[cut]),
    )


def _sent_on_by_cut(steps: Counts, among: Flags) -> Counts:
    """For each cut up to `_SEND_EVERYTHING`, how many of these cases it does not accept."""
    return np.asarray(among.sum() - np.append(sequence.accepted_by_cut(steps[among]), 0))


def _outcomes(readings: Readings, second: Sequence[object]) -> Counts:
    """What the second judge answered. No answer, or one that fits no outcome, is a wrong one."""
    outcomes, problems = np.full(len(second), UNANSWERED), []
    for row, given in enumerate(second):
        if isinstance(given, NoulAnswer | ChoiceAnswer | ScoreAnswer):
            given = likeliest(given)
        try:
            outcomes[row] = readings.scale.position(given)
        except LabelError as problem:
            problems.append(f"Case {quoted(readings.keys[row])}: the second judge's answer {problem}")
    if 2 * len(problems) > len(second):  # These are more likely the answers to some other question.
        raise LabelError(f"{problems[0]} {len(problems):,} of its answers cannot be read.")
    return outcomes


def _refusal(readings: Readings, target: Target, fixed: Counts, broken: Counts) -> NoThresholdError:
    alone, total = int(readings.right.sum()), len(readings.keys)
    message = (
        f"These {total:,} cases cannot support {claim('accuracy', target.rate, target.confidence)} for the "
        f"pair: the second judge alone must show it first, and is right on {alone + fixed[-1] - broken[-1]:,}"
        f". Jev alone is right on {alone:,}."
    )
    helps_somewhere = chance_of_at_least(fixed, fixed + broken, 0.5) <= target.goal.risk
    if readings.doubtful.any():
        message += f" {readings.doubtful.sum():,} have no answer from Jev, and had to count as wrong."
    elif fixed[-1] <= broken[-1] and not helps_somewhere.any():
        message += (
            f" The second judge does not help: it fixes {fixed[-1]:,} of Jev's answers and breaks "
            f"{broken[-1]:,}. Leave it out."
        )
    return NoThresholdError(message)
