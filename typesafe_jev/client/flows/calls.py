"""The two single requests: asking, with its headers and checks, and listing models."""

import gzip
from collections.abc import Callable
from functools import partial
from typing import Any

from ...answers import Model, Response
from ...errors import ConfigurationError, JevError, TooLargeError, detailed
from ...limits import SERVICE, SERVICE_LONG_CONTEXT
from ...tokens.request import count_payload
from ...wire.billing import read_request_id, read_usage
from ...wire.failures import Reply
from ...wire.models import read_models
from ...wire.reply import read_answers
from ...wire.request import Payload, Questions, encode, shaped
from ...wire.unseen import refuse_unseen_images, require_all_was_read
from ..settings import Settings
from ..tracing import describe
from .attempts import Request
from .caching import through_cache
from .state import Call
from .steps import Flow, Work
from .waiting import Deadline

_SMALLEST_COMPRESSED = 1024


def single(
    call: Call, state: object, questions: Questions, *, model: str | None = None, timeout: float | None = None
) -> Flow[Response[Any]]:
    call.choose_model(model)
    deadline = Deadline(call.settings.seconds(timeout))
    with call:
        response = yield from ask(call, encode(state, call.client.encoder.encode(questions)), deadline)
        if call.trace:
            describe(call.trace.span, model=response.model, request_id=response.request_id)
        return response


def ask(
    call: Call,
    payload: Payload,
    deadline: Deadline,
    *,
    planned_tokens: int | None = None,
    cached: bool = True,
    keep: Callable[[Response[Any]], None] | None = None,
) -> Flow[Response[Any]]:
    """One answered request. `keep` is given the answer the moment it is read, before anything can fail."""
    settings, provider = call.settings, call.provider
    refuse_unseen_images(payload, provider)
    url, body = settings.ask_url + provider.path, provider.envelope.wrap(call.model, payload.members)
    send = _send(call, url, body, payload, deadline, planned_tokens, keep)
    if cached and settings.cache:
        keys = settings.cache_keys(url, body)
        return through_cache(call, settings.cache, keys, payload.encoded_questions, deadline, send)
    return send


def _send(
    call: Call,
    url: str,
    body: bytes,
    payload: Payload,
    deadline: Deadline,
    planned_tokens: int | None,
    keep: Callable[[Response[Any]], None] | None,
) -> Flow[Response[Any]]:
    settings, provider, questions = call.settings, call.provider, payload.encoded_questions
    tokens = 0
    if settings.budget is not None or call.client.pacer.counts_tokens:
        tokens = planned_tokens or (yield Work(partial(count_payload, payload))).total
    headers = {"content-type": "application/json"}
    if payload.images or questions.has_box:
        headers["typesafe-danger-zone-images"] = "true"
    if settings.compression and len(body) >= _SMALLEST_COMPRESSED:
        body = yield Work(partial(gzip.compress, body, 5, mtime=0))
        headers["content-encoding"] = "gzip"
    headers["content-length"] = str(len(body))
    request = Request(call, deadline, tokens)

    def read(reply: Reply, document: dict[str, Any]) -> Response[Any]:
        request_id = read_request_id(reply.headers, document, provider)
        usage = None
        try:
            document = provider.envelope.unwrap(document)
            request.settle(usage := read_usage(reply.headers, document, provider))
            model = named if isinstance(named := document.get("model"), str) else call.model
            require_all_was_read(payload, document, model if provider.names_model else call.model)
            answers = shaped(read_answers(document.get("answers"), questions, consume=True), questions.shape)
        except JevError as error:
            raise detailed(error, usage=usage, status=reply.status, request_id=request_id) from None
        response = Response(answers=answers, usage=usage, model=model, request_id=request_id)
        if keep:
            keep(response)
        return response

    try:
        return (yield from request.run("POST", url, headers, body, read))
    except TooLargeError as error:
        if planned_tokens is not None:  # A part of a split, which is about to be cut again.
            raise
        raise (yield Work(partial(_explained, error, payload, settings))) from None


def list_models(call: Call, timeout: float | None) -> Flow[list[Model]]:
    if (url := call.settings.models_url) is None:
        raise ConfigurationError("This gateway or endpoint has no route that lists models.")
    request = Request(call, Deadline(call.settings.seconds(timeout)))
    with call:
        return (yield from request.run("GET", url, {}, b"", lambda _, document: read_models(document)))


def _explained(error: TooLargeError, payload: Payload, settings: Settings) -> TooLargeError:
    """The service gives no count with its refusal, so ours is added."""
    count, limits = count_payload(payload), SERVICE_LONG_CONTEXT if settings.long_context else SERVICE
    if count.longest > limits.longest:
        error.tokens, error.limit = count.longest, limits.longest
        found = (
            f"State plus the largest question is {count.longest:,} tokens; the limit is {limits.longest:,}."
        )
    elif count.total > limits.total:
        error.tokens, error.limit = count.total, limits.total
        found = f"State plus all questions is {count.total:,} tokens; the limit is {limits.total:,}."
    else:
        error.tokens = count.total
        found = (
            f"It counts {count.total:,} tokens here, within the service's limits of {limits.longest:,} "
            f"and {limits.total:,}, so this server has a lower one: set limits on the client."
        )
    error.args = (f"{error} {found}",)
    return error
