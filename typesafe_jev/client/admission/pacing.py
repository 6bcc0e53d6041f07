"""How fast to send to one host, given the user's limits and the host's refusals.

`Pacer` gives out *turns* to send. Each turn sets the time of the next turn, one *gap* later. The gap is the
widest that any limit asks for: requests a second, tokens a second, or the learned rate.

`LearnedRate` finds a limit that nobody has told the client of. When half of the latest replies are 429, it
makes a *guess*: the limit is the number of requests that the host accepted in one recent second. It sends at
that rate for a *period*, and then reviews the period. There are three outcomes:

- Many requests were refused while others were accepted, so the limit is real. The rate is *held* for a few
  periods at what the host accepted. It then rises again, in case the limit has gone. A period with no
  refusals ends the hold early, since the refusals may only have been a run of bad luck.
- The guess followed a burst, and some requests were still refused at the guessed rate. The guess was
  therefore close to the limit, and the rate is held for all the periods of a hold.
- Otherwise the rate is not what causes the refusals. It rises, and it is dropped altogether once the client
  sends far less than it allows.

The rate stays a little above what the host accepts. That costs a few refusals, but wastes none of the limit.
"""

import math
from collections import deque
from dataclasses import dataclass

from ...limits import require_number
from ...support.locks import COUNTERS_LOCK

# Timers run late. A turn that is late by fewer seconds than this does not delay the turns after it.
_OVERSLEEP = 0.01

_REPLIES_WATCHED = 10
# These two are shares of the requests sent. Stray refusals stay under the first.
_MANY_REFUSED = 0.25
_MOST_REFUSED = 0.5
_MARGIN = 1.05  # How far the rate stays above what the host accepts.
_RISE = 1.5  # How much the rate grows after a period that showed no limit.
_LOWEST_RATE = 10.0  # Refusals that have nothing to do with the rate must not slow a client to a crawl.
_TRIAL_SECONDS = 1.0
_REMEMBERED_SECONDS = 3.0  # A guess looks back one second from a request whose refusal may come late.
_HOLD_SECONDS = 2.0
_PERIODS_IN_A_HOLD = 4


@dataclass(frozen=True, kw_only=True)
class RateLimit:
    """Limits that are known in advance. Requests are spaced evenly to stay within both.

    Example:
        `JevClient(rate_limit=RateLimit(requests_per_second=20))`
    """

    requests_per_second: float | None = None
    """The most requests to send in a second, or None for no limit."""
    tokens_per_second: float | None = None
    """The most input tokens to send in a second, or None for no limit."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                require_number(name, value)


class Pacer:
    """Spaces the requests to one host. It is shared by all of a client's threads and tasks."""

    def __init__(self, given_limit: RateLimit | None) -> None:
        self.given_limit = given_limit
        """The `rate_limit` that the user gave, if any."""
        self._next_at = -math.inf

    def gap(self, tokens: int, learned_rate: float | None) -> float:
        """Return the seconds that must pass after a request of this size, before the next may go."""
        gap = 1 / (learned_rate or math.inf)
        if self.given_limit:
            gap = max(gap, 1 / (self.given_limit.requests_per_second or math.inf))
            gap = max(gap, tokens / (self.given_limit.tokens_per_second or math.inf))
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
            turn_began = self._next_at if only_overslept else now
            self._next_at = turn_began + gap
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
        self._unrefused: deque[float] = deque()
        """When each recent request was sent, unless it has been refused."""
        self._were_refused: deque[bool] = deque(maxlen=_REPLIES_WATCHED)
        """Whether each of the latest replies was a refusal."""

        # The latest guess.
        self._guessed_up_to = 0.0  # The end of the second that the guess counted.
        self._overshoot = 0  # Refusals of requests that were already on their way when the guess was made.
        self._guess_was_close = False

        # The current period.
        self._is_guess = False
        self._began = 0.0
        self._review_at = 0.0
        self._holds_left = 0
        self._sent = 0
        self._refused = 0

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
            # This request was sent before the guess was made, so it says nothing about the guessed rate.
            self._overshoot += 1
            if self._guessed_up_to - 1 <= sent_at <= self._guessed_up_to:
                # The guess counted this request as accepted, so take it out of the rate again.
                self.rate = max(_LOWEST_RATE, self.rate - _MARGIN)

    def _guess(self, up_to: float, now: float) -> None:
        """Guess that the limit is what the host accepted in the second before `up_to`.

        Requests that were sent after `up_to` are left out. They have had no answer, and are probably being
        refused too.
        """
        accepted = sum(up_to - 1 <= moment <= up_to for moment in self._unrefused)
        self._begin_period(self._just_above(accepted), now, _TRIAL_SECONDS)
        self._is_guess = True
        self._guessed_up_to = up_to
        self._overshoot = 0

    def resume(self, now: float) -> None:
        """Start a new period when the host is available again. The outage says nothing about the rate."""
        if self.rate is not None:
            self._begin_period(self.rate, now, _TRIAL_SECONDS)

    def drop(self) -> None:
        """Forget the rate, so that requests are not paced."""
        self.rate = None
        self.confirmed = False
        self._holds_left = 0
        self._were_refused.clear()

    def _review(self, rate: float, now: float) -> None:
        """End the current period, and choose the rate for the next."""
        seconds = now - self._began
        if self._sent / seconds < rate / 2:  # The rate is holding nothing back.
            self.drop()
            return
        share_refused = self._refused / self._sent
        accepted = (self._sent - self._refused) / seconds
        if self._is_guess:
            # A few refusals confirm the guess only after a burst. Under steady traffic, they may be just the
            # end of a run of stray refusals.
            was_burst = _LOWEST_RATE < rate < self._overshoot
            self._guess_was_close = was_burst and 0 < share_refused < _MOST_REFUSED
        if accepted and (share_refused >= _MANY_REFUSED or (self._is_guess and self._guess_was_close)):
            self.confirmed = True
            self._holds_left = _PERIODS_IN_A_HOLD
        if share_refused >= _MOST_REFUSED:
            # The host may count over a long window that is now full, and would then refuse any rate. So the
            # rate falls by half at most, and a fresh guess does not fall at all.
            lowest = rate if self._is_guess else rate / 2
            self._begin_period(max(self._just_above(accepted), lowest), now, _TRIAL_SECONDS)
        elif self._holds_left and (self._refused or self._guess_was_close):
            self._holds_left -= 1
            self._begin_period(self._just_above(accepted if self._refused else rate), now, _HOLD_SECONDS)
        else:
            self._holds_left = 0
            self._begin_period(rate * _RISE, now, _TRIAL_SECONDS)

    def _begin_period(self, rate: float, now: float, seconds: float) -> None:
        self.rate = rate
        self._is_guess = False
        self._began = now
        self._review_at = now + seconds
        self._sent = self._refused = 0

    @staticmethod
    def _just_above(accepted: float) -> float:
        return max(_LOWEST_RATE, accepted * _MARGIN)
