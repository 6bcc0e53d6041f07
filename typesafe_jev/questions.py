"""The question types. Each question is checked and encoded once, when it is made.

A question cannot change. So it keeps its `Encoded` form, which every request then sends, and two questions
are equal if their encoded forms are. Copying or unpickling a question makes it anew, through the same checks.

A question is also a descriptor, for use in a `QuestionSet`. `Triage.urgent` gives the question, while
`response.answers.urgent` gives its answer, which the instance holds in its `__dict__`. The overloads of
`Question.__get__` tell a type checker which type of answer that is.

Names such as `__encoded__` and `__gather__` are how the rest of the package works with a question. As with
Pydantic's `__pydantic_fields__`, the double underscores mark them as shared between files but not public.
"""

import builtins
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from enum import Enum
from itertools import islice
from types import NoneType
from typing import Any, ClassVar, Generic, Literal, NoReturn, Self, get_args, get_origin, overload

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler
from pydantic_core import CoreSchema, ValidationError, to_json
from typing_extensions import Format, TypeVar, get_annotations

from .answers import (
    Answer,
    Answers_co,
    BoxAnswer,
    ChoiceAnswer,  # noqa: F401 - quoted below
    NoulAnswer,
    ScoreAnswer,
    TypedAnswers,
    spelling,
)
from .errors import InvalidRequestError, NotJudgedError
from .images import MENTIONED, reference_of
from .limits import MAX_LEVELS, MAX_OPTIONS, MIN_LEVELS
from .support.content import Content, Images, as_json_value
from .support.frames import Frame, Rows, rows_of
from .support.locks import IMPORT_LOCK
from .support.official import QUESTION_CLASSES, official_class_problem

Answer_co = TypeVar("Answer_co", bound=Answer, covariant=True)
Option = TypeVar("Option", bound=str | Enum, default=str)

MAX_EACH_OPTIONS = 1_000_000
"""The most options that an `Each` takes. `MAX_OPTIONS` is the much lower limit of a `Choice`.

Reading any iterable of options stops just past this number, in case the iterable is endless.
"""

_CONSTRUCTOR_CALL = re.compile(r"(?:\w+\.)*(?:Noul|Choice|Score|Box|Each|Fields)(?:\[.*\])?\(")
_NO_EXTRAS = {"__pydantic_extra__": None, "__pydantic_private__": None}


@dataclass(slots=True)
class Encoded:
    """A question as it is sent, and what is needed to read its answer."""

    fields: dict[str, Any]
    json: bytes
    images: Images
    outcomes: dict[str, Any]
    """The options or the levels. It maps the name of each in a request to the caller's own object."""
    kind: str
    legend: dict[int, Any]
    """For a Score, the description of each level."""


class Question(Generic[Answer_co]):
    """The base of every question, generic in its answer."""

    # The generic base is not itself a Pydantic model: Pydantic builds a class for every subscript,
    # such as `Question[NoulAnswer]`, and each would add to the time that importing takes.

    __encoded__: Encoded

    @overload
    def __get__(self, instance: "QuestionSet", owner: Any = None) -> Answer_co: ...
    @overload
    def __get__(self, instance: object, owner: Any = None) -> Self: ...
    def __get__(self, instance: object, owner: Any = None) -> Any:
        # An answer in the instance's __dict__ hides this descriptor, so only a missing one gets here.
        if isinstance(instance, QuestionSet):
            names = (name for name, question in instance.__questions__.items() if question is self)
            name = next(names, "?")
            raise NotJudgedError(f"Nothing was judged for {name!r}. Check `result.complete` first.")
        return self

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        from .wire.schemas import any_question_schema

        return any_question_schema(cls, source, handler)


def encoded_of(question: Question[Any]) -> Encoded:
    """Return the question as it is sent. Code that runs for every answer reads the attribute itself."""
    return question.__encoded__


def shared_instructions_of(question: Question[Any]) -> object:
    """Return the instructions of the `Each` that made this question, or None if no `Each` made it.

    An `Each` makes one Noul for each of its options, by adding the option to the instructions they share.
    """
    return vars(question).get("__instructions_of_each__")


class _HasMembers:
    __member_questions__: dict[str, "Question[Any]"]

    def __members_to_ask__(self) -> dict[str, "Question[Any]"]:
        """The members, for a request. A group that must not be asked as it stands raises here."""
        return self.__member_questions__


class QuestionGroup(_HasMembers, Question[Answer_co]):
    """A question that stands for several. See `groups`."""

    def __gather__(self, answers: Mapping[str, Any]) -> Answer_co:
        """Combine the members' answers into one answer. After a partial split, some of them are missing."""
        raise NotImplementedError

    def __joined__(self, others: Sequence[Question[Any]]) -> Self:
        """Return one group that has the members of this group and of all the `others`.

        The parts of a split may each ask a different group under the same key, such as an `Each` with
        different options. Their answers are gathered by the joined group.
        """
        return self


class NamedGroup(_HasMembers, Generic[Answers_co]):
    """A group whose members have names of their own, so it can be passed as a call's `questions` argument."""

    def __gather__(self, answers: Mapping[str, Any]) -> Answers_co:
        raise NotImplementedError


class QuestionModel(BaseModel):
    """The Pydantic side of a question: its fields, and how it is validated, copied and pickled."""

    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")

    type: str
    instructions: Any = None

    def __fill__(self, kind: str, given: str, instructions: object, **criteria: object) -> None:
        """Set the fields of a new question, check them and encode them.

        `kind` is the type that this class stands for, and `given` is the `type` that the caller passed.
        """
        if given != kind:
            raise InvalidRequestError(f"A {kind.title()} has type {kind!r}, not {given!r}.")
        # The checks are ours, so Pydantic's validator, which is slow to build, is not needed.
        given_fields = {"type": kind, "instructions": instructions, **criteria}
        self.__setstate__(
            {"__dict__": given_fields, "__pydantic_fields_set__": set(given_fields), **_NO_EXTRAS}
        )
        images: Images = {}
        fields: dict[str, Any] = {"type": kind}
        if instructions is not None:
            fields["instructions"] = as_json_value(instructions, "instructions", images)
        outcomes = self.__add_criteria__(fields, images)
        legend = dict(enumerate(fields["criteria"])) if kind == "score" else {}
        vars(self)["__encoded__"] = Encoded(fields, to_json(fields), images, outcomes, kind, legend)

    def __add_criteria__(self, fields: dict[str, Any], images: Images) -> dict[str, Any]:
        """Check the criteria, put them in `fields`, and return the outcomes."""
        return {}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        from .wire.schemas import question_schema

        return question_schema(source, handler)

    @classmethod
    def model_validate(cls, obj: Any, **options: Any) -> Self:
        """Make a question from a dict. A bad question raises `InvalidRequestError`, as in the constructor."""
        with _own_errors():
            return super().model_validate(obj, **options)

    @classmethod
    def model_validate_json(cls, json_data: str | bytes | bytearray, **options: Any) -> Self:
        """Make a question from JSON. A bad question raises `InvalidRequestError`, as in the constructor."""
        with _own_errors():
            return super().model_validate_json(json_data, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        recipe = self._recipe()
        # A question from a file may have a merge rule. Without the rule, a split would give another answer.
        if rule := vars(self).get("__merge_rule__"):
            return _rebuild_with_merge_rule, (*recipe, rule)
        return recipe

    def _recipe(self) -> tuple[Any, ...]:
        """The function that makes this question anew, and its arguments."""
        question_class = self.__pydantic_generic_metadata__["origin"] or self.__class__
        # An image in an f-string leaves only a placeholder in the text, which `images.MENTIONED` maps back to
        # the image. Another process has its own such table, so the entries are pickled with the question.
        if images := vars(self)["__encoded__"].images:
            mentions = {}
            for mention, image in MENTIONED.copy().items():
                if reference_of(image) in images:
                    mentions[mention] = image
            if mentions:
                return _rebuild_with_images, (question_class, dict(self), mentions)
        return _rebuild, (question_class, dict(self))

    def __hash__(self) -> int:
        return hash(vars(self)["__encoded__"].json)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, QuestionModel) and vars(other)["__encoded__"] == vars(self)["__encoded__"]

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a copy with the fields in `update` changed. The copy is checked like a new question."""
        fields = dict(self)
        update = update or {}
        if unknown := update.keys() - fields.keys():
            raise InvalidRequestError(f"A {self.type.title()} has no field {min(unknown)!r}.")
        copy: Self = _rebuild(self.__class__, {**fields, **update})
        return copy


@contextmanager
def _own_errors() -> Iterator[None]:
    """Raise our own error for a bad question, in place of the `ValidationError` that wraps it."""
    try:
        yield
    except ValidationError as error:
        # The schema's validator raises a ValueError from our error, and Pydantic keeps that in "ctx".
        validators_error = error.errors()[0].get("ctx", {}).get("error")
        cause = getattr(validators_error, "__cause__", None)
        raise cause or error from None


# Stored pickles name these three functions, so their names and the order of their arguments are fixed.


def _rebuild(question_class: type[QuestionModel], fields: dict[str, Any]) -> Any:
    question = question_class.__new__(question_class)
    expected_type = question_class.model_fields["type"].default
    given_type = fields.pop("type")
    question.__fill__(expected_type, given_type, **fields)
    return question


def _rebuild_with_images(
    question_class: type[QuestionModel], fields: dict[str, Any], mentions: Images
) -> Any:
    for mention, image in mentions.items():
        MENTIONED.setdefault(mention, image)
    return _rebuild(question_class, fields)


def _rebuild_with_merge_rule(rebuild: Any, arguments: tuple[Any, ...], rule: object) -> Any:
    question = rebuild(*arguments)
    vars(question)["__merge_rule__"] = rule
    if isinstance(question, QuestionGroup):
        for member in question.__member_questions__.values():
            vars(member)["__merge_rule__"] = rule
    return question


@dataclass(frozen=True)
class NoulCriteria:
    """What yes and no mean for a `Noul`. Either may be left out."""

    true: Content | None = None
    false: Content | None = None


class Noul(QuestionModel, Question[NoulAnswer]):
    """A yes-or-no question.

    Args:
        instructions: The question to ask.
        criteria: What yes and no mean, as a `NoulCriteria` or a mapping with the keys "true" and "false". A
            Noul needs instructions, criteria or both.

    ```python
    Noul("Does this need a reply today?", NoulCriteria(true="Someone cannot work until then."))
    ```
    """

    type: Literal["noul"] = "noul"
    criteria: Any = None

    def __init__(
        self,
        instructions: Content | None = None,
        criteria: NoulCriteria | Mapping[str, Content | None] | None = None,
        *,
        type: Literal["noul"] = "noul",
    ) -> None:
        self.__fill__("noul", type, instructions, criteria=criteria)

    def __add_criteria__(self, fields: dict[str, Any], images: Images) -> dict[str, Any]:
        sides = self.criteria
        if isinstance(sides, NoulCriteria):
            sides = {side: text for side, text in vars(sides).items() if text is not None}
        if sides is not None:
            if not isinstance(sides, Mapping) or not sides.keys() <= {"true", "false"}:
                raise InvalidRequestError('The criteria of a Noul take only the keys "true" and "false".')
            fields["criteria"] = descriptions(sides, images)
        texts = (fields.get("instructions"), *fields.get("criteria", {}).values())
        if not any(map(_says_something, texts)):
            raise InvalidRequestError("A Noul has nothing to ask: give it instructions or criteria.")
        return {}


def _says_something(content: object) -> bool:
    if isinstance(content, str):
        return bool(content.strip())
    return bool(content)


class Choice(QuestionModel, Question["ChoiceAnswer[Option]"], Generic[Option]):
    """A pick among 1 to 255 options.

    `Choice[Literal["a", "b"]]` narrows the answer's type, and supplies the options if none are given.

    Args:
        instructions: The question to ask.
        criteria: The options: an Enum, a list, or a mapping from each option to its description. An Enum
            member is sent as its value if that is text, and otherwise as its name. A pandas or Polars frame
            gives its first column as the options, and any second column as their descriptions.

    ```python
    Choice("Which team owns this?", {"billing": "Charges and refunds", "platform": "Outages"})
    ```
    """

    type: Literal["choice"] = "choice"
    criteria: Any

    # An Enum has its own overload, because older mypy reads a StrEnum class as an iterable of str.
    @overload
    def __init__(
        self,
        instructions: Content | None = None,
        criteria: "builtins.type[Option]" = ...,
        *,
        type: Literal["choice"] = "choice",
    ) -> None: ...
    @overload
    def __init__(
        self: "Choice[str]",
        instructions: Content | None,
        criteria: Frame[Any],
        *,
        type: Literal["choice"] = "choice",
    ) -> None: ...
    @overload
    def __init__(
        self,
        instructions: Content | None = None,
        criteria: Mapping[Option, Content | None] | Iterable[Option] | None = None,
        *,
        type: Literal["choice"] = "choice",
    ) -> None: ...
    def __init__(
        self, instructions: Content | None = None, criteria: Any = None, *, type: Literal["choice"] = "choice"
    ) -> None:
        self.__fill__("choice", type, instructions, criteria=options_for(self, criteria, "a Choice"))

    def __add_criteria__(self, fields: dict[str, Any], images: Images) -> dict[str, Any]:
        options = as_options(self.criteria, "a Choice")
        if not 1 <= len(options) <= MAX_OPTIONS:
            raise InvalidRequestError(f"A Choice takes 1 to {MAX_OPTIONS} options, not {len(options)}.")
        outcomes = {option_name(option): option for option in options}
        if len(outcomes) < len(options):
            raise InvalidRequestError("Two options of a Choice have the same name.")
        descriptions_by_name = dict(zip(outcomes, options.values(), strict=True))
        fields["criteria"] = descriptions(descriptions_by_name, images)
        return outcomes


class Score(QuestionModel, Question[ScoreAnswer]):
    """A rating on a scale of described levels.

    Args:
        instructions: The question to ask.
        criteria: The descriptions of 2 to 10 levels, lowest first.

    ```python
    Score("How bad is it?", ["cosmetic", "degraded", "down"])
    ```
    """

    type: Literal["score"] = "score"
    criteria: Any

    def __init__(
        self,
        instructions: Content | None = None,
        criteria: Sequence[Content] = (),
        *,
        type: Literal["score"] = "score",
    ) -> None:
        self.__fill__("score", type, instructions, criteria=criteria)

    def __add_criteria__(self, fields: dict[str, Any], images: Images) -> dict[str, Any]:
        levels = self.criteria
        if isinstance(levels, str | bytes) or not isinstance(levels, Sequence):
            raise InvalidRequestError("The criteria of a Score are a list of levels, lowest first.")
        if not MIN_LEVELS <= len(levels) <= MAX_LEVELS:
            raise InvalidRequestError(
                f"A Score takes {MIN_LEVELS} to {MAX_LEVELS} levels, not {len(levels)}."
            )
        fields["criteria"] = [
            as_json_value(text, f"criteria[{level}]", images) for level, text in enumerate(levels)
        ]
        return {str(level): level for level in range(len(levels))}


class Box(QuestionModel, Question[BoxAnswer]):
    """Where something is in an image. It needs jev-1.14.0 or later.

    Args:
        instructions: What to find.

    ```python
    jev.ask({"photo": Image("desk.png")}, {"mug": Box("the mug")})
    ```
    """

    type: Literal["box"] = "box"

    def __init__(self, instructions: Content | None = None, *, type: Literal["box"] = "box") -> None:
        self.__fill__("box", type, instructions)


def option_name(option: object) -> str:
    """What an option is called in a request and in its reply."""
    if isinstance(option, Enum):
        return spelling(option)
    if not isinstance(option, str):
        raise InvalidRequestError(f"An option is text or an Enum member, not {type(option).__name__}.")
    images: Images = {}
    name: str = as_json_value(option, "An option", images)
    if images:
        raise InvalidRequestError(
            "An option's name cannot hold an image. Put it in the option's description."
        )
    return name


def options_for(question: QuestionModel, criteria: object, whose: str) -> dict[Any, Any]:
    """Return the question's options, each with its description or None.

    They are the `criteria`. If there are none, they come from the type argument, as in `Choice[Team]`.
    `whose` names the question in an error, as in "a Choice".
    """
    type_arguments = question.__pydantic_generic_metadata__["args"]
    annotation = type_arguments[0] if type_arguments else None
    source = annotation if criteria is None else criteria
    if NoneType in get_args(source):
        raise InvalidRequestError(
            f'The type of {whose} cannot be optional. Add an option such as "none" in place of None.'
        )

    if members := _declared_options(source):  # The source is an Enum or a Literal.
        options = as_options(members, whose)
    elif criteria is None:
        options = {}
    else:
        options = as_options(criteria, whose)

    # A question may have both criteria and a type argument, and then they must agree.
    if allowed := set(_declared_options(annotation)):
        for option in options:
            if option not in allowed:
                raise InvalidRequestError(f"Option {option!r} is not in the declared type of this question.")
    return options


def _declared_options(annotation: Any) -> Sequence[Any]:
    """Return the members of an Enum or the values of a Literal. Anything else has none."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return list(annotation)
    return get_args(annotation) if get_origin(annotation) is Literal else ()


def as_options(criteria: object, whose: str) -> dict[Any, Any]:
    """Return a dict from each option to its description or None. `whose` names the question in an error."""
    if isinstance(criteria, Mapping):
        return dict(criteria)
    criteria = rows_of(criteria)
    # A set is refused because option order changes the answer.
    if isinstance(criteria, str | bytes | set | frozenset) or not isinstance(criteria, Iterable):
        raise InvalidRequestError(f"The criteria of {whose} are an Enum, a list or a mapping.")
    entries = list(islice(criteria, MAX_EACH_OPTIONS + 1))
    if isinstance(criteria, Rows):
        pairs = [_option_in(row) for row in entries]
    else:
        pairs = [(option, None) for option in entries]
    options = {}
    for option, description in pairs:
        try:
            is_repeated = option in options
        except TypeError:
            raise InvalidRequestError(
                f"An option is text or an Enum member, not {type(option).__name__}. "
                "Give a mapping from each option's name to its content."
            ) from None
        if is_repeated:
            raise InvalidRequestError(f"Two options of {whose} have the same name, {repr(option)[:60]}.")
        options[option] = description
    return options


def _option_in(row: dict[str, Any]) -> tuple[Any, Any]:
    if not 1 <= len(row) <= 2:
        raise InvalidRequestError(
            f"A frame of options has a column of names, and perhaps one of descriptions, not {len(row)} "
            'columns. Pick them, as in frame[["name", "description"]].'
        )
    cells = list(row.values())
    description = cells[1] if len(cells) == 2 else None
    return cells[0], description


def descriptions(texts: Mapping[str, object], images: Images) -> dict[str, Any]:
    """Convert each description to a JSON value, and add any images in it to `images`."""
    converted = {}
    for name, text in texts.items():
        converted[name] = None if text is None else as_json_value(text, f"criteria[{name[:60]!r}]", images)
    return converted


def _may_hold_questions(value: object) -> bool:
    if isinstance(value, type):
        return issubclass(value, QuestionSet | Question)
    if isinstance(value, Question | str | bytes):
        return False
    if official_class_problem(value, QUESTION_CLASSES):
        return True  # This is a question from the official SDK. Examining it will raise a helpful error.
    return isinstance(value, Collection | Iterator) or is_dataclass(value)


def _assign_annotated_questions(cls: type) -> None:
    """Tolerate a common typo: `urgent: Noul(...)` is treated as `urgent = Noul(...)`."""
    for name, annotation in get_annotations(cls, format=Format.FORWARDREF).items():
        if name in vars(cls):
            continue
        if isinstance(annotation, Question):
            setattr(cls, name, annotation)
        elif isinstance(annotation, str) and _CONSTRUCTOR_CALL.match(annotation):
            with IMPORT_LOCK:
                from .groups.loose import refuse_unaskable

            # Under `from __future__ import annotations` the question was never made, so it cannot be asked.
            refuse_unaskable(f"{cls.__name__}.{name}")


class QuestionSet(TypedAnswers):
    """Questions as class attributes. On `response.answers`, each attribute is that question's answer.

    ```python
    class Triage(QuestionSet):
        urgent = Noul("Does this need a reply today?")

    jev.ask("The export is down.", Triage).answers.urgent.noul
    ```

    A dict or a list of questions is asked too, unless its name starts with an underscore.
    As the type of a Pydantic field, it holds one checked answer to each question.
    """

    __questions__: ClassVar[dict[str, Question[Any]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _assign_annotated_questions(cls)
        members: dict[str, Any] = {}
        for base in reversed(cls.__mro__):  # A subclass overrides its bases.
            members.update(vars(base))
        declared = [value for value in members.values() if isinstance(value, Question)]
        cls.__questions__ = {}
        for name, value in members.items():
            if not name.startswith("_") and _may_hold_questions(value):
                with IMPORT_LOCK:
                    from .groups.loose import question_from

                value = question_from(f"{cls.__name__}.{name}", value, declared)
            if isinstance(value, Question):
                cls.__questions__[name] = value

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from .wire.schemas import question_set_schema

        return question_set_schema(cls)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("Answers are read-only.")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(frozenset(vars(self).items()))

    def __repr__(self) -> str:
        answers = ", ".join(f"{name}={answer!r}" for name, answer in vars(self).items())
        return f"{type(self).__name__}({answers})"
