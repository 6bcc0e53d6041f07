"""`ask_split` as a flow: plan, send the parts together, and cut again what is refused."""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from ...answers import Response
from ...wire.request import EncodedQuestions
from ..events import emit, logger
from . import calls
from .attempts import call_numbers
from .options import Progress
from .pool import ConnectionPool
from .state import ClientState
from .steps import Finished, Flow, Start, Work

if TYPE_CHECKING:
    from ...split.merge import Merge
    from ...split.per import Per
    from ...split.results import SplitResult


def split(
    client: ClientState,
    pool: ConnectionPool[Any],
    source: object,
    questions: Any,
    state: Callable[[Any], object] | None,
    *,
    per: "Per | None" = None,
    merge: "Merge | None" = None,
    allow_partial: bool = False,
    model: str | None = None,
    timeout: float | None = None,
    progress: Progress | None = None,
) -> "Flow[SplitResult[Any, Any]]":
    from ...split.planner import Planner
    from ...split.refusals import Job
    from ...split.run import SplitRun

    settings, seconds = client.settings, client.settings.seconds(timeout)
    deadline = time.monotonic() + seconds if timeout or settings.timeout else math.inf
    announce = partial(emit, settings.on_event, "split", next(call_numbers))

    def send(job: Job) -> Flow[Response[Any]]:
        request, encoded_questions = job.request, EncodedQuestions(job.request.questions)
        return calls.ask(
            client,
            pool,
            request.state,
            encoded_questions,
            model,
            seconds,
            tokens=request.tokens,
            deadline=deadline,
        )

    run: SplitRun = yield Work(
        lambda: SplitRun(Planner(source, questions, state, per), settings.limits, merge, allow_partial)
    )
    announce(requests=run.total)
    running = 0
    while True:
        while running < settings.batch_width and (job := run.next_job()):
            yield Start(job, send(job))
            running += 1
        if not running:
            break
        job, outcome = yield Finished()
        running -= 1
        record = partial(run.record, job, outcome)
        if smaller := (yield Work(record)) if run.is_slow(job, outcome) else record():
            announce(requests=smaller, error="TooLargeError")
        elif progress:
            progress(run.finished, run.total)

    result: SplitResult[Any, Any] = yield Work(run.result)
    if len(result.models) > 1:
        logger.warning("The parts of one split were answered by different models: %r", result.models)
    run.require_complete(result)
    return result
