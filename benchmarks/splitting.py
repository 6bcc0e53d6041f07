"""What a pull request costs in tokens as it is pushed to, and how fast large diffs are parsed and planned.

The diffs of code are made from this interpreter's standard library, so they vary with Python's version.
Counting tokens is the largest cost in planning.
"""

import asyncio
import base64
import difflib
import itertools
import json
import math
import random
import statistics
import sys
import sysconfig
import tempfile
import time
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mockserver import MockJev
from typesafe_jev import Diff, Limits, Noul, count_text, count_tokens, plan

from .tools import cpu_seconds_of, goal, peak_bytes, print_table, run_python

FILES_IN_THE_PULL_REQUEST = 199
PUSHES = 40
CODE_SIZES = (2_000_000, 20_000_000)
LINE_SIZES = (2_000_000, 6_000_000)
SMALL_FILE_COUNTS = (10_000, 30_000, 100_000)

QUESTIONS = {"risky": Noul("Could this change lose data?")}
WAYS_TO_SPLIT: dict[str, Literal["file", "hunk"] | None] = {
    "The default": None,
    '`per="file"`': "file",
    '`per="hunk"`': "hunk",
}


# Making diffs


class Change(NamedTuple):
    """The lines of one file, before and after it was changed."""

    path: str
    old: list[str]
    new: list[str]

    def diff(self) -> str:
        return "".join(difflib.unified_diff(self.old, self.new, f"a/{self.path}", f"b/{self.path}"))

    def git_diff(self) -> str:
        """Return the diff with git's header. The hash in that header changes with any line of the file."""
        old_hash = zlib.crc32("".join(self.old).encode())
        new_hash = zlib.crc32("".join(self.new).encode())
        header = f"diff --git a/{self.path} b/{self.path}\nindex {old_hash:08x}..{new_hash:08x} 100644\n"
        return header + self.diff()


def _earlier_version(lines: list[str], chance: random.Random) -> list[str]:
    """Return the lines with about one in fifteen written backwards."""
    earlier_lines = []
    for line in lines:
        if chance.random() < 0.07:
            line = line.removesuffix("\n")[::-1] + "\n"
        earlier_lines.append(line)
    return earlier_lines


def _changes() -> Iterator[Change]:
    """Yield the standard library's files in a random order. Half of them are new, and half are edited."""
    library = Path(sysconfig.get_path("stdlib"))
    chance = random.Random(0)
    paths = sorted(path for path in library.rglob("*.py") if "site-packages" not in path.parts)
    chance.shuffle(paths)
    for path in paths:
        lines = [line + "\n" for line in path.read_text("utf-8", "replace").split("\n")]
        is_new_file = chance.random() < 0.5
        old_lines = [] if is_new_file else _earlier_version(lines, chance)
        yield Change(path.relative_to(library).as_posix(), old_lines, lines)


def diff_of_code(size: int) -> str:
    """Return a diff of about `size` characters."""
    file_diffs = []
    characters = 0
    for change in _changes():
        file_diffs.append(change.diff())
        characters += len(file_diffs[-1])
        if characters >= size:
            break
    return "".join(file_diffs)


def diff_of_one_line(alphabet: str, size: int) -> str:
    """Return a diff that adds a single line of about `size` bytes."""
    chance = random.Random(0)
    if alphabet == "base64":
        line = base64.b64encode(chance.randbytes(size * 3 // 4)).decode()
    elif alphabet == "Chinese":  # Each character takes three bytes.
        line = "".join(chr(chance.randrange(0x4E00, 0x5E00)) for _ in range(size // 3))
    else:
        line = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=size))
    return f"--- /dev/null\n+++ b/blob\n@@ -0,0 +1 @@\n+{line}\n"


def diff_of_small_files(count: int) -> str:
    """Return a diff with one changed line in each file, which gives the most files for its size."""
    file_diffs = []
    for number in range(count):
        path = f"pkg/m{number}.py"
        file_diffs.append(
            f"diff --git a/{path} b/{path}\n"
            f"index {number:07x}..{number * 7:07x} 100644\n"
            f"--- a/{path}\n"
            f"+++ b/{path}\n"
            "@@ -1,3 +1,3 @@\n"
            " import os\n"
            f"-value_{number} = load({number})\n"
            f"+value_{number} = load({number + 1})\n"
            f" print(value_{number})\n"
        )
    return "".join(file_diffs)


# The cost of a pull request


class Push(NamedTuple):
    whole_diff: Diff
    """The whole pull request, as it is after the push."""
    changed_files: Diff
    """The same diff, with only the files that the push changed."""


def _pull_request() -> tuple[Diff, list[Push]]:
    """Return a pull request as it was opened, and its pushes. Each push adds a few lines to three files."""
    chance = random.Random(0)
    real_changes = (change for change in _changes() if change.diff())
    changes = list(itertools.islice(real_changes, FILES_IN_THE_PULL_REQUEST))
    file_diffs = [change.git_diff() for change in changes]
    opening_diff = Diff.parse("".join(file_diffs))

    pushes = []
    for push in range(PUSHES):
        changed_indexes = sorted(chance.sample(range(len(changes)), 3))
        for index in changed_indexes:
            lines = changes[index].new
            position = chance.randrange(len(lines))
            added = [f"step_{push}_{number} = check({number})\n" for number in range(chance.randint(1, 20))]
            lines[position:position] = added
            file_diffs[index] = changes[index].git_diff()
        whole_diff = Diff.parse("".join(file_diffs))
        changed_files = Diff.parse("".join(file_diffs[index] for index in changed_indexes))
        pushes.append(Push(whole_diff, changed_files))
    return opening_diff, pushes


def _pull_request_rows() -> Iterator[list[str]]:
    opening_diff, pushes = _pull_request()
    for title, per in WAYS_TO_SPLIT.items():
        with tempfile.TemporaryDirectory() as folder, MockJev().client(cache=Path(folder, "cache")) as jev:
            first_run = jev.ask_split(opening_diff, QUESTIONS, per=per).usage
            billed = [
                jev.ask_split(push.whole_diff, QUESTIONS, per=per).usage.input_tokens for push in pushes
            ]
        # With a perfect cache, a push would cost only as much as asking about its changed files.
        least_possible = [plan(push.changed_files, QUESTIONS, per=per).tokens for push in pushes]
        yield [
            title,
            f"{first_run.requests:,}",
            f"{first_run.input_tokens:,}",
            f"{statistics.mean(billed):,.0f}",
            f"{sum(billed) / sum(least_possible):.2f}x",
        ]


def pull_request_costs() -> None:
    headings = [
        "How the diff is split",
        "Requests in the first run",
        "Tokens in the first run",
        "Mean tokens for a push",
        "Compared with the changed files alone",
    ]
    print_table(headings, _pull_request_rows())


# The speed of planning


def _question_for_each_function(part: Diff) -> dict[Any, Noul]:
    questions = {}
    for line in part.lines:
        if line.kind == "added" and line.text.lstrip().startswith("def "):
            questions[line.path, line.new_number] = Noul(f"Is line {line.new_number} of {line.path} unused?")
    return questions


def _numbered_state(part: Diff) -> dict[str, str]:
    return {"goal": "Tidy up.", "diff": part.numbered}


def _load_token_table() -> None:
    """The first count loads the table of tokens, which should be no part of any figure."""
    count_text("load the table")


class Planning(NamedTuple):
    """What it took to read, parse and plan one diff."""

    seconds: float
    added_memory: int
    parts: int
    fewest_parts: int
    """The number of parts if every part were filled exactly to the limit."""


def measure_planning(path: Path, *, asks_per_function: bool) -> Planning:
    """This runs in a process of its own, so that no cache is warm and the memory is this plan's alone."""
    _load_token_table()
    memory_before = peak_bytes()
    start = time.perf_counter()
    diff = Diff.read(path)
    if asks_per_function:
        planned = plan(diff, _question_for_each_function, state=_numbered_state)
    else:
        planned = plan(diff, QUESTIONS)
    seconds = time.perf_counter() - start
    added_memory = peak_bytes() - memory_before

    tokens = count_text(diff.numbered if asks_per_function else diff.text)
    room_in_a_part = Limits().longest - count_tokens("", QUESTIONS).longest
    return Planning(seconds, added_memory, len(planned.parts), math.ceil(tokens / room_in_a_part))


def _planning_row(title: str, diff_text: str, *flags: str) -> list[str]:
    runs = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.diff")
        size = path.write_bytes(diff_text.encode())
        for _ in range(3):
            output = run_python("-m", "benchmarks.splitting", str(path), *flags)
            runs.append(Planning(*json.loads(output)))
    median_run = sorted(runs, key=lambda run: run.seconds)[1]
    return [
        title,
        f"{size / 1e6:.1f} MB",
        f"{size / 1e6 / median_run.seconds:.2f} MB/s",
        f"{median_run.added_memory / size:.1f}x",
        str(median_run.parts),
        f"{median_run.parts / median_run.fewest_parts:.2f}x",
    ]


def _planning_rows(code_diffs: list[str]) -> Iterator[list[str]]:
    for diff_text in code_diffs:
        yield _planning_row("Code", diff_text)
    for diff_text in code_diffs:
        yield _planning_row("Code, with a question for each function", diff_text, "--per-function")
    for alphabet, size in itertools.product(("letters", "base64", "Chinese"), LINE_SIZES):
        yield _planning_row(f"One line of {alphabet}", diff_of_one_line(alphabet, size))


async def longest_pause(diff: Diff) -> float:
    """Return the event loop's longest pause, between the start of `ask_split` and its first request."""
    has_planned = asyncio.Event()
    client = MockJev().async_client(on_event=lambda event: has_planned.set())
    task = asyncio.create_task(client.ask_split(diff, QUESTIONS))
    longest = 0.0
    while not has_planned.is_set():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        # The last pause includes the work of answering, so it is not counted.
        if not has_planned.is_set():
            longest = max(longest, time.perf_counter() - start)
    task.cancel()
    return longest


def large_diffs() -> None:
    code_diffs = [diff_of_code(size) for size in CODE_SIZES]
    headings = [
        "Diff",
        "Size",
        "Speed",
        "Memory, as a multiple of the size",
        "Parts",
        "Compared with the fewest possible parts",
    ]
    print_table(headings, _planning_rows(code_diffs))
    pause = asyncio.run(longest_pause(Diff.parse(code_diffs[-1])))
    print(f"\nFor the largest diff, the event loop's longest pause was {pause * 1000:.0f} ms.")


def _small_files_row(count: int) -> list[str]:
    diff_text = diff_of_small_files(count)
    diff = Diff.parse(diff_text)
    megabytes = len(diff_text) / 1e6
    speeds = []
    for per in WAYS_TO_SPLIT.values():
        seconds = cpu_seconds_of(partial(plan, diff, QUESTIONS, per=per))
        speeds.append(megabytes / seconds)
    return [
        f"{count:,}",
        f"{megabytes:.1f} MB",
        *(f"{speed:.2f} MB/s" for speed in speeds),
        goal("At least 2 MB/s", min(speeds) >= 2),
    ]


def many_small_files() -> None:
    """Time the planning alone. It takes linear time if its speed holds as the files grow in number."""
    _load_token_table()
    print_table(["Files", "Size", *WAYS_TO_SPLIT, "Goal"], map(_small_files_row, SMALL_FILE_COUNTS))


def main() -> None:
    large_diffs()
    many_small_files()
    pull_request_costs()


if __name__ == "__main__":
    if sys.argv[1:]:  # `_planning_row` has started this process.
        planning = measure_planning(Path(sys.argv[1]), asks_per_function="--per-function" in sys.argv)
        print(json.dumps(planning))
    else:
        main()
