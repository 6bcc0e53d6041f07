"""What `stream_many` gives."""

from collections.abc import AsyncIterator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from ..answers import Response
from .flows.batches import Batch

if TYPE_CHECKING:
    from .runtime.tasks import TaskDriver
    from .runtime.threads import ThreadDriver

Result_co = TypeVar("Result_co", covariant=True)


class _Unread:
    _batch: Batch

    @property
    def responses(self) -> dict[Any, Response[Any]]:
        """The answers that arrived and were not given, by key or else by position. It can still be read
        after the `with` block, however that was left."""
        return self._batch.responses


class Stream(_Unread, Iterator[Result_co]):
    """The results of `JevClient.stream_many`, in order.

    Example:
        ```python
        with jev.stream_many(tickets, Triage) as results:
            first = next(results)
        also_paid_for = results.responses
        ```
    """

    def __init__(self, _batch: Batch, _driver: "ThreadDriver") -> None:
        self._batch, self._driver = _batch, _driver

    def __next__(self) -> Result_co:
        if (slot := self._driver.run(self._batch.next())) is None:
            raise StopIteration
        result: Result_co = self._batch.result_of(slot)
        slot.given = True  # Python raises Ctrl-C at calls and loops, and none follows this.
        return result


class AsyncStream(_Unread, AsyncIterator[Result_co]):
    """The results of `AsyncJevClient.stream_many`, in order. A read that is cancelled can be repeated."""

    def __init__(self, _batch: Batch, _driver: "TaskDriver") -> None:
        self._batch, self._driver = _batch, _driver

    async def __anext__(self) -> Result_co:
        if (slot := await self._driver.run(self._batch.next())) is None:
            raise StopAsyncIteration
        result: Result_co = self._batch.result_of(slot)
        slot.given = True
        return result
