"""What comes back: one answer type for each question type, usage, and the response around them."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from numbers import Number
from typing import Annotated, Any, Generic, Literal, NoReturn, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema

from .errors import InvalidRequestError

Cell: TypeAlias = str | int | float | None
T = TypeVar("T")
Answers_co = TypeVar("Answers_co", covariant=True)


MYPY = False  # mypy takes this name to be true.


class Answer(BaseModel):
    """The base of every answer. Answers cannot change, and can be hashed and compared with each other.

    Two common slips raise `TypeError`: `if answer:`, which would always be true, and `answer == "billing"`,
    which would always be false. Compare one of the answer's fields instead.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    # These two methods are hidden from mypy. If it saw `__bool__`, it would skip the code after `if answer:`
    # as unreachable. If it saw `__eq__`, it would stop reporting `answer == "billing"`.
    if not MYPY:

        def __bool__(self) -> NoReturn:
            raise TypeError(f"A {type(self).__name__} is neither true nor false. {self.__advice__()}")

        def __eq__(self, other: object) -> bool:
            if not isinstance(other, Answer) and isinstance(other, str | Enum | Number):
                raise TypeError(
                    f"A {type(self).__name__} is never equal to a {type(other).__name__}. {self.__advice__()}"
                )
            return super().__eq__(other)

    def __hash__(self) -> int:
        # The fields that are dicts cannot be hashed. Leaving them out still gives equal answers equal hashes.
        return hash(tuple(value for _, value in self if not isinstance(value, dict)))

    def __advice__(self) -> str:
        examples = {"choice": 'choice == "billing"', "score": "score >= 1.5", "box": "box.left < 0.5"}
        example = examples.get(vars(self).get("type", ""), "noul >= 0.8")
        return f"Compare a field, as in `answer.{example}`."


class TypedAnswers:
    """Tells the type checker that a result's `answers` are an object, and not a mapping."""

    __slots__ = ()


class AnswerGroup(TypedAnswers):
    """The base of an answer that is made of several answers, such as an `Each`'s. See `groups`."""

    __slots__ = ()

    def __by_name__(self) -> dict[str, Answer]:
        raise NotImplementedError

    def __own_cells__(self, taken: Iterable[str]) -> Mapping[str, Cell]:
        """Return the cells that the group adds to a row, after its members' cells.

        `taken` is the names of the row's columns so far. Only a policy's `Decision` adds any cells.
        """
        return {}

    def __blank_cells__(self, taken: Iterable[str]) -> Mapping[str, Cell]:
        """Return the same columns as `__own_cells__`, each with a dummy value of the column's type."""
        return {}


class NoulAnswer(Answer):
    """The answer to a `Noul`.

    ```python
    if answer.noul >= 0.8: ...
    answer.band(0.3, 0.7)  # "yes", "unsure" or "no"
    ```
    """

    type: Literal["noul"] = "noul"
    noul: float
    """The probability of yes."""

    def band(self, low: float, high: float) -> Literal["yes", "unsure", "no"]:
        """Return "yes" if `noul` is at least `high`, "no" if it is at most `low`, and otherwise "unsure"."""
        if not 0 <= low <= high <= 1:
            raise ValueError(f"band needs 0 <= low <= high <= 1, not {low} and {high}.")
        if self.noul >= high:
            return "yes"
        if self.noul <= low:
            return "no"
        return "unsure"


class ChoiceAnswer(Answer, Generic[T]):
    """The answer to a `Choice`. Options come back as the type they were given in.

    ```python
    if answer.choice is Team.BILLING and answer.confidence >= 0.6: ...
    ```
    """

    type: Literal["choice"] = "choice"
    choice: T
    """The likeliest option."""
    confidence: float
    """How far the likeliest option stands above an even spread, from 0 to 1."""
    probabilities: dict[T, float]
    """The probability of each option."""

    @property
    def margin(self) -> float:
        """The chosen option's probability minus the runner-up's. The service's rounding can make it -0.01."""
        others = (value for option, value in self.probabilities.items() if option != self.choice)
        return round(self.probabilities[self.choice] - max(others, default=0.0), 12)


class ScoreAnswer(Answer):
    """The answer to a `Score`. Levels are numbered from 0.

    ```python
    if answer.at_least(2) >= 0.8:
        print(answer.label)
    ```
    """

    type: Literal["score"] = "score"
    score: float
    """The mean of the levels, weighted by their probabilities."""
    confidence: float
    """How tightly the probabilities gather around the likeliest level, from 0 to 1."""
    legend: dict[int, Any]
    """The description of each level, as the question gave it."""
    probabilities: dict[int, float]
    """The probability of each level."""

    @property
    def level(self) -> int:
        """The likeliest level. If several tie, it is the lowest of them."""
        return max(sorted(self.probabilities), key=self.probabilities.__getitem__)

    @property
    def label(self) -> Any:
        """The description of the likeliest level."""
        return self.legend[self.level]

    def at_least(self, level: int) -> float:
        """The probability of this level or a higher one."""
        if level not in self.probabilities:
            raise ValueError(f"The levels are 0 to {len(self.probabilities) - 1}, not {level}.")
        total = sum(probability for index, probability in self.probabilities.items() if index >= level)
        # The sum is rounded so that 0.1 + 0.7 meets a threshold of 0.8.
        return min(1.0, round(total, 12))


class BoxCoordinates(BaseModel):
    """Edges as fractions of the image's height and width."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    top: float
    bottom: float
    left: float
    right: float


class BoxAnswer(Answer):
    """The answer to a `Box`. A box comes back even when the target is absent, so read `confidence`."""

    type: Literal["box"] = "box"
    box: BoxCoordinates
    confidence: float | None


_PLAIN_ANSWERS = frozenset({NoulAnswer, ChoiceAnswer, ScoreAnswer, BoxAnswer})


def choice_confidence(probabilities: Sequence[float]) -> float:
    """The service's formula: how far the top option stands above an even spread."""
    count = len(probabilities)
    if count == 1:
        return 1.0
    return max(0.0, (max(probabilities) * count - 1) / (count - 1))


def score_confidence(probabilities: Sequence[float]) -> float:
    """The service's formula: how tightly the levels gather around the likeliest."""
    count = len(probabilities)
    if count == 1:
        return 1.0
    likeliest = probabilities.index(max(probabilities))
    # This loop avoids `sum`, whose last digit differs between versions of Python.
    distance = 0.0
    for level, probability in enumerate(probabilities):
        distance += probability * abs(level - likeliest)
    return max(0.0, 1 - distance * count / (count * count // 4))


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What was billed. Usages add with `+`."""

    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """The cost in dollars. It is what a gateway reported, or else the input tokens at the list price."""
    requests: int = 0
    """How many requests were answered. Failed attempts and cache hits are not counted."""
    unreported: int = 0
    """How many of those requests came back with no count of tokens. The other figures omit them."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            # Rounding makes the total the same in whatever order the usages are added.
            cost=round(self.cost + other.cost, 12),
            requests=self.requests + other.requests,
            unreported=self.unreported + other.unreported,
        )


class AnswersField:
    """Tells Pydantic how to write and read the answers of a result."""

    @staticmethod
    def __get_pydantic_core_schema__(annotation: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from .wire.schemas import answers_schema

        return answers_schema(annotation, handler)


@dataclass(frozen=True, kw_only=True)
class Answered(Generic[Answers_co]):
    """What every kind of result holds."""

    answers: Annotated[Answers_co, AnswersField]
    """An instance of the `QuestionSet`, or a mapping with the keys that the questions had."""
    usage: Usage

    @property
    def nouls(self) -> Mapping[Any, NoulAnswer]:
        """The Noul answers, by key."""
        return self._of_type(NoulAnswer)

    @property
    # The annotation is quoted, because Pydantic would otherwise build a class for it during the import.
    def choices(self) -> "Mapping[Any, ChoiceAnswer[Any]]":
        """The Choice answers, by key."""
        return self._of_type(ChoiceAnswer)

    @property
    def scores(self) -> Mapping[Any, ScoreAnswer]:
        """The Score answers, by key."""
        return self._of_type(ScoreAnswer)

    @property
    def boxes(self) -> Mapping[Any, BoxAnswer]:
        """The Box answers, by key."""
        return self._of_type(BoxAnswer)

    def row(self, *, probabilities: bool = False) -> dict[str, Cell]:
        """The answers as one flat dict of plain JSON values, for a table, a CSV file or a log line.

        ```python
        response.row()
        # {"urgent": 0.93, "team": "billing", "team.confidence": 0.7,
        #  "severity": 1.1, "severity.level": 1, "severity.confidence": 0.55}
        ```

        A Box gives `KEY.top`, `KEY.bottom`, `KEY.left`, `KEY.right` and `KEY.confidence`, and an `Each`
        gives `KEY.OPTION`. A key that is not text is spelt out, as in `app.py:2` for `("app.py", 2)`.
        A policy adds `KEY.decision` for each question that it decides, and `unsure`.

        Args:
            probabilities: Add a column `KEY.probabilities.OUTCOME` for each option and level.

        Raises:
            InvalidRequestError: Two questions would fill the same column, as `1` and `"1"` would.
        """
        row: dict[str, Cell] = {}
        filled_by: dict[str, Hashable] = {}
        for key, answer in by_key(self.answers).items():
            for suffix, cell in _cells(answer, probabilities).items():
                column = spelling(key) + suffix
                if column in row:
                    raise InvalidRequestError(
                        f"Questions {filled_by[column]!r} and {key!r} would both fill the column "
                        f"{column!r}. Give one of them another key."
                    )
                row[column] = cell
                filled_by[column] = key
        if isinstance(self.answers, AnswerGroup):
            row.update(self.answers.__own_cells__(row))
        return row

    def _of_type(self, kind: type[T]) -> dict[Hashable, T]:
        # The result is cached, because callers write `response.nouls[key]` in loops.
        views: dict[type, dict[Hashable, T]] = vars(self).setdefault("_views", {})
        if kind not in views:
            answers = by_key(self.answers)
            views[kind] = {key: answer for key, answer in answers.items() if isinstance(answer, kind)}
        return views[kind]


def by_key(answers: object) -> dict[Any, Answer]:
    """Return the answers as one flat dict.

    A group is replaced by its members, under keys such as `topics.billing`.
    """
    declared = as_declared(answers)
    if _PLAIN_ANSWERS.issuperset(map(type, declared.values())):  # This is a quick test for having no groups.
        return declared
    plain = {}
    for key, answer in declared.items():
        if isinstance(answer, AnswerGroup):
            for name, member in by_key(answer).items():
                plain[member_key(key, name)] = member
        else:
            plain[key] = answer
    return plain


def as_declared(answers: object) -> dict[Any, Answer]:
    """Return the answers as a dict, under the caller's own keys. A group among them stays whole."""
    if isinstance(answers, dict):
        return answers
    if isinstance(answers, AnswerGroup):
        return answers.__by_name__()
    return vars(answers)  # This is an instance of a `QuestionSet`.


def member_key(key: Hashable, name: str) -> Hashable:
    """Return the key of a group's member, such as `topics.billing`.

    If the group's key is not text, an int or an Enum member, the result is the tuple `(key, name)`. The text
    of such a key may differ from one run to the next.
    """
    if isinstance(key, str | int | Enum):
        return f"{spelling(key)}.{name}"
    return key, name


def spelling(value: Hashable) -> str:
    """A key or an option as text. An Enum member is its value if that is text, and otherwise its name."""
    if isinstance(value, Enum):
        return spelling(value.value) if isinstance(value.value, str) else value.name
    if isinstance(value, tuple):
        return ":".join(map(spelling, value))
    if isinstance(value, str):
        return str.__str__(value)  # A subclass of str may have a `__str__` of its own.
    return str(value)


def _cells(answer: Answer, probabilities: bool) -> dict[str, Cell]:
    """Return one answer's cells in a row.

    Each is keyed by the suffix that its column adds to the question's key, such as ".confidence".
    """
    cells: dict[str, Cell]
    match answer:
        case NoulAnswer():
            return {"": answer.noul}
        case BoxAnswer():
            edges = {f".{edge}": position for edge, position in answer.box}
            return {**edges, ".confidence": answer.confidence}
        case ChoiceAnswer():
            cells = {"": spelling(answer.choice), ".confidence": answer.confidence}
        case ScoreAnswer():
            cells = {"": answer.score, ".level": answer.level, ".confidence": answer.confidence}
        case _:
            raise TypeError(f"A {type(answer).__name__} has no place in a row.")
    if probabilities:
        for outcome, probability in answer.probabilities.items():
            cells[f".probabilities.{spelling(outcome)}"] = probability
    return cells


@dataclass(frozen=True, kw_only=True)
class Response(Answered[Answers_co]):
    """The checked reply to one request. It can be a Pydantic field or a FastAPI `response_model`.

    ```python
    response = jev.ask("The export is down.", Triage)  # A Response[Triage]
    print(response.answers.urgent.noul, response.usage.cost, response.row())
    ```
    """

    # Otherwise Pydantic would let the answers to any questions into a `Response[Triage]`.
    __pydantic_config__ = ConfigDict(revalidate_instances="always")

    model: str
    """The model that answered. If you asked for an alias, this is the version behind it."""
    request_id: str | None = None
    """The id that the server gave the request, if it gave one."""
    cached: bool = False
    """True if it came from the cache, at no cost."""
    host: str | None = field(default=None, compare=False)
    """Who answered: the provider's name, or else the URL's host and port."""
    mock: bool = field(default=False, compare=False)
    """True if the mock gave these answers, in which case they are not real judgments."""


@dataclass(frozen=True, kw_only=True)
class Repeated(Answered[Answers_co]):
    """Several readings of one request. `answers` holds their mean.

    Example:
        ```python
        repeated = jev.ask_repeated("The export is slow.", Triage, times=5)
        print(repeated.answers.urgent.noul, repeated.spread["urgent"])
        ```
    """

    spread: Mapping[Any, float]
    """The sample standard deviation of each question's readings, by key.

    For a Noul it is that of `noul`, and for a Score that of `score`. For a Choice it is that of the
    probability of the option that the mean chose. For a Box it is that of the edge that varied most.
    """
    responses: Sequence[Response[Answers_co]] = field(repr=False)
    """The response to each of the requests."""

    @property
    def mock(self) -> bool:
        """True if the mock gave any of the answers. See `Response.mock`."""
        return any(response.mock for response in self.responses)


@dataclass(frozen=True, kw_only=True)
class Model:
    """One entry of the server's model list."""

    name: str
    description: str | None = None
    release_date: str | None = None
