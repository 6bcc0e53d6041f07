"""uvicorn's HTTP protocol, with a reply sent as one packet, and offers of an upgrade declined."""

import asyncio
from importlib.util import find_spec
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol


class _JoinedWrites:
    """A transport that sends a reply's head and body as one packet, which saves a system call.

    uvicorn writes the two separately. So a first write is held back until a second arrives, or until the
    event loop's next turn.
    """

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._held_data = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._held_data:
            self._held_data += data
            self._flush()
        else:
            self._held_data = data
            self._call_soon(self._flush)

    def _flush(self) -> None:
        if self._held_data and not self.is_closing():
            self._transport.write(self._held_data)
        self._held_data = b""

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def _base_protocol() -> Any:
    if find_spec("httptools") is None:
        return AutoHTTPProtocol  # uvicorn then uses h11, which keeps the body of an upgrade request.
    from .upgrades import DecliningUpgrades

    return DecliningUpgrades


class Protocol(_base_protocol()):  # type: ignore[misc]
    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(_JoinedWrites(transport))
