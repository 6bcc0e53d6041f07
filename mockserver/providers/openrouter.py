"""OpenRouter. It takes the service's body on two routes, but has its own model names, checks and errors."""

import json
import time
from typing import Any
from urllib.parse import parse_qs

from ..service.body import Body
from ..service.messages import Incoming, shortened
from .dialect import (
    DOLLARS_PER_TOKEN,
    IMAGES,
    LONG_CONTEXT,
    Call,
    Dialect,
    Failure,
    ProviderRejection,
    input_tokens,
    named_model,
    questions_of,
    random_id,
    with_model,
)

_ALIAS = "~typesafe/jev-latest"
# Each name that OpenRouter lists, and the service's name for that model. OpenRouter's alias is the newest
# version that it has, which is ahead of the service's `jev-latest`.
_LISTED = {
    _ALIAS: "jev-1.16.0",
    "typesafe/jev-1.16": "jev-1.16.0",
    "typesafe/jev-1.14": "jev-1.14.0",
    "typesafe/jev-1.13": "jev-1.13.0",
}
_NAMES_IN_REPLIES = {
    "jev-1.16.0": "typesafe/jev-1.16-20261216",
    "jev-1.14.0": "typesafe/jev-1.14-20261014",
    "jev-1.13.0": "typesafe/jev-1.13-20260917",
}
# Every name that OpenRouter accepts, with the service's name for that model. Besides the listed names, it
# takes the service's own, the listed names without their "typesafe/", and the dated names from its replies.
_MODELS = {
    **_LISTED,
    **{version: version for version in _LISTED.values()},
    **{name.partition("/")[2]: version for name, version in _LISTED.items()},
    **{dated_name: version for version, dated_name in _NAMES_IN_REPLIES.items()},
    "jev-latest": "jev-latest",  # The bare alias is reported to follow the service's.
}
_OWN_FIELDS = ("provider", "session_id", "trace", "user")
_TYPES = ("noul", "choice", "score", "box")


def _error(status: int, message: str) -> ProviderRejection:
    return ProviderRejection(status, {"error": {"message": message, "code": status}})


def _invalid(code: str, path: list[str], message: str) -> ProviderRejection:
    return _error(400, json.dumps([{"code": code, "path": path, "message": message}], indent=2))


def _check_question(name: str, fields: dict[str, Any]) -> None:
    if fields.get("type") not in _TYPES:
        expected = " | ".join(map(repr, _TYPES))
        raise _invalid(
            "invalid_union", ["questions", name, "type"], f"Invalid discriminator value. Expected {expected}"
        )


def _without_point_zero(value: Any) -> Any:
    """OpenRouter writes a whole number such as 1.0 as 1, and clients must cope with that."""
    if isinstance(value, dict):
        return {name: _without_point_zero(member) for name, member in value.items()}
    return int(value) if isinstance(value, float) and value.is_integer() else value


class OpenRouter(Dialect):
    provider = "openrouter"
    ask_paths = ("/api/v1/systemone", "/api/alpha/decisions")
    models_paths = ("/api/v1/models",)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if body.parts:
            raise _error(400, "The body must be JSON, with each asset in data_base64.")
        if (model := named_model(body)) is None:
            raise _invalid("invalid_type", ["model"], "Invalid input: expected string")
        if model not in _MODELS:
            raise _error(400, f"Model {shortened(model)} does not exist")
        for name, fields in questions_of(body.document).items():
            _check_question(name, fields)
        # OpenRouter sets the opt-in headers itself. Below 32,000 bytes, long context makes no difference.
        renamed = with_model(body, _MODELS[model], without=_OWN_FIELDS)
        return Call(renamed, IMAGES | LONG_CONTEXT, model, names_own_alias=model == _ALIAS)

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        # OpenRouter lists these models only for a query such as `?output_modalities=decisions`.
        modalities: set[str] = set()
        for value in parse_qs(incoming.query).get("output_modalities", []):
            modalities.update(value.split(","))
        names = _LISTED if modalities & {"decisions", "all"} else ()
        details = {"context_length": 262_144, "architecture": {"output_modalities": ["decisions"]}}
        return {"data": [{"id": name, "name": name, **details} for name in names]}

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        cost = round(input_tokens(document) * DOLLARS_PER_TOKEN, 12)
        return {
            "model": _NAMES_IN_REPLIES.get(document.get("model", ""), call.model),
            "answers": _without_point_zero(document["answers"]),
            "usage": {**(document.get("usage") or {}), "cost": cost},
            "id": f"gen-dec-{int(time.time())}-{random_id()}",
            "provider": "TypeSafe",
        }

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_about_key:
            return _error(401, "User not found.")
        if failure.status == 402:
            return _error(402, "Insufficient credits.")
        if failure.status in (404, 405):
            return _error(failure.status, failure.message)
        if failure.status == 422:
            # OpenRouter's own validation would have caught this before the service did.
            path, _, message = failure.message.partition(": ")
            return _invalid("invalid_type", path.split("."), message)
        return _error(failure.status, f"HTTP {failure.status}: {failure.text}")
