"""The mock as an httpx transport, with no sockets. Faults raise what a real connection would."""

import math
import time
from collections.abc import AsyncIterator, Callable, Iterator

import anyio
import anyio.lowlevel
import httpx

from ..core import Core
from ..service.messages import Incoming, Outgoing
from .dispatch import dispatch, may_be_slow
from .threads import dispatch_on_thread


class _Delivery(httpx.SyncByteStream, httpx.AsyncByteStream):
    """One reply as pauses, bytes and errors, which the sync and the async side each play out."""

    def __init__(self, request: httpx.Request, reply: Outgoing) -> None:
        self._reply = reply
        self._patience = request.extensions.get("timeout", {}).get("read") or math.inf
        self._sleep = request.extensions.get("sleep", time.sleep)

    def _pause(self, seconds: float) -> Iterator[float]:
        if seconds:
            yield min(seconds, self._patience)
        if seconds > self._patience:
            raise httpx.ReadTimeout("The mock is stalling.")

    def head(self) -> Iterator[float]:
        if self._reply.delivery == "refuse":
            raise httpx.ConnectError("Connection refused by the mock.")
        yield from self._pause(self._reply.delay)
        if self._reply.delivery == "reset":
            raise httpx.ReadError("Connection reset by the mock.")

    def _body(self) -> Iterator[float | bytes]:
        reply = self._reply
        if reply.delivery == "cut":
            yield reply.body[: len(reply.body) // 2]
            raise httpx.RemoteProtocolError("The mock closed the connection in the middle of the body.")
        for chunk in reply.drops() if reply.delivery == "drip" else [reply.body]:
            yield chunk
            yield from self._pause(reply.drip_seconds)

    def __iter__(self) -> Iterator[bytes]:
        for step in self._body():
            if isinstance(step, bytes):
                yield step
            else:
                self._sleep(step)

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for step in self._body():
            if isinstance(step, bytes):
                yield step
            else:
                await anyio.sleep(step)

    def response(self) -> httpx.Response:
        return httpx.Response(self._reply.status, headers=self._reply.headers, stream=self)


def _incoming(request: httpx.Request, body: bytes) -> Incoming:
    url = request.url
    return Incoming(
        request.method, url.path, dict(request.headers.items()), body, url.query.decode("latin-1")
    )


class MockTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, core: Callable[[], Core]) -> None:
        """`core` is called for each request, because pytest swaps the mock between tests."""
        self._core = core

    def jev_cache_scope(self) -> str:
        """What a client's cache files this mock's answers under."""
        return self._core().cache_scope()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        delivery = _Delivery(request, dispatch(self._core(), _incoming(request, request.read())))
        for seconds in delivery.head():
            delivery._sleep(seconds)
        return delivery.response()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        await anyio.lowlevel.checkpoint()  # As a socket would, so that a loop of calls can be cancelled.
        core, incoming = self._core(), _incoming(request, await request.aread())
        if may_be_slow(core, incoming):
            reply = await dispatch_on_thread(core, incoming)
        else:
            reply = dispatch(core, incoming)
        delivery = _Delivery(request, reply)
        for seconds in delivery.head():
            await anyio.sleep(seconds)
        return delivery.response()
