"""From a model's annotations to questions, and from their answers back to the model's data.

Each field becomes a question and a *reader*, which turns that question's answer into the field's value.
Readers go by an option's name, so they also work on answers that were read back from JSON.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from operator import attrgetter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, Union, get_args, get_origin

from pydantic import BaseModel, RootModel
from pydantic.fields import FieldInfo

from ..answers import Answer, BoxCoordinates, spelling
from ..errors import InvalidRequestError
from ..questions import Box, Choice, Noul, Question, QuestionModel, Score
from .each import Each

Reader: TypeAlias = Callable[[Any], object]

_COLLECTIONS: dict[object, Callable[[Any], object]] = {
    list: list,
    Sequence: list,
    set: set,
    frozenset: frozenset,
    tuple: tuple,
}


@dataclass
class Form:
    """A model's questions, by the dotted name of each field."""

    questions: dict[str, Question[Any]] = field(default_factory=dict)
    readers: dict[str, Reader] = field(default_factory=dict)

    def data(self, answers: Mapping[str, Answer]) -> dict[str, Any]:
        """What to validate the model from. Fields that were not asked are left to their defaults."""
        data: dict[str, Any] = {}
        for name, read in self.readers.items():
            *outer_names, own_name = name.split(".")
            place = data
            for outer in outer_names:
                place = place[outer]
            place[own_name] = read(answers.get(name))
        return data


class _Type(NamedTuple):
    """An annotation, taken apart."""

    members: list[Any]
    """The types of a union, or the one type. None is not among them."""
    optional: bool
    notes: list[Any]
    """What `Annotated` adds."""

    @property
    def only(self) -> Any:
        return self.members[0] if len(self.members) == 1 else None


class _CannotBeAsked(InvalidRequestError):
    """No question fits a field's type. A default, here or on an outer field, can stand in."""


def is_model(annotation: object) -> bool:
    if not isinstance(annotation, type) or get_origin(annotation):
        return False
    return issubclass(annotation, BaseModel) and not issubclass(annotation, RootModel)


@lru_cache(maxsize=256)
def form_of(model: type[BaseModel]) -> Form:
    try:
        return _form(model, "", [], ())
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{model.__name__}.{error}") from None


def _form(model: type[BaseModel], prefix: str, context: list[str], outer: tuple[type, ...]) -> Form:
    """`context` describes the fields that lead here. Jev sees no names, so it goes in each question."""
    if not model.__pydantic_fields_complete__:  # It names a type that was defined after it.
        model.model_rebuild()
    form = Form()
    for name, info in model.model_fields.items():
        wording = info.description or info.title or name.replace("_", " ")
        try:
            added = _field(prefix + name, info, [*context, wording], (*outer, model))
        except _CannotBeAsked:
            if info.is_required():
                raise
        else:
            form.questions |= added.questions
            form.readers |= added.readers
    return form


def _field(name: str, info: FieldInfo, wording: list[str], outer: tuple[type, ...]) -> Form:
    kind = _taken_apart(info.annotation)
    written = [one for one in (*kind.notes, *info.metadata, info.default) if isinstance(one, QuestionModel)]
    if not written and is_model(kind.only) and not kind.optional and kind.only not in outer:
        nested = _form(kind.only, f"{name}.", wording, outer)
        if nested.questions or info.is_required():
            return Form(nested.questions, {name: lambda _: {}} | nested.readers)
    try:
        question = _in_context(written[-1], wording[:-1]) if written else _question(kind, ": ".join(wording))
        reader = _reader(question, kind) if question else None
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{name}: {error}") from None
    shown = info.annotation.__name__ if type(info.annotation) is type else info.annotation
    if question is None:
        raise _CannotBeAsked(
            f"{name} is of type {shown}, which Jev cannot answer. Use a bool, an Enum, a Literal or a list "
            "of options, annotate it with a question, or give it a default."
        )
    if reader is None:
        raise InvalidRequestError(f"{name} is of type {shown}, which cannot hold its question's answer.")
    return Form({name: question}, {name: reader})


def _taken_apart(annotation: Any) -> _Type:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if type(annotation).__name__ == "TypeAliasType":  # typing and typing_extensions each have one.
        return _taken_apart(annotation.__value__)
    if origin is Annotated:
        inner = _taken_apart(arguments[0])
        return inner._replace(notes=[*inner.notes, *arguments[1:]])
    if origin in (Union, UnionType):
        parts = [_taken_apart(argument) for argument in arguments]
        return _Type(
            members=[member for part in parts for member in part.members],
            optional=any(part.optional for part in parts),
            notes=[note for part in parts for note in part.notes],
        )
    if annotation is NoneType:
        return _Type([], True, [])
    return _Type([annotation], origin is Literal and None in arguments, [])


def _values(kind: _Type) -> dict[str, Any]:
    """What Enums and Literals allow, by the name of the option. Empty if any other type is allowed."""
    values: list[Any] = []
    for member in kind.members:
        if get_origin(member) is Literal:
            values += [value for value in get_args(member) if value is not None]
        elif isinstance(member, type) and issubclass(member, Enum):
            values += list(member)
        else:
            return {}
    by_name = {spelling(value): value for value in values}
    if len(by_name) < len(set(values)):
        raise InvalidRequestError("Two of its options have the same name.")
    return by_name


def _choices(kind: _Type) -> dict[str, Any]:
    values = _values(kind)
    if values and kind.optional:
        name = "none"
        while name in values:
            name += " of these"
        values[name] = None
    return values


def _item_type(kind: _Type) -> _Type | None:
    """The type of the items of a list, a set or a tuple of any length. None for any other type."""
    origin, arguments = get_origin(kind.only), get_args(kind.only)
    if origin not in _COLLECTIONS or not arguments or (origin is tuple and arguments[1:] != (...,)):
        return None
    return _taken_apart(arguments[0])


def _question(kind: _Type, instructions: str) -> Any:
    if choices := _choices(kind):
        return Choice(instructions, _options(choices))
    if kind.optional:  # Only a Choice can say that there is no answer.
        return None
    if kind.only is bool:
        return Noul(instructions)
    item = _item_type(kind)
    if item and (values := _values(item)):
        return Each(instructions, _options(values))
    return None


def _options(values: Mapping[str, Any]) -> list[Any]:
    return [value if isinstance(value, Enum) else name for name, value in values.items()]


def _in_context(question: QuestionModel, context: list[str]) -> Any:
    if not context:
        return question
    own = [] if question.instructions is None else [question.instructions]
    pieces = [*context, *own]
    is_text = all(isinstance(piece, str) for piece in pieces)
    return question.model_copy(update={"instructions": ": ".join(pieces) if is_text else pieces})


def _reader(question: Question[Any], kind: _Type) -> Reader | None:
    """None if the field's type cannot hold the answer."""
    if isinstance(question, Noul):
        if kind.only is float:
            return attrgetter("noul")
        if kind.only is bool:
            return lambda answer: answer.noul > 0.5
        return None
    if isinstance(question, Box):
        return attrgetter("box") if kind.only is BoxCoordinates else None
    if isinstance(question, Score):
        if kind.only in (int, float):
            return attrgetter("level" if kind.only is int else "score")
        levels = _held(kind, [spelling(level) for level in question.criteria])
        if not levels:
            return None
        return lambda answer: levels[spelling(question.criteria[answer.level])]
    names = list(question._encoded.outcomes)
    if isinstance(question, Choice):
        choices = _held(kind, names)
        if not choices:
            return None
        return lambda answer: choices[spelling(answer.choice)]
    item = _item_type(kind)
    if not item or not (tags := _held(item, names)):
        return None
    collection = _COLLECTIONS[get_origin(kind.only)]
    return lambda answer: collection(tags[spelling(option)] for option in answer.above(0.5))


def _held(kind: _Type, names: list[str]) -> dict[str, Any]:
    """The field's value for each option's name. Empty if the field cannot hold one of them."""
    if kind.only is str:
        return {name: name for name in names}
    if kind.only is int and all(name.removeprefix("-").isdecimal() for name in names):
        return {name: int(name) for name in names}
    choices = _choices(kind)
    return choices if choices.keys() >= set(names) else {}
