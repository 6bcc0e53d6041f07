"""What a threshold is asked to promise, checked against the question that it is for."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ...policy.rules import Metric
from ..errors import EvaluationError, LabelError, quoted
from ..scoring.arrays import Counts, Flags
from ..scoring.readings import Readings, cut_reading
from ..scoring.scale import Scale
from . import sequence
from .sequence import CutCounts, Goal


@dataclass(frozen=True)
class Target:
    metric: Metric
    rate: float
    confidence: float
    position: int | None
    """The outcome that counts as yes. None for accuracy."""

    @property
    def goal(self) -> Goal:
        return Goal(self.rate, risk=1 - self.confidence)

    def steps(self, readings: Readings) -> Counts:
        """For each case, the strictest cut that accepts it."""
        return sequence.hundredths(cut_reading(readings.probabilities, readings.scale, self.position))

    def good(self, readings: Readings) -> Flags:
        """The cases that it is right to accept."""
        return readings.right if self.position is None else readings.is_positive(self.position)

    def hits_and_tried(self, accepted: Flags, good: Flags) -> tuple[Flags, Flags]:
        """The rate is the share of the second set of cases that is in the first."""
        return accepted & good, good if self.metric == "recall" else accepted

    def tally(self, readings: Readings) -> CutCounts:
        steps, good = self.steps(readings), self.good(readings)
        if self.metric == "recall":
            return sequence.among_good(steps, good)
        return sequence.among_accepted(steps, good, int(np.sum(readings.doubtful & ~good)))


def targets_of(
    scale: Scale,
    *,
    precision: float | None = None,
    recall: float | None = None,
    accuracy: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
) -> list[Target]:
    """One target; or precision and then recall, each with half of the risk."""
    offered: dict[Metric, float | None] = {"precision": precision, "recall": recall, "accuracy": accuracy}
    rates = {metric: _between_0_and_1(metric, rate) for metric, rate in offered.items() if rate is not None}
    if not rates or ("accuracy" in rates and len(rates) > 1):
        raise EvaluationError("A target is precision, recall, those two together, or accuracy.")
    confidence = _between_0_and_1("confidence", confidence)
    if len(rates) > 1:
        confidence = round((1 + confidence) / 2, 12)
    position = _positive_position(scale, next(iter(rates)), positive)
    return [Target(metric, rate, confidence, position) for metric, rate in rates.items()]


def require_one_rate(*rates: float | None) -> None:
    if sum(rate is not None for rate in rates) != 1:
        raise EvaluationError("A threshold promises one thing: give one of precision, recall and accuracy.")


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
