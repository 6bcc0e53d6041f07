"""Exchanges on asyncio or trio: through the caller's transport, or over one connection of our own."""

import ssl
from contextlib import suppress
from typing import Any

import anyio
import httpcore
import httpx
import sniffio

from ...wire.failures import Reply, append_within_limit
from ..flows.steps import Send
from .asyncio_stream import AsyncioStream
from .exchanges import TRANSPORT_ERRORS, exchange_failed, headers_of, request_for
from .route import Route, route_to
from .writes import HeldWrites


class AsyncExchanges:
    async def exchange(self, send: Send) -> Reply:
        return await self.exchange_through(send.host.transport, send)

    async def exchange_through(self, transport: httpx.AsyncBaseTransport, send: Send) -> Reply:
        body = bytearray()
        try:
            with anyio.fail_after(send.seconds):
                response = await transport.handle_async_request(request_for(send))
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
        """Skip httpx's constructor, which loads certificates and builds the pool that we replace."""


class AsyncConnection(AsyncExchanges, httpcore.AsyncNetworkBackend):
    """One connection of our own. It is also httpcore's network backend, which gives it hold of the socket."""

    def __init__(self) -> None:
        self._transport = _Transport()
        self._closed = False
        self._route: Route | None = None
        self.stream: httpcore.AsyncNetworkStream | None = None

    async def exchange(self, send: Send) -> Reply:
        try:
            route = route_to(send.host)
            if not (self.stream and route is self._route and route.reusable(self._transport._pool)):
                await self._drop_stream()
                self._transport._pool = route.open(
                    self, httpcore.AsyncHTTPConnection, httpcore.AsyncConnectionPool
                )
                self._route = route
            return await self.exchange_through(self._transport, send)
        except BaseException:
            await self._drop_stream()
            raise

    async def connect_tcp(
        self, host: str, port: int, *_: object, **__: object
    ) -> httpcore.AsyncNetworkStream:
        if sniffio.current_async_library() == "asyncio":
            stream = _Stream(await AsyncioStream.connect(host, port), self)
        else:
            backend: Any = httpcore.AnyIOBackend()
            stream = _Stream(await backend.connect_tcp(host, port), self)
        if self._closed:
            raise httpcore.ConnectError("The client was closed meanwhile.")
        return stream

    async def aclose(self) -> None:
        self._closed = True
        await self._drop_stream()

    async def _drop_stream(self) -> None:
        stream = self.stream
        self.stream = None
        if stream is not None:
            with anyio.CancelScope(shield=True):
                await stream.aclose()


class _Stream(httpcore.AsyncNetworkStream):
    """A socket that holds back its writes until the first read."""

    def __init__(self, inner: httpcore.AsyncNetworkStream, connection: AsyncConnection) -> None:
        self._inner = inner
        self._connection = connection
        self._held = HeldWrites()
        connection.stream = inner

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held.add(buffer)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        with suppress(httpcore.WriteError):  # A server that refuses an upload may still have said why.
            await self._write_held()
        return await self._inner.read(max_bytes)

    async def _write_held(self) -> None:
        """Send the held writes. They contain the key, so they are kept out of the variables of `read`.

        A cancellation usually strikes in `read`, and an error tracker would record that frame.
        """
        for piece in self._held.take():
            await self._inner.write(piece)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        return _Stream(await self._inner.start_tls(ssl_context, server_hostname), self._connection)

    async def aclose(self) -> None:
        await self._inner.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
