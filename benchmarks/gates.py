"""The CPU time of `jev slopcheck` and `jev check` against the mock.

They are timed on a large change, on some whole files, and on a change of one line. By default, the repository
is made from the standard library's files, with seeded edits. Parsing is the largest cost in `jev slopcheck`,
at about a fifth of its time, and planning its requests comes next.
"""

import argparse
import os
import random
import re
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .tools import (
    ROOT,
    compile_sources,
    cpu_seconds_of_children,
    environment_for,
    free_port,
    goal,
    median_of,
    medians,
    print_table,
    run_git,
    running,
)

ROUNDS = 3
CHANGED_FILES = 270
EDITS_IN_A_FILE = 4
FILES_READ_WHOLE = 40

_PATTERN = "print($$$)"
_RULE_START = '[rules.output]\nask = "Does this print a secret?"\n'
_REGEX_RULE = _RULE_START + "matching = 'print\\('\n"
_PATTERN_RULE = _RULE_START + f"language = 'python'\npattern = '{_PATTERN}'\n"
_ALL_CLEAR_SCENARIO = '[[rule]]\ntype = "noul"\nanswer = 0.02\n\n[[rule]]\ntype = "score"\nanswer = 0\n'
_SIMPLE_RETURN = re.compile(r"^( +)return (\w+)$", re.MULTILINE)


def _edited(text: str, edits: int, chance: random.Random) -> str:
    """Add a line before some of the text's `return` statements. One added line in twenty calls `print`."""
    returns = list(_SIMPLE_RETURN.finditer(text))
    chosen_returns = chance.sample(returns, min(edits, len(returns)))
    # Going from the end of the text keeps the positions of the other matches valid.
    for statement in sorted(chosen_returns, key=lambda match: match.start(), reverse=True):
        indent, variable = statement.groups()
        function = "print" if chance.random() < 0.05 else "validate"
        position = statement.start()
        text = f"{text[:position]}{indent}{function}({variable})\n{text[position:]}"
    return text


def _largest_library_modules() -> dict[str, str]:
    """Return the texts of the standard library's largest modules that `_edited` can change, by file name."""
    library = Path(sysconfig.get_path("stdlib"))
    texts = {}
    for path in sorted(library.rglob("*.py"), key=lambda path: path.stat().st_size, reverse=True):
        path_parts = path.relative_to(library).parts
        if "site-packages" in path_parts or "test" in path_parts:
            continue
        text = path.read_text("utf-8", errors="replace")
        if _SIMPLE_RETURN.search(text):
            texts["_".join(path_parts)] = text
        if len(texts) == CHANGED_FILES:
            break
    return texts


def _generate_repository(folder: Path) -> None:
    """Make two commits. The first adds the modules, and the second edits each of them."""
    texts = _largest_library_modules()
    chance = random.Random(0)
    run_git(folder, "init", "-q")
    for edits in (0, EDITS_IN_A_FILE):
        for name, text in texts.items():
            (folder / name).write_text(_edited(text, edits, chance), "utf-8")
        run_git(folder, "add", "--all")
        run_git(folder, "commit", "-qm", "Edit")


def _stage_one_line(folder: Path, paths: Sequence[str]) -> int:
    """Add a line to the longest of the files that can be edited, and return how many lines that file had."""
    texts = {path: (folder / path).read_text("utf-8") for path in paths}
    editable_paths = [path for path in paths if _SIMPLE_RETURN.search(texts[path])]
    longest = max(editable_paths, key=lambda path: len(texts[path]))
    (folder / longest).write_text(_edited(texts[longest], 1, random.Random(0)), "utf-8")
    run_git(folder, "add", longest)
    return texts[longest].count("\n")


@contextmanager
def _mock(folder: Path) -> Iterator[str]:
    """Run a mock that finds nothing wrong with any code, and give its URL."""
    scenario = folder / "clear.toml"
    scenario.write_text(_ALL_CLEAR_SCENARIO, "utf-8")
    port = free_port()
    with running(
        sys.executable, "-m", "mockserver", "serve", "--port", str(port), "--scenario", str(scenario)
    ):
        for _ in range(300):  # Wait up to 30 seconds for the server to listen.
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"


def _cpu_seconds(command: Sequence[str], folder: Path, environment: dict[str, str] | None = None) -> float:
    """Return the CPU time of a whole process and of its children, such as git."""
    before = cpu_seconds_of_children()
    finished = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    # A real change may have a file that needs a person, which gives exit code 3.
    if finished.returncode not in (0, 3) or "Traceback" in finished.stderr:
        raise RuntimeError(finished.stderr)
    return cpu_seconds_of_children() - before


@dataclass
class GateTimer:
    """Times `jev` in one repository."""

    folder: Path
    url: str
    earlier_release: Path | None

    def row(
        self, title: str, arguments: list[str], *, rule: str = "", goal_speed_up: float | None = None
    ) -> tuple[list[str], float]:
        """Return a row of the table, and the seconds that it shows."""
        (self.folder / "jev.toml").write_text(rule, "utf-8")
        run_this_release = partial(self._run, ROOT, arguments)
        if self.earlier_release is None or goal_speed_up is None:
            seconds = median_of(run_this_release, ROUNDS)
            return [title, f"{seconds:.1f} s", ""], seconds

        run_earlier_release = partial(self._run, self.earlier_release, arguments)
        times = medians({"this": run_this_release, "earlier": run_earlier_release}, ROUNDS)
        speed_up = times["earlier"] / times["this"]
        result = f"{times['this']:.1f} s ({speed_up:.2f}x as fast as the earlier release)"
        return [title, result, goal(f"At least {goal_speed_up}x", speed_up >= goal_speed_up)], times["this"]

    def _run(self, checkout: Path, arguments: list[str]) -> float:
        environment = environment_for(self.url)
        environment["PYTHONPATH"] = str(checkout)
        # With -P, a module in the repository cannot take the place of the standard library's.
        return _cpu_seconds(
            [sys.executable, "-P", "-m", "typesafe_jev", *arguments], self.folder, environment
        )


def _ast_grep_rows(folder: Path, paths: list[str], check_seconds: float) -> Iterator[list[str]]:
    """Time ast-grep's own command, if it is installed. It finds the same code, but asks nothing about it."""
    ast_grep = shutil.which("ast-grep", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}")
    if ast_grep is None:
        return
    rule = f"{{id: output, language: python, rule: {{pattern: '{_PATTERN}'}}}}"
    command = [ast_grep, "scan", "--inline-rules", rule, *paths]
    seconds = median_of(partial(_cpu_seconds, command, folder), ROUNDS)
    yield [
        "`ast-grep scan` with the same pattern, for comparison",
        f"{seconds:.1f} s",
        goal("`jev check` takes at most twice as long", check_seconds <= 2 * seconds),
    ]


def _rows(timer: GateTimer, base: str) -> Iterator[list[str]]:
    changed_paths = run_git(timer.folder, "diff", "--name-only", "--diff-filter=d", base).splitlines()
    python_paths = [path for path in changed_paths if path.endswith(".py")]

    title = f"`jev slopcheck` on {len(changed_paths)} changed files"
    row, _ = timer.row(title, ["slopcheck", "--base", base], goal_speed_up=4)
    yield row

    title = "`jev check` on the same files, with one regex rule"
    row, regex_seconds = timer.row(title, ["check", "--base", base], rule=_REGEX_RULE, goal_speed_up=10)
    yield row

    title = "`jev check` on the same files, with one syntax pattern"
    row, pattern_seconds = timer.row(title, ["check", "--base", base], rule=_PATTERN_RULE)
    yield row

    yield from _ast_grep_rows(timer.folder, python_paths, max(regex_seconds, pattern_seconds))

    whole_files = python_paths[:FILES_READ_WHOLE]
    lines = sum((timer.folder / path).read_bytes().count(b"\n") for path in whole_files)
    title = f"`jev slopcheck --all` on {len(whole_files)} whole files, with {lines:,} lines in all"
    row, _ = timer.row(title, ["slopcheck", "--all", *whole_files])
    yield row

    lines = _stage_one_line(timer.folder, python_paths)
    title = f"`jev slopcheck --staged` on one new line, in a file of {lines:,} lines"
    row, _ = timer.row(title, ["slopcheck", "--staged"], goal_speed_up=1.25)
    yield row


def main(repository: Path | None = None, base: str = "HEAD~1", before: Path | None = None) -> None:
    compile_sources()
    with tempfile.TemporaryDirectory() as scratch, _mock(Path(scratch)) as url:
        folder = Path(scratch, "repository")
        folder.mkdir()
        if repository:
            run_git(folder, "clone", "-q", "--shared", str(repository.resolve()), ".")
        else:
            _generate_repository(folder)
        # The benchmark's own settings file must not be part of the change that is judged.
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("jev.toml\n", "utf-8")
        print_table(["Command", "CPU time", "Goal"], _rows(GateTimer(folder, url, before), base))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path, help="time a real change, in a clone of this repository")
    parser.add_argument("--base", default="HEAD~1", help="the commit that the change starts from")
    parser.add_argument(
        "--before",
        type=lambda text: Path(text).resolve(),
        help="a checkout of an earlier release to compare with; its dependencies must be installed",
    )
    main(**vars(parser.parse_args()))
