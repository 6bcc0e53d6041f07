"""The iterators that `stream_many` gives."""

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
        """The answers that have arrived but that you have not read yet, by key or else by position.

        This is still available after the `with` block, however the block was left.
        """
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
        self._batch = _batch
        self._driver = _driver

    def __next__(self) -> Result_co:
        slot = self._driver.run(self._batch.next())
        if slot is None:
            raise StopIteration
        result: Result_co = self._batch.result_of(slot)
        # Python raises Ctrl-C only at calls and loops. There is none between here and the return, so a result
        # cannot be marked as given and then lost.
        slot.given = True
        return result


class AsyncStream(_Unread, AsyncIterator[Result_co]):
    """The results of `AsyncJevClient.stream_many`, in order. A read that is cancelled can be repeated."""

    def __init__(self, _batch: Batch, _driver: "TaskDriver") -> None:
        self._batch = _batch
        self._driver = _driver

    async def __anext__(self) -> Result_co:
        slot = await self._driver.run(self._batch.next())
        if slot is None:
            raise StopAsyncIteration
        result: Result_co = self._batch.result_of(slot)
        slot.given = True
        return result
