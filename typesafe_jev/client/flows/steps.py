"""The steps that a call is made of. They separate deciding what to do from doing it.

The logic of a call is a generator, which we call a *flow*. A flow does no I/O. It yields a *step*, such as
`Send` or `Wait`, that describes what it needs. A *driver* performs the step, and then sends the result back
into the generator, or throws the step's error into it:

    def ask_twice(request: Send) -> Flow[Reply]:
        yield request
        yield Wait(1.0)
        return (yield request)

The blocking client and the async client run the same flows. They differ only in their drivers, which are in
`runtime/`.

When a call is cancelled or interrupted, the driver closes the flow at its current step. The flow's `finally`
blocks then run, and they must not yield.
"""

from collections.abc import AsyncIterator, Callable, Generator, Iterator
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ..admission.semaphore import Signal
from ..hosts import HostSettings

T = TypeVar("T")


class Wait(NamedTuple):
    """Pause for `seconds`, or until the signal is set."""

    seconds: float
    signal: Signal | None = None


class Send(NamedTuple):
    """Make one HTTP exchange within `seconds`. The step returns a `Reply`, or raises `ExchangeFailed`."""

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
        """The innermost error, which has the most useful message."""
        self.timed_out = timed_out
        self.unsent = unsent
        """True if no connection was made, so that the request cannot have been billed."""
        self.at_proxy = at_proxy
        self.untrusted = untrusted
        """True if the server's certificate was rejected."""


class Work(NamedTuple):
    """Call a slow function, off the event loop if there is one. Once the call begins, it runs to its end."""

    call: Callable[[], object]
    even_if_cancelled: bool = False


class Pull(NamedTuple):
    """Take the next item from the caller's iterator. The step returns the item, or `END`.

    The driver resumes the flow at once, so no other code can change the item before the flow has encoded it.
    """

    items: Iterator[object] | AsyncIterator[object]


class Start(NamedTuple):
    """Run another flow alongside this one, until it ends or the call is over."""

    flow: "Flow[Any]"
    report: Callable[[Any], None]
    """Receives the other flow's result or exception, on that flow's thread or task.

    It is not called if the driver cancels the flow.
    """


class Group(NamedTuple):
    """Run a flow and return its result. When it ends, any flows that it started are cancelled."""

    flow: "Flow[Any]"


Step: TypeAlias = Wait | Send | Work | Pull | Start | Group
Flow: TypeAlias = Generator[Step, Any, T]

END: Any = object()
"""What `Pull` returns when the iterator has no more items."""
DETACH: Any = object()
"""A marker that a batch's request yields just before it would first wait.

The blocking client begins each request on the thread that reads the batch's items, in case the cache has the
answer. At this marker the batch moves the request to a thread of its own. No driver ever sees the marker.
"""
