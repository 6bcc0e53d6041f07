"""What the benchmarks share: taking measurements, printing tables and running other processes."""

import compileall
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent

Measure = Callable[[], float]
"""A function that takes one measurement and returns it."""


class Comparison(NamedTuple):
    """One contender's result, as `medians_and_ratios` gives it."""

    median: float
    ratio: float


def _take_turns(contenders: Mapping[str, Measure], rounds: int) -> dict[str, list[float]]:
    """Measure each contender once in each round, so that a noisy moment affects them all alike."""
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, measure in contenders.items():
            samples[name].append(measure())
    return samples


def median_of(measure: Measure, rounds: int) -> float:
    return statistics.median(measure() for _ in range(rounds))


def medians(contenders: Mapping[str, Measure], rounds: int) -> dict[str, float]:
    """Return the median of each contender's measurements."""
    samples = _take_turns(contenders, rounds)
    return {name: statistics.median(values) for name, values in samples.items()}


def medians_and_ratios(contenders: Mapping[str, Measure], base: str, rounds: int) -> dict[str, Comparison]:
    """Return each contender's median, and how it compares with the contender that is named `base`.

    A shared machine changes speed from one second to the next, and a ratio of two medians would not cancel
    that. So a ratio is taken within each round, and the result is the median of those ratios.
    """
    samples = _take_turns(contenders, rounds)
    comparisons = {}
    for name, values in samples.items():
        ratios = [value / base_value for value, base_value in zip(values, samples[base], strict=True)]
        comparisons[name] = Comparison(statistics.median(values), statistics.median(ratios))
    return comparisons


def cpu_seconds_of(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def cpu_seconds_of_children() -> float:
    """Return the CPU time of all the child processes that have ended so far, with their own children."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def peak_bytes() -> int:
    """Return the most memory that this process has used so far."""
    # On Linux, getrusage would include the peak of the parent process, so /proc is read instead.
    with suppress(OSError):
        status = Path("/proc/self/status").read_text()
        kibibytes = status.partition("VmHWM:")[2].split()[0]
        return int(kibibytes) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print a Markdown table. Each row is printed as soon as it is ready."""
    print(f"\n| {' | '.join(headings)} |")
    print("|" + "---|" * len(headings))
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def outcome(is_met: bool) -> str:
    return "met" if is_met else "missed"


def goal(description: str, is_met: bool) -> str:
    """Return a cell of a "Goal" column, such as "Under 5 s: met"."""
    return f"{description}: {outcome(is_met)}"


def compile_sources() -> None:
    """Compile our packages to bytecode. Installing a wheel does that, and did it for the other SDKs."""
    for package in ("typesafe_jev", "mockserver"):
        compileall.compile_dir(ROOT / package, quiet=1)


def run_python(*arguments: str) -> str:
    """Run a fresh interpreter, and return what it printed."""
    return subprocess.check_output([sys.executable, *arguments], text=True)


def run_git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.check_output(command, cwd=folder, text=True)


@contextmanager
def running(*command: str) -> Iterator["subprocess.Popen[str]"]:
    """Keep a command running until the block ends."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def canned_server() -> Iterator[str]:
    """Run the server of `canned.py` in another process, and give its URL."""
    with running(sys.executable, "-m", "benchmarks.canned") as server:
        assert server.stdout
        port = int(server.stdout.readline())
        yield f"http://127.0.0.1:{port}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def environment_for(url: str) -> dict[str, str]:
    """Return an environment in which `jev` sends its requests to `url`, whatever the user has set."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    environment["TYPESAFE_BASE_URL"] = url
    environment["TYPESAFE_API_KEY"] = "benchmark"
    return environment


class Cost(NamedTuple):
    """What one whole run of `jev` used."""

    cpu_seconds: float
    peak_bytes: int


# This program runs `jev`, and then prints one more line with the exit code and the cost.
_MEASURED_JEV = """
import sys, time
from benchmarks.tools import peak_bytes
from typesafe_jev.cli.main import main
exit_code = main(sys.argv[1:])
print(exit_code, time.process_time(), peak_bytes())
"""


def cost_of_jev(url: str, *arguments: object, exit_codes: Sequence[int] = (0,)) -> Cost:
    """Run `jev` in a fresh process, against the server at `url`. It must end with one of `exit_codes`."""
    finished = subprocess.run(
        [sys.executable, "-c", _MEASURED_JEV, *map(str, arguments)],
        env=environment_for(url),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if finished.returncode != 0:
        raise RuntimeError(f"jev could not be measured: {finished.stderr}")
    exit_code, cpu_seconds, peak = finished.stdout.splitlines()[-1].split()
    if int(exit_code) not in exit_codes:
        raise RuntimeError(f"jev gave exit code {exit_code}: {finished.stderr}")
    return Cost(float(cpu_seconds), int(peak))
