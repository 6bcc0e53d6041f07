"""A socket on asyncio, with the interface that httpcore expects.

httpcore's own socket goes through anyio, which reads only while someone is waiting for data. When a write
fails, asyncio drops whatever is unread. So a 413 that came before the end of an upload would be lost. This
socket reads all the time. It also never waits for a write, which saves CPU.

It has no timeouts, because the caller cancels the whole exchange.
"""

import asyncio
import select
import socket
import ssl
from collections import deque
from contextlib import suppress
from typing import Any, Self

import anyio
import httpcore

_MOST_UNREAD_CHUNKS = 8
_SECONDS_FOR_ONE_FAMILY = 3.0


class AsyncioStream(asyncio.Protocol, httpcore.AsyncNetworkStream):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unread: deque[bytes] = deque()
        self._paused = self._ended = False
        self._error: Exception | None = None
        self._read_waiter: asyncio.Future[None] | None = None

    @classmethod
    async def connect(cls, host: str, port: int) -> Self:
        """Connect to a host. If that takes too long, try IPv4 alone, and then any address with no limit.

        Some networks silently drop IPv6. asyncio can race the two families itself, but that can leak sockets.
        """
        try:
            with suppress(TimeoutError):
                return await cls._connect(host, port, socket.AF_UNSPEC, _SECONDS_FOR_ONE_FAMILY)
            with suppress(OSError):
                return await cls._connect(host, port, socket.AF_INET, _SECONDS_FOR_ONE_FAMILY)
            return await cls._connect(host, port, socket.AF_UNSPEC, None)
        except OSError as error:
            raise httpcore.ConnectError(error) from error

    @classmethod
    async def _connect(cls, host: str, port: int, family: int, seconds: float | None) -> Self:
        stream = cls()
        with anyio.fail_after(seconds):
            stream._transport, _ = await stream._loop.create_connection(
                lambda: stream, host, port, family=family
            )
        return stream

    def data_received(self, data: bytes) -> None:
        self._unread.append(data)
        if len(self._unread) > _MOST_UNREAD_CHUNKS and not self._paused:
            self._paused = True
            self._transport.pause_reading()
        self._wake()

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended = True
        self._error = exc
        self._wake()

    def _wake(self) -> None:
        if self._read_waiter and not self._read_waiter.done():
            self._read_waiter.set_result(None)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not (self._unread or self._ended):
            if self._paused:
                self._paused = False
                self._transport.resume_reading()
            self._read_waiter = self._loop.create_future()
            await self._read_waiter
        if self._error and not self._unread:
            raise httpcore.ReadError(self._error) from self._error
        data = self._unread.popleft() if self._unread else b""
        if len(data) > max_bytes:
            self._unread.appendleft(data[max_bytes:])
        return data[:max_bytes]

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if not self._transport.is_closing():
            self._transport.write(buffer)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> Self:
        try:
            secure = await self._loop.start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
            if secure is None:
                raise ConnectionResetError
        except OSError as error:
            raise httpcore.ConnectError(error) from error
        self._transport = secure
        return self

    async def aclose(self) -> None:
        if not self._transport.is_closing():
            self._transport.abort()
        self.connection_lost(None)
        await asyncio.sleep(0)  # The loop closes the socket on its next turn.

    def get_extra_info(self, info: str) -> Any:
        if info == "is_readable":  # This is how httpcore asks whether an idle connection has gone bad.
            return self._is_stale()
        return self._transport.get_extra_info(info)

    def _is_stale(self) -> bool:
        if self._unread or self._transport.is_closing() or self._transport.get_write_buffer_size():
            return True
        if not hasattr(select, "poll"):
            return False
        # The server may have hung up while the loop was not running.
        poll = select.poll()
        poll.register(self._transport.get_extra_info("socket").fileno(), select.POLLIN)
        return bool(poll.poll(0))
