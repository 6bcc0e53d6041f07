"""The sealing proxy: an HTTP proxy on loopback that decides once for each connection.

A connection names its host in a CONNECT or in an absolute URL. For a host that the mock answers for, TLS ends
here and the bytes go on to the served mock. For one that may be reached, the bytes pass untouched. Any other
gets a 403, and its name is not even looked up. After that first decision the proxy only copies bytes, so a
connection can never reach a second host.

A client that knows of no proxy cannot name its host. It comes in by an *entrance*, which is a listening
socket that stands for one host and port. The guards in `preload/` ask which entrance to use, and the names in
an isolated command's namespace lead to entrances.
"""

import base64
import http.client
import os
import selectors
import socket
import ssl
import threading
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Protocol
from urllib.parse import unquote, urlsplit

from ...errors import MockError
from ...service.messages import MOCK_HEADER
from ..listening import listen
from ..server import reset_on_close
from .acceptor import Acceptor
from .authority import Authority
from .hosts import Address, Hosts
from .preload import jev_mock_guard as guard

_MAX_HEAD_BYTES = 65_536
_MAX_LISTED = 100
_MAX_ENTRANCES = 256
_CONNECT_SECONDS = 30
_TLS_HANDSHAKE = b"\x16"
_CONNECTION_ERRORS = (OSError, ValueError, http.client.HTTPException)
_NOT_FORWARDED = (b"connection:", b"keep-alive:", b"proxy-")


class Network(Protocol):
    """An isolated command's network, which is not this process's."""

    def listen(self, host: str, port: int) -> socket.socket: ...

    def connect(self, address: Address) -> socket.socket: ...


class Proxy:
    def __init__(self, mock_port: int, authority: Authority, hosts: Hosts) -> None:
        self._listener = listen("127.0.0.1", 0)
        self.port: int = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.hosts = hosts
        self.acceptor = Acceptor()
        self._mock = Address("127.0.0.1", mock_port)
        self._authority = authority
        self._network: Network | None = None
        self._entrances: dict[Address, int] = {}
        self._is_inside_a_seal = guard.SEAL_VARIABLE in os.environ
        self._outer_proxies = urllib.request.getproxies_environment()
        self._lock = threading.Lock()
        self._open: set[socket.socket] = set()
        self._problems: dict[str, None] = {}
        self._began_tls: set[Address] = set()
        self._finished_tls: set[Address] = set()

    @contextmanager
    def running(self) -> Iterator["Proxy"]:
        try:
            with self.acceptor.running():
                self._accept(self._listener, self._serve)
                yield self
        finally:
            self.disconnect()

    def serve_in(self, network: Network) -> None:
        """Give an isolated command this proxy and the mock, at the addresses that they have outside."""
        self._network = network
        self._accept(network.listen("127.0.0.1", self.port), self._serve)
        self._accept(network.listen("127.0.0.1", self._mock.port or 0), self._serve_mock)

    def add_entrance(self, listener: socket.socket, address: Address) -> None:
        """Treat each connection to `listener` as one to `address`."""
        self._accept(listener, partial(self._serve_entrance, address))

    def disconnect(self) -> None:
        """End every connection, so that none outlives the decision that let it through."""
        with self._lock:
            for connection in self._open:
                with suppress(OSError):
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def take_problems(self) -> list[str]:
        """What kept a client from an answer since the last call."""
        with self._lock:
            # Some clients that reject a certificate hang up without saying so, like one that was cancelled.
            silent = map(_distrusted, sorted(self._began_tls - self._finished_tls))
            problems, self._problems = [*dict.fromkeys([*self._problems, *silent])], {}
            self._began_tls, self._finished_tls = set(), set()
        return problems

    def note(self, problem: str) -> None:
        with self._lock:
            if len(self._problems) < _MAX_LISTED:
                self._problems[problem] = None

    @contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[socket.socket]:
        with connection:
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._open.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open.discard(connection)

    def note_refusal(self, address: Address) -> None:
        self.note(f"Refused {address}. Allow it, or intercept it if it serves Jev.")

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket, ExitStack], None]) -> None:
        def handle(client: socket.socket) -> None:
            with suppress(OSError), ExitStack() as stack:
                serve(stack.enter_context(self._tracked(client)), stack)

        self.acceptor.add(listener, guard.exempt(handle))

    def _serve(self, client: socket.socket, stack: ExitStack) -> None:
        if not (head := _read_head(client)):
            return None
        try:
            if head.startswith((b"ROUTE ", b"STOPPED ")):
                return client.sendall(self._answer_guard(head.decode()).encode())
            address, forwarded = _read_target(head)
        except (ValueError, MockError):
            self.note("Refused a request that the proxy could not read.")
            return _refuse(client, "400 Bad Request", "this is a proxy, and the request names no host")
        treatment = self.hosts.treatment(address)
        if treatment == "refuse":
            self.note_refusal(address)
            return _refuse(client, "403 Forbidden", f"a sealed run may not reach {address}")
        try:
            reached = self._connect_to_mock() if treatment == "answer" else self._connect_as_client(address)
        except _CONNECTION_ERRORS:
            return _refuse(client, "502 Bad Gateway", f"{address} cannot be reached")
        server = stack.enter_context(self._tracked(reached))
        if forwarded:
            server.sendall(forwarded)
        else:
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if treatment == "answer":
                client = self._end_any_tls(client, address, stack)
        return _copy_both_ways(client, server)

    def _serve_entrance(self, address: Address, client: socket.socket, stack: ExitStack) -> None:
        # An entrance outlives the test that it was opened for, so each connection is decided afresh.
        treatment = self.hosts.treatment(address)
        if treatment == "refuse":
            self.note_refusal(address)
        elif treatment == "answer":
            self._serve_mock(self._end_any_tls(client, address, stack), stack)
        else:
            with suppress(*_CONNECTION_ERRORS):
                _copy_both_ways(client, stack.enter_context(self._tracked(self._connect(address))))

    def _serve_mock(self, client: socket.socket, stack: ExitStack) -> None:
        _copy_both_ways(client, stack.enter_context(self._tracked(self._connect_to_mock())))

    def _answer_guard(self, message: str) -> str:
        verb, target = message.split()
        address = Address.parse(target)
        if verb == "STOPPED":
            self.note(f"Stopped a connection to {address}, from a client that cannot be redirected.")
            return guard.REFUSED
        if not address.port:  # The client is only looking the name up, which is no reason to fail the run.
            ports = {443, *self.hosts.ports_named_for(address.host)}
            is_direct = any(self._is_direct(Address(address.host, port)) for port in ports)
            return guard.DIRECT if is_direct else guard.REFUSED
        if self._is_direct(address):
            return guard.DIRECT
        if self.hosts.treatment(address) == "refuse":
            self.note_refusal(address)
            return guard.REFUSED
        return self._entrance_for(address)

    def _is_direct(self, address: Address) -> bool:
        """Whether a guarded client may connect to this address by itself."""
        if self.hosts.treatment(address) != "pass":
            return False
        # A namespace has no way out but this proxy, and a seal around this one must have its say too.
        return address.is_this_machine or not (self._network or self._is_inside_a_seal)

    def _entrance_for(self, address: Address) -> str:
        with self._lock:
            if address not in self._entrances and len(self._entrances) < _MAX_ENTRANCES:
                listener = self._network.listen("127.0.0.1", 0) if self._network else listen("127.0.0.1", 0)
                self._entrances[address] = listener.getsockname()[1]
                self.add_entrance(listener, address)
            port = self._entrances.get(address)
        if port is None:
            self.note(f"Refused {address}, as a seal redirects at most {_MAX_ENTRANCES} hosts.")
            return guard.REFUSED
        return str(port)

    def _end_any_tls(self, client: socket.socket, address: Address, stack: ExitStack) -> socket.socket:
        if client.recv(1, socket.MSG_PEEK) != _TLS_HANDSHAKE:  # Plain HTTP may come through a tunnel too.
            return client
        context = self._authority.context_for(address.host)
        secured = context.wrap_socket(client, server_side=True, do_handshake_on_connect=False)
        stack.enter_context(self._tracked(secured))
        with self._lock:
            self._began_tls.add(address)
        try:
            secured.do_handshake()
        except ssl.SSLError as error:
            if "ALERT" in (error.reason or ""):
                self.note(_distrusted(address))
            raise
        with self._lock:
            self._finished_tls.add(address)
        return secured

    def _connect_to_mock(self) -> socket.socket:
        return socket.create_connection((self._mock.host, self._mock.port), _CONNECT_SECONDS)

    def _connect_as_client(self, address: Address) -> socket.socket:
        """An isolated command that asks for loopback means its own."""
        if self._network and address.is_this_machine:
            return self._network.connect(address)
        return self._connect(address)

    def _connect(self, address: Address) -> socket.socket:
        """Directly, or through the proxy that was set before the seal."""
        outer = self._outer_proxies.get("https") or self._outer_proxies.get("all")
        bypass = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        if not outer or address.is_this_machine or bypass(str(address), self._outer_proxies):
            host = "127.0.0.1" if address.host.endswith(".localhost") else address.host
            return socket.create_connection((host, address.port), _CONNECT_SECONDS)
        url = urlsplit(outer if "://" in outer else f"http://{outer}")
        headers = {}
        if url.username:
            credentials = unquote(f"{url.username}:{url.password or ''}").encode()
            headers["Proxy-Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
        tunnel = http.client.HTTPConnection(url.hostname or "", url.port, _CONNECT_SECONDS)
        tunnel.set_tunnel(address.host, address.port, headers)
        tunnel.connect()
        connected: socket.socket = tunnel.sock
        return connected


def _distrusted(address: Address) -> str:
    return (
        f"A client of {address} did not trust the run's certificate. "
        "Make it trust the file that SSL_CERT_FILE names."
    )


def _read_head(client: socket.socket) -> bytes:
    """Read the request's head and not one byte more, since what follows may be the start of TLS."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n") and len(head) < _MAX_HEAD_BYTES and (byte := client.recv(1)):
        head += byte
    return bytes(head)


def _read_target(head: bytes) -> tuple[Address, bytes | None]:
    """The host that a request is for, and the head to forward to it. A CONNECT has no head to forward."""
    first, *headers, _, _ = head.split(b"\r\n")
    method, target, version = first.decode("ascii").split(" ")
    if not head.endswith(b"\r\n\r\n"):
        raise ValueError
    if method == "CONNECT":
        address = Address.parse(target)
        return Address(address.host, address.port or 443), None
    url = urlsplit(target)
    address = Address.parse(url.netloc.rpartition("@")[2])
    if url.scheme not in ("http", "https"):
        raise ValueError
    line = f"{method} {url.path or '/'}{'?' if url.query else ''}{url.query} {version}".encode()
    # The connection is closed after one reply, as the client's next request may be for another host.
    kept = [header for header in headers if not header.lower().startswith(_NOT_FORWARDED)]
    port = address.port or (443 if url.scheme == "https" else 80)
    return Address(address.host, port), b"\r\n".join([line, *kept, b"connection: close", b"", b""])


def _refuse(client: socket.socket, status: str, reason: str) -> None:
    body = f"jev-mock: {reason}.\n"
    head = [
        f"HTTP/1.1 {status}",
        "content-type: text/plain",
        f"content-length: {len(body)}",
        f"{MOCK_HEADER}: seal",
        "connection: close",
    ]
    client.sendall("\r\n".join([*head, "", body]).encode())
    client.shutdown(socket.SHUT_WR)
    client.settimeout(1)
    while client.recv(65_536):  # Closing on unread data can lose the answer.
        pass


def _copy_both_ways(client: socket.socket, server: socket.socket) -> None:
    """On one thread, because a TLS socket must not be used by two."""
    with selectors.DefaultSelector() as selector:
        selector.register(client, selectors.EVENT_READ, (client, server))
        selector.register(server, selectors.EVENT_READ, (server, client))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                try:
                    data = source.recv(65_536)
                except ConnectionResetError:
                    reset_on_close(target)
                    return
                if not data:
                    return
                target.sendall(data)
