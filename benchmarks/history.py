"""How much time `jev slopcheck` saves by overlapping its requests, and the size of the `gates` extra.

Each command runs twice against a slow server: once as it is, and once with the overlap turned off.

To time the last 200 commits of a real repository, give its path: `python -m benchmarks.history ../project`.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import venv
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

from .tools import ROOT, compile_sources, cpu_seconds_of_children, environment_for, goal, print_table, run_git

COMMITS = 200
LATENCY = 0.2
# This is far longer than it takes to send a commit's requests, so one round trip cannot look like two.
HOOK_LATENCY = 2.0

_RUN_JEV = "import sys; from typesafe_jev.cli.main import main; sys.exit(main(sys.argv[1:]))"
# The command has no flag for this. `patch` fails if one of these constants is renamed.
_TURN_OFF_OVERLAP = """
from unittest.mock import patch
patch("typesafe_jev.cli.check.history._COMMITS_AT_ONCE", 1).start()
patch("typesafe_jev.cli.check.history._READERS", 1).start()
patch("typesafe_jev.cli.gates.service._MOST_SPLITS_AT_ONCE", 1).start()
"""


def _all_clear_answer(question: dict[str, Any]) -> dict[str, Any]:
    """The gate asks only Nouls and Scores. A low reading means that nothing is wrong."""
    if question["type"] == "noul":
        return {"type": "noul", "noul": 0.02}
    legend = dict(enumerate(question["criteria"]))
    probabilities = {level: float(level == 0) for level in legend}
    return {"type": "score", "score": 0, "confidence": 1, "legend": legend, "probabilities": probabilities}


class _SlowService(ThreadingHTTPServer):
    """Answers that nothing is wrong, after a delay.

    The mock is not used, because it does more work and would compete with the command for the cores.
    """

    request_queue_size = 512

    def __init__(self, latency: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.latency = latency
        self.arrivals: list[float] = []

    def round_trips(self) -> int:
        """Return how many times the client waited for a reply before it sent more."""
        count = 0
        first_reply_at = 0.0
        for arrival in sorted(self.arrivals):
            if arrival >= first_reply_at:
                count += 1
                first_reply_at = arrival + self.latency
        return count


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _SlowService

    def do_POST(self) -> None:
        self.server.arrivals.append(time.monotonic())
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answers = {key: _all_clear_answer(question) for key, question in request["questions"].items()}
        usage = {"input_tokens": 400, "output_tokens": 70}
        body = json.dumps({"model": "jev-1.14.0", "answers": answers, "usage": usage}).encode()
        time.sleep(self.server.latency)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """The benchmark's output is only its tables."""


@contextmanager
def _serving(latency: float) -> Iterator[_SlowService]:
    with _SlowService(latency) as service:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        try:
            yield service
        finally:
            service.shutdown()


def _stage_change(folder: Path, number: int) -> None:
    """Add a function. Two changes in five also add a test of it, in another file."""
    module = f"orders_{number % 20}"
    with (folder / f"{module}.py").open("a", encoding="utf-8") as file:
        file.write(f"def total_{number}(order):\n    return sum(order.prices) + {number}\n\n\n")
    if number % 5 < 2:
        with (folder / f"test_{module}.py").open("a", encoding="utf-8") as file:
            file.write(f"def test_total_{number}(order):\n    assert total_{number}(order) == 7\n\n\n")
    run_git(folder, "add", "--all")


@contextmanager
def _generated_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run_git(folder, "init", "--quiet")
        for number in range(COMMITS):
            _stage_change(folder, number)
            run_git(folder, "commit", "--quiet", "--no-verify", "--message", "Add a total")
        yield folder


class _Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    """This includes git. However well requests overlap, a run cannot be quicker than this work allows."""
    output: bytes


def _slopcheck(folder: Path, service: _SlowService, *flags: str, overlapped: bool) -> _Timing:
    """Run `jev slopcheck` in a fresh process, and time it."""
    environment = environment_for(f"http://127.0.0.1:{service.server_port}")
    program = _RUN_JEV if overlapped else _TURN_OFF_OVERLAP + _RUN_JEV
    # A real repository's settings may name another provider, whose own URL must not be used.
    command = [sys.executable, "-P", "-c", program, "slopcheck", "--provider", "typesafe", *flags]
    start = time.perf_counter()
    cpu_before = cpu_seconds_of_children()
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True)
    # A real history has a few files that cannot be judged, which gives exit code 3.
    if finished.returncode not in (0, 3) or not service.arrivals:
        sys.exit(finished.stderr.decode(errors="replace"))
    return _Timing(time.perf_counter() - start, cpu_seconds_of_children() - cpu_before, finished.stdout)


def time_history(folder: Path) -> None:
    with _serving(LATENCY) as service:
        slow = _slopcheck(folder, service, "--history", str(COMMITS), overlapped=False)
        fast = _slopcheck(folder, service, "--history", str(COMMITS), overlapped=True)
    if fast.output != slow.output:
        sys.exit("Overlapping the commits changed the table of readings.")
    speed_up = slow.seconds / fast.seconds
    rows = [
        ["Without overlap", f"{slow.seconds:.1f} s", f"{slow.cpu_seconds:.1f} s", ""],
        [
            "With overlap",
            f"{fast.seconds:.1f} s ({speed_up:.1f}x as fast)",
            f"{fast.cpu_seconds:.1f} s",
            goal("At least 4x", speed_up >= 4),
        ],
    ]
    print_table([f"`jev slopcheck --history {COMMITS}`", "Time", "CPU time", "Goal"], rows)


def count_round_trips(folder: Path) -> None:
    """Stage a function with its test, and another function alone. Without overlap, they take three trips."""
    _stage_change(folder, COMMITS)
    _stage_change(folder, COMMITS + 2)
    rows = []
    for title, overlapped in [("Without overlap", False), ("With overlap", True)]:
        with _serving(HOOK_LATENCY) as service:
            _slopcheck(folder, service, "--staged", overlapped=overlapped)
        round_trips = service.round_trips()
        goal_cell = goal("One round trip", round_trips == 1) if overlapped else ""
        rows.append([title, str(len(service.arrivals)), str(round_trips), goal_cell])
    print_table(["`jev slopcheck --staged`", "Requests", "Round trips", "Goal"], rows)


def _megabytes_in(folder: str) -> float:
    size = 0
    for parent, _, names in os.walk(folder):
        size += sum(Path(parent, name).lstat().st_size for name in names)
    return size / 1e6


def measure_install() -> None:
    """Measure what pip adds to an empty environment, including the bytecode that it compiles."""
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "Scripts" if os.name == "nt" else "bin", "python")
        empty_size = _megabytes_in(folder)
        subprocess.run([python, "-m", "pip", "install", "--quiet", f"{ROOT}[gates]"], check=True)
        size = _megabytes_in(folder) - empty_size
    row = ["`typesafe-jev[gates]`", f"{size:.0f} MB", goal("Under 100 MB", size < 100)]
    print_table(["Package", "Installed size", "Goal"], [row])


def main() -> None:
    compile_sources()
    with _generated_repository() as folder:
        time_history(folder)
        count_round_trips(folder)
    measure_install()


if __name__ == "__main__":
    if sys.argv[1:]:
        time_history(Path(sys.argv[1]))
    else:
        main()
