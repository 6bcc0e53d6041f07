"""The connections of one process or event loop."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from ...wire.failures import Reply
from ..flows.steps import Send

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
    """A stack: the last connection returned, and so the warmest, goes out first. The gate bounds its size."""

    def __init__(self, new_connection: Callable[[], Connection]) -> None:
        self.opened: list[Connection] = []
        self._idle: list[Connection] = []
        self._new_connection = new_connection

    def take(self) -> Connection:
        try:
            return self._idle.pop()
        except IndexError:
            pass
        connection = self._new_connection()
        self.opened.append(connection)
        return connection

    def give_back(self, connection: Connection) -> None:
        self._idle.append(connection)
