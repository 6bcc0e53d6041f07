"""How long a host takes to answer, and so the time for an attempt, and when to hedge or fail over."""

from collections import deque

from ...support.locks import COUNTERS_LOCK

_ANSWERS_KEPT = 100
_UNKNOWN_SECONDS = 1.0  # Above the published 99th percentile.
_SHORTEST_HEDGE_DELAY = 0.01
_SCHEDULING_SECONDS = 0.02
_LARGEST_SHARE = 0.75

# A client starts with one hedged request allowed, so each further one takes just over ten requests to earn.
_REQUESTS_FOR_A_HEDGE = 11
_MOST_HEDGES_SAVED = 10


class Latencies:
    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_ANSWERS_KEPT)

    def add(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def fastest(self) -> float | None:
        """The shortest recent latency, or None before the first answer."""
        return min(self._seconds.copy(), default=None)

    def enough(self) -> float:
        """The seconds that a call must have left for its attempt to be answered in time."""
        if not self._seconds:
            return _UNKNOWN_SECONDS
        return self._quantile(0.95) * 1.5 + _SCHEDULING_SECONDS

    def hedge_delay(self, remaining: float) -> float:
        """How long an attempt may take before it counts as slow. `remaining` is what its call has left."""
        if not self._seconds:
            return min(_UNKNOWN_SECONDS, remaining / 3)
        # Where latency hardly varies, the percentile alone would hedge requests that are nearly answered.
        return max(self._quantile(0.95), self._quantile(0.5) * 1.5, _SHORTEST_HEDGE_DELAY)

    def share(self, remaining: float, hosts: int) -> float:
        """How long an attempt has to itself before the next host is asked. `hosts` includes its own."""
        equal_share = remaining / hosts
        if not self._seconds:
            return equal_share
        # A host that usually needs more than an equal share would otherwise have every request paid twice.
        usual = min(self.hedge_delay(remaining), remaining * _LARGEST_SHARE)
        return max(equal_share, usual)

    def share_after_a_stall(self, remaining: float, hosts: int, next_host: "Latencies") -> float:
        """The same for a host that has answered nothing since it stalled, and may well stall again."""
        equal_share = remaining / hosts
        share = min(equal_share, max(self.hedge_delay(remaining), _UNKNOWN_SECONDS))
        spare = remaining - next_host.enough()
        return min(share, max(spare, equal_share / 2))

    def _quantile(self, share: float) -> float:
        ordered = sorted(self._seconds)
        return ordered[int(len(ordered) * share)]


class HedgeAllowance:
    """Keeps hedged requests to a tenth of a client's requests."""

    def __init__(self) -> None:
        self._earned = _REQUESTS_FOR_A_HEDGE

    def earn(self) -> None:
        with COUNTERS_LOCK:
            self._earned = min(self._earned + 1, _MOST_HEDGES_SAVED * _REQUESTS_FOR_A_HEDGE)

    def take(self) -> bool:
        with COUNTERS_LOCK:
            if self._earned < _REQUESTS_FOR_A_HEDGE:
                return False
            self._earned -= _REQUESTS_FOR_A_HEDGE
            return True
