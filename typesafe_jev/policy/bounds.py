"""Exact one-sided confidence bounds on a share, by the method of Clopper and Pearson.

Each function is given that `count` of `total` rows had some property. `risk` is the chance that the true
share lies beyond the bound. This is plain Python, because services run it and may not have SciPy.
"""

import math
from functools import lru_cache

_HALVINGS = 50  # Enough to place a bound within one part in 10^15.
_NEGLIGIBLE = 1e-12


@lru_cache(maxsize=1024)  # A policy asks for the same few bounds after every batch.
def upper_bound(count: int, total: int, risk: float) -> float:
    """The highest share that gives a count this low with a chance of `risk` or more."""
    if count >= total:
        return 1.0
    # That chance falls as the share rises, so the bound is found by bisection.
    low = count / total
    high = 1.0
    for _ in range(_HALVINGS):
        middle = (low + high) / 2
        if middle == high:
            break  # The two ends are as close as floats can be.
        if _chance_of_at_most(count, total, middle) > risk:
            low = middle
        else:
            high = middle
    return high


def lower_bound(count: int, total: int, risk: float) -> float:
    """The lowest share that gives a count this high with a chance of `risk` or more."""
    return 1 - upper_bound(total - count, total, risk)


def is_clearly_under(count: int, total: int, share: float, risk: float) -> bool:
    """Whether the upper bound is under `share`. This is much quicker than finding the bound."""
    return count < share * total and _chance_of_at_most(count, total, share) < risk


def is_clearly_over(count: int, total: int, share: float, risk: float) -> bool:
    """Whether the lower bound is over `share`."""
    return is_clearly_under(total - count, total, 1 - share, risk)


def _chance_of_at_most(count: int, total: int, share: float) -> float:
    """The binomial distribution's lower tail, for a share above `count / total`."""
    log_ways = math.lgamma(total + 1) - math.lgamma(count + 1) - math.lgamma(total - count + 1)
    term = math.exp(log_ways + count * math.log(share) + (total - count) * math.log1p(-share))
    chance = term
    # The count is under the mean, so each term is smaller than the last, and the sum can stop early.
    for lower_count in range(count, 0, -1):
        term *= lower_count / (total - lower_count + 1) * (1 - share) / share
        chance += term
        if term <= chance * _NEGLIGIBLE:
            break
    return chance
