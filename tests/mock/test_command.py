import json
import os
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from mockserver import MockJev
from mockserver.cli import main
from tests.support import KEY, ONE
from typesafe_jev import JevClient

JEV_MOCK = [sys.executable, "-m", "mockserver"]
ASK = """
import os, sys
from typesafe_jev import JevClient, Noul
print(JevClient().ask("x", {"q": Noul("Is it late?")}).answers["q"].noul, os.environ["TYPESAFE_API_KEY"])
sys.exit(7)
"""


def jev_mock_command(*words, **environment):
    return subprocess.run(
        [*JEV_MOCK, *words], capture_output=True, text=True, timeout=60, env=os.environ | environment
    )


def test_run_points_a_command_at_the_mock_and_cleans_up(tmp_path):
    (tmp_path / "s.toml").write_text(
        '[[rule]]\nquestion = "q"\nanswer = 0.25\n[[rule]]\ntype = "box"\nanswer = 1'
    )
    done = jev_mock_command(
        "run", "--scenario", tmp_path / "s.toml", "--", sys.executable, "-c", ASK, TYPESAFE_API_KEY=KEY
    )
    assert (done.returncode, done.stdout) == (7, "0.25 jev-mock-dummy-key\n")
    assert "Readings are mock" in done.stderr
    assert "unused: when(type='box')" in done.stderr
    socket.create_server(("127.0.0.1", int(re.search(r"127.0.0.1:(\d+)", done.stderr)[1]))).close()


def test_serve_until_terminated():
    with subprocess.Popen(
        [*JEV_MOCK, "serve", "--port", "0", "--api-key", KEY], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            with JevClient(base_url=url, api_key=KEY) as jev:
                assert jev.ask("x", ONE).answers
            assert httpx.get(f"{url}/v1/models", headers={"authorization": "Bearer other"}).status_code == 401
        finally:
            server.terminate()
        assert (server.stderr.read(), server.wait()) == ("", 0)


@pytest.mark.jev_mock(api_key=KEY)
def test_record_then_replay(jev_mock, jev_url, tmp_path):
    jev_mock.when().answer(0.42)
    command = ["--", sys.executable, "-c", ASK]
    recorded = jev_mock_command("record", "--upstream", jev_url, tmp_path / "r.jsonl", *command)
    replayed = jev_mock_command("run", "--replay", tmp_path / "r.jsonl", *command)
    assert [done.stdout.split()[0] for done in (recorded, replayed)] == ["0.42", "0.42"]
    assert json.loads((tmp_path / "r.jsonl").read_text().splitlines()[1])["response"]["model"] == "jev-1.14.0"
    assert jev_mock.request_count == 1


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        (["run"], 2, "needs a command"),
        (["run", "--", "no-such-program-here"], 127, "Cannot run"),
        (["serve", "--scenario", "absent.toml"], 2, "absent.toml"),
        (["serve", "--drift", "9"], 2, "drift"),
        (["serve", "--port", "99999"], 2, "Cannot listen"),
        (["record", "--upstream", "nowhere", "x"], 2, "http://"),
        (["check", "nowhere"], 2, "http://"),
    ],
)
def test_mistakes_get_one_line(words, code, message):
    done = jev_mock_command(*words)
    (line,) = [line for line in done.stderr.splitlines() if "serving on" not in line]
    assert (done.returncode, message in line) == (code, True)


def run_here(code, *flags):
    """`jev-mock run` in this process, around a bare Python."""
    return main(["run", *flags, "--", sys.executable, "-S", "-c", code])


SHOW = "import json, os; print(json.dumps(dict(os.environ)))"
ASK_THROUGH_PROXY = """
import os, urllib.request
proxy = urllib.request.ProxyHandler({{"http": os.environ["HTTP_PROXY"], "https": os.environ["HTTPS_PROXY"]}})
try:
    request = urllib.request.Request("{}", headers={{"authorization": "Bearer k"}})
    urllib.request.build_opener(proxy).open(request)
except OSError:
    pass
"""


def test_a_plain_run_sets_what_serves_jev_alone_and_warns_of_silence(capfd, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    monkeypatch.setenv("TYPESAFE_PROVIDER", "vercel")
    monkeypatch.delenv("OPENROUTER_BASE_URL", raising=False)
    assert run_here(SHOW) == 0
    out, err = capfd.readouterr()
    seen = json.loads(out)
    url = seen["TYPESAFE_BASE_URL"]
    expected = {
        "TYPESAFE_API_BASE": url,
        "TYPESAFE_AI_BASE_URL": f"{url}/v1",
        "JEV_URL": f"{url}/v1/systemone",
        "TYPESAFE_AI_API_KEY": "jev-mock-dummy-key",
        "OPENROUTER_API_KEY": KEY,
        "OPENROUTER_BASE_URL": None,
        "TYPESAFE_PROVIDER": None,
    }
    assert {name: seen.get(name) for name in expected} == expected
    assert "no request arrived, which is fine if the command was not meant to ask anything. If it was" in err


def test_runs_of_the_same_mock_share_a_cache_scope(capfd):
    scopes = []
    for flags in (["--seed", "1"], ["--seed", "1", "--sealed"], ["--seed", "2"]):
        run_here(SHOW, *flags)
        scopes.append(json.loads(capfd.readouterr().out)["TYPESAFE_CACHE_SCOPE"].split()[-1])
    assert scopes[0] == scopes[1] != scopes[2]


@pytest.mark.parametrize(
    ("flags", "ending", "code"),
    [([], "", 1), ([], "raise SystemExit(7)", 7), (["--intercept=jev.invalid"], "", 0)],
)
def test_a_swallowed_refusal_fails_a_sealed_run(capfd, flags, ending, code):
    assert (
        run_here(ASK_THROUGH_PROXY.format("https://jev.invalid/v1/models") + ending, "--sealed", *flags)
        == code
    )
    err = capfd.readouterr().err
    assert ("Refused jev.invalid:443" in err, "no request arrived" in err) == (not flags, not flags)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--sealed", "--allow", "api.typesafe.ai"], "cannot be allowed"),
        (["--provider", "x"], "one of typesafe"),
    ],
)
def test_a_mistake_starts_no_command(capfd, flags, words):
    assert run_here("print('ran')", *flags) == 2
    out, err = capfd.readouterr()
    assert (out, err.count("\n"), words in err) == ("", 1, True)


@pytest.mark.parametrize(("body", "warns"), [("jev_mock_client.models()", False), ("pass", True)])
def test_a_request_to_a_fixtures_mock_counts_as_arrived(capfd, monkeypatch, tmp_path, body, warns):
    (tmp_path / "test_tool.py").write_text(f"def test_it(jev_mock_client):\n    {body}\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    tests = [sys.executable, "-m", "pytest", "-p", "typesafe_jev.mock_entry.plugin"]
    assert main(["run", "--sealed", "--", *tests]) == 0
    assert ("no request arrived" in capfd.readouterr().err) == warns


@pytest.mark.skipif(os.name == "nt", reason="Windows has none of these signals")
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGUSR1"])
def test_a_signal_is_passed_on(name):
    number = getattr(signal, name)
    earlier = signal.signal(number, lambda *_: None)  # It may have been inherited as ignored.
    try:
        code = run_here(f"import os, time; os.kill(os.getppid(), {number:d}); time.sleep(20)")
    finally:
        signal.signal(number, earlier)
    assert code == 128 + number


PRINT_READINGS = """
import json, os, signal, sys, urllib.request
for state in sys.argv[1:]:
    if state == "kill":
        os.kill(os.getpid(), signal.SIGTERM)
    body = {"model": "jev-latest", "state": state, "questions": {"q": {"type": "noul", "instructions": "?"}}}
    headers = {"authorization": "Bearer k", "content-type": "application/json"}
    request = urllib.request.Request(os.environ["JEV_URL"], json.dumps(body).encode(), headers)
    try:
        reply = urllib.request.urlopen(request)
        print(json.load(reply)["answers"]["q"]["noul"], end=" ")
    except OSError:
        print("none", end=" ")
"""


@pytest.fixture
def tape(tmp_path, capfd):
    """Records or replays a tool that asks about each state. Gives the exit code and what the tool read."""

    def run(states, *flags):
        code = main([*flags, "--", sys.executable, "-S", "-c", PRINT_READINGS, *states.split()])
        return code, capfd.readouterr().out.strip()

    path = str(tmp_path / "calls.jsonl")
    run.upstream = MockJev()
    with run.upstream.serve() as url:
        run.record = lambda states, *flags: run(states, "record", "--upstream", url, path, *flags)
        run.replay = lambda states: run(states, "run", "--replay", path)
        run.upstream.when().answer(0.1, 0.2, 0.3)
        assert run.record("a a b") == (0, "0.1 0.2 0.3")
        run.upstream.when().answer(0.7, 0.8)
        yield run


@pytest.mark.parametrize(
    ("flags", "seen", "replayed"),
    [
        ([], "0.7 0.8", (0, "0.7 0.7 0.3 0.8")),
        (["--mode=missing"], "0.1 0.7", (0, "0.1 0.2 0.3 0.7")),
        (["--mode=all"], "0.7 0.8", (1, "0.7 0.7 none 0.8")),
    ],
)
def test_a_replay_gives_what_the_last_recording_run_saw(tape, flags, seen, replayed):
    assert tape.record("a c", *flags) == (0, seen)
    assert tape.replay("a a b c") == replayed


@pytest.mark.parametrize(
    "states",
    ["a refused", pytest.param("a kill", marks=pytest.mark.skipif(os.name == "nt", reason="No signals"))],
)
def test_recording_all_fails_and_keeps_the_old_file_unless_it_finishes(tape, tmp_path, states):
    tape.upstream.when(state="refused").fail("out_of_credit")
    assert tape.record(states, "--mode=all")[0] != 0
    assert tape.replay("a b") == (0, "0.1 0.3")
    assert "0.7" in (tmp_path / "calls.new").read_text()


def test_recording_all_does_not_replace_a_file_that_is_no_recording(tape, tmp_path):
    (tmp_path / "calls.jsonl").write_text("my notes")
    assert tape.record("a", "--mode=all") == (2, "")
    assert (tmp_path / "calls.jsonl").read_text() == "my notes"
