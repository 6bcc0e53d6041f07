"""Making one answer out of several."""

import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, TypeAlias

from ..answers import (
    Answer,
    BoxAnswer,
    BoxCoordinates,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    choice_confidence,
    score_confidence,
)
from ..errors import InvalidRequestError

Rule: TypeAlias = Literal["max", "min", "mean"] | Callable[[Sequence[Any]], Answer]
Merge: TypeAlias = Rule | Mapping[Any, Rule]

_EDGES = tuple(BoxCoordinates.model_fields)


def rule_for(merge: Merge | None, key: object, kind: str) -> Rule:
    rule = merge.get(key) if isinstance(merge, Mapping) else merge
    if rule is None:
        return "mean" if kind == "choice" else "max"
    if not callable(rule) and rule not in ("max", "min", "mean"):
        raise InvalidRequestError(f'A merge rule is "max", "min", "mean" or a function, not {rule!r}.')
    return rule


def combine(rule: Rule, answers: Sequence[Answer], weights: Iterable[int]) -> tuple[Answer, int]:
    """The merged answer, and the index of the one that decided it. Ties go to the earliest."""
    indexes = range(len(answers))
    if callable(rule):
        merged = rule(answers)
        if not isinstance(merged, type(answers[0])):
            raise TypeError(f"A merge function must return a {type(answers[0]).__name__}.")
        return merged, min(
            indexes, key=lambda i: (answers[i] is not merged, abs(_reading(answers[i]) - _reading(merged)))
        )
    if rule != "mean" or len(answers) == 1:
        index = (min if rule == "min" else max)(indexes, key=lambda i: _reading(answers[i]))
        return answers[index], index
    sizes = list(weights)
    merged = mean(answers, sizes)
    return merged, max(indexes, key=lambda i: sizes[i] * _support(answers[i], merged))


def _reading(answer: Any) -> float:
    """What "max" and "min" compare. Options and boxes have no order, so for them it is confidence."""
    value = getattr(answer, answer.type if answer.type in ("noul", "score") else "confidence")
    return float(value or 0)


def _support(answer: Any, merged: Answer) -> float:
    if isinstance(merged, ChoiceAnswer):
        return float(answer.probabilities.get(merged.choice, 0))
    return _reading(answer)


def mean(answers: Sequence[Any], weights: Sequence[int]) -> Answer:
    def average(values: Iterable[float]) -> float:
        return round(statistics.fmean(list(values), weights), 12)

    first, reading = answers[0], average(map(_reading, answers))
    if isinstance(first, NoulAnswer):
        return NoulAnswer(noul=reading)
    if isinstance(first, BoxAnswer):
        edges = {edge: average(getattr(one.box, edge) for one in answers) for edge in _EDGES}
        known = all(one.confidence is not None for one in answers)
        return BoxAnswer(box=BoxCoordinates(**edges), confidence=reading if known else None)
    # Parts may offer different options; one that a part lacks has no probability there.
    outcomes = dict.fromkeys(outcome for one in answers for outcome in one.probabilities)
    probabilities = {
        outcome: average(one.probabilities.get(outcome, 0) for one in answers) for outcome in outcomes
    }
    values = list(probabilities.values())
    if isinstance(first, ScoreAnswer):
        return ScoreAnswer(
            score=reading,
            confidence=score_confidence(values),
            legend=first.legend,
            probabilities=probabilities,
        )
    choice = max(probabilities, key=probabilities.__getitem__)
    return ChoiceAnswer(choice=choice, confidence=choice_confidence(values), probabilities=probabilities)


def deviation(answers: Sequence[Any], merged: Answer) -> float:
    if isinstance(merged, BoxAnswer):
        return max(statistics.stdev(float(getattr(one.box, edge)) for one in answers) for edge in _EDGES)
    return statistics.stdev(_support(one, merged) for one in answers)
