"""How long a host takes to answer, which decides when to retry, hedge or fail over."""

from collections import deque

from ...support.locks import COUNTERS_LOCK

_ANSWERS_KEPT = 100
# The latency to assume before a host's first answer. It is above the service's published 99th percentile.
_UNKNOWN_SECONDS = 1.0
_SHORTEST_HEDGE_DELAY = 0.01
_SCHEDULING_SECONDS = 0.02
_LARGEST_SHARE = 0.75

# A client starts with one hedged request allowed. Earning each further one takes eleven requests and not ten,
# which makes up for that head start.
_REQUESTS_FOR_A_HEDGE = 11
_MOST_HEDGES_SAVED = 10


class Latencies:
    """The latencies of one host's latest answers."""

    def __init__(self) -> None:
        self._seconds: deque[float] = deque(maxlen=_ANSWERS_KEPT)

    def add(self, seconds: float) -> None:
        self._seconds.append(seconds)

    def fastest(self) -> float | None:
        """The shortest recent latency, or None before the first answer."""
        return min(self._seconds.copy(), default=None)

    def seconds_to_allow(self) -> float:
        """Return the seconds that a call must have left for its attempt to be answered in time."""
        if not self._seconds:
            return _UNKNOWN_SECONDS
        return self._quantile(0.95) * 1.5 + _SCHEDULING_SECONDS

    def hedge_delay(self, remaining: float) -> float:
        """Return the seconds after which an attempt counts as slow.

        `remaining` is the time that the call has left.
        """
        if not self._seconds:
            return min(_UNKNOWN_SECONDS, remaining / 3)
        # Where latency hardly varies, the percentile alone would hedge requests that are nearly answered.
        return max(self._quantile(0.95), self._quantile(0.5) * 1.5, _SHORTEST_HEDGE_DELAY)

    def share(self, remaining: float, hosts: int) -> float:
        """Return the seconds that an attempt has to itself before the next host is asked.

        `remaining` is the time that the call has left. `hosts` counts this host and those that could take
        over.
        """
        equal_share = remaining / hosts
        if not self._seconds:
            return equal_share
        # A host that usually needs longer than an equal share gets more. Otherwise the fallback would be
        # asked every time, and every request would be paid for twice.
        usual = min(self.hedge_delay(remaining), remaining * _LARGEST_SHARE)
        return max(equal_share, usual)

    def share_after_a_stall(self, remaining: float, hosts: int, next_host: "Latencies") -> float:
        """Return a shorter `share`, for a host that has answered nothing since it last stalled."""
        equal_share = remaining / hosts
        share = min(equal_share, max(self.hedge_delay(remaining), _UNKNOWN_SECONDS))
        # Leave the next host enough time to answer, but give this host at least half of an equal share.
        spare = remaining - next_host.seconds_to_allow()
        return min(share, max(spare, equal_share / 2))

    def _quantile(self, share: float) -> float:
        ordered = sorted(self._seconds)
        return ordered[int(len(ordered) * share)]


class HedgeAllowance:
    """Keeps hedged requests to a tenth of a client's requests."""

    def __init__(self) -> None:
        self._earned = _REQUESTS_FOR_A_HEDGE

    def earn(self) -> None:
        """Count one request towards the next hedged request."""
        with COUNTERS_LOCK:
            self._earned = min(self._earned + 1, _MOST_HEDGES_SAVED * _REQUESTS_FOR_A_HEDGE)

    def take(self) -> bool:
        """Use up one hedged request. Return False if none has been earned."""
        with COUNTERS_LOCK:
            if self._earned < _REQUESTS_FOR_A_HEDGE:
                return False
            self._earned -= _REQUESTS_FOR_A_HEDGE
            return True
