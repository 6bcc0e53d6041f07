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
        """The questions to send, with each group replaced by its members."""
        plain: dict[Any, Question[Any]] = {}
        for declared_key, declared in self.declared.items():
            for key, question in _open(declared_key, declared):
                if key in plain:
                    raise InvalidRequestError(f"Two questions would both be named {key!r}. Rename one.")
                plain[key] = question
        return plain

    def gather(self, plain_answers: Mapping[Any, Answer]) -> Any:
        """The answers in the form that the questions were declared in.

        A question without an answer is left out, and so is a group none of whose members was answered. A
        group that has no members always gets an answer, which is empty.
        """
        remaining = dict(plain_answers)
        answers = {}
        for key, question in self.declared.items():
            answer = _take_answer(key, question, remaining)
            if answer is not None:
                answers[key] = answer
        answers.update(remaining)  # In a split, other parts may have asked other questions.
        if self.container is None:
            return answers
        if isinstance(self.container, NamedGroup):
            return self.container.__gather__(answers)
        instance = object.__new__(self.container)
        vars(instance).update(answers)
        return instance

    def keys_under(self, key: object) -> list[Any]:
        """The keys of the plain questions that the declared question with this key stands for."""
        return [plain_key for plain_key, _ in _open(key, self.declared[key])]


def joined(layouts: Sequence[Layout], container: type[QuestionSet] | NamedGroup[Any] | None) -> Layout:
    """One layout that covers the layouts of all the parts of a split.

    The parts may ask an `Each` under the same key but with different options. Those become one `Each`.
    """
    versions: dict[Any, list[Question[Any]]] = {}
    for layout in layouts:
        for key, question in layout.declared.items():
            versions.setdefault(key, []).append(question)
    declared = {}
    for key, (first, *others) in versions.items():
        declared[key] = first.__joined__(others) if isinstance(first, QuestionGroup) else first
    return Layout(declared, container)


def _open(key: Any, question: Question[Any]) -> Iterator[tuple[Any, Question[Any]]]:
    """Yield each plain question that `question` stands for, with its key. Groups may hold other groups."""
    if not isinstance(question, QuestionGroup):
        yield key, question
        return
    for name, member in question.__members_to_ask__().items():
        yield from _open(member_key(key, name), member)


def _take_answer(key: Any, question: Question[Any], answers: dict[Any, Answer]) -> Answer | None:
    """The answer to `question`, if there is one. The plain answers in it are removed from `answers`."""
    if not isinstance(question, QuestionGroup):
        return answers.pop(key, None)
    member_answers = {}
    for name, member in question.__member_questions__.items():
        answer = _take_answer(member_key(key, name), member, answers)
        if answer is not None:
            member_answers[name] = answer
    if question.__member_questions__ and not member_answers:
        return None
    group_answer: Answer = question.__gather__(member_answers)
    return group_answer
