"""Vercel's AI Gateway. One of its routes passes the service's body through, and two serve Vercel's AI SDK."""

import hashlib
from typing import Any

from ..service.body import Body
from ..service.messages import Incoming, compact, shortened
from .dialect import (
    DOLLARS_PER_TOKEN,
    IMAGES,
    Call,
    Dialect,
    Failure,
    ProviderRejection,
    input_tokens,
    named_model,
    questions_of,
    random_id,
    reshaped,
    with_model,
)

MODEL_PREFIX = "typesafe-ai/"
_MODELS = {
    "typesafe-ai/jev": "jev-latest",
    "typesafe-ai/jev-1.13.0": "jev-1.13.0",
    "typesafe-ai/jev-1.14.0": "jev-1.14.0",
    "typesafe-ai/jev-1.16.0": "jev-1.16.0",
}
_WIRE_TYPES = {"boolean": "noul", "choice": "choice", "score": "score"}
_IMAGE_FORMATS = {"image/png": "png", "image/jpeg": "jpeg"}


def _error(status: int, kind: str, message: str) -> ProviderRejection:
    document = {"error": {"message": message, "type": kind}, "generationId": f"gen_{random_id()}"}
    return ProviderRejection(status, document)


def _invalid(message: str) -> ProviderRejection:
    return _error(400, "invalid_request_error", message)


def _service_name(model: str) -> str:
    if model not in _MODELS:
        raise _error(404, "model_not_found", f"Model '{shortened(model)}' not found")
    return _MODELS[model]


def _billing(document: dict[str, Any]) -> dict[str, str]:
    dollars = input_tokens(document) * DOLLARS_PER_TOKEN
    cost = f"{dollars:.12f}".rstrip("0").rstrip(".")
    costs = {"cost": cost, "marketCost": cost, "surchargeCost": "0", "gatewayCost": cost}
    return costs | {"generationId": f"gen_{random_id()}"}


class PassThrough(Dialect):
    provider = "vercel"
    ask_paths = ("/typesafe/v1/systemone",)
    models_paths = ("/typesafe/v1/models",)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if (model := named_model(body)) is None:
            raise ProviderRejection(
                400, {"message": "model must be a string", "error_type": "invalid_request"}
            )
        body = with_model(body, _service_name(model), without=("providerOptions",))
        return Call(body, incoming.headers, model)

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        details = {"description": "The mock's stand-in", "release_date": "2026-10-14"}
        return {"models": [{"name": name, **details} for name in _MODELS]}

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return document | {"model": call.model, "provider_metadata": {"gateway": _billing(document)}}

    def reword(self, failure: Failure) -> ProviderRejection | None:
        if failure.is_about_key:
            return ProviderRejection(
                401, {"message": "Invalid API key", "error_type": "authentication_error"}
            )
        if failure.status == 402:
            return _error(402, "insufficient_funds", "Insufficient funds.")
        return None


class AiSdk(Dialect):
    """In this protocol the model is in a header, the state may come in parts, and a Noul is `boolean`."""

    provider = "vercel"
    ask_paths = ("/v4/ai/decision-model", "/v4/ai/evaluation-model")
    reshapes_requests = True

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        route = incoming.path.rpartition("/")[2]
        sent = body.document
        required_headers = {f"ai-{route}-specification-version": "4", "ai-gateway-protocol-version": "0.0.1"}
        for header, value in required_headers.items():
            if incoming.headers.get(header) != value:
                raise _invalid(f"The header {header} must be {value}.")
        model = incoming.headers.get("ai-model-id")
        if not model:
            raise _invalid("The header ai-model-id is missing.")
        if not isinstance(sent, dict) or not questions_of(sent):
            raise _invalid("questions must be an object with at least one question.")
        document: dict[str, Any] = {"model": _service_name(model)}
        if route == "decision-model":
            document |= _state_and_assets(sent.get("stateParts"))
        else:
            document["state"] = sent.get("state")
        document["questions"] = {
            name: _service_question(name, fields) for name, fields in sent["questions"].items()
        }
        return Call(reshaped(body, document, model), IMAGES, model)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        answers = document["answers"]
        usage = document.get("usage") or {}
        confidence = {
            name: answer["confidence"] for name, answer in answers.items() if "confidence" in answer
        }
        return {
            "answers": {name: _ai_sdk_answer(answer) for name, answer in answers.items()},
            "model": call.model,
            "rounding": {"probabilityDecimals": 2, "scoreDecimals": 2},
            "usage": {"inputTokens": input_tokens(document), "outputTokens": usage.get("output_tokens") or 0},
            "warnings": [],
            "providerMetadata": {"gateway": _billing(document), "typesafe": {"confidence": confidence}},
        }

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_about_key:
            return _error(401, "authentication_error", "Invalid API key")
        if failure.status >= 500:
            return _error(failure.status, "internal_server_error", failure.message)
        if failure.status == 402:
            return _error(402, "insufficient_funds", failure.message)
        if failure.status == 429:
            return _error(429, "rate_limit_exceeded", failure.message)
        status = 400 if failure.status == 422 else failure.status
        return _error(status, "invalid_request_error", failure.message)


def _state_and_assets(parts: Any) -> dict[str, Any]:
    """Join the parts of a state into the service's fields `state` and `assets`.

    The AI SDK's own TypeSafe provider joins them in the same way, so one rule matches with either provider.
    """
    if not isinstance(parts, list):
        raise _invalid("stateParts must be an array.")
    lines: list[str] = []
    assets = {}
    for part in parts:
        match part:
            case {"type": "json", "value": dict() | list() | str() as value} if len(parts) == 1:
                return {"state": value}
            case {"type": "json", "value": value}:
                lines.append(compact(value))
            case {"type": "text", "text": str(text)}:
                lines.append(text)
            case {"type": "file", "mediaType": str(kind), "data": {"type": "data", "data": str(data)}} if (
                kind in _IMAGE_FORMATS
            ):
                reference = f"<image:{hashlib.sha256(data.encode()).hexdigest()[:32]}>"
                lines.append(reference)
                assets[reference] = {"format": _IMAGE_FORMATS[kind], "data_base64": data}
            case _:
                raise _invalid("A state part is text, JSON, or the data of a PNG or JPEG file.")
    fields: dict[str, Any] = {"state": "\n".join(lines)}
    if assets:
        fields["assets"] = assets
    return fields


def _service_question(name: str, fields: Any) -> dict[str, Any]:
    match fields:
        case {"type": str(kind)} if kind in _WIRE_TYPES:
            return {**fields, "type": _WIRE_TYPES[kind]}
    raise _invalid(f"questions.{shortened(name)}.type must be boolean, choice or score.")


def _ai_sdk_answer(answer: dict[str, Any]) -> dict[str, Any]:
    if answer.get("type") == "noul":
        return {"type": "boolean", "probability": answer.get("noul")}
    return {name: answer[name] for name in ("type", "choice", "score", "probabilities") if name in answer}
