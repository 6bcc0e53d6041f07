"""Making a `Policy` from thresholds that have been chosen."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...policy import Policy
from ...policy.rules import Outcome, PolicyContents, QuestionRule
from ...questions import Question
from ...wire.model_names import is_alias_of_jev
from ...wire.providers import service_name_of
from ..errors import EvaluationError
from ..scoring.readings import Readings
from ..threshold import Threshold, hundredths_of, promise_of, target_of


def policy_of(
    thresholds: Mapping[str, Sequence[Threshold]],
    questions: Mapping[str, Question[Any]],
    models: Sequence[str],
    readings: Mapping[str, Readings],
    **about_readings: Any,
) -> Policy:
    """Put the thresholds into a policy, with a record of how often it makes each decision.

    Args:
        thresholds: For each question, one threshold, or precision's and then recall's.
        models: The models that answered. They must all be the same version.
        readings: For each question, every row that was judged. The labelled rows alone would not do for
            counting decisions, because they may not be a random sample.
        about_readings: The other fields of `PolicyContents`, such as `state_fields` and `repeats`.
    """
    rules = []
    for name, own_thresholds in thresholds.items():
        promises = tuple(map(promise_of, own_thresholds))
        rule = QuestionRule(name, questions[name], own_thresholds[0].positive, promises)
        counts = _count_decisions(own_thresholds, readings[name])
        answered_rows = int(readings[name].answered.sum())
        rules.append(rule.with_shares(counts, distinct_rows=answered_rows))
    return Policy(PolicyContents(model=only_model(models), rules=tuple(rules), **about_readings))


def _count_decisions(thresholds: Sequence[Threshold], readings: Readings) -> dict[Outcome, int]:
    """How many rows get each decision, as `QuestionRule.decide` would give it. A failed row gets none."""
    upper = thresholds[0]
    lower = thresholds[-1]
    hundredths = target_of(upper, readings.scale).hundredths(readings)
    weights = np.ones(len(hundredths), np.int64) if readings.weights is None else readings.weights
    accepted = readings.answered & (hundredths >= hundredths_of(upper))

    rows_by_outcome: dict[Outcome, Any] = {}
    if upper.positive is None:
        for position, label in enumerate(readings.scale.labels):
            rows_by_outcome[label] = accepted & (readings.given == position)
        rows_by_outcome[None] = readings.answered & ~accepted
    else:
        rejected = readings.answered & (hundredths < hundredths_of(lower))
        rows_by_outcome[True] = accepted
        rows_by_outcome[False] = rejected
        rows_by_outcome[None] = readings.answered & ~accepted & ~rejected
    return {outcome: int(weights[rows].sum()) for outcome, rows in rows_by_outcome.items()}


def only_model(models: Sequence[str]) -> str:
    """The one version that answered, under the service's own name. It raises if there is no such version."""
    names = sorted(set(map(service_name_of, models)))
    if len(names) != 1:
        answered = " and ".join(names) or "none"
        raise EvaluationError(f"A policy is for one model, but {answered} answered. Name one version.")
    if is_alias_of_jev(names[0]):
        raise EvaluationError(
            f"The host did not say which version {names[0]} is, so a policy could not tell when it moves. "
            "Ask for one version by name."
        )
    return names[0]
