"""The connections of one process or event loop, and the queues for them."""

import os
from collections.abc import Callable
from typing import Generic, TypeVar

from ..admission.gate import Gate
from ..settings import Settings
from .steps import Signal

Connection = TypeVar("Connection")


class ConnectionPool(Generic[Connection]):
    """Connections are a stack: the last one returned, and so the warmest, goes out first."""

    def __init__(
        self, settings: Settings, new_connection: Callable[[], Connection], new_signal: Callable[[], Signal]
    ) -> None:
        self.pid = os.getpid()
        self.slots = Gate(new_signal, settings.first_width, settings.most_width)
        self.pacing_queue = Gate(new_signal)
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
