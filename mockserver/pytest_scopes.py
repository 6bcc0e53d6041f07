"""Mocks for pytest fixtures that last for a class, a module or a session. They are called *wide* mocks.

A wide mock keeps the same transport and the same URL for its whole scope, so a wide fixture can build a
client or start a server on it. But each test needs rules and a log of its own. So for the length of a test,
every wide mock is given the core of that test's `jev_mock`. That core starts with the rules and settings that
the wide fixtures gave.

Between tests, the environment points at one wide mock, so that the code in wide fixtures reaches it.
"""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from .mock import MockJev, core_of, replace_core
from .pytest_session import pointed_at
from .serving.listening import serving_on_demand


class _Target(NamedTuple):
    """A mock that the environment can point at. With a transport, the SDK's clients need no socket."""

    mock: MockJev
    url: str
    transport: object | None


class WideMocks:
    def __init__(self) -> None:
        self.mocks: dict[str, MockJev] = {}
        """The wide mocks that exist, by the name of their scope."""
        self._served: dict[str, MockJev] = {}
        """The mocks that are served for a fixture such as `jev_url_module`, by their URL."""
        self._default_targets: dict[MockJev, _Target] = {}
        """How the code's own clients reach each mock when no fixture has asked for a URL."""
        self._in_use: list[MockJev] = []
        """The mocks that the current test depends on. The environment points at the first."""
        self._target: _Target | None = None
        self._environment = ExitStack()

    @property
    def url(self) -> str | None:
        """The URL that a wide fixture asked for most recently, if any is still served."""
        return next(reversed(self._served), None)

    @contextmanager
    def opened(self, scope: str) -> Iterator[MockJev]:
        """Make the mock of a scope, and point the environment at it."""
        mock = MockJev()
        with serving_on_demand(lambda: core_of(mock)) as url:
            self.mocks[scope] = mock
            self._default_targets[mock] = _Target(mock, url, mock.transport)
            self._in_use.insert(0, mock)
            try:
                self._update_environment()
                yield mock
            finally:
                del self.mocks[scope]
                del self._default_targets[mock]
                self._in_use = [other for other in self._in_use if other is not mock]
                self._update_environment()

    @contextmanager
    def served(self, mock: MockJev) -> Iterator[str]:
        """Serve a wide mock over HTTP, and point the environment at its URL."""
        with mock.serve() as url:
            self._served[url] = mock
            try:
                self._update_environment()
                yield url
            finally:
                del self._served[url]
                self._update_environment()

    def prepare_for(self, fixtures: Collection[str]) -> None:
        """Point the environment at the wide mock that a test with these fixtures depends on.

        A test that depends on none may be meant to call a real host, so its clients are not redirected.
        """
        self._in_use = self.used_by(fixtures)
        self._update_environment()

    def _update_environment(self) -> None:
        target = None
        if self.url:
            target = _Target(self._served[self.url], self.url, transport=None)
        elif self._in_use:
            target = self._default_targets[self._in_use[0]]
        if target != self._target:
            # The old changes are undone first, and not stacked, because scopes need not nest. A session's
            # fixture may begin within a module's, and outlast it.
            self._environment.close()
            self._target = target
            if target:
                self._environment.enter_context(pointed_at(*target))

    def used_by(self, fixtures: Collection[str]) -> list[MockJev]:
        """The wide mocks that a test with these fixtures depends on, narrowest scope first."""
        used_mocks = []
        for scope in ("class", "module", "session"):
            is_requested = f"jev_mock_{scope}" in fixtures or f"jev_url_{scope}" in fixtures
            if is_requested and scope in self.mocks:
                used_mocks.append(self.mocks[scope])
        return used_mocks

    @contextmanager
    def standing_for(self, mock: MockJev) -> Iterator[None]:
        """Within the block, every wide mock shares this mock's rules and log."""
        own_cores = {wide_mock: core_of(wide_mock) for wide_mock in self.mocks.values()}
        for wide_mock in own_cores:
            replace_core(wide_mock, core_of(mock))
        try:
            yield
        finally:
            for wide_mock, core in own_cores.items():
                replace_core(wide_mock, core)
