"""When to try again, and after how long."""

import random
from dataclasses import dataclass

from ...errors import (
    ConfigurationError,
    DeadlineError,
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
    """A reply that says to slow down uses none up while the client's other calls are getting through."""
    backoff_initial: float = 0.5
    """Seconds before the first retry. The wait doubles each time, unless the server names one."""
    backoff_max: float = 8.0
    backoff_jitter: float = 0.25
    """The share of each wait, from 0 to 1, that is left to chance."""
    attempt_timeout: float | None = 30.0
    """Seconds for one attempt. With None, only the call's `timeout` bounds it."""

    def __post_init__(self) -> None:
        require_number("max_retries", self.max_retries, zero=True, whole=True)
        for name in ("backoff_initial", "backoff_max", "backoff_jitter"):
            require_number(name, getattr(self, name), zero=True)
        if self.backoff_jitter > 1:
            raise ConfigurationError(f"backoff_jitter must be from 0 to 1, not {self.backoff_jitter}.")
        if self.attempt_timeout is not None:
            require_number("attempt_timeout", self.attempt_timeout)


def says_slow_down(error: JevError) -> bool:
    """True for 429 and 529, and for the 503 with a wait that some gateways send in their place."""
    if isinstance(error, RateLimitError | OverloadedError):
        return True
    return error.status == 503 and error.retry_after is not None


class Retries:
    """One request's account of its retries. `successes` counts the whole client's, so far."""

    def __init__(self, policy: RetryPolicy, successes: int) -> None:
        self._policy, self._successes = policy, successes
        self._used = 0

    def wait_after(self, error: JevError) -> float:
        if error.retry_after is not None:
            return error.retry_after
        policy = self._policy
        doublings = min(self._used, 30)  # Far past any cap, and short of overflow.
        full = min(policy.backoff_initial * 2.0**doublings, policy.backoff_max)
        return full * (1 - policy.backoff_jitter * jitter_source.random())

    def take(self, error: JevError, successes: int) -> bool:
        """Whether there may be another attempt. Losing a race for a busy server is not held against it."""
        others_got_through, self._successes = successes > self._successes, successes
        if not (says_slow_down(error) and others_got_through and self._policy.max_retries):
            self._used += 1
        return self._used <= self._policy.max_retries
