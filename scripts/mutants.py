"""Do the tests notice faults in the modules that decide? `python -m scripts.mutants [MODULE...]`

A mutant is a module with one small change. It is killed if one of the module's own tests fails or hangs.
The changes are mutmut's, and three more. mutmut's own runner is not used, because it leaves out constants and
decorated functions, which is where our tolerances, pacing rates and cache transactions are.

The tests first run unchanged, in a temporary copy, to learn which functions each one calls. Every mutant is
then tried in a fork of that warm process. A change inside a function is swapped into the loaded function,
and only the tests that call it are run. A change to code that runs on import needs the project imported anew.
"""

import argparse
import ast
import gc
import importlib.util
import itertools
import multiprocessing
import os
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
import tomllib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple

try:
    import libcst as cst
    import libcst.matchers as match
    import pytest
    from libcst.metadata import MetadataWrapper, WhitespaceInclusivePositionProvider
    from mutmut.mutation.mutators import mutation_operators
except ImportError:
    sys.exit("Install the extras first: pip install -e '.[dev,mutants]'")

ROOT = Path(__file__).resolve().parent.parent
EQUIVALENTS = ROOT / "scripts" / "equivalent_mutants.toml"
PACKAGES = ("typesafe_jev", "mockserver", "tests")
LOWEST_SCORE = 0.9

_POLICY_TESTS = ["evaluate/test_policy_file.py", "policy/test_shifts.py", "policy/test_asking.py"]
_TABLE_TESTS = [f"cli/tables/test_table_{name}.py" for name in ("layout", "columns", "source", "writing")]
# Each group's modules, under typesafe_jev/ unless they are the mock's, with their test files under tests/.
GROUPS = {
    "admission": {
        "client/admission/semaphore.py": ["client/test_admission.py"],
        "client/admission/ledger.py": ["client/test_admission.py"],
        "client/admission/pacing.py": ["client/test_admission.py", "client/test_health.py"],
        "client/admission/retry.py": ["client/test_admission.py", "client/test_health.py"],
        "client/admission/health.py": ["client/test_health.py"],
        "client/admission/latency.py": ["client/test_health.py"],
        "client/admission/stopping.py": ["client/test_health.py"],
    },
    "replies": {
        "wire/reply.py": ["wire/test_reply_checks.py"],
        "wire/rounding.py": ["wire/test_reply_checks.py"],
        "wire/unseen.py": ["wire/test_unseen.py"],
    },
    "merging": {"split/merge.py": ["split/test_merge.py"]},
    "cache": {
        "client/cache.py": ["client/test_cache_file.py", "client/test_cache.py"],
        "client/cache_file.py": ["client/test_cache_file.py", "client/test_cache.py"],
        "client/flows/caching.py": ["client/test_cache.py"],
    },
    "thresholds": {
        "evaluate/choosing/sequence.py": ["evaluate/choosing/test_sequence.py"],
        "evaluate/threshold.py": ["evaluate/test_threshold.py", "evaluate/test_threshold_pairs.py"],
        "evaluate/choosing/target.py": ["evaluate/test_threshold.py", "evaluate/test_threshold_pairs.py"],
        "evaluate/choosing/choosing.py": ["evaluate/test_threshold.py", "evaluate/test_threshold_pairs.py"],
    },
    "labels": {
        "evaluate/choosing/search.py": ["evaluate/choosing/test_search.py"],
        "evaluate/choosing/pool.py": ["evaluate/choosing/test_pool_report.py"],
    },
    "audit": {
        "evaluate/auditing/evidence.py": ["evaluate/auditing/test_evidence.py"],
        "evaluate/auditing/promises.py": ["evaluate/auditing/test_auditor.py"],
        "evaluate/auditing/auditor.py": ["evaluate/auditing/test_auditor.py"],
        "evaluate/auditing/judged.py": ["evaluate/auditing/test_audit.py"],
        "evaluate/auditing/audit.py": ["evaluate/auditing/test_audit.py"],
    },
    "policies": {
        "policy/__init__.py": _POLICY_TESTS,
        "policy/file.py": _POLICY_TESTS,
        "policy/rules.py": _POLICY_TESTS,
        "policy/matching.py": _POLICY_TESTS,
        "policy/shifts.py": ["policy/test_shifts.py"],
    },
    "errors": {"cli/shared/stops.py": ["cli/test_stops.py"], "support/failures.py": ["cli/test_stops.py"]},
    "tables": {
        "cli/tables/source.py": _TABLE_TESTS,
        "cli/tables/records.py": _TABLE_TESTS,
        "cli/tables/header.py": _TABLE_TESTS,
        "cli/tables/layout.py": _TABLE_TESTS,
        "cli/tables/finding.py": _TABLE_TESTS,
        "cli/tables/rivals.py": _TABLE_TESTS,
        "cli/tables/headerless.py": _TABLE_TESTS,
        "cli/tables/reading.py": _TABLE_TESTS,
        "cli/tables/writing.py": _TABLE_TESTS,
    },
    "verdicts": {
        "gates/rules/policy.py": ["gates/test_decisions.py"],
        "gates/rules/review.py": ["gates/test_decisions.py"],
        "gates/review/policy.py": ["gates/test_decisions.py"],
        "gates/triage/policy.py": ["gates/test_decisions.py"],
    },
    "secrets": {"gates/secrets.py": ["gates/test_secret_screen.py"]},
    "instances": {
        "mockserver/instances.py": ["mock/test_instances.py"],
        "mockserver/serving/dispatch.py": ["mock/test_instances.py"],
        "mockserver/rules/rule_list.py": ["mock/test_instances.py", "mock/test_control.py"],
    },
}
PYTEST = ["-qq", "--disable-warnings", "-p", "typesafe_jev.mock_entry.plugin"]
ON_IMPORT = "<module>"


class Mutant(NamedTuple):
    name: str
    """The function and its changed line, as in `f: return a [+ => -] b`. It holds no line number."""
    line: int
    function: str
    source: str


# Making mutants

_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
_ONLY_TYPES = (
    match.Annotation()
    | match.Call(match.Name("TypeVar"))
    | match.AnnAssign(annotation=match.Annotation(match.Name("TypeAlias")))
)


def changes(node: cst.CSTNode, in_function: bool) -> Iterator[cst.CSTNode]:
    # These would pad the count: they repeat another change, or can only crash.
    skipped = {"string.lower", "string.upper"}
    if not in_function:
        skipped |= {"assignment", "argument.removal"}
    if isinstance(node, cst.Call) and getattr(node.func, "value", None) in ("len", "isinstance"):
        skipped.add("argument.removal")
    for kind, name, operator in mutation_operators:
        if isinstance(node, kind) and name not in skipped:
            yield from operator(node)
    if isinstance(node, cst.Float) and node.evaluated_value:  # mutmut adds 1, too coarse for a tolerance.
        yield node.with_changes(value=repr(node.evaluated_value / 2))
    if isinstance(node, cst.Name) and node.value in _OPPOSITES:
        yield node.with_changes(value=_OPPOSITES[node.value])
    if isinstance(node, cst.Raise) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.Call)):
        yield cst.Pass()


def nodes_under(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if not match.matches(node, _ONLY_TYPES):
        yield node
        for child in node.children:
            yield from nodes_under(child)


def functions_by_line(body: list[ast.stmt], prefix: str = "") -> dict[int, str]:
    """The outermost function whose body holds each line."""
    found: dict[int, str] = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            found |= functions_by_line(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            found |= dict.fromkeys(range(node.body[0].lineno, (node.end_lineno or 0) + 1), prefix + node.name)
    return found


def difference(before: str, after: str) -> tuple[int, str]:
    """The line where two sources part, and that line with the change marked."""
    unindented = (re.sub(r"\n +", "\n", text) for text in (before, after))
    old, new = (re.findall(r"[\w.]+|[<>=!+*/-]+|.|\n", text) for text in unindented)
    head = next(n for n, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    pairs = zip(reversed(old[head:]), reversed(new[head:]), strict=False)
    tail = sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
    left, right = "".join(old[:head]).split("\n"), "".join(old[len(old) - tail :]).split("\n")
    removed, added = ("".join(words[head : len(words) - tail]) for words in (old, new))
    return len(left), " ".join(f"{left[-1]}[{removed} => {added}]{right[0].partition('  # ')[0]}".split())


def mutants_of(source: str) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(source))
    spans = wrapper.resolve(WhitespaceInclusivePositionProvider)
    line_starts = [0, 0, *(newline.end() for newline in re.finditer("\n", source))]
    functions = functions_by_line(ast.parse(source).body)
    sources, names = {source}, Counter[str]()
    for node in nodes_under(wrapper.module):
        if span := spans.get(node):
            start, end = (line_starts[edge.line] + edge.column for edge in (span.start, span.end))
            function = functions.get(span.start.line, ON_IMPORT)
            for changed in changes(node, function != ON_IMPORT):
                mutated = source[:start] + wrapper.module.code_for_node(changed) + source[end:]
                if isinstance(node, cst.Match):  # Printed by itself, a block would lose its indentation.
                    mutated = cst.ensure_type(wrapper.module.deep_replace(node, changed), cst.Module).code
                if mutated not in sources:
                    sources.add(mutated)
                    line, text = difference(source, mutated)
                    names[name := f"{function}: {text}"] += 1
                    yield Mutant(name + f" ({names[name]})" * (names[name] > 1), line, function, mutated)


# Trying them


@contextmanager
def noting_calls(called: set[tuple[str, str]]) -> Iterator[None]:
    def note(frame: FrameType, event: str, _: object) -> None:
        called.add((frame.f_code.co_filename, frame.f_code.co_qualname))

    sys.settrace(note)
    threading.settrace(note)
    try:
        yield
    finally:
        sys.settrace(None)
        threading.settrace(None)


def code_by_name(code: CodeType) -> dict[str, CodeType]:
    found = {code.co_qualname: code}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            found |= code_by_name(constant)
    return found


class Trial:
    """A pytest plugin for a fork. It ends the process at the first failure or hang."""

    def __init__(self, seconds: dict[str, float]) -> None:
        self._seconds = seconds
        self._ids = list(seconds)
        self._running = multiprocessing.RawValue("i")  # Shared, so that the parent learns which test killed.
        self._killed_at: dict[str, float] = {}

    def passes(self, run: Callable[[], object]) -> bool:
        if child := os.fork():
            if failed := os.waitpid(child, 0)[1]:
                self._killed_at[self._ids[self._running.value]] = time.monotonic()
            return not failed
        try:
            for stream in sys.stdout, sys.stderr:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            self._allow(5)
            os._exit(bool(run()))
        finally:
            os._exit(1)

    def _allow(self, usual_seconds: float) -> None:
        """An endless loop is caught by CPU time, so that the limit on waiting can suit a busy machine."""
        signal.setitimer(signal.ITIMER_PROF, 0.5 + 3 * usual_seconds)
        signal.setitimer(signal.ITIMER_REAL, 5 + 10 * usual_seconds)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """The latest killers go first, as neighbouring mutants tend to fail the same test."""
        items.sort(key=lambda item: (-self._killed_at.get(item.nodeid, 0), self._seconds.get(item.nodeid, 0)))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._running.value = self._ids.index(nodeid)
        self._allow(self._seconds[nodeid])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            os._exit(1)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        os._exit(exitstatus)


class Bench:
    """A pytest plugin that runs the tests unchanged, and can then try mutants against them."""

    def __init__(self, then: Callable[["Bench"], None]) -> None:
        self._then = then
        self.called_on_import: set[tuple[str, str]] = set()
        self._called_by: dict[pytest.Item, set[tuple[str, str]]] = defaultdict(set)
        self._loaded: dict[tuple[str, str], list[FunctionType]] = defaultdict(list)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        seconds = {}
        for item in session.items:
            start = time.monotonic()
            with noting_calls(self._called_by[item]):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            seconds[item.nodeid] = time.monotonic() - start
        if not session.testsfailed:
            for one in gc.get_objects():
                if type(one) is FunctionType:
                    self._loaded[one.__code__.co_filename, one.__code__.co_qualname].append(one)
            gc.freeze()  # Or each fork's first collection would copy the whole heap.
            self._trial = Trial(seconds)
            self._then(self)
        return True

    def survives(self, mutant: Mutant, path: Path, tests: list[Path]) -> bool:
        key = str(path), mutant.function
        code = code_by_name(compile(mutant.source, path, "exec"))[mutant.function]
        # Python refuses to swap code that closes over other variables, as when super() is dropped.
        swappable = all(one.__code__.co_freevars == code.co_freevars for one in self._loaded[key])
        items = [item for item, called in self._called_by.items() if item.path in tests and key in called]
        if swappable and items and not self._trial.passes(partial(self._run_swapped, key, code, items)):
            return False
        if swappable and mutant.function != ON_IMPORT and key not in self.called_on_import:
            return True
        original = path.read_bytes()
        path.write_text(mutant.source, encoding="utf-8")
        Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        try:
            return self._trial.passes(partial(self._run_imported_anew, tests))
        finally:
            path.write_bytes(original)

    def _run_swapped(self, key: tuple[str, str], code: CodeType, items: list[pytest.Item]) -> None:
        for function in self._loaded[key]:
            function.__code__ = code
        items[0].config.pluginmanager.register(self._trial)
        self._trial.pytest_collection_modifyitems(items)
        for item, following in zip(items, [*items[1:], None], strict=True):
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)

    def _run_imported_anew(self, tests: list[Path]) -> int:
        sys.dont_write_bytecode = True
        for name in [name for name in sys.modules if name.partition(".")[0] in PACKAGES]:
            del sys.modules[name]
        return pytest.main([*PYTEST, "--basetemp=scratch-anew", *map(str, tests)], [self._trial])


# Scoring


def read_equivalents() -> dict[str, set[str]]:
    """The names of each module's equivalent mutants. Those without a reason do not count."""
    try:
        listed = tomllib.loads(EQUIVALENTS.read_text(encoding="utf-8-sig"))
        return {
            module: {name for entry in entries if entry["why"] for name in entry["mutants"]}
            for module, entries in listed.items()
        }
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f'{EQUIVALENTS.name} must be UTF-8 TOML, with "why" and "mutants" in each entry: {error}')


def path_of(module: str) -> str:
    return module if module.startswith("mockserver/") else f"typesafe_jev/{module}"


def score_module(bench: Bench, module: str, tests: list[str], equivalent: set[str]) -> Counter[str]:
    path = Path(path_of(module)).resolve()
    test_files = [Path("tests", name).resolve() for name in tests]
    source = path.read_text(encoding="utf-8")
    mutants = list(mutants_of(source))
    # Were the trials themselves to fail, every mutant would look killed.
    for function in {mutant.function for mutant in mutants}:
        if not bench.survives(Mutant("unchanged", 0, function, source), path, test_files):
            pytest.exit(f"The tests of {module} fail when they are run again, with {function} unchanged.")
    counts, unmatched = Counter(mutants=len(mutants)), set(equivalent)
    for mutant in mutants:
        if not bench.survives(mutant, path, test_files):
            counts["killed"] += 1
        elif mutant.name in equivalent:
            unmatched.remove(mutant.name)
            counts["equivalent"] += 1
        else:
            print(f"{path_of(module)}:{mutant.line}: {mutant.name}", flush=True)
        for folder in Path("scratch").iterdir():
            shutil.rmtree(folder, ignore_errors=True)
    for name in sorted(unmatched):
        print(f"{EQUIVALENTS.name} lists a mutant of {module} that is gone or was killed: {name}")
    counts["wrongly listed"] = len(unmatched)
    return counts


def adjusted(counts: Counter[str]) -> float:
    return counts["killed"] / (counts["mutants"] - counts["equivalent"])


def report(scores: dict[str, Counter[str]]) -> bool:
    """Print the table. True if every group that was run is good enough."""
    print(f"\n{'':32} mutants  killed  equivalent     raw  adjusted")
    passed = True
    for group, modules in GROUPS.items():
        if rows := {f"  {module}": scores[module] for module in modules if module in scores}:
            total = sum(rows.values(), Counter[str]())
            passed &= adjusted(total) >= LOWEST_SCORE and not total["wrongly listed"]
            for name, counts in ({group: total} | rows).items():
                print(
                    f"{name:32} {counts['mutants']:7} {counts['killed']:7} {counts['equivalent']:11} "
                    f"{counts['killed'] / counts['mutants']:7.1%} {adjusted(counts):9.1%}"
                )
    return passed


def modules_named(name: str) -> dict[str, list[str]]:
    """A group's modules, or those whose paths end in the name, such as `pacing` or `check/policy.py`."""
    if name in GROUPS:
        return GROUPS[name]
    ending = f"/{name.removesuffix('.py')}.py"
    return {
        module: tests
        for group in GROUPS.values()
        for module, tests in group.items()
        if f"/{path_of(module)}".endswith(ending)
    }


def chosen_modules() -> dict[str, list[str]]:
    choices = f"a group ({', '.join(GROUPS)}), or the end of the path of a module in one"
    parser = argparse.ArgumentParser(description="Check that the tests notice faults.")
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"{choices}. The default is all of them")
    wanted = parser.parse_args().modules or GROUPS
    if unknown := [name for name in wanted if not modules_named(name)]:
        parser.error(f"{unknown[0]} is not {choices}")
    return {module: tests for name in wanted for module, tests in modules_named(name).items()}


def main() -> None:
    modules, equivalents, started = chosen_modules(), read_equivalents(), time.monotonic()
    if not hasattr(os, "fork"):
        sys.exit("This needs fork. On Windows, run it in WSL.")
    scores: dict[str, Counter[str]] = {}

    def score_all(bench: Bench) -> None:
        print("\nSurvivors:", flush=True)
        for module, tests in modules.items():
            scores[module] = score_module(bench, module, tests, equivalents.get(module, set()))

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for package in PACKAGES:
            shutil.copytree(ROOT / package, package, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", ".")
        os.mkdir("scratch")
        sys.path.insert(0, os.getcwd())
        sys.dont_write_bytecode = False  # Or each new import would compile the whole project.
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        files = sorted({f"tests/{name}" for tests in modules.values() for name in tests})
        bench = Bench(score_all)
        with noting_calls(bench.called_on_import):
            failed = pytest.main([*PYTEST, "--capture=no", "--basetemp=scratch", *files], [bench])
    if failed:
        sys.exit("No score: the run was interrupted, or the tests fail without any mutant.")
    passed = report(scores)
    print(f"\nTook {time.monotonic() - started:.0f} s, and {sum(os.times()[:4]):.0f} s of CPU.")
    if not passed:
        sys.exit(f"A group is under {LOWEST_SCORE:.0%}, or {EQUIVALENTS.name} is out of date.")


if __name__ == "__main__":
    main()
