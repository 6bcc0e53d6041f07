"""A seal: the served mock, the proxy and the certificate authority that together keep a run offline."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from ... import environment
from ...core import Core
from ..server import serving
from . import java, preload
from .authority import Authority
from .hosts import Hosts
from .isolation.names import isolating
from .isolation.namespace import Namespace
from .preload.jev_mock_guard import put_first
from .proxy import Proxy

_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY")


class Seal:
    """Its addresses stay the same while the mock behind it changes, since clients remember their proxy."""

    def __init__(self, core: Core, stack: ExitStack) -> None:
        self._core = core
        self.url = stack.enter_context(serving(lambda: self._core, "127.0.0.1", 0))
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jev-mock-")))
        self._authority = Authority(self._folder)
        self._has_node_wrapper = preload.wrap_node(self._folder / "bin")
        proxy = Proxy(urlsplit(self.url).port or 0, self._authority, Hosts())
        self._proxy = stack.enter_context(proxy.running())

    def answer_with(self, core: Core, hosts: Hosts) -> None:
        core.intercepted = tuple(pattern.host for pattern in hosts.intercepted)
        self._core, self._proxy.hosts = core, hosts
        self._proxy.disconnect()

    def isolating(self) -> AbstractContextManager[Namespace]:
        return isolating(self._proxy, self._folder)

    def variables(self, cache_scope: str) -> dict[str, str | None]:
        key, provider = self._core.api_key or environment.DUMMY_KEY, self._core.settings.provider
        local = [
            f"{scheme}://{address}"
            for address in self._proxy.hosts.intercepted_loopback
            for scheme in ("http", "https")
        ]
        intercepted_ports = [
            address.port for address in self._proxy.hosts.intercepted_loopback if address.port
        ]
        variables: dict[str, str | None] = {
            **dict.fromkeys(environment.proxy_variables()),
            **environment.pointing_at(self.url, key, provider, cache_scope),
            **environment.for_every_provider(self.url, key),
            **self._authority.variables,
            # A client believes that it is talking to the real host, and must not cache as if it were.
            environment.CACHE_SCOPE: " ".join([self.url, *local, "*", cache_scope]),
            "NODE_USE_ENV_PROXY": "1",
            **java.variables(self._proxy.url, self._authority.java_trust_store),
            **preload.variables(self._proxy.port, intercepted_ports, self._authority.certificate),
        }
        if self._has_node_wrapper:
            variables["PATH"] = put_first(str(self._folder / "bin"), os.environ.get("PATH"), os.pathsep)
        for name in _PROXY_VARIABLES:
            variables[name] = variables[name.lower()] = self._proxy.url
        variables["NO_PROXY"] = variables["no_proxy"] = self._proxy.hosts.no_proxy
        return variables

    def take_problems(self) -> list[str]:
        """What must fail the run, even if the code under test swallowed it. Each is given once."""
        problems = self._core.take_problems(even_if_read=True)
        return problems + self._core.take_unknown_routes() + self._proxy.take_problems()


@contextmanager
def sealing(core: Core, hosts: Hosts) -> Iterator[Seal]:
    with ExitStack() as stack:
        seal = Seal(core, stack)
        seal.answer_with(core, hosts)
        yield seal
