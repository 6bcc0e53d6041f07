"""A question as it is put to a person, who must be told all that the model was told."""

import json
from typing import Any

from ...evaluate.scoring.scale import Scale
from ...questions import Question, encoded_of

_NOUL_OUTCOMES = {"true": "yes", "false": "no"}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def instructions(question: Question[Any]) -> str:
    return as_text(encoded_of(question).fields.get("instructions") or "")


def scale_for_labels(question: Question[Any]) -> Scale:
    """The outcomes that a label for this question can name."""
    scale = Scale.of_question(question)
    assert scale is not None  # Only a Box has no scale, and a target for a Box was refused earlier.
    return scale


def question_lines(name: str, question: Question[Any]) -> list[str]:
    """What a person who fills in this column of a sheet has to know."""
    lines = [f"{name}: {instructions(question)}"]
    for outcome, meaning in meanings(question).items():
        lines.append(f"  {outcome}: {meaning}")
    labels = ", ".join(scale_for_labels(question).spellings_to_store)
    lines.append(f"  Write one of these, or ? if you cannot tell: {labels}")
    return lines


def meanings(question: Question[Any]) -> dict[str, str]:
    """The description of each outcome that has one. For a Score it is empty: its levels are descriptions."""
    fields = encoded_of(question).fields
    criteria = fields.get("criteria")
    if not isinstance(criteria, dict):
        return {}
    described = {outcome: as_text(meaning) for outcome, meaning in criteria.items() if meaning}
    if fields["type"] == "noul":
        return {_NOUL_OUTCOMES[outcome]: meaning for outcome, meaning in described.items()}
    return described
