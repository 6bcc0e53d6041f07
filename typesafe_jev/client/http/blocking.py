"""One blocking connection. It has a deadline for the whole exchange, and another thread can abort it."""

import socket
import ssl
from contextlib import suppress
from typing import Any

import httpcore
import httpx

from ...wire.failures import Reply
from .. import clock
from ..flows.steps import Send
from .exchanges import BlockingExchanges
from .route import Route, route_to
from .writes import HeldWrites

_LONGEST_CONNECT = 10.0  # Connecting cannot be interrupted, so this bounds the wait after Ctrl-C.
_BYTES_AT_ONCE = 2**18  # The deadline is checked between writes.


class _Transport(httpx.HTTPTransport):
    def __init__(self) -> None:
        """Skip httpx's constructor, which loads certificates and builds the pool that we replace."""


class BlockingConnection(BlockingExchanges, httpcore.NetworkBackend):
    """One connection of our own. It is also httpcore's network backend, which gives it hold of the socket."""

    def __init__(self) -> None:
        super().__init__()
        self._transport = _Transport()
        self._route: Route | None = None
        self._ended_cleanly = False
        self.stream: httpcore.NetworkStream | None = None

    def exchange(self, send: Send) -> Reply:
        # Ctrl-C can strike anywhere, even in the cleanup below. So the socket is reused only if the last
        # exchange reached its final line.
        reusable = self._ended_cleanly
        self._ended_cleanly = False
        try:
            route = route_to(send.host)
            if not (reusable and route is self._route and route.reusable(self._transport._pool)):
                self.close()
                self._transport._pool = route.open(self, httpcore.HTTPConnection, httpcore.ConnectionPool)
                self._route = route
            reply = self.exchange_through(self._transport, send)
        except BaseException:
            self.close()
            raise
        self._ended_cleanly = self.stream is not None
        return reply

    def connect_tcp(self, host: str, port: int, *_: object, **__: object) -> httpcore.NetworkStream:
        seconds = min(self.remaining(), _LONGEST_CONNECT)
        return _Stream(httpcore.SyncBackend().connect_tcp(host, port, seconds), self)

    def remaining(self) -> float:
        if (remaining := self.deadline - clock.now()) <= 0:
            raise httpcore.ReadTimeout
        return remaining

    def abort(self) -> None:
        super().abort()
        if (stream := self.stream) is not None:
            with suppress(OSError):
                # A TLS socket's own `shutdown` would change its state under the thread that is reading it.
                socket.socket.shutdown(stream.get_extra_info("socket"), socket.SHUT_RDWR)

    def close(self) -> None:
        stream = self.stream
        self.stream = None
        self._ended_cleanly = False
        if stream is not None:
            stream.close()


class _Stream(httpcore.NetworkStream):
    """A socket that holds back its writes until the first read, and keeps to its connection's deadline."""

    def __init__(self, inner: httpcore.NetworkStream, connection: BlockingConnection) -> None:
        self._inner = inner
        self._connection = connection
        self._held = HeldWrites()
        connection.stream = inner

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held.add(buffer)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with suppress(httpcore.WriteError):  # A server that refuses an upload may still have said why.
            self._write_held()
        return self._inner.read(max_bytes, self._connection.remaining())

    def _write_held(self) -> None:
        """Send the held writes. They contain the key, so they are kept out of the variables of `read`.

        Ctrl-C usually strikes in `read`, and an error tracker would record that frame.
        """
        for piece in self._held.take():
            for start in range(0, len(piece), _BYTES_AT_ONCE):
                self._inner.write(piece[start : start + _BYTES_AT_ONCE], self._connection.remaining())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        seconds = min(self._connection.remaining(), _LONGEST_CONNECT)
        return _Stream(self._inner.start_tls(ssl_context, server_hostname, seconds), self._connection)

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
