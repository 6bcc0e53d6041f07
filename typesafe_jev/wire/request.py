"""Encoding state and questions as a request body.

Caches and recordings match on these bytes, so the same call must give the same ones in every process and
every release. Nothing is sorted or added, and no id depends on a hash or an address.
"""

import base64
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from operator import is_
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias

from pydantic import BaseModel
from pydantic_core import to_json
from typing_extensions import TypeVar

from ..answers import Answer, Answers_co, Cell, Repeated, Response, TypedAnswers
from ..errors import Advice, InvalidRequestError, TooLargeError, advised
from ..limits import MAX_BODY_BYTES
from ..questions import (
    Box,
    Choice,
    Encoded,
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
from .asked import RequestChecksums, checksums, field_checksums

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


class Decider(Generic[Answers_co]):
    """What a call needs of a `Policy`. It is declared here so that a plain `ask` loads no policy code."""

    @property
    @abstractmethod
    def repeats(self) -> int: ...

    @property
    @abstractmethod
    def _questions(self) -> dict[Any, Question[Any]]:
        """The plain questions to ask."""

    @abstractmethod
    def _model_to_ask(self, named: str | None, clients_model: str | None) -> str:
        """The call's model. It raises if the call has named another than the policy's."""

    @abstractmethod
    def _state_to_send(self, state: Any) -> Any:
        """The state, as JSON values, with its fields in order. It raises if the state has other fields."""

    @abstractmethod
    def _decided(self, answered: Response[Any] | Repeated[Any]) -> Response[Answers_co]:
        """The response with its decision. A refusal is raised with the answer attached."""

    @abstractmethod
    def _decided_or_unsure(self, answered: Response[Any] | Repeated[Any]) -> Response[Answers_co]:
        """The same, except that a refused answer is kept, and is unsure of every question."""

    @abstractmethod
    def _blank_cells(self, taken: Iterable[str]) -> dict[str, Cell]:
        """The columns that it adds to a row which has those `taken`. Each cell has its column's type."""

    @abstractmethod
    def _unjudged_cells(self, taken: Iterable[str]) -> dict[str, Cell]:
        """Those columns for a row that was not judged. It is unsure of everything, so a filter finds it."""


def collect(questions: Questions) -> tuple[dict[Any, Question[Any]], Shape]:
    """The plain questions by key, with any groups opened, and the shape of their answers."""
    if isinstance(questions, NamedGroup):
        return _opened(questions._members_to_ask(), questions)
    if isinstance(questions, type) and issubclass(questions, QuestionSet):
        found, container = questions.__questions__, questions
    elif isinstance(questions, Mapping):
        found = {
            key: one if isinstance(one, Question) else question_from_wire(key, one)
            for key, one in questions.items()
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
    if isinstance(given, Decider):
        return InvalidRequestError(
            "A policy can replace the questions of ask, ask_many and stream_many, for the whole call. "
            "Here, pass the questions themselves."
        )
    return InvalidRequestError(
        f"questions is a QuestionSet subclass or a mapping from key to question, not {type(given).__name__}."
    )


def _question_type(name: object) -> Any:
    if name != "each":
        return QUESTION_TYPES.get(str(name))
    with IMPORT_LOCK:
        from ..groups.each import Each

    return Each


def question_from_wire(key: object, fields: object) -> Question[Any]:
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

    policy: Decider[Any] | None = None
    """The policy that they came from, if `encode_questions` was given one."""

    def __init__(self, questions: Questions) -> None:
        self.questions, self.shape = collect(questions)
        # A group, such as an `Each` with no options, has an answer even though nothing is sent.
        if not self.questions and isinstance(self.shape, type | None):
            raise InvalidRequestError("There are no questions; a request needs at least one.")
        self.ids = wire_ids(list(self.questions))
        self.encoded = encoded = [question._encoded for question in self.questions.values()]
        written = list(map(written_question, self.ids, encoded))
        self.json = b",".join(written)
        self.checksums = checksums(written)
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


def written_question(wire_id: str, encoded: Encoded) -> bytes:
    """One member of a request's `questions`."""
    return b"%b:%b" % (to_json(wire_id), encoded.json)


def encode_questions(questions: Questions | Decider[Any]) -> EncodedQuestions:
    """For the callers that can take a policy. `EncodedQuestions` itself refuses one."""
    if not isinstance(questions, Decider):
        return EncodedQuestions(questions)
    encoded = EncodedQuestions(questions._questions)
    encoded.policy = questions
    return encoded


class QuestionEncoder:
    """Callers mostly ask the same questions again, so the last encoding is kept."""

    def __init__(self) -> None:
        self._last: EncodedQuestions | None = None
        self._last_of_policy: EncodedQuestions | None = None

    def encode(self, questions: Questions) -> EncodedQuestions:
        encoded = self._last
        if encoded is None or not encoded.is_of(questions):
            encoded = self._last = EncodedQuestions(questions)
        return encoded

    def encode_policy(self, policy: Decider[Any]) -> EncodedQuestions:
        encoded = self._last_of_policy
        if encoded is None or encoded.policy is not policy:
            encoded = self._last_of_policy = encode_questions(policy)
        return encoded


def wire_ids(keys: list[Any]) -> list[str]:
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

    def asked(self) -> RequestChecksums:
        """What its response should remember of it."""
        fields = field_checksums(self.state) if isinstance(self.state, dict) else None
        return RequestChecksums(self.encoded_questions.checksums, fields)

    def with_questions(self, other: EncodedQuestions) -> "Payload":
        """The same request, with its questions written another way."""
        written = self.encoded_questions.json
        members = [other.json if piece is written else piece for piece in self.members]
        return self._replace(encoded_questions=other, members=members)


def encode(state: object, encoded_questions: EncodedQuestions) -> Payload:
    """Check and copy the state, and write it beside the questions and any images."""
    images = dict(encoded_questions.images)
    content = as_json_value(state, "state", images)
    if encoded_questions.policy:
        content = encoded_questions.policy._state_to_send(content)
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
