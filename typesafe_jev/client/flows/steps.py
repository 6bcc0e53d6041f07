"""The seam between deciding and doing.

Every call is a generator, a `Flow`, that yields these steps and is sent each one's result. The sync and the
async client differ only in how they perform them.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

T = TypeVar("T")


class Signal(Protocol):
    def set(self) -> object: ...


class Wait(NamedTuple):
    """Pause for this long, or until the signal is set."""

    seconds: float
    signal: Any = None


class Send(NamedTuple):
    """A whole HTTP exchange within this time. Gives a `Reply`, or raises `ExchangeFailed`."""

    method: str
    url: str
    headers: dict[str, str]
    body: bytes
    seconds: float

    def __repr__(self) -> str:
        return f"Send({self.method})"  # Tools that print a traceback's variables must not find the key.


class ExchangeFailed(Exception):
    """An exchange that ended without a whole reply, whichever library carried it."""

    def __init__(self, error: BaseException, *, timed_out: bool, unsent: bool) -> None:
        self.timed_out, self.unsent = timed_out, unsent
        # The HTTP libraries wrap the operating system's error, often without its message.
        inner: BaseException | None = error
        while inner is not None and not isinstance(inner, OSError):
            inner = inner.__cause__ or inner.__context__
        self.root = inner or error


class Work(NamedTuple):
    """Call something slow, off the event loop if there is one."""

    call: Callable[[], Any]


class Pull(NamedTuple):
    """The next item of the caller's iterator, or `END`."""

    items: Any


class Start(NamedTuple):
    """Run another flow alongside this one."""

    tag: Any
    flow: "Flow[Any]"


class Finished(NamedTuple):
    """Wait for a started flow. Gives its tag, and its result or its `JevError`."""


Step: TypeAlias = Wait | Send | Work | Pull | Start | Finished
Flow: TypeAlias = Generator[Step, Any, T]

END: Any = object()
