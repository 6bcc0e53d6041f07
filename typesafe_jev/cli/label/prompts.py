"""A question as it is put to a person, who must be told all that the model was told."""

import json
from typing import Any

from ...questions import Question

_NOUL_OUTCOMES = {"true": "yes", "false": "no"}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def meanings(question: Question[Any]) -> dict[str, str]:
    """By outcome, its description if it has one. A Score has none here, as its levels are their own."""
    fields = question._encoded.fields
    criteria = fields.get("criteria")
    if not isinstance(criteria, dict):
        return {}
    described = {outcome: as_text(meaning) for outcome, meaning in criteria.items() if meaning}
    if fields["type"] == "noul":
        return {_NOUL_OUTCOMES[outcome]: meaning for outcome, meaning in described.items()}
    return described
