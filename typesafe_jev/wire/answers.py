"""The two forms in which an answer is stored. Both are in users' files, so neither may change.

The *service's form* is the JSON of a reply, in which an option is written as its name, and a level as its
number in text. `reply.read_answers` reads this form, so a stored answer is checked like a new one.

The *cache's form* is a list of numbers, since the question supplies the names:

    Noul      [probability]
    Choice    [index of the choice, confidence, probability of each option...]
    Score     [score, confidence, probability of each level...]
    Box       [confidence, each edge...]
"""

from collections.abc import Hashable
from enum import Enum
from typing import Any

from ..answers import Answer, BoxCoordinates, spelling


def answer_as_json(answer: Answer, *, legend: bool = True) -> dict[str, Any]:
    """The answer in the service's form. A Score's legend can be left out where its question is stored too."""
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
    """A copy of a dict, with its keys as text. Any other value is returned for a validator to refuse."""
    if not isinstance(values, dict):
        return values
    key_by_name: dict[str, Hashable] = {}
    for key in values:
        name = spelling(key)
        if name in key_by_name:
            raise ValueError(f"The keys {key_by_name[name]!r} and {key!r} are both written as {name!r}")
        key_by_name[name] = key
    return {name: values[key] for name, key in key_by_name.items()}


def answer_as_numbers(answer: Answer) -> list[Any]:
    """The answer in the cache's form."""
    fields = vars(answer)
    if fields["type"] == "noul":
        return [fields["noul"]]
    if fields["type"] == "box":
        return [fields["confidence"], *vars(fields["box"]).values()]
    probabilities = fields["probabilities"]
    if fields["type"] == "score":
        return [fields["score"], fields["confidence"], *probabilities.values()]
    index_of_choice = list(probabilities).index(fields["choice"])
    return [index_of_choice, fields["confidence"], *probabilities.values()]


def numbers_as_json(kind: str, outcomes: list[str], numbers: list[Any]) -> dict[str, Any]:
    """From the cache's form to the service's, given the question's type and the names of its outcomes."""
    if kind == "noul":
        return {"type": kind, "noul": numbers[0]}
    if kind == "box":
        box = dict(zip(BoxCoordinates.model_fields, numbers[1:], strict=True))
        return {"type": kind, "confidence": numbers[0], "box": box}
    value, confidence, *probabilities = numbers
    if kind == "choice":
        value = outcomes[value]
    return {
        "type": kind,
        kind: value,
        "confidence": confidence,
        "probabilities": dict(zip(outcomes, probabilities, strict=True)),
    }
