"""Serving the mock with uvicorn, on a thread of its own."""

import asyncio
import os
import socket
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..core import Core
from ..errors import MockError

try:
    import uvicorn

    from .app import create_app
except ImportError as error:
    raise MockError(
        f"Serving the mock needs {error.name}. Install the server extra: pip install 'typesafe-jev[server]'"
    ) from None


class _Server(uvicorn.Server):
    def __init__(self, core: Core) -> None:
        super().__init__(
            uvicorn.Config(
                create_app(core, self.drop),
                log_config=None,
                access_log=False,
                lifespan="off",
                ws="none",
                proxy_headers=False,
                timeout_keep_alive=75,
            )
        )
        self.ready = threading.Event()

    def drop(self, client: Any, reset: bool) -> None:
        for connection in list(self.server_state.connections):
            if getattr(connection, "client", None) == client:
                if reset:
                    linger = struct.pack("HH" if os.name == "nt" else "ii", 1, 0)
                    connection.transport.get_extra_info("socket").setsockopt(
                        socket.SOL_SOCKET, socket.SO_LINGER, linger
                    )
                connection.transport.close()

    async def main_loop(self) -> None:
        self.ready.set()
        await super().main_loop()
        for connection in list(self.server_state.connections):  # A stalled reply must not delay the end.
            connection.transport.abort()
        await asyncio.sleep(0)

    def run_until_stopped(self, listener: socket.socket) -> None:
        try:
            self.run([listener])
        finally:
            self.ready.set()


@contextmanager
def serving(core: Core, host: str, port: int) -> Iterator[str]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise MockError(f"Cannot listen on {host} port {port}: {error}.") from None
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
        server = _Server(core)
        thread = threading.Thread(
            target=server.run_until_stopped, args=[listener], name="jev-mock", daemon=True
        )
        thread.start()
        try:
            server.ready.wait()
            if not server.started:
                raise MockError("The server did not start.")
            yield url
        finally:
            server.should_exit = True
            thread.join()
