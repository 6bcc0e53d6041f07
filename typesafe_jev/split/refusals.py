"""What to send in place of a request that the server found too large.

A server does not say what its limit is, so the refused request is cut to a share of its own size, and
so on down. Of the pieces, only the first is sent: it is the probe, and the rest wait behind it. When a
probe gets through, each waiting piece that is as large as the last refused request is cut unsent.

Invariant: what replaces a job depends on that job and on the replies to its own pieces, and on nothing
else. Neither timing, concurrency nor another file can change it, so caches and recordings match on a
rerun. The shares decide the bytes that are sent, and must stay as they are.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from ..errors import InvalidRequestError
from ..limits import Limits
from .merge import MergeCheck
from .planner import MeasuredPart, Planner, capacity, spread
from .results import PlannedRequest

# The share of a refused request's size to aim for. A large fixed state may leave no room for the
# first, so milder ones follow. From the second cut on, halving is tried before them.
_SHARES = (0.75, 0.9, 0.97)
_HALF = 0.5
# Ten cuts bring the long context's 256,000 tokens under 512.
_MAX_CUTS = 12

# Sorts parts and requests into the input's order, whatever order they finish in.
Place: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Job:
    """A request to send, and where it stands in the split."""

    request: PlannedRequest[Any]
    measured: MeasuredPart
    place: Place
    part_place: Place
    cuts: int = 0
    """How many times its content has been cut since the plan."""
    waiting: tuple["Job", ...] = ()
    """For a probe, the jobs that wait for its outcome."""
    replaces: PlannedRequest[Any] | None = None
    """For a probe, the refused request that it was cut from."""
    unasked: tuple[tuple[Place, MeasuredPart], ...] = ()
    """Pieces of the same cut that have nothing to ask. They ride along, to be listed in the result."""


def jobs_for(measured: MeasuredPart, place: Place, limits: Limits, cuts: int = 0) -> list[Job]:
    return [
        Job(request, measured, (*place, index), place, cuts)
        for index, request in enumerate(spread(measured, limits))
    ]


class Recutter:
    def __init__(self, planner: Planner, limits: Limits, check: MergeCheck) -> None:
        self._planner, self._limits, self._check = planner, limits, check

    def probe_for(self, refused: Job) -> Job | None:
        """The next job to try, with the rest waiting behind it. None if `refused` cannot be cut.

        Raises `InvalidRequestError` if the answers of its pieces could not be merged.
        """
        if not (pieces := self._cut(refused)):
            return None
        return replace(pieces[0], waiting=(*pieces[1:], *refused.waiting), replaces=refused.request)

    def release(self, probe: Job) -> list[Job]:
        """The jobs behind a probe that got through, each cut smaller than what was last refused."""
        return self._cut_below(probe.waiting, probe.replaces) if probe.replaces else []

    def _cut_below(self, jobs: Sequence[Job], refused: PlannedRequest[Any]) -> list[Job]:
        smaller = []
        for job in jobs:
            try:
                pieces = self._cut(job) if _as_large(job.request, refused) else []
            except InvalidRequestError:  # It is sent uncut, and this error is reported if it is refused.
                pieces = []
            smaller += self._cut_below(pieces, refused) if pieces else [job]
        return smaller

    def _cut(self, job: Job) -> list[Job]:
        if jobs := self._smaller(job):
            jobs[0] = replace(jobs[0], unasked=job.unasked + jobs[0].unasked)
        return jobs

    def _smaller(self, job: Job) -> list[Job]:
        if job.cuts >= _MAX_CUTS:
            return []
        for share in (_HALF, *_SHARES) if job.cuts else _SHARES:
            limits = self._share_of(job.request, share)
            if job.request.longest <= capacity(limits):
                return self._spread_questions(job, limits)
            if jobs := self._cut_part(job, limits, keep_unfit=False):
                return jobs
        # One record may be most of the part. Set apart, it no longer takes its neighbours down with it.
        jobs = self._cut_part(job, self._share_of(job.request, _HALF), keep_unfit=True)
        return jobs if len({one.part_place for one in jobs}) > 1 else []

    def _share_of(self, request: PlannedRequest[Any], share: float) -> Limits:
        """The server does not say which limit was passed, so both come down in step."""
        limits = self._limits
        share *= max(request.longest / limits.longest, request.tokens / limits.total)
        return replace(
            limits, longest=max(1, int(limits.longest * share)), total=max(1, int(limits.total * share))
        )

    def _spread_questions(self, job: Job, limits: Limits) -> list[Job]:
        own = replace(job.measured, questions=dict(job.request.questions))
        return [
            replace(one, measured=job.measured, part_place=job.part_place)
            for one in jobs_for(own, job.place, limits, job.cuts + 1)
        ]

    def _cut_part(self, job: Job, limits: Limits, *, keep_unfit: bool) -> list[Job]:
        try:
            pieces = self._planner.divide(job.measured.part, capacity(limits), keep_unfit=keep_unfit)
        except InvalidRequestError:
            return []
        self._check.require_mergeable(piece.questions for piece in pieces)
        # The part's other requests, and those of the parts that it was cut from, ask these.
        elsewhere: set[Hashable] = job.measured.question_tokens.keys() - job.request.questions.keys()
        jobs = []
        for index, piece in enumerate(pieces):
            own = {key: question for key, question in piece.questions.items() if key not in elsewhere}
            room = self._limits if piece.error else limits
            jobs += jobs_for(replace(piece, questions=own), (*job.place, index), room, job.cuts + 1)
        unasked = tuple(((*job.place, index), one) for index, one in enumerate(pieces) if not one.questions)
        return [replace(jobs[0], unasked=unasked), *jobs[1:]] if jobs else []


def _as_large(request: PlannedRequest[Any], other: PlannedRequest[Any]) -> bool:
    """True if `request` is at least as large by every measure that a server may limit."""
    return (
        request.longest >= other.longest
        and request.tokens >= other.tokens
        and len(request.questions) >= len(other.questions)
    )
