"""The same questions about many states, or about one state many times."""

import math
from collections.abc import AsyncIterable, Mapping, Sized
from functools import partial
from typing import Any, Self

from ...answers import Repeated, Response, Usage, by_key
from ...errors import (
    BatchError,
    ConfigurationError,
    InvalidRequestError,
    JevError,
    detailed,
)
from ...limits import require_number
from ...wire.request import EncodedQuestions, Questions, shaped
from . import calls
from .options import Progress
from .pool import ConnectionPool
from .state import ClientState
from .steps import END, Finished, Flow, Pull, Start

# How far a stream may run ahead of its reader, as a multiple of its concurrency.
_STREAM_WINDOW = 4


class Batch:
    """The same questions about many states, with results in the states' order."""

    def __init__(
        self,
        client: ClientState,
        pool: ConnectionPool[Any],
        states: Any,
        questions: Questions,
        return_errors: bool = False,
        *,
        model: str | None = None,
        timeout: float | None = None,
        progress: Progress | None = None,
        cached: bool = True,
    ) -> None:
        if isinstance(states, str | bytes | Mapping):
            raise InvalidRequestError(
                f"A batch takes an iterable of states, not one {type(states).__name__}."
            )
        encoded_questions, seconds = EncodedQuestions(questions), client.settings.seconds(timeout)
        self._ask = partial(
            calls.ask,
            client,
            pool,
            encoded_questions=encoded_questions,
            model=model,
            seconds=seconds,
            cached=cached,
        )
        self._states = aiter(states) if isinstance(states, AsyncIterable) else iter(states)
        self._total = len(states) if isinstance(states, Sized) else None
        self._return_errors, self._progress = return_errors, progress
        self._width = client.settings.batch_width
        self._window: float = self._width * _STREAM_WINDOW
        self._started = self._finished = self._given = 0
        self._results: dict[int, Response[Any] | JevError] = {}
        self._failures: dict[int, JevError] = {}
        self._exhausted = self._closed = False
        self._usage = Usage()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True

    def next(self) -> Flow[Any]:
        """The next result, or `END`."""
        if self._closed:
            raise ConfigurationError("This stream is closed. Read it inside its `with` block.")
        while True:
            yield from self._fill()
            if self._given in self._results:
                self._given += 1
                return self._results.pop(self._given - 1)
            if self._finished < self._started:
                self._record(*(yield Finished()))
            elif self._failures:  # Raised only now, so that requests already paid for are kept.
                raise self._stopped()
            else:
                return END

    def all(self) -> Flow[list[Any]]:
        self._window, results = math.inf, []
        try:
            while (result := (yield from self.next())) is not END:
                results.append(result)
        except BatchError as error:
            error.responses = {
                i: one for i, one in enumerate(results) if isinstance(one, Response)
            } | error.responses
            raise
        return results

    def _fill(self) -> Flow[None]:
        while (
            not (self._exhausted or self._failures)
            and self._started - self._finished < self._width
            and self._started - self._given < self._window
        ):
            if (state := (yield Pull(self._states))) is END:
                self._exhausted = True
            else:
                yield Start(self._started, self._ask(state))
                self._started += 1

    def _record(self, index: int, outcome: Response[Any] | JevError) -> None:
        self._finished += 1
        self._usage += outcome.usage or Usage()
        if isinstance(outcome, JevError) and (outcome.fatal or not self._return_errors):
            self._failures[index] = outcome
        else:
            self._results[index] = outcome
        if self._progress:
            self._progress(self._finished, self._total)

    def _stopped(self) -> BatchError:
        # An error that ends every request matters more than an earlier one that ended its own.
        index = min(self._failures, key=lambda i: (not self._failures[i].fatal, i))
        cause = self._failures[index]
        kept = {i: one for i, one in sorted(self._results.items()) if isinstance(one, Response)}
        error = BatchError(f"The batch stopped at item {index}: {cause}")
        error.__cause__ = cause
        return detailed(
            error, error=cause, index=index, responses=kept, usage=self._usage, status=cause.status
        )


def many(*arguments: Any, **options: Any) -> Flow[list[Any]]:
    return Batch(*arguments, **options).all()


def repeated(
    client: ClientState,
    pool: ConnectionPool[Any],
    state: object,
    questions: Questions,
    times: int,
    **options: Any,
) -> Flow[Repeated[Any]]:
    from ...split.merge import deviation, mean

    require_number("times", times, whole=True)
    if times < 2:
        raise InvalidRequestError("A spread needs at least 2 readings.")
    responses = yield from many(client, pool, [state] * times, questions, cached=False, **options)
    readings = {key: [by_key(one.answers)[key] for one in responses] for key in by_key(responses[0].answers)}
    means = {key: mean(answers, [1] * times) for key, answers in readings.items()}
    return Repeated(
        answers=shaped(means, questions if isinstance(questions, type) else None),
        usage=sum((one.usage for one in responses), Usage()),
        spread={key: deviation(answers, means[key]) for key, answers in readings.items()},
        responses=responses,
    )
