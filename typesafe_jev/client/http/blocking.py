"""One blocking connection, with a deadline for the whole exchange and a way to break it off."""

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
    def __init__(self) -> None:
        super().__init__()
        self._transport = _Transport()
        self._route: Route | None = None
        self._ended_cleanly = False
        self.stream: httpcore.NetworkStream | None = None

    def exchange(self, send: Send) -> Reply:
        # Ctrl-C can strike anywhere, cleanup included, so only an exchange known to be whole allows reuse.
        reusable, self._ended_cleanly = self._ended_cleanly, False
        try:
            route = route_to(send.host)
            if not (reusable and route is self._route and route.reusable(self._transport._pool)):
                self.close()
                self._transport._pool = route.open(self, httpcore.HTTPConnection, httpcore.ConnectionPool)
                self._route = route
            reply = self._through(self._transport, send)
        except BaseException:
            self.close()
            raise
        self._ended_cleanly = self.stream is not None
        return reply

    def connect_tcp(self, host: str, port: int, *_: object, **__: object) -> httpcore.NetworkStream:
        seconds = min(self.remaining(), _LONGEST_CONNECT)
        return _Stream(httpcore.SyncBackend().connect_tcp(host, port, seconds), self)

    def remaining(self) -> float:
        if (remaining := self._deadline - clock.now()) <= 0:
            raise httpcore.ReadTimeout
        return remaining

    def abort(self) -> None:
        super().abort()
        if (stream := self.stream) is not None:
            with suppress(OSError):
                socket.socket.shutdown(stream.get_extra_info("socket"), socket.SHUT_RDWR)

    def close(self) -> None:
        stream, self.stream, self._ended_cleanly = self.stream, None, False
        if stream is not None:
            stream.close()


class _Stream(httpcore.NetworkStream):
    def __init__(self, inner: httpcore.NetworkStream, connection: BlockingConnection) -> None:
        self._inner, self._connection, self._held = inner, connection, HeldWrites()
        connection.stream = inner

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held.add(buffer)

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with suppress(httpcore.WriteError):  # A server that refuses an upload may still have said why.
            self._write_held()
        return self._inner.read(max_bytes, self._connection.remaining())

    def _write_held(self) -> None:
        """This is not part of `read`, so that no variable there holds the key if Ctrl-C strikes."""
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
