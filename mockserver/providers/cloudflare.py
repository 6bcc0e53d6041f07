"""Cloudflare's Workers AI. It serves Jev with each body inside an envelope, and also its own model, Clef."""

import re
from typing import Any

from ..service.body import Body
from ..service.checks import Accepted
from ..service.messages import Incoming, shortened
from ..service.readings import wire_answer
from .dialect import (
    IMAGES,
    Call,
    Dialect,
    Failure,
    ProviderRejection,
    Purpose,
    named_model,
    questions_of,
    random_id,
    reshaped,
)
from .other_models import Abilities, accept_for_other_model

_MODELS = {
    "typesafe/jev": "jev-1.13.0",
    "typesafe/jev-1.13.0": "jev-1.13.0",
    "typesafe/jev-1.14.0": "jev-1.14.0",
}
_BASE = r"(/client/v4/accounts/[^/]+)?/ai/run"
_CLEF = Abilities(questions=64, options=255, images=4, images_are_urls=True, needs_instructions=True)
_CLEF_WINDOWS = {"clef": 65_536, "clef-flash": 24_576, "clef-omni": 64_000}
_CLEF_BYTES = 512 * 1024
_CLEF_ID = re.compile(r"[A-Za-z0-9_.-]{1,100}")


def _error(status: int, code: int, message: str) -> ProviderRejection:
    errors = [{"code": code, "message": message}]
    return ProviderRejection(status, {"result": None, "success": False, "errors": errors, "messages": []})


def _success(result: dict[str, Any]) -> dict[str, Any]:
    return {"result": result, "success": True, "errors": [], "messages": []}


def _check_schema(model_input: dict[str, Any]) -> None:
    """Cloudflare's schema for Jev 1.14 is stricter than the service's. These are its extra checks."""
    for name, fields in questions_of(model_input).items():
        where = f"questions.{shortened(name)}"
        if "instructions" not in fields:
            raise _error(400, 7003, f"{where}.instructions is required, though it may be null.")
        if unknown := fields.keys() - {"type", "instructions", "criteria"}:
            raise _error(400, 7003, f"{where} has an unknown field: {shortened(min(unknown))}")
        levels = fields.get("criteria")
        if fields.get("type") == "score" and isinstance(levels, list) and len(levels) < 2:
            raise _error(400, 7003, f"{where}.criteria needs at least 2 levels.")


class Jev(Dialect):
    provider = "cloudflare"
    reshapes_requests = True
    _path = re.compile(_BASE)

    def purpose(self, path: str) -> Purpose | None:
        return "ask" if self._path.fullmatch(path) else None

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        model = named_model(body)
        if model is None or not isinstance(body.document.get("input"), dict):
            raise _error(400, 7003, "The body must hold model and input.")
        if model not in _MODELS:
            raise _error(404, 7003, f"Model not found: {shortened(model)}")
        model_input = body.document["input"]
        headers = incoming.headers
        if _MODELS[model] == "jev-1.14.0":
            _check_schema(model_input)
            headers = {**headers, **IMAGES}  # Cloudflare sets the opt-in header itself.
        return Call(reshaped(body, model_input | {"model": _MODELS[model]}, model), headers, model)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return _success({"state": "Completed", "result": document})

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_about_key:
            return _error(401, 10000, "Authentication error")
        if failure.status == 402:
            return _error(402, 2021, "Insufficient balance; add money to your gateway or use BYOK")
        if failure.status == 429:
            return _error(429, 3040, "Capacity temporarily exceeded, please try again.")
        if failure.status in (400, 422):
            return _error(400, 7003, f"Model execution failed (User Input Error): {failure.message}")
        return _error(failure.status, 7003, f"Model execution failed: {failure.message}")

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        return {"cf-ai-req-id": random_id(), "cf-ray": f"{random_id()[:16]}-MCK"}


class Clef(Jev):
    reshapes_requests = False
    _path = re.compile(rf"{_BASE}/@cf/cloudflare/clef(-flash|-omni)?")

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        model = named_model(body)
        if model not in _CLEF_WINDOWS:
            raise _error(422, 5012, "model must be clef, clef-flash or clef-omni")
        known = {"model", "state", "questions", "images"}
        if model == "clef-omni":
            known |= {"audio", "videos"}
        if unknown := body.document.keys() - known:
            raise _error(422, 5012, f"unknown field: {shortened(min(unknown))}")
        for name in questions_of(body.document):
            if not _CLEF_ID.fullmatch(name):
                raise _error(422, 5012, f"question id {shortened(name)!r} must match {_CLEF_ID.pattern}")
        return Call(body, {})

    def accept(self, call: Call, token_factor: float) -> Accepted:
        if call.body.size > _CLEF_BYTES:
            raise self._too_large()
        accepted = accept_for_other_model(call, _CLEF, token_factor)
        # Cloudflare truncates a state that does not fit the model's context. Only the bill shows that it did.
        return accepted._replace(tokens=min(accepted.tokens, _CLEF_WINDOWS[accepted.model]))

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading, decimals=4)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return _success(document)

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_too_large:
            return self._too_large()
        if failure.status in (400, 422):
            return _error(422, 5012, failure.message)
        if failure.status == 402:
            return _error(429, 4006, "you have used up your daily free allocation of 10,000 neurons")
        return super().reword(failure)

    def _too_large(self) -> ProviderRejection:
        return _error(413, 5021, "The request exceeds this model's context window.")
