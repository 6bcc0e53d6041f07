"""What a client has spent, and whether it may spend more."""

from ...answers import Usage
from ...errors import BudgetError
from ...limits import DOLLARS_PER_TOKEN
from ..locks import COUNTERS_LOCK


class Ledger:
    def __init__(self, budget: float | None) -> None:
        self.budget = budget
        self.usage = Usage()
        self._committed = 0.0  # Spent, perhaps spent, or reserved by a request under way.
        self._price = DOLLARS_PER_TOKEN  # For each token of our count; rises if a server charges more.

    def reserve(self, tokens: int) -> float:
        if self.budget is None:
            return 0.0
        with COUNTERS_LOCK:
            cost = tokens * self._price
            if self._committed + cost > self.budget * (1 + 1e-9):
                raise BudgetError(
                    f"This request (${cost:.6f}) would pass the budget of ${self.budget:g}, "
                    f"of which ${self._committed:.6f} is used. Raise budget to go on."
                )
            self._committed += cost
            return cost

    def release(self, reserved: float) -> None:
        """For a request known not to be billed. One that was sent and never answered stays reserved."""
        with COUNTERS_LOCK:
            self._committed -= reserved

    def settle(self, reserved: float, tokens: int, usage: Usage) -> None:
        with COUNTERS_LOCK:
            self.usage += usage
            if reserved and (usage.cost or not usage.unreported):
                self._committed += usage.cost - reserved
                self._price = max(self._price, usage.cost / tokens)
