"""Fixtures for tests that use Jev. Each test gets its own mock.

pytest imports this in every run, so the mock itself is loaded only by a test that needs it.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, suppress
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
# Every fixture of ours depends on one of these.
_ROOT_FIXTURES = frozenset(
    ["_jev_mock_of_test"]
    + [f"jev_{kind}_{scope}" for kind in ("mock", "url") for scope in ("class", "module", "session")]
)
_SHOWN = 10
_FLAGS: dict[str, dict[str, Any]] = {
    "record": {
        "choices": ("missing", "all"),
        "help": "record cassettes from the real service, with the key in TYPESAFE_API_KEY. "
        "'missing' sends only the requests that a cassette lacks, and 'all' records each cassette again",
    },
    "upstream": {
        "metavar": "URL",
        "default": "https://api.typesafe.ai",
        "help": "the base URL that cassettes are recorded from (default: %(default)s)",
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


def _has_mock(item: pytest.Item) -> bool:
    """Whether a test uses any of our fixtures, or has a marker that sets up its mock."""
    if not _ROOT_FIXTURES.isdisjoint(getattr(item, "fixturenames", ())):
        return True
    keywords = _keywords(item)
    is_exempt = keywords.get("sealed") is False and not keywords.get("cassette")
    return item.get_closest_marker("jev_mock") is not None and not is_exempt


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Wider fixtures are set up before the test's own, so they are kept from real hosts here."""
    if wide := item.config.stash.get(_WIDE, None):
        wide.prepare_for(getattr(item, "fixturenames", ()))
    if not _has_mock(item):
        yield
        return
    from .pytest_session import guarding_setup

    with guarding_setup() as problems:
        yield
    _fail_on(problems)


@pytest.fixture
def _jev_mock_of_test(request: pytest.FixtureRequest) -> Iterator[MockJev]:
    from .mock import MockJev

    item = request.node
    keywords = _keywords(item)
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
        if keywords.get("cassette") and mock._core.recorder:
            mock._core.recorder.was_cut_short = _PASSED not in item.stash  # As after Ctrl-C.
    _tell_the_run(request.config, mock)
    for notice in mock._core.replay.notices if mock._core.replay else ():
        _warn(item, notice)
    if item.stash.get(_PASSED, False) or keywords.get("cassette"):
        _fail_on(_take_own_problems(item))


@pytest.fixture
def _jev_mock_address(
    request: pytest.FixtureRequest, _jev_mock_of_test: MockJev
) -> Iterator[tuple[str, object | None]]:
    """A URL for other clients and child processes, and a transport for ours, which then need no socket."""
    from .serving.listening import serving_on_demand

    wide = request.config.stash.get(_WIDE, None)
    if wide and wide.url and not _keywords(request.node).get("cassette"):
        yield wide.url, None
        return
    with serving_on_demand(lambda: _jev_mock_of_test._core) as url:
        yield url, _jev_mock_of_test.transport


@pytest.fixture
def jev_mock(request: pytest.FixtureRequest, _jev_mock_of_test: MockJev) -> Iterator[MockJev]:
    """The mock behind this test's other Jev fixtures. The code's own clients are pointed at it."""
    from .pytest_session import changed_environment

    if _is_sealed(request.node):
        yield _jev_mock_of_test
        return
    # This was done before the first fixture, but a later one may have loaded or cleared the environment.
    url, transport = request.getfixturevalue("_jev_mock_address")
    with changed_environment(_jev_mock_of_test.environment(url), transport, _jev_mock_of_test):
        yield _jev_mock_of_test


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
            upstream = config.getoption("jev_mock_upstream")
            recording = cassette.recording(path, upstream, keys, core.replay, core.problems.note_miss)
            core.recorder = stack.enter_context(recording)


@pytest.fixture(autouse=True)
def _jev_mock_seal(request: pytest.FixtureRequest) -> Iterator[None]:
    """Seals a test or points its code at its mock, before any other fixture of the test can ask."""
    item, keywords = request.node, _keywords(request.node)
    wide = request.config.stash.get(_WIDE, None)
    if wide and wide.mocks:
        request.getfixturevalue("_jev_mock_of_test")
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
        if _has_mock(item) or (wide and wide.url):
            from .pytest_session import pointed_at

            mock = request.getfixturevalue("_jev_mock_of_test")
            url, transport = request.getfixturevalue("_jev_mock_address")
            stack.enter_context(pointed_at(mock, url, transport))
        yield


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
def jev_url(request: pytest.FixtureRequest, jev_mock: MockJev) -> Iterator[str]:
    """The mock's loopback URL, with the environment set so that unmodified code uses it."""
    from .pytest_session import changed_environment, pointed_at

    pointing: AbstractContextManager[None]
    if _is_sealed(request.node):
        session = _sealed_session(request.config)
        url = session.url
        pointing = changed_environment(session.variables())
    elif _keywords(request.node).get("cassette"):  # It must replay even where no port can be opened.
        url, transport = request.getfixturevalue("_jev_mock_address")
        pointing = pointed_at(jev_mock, url, transport)
    else:
        url = request.getfixturevalue("_jev_mock_served")
        pointing = pointed_at(jev_mock, url)
    with pointing:
        yield url


def _wide_fixtures(scope: Literal["class", "module", "session"]) -> tuple[object, object]:
    @pytest.fixture(scope=scope, name=f"jev_mock_{scope}")
    def wide_mock(request: pytest.FixtureRequest) -> Iterator[MockJev]:
        """A mock for wider fixtures. During each test it is that test's `jev_mock`."""
        from .pytest_scopes import WideMocks

        with request.config.stash.setdefault(_WIDE, WideMocks()).opened(scope) as mock:
            yield mock
        _tell_the_run(request.config, mock)
        _fail_on(mock._core.take_problems())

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


def _take_own_problems(item: pytest.Item) -> list[str]:
    mock = item.stash.get(_MOCK, None)
    has_cassette = bool(_keywords(item).get("cassette"))
    return mock._core.take_problems(even_if_read=has_cassette) if mock else []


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
    """Fail a test whose code swallowed a miss, or that passed by luck. Its teardown reports later ones."""
    sealed, mock = item.config.stash.get(_SEALED, None), item.stash.get(_MOCK, None)

    def take_problems() -> list[str]:
        if sealed and _is_sealed(item):
            return sealed.take_problems()
        return _take_own_problems(item)

    if mock:
        mock._core.problems.is_in_test_body = True
    try:
        yield
    except Exception as error:
        for problem in take_problems():
            error.add_note(f"jev-mock: {problem}")
        raise
    finally:
        if mock:
            mock._core.problems.is_in_test_body = False
    _fail_on(take_problems())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if mock := item.stash.get(_MOCK, None):
        if report.when == "call":
            item.stash[_PASSED] = report.passed
        if report.failed:
            lines = [
                f"Requests received: {mock.request_count}. Up to {_SHOWN} of the latest are shown.",
                *map(str, mock.requests[-_SHOWN:]),
            ]
            lines += [f"error: {error}" for error in list(mock._core.errors)[-_SHOWN:]]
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
