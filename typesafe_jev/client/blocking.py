"""`JevClient`: signatures for the type checker around the shared flows."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack, overload

from ..answers import Model, Repeated, Response
from ..errors import JevError
from ..wire.request import AnswerT, KeyT, QuestionMap, Questions, SetT
from .base import BaseClient
from .flows import batches, calls, splits
from .flows.batches import Batch
from .flows.options import BatchOptions, CallOptions, SplitOptions
from .flows.pool import ConnectionPool
from .flows.steps import END, Flow
from .locks import COUNTERS_LOCK
from .runtime.threads import Connection, Driver
from .settings import ClientOptions

if TYPE_CHECKING:
    import httpx

    from ..split.results import SplitResult

T = TypeVar("T")
PartT = TypeVar("PartT")


class JevClient(BaseClient):
    """A blocking client, safe to share between threads and to use after a fork.

    Args:
        transport: An httpx transport to use in place of the client's own connections. Closed with the client.
        options: See `ClientOptions`.
    """

    def __init__(
        self, *, transport: "httpx.BaseTransport | None" = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(options)
        self._transport = transport
        self._current: ConnectionPool[Connection] | None = None

    @overload
    def ask(self, state: object, questions: type[SetT], **options: Unpack[CallOptions]) -> Response[SetT]: ...
    @overload
    def ask(
        self, state: object, questions: QuestionMap[KeyT, AnswerT], **options: Unpack[CallOptions]
    ) -> Response[Mapping[KeyT, AnswerT]]: ...
    def ask(self, state: object, questions: Questions, **options: Unpack[CallOptions]) -> Response[Any]:
        """Ask about one state in one request, and check every answer against its question."""
        return self._run(calls.single, state, questions, **options)

    @overload
    def ask_many(
        self,
        states: Iterable[object],
        questions: type[SetT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> list[Response[SetT]]: ...
    @overload
    def ask_many(
        self,
        states: Iterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> list[Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    def ask_many(
        self,
        states: Iterable[object],
        questions: type[SetT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> list[Response[SetT] | JevError]: ...
    @overload
    def ask_many(
        self,
        states: Iterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> list[Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    def ask_many(
        self,
        states: Iterable[object],
        questions: Questions,
        *,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> list[Any]:
        """Ask the same questions about each state, concurrently. Results come in the states' order.

        The first error stops the batch with a `BatchError`, which holds the finished results. With
        `return_errors`, an error takes its item's place, unless it would recur for every item, as a
        wrong key or an empty account would.
        """
        return self._run(batches.many, states, questions, return_errors, **options)

    @overload
    def stream_many(
        self,
        states: Iterable[object],
        questions: type[SetT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Iterator[Response[SetT]]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: Literal[False] = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Iterator[Response[Mapping[KeyT, AnswerT]]]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object],
        questions: type[SetT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Iterator[Response[SetT] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: Iterable[object],
        questions: QuestionMap[KeyT, AnswerT],
        *,
        return_errors: bool,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Iterator[Response[Mapping[KeyT, AnswerT]] | JevError]]: ...
    def stream_many(
        self,
        states: Iterable[object],
        questions: Questions,
        *,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Iterator[Any]]:
        """`ask_many` in bounded memory: a context manager around an iterator. Leaving cancels the rest."""
        return self._stream(states, questions, return_errors, **options)

    @overload
    def ask_repeated(
        self, state: object, questions: type[SetT], *, times: int = 3, **options: Unpack[CallOptions]
    ) -> Repeated[SetT]: ...
    @overload
    def ask_repeated(
        self,
        state: object,
        questions: QuestionMap[KeyT, AnswerT],
        *,
        times: int = 3,
        **options: Unpack[CallOptions],
    ) -> Repeated[Mapping[KeyT, AnswerT]]: ...
    def ask_repeated(
        self, state: object, questions: Questions, *, times: int = 3, **options: Unpack[CallOptions]
    ) -> Repeated[Any]:
        """Send one request several times, past the cache, for the mean and the spread of its readings."""
        return self._run(batches.repeated, state, questions, times, **options)

    @overload
    def ask_split(
        self,
        source: PartT,
        questions: type[SetT] | Callable[[PartT], type[SetT]],
        *,
        state: Callable[[PartT], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[SetT, PartT]": ...
    @overload
    def ask_split(
        self,
        source: PartT,
        questions: QuestionMap[KeyT, AnswerT] | Callable[[PartT], QuestionMap[KeyT, AnswerT]],
        *,
        state: Callable[[PartT], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[Mapping[KeyT, AnswerT], PartT]": ...
    def ask_split(
        self,
        source: Any,
        questions: Any,
        *,
        state: Callable[[Any], object] | None = None,
        **options: Unpack[SplitOptions],
    ) -> "SplitResult[Any, Any]":
        """Ask about an input of any size: cut it into parts, send them concurrently, merge the answers.

        Args:
            source: A `Diff`, `Text`, `Records` or other `Splittable`. A plain state is sent whole, and only
                its questions are spread over requests.
            questions: As for `ask`, or a function that gives them for a part.
            state: Builds the state for a part. Both functions are also called on trial parts, so they
                should depend on nothing else.

        Raises:
            IncompleteError: A part was not judged. It carries everything that was.
        """
        return self._run(splits.split, source, questions, state, **options)

    def models(self, *, timeout: float | None = None) -> list[Model]:
        """The models that the server lists. The service lists only its aliases."""
        return self._run(calls.list_models, self._state.settings.seconds(timeout))

    def close(self) -> None:
        """Close the connections. Later calls raise `ConfigurationError`."""
        self._state.closed = True
        if self._current and self._current.pid == os.getpid():
            for connection in self._current.opened:
                connection.abort()  # Wakes any other thread that is still reading from it.
                connection.close()
        if self._transport is not None:
            self._transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _pool(self) -> ConnectionPool[Connection]:
        self._state.require_open()
        with COUNTERS_LOCK:
            if self._current is None or self._current.pid != os.getpid():
                # A forked child that used its parent's sockets would read other calls' answers.
                self._current = ConnectionPool(self._state.settings, self._new_connection, threading.Event)
            return self._current

    def _new_connection(self) -> Connection:
        if self._transport is not None:
            from .http.given import GivenTransport

            return GivenTransport(self._transport)
        from .http.blocking import BlockingConnection

        return BlockingConnection(self._route)

    def _run(self, flow: Callable[..., Flow[T]], *arguments: object, **options: object) -> T:
        pool = self._pool()
        with Driver(pool, self._state.settings.batch_width) as driver:
            return driver.run(flow(self._state, pool, *arguments, **options))

    @contextmanager
    def _stream(self, *arguments: Any, **options: Any) -> Iterator[Iterator[Any]]:
        pool = self._pool()
        batch = Batch(self._state, pool, *arguments, **options)
        with Driver(pool, self._state.settings.batch_width) as driver, batch:
            yield iter(lambda: driver.run(batch.next()), END)
