"""Parsing and planning, on diffs made from the Python files of this interpreter's standard library."""

import asyncio
import base64
import difflib
import json
import math
import random
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mockserver import MockJev
from typesafe_jev import Diff, Limits, Noul, count_text, count_tokens, plan

from .tools import peak_bytes, python, table

QUESTIONS = {"risky": Noul("Could this change lose data?")}


def per_function(part: Diff) -> dict[Any, Noul]:
    found = (line for line in part.lines if line.kind == "added" and line.text.lstrip().startswith("def "))
    return {
        (one.path, one.new_number): Noul(f"Is line {one.new_number} of {one.path} unused?") for one in found
    }


def _file_diffs() -> Iterator[str]:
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
        name = path.relative_to(root)
        yield "".join(difflib.unified_diff(old, new, f"a/{name}", f"b/{name}"))


def code(size: int) -> str:
    texts = []
    for text in _file_diffs():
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


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(Path(sys.argv[1]), sys.argv[2])))
    else:
        main()
