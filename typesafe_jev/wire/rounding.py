"""Whether the numbers of an answer could have come from one true distribution.

A server works out a distribution that sums to 1, derives the choice or the score from it, and only then
rounds. So the numbers that it shows never agree exactly, and an answer is refused only when no rounding
explains it. The coarsest rounding known is to two decimals, in two ways:

- Some servers round each probability to the nearest step. Each moves by up to half a step, and over many
  options the sum can stray far from 1.
- The service keeps the sum at 0.99 or 1.00. For that it must round some probabilities the other way, so
  each moves by up to a whole step.

Finer rounding, or none, stays within the same bounds. So does a mean of answers that are within them.
"""

from collections.abc import Collection, Iterable, Sequence

STEP = 0.01
_HALF_STEP = STEP / 2
_FLOAT_ERROR = 1e-9

SUM_LEEWAY = 2 * STEP + _FLOAT_ERROR
"""How far any sum may be from 1: as far as two probabilities can move."""
LEAD_LEEWAY = 2 * STEP + _FLOAT_ERROR
"""How far the chosen option may trail another: it was rounded down, and the other up."""
SCORE_LEEWAY = STEP + _FLOAT_ERROR
"""How far any score may be from the expectation of the probabilities as they are shown."""


def sum_is_possible(shown: Collection[float]) -> bool:
    """True if probabilities that sum to 1 could be shown as these."""
    total = sum(shown)
    if abs(total - 1) <= SUM_LEEWAY:
        return True
    least = sum(max(0.0, p - _HALF_STEP) for p in shown)  # A zero cannot have been rounded up.
    most = total + _HALF_STEP * len(shown)
    return least - _FLOAT_ERROR <= 1 <= most + _FLOAT_ERROR


def could_be_likeliest(chosen: float, shown: Iterable[float]) -> bool:
    """True if the option shown as `chosen` could have been the likeliest before rounding."""
    return max(shown) - chosen <= LEAD_LEEWAY


def score_is_possible(score: float, shown: Sequence[float]) -> bool:
    """True if `score` could be the expected level of a distribution shown as this one, lowest level first."""
    if abs(score - sum(level * p for level, p in enumerate(shown))) <= SCORE_LEEWAY:
        return True
    lowest = _lowest_expectation(shown)
    highest = len(shown) - 1 - _lowest_expectation(shown[::-1])
    margin = _HALF_STEP + _FLOAT_ERROR  # The score is rounded too.
    return lowest - margin <= score <= highest + margin


def _lowest_expectation(shown: Sequence[float]) -> float:
    """Give each level the least that it could have held, then the rest to the lowest levels with room."""
    floors = [max(0.0, p - STEP) for p in shown]
    spare = 1 - sum(floors)
    expectation = 0.0
    for level, (p, floor) in enumerate(zip(shown, floors, strict=True)):
        added = min(spare, p + STEP - floor)
        spare -= added
        expectation += level * (floor + added)
    return expectation
