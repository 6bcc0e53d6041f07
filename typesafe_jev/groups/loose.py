"""Questions that are inside an attribute of a `QuestionSet`, and would otherwise never be asked.

A dict, list or tuple that holds only questions, at any depth, becomes a group. Anything else that holds a
question has no form for its answers, so it is refused by name.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Set, ValuesView
from dataclasses import fields, is_dataclass
from typing import Any, NoReturn

from ..errors import InvalidRequestError
from ..questions import Question, QuestionSet
from .fields import Several

_MOST_DEPTH = 8
_KINDS = ("noul", "choice", "score", "box", "each")


def question_from(name: str, value: object, declared: Collection[Question[Any]]) -> Question[Any] | None:
    """The question that an attribute stands for. None if all that it holds is `declared` already."""
    if isinstance(value, Iterator):  # What it holds cannot be seen without using it up.
        raise InvalidRequestError(
            f"{name} is an iterator, so no question in it would be asked. Make it a list. If it is a helper, "
            "start its name with an underscore."
        )
    asked = set(map(id, declared))
    if all(id(one) in asked for one in _questions_inside(value, _MOST_DEPTH)):
        return None
    question = _as_question(value, _MOST_DEPTH)
    if question is None:
        refuse_unaskable(name)
    return question


def refuse_unaskable(name: str) -> NoReturn:
    raise InvalidRequestError(
        f"{name} holds a question that cannot be asked. Assign it a question, or a dict or a list of "
        "nothing but questions. If it is a helper, start its name with an underscore."
    )


def _questions_inside(value: object, depth: int) -> Iterator[object]:
    if isinstance(value, Question) or _is_a_questions_json(value):
        yield value
    elif isinstance(value, type) and issubclass(value, QuestionSet):
        yield from value.__questions__.values()
    elif isinstance(value, type) and issubclass(value, Question):  # It was never called, as in `a = Noul`.
        yield value
    elif depth:
        for item in _contents(value):
            yield from _questions_inside(item, depth - 1)


def _contents(value: object) -> Collection[object]:
    if isinstance(value, Mapping):
        return [*value.keys(), *value.values()]
    if isinstance(value, list | tuple | deque | Set | ValuesView):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return [getattr(value, attribute.name, None) for attribute in fields(value)]
    return ()


def _is_a_questions_json(value: object) -> bool:
    return isinstance(value, dict) and "instructions" in value and str(value.get("type")) in _KINDS


def _as_question(value: object, depth: int) -> Question[Any] | None:
    if isinstance(value, Question):
        return value
    if not (isinstance(value, Mapping | list | tuple) and value and depth):
        return None
    members = {}
    for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
        member = _as_question(item, depth - 1)
        if member is None:
            return None
        members[key] = member
    has_trailing_comma = isinstance(value, tuple) and len(value) == 1
    return members[0] if has_trailing_comma else Several(members)
