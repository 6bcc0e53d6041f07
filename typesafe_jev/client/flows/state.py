"""The state that flows share. It comes in three scopes.

- `ClientState` belongs to a client: its settings, what it has spent, and what it knows of each host.
- `Queues` belongs to one process or event loop that uses the client.
- `Call` belongs to one use of a method, such as one `ask_many`.
"""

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

# Without `max_concurrency`, a host starts with the first number of slots, and grows to the second.
_INITIAL_SLOTS = 64
_MAX_SLOTS = 256
_SPARE_FILES = 32  # For the cache, name lookups, and the caller's own use.
_MOST_REPEATS_KEPT = 10_000
_event_numbers = itertools.count(1)


class HostState:
    """What a client has learned of one host."""

    def __init__(self, settings: HostSettings) -> None:
        self.settings = settings
        self.health = Health()
        self.pacer = Pacer(settings.rate_limit)
        self.latencies = Latencies()
        self.versions: dict[str, str] = {}
        """The version of Jev that last answered for each alias.

        It is recorded only for the first host, and only when there is a fallback to ask for the same version.
        """


class ClientState:
    """What all the calls of one client share, on whichever thread or event loop they run."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.ledger = Ledger(settings.budget)
        self.hedges = HedgeAllowance()
        self.closed = False
        self.encoder = QuestionEncoder()
        self.versions_by_alias_key: dict[bytes, str] = {}
        """The version that last answered this client for each alias, by `CachePlace.alias_key`."""
        self.lasting_stop: Stop | None = None
        """One `Stop` for all the client's calls, if `base.finish_from_cache` has asked for that."""
        self._own_hosts = [HostState(host) for host in settings.hosts]
        self._redirected: tuple[Redirection, list[HostState]] | None = None

    def hosts(self) -> list[HostState]:
        """Return the hosts that the client was made with, unless a test has redirected them."""
        if (redirection := current_redirection()) is None:
            return self._own_hosts
        if self._redirected is None or self._redirected[0] is not redirection:
            new_settings = self.settings.redirected_hosts(redirection)
            hosts = []
            for host, settings in zip(self._own_hosts, new_settings, strict=True):
                # A host that was not redirected keeps what the client has learned of it.
                hosts.append(host if host.settings is settings else HostState(settings))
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
    """The queues in which a client's requests wait.

    A signal works only within one process or event loop, so each of those has its own `Queues`.
    """

    def __init__(self, settings: Settings, new_signal: Callable[[], Signal]) -> None:
        self.new_signal = new_signal
        self.by_host: list[HostQueues] = []
        """The queues of each host, by position. A host that stalls cannot use up another host's slots."""
        sockets = max(1, _free_files() // len(settings.hosts))
        for host in settings.hosts:
            max_slots = min(host.max_concurrency or _MAX_SLOTS, sockets)
            initial_slots = min(host.max_concurrency or _INITIAL_SLOTS, max_slots)
            slots = FairSemaphore(new_signal, initial_slots, max_slots)
            self.by_host.append(HostQueues(FairSemaphore(new_signal), FairSemaphore(new_signal), slots))
        self.changes = Condition(new_signal)
        """Announced when the client closes, and when an attempt at an unavailable host ends."""
        self.under_way: dict[bytes, SharedRequest] = {}
        """The requests that are going through the cache, by cache key. See `caching.py`."""


def _free_files() -> int:
    """Return how many sockets this process can still open. macOS allows only 256 files by default."""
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
    """One use of a client's method, which may send many requests.

    As a context manager, it starts and ends the call's tracing span.
    """

    def __init__(self, client: ClientState, queues: Queues, method: str) -> None:
        self.client = client
        self.settings = client.settings
        self.queues = queues
        self.method = method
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
        """Set the model that the call asks for.

        With `only_that_model`, the call skips any fallback that would answer with another model.
        """
        self._only_that_model = only_that_model
        self.model = self.settings.model_id(model, self.hosts[0].settings)

    @property
    def targets(self) -> list[HostModel]:
        """The hosts that the next request may go to, each with the model to ask it for.

        A fallback is asked for the version that the first host last answered with. So the list is built again
        if an alias moves during a batch.
        """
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
            same_model = fallback.same_model(first, version)
            model = fallback.model_id(fallback.model) if fallback.model else same_model
            if not model:
                continue  # This fallback does not have the version.
            is_same_model = model == same_model
            if is_same_model or not self._only_that_model:
                targets.append(HostModel(host, model, fallback.provider.serving(model), is_same_model))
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
        """Return how many identical requests this call has already made to a mock. For a real host, return 0.

        A recording can hold several answers to one request. Threads reach the mock in no fixed order, so each
        request says which of those answers is its own. Call this method in the items' order.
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
        """Return False if nothing would see an attempt's events or span, so that they need not be made."""
        return bool(self.settings.on_event or self.trace or logger.isEnabledFor(logging.DEBUG))

    def new_emitter(self) -> Callable[..., None]:
        """Return a function that emits the events of one request, or one split, under a new number."""
        return partial(emit, self.settings.on_event, call=next(_event_numbers), model=self.model or None)

    def wait_for_requests(self, changes: Condition, seen: int, *, may_give_up: bool) -> Flow[JevError | None]:
        """Wait until one of the call's requests announces a change, and return None.

        If the call has gone too long without an answer, return the error to give its unfinished requests. The
        caller then stops waiting for them, and the driver cancels them when the call ends.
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
