"""The `jev` command: how long `--help` takes, the memory of `jev batch`, and the CPU time of its cache.

To measure the memory for other numbers of rows, give them, as in `python -m benchmarks.command 1000000`.
"""

import json
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from typesafe_jev.cli.main import SUBCOMMANDS

from .canned import LEVELS, OPTIONS
from .tools import (
    Cost,
    canned_server,
    compile_sources,
    cost_of_jev,
    goal,
    medians,
    medians_and_ratios,
    print_table,
    run_python,
)

ROUNDS = 5
ROW_COUNTS = (1_000, 10_000, 100_000)
ROWS_TO_CACHE = 10_000

_QUESTIONS = f"""version = 1
questions.q0 = {{ type = "noul", instructions = "Is it urgent?" }}
questions.q1 = {{ type = "choice", criteria = {json.dumps(OPTIONS)} }}
questions.q2 = {{ type = "score", criteria = {json.dumps(LEVELS)} }}
"""


def _help_seconds(*subcommand: str) -> float:
    start = time.perf_counter()
    run_python("-m", "typesafe_jev", *subcommand, "--help")
    return time.perf_counter() - start


def help_times() -> None:
    commands = {"`jev --help`": partial(_help_seconds)}
    for name in SUBCOMMANDS:
        commands[f"`jev {name} --help`"] = partial(_help_seconds, name)
    rows = []
    for title, seconds in medians(commands, ROUNDS).items():
        rows.append([title, f"{seconds:.2f} s", goal("Under 0.3 s", seconds < 0.3)])
    print_table(["Command", "Time", "Goal"], rows)


@contextmanager
def _input_folder(row_count: int) -> Iterator[Path]:
    """Make a temporary folder that has a table of short rows, and the questions."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "questions.toml").write_text(_QUESTIONS, "utf-8")
        with Path(folder, "rows.csv").open("w", encoding="utf-8") as file:
            file.write("id,text\n")
            for number in range(row_count):
                file.write(f'{number},"I was charged twice for order {number}, please help."\n')
        yield Path(folder)


def _cost_of_batch(folder: Path, url: str, *flags: str | Path) -> Cost:
    files = [folder / "rows.csv", "-q", folder / "questions.toml", "-o", folder / "out.csv"]
    return cost_of_jev(url, "batch", *files, "--key", "id", *flags)


def _memory_row(row_count: int, url: str) -> list[str]:
    with _input_folder(row_count) as folder:
        without_cache = _cost_of_batch(folder, url)
        with_cache = _cost_of_batch(folder, url, "--cache", folder / "answers.sqlite")
    return [
        f"{row_count:,}",
        f"{without_cache.cpu_seconds:.1f} s",
        f"{without_cache.peak_bytes / 2**20:.1f} MiB",
        f"{with_cache.peak_bytes / 2**20:.1f} MiB",
    ]


def batch_memory(url: str, row_counts: Sequence[int]) -> None:
    headings = ["Rows", "CPU time", "Peak memory", "Peak memory with `--cache`"]
    print_table(headings, (_memory_row(row_count, url) for row_count in row_counts))


def cache_costs(url: str) -> None:
    with _input_folder(ROWS_TO_CACHE) as folder:
        cache = folder / "answers.sqlite"

        def without_cache() -> float:
            return _cost_of_batch(folder, url).cpu_seconds

        def with_cache() -> float:
            return _cost_of_batch(folder, url, "--cache", cache).cpu_seconds

        def with_empty_cache() -> float:
            cache.unlink(missing_ok=True)
            return with_cache()

        # The order matters: in each round, the second run fills the cache that the third run reads.
        runs = {"none": without_cache, "empty": with_empty_cache, "full": with_cache}
        results = medians_and_ratios(runs, "none", ROUNDS)

    rows = [["No cache", f"{results['none'].median:.2f} s", ""]]
    for title, result, goal_ratio in [
        ("Filling an empty cache", results["empty"], 1.4),
        ("Reading every answer from the cache", results["full"], 0.4),
    ]:
        goal_cell = goal(f"At most {goal_ratio}x", result.ratio <= goal_ratio)
        rows.append([title, f"{result.median:.2f} s ({result.ratio:.2f}x)", goal_cell])
    print_table(["Run", "CPU time", "Goal"], rows)


def main(row_counts: Sequence[int] = ROW_COUNTS) -> None:
    compile_sources()
    help_times()
    with canned_server() as server_url:
        url = f"{server_url}/3"  # This route answers the three questions.
        batch_memory(url, row_counts)
        cache_costs(url)


if __name__ == "__main__":
    given_counts = [int(argument) for argument in sys.argv[1:]]
    main(given_counts or ROW_COUNTS)
