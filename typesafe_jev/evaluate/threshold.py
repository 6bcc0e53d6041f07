"""`Threshold`: a cut on one question's readings, with what it promises."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ..policy.rules import Metric, Promise, reading_name
from .choosing import sequence
from .choosing.sequence import STEPS
from .choosing.target import Target
from .errors import EvaluationError, quoted
from .metrics import Estimate
from .scoring.readings import cut_reading, probabilities_of
from .scoring.scale import Kind, Label, Scale


@dataclass(frozen=True, kw_only=True)
class Threshold:
    """A cut that keeps `metric` at `target` or above on new cases drawn like the labelled ones.

    The rates are those seen on the cases that chose the cut, so they flatter it a little. The promise is
    `target`. A threshold knows neither its model nor its wording, so keep a `Policy` for production.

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
    """Among the accepted answers. With `escalate_to`, it is that of the two judges over all cases."""
    right: int | None = None
    tried: int | None = None
    """The promise rests on `right` cases out of these."""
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
        reading = cut_reading(np.array([probabilities_of(answer, scale)]), scale, self._position_on(scale))
        return bool(sequence.hundredths(reading)[0] >= self._cut)

    @property
    def _cut(self) -> int:
        return round(self.value * STEPS)

    def _position_on(self, scale: Scale) -> int | None:
        if scale.kind != self.kind:
            raise EvaluationError(f"This threshold is for a {self.kind.title()}, not a {scale.kind.title()}.")
        if self.positive is None:
            return None
        if self.positive not in scale.labels:
            raise EvaluationError(
                f"This threshold is for {quoted(self.positive)}, which is not an outcome here."
            )
        position = scale.labels.index(self.positive)
        if self.levels and scale.level_texts and _has_moved(position, self.levels, scale.level_texts):
            raise EvaluationError(
                f"This threshold is for the level {quoted(self.levels[position])}, but the levels have "
                f"changed, and {quoted(scale.level_texts[position])} is now in its place."
            )
        return position

    def _target_on(self, scale: Scale) -> Target:
        return Target(self.metric, self.target, self.confidence, self._position_on(scale))

    def _promise(self) -> Promise:
        return Promise(
            metric=self.metric,
            cut=self.value,
            target=self.target,
            confidence=self.confidence,
            right=self.right or 0,
            tried=self.tried or 0,
            with_second_judge=self.escalated is not None,
        )

    def __str__(self) -> str:
        reading = reading_name(self.kind, self.positive, self.levels)
        rule = f"when {reading} is {self.value:.2f} or more"
        if self.value > 1:
            rule = "no answer, and send every case on"
        elif not self.value:
            rule = "every answer"
        elif self.escalated is not None:
            rule += ", and send the rest on"
        return f"Accept {rule}: {self._promise()}.\nOn these cases: {self._seen()}.{self._second_judge()}"

    def _seen(self) -> str:
        rates = {"precision": self.precision, "recall": self.recall, "accuracy": self.accuracy}
        # The promise is one-sided. A two-sided interval beside it can start under the target, and confuse.
        promised = rates.pop(self.metric)
        figures = [f"{self.metric} {promised.value:.3f}"] if promised else []
        others = [f"{name} {rate}" for name, rate in rates.items() if rate]
        if self.escalated:
            others = [f"sent on {self.escalated}"]
        return ", ".join(figures + (others or [f"coverage {self.coverage}"]))

    def _second_judge(self) -> str:
        if self.escalated is None or self.fixed is None or self.broken is None:
            return ""
        if not self.escalated.value:
            return " The second judge does not help, as Jev meets the target alone."
        if self.fixed <= self.broken:
            return f" The second judge does not help: it fixed {self.fixed:,} and broke {self.broken:,}."
        return f" The second judge fixed {self.fixed:,} and broke {self.broken:,}."


def threshold_at(cut: int, target: Target, scale: Scale, **measured: Any) -> Threshold:
    return Threshold(
        value=cut / STEPS,
        metric=target.metric,
        target=target.rate,
        confidence=target.confidence,
        kind=scale.kind,
        positive=None if target.position is None else scale.labels[target.position],
        levels=scale.level_texts,
        **measured,
    )


def _has_moved(position: int, old: tuple[str, ...], new: tuple[str, ...]) -> bool:
    """Whether another level has taken this position. One that is only reworded has not moved."""
    if new[position] == old[position]:
        return False
    return len(new) != len(old) or old[position] in new or new[position] in old
