"""Encoding state and questions as a request body.

There are three steps:

1. `collect` turns the caller's questions, in whatever form they came, into a dict of plain questions. It also
   returns their *shape*, with which `shaped` later puts the answers back into that form.
2. `EncodedQuestions` gives each question an id and writes the questions as JSON. That is done once, however
   many states they are asked about.
3. `encode` adds a state, and gives a `Payload`. A host's envelope then wraps it, as `envelopes.py` describes.

Caches and recordings match on a request's bytes, so the same call must give the same bytes in every process
and every release. Nothing is sorted or added, and no id depends on a hash or on an object's address.
"""

import base64
from abc import abstractmethod
from collections.abc import Hashable, Iterable, Mapping
from enum import Enum
from itertools import compress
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
from ..support.official import QUESTION_CLASSES, official_class_problem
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
"""The form that the questions came in, which their answers must have too.

It is a `Layout` if there is a group among them. Otherwise it is their `QuestionSet`, or None for a mapping.
"""

QUESTION_TYPES: dict[str, Any] = {"noul": Noul, "choice": Choice, "score": Score, "box": Box}

_PLAIN_QUESTIONS = frozenset(QUESTION_TYPES.values())


class Decider(Generic[Answers_co]):
    """What a call needs of a `Policy`. It is declared here so that a plain `ask` loads no policy code."""

    @property
    @abstractmethod
    def repeats(self) -> int: ...

    @property
    @abstractmethod
    def __questions_to_ask__(self) -> dict[Any, Question[Any]]:
        """The plain questions to ask."""

    @abstractmethod
    def __model_to_ask__(self, named: str | None, clients_model: str | None) -> str:
        """The model for this call. Raises if the call names a different model from the policy's."""

    @abstractmethod
    def __state_to_send__(self, state: Any) -> Any:
        """The state, as JSON values, with its fields in order. It raises if the state has other fields."""

    @abstractmethod
    def __decided__(self, answered: Response[Any] | Repeated[Any]) -> Response[Answers_co]:
        """The response with its decision added. If the policy refuses it, the error carries the response."""

    @abstractmethod
    def __decided_or_unsure__(self, answered: Response[Any] | Repeated[Any]) -> Response[Answers_co]:
        """Like `__decided__`, but a refused response is returned, with every question unsure."""

    @abstractmethod
    def __blank_cells__(self, taken: Iterable[str]) -> dict[str, Cell]:
        """The columns that the policy adds to a row, each with a placeholder of the column's type.

        `taken` has the names of the row's other columns.
        """

    @abstractmethod
    def __unjudged_cells__(self, taken: Iterable[str]) -> dict[str, Cell]:
        """The same columns for a row that was not judged. All is marked unsure, so that a filter finds it."""


def collect(questions: Questions) -> tuple[dict[Any, Question[Any]], Shape]:
    """The plain questions by key, with each group replaced by its members, and the shape of their answers."""
    if isinstance(questions, NamedGroup):
        return _open_groups(questions.__members_to_ask__(), questions)
    if isinstance(questions, type) and issubclass(questions, QuestionSet):
        declared = questions.__questions__
        container = questions
    elif isinstance(questions, Mapping):
        declared = {}
        container = None
        for key, question in questions.items():
            declared[key] = question if isinstance(question, Question) else question_from_wire(key, question)
    else:
        raise _not_questions_error(questions)

    # There may be thousands of questions, so their few distinct classes are tested instead of each of them.
    other_classes = set(map(type, declared.values())) - _PLAIN_QUESTIONS
    if other_classes and any(issubclass(other, QuestionGroup) for other in other_classes):
        return _open_groups(declared, container)
    return declared, container


def _open_groups(
    declared: dict[Any, Question[Any]], container: type[QuestionSet] | NamedGroup[Any] | None
) -> tuple[dict[Any, Question[Any]], Shape]:
    with IMPORT_LOCK:
        from ..groups.layout import Layout

    layout = Layout(declared, container)
    return layout.plain_questions(), layout


def _not_questions_error(given: object) -> InvalidRequestError:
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
    """Make a question from a dict in the service's JSON form. `key` names the question in errors."""
    kind = _question_type(fields.get("type")) if isinstance(fields, Mapping) else None
    if kind is None or not isinstance(fields, Mapping):
        if problem := official_class_problem(fields, QUESTION_CLASSES):
            raise InvalidRequestError(f"Question {key!r} {problem}")
        raise InvalidRequestError(f"Question {key!r} is not a Noul, Choice, Score or Box, nor a dict of one.")
    for name in fields:
        if name not in kind.model_fields:
            raise InvalidRequestError(f"Question {key!r} has a field {name!r} that the service would drop.")
    try:
        question: Question[Any] = kind(**fields)
    except InvalidRequestError as error:
        raise InvalidRequestError(f"Question {key!r}: {error}") from None
    return question


def shaped(answers: dict[Any, Answer], shape: Shape) -> Any:
    """The answers in the form that the questions came in."""
    if shape is None:
        return answers
    if not isinstance(shape, type):  # It is a `Layout`, a class that is not imported until it is needed.
        return shape.gather(answers)
    # The answers are set as attributes of the instance, where they hide the class's questions.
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
        self.encoded = [question.__encoded__ for question in self.questions.values()]
        written = list(map(written_question, self.ids, self.encoded))
        self.json = b",".join(written)
        self.checksums = checksums(written)
        self.images: Images = {}
        self.has_box = False
        for encoded in self.encoded:
            if encoded.images:
                self.images.update(encoded.images)
            if encoded.kind == "box":
                self.has_box = True

    def is_of(self, questions: Questions) -> bool:
        """True if this is the encoding of `questions`.

        The keys and the questions must be the very same objects, in the same order. Equality would be slow to
        test, and is not enough, since the keys 1 and True are equal.
        """
        declared: Mapping[Any, Question[Any]] = self.questions
        container: object = self.shape
        if self.shape is not None and not isinstance(self.shape, type):  # It is a `Layout`.
            declared = self.shape.declared
            container = self.shape.container
        if not isinstance(questions, dict):
            return container is not None and questions is container
        return (
            container is None
            and len(questions) == len(declared)
            and all(map(is_, questions, declared))
            and all(map(is_, questions.values(), declared.values()))
        )


def written_question(wire_id: str, encoded: Encoded) -> bytes:
    """One question as it appears in a request's `questions` object: its id, a colon and its JSON."""
    return b"%b:%b" % (to_json(wire_id), encoded.json)


def encode_questions(questions: Questions | Decider[Any]) -> EncodedQuestions:
    """Encode the given questions, or those of a policy. `EncodedQuestions` by itself refuses a policy."""
    if not isinstance(questions, Decider):
        return EncodedQuestions(questions)
    encoded = EncodedQuestions(questions.__questions_to_ask__)
    encoded.policy = questions
    return encoded


class QuestionEncoder:
    """Encodes questions and remembers the last result, because callers mostly ask the same ones again."""

    def __init__(self) -> None:
        self._last: EncodedQuestions | None = None
        self._last_of_policy: EncodedQuestions | None = None

    def encode(self, questions: Questions) -> EncodedQuestions:
        encoded = self._last
        if encoded is None or not encoded.is_of(questions):
            encoded = EncodedQuestions(questions)
            self._last = encoded
        return encoded

    def encode_policy(self, policy: Decider[Any]) -> EncodedQuestions:
        encoded = self._last_of_policy
        if encoded is None or encoded.policy is not policy:
            encoded = encode_questions(policy)
            self._last_of_policy = encoded
        return encoded


def wire_ids(keys: list[Any]) -> list[str]:
    """The id under which each question is sent.

    A key that is ordinary text is its own id. Any other key, such as a number or a tuple, gets a readable id
    that is the same in every process.
    """
    is_own_id = [type(key) is str and key != "" and (key.isascii() or key.isprintable()) for key in keys]
    if all(is_own_id):
        return keys
    taken = set(compress(keys, is_own_id))
    ids = []
    for position, key in enumerate(keys):
        if is_own_id[position]:
            ids.append(key)
            continue
        wire_id = _spell(key).encode(errors="replace").decode()  # This replaces any lone surrogate.
        if not wire_id:
            wire_id = f"q{position}"
        while wire_id in taken:
            wire_id += f"#{position}"
        taken.add(wire_id)
        ids.append(wire_id)
    return ids


def _spell(key: object) -> str:
    """Write out the text, numbers and Enum members in a key.

    Anything else is left out, because it might be written differently in the next run.
    """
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
    """The JSON for `state`, `questions` and `assets`, in pieces. A large state is thus copied only once."""

    def asked(self) -> RequestChecksums:
        """The checksums by which a response remembers that it answers this request."""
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
        content = encoded_questions.policy.__state_to_send__(content)
    members = [b'"state":', to_json(content), b',"questions":{', encoded_questions.json, b"}"]
    if images:
        assets = {}
        for reference, image in images.items():
            data = base64.b64encode(image.data)
            assets[reference] = {"type": "image", "format": image.format, "data_base64": data}
        members += [b',"assets":', to_json(assets)]
    size = sum(map(len, members))
    if size > MAX_BODY_BYTES:
        error = TooLargeError(f"The request is {size:,} bytes, over the limit of {MAX_BODY_BYTES:,}.")
        raise advised(error, Advice("split", "Use ask_split."))
    return Payload(content, encoded_questions, images, members)
