"""One blocking connection, with a deadline for the whole exchange and a way to break it off."""

import socket
import ssl
import time
from contextlib import suppress
from typing import Any

import httpcore

from ...wire.failures import Reply, append_within_limit
from ..flows.steps import Send
from .route import SMALL_WRITE, Route, core_errors, core_reply, core_request

_LONGEST_CONNECT = 10.0  # Connecting cannot be interrupted, so this bounds the wait after Ctrl-C.


class BlockingConnection(httpcore.NetworkBackend):
    def __init__(self, route: Route) -> None:
        self._route = route
        self._core: Any = None
        self._deadline = 0.0
        self.stream: httpcore.NetworkStream | None = None

    def arm(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def exchange(self, send: Send) -> Reply:
        if not self._route.reusable(self._core):
            self.close()
            self._core = self._route.open(self, httpcore.HTTPConnection, httpcore.ConnectionPool)
        body = bytearray()
        with core_errors():
            response = self._core.handle_request(core_request(send))
            try:
                for chunk in response.stream:
                    append_within_limit(body, chunk)
            finally:
                response.close()
        return core_reply(response, body)

    def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.NetworkStream:
        return _Stream(
            httpcore.SyncBackend().connect_tcp(host, port, min(self.remaining(), _LONGEST_CONNECT)), self
        )

    def remaining(self) -> float:
        if (remaining := self._deadline - time.monotonic()) <= 0:
            raise httpcore.ReadTimeout
        return remaining

    def abort(self) -> None:
        """From another thread: end the exchange now."""
        self._deadline = 0.0
        if self.stream is not None:
            with suppress(OSError):
                socket.socket.shutdown(self.stream.get_extra_info("socket"), socket.SHUT_RDWR)

    def close(self) -> None:
        if self.stream is not None:
            self.stream.close()
        self._core = self.stream = None


class _Stream(httpcore.NetworkStream):
    def __init__(self, inner: httpcore.NetworkStream, connection: BlockingConnection) -> None:
        self._inner, self._connection, self._held = inner, connection, b""
        connection.stream = inner

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held += buffer
        if len(self._held) >= SMALL_WRITE:
            self._flush()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        for start in range(0, len(held), 4 * SMALL_WRITE):
            self._inner.write(held[start : start + 4 * SMALL_WRITE], self._connection.remaining())

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        self._flush()
        return self._inner.read(max_bytes, self._connection.remaining())

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        seconds = min(self._connection.remaining(), _LONGEST_CONNECT)
        return _Stream(self._inner.start_tls(ssl_context, server_hostname, seconds), self._connection)

    def close(self) -> None:
        self._inner.close()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
