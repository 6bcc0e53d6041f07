"""An answer as JSON, in two forms that `reply.read_answers` can check again.

In the service's own form, an option is its name and a level is its number as text. The cache's form is a
list of numbers alone, since the question supplies the names. Both are in users' files, so neither may change.
"""

from collections.abc import Hashable
from enum import Enum
from typing import Any

from ..answers import Answer, BoxCoordinates, spelling


def answer_as_json(answer: Answer, *, legend: bool = True) -> dict[str, Any]:
    """The service's form. A Score's legend can be left out where its question is stored too."""
    return with_names(answer.model_dump(exclude=None if legend else {"legend"}))


def with_names(fields: dict[str, Any]) -> dict[str, Any]:
    """An answer's fields, with each option and level as text."""
    named = dict(fields)
    for name in fields.keys() & {"probabilities", "legend"}:
        named[name] = by_name(fields[name])
    if isinstance(fields.get("choice"), Enum):
        named["choice"] = spelling(fields["choice"])
    if isinstance(fields.get("unjudged"), tuple):
        named["unjudged"] = [spelling(option) for option in fields["unjudged"]]
    return named


def by_name(values: object) -> object:
    """A dict with its keys as text. Anything else is left for a validator to refuse."""
    if not isinstance(values, dict):
        return values
    keys: dict[str, Hashable] = {}
    for key in values:
        if (name := spelling(key)) in keys:
            raise ValueError(f"The keys {keys[name]!r} and {key!r} are both written as {name!r}")
        keys[name] = key
    return {name: values[key] for name, key in keys.items()}


def answer_as_numbers(answer: Answer) -> list[Any]:
    """The cache's form."""
    fields = vars(answer)
    if fields["type"] == "noul":
        return [fields["noul"]]
    if fields["type"] == "box":
        return [fields["confidence"], *vars(fields["box"]).values()]
    outcomes = fields["probabilities"]
    value = fields["score"] if fields["type"] == "score" else list(outcomes).index(fields["choice"])
    return [value, fields["confidence"], *outcomes.values()]


def numbers_as_json(kind: str, outcomes: list[str], numbers: list[Any]) -> dict[str, Any]:
    """From the cache's form to the service's, given the question's type and the names of its outcomes."""
    if kind == "noul":
        return {"type": kind, "noul": numbers[0]}
    if kind == "box":
        box = dict(zip(BoxCoordinates.model_fields, numbers[1:], strict=True))
        return {"type": kind, "confidence": numbers[0], "box": box}
    value, confidence, *values = numbers
    return {
        "type": kind,
        kind: value if kind == "score" else outcomes[value],
        "confidence": confidence,
        "probabilities": dict(zip(outcomes, values, strict=True)),
    }
