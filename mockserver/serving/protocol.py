"""uvicorn's HTTP protocol, with a reply sent as one packet, and offers of an upgrade declined."""

import asyncio
from importlib.util import find_spec
from typing import Any

from uvicorn.protocols.http.auto import AutoHTTPProtocol


class _JoinedWrites:
    """A transport that sends a reply's head and body as one packet. uvicorn writes them apart."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._soon = asyncio.get_running_loop().call_soon
        self._waiting = b""
        self.is_closing = transport.is_closing

    def write(self, data: bytes) -> None:
        if self._waiting:
            self._waiting += data
            self._flush()
        else:
            self._waiting = data
            self._soon(self._flush)

    def _flush(self) -> None:
        if self._waiting and not self.is_closing():
            self._transport.write(self._waiting)
        self._waiting = b""

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)


def _protocol() -> Any:
    if find_spec("httptools") is None:
        return AutoHTTPProtocol  # uvicorn then uses h11, which keeps the body of an upgrade request.
    from .upgrades import DecliningUpgrades

    return DecliningUpgrades


class Protocol(_protocol()):  # type: ignore[misc]
    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(_JoinedWrites(transport))
