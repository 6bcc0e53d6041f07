"""`Fields`: a Pydantic model as questions, and its instance from their answers."""

import builtins
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Final, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from ..answers import Answer, AnswerGroup, AnswersField, spelling
from ..errors import FieldsError, InvalidRequestError, NotJudgedError, detailed
from ..questions import NamedGroup, Question, QuestionGroup
from ..support.locks import fork_safe_property
from .annotations import Marker, form_of
from .each import EachAnswer
from .types import is_model

ModelT = TypeVar("ModelT", bound=BaseModel)


class FieldsAnswer(Answer, AnswerGroup, Mapping[str, Any], Generic[ModelT]):
    """The answer to `Fields`: the filled model, and a mapping from each field's name to its answer.

    ```python
    filled.value.paid  # True
    filled["paid"].noul  # 0.93
    ```
    """

    model_config = ConfigDict(ignored_types=(fork_safe_property,))

    type: Literal["fields"] = "fields"
    readings: Annotated[Mapping[str, Answer], AnswersField]
    """Each field's answer, by the field's name. A field of a nested model is named `outer.inner`."""
    _model: Any = None
    _asked_every_field: bool = True

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        # A pickle without this attribute is from a release that left some fields at their defaults, unasked.
        assert self.__pydantic_private__ is not None
        self.__pydantic_private__.setdefault("_asked_every_field", False)

    @fork_safe_property
    def value(self) -> ModelT:
        """The instance, which is validated when it is first read.

        Raises:
            FieldsError: The model's own validators refuse the answers.
            NotJudgedError: A partial split left a field unanswered.
        """
        model: Any = self._model
        type_arguments = self.__pydantic_generic_metadata__["args"]
        if model is None and type_arguments:  # The answer was made as `FieldsAnswer[Invoice](...)`.
            model = type_arguments[0]
        if not is_model(model):
            raise NotJudgedError("These answers are not known to be a model's, so they have no value.")
        form = form_of(model)
        for name in form.questions:
            answer = self.readings.get(name)
            is_missing = answer is None and self._asked_every_field
            if is_missing or (isinstance(answer, EachAnswer) and answer.unjudged):
                raise NotJudgedError(f"The field {name!r} was not judged. Check `result.complete` first.")
        try:
            value: ModelT = model.model_validate(form.data(self.readings), by_name=True, by_alias=False)
        except ValidationError as refusal:
            error = FieldsError(f"{model.__name__} refuses the answers. {_first_problem(refusal)}")
            raise detailed(error, answers=self) from refusal
        return value

    def __getitem__(self, name: str) -> Any:
        return self.readings[spelling(name)]

    def __iter__(self) -> Iterator[str]:  # type: ignore[override]
        return iter(self.readings)

    def __len__(self) -> int:
        return len(self.readings)

    def __hash__(self) -> int:
        return hash(frozenset(self.readings.items()))

    def __by_name__(self) -> dict[str, Answer]:
        return dict(self.readings)

    def __advice__(self) -> str:
        return 'Read a field, as in `answer.value.paid` or `answer["paid"].noul`.'


def _first_problem(refusal: ValidationError) -> str:
    problem = refusal.errors()[0]
    field = ".".join(map(str, problem["loc"]))
    return f"{field}: {problem['msg']}" if field else problem["msg"]


def fields_answer(
    readings: Mapping[str, Answer], model: type[BaseModel] | None = None
) -> "FieldsAnswer[Any]":
    answer: FieldsAnswer[Any] = FieldsAnswer.model_construct(type="fields", readings=readings)
    answer._model = model
    return answer


def model_filled_by(answer: "FieldsAnswer[Any]") -> Any:
    """The model that `fields_answer` was given for this answer, or None."""
    return answer._model


class Fields(QuestionGroup["FieldsAnswer[ModelT]"], NamedGroup["FieldsAnswer[ModelT]"], Generic[ModelT]):
    """A question for each field of a Pydantic model, from its type and its description.

    Give it in place of the questions, or as one of them. A field that cannot be asked raises
    `InvalidRequestError` before anything is sent, unless it has a default and no description.

    ```python
    class Invoice(BaseModel):
        paid: bool = Field(description="Has it been paid?")
        currency: Literal["EUR", "USD"] | None

    invoice = jev.ask("Received with thanks: $40.", Fields(Invoice)).answers.value
    ```

    Args:
        model: The class of the Pydantic model.
    """

    type = "fields"

    NOT_ASKED: Final = Marker.NOT_ASKED
    """Leaves a field at its default, as in `note: Annotated[str, Fields.NOT_ASKED] = ""`."""

    def __init__(self, model: "builtins.type[ModelT]") -> None:
        if not is_model(model):
            raise InvalidRequestError(
                f"Fields takes the class of a Pydantic model with named fields, not {repr(model)[:60]}."
            )
        self._model = model
        self.__member_questions__ = form_of(model).questions
        if not self.__member_questions__:
            self.__members_to_ask__()  # If one field is to blame, this raises an error that names it.
            raise InvalidRequestError(f"{model.__name__} has no field that can be asked.")

    def __members_to_ask__(self) -> dict[str, Question[Any]]:
        # These errors are raised here and not in `__init__`, because loading a pickle calls `__init__`. An
        # error there would make the whole pickle unreadable, with any answers in it.
        refusals = form_of(self._model).refusals
        if refusals:
            raise InvalidRequestError(f"{self._model.__name__}.{refusals[0]}")
        return self.__member_questions__

    def __gather__(self, answers: Mapping[str, Answer]) -> FieldsAnswer[ModelT]:
        return fields_answer(answers, self._model)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fields) and other._model is self._model

    def __hash__(self) -> int:
        return hash(self._model)

    def __reduce__(self) -> tuple[Any, ...]:
        return Fields, (self._model,)

    def __repr__(self) -> str:
        return f"Fields({self._model.__name__})"


class Several(QuestionGroup["FieldsAnswer[Any]"]):
    """A dict or a list of questions that is an attribute of a `QuestionSet`."""

    def __init__(self, members: Mapping[Any, Question[Any]]) -> None:
        self.__member_questions__ = {spelling(key): question for key, question in members.items()}
        if len(self.__member_questions__) < len(members):
            raise InvalidRequestError("Two questions have the same key once it is written as text.")

    def __gather__(self, answers: Mapping[str, Answer]) -> "FieldsAnswer[Any]":
        return fields_answer(answers)

    # Users' pickles store the members under the name "_members".

    def __getstate__(self) -> dict[str, Any]:
        return {"_members": self.__member_questions__}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__member_questions__ = state["_members"]
