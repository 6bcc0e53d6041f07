"""`AsyncJevClient`, the client for asyncio and trio.

The logic of each method is a flow, in `flows/`, which the blocking client shares. Most of this file is
overloads, which tell a type checker what each method returns.
"""

import asyncio
import os
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Hashable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack, overload

import anyio

from ..answers import Model, Repeated, Response
from ..errors import JevError
from ..support.locks import IMPORT_LOCK
from ..support.picking import StateOf
from ..wire.request import AnswerT, Decider, KeyT, QuestionMap, Questions, SetT, Typed
from .base import BaseClient, transports_of
from .flows import calls, repeats, splits
from .flows.batches import Batch
from .flows.feeders import TaskFeeder
from .flows.items import Items, QuestionsOrPolicy
from .flows.options import BatchOptions, CallOptions, RepeatOptions, SplitOptions, check_keywords
from .flows.state import Call, Queues
from .http.pool import AsyncExchanger, ConnectionPool
from .runtime.tasks import TaskDriver, current_loop
from .settings import ClientOptions
from .signatures import (
    AsyncSource,
    IdT,
    ItemT,
    Keyed,
    KeyedWithErrors,
    MappedQuestions,
    Ordered,
    OrderedWithErrors,
    PartT,
    SetQuestions,
)
from .streams import AsyncStream

if TYPE_CHECKING:
    import httpx

    from ..split.results import SplitResult


class _InLoop(NamedTuple):
    """The parts of a client that belong to one event loop."""

    queues: Queues
    pool: ConnectionPool[AsyncExchanger]
    lifetime: AsyncGenerator[None]


class AsyncJevClient(BaseClient):
    """`JevClient` for asyncio and trio. One client may serve several event loops, in turn or at once.

    Example:
        ```python
        async with AsyncJevClient() as jev:
            response = await jev.ask("The site is down.", Triage)
        ```
    """

    def __init__(
        self, *, transport: "httpx.AsyncBaseTransport | None" = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(options, transport, "handle_async_request")
        self._loops: dict[tuple[int, object], _InLoop] = {}
        """The state for each event loop that has used the client, by process id and loop."""

    @overload
    async def ask(
        self, state: object, questions: Typed[SetT] | Decider[SetT], **options: Unpack[CallOptions]
    ) -> Response[SetT]: ...
    @overload
    async def ask(
        self, state: object, questions: QuestionMap[KeyT, AnswerT], **options: Unpack[CallOptions]
    ) -> Response[Mapping[KeyT, AnswerT]]: ...
    async def ask(
        self, state: object, questions: Questions | Decider[Any], **options: Unpack[CallOptions]
    ) -> Response[Any]:
        """See `JevClient.ask`."""
        check_keywords("ask", options)
        call, driver = await self._begin("ask")
        return await driver.run(calls.single(call, state, questions, **options))

    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> list[Response[SetT]]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> list[Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> list[Response[SetT] | JevError]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> list[Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> dict[IdT, Response[SetT]]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> dict[IdT, Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> dict[IdT, Response[SetT] | JevError]: ...
    @overload
    async def ask_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> dict[IdT, Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    async def ask_many(
        self,
        states: object,
        questions: QuestionsOrPolicy,
        *,
        state: StateOf[Any] | None = None,
        key: Callable[[Any], Hashable] | None = None,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Any:
        """See `JevClient.ask_many`. The items may also come from an async iterable."""
        check_keywords("ask_many", options)
        items = Items(states, questions, state, key, prefer_async=True)
        return await self._collect("ask_many", items, return_errors, options)

    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> AbstractAsyncContextManager[AsyncStream[Response[SetT]]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> AbstractAsyncContextManager[AsyncStream[Response[Mapping[KeyT, AnswerT]]]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> AbstractAsyncContextManager[AsyncStream[Response[SetT] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> AbstractAsyncContextManager[AsyncStream[Response[Mapping[KeyT, AnswerT]] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> AbstractAsyncContextManager[AsyncStream[tuple[IdT, Response[SetT]]]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> AbstractAsyncContextManager[AsyncStream[tuple[IdT, Response[Mapping[KeyT, AnswerT]]]]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> AbstractAsyncContextManager[AsyncStream[tuple[IdT, Response[SetT] | JevError]]]: ...
    @overload
    def stream_many(
        self,
        states: AsyncSource[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> AbstractAsyncContextManager[
        AsyncStream[tuple[IdT, Response[Mapping[KeyT, AnswerT]] | JevError]]
    ]: ...
    def stream_many(
        self,
        states: object,
        questions: QuestionsOrPolicy,
        *,
        state: StateOf[Any] | None = None,
        key: Callable[[Any], Hashable] | None = None,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncStream[Any]]:
        """See `JevClient.stream_many`. The items may also come from an async iterable."""
        check_keywords("stream_many", options)
        return self._stream(Items(states, questions, state, key, prefer_async=True), return_errors, options)

    @overload
    async def ask_repeated(
        self, state: object, questions: Typed[SetT], *, times: int = 3, **options: Unpack[RepeatOptions]
    ) -> Repeated[SetT]: ...
    @overload
    async def ask_repeated(
        self,
        state: object,
        questions: QuestionMap[KeyT, AnswerT],
        *,
        times: int = 3,
        **options: Unpack[RepeatOptions],
    ) -> Repeated[Mapping[KeyT, AnswerT]]: ...
    async def ask_repeated(
        self, state: object, questions: Questions, *, times: int = 3, **options: Unpack[RepeatOptions]
    ) -> Repeated[Any]:
        """See `JevClient.ask_repeated`."""
        check_keywords("ask_repeated", options)
        items = repeats.copies(state, questions, times)
        uncached = BatchOptions(cached=False, split=False, merge=None, **options)
        responses = await self._collect("ask_repeated", items, False, uncached)
        return repeats.summary(responses, questions)

    @overload
    async def ask_split(
        self,
        source: PartT,
        questions: Typed[SetT] | Callable[[PartT], Typed[SetT]],
        *,
        state: Callable[[PartT], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[SetT, PartT]": ...
    @overload
    async def ask_split(
        self,
        source: PartT,
        questions: QuestionMap[KeyT, AnswerT] | Callable[[PartT], QuestionMap[KeyT, AnswerT]],
        *,
        state: Callable[[PartT], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[Mapping[KeyT, AnswerT], PartT]": ...
    async def ask_split(
        self,
        source: Any,
        questions: Any,
        *,
        state: Callable[[Any], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[Any, Any]":
        """See `JevClient.ask_split`."""
        check_keywords("ask_split", options)
        call, driver = await self._begin("ask_split")
        with splits.Split(call, source, questions, state, **options) as split:
            async with driver:
                return await driver.run(split.run())

    async def models(self, *, timeout: float | None = None) -> list[Model]:
        """See `JevClient.models`."""
        call, driver = await self._begin("models")
        return await driver.run(calls.list_models(call, timeout))

    async def aclose(self) -> None:
        """Close the connections. Calls under way in this loop, and later ones, raise `ConfigurationError`."""
        self.__client_state__.closed = True
        if in_loop := self._loops.get((os.getpid(), current_loop())):
            in_loop.queues.changes.announce()
            await in_loop.lifetime.aclose()
        self._forget_closed_loops()
        for transport in transports_of(self):
            await transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _begin(self, method: str) -> tuple[Call, TaskDriver]:
        """Return a new call, and a driver to run its flow."""
        self.__client_state__.require_open()
        loop_key = (os.getpid(), current_loop())
        in_loop = self._loops.get(loop_key)
        if in_loop is None:
            self._forget_closed_loops()
            with IMPORT_LOCK:
                anyio.Event()  # anyio imports its support for this kind of loop on first use.
            queues = Queues(self.__client_state__.settings, anyio.Event)
            pool = ConnectionPool(_new_connection)
            pool.prepare(self.__client_state__.settings)
            in_loop = _InLoop(queues, pool, self._lifetime(loop_key, pool))
            self._loops[loop_key] = in_loop
            await anext(in_loop.lifetime)
        return Call(self.__client_state__, in_loop.queues, method), TaskDriver(in_loop.pool)

    async def _lifetime(
        self, loop_key: tuple[int, object], pool: ConnectionPool[AsyncExchanger]
    ) -> AsyncGenerator[None]:
        """Close the pool's sockets when the event loop ends, even if the client was never closed.

        A loop has no hook for its end. But it does finalize every unfinished async generator, which runs the
        `finally` block here.
        """
        try:
            yield
        finally:
            self._loops.pop(loop_key, None)
            for connection in pool.opened:
                await connection.aclose()

    def _forget_closed_loops(self) -> None:
        """Drop the state of loops that have been closed, so that the garbage collector closes their sockets.

        This is for a bare `loop.close()`, which finalizes no generators and so never ends `_lifetime`.
        """
        for pid, loop in list(self._loops):
            if isinstance(loop, asyncio.AbstractEventLoop) and loop.is_closed():
                self._loops.pop((pid, loop), None)

    async def _collect(self, method: str, items: Items, return_errors: bool, options: BatchOptions) -> Any:
        call, driver = await self._begin(method)
        with Batch(call, items, return_errors, feeder=TaskFeeder, **options) as batch:
            async with driver:
                return await driver.run(batch.all())

    @asynccontextmanager
    async def _stream(
        self, items: Items, return_errors: bool, options: BatchOptions
    ) -> AsyncIterator[AsyncStream[Any]]:
        call, driver = await self._begin("stream_many")
        with Batch(call, items, return_errors, feeder=TaskFeeder, **options) as batch:
            async with driver:
                yield AsyncStream(batch, driver)


def _new_connection(has_transport: bool) -> AsyncExchanger:
    from .http.asynchronous import AsyncConnection, AsyncExchanges

    return AsyncExchanges() if has_transport else AsyncConnection()
