"""The shapes of the service's replies, for its OpenAPI document. Tests check the mock against them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field
from typing_extensions import TypedDict

_Share = Annotated[float, Field(ge=0, le=1)]


class NoulAnswer(TypedDict):
    type: Literal["noul"]
    noul: _Share


class ChoiceAnswer(TypedDict):
    type: Literal["choice"]
    choice: str
    confidence: _Share
    probabilities: dict[str, _Share]


class ScoreAnswer(TypedDict):
    type: Literal["score"]
    score: float
    confidence: _Share
    legend: dict[str, Any]
    probabilities: dict[str, _Share]


class Box(TypedDict):
    top: _Share
    bottom: _Share
    left: _Share
    right: _Share


class BoxAnswer(TypedDict):
    type: Literal["box"]
    box: Box
    confidence: _Share | None


class Usage(TypedDict):
    input_tokens: int
    output_tokens: int


class SystemOneResponse(TypedDict):
    model: str
    answers: dict[
        str, Annotated[NoulAnswer | ChoiceAnswer | ScoreAnswer | BoxAnswer, Field(discriminator="type")]
    ]
    usage: Usage


class Model(TypedDict):
    name: str
    description: str
    release_date: str


class ModelList(TypedDict):
    models: list[Model]


class NamedError(TypedDict):
    error_type: str
    message: NotRequired[str]


class Violation(TypedDict):
    type: str
    loc: list[str | int]
    msg: str
    input: Any
    ctx: NotRequired[dict[str, Any]]


class ErrorResponse(TypedDict):
    detail: str | NamedError | list[Violation]
