"""What flows share: with the whole client, within one process or event loop, and within one call."""

import itertools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from ...answers import Usage
from ...errors import ConfigurationError, JevError
from ...locks import COUNTERS_LOCK
from ...wire.request import QuestionEncoder
from ..admission.gate import Gate, Signal
from ..admission.ledger import Ledger
from ..admission.pacing import Pacer
from ..events import emit
from ..settings import Settings
from ..tracing import CallTrace, describe
from .steps import Flow
from .waiting import News

if TYPE_CHECKING:
    from .caching import SharedRequest

_SPARE_FILES = 32  # For the cache, name lookups, and the caller's own use.
_event_numbers = itertools.count(1)


class ClientState:
    """One for each client, on whichever thread or event loop its calls run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.pacer = Pacer(settings.rate_limit)
        self.ledger = Ledger(settings.budget)
        self.closed = False
        self.encoder = QuestionEncoder()

    def require_open(self) -> None:
        if self.closed:
            raise ConfigurationError("This client is closed. Make a new one.")


class Queues:
    """Where a client's requests wait. Signals belong to one process or event loop, so each has its own."""

    def __init__(self, settings: Settings, new_signal: Callable[[], Signal]) -> None:
        most = min(settings.most_width, _free_files(settings.most_width))
        self.new_signal = new_signal
        self.slots = Gate(new_signal, min(settings.first_width, most), most)
        self.pacing = Gate(new_signal)
        self.pricing = Gate(new_signal)
        self.closing = News(new_signal)
        self.under_way: dict[bytes, SharedRequest] = {}


def _free_files(wanted: int) -> int:
    """How many sockets this process can still open. macOS allows only 256 files by default."""
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if limit != resource.RLIM_INFINITY:
            with suppress(OSError):
                limit -= len(os.listdir("/dev/fd"))
            return max(1, limit - _SPARE_FILES)
    return wanted


class Call:
    """One use of a client's method, which may send many requests. Within `with`, it has a span."""

    def __init__(self, client: ClientState, queues: Queues, method: str) -> None:
        self.client, self.settings, self.queues, self._method = client, client.settings, queues, method
        self.model, self.provider = "", self.settings.provider
        self.usage = Usage()
        self.fatal_error: JevError | None = None
        self.trace: CallTrace | None = None

    def choose_model(self, model: str | None) -> None:
        self.model = self.settings.model_id(model)
        self.provider = self.settings.provider.serving(self.model)

    def __enter__(self) -> Self:
        if tracer := self.settings.tracer:
            self.trace = CallTrace(tracer, self._method, self.provider.name, self.model)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.trace:
            describe(self.trace.span, usage=self.usage, error=kind.__name__ if kind else None)
            self.trace.span.end()

    def add_usage(self, usage: Usage) -> None:
        with COUNTERS_LOCK:
            self.usage = self.usage + usage if self.usage.requests else usage

    def new_emitter(self) -> Callable[..., None]:
        """Emits the events of one request, or of one split, under a number of their own."""
        return partial(emit, self.settings.on_event, call=next(_event_numbers), model=self.model or None)

    def pause(self, seconds: float) -> Flow[None]:
        """Sleep, unless the client is closed meanwhile."""
        seen = self.queues.closing.count
        self.client.require_open()
        yield from self.queues.closing.wait(seen, seconds)
        self.client.require_open()
