"""The request's schema. The service validates with Pydantic, so its 422 entries come from doing the same."""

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
    """The questions, less the fields that the service drops."""
    given = document
    if isinstance(document, dict) and document.get("state", "") is None:
        given = {name: value for name, value in document.items() if name != "state"}
    try:
        SystemOneRequest.model_validate(given, from_attributes=True)
    except ValidationError as error:
        entries: list[Any] = error.errors(include_url=False)
        if any(entry["type"] in ("extra_forbidden", "union_tag_invalid") for entry in entries):
            raise usage_error("Invalid request.") from None
        for entry in entries:
            entry["loc"] = ["body", *entry["loc"]]
            if entry["type"] == "too_long":  # Newer Pydantic stops counting; the service gives the length.
                length = len(entry["input"])
                entry["ctx"]["actual_length"] = length
                entry["msg"] = f"{entry['msg'].rpartition(' ')[0]} {length}"
            if entry["input"] is given:
                entry["input"] = document
        raise violations(entries[:_MAX_ENTRIES]) from None
    return {name: _understood(fields) for name, fields in document["questions"].items()}


def _understood(fields: dict[str, Any]) -> dict[str, Any]:
    kind, criteria = fields["type"], fields.get("criteria")
    if kind == "noul":
        criteria = {
            side: text
            for side, text in (criteria or {}).items()
            if side in ("true", "false") and text is not None
        }
    kept = {"type": kind, "instructions": fields.get("instructions"), "criteria": criteria or None}
    return {
        name: value
        for name, value in kept.items()
        if value is not None and (kind, name) != ("box", "criteria")
    }
