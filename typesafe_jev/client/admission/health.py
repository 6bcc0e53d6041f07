"""Judging from a host's replies whether it is healthy, limited or down.

A host starts as *healthy*. A stray failure leaves it healthy, and only the call that failed waits.

A host is *limited* in either of two cases:

- Its refusals follow the client's rate, which `LearnedRate` detects. Requests are then paced.
- It asks for a wait of 5 seconds or more, or it sends nothing but 429 for 2 seconds. It is then unavailable.

A host is *down*, and so unavailable, if it refuses the account (its key, its credit or its region), or if it
does nothing but fail for a while.

An *unavailable* host gets only *probes*: ordinary requests that are let through one at a time. Any answer
makes the host available again.

Replies come back out of order, so each is judged by when its request was *sent*. A failure is ignored if a
request that was sent later has been answered. An answer is ignored if its request was sent before the host
began to fail.
"""

import math
from enum import Enum

from ...errors import (
    AuthenticationError,
    CreditError,
    DeadlineError,
    JevError,
    OverloadedError,
    RegionError,
    reworded,
    with_reply,
)
from ...support.locks import COUNTERS_LOCK
from .pacing import LearnedRate
from .retry import says_slow_down

_REFUSED_ACCOUNT = (AuthenticationError, CreditError, RegionError)
_LONG_WAIT = 5.0  # A `Retry-After` of this many seconds makes the host unavailable at once.

# A host becomes unavailable after `_FAILURES` failures in a row that span at least `_FAILING_SECONDS`. After
# `_VERY_MANY_FAILURES` in a row, it becomes unavailable however quickly they came.
_FAILURES = 5
_FAILING_SECONDS = 0.5
_VERY_MANY_FAILURES = 20
# A run of 429s must span longer, since a limit that is counted by the second can refuse most of a second.
_LIMITED_SECONDS = 2.0

_LONGEST_PROBE_GAP = 15.0


class State(Enum):
    HEALTHY = "healthy"
    LIMITED = "limited"
    DOWN = "down"


def _points_to_a_limit(error: JevError) -> bool:
    """Return True if the error suggests that this client is sending too fast.

    A 529 does not. It is about everyone's traffic, so sending less would not end it.
    """
    return says_slow_down(error) and not isinstance(error, OverloadedError)


class Health:
    """One host's record, shared by all of a client's threads and tasks."""

    def __init__(self) -> None:
        self.cause: JevError | None = None
        """The latest failure while the host is unavailable, and None while it is available."""
        self.available = True
        self.is_stalling = False
        """True if the latest failure was a stall, and nothing has been answered since."""
        self.answers = 0
        """How many requests the host has answered."""
        self._learned = LearnedRate()
        self._reported = State.HEALTHY
        self._failures = 0
        """How many requests have failed in a row."""
        self._failing_since = self._last_failure = -math.inf
        self._unavailable_since = self._last_probe = self._paused_until = -math.inf

    @property
    def rate(self) -> float | None:
        """The requests a second to keep to, if refusals have pointed to one."""
        return self._learned.rate

    @property
    def state(self) -> State:
        if self.cause is not None:
            return State.LIMITED if _points_to_a_limit(self.cause) else State.DOWN
        return State.LIMITED if self._learned.confirmed else State.HEALTHY

    def take_change(self) -> State | None:
        """Return the state if it has changed since the last call, so that each change is logged once."""
        if self.state is self._reported:
            return None
        with COUNTERS_LOCK:
            state = self.state
            if state is self._reported:  # Another thread has just taken this change.
                return None
            self._reported = state
            return state

    # What happened

    def sent(self, now: float) -> None:
        with COUNTERS_LOCK:
            if self.available:
                self._learned.sent(now)

    def answered(self, sent_at: float, now: float) -> None:
        with COUNTERS_LOCK:
            self.answers += 1
            self._learned.answered(sent_at)
            if not self._failures or sent_at < self._failing_since:
                return
            if self.state is State.DOWN:
                self._learned.drop()
            elif not self.available:
                self._learned.resume(now)
            self.available = True
            self.cause = None
            self.is_stalling = False
            self._failures = 0
            self._paused_until = -math.inf

    def failed(self, error: JevError, sent_at: float, now: float) -> None:
        """Record an error that the host caused. A stall is given as a `DeadlineError`."""
        with COUNTERS_LOCK:
            if _points_to_a_limit(error):
                self._learned.refused(sent_at, now)
            if sent_at < self._learned.latest_answered:
                return
            if not self._failures:
                self._failing_since = sent_at
            self._failures += 1
            self.is_stalling = isinstance(error, DeadlineError)
            self._last_failure = max(self._last_failure, sent_at)
            if says_slow_down(error) and (error.retry_after or 0) >= _LONG_WAIT:
                self._paused_until = now + (error.retry_after or 0)
            if self.available:
                if not self._makes_unavailable(error, now):
                    return
                self._failing_since = sent_at
                self._unavailable_since = self._last_probe = now
            # The error itself will be raised, and its traceback would keep the request alive. So keep a copy.
            # Other callers get this copy, so it omits the reply, which may repeat a private state.
            self.cause = with_reply(reworded(error, str(error)), None)
            self.available = False

    def _makes_unavailable(self, error: JevError, now: float) -> bool:
        if isinstance(error, _REFUSED_ACCOUNT) or self.pause_left(now):
            return True
        if _points_to_a_limit(error):  # A burst brings many 429s at once, which pacing deals with.
            return self._failures >= _FAILURES and now - self._failing_since >= _LIMITED_SECONDS
        if self._failures >= _VERY_MANY_FAILURES:
            return True
        return self._failures >= _FAILURES and now - self._failing_since >= _FAILING_SECONDS

    # While the host is unavailable

    def pause_left(self, now: float) -> float:
        """Return the seconds that remain of a long wait that the host asked for."""
        return max(0.0, self._paused_until - now)

    def failed_since(self, moment: float) -> bool:
        """True if a request that was sent at that moment, or later, has failed."""
        return self._last_failure >= moment

    @property
    def growing_gap(self) -> float:
        """The seconds to leave between two probes.

        It is the time from the start of the outage to the last probe, so it doubles with each probe. A short
        outage is then noticed to be over quickly, and a long one costs few requests.
        """
        return min(self._last_probe - self._unavailable_since, _LONGEST_PROBE_GAP)

    def take_probe(self, now: float, gap: float) -> float:
        """Try to become the next probe, which may go `gap` seconds after the last.

        Return 0 if the caller is now the probe. Otherwise return the seconds that are left to wait.
        """
        with COUNTERS_LOCK:
            wait = self._last_probe + gap - now
            if wait > 0:
                return wait
            self._last_probe = now
            return 0.0
