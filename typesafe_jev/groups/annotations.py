"""From a model's fields to questions, and from their answers back to the model's data.

Each field becomes a question and a *reader*, which is a function from that question's answer to the field's
value. A `Form` holds the questions and the readers of one model. For example:

    Field                                           Name              Question
    paid: bool = Field(description="Is it paid?")   paid              Noul("Is it paid?")
    payer: Payer | None                             payer._present    Noul("payer: Is this present or ...")
      and in Payer, is_firm: bool                   payer.is_firm     Noul("payer: is firm")

Jev never sees a question's name. So the question for a nested field starts with the wording of the fields
that lead to it, which is called its *context*.

The names and the wording of the questions are in users' caches, recordings and policies, so neither may
change.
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
    allowed_values,
    is_model,
    item_type,
    key_and_value_types,
    type_of,
    types_inside,
    whole_numbers,
    with_none_option,
)

# A `float` with a wider range than this is a quantity, such as a price, and whole numbers would misstate it.
_WIDEST_RATING = 10
# This names the question of whether an optional nested model is there at all. No field of a Pydantic model
# can start with an underscore, so the name is always free.
PRESENT = "_present"
_MAX_DEPTH = 16


class Marker(Enum):
    NOT_ASKED = "not asked"


@dataclass
class Form:
    """A model's questions, by the dotted name of each field."""

    questions: dict[str, Question[Any]] = field(default_factory=dict)
    readers: dict[str, Reader] = field(default_factory=dict)
    refusals: list[str] = field(default_factory=list)
    """A message for each field that stops the model from being asked.

    `Fields` raises the first of them when it is asked. They are not raised when the form is made, because a
    form is also needed to load stored questions and answers, and that must not fail.
    """

    def add(self, other: "Form") -> None:
        self.questions |= other.questions
        self.readers |= other.readers
        self.refusals += other.refusals

    def data(self, answers: Mapping[str, Answer]) -> dict[str, Any]:
        """The data to validate the model from. A field without an answer is left out, to get its default."""
        data: dict[str, Any] = {}
        # The value of each field so far, by its dotted name. For a nested model, the value is the dict that
        # its own fields go into, or None if the model is absent. A model's reader comes before its fields'.
        values: dict[str, Any] = {"": data}
        for name, read in self.readers.items():
            parent_name, _, own_name = name.rpartition(".")
            parent = values.get(parent_name)
            if parent is None:
                continue
            # A nested model has no question under its own name. If it is optional, it has one under PRESENT.
            question_name = name if name in self.questions else f"{name}.{PRESENT}"
            if question_name in self.questions and question_name not in answers:
                continue
            values[name] = read(answers.get(question_name))
            parent[own_name] = values[name]
        return data


class _CannotBeAsked(InvalidRequestError):
    """No question fits a field's type. This is caught at the nearest field that has a default."""


@lru_cache(maxsize=256)
def form_of(model: type[BaseModel]) -> Form:
    try:
        return _model_form(model, prefix="", context=[], outer=())
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{model.__name__}.{error}") from None


def _model_form(model: type[BaseModel], prefix: str, context: list[str], outer: tuple[type, ...]) -> Form:
    """The form of a model, which may be nested in others.

    Args:
        prefix: The dotted name of the field that holds this model, with a dot at its end.
        context: The wording of each field that leads to this model.
        outer: The models that contain this one. They are tracked because a model may contain itself.
    """
    if not model.__pydantic_fields_complete__:  # It names a type that was defined after it.
        model.model_rebuild()
    form = Form()
    models = (*outer, model)
    for name, info in model.model_fields.items():
        field_type = type_of(info)
        if _is_left_out(field_type):
            if info.is_required():
                raise InvalidRequestError(f"{prefix}{name} is marked NOT_ASKED, so it needs a default.")
            continue
        wording = _description(field_type) or info.title or name.replace("_", " ")
        try:
            form.add(_field_form(prefix + name, info, [*context, wording], models))
        except _CannotBeAsked as refusal:
            if info.is_required():
                raise
            # The field can keep its default. But if the user described it, they expect it to be asked.
            if _has_wording(field_type, models, _MAX_DEPTH):
                form.refusals.append(str(refusal))
    return form


def _is_left_out(field_type: FieldType) -> bool:
    return any(item is Marker.NOT_ASKED for item in field_type.metadata)


def _description(field_type: FieldType) -> str | None:
    """The outermost description. Pydantic overlooks one inside a union, as in `Annotated[...] | None`."""
    for item in reversed(field_type.metadata):
        if isinstance(item, FieldInfo) and item.description:
            return item.description
    return None


def _has_wording(field_type: FieldType, seen: tuple[type, ...], depth: int) -> bool:
    """True if the user wrote a description or a question on the field, or anywhere inside its type."""
    if _is_left_out(field_type) or not depth:
        return False
    if _description(field_type) or any(isinstance(item, Question) for item in field_type.metadata):
        return True
    models = [member for member in field_type.members if is_model(member) and member not in seen]
    inner_types = list(types_inside(field_type))
    for model in models:
        inner_types += map(type_of, model.model_fields.values())
    return any(_has_wording(inner, (*seen, *models), depth - 1) for inner in inner_types)


def _field_form(name: str, info: FieldInfo, wording: list[str], outer: tuple[type, ...]) -> Form:
    """The form of one field. `wording` is the field's context, followed by its own wording."""
    field_type = type_of(info)
    # The user may have written the question, either in `Annotated` or as the field's default.
    written = [item for item in (*field_type.metadata, info.default) if isinstance(item, QuestionModel)]

    if not written and is_model(field_type.sole_type) and field_type.sole_type not in outer:
        nested = _model_form(field_type.sole_type, f"{name}.", wording, outer)
        # A nested model that asks nothing can still be built from its defaults. That is done only if the
        # field needs an instance, and has no description to suggest that the user expects a question.
        needs_instance = info.is_required() and not field_type.optional
        if nested.questions or (needs_instance and not _description(field_type)):
            return _nested_model_form(name, nested, field_type, wording)

    try:
        if written:
            question = _with_context(written[-1], wording[:-1], _description(field_type))
        else:
            question = _question_for(field_type, ": ".join(wording))
        reader = reader_for(question, field_type) if question else None
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{name}: {error}") from None

    type_name = info.annotation.__name__ if type(info.annotation) is type else info.annotation
    if question is None:
        raise _CannotBeAsked(
            f"{name} is of type {type_name}, which Jev cannot answer. Use a bool, an Enum, a Literal, a list "
            "of options or a number with narrow bounds, or annotate it with a question. To leave it out, "
            "give it a default and write its type as Annotated[..., Fields.NOT_ASKED]."
        )
    mismatch = f"{name} is of type {type_name}, which cannot hold its question's answer."
    if reader is None:
        raise InvalidRequestError(mismatch)

    form = Form({name: question}, {name: reader})
    if isinstance(question, Score):
        # A Score's levels count from 0. In a field that counts from 1, every value would be off by one.
        low, high = field_type.bounds
        if low > 0 or high < len(question.criteria) - 1:
            form.refusals.append(f"{mismatch} A Score's levels count from 0.")
    return form


def _nested_model_form(name: str, nested: Form, field_type: FieldType, wording: list[str]) -> Form:
    """The form of a field that holds a model. Its reader gives an empty dict for `Form.data` to fill."""
    form = Form()
    if field_type.optional:
        # Jev answers the inner questions whether or not they apply, so None takes a question of its own.
        form.questions[f"{name}.{PRESENT}"] = Noul(": ".join([*wording, "Is this present or mentioned?"]))
        form.readers[name] = lambda answer: {} if answer.noul > 0.5 else None
    else:
        form.readers[name] = lambda _: {}
    form.add(nested)
    return form


def _question_for(field_type: FieldType, instructions: str) -> Any:
    """The question that suits a type. None if there is none."""
    if _is_yes_or_no(field_type):
        return Noul(instructions)
    values = whole_numbers(field_type) if _is_rating(field_type) else allowed_values(field_type)
    if values:
        return Choice(instructions, _options(with_none_option(values, field_type)))
    # A collection of options asks yes or no of each option. So does a mapping from option to yes or no.
    option_type = item_type(field_type)
    if mapping_types := key_and_value_types(field_type):
        key_type, value_type = mapping_types
        if _is_yes_or_no(value_type):
            option_type = key_type
    if option_type and (values := allowed_values(option_type)):
        return Each(instructions, _options(values))
    return None


def _is_yes_or_no(field_type: FieldType) -> bool:
    """True for a `bool`, and for a `float` that can be the probability of yes."""
    if field_type.sole_type is float:
        return field_type.bounds == (0, 1) and not field_type.constraints("multiple_of")
    return field_type.sole_type is bool


def _is_rating(field_type: FieldType) -> bool:
    """True for a `float` between two whole numbers that are near each other, such as 1 and 5."""
    if field_type.sole_type is not float or field_type.constraints("multiple_of"):
        return False
    low, high = field_type.bounds
    return 2 <= high - low <= _WIDEST_RATING and low % 1 == 0 and high % 1 == 0


def _options(values: Mapping[str, Any]) -> list[Any]:
    """The options to offer. An Enum member is offered as itself, and any other value by its name."""
    return [value if isinstance(value, Enum) else name for name, value in values.items()]


def _with_context(question: QuestionModel, context: list[str], description: str | None) -> Any:
    """The user's own question, with the context put before its instructions.

    A question that has no instructions takes the field's description for them.
    """
    instructions = description if question.instructions is None else question.instructions
    if not context and instructions is question.instructions:
        return question
    pieces: list[Any] = list(context)
    if instructions is not None:
        pieces.append(instructions)
    if all(isinstance(piece, str) for piece in pieces):
        return question.model_copy(update={"instructions": ": ".join(pieces)})
    return question.model_copy(update={"instructions": pieces})
