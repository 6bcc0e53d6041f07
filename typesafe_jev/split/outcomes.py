"""Collecting the outcome of each job of a split, and making the `SplitResult` from them.

Each outcome is stored under its `Place` in the input, and is read back in the order of those places. So the
result does not depend on the order in which the replies arrived.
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


class _Answered(NamedTuple):
    """A part, and the responses that it has had so far. A part that has nothing to ask never has any."""

    measured: MeasuredPart
    responses: dict[Place, Response[Any]]


class _Merged(NamedTuple):
    answers: dict[Hashable, Answer]
    decided_by: dict[Hashable, PartResult[Any, Any]]
    combined: frozenset[Hashable]


class Outcomes:
    """What has been answered, given up and billed so far in one split."""

    def __init__(self, planned: Sequence[MeasuredPart], planner: Planner, merge: Merge | None) -> None:
        self._planned = planned
        self._planner = planner
        self._merge = merge
        self._answered: dict[Place, _Answered] = {}
        self._unjudged: dict[Place, Unjudged[Any]] = {}
        self._billed: dict[Place, Usage] = {}
        # Two kinds of part get no job, so their outcome is known already.
        for index, measured in enumerate(planned):
            place = (index,)
            if measured.error:
                self._unjudged[place] = Unjudged(
                    part=measured.part, questions=list(measured.questions), error=measured.error
                )
            elif not measured.questions:
                self._answered[place] = _Answered(measured, {})

    def bill(self, job: Job, usage: Usage | None) -> None:
        """An error may be billed too, as when a server answers about a state that it cut short."""
        if usage:
            self._billed[job.place] = usage

    def answer(self, job: Job, response: Response[Any]) -> None:
        answered = self._answered.setdefault(job.part_place, _Answered(job.measured, {}))
        answered.responses[job.place] = response
        self._add_unasked_parts(job)

    def give_up(self, job: Job, error: JevError) -> None:
        self._unjudged[job.place] = Unjudged(
            part=job.measured.part, questions=list(job.request.questions), error=error
        )
        self._add_unasked_parts(job)

    def _add_unasked_parts(self, job: Job) -> None:
        for place, measured in job.unasked:
            self._answered[place] = _Answered(measured, {})

    def result(self) -> SplitResult[Any, Any]:
        parts = {place: _part_result(self._answered[place]) for place in sorted(self._answered)}

        @cache
        def weight_of(place: Place) -> int:
            """A part's weight in a mean is its tokens. They are counted only if some rule is "mean"."""
            return max(1, self._planner.counter.text(parts[place].part.text))

        merged = _merge(parts, self._merge, weight_of)
        models: set[str] = set()
        for part in parts.values():
            models.update(response.model for response in part.responses)
        return SplitResult(
            answers=shaped(merged.answers, self._planner.fixed_shape or self._shape_of_all_parts()),
            usage=_total(self._billed[place] for place in sorted(self._billed)),
            parts=list(parts.values()),
            skipped=self._planner.skipped,
            unjudged=[self._unjudged[place] for place in sorted(self._unjudged)],
            decided_by=merged.decided_by,
            combined=merged.combined,
            models=sorted(models),
            _by_file=self._results_by_file(parts, weight_of) if self._planner.per else None,
        )

    def _shape_of_all_parts(self) -> Shape:
        """Unjudged parts count too, so that a failure does not change the type of `answers`."""
        answered_parts = [self._answered[place].measured for place in sorted(self._answered)]
        unjudged_parts = [self._planned_part(place) for place in self._unjudged]
        return _common_shape(answered_parts + unjudged_parts)

    def _results_by_file(
        self, parts: dict[Place, PartResult[Any, Any]], weight_of: Callable[[Place], int]
    ) -> dict[str, FileResult[Any, Any]]:
        """A result for each file that was judged completely."""
        parts_by_path: defaultdict[str, dict[Place, PartResult[Any, Any]]] = defaultdict(dict)
        for place, part in parts.items():
            parts_by_path[self._planned_part(place).path][place] = part
        usages_by_path: defaultdict[str, list[Usage]] = defaultdict(list)
        for place in sorted(self._billed):
            usages_by_path[self._planned_part(place).path].append(self._billed[place])
        incomplete_paths = {self._planned_part(place).path for place in self._unjudged}
        # In a series of commits, one path can be judged in one commit and skipped in another.
        incomplete_paths.update(skipped.path for skipped in self._planner.skipped)

        results = {}
        for path, file_parts in parts_by_path.items():
            if path in incomplete_paths:
                continue
            merged = _merge(file_parts, self._merge, weight_of)
            if not merged.answers:
                continue
            shape = _common_shape(self._answered[place].measured for place in file_parts)
            results[path] = FileResult(
                answers=shaped(merged.answers, shape),
                usage=_total(usages_by_path[path]),
                path=path,
                parts=list(file_parts.values()),
                decided_by=merged.decided_by,
                combined=merged.combined,
            )
        return results

    def _planned_part(self, place: Place) -> MeasuredPart:
        """The part of the original plan that this place lies in."""
        return self._planned[place[0]]


def _part_result(answered: _Answered) -> PartResult[Any, Any]:
    responses = [answered.responses[place] for place in sorted(answered.responses)]
    answers = {}
    for response in responses:
        answers.update(response.answers)
    return PartResult(
        answers=shaped(answers, answered.measured.shape),
        usage=_total(response.usage for response in responses),
        part=answered.measured.part,
        responses=responses,
    )


def _merge(
    parts: dict[Place, PartResult[Any, Any]], merge: Merge | None, weight_of: Callable[[Place], int]
) -> _Merged:
    """One answer for each key that any of these parts answered."""
    answers_by_key: defaultdict[Hashable, list[Any]] = defaultdict(list)
    places_by_key: defaultdict[Hashable, list[Place]] = defaultdict(list)
    for place, part in parts.items():
        for key, answer in by_key(part.answers).items():
            answers_by_key[key].append(answer)
            places_by_key[key].append(place)

    merged_answers = {}
    decided_by = {}
    for key, answers in answers_by_key.items():
        places = places_by_key[key]
        rule = rule_for(merge, key, answers[0].type)
        merged_answers[key], deciding_index = combine(rule, answers, map(weight_of, places))
        decided_by[key] = parts[places[deciding_index]]
    combined = frozenset(key for key, answers in answers_by_key.items() if len(answers) > 1)
    return _Merged(merged_answers, decided_by, combined)


def _common_shape(parts: Iterable[MeasuredPart]) -> Shape:
    """The shape for merged answers, when each part may have been given its questions in another form.

    The *container* of a part's questions is a `QuestionSet` class, a `Fields`, or None for a mapping.
    """
    layouts = []
    containers = []
    for measured in parts:
        if isinstance(measured.shape, Layout):
            # This counts even if it asks nothing, because an `Each` with no options still has an answer.
            layouts.append(measured.shape)
            containers.append(measured.shape.container)
        elif measured.questions:
            containers.append(measured.shape)

    distinct_containers = list(dict.fromkeys(containers))
    if len(distinct_containers) == 1:
        container = distinct_containers[0]
    else:
        container = _common_class(distinct_containers)
    if layouts:
        return joined(list(dict.fromkeys(layouts)), container)
    return container if isinstance(container, type) else None


def _common_class(containers: Sequence[Any]) -> type[QuestionSet] | None:
    """The class that extends all the others, or else the nearest base that they share.

    If any container is not a class, this returns None, and the merged answers are a dict.
    """
    if not containers or not all(isinstance(container, type) for container in containers):
        return None
    classes: Sequence[type[QuestionSet]] = containers
    for candidate in classes:
        if all(issubclass(candidate, other) for other in classes):
            return candidate
    for base in classes[0].__mro__:
        if issubclass(base, QuestionSet) and all(issubclass(other, base) for other in classes):
            return base
    return None


def _total(usages: Iterable[Usage]) -> Usage:
    return sum(usages, Usage())
