"""A first-come, first-served limit on how many calls are inside, for threads and tasks alike.

A caller that cannot enter gets a signal and waits for it in its own way. Whoever leaves hands its place to
the first in line before setting that signal, so a newcomer can never overtake. A waiter may be admitted just
as it gives up, so it must always `stop_waiting`, which says whether it holds a place.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from ...locks import COUNTERS_LOCK


class Signal(Protocol):
    """A `threading.Event` or an `anyio.Event`."""

    def set(self) -> object: ...


class Gate:
    """Admits `first` at once. Each success while others wait admits one more, up to `most`.

    Starting low bounds what a burst wastes before the first 429 comes back. An idle gate starts low again.
    """

    def __init__(self, new_signal: Callable[[], Signal], first: int = 1, most: int = 1) -> None:
        self._new_signal = new_signal
        self._first, self._most, self._width = first, most, first
        self._inside = 0
        self._waiting: OrderedDict[Signal, None] = OrderedDict()

    def enter(self) -> Signal | None:
        """None if the caller is inside, and must `leave`. Otherwise the signal of its place in line."""
        with COUNTERS_LOCK:
            if self._inside < self._width:
                self._inside += 1
                return None
            signal = self._new_signal()
            self._waiting[signal] = None
            return signal

    def stop_waiting(self, signal: Signal) -> bool:
        """Step out of the line. True if the caller was admitted meanwhile, and must `leave`."""
        with COUNTERS_LOCK:
            admitted = signal not in self._waiting
            self._waiting.pop(signal, None)
            return admitted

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
