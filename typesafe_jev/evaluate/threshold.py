"""A threshold for one question's readings, or the reason that there is none. `sequence` does the choosing."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Literal, TypeAlias

import numpy as np

from ..answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ..errors import detailed
from . import sequence
from .errors import EvaluationError, LabelError, NoThresholdError, quoted
from .metrics import Estimate, wilson
from .readings import Readings, cut_reading, probabilities_of
from .scale import Kind, Label, Scale
from .sequence import STEPS, Goal, Tally

Metric: TypeAlias = Literal["precision", "recall", "accuracy"]


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """A cut that keeps `metric` at `target` or above on new cases drawn like the labelled ones.

    The rates are those seen on the cases that chose the cut, so they flatter it a little. The promise is
    `target`.

    Example:
        ```python
        gate = card.threshold(precision=0.95)
        if gate.accepts(response.answers.urgent):
            ...
        ```
    """

    value: float
    """The lowest reading that is accepted."""
    metric: Metric
    target: float
    confidence: float
    kind: Kind
    """The type of question that it is for."""
    positive: Label | None
    """The outcome whose probability is the reading. None for accuracy, which reads the top probability."""
    coverage: Estimate
    """The share of all cases that it accepts."""
    precision: Estimate | None = None
    recall: Estimate | None = None
    accuracy: Estimate | None = None
    """Among the accepted answers. A threshold has either this, or `precision` and `recall`."""

    def accepts(self, answer: Answer) -> bool:
        """Whether this answer's reading is at or above the threshold."""
        if not isinstance(answer, NoulAnswer | ChoiceAnswer | ScoreAnswer):
            raise EvaluationError(f"A threshold judges one question's answer, not a {type(answer).__name__}.")
        scale = Scale.of_answer(answer)
        reading = cut_reading(np.array([probabilities_of(answer, scale)]), scale, self._position_on(scale))
        return bool(sequence.hundredths(reading)[0] >= round(self.value * STEPS))

    def _position_on(self, scale: Scale) -> int | None:
        if scale.kind != self.kind:
            raise EvaluationError(f"This threshold is for a {self.kind.title()}, not a {scale.kind.title()}.")
        if self.positive is None:
            return None
        if self.positive not in scale.labels:
            raise EvaluationError(
                f"This threshold is for {quoted(self.positive)}, which is not an outcome here."
            )
        return scale.labels.index(self.positive)

    def __str__(self) -> str:
        if self.positive is None:
            reading, seen = "the top probability", f"accuracy {self.accuracy}, coverage {self.coverage}"
        else:
            outcome = {
                "noul": "yes" if self.positive else "no",
                "choice": quoted(self.positive),
                "score": f"level {self.positive} or higher",
            }[self.kind]
            reading, seen = (
                f"the probability of {outcome}",
                f"precision {self.precision}, recall {self.recall}",
            )
        rule = f"when {reading} is {self.value:.2f} or more" if self.value else "every answer"
        return (
            f"Accept {rule}: {self.metric} is at least "
            f"{_figure(self.target)}, with {self.confidence * 100:g}% confidence.\nOn these cases: {seen}."
        )


def _figure(rate: float) -> str:
    return f"{rate:.2f}" if round(rate, 2) == rate else str(rate)


def _between_0_and_1(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        certain = " No number of cases can show that nothing is ever wrong." if value == 1 else ""
        raise EvaluationError(f"{name} is above 0 and below 1, such as 0.95, not {quoted(value)}.{certain}")
    return float(value)


def _positive_position(scale: Scale, metric: Metric, positive: object) -> int | None:
    if metric == "accuracy":
        if positive is not None:
            raise EvaluationError("positive goes with precision or recall. Accuracy is over every outcome.")
        return None
    if positive is None and scale.kind != "noul":
        which = "option" if scale.kind == "choice" else "lowest level"
        raise EvaluationError(
            f"{metric.title()} for a {scale.kind.title()} needs positive=, the {which} that counts as yes. "
            "Or ask for accuracy."
        )
    try:
        return scale.position(True if positive is None else positive)
    except LabelError as problem:
        raise EvaluationError(f"positive {problem}") from None


def find_threshold(
    readings: Readings, metric: Metric, target: float, confidence: float, positive: object
) -> Threshold:
    target, confidence = _between_0_and_1(metric, target), _between_0_and_1("confidence", confidence)
    scale, goal = readings.scale, Goal(target, risk=1 - confidence)
    position = _positive_position(scale, metric, positive)
    good = readings.right if position is None else readings.is_positive(position)
    if position is not None and (good.all() or not good.any()):
        raise LabelError(
            f"{'Every' if good.any() else 'No'} case counts as {quoted(scale.titles[position])}, so there is "
            "one class only. A threshold needs cases on both sides."
        )
    steps = sequence.hundredths(cut_reading(readings.probabilities, scale, position))
    tally = (sequence.among_good if metric == "recall" else sequence.among_accepted)(steps, good)
    cut = sequence.choose(tally, goal)
    if cut is None:
        raise _refusal(tally, goal, metric, cases=len(steps))
    accepted, hits = int((steps >= cut).sum()), int(tally.right[cut])
    among_accepted = wilson(hits, accepted)
    return Threshold(
        value=cut / STEPS,
        metric=metric,
        target=target,
        confidence=confidence,
        kind=scale.kind,
        positive=None if position is None else scale.labels[position],
        coverage=wilson(accepted, len(steps)),
        accuracy=among_accepted if position is None else None,
        precision=None if position is None else among_accepted,
        recall=None if position is None else wilson(hits, good.sum()),
    )


def _refusal(tally: Tally, goal: Goal, metric: Metric, cases: int) -> NoThresholdError:
    growth, supported = sequence.growth_needed(tally, goal), sequence.best_supported(tally, goal)
    needed = None if growth is None else _rounded_up(cases * growth)
    sentences = [
        f"These {cases:,} cases cannot support {metric} {_figure(goal.target)} with "
        f"{(1 - goal.risk) * 100:g}% confidence: {_what_was_seen(tally, goal)}.",
        _why_more_would_not_help(tally, goal)
        if needed is None
        else f"More cases could help: about {needed:,} in all, if they are like these.",
        f"They support no {metric} target."
        if supported is None
        else f"They do support {metric} {supported:.2f}.",
    ]
    return detailed(NoThresholdError(" ".join(sentences)), cases_needed=needed, supported=supported)


def _what_was_seen(tally: Tally, goal: Goal) -> str:
    first = sequence.start(tally.tried, tally.upwards, goal)
    if first is None:
        which = "positive" if tally.upwards else "accepted"
        return f"that takes at least {goal.fewest:,} {which} cases, and there are only {tally.tried[0]:,}"
    counts = f"{tally.right[first]:,} of the {tally.tried[first]:,}"
    if tally.upwards:
        return f"only {counts} positive cases have an answer"
    seen = f"{counts} readings from {first / STEPS:.2f} up are right"
    if tally.right[0] < goal.fewest:
        return f"{seen}, and it takes at least {goal.fewest:,} right ones"
    return seen


def _why_more_would_not_help(tally: Tally, goal: Goal) -> str:
    cut = sequence.most_confident(tally, goal)
    right, tried = int(tally.right[cut]), int(tally.tried[cut])
    if tally.upwards or not tried:
        return "More cases would not help while so many fail."
    seen = f"More cases like these would not help: of the {tried:,} most confident, {right:,} are right"
    if goal.is_refuted_by(right, tried):
        return f"{seen}. Improve the question, or check the labels."
    return f"{seen}, though that is too few to rule the target out."


def _rounded_up(count: float) -> int:
    """To two significant figures, as more would claim a precision that the estimate lacks."""
    unit: int = 10 ** max(0, len(str(int(count))) - 2)
    return math.ceil(count / unit) * unit
