"""`evaluate`: asking about labelled cases, as one batch.

Everything that can be checked is checked before the first request, so that a mistake costs nothing.

Once requests have been sent, their answers have been paid for. So however the batch ends, the answers that
arrived become a `Run` with every case in it. That run is saved if the caller asked for that. It is then
returned, or else attached to the exception that ended the batch.
"""

import os
from collections.abc import AsyncIterable, Callable, Coroutine, Hashable, Iterable, Iterator, Mapping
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
        jev: The client that asks the questions.
        cases: Any iterable, or a pandas or Polars frame. Your functions get a frame's rows as dicts.
        questions: The questions to ask about each case, as for `ask`.
        labels: A function that takes a case, and returns a mapping from question to label. If there is only
            one question, it may return the label alone. The label for an `Each` is the options that are true,
            and the label for `Fields` is an instance of its model. A question that has no labels is asked
            and saved, but is not scored.
        state: The names of the columns to send, or a function that returns what to send for a case. It is
            required unless the cases are plain text, because a whole row would show the model its label.
        key: A function that returns a case's name, by which two runs are paired. The default is its position.
        repeats: How many times to ask about each case. The mean of the readings is scored. If this is more
            than 1, the cache is not used.
        save: A file to write the run to. It is written even if an error, Ctrl-C or a cancellation ends the
            run early.
        options: `model`, `timeout`, `progress`, `cached` and `split`, as for `ask_many`.

    Raises:
        LabelError: A label cannot be used. This is raised before any request, as by `check_labels`.
        StoppedError: An error ended the run. The answers so far are in its `run` attribute. Any other
            exception that ends a run, such as `KeyboardInterrupt`, gets that attribute too.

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

    def prepare(collected_cases: Cases) -> _EvaluationJob:
        return _EvaluationJob(collected_cases, questions, labels, state, key, repeats, save)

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
    prepare: Callable[[Cases], "_EvaluationJob"],
    options: BatchOptions,
) -> Run:
    if isinstance(cases, AsyncIterable):
        cases = await _collected(cases)
    job = prepare(cases)
    with job.keeping_answers():
        results = await jev.ask_many(
            job.requests, questions, state=job.state_of, return_errors=True, **options
        )
    return job.finish(results)


async def _collected(cases: AsyncIterable[Any]) -> list[Any]:
    items = []
    async for item in cases:
        items.append(item)
        if len(items) > MAX_CASES:  # The check will refuse this many, so there is no need to read on.
            break
    return items


class _EvaluationJob:
    """The checked cases of one call to `evaluate`, and the making of its `Run`.

    The items of the batch are request numbers. With three cases and two repeats, requests 0 to 2 ask about
    each case once, and requests 3 to 5 ask about each again. So a run that stops early covers as many
    different cases as it can.
    """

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
        checked = check(cases, questions, labels, key)
        self._items = checked.items
        self._cases = checked.cases
        self._questions = checked.questions
        self._groups = checked.groups
        self._seen = StatesSeen()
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
        if request < len(self._items):  # A repeat must not be taken for a copy.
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
        """If the batch ends early, save the answers so far, and attach them to the exception as a run."""
        try:
            yield
        except BatchError as stop:
            run = self._run_of({**stop.responses, stop.index: stop.error}, stop.usage)
            case = self._cases[stop.index % len(self._cases)]
            stopped = StoppedError(
                f"The run stopped at case {quoted(case.key)}, with {len(stop.responses):,} of "
                f"{len(self.requests):,} requests answered: {stop.error}"
            )
            stopped = detailed(stopped, **vars(stop))  # It takes over the attributes of the `BatchError`.
            self._keep(run, stopped)
            raise stopped from stop.error
        except BaseException as error:
            # On Ctrl-C or a cancellation, `ask_many` puts the responses so far on the exception.
            responses = getattr(error, "responses", {})
            self._keep(self._run_of(responses), error)
            raise

    def _keep(self, run: Run, error: BaseException) -> None:
        _attach(run, error)
        try:
            self._write(run)
        except EvaluationError as unsaved:
            error.add_note(str(unsaved))

    def _write(self, run: Run) -> None:
        # A run without answers must not replace an earlier one that has some.
        if self._save is not None and run.models:
            run.save(self._save)

    def _run_of(self, results: Mapping[int, Result], usage: Usage | None = None) -> Run:
        """The run, from the results by request number. A request that never finished has no result."""
        usage = usage or sum((result.usage for result in results.values() if result.usage), Usage())
        results, mock = of_one_origin(results)
        cases = []
        errors: dict[Hashable, JevError] = {}
        for position, case in enumerate(self._cases):
            own_requests = self.requests[position :: len(self._cases)]
            repeats = [results.get(request) for request in own_requests]
            cases.append(_with_results(case, repeats))
            for result in repeats:
                if isinstance(result, JevError):
                    errors.setdefault(case.key, result)
        models = dict.fromkeys(result.model for result in results.values() if isinstance(result, Response))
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
    answers = []
    errors = []
    for result in repeats:
        if isinstance(result, Response):
            answers.append({spelling(key): answer for key, answer in by_key(result.answers).items()})
        else:
            errors.append(_cause(result))
    return replace(case, answers=tuple(answers), errors=tuple(errors))


def _cause(error: JevError | None) -> str:
    """The error's class and status. Its message is left out, because that may quote the state."""
    if error is None:
        return _UNFINISHED
    return type(error).__name__ + (f" (HTTP {error.status})" if error.status else "")
