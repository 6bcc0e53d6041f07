"""The ways in which a flow waits: against a deadline, and on a condition that other flows announce."""

import math
from collections.abc import Callable

from ...errors import Advice, DeadlineError, JevError, advised, quoting
from ...support.locks import COUNTERS_LOCK
from .. import clock
from ..admission.semaphore import Signal
from .steps import Flow, Wait


class Deadline:
    """When a request must be over. If `patient`, time in the client's own queues does not count."""

    def __init__(self, seconds: float, *, patient: bool = False) -> None:
        self.seconds = seconds
        self.is_patient = patient
        self._at = clock.now() + seconds

    def remaining(self) -> float:
        return self._at - clock.now()

    def remaining_in_queue(self) -> float:
        return math.inf if self.is_patient else self.remaining()

    def queued_since(self, start: float) -> None:
        if self.is_patient:
            self._at += clock.now() - start

    def restart_at(self, moment: float) -> None:
        """Give the request its whole time again, from that moment."""
        self._at = moment + self.seconds

    def error(self, earlier: JevError | None = None) -> DeadlineError:
        problem = f"The call could not finish within its timeout of {self.seconds:.3g} s."
        if earlier is None:
            return advised(DeadlineError(problem), Advice("timeout", "Raise timeout to wait longer."))
        error = quoting(DeadlineError(f"{problem} The last attempt gave:"), earlier)
        if earlier.retry_after is not None:
            error.retry_after = earlier.retry_after
        return error


class Condition:
    """Wakes flows when something has changed. It carries nothing, so a cancelled waiter loses nothing.

    Read `count`, look at what you are waiting for, then `wait` with that count: a change in between is
    not missed.
    """

    def __init__(self, new_signal: Callable[[], Signal]) -> None:
        self.count = 0
        self._new_signal = new_signal
        self._waiting: set[Signal] = set()

    def announce(self) -> None:
        with COUNTERS_LOCK:
            self.count += 1
            for signal in self._waiting.copy():  # Each waiter removes its own, so Ctrl-C here loses none.
                signal.set()

    def wait(self, seen: int, seconds: float = math.inf) -> Flow[None]:
        with COUNTERS_LOCK:
            if self.count != seen:
                return
            signal = self._new_signal()
            self._waiting.add(signal)
        try:
            yield Wait(seconds, signal)
        finally:
            with COUNTERS_LOCK:
                self._waiting.discard(signal)
