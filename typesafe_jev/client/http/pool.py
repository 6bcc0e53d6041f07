"""The connections of one process or event loop."""

from collections import defaultdict
from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from ...support.locks import IMPORT_LOCK
from ...wire.failures import Reply
from ..flows.steps import Send
from ..hosts import HostSettings
from ..settings import Settings

Connection = TypeVar("Connection")


class BlockingExchanger(Protocol):
    def arm(self, seconds: float) -> None:
        """Set the time for the next exchange. From here on, `abort` ends it."""

    def exchange(self, send: Send) -> Reply: ...

    def abort(self) -> None:
        """From another thread: end the exchange now."""

    def close(self) -> None: ...


class AsyncExchanger(Protocol):
    async def exchange(self, send: Send) -> Reply: ...
    async def aclose(self) -> None: ...


class ConnectionPool(Generic[Connection]):
    """Keeps a stack of idle connections for each host.

    The connection that was used last goes out first, since it is the most likely to be still open. The pool
    needs no limit of its own, because a host's slots bound the requests under way. `new_connection` is told
    whether the host has a transport of the user's.
    """

    def __init__(self, new_connection: Callable[[bool], Connection]) -> None:
        self.opened: list[Connection] = []
        self._idle: defaultdict[tuple[int, bool], list[Connection]] = defaultdict(list)
        self._new_connection = new_connection

    def prepare(self, settings: Settings) -> None:
        """Import the HTTP libraries now, so that the import does not eat into the first request's time."""
        if settings.cache is None:  # With a cache, nothing may ever be sent.
            first = settings.hosts[0]
            self.give_back(first, self.take(first))

    def take(self, host: HostSettings) -> Connection:
        try:
            return self._stack(host).pop()
        except IndexError:
            pass
        with IMPORT_LOCK:  # The first one imports the HTTP libraries.
            connection = self._new_connection(host.transport is not None)
        self.opened.append(connection)
        return connection

    def give_back(self, host: HostSettings, connection: Connection) -> None:
        self._stack(host).append(connection)

    def _stack(self, host: HostSettings) -> list[Connection]:
        # The key is the host's position and not the host. Each test that redirects a client makes new hosts,
        # whose connections would otherwise pile up.
        return self._idle[host.position, host.transport is None]
