"""The CPU time of `jev slopcheck` and `jev check`, against the mock.

It times a large change, some whole files, and a change of one line.

The repository is made from the standard library's files, with seeded edits. `--repository` and `--base` time
a real change instead. `--before` names a checkout of an earlier release, whose packages must be installed,
and compares it with this one.
"""

import argparse
import os
import random
import re
import resource
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from .tools import compile_sources, interleaved, running, table, verdict

_PROJECT = Path(__file__).parent.parent
_FILES = 270
_EDITS_IN_A_FILE = 4
_FILES_READ_WHOLE = 40
_ROUNDS = 3
_PATTERN = "print($$$)"
_ASK = '[rules.output]\nask = "Does this print a secret?"\n'
_REGEX_RULE = _ASK + "matching = 'print\\('\n"
_PATTERN_RULE = _ASK + f"language = 'python'\npattern = '{_PATTERN}'\n"
_ALL_CLEAR = '[[rule]]\ntype = "noul"\nanswer = 0.02\n\n[[rule]]\ntype = "score"\nanswer = 0\n'
_SIMPLE_RETURN = re.compile(r"^( +)return (\w+)$", re.MULTILINE)


def _git(folder: Path, *arguments: str) -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], cwd=folder, text=True)


def _edited(text: str, edits: int, chance: random.Random) -> str:
    """The text with a new line before some of its `return` statements. One new line in twenty prints."""
    returns = list(_SIMPLE_RETURN.finditer(text))
    chosen = chance.sample(returns, min(edits, len(returns)))
    for statement in sorted(chosen, key=lambda match: -match.start()):
        indent, name = statement.groups()
        call = "print" if chance.random() < 0.05 else "validate"
        text = f"{text[: statement.start()]}{indent}{call}({name})\n{text[statement.start() :]}"
    return text


def _generate(folder: Path) -> None:
    """A repository whose last commit edits the largest modules of the standard library."""
    library = Path(sysconfig.get_path("stdlib"))
    texts: dict[str, str] = {}
    for path in sorted(library.rglob("*.py"), key=lambda path: -path.stat().st_size):
        if len(texts) < _FILES and {"site-packages", "test"}.isdisjoint(path.relative_to(library).parts):
            text = path.read_text("utf-8", errors="replace")
            if _SIMPLE_RETURN.search(text):
                texts["_".join(path.relative_to(library).parts)] = text
    chance = random.Random(0)
    _git(folder, "init", "-q")
    for edits in (0, _EDITS_IN_A_FILE):
        for name, text in texts.items():
            (folder / name).write_text(_edited(text, edits, chance), "utf-8")
        _git(folder, "add", "--all")
        _git(folder, "commit", "-qm", "Edit")


@contextmanager
def _mock(folder: Path) -> Iterator[str]:
    """The URL of a mock that finds nothing wrong."""
    scenario = folder / "clear.toml"
    scenario.write_text(_ALL_CLEAR, "utf-8")
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with running(
        sys.executable, "-m", "mockserver", "serve", "--port", str(port), "--scenario", str(scenario)
    ):
        for _ in range(300):
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"


def _cpu_seconds(command: Sequence[str], folder: Path, environment: dict[str, str] | None = None) -> float:
    """The time of the whole process and its children, such as git."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # A real change may have a file that needs a person, which is exit code 3.
    if done.returncode not in (0, 3) or "Traceback" in done.stderr:
        raise RuntimeError(done.stderr)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _jev(checkout: Path, url: str, folder: Path, arguments: Sequence[str], rule: str = "") -> float:
    (folder / "jev.toml").write_text(rule, "utf-8")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    environment |= {"TYPESAFE_BASE_URL": url, "TYPESAFE_API_KEY": "benchmark", "PYTHONPATH": str(checkout)}
    # With -P, a module in the repository cannot take the place of the standard library's.
    return _cpu_seconds([sys.executable, "-P", "-m", "typesafe_jev", *arguments], folder, environment)


def _stage_one_line(folder: Path, paths: Sequence[str]) -> int:
    """Add a line to the longest of the files, and give its number of lines."""
    texts = {path: (folder / path).read_text("utf-8") for path in paths}
    longest = max(
        filter(lambda path: _SIMPLE_RETURN.search(texts[path]), paths), key=lambda path: len(texts[path])
    )
    (folder / longest).write_text(_edited(texts[longest], 1, random.Random(0)), "utf-8")
    _git(folder, "add", longest)
    return texts[longest].count("\n")


def _measure(folder: Path, base: str, url: str, before: Path | None) -> Iterator[list[str]]:
    def row(work: str, arguments: list[str], rule: str, target: float) -> tuple[list[str], float]:
        runs = {"now": partial(_jev, _PROJECT, url, folder, arguments, rule)}
        if before and target:
            runs["before"] = partial(_jev, before, url, folder, arguments, rule)
        seconds = interleaved(runs, _ROUNDS)
        comparison = ""
        if "before" in seconds:
            gain = seconds["before"] / seconds["now"]
            comparison = (
                f"{gain:.2f}x less than {seconds['before']:.2f} s; {target}x, {verdict(gain >= target)}"
            )
        return [work, f"{seconds['now']:.2f} s", comparison], seconds["now"]

    changed = _git(folder, "diff", "--name-only", "--diff-filter=d", base).splitlines()
    modules = [path for path in changed if path.endswith(".py")]
    yield row(f"`slopcheck`, {len(changed)} changed files", ["slopcheck", "--base", base], "", 4)[0]
    by_regex = row("`check`, one regex rule", ["check", "--base", base], _REGEX_RULE, 10)
    by_pattern = row("`check`, one pattern rule", ["check", "--base", base], _PATTERN_RULE, 0)
    yield from (by_regex[0], by_pattern[0])

    if ast_grep := shutil.which("ast-grep", path=f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"):
        rule = f"{{id: output, language: python, rule: {{pattern: '{_PATTERN}'}}}}"
        scan = partial(_cpu_seconds, [ast_grep, "scan", "--inline-rules", rule, *modules], folder)
        seconds = interleaved({"scan": scan}, _ROUNDS)["scan"]
        ratios = [check[1] / seconds for check in (by_regex, by_pattern)]
        outcome = f"`check` takes {ratios[0]:.2f}x and {ratios[1]:.2f}x; 2x, {verdict(max(ratios) <= 2)}"
        yield ["`ast-grep scan` with that pattern", f"{seconds:.2f} s", outcome]

    sample = modules[:_FILES_READ_WHOLE]
    sample_lines = sum((folder / path).read_bytes().count(b"\n") for path in sample)
    work = f"`slopcheck --all`, {len(sample)} files of {sample_lines:,} lines in all"
    yield row(work, ["slopcheck", "--all", *sample], "", 0)[0]

    lines = _stage_one_line(folder, modules)
    yield row(f"The hook, one line in a file of {lines:,}", ["slopcheck", "--staged"], "", 1.25)[0]


def main(repository: Path | None = None, base: str = "HEAD~1", before: Path | None = None) -> None:
    compile_sources()
    with tempfile.TemporaryDirectory() as scratch, _mock(Path(scratch)) as url:
        folder = Path(scratch, "repository")
        folder.mkdir()
        if repository:
            _git(folder, "clone", "-q", "--shared", str(repository.resolve()), ".")
        else:
            _generate(folder)
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/exclude").write_text("jev.toml\n", "utf-8")
        table(["The gates, against the mock", "CPU time", "Target"], _measure(folder, base, url, before))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repository", type=Path)
    parser.add_argument("--base", default="HEAD~1")
    parser.add_argument("--before", type=lambda text: Path(text).resolve())
    main(**vars(parser.parse_args()))
