"""What the hosts of models other than Jev have in common: the service's body, with less allowed in it."""

import base64
import hashlib
import re
from typing import Any, NamedTuple

from ..service import checks
from ..service.checks import Accepted
from ..service.messages import Rejection, shortened
from .dialect import LONG_CONTEXT, Call, questions_of

_DATA_URL = re.compile(r"data:image/\w+;base64,")


class Abilities(NamedTuple):
    questions: int | None
    options: int
    images: int | None
    """How many `images` may hold. None of these models reads `assets`."""
    images_are_urls: bool
    needs_instructions: bool = False
    needs_plain_criteria: bool = False


def accept_for_other_model(call: Call, able: Abilities, token_factor: float) -> Accepted:
    """Check a request against a model's abilities. The caller checks its length, and rewords any error."""
    sent = call.body.document
    questions = questions_of(sent)
    if able.questions and not 1 <= len(questions) <= able.questions:
        raise Rejection(400, f"questions must contain 1\N{EN DASH}{able.questions} fields")
    for name, fields in questions.items():
        if problem := _problem(fields, able):
            raise Rejection(400, f'question "{shortened(name)}": {problem}')
    images = _image_digests(sent.get("images") or [], able)
    read = {"model": "jev-latest", **{name: sent[name] for name in ("state", "questions") if name in sent}}
    accepted = checks.check_content(call.body._replace(document=read, parts={}), LONG_CONTEXT, token_factor)
    return accepted._replace(model=sent["model"], version=sent["model"], shared_images=images)


def _problem(fields: dict[str, Any], able: Abilities) -> str | None:
    kind, criteria = fields.get("type"), fields.get("criteria")
    if kind not in ("noul", "choice", "score"):
        return "type must be choice, noul, or score"
    if able.needs_instructions and not fields.get("instructions"):
        return "instructions must not be empty"
    if not isinstance(criteria, dict | list):
        return None
    most = able.options if kind == "choice" else 10
    if kind != "noul" and not 2 <= len(criteria) <= most:
        return f"criteria must contain 2\N{EN DASH}{most} candidates"
    descriptions = criteria.values() if isinstance(criteria, dict) else criteria
    if able.needs_plain_criteria and not all(isinstance(one, str | None) for one in descriptions):
        return "criteria must be strings"
    return None


def _image_digests(images: Any, able: Abilities) -> tuple[str, ...]:
    if not isinstance(images, list) or not all(isinstance(image, str) for image in images):
        raise Rejection(400, "images must be an array of strings")
    if able.images is not None and len(images) > able.images:
        problem = f"takes at most {able.images} images" if able.images else "does not support images"
        raise Rejection(400, f"this model {problem}")
    digests = []
    for image in images:
        prefix = _DATA_URL.match(image)
        try:
            if bool(prefix) != able.images_are_urls:
                raise ValueError
            data = base64.b64decode(image[prefix.end() if prefix else 0 :], validate=True)
        except ValueError:
            expected = "a base64 data URL" if able.images_are_urls else "bare base64"
            raise Rejection(400, f"an image must be {expected}") from None
        digests.append(hashlib.sha256(data).hexdigest())
    return tuple(digests)
