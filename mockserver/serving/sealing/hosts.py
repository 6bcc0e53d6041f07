"""The hosts that a seal knows of, and what it does with a connection to each.

There are three treatments. The mock *answers* for the providers' hosts, and for those named with
`--intercept`. A connection *passes* untouched if it is to this machine, or to a host named with `--allow`.
Every other host is *refused*.
"""

import ipaddress
import re
import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ...errors import MockError
from ...providers.table import HOSTS

_HOST = re.compile(
    r"""
    (?:https?://)?
    (?: \[ (?P<ipv6>[0-9a-f:.]+) \] | (?P<name>[\w*-]+(?:\.[\w*-]+)*) \.? )
    (?: : (?P<port>[0-9]{1,5}) )?
    /?
    """,
    re.ASCII | re.VERBOSE,
)
# With the same port, these all lead to the same server.
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1")


def _is_ip_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True


class Address(NamedTuple):
    """A host and a port that a client asks for, or a pattern that stands for several."""

    host: str
    """The host is in lower case. In a pattern, `*` stands for any text."""
    port: int | None
    """In a pattern, None stands for any port."""

    @classmethod
    def parse(cls, text: str) -> "Address":
        parts = _HOST.fullmatch(text.strip().lower())
        if not parts or int(parts["port"] or 0) > 65_535:
            raise MockError(f"{text!r} is not a host. Write example.com, *.example.com or example.com:8443.")
        port = int(parts["port"]) if parts["port"] else None
        return cls(parts["ipv6"] or parts["name"], port)

    def covers(self, other: "Address") -> bool:
        """Whether this pattern stands for the other address."""
        is_same_machine = self.host in _THIS_MACHINE and other.host in _THIS_MACHINE
        covers_host = is_same_machine or fnmatchcase(other.host, self.host)
        return covers_host and self.port in (None, other.port)

    @property
    def spellings(self) -> list["Address"]:
        """Every address that leads to the same server, including this one."""
        if self.host in _THIS_MACHINE:
            return [Address(host, self.port) for host in _THIS_MACHINE]
        return [self]

    @property
    def is_loopback(self) -> bool:
        """Unlike the SDK's own test, this accepts `*.localhost`, and refuses a name such as 127.0.0.999."""
        if _is_ip_address(self.host):
            return ipaddress.ip_address(self.host).is_loopback
        return self.host == "localhost" or self.host.endswith(".localhost")

    @property
    def is_this_machine(self) -> bool:
        """Besides loopback, programs reach their own servers by 0.0.0.0 or by the machine's name."""
        return self.is_loopback or self.host in (*_THIS_MACHINE, socket.gethostname().lower())

    @property
    def own_address(self) -> str:
        """The IP address of a host that is this machine, found without a lookup."""
        return self.host if _is_ip_address(self.host) else "127.0.0.1"

    @property
    def is_remote_name(self) -> bool:
        """Whether this is another machine's name, with no wildcard, so that a hosts file could list it."""
        return not ("*" in self.host or self.is_this_machine or _is_ip_address(self.host))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


_PROVIDERS = [Address(host, None) for host in HOSTS]


def _parse_patterns(flag_values: Iterable[str]) -> list[Address]:
    """Each value may hold several hosts, separated by commas or spaces."""
    patterns: list[Address] = []
    for value in flag_values:
        patterns += map(Address.parse, value.replace(",", " ").split())
    return patterns


class Hosts:
    """The hosts that one seal intercepts and allows."""

    def __init__(self, intercept: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self.intercepted = _parse_patterns(intercept)
        self.allowed = _parse_patterns(allow)
        self.answered = [*_PROVIDERS, *self.intercepted]
        self.intercepted_loopback = [pattern for pattern in self.intercepted if pattern.is_loopback]
        self.intercepted_spellings: list[Address] = []
        """Every address by which a client could ask for one of the intercepted servers on loopback."""
        for address in self.intercepted_loopback:
            self.intercepted_spellings += address.spellings
            if address.port is None:
                raise MockError(f"To intercept a server on loopback, name its port, as in {address}:11434.")
        for address in self.allowed:
            if self.treatment(address) == "answer":
                raise MockError(f"{address} cannot be allowed: in a sealed run the mock answers for it.")

    def treatment(self, address: Address) -> Literal["answer", "pass", "refuse"]:
        # This test comes first, so that an allowed pattern such as `*.ai` cannot let a provider be reached.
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
        """The value of NO_PROXY: each name of loopback that would not hide an intercepted host."""
        direct_names = ["localhost", "127.0.0.1", "::1"]
        for pattern in self.intercepted_spellings:
            # To urllib, curl and others, `localhost` in NO_PROXY also stands for every `*.localhost`.
            name = "localhost" if pattern.host.endswith(".localhost") else pattern.host
            if name in direct_names:
                direct_names.remove(name)
        return ",".join(direct_names)
