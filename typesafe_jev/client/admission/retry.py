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

# The `random` module's shared generator will not do. Callers seed it, and forked workers inherit its state,
# so they would all retry at the same moments.
jitter_source = random.SystemRandom()


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """How a call retries after 408, 429, 5xx, a timeout or a broken connection.

    Example:
        `JevClient(retry=RetryPolicy(max_retries=0))` fails at the first error.
    """

    max_retries: int = 4
    """How many times a request is retried at each host.

    A 429 or 529 uses up no retry while the client's other calls are getting through.
    """
    backoff_initial: float = 0.5
    """The seconds before the first retry. The wait doubles each time, unless the server names a wait."""
    backoff_max: float = 8.0
    """The longest that the doubling wait can become, in seconds."""
    backoff_jitter: float = 0.25
    """Each wait is shortened by a random fraction, up to this one. It is from 0 to 1."""
    attempt_timeout: float | None = 30.0
    """The seconds allowed for one attempt. With None, only the call's `timeout` bounds an attempt."""
    give_up_after: float | None = 120.0
    """A batch or a split stops when it has had no answer for this many seconds.

    Until then, a 429 fails none of its items. With None, it never gives up as a whole: every item is tried,
    and each has only its own retries and timeout.
    """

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
    """Return True for 429 and 529. Some gateways send a 503 with `Retry-After` instead, which counts too."""
    if isinstance(error, RateLimitError | OverloadedError):
        return True
    return error.status == 503 and error.retry_after is not None


def is_about_host(error: JevError) -> bool:
    """Return True if the host is at fault, so that another host might answer the same request."""
    if isinstance(error, InvalidResponseError):
        # A reply that billed nothing is not from the API at all. It may be a maintenance page.
        return error.usage is None
    return isinstance(error, RETRIED) or (error.fatal and not isinstance(error, BudgetError))


def lacks_model(error: JevError) -> bool:
    """True if the host refused a request because it has no such model, as when it has retired a version."""
    return isinstance(error, InvalidRequestError) and error.fatal


class Retries:
    """Counts one request's retries at one host.

    `successes` is how many requests that host has answered so far, for any of the client's calls.
    """

    def __init__(self, policy: RetryPolicy, successes: int) -> None:
        self._policy = policy
        self._successes = successes
        self._used = 0

    def wait_after(self, error: JevError, *, jitter: bool = True) -> float:
        """Return the seconds to wait before the next attempt."""
        if error.retry_after is not None:
            return error.retry_after
        policy = self._policy
        doublings = min(self._used, 30)  # This is far past any `backoff_max`, and avoids an overflow.
        full = min(policy.backoff_initial * 2.0**doublings, policy.backoff_max)
        if not jitter:
            return full
        return full * (1 - policy.backoff_jitter * jitter_source.random())

    def take(self, error: JevError, successes: int, *, in_turn: bool = True) -> bool:
        """Use up a retry, and return True if another attempt may be made.

        A busy server may refuse this request while it answers others. That is only bad luck, so it uses up no
        retry. The exception is a request that skipped the pacing queue, for which `in_turn` is False.
        """
        others_got_through = successes > self._successes
        self._successes = successes
        was_unlucky = in_turn and says_slow_down(error) and others_got_through
        if not was_unlucky or self._policy.max_retries == 0:
            self._used += 1
        return self._used <= self._policy.max_retries
