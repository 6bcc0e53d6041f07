"""Fixtures for tests that use Jev. Each test gets its own mock.

The plugin has three jobs.

It *makes the mock*. `_jev_mock_of_test` does that from the keywords of the test's `jev_mock` markers, and the
public fixtures build on it. Fixtures of a *wider* scope, such as a module, use `pytest_scopes.py`.

It *keeps the test offline*. The autouse fixture `_jev_mock_seal` runs before the test's other fixtures. It
either seals the test or points the environment at the mock. To *seal* a test is to send its traffic through
a local proxy, which gives requests for Jev to the mock and refuses those for other outside hosts. The means
for both are in `pytest_session.py`.

It *fails a test that has problems*, even if the test's assertions passed. `problems.py` says what those are.
They are collected after the test's body, and again when its fixtures are torn down.

pytest imports this file in every run, whether or not any test uses Jev. So the rest of the mock is imported
inside functions, only when a test needs it.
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

    from .core import Core
    from .mock import MockJev
    from .pytest_scopes import WideMocks
    from .pytest_session import SealedSession

# These are stored on a test's item.
_MOCK: pytest.StashKey[MockJev] = pytest.StashKey()
_PASSED: pytest.StashKey[bool] = pytest.StashKey()
# These are stored on the session's config.
_SEALED_SESSION: pytest.StashKey[SealedSession] = pytest.StashKey()
_WIDE_MOCKS: pytest.StashKey[WideMocks] = pytest.StashKey()
_RUN_MARK: pytest.StashKey[str] = pytest.StashKey()
_REAL_KEY: pytest.StashKey[SecretStr] = pytest.StashKey()

# The marker's other keywords are passed to `MockJev`.
_PLUGIN_KEYWORDS = ("sealed", "intercept", "allow", "cassette")
# Every public fixture of this plugin is one of these, or depends on one.
_ROOT_FIXTURES = frozenset(
    [
        "_jev_mock_of_test",
        *("jev_mock_class", "jev_mock_module", "jev_mock_session"),
        *("jev_url_class", "jev_url_module", "jev_url_session"),
    ]
)
_MAX_SHOWN = 10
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
    """Add the aliases `--jev-record` and `--jev-upstream`, after all other plugins have added their flags.

    Another plugin may have the same flag, and adding it twice would stop pytest.
    """
    yield
    for name, options in _FLAGS.items():
        flag = f"--jev-{name}"
        if not _has_flag(parser, flag):
            parser.getgroup("jev_mock").addoption(flag, dest=f"jev_mock_{name}", **options)


def _has_flag(parser: pytest.Parser, flag: str) -> bool:
    # pytest has no public way to list the flags.
    for group in (parser._anonymous, *parser._groups):
        if any(flag in option.names() for option in group.options):
            return True
    return False


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers",
        "jev_mock(sealed=, intercept=, allow=, cassette=, **keywords): set up this test's MockJev",
    )
    # Both variables are read at the start, before a seal, a fixture or a test can change them.
    config.stash[_RUN_MARK] = os.environ.get("JEV_MOCK_RUN_MARK", "")
    if config.getoption("jev_mock_record"):
        from .environment import real_key

        key = real_key()
        if not key:
            raise pytest.UsageError("--jev-record needs the upstream's real key in TYPESAFE_API_KEY.")
        config.stash[_REAL_KEY] = key


def _marker_keywords(item: pytest.Item) -> dict[str, Any]:
    """The keywords of every `jev_mock` marker on a test. The marker nearest to the test wins."""
    keywords: dict[str, Any] = {}
    for marker in reversed(list(item.iter_markers("jev_mock"))):
        keywords.update(marker.kwargs)
    return keywords


def _core(mock: MockJev) -> Core:
    from .mock import core_of

    return core_of(mock)


def _is_sealed(item: pytest.Item) -> bool:
    return bool(_marker_keywords(item).get("sealed", item.config.getini("jev_mock_sealed")))


def _sealed_session(config: pytest.Config) -> SealedSession:
    if _SEALED_SESSION not in config.stash:
        from .pytest_session import SealedSession

        config.stash[_SEALED_SESSION] = SealedSession(config)
    return config.stash[_SEALED_SESSION]


@pytest.hookimpl(wrapper=True)
def pytest_collection(session: pytest.Session) -> Generator[None, object, object]:
    """Apply `jev_mock_sealed` before collection, to cover clients made on import or by wider fixtures."""
    config = session.config
    is_xdist_controller = config.pluginmanager.has_plugin("dsession")  # It runs no tests itself.
    if config.getini("jev_mock_sealed") and not is_xdist_controller:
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
    keywords = _marker_keywords(item)
    # `sealed=False` alone only exempts a test from the session's seal, as for a test of the real service.
    is_exempt = keywords.get("sealed") is False and not keywords.get("cassette")
    return item.get_closest_marker("jev_mock") is not None and not is_exempt


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item: pytest.Item) -> Generator[None, None, None]:
    """Block calls to real hosts while a test's fixtures are being set up.

    Fixtures of a wider scope are set up first, when the test's own mock does not exist yet.
    """
    if wide := item.config.stash.get(_WIDE_MOCKS, None):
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
    """Make the test's mock. At teardown, report the problems that arose after the test's body."""
    from .mock import MockJev

    item = request.node
    keywords = _marker_keywords(item)
    mock = MockJev(**{name: value for name, value in keywords.items() if name not in _PLUGIN_KEYWORDS})
    item.stash[_MOCK] = mock
    core = _core(mock)
    has_cassette = bool(keywords.get("cassette"))
    with ExitStack() as stack:
        if wide := request.config.stash.get(_WIDE_MOCKS, None):
            for wider_mock in wide.used_by(request.fixturenames):
                core.inherit(_core(wider_mock))
            # During this test, the mocks of wider fixtures use this test's rules and write to its log.
            stack.enter_context(wide.standing_for(mock))
        if has_cassette:
            _insert_cassette(request, core, stack)
        yield mock
        if has_cassette and core.recorder:
            # A test that has no result was interrupted, as by Ctrl-C.
            core.recorder.was_cut_short = _PASSED not in item.stash
    _tell_the_run(request.config, mock)
    if core.replay:
        for notice in core.replay.notices:
            _warn(item, notice)
    # A test that has already failed needs no second failure. A test with a cassette is the exception, because
    # the user must learn of any problem in recording it.
    if item.stash.get(_PASSED, False) or has_cassette:
        _fail_on(_take_own_problems(item))


@pytest.fixture
def _jev_mock_address(
    request: pytest.FixtureRequest, _jev_mock_of_test: MockJev
) -> Iterator[tuple[str, object | None]]:
    """A URL and a transport that lead to the test's mock.

    Other clients and child processes use the URL. The SDK's clients use the transport, and need no socket.
    """
    from .serving.listening import serving_on_demand

    wide = request.config.stash.get(_WIDE_MOCKS, None)
    if wide and wide.url and not _marker_keywords(request.node).get("cassette"):
        yield wide.url, None  # During this test, the wide fixture's URL leads to this test's mock.
        return
    with serving_on_demand(lambda: _core(_jev_mock_of_test)) as url:
        yield url, _jev_mock_of_test.transport


@pytest.fixture
def jev_mock(request: pytest.FixtureRequest, _jev_mock_of_test: MockJev) -> Iterator[MockJev]:
    """This test's own `MockJev`. The clients in the code under test are pointed at it."""
    from .pytest_session import changed_environment

    if _is_sealed(request.node):
        yield _jev_mock_of_test
        return
    # `_jev_mock_seal` has pointed the environment at the mock already. It is done again, because a fixture
    # that ran since may have loaded a .env file or cleared the variables.
    url, transport = request.getfixturevalue("_jev_mock_address")
    with changed_environment(_jev_mock_of_test.environment(url), transport, _jev_mock_of_test):
        yield _jev_mock_of_test


def _tell_the_run(config: pytest.Config, mock: MockJev) -> None:
    """If pytest is running under `jev-mock run`, tell it that a request reached this mock.

    It cannot see the fixtures' mocks, and would otherwise warn that no request arrived.
    """
    if _core(mock).was_reached and config.stash[_RUN_MARK]:
        with suppress(OSError):
            Path(config.stash[_RUN_MARK]).touch()


def _insert_cassette(request: pytest.FixtureRequest, core: Core, stack: ExitStack) -> None:
    """Make the mock replay the test's cassette or, under `--jev-record`, record it."""
    from .errors import MockError
    from .recordings import cassette

    item = request.node
    config = request.config
    # A cassette is named after its test. So both `cassette="name"` and `cassette=True, replay=...` are
    # refused.
    if _marker_keywords(item)["cassette"] is not True or core.replay:
        raise MockError("cassette is True or False. To name a recording, give replay= in its place.")
    core.require_no_answer_rules()
    test_name = item.nodeid.partition("::")[2]
    path = cassette.cassette_path(item.path, test_name)
    mode = config.getoption("jev_mock_record")
    core.replay = None if mode == "all" else cassette.playing(path)
    if mode:
        keys = {core.client_key: config.stash[_REAL_KEY]}
        with ExitStack() as unsealed:
            # The recorder's HTTP client reads the proxy variables when it is made. It must get the user's
            # own, since the seal's proxy would keep it from the upstream.
            if sealed := config.stash.get(_SEALED_SESSION, None):
                unsealed.enter_context(sealed.lifted())
            upstream = config.getoption("jev_mock_upstream")
            recording = cassette.recording(path, upstream, keys, core.replay, core.problems.note_miss)
            core.recorder = stack.enter_context(recording)


@pytest.fixture(autouse=True)
def _jev_mock_seal(request: pytest.FixtureRequest) -> Iterator[None]:
    """Seal a test, or point its code at its mock, before any of its other fixtures can send a request."""
    item = request.node
    keywords = _marker_keywords(item)
    wide = request.config.stash.get(_WIDE_MOCKS, None)
    if wide and wide.mocks:
        # A test can reach a wide mock without naming it, and must still get rules and a log of its own.
        request.getfixturevalue("_jev_mock_of_test")
    if _is_sealed(item):
        mock = request.getfixturevalue("jev_mock")
        session = _sealed_session(request.config)
        with session.sealing(mock, keywords.get("intercept", ()), keywords.get("allow", ())):
            yield
            problems = session.take_problems()
        _fail_on(problems)
        return
    if "sealed" not in keywords and keywords.keys() & {"intercept", "allow"}:
        pytest.fail("jev_mock: intercept and allow need sealed=True.", pytrace=False)
    with ExitStack() as stack:
        if sealed := request.config.stash.get(_SEALED_SESSION, None):
            stack.enter_context(sealed.lifted())
        if _has_mock(item) or (wide and wide.url):
            from .pytest_session import pointed_at

            mock = request.getfixturevalue("_jev_mock_of_test")
            url, transport = request.getfixturevalue("_jev_mock_address")
            stack.enter_context(pointed_at(mock, url, transport))
        yield


@pytest.fixture
def jev_mock_client(jev_mock: MockJev) -> Iterator[JevClient]:
    """A client that reaches this test's mock with no socket."""
    with jev_mock.client() as client:
        yield client


@pytest.fixture
def jev_mock_async_client(jev_mock: MockJev) -> AsyncJevClient:
    """An async client that reaches this test's mock with no socket. It suits pytest-asyncio and anyio."""
    # The client holds no connection, so it needs no closing, and this fixture need not be async.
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
    elif _marker_keywords(request.node).get("cassette"):
        # A cassette must replay even where no port can be opened, so the SDK's clients get a transport.
        url, transport = request.getfixturevalue("_jev_mock_address")
        pointing = pointed_at(jev_mock, url, transport)
    else:
        url = request.getfixturevalue("_jev_mock_served")
        pointing = pointed_at(jev_mock, url)
    with pointing:
        yield url


def _wide_fixtures(scope: Literal["class", "module", "session"]) -> tuple[object, object]:
    """Make the fixtures `jev_mock_SCOPE` and `jev_url_SCOPE`."""

    @pytest.fixture(scope=scope, name=f"jev_mock_{scope}")
    def wide_mock(request: pytest.FixtureRequest) -> Iterator[MockJev]:
        """A `MockJev` for fixtures of this scope. In a test, it shares the rules and log of `jev_mock`."""
        from .pytest_scopes import WideMocks

        with request.config.stash.setdefault(_WIDE_MOCKS, WideMocks()).opened(scope) as mock:
            yield mock
        _tell_the_run(request.config, mock)
        _fail_on(_core(mock).take_problems())

    @pytest.fixture(scope=scope, name=f"jev_url_{scope}")
    def wide_url(request: pytest.FixtureRequest) -> Iterator[str]:
        """The URL of this scope's mock, with the environment set so that unmodified code uses it."""
        mock = request.getfixturevalue(f"jev_mock_{scope}")
        with request.config.stash[_WIDE_MOCKS].served(mock) as url:
            yield url

    return wide_mock, wide_url


jev_mock_class, jev_url_class = _wide_fixtures("class")
jev_mock_module, jev_url_module = _wide_fixtures("module")
jev_mock_session, jev_url_session = _wide_fixtures("session")


def _take_own_problems(item: pytest.Item) -> list[str]:
    mock = item.stash.get(_MOCK, None)
    if mock is None:
        return []
    has_cassette = bool(_marker_keywords(item).get("cassette"))
    # A test that reads `mock.errors` shows that it expects those problems, which normally excuses them. With
    # a cassette, they fail the test even so.
    return _core(mock).take_problems(even_if_read=has_cassette)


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
    """Run the test's body, and then fail it if the mock has problems.

    If the body failed by itself, the problems are added to its error as notes, since they may be the cause.
    """
    sealed = item.config.stash.get(_SEALED_SESSION, None)
    mock = item.stash.get(_MOCK, None)

    def take_problems() -> list[str]:
        if sealed and _is_sealed(item):
            return sealed.take_problems()
        return _take_own_problems(item)

    if mock:
        _core(mock).problems.is_in_test_body = True
    try:
        yield
    except Exception as error:
        for problem in take_problems():
            error.add_note(f"jev-mock: {problem}")
        raise
    finally:
        if mock:
            _core(mock).problems.is_in_test_body = False
    _fail_on(take_problems())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    """Note whether the test passed, and add the mock's latest requests to the report of a failure."""
    report = yield
    if mock := item.stash.get(_MOCK, None):
        if report.when == "call":
            item.stash[_PASSED] = report.passed
        if report.failed:
            report.sections.append(("Requests to the Jev mock", _describe_requests(mock)))
        if report.when == "teardown":
            del item.stash[_MOCK]  # Items live for the whole session, and a log can be large.
    return report


def _describe_requests(mock: MockJev) -> str:
    lines = [f"Requests received: {mock.request_count}. Up to {_MAX_SHOWN} of the latest are shown."]
    lines += map(str, mock.requests[-_MAX_SHOWN:])
    # `mock.errors` is not used here, because reading it would mark the errors as expected.
    errors = list(_core(mock).errors)
    lines += [f"error: {error}" for error in errors[-_MAX_SHOWN:]]
    lines += [f"unused: {rule}" for rule in mock.unused_rules]
    return "\n".join(lines)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item: pytest.Item) -> Generator[None, None, None]:
    """Fail the test if the seal refused anything during teardown, even in a fixture of a wider scope."""
    yield
    if sealed := item.config.stash.get(_SEALED_SESSION, None):
        _fail_on(sealed.take_problems())
