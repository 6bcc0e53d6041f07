"""What the benchmarks share."""

import compileall
import resource
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path


def interleaved(contenders: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Each contender's median. They take turns, so that a noisy moment falls on all alike."""
    samples = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in contenders}


def paired(
    contenders: Mapping[str, Callable[[], float]], base: str, rounds: int
) -> dict[str, tuple[float, float]]:
    """Each contender's median, and the median of its ratios to `base` in the same round.

    A shared machine changes speed from one second to the next, which a ratio of two medians does not cancel.
    """
    samples = [{name: measure() for name, measure in contenders.items()} for _ in range(rounds)]
    return {
        name: (
            statistics.median(sample[name] for sample in samples),
            statistics.median(sample[name] / sample[base] for sample in samples),
        )
        for name in contenders
    }


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def compile_sources() -> None:
    """As installing a wheel would, and did for the peers."""
    for package in ("typesafe_jev", "mockserver"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)


def verdict(met: bool) -> str:
    return "met" if met else "missed"


def python(*arguments: str) -> str:
    """The output of a fresh interpreter."""
    return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def running(*command: str) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def peak_bytes() -> int:
    with suppress(OSError):  # On Linux, getrusage would report the parent's peak.
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
