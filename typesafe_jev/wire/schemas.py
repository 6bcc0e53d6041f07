"""Pydantic schemas, which let questions and answers be fields of a user's own models.

For example, a FastAPI route may return `Response[Triage]`. Pydantic then calls a hook on that class, and the
hook calls one of the public functions here. Each returns a schema that says how to write the value, how to
read it back, and how to describe it in OpenAPI. This module is loaded only when some model has such a field.

An answer is written in the service's JSON form, where an option is its name and a level is its number as
text. JSON that is read back is checked as strictly as a reply. If the annotation names a `QuestionSet`, each
answer is also checked against its question. A value that is already an answer object is accepted without
checks, as Pydantic accepts any instance of a class.
"""

import copy
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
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
from ..groups.fields import Fields, FieldsAnswer, fields_answer, model_filled_by
from ..limits import MAX_LEVELS, MAX_OPTIONS
from ..questions import (
    Box,
    Choice,
    Noul,
    NoulCriteria,
    Question,
    QuestionGroup,
    QuestionSet,
    Score,
    encoded_of,
)
from .answers import answer_as_json, by_name, with_names
from .rounding import could_be_likeliest, score_is_possible, sum_is_possible

JsonObject: TypeAlias = dict[str, Any]


# Questions


def question_schema(source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """The schema for one class of question, such as `Noul`."""
    schema = handler(source)
    # Pydantic also calls the hook for a question that is metadata, as in `Annotated[bool, Noul("...")]`.
    if not (isinstance(source, type) and issubclass(source, Question)):
        return schema

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        try:
            return check(value)
        except (InvalidRequestError, TypeError) as error:  # Pydantic reports only a ValueError.
            raise ValueError(str(error)) from error

    def write(question: Any, finish: core.SerializerFunctionWrapHandler, info: core.SerializationInfo) -> Any:
        data = finish(question)
        # Use the criteria as they are sent, because Pydantic would write them differently in two cases. An
        # Enum member whose value is not text is sent by its name, but Pydantic would write its value. And
        # Pydantic would write null for a Noul's `true` or `false` that was left out.
        if data.get("criteria") and (info.mode_is_json() or isinstance(question.criteria, NoulCriteria)):
            data["criteria"] = copy.deepcopy(encoded_of(question).fields["criteria"])
        return data

    writer = core.wrap_serializer_function_ser_schema(write, info_arg=True, schema=schema)
    return core.no_info_wrap_validator_function(read, schema, serialization=writer)


def any_question_schema(base: type, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    """The schema for a field that is annotated with `base`, which is `Question` or `Fields`.

    A `Question` is read as whichever class of question its `type` names. `Question[NoulAnswer]` allows only
    the class that has that answer. A `Fields` cannot be read from JSON, so only an instance is accepted.
    """
    if (get_origin(source) or source) is not base:  # The hook was inherited by a subclass.
        return handler(source)
    if base is not Question:
        return core.is_instance_schema(base)
    (answer_type,) = get_args(source) or (Any,)
    allowed_tags = {_tag_of(answer_class) for answer_class in _answers_of_type(answer_type)}
    classes = {"noul": Noul, "choice": Choice, "score": Score, "box": Box, "each": Each, "fields": Fields}
    schemas = {}
    for tag, question_class in classes.items():
        if tag in allowed_tags:
            schemas[tag] = handler.generate_schema(question_class)
    return core.tagged_union_schema(schemas, "type", from_attributes=True)


# All the answers of a result


def question_set_schema(shape: type[QuestionSet]) -> CoreSchema:
    """The schema for one answer to each of the set's questions. Answers to other questions are dropped."""
    questions = shape.__questions__
    if not questions:  # A base class, which cannot say what its subclasses ask.
        return core.is_instance_schema(shape, serialization=_answers_writer())

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        if isinstance(value, shape):
            for name in questions:
                _require(name in vars(value), f"Nothing was judged for {name!r}")
            return value
        answers = object.__new__(shape)
        vars(answers).update(check(value))
        return answers

    return core.no_info_wrap_validator_function(
        read,
        _answers_to(questions),
        serialization=_answers_writer(shape),
        ref=f"{shape.__module__}.{shape.__qualname__}:{id(shape)}",  # Names it in an OpenAPI document.
    )


def answers_schema(annotation: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    """The schema for the `X` of `Response[X]`. If `X` is not given, it is a dict of any kinds of answer."""
    unspecified = _is_unspecified(annotation)
    if isinstance(annotation, type) and issubclass(annotation, FieldsAnswer):
        return _fields_answer_schema(annotation)
    if not unspecified and (get_origin(annotation) or annotation) not in (dict, Mapping):
        return handler(annotation)
    key_type, answer_type = get_args(annotation) or (Any, Any)
    by_class = _answers_of_type(answer_type)

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        answer_classes = tuple(by_class)
        if isinstance(value, dict) and all(isinstance(answer, answer_classes) for answer in value.values()):
            return value
        if unspecified and isinstance(value, QuestionSet | FieldsAnswer):
            return value
        return check(value)

    mapping = core.dict_schema(_key_schema(key_type, handler), _any_of_classes(by_class))
    return core.no_info_wrap_validator_function(read, mapping, serialization=_answers_writer())


def _fields_answer_schema(annotation: type[Answer]) -> CoreSchema:
    """The schema for the answers in `Response[FieldsAnswer[Invoice]]`, which have a key for each field."""
    model = _model_of(annotation)

    def read(value: object, check: core.ValidatorFunctionWrapHandler) -> object:
        # An existing answer is accepted as it is if the annotation names no model, or names the answer's own.
        if isinstance(value, FieldsAnswer) and (model is None or model is model_filled_by(value)):
            return value
        return fields_answer(check(value), model)

    return core.no_info_wrap_validator_function(
        read, _answers_by_field(model), serialization=_answers_writer()
    )


def _model_of(annotation: type[Answer]) -> Any:
    """The `Invoice` of `FieldsAnswer[Invoice]`, or None if the annotation names no model."""
    (model,) = annotation.__pydantic_generic_metadata__["args"] or (Any,)
    return None if _is_unspecified(model) else model


def _answers_by_field(model: Any) -> CoreSchema:
    if model is not None:
        return _answers_to(Fields(model).__member_questions__)
    kinds = NoulAnswer | ChoiceAnswer | ScoreAnswer | BoxAnswer | EachAnswer  # type: ignore[type-arg]
    return core.dict_schema(core.str_schema(), _any_of_classes(_answers_of_type(kinds)))


def _any_of_classes(by_class: Mapping[type[Answer], CoreSchema]) -> CoreSchema:
    """An answer of any of these classes. Its `type` says which."""
    by_tag = {_tag_of(answer_class): schema for answer_class, schema in by_class.items()}
    return _read_as_data(core.tagged_union_schema(by_tag, _type_field))


def _tag_of(answer_class: type[Answer]) -> str:
    """The value of `type` in answers of this class, such as "noul"."""
    return str(answer_class.model_fields["type"].default)


def _is_unspecified(annotation: object) -> bool:
    return annotation is Any or annotation is object or isinstance(annotation, TypeVar)


def _type_field(value: object) -> str | None:
    kind = value.get("type") if isinstance(value, dict) else None
    return kind if isinstance(kind, str) else None


def _key_schema(annotation: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
    if _is_unspecified(annotation):
        return core.any_schema()
    members = _allowed_values(annotation)
    if not members:
        return handler.generate_schema(annotation)
    # The key is turned into its name, the name is checked, and the member that has that name is returned.
    named = core.no_info_after_validator_function(members.__getitem__, core.literal_schema(list(members)))
    return core.no_info_before_validator_function(spelling, named)


def _allowed_values(annotation: object) -> dict[str, Any]:
    """What an Enum or a Literal allows, by name. Empty for any other type."""
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return {spelling(member): member for member in annotation}
    if get_origin(annotation) is Literal:
        return {spelling(value): value for value in get_args(annotation)}
    return {}


# One answer. Each of these functions returns a schema.


def _answers_to(questions: Mapping[str, Question[Any]]) -> CoreSchema:
    return _object({name: _read_as_data(_answer_to(question)) for name, question in questions.items()})


def _answer_to(question: Question[Any]) -> CoreSchema:
    """An answer with exactly the outcomes of this question."""
    if isinstance(question, Each):
        options = encoded_of(question).outcomes
        return _each_answer(options, _object_with_keys(options, _probability()))
    if isinstance(question, QuestionGroup):
        readings = _answers_to(question.__member_questions__)
        return _answer_object(
            "fields", lambda fields: question.__gather__(fields["readings"]), readings=readings
        )
    asked = encoded_of(question)
    if asked.kind == "noul":
        return _noul_answer()
    if asked.kind == "box":
        return _box_answer()
    probabilities = _object_with_keys(asked.outcomes, _probability())
    if asked.kind == "choice":
        return _choice_answer(asked.outcomes, probabilities)
    legend = _object_with_keys(asked.outcomes, core.any_schema())
    return _score_answer(len(asked.outcomes), probabilities, legend, asked.legend)


def _answers_of_type(annotation: Any) -> dict[type[Answer], CoreSchema]:
    """A schema for each class of answer that the annotation allows, for when the question is not known."""
    schemas: dict[type[Answer], CoreSchema] = {}
    if get_origin(annotation) in (Union, UnionType):
        for member in get_args(annotation):
            schemas.update(_answers_of_type(member))
        return schemas
    if _is_unspecified(annotation):
        annotation = Answer
    if not (isinstance(annotation, type) and issubclass(annotation, Answer)):
        raise TypeError(f"A result holds answers, such as NoulAnswer, not {annotation!r}.")

    # In `ChoiceAnswer[Team]`, the origin is `ChoiceAnswer`, and the argument `Team` gives the options.
    generic = annotation.__pydantic_generic_metadata__
    allowed_class = generic["origin"] or annotation
    options = _allowed_values(generic["args"][0]) if generic["args"] else {}
    option = _option_schema(options)
    level = core.literal_schema([str(number) for number in range(MAX_LEVELS)])

    schemas = {
        NoulAnswer: _noul_answer(),
        ChoiceAnswer: _choice_answer(
            options, core.dict_schema(option, _probability(), max_length=MAX_OPTIONS)
        ),
        ScoreAnswer: _score_answer(
            MAX_LEVELS, core.dict_schema(level, _probability()), core.dict_schema(level), asked_legend=None
        ),
        BoxAnswer: _box_answer(),
        EachAnswer: _each_answer(options, core.dict_schema(option, _probability())),
    }
    # The schema of a `FieldsAnswer` is made only if the annotation admits one. `_answers_by_field` calls this
    # function again for the answers inside it, so making it every time would recurse without end.
    if annotation is Answer or issubclass(annotation, FieldsAnswer):
        model = _model_of(annotation)
        schemas[FieldsAnswer] = _answer_object(
            "fields",
            lambda fields: fields_answer(fields["readings"], model),
            readings=_answers_by_field(model),
        )
    return {kind: schema for kind, schema in schemas.items() if issubclass(kind, allowed_class)}


def _option_schema(options: Mapping[str, Any]) -> CoreSchema:
    """The name of one of these options, or any text if the options are not known."""
    return core.literal_schema(list(options)) if options else core.str_schema()


def _noul_answer() -> CoreSchema:
    return _answer_object("noul", NoulAnswer.model_validate, noul=_probability())


def _choice_answer(options: Mapping[str, Any], probabilities: CoreSchema) -> CoreSchema:
    """`options` gives the caller's object for each name. If it is empty, the options stay as text."""

    def build(fields: JsonObject) -> Answer:
        name = fields["choice"]
        shown = fields["probabilities"]
        _require(name in shown, "The choice has no probability")
        _require(sum_is_possible(shown.values()), "The probabilities do not sum to 1")
        _require(could_be_likeliest(shown[name], shown.values()), "The choice is not the likeliest option")
        return ChoiceAnswer(
            choice=options.get(name, name),
            confidence=fields["confidence"],
            probabilities=_by_option(shown, options),
        )

    choice = _option_schema(options)
    return _answer_object(
        "choice", build, choice=choice, confidence=_probability(), probabilities=probabilities
    )


def _each_answer(options: Mapping[str, Any], probabilities: CoreSchema) -> CoreSchema:
    def build(fields: JsonObject) -> Answer:
        shown = fields["probabilities"]
        unjudged = fields["unjudged"]
        _require(shown.keys().isdisjoint(unjudged), "An option is both judged and unjudged")
        return EachAnswer(
            probabilities=_by_option(shown, options),
            unjudged=tuple(options.get(name, name) for name in unjudged),
        )

    unjudged = core.list_schema(core.str_schema())
    return _answer_object("each", build, probabilities=probabilities, unjudged=unjudged)


def _by_option(probabilities: Mapping[str, float], options: Mapping[str, Any]) -> dict[Any, float]:
    """The probabilities, with each option's name replaced by the caller's own object for that option."""
    return {options.get(name, name): probability for name, probability in probabilities.items()}


def _score_answer(
    most_levels: int, probabilities: CoreSchema, legend: CoreSchema, asked_legend: Mapping[int, Any] | None
) -> CoreSchema:
    def build(fields: JsonObject) -> Answer:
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
    return _answer_object(
        "score", build, score=score, confidence=_probability(), legend=legend, probabilities=probabilities
    )


def _box_answer() -> CoreSchema:
    def build(fields: JsonObject) -> Answer:
        box = BoxCoordinates(**fields["box"])
        _require(box.top <= box.bottom and box.left <= box.right, "The edges of the box cross")
        return BoxAnswer(box=box, confidence=fields["confidence"])

    edges = _object_with_keys(BoxCoordinates.model_fields, _probability())
    return _answer_object("box", build, box=edges, confidence=core.nullable_schema(_probability()))


def _answer_object(kind: str, build: Callable[[JsonObject], Answer], **fields: CoreSchema) -> CoreSchema:
    """A JSON object with this `type` and these fields. Once they are valid, `build` makes the answer."""
    return core.no_info_after_validator_function(
        build, _object({"type": core.literal_schema([kind]), **fields})
    )


def _object(fields: Mapping[str, CoreSchema], extra: core.ExtraBehavior = "ignore") -> CoreSchema:
    required = {name: core.typed_dict_field(schema, required=True) for name, schema in fields.items()}
    return core.typed_dict_schema(required, extra_behavior=extra)


def _object_with_keys(names: Iterable[str], value: CoreSchema) -> CoreSchema:
    """A JSON object that has exactly these keys, each with the same kind of value."""
    return _object(dict.fromkeys(names, value), extra="forbid")


def _number(top: int) -> CoreSchema:
    return core.float_schema(ge=0, le=top, allow_inf_nan=False, strict=True)


def _probability() -> CoreSchema:
    return _number(1)


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


# The JSON form


def _read_as_data(answer: CoreSchema) -> CoreSchema:
    """Extend a schema for the JSON form, so that it also accepts an answer object or its `model_dump()`."""
    return core.no_info_before_validator_function(_json_form, answer)


def _json_form(answer: object) -> object:
    if isinstance(answer, FieldsAnswer):
        readings = {name: _json_form(reading) for name, reading in answer.items()}
        return {"type": "fields", "readings": readings}
    if isinstance(answer, Answer):
        return answer_as_json(answer)
    return with_names(answer) if isinstance(answer, dict) else answer


def _answers_writer(shape: type[QuestionSet] | None = None) -> core.SerSchema:
    """A serializer for the answers of a result. With a `shape`, it writes only the answers to that set."""
    expected_class = shape or (dict, QuestionSet, FieldsAnswer)

    def write(
        value: object, finish: core.SerializerFunctionWrapHandler, info: core.SerializationInfo
    ) -> object:
        if not isinstance(value, expected_class):
            # If the field's type is a union, this exception makes Pydantic try the union's next member.
            raise PydanticSerializationUnexpectedValue(f"Expected answers, not {type(value).__name__}")
        answers = as_declared(value)
        if shape and shape.__questions__:
            answers = {name: answers[name] for name in shape.__questions__ if name in answers}
        if info.mode_is_json():
            return finish(by_name({key: _json_form(answer) for key, answer in answers.items()}))
        return finish(answers)

    # Passing the result on to Pydantic lets `include` and `exclude` reach inside it.
    return core.wrap_serializer_function_ser_schema(write, info_arg=True, schema=core.any_schema())
