"""A recent row with the policy's decisions about it, made just as a service would make them."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from ...answers import Response, spelling
from ...client.flows.repeats import summary
from ...errors import JevError
from ...policy import Policy, PolicyError, contents_of, questions_to_ask, with_contents
from ...policy.rules import Outcome
from ...questions import Question
from ...wire.model_names import is_alias_of_jev
from ...wire.providers import service_name_of
from ..errors import EvaluationError
from ..running.origin import Result

Decided: TypeAlias = Mapping[str, Outcome] | JevError
"""The policy's decision about a row for each question, or the error that prevented a decision."""


@dataclass(frozen=True, slots=True)
class JudgedRow:
    key: Hashable
    """The caller's name for the row."""
    digest: str
    """A hash of the state, which gives the row its place in the shuffle."""
    decided: Decided
    copies: int = 1
    """How many rows have this state, this one included."""
    second_answers: Mapping[str, object] = field(default_factory=dict)
    """The second judge's answer, for each question that has a second judge."""


def questions_of(policy: Policy) -> dict[str, Question[Any]]:
    """The questions that the policy decides. An audit skips any others that it was loaded with."""
    by_name = {spelling(key): question for key, question in questions_to_ask(policy).items()}
    return {name: by_name[name] for name in policy.names}


def names_with_second_judge(policy: Policy) -> list[str]:
    """The questions whose promise is about Jev and a second judge together."""
    return [rule.name for rule in contents_of(policy).rules if rule.promises[0].with_second_judge]


def on_trial(policy: Policy, model: str | None) -> Policy:
    """The same thresholds for `model`, if one is named. Only an audit may use this unproven policy."""
    if model is None:
        return policy
    if is_alias_of_jev(model):
        raise EvaluationError(
            f"A policy is for one version, and {model} may stand for another tomorrow. Name the version."
        )
    contents = replace(contents_of(policy), model=service_name_of(model))
    return with_contents(policy, contents)


def decide(policy: Policy, results: Sequence[Result]) -> Decided:
    """The decisions about one row, from as many readings of it as the policy takes."""
    responses: list[Response[Any]] = []
    for result in results:
        if isinstance(result, JevError):
            return result
        if result.mock and not policy.mock:
            return PolicyError(
                "The mock answered, and its readings say nothing about a policy that was made from real ones."
            )
        responses.append(result)
    try:
        if len(responses) == 1:
            return policy.decide(responses[0]).row()
        return policy.decide(summary(responses, questions_of(policy))).row()
    except PolicyError as problem:
        return problem
