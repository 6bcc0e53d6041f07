"""What a seal does with each host."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from ...errors import MockError
from ...providers.table import HOSTS

_HOST = re.compile(
    r"(?:https?://)?(?:\[([0-9a-f:.]+)\]|([\w*-]+(?:\.[\w*-]+)*)\.?)(?::([0-9]{1,5}))?/?", re.A
)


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
        return fnmatchcase(other.host, self.host) and self.port in (None, other.port)

    @property
    def is_loopback(self) -> bool:
        """Unlike the client's test, this accepts `*.localhost`, and refuses a name such as 127.0.0.999."""
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost" or self.host.endswith(".localhost")

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port is None else f"{host}:{self.port}"


_PROVIDERS = [Address(host, None) for host in HOSTS]


def _patterns(texts: Iterable[str]) -> list[Address]:
    return [Address.parse(one) for text in texts for one in text.replace(",", " ").split()]


class Hosts:
    """The mock answers for a provider's host even if an --allow pattern matches it too."""

    def __init__(self, intercept: Iterable[str] = (), allow: Iterable[str] = ()) -> None:
        self.intercepted, self._allowed = _patterns(intercept), _patterns(allow)
        self.intercepted_loopback = [pattern for pattern in self.intercepted if pattern.is_loopback]
        for address in self.intercepted_loopback:
            if address.port is None:
                raise MockError(f"To intercept a server on loopback, name its port, as in {address}:11434.")
        for address in self._allowed:
            if self.treatment(address) == "answer":
                raise MockError(f"{address} cannot be allowed: in a sealed run the mock answers for it.")

    def treatment(self, address: Address) -> Literal["answer", "pass", "refuse"]:
        if any(pattern.covers(address) for pattern in (*_PROVIDERS, *self.intercepted)):
            return "answer"
        if address.is_loopback or any(pattern.covers(address) for pattern in self._allowed):
            return "pass"
        return "refuse"

    @property
    def no_proxy(self) -> str:
        """Loopback goes direct, except under a name that is intercepted."""
        taken = {pattern.host for pattern in self.intercepted_loopback}
        return ",".join(name for name in ("localhost", "127.0.0.1", "::1") if name not in taken)
