"""Parsing, planning and the cost of a rerun, on diffs made from this interpreter's standard library."""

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
from pathlib import Path
from typing import Any, Literal, NamedTuple

from mockserver import MockJev
from typesafe_jev import Diff, Limits, Noul, count_text, count_tokens, plan

from .tools import peak_bytes, python, table, verdict

QUESTIONS = {"risky": Noul("Could this change lose data?")}
PACKINGS: dict[str, Literal["file", "hunk"] | None] = {"Packed": None, "By file": "file", "By hunk": "hunk"}


class Change(NamedTuple):
    """One file before and after, as lines."""

    path: str
    old: list[str]
    new: list[str]

    def diff(self) -> str:
        return "".join(difflib.unified_diff(self.old, self.new, f"a/{self.path}", f"b/{self.path}"))

    def git_diff(self) -> str:
        """With git's header, whose hash changes with any line of the file."""
        old, new = (zlib.crc32("".join(lines).encode()) for lines in (self.old, self.new))
        return f"diff --git a/{self.path} b/{self.path}\nindex {old:08x}..{new:08x} 100644\n{self.diff()}"


def per_function(part: Diff) -> dict[Any, Noul]:
    found = (line for line in part.lines if line.kind == "added" and line.text.lstrip().startswith("def "))
    return {
        (one.path, one.new_number): Noul(f"Is line {one.new_number} of {one.path} unused?") for one in found
    }


def _changes() -> Iterator[Change]:
    """Half the files are new, and the others have had about one line in fifteen rewritten."""
    root, chance = Path(sysconfig.get_path("stdlib")), random.Random(0)
    paths = sorted(path for path in root.rglob("*.py") if "site-packages" not in path.parts)
    chance.shuffle(paths)
    for path in paths:
        new = [line + "\n" for line in path.read_text("utf-8", "replace").split("\n")]
        old = (
            []
            if chance.random() < 0.5
            else [line[::-1][1:] + "\n" if chance.random() < 0.07 else line for line in new]
        )
        yield Change(path.relative_to(root).as_posix(), old, new)


def code(size: int) -> str:
    texts = []
    for text in map(Change.diff, _changes()):
        texts.append(text)
        if (size := size - len(text)) <= 0:
            break
    return "".join(texts)


def one_line(kind: str, size: int) -> str:
    chance = random.Random(0)
    if kind == "base64":
        line = base64.b64encode(chance.randbytes(size * 3 // 4)).decode()
    elif kind == "Chinese":
        line = "".join(chr(chance.randrange(0x4E00, 0x5E00)) for _ in range(size // 3))
    else:
        line = "".join(chance.choices("abcdefghijklmnopqrstuvwxyz", k=size))
    return f"--- /dev/null\n+++ b/blob\n@@ -0,0 +1 @@\n+{line}\n"


def small_files(count: int) -> str:
    """One changed line in each: the most files for the bytes."""
    return "".join(
        f"diff --git a/pkg/m{n}.py b/pkg/m{n}.py\nindex {n:07x}..{n * 7:07x} 100644\n"
        f"--- a/pkg/m{n}.py\n+++ b/pkg/m{n}.py\n@@ -1,3 +1,3 @@\n"
        f" import os\n-value_{n} = load({n})\n+value_{n} = load({n + 1})\n print(value_{n})\n"
        for n in range(count)
    )


def measure(path: Path, style: str) -> dict[str, float]:
    """Runs in a process of its own, so that caches are cold and the memory is this plan's."""
    count_text("load the table")
    before, start, size = peak_bytes(), time.perf_counter(), path.stat().st_size
    diff = Diff.read(path)
    if style == "fixed":
        planned = plan(diff, QUESTIONS)
    else:
        planned = plan(diff, per_function, state=lambda part: {"goal": "Tidy up.", "diff": part.numbered})
    seconds, memory = time.perf_counter() - start, peak_bytes() - before
    tokens = count_text(diff.text if style == "fixed" else diff.numbered)
    fewest = math.ceil(tokens / (Limits().longest - count_tokens("", QUESTIONS).longest))
    return {
        "size": size,
        "seconds": seconds,
        "memory": memory,
        "parts": len(planned.parts),
        "fewest": fewest,
    }


def _row(title: str, patch: str, style: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "input.diff")).write_text(patch, "utf-8")
        runs = [json.loads(python("-m", "benchmarks.splitting", str(path), style)) for _ in range(3)]
    run = sorted(runs, key=lambda one: one["seconds"])[1]
    return [
        title,
        f"{run['size'] / 1e6:.1f}",
        f"{run['size'] / 1e6 / run['seconds']:.2f}",
        f"{run['memory'] / run['size']:.1f}x",
        f"{run['parts']} ({run['parts'] / run['fewest']:.2f}x)",
    ]


def many_files(counts: tuple[int, ...] = (10_000, 30_000, 100_000)) -> None:
    """Planning alone, in CPU time. It is linear if the rate holds as the files grow in number."""
    count_text("load the table")
    rows = []
    for count in counts:
        diff, rates = Diff.parse(patch := small_files(count)), []
        for per in PACKINGS.values():
            start = time.process_time()
            plan(diff, QUESTIONS, per=per)
            rates.append(len(patch) / 1e6 / (time.process_time() - start))
        cells = [f"{rate:.2f}" for rate in rates]
        rows.append([f"{count:,}", f"{len(patch) / 1e6:.1f}", *cells, verdict(min(rates) >= 2)])
    table(["Files", "MB", *(f"{name}, MB/s" for name in PACKINGS), "2 MB/s"], rows)


def _pushes(files: int, pushes: int) -> Iterator[tuple[Diff, Diff]]:
    """A pull request, then the same after each push, with the files that the push changed.

    A push adds a few lines to each of three files.
    """
    chance = random.Random(0)
    changes = list(itertools.islice(filter(Change.diff, _changes()), files))
    texts, changed = [change.git_diff() for change in changes], list(range(files))
    for push in range(pushes + 1):
        yield Diff.parse("".join(texts)), Diff.parse("".join(texts[index] for index in changed))
        changed = sorted(chance.sample(range(files), 3))
        for index in changed:
            new, at = changes[index].new, chance.randrange(len(changes[index].new))
            new[at:at] = [f"step_{push}_{n} = check({n})\n" for n in range(chance.randint(1, 20))]
            texts[index] = changes[index].git_diff()


def reruns(files: int = 199, pushes: int = 40) -> None:
    """What the mock bills a client with a cache, for a pull request and then for each push to it."""
    first, *later = _pushes(files, pushes)
    text = sum(count_text(changed.text) for _, changed in later)
    rows = []
    for name, per in PACKINGS.items():
        with tempfile.TemporaryDirectory() as folder, MockJev().client(cache=Path(folder, "cache")) as jev:
            opening = jev.ask_split(first[0], QUESTIONS, per=per).usage
            paid = [jev.ask_split(whole, QUESTIONS, per=per).usage.input_tokens for whole, _ in later]
        # The files' own tokens are the bill for a diff of them alone: text, questions and overhead.
        own = [plan(changed, QUESTIONS, per=per).tokens for _, changed in later]
        worst = max(one / other for one, other in zip(paid, own, strict=True))
        first_run = [f"{opening.requests:,}", f"{opening.input_tokens:,}"]
        ratios = [f"{ratio:.2f}x" for ratio in (sum(paid) / sum(own), worst, sum(paid) / text)]
        rows.append([name, *first_run, f"{statistics.mean(paid):,.0f}", *ratios])
    print(f"\n{files} files, then {pushes} pushes that each change 3. Tokens as the mock bills them.")
    header = ["Packing", "First run, requests", "First run, tokens", "Mean rerun, tokens"]
    table([*header, "Over the changed files' own", "Worst push", "Over their text alone"], rows)


async def longest_stall(diff: Diff) -> float:
    """The event loop's longest pause between the start of `ask_split` and its first request."""
    planned = asyncio.Event()
    client = MockJev().async_client(on_event=lambda event: planned.set())
    task, worst = asyncio.create_task(client.ask_split(diff, QUESTIONS)), 0.0
    while not planned.is_set():
        start = time.perf_counter()
        await asyncio.sleep(0.001)
        worst = worst if planned.is_set() else max(worst, time.perf_counter() - start)
    task.cancel()
    return worst


def main() -> None:
    small, large = code(2_000_000), code(20_000_000)
    styles = {"fixed": "Code", "function": "Code, numbered, a question for each function"}
    inputs = [(title, patch, style) for style, title in styles.items() for patch in (small, large)]
    kinds = ("letters", "base64", "Chinese")
    inputs += [
        (f"One line of {kind}", one_line(kind, size), "fixed")
        for kind in kinds
        for size in (2_000_000, 6_000_000)
    ]
    table(
        ["Input", "MB", "MB/s", "Peak memory over input", "Parts (over the fewest)"],
        (_row(*one) for one in inputs),
    )
    stall = asyncio.run(longest_stall(Diff.parse(large)))
    print(f"\nLongest event-loop pause while planning the larger diff: {stall * 1000:.0f} ms")
    many_files()
    reruns()


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(Path(sys.argv[1]), sys.argv[2])))
    else:
        main()
