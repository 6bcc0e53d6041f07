"""The caller's own httpx transport, in the place of a connection."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anyio
import httpx

from ...wire.failures import Reply, append_within_limit
from ..flows.steps import ExchangeFailed, Send


def _request(send: Send, **extensions: Any) -> httpx.Request:
    extensions["timeout"] = dict.fromkeys(("connect", "read", "write", "pool"), send.seconds)
    return httpx.Request(
        send.method, send.url, headers=send.headers, content=send.body, extensions=extensions
    )


@contextmanager
def _errors() -> Iterator[None]:
    try:
        yield
    except (httpx.RequestError, OSError) as error:
        raise ExchangeFailed(
            error,
            timed_out=isinstance(error, httpx.TimeoutException | TimeoutError),
            unsent=isinstance(error, httpx.ConnectError | httpx.ConnectTimeout),
        ) from None


class GivenTransport:
    """A blocking transport cannot be broken off, so the deadline is checked as the body arrives."""

    def __init__(self, transport: httpx.BaseTransport) -> None:
        self._transport = transport
        self._aborted = threading.Event()
        self._deadline = 0.0

    def arm(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._aborted.clear()

    def exchange(self, send: Send) -> Reply:
        body = bytearray()
        with _errors():
            # `sleep` lets an in-process transport, such as the mock's, wait in a way that `abort` ends.
            response = self._transport.handle_request(_request(send, sleep=self._aborted.wait))
            try:
                for chunk in response.iter_bytes():
                    if time.monotonic() > self._deadline:
                        raise TimeoutError
                    append_within_limit(body, chunk)
            finally:
                response.close()
        return Reply(response.status_code, response.headers, bytes(body))

    def abort(self) -> None:
        self._deadline = 0.0
        self._aborted.set()

    def close(self) -> None:
        """The transport is shared, so the client closes it."""


class GivenAsyncTransport:
    def __init__(self, transport: httpx.AsyncBaseTransport) -> None:
        self._transport = transport

    async def exchange(self, send: Send) -> Reply:
        body = bytearray()
        with _errors(), anyio.fail_after(send.seconds):
            response = await self._transport.handle_async_request(_request(send))
            try:
                async for chunk in response.aiter_bytes():
                    append_within_limit(body, chunk)
            finally:
                if not response.is_closed:
                    with anyio.CancelScope(shield=True):
                        await response.aclose()
        return Reply(response.status_code, response.headers, bytes(body))

    async def aclose(self) -> None:
        """The transport is shared, so the client closes it."""
