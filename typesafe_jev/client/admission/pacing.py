"""How fast to send to one host: the limits that the user gave, and the rate that its refusals point to.

`Pacer` gives out turns. Each turn sets the time of the next, one gap later, and the gap is the widest that
any limit asks for: requests a second, tokens a second, or the learned rate.

`LearnedRate` runs an experiment. When half of the latest replies are 429, it guesses that the limit is what
the host accepted in the second up to the refused request, or up to a later one that was answered. It then
sends at one rate for a period, and reviews it:

- Many were refused while others were accepted, so the limit is real. The rate holds at what was accepted for
  some seconds, and then rises again, in case the limit has gone. A period with no refusal ends the hold, as
  the refusals may only have come in a run.
- After a burst, some were refused at the guess, so the guess was close. The rate holds for the whole time.
- Otherwise the rate is not the cause. It rises, and is dropped once it holds nothing back.

The rate stays a little above what the host accepts. That costs a few refusals, and wastes no allowance.
"""

import math
from collections import deque
from dataclasses import dataclass

from ...limits import require_number
from ...support.locks import COUNTERS_LOCK

_OVERSLEEP = 0.01  # Timers run late; this much is made up for.

_REPLIES_WATCHED = 10
_MANY_REFUSED = 0.25  # A share of the requests sent. Stray refusals stay under it.
_MOST_REFUSED = 0.5
_MARGIN, _RISE = 1.05, 1.5
_LOWEST_RATE = 10.0  # So that refusals which ignore our rate cannot slow a client to a crawl.
_TRIAL_SECONDS = 1.0
_REMEMBERED_SECONDS = 3.0  # A guess looks back one second from a request whose refusal may come late.
_HOLD_SECONDS, _HOLDS = 2.0, 4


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
    """Spaces the requests to one host. It is shared by all of a client's threads and tasks."""

    def __init__(self, known: RateLimit | None) -> None:
        self.known = known
        self._next_at = -math.inf

    def gap(self, tokens: int, learned_rate: float | None) -> float:
        """The seconds that a request of this size takes up."""
        gap = 1 / (learned_rate or math.inf)
        if self.known:
            gap = max(gap, 1 / (self.known.requests_per_second or math.inf))
            gap = max(gap, tokens / (self.known.tokens_per_second or math.inf))
        return gap

    def wait(self, now: float) -> float:
        """The seconds until the next turn."""
        return max(0.0, self._next_at - now)

    def take_turn(self, now: float, gap: float) -> float:
        """Take the turn to send and return 0, or return the seconds until it is worth asking again."""
        with COUNTERS_LOCK:
            if wait := self.wait(now):
                return wait
            only_overslept = now - self._next_at < _OVERSLEEP
            self._next_at = (self._next_at if only_overslept else now) + gap
            return 0.0


class LearnedRate:
    """The rate that one host accepts, as its refusals show it.

    A request counts as accepted until it is refused, because refusals come back before answers.
    """

    def __init__(self) -> None:
        self.rate: float | None = None
        """Requests a second, or None while there is no reason to hold back."""
        self.confirmed = False
        """True once a review has found that refusals follow the rate."""
        self.latest_answered = -math.inf
        """When the latest request that got an answer was sent."""
        self._unrefused: deque[float] = deque()  # When the latest requests were sent.
        self._were_refused: deque[bool] = deque(maxlen=_REPLIES_WATCHED)
        self._is_guess = self._guess_was_close = False
        self._began = self._review_at = self._guessed_up_to = 0.0
        self._overshoot = 0  # Refusals of requests that were already on their way at the guess.
        self._holds_left = 0
        self._sent = self._refused = 0

    def sent(self, now: float) -> None:
        if self.rate is not None and now >= self._review_at:
            self._review(self.rate, now)
        self._sent += 1
        self._unrefused.append(now)
        while self._unrefused[0] < now - _REMEMBERED_SECONDS:
            self._unrefused.popleft()

    def answered(self, sent_at: float) -> None:
        self._were_refused.append(False)
        self.latest_answered = max(self.latest_answered, sent_at)

    def refused(self, sent_at: float, now: float) -> None:
        self._were_refused.append(True)
        if sent_at in self._unrefused:
            self._unrefused.remove(sent_at)
        if self.rate is None:
            if sum(self._were_refused) >= _REPLIES_WATCHED * _MOST_REFUSED:
                self._guess(max(sent_at, self.latest_answered), now)
        elif not self._is_guess or sent_at > self._began:
            self._refused += 1
        else:
            self._overshoot += 1
            if self._guessed_up_to - 1 <= sent_at <= self._guessed_up_to:  # The guess took it as accepted.
                self.rate = max(_LOWEST_RATE, self.rate - _MARGIN)

    def _guess(self, up_to: float, now: float) -> None:
        """Requests sent after `up_to` have had no answer, and are probably being refused too."""
        accepted = sum(up_to - 1 <= moment <= up_to for moment in self._unrefused)
        self._begin(self._just_above(accepted), now, _TRIAL_SECONDS)
        self._is_guess, self._guessed_up_to, self._overshoot = True, up_to, 0

    def resume(self, now: float) -> None:
        """Start a new trial when the host is available again. The gap says nothing about the rate."""
        if self.rate is not None:
            self._begin(self.rate, now, _TRIAL_SECONDS)

    def drop(self) -> None:
        self.rate, self.confirmed, self._holds_left = None, False, 0
        self._were_refused.clear()

    def _review(self, rate: float, now: float) -> None:
        seconds = now - self._began
        if self._sent / seconds < rate / 2:
            self.drop()
            return
        share_refused = self._refused / self._sent
        accepted = (self._sent - self._refused) / seconds
        if self._is_guess:
            # Under steady traffic, a few refusals here may be only the end of a run.
            was_burst = _LOWEST_RATE < rate < self._overshoot
            self._guess_was_close = was_burst and 0 < share_refused < _MOST_REFUSED
        if accepted and (share_refused >= _MANY_REFUSED or (self._is_guess and self._guess_was_close)):
            self.confirmed, self._holds_left = True, _HOLDS
        if share_refused >= _MOST_REFUSED:
            # A window may have filled, and would then refuse any rate. So the rate falls slowly.
            lowest = rate if self._is_guess else rate / 2
            self._begin(max(self._just_above(accepted), lowest), now, _TRIAL_SECONDS)
        elif self._holds_left and (self._refused or self._guess_was_close):
            self._holds_left -= 1
            self._begin(self._just_above(accepted if self._refused else rate), now, _HOLD_SECONDS)
        else:
            self._holds_left = 0
            self._begin(rate * _RISE, now, _TRIAL_SECONDS)

    def _begin(self, rate: float, now: float, seconds: float) -> None:
        self.rate, self._is_guess = rate, False
        self._began, self._review_at = now, now + seconds
        self._sent = self._refused = 0

    @staticmethod
    def _just_above(accepted: float) -> float:
        return max(_LOWEST_RATE, accepted * _MARGIN)
