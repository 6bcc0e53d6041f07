"""The two single requests: asking, with its cache, headers and checks, and listing models."""

import gzip
import math
from dataclasses import replace
from functools import partial
from typing import Any

from ...answers import Model, Response
from ...errors import (
    ConfigurationError,
    InvalidResponseError,
    TooLargeError,
    detailed,
)
from ...limits import SERVICE, SERVICE_LONG_CONTEXT
from ...tokens.request import count_payload
from ...wire.billing import read_usage
from ...wire.failures import Reply
from ...wire.models import read_models
from ...wire.reply import read_answers
from ...wire.request import EncodedQuestions, Payload, Questions, encode, shaped
from ..cache import cache_key
from ..settings import Settings
from .attempts import Call
from .pool import ConnectionPool
from .state import ClientState
from .steps import Flow, Work

_SMALLEST_COMPRESSED = 1024


def ask(
    client: ClientState,
    pool: ConnectionPool[Any],
    state: object,
    encoded_questions: EncodedQuestions,
    model: str | None,
    seconds: float,
    *,
    tokens: int | None = None,
    cached: bool = True,
    deadline: float = math.inf,
) -> Flow[Response[Any]]:
    settings, call = client.settings, Call(client, pool, seconds)
    call.deadline = min(call.deadline, deadline)
    model = model or settings.model
    payload = encode(state, encoded_questions)
    body = settings.envelope.wrap(model, payload.members)
    cache = settings.cache if cached else None
    key = cache_key(settings.ask_url, body) if cache else b""
    if cache and (hit := (yield Work(partial(cache._get, key, model, encoded_questions)))):
        return hit  # type: ignore[no-any-return]
    if settings.budget is not None or client.pacer.counts_tokens:
        call.tokens = tokens or (yield Work(partial(count_payload, payload))).total

    headers = {"content-type": "application/json"}
    if payload.images or encoded_questions.has_box:
        headers["typesafe-danger-zone-images"] = "true"
    if settings.compression and len(body) >= _SMALLEST_COMPRESSED:
        body = yield Work(partial(gzip.compress, body, 5, mtime=0))
        headers["content-encoding"] = "gzip"
    headers["content-length"] = str(len(body))

    def read(reply: Reply, document: dict[str, Any]) -> Response[Any]:
        usage = read_usage(document := settings.envelope.unwrap(document))
        client.ledger.settle(call.reserved, call.tokens, usage)
        try:
            answers = shaped(
                read_answers(document.get("answers"), encoded_questions), encoded_questions.shape
            )
        except InvalidResponseError as error:
            raise detailed(error, usage=usage, status=reply.status, request_id=reply.request_id) from None
        answered_by = document.get("model")
        answered_by = answered_by if isinstance(answered_by, str) else model
        return Response(answers=answers, usage=usage, model=answered_by, request_id=reply.request_id)

    try:
        response = yield from call.run("POST", settings.ask_url, headers, body, read)
    except TooLargeError as error:
        if tokens is not None:  # A planned part, which is about to be cut again.
            raise
        raise (yield Work(partial(_explained, error, payload, settings))) from None
    if cache and (earlier := (yield Work(partial(cache._put, key, model, encoded_questions, response)))):
        return replace(response, answers=earlier.answers, model=earlier.model)
    return response


def list_models(client: ClientState, pool: ConnectionPool[Any], seconds: float) -> Flow[list[Model]]:
    if (url := client.settings.models_url) is None:
        raise ConfigurationError("This gateway has no route that lists models.")
    return (
        yield from Call(client, pool, seconds).run("GET", url, {}, b"", lambda _, found: read_models(found))
    )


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


def single(
    client: ClientState,
    pool: ConnectionPool[Any],
    state: object,
    questions: Questions,
    model: str | None = None,
    timeout: float | None = None,
) -> Flow[Response[Any]]:
    return ask(
        client, pool, state, client.encoded_questions(questions), model, client.settings.seconds(timeout)
    )
