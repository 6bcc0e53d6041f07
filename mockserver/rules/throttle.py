"""The mock's limits on requests a second and on tokens a second.

Each limit is a token bucket that holds one second's allowance, and refills at a steady rate. A request that
needs more than a whole bucket is let through when the bucket is full, since it could otherwise never pass.
"""

import threading
import time

from ..service.messages import Outgoing
from .faults import asking_to_wait, rate_limited

_NEGLIGIBLE_SECONDS = 1e-6  # A shorter wait is only an error of rounding.


class _Bucket:
    """Amounts are kept as seconds of allowance, so the bucket's whole state is when it will be full again."""

    def __init__(self, rate: float | None) -> None:
        self._rate = rate
        self._full_at = 0.0

    def seconds_until_available(self, amount: int, now: float) -> float:
        if not self._rate:
            return 0.0
        needed = min(amount / self._rate, 1)
        available = 1 - max(0.0, self._full_at - now)
        return needed - available

    def take(self, amount: int, now: float) -> None:
        if self._rate:
            self._full_at = max(self._full_at, now) + amount / self._rate


class Throttle:
    def __init__(self, requests_per_second: float | None, tokens_per_second: float | None) -> None:
        self._has_limit = bool(requests_per_second or tokens_per_second)
        self._requests = _Bucket(requests_per_second)
        self._tokens = _Bucket(tokens_per_second)
        self._lock = threading.Lock()

    def refusal(self, tokens: int) -> Outgoing | None:
        """A 429 if a request of this size is over a limit. Otherwise the request is counted."""
        if not self._has_limit:
            return None
        with self._lock:
            now = time.monotonic()
            wait = max(
                self._requests.seconds_until_available(1, now),
                self._tokens.seconds_until_available(tokens, now),
            )
            if wait > _NEGLIGIBLE_SECONDS:
                return asking_to_wait(rate_limited(), wait)
            self._requests.take(1, now)
            self._tokens.take(tokens, now)
        return None
