"""What a seal does with each host."""

import ipaddress
import re
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ...errors import MockError
from ...providers.table import HOSTS

_HOST = re.compile(
    r"(?:https?://)?(?:\[([0-9a-f:.]+)\]|([\w*-]+(?:\.[\w*-]+)*)\.?)(?::([0-9]{1,5}))?/?", re.A
)


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Address(NamedTuple):
    host: str
    """In lower case. In a pattern, `*` stands for anything."""
    port: int | None

    @classmethod
    def parse(cls, text: str) -> "Address":
        found = _HOST.fullmatch(text.strip().lower())
        if not found or int(found[3] or 0) > 65_535:
            raise MockError(f"{text!r} is not a host. Write example.com, *.example.com or example.com:8443.")
        return cls(found[1] or found[2], int(found[3]) if found[3] else None)

    def covers(self, other: "Address") -> bool:
        is_same_machine = self.host in _THIS_MACHINE and other.host in _THIS_MACHINE
        return (is_same_machine or fnmatchcase(other.host, self.host)) and self.port in (None, other.port)

    @property
    def is_loopback(self) -> bool:
        """Unlike the client's test, this accepts `*.localhost`, and refuses a name such as 127.0.0.999."""
        if _is_ip_address(self.host):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host == "localhost" or self.host.endswith(".localhost")

    @property
    def is_this_machine(self) -> bool:
        """Programs also reach their own servers by the address that they listen on, or by the host's name."""
        return self.is_loopback or self.host in (*_THIS_MACHINE, socket.gethostname().lower())

    @property
    def own_address(self) -> str:
        """For a host that is this machine, the address to use without looking it up."""
        return self.host if _is_ip_address(self.host) else "127.0.0.1"

    @property
    def is_remote_name(self) -> bool:
        """Whether this is one name in full, which a hosts file could list."""
        return not ("*" in self.host or self.is_this_machine or _is_ip_address(self.host))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


_PROVIDERS = [Address(host, None) for host in HOSTS]
# With the same port, these all lead to the same server.
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1")


def _patterns(texts: Iterable[str]) -> list[Address]:
    return [Address.parse(one) for text in texts for one in text.replace(",", " ").split()]


class Hosts:
    """The mock answers for a provider's host even if an --allow pattern matches it too."""

    def __init__(self, intercept: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self.intercepted = _patterns(intercept)
        self.allowed = _patterns(allow)
        self.answered = [*_PROVIDERS, *self.intercepted]
        self.intercepted_loopback = [pattern for pattern in self.intercepted if pattern.is_loopback]
        for address in self.intercepted_loopback:
            if address.port is None:
                raise MockError(f"To intercept a server on loopback, name its port, as in {address}:11434.")
        for address in self.allowed:
            if self.treatment(address) == "answer":
                raise MockError(f"{address} cannot be allowed: in a sealed run the mock answers for it.")

    def treatment(self, address: Address) -> Literal["answer", "pass", "refuse"]:
        if any(pattern.covers(address) for pattern in self.answered):
            return "answer"
        if address.is_this_machine or any(pattern.covers(address) for pattern in self.allowed):
            return "pass"
        return "refuse"

    def ports_named_for(self, host: str) -> set[int]:
        """The ports that `--intercept` and `--allow` give with this host."""
        patterns = (*self.intercepted, *self.allowed)
        return {pattern.port for pattern in patterns if pattern.port and fnmatchcase(host, pattern.host)}

    @property
    def no_proxy(self) -> str:
        """Loopback goes direct, except under a name that is intercepted."""
        taken = {pattern.host for pattern in self.intercepted_loopback}
        return ",".join(name for name in ("localhost", "127.0.0.1", "::1") if name not in taken)
