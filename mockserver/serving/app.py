"""The mock as a FastAPI application.

For each request, it reads the body up to the size limit, and asks the core for a reply. It then delivers the
reply in the way that the reply itself says: whole, late, slowly, or not at all.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from fastapi import FastAPI
from starlette.types import Receive, Scope, Send

from typesafe_jev.limits import MAX_BODY_BYTES

from ..core import Core
from ..service.body import declared_too_large
from ..service.messages import Incoming, Outgoing
from .dispatch import dispatch, may_be_slow
from .threads import dispatch_on_thread

_INLINE_BYTES = 16_384  # Larger requests go to a thread, so that they hold up no others.


def create_app(core: Callable[[], Core], drop: Callable[[Any, bool], None]) -> FastAPI:
    """Make the application.

    Args:
        core: Returns the mock that should answer the next request.
        drop: Ends a client's connection, which ASGI has no way to do. It takes the client's address, and
            whether to reset the connection and not just close it.
    """
    return _App(_Endpoint(core, drop))


class _App(FastAPI):
    def __init__(self, endpoint: "_Endpoint") -> None:
        super().__init__(openapi_url=None, redirect_slashes=False)
        # One route takes every request, because the core decides the order of checks and the error bodies.
        self.add_route("/{path:path}", endpoint)  # type: ignore[arg-type]
        self._endpoint = endpoint

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # A POST skips FastAPI's middleware and router, which would take an eighth of the request's time.
        if scope.get("method") == "POST":
            await self._endpoint(scope, receive, send)
        else:
            await super().__call__(scope, receive, send)


class _Endpoint:
    def __init__(self, core: Callable[[], Core], drop: Callable[[Any, bool], None]) -> None:
        self._get_core = core
        self._drop_connection = drop

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
        body = bytearray()
        has_unread_body = True
        while has_unread_body and len(body) <= MAX_BODY_BYTES and not declared_too_large(headers):
            message = await receive()
            if message["type"] == "http.disconnect":
                return
            body += message.get("body", b"")
            has_unread_body = message.get("more_body", False)
        core = self._get_core()
        query = scope["query_string"].decode("latin-1")
        incoming = Incoming(scope["method"], scope["path"], headers, bytes(body), query)
        del body  # A body may be large, and `incoming` has its own copy.
        if may_be_slow(core, incoming):
            reply = await dispatch_on_thread(core, incoming)
        elif len(incoming.body) > _INLINE_BYTES or "content-encoding" in headers:
            # asyncio's own pool has few threads, which limits how many large bodies are parsed at once.
            reply = await asyncio.to_thread(dispatch, core, incoming)
        else:
            reply = dispatch(core, incoming)
        if has_unread_body and reply.delivery != "refuse":
            await self._refuse_upload(reply, receive, send)
        else:
            await self._deliver(reply, scope, receive, send)

    async def _refuse_upload(self, reply: Outgoing, receive: Receive, send: Send) -> None:
        """Reply to a request whose body is too large to read.

        Closing a connection that has unread data resets it, and the client may then lose the reply. So the
        reply is sent, the rest of the body is discarded for up to a second, and only then is the reply ended.
        """
        reply.headers["connection"] = "close"
        await _send_head(reply, send)
        await send({"type": "http.response.body", "body": reply.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(1):
                while (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})

    async def _deliver(self, reply: Outgoing, scope: Scope, receive: Receive, send: Send) -> None:
        if reply.delay and await _client_left(receive, reply.delay):
            return
        # The connection is open by now, and other requests need the port. So a reset stands in for a refusal.
        is_reset = reply.delivery in ("reset", "refuse")
        if not is_reset:
            await _send_head(reply, send)
        if reply.delivery == "whole":
            await send({"type": "http.response.body", "body": reply.body})
        elif reply.delivery == "drip":
            for chunk in reply.drip_chunks():
                await send({"type": "http.response.body", "body": chunk, "more_body": True})
                if await _client_left(receive, reply.drip_seconds):
                    return
            await send({"type": "http.response.body"})
        else:
            if reply.delivery == "cut":
                half = reply.body[: len(reply.body) // 2]
                await send({"type": "http.response.body", "body": half, "more_body": True})
            self._drop_connection(scope["client"], is_reset)
            # If this returned before uvicorn saw the connection end, uvicorn would log an unfinished reply.
            await _client_left(receive, 5)


async def _send_head(reply: Outgoing, send: Send) -> None:
    headers = [(name.encode(), value.encode()) for name, value in reply.headers.items()]
    headers.append((b"content-length", b"%d" % len(reply.body)))
    await send({"type": "http.response.start", "status": reply.status, "headers": headers})


async def _client_left(receive: Receive, seconds: float) -> bool:
    """Wait for `seconds`, or return True as soon as the client disconnects."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return bool((await receive())["type"] == "http.disconnect")
    return False
