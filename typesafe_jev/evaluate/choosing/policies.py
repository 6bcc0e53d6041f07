"""Making a `Policy` from thresholds and from what their readings came from."""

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
from ..threshold import Threshold


def policy_of(
    thresholds: Mapping[str, Sequence[Threshold]],
    questions: Mapping[str, Question[Any]],
    models: Sequence[str],
    readings: Mapping[str, Readings],
    **about_readings: Any,
) -> Policy:
    """`readings` holds every row that was judged. The labelled ones alone may be no random sample."""
    rules = []
    for name, found in thresholds.items():
        promises = tuple(threshold._promise() for threshold in found)
        rule = QuestionRule(name, questions[name], found[0].positive, promises)
        counts = _count_decisions(found, readings[name])
        rules.append(rule.with_shares(counts, distinct_rows=int(readings[name].answered.sum())))
    return Policy(PolicyContents(model=only_model(models), rules=tuple(rules), **about_readings))


def _count_decisions(thresholds: Sequence[Threshold], readings: Readings) -> dict[Outcome, int]:
    """How many rows get each decision, as `QuestionRule.decide` would give it. A failed row gets none."""
    upper = thresholds[0]
    lower = thresholds[-1]
    steps = upper._target_on(readings.scale).steps(readings)
    weights = np.ones(len(steps), np.int64) if readings.weights is None else readings.weights
    accepted = readings.answered & (steps >= upper._cut)

    rows_by_outcome: dict[Outcome, Any] = {}
    if upper.positive is None:
        for position, label in enumerate(readings.scale.labels):
            rows_by_outcome[label] = accepted & (readings.given == position)
        rows_by_outcome[None] = readings.answered & ~accepted
    else:
        rejected = readings.answered & (steps < lower._cut)
        rows_by_outcome[True] = accepted
        rows_by_outcome[False] = rejected
        rows_by_outcome[None] = readings.answered & ~accepted & ~rejected
    return {outcome: int(weights[rows].sum()) for outcome, rows in rows_by_outcome.items()}


def only_model(models: Sequence[str]) -> str:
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
