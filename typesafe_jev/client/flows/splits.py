"""The flow of `ask_split`: plan the parts, send them concurrently, and collect the outcomes.

A `SplitRun`, from the `split` package, decides what to send and merges the answers. This module does the
sending. Each request is a `Job`, which a `SplitRun` hands out.
"""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from ...answers import Response
from ...errors import JevError, with_responses
from ...support.locks import IMPORT_LOCK
from ...wire.request import EncodedQuestions, encode
from ..events import logger
from ..progress import Progress, ProgressReporter
from . import calls
from .items import QuestionsOf
from .state import Call
from .steps import Flow, Start, Work
from .waiting import Condition, Deadline

if TYPE_CHECKING:
    from ...split.diff.per import Per
    from ...split.merge import Merge
    from ...split.refusals import Job
    from ...split.results import SplitResult
    from ...split.run import SplitRun


class Parts:
    """Sends the requests of one split, at most `width` at a time.

    With a `deadline`, all the requests share it. Otherwise each request has `seconds` of its own.
    """

    def __init__(
        self,
        call: Call,
        plan: "Callable[[], SplitRun]",
        seconds: float,
        *,
        width: int,
        cached: bool,
        deadline: Deadline | None = None,
        progress: Progress | bool | None = None,
    ) -> None:
        self._call = call
        self._plan = plan
        self._width = width
        self._seconds = seconds
        self._deadline = deadline
        self._cached = cached
        self._gave_up = call.stop.error is not None
        self._running: dict[object, Job] = {}
        self._progress = ProgressReporter(progress)
        self._changes = Condition(call.queues.new_signal)
        self._ended: deque[tuple[Job, Response[Any] | BaseException]] = deque()
        self._answered: dict[object, tuple[object, Response[Any]]] = {}
        """Each part that has been answered, with its response, in case the split is interrupted."""

    def run(self) -> "Flow[SplitResult[Any, Any]]":
        run: SplitRun = yield Work(self._plan)
        emit = self._call.new_emitter()
        emit("split", requests=run.total)
        self._progress.start(run.total)
        while True:
            while len(self._running) < self._width and (job := run.next_job()):
                self._running[job.place] = job
                yield from self._start(job)
            if not self._running:
                break
            job, outcome = yield from self._next_outcome()
            # If the server refused a part as too large, `record` splits it, and returns the number of pieces.
            if run.is_slow(job, outcome):
                new_requests = yield Work(partial(run.record, job, outcome))
            else:
                new_requests = run.record(job, outcome)
            if new_requests:
                emit("split", requests=new_requests, error="TooLargeError")
            else:
                self._progress.update(run.finished, run.total)

        result: SplitResult[Any, Any] = yield Work(run.result)
        if len(result.models) > 1:
            logger.warning("The parts of one split were answered by different models: %r", result.models)
        run.require_complete(result)
        return result

    def _start(self, job: "Job") -> Flow[None]:
        def keep(response: Response[Any]) -> None:
            self._answered[job.place] = job.request.part, response

        def run_and_keep(request: Flow[Response[Any]]) -> Flow[Response[Any]]:
            response = yield from request
            keep(response)  # `ask` does not call this for an answer from the cache.
            return response

        deadline = self._deadline or Deadline(self._seconds, patient=True)
        try:
            payload = encode(job.request.state, EncodedQuestions(job.request.questions))
            request = calls.ask(
                self._call,
                payload,
                deadline,
                planned_tokens=job.request.tokens,
                cached=self._cached,
                keep=keep,
            )
        except JevError as error:
            self._report(job, error)
        else:
            yield Start(run_and_keep(request), partial(self._report, job))

    def _report(self, job: "Job", outcome: Response[Any] | BaseException) -> None:
        self._ended.append((job, outcome))
        self._changes.announce()

    def _next_outcome(self) -> "Flow[tuple[Job, Response[Any] | JevError]]":
        while True:
            seen = self._changes.count
            if not self._ended:
                error = yield from self._call.wait_for_requests(
                    self._changes, seen, may_give_up=not self._gave_up
                )
                if error:
                    self._give_up(error)
                continue
            job, outcome = self._ended.popleft()
            if not isinstance(outcome, Response | JevError):
                raise outcome
            if self._running.get(job.place) is job:  # If not, the split has given up on it.
                del self._running[job.place]
                return job, outcome

    def _give_up(self, error: JevError) -> None:
        self._gave_up = True
        self._ended.extend((job, error) for job in self._running.values())


class Split(Parts):
    """The state of one `ask_split`.

    Enter the split before the driver that runs its flows, as in `with split, driver:`. The driver then exits
    first and finishes its requests, so that the split has every answer when it exits in turn.
    """

    def __init__(
        self,
        call: Call,
        source: object,
        questions: QuestionsOf,
        state: Callable[[Any], object] | None,
        *,
        per: "Per | None" = None,
        merge: "Merge | None" = None,
        allow_partial: bool = False,
        model: str | None = None,
        timeout: float | None = None,
        progress: Progress | bool | None = None,
        cached: bool = True,
    ) -> None:
        with IMPORT_LOCK:
            from ...split.planner import Planner
            from ...split.run import SplitRun

        call.choose_model(model)
        seconds = call.settings.seconds(timeout)
        limits = call.hosts[0].settings.limits(call.model)
        # The `jev` command goes on after a fatal error, to collect the parts that are in the cache.
        stops = not (allow_partial and call.client.lasting_stop)

        def plan() -> SplitRun:
            planner = Planner(source, questions, state, per)
            return SplitRun(planner, limits, merge, allow_partial, stops_at_fatal_error=stops)

        # A timeout that was set bounds the whole split. The default one applies to each request.
        deadline = Deadline(seconds) if timeout or call.settings.timeout else None
        width = call.settings.batch_width
        super().__init__(
            call, plan, seconds, width=width, cached=cached, deadline=deadline, progress=progress
        )

    def __enter__(self) -> Self:
        self._call.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, *_: object) -> None:
        # An `IncompleteError` already holds the answers, in its `result`. Any other exception, such as
        # Ctrl-C, gets them as `responses`.
        if error is not None and self._answered and "result" not in vars(error):
            with_responses(error, list(self._answered.values()))
        self._progress.close()
        self._call.__exit__(kind)
