"""The gates while they wait: `--history`, a hook's round trips, and the size of the `gates` extra.

Give a repository to time its last 200 commits, as in `python -m benchmarks.history ../project`.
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

from .tools import compile_sources, table, verdict

_COMMITS = 200
_LATENCY = 0.2
_SPEED_UP_TARGET = 4
# Far longer than it takes to send a commit's requests, so that one round trip cannot look like two.
_HOOK_LATENCY = 2.0
_MEGABYTES_TARGET = 100
_ROOT = Path(__file__).resolve().parent.parent

_JEV = "import sys; from typesafe_jev.cli.main import main; sys.exit(main(sys.argv[1:]))"
_ONE_AT_A_TIME = """
from typesafe_jev.cli.check import history
from typesafe_jev.cli.gates import service
history._COMMITS_AT_ONCE = history._READERS = service._MOST_SPLITS_AT_ONCE = 1
"""


def _answer(question: dict[str, Any]) -> dict[str, Any]:
    if question["type"] == "noul":
        return {"type": "noul", "noul": 0.02}
    legend = dict(enumerate(question["criteria"]))
    probabilities = {level: float(level == 0) for level in legend}
    return {"type": "score", "score": 0, "confidence": 1, "legend": legend, "probabilities": probabilities}


class _SlowService(ThreadingHTTPServer):
    """Finds nothing, after a delay. It does less work than the mock, which would compete for the cores."""

    request_queue_size = 512

    def __init__(self, latency: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.latency = latency
        self.arrivals: list[float] = []

    def round_trips(self) -> int:
        """How many times the client waited for a reply before it sent more."""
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
        answers = {key: _answer(question) for key, question in request["questions"].items()}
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


def _git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, "-c", "commit.gpgsign=false", *arguments], cwd=folder, check=True)


def _stage_change(folder: Path, number: int) -> None:
    """Add a function. Two changes in five also add its test, whose questions need the other file."""
    module = f"orders_{number % 20}"
    with (folder / f"{module}.py").open("a", encoding="utf-8") as file:
        file.write(f"def total_{number}(order):\n    return sum(order.prices) + {number}\n\n\n")
    if number % 5 < 2:
        with (folder / f"test_{module}.py").open("a", encoding="utf-8") as file:
            file.write(f"def test_total_{number}(order):\n    assert total_{number}(order) == 7\n\n\n")
    _git(folder, "add", "--all")


@contextmanager
def _made_up_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _git(folder, "init", "--quiet")
        for number in range(_COMMITS):
            _stage_change(folder, number)
            _git(folder, "commit", "--quiet", "--no-verify", "--message", "Add a total")
        yield folder


class _Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    """With git's. However well requests overlap, a run is no quicker than the cores can do this work."""
    output: bytes


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _slopcheck(folder: Path, service: _SlowService, *flags: str, overlapped: bool) -> _Run:
    """Measure one whole process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    environment["TYPESAFE_BASE_URL"] = f"http://127.0.0.1:{service.server_port}"
    environment["TYPESAFE_API_KEY"] = "benchmark"
    program = _JEV if overlapped else _ONE_AT_A_TIME + _JEV
    # The flag wins over a provider in the repository's own settings.
    command = [sys.executable, "-P", "-c", program, "slopcheck", "--provider", "typesafe", *flags]
    start = time.perf_counter()
    cpu_before = _cpu_of_children()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=False)
    # A real history has a few files that cannot be judged, which gives exit code 3.
    if done.returncode not in (0, 3) or not service.arrivals:
        sys.exit(done.stderr.decode(errors="replace"))
    return _Run(time.perf_counter() - start, _cpu_of_children() - cpu_before, done.stdout)


def time_history(folder: Path) -> None:
    with _serving(_LATENCY) as service:
        slow = _slopcheck(folder, service, "--history", str(_COMMITS), overlapped=False)
        fast = _slopcheck(folder, service, "--history", str(_COMMITS), overlapped=True)
    if fast.output != slow.output:
        sys.exit("Overlapping the commits changed the table of readings.")
    speed = slow.seconds / fast.seconds
    outcome = f"{_SPEED_UP_TARGET}x, {verdict(speed >= _SPEED_UP_TARGET)}"
    table(
        [
            f"`slopcheck --history {_COMMITS}`, {_LATENCY * 1000:.0f} ms a request",
            "Wall time",
            "CPU time",
            "Speed",
            "Target",
        ],
        [
            ["One round at a time", f"{slow.seconds:.1f} s", f"{slow.cpu_seconds:.1f} s", "1.0x", ""],
            ["Overlapped", f"{fast.seconds:.1f} s", f"{fast.cpu_seconds:.1f} s", f"{speed:.1f}x", outcome],
        ],
    )


def count_round_trips(folder: Path) -> None:
    """Stage a function with its test, and another function by itself, which makes three rounds."""
    _stage_change(folder, _COMMITS)
    _stage_change(folder, _COMMITS + 2)
    rows = []
    for name, overlapped in (("One round at a time", False), ("Overlapped", True)):
        with _serving(_HOOK_LATENCY) as service:
            _slopcheck(folder, service, "--staged", overlapped=overlapped)
        trips = service.round_trips()
        outcome = f"1, {verdict(trips == 1)}" if overlapped else ""
        rows.append([name, str(len(service.arrivals)), str(trips), outcome])
    table(["`slopcheck --staged`", "Requests", "Round trips", "Target"], rows)


def measure_install() -> None:
    """What pip adds to an empty environment, with the bytecode that it compiles."""
    with tempfile.TemporaryDirectory() as folder:
        venv.create(folder, with_pip=True)
        python = Path(folder, "Scripts" if os.name == "nt" else "bin", "python")
        before = _megabytes(folder)
        subprocess.run([python, "-m", "pip", "install", "--quiet", f"{_ROOT}[gates]"], check=True)
        size = _megabytes(folder) - before
    outcome = f"Under {_MEGABYTES_TARGET} MB, {verdict(size < _MEGABYTES_TARGET)}"
    table(["Install", "Size", "Target"], [["`typesafe-jev[gates]`", f"{size:.0f} MB", outcome]])


def _megabytes(folder: str) -> float:
    files = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(file.lstat().st_size for file in files) / 1e6


def main() -> None:
    compile_sources()
    with _made_up_repository() as folder:
        time_history(folder)
        count_round_trips(folder)
    measure_install()


if __name__ == "__main__":
    if repositories := sys.argv[1:]:
        time_history(Path(repositories[0]))
    else:
        main()
