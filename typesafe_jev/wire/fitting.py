"""Adapting a request to a host that is stricter than the service. Only what the host would refuse changes.

A *plain* id is one that every host accepts: 1 to 100 letters, digits, underscores, dots and hyphens.
"""

import copy
import re

from pydantic_core import to_json

from ..questions import Encoded
from .providers import Provider
from .request import Payload
from .unseen import refuse_unseen_images

_LONGEST_PLAIN_ID = 100
_LONGEST_STAND_IN = 80  # This leaves room for a number at the end.
_NOT_IN_PLAIN_IDS = re.compile(r"[^A-Za-z0-9_.-]+")


def fit_to_host(payload: Payload, provider: Provider) -> Payload:
    """The payload as this host accepts it.

    The ids may change, so the reply must be read against the `encoded_questions` of the returned payload.
    """
    refuse_unseen_images(payload, provider)
    if not (provider.needs_plain_ids or provider.needs_instructions_key):
        return payload
    questions = copy.copy(payload.encoded_questions)
    if provider.needs_plain_ids:
        questions.ids = _plain_ids(questions.ids)
    written = []
    for wire_id, question in zip(questions.ids, questions.encoded, strict=True):
        written.append(b"%b:%b" % (to_json(wire_id), _question_json(question, provider)))
    questions.json = b",".join(written)
    return payload.with_questions(questions)


def _question_json(question: Encoded, provider: Provider) -> bytes:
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
        readable = _NOT_IN_PLAIN_IDS.sub("_", name)[:_LONGEST_STAND_IN]
        stand_in = readable
        number = position
        while stand_in in taken:
            stand_in = f"{readable}-{number}"
            number += 1
        taken.add(stand_in)
        result.append(stand_in)
    return result
