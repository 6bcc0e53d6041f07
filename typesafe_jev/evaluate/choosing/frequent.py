"""The rows of a pool that stand for very many copies.

A search counts each text once, as copies are no further evidence. But copies may be how the traffic really
comes, and then one mistake on a frequent text is a frequent mistake. So a person labels each frequent row,
and a threshold is given only if its rate reaches the target with those rows at their full weight. This can
only withhold a threshold, and so leaves the promise as it is.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ..scoring.arrays import UNANSWERED, Counts
from .sequence import STEPS
from .target import Target

_TIMES_THE_USUAL = 3  # A join copies every row alike, which makes none of them frequent.
_LEAST_SHARE = 0.02
_MOST_ROWS = 20


class FrequentRows:
    """The frequent rows that bear on one target.

    Args:
        steps: For each row, the strictest threshold that accepts it.
        weights: For each row, how many rows of the table it stands for.
    """

    def __init__(self, target: Target, steps: Counts, weights: Counts) -> None:
        self._target = target
        self._steps = steps
        self.weights = weights
        unusual = np.flatnonzero(weights > _TIMES_THE_USUAL * np.median(weights))
        self._heaviest_first = unusual[np.argsort(-weights[unusual], kind="stable")]

    def at(self, cut: int) -> Counts:
        """The rows that could move the rate of this threshold by themselves."""
        rows = self._heaviest_first
        if not len(rows):
            return rows
        if self._target.metric == "recall":
            # Any row may be a positive one. Their number is not known, so the likely ones stand in for it.
            total = self._weight_from(STEPS // 2)
        else:
            rows = rows[self._steps[rows] >= cut]
            total = self._weight_from(cut)
        return rows[self.weights[rows] >= _LEAST_SHARE * total][:_MOST_ROWS]

    def reach_target(
        self, cut: int, share_tried: float, rate: float, outcomes_of: Callable[[int], Iterable[bool]]
    ) -> bool:
        """Whether the rate over all rows of the table reaches the target, with each copy counted.

        Args:
            share_tried: The share of the other rows that bear on the rate.
            rate: The share of those that are right.
            outcomes_of: Gives whether a frequent row is right, or nothing if it does not bear on the rate.
        """
        tried = share_tried * self._weight_of_the_others(cut)
        right = tried * rate
        for row in self.at(cut):
            for is_right in outcomes_of(row):
                tried += self.weights[row]
                right += self.weights[row] * is_right
        return bool(right >= tried * self._target.rate)

    def _weight_of_the_others(self, cut: int) -> int:
        """How many rows of the table the test of this threshold draws from, without the frequent ones."""
        lowest = cut if self._target.metric == "precision" else UNANSWERED
        return self._weight_from(lowest) - int(self.weights[self.at(cut)].sum())

    def _weight_from(self, cut: int) -> int:
        return int(self.weights[self._steps >= cut].sum())
