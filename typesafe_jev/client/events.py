"""What a client tells its hook and its logger. Neither is given state, questions or keys."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from ..answers import Usage

logger = logging.getLogger("typesafe_jev")
logger.addHandler(logging.NullHandler())

EventKind: TypeAlias = Literal["attempt", "response", "retry", "unsent", "split", "cache"]


@dataclass(frozen=True, kw_only=True)
class Event:
    """One thing that happened. Fields that do not apply are None.

    Example:
        `JevClient(on_event=lambda event: print(event.kind, event.status))`
    """

    kind: EventKind
    """What happened:

    - `attempt`: A request is about to be sent.
    - `response`: That attempt has ended, with an answer or an error.
    - `retry`: The client is about to wait and send again.
    - `unsent`: The client ended a request itself, as when its host is down or its budget is spent.
    - `split`: An input was split into parts, or a part that was too large was split again.
    - `cache`: An answer could not be stored. It is returned all the same.
    """
    call: int
    """A number that is the same for all the events of one request, or of one split."""
    attempt: int | None = None
    """The attempt's number within its request, from 1."""
    status: int | None = None
    """The HTTP status, if a reply arrived."""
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
    host: str | None = None
    """As in `Response.host`."""


@dataclass(frozen=True, kw_only=True)
class CallRecord:
    """How one call ended. In a batch each item is a call, and in a split each part's request is.

    Example:
        `JevClient(on_call=lambda call: print(call.outcome, call.host, call.seconds))`
    """

    outcome: str
    """`answered`, `cancelled`, or the name of the error's class."""
    host: str | None = None
    """The host that answered, or whose error was raised. None if the call ended before any host was tried."""
    model: str
    """The model that answered. Otherwise the one that was asked for."""
    seconds: float = 0.0
    attempts: int = 0
    """Requests that were sent, to all hosts, hedged requests included."""
    cached: bool = False
    usage: Usage | None = None
    """What was billed, if anything was."""
    request_id: str | None = None


def emit(hook: Callable[[Event], object] | None, kind: EventKind, call: int, **fields: Any) -> None:
    level = logging.INFO if kind in ("retry", "unsent", "split") else logging.DEBUG
    if logger.isEnabledFor(level):
        details = " ".join(f"{name}={value!r}" for name, value in fields.items() if value is not None)
        logger.log(level, "%s call=%d %s", kind, call, details)
    if hook is not None:
        _call_hook("on_event", hook, Event(kind=kind, call=call, **fields))


def report_call(hook: Callable[[CallRecord], object] | None, record: CallRecord) -> None:
    if hook is not None:
        _call_hook("on_call", hook, record)


def _call_hook(name: str, hook: Callable[[Any], object], argument: object) -> None:
    try:
        hook(argument)
    except Exception:  # Broken telemetry must not lose an answer that was paid for.
        logger.exception("The %s hook failed", name)
