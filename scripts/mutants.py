"""Check that the tests notice faults in the modules that make decisions.

    python -m scripts.mutants [MODULE...]

A mutant is a module with one small change, such as `<` in place of `<=`. The mutant is "killed" if one of the
module's own tests fails or hangs, and otherwise it "survives". An "equivalent" mutant behaves exactly as the
original does, so no test could kill it. Those are listed in equivalent_mutants.toml, and are not counted.

The changes are mutmut's, with three more that `changes_to` adds. mutmut's own runner is not used, because it
skips constants and decorated functions, which hold our tolerances, pacing rates and cache transactions.

The tests first run unchanged, in a temporary copy of the project, to learn which functions each test calls.
Every mutant is then tried in a fork of that process, which already has everything imported. If the change is
inside a function, the changed code is swapped into the loaded function, and only the tests that call it are
run. If the change is to code that runs on import, the fork has to import the project again.
"""

import argparse
import ast
import gc
import importlib.util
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
from collections.abc import Callable, Iterable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path
from types import CodeType, FrameType, FunctionType
from typing import NamedTuple, NoReturn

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

_THRESHOLD_TESTS = ["evaluate/test_threshold.py", "evaluate/test_threshold_pairs.py"]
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
    "merging": {"split/merge.py": ["split/test_merge.py", "split/test_questions_about_all.py"]},
    "cache": {
        "client/cache.py": ["client/test_cache_file.py", "client/test_cache.py"],
        "client/cache_file.py": ["client/test_cache_file.py", "client/test_cache.py"],
        "client/flows/caching.py": ["client/test_cache.py"],
    },
    "thresholds": {
        "evaluate/choosing/sequence.py": ["evaluate/choosing/test_sequence.py"],
        "evaluate/threshold.py": _THRESHOLD_TESTS,
        "evaluate/choosing/target.py": [*_THRESHOLD_TESTS, "evaluate/running/test_copies.py"],
        "evaluate/choosing/choosing.py": [*_THRESHOLD_TESTS, "evaluate/running/test_copies.py"],
    },
    "labels": {
        "evaluate/choosing/search.py": ["evaluate/choosing/test_search.py"],
        "evaluate/choosing/frequent.py": ["evaluate/choosing/test_search.py"],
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
PYTEST_FLAGS = ["-qq", "--disable-warnings", "-p", "typesafe_jev.mock_entry.plugin"]
# This is Python's own name for a module's top-level code.
ON_IMPORT = "<module>"

FunctionKey = tuple[str, str]
"""The path of a function's file, and the function's qualified name."""


class Mutant(NamedTuple):
    name: str
    """The function and its changed line, as in `f: return a [+ => -] b`.

    The name has no line number, so that it stays the same when other lines are added to the file.
    """
    line: int
    function: str
    source: str
    """The whole module, with the change."""


# Making mutants

_OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
# Changing these would affect only a type checker.
_ONLY_TYPES = (
    match.Annotation()
    | match.Call(match.Name("TypeVar"))
    | match.AnnAssign(annotation=match.Annotation(match.Name("TypeAlias")))
)


def changes_to(node: cst.CSTNode, in_function: bool) -> Iterator[cst.CSTNode]:
    """Yield each node that could replace this one in a mutant."""
    # These operators would inflate the score, as they repeat another change or can only crash.
    skipped_operators = {"string.lower", "string.upper"}
    if not in_function:
        skipped_operators |= {"assignment", "argument.removal"}
    if isinstance(node, cst.Call) and getattr(node.func, "value", None) in ("len", "isinstance"):
        skipped_operators.add("argument.removal")
    for node_type, name, operator in mutation_operators:
        if isinstance(node, node_type) and name not in skipped_operators:
            yield from operator(node)

    # Halve a float. mutmut only adds 1, which is too coarse a change for a tolerance.
    if isinstance(node, cst.Float) and node.evaluated_value:
        yield node.with_changes(value=repr(node.evaluated_value / 2))
    # Replace a built-in function with its opposite.
    if isinstance(node, cst.Name) and node.value in _OPPOSITES:
        yield node.with_changes(value=_OPPOSITES[node.value])
    # Remove a `raise`, or a call whose result is not used.
    if isinstance(node, cst.Raise) or (isinstance(node, cst.Expr) and isinstance(node.value, cst.Call)):
        yield cst.Pass()


def nodes_under(node: cst.CSTNode) -> Iterator[cst.CSTNode]:
    if not match.matches(node, _ONLY_TYPES):
        yield node
        for child in node.children:
            yield from nodes_under(child)


def functions_by_line(body: list[ast.stmt], prefix: str = "") -> dict[int, str]:
    """Map each line of a function's body to the function's name. A nested function counts as its parent."""
    functions: dict[int, str] = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            functions |= functions_by_line(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            lines = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
            functions |= dict.fromkeys(lines, prefix + node.name)
    return functions


def _tokens(source: str) -> list[str]:
    """Split source into names, operators and single characters, without its indentation."""
    unindented = re.sub(r"\n +", "\n", source)
    return re.findall(r"[\w.]+|[<>=!+*/-]+|.|\n", unindented)


def _shared_start_length(first: Iterable[str], second: Iterable[str]) -> int:
    length = 0
    for first_token, second_token in zip(first, second, strict=False):
        if first_token != second_token:
            break
        length += 1
    return length


def describe_change(original: str, mutated: str) -> tuple[int, str]:
    """Return the number of the first line that differs, and that line with the change marked."""
    old = _tokens(original)
    new = _tokens(mutated)
    start = _shared_start_length(old, new)
    shared_end_length = _shared_start_length(reversed(old[start:]), reversed(new[start:]))
    old_end = len(old) - shared_end_length
    new_end = len(new) - shared_end_length
    removed = "".join(old[start:old_end])
    added = "".join(new[start:new_end])

    lines_before = "".join(old[:start]).split("\n")
    rest_of_line = "".join(old[old_end:]).partition("\n")[0]
    rest_without_comment = rest_of_line.partition("  # ")[0]
    marked_line = f"{lines_before[-1]}[{removed} => {added}]{rest_without_comment}"
    return len(lines_before), " ".join(marked_line.split())


def mutants_of(source: str) -> Iterator[Mutant]:
    wrapper = MetadataWrapper(cst.parse_module(source))
    spans = wrapper.resolve(WhitespaceInclusivePositionProvider)
    # Lines are numbered from 1, so the first entry is only padding.
    line_offsets = [0, 0, *(newline.end() for newline in re.finditer("\n", source))]
    functions = functions_by_line(ast.parse(source).body)
    seen_sources = {source}
    name_counts: Counter[str] = Counter()
    for node in nodes_under(wrapper.module):
        span = spans.get(node)
        if span is None:
            continue
        start = line_offsets[span.start.line] + span.start.column
        end = line_offsets[span.end.line] + span.end.column
        function = functions.get(span.start.line, ON_IMPORT)
        for replacement in changes_to(node, in_function=function != ON_IMPORT):
            if isinstance(node, cst.Match):
                # Printed by itself, this block would lose its indentation, so the whole module is printed.
                mutated = cst.ensure_type(wrapper.module.deep_replace(node, replacement), cst.Module).code
            else:
                mutated = source[:start] + wrapper.module.code_for_node(replacement) + source[end:]
            if mutated in seen_sources:
                continue
            seen_sources.add(mutated)

            line, marked_line = describe_change(source, mutated)
            name = f"{function}: {marked_line}"
            name_counts[name] += 1
            if name_counts[name] > 1:  # The function has the same line more than once.
                name += f" ({name_counts[name]})"
            yield Mutant(name, line, function, mutated)


# Trying mutants


@contextmanager
def recording_calls(called: set[FunctionKey]) -> Iterator[None]:
    """Add to `called` each function that any thread calls during the block."""

    def record(frame: FrameType, event: str, _: object) -> None:
        called.add((frame.f_code.co_filename, frame.f_code.co_qualname))

    sys.settrace(record)
    threading.settrace(record)
    try:
        yield
    finally:
        sys.settrace(None)
        threading.settrace(None)


def code_by_name(code: CodeType) -> dict[str, CodeType]:
    """Return this code and all the code that is nested in it, by qualified name."""
    codes = {code.co_qualname: code}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            codes |= code_by_name(constant)
    return codes


class ForkedRunner:
    """Runs tests in a fork. It is also the fork's pytest plugin, which exits at the first failure or hang."""

    def __init__(self, usual_seconds: dict[str, float]) -> None:
        self._usual_seconds = usual_seconds
        self._test_ids = list(usual_seconds)
        # This is in shared memory, so that the parent can see which test the fork was running when it ended.
        self._current_test_index = multiprocessing.RawValue("i")
        self._last_kill_times: dict[str, float] = {}

    def passes(self, run_tests: Callable[[], object]) -> bool:
        """Call `run_tests` in a fork, and return whether every test passed."""
        child_pid = os.fork()
        if child_pid == 0:
            self._run_in_fork(run_tests)
        _, status = os.waitpid(child_pid, 0)
        if status != 0:
            killing_test = self._test_ids[self._current_test_index.value]
            self._last_kill_times[killing_test] = time.monotonic()
        return status == 0

    def _run_in_fork(self, run_tests: Callable[[], object]) -> NoReturn:
        try:
            for stream in sys.stdout, sys.stderr:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            self._set_time_limits(usual_seconds=5)  # This covers the time before the first test starts.
            has_failed = run_tests()
            os._exit(1 if has_failed else 0)
        finally:
            os._exit(1)  # Whatever was raised, the fork must never go on into its parent's code.

    def _set_time_limits(self, usual_seconds: float) -> None:
        """Set two timers, either of which ends the fork.

        The tight limit on CPU time catches an endless loop. The limit on real time catches an endless wait,
        and is generous enough for a busy machine.
        """
        signal.setitimer(signal.ITIMER_PROF, 0.5 + 3 * usual_seconds)
        signal.setitimer(signal.ITIMER_REAL, 5 + 10 * usual_seconds)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        """Run first the tests that killed a mutant most recently, and then the quickest tests.

        Neighbouring mutants tend to fail the same test.
        """

        def priority(item: pytest.Item) -> tuple[float, float]:
            return -self._last_kill_times.get(item.nodeid, 0), self._usual_seconds.get(item.nodeid, 0)

        items.sort(key=priority)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._current_test_index.value = self._test_ids.index(nodeid)
        self._set_time_limits(self._usual_seconds[nodeid])

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> None:
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            os._exit(1)

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        os._exit(exitstatus)


class MutantTester:
    """A pytest plugin that runs the tests unchanged, and can then try mutants against them.

    Mutants must be tried while pytest's session is still open. So if the tests pass, the plugin calls
    `when_ready` with itself, and that function calls `survives` for each mutant.
    """

    def __init__(self, when_ready: Callable[["MutantTester"], None]) -> None:
        self._when_ready = when_ready
        self.called_on_import: set[FunctionKey] = set()
        self._called_by_test: dict[pytest.Item, set[FunctionKey]] = defaultdict(set)
        self._loaded_functions: dict[FunctionKey, list[FunctionType]] = defaultdict(list)

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        usual_seconds = {}
        for item in session.items:
            start = time.monotonic()
            with recording_calls(self._called_by_test[item]):
                item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
            usual_seconds[item.nodeid] = time.monotonic() - start
        if not session.testsfailed:
            self._find_loaded_functions()
            gc.freeze()  # Without this, each fork's first garbage collection would copy the whole heap.
            self._runner = ForkedRunner(usual_seconds)
            self._when_ready(self)
        return True  # This tells pytest not to run its own loop.

    def _find_loaded_functions(self) -> None:
        """Search the whole heap, which also finds the functions that a decorator has wrapped."""
        for candidate in gc.get_objects():
            if type(candidate) is FunctionType:
                code = candidate.__code__
                self._loaded_functions[code.co_filename, code.co_qualname].append(candidate)

    def survives(self, mutant: Mutant, path: Path, test_files: list[Path]) -> bool:
        key = (str(path), mutant.function)
        mutated_code = code_by_name(compile(mutant.source, path, "exec"))[mutant.function]
        # Python refuses to swap in code that closes over other variables, as when super() is dropped.
        can_swap = all(
            function.__code__.co_freevars == mutated_code.co_freevars
            for function in self._loaded_functions[key]
        )
        if can_swap:
            tests = self._tests_that_call(key, test_files)
            if tests and not self._runner.passes(partial(self._run_swapped, key, mutated_code, tests)):
                return False
            # A swap comes too late for code that ran on import, so such a mutant needs the slower trial too.
            runs_on_import = mutant.function == ON_IMPORT or key in self.called_on_import
            if not runs_on_import:
                return True
        return self._survives_a_new_import(mutant, path, test_files)

    def _tests_that_call(self, key: FunctionKey, test_files: list[Path]) -> list[pytest.Item]:
        return [
            test for test, called in self._called_by_test.items() if test.path in test_files and key in called
        ]

    def _run_swapped(self, key: FunctionKey, mutated_code: CodeType, tests: list[pytest.Item]) -> None:
        for function in self._loaded_functions[key]:
            function.__code__ = mutated_code
        tests[0].config.pluginmanager.register(self._runner)
        self._runner.pytest_collection_modifyitems(tests)
        for test, next_test in zip(tests, [*tests[1:], None], strict=True):
            test.ihook.pytest_runtest_protocol(item=test, nextitem=next_test)

    def _survives_a_new_import(self, mutant: Mutant, path: Path, test_files: list[Path]) -> bool:
        original = path.read_bytes()
        path.write_text(mutant.source, encoding="utf-8")
        # Python could take the old bytecode to be current, if the file has the same size and time.
        Path(importlib.util.cache_from_source(str(path))).unlink(missing_ok=True)
        try:
            return self._runner.passes(partial(self._import_again_and_run, test_files))
        finally:
            path.write_bytes(original)

    def _import_again_and_run(self, test_files: list[Path]) -> int:
        sys.dont_write_bytecode = True  # The mutant's bytecode must not outlive this fork.
        for name in list(sys.modules):
            if name.partition(".")[0] in PACKAGES:
                del sys.modules[name]
        return pytest.main([*PYTEST_FLAGS, "--basetemp=scratch-anew", *map(str, test_files)], [self._runner])


# Scoring


def read_equivalents() -> dict[str, set[str]]:
    """Return the names of each module's equivalent mutants. An entry that gives no reason is ignored."""
    equivalents: dict[str, set[str]] = defaultdict(set)
    try:
        entries_by_module = tomllib.loads(EQUIVALENTS.read_text(encoding="utf-8-sig"))
        for module, entries in entries_by_module.items():
            for entry in entries:
                if entry["why"]:
                    equivalents[module].update(entry["mutants"])
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f'{EQUIVALENTS.name} must be UTF-8 TOML, with "why" and "mutants" in each entry: {error}')
    return equivalents


def path_of(module: str) -> str:
    return module if module.startswith("mockserver/") else f"typesafe_jev/{module}"


def score_module(tester: MutantTester, module: str, tests: list[str], equivalent: set[str]) -> Counter[str]:
    """Try every mutant of a module, print those that survive, and return the counts."""
    path = Path(path_of(module)).resolve()
    test_files = [Path("tests", name).resolve() for name in tests]
    source = path.read_text(encoding="utf-8")
    mutants = list(mutants_of(source))
    # If the tests failed merely from being run in a fork, every mutant would look killed.
    for function in {mutant.function for mutant in mutants}:
        if not tester.survives(Mutant("unchanged", 0, function, source), path, test_files):
            pytest.exit(f"The tests of {module} fail when they are run again, with {function} unchanged.")

    counts = Counter(mutants=len(mutants))
    wrongly_listed = set(equivalent)
    for mutant in mutants:
        if not tester.survives(mutant, path, test_files):
            counts["killed"] += 1
        elif mutant.name in equivalent:
            wrongly_listed.remove(mutant.name)
            counts["equivalent"] += 1
        else:
            print(f"{path_of(module)}:{mutant.line}: {mutant.name}", flush=True)
        # A fork ends without cleaning up its tests' temporary folders.
        for folder in Path("scratch").iterdir():
            shutil.rmtree(folder, ignore_errors=True)
    for name in sorted(wrongly_listed):
        print(f"{EQUIVALENTS.name} lists a mutant of {module} that is gone or was killed: {name}")
    counts["wrongly listed"] = len(wrongly_listed)
    return counts


def adjusted_score(counts: Counter[str]) -> float:
    """Return the share that was killed, of the mutants that are not equivalent."""
    return counts["killed"] / (counts["mutants"] - counts["equivalent"])


def _print_score(name: str, counts: Counter[str]) -> None:
    print(
        f"{name:32} {counts['mutants']:7} {counts['killed']:7} {counts['equivalent']:11} "
        f"{counts['killed'] / counts['mutants']:7.1%} {adjusted_score(counts):9.1%}"
    )


def report(scores: dict[str, Counter[str]]) -> bool:
    """Print the table of scores, and return whether every group that was run is good enough."""
    print(f"\n{'':32} mutants  killed  equivalent     raw  adjusted")
    passed = True
    for group, modules in GROUPS.items():
        scored_modules = [module for module in modules if module in scores]
        if not scored_modules:
            continue
        total: Counter[str] = Counter()
        for module in scored_modules:
            total += scores[module]
        if adjusted_score(total) < LOWEST_SCORE or total["wrongly listed"]:
            passed = False
        _print_score(group, total)
        for module in scored_modules:
            _print_score(f"  {module}", scores[module])
    return passed


def modules_named(name: str) -> dict[str, list[str]]:
    """Return the modules that an argument names, each with its test files.

    The argument is a group, or the end of a module's path, such as `pacing` or `rules/policy.py`.
    """
    if name in GROUPS:
        return GROUPS[name]
    ending = f"/{name.removesuffix('.py')}.py"
    modules = {}
    for group in GROUPS.values():
        for module, tests in group.items():
            if f"/{path_of(module)}".endswith(ending):
                modules[module] = tests
    return modules


def chosen_modules() -> dict[str, list[str]]:
    choices = f"a group ({', '.join(GROUPS)}), or the end of the path of a module in one"
    parser = argparse.ArgumentParser(description="Check that the tests notice faults.")
    parser.add_argument("modules", nargs="*", metavar="MODULE", help=f"{choices}. The default is all of them")
    modules = {}
    for name in parser.parse_args().modules or GROUPS:
        named = modules_named(name)
        if not named:
            parser.error(f"{name} is not {choices}")
        modules.update(named)
    return modules


def main() -> None:
    modules = chosen_modules()
    equivalents = read_equivalents()
    start = time.monotonic()
    if not hasattr(os, "fork"):
        sys.exit("This needs fork. On Windows, run it in WSL.")
    scores: dict[str, Counter[str]] = {}

    def score_all(tester: MutantTester) -> None:
        print("\nSurvivors:", flush=True)
        for module, tests in modules.items():
            scores[module] = score_module(tester, module, tests, equivalents.get(module, set()))

    test_files: set[str] = set()
    for tests in modules.values():
        test_files.update(f"tests/{name}" for name in tests)

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for package in PACKAGES:
            shutil.copytree(ROOT / package, package, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", ".")
        os.mkdir("scratch")
        sys.path.insert(0, os.getcwd())
        sys.dont_write_bytecode = False  # Without bytecode, each new import would compile the whole project.
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        tester = MutantTester(when_ready=score_all)
        arguments = [*PYTEST_FLAGS, "--capture=no", "--basetemp=scratch", *sorted(test_files)]
        # Each test records its own calls, so this records only the calls that are made before the tests.
        with recording_calls(tester.called_on_import):
            exit_code = pytest.main(arguments, [tester])
    if exit_code != 0:
        sys.exit("No score: the run was interrupted, or the tests fail without any mutant.")

    passed = report(scores)
    times = os.times()
    cpu_seconds = times.user + times.system + times.children_user + times.children_system
    print(f"\nTook {time.monotonic() - start:.0f} s, and {cpu_seconds:.0f} s of CPU.")
    if not passed:
        sys.exit(f"A group is under {LOWEST_SCORE:.0%}, or {EQUIVALENTS.name} is out of date.")


if __name__ == "__main__":
    main()
