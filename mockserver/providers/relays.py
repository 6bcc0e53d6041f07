"""Gateways that hand on the service's body as it is: LiteLLM, Databricks, and those with no preset."""

import re
import uuid
from collections.abc import Mapping

from ..service.body import Body
from ..service.checks import ASK, MODELS, key_in
from ..service.messages import Incoming, Rejection, shortened
from .dialect import (
    DOLLARS_PER_TOKEN,
    Call,
    Dialect,
    Failure,
    ProviderRejection,
    Purpose,
    named_model,
    request_id,
    with_model,
)

_DATABRICKS_MODELS = {
    "system.ai.typesafeai-jev-1-14-0": "jev-1.14.0",
    "system.ai.typesafeai-jev-1-16-0": "jev-1.16.0",
}
_LITELLM_MODELS = ("jev-latest", "jev-preview", "jev-1.13.0", "jev-1.14.0", "jev-1.16.0")
# This matches the ways that gateways spell Jev's name, such as `typesafe/jev-1.14.0` and `typesafe:jev@1.14`.
# Its first group is an alias, and its second is a version without the last number.
_ANY_SPELLING = re.compile(r"~?(?:typesafe(?:-ai)?[/:-])?jev(?:[-@](?:(latest|preview)|(1\.\d+)(?:\.0)?))?")


def _litellm_error(status: int, error_type: str, message: str) -> ProviderRejection:
    return ProviderRejection(
        status, {"error": {"message": message, "type": error_type, "param": None, "code": str(status)}}
    )


class LiteLlm(Dialect):
    provider = "litellm"
    ask_paths = ("/typesafe/v1/systemone", ASK)
    models_paths = ("/typesafe/v1/models",)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        if incoming.headers.get("content-encoding") == "gzip":
            status = 400 if incoming.path == ASK else 500
            raise _litellm_error(status, "None", "The body is not valid JSON.")
        model = named_model(body)
        # The route under /typesafe passes the body on unread. Only LiteLLM's own route checks the model.
        if model is None or incoming.path != ASK:
            return Call(body, incoming.headers)
        name = model.removeprefix("typesafe/")
        if name not in _LITELLM_MODELS:
            raise _litellm_error(400, "None", f"Invalid model name passed in model={shortened(model)}.")
        return Call(with_model(body, name), incoming.headers, model)

    def reword(self, failure: Failure) -> ProviderRejection | None:
        if failure.is_about_key:
            return _litellm_error(
                401, "auth_error", "Authentication Error, Invalid proxy server token passed."
            )
        if failure.status == 402:
            spent = "Budget has been exceeded! Current cost: 5.02, Max budget: 5.0"
            return _litellm_error(422, "budget_exceeded", spent)
        return None

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        headers = {"x-litellm-call-id": str(uuid.uuid4())}
        if tokens is not None:
            headers["x-litellm-response-cost"] = str(round(tokens * DOLLARS_PER_TOKEN, 12))
        return headers


class _TakesBasicAuth(Dialect):
    def key(self, headers: Mapping[str, str]) -> str:
        return key_in(headers)


class Databricks(_TakesBasicAuth):
    provider = "databricks"
    ask_paths = ("/ai-gateway/typesafe/v1/systemone",)

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        model = named_model(body)
        if model is None:
            return Call(body, incoming.headers)
        if model not in _DATABRICKS_MODELS:
            raise Rejection(404, f"Model not found: {shortened(model)}")
        return Call(with_model(body, _DATABRICKS_MODELS[model]), incoming.headers, model)

    def reply_headers(self, tokens: int | None) -> dict[str, str]:
        return {"x-typesafe-request-id": request_id()}


class OtherGateway(_TakesBasicAuth):
    """A gateway with no preset. It takes the service's body under any path, with any usual name for Jev."""

    provider = "other"

    def purpose(self, path: str) -> Purpose | None:
        if path.endswith(("/systemone", "/decisions")):
            return "ask"
        return "models" if path.endswith(MODELS) else None

    def unwrap(self, body: Body, incoming: Incoming) -> Call:
        model = named_model(body)
        spelling = _ANY_SPELLING.fullmatch(model or "")
        if not spelling:
            return Call(body, incoming.headers)
        alias, version = spelling.groups()
        name = f"jev-{version}.0" if version else f"jev-{alias or 'latest'}"
        return Call(with_model(body, name), incoming.headers, model)
