"""Serving the mock with uvicorn, on a thread of its own."""

import asyncio
import os
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..core import Core
from ..errors import MockError
from .listening import listen, url_of

try:
    import uvicorn

    from .app import create_app
    from .protocol import Protocol
except ImportError as error:
    raise MockError(
        f"Serving the mock needs {error.name}. Install the server extra: pip install 'typesafe-jev[server]'"
    ) from None


def reset_on_close(connection: socket.socket) -> None:
    """Make closing this socket send a TCP reset. The way to do that is to let it linger for 0 seconds."""
    linger = struct.pack("HH" if os.name == "nt" else "ii", 1, 0)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)


class _Server(uvicorn.Server):
    def __init__(self, core: Callable[[], Core]) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(core, self.drop),
                http=Protocol,
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=75,
            )
        )
        self.ready = threading.Event()
        """This is set once the server has started, or has failed to."""
        self.stop: Callable[[], object] = lambda: None
        """Any thread may call this. It does nothing until the server has started."""

    def drop(self, client: Any, reset: bool) -> None:
        """Close or reset the connection from the client at this address."""
        for connection in list(self.server_state.connections):
            if getattr(connection, "client", None) == client:
                if reset:
                    reset_on_close(connection.transport.get_extra_info("socket"))
                connection.transport.close()

    async def main_loop(self) -> None:
        """Wait until `stop` is called. This replaces uvicorn's loop, which takes 0.2 s to stop."""
        stopped = asyncio.Event()
        loop = asyncio.get_running_loop()
        self.stop = partial(loop.call_soon_threadsafe, stopped.set)
        await self.on_tick(0)  # Each tick updates the Date header.
        self.ready.set()
        while not stopped.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(stopped.wait(), 1)
            await self.on_tick(0)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for server in self.servers:
            server.close()
        await asyncio.sleep(0)  # This lets a connection that was just accepted join the list.
        for connection in list(self.server_state.connections):  # A stalled reply must not delay the end.
            connection.transport.abort()
        await asyncio.gather(*self.server_state.tasks, asyncio.sleep(0), return_exceptions=True)

    def run_until_stopped(self, listener: socket.socket) -> None:
        try:
            self.run([listener])
        finally:
            self.ready.set()


@contextmanager
def serving(core: Callable[[], Core], host: str, port: int) -> Iterator[str]:
    """Serve within the block, and yield the base URL. `core` returns the mock for each request."""
    with listen(host, port) as listener, serving_on(listener, core):
        yield url_of(listener, host)


@contextmanager
def serving_on(listener: socket.socket, core: Callable[[], Core]) -> Iterator[None]:
    server = _Server(core)
    thread = threading.Thread(target=server.run_until_stopped, args=[listener], name="jev-mock", daemon=True)
    thread.start()
    try:
        server.ready.wait()
        if not server.started:
            raise MockError("The server did not start.")
        yield
    finally:
        server.ready.wait()  # Ctrl-C may have ended the first wait, before `stop` could work.
        server.stop()
        thread.join()
