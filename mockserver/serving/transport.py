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
    """The delivery of one reply, written once for both sync and async clients.

    The generators here do no waiting. They yield a number for each pause, in seconds, and bytes for each part
    of the body. The caller then sleeps in its own way.
    """

    def __init__(self, request: httpx.Request, reply: Outgoing) -> None:
        self._reply = reply
        self._read_timeout = request.extensions.get("timeout", {}).get("read") or math.inf
        # The SDK's blocking client passes a sleep function of its own, which it can interrupt.
        self.sleep = request.extensions.get("sleep", time.sleep)

    def _pause(self, seconds: float) -> Iterator[float]:
        if seconds:
            yield min(seconds, self._read_timeout)
        if seconds > self._read_timeout:
            raise httpx.ReadTimeout("The mock is stalling.")

    def pauses_before_head(self) -> Iterator[float]:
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
        chunks = reply.drip_chunks() if reply.delivery == "drip" else [reply.body]
        for chunk in chunks:
            yield chunk
            yield from self._pause(reply.drip_seconds)

    def __iter__(self) -> Iterator[bytes]:
        for step in self._body():
            if isinstance(step, bytes):
                yield step
            else:
                self.sleep(step)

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
    headers = dict(request.headers.items())
    return Incoming(request.method, url.path, headers, body, url.query.decode("latin-1"))


class MockTransport(httpx.BaseTransport, httpx.AsyncBaseTransport):
    def __init__(self, core: Callable[[], Core]) -> None:
        """`core` is called for each request, because pytest swaps the mock between tests."""
        self._get_core = core

    def jev_cache_scope(self) -> str:
        """The name under which a client's cache keeps this mock's answers. The SDK's client calls this."""
        return self._get_core().cache_scope()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        reply = dispatch(self._get_core(), _incoming(request, request.read()))
        delivery = _Delivery(request, reply)
        for seconds in delivery.pauses_before_head():
            delivery.sleep(seconds)
        return delivery.response()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        # A real socket would let other tasks run here. Without that, a loop of calls could not be cancelled.
        await anyio.lowlevel.checkpoint()
        core = self._get_core()
        incoming = _incoming(request, await request.aread())
        if may_be_slow(core, incoming):
            reply = await dispatch_on_thread(core, incoming)
        else:
            reply = dispatch(core, incoming)
        delivery = _Delivery(request, reply)
        for seconds in delivery.pauses_before_head():
            await anyio.sleep(seconds)
        return delivery.response()
