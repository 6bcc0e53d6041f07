"""The flows for one request: asking questions, and listing models.

`ask` builds its flow in layers. `Request` sends and retries, `caching.py` puts the cache in front of that,
and `_reported` tells the `on_call` hook how it ended. Batches and splits use `ask` for each of their
requests.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

from ...answers import Model, Response, Usage
from ...errors import Advice, ConfigurationError, InvalidRequestError, JevError, TooLargeError, advised
from ...limits import SERVICE, SERVICE_LONG_CONTEXT
from ...support.locks import IMPORT_LOCK
from ...tokens.request import count_payload
from ...wire.asked import remember
from ...wire.model_names import version_named_in
from ...wire.request import Decider, Payload, Questions, encode, shaped
from .. import clock
from ..cache_file import CachePlace
from ..events import CallRecord, report_call
from ..tracing import describe
from .caching import bypassing_cache, through_cache
from .messages import Ask, ListModels
from .requests import Request
from .state import Call, HostModel
from .steps import Flow, Step, Work
from .waiting import Deadline

if TYPE_CHECKING:
    from .deciding import Deciding

T = TypeVar("T")


def single(
    call: Call,
    state: object,
    questions: Questions | Decider[Any],
    *,
    model: str | None = None,
    timeout: float | None = None,
    cached: bool = True,
) -> Flow[Response[Any]]:
    """Return the flow of the client's `ask` method."""
    deadline = Deadline(call.settings.seconds(timeout))
    if isinstance(questions, Decider):
        return _single_with_policy(call, state, questions, model, deadline, cached)
    return _single_with_questions(call, state, questions, model, deadline, cached)


def _single_with_questions(
    call: Call, state: object, questions: Questions, model: str | None, deadline: Deadline, cached: bool
) -> Flow[Response[Any]]:
    call.choose_model(model)
    with call:
        payload = encoded(call, lambda: encode(state, call.client.encoder.encode(questions)))
        response = yield from ask(call, payload, deadline, cached=cached)
        return _finished(call, payload, response)


def _single_with_policy(
    call: Call, state: object, policy: Decider[Any], model: str | None, deadline: Deadline, cached: bool
) -> Flow[Response[Any]]:
    deciding = start_deciding(call, policy, model)
    cached = cached and deciding.repeats == 1
    with call:
        payload = encoded(call, lambda: encode(state, call.client.encoder.encode_policy(policy)))
        requests = [ask(call, payload, deadline, cached=cached) for _ in range(deciding.repeats)]
        response = yield from deciding.ask(requests)
        return _finished(call, payload, response)


def start_deciding(call: Call, policy: Decider[Any], model: str | None) -> "Deciding":
    with IMPORT_LOCK:
        from .deciding import Deciding

    return Deciding(call, policy, model)


def _finished(call: Call, payload: Payload, response: Response[Any]) -> Response[Any]:
    remember(response, payload.asked())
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
    before_waiting: Iterable[Step] = (),
) -> Flow[Response[Any]]:
    """Return a flow that gets one payload answered.

    Args:
        call: The call that the request belongs to.
        payload: The encoded state and questions.
        deadline: When the request must be over.
        planned_tokens: The payload's size, if it is a part of a split and so has been counted already.
        cached: False to skip the cache.
        keep: Receives the answer the moment it is read, before anything else can fail.
        before_waiting: Steps to yield as soon as it is clear that the cache cannot answer at once.
    """
    if not payload.encoded_questions.questions:
        return _nothing_to_ask(call, payload)
    messages = messages_for(call, payload, keep)
    request = Request(call, deadline, messages)
    flow = _send(call, request, payload, planned_tokens)
    if cache := call.settings.cache:

        def answerers_place() -> CachePlace:
            return next(message for message in messages if message is request.answered_by).cache_place()

        if cached:
            places = cache_places_to_search(call, messages)
            questions = payload.encoded_questions
            flow = through_cache(
                call, cache, places, answerers_place, questions, deadline, flow, before_waiting
            )
        else:
            flow = bypassing_cache(call, cache, answerers_place, deadline, flow)
    return _reported(call, request, flow) if call.settings.on_call else flow


def _nothing_to_ask(call: Call, payload: Payload) -> Flow[Response[Any]]:
    """An `Each` with no options has an empty answer, which takes no request."""
    yield from ()  # This makes the function a generator, as every flow is.
    answers = shaped({}, payload.encoded_questions.shape)
    return Response(answers=answers, usage=Usage(), model=call.model)


def messages_for(
    call: Call, payload: Payload, keep: Callable[[Response[Any]], None] | None = None
) -> list[Ask]:
    """Return a message for the first host, and one for each fallback that can take the payload."""
    repeat = call.count_repeat(payload.members)
    targets = call.targets
    messages = [encoded(call, partial(Ask, targets[0], payload, keep, repeat))]
    for fallback in targets[1:]:
        with suppress(InvalidRequestError):
            messages.append(Ask(fallback, payload, keep, repeat))
    return messages


def cache_places_to_search(call: Call, messages: list[Ask]) -> list[CachePlace]:
    """Return the places in the cache that may hold an answer to this request, the first host's first."""
    first_place = messages[0].cache_place()
    places = [first_place]
    for message in messages[1:]:
        if not _may_answer(message.target, call.targets):
            continue
        place = message.cache_place()
        target = message.target
        if first_place.alias_key and target.is_same_model and version_named_in(target.model):
            # The caller asked for an alias, and the fallback is asked for the version behind it. So the
            # fallback's answer must expire when that alias moves.
            place = place._replace(alias_key=first_place.alias_key)
        places.append(place)
    return places


def _may_answer(target: HostModel, targets: list[HostModel]) -> bool:
    """Return True if an answer that is stored for this host may be used.

    A fallback with another model qualifies only while every host before it is unavailable, since the request
    would then go to that model anyway.
    """
    position = target.host.settings.position
    earlier = [other for other in targets if other.host.settings.position < position]
    return target.is_same_model or not any(other.host.health.available for other in earlier)


def _send(
    call: Call, request: Request[Response[Any]], payload: Payload, planned_tokens: int | None
) -> Flow[Response[Any]]:
    shared = request.shared
    if call.settings.counts_tokens:
        if planned_tokens:
            shared.tokens = planned_tokens
        else:
            count = yield Work(partial(count_payload, payload))
            shared.tokens = count.total
    try:
        response = yield from request.run()
    except TooLargeError as error:
        if planned_tokens is not None:  # This is a part of a split, which will be divided further.
            raise
        long_context = call.hosts[0].settings.long_context
        explained = yield Work(partial(_explained, error, payload, long_context))
        raise explained from None
    if len(call.hosts) > 1 and request.answered_by and request.answered_by.target.host is call.hosts[0]:
        call.note_version(response)
    if shared.billed is not None and shared.billed is not response.usage:  # Another attempt was billed too.
        return replace(response, usage=shared.billed)
    return response


def _reported(call: Call, request: Request[Response[Any]], flow: Flow[Response[Any]]) -> Flow[Response[Any]]:
    """Run the flow, and give the `on_call` hook a record of how it ended."""
    began = clock.now()
    ending: dict[str, Any] = {"outcome": "cancelled", "model": call.model}
    try:
        response = yield from flow
        ending = {
            "outcome": "answered",
            "host": response.host,
            "model": response.model,
            "cached": response.cached,
            "request_id": response.request_id,
        }
        return response
    except Exception as error:
        ending.update(outcome=type(error).__name__, host=request.failed_at)
        if isinstance(error, JevError):
            ending["request_id"] = error.request_id
        raise
    finally:
        shared = request.shared
        seconds = clock.now() - began
        record = CallRecord(seconds=seconds, attempts=shared.sent, usage=shared.billed, **ending)
        report_call(call.settings.on_call, record)


def encoded(call: Call, encoding: Callable[[], T]) -> T:
    """Call `encoding` and return its result. If it refuses the input, report that to the `on_call` hook."""
    try:
        return encoding()
    except JevError as error:
        report_call(call.settings.on_call, CallRecord(outcome=type(error).__name__, model=call.model))
        raise


def list_models(call: Call, timeout: float | None) -> Flow[list[Model]]:
    first = call.hosts[0]
    if (url := first.settings.models_url) is None:
        raise ConfigurationError("This gateway or endpoint has no route that lists models.")
    message = ListModels(HostModel(first, "", first.settings.provider), url)
    request = Request(call, Deadline(call.settings.seconds(timeout)), [message])
    with call:
        return (yield from request.run())


def _explained(error: TooLargeError, payload: Payload, long_context: bool) -> TooLargeError:
    """Add the client's own count of tokens to the error, because the service's refusal has none."""
    count = count_payload(payload)
    limits = SERVICE_LONG_CONTEXT if long_context else SERVICE
    if count.longest > limits.longest:
        error.tokens = count.longest
        error.limit = limits.longest
        explanation = (
            f"State plus the largest question is {count.longest:,} tokens; the limit is {limits.longest:,}."
        )
    elif count.total > limits.total:
        error.tokens = count.total
        error.limit = limits.total
        explanation = f"State plus all questions is {count.total:,} tokens; the limit is {limits.total:,}."
    else:
        error.tokens = count.total
        explanation = (
            f"It counts {count.total:,} tokens here, within the service's limits of {limits.longest:,} "
            f"and {limits.total:,}, so this server has a lower one."
        )
    error.args = (f"{error} {explanation}",)
    if error.limit is None:
        advised(error, Advice("limits", "Set limits on the client."))
    return error
