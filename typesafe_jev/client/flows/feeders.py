"""Taking a batch's items from the caller's source.

The blocking client takes items on the reader's thread, because some sources, such as database cursors, work
on no other thread. The async client takes items in a task of its own. A timeout around a read then cancels
only the read, and not the caller's generator.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import Protocol

from ...errors import InvalidRequestError, JevError
from ...support.picking import UnusableItem
from .. import clock
from .items import Items
from .steps import END, Flow, Pull, Start, Wait
from .waiting import Condition

_SLOW_PULL = 0.005  # A source that takes more seconds than this to yield an item counts as slow.


class Intake(Protocol):
    """What a feeder needs from its batch."""

    taken: int
    """How many items the batch has taken, which is also the next item's position."""

    def wants_items(self) -> bool: ...

    def has_room(self) -> bool: ...

    def start(self, item: object) -> Flow[None]: ...

    def fail_unsent(self, position: int, error: JevError) -> None: ...

    def stop_for(self, error: BaseException) -> None: ...


class Feeder(ABC):
    works_alongside: bool
    """True if the feeder goes on taking items while the reader waits or does other work."""

    def __init__(self, batch: Intake, items: Items, changes: Condition) -> None:
        self._batch = batch
        self._items = items
        self._changes = changes
        self._source_is_slow = False
        self.source_ended = False
        self.taking: int | None = None
        """The position of the item that is being taken, if one is."""

    @abstractmethod
    def begin_read(self) -> Flow[None]:
        """Runs each time that the reader asks for a result."""

    @abstractmethod
    def needs_reader(self, *, has_result: bool) -> bool:
        """True if the reader should `take` an item before it gives a result or waits for one."""

    def take(self) -> Flow[None]:
        """Take one item from the source, and start its request.

        If Ctrl-C strikes here, `taking` stays set on purpose. The interrupt may have ended a generator or
        lost an item, so the next read must fail, and not carry on as if nothing were missing.
        """
        start = clock.now()
        self.taking = self._batch.taken
        try:
            item = yield Pull(self._items.iterator)
            # A source with a length is in memory. If it seems slow, another thread was only running
            # meanwhile.
            if self._items.total is None and clock.now() - start > _SLOW_PULL:
                self._source_is_slow = True
            if item is END:
                self.source_ended = True
            else:
                yield from self._batch.start(item)
        except UnusableItem as error:
            self._batch.fail_unsent(self._batch.taken, InvalidRequestError(str(error)))
        except Exception as error:
            self._batch.stop_for(error)
        self.taking = None


class InlineFeeder(Feeder):
    """Takes items on the reader's thread, between its reads."""

    works_alongside = False

    def begin_read(self) -> Flow[None]:
        if self.taking is not None:
            error = JevError("An interrupt came while an item was being taken.")
            self._batch.fail_unsent(self.taking, error)
            self.taking = None
        yield from ()

    def needs_reader(self, *, has_result: bool) -> bool:
        if has_result and self._source_is_slow:
            return False  # The result would have to wait for the source.
        return self._batch.wants_items() and self._batch.has_room()


class TaskFeeder(Feeder):
    """Takes items in a task of its own, from the first read on."""

    works_alongside = True
    _has_started = False

    def begin_read(self) -> Flow[None]:
        if not self._has_started:
            self._has_started = True
            yield Start(self._feed(), self._ended)

    def needs_reader(self, *, has_result: bool) -> bool:
        return False

    def _feed(self) -> Flow[None]:
        while self._batch.wants_items():
            if not self._batch.has_room():
                yield from self._changes.wait(self._changes.count)
                continue
            start = clock.now()
            yield from self.take()
            took = clock.now() - start
            if took > _SLOW_PULL and not isinstance(self._items.iterator, AsyncIterator):
                yield Wait(took / 10)  # A plain iterator holds up the event loop, so let the requests run.

    def _ended(self, outcome: BaseException | None) -> None:
        self.taking = None
        if outcome is not None:
            self._batch.stop_for(outcome)
        self._changes.announce()
