"""A client that is older than the test. A mock on loopback stands in for the real host, and its gateway."""

import os
import socket

import pytest

from mockserver import MockJev
from tests.support import KEY


@pytest.fixture
def real(monkeypatch):
    host = MockJev(api_key=KEY)
    host.when().answer(0.11)
    with host.serve() as url:
        monkeypatch.setenv("TYPESAFE_BASE_URL", url)
        monkeypatch.setenv("LITELLM_PROXY_API_BASE", f"{url}/as/litellm")
        monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
        monkeypatch.setenv("LITELLM_PROXY_API_KEY", KEY)
        host.url = url
        yield host


CLIENTS = """
        import functools, anyio.from_thread
        from tests.support import Blocking
        from typesafe_jev import AsyncJevClient, Host

        ON_IMPORT, PRESET = JevClient(), JevClient(provider="litellm")
        lazy = functools.cache(JevClient)

        @pytest.fixture(scope="module")
        def clients():
            with contextlib.ExitStack() as stack:
                made = [ON_IMPORT, PRESET, JevClient(), lazy()]
                for backend in ("asyncio", "trio"):
                    portal = stack.enter_context(anyio.from_thread.start_blocking_portal(backend))
                    made.append(Blocking(portal, AsyncJevClient()))
                yield [stack.enter_context(contextlib.closing(client)) for client in made]
"""
GUARDS = {
    "jev_mock": "pytest.mark.usefixtures('jev_mock')",
    "jev_url": "pytest.mark.usefixtures('jev_url')",
    "seal": "pytest.mark.jev_mock(sealed=True)",
}


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
def test_they_reach_each_tests_mock_and_go_back_afterwards(run, real, guard):
    result = run(f"""{CLIENTS}
        def test_before(clients):
            assert [ask(jev, "outside") for jev in clients] == [0.11] * 6

        @{guard}
        @pytest.mark.jev_mock(api_key="the-mocks-own")
        @pytest.mark.parametrize("p", [0.4, 0.6])
        def test_guarded(clients, jev_mock, p):
            jev_mock.when().answer(p)
            assert [ask(jev) for jev in clients] == [p] * 6
            for jev in clients:
                jev.models()
                jev.ask_many(["a", "b"], {{"q": Noul("?")}})
            assert jev_mock.request_count == 24

        def test_after(clients):
            test_before(clients)
    """)
    result.assert_outcomes(passed=4)
    assert [request.state for request in real.requests] == ["outside"] * 12


@pytest.mark.parametrize("sealed", [False, True])
def test_a_cassette_records_and_replays_them_and_a_miss_fails(run, real, sealed):
    tests = f"""{CLIENTS}
        @pytest.mark.jev_mock(cassette=True, sealed={sealed})
        def test_taped(clients):
            print("read", {{ask(jev) for jev in clients}})
    """
    assert (run(tests).ret, real.request_count) == (1, 0)
    assert (
        run(tests, "--jev-mock-record=all", f"--jev-mock-upstream={real.url}").ret,
        real.request_count,
    ) == (0, 6)
    replayed = run(tests)
    assert (replayed.ret, real.request_count, "read {0.11}" in replayed.outlines) == (0, 6, True)


def test_a_singleton_that_one_test_made_serves_the_next(run, real):
    result = run("""
        import functools
        lazy = functools.cache(JevClient)

        @pytest.mark.parametrize("p", [0.4, 0.6])
        def test_it(jev_mock, jev_url, request, p):
            jev_mock.when().answer(p)
            assert ask(lazy()) == p
            request.config.add_cleanup(lazy().close)
    """)
    result.assert_outcomes(passed=2)
    assert not real.requests


@pytest.mark.parametrize("guard", GUARDS.values(), ids=GUARDS)
@pytest.mark.parametrize("fallback", ['["litellm"]', 'Host(provider="litellm")', "None"])
def test_fallbacks_follow(run, real, monkeypatch, guard, fallback):
    monkeypatch.setenv("TYPESAFE_FALLBACK", "litellm")
    result = run(f"""
        from typesafe_jev import Host
        JEV = JevClient(fallback={fallback})

        @{guard}
        def test_it(jev_mock):
            jev_mock.when(provider="typesafe").fail("out_of_credit")
            with JEV:
                ask(JEV)
            seen = [(one.provider, one.status) for one in jev_mock.requests]
            assert seen == [("typesafe", 402), ("litellm", 200)]
    """)
    result.assert_outcomes(passed=1)
    assert not real.requests


def test_a_gateways_model_in_the_environment_is_dropped_with_the_gateway(run, real, monkeypatch):
    monkeypatch.setenv("TYPESAFE_PROVIDER", "openrouter")
    monkeypatch.setenv("OPENROUTER_API_KEY", "the-gateways-key")
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "typesafe/jev-1.14")
    result = run("""
        JEV = JevClient()

        def test_it(jev_mock, jev_url):
            with JEV:
                assert ask(JEV) is not None and jev_mock.requests[0].model == "jev-latest"
    """)
    result.assert_outcomes(passed=1)


def test_a_url_or_a_transport_in_code_stays(run, real):
    result = run(f"""
        from mockserver import MockJev
        OTHER = MockJev()
        OTHER.when().answer(0.22)
        BY_URL, BY_TRANSPORT = JevClient(base_url="{real.url}"), JevClient(transport=OTHER.transport)

        @pytest.mark.jev_mock(cassette=True)
        def test_it(jev_mock):
            with BY_URL:
                assert (ask(BY_URL), ask(BY_TRANSPORT), jev_mock.requests) == (0.11, 0.22, [])
    """)
    result.assert_outcomes(passed=1)


@pytest.mark.parametrize("setting", [False, True])
def test_a_wide_fixture_that_asks_with_a_client_from_conftest(run, real, pytester, setting):
    pytester.makeini(f"[pytest]\njev_mock_sealed = {setting}")
    pytester.makeconftest("from typesafe_jev import JevClient\nJEV = JevClient()")
    result = run(f"""
        from conftest import JEV

        @pytest.fixture(scope="module")
        def reading({"" if setting else "jev_url_module"}):
            with JEV:
                return ask(JEV)

        def test_it(reading):
            assert reading is not None
    """)
    result.assert_outcomes(passed=1)
    assert not real.requests


def test_a_cassette_needs_no_socket_and_no_variable(run, real):
    tests = """
        import socket, warnings
        JEV = JevClient()

        def forbidden(*_, **__):
            warnings.warn("A test used a socket.")
            raise RuntimeError("A test used a socket.")

        @pytest.fixture(scope="module", autouse=True)
        def no_sockets(request):
            with pytest.MonkeyPatch.context() as patch:
                if not request.config.getoption("jev_mock_record"):
                    patch.setattr(socket, "socket", forbidden)
                yield

        @pytest.mark.jev_mock(cassette=True)
        def test_it(jev_mock_client, monkeypatch):
            monkeypatch.setenv("TYPESAFE_BASE_URL", os.environ["LITELLM_PROXY_API_BASE"])
            assert [ask(jev) for jev in (JEV, JevClient(), jev_mock_client)] == [0.11] * 3
    """
    run(tests, "--jev-mock-record=all", f"--jev-mock-upstream={real.url}").assert_outcomes(passed=1)
    run(tests).assert_outcomes(passed=1, warnings=0)
    assert real.request_count == 3


@pytest.mark.parametrize(
    "fixture",
    [
        "jev_mock",
        "jev_mock_client",
        "jev_mock_async_client",
        "jev_mock_class",
        "jev_mock_module",
        "jev_mock_session",
    ],
)
def test_any_fixture_redirects_the_tests_that_use_it_and_no_others(run, real, fixture):
    result = run(f"""
        @pytest.fixture
        def asked_first():
            with JevClient() as jev:
                return jev.ask("early", {{"q": Noul("?")}})

        def test_mocked(asked_first, {fixture}):
            assert asked_first.mock
            with JevClient() as jev:
                assert ask(jev) is not None

        def test_live():
            with JevClient() as jev:
                ask(jev, "live")
    """)
    result.assert_outcomes(passed=2)
    assert [request.state for request in real.requests] == ["live"]


def test_other_clients_reach_the_mock_though_the_test_never_asked_for_its_url(run, real):
    result = run(f"""
        @pytest.fixture(autouse=True)
        def load_dotenv(monkeypatch):
            monkeypatch.setenv("TYPESAFE_BASE_URL", "{real.url}")

        def test_it(jev_mock):
            httpx.get(os.environ["TYPESAFE_BASE_URL"] + "/v1/models", headers={{"authorization": "Bearer k"}})
            assert jev_mock.request_count == 1
    """)
    result.assert_outcomes(passed=1)
    assert (real.requests, os.environ["TYPESAFE_BASE_URL"]) == ([], real.url)


def test_a_marker_alone_redirects(run, real):
    result = run("""
        @pytest.mark.jev_mock(seed=3)
        def test_it():
            with JevClient() as jev:
                assert ask(jev) is not None
    """)
    result.assert_outcomes(passed=1)
    assert not real.requests


@pytest.mark.parametrize(("needs", "outcome"), [("", "errors"), ("jev_mock_module", "passed")])
def test_a_wider_fixture_that_asks_needs_a_mock_of_its_scope(run, real, needs, outcome):
    result = run(f"""
        @pytest.fixture(scope="module")
        def reading({needs}):
            with JevClient() as jev:
                return ask(jev)

        def test_it(reading, jev_mock):
            pass
    """)
    result.assert_outcomes(**{outcome: 1})
    assert ("such as jev_mock_module" in result.stdout.str(), real.requests) == (not needs, [])


@pytest.mark.parametrize("fixture", ["jev_mock", "jev_url"])
def test_a_cassette_replays_where_no_port_can_be_opened(run, real, monkeypatch, fixture):
    tests = f"""
        @pytest.mark.jev_mock(cassette=True)
        def test_it({fixture}):
            with JevClient() as jev:
                assert ask(jev) == 0.11
    """
    run(tests, "--jev-mock-record=all", f"--jev-mock-upstream={real.url}").assert_outcomes(passed=1)

    def forbidden(*_):
        raise PermissionError(1, "Operation not permitted")

    monkeypatch.setattr(socket.socket, "bind", forbidden)
    run(tests).assert_outcomes(passed=1)
    assert real.request_count == 1


@pytest.mark.parametrize("fixture", ["jev_mock", "jev_url"])
def test_the_mock_answers_for_a_url_in_the_code(run, real, monkeypatch, fixture):
    monkeypatch.setenv("HTTPS_PROXY", real.url)  # Were the redirection to fail, nothing would leave loopback.
    result = run(f"""
        from typesafe_jev import Host
        SPARE = Host(base_url="https://spare.invalid/jev", api_key="k")
        JEV = JevClient(base_url="https://first.invalid", api_key="k", fallback=[SPARE])

        @pytest.mark.usefixtures("{fixture}")
        def test_it(jev_mock):
            jev_mock.when().fail("out_of_credit", times=1)
            jev_mock.when().answer(0.4)
            with JEV:
                assert ask(JEV) == 0.4
            hosts = [request.headers["host"] for request in jev_mock.requests]
            assert hosts == ["first.invalid", "spare.invalid"]
    """)
    result.assert_outcomes(passed=1)
    assert not real.requests
