"""A first-come, first-served limit on how many flows are inside, for threads and tasks alike."""

import time
from collections import OrderedDict
from collections.abc import Callable

from ..flows.steps import Flow, Signal, Wait
from ..locks import COUNTERS_LOCK


class Gate:
    """Admits `first` at once. Each success while others wait admits one more, up to `most`.

    Starting low bounds what a burst wastes before the first 429 comes back. An idle gate starts low again.
    """

    def __init__(self, new_signal: Callable[[], Signal], first: int = 1, most: int = 1) -> None:
        self._new_signal = new_signal
        self._first, self._most, self._width = first, most, first
        self._inside = 0
        self._waiting: OrderedDict[Signal, None] = OrderedDict()

    def enter(self, deadline: float) -> Flow[bool]:
        """False if the deadline came first. After True, the caller must `leave`."""
        with COUNTERS_LOCK:
            if self._inside < self._width:
                self._inside += 1
                return True
            signal = self._new_signal()
            self._waiting[signal] = None
        try:
            yield Wait(deadline - time.monotonic(), signal)
        except BaseException:
            if self._admitted(signal):
                self.leave()
            raise
        return self._admitted(signal)

    def _admitted(self, signal: Signal) -> bool:
        with COUNTERS_LOCK:
            return self._waiting.pop(signal, True) is True

    def leave(self, *, succeeded: bool = False) -> None:
        with COUNTERS_LOCK:
            self._inside -= 1
            if succeeded and self._waiting:
                self._width = min(self._width + 1, self._most)
            while self._waiting and self._inside < self._width:
                self._inside += 1
                self._waiting.popitem(last=False)[0].set()
            if not self._inside:
                self._width = self._first
