import os
import re
import subprocess
import sys

import pytest

from mockserver import MockJev
from tests.support import DATA, KEY

DOWNSTREAM = """
import os
import pytest
from typesafe_jev import JevClient, Noul

Q = {"q": Noul("Late?")}

@pytest.mark.parametrize("n", range(4))
def test_isolated(jev_mock, jev_url, n):
    assert not jev_mock.rules and not jev_mock.requests
    jev_mock.when().answer(n / 10)
    assert os.environ["TYPESAFE_BASE_URL"] == jev_url
    with JevClient() as jev:
        assert jev.ask("x", Q).answers["q"].noul == n / 10

def test_environment_is_restored():
    assert "TYPESAFE_BASE_URL" not in os.environ

@pytest.mark.asyncio
async def test_asyncio(jev_mock_async_client, jev_mock):
    await jev_mock_async_client.ask("x", Q)
    assert jev_mock.request_count == 1

@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["asyncio", "trio"])
async def test_anyio(jev_mock_async_client, anyio_backend):
    assert len(await jev_mock_async_client.ask_many(["x", "y"], Q)) == 2

def test_failing(jev_mock_client):
    assert jev_mock_client.ask("a lost " + "parcel", Q).answers["q"].noul > 1
"""


def test_a_downstream_project_under_xdist(pytester):
    pytester.makepyfile(DOWNSTREAM)
    result = pytester.runpytest_subprocess("-n", "2", "--strict-markers", "-p", "no:schemathesis")
    result.assert_outcomes(passed=8, failed=1)
    result.stdout.fnmatch_lines(
        ["*Requests to the Jev mock*", "POST /v1/systemone -> 200", '*state: "a lost parcel"']
    )


def test_the_plugin_imports_nothing_heavy():
    program = "import sys, mockserver.pytest_plugin; print({'pydantic', 'typesafe_jev'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


def test_it_all_stands_aside_for_another_package_called_mockserver(pytester, monkeypatch):
    pytester.mkpydir("mockserver")
    pytester.makepyfile("def test_other(): pass\ndef test_ours(jev_mock): pass")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    result = pytester.runpytest_subprocess("-p", "typesafe_jev.mock_entry.plugin")
    result.assert_outcomes(passed=1, errors=1)
    result = pytester.runpython_c(
        "import typesafe_jev.mock_entry; raise SystemExit(typesafe_jev.mock_entry.main())"
    )
    assert (result.ret, len(result.errlines), "hides the Jev mock" in result.errlines[0]) == (2, 1, True)


def failed(result):
    return {name for line in result.outlines for name in re.findall(r"^(?:FAILED|ERROR) \S+::(\w+)", line)}


def test_the_sealed_marker(run, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    result = run(f"""
        pytestmark = pytest.mark.jev_mock(sealed=True, strict=True)

        @pytest.mark.jev_mock(intercept="jev.invalid")
        def test_answered(jev_mock, jev_url):
            jev_mock.when().answer(0.37)
            with JevClient() as jev:
                assert ask(jev) == 0.37 and os.environ["TYPESAFE_BASE_URL"] == jev_url
            assert fetch("http://jev.invalid/v1/models").status_code == 200

        def test_no_fixture_is_needed():
            assert os.environ["OPENROUTER_API_KEY"] != "{KEY}"

        def test_miss(jev_mock_client):
            ask(jev_mock_client)

        def test_refusal():
            fetch("http://jev.invalid/v1/models")

        def test_late_refusal(request):
            request.addfinalizer(lambda: fetch("http://late.invalid/"))

        @pytest.mark.jev_mock(sealed=False)
        def test_unsealed():
            assert os.environ["OPENROUTER_API_KEY"] == "{KEY}" and "HTTPS_PROXY" not in os.environ
    """)
    assert failed(result) == {"test_miss", "test_refusal", "test_late_refusal"}
    result.assert_outcomes(passed=4, failed=2, errors=1)
    result.stdout.fnmatch_lines(["*jev-mock: Refused jev.invalid:80*"])


def test_the_sealed_setting_covers_imports_and_wider_fixtures(run, pytester, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    pytester.makeini("[pytest]\njev_mock_sealed = true\njev_mock_intercept = jev.invalid")
    result = run(f"""
        assert os.environ["TYPESAFE_API_KEY"] != "{KEY}"
        JEV = JevClient(base_url=os.environ["TYPESAFE_BASE_URL"])

        @pytest.fixture(scope="module")
        def wide():
            yield fetch("http://jev.invalid/v1/models").raise_for_status()
            JEV.close()
            fetch("http://wide.invalid/")

        @pytest.mark.parametrize("p", [0.1, 0.9])
        def test_each_has_its_own_mock(wide, jev_mock, p):
            jev_mock.when().answer(p)
            assert ask(JEV) == p

        @pytest.mark.jev_mock(sealed=False)
        def test_opted_out():
            assert os.environ["TYPESAFE_API_KEY"] == "{KEY}" and "HTTPS_PROXY" not in os.environ
    """)
    result.assert_outcomes(passed=3, errors=1)
    result.stdout.fnmatch_lines(["*Refused wide.invalid:80*"])
    assert (os.environ["TYPESAFE_API_KEY"], os.environ.get("HTTPS_PROXY")) == (KEY, None)


TAPED = """
    @pytest.mark.jev_mock(cassette=True, sealed={sealed})
    @pytest.mark.parametrize("name", ["a/b", "A/B"])
    def test_taped(name):
        with JevClient(base_url=os.environ["TYPESAFE_BASE_URL"]) as jev:
            print("read", [ask(jev, state) for state in {states}])

    @pytest.mark.jev_mock(cassette=True)
    def test_asks_nothing():
        pass
"""


@pytest.mark.parametrize("sealed", [False, True])
def test_the_life_of_a_cassette(run, pytester, monkeypatch, sealed):
    upstream = MockJev(api_key=KEY)
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)

    def step(states, *flags):
        before = upstream.request_count
        result = run(TAPED.format(states=states, sealed=sealed), f"--jev-upstream={url}", *flags)
        read = {line for line in result.outlines if line.startswith("read ")}
        return result.ret, upstream.request_count - before, *read

    with upstream.serve() as url:
        upstream.when().answer(0.1)
        assert step(["x"]) == (1, 0, "read [None]")
        assert step(["x"], "--jev-record=missing") == (0, 2, "read [0.1]")
        upstream.when().answer(0.2)
        assert step(["x", "y"], "--jev-record=missing") == (0, 2, "read [0.1, 0.2]")
        upstream.when(state="y").fail("out_of_credit", times=2)
        assert step(["x", "y"], "--jev-record=all") == (1, 4, "read [0.2, None]")
        assert step(["x", "y"]) == (0, 0, "read [0.1, 0.2]")
        assert step(["x"], "--jev-record=all") == (0, 2, "read [0.2]")
        assert step(["x", "y"]) == (1, 0, "read [0.2, None]")
    files = list((pytester.path / "cassettes" / "test_tool").iterdir())
    assert len({file.name.lower() for file in files}) == len(files) == 2
    assert not any(KEY in file.read_text() for file in files)


def test_recording_needs_a_key_and_never_shows_it(run, monkeypatch):
    tests = TAPED.format(states=["x"], sealed=False)
    result = run(tests, "--jev-record=all", "--jev-upstream=nowhere")
    assert (result.ret, "needs the upstream's real key" in result.stderr.str()) == (4, True)
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    result = run(tests, "--jev-record=all", "--jev-upstream=nowhere", "--showlocals")
    assert ("upstream must be" in result.stdout.str(), KEY in result.stdout.str()) == (True, False)


def test_a_cassette_says_when_the_alias_has_moved(run, pytester):
    recorded = (DATA / "formats" / "recording-1.jsonl").read_text("utf-8")
    (path := pytester.path / "cassettes" / "test_tool" / "test_old.jsonl").parent.mkdir(parents=True)
    path.write_text(recorded.replace("jev-1.14.0", "jev-1.13.0"), "utf-8")
    result = run("@pytest.mark.jev_mock(cassette=True)\ndef test_old(): pass")
    result.assert_outcomes(passed=1, warnings=1)
    result.stdout.fnmatch_lines(["*'jev-latest' was 'jev-1.13.0'*moved to 'jev-1.14.0'*"])


def test_another_plugin_may_own_the_short_flag(run, pytester):
    pytester.makeconftest(
        "def pytest_addoption(parser): parser.addoption('--jev-record', action='store_true')"
    )
    assert run("def test_it(): pass", "--jev-record").ret == 0
    assert "needs the upstream's real key" in run("def test_it(): pass", "--jev-mock-record=all").stderr.str()
