"""Ollama, Ollaya and llama.cpp: the service's route, in front of small models with small contexts."""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from typesafe_jev.tokens.request import REQUEST_OVERHEAD

from ..service.body import Body
from ..service.checks import ASK, MODELS, Accepted
from ..service.messages import Incoming, Rejection, compact, shortened
from ..service.readings import wire_answer
from .dialect import (
    Call,
    Dialect,
    Failure,
    OwnRejection,
    input_tokens,
    named_model,
    questions_of,
    request_id,
    with_model,
)
from .other_models import Abilities, accept_for_other_model

_TEXT_ONLY = Abilities(
    questions=64,
    options=26,
    images=0,
    images_are_urls=False,
    needs_instructions=True,
    needs_plain_criteria=True,
)
_OLLAMA_MODELS = {"nimble": _TEXT_ONLY, "tev1": _TEXT_ONLY, "clef": _TEXT_ONLY._replace(images=None)}
_OLLAMA_TOKENS, _OLLAMA_BYTES = 2_048, 64 * 1024
_OLLAYA = Abilities(questions=256, options=255, images=0, images_are_urls=False)
_OLLAYA_TOKENS = 512
# `laya` is a router, so a reply names the model that it chose.
_OLLAYA_MODELS = {"laya": "laya:en", "laya:en": "laya:en"}
_LLAMACPP = Abilities(questions=None, options=52, images=8, images_are_urls=True, needs_instructions=True)
_LLAMACPP_TOKENS, _LLAMACPP_ALIAS = 512, "local"


class _LocalServer(Dialect):
    def check_key(self, headers: Mapping[str, str], expected: str | None) -> None:
        if expected is not None:
            super().check_key(headers, expected)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if body.parts or not isinstance(body.document, dict):
            raise Rejection(400, "the body must be a JSON object")
        return Call(body, {})

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading, decimals=15)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return document | {"usage": {"input_tokens": input_tokens(document), "output_tokens": 0}}


def _status(failure: Failure) -> int:
    return 401 if failure.is_about_key else {415: 400, 422: 400, 529: 503}.get(failure.status, failure.status)


class Ollama(_LocalServer):
    provider = "ollama"
    ask_paths = (ASK,)
    models_paths = (MODELS, "/api/tags")

    def accept(self, call: Call, token_factor: float) -> Accepted:
        model, sent = named_model(call.body), call.body.document
        if not model:
            raise Rejection(400, "model is required")
        if (able := _OLLAMA_MODELS.get(model.removesuffix(":latest"))) is None:
            raise Rejection(404, f"model '{shortened(model)}' not found")
        if len(compact([sent.get("state"), sent.get("questions")]).encode()) > _OLLAMA_BYTES:
            raise Rejection(413, "request text must not exceed 64 KiB")
        if not sent.get("state"):
            raise Rejection(400, "state must not be empty")
        accepted = accept_for_other_model(call, able, token_factor)
        prompt = accepted.longest
        if model.removesuffix(":latest") == "nimble":  # Each of its prompts holds every question and id.
            ids = sum(map(accepted.counter.text, accepted.questions))
            prompt = accepted.tokens + round((ids - REQUEST_OVERHEAD) * token_factor)
        if prompt > _OLLAMA_TOKENS:
            raise self._too_large(prompt)
        return accepted

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        answer = super().answer(question, reading)
        if "confidence" in answer:
            entropy = -math.fsum(p * math.log(p) for p in reading if p)
            answer["confidence"] = max(0.0, 1 - entropy / math.log(len(reading)))
        return answer

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        names = [f"{name}:latest" for name in _OLLAMA_MODELS]
        if incoming.path.endswith("/api/tags"):
            return {"models": [{"name": name, "model": name, "capabilities": ["decision"]} for name in names]}
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in names]}

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return super().wrap(document, call) | {"prompt_eval_cached_count": 0}

    def reword(self, failure: Failure) -> OwnRejection:
        if failure.is_too_large:
            return self._too_large(_OLLAMA_TOKENS + 1)
        return OwnRejection(_status(failure), {"error": failure.message})

    def _too_large(self, tokens: int) -> OwnRejection:
        expected = f"expected 1\N{EN DASH}{_OLLAMA_TOKENS} (input is never truncated)"
        return OwnRejection(400, {"error": f"prompt 0 has {tokens} tokens; {expected}"})


class Ollaya(_LocalServer):
    provider = "ollaya"
    ask_paths = (ASK,)
    models_paths = (MODELS,)

    def accept(self, call: Call, token_factor: float) -> Accepted:
        model = named_model(call.body)
        if not model:
            raise Rejection(422, "model is required")
        if model not in _OLLAYA_MODELS:
            raise self._error(404, "MODEL_NOT_FOUND", f"model '{shortened(model)}' not found")
        questions = {}
        for name, fields in questions_of(call.body.document).items():
            criteria = fields.get("criteria")
            if isinstance(criteria, dict) and len(criteria) > _OLLAYA.options:
                raise self._error(422, "TOO_MANY_OPTIONS", f'question "{shortened(name)}": too many options')
            if not fields.get("instructions"):  # Such a question is read as its id.
                questions[name] = fields | {"instructions": name}
        if questions:
            document = call.body.document | {"questions": call.body.document["questions"] | questions}
            call = call._replace(body=call.body._replace(document=document))
        accepted = accept_for_other_model(call, _OLLAYA, token_factor)
        if accepted.longest > _OLLAYA_TOKENS:
            raise self._too_large()
        return accepted._replace(version=_OLLAYA_MODELS[model])

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading, decimals=4)

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        details = {"description": "The mock's stand-in for a local model", "release_date": "2026-10-01"}
        return {"models": [{"name": name, **details} for name in _OLLAYA_MODELS]}

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        return {"x-typesafe-request-id": request_id()}

    def reword(self, failure: Failure) -> OwnRejection:
        if failure.is_too_large:
            return self._too_large()
        status = HTTPStatus(422 if _status(failure) == 400 else _status(failure))
        code = "INVALID_REQUEST" if status == 422 else status.name
        return self._error(status.value, code, failure.message)

    def _too_large(self) -> OwnRejection:
        reason = "part of state was dropped to fit the context of laya:en"
        detail = [{"loc": ["body", "state"], "msg": reason, "type": "state_truncated"}]
        return OwnRejection(422, {"error": f"state: {reason}", "code": "STATE_TRUNCATED", "detail": detail})

    def _error(self, status: int, code: str, message: str) -> OwnRejection:
        return OwnRejection(status, {"error": message, "code": code})


class LlamaCpp(_LocalServer):
    provider = "llamacpp"
    ask_paths = (ASK,)
    models_paths = (MODELS,)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        """It serves one model, whatever is asked for."""
        call = super().unwrap(body, incoming)
        return call._replace(body=with_model(body, _LLAMACPP_ALIAS), model=named_model(body))

    def accept(self, call: Call, token_factor: float) -> Accepted:
        accepted = accept_for_other_model(call, _LLAMACPP, token_factor)
        if accepted.longest > _LLAMACPP_TOKENS:
            raise self._too_large(accepted.longest)
        return accepted

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        return {
            "models": [{"name": _LLAMACPP_ALIAS, "model": _LLAMACPP_ALIAS}],
            "object": "list",
            "data": [{"id": _LLAMACPP_ALIAS, "object": "model", "meta": {"n_ctx": 4096}}],
        }

    def reword(self, failure: Failure) -> OwnRejection:
        if failure.is_too_large:
            return self._too_large(_LLAMACPP_TOKENS + 1)
        return self._error(_status(failure), failure.message)

    def _too_large(self, tokens: int) -> OwnRejection:
        advice = f"increase the physical batch size (current batch size: {_LLAMACPP_TOKENS})"
        return self._error(500, f"input ({tokens} tokens) is too large to process. {advice}")

    def _error(self, status: int, message: str) -> OwnRejection:
        usual = "invalid_request_error" if status < 500 else "server_error"
        kind = {401: "authentication_error", 404: "not_found_error"}.get(status, usual)
        return OwnRejection(status, {"error": {"code": status, "message": message, "type": kind}})
