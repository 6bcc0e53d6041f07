"""The `jev` command: how long `--help` takes, the memory of `jev batch`, and the CPU that a cache costs.

Give row counts to change them, as in `python -m benchmarks.command 1000000`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from typesafe_jev.cli.main import SUBCOMMANDS

from .canned import LEVELS, OPTIONS
from .tools import compile_sources, interleaved, paired, python, running, table, verdict

_HELP_TARGET = 0.3
_CACHED_ROWS = 10_000
_CACHE_TARGETS = {"Filling": 1.4, "Fully cached": 0.4}
_QUESTIONS = f"""version = 1
questions.q0 = {{ type = "noul", instructions = "Is it urgent?" }}
questions.q1 = {{ type = "choice", criteria = {json.dumps(OPTIONS)} }}
questions.q2 = {{ type = "score", criteria = {json.dumps(LEVELS)} }}
"""
_MEASURED_RUN = """
import sys, time
from benchmarks.tools import peak_bytes
from typesafe_jev.cli.main import main
assert main(sys.argv[1:]) == 0
print(peak_bytes(), time.process_time())
"""


def _help_seconds(*subcommand: str) -> float:
    start = time.perf_counter()
    python("-m", "typesafe_jev", *subcommand, "--help")
    return time.perf_counter() - start


@contextmanager
def _job(rows: int) -> Iterator[Path]:
    """A folder with a table of short rows, and the questions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "q.toml").write_text(_QUESTIONS, "utf-8")
        with Path(folder, "rows.csv").open("w", encoding="utf-8") as file:
            file.write("id,text\n")
            file.writelines(f'{n},"I was charged twice for order {n}, please help."\n' for n in range(rows))
        yield Path(folder)


def _batch(folder: Path, url: str, *flags: str | Path) -> tuple[float, float]:
    """The peak bytes and the CPU seconds of one whole process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    environment |= {"TYPESAFE_BASE_URL": url, "TYPESAFE_API_KEY": "benchmark"}
    files = [folder / "rows.csv", "-q", folder / "q.toml", "-o", folder / "out.csv"]
    done = subprocess.run(
        [sys.executable, "-c", _MEASURED_RUN, "batch", *map(str, [*files, "--key", "id", *flags])],
        env=environment,
        capture_output=True,
        check=True,
    )
    peak, seconds = map(float, done.stdout.split())
    return peak, seconds


def _memory(rows: int, url: str) -> list[str]:
    with _job(rows) as folder:
        peak, seconds = _batch(folder, url)
        peak_filling, _ = _batch(folder, url, "--cache", folder / "answers.sqlite")
    return [f"{rows:,}", f"{peak / 2**20:.1f} MiB", f"{peak_filling / 2**20:.1f} MiB", f"{seconds:.1f} s"]


def cache_costs(url: str, rounds: int = 5) -> None:
    with _job(_CACHED_ROWS) as folder:
        cache = folder / "answers.sqlite"

        def rerun() -> float:
            return _batch(folder, url, "--cache", cache)[1]

        def fill() -> float:
            cache.unlink(missing_ok=True)
            return rerun()

        runs = {"No cache": lambda: _batch(folder, url)[1], "Filling": fill, "Fully cached": rerun}
        results = paired(runs, "No cache", rounds)
    rows = []
    for name, (seconds, ratio) in results.items():
        target = _CACHE_TARGETS.get(name)
        outcome = f"{target}x, {verdict(ratio <= target)}" if target else ""
        rows.append([name, f"{seconds:.2f} s", f"{ratio:.2f}x", outcome])
    table([f"`jev batch`, {_CACHED_ROWS:,} rows", "CPU time", "Ratio", "Target"], rows)


def main(row_counts: Sequence[int] = (1_000, 10_000, 100_000)) -> None:
    compile_sources()
    commands = {"jev": _help_seconds} | {f"jev {name}": partial(_help_seconds, name) for name in SUBCOMMANDS}
    table(
        ["`--help` of", "Wall time", f"Under {_HELP_TARGET} s"],
        (
            [f"`{name}`", f"{seconds * 1000:.0f} ms", verdict(seconds < _HELP_TARGET)]
            for name, seconds in interleaved(commands, rounds=5).items()
        ),
    )
    with running(sys.executable, "-m", "benchmarks.canned") as server:
        assert server.stdout
        url = f"http://127.0.0.1:{server.stdout.readline().strip()}/3"
        header = ["Rows in `jev batch`", "Peak memory", "Filling a cache", "CPU time"]
        table(header, (_memory(rows, url) for rows in row_counts))
        cache_costs(url)


if __name__ == "__main__":
    if counts := list(map(int, sys.argv[1:])):
        main(counts)
    else:
        main()
