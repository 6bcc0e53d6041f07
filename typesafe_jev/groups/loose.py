"""Finding the questions that are inside an attribute of a `QuestionSet`, so that none is silently ignored.

In `checks = {"rude": Noul(...), "spam": Noul(...)}`, the attribute is a dict and not a question. A dict, list
or tuple like that, which holds nothing but questions at any depth, becomes a group. Any other value that
holds a question is refused, because there would be no way to present its answers.
"""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Set, ValuesView
from dataclasses import fields, is_dataclass
from typing import Any, NoReturn

from ..errors import InvalidRequestError
from ..questions import Question, QuestionSet
from ..support.official import QUESTION_CLASSES, official_class_problem
from .fields import Several

_MOST_DEPTH = 8
_KINDS = ("noul", "choice", "score", "box", "each")


def question_from(name: str, value: object, declared: Collection[Question[Any]]) -> Question[Any] | None:
    """The question that an attribute stands for.

    Returns None if the attribute holds no questions, or only ones that the class has `declared` elsewhere.
    """
    if isinstance(value, Iterator):  # What it holds cannot be seen without using it up.
        raise InvalidRequestError(
            f"{name} is an iterator, so no question in it would be asked. Make it a list. If it is a helper, "
            "start its name with an underscore."
        )
    declared_ids = set(map(id, declared))
    inner_questions = list(_questions_inside(value, _MOST_DEPTH))
    if all(id(inner) in declared_ids for inner in inner_questions):
        return None
    for inner in inner_questions:
        if problem := official_class_problem(inner, QUESTION_CLASSES):
            subject = name if inner is value else f"A question in {name}"
            raise InvalidRequestError(f"{subject} {problem}")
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
    """Yield everything in `value` that is a question, or that the user probably meant as one."""
    if (
        isinstance(value, Question)
        or _is_a_questions_json(value)
        or official_class_problem(value, QUESTION_CLASSES)
    ):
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
    """`value` as one question or group. None if anything in it is not a question."""
    if isinstance(value, Question):
        return value
    if not isinstance(value, Mapping | list | tuple) or not value or depth == 0:
        return None
    members = {}
    items = value.items() if isinstance(value, Mapping) else enumerate(value)
    for key, item in items:
        member = _as_question(item, depth - 1)
        if member is None:
            return None
        members[key] = member
    if isinstance(value, tuple) and len(value) == 1:
        return members[0]  # This tuple comes from a stray comma, as in `urgent = Noul("Is it urgent?"),`.
    return Several(members)
