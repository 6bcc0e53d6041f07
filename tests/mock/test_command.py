import json
import os
import re
import socket
import subprocess
import sys

import httpx
import pytest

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
