"""Answers and questions as Pydantic fields: how they are written, read back, checked and described.

Every answer is written in the service's own JSON form, where an option is its name and a level is its
number as text. Data is checked as a reply is, and against the questions where the annotation names a
`QuestionSet`. Answers that are objects already are taken as they are, as Pydantic takes any instance.

This module is loaded only when a model has such a field.
"""

import copy
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from types import UnionType
from typing import Any, Literal, TypeAlias, TypeVar, Union, get_args, get_origin

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, PydanticSerializationUnexpectedValue, core_schema as core

from ..answers import (
    Answer,
    BoxAnswer,
    BoxCoordinates,
    ChoiceAnswer,
    NoulAnswer,
    ScoreAnswer,
    as_declared,
    spelling,
)
from ..errors import InvalidRequestError
from ..groups.each import Each, EachAnswer
from ..groups.fields import Fields as ModelFields, FieldsAnswer, fields_answer
from ..limits import MAX_LEVELS, MAX_OPTIONS
from ..questions import Box, Choice, Noul, NoulCriteria, Question, QuestionGroup, QuestionSet, Score
from .answers import answer_as_json, by_name, with_names
from .rounding import could_be_likeliest, score_is_possible, sum_is_possible

Fields: TypeAlias = dict[str, Any]


# Questions


def question_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """For one class of question. Pydantic also asks when a question is only a note in `Annotated`."""
    schema = handler(source)
    if not (isinstance(source, type) and issubclass(source, Question)):
        return schema

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value)
        except (InvalidRequestError, TypeError) as error:  # Pydantic reports only a ValueError.
            raise ValueError(str(error)) from error

    def write(question: Any, finish: core.SerializerFunctionWrapHandler, info: core.SerializationInfo) -> Any:
        data = finish(question)
        # Pydantic would write an Enum by its value, and a side that was left out as null.
        if data.get("criteria") and (info.mode_is_json() or isinstance(question.criteria, NoulCriteria)):
            data["criteria"] = copy.deepcopy(question._encoded.fields["criteria"])
        return data

    writer = core.wrap_serializer_function_ser_schema(write, info_arg=True, schema=schema)
    return core.no_info_wrap_validator_function(read, schema, serialization=writer)


def any_question_schema(base: type, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """For `Question`, which reads data as any kind of question, and for `Fields`, which reads no data."""
    if (get_origin(source) or source) is not base:
        return handler(source)
    if base is not Question:
        return core.is_instance_schema(base)
    (answer_type,) = get_args(source) or (Any,)
    wanted = {kind.model_fields["type"].default for kind in _answers_of_type(answer_type)}
    kinds = {"noul": Noul, "choice": Choice, "score": Score, "box": Box, "each": Each, "fields": ModelFields}
    schemas = {name: handler.generate_schema(kind) for name, kind in kinds.items() if name in wanted}
    return core.tagged_union_schema(schemas, "type", from_attributes=True)


# All the answers of a result


def question_set_schema(shape: type[QuestionSet]) -> CoreSchema:
    """One answer to each of the set's questions. Answers to other questions are dropped."""
    questions = shape.__questions__
    if not questions:  # A base class, which cannot say what its subclasses ask.
        return core.is_instance_schema(shape, serialization=_writer())

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, shape):
            if missing := [name for name in questions if name not in vars(value)]:
                raise ValueError(f"Nothing was judged for {missing[0]!r}")
            return value
        answers = object.__new__(shape)
        vars(answers).update(check(value))
        return answers

    return core.no_info_wrap_validator_function(
        read,
        _answers_to(questions),
        serialization=_writer(shape),
        ref=f"{shape.__module__}.{shape.__qualname__}:{id(shape)}",  # Names it in an OpenAPI document.
    )


def answers_schema(annotation: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    """For the `X` of `Response[X]`. Without one, that is answers of any kind under keys that are text."""
    unspecified = _is_unspecified(annotation)
    if isinstance(annotation, type) and issubclass(annotation, FieldsAnswer):
        return _filled_schema(annotation)
    if not unspecified and (get_origin(annotation) or annotation) not in (dict, Mapping):
        return handler(annotation)
    key_type, answer_type = get_args(annotation) or (Any, Any)
    by_class = _answers_of_type(answer_type)

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, dict) and all(isinstance(one, tuple(by_class)) for one in value.values()):
            return value
        return value if unspecified and isinstance(value, QuestionSet | FieldsAnswer) else check(value)

    mapping = core.dict_schema(_key(key_type, handler), _one_of(by_class))
    return core.no_info_wrap_validator_function(read, mapping, serialization=_writer())


def _filled_schema(annotation: type[Answer]) -> CoreSchema:
    """For `Response[FieldsAnswer[Invoice]]`. It is written by field, as a `QuestionSet` is by question."""
    model = _model_of(annotation)

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, FieldsAnswer) and model in (None, value._model):
            return value
        return fields_answer(check(value), model)

    return core.no_info_wrap_validator_function(read, _readings(model), serialization=_writer())


def _model_of(annotation: type[Answer]) -> Any:
    (model,) = annotation.__pydantic_generic_metadata__["args"] or (Any,)
    return None if _is_unspecified(model) else model


def _readings(model: Any) -> CoreSchema:
    if model is not None:
        return _answers_to(ModelFields(model)._members)
    kinds = NoulAnswer | ChoiceAnswer | ScoreAnswer | BoxAnswer | EachAnswer  # type: ignore[type-arg]
    return core.dict_schema(core.str_schema(), _one_of(_answers_of_type(kinds)))


def _one_of(by_class: Mapping[type[Answer], CoreSchema]) -> CoreSchema:
    by_tag = {kind.model_fields["type"].default: schema for kind, schema in by_class.items()}
    return _read_as_data(core.tagged_union_schema(by_tag, _type_field))


def _is_unspecified(annotation: object) -> bool:
    return annotation is Any or annotation is object or isinstance(annotation, TypeVar)


def _type_field(value: object) -> str | None:
    kind = value.get("type") if isinstance(value, dict) else None
    return kind if isinstance(kind, str) else None


def _key(annotation: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    if _is_unspecified(annotation):
        return core.any_schema()
    if not (members := _members(annotation)):
        return handler.generate_schema(annotation)
    named = core.no_info_after_validator_function(members.__getitem__, core.literal_schema(list(members)))
    return core.no_info_before_validator_function(spelling, named)


def _members(annotation: object) -> dict[str, Any]:
    """What an Enum or a Literal allows, by name. Empty for any other type."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {spelling(member): member for member in annotation}
    return {spelling(one): one for one in get_args(annotation)} if get_origin(annotation) is Literal else {}


# One answer


def _answers_to(questions: Mapping[str, Question[Any]]) -> CoreSchema:
    return _object({name: _read_as_data(_answer_to(question)) for name, question in questions.items()})


def _answer_to(question: Question[Any]) -> CoreSchema:
    """An answer with exactly the outcomes of this question."""
    if isinstance(question, Each):
        options = question._encoded.outcomes
        return _each_answer(options, _each(options, _share()))
    if isinstance(question, QuestionGroup):
        readings = _answers_to(question._members)
        return _answer("fields", lambda fields: question._gather(fields["readings"]), readings=readings)
    asked = question._encoded
    if asked.kind == "choice":
        return _choice(asked.outcomes, _each(asked.outcomes, _share()))
    if asked.kind == "score":
        levels = asked.outcomes
        return _score(len(levels), _each(levels, _share()), _each(levels, core.any_schema()), asked.legend)
    return _noul() if asked.kind == "noul" else _box()


def _answers_of_type(annotation: Any) -> dict[type[Answer], CoreSchema]:
    """For each class of answer that the annotation allows, an answer to any question of that kind."""
    if get_origin(annotation) in (Union, UnionType):
        return {
            kind: schema for one in get_args(annotation) for kind, schema in _answers_of_type(one).items()
        }
    if _is_unspecified(annotation):
        annotation = Answer
    if not (isinstance(annotation, type) and issubclass(annotation, Answer)):
        raise TypeError(f"A result holds answers, such as NoulAnswer, not {annotation!r}.")
    generic = annotation.__pydantic_generic_metadata__
    options = _members(next(iter(generic["args"]), None))
    name = core.literal_schema(list(options)) if options else core.str_schema()
    by_level = partial(core.dict_schema, core.literal_schema([str(level) for level in range(MAX_LEVELS)]))
    schemas: dict[type[Answer], CoreSchema] = {
        NoulAnswer: _noul(),
        ChoiceAnswer: _choice(options, core.dict_schema(name, _share(), max_length=MAX_OPTIONS)),
        ScoreAnswer: _score(MAX_LEVELS, by_level(_share()), by_level(), None),
        BoxAnswer: _box(),
        EachAnswer: _each_answer(options, core.dict_schema(name, _share())),
    }
    if annotation is Answer or issubclass(annotation, FieldsAnswer):
        model = _model_of(annotation)
        schemas[FieldsAnswer] = _answer(
            "fields", lambda fields: fields_answer(fields["readings"], model), readings=_readings(model)
        )
    return {kind: one for kind, one in schemas.items() if issubclass(kind, generic["origin"] or annotation)}


def _noul() -> CoreSchema:
    return _answer("noul", NoulAnswer.model_validate, noul=_share())


def _choice(options: Mapping[str, Any], probabilities: CoreSchema) -> CoreSchema:
    """`options` gives the caller's object for each name. Without any, an option is its name."""

    def build(fields: Fields) -> Answer:
        name, shown = fields["choice"], fields["probabilities"]
        _require(name in shown, "The choice has no probability")
        _require(sum_is_possible(shown.values()), "The probabilities do not sum to 1")
        _require(could_be_likeliest(shown[name], shown.values()), "The choice is not the likeliest option")
        return ChoiceAnswer(
            choice=options.get(name, name),
            confidence=fields["confidence"],
            probabilities={options.get(option, option): p for option, p in shown.items()},
        )

    name = core.literal_schema(list(options)) if options else core.str_schema()
    return _answer("choice", build, choice=name, confidence=_share(), probabilities=probabilities)


def _each_answer(options: Mapping[str, Any], probabilities: CoreSchema) -> CoreSchema:
    def build(fields: Fields) -> Answer:
        shown, unjudged = fields["probabilities"], fields["unjudged"]
        _require(not shown.keys() & set(unjudged), "An option is both judged and unjudged")
        return EachAnswer(
            probabilities={options.get(name, name): p for name, p in shown.items()},
            unjudged=tuple(options.get(name, name) for name in unjudged),
        )

    unjudged = core.list_schema(core.str_schema())
    return _answer("each", build, probabilities=probabilities, unjudged=unjudged)


def _score(
    most_levels: int, probabilities: CoreSchema, legend: CoreSchema, asked_legend: Mapping[int, Any] | None
) -> CoreSchema:
    def build(fields: Fields) -> Answer:
        levels = [str(level) for level in range(len(fields["probabilities"]))]
        _require(
            fields["probabilities"].keys() == fields["legend"].keys() == set(levels),
            "The probabilities and the legend must have the same levels, numbered from 0",
        )
        shown = [fields["probabilities"][level] for level in levels]
        described = dict(enumerate(fields["legend"][level] for level in levels))
        _require(asked_legend in (None, described), "The legend is not that of this question")
        _require(sum_is_possible(shown), "The probabilities do not sum to 1")
        _require(
            fields["score"] <= len(levels) - 1 and score_is_possible(fields["score"], shown),
            "The probabilities contradict the score",
        )
        return ScoreAnswer(
            score=fields["score"],
            confidence=fields["confidence"],
            legend=described,
            probabilities=dict(enumerate(shown)),
        )

    score = _number(most_levels - 1)
    return _answer(
        "score", build, score=score, confidence=_share(), legend=legend, probabilities=probabilities
    )


def _box() -> CoreSchema:
    def build(fields: Fields) -> Answer:
        box = BoxCoordinates(**fields["box"])
        _require(box.top <= box.bottom and box.left <= box.right, "The edges of the box cross")
        return BoxAnswer(box=box, confidence=fields["confidence"])

    edges = _each(BoxCoordinates.model_fields, _share())
    return _answer("box", build, box=edges, confidence=core.nullable_schema(_share()))


def _answer(kind: str, build: Callable[[Fields], Answer], **fields: CoreSchema) -> CoreSchema:
    return core.no_info_after_validator_function(
        build, _object({"type": core.literal_schema([kind]), **fields})
    )


def _object(fields: Mapping[str, CoreSchema], extra: core.ExtraBehavior = "ignore") -> CoreSchema:
    required = {name: core.typed_dict_field(schema, required=True) for name, schema in fields.items()}
    return core.typed_dict_schema(required, extra_behavior=extra)


def _each(names: Iterable[str], value: CoreSchema) -> CoreSchema:
    """An object with exactly these names."""
    return _object(dict.fromkeys(names, value), extra="forbid")


def _number(top: int) -> CoreSchema:
    return core.float_schema(ge=0, le=top, allow_inf_nan=False, strict=True)


def _share() -> CoreSchema:
    return _number(1)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


# The JSON form


def _read_as_data(answer: CoreSchema) -> CoreSchema:
    """Take an answer object, and what `model_dump()` makes of one, as well as the JSON form."""
    return core.no_info_before_validator_function(_json_form, answer)


def _json_form(answer: object) -> object:
    if isinstance(answer, FieldsAnswer):
        return {"type": "fields", "readings": {name: _json_form(one) for name, one in answer.items()}}
    if isinstance(answer, Answer):
        return answer_as_json(answer)
    return with_names(answer) if isinstance(answer, dict) else answer


def _writer(shape: type[QuestionSet] | None = None) -> core.SerSchema:
    """Writes the answers to the questions of `shape`, or without one, all that there are."""

    def write(
        value: object, finish: core.SerializerFunctionWrapHandler, info: core.SerializationInfo
    ) -> object:
        if not (isinstance(value, shape) if shape else isinstance(value, dict | QuestionSet | FieldsAnswer)):
            # In a union, Pydantic then tries the next member.
            raise PydanticSerializationUnexpectedValue(f"Expected answers, not {type(value).__name__}")
        answers = as_declared(value)
        if shape and shape.__questions__:
            answers = {name: answers[name] for name in shape.__questions__ if name in answers}
        if info.mode_is_json():
            return finish(by_name({key: _json_form(answer) for key, answer in answers.items()}))
        return finish(answers)

    # Passing the result on to Pydantic lets `include` and `exclude` reach inside it.
    return core.wrap_serializer_function_ser_schema(write, info_arg=True, schema=core.any_schema())
