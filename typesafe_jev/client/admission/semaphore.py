"""A first-come, first-served limit on how many requests are inside, for threads and tasks alike.

A caller makes a `Ticket` before it enters, and leaves with the same ticket whether or not it got in. A caller
that leaves hands its place to the first in line before waking it, so a newcomer can never overtake.

Ctrl-C can strike between any two lines here, and would leave a counter wrong for good. So the semaphore keeps
sets of tickets instead. `leave` may be called again, and then finishes whatever an interrupt left half done.
"""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

from ...support.locks import COUNTERS_LOCK


class Signal(Protocol):
    """What a thread or a task waits on. Setting it twice does no harm."""

    def set(self) -> object: ...


class Ticket:
    """One caller's identity. The same ticket may be used at several semaphores."""


class FairSemaphore:
    """A semaphore that grows. It starts with `first` places, and can grow to `most`.

    It gains one place each time that a request succeeds while others are waiting. Starting low limits how
    many requests a burst wastes before the first 429 comes back. When the semaphore is idle, it shrinks back
    to `first`.
    """

    def __init__(self, new_signal: Callable[[], Signal], first: int = 1, most: int = 1) -> None:
        self._new_signal = new_signal
        self._first = first
        self._most = most
        self._width = first
        self._inside: set[Ticket] = set()
        self._line: OrderedDict[Ticket, Signal] = OrderedDict()

    @property
    def ticket_count(self) -> int:
        """How many are inside or in line."""
        return len(self._inside) + len(self._line)

    def enter(self, ticket: Ticket) -> Signal | None:
        """Return None if the caller is now inside. Otherwise return a signal that is set when it gets in."""
        with COUNTERS_LOCK:
            if len(self._inside) < self._width and not self._line:
                self._inside.add(ticket)
                return None
            signal = self._line[ticket] = self._new_signal()
            return signal

    def holds(self, ticket: Ticket) -> bool:
        return ticket in self._inside

    def leave(self, ticket: Ticket, *, succeeded: bool = False) -> None:
        """Give up a place inside or in line, if the ticket has one."""
        with COUNTERS_LOCK:
            self._line.pop(ticket, None)
            self._inside.discard(ticket)
            if succeeded and self._line:
                self._width = min(self._width + 1, self._most)
            self._admit_from_line()
            if not self._inside:
                self._width = self._first

    def _admit_from_line(self) -> None:
        while self._line:
            ticket, signal = next(iter(self._line.items()))
            # A ticket is both inside and in line if an interrupt struck while it was being admitted.
            if len(self._inside) >= self._width and ticket not in self._inside:
                return
            self._inside.add(ticket)
            signal.set()
            del self._line[ticket]
