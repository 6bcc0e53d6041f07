"""A SOCKS proxy in the variables. This one never forwards: it answers as the server would."""

import socketserver
import sys
import threading
from contextlib import contextmanager

import pytest

from tests.support import ONE, reply
from typesafe_jev import ConfigurationError, NetworkError, RetryPolicy

ONCE = RetryPolicy(max_retries=0)


@contextmanager
def socks_proxy(greeting=b"\x05\x00", outcome=0):
    """Gives its address, and a list of the hosts that it was asked for."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            self.rfile.read(self.rfile.read(2)[1])
            self.wfile.write(greeting)
            if len(head := self.rfile.read(5)) < 5:
                return
            asked_for.append(self.rfile.read(head[4] + 2)[:-2].decode())
            self.wfile.write(bytes([5, outcome, 0, 1, 127, 0, 0, 1, 0, 80]))
            if self.request.recv(2**16):
                body = reply().content
                self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))

    asked_for = []
    with socketserver.TCPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}", asked_for
        finally:
            server.shutdown()
            thread.join()


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_a_request_goes_through_it(connect, monkeypatch, scheme):
    with socks_proxy() as (address, asked_for):
        monkeypatch.setenv("ALL_PROXY", f"{scheme}://{address}")
        assert connect("http://localhost:1").ask("x", ONE).answers["q"].noul == 0.9
    assert asked_for == ["localhost"]


@pytest.mark.parametrize("misbehaviour", [{"outcome": 5}, {"greeting": b"HTTP/1.1 400 What\r\n\r\n"}])
def test_one_that_refuses_or_speaks_another_protocol_is_named(connect, monkeypatch, misbehaviour):
    with socks_proxy(**misbehaviour) as (address, _):
        monkeypatch.setenv("ALL_PROXY", f"socks5://{address}")
        with pytest.raises(NetworkError, match="The proxy did not connect"):
            connect("http://localhost:1", retry=ONCE).ask("x", ONE)


def test_without_the_extra_the_error_says_how_to_get_it(connect, monkeypatch):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(ConfigurationError, match=r"typesafe-jev\[socks\]"):
        connect("http://localhost:1").ask("x", ONE)
