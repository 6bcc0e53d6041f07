"""The service's limits and price, and this SDK's own bounds."""

import math
from dataclasses import dataclass

from .errors import ConfigurationError

MAX_OPTIONS = 255
MIN_LEVELS = 2
MAX_LEVELS = 10
MAX_DEPTH = 64
MAX_BODY_BYTES = 32 * 2**20
MAX_IMAGE_BYTES = 16 * 2**20
MIN_IMAGE_SIDE = 280
MAX_IMAGE_SIDE = 1568
DOLLARS_PER_TOKEN = 0.042 / 1_000_000

MAX_INPUT_BYTES = 256 * 2**20
MAX_REPLY_BYTES = 64 * 2**20


def require_number(name: str, value: object, *, zero: bool = False, whole: bool = False) -> None:
    """Raise `ConfigurationError` unless a setting is a finite number above zero.

    With `zero`, 0 is allowed too. With `whole`, the number must be an int.
    """
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or (whole and not isinstance(value, int))
        or not 0 <= value < math.inf
        or (value == 0 and not zero)
    ):
        kind = "whole" if whole else "finite"
        bound = "of 0 or more" if zero else "above 0"
        raise ConfigurationError(f"{name} must be a {kind} number {bound}, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What `ask_split` and `plan` keep each request within. The defaults sit just under the service's.

    Example:
        ```python
        Limits(longest=1_800, questions=64)  # A local server with a context of 2,048 tokens.
        ```
    """

    longest: int = 32_400
    """The most tokens in the state plus the largest question."""
    total: int = 64_000
    """The most tokens in the state plus all the questions. This is the count that is billed."""
    questions: int | None = None
    """The most questions in one request, or None for any number."""

    def __post_init__(self) -> None:
        require_number("longest", self.longest, whole=True)
        require_number("total", self.total, whole=True)
        if self.questions is not None:
            require_number("questions", self.questions, whole=True)


LONG_CONTEXT = Limits(longest=256_000, total=256_000)

# Where the service itself refuses, as far as is known.
SERVICE = Limits(longest=32_736, total=65_536)
SERVICE_LONG_CONTEXT = Limits(longest=262_144, total=262_144)
