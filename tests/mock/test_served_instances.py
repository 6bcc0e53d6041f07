"""Instances over sockets, under `jev-mock run` and under `jev-mock serve`."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mockserver.cli import main
from tests.support import ONE, socket_server
from typesafe_jev import JevClient

# It scripts an instance, asks with that instance's key alone, swallows any error, and deletes the instance.
TOOL = """
import json, os, sys, urllib.request

def call(method, url, body=None, key="k"):
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers, method=method)
    return json.load(urllib.request.urlopen(request))

question, host = sys.argv[1:]
instance = call("POST", os.environ["TYPESAFE_MOCK_URL"] + "/_mock/instances")
call("POST", instance["url"] + "/_mock/rules", {"question": question, "answer": 0.25})
body = {"model": "jev-latest", "state": "x", "questions": {"urgent": {"type": "noul", "instructions": "?"}}}
try:
    url = (host or os.environ["TYPESAFE_BASE_URL"]) + "/v1/systemone"
    print(call("POST", url, body, instance["api_key"])["answers"]["urgent"]["noul"])
except OSError:
    pass
call("DELETE", instance["url"])
"""


def test_many_tests_at_once(jev_url):
    def one_test(number):
        made = control.post(f"{jev_url}/_mock/instances").json()
        control.post(f"{made['url']}/_mock/rules", json={"question": "q", "answer": number / 100})
        with JevClient(base_url=made["url"] if number % 2 else jev_url, api_key=made["api_key"]) as jev:
            readings = {jev.ask(f"n{turn}", ONE).answers["q"].noul for turn in range(3)}
        count = control.get(f"{made['url']}/_mock/requests").json()["count"]
        return readings, count, control.delete(made["url"]).json()["problems"]

    with httpx.Client() as control, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(one_test, range(16))) == [({number / 100}, 3, []) for number in range(16)]


@pytest.mark.parametrize(
    ("flags", "question", "words"),
    [(["--strict"], "team", "No rule answers"), ([], "urgnet", "never matched")],
)
def test_a_run_is_failed_by_an_instance_that_was_deleted(capfd, flags, question, words):
    assert main(["run", *flags, "--", sys.executable, "-S", "-c", TOOL, question, ""]) == 1
    printed = capfd.readouterr().err
    assert words in printed
    assert "no request arrived" not in printed


def test_under_a_seal_the_key_finds_the_instance(capfd):
    with socket_server(lambda handler: handler.respond(httpx.Response(500))) as gateway:
        host = f"localhost:{gateway.server_port}"
        command = [sys.executable, "-S", "-c", TOOL, "urgent", f"http://{host}"]
        assert main(["run", "--sealed", "--intercept", host, "--", *command]) == 0
    assert (capfd.readouterr().out.strip(), gateway.seen) == ("0.25", [])


def test_a_server_prints_a_miss_when_it_happens():
    command = [sys.executable, "-m", "mockserver", "serve", "--strict", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = server.stderr.readline().split()[3]
            instance_url = httpx.post(f"{url}/_mock/instances").json()["url"]
            for base_url, name in ((url, "shared"), (instance_url, "private")):
                questions = {name: {"type": "noul", "instructions": "?"}}
                body = {"model": "jev-latest", "state": "x", "questions": questions}
                httpx.post(f"{base_url}/v1/systemone", json=body, headers={"authorization": "Bearer k"})
                assert f"No rule answers noul question '{name}'" in server.stderr.readline()
        finally:
            server.terminate()
