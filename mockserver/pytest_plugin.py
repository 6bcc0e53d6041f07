"""Fixtures for tests that use Jev. Each test gets its own mock."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from typesafe_jev import AsyncJevClient, JevClient

    from .mock import MockJev

_MOCK: pytest.StashKey[MockJev] = pytest.StashKey()
_SHOWN = 10


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "jev_mock(**keywords): make this test's MockJev with these keywords")


@pytest.fixture
def jev_mock(request: pytest.FixtureRequest) -> MockJev:
    """The mock behind this test's other Jev fixtures."""
    from .mock import MockJev

    markers = reversed(list(request.node.iter_markers("jev_mock")))
    mock = MockJev(**{name: value for marker in markers for name, value in marker.kwargs.items()})
    request.node.stash[_MOCK] = mock
    return mock


@pytest.fixture
def jev_client(jev_mock: MockJev) -> Iterator[JevClient]:
    """A client that reaches the mock in process."""
    with jev_mock.client() as client:
        yield client


@pytest.fixture
def jev_async_client(jev_mock: MockJev) -> AsyncJevClient:
    """An async client that reaches the mock in process. It opens nothing, so it suits any async plugin."""
    return jev_mock.async_client()


@pytest.fixture
def jev_url(jev_mock: MockJev, monkeypatch: pytest.MonkeyPatch) -> Iterator[str]:
    """The mock's loopback URL, with the environment set so that unmodified code uses it."""
    with jev_mock.serve() as url:
        for name, value in jev_mock.environment(url).items():
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("TYPESAFE_DEFAULT_MODEL", raising=False)
        yield url


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if mock := item.stash.get(_MOCK, None):
        if report.failed:
            lines = [
                f"{mock.request_count} arrived; the last {_SHOWN} at most:",
                *map(str, mock.requests[-_SHOWN:]),
            ]
            lines += [f"error: {error}" for error in mock.errors[-_SHOWN:]]
            lines += [f"unused: {rule}" for rule in mock.unused_rules]
            report.sections.append(("Requests to the Jev mock", "\n".join(lines)))
        if report.when == "teardown":
            del item.stash[_MOCK]  # Items live for the whole session, and a log can be large.
    return report
