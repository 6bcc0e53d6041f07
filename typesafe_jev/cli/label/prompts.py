"""A question as it is put to a person, who must be told all that the model was told."""

import json
from typing import Any

from ...evaluate.scoring.scale import Scale
from ...questions import Question

_NOUL_OUTCOMES = {"true": "yes", "false": "no"}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def instructions(question: Question[Any]) -> str:
    return as_text(question._encoded.fields.get("instructions") or "")


def question_lines(name: str, question: Question[Any]) -> list[str]:
    """What a person who fills in this column of a sheet has to know."""
    scale = Scale.of_question(question)
    assert scale is not None  # A Box has no threshold, and so no labels.
    lines = [f"{name}: {instructions(question)}"]
    for outcome, meaning in meanings(question).items():
        lines.append(f"  {outcome}: {meaning}")
    lines.append(f"  Write one of these, or ? if you cannot tell: {', '.join(scale.spellings_to_store)}")
    return lines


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
