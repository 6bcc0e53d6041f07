"""The failures that the command and the gates tell apart: a mistake, a lost result and an outage."""

from ..errors import (
    DeadlineError,
    DiffError,
    FirewallError,
    InvalidRequestError,
    InvalidResponseError,
    JevError,
    NetworkError,
    RateLimitError,
    RefusalError,
    ServerError,
)

_OUTAGES = (
    DeadlineError,
    InvalidResponseError,
    NetworkError,
    RateLimitError,
    ServerError,
)
# These errors are caused by the input, so it would be refused again even by a healthy service.
OF_THE_INPUT = (InvalidRequestError, DiffError, FirewallError, RefusalError)


class InputError(Exception):
    """A mistake in what the user gave."""


class NotSaved(Exception):
    """A result could not be written, although its answers were paid for."""


def is_outage(error: JevError) -> bool:
    """True if the service was down, out of reach or too busy, or sent something like a maintenance page."""
    return isinstance(error, _OUTAGES) and not isinstance(error, OF_THE_INPUT)
