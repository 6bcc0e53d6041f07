"""Making a `Policy` from thresholds and from what their readings came from."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...policy import Policy
from ...policy.rules import PolicyContents, QuestionRule
from ...questions import Question
from ...wire.model_names import is_alias_of_jev
from ...wire.providers import service_name_of
from ..errors import EvaluationError
from ..threshold import Threshold


def policy_of(
    thresholds: Mapping[str, Sequence[Threshold]],
    questions: Mapping[str, Question[Any]],
    models: Sequence[str],
    **about_readings: Any,
) -> Policy:
    rules = tuple(
        QuestionRule(name, questions[name], found[0].positive, tuple(one._promise() for one in found))
        for name, found in thresholds.items()
    )
    return Policy(PolicyContents(model=only_model(models), rules=rules, **about_readings))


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
