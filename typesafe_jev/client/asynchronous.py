"""`AsyncJevClient`: signatures for the type checker around the shared flows."""

import os
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Hashable,
    Iterable,
    Mapping,
)
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

import anyio
import anyio.lowlevel

from ..answers import Model, Repeated, Response
from ..errors import JevError
from ..wire.request import AnswerT, KeyT, QuestionMap, Questions, SetT
from .base import BaseClient
from .flows import batches, calls, splits
from .flows.batches import Batch
from .flows.options import BatchOptions, CallOptions, SplitOptions
from .flows.pool import ConnectionPool
from .flows.steps import END, Flow
from .runtime.tasks import Connection, Driver, group_driver
from .settings import ClientOptions

if TYPE_CHECKING:
    import httpx

    from ..split.results import SplitResult

T = TypeVar("T")
PartT = TypeVar("PartT")

AsyncPool = ConnectionPool[Connection]


class AsyncJevClient(BaseClient):
    """`JevClient` for asyncio and trio. One client may serve several event loops, in turn or at once."""

    def __init__(
        self, *, transport: "httpx.AsyncBaseTransport | None" = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(options)
        self._transport = transport
        self._pools: dict[Hashable, tuple[AsyncPool, AsyncGenerator[None]]] = {}

    @overload
    async def ask(
        self, state: object, questions: type[SetT], **options: Unpack[CallOptions]
    ) -> Response[SetT]: ...
    @overload
    async def ask(
        self, state: object, questions: QuestionMap[KeyT, AnswerT], **options: Unpack[CallOptions]
    ) -> Response[Mapping[KeyT, AnswerT]]: ...
    async def ask(self, state: object, questions: Questions, **options: Unpack[CallOptions]) -> Response[Any]:
        """See `JevClient.ask`."""
        pool = await self._pool()
        return await Driver(pool).run(calls.single(self._state, pool, state, questions, **options))

    @overload
    async def ask_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: type[SetT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> list[Response[SetT]]: ...
    @overload
    async def ask_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> list[Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    async def ask_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: type[SetT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> list[Response[SetT] | JevError]: ...
    @overload
    async def ask_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> list[Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    async def ask_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: Questions,
        *,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> list[Any]:
        """See `JevClient.ask_many`."""
        return await self._run(batches.many, states, questions, return_errors, **options)

    @overload
    def stream_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: type[SetT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncIterator[Response[SetT]]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncIterator[Response[Mapping[KeyT, AnswerT]]]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: type[SetT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncIterator[Response[SetT] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncIterator[Response[Mapping[KeyT, AnswerT]] | JevError]]: ...
    def stream_many(
        self,
        states: Iterable[object] | AsyncIterable[object],
        questions: Questions,
        *,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractAsyncContextManager[AsyncIterator[Any]]:
        """See `JevClient.stream_many`."""
        return self._stream(states, questions, return_errors, **options)

    @overload
    async def ask_repeated(
        self, state: object, questions: type[SetT], *, times: int = 3, **options: Unpack[CallOptions]
    ) -> Repeated[SetT]: ...
    @overload
    async def ask_repeated(
        self,
        state: object,
        questions: QuestionMap[KeyT, AnswerT],
        *,
        times: int = 3,
        **options: Unpack[CallOptions],
    ) -> Repeated[Mapping[KeyT, AnswerT]]: ...
    async def ask_repeated(
        self, state: object, questions: Questions, *, times: int = 3, **options: Unpack[CallOptions]
    ) -> Repeated[Any]:
        """See `JevClient.ask_repeated`."""
        return await self._run(batches.repeated, state, questions, times, **options)

    @overload
    async def ask_split(
        self,
        source: PartT,
        questions: type[SetT] | Callable[[PartT], type[SetT]],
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
        return await self._run(splits.split, source, questions, state, **options)

    async def models(self, *, timeout: float | None = None) -> list[Model]:
        """See `JevClient.models`."""
        return await self._run(calls.list_models, self._state.settings.seconds(timeout))

    async def aclose(self) -> None:
        """Close the connections. Later calls raise `ConfigurationError`."""
        self._state.closed = True
        if current := self._pools.get(_this_loop()):
            await current[1].aclose()
        if self._transport is not None:
            await self._transport.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _pool(self) -> AsyncPool:
        self._state.require_open()
        if (loop := _this_loop()) not in self._pools:
            pool = AsyncPool(self._state.settings, self._new_connection, anyio.Event)
            self._pools[loop] = pool, self._lifetime(loop, pool)
            await anext(self._pools[loop][1])
        return self._pools[loop][0]

    async def _lifetime(self, loop: Hashable, pool: AsyncPool) -> AsyncGenerator[None]:
        """A loop finishes its open generators as it ends, which is the last chance to close its sockets."""
        try:
            yield
        finally:
            del self._pools[loop]
            for connection in pool.opened:
                await connection.aclose()

    def _new_connection(self) -> Connection:
        if self._transport is not None:
            from .http.given import GivenAsyncTransport

            return GivenAsyncTransport(self._transport)
        from .http.asynchronous import AsyncConnection

        return AsyncConnection(self._route)

    async def _run(self, flow: Callable[..., Flow[T]], *arguments: object, **options: object) -> T:
        pool = await self._pool()
        async with group_driver(pool) as driver:
            return await driver.run(flow(self._state, pool, *arguments, **options))

    @asynccontextmanager
    async def _stream(self, *arguments: Any, **options: Any) -> AsyncIterator[AsyncIterator[Any]]:
        pool = await self._pool()
        with Batch(self._state, pool, *arguments, **options) as batch:
            async with group_driver(pool) as driver:
                yield _Results(driver, batch)


class _Results(AsyncIterator[Any]):
    def __init__(self, driver: Driver, batch: Batch) -> None:
        self._driver, self._batch = driver, batch

    async def __anext__(self) -> Any:
        if (result := await self._driver.run(self._batch.next())) is END:
            raise StopAsyncIteration
        return result


def _this_loop() -> Hashable:
    return os.getpid(), anyio.lowlevel.current_token()
