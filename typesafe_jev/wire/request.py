"""Encoding state and questions as a request body.

Caches and recordings match on these bytes, so the same call must give the same ones in every process and
every release. Nothing is sorted or added, and no id depends on a hash or an address.
"""

import base64
from collections.abc import Hashable, Mapping
from enum import Enum
from operator import is_
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from pydantic import BaseModel
from pydantic_core import to_json
from typing_extensions import TypeVar

from ..answers import Answer, TypedAnswers
from ..errors import Advice, InvalidRequestError, TooLargeError, advised
from ..limits import MAX_BODY_BYTES
from ..questions import (
    Box,
    Choice,
    NamedGroup,
    Noul,
    Question,
    QuestionGroup,
    QuestionSet,
    Score,
    option_name,
)
from ..support.content import Images, as_json_value
from ..support.locks import IMPORT_LOCK

if TYPE_CHECKING:
    from ..groups.layout import Layout

SetT = TypeVar("SetT", bound=TypedAnswers)
KeyT = TypeVar("KeyT", bound=Hashable)
AnswerT = TypeVar("AnswerT", bound=Answer, default=Any)

QuestionMap: TypeAlias = Mapping[KeyT, Question[AnswerT] | Mapping[str, Any]]
Typed: TypeAlias = type[SetT] | NamedGroup[SetT]
"""A `QuestionSet` or `Fields`, whose answers have a type of their own."""
Questions: TypeAlias = Typed[TypedAnswers] | QuestionMap[Any, Any]
Shape: TypeAlias = "type[QuestionSet] | Layout | None"
"""What gives answers the form that their questions came in. None for a mapping of plain questions."""

QUESTION_TYPES: dict[str, Any] = {"noul": Noul, "choice": Choice, "score": Score, "box": Box}

_PLAIN_QUESTIONS = frozenset(QUESTION_TYPES.values())


def collect(questions: Questions) -> tuple[dict[Any, Question[Any]], Shape]:
    """The plain questions by key, with any groups opened, and the shape of their answers."""
    if isinstance(questions, NamedGroup):
        return _opened(questions._members_to_ask(), questions)
    if isinstance(questions, type) and issubclass(questions, QuestionSet):
        found, container = questions.__questions__, questions
    elif isinstance(questions, Mapping):
        found = {
            key: one if isinstance(one, Question) else _from_wire(key, one) for key, one in questions.items()
        }
        container = None
    else:
        raise _not_questions(questions)
    other_kinds = set(map(type, found.values())) - _PLAIN_QUESTIONS
    if other_kinds and any(issubclass(kind, QuestionGroup) for kind in other_kinds):
        return _opened(found, container)
    return found, container


def _opened(
    declared: dict[Any, Question[Any]], container: type[QuestionSet] | NamedGroup[Any] | None
) -> tuple[dict[Any, Question[Any]], Shape]:
    with IMPORT_LOCK:
        from ..groups.layout import Layout

    layout = Layout(declared, container)
    return layout.plain_questions(), layout


def _not_questions(given: object) -> InvalidRequestError:
    if isinstance(given, type) and issubclass(given, BaseModel):
        return InvalidRequestError(f"To ask for the fields of a model, pass Fields({given.__name__}).")
    return InvalidRequestError(
        f"questions is a QuestionSet subclass or a mapping from key to question, not {type(given).__name__}."
    )


def _question_type(name: object) -> Any:
    if name != "each":
        return QUESTION_TYPES.get(str(name))
    with IMPORT_LOCK:
        from ..groups.each import Each

    return Each


def _from_wire(key: object, fields: object) -> Question[Any]:
    kind = _question_type(fields.get("type")) if isinstance(fields, Mapping) else None
    if kind is None or not isinstance(fields, Mapping):
        raise InvalidRequestError(f"Question {key!r} is not a Noul, Choice, Score or Box, nor a dict of one.")
    if unknown := [name for name in fields if name not in kind.model_fields]:
        raise InvalidRequestError(f"Question {key!r} has a field {unknown[0]!r} that the service would drop.")
    try:
        question: Question[Any] = kind(**fields)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"Question {key!r}: {error}") from None
    return question


def shaped(answers: dict[Any, Answer], shape: Shape) -> Any:
    """The answers in the form that the questions came in."""
    if shape is None:
        return answers
    if not isinstance(shape, type):
        return shape.gather(answers)
    instance = object.__new__(shape)
    vars(instance).update(answers)
    return instance


class EncodedQuestions:
    """The questions of one request, encoded once however many states they are asked about."""

    def __init__(self, questions: Questions) -> None:
        self.questions, self.shape = collect(questions)
        # A group, such as an `Each` with no options, has an answer even though nothing is sent.
        if not self.questions and isinstance(self.shape, type | None):
            raise InvalidRequestError("There are no questions; a request needs at least one.")
        self.ids = _wire_ids(list(self.questions))
        self.encoded = encoded = [question._encoded for question in self.questions.values()]
        pairs = zip(map(to_json, self.ids), encoded, strict=True)
        self.json = b",".join([b"%b:%b" % (name, one.json) for name, one in pairs])
        self.images = {name: image for one in encoded if one.images for name, image in one.images.items()}
        self.has_box = any(one.kind == "box" for one in encoded)

    def is_of(self, questions: Questions) -> bool:
        """True for the very same keys and questions, in the same order."""
        declared: Mapping[Any, Question[Any]] = self.questions
        container: object = self.shape
        if self.shape is not None and not isinstance(self.shape, type):
            declared, container = self.shape.declared, self.shape.container
        if not isinstance(questions, dict):
            return container is not None and questions is container
        return (
            container is None
            and len(questions) == len(declared)
            and all(map(is_, questions, declared))
            and all(map(is_, questions.values(), declared.values()))
        )


class QuestionEncoder:
    """Callers mostly ask the same questions again, so the last encoding is kept."""

    def __init__(self) -> None:
        self._last: EncodedQuestions | None = None

    def encode(self, questions: Questions) -> EncodedQuestions:
        encoded = self._last
        if encoded is None or not encoded.is_of(questions):
            encoded = self._last = EncodedQuestions(questions)
        return encoded


def _wire_ids(keys: list[Any]) -> list[str]:
    """Text keys go as they are. Others get a readable id that is the same in every process."""
    as_written = [type(key) is str and key != "" and (key.isascii() or key.isprintable()) for key in keys]
    if all(as_written):
        return keys
    taken = {key for key, kept in zip(keys, as_written, strict=True) if kept}
    ids = []
    for position, (key, kept) in enumerate(zip(keys, as_written, strict=True)):
        if kept:
            ids.append(key)
            continue
        name = _spell(key).encode(errors="replace").decode() or f"q{position}"
        while name in taken:
            name += f"#{position}"
        taken.add(name)
        ids.append(name)
    return ids


def _spell(key: object) -> str:
    """The text, numbers and Enum members in a key. Anything else may print differently in the next run."""
    if isinstance(key, tuple):
        return ":".join(filter(None, map(_spell, key)))
    if isinstance(key, Enum):
        return option_name(key)
    return str(key) if isinstance(key, str | int) else ""


class Payload(NamedTuple):
    """One request, before the model name and the envelope go around it."""

    state: Any
    encoded_questions: EncodedQuestions
    images: Images
    members: list[bytes]
    """The body's JSON members, in pieces that are joined once."""

    def with_questions(self, other: EncodedQuestions) -> "Payload":
        """The same request, with its questions written another way."""
        written = self.encoded_questions.json
        members = [other.json if piece is written else piece for piece in self.members]
        return self._replace(encoded_questions=other, members=members)


def encode(state: object, encoded_questions: EncodedQuestions) -> Payload:
    """Check and copy the state, and write it beside the questions and any images."""
    images = dict(encoded_questions.images)
    content = as_json_value(state, "state", images)
    members = [b'"state":', to_json(content), b',"questions":{', encoded_questions.json, b"}"]
    if images:
        assets = {
            name: {"type": "image", "format": image.format, "data_base64": base64.b64encode(image.data)}
            for name, image in images.items()
        }
        members += [b',"assets":', to_json(assets)]
    if (size := sum(map(len, members))) > MAX_BODY_BYTES:
        error = TooLargeError(f"The request is {size:,} bytes, over the limit of {MAX_BODY_BYTES:,}.")
        raise advised(error, Advice("split", "Use ask_split."))
    return Payload(content, encoded_questions, images, members)
