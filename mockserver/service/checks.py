"""The service's checks of a request's key and of its content.

A request with several mistakes gets the error for the first one that is checked. The key is checked before
the body, as at the service. The order within the body is a guess: syntax, unknown fields, the schema, the
model, empty names and Nouls with no content, nesting, images, and tokens.
"""

import base64
import hmac
import json
import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import to_json

from typesafe_jev.limits import MAX_DEPTH, SERVICE, SERVICE_LONG_CONTEXT
from typesafe_jev.tokens.request import Counter, tally

from . import assets, schema
from .body import Body, depth
from .messages import (
    Rejection,
    compact,
    named_error,
    shortened,
    too_deep,
    too_many_tokens,
    usage_error,
)
from .readings import fingerprint

ASK = "/v1/systemone"
MODELS = "/v1/models"
CURRENT_VERSION = "jev-1.14.0"
PREVIEW_VERSION = "jev-1.16.0"
_VERSIONS = {
    "jev-latest": CURRENT_VERSION,
    "jev-preview": PREVIEW_VERSION,
    "jev-1.16.0": "jev-1.16.0",
    "jev-1.14.0": "jev-1.14.0",
    "jev-1.13.0": "jev-1.13.0",
}
MODEL_LIST = {
    "models": [
        {
            "name": "jev-latest",
            "description": "The mock's stand-in for the current model",
            "release_date": "2026-10-22T02:00:00+00:00",
        },
        {
            "name": "jev-preview",
            "description": "The mock's stand-in for the next model",
            "release_date": "2026-12-16T00:00:00+00:00",
        },
    ]
}
_CHARACTERS_COUNTED_AT_ONCE = 100_000
_MAX_REMEMBERED_BYTES = 4_096


class Accepted(NamedTuple):
    """A request that the service would answer."""

    model: str
    """The model that was asked for, which may be an alias."""
    version: str
    """The version of the model that answers."""
    state: Any
    questions: dict[str, dict[str, Any]]
    question_keys: list[bytes]
    """The fingerprint of each question's content, in order."""
    images: dict[str, bytes]
    tokens: int
    """The request's input tokens."""
    longest: int
    """The tokens of the state plus the largest question."""
    counter: Counter
    shared_images: tuple[str, ...] = ()
    """Digests of the images that came beside the state, as models other than Jev take them."""


def bearer(headers: Mapping[str, str]) -> str:
    """The key in a Bearer header. It is empty if there is none."""
    scheme, _, key = headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else ""


def key_in(headers: Mapping[str, str]) -> str:
    """The key, whether it came as a Bearer token or, as some gateways allow, by Basic authentication."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return bearer(headers)
    try:
        user_and_password = base64.b64decode(credentials, validate=True).decode()
    except ValueError:  # Some hosts take the key itself after "Basic".
        return credentials
    return user_and_password.partition(":")[2] or credentials


def wrong_key() -> Rejection:
    message = "Cannot authenticate with the server. Please check your API key and try again."
    return named_error(401, "authentication_error", message)


def check_key(key: str, expected: str | None) -> None:
    if not key:
        raise named_error(
            403, "authentication_error", "Must supply an API key! Check your request and try again."
        )
    if expected is not None and not hmac.compare_digest(key.encode(), expected.encode()):
        raise wrong_key()


def check_content(body: Body, headers: Mapping[str, str], token_factor: float) -> Accepted:
    """Validate a request and count its tokens. Raises the `Rejection` that the service would give."""
    document = body.document
    limits = SERVICE_LONG_CONTEXT if _opted_in(headers, "long-context") else SERVICE
    unchecked = document.get("questions") if isinstance(document, dict) else None
    if isinstance(unchecked, dict) and len(unchecked) > limits.total:  # Each costs at least one token.
        raise too_many_tokens()
    questions = schema.validate(document)
    model = document["model"]
    state = document["state"]
    version = _VERSIONS.get(model)
    if version is None:
        raise usage_error(f"Unknown model: {shortened(model)}")

    content = [state]  # This gathers every value that the model would read.
    for name, question in questions.items():
        criteria = question.get("criteria", ())
        content.append(question.get("instructions"))
        content += criteria.values() if isinstance(criteria, dict) else criteria
        if not name:
            raise Rejection(400, "Question key cannot be empty.")
        if question == {"type": "noul"}:
            raise Rejection(400, f"Noul question must have criteria or instructions: {shortened(name)}")
    if body.may_be_too_deep and depth(content) > MAX_DEPTH + 1:  # The list itself adds a level.
        raise too_deep()

    has_box = any(question["type"] == "box" for question in questions.values())
    if has_box and version == "jev-1.13.0":
        raise usage_error("Invalid request.")
    if (has_box or document.get("assets")) and not _opted_in(headers, "images"):
        raise usage_error(
            "Images are experimental. Send the header TypeSafe-Danger-Zone-Images: true to use them."
        )
    images = assets.image_bytes(body)
    if body.size > 4 * _CHARACTERS_COUNTED_AT_ONCE:
        _refuse_if_far_over([state, list(questions.values())], limits.total / token_factor)
    counter = Counter(assets.image_costs(images, content, body.size) if images else None)
    question_sizes = []
    question_keys = []
    for question in questions.values():
        size, key = _size_and_key(question, counter, images)
        question_sizes.append(size)
        question_keys.append(key)
    count = tally(counter.value(state), question_sizes)
    tokens = math.ceil(count.total * token_factor)
    longest = math.ceil(count.longest * token_factor)
    if longest > limits.longest or tokens > limits.total:
        raise too_many_tokens()
    return Accepted(model, version, state, questions, question_keys, images, tokens, longest, counter)


def _size_and_key(question: dict[str, Any], counter: Counter, images: dict[str, bytes]) -> tuple[int, bytes]:
    """A question's size in tokens, and the fingerprint of its content."""
    if not images:
        encoded = to_json(question)
        if len(encoded) <= _MAX_REMEMBERED_BYTES:
            return _remembered_size_and_key(encoded)
    return counter.question(question), fingerprint(assets.with_stable_references(question, images))


@lru_cache(maxsize=4096)  # A tool asks the same questions of many states.
def _remembered_size_and_key(encoded: bytes) -> tuple[int, bytes]:
    question = json.loads(encoded)
    return Counter().question(question), fingerprint(question)


def _opted_in(headers: Mapping[str, str], feature: str) -> bool:
    return headers.get(f"typesafe-danger-zone-{feature}") == "true"


def _refuse_if_far_over(content: list[Any], limit: float) -> None:
    """Count a large request piece by piece, and refuse it as soon as it is clearly over the limit.

    Counting many megabytes to the end would be slow. A count by pieces is not exact, so this refuses only at
    twice the limit, and leaves the closer cases to the exact count.
    """
    counter = Counter()
    tokens = 0
    uncounted: list[Any] = [content]
    while uncounted:
        value = uncounted.pop()
        if isinstance(value, dict):
            uncounted += value.keys()
            uncounted += value.values()
            continue
        if isinstance(value, list):
            uncounted += value
            continue
        text = value if isinstance(value, str) else compact(value)
        for start in range(0, len(text), _CHARACTERS_COUNTED_AT_ONCE):
            tokens += counter.text(text[start : start + _CHARACTERS_COUNTED_AT_ONCE])
            if tokens > 2 * limit:
                raise too_many_tokens()
