"""The guard for Python. It sends each TCP connection where the seal's proxy says.

A client first looks up a name, and then connects to the address that it got. But the proxy decides by name,
and a sealed run should look up no name that it may not reach. So the guard patches both steps. For example:

1. The client calls `getaddrinfo("api.typesafe.ai", 443)`. The guard asks the proxy, and learns that this host
   may not be reached directly. It skips the lookup, returns a *placeholder* address such as 127.200.3.4, and
   remembers which name that stands for.
2. The client calls `connect(("127.200.3.4", 443))`. The guard turns the placeholder back into the name, asks
   the proxy again, and connects to the loopback port that the proxy gives.
3. The client starts TLS. The guard makes it trust the run's certificate, which the proxy will present.

A module is patched only when the program imports it, so a program that opens no socket loads nothing more.

Some code gets round the patches, as by using `_socket` directly. An audit hook sees those connections too. It
cannot redirect a connection, so it blocks any that should have been redirected, and tells the proxy.

This file runs in two ways. In a sealed command, `sitecustomize.py` loads it as a top-level module. In pytest,
the plugin imports it, and switches it on and off around each sealed test.
"""

from __future__ import annotations

import _socket
import _thread
import errno
import os
import sys

TYPE_CHECKING = False  # Importing `typing` would take longer than all the rest.
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

SEAL_VARIABLE = "JEV_MOCK_SEAL"
_FOLDER = os.path.dirname(__file__)
# Within NODE_OPTIONS, a backslash escapes the next character.
NODE_OPTION = '--require "{}/guard.cjs"'.format(_FOLDER.replace("\\", "\\\\").replace('"', '\\"'))
DIRECT = "direct"
REFUSED = "refused"
_LOOPBACK = "127.0.0.1"
_ANSWER_SECONDS = 30

_seal: Seal | None = None
_has_audit_hook = False
# This records each patch, so that it can be undone. An entry has the object, the attribute's name, the
# attribute's earlier value, and our replacement. The earlier value is None if it was only inherited.
_patches: list[tuple[Any, str, Any, Any]] = []
_exempt_threads: set[int] = set()
# The name behind each placeholder, and behind each real address of an allowed host.
_names_by_address: dict[str, str] = {}


class Seal:
    """The guard's view of a seal.

    `description` is the value of `SEAL_VARIABLE`. It has the proxy's port, the intercepted ports on loopback
    and the path of the run's certificate, as in `40001;11434,8080;/tmp/jev-mock-x/authority.pem`.
    """

    def __init__(self, description: str) -> None:
        self.description = description
        proxy_port, intercepted_ports, self.certificate = description.split(";", 2)
        self._proxy_port = int(proxy_port)
        self._intercepted_ports = {int(port) for port in intercepted_ports.split(",") if port}
        self.redirected_hosts: set[str] = set()

    def route(self, host: str, port: int) -> str:
        """Where a connection should go: `DIRECT`, `REFUSED`, or the number of a loopback port to use.

        A port of 0 asks only whether the name may be looked up.
        """
        if _is_loopback(host) and port not in self._intercepted_ports:
            return DIRECT  # This includes the guard's own connections to the proxy.
        answer = self._tell_proxy("ROUTE", host, port)
        if answer == DIRECT or answer.isdigit():
            return answer
        return REFUSED

    def report_stopped(self, host: str, port: int) -> None:
        self._tell_proxy("STOPPED", host, port)

    def _tell_proxy(self, verb: str, host: str, port: int) -> str:
        target = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        connection = _socket.socket()
        try:
            connection.settimeout(_ANSWER_SECONDS)
            connection.connect((_LOOPBACK, self._proxy_port))
            connection.sendall(f"{verb} {target}\r\n\r\n".encode())
            return connection.recv(64).decode()
        except OSError:  # This process has outlived its run.
            return REFUSED
        finally:
            connection.close()


def switch_to(seal: Seal | None) -> Seal | None:
    """Guard this process with `seal`, or stop guarding it. Returns the seal that guarded it before."""
    global _seal
    earlier = _seal
    if seal and not earlier:
        _install()
    if earlier and not seal:
        _uninstall()
    _seal = seal
    return earlier


def exempt(function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a function so that the guard ignores its connections.

    In pytest, the proxy and the recorder run inside the guarded process, and they must reach real hosts.
    """

    def call(*arguments: Any, **keywords: Any) -> Any:
        _exempt_threads.add(_thread.get_ident())
        try:
            return function(*arguments, **keywords)
        finally:
            _exempt_threads.discard(_thread.get_ident())

    return call


def loading_guards(environment: Mapping[str, str]) -> dict[str, str]:
    """NODE_OPTIONS and PYTHONPATH as they are in `environment`, with the guards added."""
    return {
        "NODE_OPTIONS": put_first(NODE_OPTION, environment.get("NODE_OPTIONS"), " "),
        "PYTHONPATH": put_first(_FOLDER, environment.get("PYTHONPATH"), os.pathsep),
    }


def put_first(ours: str, earlier: str | None, separator: str) -> str:
    """Put our entry at the start of a list such as PATH, unless it is there already."""
    if not earlier:
        return ours
    if (earlier + separator).startswith(ours + separator):
        return earlier
    return ours + separator + earlier


def _placeholder_for(name: str) -> str:
    """An address that stands for a name. It is the same in every process.

    It is on loopback, so that a client which escapes the guard reaches no other machine with it.
    """
    from binascii import crc32

    first, second, third, _ = crc32(name.encode()).to_bytes(4, "big")
    return f"127.{128 + first % 127}.{second}.{third}"


def _current_seal() -> Seal | None:
    """The seal that guards this thread, if any."""
    return None if _thread.get_ident() in _exempt_threads else _seal


def _is_ip_address(host: str) -> bool:
    family = _socket.AF_INET6 if ":" in host else _socket.AF_INET
    try:
        _socket.inet_pton(family, host.partition("%")[0])  # An IPv6 address may end in a zone, as in %eth0.
    except OSError:
        return False
    return True


def _is_loopback(host: str) -> bool:
    return host in ("localhost", "::1") or (host.startswith("127.") and _is_ip_address(host))


def _normalised_host(host: str | bytes) -> str:
    """A host as lower-case ASCII text. To a socket, an empty host means this machine."""
    if not isinstance(host, str):
        host = host.decode("latin-1")
    if not host.isascii():
        host = host.encode("idna").decode()
    return host.lower() or _LOOPBACK


def _name_behind(host: str | bytes) -> str:
    """The name that an address was looked up under, or else the address itself."""
    name = _normalised_host(host)
    return _names_by_address.get(name, name)


def _is_tcp(connection: Any) -> bool:
    is_internet = connection.family in (_socket.AF_INET, _socket.AF_INET6)
    return is_internet and bool(connection.type == _socket.SOCK_STREAM)


def _refusal(name: str, port: int) -> str:
    return f"jev-mock: a sealed run may not reach {name}:{port}"


def _placeholder_instead_of_lookup(host: Any, port: Any) -> str | None:
    """The placeholder to give for a name, or None if the name may really be looked up."""
    seal = _current_seal()
    if seal is None or not host or not isinstance(host, (str, bytes)):
        return None
    name = _normalised_host(host)
    if _is_ip_address(name):
        return None
    port = int(port) if str(port).isdigit() else 0
    route = seal.route(name, port)
    if route == DIRECT:
        return None
    # With no port, it is too early to tell. The name gets a placeholder, and `connect` decides.
    if route == REFUSED and port:
        raise _socket.gaierror(_socket.EAI_NONAME, _refusal(name, port))
    placeholder = _placeholder_for(name)
    _names_by_address[placeholder] = name
    return placeholder


def _remember_name(host: Any, address: str) -> None:
    """Keep the name of an allowed host, since the connection will give only its address."""
    if host and not _is_loopback(address) and not _is_ip_address(_normalised_host(host)):
        _names_by_address[address] = _normalised_host(host)


def _destination(address: Any, family: int = _socket.AF_INET) -> Any:
    """The address to connect to in place of this one. Raises an error if the seal refuses it."""
    seal = _current_seal()
    if seal is None or not isinstance(address, tuple) or len(address) < 2:
        return address
    name = _name_behind(address[0])
    port = address[1]
    route = seal.route(name, port)
    if route == DIRECT:
        return address
    if route == REFUSED:
        raise ConnectionRefusedError(errno.ECONNREFUSED, _refusal(name, port))
    seal.redirected_hosts.add(name)
    # The proxy listens only on IPv4, which an IPv6 socket reaches by a mapped address.
    loopback = f"::ffff:{_LOOPBACK}" if family == _socket.AF_INET6 else _LOOPBACK
    return (loopback, int(route))


def _destination_for_socket(connection: Any, address: Any) -> Any:
    return _destination(address, connection.family) if _is_tcp(connection) else address


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "socket.connect":
        return
    seal = _current_seal()
    connection, address = arguments
    if seal is None or _destination_for_socket(connection, address) is address:
        return
    # The connection should have been redirected, and it is too late for that.
    name = _name_behind(address[0])
    seal.report_stopped(name, address[1])
    raise ConnectionRefusedError(errno.ECONNREFUSED, _refusal(name, address[1]))


# Each of the following functions takes one of a library's functions, and returns its replacement.


def _guarded_getaddrinfo(original: Any) -> Any:
    def getaddrinfo(
        host: Any, port: Any, family: int = 0, type: int = 0, proto: int = 0, flags: int = 0
    ) -> Any:
        # The first flag asks for no lookup, and the second asks for an address to listen on.
        if flags & (_socket.AI_NUMERICHOST | _socket.AI_PASSIVE):
            return original(host, port, family, type, proto, flags)
        placeholder = _placeholder_instead_of_lookup(host, port)
        if placeholder:
            return original(placeholder, port, family, type, proto, _socket.AI_NUMERICHOST)
        results = original(host, port, family, type, proto, flags)
        for *_, address in results:
            _remember_name(host, address[0])
        return results

    return getaddrinfo


def _guarded_gethostbyname(original: Any) -> Any:
    def gethostbyname(host: Any) -> Any:
        address = _placeholder_instead_of_lookup(host, 0) or original(host)
        _remember_name(host, address)
        return address

    return gethostbyname


def _guarded_connect(original: Any) -> Any:
    def connect(connection: Any, address: Any) -> Any:
        return original(connection, _destination_for_socket(connection, address))

    return connect


def _guarded_connect_ex(original: Any) -> Any:
    def connect_ex(connection: Any, address: Any) -> Any:
        try:
            return original(connection, _destination_for_socket(connection, address))
        except ConnectionRefusedError as error:
            return error.errno

    return connect_ex


def _guarded_sock_connect(original: Any) -> Any:
    async def sock_connect(loop: Any, sock: Any, address: Any) -> Any:
        return await original(loop, sock, _destination_for_socket(sock, address))

    return sock_connect


def _guarded_create_connection(original: Any) -> Any:
    async def create_connection(
        loop: Any, protocol_factory: Any, host: Any = None, port: Any = None, **options: Any
    ) -> Any:
        if host and port:
            # TLS must still check the name that was asked for, and not the address that replaces it.
            if options.get("ssl") and options.get("server_hostname") is None:
                options["server_hostname"] = host
            number = int(port) if str(port).isdigit() else _socket.getservbyname(port)
            host, port = _destination((host, number))
        return await original(loop, protocol_factory, host, port, **options)

    return create_connection


def _trusting_the_run(original: Any) -> Any:
    """Make a TLS connection that was redirected trust the run's certificate.

    A client that ignores proxy variables may ignore SSL_CERT_FILE too, or may have read it before the seal.
    """

    def wrap(context: Any, *arguments: Any, **options: Any) -> Any:
        seal = _current_seal()
        host = options.get("server_hostname")
        if seal and host and _normalised_host(host) in seal.redirected_hosts:
            context.load_verify_locations(seal.certificate)
        return original(context, *arguments, **options)

    return wrap


def _guarding_the_child(original: Any) -> Any:
    """A child that is given an environment of its own would otherwise start without a guard."""

    def start(process: Any, *arguments: Any, **options: Any) -> Any:
        seal = _current_seal()
        if seal and options.get("env") is not None:
            given = {os.fsdecode(name): os.fsdecode(value) for name, value in options["env"].items()}
            options["env"] = {SEAL_VARIABLE: seal.description, **given, **loading_guards(given)}
        return original(process, *arguments, **options)

    return start


def _patch(owner: Any, name: str, wrap: Callable[[Any], Any]) -> None:
    original = getattr(owner, name)
    replacement = wrap(original)
    replacement.__wrapped__ = original  # `inspect.signature` follows this.
    _patches.append((owner, name, vars(owner).get(name), replacement))
    setattr(owner, name, replacement)


def _patch_socket(socket: Any) -> None:
    # `socket.getaddrinfo` calls this one, even for a module that imported the function by name.
    _patch(_socket, "getaddrinfo", _guarded_getaddrinfo)
    _patch(socket, "gethostbyname", _guarded_gethostbyname)
    _patch(socket.socket, "connect", _guarded_connect)
    _patch(socket.socket, "connect_ex", _guarded_connect_ex)


def _patch_ssl(ssl: Any) -> None:
    _patch(ssl.SSLContext, "wrap_socket", _trusting_the_run)
    _patch(ssl.SSLContext, "wrap_bio", _trusting_the_run)


def _patch_subprocess(subprocess: Any) -> None:
    if isinstance(subprocess.Popen, type):  # A test may have put a fake in its place.
        _patch(subprocess.Popen, "__init__", _guarding_the_child)


def _patch_uvloop(uvloop: Any) -> None:
    """uvloop looks up names and connects in C, where neither the other patches nor the audit hook see it."""
    from functools import partial
    from socket import getaddrinfo

    async def look_up(loop: Any, host: Any, port: Any, **options: Any) -> Any:
        return await loop.run_in_executor(None, partial(getaddrinfo, host, port, **options))

    _patch(uvloop.Loop, "getaddrinfo", lambda _: look_up)
    _patch(uvloop.Loop, "create_connection", _guarded_create_connection)
    _patch(uvloop.Loop, "sock_connect", _guarded_sock_connect)


def _patch_proactor(proactor_events: Any) -> None:
    """The event loop of Windows does not call a socket's `connect`."""
    _patch(proactor_events.BaseProactorEventLoop, "sock_connect", _guarded_sock_connect)


def _patch_aiohttp(resolver: Any) -> None:
    """If aiodns is installed, aiohttp looks up names in C. It is made to use `getaddrinfo` instead."""

    async def resolve(_: Any, *arguments: Any, **options: Any) -> Any:
        return await resolver.ThreadedResolver().resolve(*arguments, **options)

    _patch(resolver.AsyncResolver, "resolve", lambda _: resolve)


_PATCHERS = {
    "socket": _patch_socket,
    "ssl": _patch_ssl,
    "subprocess": _patch_subprocess,
    "uvloop": _patch_uvloop,
    "asyncio.proactor_events": _patch_proactor,
    "aiohttp.resolver": _patch_aiohttp,
}


class _PatchingLoader:
    """Loads a module with its usual loader, and then patches it."""

    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._loader.exec_module(module)
        _PATCHERS[module.__name__](module)


class _PatchingFinder:
    """An import hook. It lets the other finders find a module in `_PATCHERS`, and wraps their loader."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _PATCHERS:
            return None
        later_finders = sys.meta_path[sys.meta_path.index(self) + 1 :]
        for finder in later_finders:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec:
                spec.loader = _PatchingLoader(spec.loader)  # type: ignore[assignment]
                return spec
        return None


_FINDER = _PatchingFinder()


def _install() -> None:
    global _has_audit_hook
    for name, patcher in _PATCHERS.items():
        if sys.modules.get(name):
            patcher(sys.modules[name])
    sys.meta_path.insert(0, _FINDER)
    if not _has_audit_hook:  # A hook cannot be removed. Without a seal, it does nothing.
        sys.addaudithook(_audit)
        _has_audit_hook = True


def _uninstall() -> None:
    if _FINDER in sys.meta_path:
        sys.meta_path.remove(_FINDER)
    while _patches:
        owner, name, earlier, replacement = _patches.pop()
        if vars(owner).get(name) is not replacement:  # Another library has patched it since.
            continue
        if earlier is None:
            delattr(owner, name)
        else:
            setattr(owner, name, earlier)
