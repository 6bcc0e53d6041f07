"""Turning the value that a rule gives into a full reading for the question at hand."""

import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

from typesafe_jev.questions import option_name

from ..errors import MockError
from ..service.messages import shortened
from ..service.readings import EDGES, normalised

_CLEAR = 0.9  # What a named option or level gets.


def reading_for(value: Any, question: dict[str, Any]) -> list[float]:
    kind = question["type"]
    if kind == "noul":
        if isinstance(value, bool):
            return [0.98 if value else 0.02]
        return [_share(value, "A Noul takes a probability")]
    if kind == "box":
        if not isinstance(value, Mapping) or value.keys() - {"confidence"} != set(EDGES):
            raise MockError("A Box takes top, bottom, left, right and optionally confidence")
        return [
            _share(value.get(name, _CLEAR), f"A Box's {name} is a number") for name in (*EDGES, "confidence")
        ]
    outcomes = list(question["criteria"])
    if isinstance(value, list | tuple):
        if len(value) != len(outcomes):
            raise MockError(f"A list is a full distribution, so it needs {len(outcomes)} numbers")
        return _filled(dict(enumerate(value)), len(outcomes))
    if isinstance(value, Mapping):
        return _filled({_index(key, kind, outcomes): p for key, p in value.items()}, len(outcomes))
    if kind == "score" and isinstance(value, int | float) and not isinstance(value, bool):
        if not 0 <= value <= len(outcomes) - 1:
            raise MockError(f"This Score runs from 0 to {len(outcomes) - 1}")
        return [max(0.0, 1.0 - abs(level - value)) for level in range(len(outcomes))]
    index = _index(value, kind, outcomes)
    return _filled({index: _CLEAR if kind == "choice" and len(outcomes) > 1 else 1}, len(outcomes))


def _share(value: object, expected: str) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= 1:
        raise MockError(f"{expected} from 0 to 1")
    return float(value)


def _index(key: object, kind: str, outcomes: list[Any]) -> int:
    name = option_name(key) if isinstance(key, Enum) else key
    if name in outcomes:
        return outcomes.index(name)
    if kind == "score" and str(name) in map(str, range(len(outcomes))):
        return int(str(name))
    raise MockError(f"{key!r} is not among this {kind.title()}'s outcomes, {shortened(repr(outcomes), 120)}")


def _filled(given: dict[int, Any], count: int) -> list[float]:
    """The outcomes that were not named share what is left evenly."""
    shares = {index: _share(p, "A distribution holds probabilities") for index, p in given.items()}
    left, unnamed = 1 - math.fsum(shares.values()), count - len(shares)
    if left < -0.011 or (left > 0.011 and not unnamed):
        raise MockError(f"The probabilities sum to {1 - left:.2f}, not 1")
    return normalised([shares[i] if i in shares else max(left, 0) / unnamed for i in range(count)])
