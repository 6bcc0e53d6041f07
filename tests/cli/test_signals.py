"""SIGTERM and a closed terminal save what Ctrl-C saves."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support import ROOT
from typesafe_jev.cli.shared.stops import exit_code_of
from typesafe_jev.evaluate import Run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="These signals and terminals are POSIX's.")

QUICK_TO_SPEAK = """
from typesafe_jev.cli.main import main
from typesafe_jev.cli.shared import waits

def speak_after_five_answers(reporter, event, on_event=waits.WaitReporter.on_event):
    on_event(reporter, event)
    if reporter._answers == 5:
        waits._SECONDS_BEFORE_SPEAKING = 0.3

waits.WaitReporter.on_event = speak_after_five_answers
raise SystemExit(main())
"""


@pytest.fixture(autouse=True)
def _default_handlers():
    """The tests themselves may be running under `nohup`."""
    earlier = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, earlier)


@pytest.fixture
def start(offline, jev_mock, jev_url):
    """Starts `jev` on six rows. The first of them stalls, and the others are answered."""
    rows = "".join(f"{number},Order {number},{number % 2}\n" for number in range(6))
    Path("rows.csv").write_text("id,text,truth\n" + rows)
    jev_mock.when(state="Order 0").fail("stall")
    jev_mock.when().answer(0.75)
    processes = []

    def start(subcommand, *flags, **streams):
        arguments = [subcommand, "rows.csv", "--noul", "urgent", "--key", "id", *flags]
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", QUICK_TO_SPEAK, *arguments]
        processes.append(subprocess.Popen(command, env=environment, **streams))
        return processes[0]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def read_until_it_waits(descriptor):
    """The command says that it waits only after all the answers that will come have come."""
    said = b""
    while b"Waiting" not in said:
        block = os.read(descriptor, 4096)
        assert block, said
        said += block


def test_sigterm_saves_the_run_of_an_evaluation(start):
    process = start("eval", "--label", "urgent=truth", "-o", "run.jsonl", stderr=subprocess.PIPE)
    with process.stderr:
        read_until_it_waits(process.stderr.fileno())
        process.terminate()
        assert process.wait(30) == 143
    assert Run.load("run.jsonl").failed == ["0"]


def test_a_closed_terminal_saves_the_answers_that_wait_behind_a_slow_row(start):
    ours, terminal = os.openpty()
    process = start("batch", "-o", "out.csv", stdout=terminal, stderr=terminal)
    os.close(terminal)
    read_until_it_waits(ours)
    os.close(ours)
    process.send_signal(signal.SIGHUP)
    assert process.wait(30) == 129
    assert Path("out.csv.partial").read_text().count("0.75") == 5


def test_a_second_signal_does_not_interrupt_the_saving():
    saved = []

    def command():
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            signal.raise_signal(signal.SIGTERM)
            saved.append("answers")
            raise

    assert (exit_code_of(command), saved) == (143, ["answers"])
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_run_under_nohup_goes_on():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    assert exit_code_of(lambda: signal.raise_signal(signal.SIGHUP)) == 0


def test_a_command_may_run_outside_the_main_thread():
    with ThreadPoolExecutor() as pool:
        assert pool.submit(exit_code_of, lambda: 1).result() == 1
