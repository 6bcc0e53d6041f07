"""Fixtures for tests that use Jev. Each test gets its own mock.

pytest imports this in every run, so the mock itself is loaded only by a test that needs it.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

if TYPE_CHECKING:
    from pydantic import SecretStr

    from typesafe_jev import AsyncJevClient, JevClient

    from .mock import MockJev
    from .pytest_scopes import WideMocks
    from .pytest_session import SealedSession

_MOCK: pytest.StashKey[MockJev] = pytest.StashKey()
_SEALED: pytest.StashKey[SealedSession] = pytest.StashKey()
_WIDE: pytest.StashKey[WideMocks] = pytest.StashKey()
_RUN_MARK: pytest.StashKey[str] = pytest.StashKey()
_REAL_KEY: pytest.StashKey[SecretStr] = pytest.StashKey()
_PASSED: pytest.StashKey[bool] = pytest.StashKey()
_OWN_KEYWORDS = ("sealed", "intercept", "allow", "cassette")
_SHOWN = 10
_FLAGS: dict[str, dict[str, Any]] = {
    "record": {
        "choices": ("missing", "all"),
        "help": "send upstream, with TYPESAFE_API_KEY, the requests that cassettes lack, or all of them",
    },
    "upstream": {
        "metavar": "URL",
        "default": "https://api.typesafe.ai",
        "help": "where recording sends them (default: %(default)s)",
    },
}


def pytest_addoption(parser: pytest.Parser) -> None:
    for name, options in _FLAGS.items():
        parser.getgroup("jev_mock", "the Jev mock").addoption(f"--jev-mock-{name}", **options)
    parser.addini("jev_mock_sealed", "seal every test, as jev-mock run --sealed does", type="bool")
    parser.addini("jev_mock_intercept", "other hosts for the mock to answer for when sealed", type="args")
    parser.addini("jev_mock_allow", "hosts that sealed tests may reach", type="args")


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(parser: pytest.Parser) -> Generator[None, None, None]:
    """The short flags come last, and only if free: other plugins use them, and a clash stops pytest."""
    yield
    for name, options in _FLAGS.items():
        if _is_free(parser, flag := f"--jev-{name}"):
            parser.getgroup("jev_mock").addoption(flag, dest=f"jev_mock_{name}", **options)


def _is_free(parser: pytest.Parser, flag: str) -> bool:
    return not any(
        flag in option.names() for group in (parser._anonymous, *parser._groups) for option in group.options
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "jev_mock(sealed=, intercept=, allow=, cassette=, **keywords): set up this test's MockJev",
    )
    config.stash[_RUN_MARK] = os.environ.get("JEV_MOCK_RUN_MARK", "")  # Tests may clear the environment.
    if config.getoption("jev_mock_record"):  # Read now, before a seal or a fixture replaces it.
        from .environment import real_key

        if not (key := real_key()):
            raise pytest.UsageError("--jev-record needs the upstream's real key in TYPESAFE_API_KEY.")
        config.stash[_REAL_KEY] = key


def _keywords(item: pytest.Item) -> dict[str, Any]:
    """The keywords of every `jev_mock` marker on a test. The marker nearest to the test wins."""
    markers = reversed(list(item.iter_markers("jev_mock")))
    return {name: value for marker in markers for name, value in marker.kwargs.items()}


def _is_sealed(item: pytest.Item) -> bool:
    return bool(_keywords(item).get("sealed", item.config.getini("jev_mock_sealed")))


def _sealed_session(config: pytest.Config) -> SealedSession:
    if _SEALED not in config.stash:
        from .pytest_session import SealedSession

        config.stash[_SEALED] = SealedSession(config)
    return config.stash[_SEALED]


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """Apply `jev_mock_sealed` before collection, to cover clients made on import or by wider fixtures."""
    config = session.config
    if config.getini("jev_mock_sealed") and not config.pluginmanager.has_plugin("dsession"):
        from .errors import MockError

        try:
            _sealed_session(config).seal_between_tests()
        except MockError as error:
            raise pytest.UsageError(str(error)) from None
    return (yield)


@pytest.fixture
def jev_mock(request: pytest.FixtureRequest) -> Iterator[MockJev]:
    """The mock behind this test's other Jev fixtures."""
    from .mock import MockJev

    item, keywords = request.node, _keywords(request.node)
    mock = MockJev(**{name: value for name, value in keywords.items() if name not in _OWN_KEYWORDS})
    item.stash[_MOCK] = mock
    with ExitStack() as stack:
        if wide := request.config.stash.get(_WIDE, None):
            for wider in wide.used_by(request.fixturenames):
                mock._core.inherit(wider._core)
            stack.enter_context(wide.standing_for(mock))
        if keywords.get("cassette"):
            _insert_cassette(request, mock, stack)
        yield mock
    _tell_the_run(request.config, mock)
    for notice in mock._core.replay.notices if mock._core.replay else ():
        _warn(item, notice)
    if keywords.get("cassette"):
        _fail_on(mock._core.take_misses())
    elif item.stash.get(_PASSED, False) and not mock._core.errors_were_read:
        for miss in mock._core.take_misses():
            _warn(item, f"The test passed, though the mock could not answer. {miss}")


def _tell_the_run(config: pytest.Config, mock: MockJev) -> None:
    """`jev-mock run` warns if no request arrived, and cannot see those that reach a fixture's mock."""
    if mock._core.was_reached and config.stash[_RUN_MARK]:
        with suppress(OSError):
            Path(config.stash[_RUN_MARK]).touch()


def _insert_cassette(request: pytest.FixtureRequest, mock: MockJev, stack: ExitStack) -> None:
    from .environment import DUMMY_KEY
    from .errors import MockError
    from .recordings import cassette

    item, config, core = request.node, request.config, mock._core
    if _keywords(item)["cassette"] is not True or core.replay:
        raise MockError("cassette is True or False. To name a recording, give replay= in its place.")
    mock._require_no_answers()
    path = cassette.cassette_path(item.path, item.nodeid.partition("::")[2])
    mode = config.getoption("jev_mock_record")
    core.replay = None if mode == "all" else cassette.playing(path)
    if mode:
        keys = {core.api_key or DUMMY_KEY: config.stash[_REAL_KEY]}
        with ExitStack() as unsealed:
            if sealed := config.stash.get(_SEALED, None):  # The recorder itself must get out.
                unsealed.enter_context(sealed.lifted())
            recording = cassette.recording(path, config.getoption("jev_mock_upstream"), keys, core.replay)
            core.recorder = stack.enter_context(recording)


@pytest.fixture(autouse=True)
def _jev_mock_seal(request: pytest.FixtureRequest) -> Iterator[None]:
    """Applies the marker and the setting, which hold whether or not the test names a fixture."""
    item, keywords = request.node, _keywords(request.node)
    wide = request.config.stash.get(_WIDE, None)
    if wide and wide.mocks:
        request.getfixturevalue("jev_mock")
    if _is_sealed(item):
        mock, session = request.getfixturevalue("jev_mock"), _sealed_session(request.config)
        with session.sealing(mock, keywords.get("intercept", ()), keywords.get("allow", ())):
            yield
            problems = session.take_problems()
        _fail_on(problems)
        return
    if "sealed" not in keywords and keywords.keys() & {"intercept", "allow"}:
        pytest.fail("jev_mock: intercept and allow need sealed=True.", pytrace=False)
    with ExitStack() as stack:
        if sealed := request.config.stash.get(_SEALED, None):
            stack.enter_context(sealed.lifted())
        if keywords.get("cassette"):
            _keep_own_clients_in(request, stack)
        elif wide and wide.url:  # Set again, for this test's own settings and cache scope.
            from .pytest_session import pointed_at

            stack.enter_context(pointed_at(request.getfixturevalue("jev_mock"), wide.url))
        yield


def _keep_own_clients_in(request: pytest.FixtureRequest, stack: ExitStack) -> None:
    """Under a cassette, code that makes its own client must not call the service."""
    from .pytest_session import pointed_at, serve_if_possible

    mock = request.getfixturevalue("jev_mock")
    if "jev_url" in request.fixturenames:
        url = request.getfixturevalue("_jev_mock_served")
    else:
        url = serve_if_possible(mock, stack)
    # Our own clients need no socket, so the URL is for other clients and for child processes.
    stack.enter_context(pointed_at(mock, url, mock.transport))


@pytest.fixture
def jev_mock_client(jev_mock: MockJev) -> Iterator[JevClient]:
    """A client that reaches the mock in process."""
    with jev_mock.client() as client:
        yield client


@pytest.fixture
def jev_mock_async_client(jev_mock: MockJev) -> AsyncJevClient:
    """An async client that reaches the mock in process. It opens nothing, so it suits any async plugin."""
    return jev_mock.async_client()


@pytest.fixture
def _jev_mock_served(jev_mock: MockJev) -> Iterator[str]:
    with jev_mock.serve() as url:
        yield url


@pytest.fixture
def jev_url(
    request: pytest.FixtureRequest, jev_mock: MockJev, monkeypatch: pytest.MonkeyPatch
) -> Iterator[str]:
    """The mock's loopback URL, with the environment set so that unmodified code uses it."""
    from typesafe_jev.client.redirection import redirected

    from .environment import OUTSIDE_CHOICES
    from .pytest_session import apply

    if _is_sealed(request.node):
        session = _sealed_session(request.config)
        url = session.url
        apply(monkeypatch, session.variables())
    else:
        url = request.getfixturevalue("_jev_mock_served")
        apply(monkeypatch, dict.fromkeys(OUTSIDE_CHOICES) | jev_mock.environment(url))
    with redirected():
        yield url


def _wide_fixtures(scope: Literal["class", "module", "session"]) -> tuple[object, object]:
    @pytest.fixture(scope=scope, name=f"jev_mock_{scope}")
    def wide_mock(request: pytest.FixtureRequest) -> Iterator[MockJev]:
        """A mock for wider fixtures. During each test it is that test's `jev_mock`."""
        from .pytest_scopes import WideMocks

        with request.config.stash.setdefault(_WIDE, WideMocks()).opened(scope) as mock:
            yield mock
        _tell_the_run(request.config, mock)

    @pytest.fixture(scope=scope, name=f"jev_url_{scope}")
    def wide_url(request: pytest.FixtureRequest) -> Iterator[str]:
        """`jev_url` for wider fixtures."""
        mock = request.getfixturevalue(f"jev_mock_{scope}")
        with request.config.stash[_WIDE].served(mock) as url:
            yield url

    return wide_mock, wide_url


jev_mock_class, jev_url_class = _wide_fixtures("class")
jev_mock_module, jev_url_module = _wide_fixtures("module")
jev_mock_session, jev_url_session = _wide_fixtures("session")


def _fail_on(problems: list[str]) -> None:
    if problems:
        pytest.fail("\n".join(f"jev-mock: {problem}" for problem in problems), pytrace=False)


def _warn(item: pytest.Item, message: str) -> None:
    """Add a warning to pytest's summary. It bypasses the filters, so that `-W error` cannot fail the test."""
    path, line, _ = item.reportinfo()
    warning = pytest.PytestWarning(f"jev-mock: {message}")
    recorded = warnings.WarningMessage(warning, pytest.PytestWarning, os.fspath(path), (line or 0) + 1)
    item.ihook.pytest_warning_recorded.call_historic(
        kwargs={"warning_message": recorded, "when": "runtest", "nodeid": item.nodeid, "location": None}
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    """Fail a test whose code swallowed a miss or a refusal. Its teardown reports any that come later."""
    sealed, mock = item.config.stash.get(_SEALED, None), item.stash.get(_MOCK, None)

    def take_problems() -> list[str]:
        if sealed and _is_sealed(item):
            return sealed.take_problems()
        return mock._core.take_misses() if mock and _keywords(item).get("cassette") else []

    try:
        yield
    except Exception as error:
        for problem in take_problems():
            error.add_note(f"jev-mock: {problem}")
        raise
    _fail_on(take_problems())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if mock := item.stash.get(_MOCK, None):
        if report.when == "call":
            item.stash[_PASSED] = report.passed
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Wider fixtures are torn down after the test's own. Report their problems against this test too."""
    yield
    if sealed := item.config.stash.get(_SEALED, None):
        _fail_on(sealed.take_problems())
