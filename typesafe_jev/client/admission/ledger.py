"""What a client has spent, and whether it may spend more.

A request reserves its expected cost before it is sent. A reservation that would take the total past the
budget is refused. One of three things then happens to a reservation:

- It is released, if the request is known not to be billed.
- It is replaced by the true cost, if a reply states one.
- It stays, because a request whose reply was lost may have been paid for.

The expected cost is the client's own count of tokens, times the model's price. That price is the listed one
until a reply shows a higher one. This covers both a gateway's margin and a server that counts more tokens
than the client does.
"""

from typing import NamedTuple

from ...answers import Usage
from ...errors import Advice, BudgetError, advised
from ...support.locks import COUNTERS_LOCK

_ROUNDING = 1 + 1e-9  # So that a budget of exactly three requests buys three.


class Reservation(NamedTuple):
    model: str
    tokens: int
    cost: float


class Ledger:
    def __init__(self, budget: float | None) -> None:
        self.budget = budget
        self.usage = Usage()
        self._committed = 0.0
        """The dollars that have been spent or reserved."""
        self._seen_prices: dict[str, float] = {}

    def has_seen_price(self, model: str) -> bool:
        return model in self._seen_prices

    def reserve(self, model: str, tokens: int, listed_price: float) -> Reservation:
        if self.budget is None:
            return Reservation(model, 0, 0.0)
        with COUNTERS_LOCK:
            cost = tokens * max(listed_price, self._seen_prices.get(model, 0.0))
            if self._committed + cost > self.budget * _ROUNDING:
                error = BudgetError(
                    f"This request (${cost:.6f}) would pass the budget of ${self.budget:g}, "
                    f"of which ${self._committed:.6f} is used."
                )
                raise advised(error, Advice("budget", "Raise budget to go on."))
            self._committed += cost
            return Reservation(model, tokens, cost)

    def release(self, reservation: Reservation) -> None:
        with COUNTERS_LOCK:
            self._committed -= reservation.cost

    def add_estimate(self, usage: Usage) -> None:
        """Add the estimated usage of a request whose reply was never read. Its reservation stays."""
        with COUNTERS_LOCK:
            self.usage += usage

    def settle(self, reservation: Reservation, usage: Usage) -> None:
        """Add the usage that a reply stated, and replace the request's reservation with the true cost."""
        model, tokens, reserved = reservation
        with COUNTERS_LOCK:
            self.usage += usage
            if not tokens:  # There is no budget, so nothing was reserved.
                return
            # If the reply gave neither a cost nor a count of tokens, the reservation stays.
            if usage.cost or not usage.unreported:
                self._committed += usage.cost - reserved
            self._seen_prices[model] = max(self._seen_prices.get(model, 0.0), usage.cost / tokens)
