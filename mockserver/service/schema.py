"""The request's schema. The service validates with Pydantic, so using Pydantic gives the same 422 errors."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .messages import usage_error, violations

_Content = str | dict[Any, Any] | list[Any]
_MAX_ENTRIES = 100


class NoulCriteria(BaseModel):
    true: _Content | None = None
    false: _Content | None = None


class _Question(BaseModel):
    instructions: _Content | None = None


class NoulQuestion(_Question):
    type: Literal["noul"]
    criteria: NoulCriteria | None = None


class ChoiceQuestion(_Question):
    type: Literal["choice"]
    criteria: dict[str, _Content | None] = Field(min_length=1, max_length=255)


class ScoreQuestion(_Question):
    type: Literal["score"]
    criteria: list[_Content] = Field(min_length=1, max_length=10)


class BoxQuestion(_Question):
    type: Literal["box"]


class SystemOneRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str
    state: _Content
    questions: dict[
        str,
        Annotated[NoulQuestion | ChoiceQuestion | ScoreQuestion | BoxQuestion, Field(discriminator="type")],
    ] = Field(min_length=1)
    assets: Annotated[dict[str, dict[str, Any]], Field(min_length=1)] | None = None


def validate(document: Any) -> dict[str, dict[str, Any]]:
    """Check a request against the schema. Return its questions, without the fields that the service drops."""
    given = document
    # The service reports a null state as a missing field, and not as a value of the wrong type.
    if isinstance(document, dict) and document.get("state", "") is None:
        given = {name: value for name, value in document.items() if name != "state"}
    try:
        SystemOneRequest.model_validate(given, from_attributes=True)
    except ValidationError as error:
        entries: list[Any] = error.errors(include_url=False)
        if any(entry["type"] in ("extra_forbidden", "union_tag_invalid") for entry in entries):
            raise usage_error("Invalid request.") from None
        # Pydantic's entries are adjusted in three ways to match the service's.
        for entry in entries:
            entry["loc"] = ["body", *entry["loc"]]
            if entry["type"] == "too_long":  # Newer Pydantic stops counting; the service gives the length.
                length = len(entry["input"])
                entry["ctx"]["actual_length"] = length
                entry["msg"] = f"{entry['msg'].rpartition(' ')[0]} {length}"
            if entry["input"] is given:
                entry["input"] = document
        raise violations(entries[:_MAX_ENTRIES]) from None
    return {name: _known_fields(fields) for name, fields in document["questions"].items()}


def _known_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A question with only the fields that its type has, leaving out nulls and empty criteria."""
    question_type = fields["type"]
    known = {"type": question_type}
    if fields.get("instructions") is not None:
        known["instructions"] = fields["instructions"]
    criteria = fields.get("criteria")
    if criteria and question_type == "noul":
        criteria = {
            side: text for side, text in criteria.items() if side in ("true", "false") and text is not None
        }
    if criteria and question_type != "box":
        known["criteria"] = criteria
    return known
