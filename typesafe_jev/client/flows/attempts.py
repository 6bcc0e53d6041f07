"""One attempt to get an answer from one host: queueing, sending, and learning from the reply.

An attempt passes up to three queues, always in this order:

1. *Pricing.* This applies only when the client has a budget and does not yet know the host's price. One
   request goes alone, and its reply shows the price.
2. *Pacing.* This applies when there is a rate limit to keep to. Only the request at the head of the queue
   works out when it may go. The others have no send time yet, so a change of rate affects all of them.
3. *Slots.* This limits how many requests are under way at once.

The attempt then reserves its cost, sends the request and reads the reply. Every attempt that is sent ends
with exactly one `response` event.

An attempt raises no `JevError`. It ends with a `result`, with an `error`, or with neither. With neither, it
has *stepped back*: it left the queues without being sent. That happens when its host becomes unavailable
while it waits, when its turn would come too late, or when it is told to `leave_queue`.

An attempt that `insists` steps back only when it is told to. Probes insist, and so do requests that have no
time to wait for a turn. Such an attempt ignores the rate that the client has learned, but still keeps to a
`rate_limit` that the user gave.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from ...answers import Response, Usage
from ...errors import (
    Advice,
    ConfigurationError,
    DeadlineError,
    JevError,
    NetworkError,
    RateLimitError,
    advised,
    with_reply,
)
from ...support.locks import COUNTERS_LOCK
from ...wire.failures import Reply, one_line, read_document, secrets_in_url
from .. import clock
from ..admission.health import State
from ..admission.ledger import Reservation
from ..admission.retry import Retries, is_about_host, lacks_model
from ..admission.semaphore import FairSemaphore, Signal, Ticket
from ..error_replies import redacted_reply
from ..events import logger
from ..secrets import without_frames
from ..tracing import describe
from .messages import Message, Written
from .state import Call, HostState
from .steps import ExchangeFailed, Flow, Send, Wait
from .waiting import Deadline

T = TypeVar("T")

TIMER_SLACK = 0.005
"""A timer may fire slightly early, so a deadline with fewer seconds left than this counts as passed."""
_UNOBSERVED = nullcontext()
_SECONDS_FOR_RETRIES = 8.0  # This covers all the backoffs of the default `RetryPolicy`.


@dataclass(eq=False, slots=True)
class Candidate(Generic[T]):
    """A host that one request may try, and how its attempts there have gone."""

    message: Message[T]
    host: HostState
    retries: Retries
    due: float
    """The time at which the next attempt at this host may go."""
    written: Written | None = None
    """The HTTP request. It is built by the first attempt, and reused by the retries."""
    sent: int = 0
    """How many attempts have been sent to this host."""
    error: JevError | None = None
    """The latest failure at this host."""
    was_hurried: bool = False
    """True once a backoff has been shortened to fit the deadline."""
    left_queue: bool = False
    """True once an attempt has left this host's queue, so that another host could be asked in time."""

    @property
    def is_untried(self) -> bool:
        return self.error is None and not self.left_queue


@dataclass(slots=True)
class RequestState:
    """What all the attempts at one request share."""

    call: Call
    emit: Callable[..., None]
    tokens: int = 0
    """The request's counted size, where the budget or a pacer needs it."""
    sent: int = 0
    """How many attempts have been sent, to all hosts together."""
    billed: Usage | None = None


def time_for_turn(deadline: Deadline, host: HostState) -> float:
    """Return the seconds that a request can afford to wait in the host's pacing queue."""
    spare = deadline.remaining_in_queue() - host.latencies.seconds_to_allow()
    if host.pacer.given_limit is None:
        # A learned rate may be wrong, so the request keeps some time for retries that skip the queue.
        spare -= min(deadline.seconds / 4, _SECONDS_FOR_RETRIES)
    return max(0.0, spare)


class Attempt(Ticket, Generic[T]):
    """One try at one host. The attempt is also its own ticket in the host's queues."""

    result: T | None = None
    error: JevError | None = None
    sent_at: float | None = None
    _is_billed = False
    _has_stalled = False
    _is_leaving = False
    _signal: Signal | None = None
    _number = 0
    _status = 0
    _reservation: Reservation

    def __init__(
        self, shared: RequestState, candidate: Candidate[T], deadline: Deadline, *, insists: bool = False
    ) -> None:
        self._shared = shared
        self._call = shared.call
        self._deadline = deadline
        self.candidate = candidate
        self.host = candidate.host
        self.insists = insists
        self.began_at = clock.now()
        self._queues = shared.call.queues.by_host[candidate.host.settings.position]

    def run(self) -> Flow[None]:
        try:
            try:
                if self.candidate.written is None:
                    self.candidate.written = yield from self.candidate.message.write()
                if (yield from self._queue()):
                    yield from self._exchange(self.candidate.written)
            except JevError as error:
                self.error = without_frames(error)
            if self.sent_at is not None:
                self._tell_health(self.sent_at, self.error)
            self._leave_queues()
        except BaseException:
            # Ctrl-C can also strike inside the `_leave_queues` above. That method is safe to repeat.
            self._leave_queues()
            raise

    def lose(self, winner: Usage, winners_price: float) -> None:
        """Estimate the bill of an attempt that was cancelled because another attempt was answered first."""
        if self.sent_at is None or self.error is not None:
            return
        price = self.candidate.message.target.provider.price
        cost = winner.cost if price == winners_price else winner.input_tokens * price
        self._bill(replace(winner, cost=cost), is_estimate=True)

    def leave_queue(self) -> None:
        """Tell the attempt to step back, unless it has been sent. Another thread or task calls this."""
        self.candidate.left_queue = True
        self._is_leaving = True
        if self._signal is not None:
            self._signal.set()

    def note_stall(self) -> None:
        """Count this attempt as a failure of its host, if it is still unanswered."""
        if self.sent_at is not None and self.error is None and self.result is None:
            self._tell_health(self.sent_at, DeadlineError("Its attempts stall."))

    # Queueing

    def _queue(self) -> Flow[bool]:
        """Pass the host's queues. Return False if the attempt steps back."""
        queues = self._queues
        health = self.host.health

        # A request that a budget covers has a count of tokens. To reserve its cost, the price must be known.
        if self._shared.tokens and self._price_is_unknown():
            if signal := queues.pricing.enter(self):
                yield from self._wait_in_line(queues.pricing, signal)
            if self._is_leaving:
                return False
            if not self._price_is_unknown():  # The request ahead has learned the price meanwhile.
                queues.pricing.leave(self)

        has_given_limit = self.host.pacer.given_limit is not None
        is_paced = has_given_limit or (health.rate is not None and not self.insists)
        if is_paced and (signal := queues.pacing.enter(self)):
            yield from self._wait_for(signal, self._time_for_turn())
            if not queues.pacing.holds(self):
                return self._step_back()

        if signal := queues.slots.enter(self):
            yield from self._wait_in_line(queues.slots, signal)
        if self._is_leaving:
            return False
        if is_paced:
            return (yield from self._wait_for_turn())
        # During the wait for a slot, the host may have become unavailable, or the client may have learned its
        # rate limit. The attempt then steps back, so that the request chooses a host and queues afresh.
        has_learned_limit = bool(health.rate)
        return self.insists or (health.available and not has_learned_limit)

    def _wait_for_turn(self) -> Flow[bool]:
        """At the head of the pacing queue, wait for the pacer. Return False if the attempt steps back."""
        call = self._call
        pacer = self.host.pacer
        health = self.host.health
        while self.insists or health.available:
            if self._is_leaving:
                break
            call.stop.check()  # After a fatal error, there is no point in waiting for a turn.
            start = clock.now()
            seen = call.queues.changes.count
            wait = pacer.take_turn(start, pacer.gap(self._shared.tokens, health.rate))
            if wait == 0:
                self._queues.pacing.leave(self)
                return True
            if wait > self._time_for_turn():
                break
            if pacer.given_limit:
                # A wait for the user's own `rate_limit` does not count towards `give_up_after`.
                call.stop.excuse_until(start + wait, start)
            yield from call.pause(wait, seen)
            self._deadline.queued_since(start)
        return self._step_back()

    def _time_for_turn(self) -> float:
        if self.insists:
            return self._deadline.remaining_in_queue()
        return time_for_turn(self._deadline, self.host)

    def _step_back(self) -> bool:
        """Return False, which means that the attempt steps back.

        An attempt that insists may step back only if it was told to leave. Otherwise it stopped waiting
        because its time ran out, so this raises `DeadlineError`.
        """
        if self.insists and not self._is_leaving:
            raise self._out_of_time()
        return False

    def _wait_in_line(self, queue: FairSemaphore, signal: Signal) -> Flow[None]:
        yield from self._wait_for(signal, self._deadline.remaining_in_queue())
        if not (queue.holds(self) or self._is_leaving):
            raise self._out_of_time()

    def _wait_for(self, signal: Signal, seconds: float) -> Flow[None]:
        start = clock.now()
        # `leave_queue` may run at any moment. It sets `_is_leaving`, and then fires `_signal` if it finds
        # one. Here the signal is stored first and the flag is read second, so one side always sees the other.
        self._signal = signal
        if not self._is_leaving:
            yield Wait(seconds, signal)
        self._deadline.queued_since(start)

    def _leave_queues(self) -> None:
        pricing, pacing, slots = self._queues
        slots.leave(self, succeeded=self.result is not None)
        if self._shared.tokens:
            pricing.leave(self)
        if pacing.ticket_count:
            pacing.leave(self)

    def _price_is_unknown(self) -> bool:
        return (
            self._call.settings.budget is not None
            and self.host.settings.may_charge_more
            and not self._call.client.ledger.has_seen_price(self._priced_as())
        )

    def _priced_as(self) -> str:
        """Return the name under which the ledger keeps this model's price at this host."""
        return f"{self.host.settings.position} {self.candidate.message.target.model}"

    # Sending

    def _exchange(self, written: Written) -> Flow[None]:
        call = self._call
        message = self.candidate.message
        host = self.host.settings
        ledger = call.client.ledger
        provider = message.target.provider
        call.client.require_open()
        remaining = self._deadline.remaining()
        if remaining <= 0:
            raise self._out_of_time()
        allowed = min(remaining, call.settings.retry.attempt_timeout or math.inf)
        self._reservation = ledger.reserve(self._priced_as(), self._shared.tokens, provider.price)
        headers = written.headers
        if self.candidate.sent:
            headers = headers | {"x-typesafe-retry-count": str(self.candidate.sent)}
        with COUNTERS_LOCK:
            self.candidate.sent += 1
            self._shared.sent += 1
            self._number = self._shared.sent
            self.sent_at = clock.now()
            self.host.health.sent(self.sent_at)
        with self._observed(self.sent_at) if call.is_observed() else _UNOBSERVED:
            try:
                reply: Reply = yield Send(host, written.method, written.url, headers, written.body, allowed)
            except ExchangeFailed as failure:
                if failure.unsent:
                    ledger.release(self._reservation)
                raise self._explained(failure) from None
            if reply.status >= 300:  # A request that was refused is not billed.
                ledger.release(self._reservation)
            self._status = reply.status
            try:
                document = read_document(reply, host.secrets.reveal(), provider, written.url)
                self.result = message.read(reply, document, self._bill)
            except JevError as error:
                with_reply(error, redacted_reply(reply, host.secrets.reveal() + secrets_in_url(written.url)))
                raise

    @contextmanager
    def _observed(self, sent_at: float) -> Iterator[None]:
        """Emit the `attempt` and `response` events around an exchange, and give the exchange its span."""
        trace = self._call.trace
        target = self.candidate.message.target
        emit = partial(self._shared.emit, attempt=self._number, host=self.host.settings.name)
        emit("attempt", model=target.model or None)
        ending: dict[str, Any] = {"error": "Cancelled"}
        traced = trace.request(self._number, target.provider.name, target.model) if trace else _UNOBSERVED
        with traced as span:
            try:
                yield
                ending = {"status": self._status}
                if isinstance(self.result, Response):
                    ending["model"] = self.result.model
                    ending["request_id"] = self.result.request_id
                    ending["usage"] = self.result.usage
            except JevError as error:
                ending = {"status": error.status, "request_id": error.request_id, "usage": error.usage}
                ending["error"] = type(error).__name__
                raise
            finally:
                fields = {"model": target.model or None} | ending
                emit("response", seconds=clock.now() - sent_at, **fields)
                if span:
                    describe(span, **ending)

    def _bill(self, usage: Usage, *, is_estimate: bool = False) -> None:
        with COUNTERS_LOCK:
            # An attempt that lost a race has been billed by estimate, but it may still read its own reply.
            if self._is_billed:
                return
            self._is_billed = True
            if is_estimate:
                self._call.client.ledger.add_estimate(usage)
            else:
                self._call.client.ledger.settle(self._reservation, usage)
            self._call.add_usage(usage)
            earlier = self._shared.billed
            self._shared.billed = usage if earlier is None else earlier + usage

    def _explained(self, failure: ExchangeFailed) -> JevError:
        """Turn the failure of a connection into an error that tells the user what to do."""
        if failure.timed_out and self._deadline.remaining() < TIMER_SLACK:
            return self._out_of_time()
        if failure.timed_out:
            advice = Advice("attempt_timeout", "Raise attempt_timeout in retry.")
            return advised(DeadlineError("An attempt got no whole reply in time."), advice)
        host = self.host.settings
        detail = one_line(str(failure.root), host.secrets.reveal()).rstrip(".") or type(failure.root).__name__
        if failure.untrusted:
            error = ConfigurationError(f"The server's certificate is not trusted: {detail}.")
            return advised(error, Advice("verify", "Set verify."))
        if not failure.at_proxy:
            return NetworkError(
                f"The connection to {host.authority} failed: {detail}. Check the network and the base URL."
            )

        # The detail is the proxy's status line, such as "403 Forbidden".
        if detail.startswith("407"):
            return ConfigurationError(f"The proxy wants credentials ({detail}). Put them in HTTPS_PROXY.")
        is_permanent = detail.startswith("4") and not detail.startswith(("408", "429"))
        error_class = ConfigurationError if is_permanent else NetworkError
        return error_class(
            f"The proxy did not connect to {host.authority}: {detail}. Check HTTPS_PROXY and NO_PROXY."
        )

    def _out_of_time(self) -> DeadlineError:
        return self._deadline.error(self.candidate.error or self.host.health.cause)

    # Learning

    def _tell_health(self, sent_at: float, error: JevError | None) -> None:
        health = self.host.health
        now = clock.now()
        was_available = health.available
        if error is None:
            health.answered(sent_at, now)
            self.host.latencies.add(now - sent_at)
        elif self._counts_against_host(error):
            # Remember a stall, so that it is not counted a second time when the attempt times out.
            self._has_stalled = isinstance(error, DeadlineError)
            health.failed(error, sent_at, now)
        if state := health.take_change():
            # The cause is a separate argument, so that the `jev` command can reword the advice in it.
            name = self.host.settings.name
            logger.warning("%s is %s. %s%s", name, state.value, self._reason(state, now), health.cause or "")
        if not (was_available and health.available):
            self._call.queues.changes.announce()

    def _counts_against_host(self, error: JevError) -> bool:
        if self._call.client.closed:
            return False
        if isinstance(error, DeadlineError):
            return not self._has_stalled  # A stall counts once, although the attempt later times out.
        if lacks_model(error):
            # Marking the host as unavailable helps only if its calls can go to a fallback.
            return len(self._call.hosts) > 1
        return is_about_host(error)

    def _reason(self, state: State, now: float) -> str:
        """Return what the log says about a change of state, before any error that caused the change."""
        health = self.host.health
        pause = health.pause_left(now)
        error_states_the_wait = isinstance(health.cause, RateLimitError) and bool(health.cause.retry_after)
        if pause and not error_states_the_wait:
            return f"It asks for a wait of {pause:.0f} s. "
        if health.cause:
            return ""
        if state is State.LIMITED:
            return f"Requests are paced at about {health.rate or 0:.0f} a second."
        return "Calls go to it as usual."
