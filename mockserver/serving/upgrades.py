"""Answering in HTTP/1.1 a request that offers another protocol.

Java's client and `curl --http2` offer HTTP/2 with an `Upgrade` header. httptools ends such a request at its
head, and takes its body for the start of the new protocol. So the head is held back, and is parsed again
without that header, together with the bytes that followed it.
"""

from typing import Any

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol


class _Parser(httptools.HttpRequestParser):
    """A parser that keeps the bytes which follow an offer to upgrade. uvicorn's own would drop them."""

    def __init__(self, protocol: Any) -> None:
        super().__init__(protocol)
        self.set_dangerous_leniencies(lenient_data_after_close=True)  # uvicorn's parser has this too.
        self.unread = b""

    def feed_data(self, data: Any) -> None:
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as offer:
            end_of_head = offer.args[0]
            self.unread = data[end_of_head:]


class DecliningUpgrades(HttpToolsProtocol):
    parser: _Parser

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.parser = _Parser(self)
        self._held_head = b""

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        while self._held_head:
            data = self._held_head + self.parser.unread
            self._held_head = b""
            self.parser = _Parser(self)
            super().data_received(data)

    def on_headers_complete(self) -> None:
        # The parser also takes a CONNECT request for an upgrade, so the header is looked for as well.
        if self.parser.should_upgrade() and any(name == b"upgrade" for name, _ in self.headers):
            self._held_head = self._head_without_offer()
        else:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._held_head:
            super().on_message_complete()

    def _head_without_offer(self) -> bytes:
        version = self.parser.get_http_version().encode()
        lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
        lines += [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([*lines, b"", b""])
