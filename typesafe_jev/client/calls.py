"""One request from start to end: cache, queue, pace, budget, send, check, retry. No I/O happens here."""

import gzip
import itertools
import math
import ssl
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from ..answers import Model, Response
from ..errors import (
    ConfigurationError,
    DeadlineError,
    InvalidResponseError,
    JevError,
    NetworkError,
    TooLargeError,
    detailed,
)
from ..limits import SERVICE, SERVICE_LONG_CONTEXT
from ..tokens.request import count_payload
from ..wire.failures import Reply, one_line, read_document
from ..wire.reply import read_answers, read_models, read_usage
from ..wire.request import Payload, Questions, Sheet, encode, shaped
from .cache import cache_key
from .connections.link import Link
from .events import emit
from .ledger import Ledger
from .pacing import Pacer
from .retry import RETRIED, THROTTLED, backoff
from .settings import Settings
from .steps import Broken, Flow, Send, Wait, Work

T = TypeVar("T")

_SMALLEST_COMPRESSED = 1024
call_numbers = itertools.count(1)


class Shared:
    """What all of a client's calls have in common, on whichever thread or event loop they run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_limit)
        self.ledger = Ledger(settings.budget)
        self.closed = False
        self._last_sheet: Sheet | None = None

    def sheet(self, questions: Questions) -> Sheet:
        """Callers mostly ask the same questions again, so the last encoding is kept."""
        sheet = self._last_sheet
        if sheet is None or not sheet.is_of(questions):
            sheet = self._last_sheet = Sheet(questions)
        return sheet

    def require_open(self) -> None:
        if self.closed:
            raise ConfigurationError("This client is closed. Make a new one.")


def ask(
    shared: Shared,
    link: Link[Any],
    state: object,
    sheet: Sheet,
    model: str | None,
    seconds: float,
    *,
    tokens: int | None = None,
    cached: bool = True,
    deadline: float = math.inf,
) -> Flow[Response[Any]]:
    settings, call = shared.settings, _Call(shared, link, seconds)
    call.deadline = min(call.deadline, deadline)
    model = model or settings.model
    payload = encode(state, sheet)
    body = settings.envelope.wrap(model, payload.members)
    cache = settings.cache if cached else None
    key = cache_key(settings.ask_url, body) if cache else b""
    if cache and (hit := (yield Work(partial(cache._get, key, model, sheet)))):
        return hit  # type: ignore[no-any-return]
    if settings.budget is not None or shared.pacer.counts_tokens:
        call.tokens = tokens or (yield Work(partial(count_payload, payload))).total

    headers = {"content-type": "application/json"}
    if payload.images or sheet.has_box:
        headers["typesafe-danger-zone-images"] = "true"
    if settings.compression and len(body) >= _SMALLEST_COMPRESSED:
        body = yield Work(partial(gzip.compress, body, 5, mtime=0))
        headers["content-encoding"] = "gzip"
    headers["content-length"] = str(len(body))

    def read(reply: Reply, document: dict[str, Any]) -> Response[Any]:
        usage = read_usage(document := settings.envelope.unwrap(document))
        shared.ledger.settle(call.reserved, call.tokens, usage)
        try:
            answers = shaped(read_answers(document.get("answers"), sheet), sheet.shape)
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
    if cache and (earlier := (yield Work(partial(cache._put, key, model, sheet, response)))):
        return replace(response, answers=earlier.answers, model=earlier.model)
    return response


def list_models(shared: Shared, link: Link[Any], seconds: float) -> Flow[list[Model]]:
    if (url := shared.settings.models_url) is None:
        raise ConfigurationError("This gateway has no route that lists models.")
    return (
        yield from _Call(shared, link, seconds).run("GET", url, {}, b"", lambda _, found: read_models(found))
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


class _Call:
    def __init__(self, shared: Shared, link: Link[Any], seconds: float) -> None:
        self.shared, self.link, self.seconds = shared, link, seconds
        self.deadline = time.monotonic() + seconds
        self.emit = partial(emit, shared.settings.on_event, call=next(call_numbers))
        self.tokens, self.reserved = 0, 0.0
        self.retries_used = 0
        self.successes_seen = shared.pacer.successes
        self.last_error: JevError | None = None

    def run(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes,
        read: Callable[[Reply, dict[str, Any]], T],
    ) -> Flow[T]:
        headers = {**self.shared.settings.headers, **headers}
        for attempt in itertools.count(1):
            if not (yield from self.link.slots.enter(self.deadline)):
                raise self.out_of_time()
            succeeded = False
            try:
                if self.shared.pacer.active(time.monotonic()):
                    yield from self.wait_for_turn()
                sent_at = time.monotonic()
                try:
                    result = yield from self.attempt(attempt, partial(Send, method, url, headers, body), read)
                except RETRIED as error:
                    wait = self.wait_after(error, sent_at)
                else:
                    succeeded = True
                    self.shared.pacer.accepted(sent_at)
                    return result
            finally:
                self.link.slots.leave(succeeded=succeeded)
            failure = self.last_error
            self.emit(
                "retry",
                attempt=attempt,
                seconds=wait,
                error=type(failure).__name__,
                status=failure and failure.status,
            )
            headers["x-typesafe-retry-count"] = str(attempt)
            yield Wait(wait)
        raise AssertionError

    def wait_for_turn(self) -> Flow[None]:
        """Only the head of the queue watches the pacer, so a change of rate applies to all at once."""
        if not (yield from self.link.turnstile.enter(self.deadline)):
            raise self.out_of_time()
        try:
            while wait := self.shared.pacer.admit(time.monotonic(), self.tokens):
                if time.monotonic() + wait > self.deadline:
                    raise self.out_of_time()
                yield Wait(wait)
        finally:
            self.link.turnstile.leave()

    def attempt(
        self, number: int, within: Callable[[float], Send], read: Callable[[Reply, dict[str, Any]], T]
    ) -> Flow[T]:
        self.shared.require_open()
        started = time.monotonic()
        if started >= self.deadline:
            raise self.out_of_time()
        self.reserved = self.shared.ledger.reserve(self.tokens)
        self.emit("attempt", attempt=number)
        reply, usage = None, None
        failure: str | None = "Cancelled"
        try:
            allowed = min(self.deadline - started, self.shared.settings.retry.attempt_timeout or math.inf)
            reply = yield from self.send(within(allowed))
            if reply.status >= 300:
                self.shared.ledger.release(self.reserved)
            result = read(reply, read_document(reply, self.shared.settings.secrets))
            failure, usage = None, getattr(result, "usage", None)
            return result
        except JevError as error:
            failure, usage = type(error).__name__, error.usage
            raise
        finally:
            self.emit(
                "response",
                attempt=number,
                seconds=time.monotonic() - started,
                status=reply and reply.status,
                request_id=reply and reply.request_id,
                error=failure,
                usage=usage,
            )

    def send(self, send: Send) -> Flow[Reply]:
        settings = self.shared.settings
        try:
            reply: Reply = yield send
        except Broken as broken:
            if broken.unsent:
                self.shared.ledger.release(self.reserved)
            if broken.timed_out and time.monotonic() > self.deadline - 0.005:
                raise self.out_of_time() from None
            if broken.timed_out:
                raise DeadlineError(
                    "An attempt got no whole reply in time. Raise attempt_timeout in retry."
                ) from None
            said = one_line(str(broken.root), settings.secrets).rstrip(".") or type(broken.root).__name__
            if isinstance(broken.root, ssl.SSLCertVerificationError):
                raise ConfigurationError(
                    f"The server's certificate is not trusted: {said}. Set verify."
                ) from None
            raise NetworkError(
                f"The connection to {settings.host} failed: {said}. Check the network and the base URL."
            ) from None
        return reply

    def wait_after(self, error: JevError, sent_at: float) -> float:
        """Seconds until the next attempt. Raises `error` if there should be none."""
        policy, pacer, now = self.shared.settings.retry, self.shared.pacer, time.monotonic()
        wait = backoff(policy, self.retries_used) if error.retry_after is None else error.retry_after
        others_got_through, self.successes_seen = pacer.successes > self.successes_seen, pacer.successes
        if isinstance(error, THROTTLED):
            pacer.throttled(sent_at, now, wait)
        if not (isinstance(error, THROTTLED) and others_got_through and policy.max_retries):
            self.retries_used += 1
        if self.retries_used > policy.max_retries or now + wait >= self.deadline:
            raise error
        self.last_error = error
        return wait

    def out_of_time(self) -> DeadlineError:
        earlier = (
            f" The last attempt gave: {self.last_error}"
            if self.last_error
            else " Raise timeout to wait longer."
        )
        return DeadlineError(
            f"The call could not finish within its timeout of {self.seconds:.3g} s.{earlier}"
        )
