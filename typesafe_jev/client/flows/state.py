"""What flows share: with the whole client, within one process or event loop, and within one call."""

import itertools
import logging
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ...answers import Response, Usage
from ...errors import ConfigurationError, JevError
from ...support.locks import COUNTERS_LOCK, IMPORT_LOCK
from ...wire.model_names import version_named_in
from ...wire.providers import Provider
from ...wire.request import QuestionEncoder
from .. import clock
from ..admission.health import Health
from ..admission.latency import HedgeAllowance, Latencies
from ..admission.ledger import Ledger
from ..admission.pacing import Pacer
from ..admission.semaphore import FairSemaphore, Signal
from ..admission.stopping import Stop
from ..events import emit, logger
from ..hosts import HostSettings
from ..redirection import Redirection, current_redirection
from ..settings import Settings
from ..tracing import CallTrace
from .steps import Flow
from .waiting import Condition

if TYPE_CHECKING:
    from .caching import SharedRequest

_FIRST_WIDTH, _MOST_WIDTH = 64, 256
_SPARE_FILES = 32  # For the cache, name lookups, and the caller's own use.
_MOST_REPEATS_KEPT = 10_000
_event_numbers = itertools.count(1)


class HostState:
    """What a client has learned of one host."""

    def __init__(self, settings: HostSettings) -> None:
        self.settings = settings
        self.health, self.pacer, self.latencies = Health(), Pacer(settings.rate_limit), Latencies()
        self.versions: dict[str, str] = {}
        """The version of Jev that last answered for each alias. Only a first host with a fallback has any."""


class ClientState:
    """One for each client, on whichever thread or event loop its calls run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ledger = Ledger(settings.budget)
        self.hedges = HedgeAllowance()
        self.closed = False
        self.encoder = QuestionEncoder()
        self.versions_by_alias_key: dict[bytes, str] = {}
        """The version that each alias in the cache last answered this client with."""
        self.lasting_stop: Stop | None = None
        """Set by `BaseClient._finish_from_cache`, and then shared by all calls."""
        self._own_hosts = [HostState(host) for host in settings.hosts]
        self._redirected: tuple[Redirection, list[HostState]] | None = None

    def hosts(self) -> list[HostState]:
        """The hosts that the client was made with, unless a test has redirected them."""
        if (redirection := current_redirection()) is None:
            return self._own_hosts
        if self._redirected is None or self._redirected[0] is not redirection:
            pairs = zip(self._own_hosts, self.settings.redirected_hosts(redirection), strict=True)
            hosts = [own if own.settings is moved else HostState(moved) for own, moved in pairs]
            self._redirected = redirection, hosts
        return self._redirected[1]

    def require_open(self) -> None:
        if self.closed:
            raise ConfigurationError("This client is closed. Make a new one.")


class HostQueues(NamedTuple):
    """The queues in front of one host, in the order in which a request passes them."""

    pricing: FairSemaphore
    pacing: FairSemaphore
    slots: FairSemaphore


class Queues:
    """Where a client's requests wait. Signals belong to one process or event loop, so each has its own."""

    def __init__(self, settings: Settings, new_signal: Callable[[], Signal]) -> None:
        self.new_signal = new_signal
        self.by_host: list[HostQueues] = []
        """By position. Each host has its own slots, so that one which stalls does not block the others."""
        sockets = max(1, _free_files() // len(settings.hosts))
        for host in settings.hosts:
            most = min(host.width or _MOST_WIDTH, sockets)
            slots = FairSemaphore(new_signal, min(host.width or _FIRST_WIDTH, most), most)
            self.by_host.append(HostQueues(FairSemaphore(new_signal), FairSemaphore(new_signal), slots))
        self.changes = Condition(new_signal)
        """Announced when the client closes, and when an attempt at an unavailable host ends."""
        self.under_way: dict[bytes, SharedRequest] = {}


def _free_files() -> int:
    """How many sockets this process can still open. macOS allows only 256 files by default."""
    if sys.platform != "win32":
        with IMPORT_LOCK:
            import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if limit != resource.RLIM_INFINITY:
            with suppress(OSError):
                limit -= len(os.listdir("/dev/fd"))
            return limit - _SPARE_FILES
    return sys.maxsize


class HostModel(NamedTuple):
    """A host, and the model that a call asks it for."""

    host: HostState
    model: str
    provider: Provider
    is_same_model: bool = True
    """False for a fallback whose `Host` names another model than the call's."""


class Call:
    """One use of a client's method, which may send many requests. Within `with`, it has a span."""

    def __init__(self, client: ClientState, queues: Queues, method: str) -> None:
        self.client, self.settings, self.queues, self.method = client, client.settings, queues, method
        self.hosts = client.hosts()
        self.model = ""
        self._only_that_model = False
        self._targets: list[HostModel] = []
        self._targets_version: str | None = None
        self.usage = Usage()
        is_one_request = method in ("ask", "models")
        self.stop = client.lasting_stop or Stop(None if is_one_request else self.settings.retry.give_up_after)
        self.trace: CallTrace | None = None
        self._repeats: dict[int, int] = {}

    def choose_model(self, model: str | None, *, only_that_model: bool = False) -> None:
        """`only_that_model` skips a fallback that names another model, whose answer would be of no use."""
        self._only_that_model = only_that_model
        self.model = self.settings.model_id(model, self.hosts[0].settings)

    @property
    def targets(self) -> list[HostModel]:
        """The hosts that the next request may go to. They follow an alias that moves during a batch."""
        version = self.hosts[0].versions.get(self.model, self.model)
        if version != self._targets_version:
            self._targets = self._targets_for(version)
            self._targets_version = version
        return self._targets

    def _targets_for(self, version: str) -> list[HostModel]:
        """The first host, and each fallback that has `version` or names a model of its own."""
        first = self.hosts[0].settings
        targets = [HostModel(self.hosts[0], self.model, first.provider.serving(self.model))]
        for host in self.hosts[1:]:
            fallback = host.settings
            same = fallback.same_model(first, version)
            asked = fallback.model_id(fallback.model) if fallback.model else same
            if asked and (asked == same or not self._only_that_model):
                targets.append(HostModel(host, asked, fallback.provider.serving(asked), asked == same))
        return targets

    def note_version(self, response: Response[Any]) -> None:
        """If this call's model is an alias, learn from the first host's answer which version it means."""
        first = self.hosts[0]
        name = first.settings.provider.service_name(self.model)
        is_alias = name is not None and version_named_in(name) is None
        if is_alias and (version := version_named_in(response.model)):
            first.versions[self.model] = version

    def __enter__(self) -> Self:
        if tracer := self.settings.tracer:
            self.trace = CallTrace(tracer, self.method, self.hosts[0].settings.provider.name, self.model)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if self.trace:
            self.trace.end(self.usage, kind.__name__ if kind else None)

    def count_repeat(self, members: list[bytes]) -> int:
        """How many equal requests this call has made before, if it asks a mock. Call it in the items' order.

        Threads reach the mock in no fixed order, so a replay needs this to give each item its own reading.
        """
        if not self.hosts[0].settings.is_mock:
            return 0
        if len(self._repeats) >= _MOST_REPEATS_KEPT:
            self._repeats.clear()
        key = hash(tuple(members))
        self._repeats[key] = self._repeats.get(key, -1) + 1
        return self._repeats[key]

    def add_usage(self, usage: Usage) -> None:
        with COUNTERS_LOCK:
            self.usage = self.usage + usage if self.usage.requests else usage

    def is_observed(self) -> bool:
        """False if nothing would see an attempt's events or span, which are then not made."""
        return bool(self.settings.on_event or self.trace or logger.isEnabledFor(logging.DEBUG))

    def new_emitter(self) -> Callable[..., None]:
        """Emits the events of one request, or of one split, under a number of their own."""
        return partial(emit, self.settings.on_event, call=next(_event_numbers), model=self.model or None)

    def wait_for_requests(self, changes: Condition, seen: int, *, may_give_up: bool) -> Flow[JevError | None]:
        """Wait for the call's requests. If it is time to give up on them, return the error to give them.

        Requests that stall are then not waited for. Leaving the driver breaks them off.
        """
        seconds = self.stop.seconds_left(clock.now()) if may_give_up else math.inf
        if seconds <= 0:
            return self.stop.give_up()
        yield from changes.wait(seen, seconds)
        return None

    def pause(self, seconds: float, seen: int) -> Flow[None]:
        """Sleep, unless something has changed since `queues.changes.count` was `seen`."""
        self.client.require_open()
        yield from self.queues.changes.wait(seen, seconds)
        self.client.require_open()
