"""Questions that stand in a `QuestionSet` inside something else, and would otherwise never be asked."""

from collections.abc import Collection, Mapping
from typing import Any

from ..questions import Question
from .fields import Several


def questions_in(container: Collection[Any], declared: Collection[Question[Any]]) -> Question[Any] | None:
    """The container as one question. None if it holds anything else, or only the set's own attributes."""
    members = dict(container) if isinstance(container, Mapping) else dict(enumerate(container))
    if not all(isinstance(one, Question) for one in members.values()):
        return None
    own = set(map(id, declared))
    if all(id(one) in own for one in members.values()):
        return None
    if isinstance(container, tuple) and len(container) == 1:  # A trailing comma.
        only: Question[Any] = container[0]
        return only
    return Several(members)
