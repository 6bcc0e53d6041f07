"""Questions that are inside an attribute of a `QuestionSet`, and would otherwise never be asked.

A dict, list or tuple that holds only questions, at any depth, becomes a group. Anything else that holds a
question has no form for its answers, so it gets a warning. It is not refused, as it may be a helper.
"""

import warnings
from collections.abc import Collection, Iterator
from typing import Any

from ..questions import Question, QuestionSet
from .fields import Several

_MOST_DEPTH = 8
_KINDS = ("noul", "choice", "score", "box", "each")


def question_from(name: str, value: object, declared: Collection[Question[Any]]) -> Question[Any] | None:
    """The question that an attribute stands for. None if all that it holds is `declared` already."""
    asked = set(map(id, declared))
    if all(id(one) in asked for one in _questions_inside(value, _MOST_DEPTH)):
        return None
    question = _as_question(value, _MOST_DEPTH)
    if question is None:
        warn_not_asked(name)
    return question


def warn_not_asked(name: str) -> None:
    warnings.warn(
        f"{name} holds a question that will not be asked. Assign it a question, or a dict or a list of "
        "nothing but questions. If it is a helper, start its name with an underscore.",
        stacklevel=4,  # The class statement, by way of `QuestionSet.__init_subclass__`.
    )


def _questions_inside(value: object, depth: int) -> Iterator[object]:
    if isinstance(value, Question) or _is_a_questions_json(value):
        yield value
    elif isinstance(value, type) and issubclass(value, QuestionSet):
        yield from value.__questions__.values()
    elif isinstance(value, dict | list | tuple | set | frozenset) and depth:
        for item in value.values() if isinstance(value, dict) else value:
            yield from _questions_inside(item, depth - 1)


def _is_a_questions_json(value: object) -> bool:
    return isinstance(value, dict) and "instructions" in value and str(value.get("type")) in _KINDS


def _as_question(value: object, depth: int) -> Question[Any] | None:
    if isinstance(value, Question):
        return value
    if not (isinstance(value, dict | list | tuple) and value and depth):
        return None
    members = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        member = _as_question(item, depth - 1)
        if member is None:
            return None
        members[key] = member
    has_trailing_comma = isinstance(value, tuple) and len(value) == 1
    return members[0] if has_trailing_comma else Several(members)
