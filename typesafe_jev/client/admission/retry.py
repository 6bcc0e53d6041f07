"""When to try again, and after how long."""

import random
from dataclasses import dataclass

from ...errors import (
    ConfigurationError,
    DeadlineError,
    NetworkError,
    OverloadedError,
    RateLimitError,
    ServerError,
)
from ...limits import require_number

RETRIED = (DeadlineError, NetworkError, RateLimitError, ServerError)
THROTTLED = (OverloadedError, RateLimitError)

# Not the shared generator: callers seed that, and forked workers would wait in step.
jitter_source = random.SystemRandom()


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """How a call retries after 408, 429, 5xx, a timeout or a broken connection."""

    max_retries: int = 4
    """A 429 or 529 does not use one up while the client's other calls are getting through."""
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


def backoff(policy: RetryPolicy, retries_used: int) -> float:
    full = min(policy.backoff_initial * 2.0 ** min(retries_used, 30), policy.backoff_max)
    return full * (1 - policy.backoff_jitter * jitter_source.random())
