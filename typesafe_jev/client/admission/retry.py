"""When to try again, and after how long."""

import random
from dataclasses import dataclass

from ...errors import (
    BudgetError,
    ConfigurationError,
    DeadlineError,
    InvalidRequestError,
    InvalidResponseError,
    JevError,
    NetworkError,
    OverloadedError,
    RateLimitError,
    ServerError,
)
from ...limits import require_number

RETRIED = (DeadlineError, NetworkError, RateLimitError, ServerError)

# Not the shared generator: callers seed that, and forked workers would wait in step.
jitter_source = random.SystemRandom()


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """How a call retries after 408, 429, 5xx, a timeout or a broken connection.

    Example:
        `JevClient(retry=RetryPolicy(max_retries=0))` fails at the first error.
    """

    max_retries: int = 4
    """A reply that says to slow down uses no retry while the client's other calls are getting through."""
    backoff_initial: float = 0.5
    """Seconds before the first retry. The wait doubles each time, unless the server names one."""
    backoff_max: float = 8.0
    backoff_jitter: float = 0.25
    """The share of each wait, from 0 to 1, that is left to chance."""
    attempt_timeout: float | None = 30.0
    """Seconds for one attempt. With None, only the call's `timeout` bounds it."""
    give_up_after: float | None = 120.0
    """Seconds with no answer after which a batch or a split stops. Until then, a 429 fails none of its items.
    With None, it tries every item, each with its own retries and timeout."""

    def __post_init__(self) -> None:
        require_number("max_retries", self.max_retries, zero=True, whole=True)
        for name in ("backoff_initial", "backoff_max", "backoff_jitter"):
            require_number(name, getattr(self, name), zero=True)
        if self.backoff_jitter > 1:
            raise ConfigurationError(f"backoff_jitter must be from 0 to 1, not {self.backoff_jitter}.")
        for name in ("attempt_timeout", "give_up_after"):
            if getattr(self, name) is not None:
                require_number(name, getattr(self, name))


def says_slow_down(error: JevError) -> bool:
    """True for 429 and 529, and for the 503 with a wait that some gateways send in their place."""
    if isinstance(error, RateLimitError | OverloadedError):
        return True
    return error.status == 503 and error.retry_after is not None


def is_about_host(error: JevError) -> bool:
    """True if another host might answer the same request."""
    if isinstance(error, InvalidResponseError):
        return error.usage is None  # Not the API's reply at all, such as a maintenance page.
    return isinstance(error, RETRIED) or (error.fatal and not isinstance(error, BudgetError))


def lacks_model(error: JevError) -> bool:
    """True if the host refused a request because it has no such model, as when it has retired a version."""
    return isinstance(error, InvalidRequestError) and error.fatal


class Retries:
    """One request's account of its retries at one host. `successes` counts all that host's answers so far."""

    def __init__(self, policy: RetryPolicy, successes: int) -> None:
        self._policy, self._successes = policy, successes
        self._used = 0

    def wait_after(self, error: JevError, *, jitter: bool = True) -> float:
        if error.retry_after is not None:
            return error.retry_after
        policy = self._policy
        doublings = min(self._used, 30)  # Far past any cap, and short of overflow.
        full = min(policy.backoff_initial * 2.0**doublings, policy.backoff_max)
        if not jitter:
            return full
        return full * (1 - policy.backoff_jitter * jitter_source.random())

    def take(self, error: JevError, successes: int, *, in_turn: bool = True) -> bool:
        """Whether there may be another attempt. Losing a fair race for a busy server uses up no retry."""
        others_got_through, self._successes = successes > self._successes, successes
        lost_a_race = in_turn and says_slow_down(error) and others_got_through
        if not (lost_a_race and self._policy.max_retries):
            self._used += 1
        return self._used <= self._policy.max_retries
