"""The seam between deciding and doing.

Every call is a generator, a `Flow`, that yields these steps and is sent each one's result, or thrown its
error. The sync and the async client differ only in how they perform them. A flow that is cancelled or
interrupted is closed at its current step, so its `finally` blocks run, and must not yield.
"""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ..admission.semaphore import Signal
from ..hosts import HostSettings

T = TypeVar("T")


class Wait(NamedTuple):
    """Pause for this long, or until the signal is set."""

    seconds: float
    signal: Signal | None = None


class Send(NamedTuple):
    """A whole HTTP exchange within this time. Gives a `Reply`, or raises `ExchangeFailed`."""

    host: HostSettings
    method: str
    url: str
    headers: dict[str, str]
    """Sent in addition to the host's own headers, which hold its key."""
    body: bytes
    seconds: float


class ExchangeFailed(Exception):
    """An exchange that ended without a whole reply, whichever transport carried it."""

    def __init__(
        self, root: BaseException, *, timed_out: bool, unsent: bool, at_proxy: bool, untrusted: bool
    ) -> None:
        self.root = root
        self.timed_out, self.unsent, self.at_proxy, self.untrusted = timed_out, unsent, at_proxy, untrusted


class Work(NamedTuple):
    """Call something slow, off the event loop if there is one. Once begun, it runs to its end."""

    call: Callable[[], object]
    even_if_cancelled: bool = False


class Pull(NamedTuple):
    """The next item of the caller's iterator, or `END`. Nothing else runs between the item and the flow."""

    items: Iterator[object] | AsyncIterator[object]


class Start(NamedTuple):
    """Run another flow alongside this one, until it ends or the call is over."""

    flow: "Flow[Any]"
    report: Callable[[Any], None]
    """Called on that flow's thread or task with its result or its exception, but not if it is broken off."""


class Group(NamedTuple):
    """Run a flow and give its result. Any flows that it started are broken off when it ends."""

    flow: "Flow[Any]"


Step: TypeAlias = Wait | Send | Work | Pull | Start | Group
Flow: TypeAlias = Generator[Step, Any, T]

END: Any = object()
DETACH: Any = object()
"""Moves a request off the thread that reads a batch's items, before its first wait. No driver sees it."""
