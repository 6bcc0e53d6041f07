"""One connection on asyncio or trio."""

import ssl
from typing import Any

import anyio
import httpcore

from ...wire.failures import Reply, append_within_limit
from ..flows.steps import Send
from .route import SMALL_WRITE, Route, core_errors, core_reply, core_request


class AsyncConnection(httpcore.AsyncNetworkBackend):
    def __init__(self, route: Route) -> None:
        self._route = route
        self._core: Any = None
        self.stream: httpcore.AsyncNetworkStream | None = None

    async def exchange(self, send: Send) -> Reply:
        body = bytearray()
        try:
            if not self._route.reusable(self._core):
                await self.aclose()
                self._core = self._route.open(
                    self, httpcore.AsyncHTTPConnection, httpcore.AsyncConnectionPool
                )
            with core_errors(), anyio.fail_after(send.seconds):
                response = await self._core.handle_async_request(core_request(send))
                async for chunk in response.stream:
                    append_within_limit(body, chunk)
                await response.aclose()
        except BaseException:
            await self.aclose()
            raise
        return core_reply(response, body)

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        backend: Any = httpcore.AnyIOBackend()
        return _Stream(await backend.connect_tcp(host, port), self)

    async def aclose(self) -> None:
        stream, self._core, self.stream = self.stream, None, None
        if stream is not None:
            with anyio.CancelScope(shield=True):
                await stream.aclose()


class _Stream(httpcore.AsyncNetworkStream):
    def __init__(self, inner: httpcore.AsyncNetworkStream, connection: AsyncConnection) -> None:
        self._inner, self._connection, self._held = inner, connection, b""
        connection.stream = inner

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._held += buffer
        if len(self._held) >= SMALL_WRITE:
            await self._flush()

    async def _flush(self) -> None:
        held, self._held = self._held, b""
        await self._inner.write(held)

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        await self._flush()
        return await self._inner.read(max_bytes)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        return _Stream(await self._inner.start_tls(ssl_context, server_hostname), self._connection)

    async def aclose(self) -> None:
        await self._inner.aclose()

    def get_extra_info(self, info: str) -> Any:
        return self._inner.get_extra_info(info)
