"""Fitting a request to a host that is stricter than the service. What the host takes is left as it is."""

import copy
import re

from pydantic_core import to_json

from ..questions import Encoded
from .providers import Provider
from .request import Payload
from .unseen import refuse_unseen_images

_LONGEST_PLAIN_ID = 100
_NOT_IN_PLAIN_IDS = re.compile(r"[^A-Za-z0-9_.-]+")


def fit_to_host(payload: Payload, provider: Provider) -> Payload:
    """The payload as this host takes it. Read the reply against the result's `encoded_questions`."""
    refuse_unseen_images(payload, provider)
    if not (provider.needs_plain_ids or provider.needs_instructions_key):
        return payload
    questions = copy.copy(payload.encoded_questions)
    if provider.needs_plain_ids:
        questions.ids = _plain_ids(questions.ids)
    bodies = [_written(question, provider) for question in questions.encoded]
    pairs = zip(questions.ids, bodies, strict=True)
    questions.json = b",".join(b"%b:%b" % (to_json(name), body) for name, body in pairs)
    return payload.with_questions(questions)


def _written(question: Encoded, provider: Provider) -> bytes:
    if provider.needs_instructions_key and "instructions" not in question.fields:
        return to_json(question.fields | {"instructions": None})
    return question.json


def _plain_ids(ids: list[str]) -> list[str]:
    """Plain ids stay. Each other one gets a readable stand-in that is the same in every process."""
    plain = {name for name in ids if len(name) <= _LONGEST_PLAIN_ID and not _NOT_IN_PLAIN_IDS.search(name)}
    taken = set(plain)
    result = []
    for position, name in enumerate(ids):
        if name in plain:
            result.append(name)
            continue
        readable = _NOT_IN_PLAIN_IDS.sub("_", name)[:80]
        stand_in, number = readable, position
        while stand_in in taken:
            stand_in = f"{readable}-{number}"
            number += 1
        taken.add(stand_in)
        result.append(stand_in)
    return result
