"""A rule as data, in a scenario file or in a request to the control API.

These models validate such an entry. Their docstrings and descriptions also appear in the OpenAPI document.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from . import faults
from .own_reply import OwnReply
from .rule import MAX_SECONDS

_Seconds = Annotated[float, Field(ge=0, le=MAX_SECONDS)]
_FaultName = Literal[faults.NAMES]  # type: ignore[valid-type]
_Answer = bool | float | str | list[Any] | dict[str, Any]


def _kind_of_fault(value: object) -> str:
    return "reply" if isinstance(value, dict) else "name"


class Entry(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)

    question: str | None = Field(default=None, description="The question's id.")
    question_regex: str | None = None
    text: str | None = Field(default=None, description="A substring of the question's instructions.")
    text_regex: str | None = None
    type: Literal["noul", "choice", "score", "box"] | None = None
    state: str | dict[str, Any] | None = Field(
        default=None, description="A substring of the state, or dotted field paths with their values."
    )
    state_regex: str | None = None
    model: str | None = Field(default=None, description="The model as the request named it.")
    provider: str | None = Field(default=None, description="The provider whose route the request used.")
    times: int | None = Field(default=None, ge=1, description="Stop applying after this many times.")


class AnswerRule(Entry):
    """Gives each matching question one answer."""

    answer: _Answer = Field(description="A probability, a bool, an option, a level or a distribution.")


class SequenceRule(Entry):
    """Gives matching questions several answers in turn. The last one repeats."""

    sequence: list[_Answer] = Field(min_length=1)


class FaultRule(Entry):
    """Makes each request that has a matching question go wrong."""

    fail: Annotated[
        Annotated[_FaultName, Tag("name")] | Annotated[OwnReply, Tag("reply")], Discriminator(_kind_of_fault)
    ]
    rate: float | None = Field(default=None, ge=0, le=1, description="The share of requests to affect.")
    seconds: _Seconds | None = Field(default=None, description="The delay of latency, stall or drip.")
    retry_after: _Seconds | None = Field(
        default=None, description="How many seconds an error's Retry-After headers tell the client to wait."
    )
    after: int | None = Field(
        default=None, ge=0, description="How many matching requests to let through first."
    )
    after_seconds: _Seconds | None = Field(
        default=None, description="How long to wait before the fault begins, counted from the next request."
    )
    for_seconds: _Seconds | None = Field(
        default=None, description="How long the fault lasts once it has begun."
    )
    run_length: int | None = Field(
        default=None, ge=1, description="How many requests in a row to affect each time. It needs rate."
    )


# A rule has exactly one of these keys, which says what kind it is.
BY_ACTION: dict[str, type[Entry]] = {"answer": AnswerRule, "sequence": SequenceRule, "fail": FaultRule}
