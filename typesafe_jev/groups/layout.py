"""Opening groups into plain questions, and gathering the answers into the form that was asked."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..answers import Answer, member_key
from ..errors import InvalidRequestError
from ..questions import NamedGroup, Question, QuestionGroup, QuestionSet


@dataclass(frozen=True, eq=False)
class Layout:
    """Questions as the caller wrote them, when there is a group among them."""

    declared: Mapping[Any, Question[Any]]
    container: type[QuestionSet] | NamedGroup[Any] | None
    """The class or the `Fields` that held the questions. None for a mapping."""

    def plain_questions(self) -> dict[Any, Question[Any]]:
        plain: dict[Any, Question[Any]] = {}
        for declared_key, declared in self.declared.items():
            for key, question in _opened(declared_key, declared):
                if key in plain:
                    raise InvalidRequestError(f"Two questions would both be named {key!r}. Rename one.")
                plain[key] = question
        return plain

    def gather(self, plain_answers: Mapping[Any, Answer]) -> Any:
        """A group with no answer at all is left out, as a plain question is, unless it asked nothing."""
        left = dict(plain_answers)
        answers = {}
        for key, question in self.declared.items():
            answer = _take(key, question, left)
            if answer is not None:
                answers[key] = answer
        answers.update(left)  # In a split, other parts may have asked other questions.
        if self.container is None:
            return answers
        if isinstance(self.container, NamedGroup):
            return self.container._gather(answers)
        instance = object.__new__(self.container)
        vars(instance).update(answers)
        return instance

    def keys_under(self, key: object) -> list[Any]:
        """The keys of the plain questions that a declared one stands for."""
        return [plain_key for plain_key, _ in _opened(key, self.declared[key])]


def joined(layouts: Sequence[Layout], container: type[QuestionSet] | NamedGroup[Any] | None) -> Layout:
    """One layout for the parts of a split. Under one key, each part may have an `Each` of its own options."""
    versions: dict[Any, list[Question[Any]]] = {}
    for layout in layouts:
        for key, question in layout.declared.items():
            versions.setdefault(key, []).append(question)
    declared = {}
    for key, (first, *others) in versions.items():
        declared[key] = first._joined(others) if isinstance(first, QuestionGroup) else first
    return Layout(declared, container)


def _opened(key: Any, question: Question[Any]) -> Iterator[tuple[Any, Question[Any]]]:
    if not isinstance(question, QuestionGroup):
        yield key, question
        return
    for name, member in question._members_to_ask().items():
        yield from _opened(member_key(key, name), member)


def _take(key: Any, question: Question[Any], answers: dict[Any, Answer]) -> Answer | None:
    if not isinstance(question, QuestionGroup):
        return answers.pop(key, None)
    found = {}
    for name, member in question._members.items():
        answer = _take(member_key(key, name), member, answers)
        if answer is not None:
            found[name] = answer
    return question._gather(found) if found or not question._members else None
