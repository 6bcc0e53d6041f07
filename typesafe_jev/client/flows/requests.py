"""Getting one request answered: which host to try next, when, and when to stop.

A request has a `Candidate` for each host, with that host's own retries. Each round takes the first candidate
that is due and whose host *welcomes* it: the host is available and its queue is short enough, or it is
unavailable and a probe is due. So after a failure the next host is tried at once, and a wait begins only when
none is left.

While an attempt is under way, `racing.py` watches it, and asks the next host if it stalls.

If no host welcomes it, the request must not fare worse than it would have with plain retries:

- At an available host it skips the pacing queue, where it would miss its deadline.
- At an unavailable host it waits for a probe. A probe that fails stands in for every attempt that was due by
  then, so the request runs through its retries on time, without sending them. If no probe has come when its
  time is nearly up, the request is sent as the probe.
- If the host asked for a long wait, a request that has the time sits it out, and probes are rarer.
"""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from ...errors import DeadlineError, JevError, RateLimitError, reworded
from .. import clock
from ..admission.retry import RETRIED, Retries, is_about_host
from .attempts import TIMER_SLACK, Attempt, Candidate, RequestState, time_for_turn
from .messages import Message
from .racing import Race
from .state import Call
from .steps import Flow, Group
from .waiting import Deadline

T = TypeVar("T")

_SHORTEST_GAP_WITH_A_FALLBACK = 1.0
_GAP_IN_A_LONG_WAIT = 60.0
_GAP_AT_A_FULL_LIMIT = 0.5
_LONGEST_UNWATCHED = 1.0  # A host's recovery does not wake a call on another event loop, so it polls.


class _SendNow:
    """Send the attempt out of turn."""


class _TurnAway(NamedTuple):
    """Count the attempt as failed without sending it, because a probe has failed since it became due."""

    cause: JevError


class _AwaitProbe(NamedTuple):
    """Send the attempt as the next probe if one is due. Otherwise wait, and decide again."""

    cause: JevError
    gap: float
    """The seconds that must have passed since the last probe."""
    longest_wait: float
    is_in_pause: bool = False
    """True if the request is sitting out a long wait that the host asked for."""


_Decision: TypeAlias = _SendNow | _TurnAway | _AwaitProbe


class Request(Generic[T]):
    answered_by: Message[T] | None = None

    def __init__(self, call: Call, deadline: Deadline, messages: Sequence[Message[T]]) -> None:
        self._call, self._deadline = call, deadline
        self.shared = RequestState(call, call.new_emitter())
        now, policy = clock.now(), call.settings.retry
        self._all_candidates = [
            Candidate(one, one.target.host, Retries(policy, one.target.host.health.answers), now)
            for one in messages
        ]
        self._candidates = self._all_candidates
        """The hosts that may still be tried."""
        self._request_error: JevError | None = None
        """A failure that is the request's own, such as a 422, and that another host would not mend."""
        self._was_sent = False
        """Whether the latest failure came from an attempt that was sent."""
        self.failed_at: str | None = None

    def run(self) -> Flow[T]:
        stop = self._call.stop
        if stop.give_up_after:
            stop.request_began(clock.now())
        try:
            return (yield from self._until_answered())
        except JevError as error:
            if error.fatal and stop.error is None:
                stop.error = error
            if not self._was_sent:
                name = type(error).__name__
                self.shared.emit("unsent", error=name, status=error.status, host=self.failed_at)
            raise
        finally:
            if stop.give_up_after:
                heard = self.answered_by is not None or self._request_error is not None
                stop.request_ended(clock.now(), heard=heard)

    def _until_answered(self) -> Flow[T]:
        while True:
            attempt = yield from self._next_attempt()
            if self._call.settings.hedge or self.alternatives_to(attempt):
                race = Race(self._call, self._deadline, self)
                yield Group(race.run(attempt))
                attempt = race.settle() or attempt
            else:
                # Nothing could run beside it, so it needs no thread or task of its own.
                yield from attempt.run()
                if attempt.result is None:
                    self.after_failure(attempt)
            if attempt.result is not None:
                self.answered_by = attempt.candidate.message
                return attempt.result

    # Choosing a host

    def _next_attempt(self) -> Flow[Attempt[T]]:
        call = self._call
        while self._candidates:
            now, seen = clock.now(), call.queues.changes.count
            self._require_may_send(now)
            for candidate in _untried_first(self._candidates):
                if candidate.due <= now and (attempt := self._if_welcome(candidate, now)):
                    return attempt
            due = [candidate for candidate in self._candidates if candidate.due <= now]
            waits = [candidate.due - now for candidate in self._candidates if candidate.due > now]
            # A host with a long queue is a better chance than one that is unavailable.
            for candidate in sorted(due, key=lambda candidate: not candidate.host.health.available):
                match self._decide_without_welcome(candidate, now):
                    case _SendNow():
                        return Attempt(self.shared, candidate, self._deadline, insists=True)
                    case _TurnAway(cause):
                        self._note_outage(cause)
                        self._turn_away(candidate, cause, now)
                        waits.append(0.0)
                    case _AwaitProbe(cause, gap, longest_wait, is_in_pause):
                        self._note_outage(cause)
                        if is_in_pause:
                            candidate.due = now  # So probes that fail during the pause cost it no retries.
                        until_probe = candidate.host.health.take_probe(now, gap)
                        if not until_probe:
                            return Attempt(self.shared, candidate, self._deadline, insists=True)
                        waits.append(min(until_probe, longest_wait, _LONGEST_UNWATCHED))
            if (wait := min(waits)) > 0:
                yield from call.pause(wait, seen)
                if due:
                    self._deadline.queued_since(now)
        raise self._final_error()

    def _require_may_send(self, now: float) -> None:
        call = self._call
        call.client.require_open()
        if call.stop.give_up_after and call.stop.seconds_left(now) <= 0:
            call.stop.give_up()
            call.stop.check()
        if call.client.lasting_stop:
            call.stop.check()

    def _if_welcome(self, candidate: Candidate[T], now: float) -> Attempt[T] | None:
        health = candidate.host.health
        if health.available:
            if self._turn_comes_in_time(candidate, now):
                return Attempt(self.shared, candidate, self._deadline)
            return None
        if not any(other.host.health.available for other in self._candidates):
            return None
        until_probe = health.take_probe(now, max(health.growing_gap, _SHORTEST_GAP_WITH_A_FALLBACK))
        if until_probe:
            return None
        return Attempt(self.shared, candidate, self._deadline, insists=True)

    def _turn_comes_in_time(self, candidate: Candidate[T], now: float) -> bool:
        host = candidate.host
        if host.health.rate is None and host.pacer.known is None:
            return True
        ahead = self._call.queues.by_host[host.settings.position].pacing.crowd
        wait = host.pacer.wait(now) + ahead * host.pacer.gap(self.shared.tokens, host.health.rate)
        willing = time_for_turn(self._deadline, host)
        if ahead and not willing:  # Even with no gap between turns, it would step back at once.
            return False
        if any(other.host.health.available for other in self._candidates if other is not candidate):
            return wait <= willing / 2  # The rest is for that other host.
        return wait <= willing

    def _decide_without_welcome(self, candidate: Candidate[T], now: float) -> _Decision:
        """What to do about an attempt that is due at a host which does not welcome it. Changes nothing."""
        health = candidate.host.health
        cause = health.cause
        if not isinstance(cause, RETRIED):
            # The host is available. Or nobody retries its error, so sending adds no load.
            return _SendNow()
        pause = health.pause_left(now)
        spare = self._deadline.remaining_in_queue() - candidate.host.latencies.enough()
        if 0 < pause <= spare:
            # A batch's item can sit out any pause, but may fail if it is itself refused with a long one.
            gap = health.growing_gap if pause < self._deadline.remaining() else _GAP_IN_A_LONG_WAIT
            return _AwaitProbe(cause, gap, longest_wait=pause, is_in_pause=True)
        if self._outwaits(cause):
            return _AwaitProbe(cause, min(health.growing_gap, _GAP_AT_A_FULL_LIMIT), longest_wait=spare)
        if health.failed_since(candidate.due):
            return _TurnAway(cause)
        if spare <= 0:
            return _AwaitProbe(
                cause, gap=0.0, longest_wait=spare
            )  # Its time is nearly up, so it is the probe.
        gap = min(health.growing_gap, self._call.settings.retry.backoff_initial)
        return _AwaitProbe(cause, gap, longest_wait=spare)

    def _note_outage(self, cause: JevError) -> None:
        """End here if the call has stopped. Otherwise keep the cause, in case the call gives up."""
        self._call.stop.check()
        self._call.stop.last_failure = cause

    def _turn_away(self, candidate: Candidate[T], cause: JevError, now: float) -> None:
        """Count a probe's failure as the failure of the attempt that was due, which is not sent."""
        health = candidate.host.health
        error = reworded(
            cause, f"Not sent, as {candidate.host.settings.name} is {health.state.value}. {cause}"
        )
        error.request_id = None
        if pause := health.pause_left(now):
            error.retry_after, candidate.due = pause, now
        self._note_failure(candidate, error, was_sent=False)
        candidate.due += candidate.retries.wait_after(error, jitter=False)
        self._plan_retry(candidate, error, now, in_turn=False)

    # Beside an attempt that is under way

    def alternatives_to(self, attempt: Attempt[T]) -> list[Candidate[T]]:
        """A later host counts even if it is unavailable, as nothing else would find that it has recovered."""
        if len(self._all_candidates) == 1:
            return []
        position = attempt.host.settings.position
        return [
            other
            for other in self._candidates
            if other is not attempt.candidate
            and (other.host.health.available or other.host.settings.position > position)
        ]

    def failover_among(self, candidates: list[Candidate[T]]) -> Attempt[T] | None:
        now = clock.now()
        self._require_may_send(now)
        due = [candidate for candidate in _untried_first(candidates) if candidate.due <= now]
        for candidate in due:
            if candidate.host.health.available:
                insists = not self._turn_comes_in_time(candidate, now)
                return Attempt(self.shared, candidate, self._deadline, insists=insists)
        for candidate in due:
            if not candidate.host.health.take_probe(now, _SHORTEST_GAP_WITH_A_FALLBACK):
                return Attempt(self.shared, candidate, self._deadline, insists=True)
        return None

    def hedge_for(self, slow: Attempt[T]) -> Attempt[T] | None:
        later = self._candidates[self._candidates.index(slow.candidate) + 1 :]
        now = clock.now()
        ready = (other for other in later if other.due <= now and other.host.health.available)
        candidate = next(ready, slow.candidate)
        if not candidate.host.health.available:
            return None
        # Leaving a host that is unavailable is failing over, which no allowance limits.
        if not slow.host.health.available:
            return Attempt(self.shared, candidate, self._deadline)
        if slow.host.health.rate or candidate.host.health.rate or not self._call.client.hedges.take():
            return None
        return Attempt(self.shared, candidate, self._deadline)

    # After a failure

    def after_failure(self, attempt: Attempt[T]) -> None:
        candidate, error = attempt.candidate, attempt.error
        if error is None:
            # The attempt gave up its place in the queue unsent, so it may be tried again at once.
            candidate.due = clock.now()
            return
        self._note_failure(candidate, error, was_sent=attempt.sent_at is not None)
        if attempt.sent_at is None:
            self._call.stop.check()
        if isinstance(error, DeadlineError) and self._deadline.remaining() < TIMER_SLACK:
            raise error
        if not is_about_host(error):
            # No later host is tried. An earlier one, whose failure was temporary, may still take the request.
            self._request_error = error
            position = candidate.host.settings.position
            earlier = [other for other in self._candidates if other.host.settings.position < position]
            self._candidates = [one for one in earlier if one.host.health.available]
        elif attempt.sent_at is None:
            self._drop(candidate)  # Its turn there cannot come in time.
        else:
            now = clock.now()
            candidate.due = now + candidate.retries.wait_after(error)
            if self._outwaits(error):
                self._deadline.restart_at(candidate.due)
                self._report_retry(candidate, error, now)
            else:
                self._plan_retry(candidate, error, now, in_turn=not attempt.insists)

    def _outwaits(self, error: JevError) -> bool:
        """True if this is a 429 for an item of a batch, which costs it neither a retry nor any of its time.

        Other programs may be taking the whole limit for a while. What bounds the wait is the batch's `Stop`.
        """
        give_up_after = self._call.stop.give_up_after
        if not (isinstance(error, RateLimitError) and self._deadline.is_patient and give_up_after):
            return False
        return self._call.settings.retry.max_retries > 0 and (error.retry_after or 0) < give_up_after

    def _note_failure(self, candidate: Candidate[T], error: JevError, *, was_sent: bool) -> None:
        candidate.error, self._was_sent, self.failed_at = error, was_sent, candidate.host.settings.name
        if is_about_host(error):
            self._call.stop.last_failure = error

    def _plan_retry(self, candidate: Candidate[T], error: JevError, now: float, *, in_turn: bool) -> None:
        """Keep the host if it may be tried again when it is next due, and drop it if not."""
        answers = candidate.host.health.answers
        may_retry = isinstance(error, RETRIED) and candidate.retries.take(error, answers, in_turn=in_turn)
        if may_retry and error.retry_after is None and not self._has_time(candidate, now):
            self._hurry(candidate, now)
        if not (may_retry and self._has_time(candidate, now)):
            self._drop(candidate)
        self._report_retry(candidate, error, now)

    def _report_retry(self, candidate: Candidate[T], error: JevError, now: float) -> None:
        if self._candidates:
            wait = max(0.0, min(one.due for one in self._candidates) - now)
            details = {
                "error": type(error).__name__,
                "status": error.status,
                "host": candidate.host.settings.name,
            }
            self.shared.emit("retry", attempt=self.shared.sent or None, seconds=wait, **details)

    def _has_time(self, candidate: Candidate[T], now: float) -> bool:
        """False if the answer would come too late. It would still be paid for, and count to a limit."""
        return (
            max(0.0, candidate.due - now) + (candidate.host.latencies.fastest() or 0.0)
            < self._deadline.remaining()
        )

    def _hurry(self, candidate: Candidate[T], now: float) -> None:
        """Shortens our own backoff, once, so that a last attempt fits in."""
        host = candidate.host
        if candidate.was_hurried or (host.health.available and not host.health.answers):
            return
        wait = self._deadline.remaining() - host.latencies.enough()
        if not host.health.available:  # Early enough for a probe to stand in for it.
            wait -= self._call.settings.retry.backoff_initial
            if wait <= 0:
                return
        candidate.due, candidate.was_hurried = now + max(0.0, wait), True

    def _drop(self, candidate: Candidate[T]) -> None:
        self._candidates = [one for one in self._candidates if one is not candidate]

    def _final_error(self) -> JevError:
        """Prefer a temporary error to a fatal one, which would stop a batch that another host can finish."""
        errors = {
            candidate: candidate.error for candidate in self._all_candidates if candidate.error is not None
        }
        chosen = self._request_error or min(errors.values(), key=lambda error: error.fatal)
        for candidate, error in errors.items():
            if error is chosen:
                self.failed_at = candidate.host.settings.name
            else:
                chosen.add_note(f"At {candidate.host.settings.name}: {error}")
        return chosen


def _untried_first(candidates: list[Candidate[T]]) -> list[Candidate[T]]:
    """A host that has not failed this request comes before a retry, even one that is due."""
    if len(candidates) == 1:
        return candidates
    return sorted(candidates, key=lambda candidate: not candidate.is_untried)
