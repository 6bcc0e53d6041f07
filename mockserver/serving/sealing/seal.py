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
    """A running seal, which lasts until `stack` is closed.

    Clients remember their proxy. So the seal keeps its addresses, while the mock behind it can be changed.
    """

    def __init__(self, core: Core, stack: ExitStack) -> None:
        self._core = core
        self.url = stack.enter_context(serving(lambda: self._core, "127.0.0.1", 0))
        self._folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="jev-mock-")))
        self._authority = Authority(self._folder)
        self._has_node_wrapper = preload.wrap_node(self._folder / "bin")
        proxy = Proxy(urlsplit(self.url).port or 0, self._authority, Hosts())
        self._proxy = stack.enter_context(proxy.running())

    def answer_with(self, core: Core, hosts: Hosts) -> None:
        """Put this mock and these hosts behind the seal, and end the connections of the earlier ones."""
        names = [pattern.host for pattern in hosts.intercepted]
        # These keep their ports, because the mock's own address is on loopback too.
        local_servers = [str(address) for address in hosts.intercepted_spellings]
        core.intercepted = (*names, *local_servers)
        self._core = core
        self._proxy.hosts = hosts
        self._proxy.disconnect()

    def isolating(self) -> AbstractContextManager[Namespace]:
        return isolating(self._proxy, self._folder)

    def variables(self, cache_scope: str) -> dict[str, str | None]:
        """The changes to the environment that put a process under this seal. None removes a variable."""
        key = self._core.client_key
        hosts = self._proxy.hosts
        intercepted_ports = [address.port for address in hosts.intercepted_loopback if address.port]
        variables: dict[str, str | None] = {
            # The user's proxy variables are all removed, since a tool's own would override the seal's.
            **dict.fromkeys(environment.proxy_variables()),
            **environment.pointing_at(self.url, key, self._core.settings.provider, cache_scope),
            **environment.for_every_provider(self.url, key),
            **self._authority.variables,
            environment.CACHE_SCOPE: " ".join([*self._mocked_origins(), cache_scope]),
            "NODE_USE_ENV_PROXY": "1",
            **java.variables(self._proxy.url, self._authority.java_trust_store),
            **preload.variables(self._proxy.port, intercepted_ports, self._authority.certificate),
        }
        if self._has_node_wrapper:
            variables["PATH"] = put_first(str(self._folder / "bin"), os.environ.get("PATH"), os.pathsep)
        for name in _PROXY_VARIABLES:
            variables[name] = variables[name.lower()] = self._proxy.url
        variables["NO_PROXY"] = variables["no_proxy"] = hosts.no_proxy
        return variables

    def _mocked_origins(self) -> list[str]:
        """The origins at which the mock answers, where `*` stands for every remote host.

        A sealed client believes that it is talking to the real host. Its cache is given this list, so that it
        does not store the mock's answers as that host's.
        """
        origins = [self.url]
        for address in self._proxy.hosts.intercepted_spellings:
            origins += [f"http://{address}", f"https://{address}"]
        return [*origins, "*"]

    def take_problems(self) -> list[str]:
        """The problems since the last call. Each fails the run, even if the code under test caught it."""
        problems = self._core.take_problems(even_if_read=True)
        return problems + self._core.take_unknown_routes() + self._proxy.take_problems()


@contextmanager
def sealing(core: Core, hosts: Hosts) -> Iterator[Seal]:
    with ExitStack() as stack:
        seal = Seal(core, stack)
        seal.answer_with(core, hosts)
        yield seal
