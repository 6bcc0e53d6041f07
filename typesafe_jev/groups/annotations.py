"""From a model's fields to questions, and from their answers back to the model's data.

Each field becomes a question and a *reader*, which turns that question's answer into the field's value. The
names and the wording of the questions are in users' caches, recordings and policies, so neither may change.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from functools import lru_cache
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from ..answers import Answer
from ..errors import InvalidRequestError
from ..questions import Choice, Noul, Question, QuestionModel, Score
from .each import Each
from .readers import Reader, reader_for
from .types import (
    FieldType,
    is_model,
    item_type,
    key_and_value_types,
    type_of,
    types_inside,
    values_of,
    whole_numbers,
    with_none,
)

# A `float` with a wider range than this is a quantity, such as a price, and whole numbers would misstate it.
_WIDEST_RATING = 10
# No field of a Pydantic model can start with an underscore, so this name is always free.
PRESENT = "_present"
_MOST_DEPTH = 16


class Marker(Enum):
    NOT_ASKED = "not asked"


@dataclass
class Form:
    """A model's questions, by the dotted name of each field."""

    questions: dict[str, Question[Any]] = field(default_factory=dict)
    readers: dict[str, Reader] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    """A message for each field that stops the model from being asked. `Fields` raises the first when it is
    asked. They are not raised here, because questions and answers that were stored must still open."""

    def add(self, other: "Form") -> None:
        self.questions |= other.questions
        self.readers |= other.readers
        self.refusals += other.refusals

    def data(self, answers: Mapping[str, Answer]) -> dict[str, Any]:
        """What to validate the model from. Fields that were not asked are left to their defaults."""
        data: dict[str, Any] = {}
        # The dict for each model, by the name of the field that holds it. An absent model has None.
        places: dict[str, Any] = {"": data}
        for name, read in self.readers.items():
            outer_name, _, own_name = name.rpartition(".")
            place = places.get(outer_name)
            asked_as = name if name in self.questions else f"{name}.{PRESENT}"
            is_unanswered = asked_as in self.questions and asked_as not in answers
            if place is not None and not is_unanswered:
                place[own_name] = places[name] = read(answers.get(asked_as))
        return data


class _CannotBeAsked(InvalidRequestError):
    """No question fits a field's type. A default, here or on an outer field, can stand in."""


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
    models = (*outer, model)
    for name, info in model.model_fields.items():
        kind = type_of(info)
        if _is_left_out(kind):
            if info.is_required():
                raise InvalidRequestError(f"{prefix}{name} is marked NOT_ASKED, so it needs a default.")
            continue
        wording = _description(kind) or info.title or name.replace("_", " ")
        try:
            form.add(_field(prefix + name, info, [*context, wording], models))
        except _CannotBeAsked as refusal:
            if info.is_required():
                raise
            if _holds_wording(kind, models, _MOST_DEPTH):
                form.refusals.append(str(refusal))
    return form


def _is_left_out(kind: FieldType) -> bool:
    return any(note is Marker.NOT_ASKED for note in kind.notes)


def _description(kind: FieldType) -> str | None:
    """The outermost description. Pydantic overlooks one inside a union, as in `Annotated[...] | None`."""
    described = [note.description for note in kind.notes if isinstance(note, FieldInfo) and note.description]
    return described[-1] if described else None


def _holds_wording(kind: FieldType, seen: tuple[type, ...], depth: int) -> bool:
    """True if the user wrote a description or a question on the field, or anywhere inside its type."""
    if _is_left_out(kind) or not depth:
        return False
    if _description(kind) or any(isinstance(note, Question) for note in kind.notes):
        return True
    models = [member for member in kind.members if is_model(member) and member not in seen]
    inner = [type_of(info) for model in models for info in model.model_fields.values()]
    inner += types_inside(kind)
    return any(_holds_wording(part, (*seen, *models), depth - 1) for part in inner)


def _field(name: str, info: FieldInfo, wording: list[str], outer: tuple[type, ...]) -> Form:
    kind = type_of(info)
    written = [note for note in (*kind.notes, info.default) if isinstance(note, QuestionModel)]
    if not written and is_model(kind.only) and kind.only not in outer:
        nested = _form(kind.only, f"{name}.", wording, outer)
        if nested.questions or (info.is_required() and not kind.optional and not _description(kind)):
            return _around(name, nested, kind, wording)
    try:
        if written:
            question = _in_context(written[-1], wording[:-1], _description(kind))
        else:
            question = _question(kind, ": ".join(wording))
        reader = reader_for(question, kind) if question else None
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{name}: {error}") from None
    shown = info.annotation.__name__ if type(info.annotation) is type else info.annotation
    if question is None:
        raise _CannotBeAsked(
            f"{name} is of type {shown}, which Jev cannot answer. Use a bool, an Enum, a Literal, a list of "
            "options or a number with narrow bounds, or annotate it with a question. To leave it out, give "
            "it a default and write its type as Annotated[..., Fields.NOT_ASKED]."
        )
    misfit = f"{name} is of type {shown}, which cannot hold its question's answer."
    if reader is None:
        raise InvalidRequestError(misfit)
    form = Form({name: question}, {name: reader})
    if isinstance(question, Score):
        # A field that counts from 1 would get each level's neighbour.
        low, high = kind.bounds
        if low > 0 or high < len(question.criteria) - 1:
            form.refusals.append(f"{misfit} A Score's levels count from 0.")
    return form


def _around(name: str, nested: Form, kind: FieldType, wording: list[str]) -> Form:
    """The form of a field that holds a model."""
    form = Form()
    if kind.optional:
        # Jev answers the inner questions whether or not they apply, so None takes a question of its own.
        form.questions[f"{name}.{PRESENT}"] = Noul(": ".join([*wording, "Is this present or mentioned?"]))
        form.readers[name] = lambda answer: {} if answer.noul > 0.5 else None
    else:
        form.readers[name] = lambda _: {}
    form.add(nested)
    return form


def _question(kind: FieldType, instructions: str) -> Any:
    """The question that suits a type. None if there is none."""
    if _is_yes_or_no(kind):
        return Noul(instructions)
    values = whole_numbers(kind) if _is_rating(kind) else values_of(kind)
    if values:
        return Choice(instructions, _options(with_none(values, kind)))
    item = item_type(kind)
    if (entry := key_and_value_types(kind)) and _is_yes_or_no(entry[1]):
        item = entry[0]
    if item and (values := values_of(item)):
        return Each(instructions, _options(values))
    return None


def _is_yes_or_no(kind: FieldType) -> bool:
    """True for a `bool`, and for a `float` that can be the probability of yes."""
    if kind.only is float:
        return kind.bounds == (0, 1) and not kind.constraints("multiple_of")
    return kind.only is bool


def _is_rating(kind: FieldType) -> bool:
    """True for a `float` between two whole numbers that are near each other, such as 1 and 5."""
    if kind.only is not float or kind.constraints("multiple_of"):
        return False
    low, high = kind.bounds
    return 2 <= high - low <= _WIDEST_RATING and low % 1 == 0 and high % 1 == 0


def _options(values: Mapping[str, Any]) -> list[Any]:
    return [value if isinstance(value, Enum) else name for name, value in values.items()]


def _in_context(question: QuestionModel, context: list[str], description: str | None) -> Any:
    """A question with no instructions of its own takes the field's description."""
    own = description if question.instructions is None else question.instructions
    pieces = context if own is None else [*context, own]
    if not context and own is question.instructions:
        return question
    is_text = all(isinstance(piece, str) for piece in pieces)
    return question.model_copy(update={"instructions": ": ".join(pieces) if is_text else pieces})
