"""When a batch or a split stops sending: at a fatal error, or after too long with no answer."""

import math

from ...errors import Advice, DeadlineError, JevError, advised, detailed, reworded
from ...support.locks import COUNTERS_LOCK


class Stop:
    """Holds a call's fatal error, and measures how long the call has gone without an answer.

    That clock runs only while a request is waiting, so a slow source or a slow reader is not counted.
    """

    def __init__(self, give_up_after: float | None = None) -> None:
        self.give_up_after = give_up_after
        self.error: JevError | None = None
        """The fatal error, once there is one."""
        self.last_failure: JevError | None = None
        """The latest error that a host caused since the last answer."""
        self._waiting = 0
        self._silent_seconds = self._counted_until = 0.0

    def request_began(self, now: float) -> None:
        with COUNTERS_LOCK:
            self._count(now)
            self._waiting += 1

    def request_ended(self, now: float, *, heard: bool) -> None:
        """Record that a request is over.

        `heard` is True if a host answered it, or rejected it for its content. Either shows that a host works.
        """
        with COUNTERS_LOCK:
            self._count(now)
            self._waiting -= 1
            if heard:
                self._silent_seconds = 0.0
                self.last_failure = None

    def excuse_until(self, moment: float, now: float) -> None:
        """Stop the clock until `moment`, for a wait that the user's own `rate_limit` causes.

        The clock keeps running if a host is failing as well.
        """
        if self.last_failure is None:
            with COUNTERS_LOCK:
                self._count(now)
                self._counted_until = max(self._counted_until, moment)

    def seconds_left(self, now: float) -> float:
        """The seconds until it is time to give up."""
        if self.give_up_after is None:
            return math.inf
        with COUNTERS_LOCK:
            self._count(now)
            return self.give_up_after - self._silent_seconds

    def give_up(self) -> JevError:
        """Return the fatal error. If there is none yet, make one of the same class as the latest failure."""
        if self.error is None:
            message = f"No answer came for {self.give_up_after:g} s, so nothing more is sent."
            cause = self.last_failure
            error = reworded(cause, f"{message} {cause}") if cause else DeadlineError(message)
            advised(error, Advice("give_up_after", "Raise give_up_after in retry to wait longer."))
            error.fatal = True
            self.error = error
        return self.error

    def check(self) -> None:
        """Raise a copy of the fatal error, if there is one. The copy has no usage, since nothing was sent."""
        if self.error is not None:
            raise detailed(reworded(self.error, str(self.error)), usage=None)

    def _count(self, now: float) -> None:
        """Bring the count of seconds without an answer up to `now`."""
        if now <= self._counted_until:
            return
        if self._waiting:
            self._silent_seconds += now - self._counted_until
        self._counted_until = now
