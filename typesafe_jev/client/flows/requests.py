"""Getting one request answered: which host to try next, when to try it, and when to stop.

A request has one `Candidate` for each host, which holds that host's own count of retries. A candidate is
*due* when its backoff is over. A host that keeps failing becomes *unavailable* (see `admission/health.py`).
It is then sent only *probes*: ordinary requests that go one at a time, to find out whether it has recovered.

In each round, the request takes the first candidate that is due and whose host *welcomes* it. An available
host welcomes a request if its pacing queue is short enough. An unavailable host welcomes a request if it is
time for a probe and another host could take over. So after a failure the next host is tried at once, and the
request waits only when no host is left. While an attempt is under way, `racing.py` watches it, and asks the
next host if it stalls.

Sometimes no host welcomes the request. It must then fare no worse than it would with plain retries:

- If the host is available, the request skips the pacing queue, where it would miss its deadline.
- If the host is unavailable, the request waits for a probe to succeed. Suppose that the request's backoff is
  over, and another request then goes as a probe and fails. This request is charged one retry, as if it had
  been that probe. So it ends when its own retries would have ended, but the host is spared the traffic. If
  its time is nearly up and no probe has gone, the request is sent as the probe.
- If the host has asked for a long wait, and the request has the time, the request waits until that is over.
  Probes are rarer meanwhile.

"No worse than plain retries" is true on average, and not for every call. A request that is sent a little
later may be refused where it would have been answered, or the other way round.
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

# The gap between two probes, in seconds. With a fallback, no call depends on the probes, so they can be rare.
_SHORTEST_GAP_WITH_A_FALLBACK = 1.0
_GAP_IN_A_LONG_WAIT = 60.0
_GAP_WHILE_OTHERS_USE_THE_LIMIT = 0.5

# A host's recovery does not wake a call that runs on another event loop, so a waiting call polls this often.
_POLL_SECONDS = 1.0


class _SendNow:
    """Send the attempt at once, without waiting for its turn in the pacing queue or for a probe."""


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
    """Sends one request to as many hosts, and as many times, as it takes to get an answer."""

    answered_by: Message[T] | None = None
    """The message for the host that answered, once one has."""

    def __init__(self, call: Call, deadline: Deadline, messages: Sequence[Message[T]]) -> None:
        self._call = call
        self._deadline = deadline
        self.shared = RequestState(call, call.new_emitter())
        now = clock.now()
        self._all_candidates: list[Candidate[T]] = []
        for message in messages:
            host = message.target.host
            retries = Retries(call.settings.retry, host.health.answers)
            self._all_candidates.append(Candidate(message, host, retries, due=now))
        self._candidates = self._all_candidates
        """The hosts that may still be tried."""
        self._request_error: JevError | None = None
        """A failure that the request itself caused, such as a 422. Another host would not mend it."""
        self._was_sent = False
        """Whether the latest failure came from an attempt that was sent."""
        self.failed_at: str | None = None
        """The name of the host where the request last failed."""

    def run(self) -> Flow[T]:
        stop = self._call.stop
        if stop.give_up_after:
            stop.request_began(clock.now())
        try:
            return (yield from self._until_answered())
        except JevError as error:
            if error.fatal and stop.error is None:
                stop.error = error
            if not self._was_sent:  # An attempt that was sent has reported its own failure.
                name = type(error).__name__
                self.shared.emit("unsent", error=name, status=error.status, host=self.failed_at)
            raise
        finally:
            if stop.give_up_after:
                # An answer shows that a host works, and so does a rejection such as a 422. Either one
                # restarts the clock for giving up.
                heard = self.answered_by is not None or self._request_error is not None
                stop.request_ended(clock.now(), heard=heard)

    def _until_answered(self) -> Flow[T]:
        while True:
            attempt = yield from self._next_attempt()
            if self._call.settings.hedge or self.alternatives_to(attempt):
                race = Race(self._call, self._deadline, self)
                yield Group(race.run(attempt))
                # The race has called `after_failure` for each attempt that failed. If none was answered,
                # there is no winner, and the loop goes round again.
                winner = race.settle()
                if winner is not None:
                    attempt = winner
            else:
                # No other attempt could run beside this one, so it needs no thread or task of its own.
                yield from attempt.run()
                if attempt.result is None:
                    self.after_failure(attempt)
            if attempt.result is not None:
                self.answered_by = attempt.candidate.message
                return attempt.result

    # Choosing a host

    def _next_attempt(self) -> Flow[Attempt[T]]:
        """Wait until some host may be tried, and return an attempt at it. Raise if no host is left."""
        call = self._call
        while self._candidates:
            now = clock.now()
            seen = call.queues.changes.count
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
                        # An attempt that insists is sent whatever the state of its host.
                        return Attempt(self.shared, candidate, self._deadline, insists=True)
                    case _TurnAway(cause):
                        self._note_outage(cause)
                        self._turn_away(candidate, cause, now)
                        waits.append(0.0)  # The candidates have changed, so start the next round at once.
                    case _AwaitProbe(cause, gap, longest_wait, is_in_pause):
                        self._note_outage(cause)
                        if is_in_pause:
                            # `_decide_without_welcome` charges a retry for a probe that was sent after `due`
                            # and failed. A pause must cost no retries, so `due` is moved up in each round.
                            candidate.due = now
                        until_probe = candidate.host.health.take_probe(now, gap)
                        if until_probe == 0:  # This request is the probe.
                            return Attempt(self.shared, candidate, self._deadline, insists=True)
                        waits.append(min(until_probe, longest_wait, _POLL_SECONDS))
            wait = min(waits)
            if wait > 0:
                yield from call.pause(wait, seen)
                if due:  # The request was held back by the client, and not by its own backoff.
                    self._deadline.queued_since(now)
        raise self._final_error()

    def _require_may_send(self, now: float) -> None:
        """Raise if the client is closed, the call has given up, or a fatal error has ended all calls."""
        call = self._call
        call.client.require_open()
        if call.stop.give_up_after and call.stop.seconds_left(now) <= 0:
            call.stop.give_up()  # This sets the fatal error, and `check` raises it.
            call.stop.check()
        if call.client.lasting_stop:
            # All of this client's calls share one `Stop`, so another call may have ended the run already.
            call.stop.check()

    def _if_welcome(self, candidate: Candidate[T], now: float) -> Attempt[T] | None:
        """Return an attempt if the candidate's host welcomes the request, and otherwise None."""
        health = candidate.host.health
        if health.available:
            if self._turn_comes_in_time(candidate, now):
                return Attempt(self.shared, candidate, self._deadline)
            return None
        if not any(other.host.health.available for other in self._candidates):
            return None  # With no host to fall back on, `_decide_without_welcome` times the probes.
        until_probe = health.take_probe(now, max(health.growing_gap, _SHORTEST_GAP_WITH_A_FALLBACK))
        if until_probe > 0:
            return None
        return Attempt(self.shared, candidate, self._deadline, insists=True)

    def _turn_comes_in_time(self, candidate: Candidate[T], now: float) -> bool:
        """Return True if the request can afford to wait for its turn in the host's pacing queue."""
        host = candidate.host
        if host.health.rate is None and host.pacer.given_limit is None:
            return True
        requests_ahead = self._call.queues.by_host[host.settings.position].pacing.ticket_count
        gap = host.pacer.gap(self.shared.tokens, host.health.rate)
        expected_wait = host.pacer.wait(now) + requests_ahead * gap
        longest_wait = time_for_turn(self._deadline, host)
        if requests_ahead > 0 and longest_wait == 0:
            # The request has no time to queue at all. It would join the queue and leave it, again and again.
            return False
        if any(other.host.health.available for other in self._candidates if other is not candidate):
            return expected_wait <= longest_wait / 2  # Half of the time is kept for that other host.
        return expected_wait <= longest_wait

    def _decide_without_welcome(self, candidate: Candidate[T], now: float) -> _Decision:
        """Decide what to do when a candidate is due, but its host does not welcome the request.

        This method changes no state.
        """
        health = candidate.host.health
        cause = health.cause
        if cause is None:
            # The host is available, but its pacing queue is too long for this request.
            return _SendNow()
        if not isinstance(cause, RETRIED):
            # An error such as a refused key is never retried, so there is no flood of retries to hold back.
            # Sending the request is harmless, and it gets the host's own reply.
            return _SendNow()

        pause = health.pause_left(now)
        # `spare` is how long the request can wait and still be answered in time. It is infinite for an item
        # of a batch, whose timeout stops while it waits.
        spare = self._deadline.remaining_in_queue() - candidate.host.latencies.seconds_to_allow()
        if 0 < pause <= spare:
            gap = health.growing_gap
            if pause >= self._deadline.remaining():
                # Only an item of a batch can outwait a pause that is longer than its timeout. An item that
                # goes as a probe during such a pause may fail for good, so probes are made rare.
                gap = _GAP_IN_A_LONG_WAIT
            return _AwaitProbe(cause, gap, longest_wait=pause, is_in_pause=True)
        if self._retries_for_free(cause):
            return _AwaitProbe(
                cause, min(health.growing_gap, _GAP_WHILE_OTHERS_USE_THE_LIMIT), longest_wait=spare
            )
        if health.failed_since(candidate.due):
            return _TurnAway(cause)
        if spare <= 0:
            # The request's time is nearly up. With no gap to wait for, it becomes the probe.
            return _AwaitProbe(cause, gap=0.0, longest_wait=spare)
        gap = min(health.growing_gap, self._call.settings.retry.backoff_initial)
        return _AwaitProbe(cause, gap, longest_wait=spare)

    def _note_outage(self, cause: JevError) -> None:
        """Raise if the call has stopped. Otherwise record the cause, for the error if the call gives up."""
        self._call.stop.check()
        self._call.stop.last_failure = cause

    def _turn_away(self, candidate: Candidate[T], cause: JevError, now: float) -> None:
        """Count a probe's failure as the failure of the attempt that was due, which is not sent."""
        health = candidate.host.health
        name = candidate.host.settings.name
        error = reworded(cause, f"Not sent, as {name} is {health.state.value}. {cause}")
        error.request_id = None  # That id was the probe's.
        if pause := health.pause_left(now):
            error.retry_after = pause
            candidate.due = now  # What is left of the pause is counted from now.
        self._note_failure(candidate, error, was_sent=False)
        # Keep to the schedule of plain retries: the backoff starts when the attempt would have been sent.
        # Jitter only spreads out requests that are sent, so it is not needed.
        candidate.due += candidate.retries.wait_after(error, jitter=False)
        self._plan_retry(candidate, error, now, in_turn=False)

    # What a `Race` asks while an attempt is under way

    def alternatives_to(self, attempt: Attempt[T]) -> list[Candidate[T]]:
        """Return the other hosts that could take over from this attempt.

        A fallback further down the list is included even if it is unavailable. Otherwise it would never be
        probed, and its recovery would go unnoticed.
        """
        if len(self._all_candidates) == 1:
            return []
        position = attempt.host.settings.position
        alternatives = []
        for other in self._candidates:
            if other is attempt.candidate:
                continue
            if other.host.health.available or other.host.settings.position > position:
                alternatives.append(other)
        return alternatives

    def failover_among(self, candidates: list[Candidate[T]]) -> Attempt[T] | None:
        """Return an attempt at the first of these hosts that is available, or else a probe, or else None."""
        now = clock.now()
        self._require_may_send(now)
        due = [candidate for candidate in _untried_first(candidates) if candidate.due <= now]
        for candidate in due:
            if candidate.host.health.available:
                insists = not self._turn_comes_in_time(candidate, now)
                return Attempt(self.shared, candidate, self._deadline, insists=insists)
        for candidate in due:
            until_probe = candidate.host.health.take_probe(now, _SHORTEST_GAP_WITH_A_FALLBACK)
            if until_probe == 0:
                return Attempt(self.shared, candidate, self._deadline, insists=True)
        return None

    def hedge_for(self, slow: Attempt[T]) -> Attempt[T] | None:
        """Return a hedged request for a slow attempt, if one may go now.

        It goes to the next fallback that is ready. If there is none, it goes to the same host again.
        """
        later = self._candidates[self._candidates.index(slow.candidate) + 1 :]
        now = clock.now()
        ready = (other for other in later if other.due <= now and other.host.health.available)
        candidate = next(ready, slow.candidate)
        if not candidate.host.health.available:
            return None
        # Moving away from an unavailable host is a failover, so the allowance for hedging does not apply.
        if not slow.host.health.available:
            return Attempt(self.shared, candidate, self._deadline)
        if slow.host.health.rate or candidate.host.health.rate:
            return None  # An extra request would make a rate limit worse.
        if not self._call.client.hedges.take():
            return None
        return Attempt(self.shared, candidate, self._deadline)

    # After a failure

    def after_failure(self, attempt: Attempt[T]) -> None:
        """Plan what follows an attempt that ended with no answer. Raise if the request must end."""
        candidate = attempt.candidate
        error = attempt.error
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
            # The request itself is at fault, so no further fallback is tried. A host higher up the list may
            # have other limits, so it keeps its retries if its own failure was temporary.
            self._request_error = error
            position = candidate.host.settings.position
            earlier = [other for other in self._candidates if other.host.settings.position < position]
            self._candidates = [other for other in earlier if other.host.health.available]
        elif attempt.sent_at is None:
            self._drop(candidate)  # The request could not get through this host's queues in time.
        else:
            now = clock.now()
            candidate.due = now + candidate.retries.wait_after(error)
            if self._retries_for_free(error):
                self._deadline.restart_at(candidate.due)
                self._report_retry(candidate, error, now)
            else:
                self._plan_retry(candidate, error, now, in_turn=not attempt.insists)

    def _retries_for_free(self, error: JevError) -> bool:
        """Return True if the error is a 429 and this request is an item of a batch.

        Such an item waits and tries again, without using up its retries or its timeout. Other programs may be
        taking the whole rate limit for a while. The batch's `give_up_after` still bounds the wait.
        """
        give_up_after = self._call.stop.give_up_after
        if not (isinstance(error, RateLimitError) and self._deadline.is_patient and give_up_after):
            return False
        return self._call.settings.retry.max_retries > 0 and (error.retry_after or 0) < give_up_after

    def _note_failure(self, candidate: Candidate[T], error: JevError, *, was_sent: bool) -> None:
        candidate.error = error
        self._was_sent = was_sent
        self.failed_at = candidate.host.settings.name
        if is_about_host(error):
            self._call.stop.last_failure = error

    def _plan_retry(self, candidate: Candidate[T], error: JevError, now: float, *, in_turn: bool) -> None:
        """Keep the candidate if it has a retry left, and time for it. Otherwise drop the candidate.

        `in_turn` is True if the attempt was sent in its turn, and did not skip the pacing queue. If a busy
        host refused such an attempt while it answered others, that was bad luck, and it costs no retry. The
        host's count of answers tells `Retries.take` whether others were answered.
        """
        answers = candidate.host.health.answers
        may_retry = isinstance(error, RETRIED) and candidate.retries.take(error, answers, in_turn=in_turn)
        if may_retry and error.retry_after is None and not self._has_time(candidate, now):
            self._hurry(candidate, now)
        if not (may_retry and self._has_time(candidate, now)):
            self._drop(candidate)
        self._report_retry(candidate, error, now)

    def _report_retry(self, candidate: Candidate[T], error: JevError, now: float) -> None:
        if self._candidates:
            next_due = min(other.due for other in self._candidates)
            wait = max(0.0, next_due - now)
            details = {
                "error": type(error).__name__,
                "status": error.status,
                "host": candidate.host.settings.name,
            }
            self.shared.emit("retry", attempt=self.shared.sent or None, seconds=wait, **details)

    def _has_time(self, candidate: Candidate[T], now: float) -> bool:
        """Return False if a retry's answer would come too late.

        Such a retry would still be billed, and would still count towards the host's rate limit.
        """
        backoff = max(0.0, candidate.due - now)
        latency = candidate.host.latencies.fastest() or 0.0
        return backoff + latency < self._deadline.remaining()

    def _hurry(self, candidate: Candidate[T], now: float) -> None:
        """Shorten the client's own backoff, so that one last attempt fits in before the deadline."""
        host = candidate.host
        if candidate.was_hurried:
            return
        if host.health.available and host.health.answers == 0:
            return  # The host has never answered, so nothing shows how long a last attempt would need.
        wait = self._deadline.remaining() - host.latencies.seconds_to_allow()
        if not host.health.available:
            # The attempt must be due early enough for the next probe to go before the deadline.
            wait -= self._call.settings.retry.backoff_initial
            if wait <= 0:
                return
        candidate.due = now + max(0.0, wait)
        candidate.was_hurried = True

    def _drop(self, candidate: Candidate[T]) -> None:
        self._candidates = [other for other in self._candidates if other is not candidate]

    def _final_error(self) -> JevError:
        """Choose the error to raise when no host is left. The other hosts' errors become its notes.

        A temporary error is preferred to a fatal one, which would stop a batch that another host can finish.
        """
        errors: dict[Candidate[T], JevError] = {}
        for candidate in self._all_candidates:
            if candidate.error is not None:
                errors[candidate] = candidate.error
        chosen = self._request_error or min(errors.values(), key=lambda error: error.fatal)
        for candidate, error in errors.items():
            if error is chosen:
                self.failed_at = candidate.host.settings.name
            else:
                chosen.add_note(f"At {candidate.host.settings.name}: {error}")
        return chosen


def _untried_first(candidates: list[Candidate[T]]) -> list[Candidate[T]]:
    """Put the hosts that have not failed this request first, ahead of any retry."""
    if len(candidates) == 1:
        return candidates
    return sorted(candidates, key=lambda candidate: not candidate.is_untried)
