"""Commits, and the rounds of one change, do not wait for each other."""

import csv
import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT

# A process that is started in the background inherits an ignored SIGINT.
JEV = """
import signal
from typesafe_jev.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
raise SystemExit(main())
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="These signals are POSIX's.")


@pytest.fixture
def commits(repository, sees):
    """Newest first, as in the table."""
    sees()
    return [repository.commit({f"job_{number}.py": f"size = {number}\n"}) for number in range(5)][::-1]


@pytest.fixture
def start(jev_url, jev_mock, tmp_path):
    """Starts slopcheck, and returns once the mock has so many requests, whether or not it has answered."""
    processes = []

    def start(*flags, requests):
        command = [sys.executable, "-c", JEV, "slopcheck", *flags]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        processes.append(subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.PIPE))
        deadline = time.monotonic() + 50
        while jev_mock.request_count < requests:
            assert time.monotonic() < deadline
            assert processes[0].poll() is None
            time.sleep(0.02)
        return processes[0]

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def commits_in(table):
    return list(dict.fromkeys(row["commit"] for row in csv.DictReader(io.StringIO(table))))


def test_the_table_is_the_same_whichever_commit_is_answered_first(slopcheck, commits, jev_mock):
    in_step = slopcheck("--history", 5).out
    jev_mock.when(state="job_4").fail("latency", seconds=0.5)
    assert (slopcheck("--history", 5).out, commits_in(in_step)) == (in_step, commits)


@posix_only
@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_older_commits_pass_a_stalled_one_and_a_signal_ends_the_run(
    slopcheck, commits, jev_mock, start, stop, code
):
    table = Path("readings.csv")
    table.write_text("earlier")
    jev_mock.when(state="job_4").fail("stall")
    jev_mock.when(state="job_3").fail("overloaded", retry_after=50)
    process = start("--history", "5", "-o", table, requests=3)
    process.send_signal(stop)
    _, said = process.communicate(timeout=30)
    assert (process.returncode, b"Traceback" in said, table.read_text()) == (code, False, "earlier")


@posix_only
def test_a_hook_sends_every_round_before_the_first_reply(repository, jev_mock, start):
    repository.write({"a.py": "class Store: ...\n", "b.py": "store = Store()\n"})
    repository.git("add", "--all")
    jev_mock.when().fail("stall")
    start("--staged", requests=3)
    assert sum("references" in sent.state for sent in jev_mock.requests) == 1


def test_the_budget_holds_across_commits(slopcheck, commits, jev_mock):
    budget = slopcheck("--history", 5, "--dry-run", "--json").json["cost"] / 2
    done = slopcheck("--history", 5, "--budget", f"{budget:.9f}", "--json", "-o", "readings.csv")
    assert (done.code, jev_mock.request_count, done.json["usage"]["cost"] <= budget) == (3, 2, True)
    judged = commits_in(Path("readings.csv").read_text("utf-8"))
    assert sorted(judged + done.json["commits_not_judged"]) == sorted(commits)
