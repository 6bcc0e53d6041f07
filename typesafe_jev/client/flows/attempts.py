"""Getting one request through: queue, pace, reserve, send, and retry. No I/O happens here."""

import itertools
import math
import ssl
import time
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ...errors import (
    ConfigurationError,
    DeadlineError,
    JevError,
    NetworkError,
)
from ...wire.failures import Reply, one_line, read_document
from ..admission.retry import RETRIED, THROTTLED, backoff
from ..events import emit
from .pool import ConnectionPool
from .state import ClientState
from .steps import ExchangeFailed, Flow, Send, Wait

T = TypeVar("T")
call_numbers = itertools.count(1)


class Call:
    def __init__(self, client: ClientState, pool: ConnectionPool[Any], seconds: float) -> None:
        self.client, self.pool, self.seconds = client, pool, seconds
        self.deadline = time.monotonic() + seconds
        self.emit = partial(emit, client.settings.on_event, call=next(call_numbers))
        self.tokens, self.reserved = 0, 0.0
        self.retries_used = 0
        self.successes_seen = client.pacer.successes
        self.last_error: JevError | None = None

    def run(
        self,
        method: str,
        url: str,
        headers: dict[str, str],
        body: bytes,
        read: Callable[[Reply, dict[str, Any]], T],
    ) -> Flow[T]:
        headers = {**self.client.settings.headers, **headers}
        for attempt in itertools.count(1):
            if not (yield from self.pool.slots.enter(self.deadline)):
                raise self.out_of_time()
            succeeded = False
            try:
                if self.client.pacer.active(time.monotonic()):
                    yield from self.wait_for_turn()
                sent_at = time.monotonic()
                try:
                    result = yield from self.attempt(attempt, partial(Send, method, url, headers, body), read)
                except RETRIED as error:
                    wait = self.wait_after(error, sent_at)
                else:
                    succeeded = True
                    self.client.pacer.accepted(sent_at)
                    return result
            finally:
                self.pool.slots.leave(succeeded=succeeded)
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
        if not (yield from self.pool.pacing_queue.enter(self.deadline)):
            raise self.out_of_time()
        try:
            while wait := self.client.pacer.admit(time.monotonic(), self.tokens):
                if time.monotonic() + wait > self.deadline:
                    raise self.out_of_time()
                yield Wait(wait)
        finally:
            self.pool.pacing_queue.leave()

    def attempt(
        self, number: int, within: Callable[[float], Send], read: Callable[[Reply, dict[str, Any]], T]
    ) -> Flow[T]:
        self.client.require_open()
        started = time.monotonic()
        if started >= self.deadline:
            raise self.out_of_time()
        self.reserved = self.client.ledger.reserve(self.tokens)
        self.emit("attempt", attempt=number)
        reply, usage = None, None
        failure: str | None = "Cancelled"
        try:
            allowed = min(self.deadline - started, self.client.settings.retry.attempt_timeout or math.inf)
            reply = yield from self.send(within(allowed))
            if reply.status >= 300:
                self.client.ledger.release(self.reserved)
            result = read(reply, read_document(reply, self.client.settings.secrets))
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
        settings = self.client.settings
        try:
            reply: Reply = yield send
        except ExchangeFailed as broken:
            if broken.unsent:
                self.client.ledger.release(self.reserved)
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
        policy, pacer, now = self.client.settings.retry, self.client.pacer, time.monotonic()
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
