"""What a client tells its hook and its logger. Neither is given state, questions or keys."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..answers import Usage

logger = logging.getLogger("typesafe_jev")
logger.addHandler(logging.NullHandler())

EventKind: TypeAlias = Literal["attempt", "response", "retry", "split", "cache"]


@dataclass(frozen=True, kw_only=True)
class Event:
    """One thing that happened. Fields that do not apply are None.

    Example:
        `JevClient(on_event=lambda event: print(event.kind, event.status))`
    """

    kind: EventKind
    """`attempt`: about to send. `response`: that attempt ended, well or not. `retry`: about to wait and
    send again. `split`: an input, or a refused part of one, was planned. `cache`: an answer could not
    be stored, and is returned all the same."""
    call: int
    """The same for all events of one request, or of one split."""
    attempt: int | None = None
    status: int | None = None
    error: str | None = None
    """The name of the error's class."""
    seconds: float | None = None
    """How long the attempt took, or how long the retry waits."""
    request_id: str | None = None
    usage: Usage | None = None
    requests: int | None = None
    """How many requests the split planned."""
    model: str | None = None
    """The model that answered, on a good `response`. Otherwise the one that was asked for."""


def emit(hook: Callable[[Event], object] | None, kind: EventKind, call: int, **fields: Any) -> None:
    level = logging.INFO if kind in ("retry", "split") else logging.DEBUG
    if logger.isEnabledFor(level):
        details = " ".join(f"{name}={value!r}" for name, value in fields.items() if value is not None)
        logger.log(level, "%s call=%d %s", kind, call, details)
    if hook is not None:
        try:
            hook(Event(kind=kind, call=call, **fields))
        except Exception:  # Broken telemetry must not lose an answer that was paid for.
            logger.exception("The on_event hook failed")
