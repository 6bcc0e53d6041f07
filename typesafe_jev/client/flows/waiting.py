"""What a flow needs in order to wait: a deadline, and a condition that other flows announce."""

import math
from collections.abc import Callable

from ...errors import Advice, DeadlineError, JevError, advised, quoting
from ...support.locks import COUNTERS_LOCK
from .. import clock
from ..admission.semaphore import Signal
from .steps import Flow, Wait


class Deadline:
    """The time by which a request must be over.

    A *patient* deadline does not count the time that the request spends in the client's own queues. The items
    of a batch have patient deadlines, so that a long queue never fails an item.
    """

    def __init__(self, seconds: float, *, patient: bool = False) -> None:
        self.seconds = seconds
        self.is_patient = patient
        self._at = clock.now() + seconds

    def remaining(self) -> float:
        return self._at - clock.now()

    def remaining_in_queue(self) -> float:
        """Return how long the request may wait in one of the client's own queues."""
        return math.inf if self.is_patient else self.remaining()

    def queued_since(self, start: float) -> None:
        """Record a wait in a queue that began at `start`. A patient deadline is extended by that long."""
        if self.is_patient:
            self._at += clock.now() - start

    def restart_at(self, moment: float) -> None:
        """Give the request its whole time again, counted from `moment`."""
        self._at = moment + self.seconds

    def error(self, earlier: JevError | None = None) -> DeadlineError:
        """Return the error for running out of time. It quotes the `earlier` failure, if there was one."""
        problem = f"The call could not finish within its timeout of {self.seconds:.3g} s."
        if earlier is None:
            return advised(DeadlineError(problem), Advice("timeout", "Raise timeout to wait longer."))
        error = quoting(DeadlineError(f"{problem} The last attempt gave:"), earlier)
        if earlier.retry_after is not None:
            error.retry_after = earlier.retry_after
        return error


class Condition:
    """Wakes waiting flows when something has changed.

    A wake-up holds no data: the flow looks at the shared state for itself. So nothing is lost when a waiting
    flow is cancelled.

    To wait, first read `count`, then look at the shared state, and then call `wait` with the count that you
    read. If a change was announced in between, `wait` returns at once.
    """

    def __init__(self, new_signal: Callable[[], Signal]) -> None:
        self.count = 0
        self._new_signal = new_signal
        self._waiting: set[Signal] = set()

    def announce(self) -> None:
        with COUNTERS_LOCK:
            self.count += 1
            # The set is not emptied here. Each waiter removes its own signal, so Ctrl-C cannot lose one.
            for signal in self._waiting.copy():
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
