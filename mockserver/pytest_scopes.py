"""Mocks that last for a class, a module or a session.

A wide mock keeps its identity, its transport and its URL for its whole scope, so a wide fixture can build a
client or start a server on it. During a test it is only another name for that test's `jev_mock`, which is how
rules and the log are reset between tests. What wide fixtures scripted is where each test starts from.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .mock import MockJev
from .pytest_session import pointed_at
from .serving.listening import serving_on_demand


class _Address(NamedTuple):
    mock: MockJev
    url: str
    transport: object | None


class WideMocks:
    def __init__(self) -> None:
        self.mocks: dict[str, MockJev] = {}
        """By scope."""
        self._urls: dict[str, MockJev] = {}
        """Those that fixtures asked for."""
        self._addresses: dict[MockJev, _Address] = {}
        """How the code's own clients reach each mock when no fixture asked for a URL."""
        self._in_use: list[MockJev] = []
        self._pointed_at: _Address | None = None
        self._environment = ExitStack()

    @property
    def url(self) -> str | None:
        """The URL that the environment points at between tests: that of the mock served last."""
        return next(reversed(self._urls), None)

    @contextmanager
    def opened(self, scope: str) -> Iterator[MockJev]:
        mock = MockJev()
        with serving_on_demand(lambda: mock._core) as url:
            self.mocks[scope] = mock
            self._addresses[mock] = _Address(mock, url, mock.transport)
            self._in_use.insert(0, mock)
            try:
                self._point()
                yield mock
            finally:
                del self.mocks[scope]
                del self._addresses[mock]
                self._in_use = [other for other in self._in_use if other is not mock]
                self._point()

    @contextmanager
    def served(self, mock: MockJev) -> Iterator[str]:
        with mock.serve() as url:
            self._urls[url] = mock
            try:
                self._point()
                yield url
            finally:
                del self._urls[url]
                self._point()

    def prepare_for(self, fixtures: Collection[str]) -> None:
        """Before a test with these fixtures. One that uses no wide mock may be meant for a real host."""
        self._in_use = self.used_by(fixtures)
        self._point()

    def _point(self) -> None:
        address = None
        if self.url:
            address = _Address(self._urls[self.url], self.url, None)
        elif self._in_use:
            address = self._addresses[self._in_use[0]]
        if address != self._pointed_at:
            # Scopes need not nest: a session's fixture may begin within a module's, and outlast it.
            self._environment.close()
            self._pointed_at = address
            if address:
                self._environment.enter_context(pointed_at(*address))

    def used_by(self, fixtures: Collection[str]) -> list[MockJev]:
        """The wide mocks that a test with these fixtures depends on, narrowest scope first."""
        scopes = [scope for scope in ("class", "module", "session") if scope in self.mocks]
        return [self.mocks[one] for one in scopes if {f"jev_mock_{one}", f"jev_url_{one}"} & {*fixtures}]

    @contextmanager
    def standing_for(self, mock: MockJev) -> Iterator[None]:
        """Within the block, every wide mock shares this mock's rules and log."""
        own_cores = {wide: wide._core for wide in self.mocks.values()}
        for wide in own_cores:
            wide._core = mock._core
        try:
            yield
        finally:
            for wide, core in own_cores.items():
                wide._core = core
