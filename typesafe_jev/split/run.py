"""The progress of one `ask_split`: which request to send next, and what its outcome changes. It does no I/O.

The planner turns the input into parts once, at the start. Each part becomes one or more *jobs*, and a job is
a request that is ready to be sent. Each job ends in exactly one of three ways:

- It is answered.
- It fails, and is reported as unjudged.
- The server refuses it as too large, and smaller jobs replace it. Those are called *pieces* here.
  `refusals.py` makes them from that job alone, so a refusal never changes the plan for another part.

`Outcomes` collects the answers and the failures, and makes the result.
"""

from collections import deque
from typing import Any

from ..answers import Response
from ..errors import IncompleteError, InvalidRequestError, JevError, TooLargeError, detailed
from ..limits import Limits
from .merge import Merge, MergeCheck, for_members, with_own_rules
from .outcomes import Outcomes
from .planner import Planner
from .refusals import Job, Recutter, jobs_for
from .results import SplitResult

# If a server has refused this many pieces and has accepted nothing, it would refuse the rest too.
_MAX_REFUSED_PIECES = 30


class SplitRun:
    """The caller sends each job from `next_job`, and passes its outcome to `record`.

    When there is no job to send and none in flight, the caller takes `result`.

    The constructor and `result` may take long and may call the user's functions. So may `record`, when
    `is_slow` says so. An async client therefore runs them outside its event loop.
    """

    def __init__(
        self,
        planner: Planner,
        limits: Limits,
        merge: Merge | None,
        allow_partial: bool,
        *,
        stops_at_fatal_error: bool = True,
    ) -> None:
        parts = planner.parts(limits, keep_unfit=allow_partial)
        merge = with_own_rules(merge, planner.fixed_questions)
        merge = for_members(merge, [planner.fixed_shape, *(measured.shape for measured in parts)])
        check = MergeCheck(merge, planner.fixed_questions)
        check.require_mergeable(measured.questions for measured in parts)

        self._planner = planner
        self._allow_partial = allow_partial
        self._stops_at_fatal_error = stops_at_fatal_error
        self._recutter = Recutter(planner, limits, check)
        self._outcomes = Outcomes(parts, planner, merge)

        # The jobs that are not sent yet: those of the plan, and those that replace refused jobs.
        self._planned: deque[Job] = deque()
        self._pieces: deque[Job] = deque()
        for index, measured in enumerate(parts):
            if not measured.error:
                self._planned += jobs_for(measured, (index,), limits)
        self._in_flight = 0
        # This becomes True at the first outcome that is not a refusal for size.
        self._some_size_fits = False
        # How many pieces were refused before that.
        self._refused_pieces = 0
        self._stopped_by: JevError | None = None
        self.finished = 0
        """The number of requests that have their final outcome."""
        self.total = len(self._planned)
        """The number of requests in all. It grows when one request is replaced by several."""

    def next_job(self) -> Job | None:
        """The next job to send, or None if nothing can be sent until another outcome is recorded."""
        if self._stopped_by:
            return None
        if self._pieces and self._some_size_fits:
            job = self._pieces.popleft()
        elif self._planned:
            job = self._planned.popleft()
        elif self._pieces and not self._in_flight:
            # Until something fits, pieces go one at a time, so that giving up never depends on timing.
            job = self._take_piece_from_either_end()
        else:
            return None
        self._in_flight += 1
        return job

    def _take_piece_from_either_end(self) -> Job:
        """Alternate between the input's start and its end, in case only one passage is being refused."""
        if self._refused_pieces % 2 == 0:
            job = min(self._pieces, key=lambda piece: piece.place)
        else:
            job = max(self._pieces, key=lambda piece: piece.place)
        self._pieces.remove(job)
        return job

    def is_slow(self, job: Job, outcome: Response[Any] | JevError) -> bool:
        """True if recording this outcome means planning again."""
        return isinstance(outcome, TooLargeError) or bool(job.waiting)

    def record(self, job: Job, outcome: Response[Any] | JevError) -> int:
        """Record a job's outcome. Return how many smaller requests replace the job, which is usually 0."""
        self._in_flight -= 1
        self._outcomes.bill(job, outcome.usage)
        if isinstance(outcome, TooLargeError):
            return self._record_refusal(job, outcome)
        self._some_size_fits = True
        if isinstance(outcome, Response):
            self._outcomes.answer(job, outcome)
        else:
            self._outcomes.give_up(job, outcome)
            if outcome.fatal and self._stops_at_fatal_error:
                self._stopped_by = outcome

        # The job's size was accepted, so any jobs that were waiting to learn that can be queued.
        released = job.waiting if self._stopped_by else self._recutter.release(job)
        self._pieces += released
        self.total += len(released) - len(job.waiting)  # Some may have been cut as they were released.
        self.finished += 1
        return 0

    def _record_refusal(self, job: Job, error: InvalidRequestError) -> int:
        is_piece = job.cuts > 0
        if is_piece and not self._some_size_fits:
            self._refused_pieces += 1
            if self._refused_pieces >= _MAX_REFUSED_PIECES:
                self._stopped_by = error

        probe = None
        if not self._stopped_by:
            try:
                probe = self._recutter.probe_for(job)
            except InvalidRequestError as merge_error:
                error = merge_error
        if probe is None:
            self._outcomes.give_up(job, error)
            self._pieces += job.waiting
            self.finished += 1
            return 0

        # The probe takes the refused job's place. The job's other pieces have joined the waiting jobs.
        self._pieces.append(probe)
        other_pieces = len(probe.waiting) - len(job.waiting)
        self.total += other_pieces
        return 1 + other_pieces

    def result(self) -> SplitResult[Any, Any]:
        """Everything that was judged, and what was not."""
        if self._stopped_by:
            for job in (*self._pieces, *self._planned):
                for unsent in (job, *job.waiting):
                    self._outcomes.give_up(unsent, self._stopped_by)
        return self._outcomes.result()

    def require_complete(self, result: SplitResult[Any, Any]) -> None:
        """Raise `IncompleteError` if anything is unjudged, unless the caller allowed that."""
        if not result.unjudged or self._allow_partial:
            return
        # The message describes one failure, and a fatal one explains the most.
        fatal_failures = [unjudged for unjudged in result.unjudged if unjudged.error.fatal]
        example = (fatal_failures or result.unjudged)[0]
        cause = example.error
        where = repr(example.part)[:100] if self._planner.splittable else "the state"
        error = IncompleteError(
            f"{len(result.unjudged)} of {self.total} requests went unanswered, among them {where}: {cause}"
        )
        details = {"result": result, "usage": result.usage, "status": cause.status, "fatal": cause.fatal}
        raise detailed(error, **details) from cause
