"""Readers, which are functions that turn a question's answer into the value of a model's field.

A reader looks an option up by its name, so it also works on an answer that was read back from JSON. Each
function here returns a reader, or None if the field's type cannot hold the question's answer.
"""

import statistics
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeAlias, get_origin

from ..answers import BoxCoordinates, spelling
from ..questions import Box, Choice, Noul, Question, Score, encoded_of
from .types import (
    COLLECTIONS,
    FieldType,
    allowed_values,
    item_type,
    key_and_value_types,
    whole_numbers,
    with_none_option,
)

Reader: TypeAlias = Callable[[Any], object]


def reader_for(question: Question[Any], field_type: FieldType) -> Reader | None:
    if isinstance(question, Noul):
        return _noul_reader(field_type)
    if isinstance(question, Box):
        return attrgetter("box") if field_type.sole_type is BoxCoordinates else None
    if isinstance(question, Score):
        return _score_reader(question, field_type)
    names = list(encoded_of(question).outcomes)
    if isinstance(question, Choice):
        return _choice_reader(names, field_type)
    return _each_reader(names, field_type)


def _noul_reader(field_type: FieldType) -> Reader | None:
    if field_type.sole_type is float:
        return lambda answer: field_type.within_bounds(answer.noul)
    if field_type.sole_type is bool:
        return lambda answer: answer.noul > 0.5
    return None


def _score_reader(question: Score, field_type: FieldType) -> Reader | None:
    if field_type.sole_type is int:
        return attrgetter("level")
    if field_type.sole_type is float:
        return attrgetter("score")
    levels = _values_by_name(field_type, [spelling(level) for level in question.criteria])
    if not levels:
        return None
    return lambda answer: levels[spelling(question.criteria[answer.level])]


def _choice_reader(names: list[str], field_type: FieldType) -> Reader | None:
    if field_type.sole_type is float:
        return _rating_reader(names, field_type)
    choices = _values_by_name(field_type, names)
    if not choices:
        return None
    return lambda answer: choices[spelling(answer.choice)]


def _rating_reader(names: list[str], field_type: FieldType) -> Reader | None:
    """Reads a Choice among whole numbers as their mean, weighted by probability, as a Score would be read."""
    numbers = with_none_option(whole_numbers(field_type), field_type)
    if not numbers.keys() >= set(names):
        return None

    def read(answer: Any) -> float | None:
        if numbers[answer.choice] is None:
            return None
        offered = [name for name in names if numbers[name] is not None]
        weights = [answer.probabilities[name] for name in offered]
        return round(statistics.fmean([numbers[name] for name in offered], weights), 2)

    return read


def _each_reader(names: list[str], field_type: FieldType) -> Reader | None:
    if mapping_types := key_and_value_types(field_type):
        key_type, value_type = mapping_types
        keys = _values_by_name(key_type, names)
        read_value = _noul_reader(value_type)
        if keys is None or read_value is None:
            return None
        return lambda answer: {keys[spelling(option)]: read_value(answer[option]) for option in answer}

    # A collection gets the options that are more likely than not.
    option_type = item_type(field_type)
    tags = _values_by_name(option_type, names) if option_type else None
    if tags is None:
        return None
    collection = COLLECTIONS[get_origin(field_type.sole_type)]
    return lambda answer: collection(tags[spelling(option)] for option in answer.above(0.5))


def _values_by_name(field_type: FieldType, names: list[str]) -> dict[str, Any] | None:
    """The field's value for each option's name. None if the field cannot hold one of them."""
    if field_type.sole_type is str:
        return {name: name for name in names}
    if field_type.sole_type is int and all(name.removeprefix("-").isdecimal() for name in names):
        return {name: int(name) for name in names}
    choices = with_none_option(allowed_values(field_type), field_type)
    return choices if choices.keys() >= set(names) else None
