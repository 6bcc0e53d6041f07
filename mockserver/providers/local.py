"""Ollama, Ollaya and llama.cpp. These local servers have the service's route, but run small models."""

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
    ProviderRejection,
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
_OLLAMA_TOKENS = 2_048
_OLLAMA_BYTES = 64 * 1024
_OLLAYA = Abilities(questions=256, options=255, images=0, images_are_urls=False)
_OLLAYA_TOKENS = 512
# `laya` is a router, so a reply names the model that it chose.
_OLLAYA_MODELS = {"laya": "laya:en", "laya:en": "laya:en"}
_LLAMACPP = Abilities(questions=None, options=52, images=8, images_are_urls=True, needs_instructions=True)
_LLAMACPP_TOKENS = 512
_LLAMACPP_ALIAS = "local"
# The local servers never use these three of the service's statuses, and give the nearest usual one.
_LOCAL_STATUSES = {415: 400, 422: 400, 529: 503}


class _LocalServer(Dialect):
    def check_key(self, headers: Mapping[str, str], expected: str | None) -> None:
        if expected is not None:  # A local server needs no key unless it was started with one.
            super().check_key(headers, expected)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if body.parts or not isinstance(body.document, dict):
            raise Rejection(400, "the body must be a JSON object")
        return Call(body, {})

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        return wire_answer(question, reading, decimals=15)

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return document | {"usage": {"input_tokens": input_tokens(document), "output_tokens": 0}}


def _local_status(failure: Failure) -> int:
    if failure.is_about_key:
        return 401
    return _LOCAL_STATUSES.get(failure.status, failure.status)


class Ollama(_LocalServer):
    provider = "ollama"
    ask_paths = (ASK,)
    models_paths = (MODELS, "/api/tags")

    def accept(self, call: Call, token_factor: float) -> Accepted:
        model = named_model(call.body)
        document = call.body.document
        if not model:
            raise Rejection(400, "model is required")
        untagged_model = model.removesuffix(":latest")
        abilities = _OLLAMA_MODELS.get(untagged_model)
        if abilities is None:
            raise Rejection(404, f"model '{shortened(model)}' not found")
        if len(compact([document.get("state"), document.get("questions")]).encode()) > _OLLAMA_BYTES:
            raise Rejection(413, "request text must not exceed 64 KiB")
        if not document.get("state"):
            raise Rejection(400, "state must not be empty")
        accepted = accept_for_other_model(call, abilities, token_factor)
        # Most models get one prompt for each question. Nimble's prompts each hold every question and its id.
        prompt_tokens = accepted.longest
        if untagged_model == "nimble":
            id_tokens = sum(map(accepted.counter.text, accepted.questions))
            prompt_tokens = accepted.tokens + round((id_tokens - REQUEST_OVERHEAD) * token_factor)
        if prompt_tokens > _OLLAMA_TOKENS:
            raise self._too_large(prompt_tokens)
        return accepted

    def answer(self, question: dict[str, Any], reading: list[float]) -> dict[str, Any]:
        answer = super().answer(question, reading)
        if "confidence" in answer:
            # Ollama does not use the service's formulas. Its confidence is 1 less the normalised entropy.
            entropy = -math.fsum(
                probability * math.log(probability) for probability in reading if probability
            )
            answer["confidence"] = max(0.0, 1 - entropy / math.log(len(reading)))
        return answer

    def model_list(self, incoming: Incoming) -> dict[str, Any]:
        names = [f"{name}:latest" for name in _OLLAMA_MODELS]
        if incoming.path.endswith("/api/tags"):
            return {"models": [{"name": name, "model": name, "capabilities": ["decision"]} for name in names]}
        return {"object": "list", "data": [{"id": name, "object": "model"} for name in names]}

    def wrap(self, document: dict[str, Any], call: Call) -> dict[str, Any]:
        return super().wrap(document, call) | {"prompt_eval_cached_count": 0}

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_too_large:
            return self._too_large(_OLLAMA_TOKENS + 1)
        return ProviderRejection(_local_status(failure), {"error": failure.message})

    def _too_large(self, tokens: int) -> ProviderRejection:
        expected = f"expected 1\N{EN DASH}{_OLLAMA_TOKENS} (input is never truncated)"
        return ProviderRejection(400, {"error": f"prompt 0 has {tokens} tokens; {expected}"})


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
        completed_questions = {}
        for name, fields in questions_of(call.body.document).items():
            criteria = fields.get("criteria")
            if isinstance(criteria, dict) and len(criteria) > _OLLAYA.options:
                raise self._error(422, "TOO_MANY_OPTIONS", f'question "{shortened(name)}": too many options')
            if not fields.get("instructions"):  # Ollaya then reads the question's id as its instructions.
                completed_questions[name] = fields | {"instructions": name}
        if completed_questions:
            questions = call.body.document["questions"] | completed_questions
            body = call.body._replace(document=call.body.document | {"questions": questions})
            call = call._replace(body=body)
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

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_too_large:
            return self._too_large()
        status = _local_status(failure)
        if status in (400, 422):
            return self._error(422, "INVALID_REQUEST", failure.message)
        return self._error(status, HTTPStatus(status).name, failure.message)

    def _too_large(self) -> ProviderRejection:
        reason = "part of state was dropped to fit the context of laya:en"
        detail = [{"loc": ["body", "state"], "msg": reason, "type": "state_truncated"}]
        return ProviderRejection(
            422, {"error": f"state: {reason}", "code": "STATE_TRUNCATED", "detail": detail}
        )

    def _error(self, status: int, code: str, message: str) -> ProviderRejection:
        return ProviderRejection(status, {"error": message, "code": code})


class LlamaCpp(_LocalServer):
    provider = "llamacpp"
    ask_paths = (ASK,)
    models_paths = (MODELS,)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        """llama.cpp serves one model, whichever the request names."""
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

    def reword(self, failure: Failure) -> ProviderRejection:
        if failure.is_too_large:
            return self._too_large(_LLAMACPP_TOKENS + 1)
        return self._error(_local_status(failure), failure.message)

    def _too_large(self, tokens: int) -> ProviderRejection:
        advice = f"increase the physical batch size (current batch size: {_LLAMACPP_TOKENS})"
        return self._error(500, f"input ({tokens} tokens) is too large to process. {advice}")

    def _error(self, status: int, message: str) -> ProviderRejection:
        if status == 401:
            error_type = "authentication_error"
        elif status == 404:
            error_type = "not_found_error"
        elif status < 500:
            error_type = "invalid_request_error"
        else:
            error_type = "server_error"
        return ProviderRejection(status, {"error": {"code": status, "message": message, "type": error_type}})
