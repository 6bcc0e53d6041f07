"""Getting one request through. No I/O happens here.

An attempt passes up to three queues, always in this order, and holds no place in any of them while it waits
to retry:

1. *Pricing*, with a budget on a host whose price is not yet known: one request goes alone, to learn it.
2. *Slots*: the limit on requests under way.
3. *Pacing*: only the head of this queue watches the pacer, so a change of rate applies to all at once.

It then reserves its cost, is sent, and is read. Each attempt ends with exactly one `response` event.
"""

import itertools
import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any, TypeAlias, TypeVar

from ...answers import Response, Usage
from ...errors import ConfigurationError, DeadlineError, JevError, NetworkError
from ...wire.failures import Reply, one_line, read_document
from .. import clock
from ..admission.gate import Gate
from ..admission.ledger import Reservation
from ..admission.retry import RETRIED, Retries, says_slow_down
from ..settings import SecretHeaders
from ..tracing import describe
from .state import Call
from .steps import ExchangeFailed, Flow, Send
from .waiting import Deadline, pass_gate

T = TypeVar("T")
Reader: TypeAlias = Callable[[Reply, dict[str, Any]], T]

_TIMER_SLACK = 0.005


class Request:
    """The attempts at one request. `tokens` is its counted size, where the budget or the pacer needs it."""

    def __init__(self, call: Call, deadline: Deadline, tokens: int = 0) -> None:
        self._call, self._client, self._settings = call, call.client, call.settings
        self._deadline, self._tokens = deadline, tokens
        self.emit = call.new_emitter()
        self._reservation = Reservation(call.model, 0, 0.0)
        self._last_error: JevError | None = None
        self._sent_at = 0.0

    def run(self, method: str, url: str, headers: dict[str, str], body: bytes, read: Reader[T]) -> Flow[T]:
        headers, pacer = SecretHeaders(self._settings.headers | headers), self._client.pacer
        send = Send(method, url, headers, body, 0.0)
        retries = Retries(self._settings.retry, pacer.successes)
        for number in itertools.count(1):
            held: list[Gate] = []
            succeeded = False
            try:
                yield from self._queue(held)
                try:
                    result = yield from self._attempt(number, send, read)
                except RETRIED as error:
                    wait = self._wait_after(error, retries)
                    name, status = type(error).__name__, error.status
                else:
                    succeeded = True
                    pacer.accepted(self._sent_at)
                    return result
            finally:
                for gate in held:
                    gate.leave(succeeded=succeeded)
            self.emit("retry", attempt=number, seconds=wait, error=name, status=status)
            headers["x-typesafe-retry-count"] = str(number)
            yield from self._call.pause(wait)
        raise AssertionError

    def settle(self, usage: Usage) -> None:
        """For the reader to call as soon as it knows what a reply was billed."""
        self._client.ledger.settle(self._reservation, usage)
        self._call.add_usage(usage)

    def _queue(self, held: list[Gate]) -> Flow[None]:
        queues = self._call.queues
        if self._price_is_unknown():
            yield from self._enter(queues.pricing, held)
            if not self._price_is_unknown():
                held.pop().leave()
        yield from self._enter(queues.slots, held)
        if self._client.pacer.active(clock.now()):
            yield from self._enter(queues.pacing, held)
            yield from self._wait_for_turn()
            held.pop().leave()

    def _wait_for_turn(self) -> Flow[None]:
        while not self._call.fatal_error:
            if not (wait := self._client.pacer.admit(start := clock.now(), self._tokens)):
                return
            if wait > self._deadline.remaining_in_queue():
                raise self._out_of_time()
            yield from self._call.pause(wait)
            self._deadline.queued_since(start)
        raise self._call.fatal_error  # This request would meet it too, after a long wait.

    def _enter(self, gate: Gate, held: list[Gate]) -> Flow[None]:
        if not (yield from pass_gate(gate, self._deadline)):
            raise self._out_of_time()
        held.append(gate)

    def _price_is_unknown(self) -> bool:
        return (
            self._settings.learns_price
            and self._tokens > 0
            and not self._client.ledger.has_seen_price(self._call.model)
        )

    def _attempt(self, number: int, send: Send, read: Reader[T]) -> Flow[T]:
        call, ledger = self._call, self._client.ledger
        self._client.require_open()
        self._sent_at = clock.now()
        if (remaining := self._deadline.remaining()) <= 0:
            raise self._out_of_time()
        allowed = min(remaining, self._settings.retry.attempt_timeout or math.inf)
        self._reservation = ledger.reserve(call.model, self._tokens, call.provider.price)
        self.emit("attempt", attempt=number)
        ending: dict[str, Any] = {"error": "Cancelled"}
        with call.trace.request(number) if call.trace else nullcontext() as span:
            try:
                try:
                    reply: Reply = yield Send(send.method, send.url, send.headers, send.body, allowed)
                except ExchangeFailed as failure:
                    if failure.unsent:
                        ledger.release(self._reservation)
                    raise self._explained(failure) from None
                if reply.status >= 300:
                    ledger.release(self._reservation)
                result = read(reply, read_document(reply, self._settings.secrets, call.provider))
                ending = {"status": reply.status}
                if isinstance(result, Response):
                    ending.update(model=result.model, request_id=result.request_id, usage=result.usage)
                return result
            except JevError as error:
                ending = {name: getattr(error, name) for name in ("status", "request_id", "usage")}
                ending["error"] = type(error).__name__
                if error.fatal:
                    call.fatal_error = error
                raise
            finally:
                self.emit("response", attempt=number, seconds=clock.now() - self._sent_at, **ending)
                if span:
                    describe(span, **ending)

    def _explained(self, failure: ExchangeFailed) -> JevError:
        import ssl

        if failure.timed_out and self._deadline.remaining() < _TIMER_SLACK:
            return self._out_of_time()
        if failure.timed_out:
            return DeadlineError("An attempt got no whole reply in time. Raise attempt_timeout in retry.")
        host = self._settings.host
        said = one_line(str(failure.root), self._settings.secrets).rstrip(".") or type(failure.root).__name__
        if isinstance(failure.root, ssl.SSLCertVerificationError):
            return ConfigurationError(f"The server's certificate is not trusted: {said}. Set verify.")
        if not failure.at_proxy:
            return NetworkError(
                f"The connection to {host} failed: {said}. Check the network and the base URL."
            )
        # The message is the proxy's status line.
        if said.startswith("407"):
            return ConfigurationError(f"The proxy wants credentials ({said}). Put them in HTTPS_PROXY.")
        lasting = said.startswith("4") and not said.startswith(("408", "429"))
        return (ConfigurationError if lasting else NetworkError)(
            f"The proxy did not connect to {host}: {said}. Check HTTPS_PROXY and NO_PROXY."
        )

    def _wait_after(self, error: JevError, retries: Retries) -> float:
        """Seconds until the next attempt. Raises `error` if there should be none."""
        pacer, wait = self._client.pacer, retries.wait_after(error)
        if says_slow_down(error):
            pacer.throttled(self._sent_at, clock.now(), wait)
        if not retries.take(error, pacer.successes) or wait >= self._deadline.remaining():
            raise error
        self._last_error = error
        return wait

    def _out_of_time(self) -> DeadlineError:
        return self._deadline.error(self._last_error)
