"""What a host's replies say about it: a stray refusal, a limit or an outage.

| State   | Entered on                                                  | Then                       |
|---------|-------------------------------------------------------------|----------------------------|
| Healthy | The start, or a probe's success. A stray refusal leaves it  | Only a refused call waits  |
| Limited | Refusals that follow our rate, which `LearnedRate` finds    | Requests are paced         |
|         | A long `Retry-After`, or nothing but 429 for a while        | The host is unavailable    |
| Down    | Nothing but other failures for a while; a refused account   | The host is unavailable    |

An *unavailable* host gets only *probes*: ordinary requests, let through one at a time. Any answer makes it
available again.

Replies come back out of order, so each is placed by when its request was *sent*. A failure from before the
latest success is ignored, and so is a success from before the host became unavailable.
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
)
from ...support.locks import COUNTERS_LOCK
from .pacing import LearnedRate
from .retry import says_slow_down

_REFUSED_ACCOUNT = (AuthenticationError, CreditError, RegionError)
_LONG_WAIT = 5.0
# A host is unavailable after so many failures in a row, over so many seconds, or after very many.
_FAILURES, _FAILING_SECONDS, _VERY_MANY_FAILURES = 5, 0.5, 20
_LIMITED_SECONDS = 2.0  # A limit that is counted by the second can refuse everything for most of one.
_LONGEST_PROBE_GAP = 15.0


class State(Enum):
    HEALTHY = "healthy"
    LIMITED = "limited"
    DOWN = "down"


def _points_to_a_limit(error: JevError) -> bool:
    """A 529 is no sign of a rate limit: it is about everyone's traffic, so sending less would not end it."""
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
        self._learned = LearnedRate()
        self._reported = State.HEALTHY
        self._failures = 0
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
        """The state, if it has changed since this was last asked. So one caller reports each change."""
        if self.state is self._reported:
            return None
        with COUNTERS_LOCK:
            earlier, self._reported = self._reported, self.state
            return None if self._reported is earlier else self._reported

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
            # A copy gathers no traceback, which would keep the request alive.
            self.cause = reworded(error, str(error))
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
        """What remains of a long wait that the host asked for."""
        return max(0.0, self._paused_until - now)

    def failed_since(self, moment: float) -> bool:
        """True if a request that was sent at that moment, or later, has failed."""
        return self._last_failure >= moment

    @property
    def growing_gap(self) -> float:
        """A gap between probes that doubles with each, so a blip is soon over and an outage costs little."""
        return min(self._last_probe - self._unavailable_since, _LONGEST_PROBE_GAP)

    def take_probe(self, now: float, gap: float) -> float:
        """Become the next probe and return 0, or return the seconds until `gap` has passed since the last."""
        with COUNTERS_LOCK:
            if (wait := self._last_probe + gap - now) > 0:
                return wait
            self._last_probe = now
            return 0.0
