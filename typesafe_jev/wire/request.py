"""Encoding state and questions as a request body.

Caches and recordings match on these bytes, so the same call must give the same ones in every process and
every release. Nothing is sorted or added, and no id depends on a hash or an address.
"""

import base64
from collections.abc import Hashable, Mapping
from enum import Enum
from operator import is_
from typing import Any, NamedTuple, TypeAlias

from pydantic_core import to_json
from typing_extensions import TypeVar

from ..answers import Answer
from ..content import Images, as_json_value
from ..errors import InvalidRequestError, TooLargeError
from ..limits import MAX_BODY_BYTES
from ..questions import Box, Choice, Noul, Question, QuestionSet, Score, option_name

SetT = TypeVar("SetT", bound=QuestionSet)
KeyT = TypeVar("KeyT", bound=Hashable)
AnswerT = TypeVar("AnswerT", bound=Answer, default=Any)

QuestionMap: TypeAlias = Mapping[KeyT, Question[AnswerT] | Mapping[str, Any]]
Questions: TypeAlias = type[QuestionSet] | QuestionMap[Any, Any]

QUESTION_TYPES: dict[str, Any] = {"noul": Noul, "choice": Choice, "score": Score, "box": Box}


def collect(questions: Questions) -> tuple[dict[Any, Question[Any]], type[QuestionSet] | None]:
    """The questions by key, and the `QuestionSet` that their answers belong in, if any."""
    if isinstance(questions, type) and issubclass(questions, QuestionSet):
        return questions.__questions__, questions
    if not isinstance(questions, Mapping):
        raise InvalidRequestError(
            f"questions is a QuestionSet subclass or a mapping from key to question, "
            f"not {type(questions).__name__}."
        )
    found = {
        key: one if isinstance(one, Question) else _from_wire(key, one) for key, one in questions.items()
    }
    return found, None


def _from_wire(key: object, fields: object) -> Question[Any]:
    kind = QUESTION_TYPES.get(str(fields.get("type"))) if isinstance(fields, Mapping) else None
    if kind is None or not isinstance(fields, Mapping):
        raise InvalidRequestError(f"Question {key!r} is not a Noul, Choice, Score or Box, nor a dict of one.")
    if unknown := [name for name in fields if name not in kind.model_fields]:
        raise InvalidRequestError(f"Question {key!r} has a field {unknown[0]!r} that the service would drop.")
    try:
        question: Question[Any] = kind(**fields)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"Question {key!r}: {error}") from None
    return question


def shaped(answers: dict[Any, Answer], shape: type[QuestionSet] | None) -> Any:
    """The answers in the form that the questions came in."""
    if shape is None:
        return answers
    instance = object.__new__(shape)
    vars(instance).update(answers)
    return instance


class EncodedQuestions:
    """The questions of one request, encoded once however many states they are asked about."""

    def __init__(self, questions: Questions) -> None:
        self.questions, self.shape = collect(questions)
        if not self.questions:
            raise InvalidRequestError("There are no questions; a request needs at least one.")
        self.ids = _wire_ids(list(self.questions))
        self.encoded = encoded = [question._encoded for question in self.questions.values()]
        pairs = zip(map(to_json, self.ids), encoded, strict=True)
        self.json = b",".join([b"%b:%b" % (name, one.json) for name, one in pairs])
        self.images = {name: image for one in encoded if one.images for name, image in one.images.items()}
        self.has_box = any(one.kind == "box" for one in encoded)

    def is_of(self, questions: Questions) -> bool:
        """True for the very same keys and questions, in the same order."""
        if not isinstance(questions, dict):
            return self.shape is not None and questions is self.shape
        return (
            self.shape is None
            and len(questions) == len(self.questions)
            and all(map(is_, questions, self.questions))
            and all(map(is_, questions.values(), self.questions.values()))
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
        name = key if kept else _spell(key).encode(errors="replace").decode() or f"q{position}"
        while not kept and name in taken:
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
        raise TooLargeError(
            f"The request is {size:,} bytes, over the limit of {MAX_BODY_BYTES:,}. Use ask_split."
        )
    return Payload(content, encoded_questions, images, members)
