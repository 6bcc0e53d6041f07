"""Cloudflare's Workers AI: Jev inside an envelope, and Cloudflare's own model, Clef."""

import re
from typing import Any

from ..service.body import Body
from ..service.checks import Accepted
from ..service.messages import Incoming, shortened
from ..service.readings import wire_answer
from .dialect import (
    Call,
    Dialect,
    Failure,
    OwnRejection,
    Purpose,
    named_model,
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
_CLEF = Abilities(questions=64, options=255, images=4, images_are_urls=True)
_CLEF_TOKENS, _CLEF_BYTES = 65_536, 512 * 1024


def _error(status: int, code: int, message: str) -> OwnRejection:
    errors = [{"code": code, "message": message}]
    return OwnRejection(status, {"result": None, "success": False, "errors": errors, "messages": []})


def _success(result: dict[str, Any]) -> dict[str, Any]:
    return {"result": result, "success": True, "errors": [], "messages": []}


class Jev(Dialect):
    provider = "cloudflare"
    reshapes_requests = True
    _path = re.compile(_BASE)

    def purpose(self, path: str) -> Purpose | None:
        return "ask" if self._path.fullmatch(path) else None

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        model = named_model(body)
        if model is None or not isinstance(given := body.document.get("input"), dict):
            raise _error(400, 7003, "The body must hold model and input.")
        if model not in _MODELS:
            raise _error(404, 7003, f"Model not found: {shortened(model)}")
        return Call(reshaped(body, given | {"model": _MODELS[model]}, model), incoming.headers, model)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return _success({"state": "Completed", "result": document})

    def reword(self, failure: Failure) -> OwnRejection:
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
    _path = re.compile(rf"{_BASE}/@cf/cloudflare/clef(-flash)?")

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if named_model(body) not in ("clef", "clef-flash"):
            raise _error(422, 5012, "model must be clef or clef-flash")
        if unknown := body.document.keys() - {"model", "state", "questions", "images"}:
            raise _error(422, 5012, f"unknown field: {shortened(min(unknown))}")
        return Call(body, {})

    def accept(self, call: Call, token_factor: float) -> Accepted:
        accepted = accept_for_other_model(call, _CLEF, token_factor)
        if accepted.tokens > _CLEF_TOKENS or call.body.size > _CLEF_BYTES:
            raise self._too_large()
        return accepted

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading, decimals=4)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return _success(document)

    def reword(self, failure: Failure) -> OwnRejection:
        if failure.is_too_large:
            return self._too_large()
        if failure.status in (400, 422):
            return _error(422, 5012, failure.message)
        if failure.status == 402:
            return _error(429, 4006, "you have used up your daily free allocation of 10,000 neurons")
        return super().reword(failure)

    def _too_large(self) -> OwnRejection:
        return _error(413, 5021, "The request exceeds this model's context window.")
