"""Asking about labelled cases, as one batch.

Everything that can be checked is checked before the first request. After it, whatever ends the batch, the
answers that arrived become a `Run` with every case in it, which is saved if asked and then returned or put
on the exception.
"""

import os
from collections.abc import AsyncIterable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Unpack, overload

from ...answers import Response, Usage, by_key, spelling
from ...client.asynchronous import AsyncJevClient
from ...client.blocking import JevClient
from ...client.flows.options import BatchOptions, check_keywords
from ...errors import BatchError, JevError, detailed
from ...limits import require_number
from ...support.files import require_writable
from ...support.picking import StateOf, state_function
from ...wire.request import Questions
from ..cases import Case
from ..errors import EvaluationError, StoppedError, quoted
from ..run import Run
from .cases import MAX_CASES, Cases, KeyOf, LabelsOf, check
from .origin import Result, of_one_origin
from .runfile import Contents
from .states import StatesSeen

MAX_REQUESTS = 5_000_000
_UNFINISHED = "Unanswered when the run stopped"


class EvaluateOptions(BatchOptions, total=False):
    state: StateOf[Any] | None
    key: KeyOf | None
    repeats: int
    save: str | os.PathLike[str] | None


@overload
def evaluate(
    jev: JevClient,
    cases: Cases,
    questions: Questions,
    *,
    labels: LabelsOf,
    **options: Unpack[EvaluateOptions],
) -> Run: ...
@overload
def evaluate(
    jev: AsyncJevClient,
    cases: Cases | AsyncIterable[Any],
    questions: Questions,
    *,
    labels: LabelsOf,
    **options: Unpack[EvaluateOptions],
) -> Coroutine[None, None, Run]: ...
def evaluate(
    jev: JevClient | AsyncJevClient,
    cases: Cases | AsyncIterable[Any],
    questions: Questions,
    *,
    labels: LabelsOf,
    state: StateOf[Any] | None = None,
    key: KeyOf | None = None,
    repeats: int = 1,
    save: str | os.PathLike[str] | None = None,
    **options: Unpack[BatchOptions],
) -> Run | Coroutine[None, None, Run]:
    """Ask the questions about labelled cases. With an async client, await the result.

    A case that fails stays in the run, and is listed in its `failed`. Cases with the same state and the
    same label are copies, and are scored as one.

    Args:
        cases: Any iterable, or a pandas or Polars frame, whose rows come as dicts.
        labels: Gives a case's labels by question, or the label alone if there is one question. Questions
            without labels are asked and saved, but not scored. An `Each` takes the options that are true,
            and `Fields` an instance of its model.
        state: The names of the columns to send, or a function that gives what is sent for a case. It is
            required unless the cases are plain text, because a whole row would show the model its label.
        key: Gives the name that pairs a case across runs. By default it is the position.
        repeats: Ask about each case this many times, past the cache, and score the mean.
        save: Write the run to this file, even if an error, Ctrl-C or a cancellation stops it.
        options: `model`, `timeout`, `progress`, `cached` and `split`, as for `ask_many`.

    Raises:
        LabelError: Before any request, as from `check_labels`.
        StoppedError: An error ended the run. It has the answers so far as `run`, and so does any other
            exception that ends one.

    Example:
        ```python
        run = evaluate(jev, rows, Triage, state=lambda row: row["text"], key=lambda row: row["id"],
                       labels=lambda row: {"urgent": row["urgent"]})
        print(run)
        ```
    """
    check_keywords("evaluate", options)
    require_number("repeats", repeats, whole=True)
    if repeats > 1:  # The cache would give one reading again and again.
        options["cached"] = False

    def prepare(ready: Cases) -> _Job:
        return _Job(ready, questions, labels, state, key, repeats, save)

    if isinstance(jev, AsyncJevClient):
        return _evaluate_async(jev, cases, questions, prepare, options)
    if isinstance(cases, AsyncIterable) and not isinstance(cases, Iterable):
        raise EvaluationError("Cases from an async iterable need an AsyncJevClient.")
    job = prepare(cases)
    with job.keeping_answers():
        results = jev.ask_many(job.requests, questions, state=job.state_of, return_errors=True, **options)
    return job.finish(results)


async def _evaluate_async(
    jev: AsyncJevClient,
    cases: Cases | AsyncIterable[Any],
    questions: Questions,
    prepare: Callable[[Cases], "_Job"],
    options: BatchOptions,
) -> Run:
    job = prepare(await _collected(cases) if isinstance(cases, AsyncIterable) else cases)
    with job.keeping_answers():
        results = await jev.ask_many(
            job.requests, questions, state=job.state_of, return_errors=True, **options
        )
    return job.finish(results)


async def _collected(cases: AsyncIterable[Any]) -> list[Any]:
    items = []
    async for item in cases:
        items.append(item)
        if len(items) > MAX_CASES:  # One too many, which the check refuses.
            break
    return items


class _Job:
    """The checked cases of one call. Requests are numbered through all the cases, then through them again."""

    def __init__(
        self,
        cases: Cases,
        questions: Questions,
        labels: LabelsOf,
        state: StateOf[Any] | None,
        key: KeyOf | None,
        repeats: int,
        save: str | os.PathLike[str] | None,
    ) -> None:
        self._seen = StatesSeen()
        self._items, self._cases, self._questions, self._groups = check(cases, questions, labels, key)
        self._state = state_function(state, self._items)
        self._repeats = repeats
        self._save = save
        if state is None:
            self._require_plain_text()
        if len(self._cases) * repeats > MAX_REQUESTS:
            raise EvaluationError(f"Cases times repeats is over the limit of {MAX_REQUESTS:,}.")
        if save is not None:
            require_writable(save, EvaluationError)
        self.requests = range(len(self._cases) * repeats)

    def _require_plain_text(self) -> None:
        for item, case in zip(self._items, self._cases, strict=True):
            if not isinstance(item, str):
                raise EvaluationError(
                    f"Case {quoted(case.key)} is a {type(item).__name__}, and sending it whole could show "
                    'the model its label. Say what to send, as in state=lambda case: case["text"].'
                )

    def state_of(self, request: int) -> object:
        item = self._items[request % len(self._items)]
        state = item if self._state is None else self._state(item)
        if request < len(self._items):
            self._seen.add(self._cases[request].key, state)
        return state

    def finish(self, results: Iterable[Result]) -> Run:
        run = self._run_of(dict(enumerate(results)))
        try:
            self._write(run)
        except BaseException as error:
            _attach(run, error)
            raise
        return run

    @contextmanager
    def keeping_answers(self) -> Iterator[None]:
        try:
            yield
        except BatchError as stop:
            run = self._run_of({**stop.responses, stop.index: stop.error}, stop.usage)
            case = self._cases[stop.index % len(self._cases)]
            stopped = StoppedError(
                f"The run stopped at case {quoted(case.key)}, with {len(stop.responses):,} of "
                f"{len(self.requests):,} requests answered: {stop.error}"
            )
            raise self._keep(run, detailed(stopped, **vars(stop))) from stop.error
        except BaseException as error:
            self._keep(self._run_of(getattr(error, "responses", {})), error)
            raise

    def _keep(self, run: Run, error: BaseException) -> BaseException:
        _attach(run, error)
        try:
            self._write(run)
        except EvaluationError as unsaved:
            error.add_note(str(unsaved))
        return error

    def _write(self, run: Run) -> None:
        # A run without answers must not replace an earlier one that has some.
        if self._save is not None and run.models:
            run.save(self._save)

    def _run_of(self, results: Mapping[int, Result], usage: Usage | None = None) -> Run:
        usage = usage or sum((result.usage for result in results.values() if result.usage), Usage())
        results, mock = of_one_origin(results)
        cases, errors = [], {}
        for position, case in enumerate(self._cases):
            repeats = [results.get(request) for request in self.requests[position :: len(self._cases)]]
            cases.append(_with_results(case, repeats))
            if error := next((one for one in repeats if isinstance(one, JevError)), None):
                errors[case.key] = error
        models = dict.fromkeys(one.model for one in results.values() if isinstance(one, Response))
        contents = Contents(
            models=tuple(models),
            questions=self._questions,
            cases=tuple(cases),
            repeats=self._repeats,
            usage=usage,
            state_fields=self._seen.fields,
            optional_fields=self._seen.optional_fields,
            plain_state=self._seen.are_plain,
            copies=len(self._seen.copy_of),
            mock=mock,
            copy_of=self._seen.copy_of or None,
            groups=self._groups,
        )
        return Run(contents, errors)


def _attach(run: Run, error: BaseException) -> None:
    vars(error)["run"] = run
    if run.models:
        error.add_note("The answers that arrived are in this exception's `run`.")


def _with_results(case: Case, repeats: list[Result | None]) -> Case:
    answers = tuple(
        {spelling(key): answer for key, answer in by_key(one.answers).items()}
        for one in repeats
        if isinstance(one, Response)
    )
    errors = tuple(_cause(one) for one in repeats if not isinstance(one, Response))
    return replace(case, answers=answers, errors=errors)


def _cause(error: JevError | None) -> str:
    """The error's class and status. Its message is left out, because that may quote the state."""
    if error is None:
        return _UNFINISHED
    return type(error).__name__ + (f" (HTTP {error.status})" if error.status else "")
