"""Making hosts' names lead to the proxy, inside the namespace.

This serves the clients that know of no proxy and have no guard. Such a client looks up a name, and connects
to the address that it gets. So each host is given a loopback address of its own, such as 127.77.0.1. The
proxy listens there on the host's ports, and knows which host a connection is for by where it arrived.

The namespace's /etc/hosts lists each host whose whole name is known. It cannot hold a pattern such as
`*.databricks.com`, so a name server answers for all other names.
"""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ....errors import MockError
from ..hosts import Address, Hosts
from ..proxy import Proxy
from . import dns
from .namespace import Namespace, opened_namespace

_NAME_SERVER = "127.0.0.53"
_FIRST_ADDRESS = ipaddress.IPv4Address("127.77.0.1")
_WEB_PORTS = {80, 443}
_MAX_NAMES = 128
_MAX_QUERY_BYTES = 4096


class _NameServer:
    def __init__(self, proxy: Proxy, namespace: Namespace) -> None:
        self._proxy = proxy
        self._namespace = namespace
        self._addresses: dict[str, str] = {}

    def address_of(self, name: str) -> str | None:
        """The address that stands for a host, or None if the host is refused.

        The first call for a host opens its entrances.
        """
        if name in self._addresses:
            return self._addresses[name]
        hosts = self._proxy.hosts
        if Address(name, None).is_this_machine:
            return "127.0.0.1"
        ports = hosts.ports_named_for(name) | _WEB_PORTS
        if all(hosts.treatment(Address(name, port)) == "refuse" for port in ports):
            self._proxy.note_refusal(Address(name, None))
            return None
        if len(self._addresses) == _MAX_NAMES:
            self._proxy.note(f"Refused {name}, as a namespace holds at most {_MAX_NAMES} names.")
            return None
        address = str(_FIRST_ADDRESS + len(self._addresses))
        self._addresses[name] = address
        for port in ports:
            # A server of the command's own may have taken this port on every address.
            with suppress(OSError):
                self._proxy.add_entrance(self._namespace.listen(address, port), Address(name, port))
        return address

    def serve(self) -> None:
        server = self._namespace.new_socket(socket.AF_INET, socket.SOCK_DGRAM)

        def answer() -> None:
            query, client = server.recvfrom(_MAX_QUERY_BYTES)
            with suppress(ValueError):
                server.sendto(dns.reply_to(query, self.address_of), client)

        self._proxy.acceptor.watch(server, answer)
        server.bind((_NAME_SERVER, 53))


def _loopback_servers(hosts: Hosts) -> dict[int, Address]:
    """The intercepted and allowed servers on loopback, by their port."""
    servers = {}
    for address in (*hosts.allowed, *hosts.intercepted):
        if not address.is_this_machine:
            continue
        if not address.port:
            raise MockError(
                f"To allow a server on loopback with --isolate, name its port, as in {address}:5432."
            )
        servers[address.port] = address
    return servers


def _system_file(name: str) -> str:
    path = Path("/etc", name)
    return path.read_text("utf-8", "replace") if path.exists() else ""


def _write_files(folder: Path) -> list[Path]:
    """Write the namespace's own versions of the files in /etc that say how names are looked up."""
    # The system's line for hosts is replaced. It may name a service such as systemd-resolved, which would
    # answer from outside the namespace, over a Unix socket.
    sources = [line for line in _system_file("nsswitch.conf").splitlines() if not line.startswith("hosts:")]
    contents = {
        "hosts": "",  # `isolating` fills this in once the hosts have their addresses.
        # The search list is emptied, or else a client would also try each name under the machine's domain.
        "resolv.conf": f"nameserver {_NAME_SERVER}\nsearch .\n",
        "nsswitch.conf": "\n".join([*sources, "hosts: files dns", ""]),
    }
    # A file can be mounted only over a file that exists.
    files = [folder / name for name in contents if Path("/etc", name).exists()]
    for file in files:
        file.write_text(contents[file.name], "utf-8")
    return files


def _hosts_file(hosts: Hosts, name_server: _NameServer) -> str:
    lines = ["127.0.0.1 localhost", "::1 localhost", f"127.0.0.1 {socket.gethostname()}"]
    whole_names = [pattern.host for pattern in (*hosts.answered, *hosts.allowed) if pattern.is_remote_name]
    for name in dict.fromkeys(whole_names):
        if address := name_server.address_of(name):
            lines.append(f"{address} {name}")
    return "\n".join([*lines, ""])


@contextmanager
def isolating(proxy: Proxy, folder: Path) -> Iterator[Namespace]:
    """A namespace that holds the mock, the proxy and the hosts that were named, and nothing else."""
    servers = _loopback_servers(proxy.hosts)
    with opened_namespace(_write_files(folder)) as namespace:
        name_server = _NameServer(proxy, namespace)
        try:
            proxy.serve_in(namespace)
            for port, address in servers.items():
                proxy.add_entrance(namespace.listen(address.own_address, port), address)
            hosts_file = _hosts_file(proxy.hosts, name_server)
            name_server.serve()
        except OSError as error:
            raise MockError(
                f"--isolate cannot listen in its namespace: {error}. The command was not run."
            ) from None
        # The file is already mounted. It must be written in place, or the namespace would not see the change.
        (folder / "hosts").write_text(hosts_file, "utf-8")
        yield namespace
