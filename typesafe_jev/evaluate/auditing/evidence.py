"""Whether a rate is above or under its target, judged from rows that come one at a time.

Two tests run side by side. Both use `search.is_shown`, which may be asked again after every row.

- The promise *holds* once the share of right rows is shown to be above the target, such as 90%.
- The promise is *broken* once the share of wrong rows is shown to be above what the target allows, here 10%.

Until then, the verdict is *open*. If a test's claim is false, the chance that it ever passes is `risk` at
most. So the verdict may be read after every row.

Some rows cannot be counted as right or wrong, as when the person cannot tell. Each test then assumes whatever
is worst for its own claim. Such a row delays both verdicts, and never brings one about.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from ..choosing.search import is_shown, rows_needed
from ..choosing.sequence import STEPS, Goal

Verdict: TypeAlias = Literal["holds", "broken", "open"]


class Bearing(NamedTuple):
    """How one row counts towards a rate, in the worst case and in the best. The two differ if it is unclear.

    True means right, False means wrong, and None means that the row does not count.
    """

    at_worst: bool | None
    at_best: bool | None


RIGHT = Bearing(True, True)
WRONG = Bearing(False, False)
NO_PART = Bearing(None, None)
RIGHT_OR_WRONG = Bearing(False, True)
RIGHT_OR_NO_PART = Bearing(None, True)
WRONG_OR_NO_PART = Bearing(False, None)


@dataclass
class _OneSidedTest:
    """The test that the share of hits is above the goal's target."""

    goal: Goal
    hits: int = 0
    tried: int = 0
    has_passed: bool = False

    def add(self, is_hit: bool) -> None:
        self.hits += is_hit
        self.tried += 1
        self.has_passed = self.has_passed or is_shown(self.hits, self.tried, self.goal)

    def lower_bound(self) -> float:
        """The highest target, to two decimals, that these rows would pass. 0 if they would pass none."""

        def fails(step: int) -> bool:
            return not is_shown(self.hits, self.tried, Goal(step / STEPS, self.goal.risk))

        # The steps start at 1, so the index of the first that fails is also the last step that passes.
        return bisect_left(range(1, STEPS), True, key=fails) / STEPS


class Evidence:
    """The rows so far, and what they show about one goal."""

    def __init__(self, goal: Goal) -> None:
        self._goal = goal
        self._holding = _OneSidedTest(goal)
        self._breaking = _OneSidedTest(Goal(1 - goal.target, goal.risk))
        self.doubtful = 0
        """How many rows could not be counted for certain."""

    def add(self, bearing: Bearing) -> None:
        if bearing.at_worst is not None:
            self._holding.add(bearing.at_worst)
        if bearing.at_best is not None:
            self._breaking.add(not bearing.at_best)
        if bearing.at_worst != bearing.at_best:
            self.doubtful += 1

    @property
    def right(self) -> int:
        """How many rows are certainly right."""
        return self._holding.hits

    @property
    def tried(self) -> int:
        """How many rows are certainly right or may be wrong."""
        return self._holding.tried

    @property
    def verdict(self) -> Verdict:
        if self._breaking.has_passed:
            return "broken"
        # A person who fills in a sheet often labels more rows than the test needed. If those later rows pull
        # the observed rate under the target, the verdict goes back to open.
        if self._holding.has_passed and self.right >= self.tried * self._goal.target:
            return "holds"
        return "open"

    def bounds(self) -> tuple[float, float]:
        """The lowest and the highest rate that have not been ruled out, each with the goal's confidence."""
        low = self._holding.lower_bound()
        high = round(1 - self._breaking.lower_bound(), 12)
        # A pass stands, although the rows after it may have weakened the evidence.
        if self.verdict == "holds":
            low = max(low, self._goal.target)
        return low, high

    def rows_lacking(self) -> int:
        """How many more rows the promise needs in order to hold, if all of them are right."""
        wrong = self.tried - self.right
        if self._holding.has_passed:
            # The test has passed already, so the observed rate only has to climb back to the target.
            return math.ceil(round(wrong / (1 - self._goal.target), 9)) - self.tried
        return rows_needed(wrong, self._goal) - self.tried
