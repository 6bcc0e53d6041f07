"""One thread that waits on several listening sockets at once. Sockets can be added while it runs."""

import selectors
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_POLL_SECONDS = 0.02  # The thread notices this soon that a socket was added, or that it should stop.


class Acceptor:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._stopped = threading.Event()

    def add(self, listener: socket.socket, handle: Callable[[socket.socket], None]) -> None:
        """Call `handle` with each connection, on a thread of its own."""

        def accept() -> None:
            connection, _ = listener.accept()
            threading.Thread(target=handle, args=[connection], daemon=True).start()

        self.watch(listener, accept)

    def watch(self, source: socket.socket, read: Callable[[], None]) -> None:
        """Call `read` whenever the socket is readable. The socket is closed when the acceptor stops."""
        if self._stopped.is_set():
            source.close()
            return
        source.setblocking(False)
        self._selector.register(source, selectors.EVENT_READ, read)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="jev-mock proxy", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopped.set()
            thread.join()
            for key in list(self._selector.get_map().values()):
                assert isinstance(key.fileobj, socket.socket)
                key.fileobj.close()
            self._selector.close()

    def _run(self) -> None:
        while not self._stopped.is_set():
            with suppress(OSError):  # A client may hang up before it is accepted.
                for key, _ in self._selector.select(_POLL_SECONDS):
                    read = key.data
                    read()
