"""The progress of one `ask_split`: what to send next, what a refusal changes, and the merged result."""

from collections import deque
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ..answers import Answer, Response, Usage, by_key
from ..errors import InvalidRequestError, JevError
from ..limits import Limits
from ..wire.request import shaped
from .merge import Merge, combine, rule_for
from .planner import MeasuredPart, Planner, capacity, spread
from .results import PartResult, PlannedRequest, SplitResult, Unjudged

# The share of a refused request's size to aim for. A large fixed state may leave no room for the
# first, so milder ones follow. From the second refusal on, halving is tried before them.
_SHRINK = (0.75, 0.9, 0.97)
_MAX_REFUSALS = 6


# Sorts parts and requests into the input's order, whatever order they finish in.
Place: TypeAlias = tuple[int, ...]


class Job(NamedTuple):
    place: Place
    part_place: Place
    measured: MeasuredPart
    request: PlannedRequest[Any]
    refusals: int


class SplitRun:
    def __init__(self, planner: Planner, limits: Limits, merge: Merge | None, allow_partial: bool) -> None:
        self._planner, self._limits, self._merge = planner, limits, merge
        self._untouched = deque(planner.parts(limits, keep_unfit=allow_partial))
        self._check_merge()
        self.splittable = planner.splittable
        self._opened = 0
        self._ready: deque[Job] = deque()
        self._parts: dict[Place, tuple[Any, dict[Place, Response[Any]]]] = {}
        self._unjudged: dict[Place, Unjudged[Any]] = {}
        self._stopped_by: JevError | None = None
        self._billed: dict[Place, Usage] = {}
        self.finished = 0
        self.total = self._count_untouched()

    def _check_merge(self) -> None:
        """Whatever would make merging fail is found before any money is spent."""
        kinds: dict[Any, tuple[str, int]] = {}
        for measured in self._untouched:
            for key, question in measured.questions.items():
                kind = question._encoded.kind
                scale = (kind, len(question._encoded.outcomes) if kind == "score" else 0)
                if kinds.setdefault(key, scale) != scale:
                    raise InvalidRequestError(f"Question {key!r} has another type or scale in another part.")
        for key in self._merge if isinstance(self._merge, Mapping) else [None]:
            rule_for(self._merge, key, "noul")
        fixed = self._planner.fixed_questions
        if (
            fixed
            and isinstance(self._merge, Mapping)
            and (stray := [key for key in self._merge if key not in fixed])
        ):
            raise InvalidRequestError(f"merge names {stray[0]!r}, which is not one of the questions.")

    def _count_untouched(self) -> int:
        return sum(
            1 for measured in self._untouched if not measured.error for _ in spread(measured, self._limits)
        )

    def next_job(self) -> Job | None:
        while self._ready or self._untouched:
            if not self._ready:
                self._ready += self._open(self._untouched.popleft(), (self._opened,), self._limits, 0)
                self._opened += 1
            elif self._stopped_by:
                self._give_up(self._ready.popleft(), self._stopped_by)
            else:
                return self._ready.popleft()
        return None

    def _open(self, measured: MeasuredPart, place: Place, limits: Limits, refusals: int) -> list[Job]:
        if measured.error:
            self._unjudged[place] = Unjudged(
                part=measured.part, questions=list(measured.questions), error=measured.error
            )
            return []
        if not measured.questions:
            self._parts[place] = (measured.part, {})
        return [
            Job((*place, index), place, measured, request, refusals)
            for index, request in enumerate(spread(measured, limits))
        ]

    def record(self, job: Job, outcome: Response[Any] | JevError) -> None:
        self.finished += 1
        self._billed[job.place] = outcome.usage or Usage()
        if isinstance(outcome, Response):
            self._parts.setdefault(job.part_place, (job.measured.part, {}))[1][job.place] = outcome
            return
        self._give_up(job, outcome)
        # A server that has accepted nothing, and refuses even the smallest cut, will refuse the rest.
        hopeless = job.refusals >= _MAX_REFUSALS and not self._parts
        if outcome.fatal or hopeless:
            self._stopped_by = outcome

    def _give_up(self, job: Job, error: JevError) -> None:
        self._unjudged[job.place] = Unjudged(
            part=job.measured.part, questions=list(job.request.questions), error=error
        )

    def shrink(self, job: Job) -> int:
        """Replace a request that the server found too large with smaller ones. Returns how many."""
        if job.refusals >= _MAX_REFUSALS or self._stopped_by:
            return 0
        for factor in (0.5, *_SHRINK) if job.refusals else _SHRINK:
            # The server does not say which limit was passed, so both come down in step.
            fullness = max(
                job.request.longest / self._limits.longest, job.request.tokens / self._limits.total
            )
            limits = _scaled(self._limits, factor * fullness)
            if jobs := self._replan(job, limits):
                self._ready.extendleft(reversed(jobs))
                self.total += len(jobs) - 1
                if fullness > 0.5:  # The refusal of a small request says little about the limit.
                    self._repack(limits)
                return len(jobs)
        return 0

    def _replan(self, job: Job, limits: Limits) -> list[Job]:
        if job.request.longest <= capacity(limits):  # The part fits; only its questions need spreading.
            jobs = self._open(
                replace(job.measured, questions=dict(job.request.questions)),
                job.place,
                limits,
                job.refusals + 1,
            )
            return [one._replace(part_place=job.part_place, measured=job.measured) for one in jobs]
        try:
            pieces = self._planner.divide(job.measured.part, capacity(limits))
        except InvalidRequestError:
            return []
        # The part's other requests, and those of the parts that it was cut from, ask these.
        elsewhere = job.measured.question_tokens.keys() - job.request.questions.keys()
        jobs = []
        for index, piece in enumerate(pieces):
            own = replace(
                piece, questions={k: one for k, one in piece.questions.items() if k not in elsewhere}
            )
            jobs += self._open(own, (*job.place, index), limits, job.refusals + 1)
        return jobs

    def _repack(self, limits: Limits) -> None:
        """Pack the parts not yet sent to the lower limits, so that they are not refused in turn."""
        if not self._untouched or limits.longest > self._limits.longest * 0.9:
            return
        rest = self._planner.source.join([measured.part for measured in self._untouched])
        try:
            parts = self._planner.divide(rest, capacity(limits))
        except InvalidRequestError:
            return
        self.total -= self._count_untouched()
        self._untouched, self._limits = deque(parts), limits
        self.total += self._count_untouched()

    def result(self) -> SplitResult[Any, Any]:
        shape = self._planner.shape
        parts: list[PartResult[Any, Any]] = []
        sources: dict[Any, list[int]] = {}
        for _, (part, replies) in sorted(self._parts.items()):
            responses = [response for _, response in sorted(replies.items())]
            own = {key: answer for response in responses for key, answer in response.answers.items()}
            for key in own:
                sources.setdefault(key, []).append(len(parts))
            usage = sum((response.usage for response in responses), Usage())
            parts.append(PartResult(answers=shaped(own, shape), usage=usage, part=part, responses=responses))

        @cache
        def weight(index: int) -> int:
            return max(1, self._planner.counter.text(parts[index].part.text))

        answers: dict[Any, Answer] = {}
        decided_by = {}
        for key, indexes in sources.items():
            readings: list[Any] = [by_key(parts[index].answers)[key] for index in indexes]
            rule = rule_for(self._merge, key, readings[0].type)
            answers[key], decider = combine(rule, readings, map(weight, indexes))
            decided_by[key] = parts[indexes[decider]]
        return SplitResult(
            answers=shaped(answers, shape),
            usage=sum((usage for _, usage in sorted(self._billed.items())), Usage()),
            parts=parts,
            skipped=self._planner.skipped,
            unjudged=[one for _, one in sorted(self._unjudged.items())],
            decided_by=decided_by,
            combined=frozenset(key for key, indexes in sources.items() if len(indexes) > 1),
            models=sorted({response.model for part in parts for response in part.responses}),
        )


def _scaled(limits: Limits, share: float) -> Limits:
    return Limits(longest=max(1, int(limits.longest * share)), total=max(1, int(limits.total * share)))
