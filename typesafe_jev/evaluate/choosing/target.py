"""What a threshold is asked to promise, checked against the question that it is for."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ...policy.rules import Metric
from ..errors import EvaluationError, LabelError, quoted
from ..scoring.arrays import Counts, Flags
from ..scoring.readings import Readings, reading_for_threshold
from ..scoring.scale import Scale
from . import sequence
from .sequence import Goal, ThresholdCounts


@dataclass(frozen=True)
class Target:
    """A rate that a threshold must keep, such as a precision of 0.9 with 95% confidence."""

    metric: Metric
    rate: float
    confidence: float
    positive_position: int | None
    """The position of the outcome that counts as yes. None for accuracy."""

    @property
    def goal(self) -> Goal:
        return Goal(self.rate, risk=1 - self.confidence)

    def hundredths(self, readings: Readings) -> Counts:
        """For each case, the reading that a threshold is compared with, in hundredths."""
        compared = reading_for_threshold(readings.probabilities, readings.scale, self.positive_position)
        return sequence.in_hundredths(compared)

    def should_accept(self, readings: Readings) -> Flags:
        """The cases that a perfect threshold would accept."""
        return readings.should_accept(self.positive_position)

    def hits_and_tried(self, accepted: Flags, should_accept: Flags) -> tuple[Flags, Flags]:
        """The cases in the numerator of the rate, and the cases in its denominator."""
        hits = accepted & should_accept
        tried = should_accept if self.metric == "recall" else accepted
        return hits, tried

    def counts(self, readings: Readings) -> ThresholdCounts:
        """The numerator and the denominator of the rate at every threshold."""
        hundredths = self.hundredths(readings)
        should_accept = self.should_accept(readings)
        if self.metric == "recall":
            return sequence.among_positive(hundredths, should_accept)
        # The worst that a doubtful case could have done is to be accepted when it should not be.
        doubtful = int(np.sum(readings.doubtful & ~should_accept))
        return sequence.among_accepted(hundredths, should_accept, doubtful)


def targets_of(
    scale: Scale,
    *,
    precision: float | None = None,
    recall: float | None = None,
    accuracy: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
) -> list[Target]:
    """Check a user's keywords, and make a target of each rate. If there are two, precision comes first."""
    given: dict[Metric, float | None] = {"precision": precision, "recall": recall, "accuracy": accuracy}
    rates: dict[Metric, float] = {}
    for metric, rate in given.items():
        if rate is not None:
            rates[metric] = _between_0_and_1(metric, rate)
    if not rates or ("accuracy" in rates and len(rates) > 1):
        raise EvaluationError("A target is precision, recall, those two together, or accuracy.")
    confidence = _between_0_and_1("confidence", confidence)
    if len(rates) > 1:
        # Each promise takes half of the risk, so that the two hold together with the given confidence.
        confidence = round((1 + confidence) / 2, 12)
    first_metric = next(iter(rates))
    position = _positive_position(scale, first_metric, positive)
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
