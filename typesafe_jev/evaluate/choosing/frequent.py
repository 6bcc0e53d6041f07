"""A check on the rows of a pool that have very many copies.

A search counts each text once, because its copies are no further evidence. But the real traffic may repeat a
text just as often, and then one mistake on that text is a frequent mistake.

So a person always labels the *frequent* rows. A threshold that has passed its test must then also reach the
target when each of those rows is counted with all its copies. This check can only withhold a threshold, so it
never weakens the promise.
"""

from collections.abc import Callable, Iterable

import numpy as np

from ..scoring.arrays import UNANSWERED, Counts
from .sequence import EVEN_ODDS
from .target import Target

# A frequent row has more than this many times the median number of copies. The median is the yardstick
# because a join may copy every row alike, and that makes no row more important than the others.
_TIMES_THE_MEDIAN = 3
# Its copies also make up at least this share of the rows that the rate is measured on.
_LEAST_SHARE = 0.02
# The most labels that this check asks for at one threshold.
_MOST_ROWS = 20


class FrequentRows:
    """The frequent rows that matter for one target.

    Args:
        hundredths: For each row, its reading in hundredths.
        weights: For each row, how many rows of the user's table it stands for.
    """

    def __init__(self, target: Target, hundredths: Counts, weights: Counts) -> None:
        self._target = target
        self._hundredths = hundredths
        self._weights = weights
        heavy_rows = np.flatnonzero(weights > _TIMES_THE_MEDIAN * np.median(weights))
        self._heaviest_first = heavy_rows[np.argsort(-weights[heavy_rows], kind="stable")]

    def at(self, threshold: int) -> Counts:
        """The rows that have enough copies to move this threshold's rate by themselves, heaviest first."""
        rows = self._heaviest_first
        if not len(rows):
            return rows
        if self._target.metric == "recall":
            # Recall is measured on the positive rows, and any row may be positive. Their number is unknown,
            # so the number of rows with a reading of 0.50 or more is used as an estimate.
            total = self._weight_accepted(EVEN_ODDS)
        else:
            rows = rows[self._hundredths[rows] >= threshold]
            total = self._weight_accepted(threshold)
        is_heavy_enough = self._weights[rows] >= _LEAST_SHARE * total
        return rows[is_heavy_enough][:_MOST_ROWS]

    def reach_target(
        self, threshold: int, share_tried: float, rate: float, outcomes_of: Callable[[int], Iterable[bool]]
    ) -> bool:
        """Whether the rate over the whole table reaches the target, with every copy counted.

        The frequent rows have labels. The ordinary rows mostly do not, so the caller estimates their part.

        Args:
            share_tried: The share of the ordinary rows that count towards the rate. For recall, this is the
                share that is positive.
            rate: Of the ordinary rows that count, the share that is right.
            outcomes_of: Takes a frequent row. It returns `[True]` if the row is right, `[False]` if it is
                wrong, and `[]` if it does not count towards the rate.
        """
        tried = share_tried * self._weight_of_ordinary_rows(threshold)
        right = tried * rate
        for row in self.at(threshold):
            for is_right in outcomes_of(row):
                tried += self._weights[row]
                right += self._weights[row] * is_right
        return bool(right >= tried * self._target.rate)

    def _weight_of_ordinary_rows(self, threshold: int) -> int:
        """How many rows of the table this threshold's test samples from, not counting the frequent ones."""
        # Precision samples from the accepted rows. The other metrics sample from all rows.
        lowest = threshold if self._target.metric == "precision" else UNANSWERED
        frequent_weight = int(self._weights[self.at(threshold)].sum())
        return self._weight_accepted(lowest) - frequent_weight

    def _weight_accepted(self, threshold: int) -> int:
        """How many rows of the table the threshold accepts, copies included."""
        return int(self._weights[self._hundredths >= threshold].sum())
