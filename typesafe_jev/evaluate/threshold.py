"""`Threshold`: the lowest reading to accept for one question, with the rate that this promises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ..policy.rules import Metric, Promise, reading_name
from .choosing.sequence import STEPS, in_hundredths
from .choosing.target import Target
from .errors import EvaluationError, quoted
from .metrics import Estimate
from .scoring.readings import probabilities_of, reading_for_threshold
from .scoring.scale import Kind, Label, Scale


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """A threshold that keeps `metric` at `target` or above, on new cases drawn like the labelled ones.

    Only `target` is promised. The other rates, such as `precision`, were measured on the cases that chose
    the threshold, so they tend to be a little too good.

    A threshold does not know which model or wording it is for. In production, use a `Policy`, which does.

    Example:
        ```python
        threshold = card.threshold(precision=0.95)
        if threshold.accepts(response.answers.urgent):
            ...
        ```
    """

    value: float
    """The lowest reading that is accepted."""
    metric: Metric
    """The rate that is promised: `"precision"`, `"recall"` or `"accuracy"`."""
    target: float
    """The promise is that the true rate is at least this."""
    confidence: float
    """How sure the promise is."""
    kind: Kind
    """The type of question that it is for."""
    positive: Label | None
    """The outcome whose probability is the reading. None for accuracy, which reads the top probability."""
    coverage: Estimate
    """The share of all cases that it accepts."""
    precision: Estimate | None = None
    """The share of the accepted cases that were positive. None if it was not measured."""
    recall: Estimate | None = None
    """The share of the positive cases that were accepted. None if it was not measured."""
    accuracy: Estimate | None = None
    """The share of the accepted answers that were right. With `escalate_to`, it covers both judges."""
    right: int | None = None
    """How many of the `tried` cases were decided correctly."""
    tried: int | None = None
    """How many labelled cases the promise rests on."""
    levels: tuple[str, ...] | None = None
    """A Score's levels, as they were described."""
    escalated: Estimate | None = None
    """With `escalate_to`, the share of all cases that is sent on to the second judge."""
    fixed: int | None = None
    """Of the cases sent on, how many only the second judge got right."""
    broken: int | None = None
    """Of the cases sent on, how many only Jev got right."""

    def accepts(self, answer: Answer) -> bool:
        """Whether this answer's reading is at or above the threshold."""
        if not isinstance(answer, NoulAnswer | ChoiceAnswer | ScoreAnswer):
            raise EvaluationError(f"A threshold judges one question's answer, not a {type(answer).__name__}.")
        scale = Scale.of_answer(answer)
        probabilities = np.array([probabilities_of(answer, scale)])
        reading = reading_for_threshold(probabilities, scale, positive_position_of(self, scale))
        return bool(in_hundredths(reading)[0] >= hundredths_of(self))

    def __str__(self) -> str:
        reading = reading_name(self.kind, self.positive, self.levels)
        rule = f"when {reading} is {self.value:.2f} or more"
        if self.value > 1:
            rule = "no answer, and send every case to the second judge"
        elif not self.value:
            rule = "every answer"
        elif self.escalated is not None:
            rule += ", and send the rest to the second judge"
        return (
            f"Accept {rule}: {promise_of(self)}.\n"
            f"On these cases: {self._measured_rates()}.{self._note_on_second_judge()}"
        )

    def _measured_rates(self) -> str:
        rates = {"precision": self.precision, "recall": self.recall, "accuracy": self.accuracy}
        figures = []
        # The promised rate is shown without its interval. The interval is two-sided and the promise is
        # one-sided, so the interval can start under the target, which would look like a contradiction.
        promised = rates.pop(self.metric)
        if promised:
            figures.append(f"{self.metric} {promised.value:.3f}")
        # The next figure shows what the promise costs.
        other_rates = [f"{name} {rate}" for name, rate in rates.items() if rate]
        if self.escalated:
            figures.append(f"sent to the judge {self.escalated}")
        elif other_rates:
            figures += other_rates
        else:
            figures.append(f"coverage {self.coverage}")
        return ", ".join(figures)

    def _note_on_second_judge(self) -> str:
        if self.escalated is None or self.fixed is None or self.broken is None:
            return ""
        if not self.escalated.value:
            return " The second judge does not help, as Jev meets the target alone."
        if self.fixed <= self.broken:
            return f" The second judge does not help: it fixed {self.fixed:,} and broke {self.broken:,}."
        return f" The second judge fixed {self.fixed:,} and broke {self.broken:,}."


# These functions convert between a `Threshold` and this package's own terms. As methods they would be public.


def threshold_at(hundredths: int, target: Target, scale: Scale, **measured: Any) -> Threshold:
    """Make a `Threshold`. `measured` holds its counts and rates, such as `right`, `tried` and `coverage`."""
    position = target.positive_position
    return Threshold(
        value=hundredths / STEPS,
        metric=target.metric,
        target=target.rate,
        confidence=target.confidence,
        kind=scale.kind,
        positive=None if position is None else scale.labels[position],
        levels=scale.level_texts,
        **measured,
    )


def hundredths_of(threshold: Threshold) -> int:
    return round(threshold.value * STEPS)


def target_of(threshold: Threshold, scale: Scale) -> Target:
    position = positive_position_of(threshold, scale)
    return Target(threshold.metric, threshold.target, threshold.confidence, position)


def promise_of(threshold: Threshold) -> Promise:
    return Promise(
        metric=threshold.metric,
        cut=threshold.value,
        target=threshold.target,
        confidence=threshold.confidence,
        right=threshold.right or 0,
        tried=threshold.tried or 0,
        with_second_judge=threshold.escalated is not None,
    )


def positive_position_of(threshold: Threshold, scale: Scale) -> int | None:
    """Where the threshold's positive outcome is on this scale. It raises if the scale does not fit."""
    if scale.kind != threshold.kind:
        raise EvaluationError(
            f"This threshold is for a {threshold.kind.title()}, not a {scale.kind.title()}."
        )
    if threshold.positive is None:
        return None
    if threshold.positive not in scale.labels:
        raise EvaluationError(
            f"This threshold is for {quoted(threshold.positive)}, which is not an outcome here."
        )
    position = scale.labels.index(threshold.positive)
    old_levels = threshold.levels
    new_levels = scale.level_texts
    if old_levels and new_levels and _has_moved(position, old_levels, new_levels):
        raise EvaluationError(
            f"This threshold is for the level {quoted(old_levels[position])}, but the levels have "
            f"changed, and {quoted(new_levels[position])} is now in its place."
        )
    return position


def _has_moved(position: int, old_levels: tuple[str, ...], new_levels: tuple[str, ...]) -> bool:
    """Whether a different level has taken this position. A level that was only reworded has not moved."""
    old_text = old_levels[position]
    new_text = new_levels[position]
    if new_text == old_text:
        return False
    # It is more than a rewording if levels were added or removed, or if either text is at another position.
    return len(new_levels) != len(old_levels) or old_text in new_levels or new_text in old_levels
