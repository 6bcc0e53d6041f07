"""How fast a client sends: the limits it was told, and those it learns when a server says to slow down.

The pacer gives out turns. Each turn sets the time of the next, one gap later, and the gap is the widest that
any limit asks for: requests a second, tokens a second, or the learned rate.

A throttled reply pauses every call, and *cuts*: it notes how many requests the server accepted in the second
before. Sending then resumes at a capped rate that doubles each second, and ten seconds later the cap is gone.
If throttling comes back while the cap still stands, the limit is real: the rate first holds for a while just
under what was accepted.

Invariants: no turn is given during a pause; a pause is never shortened, nor longer than a minute; and
requests that were already under way at a cut do not cut again. The pacer never reads a clock or sleeps.
"""

import math
from collections import deque
from dataclasses import dataclass

from ...limits import require_number
from ...locks import COUNTERS_LOCK
from .retry import jitter_source

_LONGEST_PAUSE = 60.0
_PROBING_RATE = 40.0
_LOWEST_RATE = 10.0  # Below this the pauses do the pacing, so stray errors cannot slow a client to a crawl.
_HOLD_SECONDS = 4.0
_DOUBLINGS = 6.0
_OVERSLEEP = 0.01  # Timers run late; this much is made up for.


@dataclass(frozen=True, kw_only=True)
class RateLimit:
    """Limits that are known in advance. Requests are spaced evenly to stay within both.

    Example:
        `JevClient(rate_limit=RateLimit(requests_per_second=20))`
    """

    requests_per_second: float | None = None
    tokens_per_second: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                require_number(name, value)


class Pacer:
    """Shared by all of a client's threads and tasks. Times come from the caller's monotonic clock."""

    def __init__(self, known: RateLimit | None) -> None:
        self._known = known
        self.counts_tokens = bool(known and known.tokens_per_second)
        self.successes = 0
        self._recent: deque[float] = deque()  # When the latest accepted requests were sent.
        self._next_at = self._cut_at = self._resume_at = -math.inf
        self._accepted_before_cut = 0
        self._repeated = False

    def active(self, now: float) -> bool:
        return self._known is not None or self._capped(now)

    def _capped(self, now: float) -> bool:
        return now < self._resume_at + _HOLD_SECONDS + _DOUBLINGS

    def admit(self, now: float, tokens: int) -> float:
        """Take the turn to send and return 0, or return the seconds until it is worth asking again."""
        with COUNTERS_LOCK:
            if (wait := max(self._next_at, self._resume_at) - now) > 0:
                return wait
            gap = jitter_source.uniform(0.8, 1.2) / self._learned_rate(now) if self._capped(now) else 0.0
            if known := self._known:
                gap = max(gap, 1 / (known.requests_per_second or math.inf))
                gap = max(gap, tokens / (known.tokens_per_second or math.inf))
            self._next_at = (self._next_at if now - self._next_at < _OVERSLEEP else now) + gap
            return 0.0

    def _learned_rate(self, now: float) -> float:
        elapsed, accepted = now - self._resume_at, self._accepted_before_cut
        if not (self._repeated and accepted):
            return max(_PROBING_RATE, accepted) * math.exp2(elapsed)
        held = elapsed / _HOLD_SECONDS
        return max(_LOWEST_RATE, accepted) * (
            0.9 + 0.1 * held if held < 1 else math.exp2(elapsed - _HOLD_SECONDS)
        )

    def accepted(self, sent_at: float) -> None:
        with COUNTERS_LOCK:
            self.successes += 1
            # Refusals come back faster than answers, so some of the evidence for a cut arrives after it.
            self._accepted_before_cut += self._cut_at - 1 < sent_at <= self._cut_at
            self._recent.append(sent_at)
            while self._recent[0] < sent_at - 1:
                self._recent.popleft()

    def throttled(self, sent_at: float, now: float, wait: float) -> None:
        with COUNTERS_LOCK:
            self._repeated = self._capped(now)
            if sent_at > self._cut_at:  # Requests that were already under way do not cut again.
                self._cut_at = now
                self._accepted_before_cut = sum(at > now - 1 for at in self._recent)
            self._resume_at = max(self._resume_at, now + min(wait, _LONGEST_PAUSE))
