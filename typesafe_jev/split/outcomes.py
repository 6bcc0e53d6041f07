"""Collecting what became of each job of a split, and making the result of it.

Everything is filed under its place in the input and read back in that order, so the order in which
replies arrive never shows. A file has an entry in `by_file` only if all of it was judged.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from ..answers import Answer, Response, Usage, by_key
from ..errors import JevError
from ..groups.layout import Layout, joined
from ..questions import QuestionSet
from ..wire.request import Shape, shaped
from .merge import Merge, combine, rule_for
from .planner import MeasuredPart, Planner
from .refusals import Job, Place
from .results import FileResult, PartResult, SplitResult, Unjudged


class _Merged(NamedTuple):
    answers: dict[Hashable, Answer]
    decided_by: dict[Hashable, PartResult[Any, Any]]
    combined: frozenset[Hashable]


class Outcomes:
    def __init__(self, planned: Sequence[MeasuredPart], planner: Planner, merge: Merge | None) -> None:
        self._planned, self._planner, self._merge = planned, planner, merge
        self._answered: dict[Place, tuple[MeasuredPart, dict[Place, Response[Any]]]] = {}
        self._unjudged: dict[Place, Unjudged[Any]] = {}
        self._billed: dict[Place, Usage] = {}
        for index, measured in enumerate(planned):
            if measured.error:
                self._unjudged[index,] = Unjudged(
                    part=measured.part, questions=list(measured.questions), error=measured.error
                )
            elif not measured.questions:
                self._answered[index,] = (measured, {})

    def bill(self, job: Job, usage: Usage | None) -> None:
        """An error may be billed too, as when a server answers about a state that it cut short."""
        if usage:
            self._billed[job.place] = usage

    def answer(self, job: Job, response: Response[Any]) -> None:
        self._answered.setdefault(job.part_place, (job.measured, {}))[1][job.place] = response
        self._list_unasked(job)

    def give_up(self, job: Job, error: JevError) -> None:
        self._unjudged[job.place] = Unjudged(
            part=job.measured.part, questions=list(job.request.questions), error=error
        )
        self._list_unasked(job)

    def _list_unasked(self, job: Job) -> None:
        for place, measured in job.unasked:
            self._answered[place] = (measured, {})

    def result(self) -> SplitResult[Any, Any]:
        places = sorted(self._answered)
        parts = [_part_result(*self._answered[place]) for place in places]

        @cache
        def weight(index: int) -> int:
            return max(1, self._planner.counter.text(parts[index].part.text))

        merged = _merge(parts, range(len(parts)), self._merge, weight)
        asked = [self._answered[place][0] for place in places]
        asked += [self._planned[place[0]] for place in self._unjudged]
        return SplitResult(
            answers=shaped(merged.answers, self._planner.fixed_shape or _common_shape(asked)),
            usage=_total(self._billed[place] for place in sorted(self._billed)),
            parts=parts,
            skipped=self._planner.skipped,
            unjudged=[self._unjudged[place] for place in sorted(self._unjudged)],
            decided_by=merged.decided_by,
            combined=merged.combined,
            models=sorted({response.model for part in parts for response in part.responses}),
            _by_file=self._by_file(places, parts, weight) if self._planner.per else None,
        )

    def _by_file(
        self, places: Sequence[Place], parts: Sequence[PartResult[Any, Any]], weight: Callable[[int], int]
    ) -> dict[str, FileResult[Any, Any]]:
        indexes: defaultdict[str, list[int]] = defaultdict(list)
        for index, place in enumerate(places):
            indexes[self._path_at(place)].append(index)
        billed: defaultdict[str, list[Usage]] = defaultdict(list)
        for place in sorted(self._billed):
            billed[self._path_at(place)].append(self._billed[place])
        # In a series of commits, one path can be judged in one commit and skipped in another.
        not_whole = {*map(self._path_at, self._unjudged), *(one.path for one in self._planner.skipped)}

        files = {}
        for path, own in indexes.items():
            if path not in not_whole and (merged := _merge(parts, own, self._merge, weight)).answers:
                shape = _common_shape(self._answered[places[index]][0] for index in own)
                files[path] = FileResult(
                    answers=shaped(merged.answers, shape),
                    usage=_total(billed[path]),
                    path=path,
                    parts=[parts[index] for index in own],
                    decided_by=merged.decided_by,
                    combined=merged.combined,
                )
        return files

    def _path_at(self, place: Place) -> str:
        return self._planned[place[0]].path


def _part_result(measured: MeasuredPart, replies: dict[Place, Response[Any]]) -> PartResult[Any, Any]:
    responses = [replies[place] for place in sorted(replies)]
    answers = {key: answer for response in responses for key, answer in response.answers.items()}
    return PartResult(
        answers=shaped(answers, measured.shape),
        usage=_total(response.usage for response in responses),
        part=measured.part,
        responses=responses,
    )


def _merge(
    parts: Sequence[PartResult[Any, Any]],
    chosen: Iterable[int],
    merge: Merge | None,
    weight: Callable[[int], int],
) -> _Merged:
    """One answer for each key that the parts at the `chosen` indexes answered."""
    plain = {index: by_key(parts[index].answers) for index in chosen}
    sources: dict[Hashable, list[int]] = {}
    for index, its_answers in plain.items():
        for key in its_answers:
            sources.setdefault(key, []).append(index)
    answers, decided_by = {}, {}
    for key, indexes in sources.items():
        readings: list[Any] = [plain[index][key] for index in indexes]
        answers[key], decider = combine(
            rule_for(merge, key, readings[0].type), readings, map(weight, indexes)
        )
        decided_by[key] = parts[indexes[decider]]
    return _Merged(answers, decided_by, frozenset(key for key, found in sources.items() if len(found) > 1))


def _common_shape(parts: Iterable[MeasuredPart]) -> Shape:
    """The shape for merged answers. A part with nothing to ask has no say."""
    # An `Each` with no options asks nothing, but it has an answer.
    asking = (measured for measured in parts if measured.questions or isinstance(measured.shape, Layout))
    shapes = list(dict.fromkeys(measured.shape for measured in asking))
    layouts = [shape for shape in shapes if isinstance(shape, Layout)]
    containers = dict.fromkeys(shape.container if isinstance(shape, Layout) else shape for shape in shapes)
    container = next(iter(containers)) if len(containers) == 1 else _common_class(list(containers))
    if layouts:
        return joined(layouts, container)
    return container if isinstance(container, type) else None


def _common_class(containers: Sequence[Any]) -> type[QuestionSet] | None:
    """The class that extends all the others, or else the nearest base that they share. None for a dict."""
    classes: list[type[QuestionSet]] = [one for one in containers if isinstance(one, type)]
    if not classes or len(classes) < len(containers):
        return None
    for shape in classes:
        if all(issubclass(shape, other) for other in classes):
            return shape
    bases = (base for base in classes[0].__mro__ if issubclass(base, QuestionSet))
    return next(base for base in bases if all(issubclass(other, base) for other in classes))


def _total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())
