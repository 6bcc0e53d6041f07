"""Asking another host, or the same host again, while an attempt is still under way.

A slow attempt is never ended to make room for the next one, because its host may only be busy with a large
request. The next attempt runs beside it, and the first answer wins. There are two reasons to start another
attempt.

*Failover.* Each attempt gets a *share* of the time that its request has left: a half with one fallback, and a
third with two. (`Latencies.share` has the exceptions.) An attempt that has used up its share has *stalled*,
which counts against its host at once. When every attempt under way has stalled, the next host is asked. An
attempt may also use up its share while it is still in the client's own queue. It has cost nothing yet, so it
leaves the queue.

*Hedging.* With `hedge=True`, the first attempt gets one hedged request as soon as it is slower than usual.
`HedgeAllowance` limits how often this happens. It does not limit failover.

The race runs in a `Group`, so any attempts that are still under way when it ends are cancelled.
"""

import math
from collections import deque
from functools import partial
from typing import Generic, Protocol, TypeVar

from ...answers import Response
from ...errors import JevError
from .. import clock
from .attempts import Attempt, Candidate
from .state import Call
from .steps import Flow, Start
from .waiting import Condition, Deadline

T = TypeVar("T")

# The race has to poll, because two changes are never announced to it: that the allowance has room for a
# hedged request, and that another call has found a host stalling.
_SHORT_POLL_SECONDS = 0.05
_LONG_POLL_SECONDS = 0.25


class HostChooser(Protocol[T]):
    """What a race needs from its `Request`, which counts each host's retries."""

    def alternatives_to(self, attempt: Attempt[T]) -> list[Candidate[T]]:
        """The other hosts that could take over from this attempt."""

    def failover_among(self, candidates: list[Candidate[T]]) -> Attempt[T] | None:
        """An attempt at one of these hosts, if one may go now."""

    def hedge_for(self, slow: Attempt[T]) -> Attempt[T] | None:
        """A hedged request for a slow attempt, if one may go now."""

    def after_failure(self, attempt: Attempt[T]) -> None:
        """Plan what follows an attempt that ended with no answer. Raises if the request must end."""


class Race(Generic[T]):
    def __init__(self, call: Call, deadline: Deadline, chooser: HostChooser[T]) -> None:
        self._call = call
        self._deadline = deadline
        self._chooser = chooser
        self._changes = Condition(call.queues.new_signal)
        self._attempts: list[Attempt[T]] = []
        self._running: list[Attempt[T]] = []
        self._ended: deque[tuple[Attempt[T], BaseException | None]] = deque()
        """Attempts report here from their own threads or tasks."""
        self._final_error: JevError | None = None
        """Once this is set, no more attempts are started. Those under way may still be answered."""

    def run(self, first: Attempt[T]) -> Flow[None]:
        """Run until an attempt is answered, or until no attempt is under way."""
        hedge_delay = math.inf
        if self._call.settings.hedge:
            self._call.client.hedges.earn()
            hedge_delay = first.host.latencies.hedge_delay(self._deadline.remaining())
        yield from self._start(first)
        while True:
            seen = self._changes.count
            if self._take_outcomes():
                return
            wait = math.inf
            if self._final_error is None and not self._is_answered():
                until_failover = yield from self._fail_over()
                until_hedge = yield from self._hedge(first, hedge_delay)
                wait = min(until_failover, until_hedge)
            yield from self._changes.wait(seen, wait)

    def settle(self) -> Attempt[T] | None:
        """Return the attempt that was answered, if any, and bill the others.

        Call this after the other attempts have been cancelled.
        """
        winner = next((attempt for attempt in self._attempts if attempt.result is not None), None)
        if winner is None:
            if self._final_error is not None:
                raise self._final_error
            return None
        # An attempt that started earlier than the winner, and still has no answer, has stalled.
        for overtaken in self._attempts[: self._attempts.index(winner)]:
            overtaken.note_stall()
        if isinstance(winner.result, Response):
            price = winner.candidate.message.target.provider.price
            for attempt in self._attempts:
                if attempt is not winner:
                    attempt.lose(winner.result.usage, price)
        return winner

    def _start(self, attempt: Attempt[T]) -> Flow[None]:
        self._attempts.append(attempt)
        self._running.append(attempt)
        yield Start(attempt.run(), partial(self._report, attempt))

    def _report(self, attempt: Attempt[T], crash: BaseException | None) -> None:
        self._ended.append((attempt, crash))
        self._changes.announce()

    def _take_outcomes(self) -> bool:
        """Deal with the attempts that have ended. Return True if the race is over."""
        while self._ended:
            attempt, crash = self._ended.popleft()
            if attempt.result is not None:
                return True
            if self._is_answered():
                continue  # The winner is about to report.
            if crash is not None:
                raise crash
            self._running.remove(attempt)
            # An attempt and its hedged request at one host count as one try, which ends with the later one.
            if not self._is_running_at(attempt.candidate):
                try:
                    self._chooser.after_failure(attempt)
                except JevError as error:
                    self._final_error = error
        return not self._running

    def _is_answered(self) -> bool:
        return any(attempt.result is not None for attempt in self._attempts)

    def _is_running_at(self, candidate: Candidate[T]) -> bool:
        return any(attempt.candidate is candidate for attempt in self._running)

    # Failover

    def _fail_over(self) -> Flow[float]:
        """Ask the next host if it is time to. Return the seconds until it is worth checking again."""
        alternatives = self._chooser.alternatives_to(self._running[-1])
        idle = [candidate for candidate in alternatives if not self._is_running_at(candidate)]
        if not idle:
            return math.inf
        wait = max([self._watch(attempt, idle) for attempt in self._running])
        if wait > 0:
            return min(wait, _LONG_POLL_SECONDS)
        try:
            attempt = self._chooser.failover_among(idle)
        except JevError as error:
            self._final_error = error
            return math.inf
        if attempt is not None:
            yield from self._start(attempt)
        return _SHORT_POLL_SECONDS

    def _watch(self, attempt: Attempt[T], idle: list[Candidate[T]]) -> float:
        """Return the seconds until the attempt will have stalled, and act if it has stalled already.

        `idle` is the hosts that could take over and that have no attempt under way.
        """
        if attempt.sent_at is None:
            if self._should_leave_queue(attempt, idle):
                attempt.leave_queue()
            # The attempt may be sent at any moment, so look again before its share could be over.
            waited = clock.now() - attempt.began_at
            return max(self._share(attempt, idle, waited) - waited, _SHORT_POLL_SECONDS)
        elapsed = clock.now() - attempt.sent_at
        wait = self._share(attempt, idle, elapsed) - elapsed
        # A host that is only slow must stay available while there is no other to take its calls.
        if wait <= 0 and any(candidate.host.health.available for candidate in idle):
            attempt.note_stall()
        return wait

    def _should_leave_queue(self, attempt: Attempt[T], idle: list[Candidate[T]]) -> bool:
        if not any(candidate.is_untried and candidate.host.health.available for candidate in idle):
            return False
        health = attempt.host.health
        if not (health.available or attempt.insists):
            return True
        if self._deadline.is_patient and not health.is_stalling:
            return False  # An item of a batch loses none of its time in the queue.
        elapsed = clock.now() - attempt.began_at
        return elapsed >= self._share(attempt, idle, elapsed)

    def _share(self, attempt: Attempt[T], idle: list[Candidate[T]], elapsed: float) -> float:
        """Return the seconds that an attempt has to itself before the next host is asked.

        The share is taken from the time that the request had left when the attempt began, `elapsed` seconds
        ago.
        """
        # A batch must not give up while a healthy fallback is still to be asked.
        until_giving_up = self._call.stop.seconds_left(clock.now())
        remaining = min(self._deadline.remaining(), until_giving_up) + elapsed
        latencies = attempt.host.latencies
        hosts = 1 + len(idle)
        if attempt.host.health.is_stalling:
            return latencies.share_after_a_stall(remaining, hosts, idle[0].host.latencies)
        return latencies.share(remaining, hosts)

    # Hedging

    def _hedge(self, first: Attempt[T], delay: float) -> Flow[float]:
        """Send the hedged request if it is time to. Return the seconds until it is worth checking again."""
        if len(self._attempts) > 1 or self._final_error is not None:
            return math.inf
        if first.sent_at is None:
            return delay  # Time in our own queue does not count as slow.
        wait = first.sent_at + delay - clock.now()
        if wait > 0:
            return wait
        if hedged := self._chooser.hedge_for(first):
            yield from self._start(hedged)
        return _SHORT_POLL_SECONDS
