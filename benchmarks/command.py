"""The `jev` command: how long `--help` takes, and the memory of `jev batch` by number of rows.

Give row counts to change them, as in `python -m benchmarks.command 1000000`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from typesafe_jev.cli.main import SUBCOMMANDS

from .canned import LEVELS, OPTIONS
from .tools import compile_sources, interleaved, python, running, table, verdict

_HELP_TARGET = 0.3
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


def _batch(rows: int, url: str) -> list[str]:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    environment |= {"TYPESAFE_BASE_URL": url, "TYPESAFE_API_KEY": "benchmark"}
    with tempfile.TemporaryDirectory() as folder:
        source, questions, output = (Path(folder, name) for name in ("rows.csv", "q.toml", "out.csv"))
        questions.write_text(_QUESTIONS, "utf-8")
        with source.open("w", encoding="utf-8") as file:
            file.write("id,text\n")
            file.writelines(f'{n},"I was charged twice for order {n}, please help."\n' for n in range(rows))
        arguments = ["batch", str(source), "-q", str(questions), "--key", "id", "-o", str(output)]
        done = subprocess.run(
            [sys.executable, "-c", _MEASURED_RUN, *arguments],
            env=environment,
            capture_output=True,
            check=True,
        )
    peak, seconds = map(float, done.stdout.split())
    return [f"{rows:,}", f"{peak / 2**20:.1f} MiB", f"{seconds:.1f} s"]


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
        table(["Rows in `jev batch`", "Peak memory", "CPU time"], (_batch(rows, url) for rows in row_counts))


if __name__ == "__main__":
    if counts := list(map(int, sys.argv[1:])):
        main(counts)
    else:
        main()
