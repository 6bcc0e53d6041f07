"""`JevClient`, the blocking client.

The logic of each method is a flow, in `flows/`, which the async client shares. Most of this file is
overloads, which tell a type checker what each method returns.
"""

import os
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Self, Unpack, overload

from ..answers import Model, Repeated, Response
from ..errors import JevError
from ..support.locks import COUNTERS_LOCK, ThreadSignal
from ..support.picking import StateOf
from ..wire.request import AnswerT, Decider, KeyT, QuestionMap, Questions, SetT, Typed
from .base import BaseClient, transports_of
from .flows import calls, repeats, splits
from .flows.batches import Batch
from .flows.feeders import InlineFeeder
from .flows.items import Items, QuestionsOrPolicy
from .flows.options import BatchOptions, CallOptions, RepeatOptions, SplitOptions, check_keywords
from .flows.state import Call, Queues
from .http.pool import BlockingExchanger, ConnectionPool
from .runtime.threads import ThreadDriver
from .settings import ClientOptions
from .signatures import (
    IdT,
    ItemT,
    Keyed,
    KeyedWithErrors,
    MappedQuestions,
    Ordered,
    OrderedWithErrors,
    PartT,
    SetQuestions,
    Source,
)
from .streams import Stream

if TYPE_CHECKING:
    import httpx

    from ..split.results import SplitResult


class _InProcess(NamedTuple):
    """The parts of a client that cannot cross a fork, and the process that they belong to."""

    pid: int
    queues: Queues
    pool: ConnectionPool[BlockingExchanger]


class JevClient(BaseClient):
    """A blocking client. It is safe to share between threads, and to use after a fork.

    Args:
        transport: An httpx transport to use in place of the client's own connections. Closing the client
            closes it too.
        options: See `ClientOptions`.

    Example:
        ```python
        with JevClient() as jev:
            response = jev.ask("The site is down.", {"urgent": Noul("Does this need a reply today?")})
        print(response.answers["urgent"].noul)
        ```
    """

    def __init__(
        self, *, transport: "httpx.BaseTransport | None" = None, **options: Unpack[ClientOptions]
    ) -> None:
        super().__init__(options, transport, "handle_request")
        self._in_process: _InProcess | None = None

    @overload
    def ask(
        self, state: object, questions: Typed[SetT] | Decider[SetT], **options: Unpack[CallOptions]
    ) -> Response[SetT]: ...
    @overload
    def ask(
        self, state: object, questions: QuestionMap[KeyT, AnswerT], **options: Unpack[CallOptions]
    ) -> Response[Mapping[KeyT, AnswerT]]: ...
    def ask(
        self, state: object, questions: Questions | Decider[Any], **options: Unpack[CallOptions]
    ) -> Response[Any]:
        """Ask about one state in one request, and check every answer against its question.

        Args:
            state: What the questions are about, such as text, a dict, a Pydantic model or an `Image`.
            questions: A `QuestionSet` class, a mapping of questions, or a `Policy`. A policy chooses the
                model, and the response's `answers` are then its `Decision`.
            options: `model`, `timeout` and `cached`. See `CallOptions`.

        Example:
            `jev.ask({"ticket": "The site is down."}, Triage).answers.urgent.noul`
        """
        check_keywords("ask", options)
        call, driver = self._begin("ask")
        return driver.run(calls.single(call, state, questions, **options))

    @overload
    def ask_many(
        self, states: Source[ItemT], questions: SetQuestions[SetT, ItemT], **options: Unpack[Ordered[ItemT]]
    ) -> list[Response[SetT]]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> list[Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> list[Response[SetT] | JevError]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> list[Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> dict[IdT, Response[SetT]]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> dict[IdT, Response[Mapping[KeyT, AnswerT]]]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> dict[IdT, Response[SetT] | JevError]: ...
    @overload
    def ask_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> dict[IdT, Response[Mapping[KeyT, AnswerT]] | JevError]: ...
    def ask_many(
        self,
        states: object,
        questions: QuestionsOrPolicy,
        *,
        state: StateOf[Any] | None = None,
        key: Callable[[Any], Hashable] | None = None,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> Any:
        """Ask about each item, concurrently. Results come in the items' order.

        Args:
            states: The items: any iterable, or a pandas or Polars frame, which gives its rows as dicts.
            questions: As for `ask`, or a function that gives the questions for an item.
            state: The names of the columns to send, or a function that gives the state for an item.
                Default: the item itself.
            key: Gives an item's key. The results are then a dict, and a repeated key is an error.
            return_errors: Pass True to put an item's error in the place of its response, and go on. A
                `fatal` error still stops the batch.
            options: See `BatchOptions`.

        Raises:
            BatchError: An item failed. Its `responses` holds every answer that arrived. An error of your
                own source or functions, or an interrupt, is raised as it is, with the same attribute.

        Example:
            ```python
            responses = jev.ask_many(tickets, Triage, state=lambda t: t["body"], key=lambda t: t["id"])
            print(responses["T-17"].row())
            ```
        """
        check_keywords("ask_many", options)
        return self._collect("ask_many", Items(states, questions, state, key), return_errors, options)

    @overload
    def stream_many(
        self, states: Source[ItemT], questions: SetQuestions[SetT, ItemT], **options: Unpack[Ordered[ItemT]]
    ) -> AbstractContextManager[Stream[Response[SetT]]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Ordered[ItemT]],
    ) -> AbstractContextManager[Stream[Response[Mapping[KeyT, AnswerT]]]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> AbstractContextManager[Stream[Response[SetT] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[OrderedWithErrors[ItemT]],
    ) -> AbstractContextManager[Stream[Response[Mapping[KeyT, AnswerT]] | JevError]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> AbstractContextManager[Stream[tuple[IdT, Response[SetT]]]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[Keyed[ItemT, IdT]],
    ) -> AbstractContextManager[Stream[tuple[IdT, Response[Mapping[KeyT, AnswerT]]]]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: SetQuestions[SetT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> AbstractContextManager[Stream[tuple[IdT, Response[SetT] | JevError]]]: ...
    @overload
    def stream_many(
        self,
        states: Source[ItemT],
        questions: MappedQuestions[KeyT, AnswerT, ItemT],
        **options: Unpack[KeyedWithErrors[ItemT, IdT]],
    ) -> AbstractContextManager[Stream[tuple[IdT, Response[Mapping[KeyT, AnswerT]] | JevError]]]: ...
    def stream_many(
        self,
        states: object,
        questions: QuestionsOrPolicy,
        *,
        state: StateOf[Any] | None = None,
        key: Callable[[Any], Hashable] | None = None,
        return_errors: bool = False,
        **options: Unpack[BatchOptions],
    ) -> AbstractContextManager[Stream[Any]]:
        """Ask about each item like `ask_many`, but give the results one at a time, in bounded memory.

        It takes the same arguments as `ask_many`. Use it in a `with` block, which gives an iterator of the
        results in the items' order. With `key`, each result is a pair of key and response. Leaving the block
        cancels the remaining requests.

        Example:
            ```python
            with jev.stream_many(tickets, Triage, key=lambda t: t["id"]) as results:
                for ticket_id, response in results:
                    print(ticket_id, response.answers.urgent.noul)
            ```
        """
        check_keywords("stream_many", options)
        return self._stream(Items(states, questions, state, key), return_errors, options)

    @overload
    def ask_repeated(
        self, state: object, questions: Typed[SetT], *, times: int = 3, **options: Unpack[RepeatOptions]
    ) -> Repeated[SetT]: ...
    @overload
    def ask_repeated(
        self,
        state: object,
        questions: QuestionMap[KeyT, AnswerT],
        *,
        times: int = 3,
        **options: Unpack[RepeatOptions],
    ) -> Repeated[Mapping[KeyT, AnswerT]]: ...
    def ask_repeated(
        self, state: object, questions: Questions, *, times: int = 3, **options: Unpack[RepeatOptions]
    ) -> Repeated[Any]:
        """Send the same request several times, and return the mean and the spread of the answers.

        The cache is not used.

        Args:
            state: As for `ask`.
            questions: As for `ask`, except that a `Policy` is refused.
            times: How many requests to send. It must be at least 2.
            options: `model`, `timeout` and `progress`. See `RepeatOptions`.

        Example:
            `jev.ask_repeated("The site is down.", Triage, times=5).spread["urgent"]`
        """
        check_keywords("ask_repeated", options)
        items = repeats.copies(state, questions, times)
        uncached = BatchOptions(cached=False, split=False, merge=None, **options)
        return repeats.summary(self._collect("ask_repeated", items, False, uncached), questions)

    @overload
    def ask_split(
        self,
        source: PartT,
        questions: Typed[SetT] | Callable[[PartT], Typed[SetT]],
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
        """Ask about an input of any size. It is split into parts, and their answers are merged.

        Args:
            source: A `Diff`, `Text`, `Records` or other `Splittable`. A plain state is sent whole, and only
                its questions are spread over requests.
            questions: As for `ask`, or a function that gives them for a part.
            state: A function that builds the state for a part. This function and a function for `questions`
                are also called on trial parts during planning, so they should depend only on the part.
            options: See `SplitOptions`. With `per="file"`, the result has each file's answers in `by_file`.

        Raises:
            IncompleteError: A part was not judged. It carries everything that was.

        Example:
            ```python
            result = jev.ask_split(Diff.from_git(), Review, per="file")
            print(result.by_file["shop/cart.py"].answers.leaks.noul)
            ```
        """
        check_keywords("ask_split", options)
        call, driver = self._begin("ask_split")
        with splits.Split(call, source, questions, state, **options) as split, driver:
            return driver.run(split.run())

    def models(self, *, timeout: float | None = None) -> list[Model]:
        """Return the models that the server lists. TypeSafe's service lists only its aliases."""
        call, driver = self._begin("models")
        return driver.run(calls.list_models(call, timeout))

    def close(self) -> None:
        """Close the connections. Calls under way, and later ones, raise `ConfigurationError`."""
        self.__client_state__.closed = True
        if self._in_process and self._in_process.pid == os.getpid():
            self._in_process.queues.changes.announce()
            for connection in self._in_process.pool.opened:
                connection.abort()  # Wakes any other thread that is still reading from it.
                connection.close()
        for transport in transports_of(self):
            transport.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, method: str) -> tuple[Call, ThreadDriver]:
        """Return a new call, and a driver to run its flow."""
        self.__client_state__.require_open()
        in_process = self._in_process
        # A forked child that used its parent's sockets would read other calls' answers.
        if in_process is None or in_process.pid != os.getpid():
            queues = Queues(self.__client_state__.settings, ThreadSignal)
            pool = ConnectionPool(_new_connection)
            pool.prepare(self.__client_state__.settings)
            with COUNTERS_LOCK:  # Another thread may have done the same meanwhile. The first one wins.
                if self._in_process is None or self._in_process is in_process:
                    self._in_process = _InProcess(os.getpid(), queues, pool)
                in_process = self._in_process
        return Call(self.__client_state__, in_process.queues, method), ThreadDriver(in_process.pool)

    def _collect(self, method: str, items: Items, return_errors: bool, options: BatchOptions) -> Any:
        call, driver = self._begin(method)
        with Batch(call, items, return_errors, feeder=InlineFeeder, **options) as batch, driver:
            return driver.run(batch.all())

    @contextmanager
    def _stream(self, items: Items, return_errors: bool, options: BatchOptions) -> Iterator[Stream[Any]]:
        call, driver = self._begin("stream_many")
        with Batch(call, items, return_errors, feeder=InlineFeeder, **options) as batch, driver:
            yield Stream(batch, driver)


def _new_connection(has_transport: bool) -> BlockingExchanger:
    from .http.blocking import BlockingConnection
    from .http.exchanges import BlockingExchanges

    return BlockingExchanges() if has_transport else BlockingConnection()
