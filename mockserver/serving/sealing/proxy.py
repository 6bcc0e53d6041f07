"""The sealing proxy: an HTTP proxy on loopback that decides what happens to each connection.

A client that knows of the proxy names its host, either in a CONNECT request or in an absolute URL. `hosts.py`
gives one of three treatments for that host:

- The mock *answers*. The proxy terminates any TLS, and sends the plain bytes on to the served mock.
- The connection *passes*. The proxy connects to the real host, and copies the bytes untouched.
- The host is *refused*. The client gets a 403, and the host's name is not even looked up.

After that decision the proxy only copies bytes, so one connection can never reach a second host.

A client that knows of no proxy does not name its host. It comes in by an *entrance*, which is a listening
socket that stands for one host and port. Two things lead clients to entrances. The guards in `preload/` ask
the proxy which entrance to use. And under `--isolate`, each host's name resolves to its entrances.

A guard talks to the proxy's own port, with one message for each connection:

    ROUTE example.com:443      Where should this connection go? The reply is `direct`, `refused` or a port.
    STOPPED example.com:443    The guard could not redirect this connection, so it blocked it.

Each connection is served on a thread of its own.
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
_MAX_PROBLEMS = 100
_MAX_ENTRANCES = 256
_CONNECT_SECONDS = 30
_TLS_HANDSHAKE = b"\x16"  # Every TLS connection starts with this byte.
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
        self._mock_address = Address("127.0.0.1", mock_port)
        self._authority = authority
        self._network: Network | None = None
        self._entrances: dict[Address, int] = {}
        """The port of each entrance that was opened for a guard."""
        self._is_inside_a_seal = guard.SEAL_VARIABLE in os.environ
        self._outer_proxies = urllib.request.getproxies_environment()
        """The proxies that the user had set before the seal. Allowed hosts are reached through them."""
        self._lock = threading.Lock()
        self._open_connections: set[socket.socket] = set()
        self._problems: dict[str, None] = {}
        self._began_tls: set[Address] = set()
        self._finished_tls: set[Address] = set()

    @contextmanager
    def running(self) -> Iterator["Proxy"]:
        try:
            with self.acceptor.running():
                self._accept(self._listener, self._serve_proxy_port)
                yield self
        finally:
            self.disconnect()

    def serve_in(self, network: Network) -> None:
        """Give an isolated command this proxy and the mock, at the addresses that they have outside."""
        self._network = network
        self._accept(network.listen("127.0.0.1", self.port), self._serve_proxy_port)
        self._accept(network.listen("127.0.0.1", self._mock_address.port or 0), self._serve_mock)

    def add_entrance(self, listener: socket.socket, address: Address) -> None:
        """Treat each connection to `listener` as one to `address`."""
        self._accept(listener, partial(self._serve_entrance, address))

    def disconnect(self) -> None:
        """End every connection, so that none outlives the decision that let it through."""
        with self._lock:
            for connection in self._open_connections:
                with suppress(OSError):
                    # A TLS socket's own `shutdown` would drop its TLS state while another thread uses it.
                    socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def take_problems(self) -> list[str]:
        """The refusals and the failed handshakes since the last call."""
        with self._lock:
            problems = self._problems
            # Some clients that reject a certificate hang up without saying why. One unfinished handshake may
            # only be a cancelled request, so a host is reported if no handshake for it ever finished.
            for address in sorted(self._began_tls - self._finished_tls):
                problems[_distrust_problem(address)] = None
            self._problems = {}
            self._began_tls = set()
            self._finished_tls = set()
        return list(problems)

    def note(self, problem: str) -> None:
        with self._lock:
            if len(self._problems) < _MAX_PROBLEMS:
                self._problems[problem] = None

    @contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[socket.socket]:
        """Within the block, `disconnect` can end this connection. It is closed afterwards."""
        with connection:
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._lock:
                self._open_connections.add(connection)
            try:
                yield connection
            finally:
                with self._lock:
                    self._open_connections.discard(connection)

    def note_refusal(self, address: Address) -> None:
        self.note(f"Refused {address}. Allow it, or intercept it if it serves Jev.")

    def _accept(self, listener: socket.socket, serve: Callable[[socket.socket, ExitStack], None]) -> None:
        def handle(client: socket.socket) -> None:
            with suppress(OSError), ExitStack() as stack:
                serve(stack.enter_context(self._tracked(client)), stack)

        # In pytest the proxy runs inside the guarded process, and its own connections must not be redirected.
        self.acceptor.add(listener, guard.exempt(handle))

    def _serve_proxy_port(self, client: socket.socket, stack: ExitStack) -> None:
        """Serve a connection to the proxy's own port. It holds a guard's message, or a client's request."""
        head = _read_head(client)
        if not head:
            return
        try:
            if head.startswith((b"ROUTE ", b"STOPPED ")):
                client.sendall(self._answer_guard(head.decode()).encode())
                return
            address, head_to_forward = _read_target(head)
        except (ValueError, MockError):
            self.note("Refused a request that the proxy could not read.")
            _refuse(client, "400 Bad Request", "this is a proxy, and the request names no host")
            return

        treatment = self.hosts.treatment(address)
        if treatment == "refuse":
            self.note_refusal(address)
            _refuse(client, "403 Forbidden", f"a sealed run may not reach {address}")
            return
        try:
            server = self._connect_to_mock() if treatment == "answer" else self._connect_as_client(address)
        except _CONNECTION_ERRORS:
            _refuse(client, "502 Bad Gateway", f"{address} cannot be reached")
            return

        stack.enter_context(self._tracked(server))
        if head_to_forward:
            server.sendall(head_to_forward)
        else:  # The request was a CONNECT, which opens a tunnel.
            client.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
            if treatment == "answer":
                client = self._terminate_tls(client, address, stack)
        _copy_both_ways(client, server)

    def _serve_entrance(self, address: Address, client: socket.socket, stack: ExitStack) -> None:
        # An entrance outlives the test that it was opened for, so each connection is decided afresh.
        treatment = self.hosts.treatment(address)
        if treatment == "refuse":
            self.note_refusal(address)
        elif treatment == "answer":
            self._serve_mock(self._terminate_tls(client, address, stack), stack)
        else:
            with suppress(*_CONNECTION_ERRORS):
                server = stack.enter_context(self._tracked(self._connect(address)))
                _copy_both_ways(client, server)

    def _serve_mock(self, client: socket.socket, stack: ExitStack) -> None:
        server = stack.enter_context(self._tracked(self._connect_to_mock()))
        _copy_both_ways(client, server)

    def _answer_guard(self, message: str) -> str:
        verb, target = message.split()
        address = Address.parse(target)
        if verb == "STOPPED":
            self.note(f"Stopped a connection to {address}, from a client that cannot be redirected.")
            return guard.REFUSED
        if not address.port:
            # The client is only looking the name up, so a refusal is not noted as a problem. The lookup may
            # go ahead if the host can be reached directly on any likely port.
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
        # In two cases, even an allowed host must be reached through the proxy. An isolated command has no
        # other way out. And if this run is inside another sealed run, the outer seal must decide as well.
        return address.is_this_machine or not (self._network or self._is_inside_a_seal)

    def _entrance_for(self, address: Address) -> str:
        """The reply that sends a guard to this address's entrance, which is opened on first use."""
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

    def _terminate_tls(self, client: socket.socket, address: Address, stack: ExitStack) -> socket.socket:
        """If the client starts TLS, play the host's part. Return a socket that gives the plain bytes."""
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
            if "ALERT" in (error.reason or ""):  # The client said that it rejects the handshake.
                self.note(_distrust_problem(address))
            raise
        with self._lock:
            self._finished_tls.add(address)
        return secured

    def _connect_to_mock(self) -> socket.socket:
        return socket.create_connection((self._mock_address.host, self._mock_address.port), _CONNECT_SECONDS)

    def _connect_as_client(self, address: Address) -> socket.socket:
        """Connect to the host that the client means. An isolated command has a loopback of its own."""
        if self._network and address.is_this_machine:
            return self._network.connect(address)
        return self._connect(address)

    def _connect(self, address: Address) -> socket.socket:
        """Connect to a real host, through the proxy that the user had set before the seal if there is one."""
        outer_proxy = self._outer_proxies.get("https") or self._outer_proxies.get("all")
        is_in_no_proxy = urllib.request.proxy_bypass_environment  # type: ignore[attr-defined]
        if not outer_proxy or address.is_this_machine or is_in_no_proxy(str(address), self._outer_proxies):
            # Not every system can look up a name under .localhost.
            host = "127.0.0.1" if address.host.endswith(".localhost") else address.host
            return socket.create_connection((host, address.port), _CONNECT_SECONDS)
        return _tunnel(outer_proxy, address)


def _tunnel(proxy: str, address: Address) -> socket.socket:
    """Connect to an address through another proxy, with a CONNECT request."""
    url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
    headers = {}
    if url.username:
        credentials = unquote(f"{url.username}:{url.password or ''}").encode()
        headers["Proxy-Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
    connection = http.client.HTTPConnection(url.hostname or "", url.port, _CONNECT_SECONDS)
    connection.set_tunnel(address.host, address.port, headers)
    connection.connect()
    connected: socket.socket = connection.sock
    return connected


def _distrust_problem(address: Address) -> str:
    return (
        f"A client of {address} did not trust the run's certificate. "
        "Make it trust the file that SSL_CERT_FILE names."
    )


def _read_head(client: socket.socket) -> bytes:
    """Read the request's head and not one byte more, since what follows may be the start of TLS."""
    head = bytearray()
    while not head.endswith(b"\r\n\r\n") and len(head) < _MAX_HEAD_BYTES:
        byte = client.recv(1)
        if not byte:
            break
        head += byte
    return bytes(head)


def _read_target(head: bytes) -> tuple[Address, bytes | None]:
    """The host that a request is for, and the head to forward to it. A CONNECT has no head to forward."""
    if not head.endswith(b"\r\n\r\n"):
        raise ValueError("The head is cut short.")
    request_line, *headers = head.removesuffix(b"\r\n\r\n").split(b"\r\n")
    method, target, version = request_line.decode("ascii").split(" ")
    if method == "CONNECT":
        address = _parse_host(target)
        return Address(address.host, address.port or 443), None

    url = urlsplit(target)
    address = _parse_host(url.netloc.rpartition("@")[2])  # This leaves out any user and password.
    if url.scheme not in ("http", "https"):
        raise ValueError("The target is not an absolute URL.")
    default_port = 443 if url.scheme == "https" else 80
    # A server expects only the path in the request line, and not the whole URL.
    path = url.path or "/"
    if url.query:
        path += f"?{url.query}"
    lines = [f"{method} {path} {version}".encode()]
    lines += [header for header in headers if not header.lower().startswith(_NOT_FORWARDED)]
    # The connection is closed after one reply, as the client's next request may be for another host.
    lines.append(b"connection: close")
    return Address(address.host, address.port or default_port), b"\r\n".join([*lines, b"", b""])


def _parse_host(text: str) -> Address:
    # In a request to a proxy, httpx writes the IPv6 loopback address without its brackets.
    if text == "::1" or text.startswith("::1:"):
        text = text.replace("::1", "[::1]", 1)
    return Address.parse(text)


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
    while client.recv(65_536):  # Closing with data unread resets the connection, which can lose the reply.
        pass


def _copy_both_ways(client: socket.socket, server: socket.socket) -> None:
    """Copy until either side closes. One thread does both directions, since a TLS socket cannot be shared."""
    with selectors.DefaultSelector() as selector:
        selector.register(client, selectors.EVENT_READ, (client, server))
        selector.register(server, selectors.EVENT_READ, (server, client))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                try:
                    data = source.recv(65_536)
                except ConnectionResetError:
                    reset_on_close(target)  # The mock's `reset` fault must reach the client as a reset.
                    return
                if not data:
                    return
                target.sendall(data)
