"""The checks for models other than Jev. They take the service's form of request, but allow less in it."""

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
    """What one model accepts. A limit of None means that there is no limit."""

    questions: int | None
    """The most questions in a request."""
    options: int
    """The most options in a Choice."""
    images: int | None
    """The most images in the request's field `images`. None of these models reads the service's `assets`."""
    images_are_urls: bool
    """Whether each image is a data URL. If not, it is bare base64."""
    needs_instructions: bool = False
    needs_plain_criteria: bool = False
    """Whether criteria must be strings, and not lists or objects."""


def accept_for_other_model(call: Call, abilities: Abilities, token_factor: float) -> Accepted:
    """Check a request against a model's abilities. The caller checks its length, and rewords any error."""
    document = call.body.document
    questions = questions_of(document)
    if abilities.questions and not 1 <= len(questions) <= abilities.questions:
        raise Rejection(400, f"questions must contain 1\N{EN DASH}{abilities.questions} fields")
    for name, fields in questions.items():
        if problem := _problem_with_question(fields, abilities):
            raise Rejection(400, f'question "{shortened(name)}": {problem}')
    images = _image_digests(document.get("images") or [], abilities)
    # The service's own checks do the rest. They are given a model that they know and their widest limits, and
    # only the fields that these models read.
    for_the_service = {name: document[name] for name in ("state", "questions") if name in document}
    body = call.body._replace(document={"model": "jev-latest", **for_the_service}, parts={})
    accepted = checks.check_content(body, LONG_CONTEXT, token_factor)
    return accepted._replace(model=document["model"], version=document["model"], shared_images=images)


def _problem_with_question(fields: dict[str, Any], abilities: Abilities) -> str | None:
    question_type = fields.get("type")
    criteria = fields.get("criteria")
    if question_type not in ("noul", "choice", "score"):
        return "type must be choice, noul, or score"
    if abilities.needs_instructions and not fields.get("instructions"):
        return "instructions must not be empty"
    if not isinstance(criteria, dict | list):
        return None
    max_outcomes = abilities.options if question_type == "choice" else 10
    if question_type != "noul" and not 2 <= len(criteria) <= max_outcomes:
        return f"criteria must contain 2\N{EN DASH}{max_outcomes} candidates"
    descriptions = criteria.values() if isinstance(criteria, dict) else criteria
    if abilities.needs_plain_criteria and not all(isinstance(text, str | None) for text in descriptions):
        return "criteria must be strings"
    return None


def _image_digests(images: Any, abilities: Abilities) -> tuple[str, ...]:
    if not isinstance(images, list) or not all(isinstance(image, str) for image in images):
        raise Rejection(400, "images must be an array of strings")
    if abilities.images is not None and len(images) > abilities.images:
        problem = (
            f"takes at most {abilities.images} images" if abilities.images else "does not support images"
        )
        raise Rejection(400, f"this model {problem}")
    digests = []
    for image in images:
        prefix = _DATA_URL.match(image)
        try:
            if bool(prefix) != abilities.images_are_urls:
                raise ValueError
            encoded = image[prefix.end() :] if prefix else image
            data = base64.b64decode(encoded, validate=True)
        except ValueError:
            expected = "a base64 data URL" if abilities.images_are_urls else "bare base64"
            raise Rejection(400, f"an image must be {expected}") from None
        digests.append(hashlib.sha256(data).hexdigest())
    return tuple(digests)
