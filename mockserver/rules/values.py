"""Turning the value in an answer rule into a full reading for one question.

`Rule.answer` lists the values, and `service/readings.py` says what a reading is. An *outcome* is an option of
a Choice or a level of a Score.
"""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

from typesafe_jev.questions import option_name

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import EDGES, normalised

_CHOSEN_OPTION_PROBABILITY = 0.9
_BOX_CONFIDENCE = 0.9
# A distribution that was copied from a reply is rounded, and may sum to 0.99.
_SUM_TOLERANCE = 0.011


def reading_for(value: Any, question: dict[str, Any]) -> list[float]:
    """Raises MockError if the value does not fit the question."""
    question_type = question["type"]
    if question_type == "noul":
        if isinstance(value, bool):
            return [0.98 if value else 0.02]
        return [_from_0_to_1(value, "A Noul takes a probability")]
    if question_type == "box":
        return _box_reading(value)

    outcomes = list(question["criteria"])
    if isinstance(value, list | tuple):
        if len(value) != len(outcomes):
            raise MockError(f"A list is a full distribution, so it needs {len(outcomes)} numbers")
        return _full_distribution(dict(enumerate(value)), len(outcomes))
    if isinstance(value, Mapping):
        given = {_index_of(key, question_type, outcomes): probability for key, probability in value.items()}
        return _full_distribution(given, len(outcomes))
    if question_type == "score" and isinstance(value, int | float) and not isinstance(value, bool):
        if not 0 <= value <= len(outcomes) - 1:
            raise MockError(f"This Score runs from 0 to {len(outcomes) - 1}")
        # A score of 1.25 gives 0.75 to level 1 and 0.25 to level 2, so that its expected value is 1.25.
        return [max(0.0, 1.0 - abs(level - value)) for level in range(len(outcomes))]
    index = _index_of(value, question_type, outcomes)
    if question_type == "choice" and len(outcomes) > 1:
        return _full_distribution({index: _CHOSEN_OPTION_PROBABILITY}, len(outcomes))
    return _full_distribution({index: 1}, len(outcomes))


def _box_reading(value: Any) -> list[float]:
    if not isinstance(value, Mapping) or value.keys() - {"confidence"} != set(EDGES):
        raise MockError("A Box takes top, bottom, left, right and optionally confidence")
    numbers = {"confidence": _BOX_CONFIDENCE, **value}
    return [_from_0_to_1(numbers[name], f"A Box's {name} is a number") for name in (*EDGES, "confidence")]


def _from_0_to_1(value: object, message_start: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise MockError(f"{message_start} from 0 to 1")
    return float(value)


def _index_of(key: object, question_type: str, outcomes: list[Any]) -> int:
    name = option_name(key) if isinstance(key, Enum) else key
    if name in outcomes:
        return outcomes.index(name)
    # A level's number may come as text, since the keys of a TOML table or a JSON object are always text.
    if question_type == "score" and str(name) in map(str, range(len(outcomes))):
        return int(str(name))
    listed = shortened(repr(outcomes), 120)
    raise MockError(f"{key!r} is not among this {question_type.title()}'s outcomes, {listed}")


def _full_distribution(given: dict[int, Any], outcome_count: int) -> list[float]:
    """`given` has the probabilities of some outcomes, by index. The others share the remainder evenly."""
    probabilities = {
        index: _from_0_to_1(value, "A distribution holds probabilities") for index, value in given.items()
    }
    remainder = 1 - math.fsum(probabilities.values())
    unnamed_count = outcome_count - len(probabilities)
    if remainder < -_SUM_TOLERANCE or (remainder > _SUM_TOLERANCE and not unnamed_count):
        raise MockError(f"The probabilities sum to {1 - remainder:.2f}, not 1")
    even_share = max(remainder, 0) / unnamed_count if unnamed_count else 0.0
    return normalised([probabilities.get(index, even_share) for index in range(outcome_count)])
