import os
import subprocess

import pytest

from examples.slopcheck import policy
from examples.slopcheck.candidates import candidates
from examples.slopcheck.policy import Thresholds, Verdict
from examples.slopcheck.questions import PATTERNS
from tests.support import DATA, new_file
from typesafe_jev import Diff

LIMITS = Thresholds()
HANDLER = new_file("a.py", ["except Exception:"]).encode()


def test_the_patterns():
    assert (len(PATTERNS), sum(len(one.levels or ()) == 5 for one in PATTERNS.values())) == (18, 2)
    assert all(one.levels or (one.yes and one.no) for one in PATTERNS.values())


@pytest.mark.parametrize(
    ("value", "strongest", "standing"),
    [
        (0.85, 0.85, "found"),
        (0.84, 0.84, "close call"),
        (0.70, 0.85, "evidence"),
        (0.69, 0.85, "close call"),
        (0.60, 0.6, "close call"),
        (0.59, 0.99, "clear"),
    ],
)
def test_standing(value, strongest, standing):
    assert policy.standing(value, strongest, LIMITS) == standing


def test_gaps_excuses_and_verdicts():
    cases = [(0.85, []), (0.84, []), (0.85, [0.59]), (0.85, [0.60])]
    assert [policy.is_gap(*case, LIMITS) for case in cases] == [True, False, True, False]
    assert [policy.line_value(0.9, q) for q in (None, 0.05, 0.15, 0.16)] == [0.9, 0.9, 0.85, 0.84]
    verdicts = [policy.file_verdict(found, unjudged=False) for found in ([], [False], [False, True])]
    assert [*verdicts, policy.file_verdict([True], unjudged=True)] == list(Verdict)[1:]


@pytest.mark.parametrize(
    ("path", "lines"),
    [
        (
            "a.py",
            [
                "class A(B):",
                "async def f():",
                "def test_f():",
                "# note",
                "from a import b",
                "except E:",
                "x = cast(int, y)",
                "os.environ['A']",
                "for a in b:",
                "print(a)",
            ],
        ),
        (
            "a.TSX",
            [
                "export interface A {",
                "const f = () => 1",
                "it('works', run)",
                "// note",
                "import a from 'a'",
                "} catch (e) {",
                "x as any",
                "process.env.A",
                "for (const a of b) {",
                "console.log(a)",
            ],
        ),
        (
            "a.go",
            [
                "type A interface {",
                "func f() {",
                "func TestF(t *testing.T) {",
                "// note",
                '"net/http"',
                "if err != nil {",
                "x := y.(int)",
                'os.Getenv("A")',
                "for _, a := range b {",
                "fmt.Println(a)",
            ],
        ),
    ],
)
def test_candidates_by_syntax(path, lines):
    found = [kind for _, kind, _ in candidates(Diff.parse(new_file(path, [*lines, "total = 1"])))]
    assert found == "class function test comment import handler cast config loop debug".split()  # noqa: SIM905


def test_only_removed_assertions_are_candidates():
    diff = Diff.parse("--- a/t.py\n+++ b/t.py\n@@ -1,2 +1 @@\n-assert a == 1\n-print(a)\n+assert a\n")
    assert [(line.text, kind) for line, kind, _ in candidates(diff)] == [("assert a == 1", "assertion")]


def test_a_second_caller_in_another_part_clears_a_class(example, jev_mock):
    jev_mock.when(where=lambda q: q.id.startswith("speculative_abstraction:line")).answer(0.95)
    jev_mock.when(where=lambda q: ":excuse:" in q.id, state="Store()").answer(0.9)
    jev_mock.when().answer(0)
    padding = ["7" * 1000] * 20
    patch = new_file("a.py", ["class Store:", *padding]) + new_file("b.py", ["x = Store()", *padding])
    done = example("slopcheck", "-", "--json", stdin=patch.encode())
    (reading,) = [one for one in done.json["readings"] if one["pattern"] == "speculative_abstraction"]
    assert (done.code, reading["arithmetic"], jev_mock.request_count) == (0, "min(0.95, 1 - 0.9)", 2)


def test_what_was_not_judged_goes_to_a_person(example, jev_mock):
    assert example("slopcheck", "-", "--json").json["verdict"] == "NO CHANGES"
    assert example("slopcheck", DATA / "diffs" / "binary.diff", "--exclude", "*.txt").code == 3
    jev_mock.when().fail("firewall")
    done = example("slopcheck", "-", stdin=HANDLER)
    assert (done.code, "Not judged: a.py" in done.out) == (3, True)


def test_a_dry_run_states_the_real_cost_and_scope_needs_a_goal(example, jev_mock):
    planned = example("slopcheck", "-", "--dry-run", "--json", stdin=HANDLER).json
    assert not jev_mock.requests
    assert (
        example("slopcheck", "-", "--json", stdin=HANDLER).json["usage"]["input_tokens"] == planned["tokens"]
    )
    example("slopcheck", "-", "--goal", "Fix it", stdin=HANDLER)
    assert ["scope_creep:whole" in one.questions for one in jev_mock.requests] == [False, True]
    assert list(jev_mock.requests[1].state) == ["goal", "diff"]


def test_git_and_pull_requests(example, tmp_path, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    (tmp_path / "gh").write_bytes(b'#!/bin/sh\n[ "$5" = 12 ] || exit 1\ncat <<END\n' + HANDLER + b"END\n")
    (tmp_path / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    assert list(example("slopcheck", "--pr", 12, "--json").json["files"]) == ["a.py"]
    assert example("slopcheck", "--pr", 13).code == example("slopcheck", "--base", "absent").code == 2
    assert list(example("slopcheck", "--untracked", "--json").json["files"]) == ["gh"]
    subprocess.run(["git", "add", "gh"], check=True)
    for source in ([], ["--staged"]):
        assert list(example("slopcheck", *source, "--json").json["files"]) == ["gh"]
