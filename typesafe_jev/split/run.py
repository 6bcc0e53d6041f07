"""The progress of one `ask_split`, with no I/O: which job to send next, and what its outcome changes.

Data goes one way. The planner turns the input into parts, once; each part becomes jobs; outcomes are
written into `Outcomes`, which makes the result. A refused job is replaced by `Recutter`, from that job
alone, so nothing that arrives changes the plan for another part.

Invariant: each job that is made ends up answered, unjudged or replaced by smaller ones, exactly once.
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

# A server that refuses this many pieces in a row, having accepted nothing, will refuse the rest.
_MAX_FRUITLESS_PIECES = 30


class SplitRun:
    """Send what `next_job` gives and `record` each outcome. With none to send or await, take `result`.

    Making one, `result`, and `record` where `is_slow` says so, may take long and call the user's functions.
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
        self._planner, self._allow_partial = planner, allow_partial
        self._stops_at_fatal_error = stops_at_fatal_error
        self._recutter = Recutter(planner, limits, check)
        self._outcomes = Outcomes(parts, planner, merge)
        self._planned = deque(
            job
            for index, measured in enumerate(parts)
            if not measured.error
            for job in jobs_for(measured, (index,), limits)
        )
        self._pieces: deque[Job] = deque()
        self._in_flight = 0
        self._some_size_fits = False
        self._fruitless_pieces = 0
        self._stopped_by: JevError | None = None
        self.finished = 0
        """Requests that have their final outcome."""
        self.total = len(self._planned)
        """Requests in all. It grows when one is replaced by several."""

    def next_job(self) -> Job | None:
        """None if nothing can be sent before another outcome is recorded."""
        if self._stopped_by:
            return None
        if self._pieces and self._some_size_fits:
            job = self._pieces.popleft()
        elif self._planned:
            job = self._planned.popleft()
        elif self._pieces and not self._in_flight:
            # Until something fits, pieces go one at a time, so that giving up never depends on timing.
            # They come from each end in turn, in case it is one passage that the server cannot take.
            pick = max if self._fruitless_pieces % 2 else min
            job = pick(self._pieces, key=lambda one: one.place)
            self._pieces.remove(job)
        else:
            return None
        self._in_flight += 1
        return job

    def is_slow(self, job: Job, outcome: Response[Any] | JevError) -> bool:
        """True if recording this outcome means planning again."""
        return isinstance(outcome, TooLargeError) or bool(job.waiting)

    def record(self, job: Job, outcome: Response[Any] | JevError) -> int:
        """Returns how many smaller requests take the place of a refused job, and 0 for any other."""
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
        released = job.waiting if self._stopped_by else self._recutter.release(job)
        self._pieces += released
        self.total += len(released) - len(job.waiting)
        self.finished += 1
        return 0

    def _record_refusal(self, job: Job, error: InvalidRequestError) -> int:
        if job.cuts and not self._some_size_fits:
            self._fruitless_pieces += 1
            if self._fruitless_pieces >= _MAX_FRUITLESS_PIECES:
                self._stopped_by = error
        try:
            probe = None if self._stopped_by else self._recutter.probe_for(job)
        except InvalidRequestError as unmergeable:
            probe, error = None, unmergeable
        if probe:
            self._pieces.append(probe)
            added = len(probe.waiting) - len(job.waiting)
            self.total += added
            return 1 + added
        self._outcomes.give_up(job, error)
        self._pieces += job.waiting
        self.finished += 1
        return 0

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
        first = next((one for one in result.unjudged if one.error.fatal), result.unjudged[0])
        cause = first.error
        where = repr(first.part)[:100] if self._planner.splittable else "the state"
        error = IncompleteError(
            f"{len(result.unjudged)} of {self.total} requests went unanswered, among them {where}: {cause}"
        )
        details = {"result": result, "usage": result.usage, "status": cause.status, "fatal": cause.fatal}
        raise detailed(error, **details) from cause
