"""Choosing the threshold under which a second judge answers in Jev's place.

Jev answers the cases that the threshold accepts. The rest are *sent on* to a second judge, such as a larger
model. The promise is about the accuracy of this pair over all the cases. A case that is sent on is *fixed* if
only the second judge gets it right, and *broken* if only Jev would have.

The walk starts by sending everything on, so the second judge must meet the target alone. It then lowers the
threshold, which leaves more and more cases to Jev. This start is fixed in advance, so the published proof
that `sequence` cites applies here in full.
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

_SEND_EVERYTHING = STEPS + 1  # The threshold 1.01, which no reading reaches.


def escalating_threshold(
    readings: Readings, target: Target, second_answers: Sequence[object], *, mid_gap: bool = False
) -> Threshold:
    """The threshold that meets the target and sends the fewest cases on.

    Args:
        second_answers: The second judge's answer for each case.
        mid_gap: Whether to move the threshold to the middle of a gap between readings, as a policy does.
    """
    if target.metric != "accuracy":
        raise EvaluationError(
            "escalate_to goes with accuracy, which is then that of the two judges together."
        )
    hundredths = target.hundredths(readings)
    total = len(readings.keys)
    every_case = np.ones(total, bool)
    # A doubtful case has no reading. With one, Jev might have kept the case and got it wrong. To be safe, the
    # second judge gets no credit for it.
    second_is_right = (_outcomes(readings, second_answers) == readings.truth) & ~readings.doubtful

    # Each of these arrays has an entry for each threshold.
    sent_on = _sent_on_by_threshold(hundredths, every_case)
    fixed = _sent_on_by_threshold(hundredths, second_is_right & ~readings.right)
    broken = _sent_on_by_threshold(hundredths, readings.right & ~second_is_right)
    right = readings.right.sum() + fixed - broken
    passes = target.goal.is_shown_by(right, np.full_like(right, total))

    passed = sequence.walk(range(_SEND_EVERYTHING, -1, -1), passes)
    if not passed:
        raise _refusal(readings, target, fixed, broken)

    def hits_and_tried(threshold: int) -> tuple[Flags, Flags]:
        pair_is_right = np.where(hundredths >= threshold, readings.right, second_is_right)
        return pair_is_right, every_case

    if readings.weights is not None:
        passed = holding_with_copies(passed, target, readings.weights, hits_and_tried)
    threshold = passed[-1]
    if mid_gap:
        threshold = sequence.middle_of_gap(threshold, passed, sent_on)
    return threshold_at(
        threshold,
        target,
        readings.scale,
        right=int(right[threshold]),
        tried=total,
        accuracy=wilson(right[threshold], total),
        coverage=wilson(total - sent_on[threshold], total),
        escalated=wilson(sent_on[threshold], total),
        fixed=int(fixed[threshold]),
        broken=int(broken[threshold]),
    )


def _sent_on_by_threshold(hundredths: Counts, among: Flags) -> Counts:
    """For each threshold up to `_SEND_EVERYTHING`, how many of the flagged cases it does not accept."""
    accepted = sequence.accepted_by_threshold(hundredths[among])
    accepted = np.append(accepted, 0)  # `_SEND_EVERYTHING` accepts none.
    return np.asarray(among.sum() - accepted)


def _outcomes(readings: Readings, second_answers: Sequence[object]) -> Counts:
    """The outcome that the second judge gave for each case. A missing or unreadable answer is wrong."""
    outcomes = np.full(len(second_answers), UNANSWERED)
    problems = []
    for row, answer in enumerate(second_answers):
        if isinstance(answer, NoulAnswer | ChoiceAnswer | ScoreAnswer):
            answer = likeliest(answer)
        try:
            outcomes[row] = readings.scale.position(answer)
        except LabelError as problem:
            problems.append(f"Case {quoted(readings.keys[row])}: the second judge's answer {problem}")
    # If most of the answers cannot be read, they are probably the answers to some other question.
    if 2 * len(problems) > len(second_answers):
        raise LabelError(f"{problems[0]} {len(problems):,} of its answers cannot be read.")
    return outcomes


def _refusal(readings: Readings, target: Target, fixed: Counts, broken: Counts) -> NoThresholdError:
    all_fixed = fixed[_SEND_EVERYTHING]
    all_broken = broken[_SEND_EVERYTHING]
    jev_right = int(readings.right.sum())
    second_right = jev_right + all_fixed - all_broken
    message = (
        f"These {len(readings.keys):,} cases cannot support "
        f"{claim('accuracy', target.rate, target.confidence)} for the pair: the second judge alone must show "
        f"it first, and is right on {second_right:,}. Jev alone is right on {jev_right:,}."
    )
    # A sign test at each threshold: does the second judge fix clearly more cases than it breaks?
    clearly_helps = chance_of_at_least(fixed, fixed + broken, 0.5) <= target.goal.risk
    if readings.doubtful.any():
        message += f" {readings.doubtful.sum():,} have no answer from Jev, and had to count as wrong."
    elif all_fixed <= all_broken and not clearly_helps.any():
        message += (
            f" The second judge does not help: it fixes {all_fixed:,} of Jev's answers and breaks "
            f"{all_broken:,}. Leave it out."
        )
    return NoThresholdError(message)
