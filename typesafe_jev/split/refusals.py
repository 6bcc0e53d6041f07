"""What to send in place of a request that the server found too large.

A server does not say what its limit is, so the limit is found by trial:

1. The refused request is cut into pieces that are at most three quarters of its size.
2. Only the first piece is sent. It is called the *probe*, and the other pieces wait for its outcome.
3. If the probe is refused too, it is cut to half its size, and its own first piece is the next probe.
4. When a probe gets through, the waiting pieces are released. Any that is as large as the last refused
   request would be refused too, so it is cut before it is sent.

What replaces a job depends only on that job and on the replies to its own pieces. Timing, concurrency and
other parts have no effect, so a rerun sends the same requests, and finds them in a cache or a recording. For
the same reason, the shares below must not change.
"""

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ..errors import InvalidRequestError
from ..limits import Limits
from .merge import MergeCheck
from .planner import MeasuredPart, Planner, capacity, spread
from .results import PlannedRequest

# The shares of a refused request's size to aim for, in the order in which they are tried. If the state around
# each part is large, a smaller share may leave no room for the part itself, so milder shares follow.
_SHARES = (0.75, 0.9, 0.97)
_HALF = 0.5
_SHARES_FOR_A_PIECE = (_HALF, *_SHARES)
# Ten cuts are enough to bring the long context's 256,000 tokens under 512.
_MAX_CUTS = 12

Place: TypeAlias = tuple[int, ...]
"""A key that sorts parts and requests into the input's order.

The third planned part is at `(2,)`, and its first request is at `(2, 0)`. If that request is refused, the
parts that it is cut into are at `(2, 0, 0)`, `(2, 0, 1)` and so on.
"""


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    """A request to send, and where it stands in the split."""

    request: PlannedRequest[Any]
    measured: MeasuredPart
    place: Place
    part_place: Place
    """The place of the job's part. Jobs that spread the questions of one part share it."""
    cuts: int = 0
    """How many times its content has been cut since the plan."""
    waiting: tuple["Job", ...] = ()
    """For a probe, the jobs that wait for its outcome."""
    replaces: PlannedRequest[Any] | None = None
    """For a probe, the refused request that it was cut from."""
    unasked: tuple[tuple[Place, MeasuredPart], ...] = ()
    """Pieces of the same cut that have no questions, and so no job. This job carries them to the result."""


def jobs_for(measured: MeasuredPart, place: Place, limits: Limits, cuts: int = 0) -> list[Job]:
    """A job for each request that the part at `place` needs."""
    jobs = []
    for index, request in enumerate(spread(measured, limits)):
        jobs.append(Job(request, measured, place=(*place, index), part_place=place, cuts=cuts))
    return jobs


class Recutter:
    """Cuts refused jobs into smaller ones."""

    def __init__(self, planner: Planner, limits: Limits, check: MergeCheck) -> None:
        self._planner = planner
        self._limits = limits
        self._check = check

    def probe_for(self, refused: Job) -> Job | None:
        """The first piece of `refused`, with the other pieces waiting for it. None if it cannot be cut.

        Raises `InvalidRequestError` if the answers of its pieces could not be merged.
        """
        pieces = self._cut(refused)
        if not pieces:
            return None
        probe, *other_pieces = pieces
        return replace(probe, waiting=(*other_pieces, *refused.waiting), replaces=refused.request)

    def release(self, probe: Job) -> list[Job]:
        """The jobs that waited for a probe that got through, each smaller than the last refused request."""
        if probe.replaces is None:  # This job was not a probe.
            return []
        return self._cut_below(probe.waiting, probe.replaces)

    def _cut_below(self, jobs: Sequence[Job], refused: PlannedRequest[Any]) -> list[Job]:
        """Cut each job until it is smaller than `refused`, as far as that is possible."""
        smaller_jobs = []
        for job in jobs:
            pieces = []
            if _is_as_large(job.request, refused):
                # If the pieces could not be merged, the job is sent whole. Should the server refuse it,
                # `probe_for` raises the same error, which is then reported.
                with suppress(InvalidRequestError):
                    pieces = self._cut(job)
            if pieces:
                smaller_jobs += self._cut_below(pieces, refused)
            else:
                smaller_jobs.append(job)
        return smaller_jobs

    def _cut(self, job: Job) -> list[Job]:
        """The jobs that replace this one, or an empty list if it cannot be made smaller."""
        jobs = self._smaller_jobs(job)
        if jobs:  # The first new job takes over the pieces without questions that the old job carried.
            jobs[0] = replace(jobs[0], unasked=job.unasked + jobs[0].unasked)
        return jobs

    def _smaller_jobs(self, job: Job) -> list[Job]:
        if job.cuts >= _MAX_CUTS:
            return []
        shares = _SHARES_FOR_A_PIECE if job.cuts > 0 else _SHARES
        for share in shares:
            limits = self._limits_for_share(job.request, share)
            if job.request.longest <= capacity(limits):
                # The state still fits, so it is enough to send fewer questions with it.
                return self._spread_questions(job, limits)
            if jobs := self._cut_part(job, limits, keep_unfit=False):
                return jobs

        # No share was reached, perhaps because one record is most of the part. If that record gets a request
        # of its own, the other records can still be judged.
        jobs = self._cut_part(job, self._limits_for_share(job.request, _HALF), keep_unfit=True)
        new_parts = {new_job.part_place for new_job in jobs}
        return jobs if len(new_parts) > 1 else []

    def _limits_for_share(self, request: PlannedRequest[Any], share: float) -> Limits:
        """Limits under which a request can be only `share` of the size of this one.

        The server does not say which of its two limits was exceeded, so both shrink by the same factor.
        """
        limits = self._limits
        fullness = max(request.longest / limits.longest, request.tokens / limits.total)
        factor = share * fullness
        longest = max(1, int(limits.longest * factor))
        total = max(1, int(limits.total * factor))
        return replace(limits, longest=longest, total=total)

    def _spread_questions(self, job: Job, limits: Limits) -> list[Job]:
        """Jobs that send the same part as `job` does, and share its questions among them."""
        with_own_questions = replace(job.measured, questions=dict(job.request.questions))
        jobs = jobs_for(with_own_questions, job.place, limits, job.cuts + 1)
        return [replace(new_job, measured=job.measured, part_place=job.part_place) for new_job in jobs]

    def _cut_part(self, job: Job, limits: Limits, *, keep_unfit: bool) -> list[Job]:
        """Jobs for the pieces of the job's part, or an empty list if it cannot be cut to these limits."""
        try:
            pieces = self._planner.divide(job.measured.part, capacity(limits), keep_unfit=keep_unfit)
        except InvalidRequestError:
            return []
        self._check.require_mergeable(piece.questions for piece in pieces)

        # If the part's questions were spread over several jobs, the pieces must not repeat the other jobs'
        # questions. `question_tokens` has all the part's keys, whereas `questions` may have been narrowed.
        asked_elsewhere: set[Hashable] = job.measured.question_tokens.keys() - job.request.questions.keys()
        jobs = []
        unasked = []
        for index, piece in enumerate(pieces):
            place = (*job.place, index)
            if not piece.questions:
                unasked.append((place, piece))
                continue
            questions = {key: value for key, value in piece.questions.items() if key not in asked_elsewhere}
            # A piece with an error could not be cut to the smaller limits, so it is tried as it is.
            piece_limits = self._limits if piece.error else limits
            jobs += jobs_for(replace(piece, questions=questions), place, piece_limits, job.cuts + 1)
        if jobs:
            jobs[0] = replace(jobs[0], unasked=tuple(unasked))
        return jobs


def _is_as_large(request: PlannedRequest[Any], other: PlannedRequest[Any]) -> bool:
    """True if `request` is at least as large as `other` by every measure that a server may limit."""
    return (
        request.longest >= other.longest
        and request.tokens >= other.tokens
        and len(request.questions) >= len(other.questions)
    )
