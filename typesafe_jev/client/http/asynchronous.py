"""Exchanges on asyncio or trio: through the caller's transport, or over one connection of our own."""

import ssl
from contextlib import suppress
from typing import Any

import anyio
import httpcore

from ...wire.failures import Reply, append_within_limit
from ..flows.steps import Send
from .exchanges import TRANSPORT_ERRORS, exchange_failed, headers_of, request_for
from .library import httpx
from .route import Route

# An upload of this size may outlast the socket's buffer, so the server can reply before its end.
_LARGE_UPLOAD = 2**17


class AsyncExchanges:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def exchange(self, send: Send) -> Reply:
        body = bytearray()
        try:
            with anyio.fail_after(send.seconds):
                response = await self._transport.handle_async_request(request_for(send))
                try:
                    headers = headers_of(response)
                    async for chunk in response.aiter_bytes():
                        append_within_limit(body, chunk)
                finally:
                    if not response.is_closed:
                        with anyio.CancelScope(shield=True):
                            await response.aclose()
        except TRANSPORT_ERRORS as error:
            raise exchange_failed(error) from None
        return Reply(response.status_code, headers, bytes(body))

    async def aclose(self) -> None:
        """The caller's transport is shared, so the client closes it."""


class _Transport(httpx.AsyncHTTPTransport):
    def __init__(self) -> None:
        """httpx's own would load certificates and build the pool that a connection stands in for."""


class AsyncConnection(AsyncExchanges, httpcore.AsyncNetworkBackend):
    def __init__(self, route: Route) -> None:
        self._own_transport = _Transport()
        super().__init__(self._own_transport)
        self._route = route
        self.stream: httpcore.AsyncNetworkStream | None = None
        self.upload_was_cut = False

    async def exchange(self, send: Send) -> Reply:
        try:
            if self.upload_was_cut or not (self.stream and self._route.reusable(self._own_transport._pool)):
                await self.aclose()
                self._own_transport._pool = self._route.open(
                    self, httpcore.AsyncHTTPConnection, httpcore.AsyncConnectionPool
                )
            return await super().exchange(send)
        except BaseException:
            await self.aclose()
            raise

    async def connect_tcp(
        self, host: str, port: int, *_: object, **__: object
    ) -> httpcore.AsyncNetworkStream:
        backend: Any = httpcore.AnyIOBackend()
        return _Stream(await backend.connect_tcp(host, port), self)

    async def aclose(self) -> None:
        stream, self.stream, self.upload_was_cut = self.stream, None, False
        if stream is not None:
            with anyio.CancelScope(shield=True):
                await stream.aclose()


class _Stream(httpcore.AsyncNetworkStream):
    """Holds what is written until the next read, so that a request's head and body leave together."""

    def __init__(self, inner: httpcore.AsyncNetworkStream, connection: AsyncConnection) -> None:
        self._inner, self._connection, self._held = inner, connection, b""
        connection.stream = inner

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held += buffer

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        held, self._held = self._held, b""
        if len(held) >= _LARGE_UPLOAD:
            return await self._read_while_uploading(held, max_bytes)
        with suppress(httpcore.WriteError):  # A server that refuses an upload may still have said why.
            await self._inner.write(held)
        return await self._inner.read(max_bytes)

    async def _read_while_uploading(self, upload: bytes, max_bytes: int) -> bytes:
        """asyncio drops an unread reply when a write fails, and an early 413 makes it fail."""

        async def write() -> None:
            with suppress(httpcore.WriteError, OSError):
                await self._inner.write(upload)
                self._connection.upload_was_cut = False

        self._connection.upload_was_cut = True
        async with anyio.create_task_group() as group:
            group.start_soon(write)
            try:
                data = await self._inner.read(max_bytes)
                if not data.startswith(b"HTTP/1.1 1"):  # After "100 Continue" the upload goes on.
                    group.cancel_scope.cancel()
                return data
            except (httpcore.ReadError, OSError) as error:
                failure = error  # Raised outside, or it would come wrapped in a group.
                group.cancel_scope.cancel()
        raise failure

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        return _Stream(await self._inner.start_tls(ssl_context, server_hostname), self._connection)

    async def aclose(self) -> None:
        await self._inner.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
