"""Checks that a request or a response is of the kind that a policy's thresholds were made for.

Readings change with the model, the wording, the state's fields and the number of repeats that are averaged.
If any of those differs from the evaluation, the promises mean nothing, so these checks raise `PolicyError`.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..answers import Repeated, Response, by_key, spelling
from ..errors import detailed
from ..questions import Question
from ..support.wording import listed, quoted
from ..wire.asked import RequestChecksums, asked_for, checksums, field_checksums
from ..wire.providers import service_name_of
from ..wire.request import wire_ids, written_question
from .rules import PolicyContents, PolicyError

_IMAGE_REFERENCE = re.compile(rb"<image:[0-9a-f]{32}>")
_FIELDS_SHOWN = 10


def state_as_evaluated(policy: PolicyContents, state: Any) -> Any:
    """Check the state's fields, and put them in the evaluated order, since the order affects the answers.

    Args:
        state: The state as JSON values.
    """
    if policy.state_fields is None:
        if policy.plain_state and isinstance(state, dict):
            raise PolicyError("The policy is for a state that is a text or a list, but this one has fields.")
        return state
    expected = f"The policy is for a state with the fields {_shown(policy.state_fields)}"
    if not isinstance(state, dict):
        kind = "text" if isinstance(state, str) else "list"
        raise PolicyError(f"{expected}, but this one is a {kind}. Send a mapping with those fields.")
    ordered = {name: state[name] for name in policy.state_fields if name in state}
    problems = []
    missing = [name for name in _required_fields(policy) if name not in state]
    if missing:
        problems.append(f"lacks {_shown(missing)}")
    if len(ordered) < len(state):
        unexpected = [name for name in state if name not in ordered]
        problems.append(f"has {_shown(unexpected)}")
    if problems:
        raise PolicyError(f"{expected}, but this one {' and '.join(problems)}. Send just those fields.")
    return ordered


def _required_fields(policy: PolicyContents) -> list[str]:
    return [name for name in policy.state_fields or () if name not in policy.optional_fields]


def _shown(fields: Sequence[str]) -> str:
    return listed(map(quoted, fields), _FIELDS_SHOWN)


def require_images(questions: Mapping[Any, Question[Any]]) -> None:
    """Refuse a question whose image is missing. A policy's file stores only the hash of an image."""
    for key, question in questions.items():
        encoded = question.__encoded__
        if not encoded.images and _IMAGE_REFERENCE.search(encoded.json):
            raise PolicyError(
                f"{quoted(spelling(key))} shows an image, which the policy's file does not hold. "
                "Load the policy with its questions."
            )


def require_same_readings(policy: PolicyContents, answered: object) -> None:
    """Refuse readings from another model, or the wrong number of repeats, or real ones for a mock policy."""
    responses = responses_in(answered)
    if len(responses) != policy.repeats:
        raise PolicyError(
            f"The policy's thresholds are for the mean of {policy.repeats} readings, not {len(responses)}."
        )
    for response in responses:
        if policy.mock and not response.mock:
            error = PolicyError(
                "The policy was made from mock readings, which mean nothing, so it decides no real "
                "answer. Make it again from real readings."
            )
            raise detailed(error, fatal=True)
        # If the state was split into parts, `model` lists the model that answered each of them. Parts that
        # went to different hosts may have different names for the same model.
        if not all(is_policys_model(policy, model) for model in response.model.split(", ")):
            raise PolicyError(
                f"The policy is for {policy.model}, but {response.model} answered, and thresholds do not "
                f"carry over. Ask {policy.model}, or make the policy again."
            )


def is_policys_model(policy: PolicyContents, model: str) -> bool:
    """True if `model` is the policy's model, under any host's name for it."""
    return model == policy.model or service_name_of(model) == policy.model


def responses_in(answered: object) -> Sequence[Response[Any]]:
    if isinstance(answered, Response):
        return (answered,)
    if isinstance(answered, Repeated):
        return answered.responses
    raise PolicyError(f"A policy decides on a Response, not a {type(answered).__name__}.")


def require_same_request(policy: PolicyContents, answered: Response[Any] | Repeated[Any]) -> None:
    """Refuse a response to other wording or other fields. A response keeps checksums of its request."""
    for response in responses_in(answered):
        asked = asked_for(response)
        if asked:  # A response that was made by hand or read from JSON has no checksums.
            _require_same_wording(policy, asked, list(by_key(response.answers)))
            _require_same_fields(policy, asked)


def _require_same_wording(policy: PolicyContents, asked: RequestChecksums, keys: list[Any]) -> None:
    ids_by_name = dict(zip(map(spelling, keys), wire_ids(keys), strict=True))
    sent = set(asked.wording)
    for rule in policy.rules:
        expected = written_question(ids_by_name[rule.name], rule.question.__encoded__)
        if not sent.issuperset(checksums([expected])):
            raise PolicyError(
                f"{quoted(rule.name)} was asked in other words than the policy's, and thresholds do not "
                "carry over. Pass the policy in place of the questions."
            )


def _require_same_fields(policy: PolicyContents, asked: RequestChecksums) -> None:
    if policy.state_fields is None:
        # Without `plain_state`, the policy does not know what its states were like, so any state passes.
        matches = asked.fields is None or not policy.plain_state
        expected = "that is a text or a list"
    else:
        required = set(field_checksums(_required_fields(policy)))
        allowed = set(field_checksums(policy.state_fields))
        matches = asked.fields is not None and required <= set(asked.fields) <= allowed
        expected = f"with the fields {_shown(policy.state_fields)}"
    if not matches:
        raise PolicyError(
            f"The policy is for a state {expected}, and this response is about another kind of state. "
            "Thresholds do not carry over."
        )
