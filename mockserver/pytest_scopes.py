"""Mocks that last for a class, a module or a session.

A wide mock keeps its identity, its transport and its URL for its whole scope, so a wide fixture can build a
client or start a server on it. During a test it is only another name for that test's `jev_mock`, which is how
rules and the log are reset between tests. What wide fixtures scripted is where each test starts from.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

from .mock import MockJev
from .pytest_session import pointed_at


class WideMocks:
    def __init__(self) -> None:
        self.mocks: dict[str, MockJev] = {}
        """By scope."""
        self._urls: dict[str, MockJev] = {}
        self._environment = ExitStack()

    @property
    def url(self) -> str | None:
        """The URL that the environment points at between tests: that of the mock served last."""
        return next(reversed(self._urls), None)

    @contextmanager
    def opened(self, scope: str) -> Iterator[MockJev]:
        self.mocks[scope] = MockJev()
        try:
            yield self.mocks[scope]
        finally:
            del self.mocks[scope]

    @contextmanager
    def served(self, mock: MockJev) -> Iterator[str]:
        with mock.serve() as url:
            self._urls[url] = mock
            try:
                self._point_at_newest()
                yield url
            finally:
                del self._urls[url]
                self._point_at_newest()

    def _point_at_newest(self) -> None:
        # Scopes need not nest: a session's fixture may begin within a module's, and outlast it.
        self._environment.close()
        if self.url:
            self._environment.enter_context(pointed_at(self._urls[self.url], self.url))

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
