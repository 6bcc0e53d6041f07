"""From a question's answer to the value of a field.

Readers go by an option's name, so they also work on answers that were read back from JSON.
"""

import statistics
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias, get_origin

from ..answers import BoxCoordinates, spelling
from ..questions import Box, Choice, Noul, Question, Score
from .types import COLLECTIONS, FieldType, item_type, key_and_value_types, values_of, whole_numbers, with_none

Reader: TypeAlias = Callable[[Any], object]


def reader_for(question: Question[Any], kind: FieldType) -> Reader | None:
    """None if the field's type cannot hold the answer."""
    if isinstance(question, Noul):
        return _noul_reader(kind)
    if isinstance(question, Box):
        return attrgetter("box") if kind.only is BoxCoordinates else None
    if isinstance(question, Score):
        return _score_reader(question, kind)
    names = list(question._encoded.outcomes)
    if isinstance(question, Choice):
        return _choice_reader(names, kind)
    return _each_reader(names, kind)


def _noul_reader(kind: FieldType) -> Reader | None:
    if kind.only is float:
        return lambda answer: kind.within_bounds(answer.noul)
    if kind.only is bool:
        return lambda answer: answer.noul > 0.5
    return None


def _score_reader(question: Score, kind: FieldType) -> Reader | None:
    if kind.only in (int, float):
        return attrgetter("level" if kind.only is int else "score")
    levels = _held(kind, [spelling(level) for level in question.criteria])
    if not levels:
        return None
    return lambda answer: levels[spelling(question.criteria[answer.level])]


def _choice_reader(names: list[str], kind: FieldType) -> Reader | None:
    if kind.only is float:
        return _rating_reader(names, kind)
    choices = _held(kind, names)
    if not choices:
        return None
    return lambda answer: choices[spelling(answer.choice)]


def _rating_reader(names: list[str], kind: FieldType) -> Reader | None:
    """The mean of the numbers that were offered, weighted by their probabilities, as a Score's is."""
    numbers = with_none(whole_numbers(kind), kind)
    if not numbers.keys() >= set(names):
        return None

    def read(answer: Any) -> float | None:
        if numbers[answer.choice] is None:
            return None
        offered = [name for name in names if numbers[name] is not None]
        weights = [answer.probabilities[name] for name in offered]
        return round(statistics.fmean([numbers[name] for name in offered], weights), 2)

    return read


def _each_reader(names: list[str], kind: FieldType) -> Reader | None:
    if entry := key_and_value_types(kind):
        keys = _held(entry[0], names)
        read = _noul_reader(entry[1])
        if keys is None or read is None:
            return None
        return lambda answer: {keys[spelling(option)]: read(answer[option]) for option in answer}
    item = item_type(kind)
    tags = _held(item, names) if item else None
    if tags is None:
        return None
    collection = COLLECTIONS[get_origin(kind.only)]
    return lambda answer: collection(tags[spelling(option)] for option in answer.above(0.5))


def _held(kind: FieldType, names: list[str]) -> dict[str, Any] | None:
    """The field's value for each option's name. None if the field cannot hold one of them."""
    if kind.only is str:
        return {name: name for name in names}
    if kind.only is int and all(name.removeprefix("-").isdecimal() for name in names):
        return {name: int(name) for name in names}
    choices = with_none(values_of(kind), kind)
    return choices if choices.keys() >= set(names) else None
