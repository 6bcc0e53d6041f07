"""`--test`: a rule's examples."""

import json
import re

import pytest

from tests.support import ROOT
from typesafe_jev.gates.rules.patterns import PATTERNS

RULE = """
[rules.unwrap]
ask = "Can this fail on outside input?"
language = "rust"
pattern = "$VALUE.unwrap()"
not_inside = ["test"]
"""
EXAMPLES = """
flags = ['let port = header.parse::<u16>().unwrap();']
passes = ['let digits = Regex::new("[0-9]+").unwrap();']
"""


@pytest.fixture
def reads(jev_mock):
    def script(flagged, other):
        jev_mock.when(state="header").answer(flagged)
        jev_mock.when(type="noul").answer(other)

    return script


def statuses(run):
    return [example["status"] for example in run.json["examples"]]


@pytest.mark.parametrize(
    ("flagged", "other", "expected", "code"),
    [
        (0.85, 0.84, ["right", "right"], 0),
        (0.84, 0.1, ["wrong", "right"], 1),
        (0.9, 0.85, ["right", "wrong"], 1),
    ],
)
def test_each_example_must_be_on_its_side_of_found(check, repository, reads, flagged, other, expected, code):
    repository.write({"jev.toml": RULE + EXAMPLES})
    reads(flagged, other)
    run = check("--test", "--json")
    assert (statuses(run), run.code, run.json["mock"]) == (expected, code, True)
    assert [example["reading"] for example in run.json["examples"]] == [flagged, other]


def test_a_rules_own_threshold_counts(check, repository, reads):
    repository.write({"jev.toml": RULE + EXAMPLES + "found = 0.7"})
    reads(0.75, 0.1)
    run = check("--test")
    assert run.code == 0
    assert "Right: 2" in run.out
    assert "from the mock" in run.out


def test_an_example_sends_what_the_same_new_file_would(check, repository, jev_mock):
    code = "let port = header.parse::<u16>().unwrap();"
    repository.commit({"jev.toml": RULE + f"flags = ['{code}']"})
    check("--test")
    repository.write({"example.rs": code + "\n"})
    check("--untracked")
    tested, real = jev_mock.requests
    assert tested.questions == real.questions
    assert tested.state["diff"].partition("@@")[2] == real.state["diff"].partition("@@")[2]


def test_a_dry_run_needs_no_key_and_fails_on_what_is_no_candidate(check, repository, jev_mock, monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    in_a_test = "'''#[test]\nfn parses() { header.unwrap(); }'''"
    examples = f"flags = ['x.unwrap();', 'x.expect(\"\");', {in_a_test}]\npasses = [{in_a_test}]"
    repository.write({"jev.toml": RULE + examples})
    run = check("--test", "--dry-run", "--json")
    assert (statuses(run), run.code) == (["candidate", "wrong", "wrong", "no candidate"], 1)
    assert "`pattern`" in run.json["examples"][1]["reason"]
    assert "`not_inside`" in run.json["examples"][2]["reason"]
    assert (run.json["requests"], len(jev_mock.requests)) == (1, 0)


def test_an_example_with_no_answer_is_no_pass(check, repository, jev_mock):
    repository.write({"jev.toml": RULE + EXAMPLES})
    jev_mock.when(state="header").answer(0.9)
    jev_mock.when(state="Regex").fail(status=400)
    run = check("--test", "--json")
    assert (statuses(run), run.code) == (["right", "not judged"], 3)


@pytest.mark.parametrize("path", [".env", "package-lock.json"])
def test_an_example_that_screening_holds_back_is_no_pass(check, repository, jev_mock, path):
    repository.write({"jev.toml": f'[rules.r]\nask = "Bad?"\npasses = [{{code = "A=1", path = "{path}"}}]'})
    run = check("--test", "--json")
    assert (statuses(run), run.code, len(jev_mock.requests)) == (["not judged"], 3, 0)


@pytest.mark.parametrize(
    ("keys", "path"),
    [("", "example.go"), ('paths = "web/*.{ts,tsx}"', "example.ts"), ('language = "php"', "example.php")],
)
def test_an_example_is_read_in_the_rules_language(check, repository, keys, path):
    rule = f'[rules.r]\nask = "Bad?"\nflags = "run();"\n{keys}'
    repository.commit({"jev.toml": rule, "a.go": "", "b.go": "", "web/c.ts": ""})
    (example,) = check("--test", "--dry-run", "--json").json["examples"]
    assert (example["path"], example["status"]) == (path, "candidate")


def test_rules_without_examples_are_named_and_are_not_enough(check, repository):
    repository.write({"jev.toml": RULE})
    assert check("--test").code == 2
    repository.write({"api/jev.toml": RULE + EXAMPLES})
    run = check("--test", "--dry-run", "--json")
    assert run.json["untested"] == {"unwrap": "no examples"}
    assert {example["path"] for example in run.json["examples"]} == {"api/example.rs"}


def test_an_empty_example_is_refused(check, repository):
    repository.write({"jev.toml": RULE + "passes = [' ']"})
    run = check("--test")
    assert run.code == 2
    assert "needs `code`" in run.err


def test_a_rule_does_not_flag_its_own_examples_in_pyproject(check, repository, sees):
    repository.commit({"pyproject.toml": "[project]\n"})
    rule = '[tool.jev.rules.r]\nask = "Bad?"\nmatching = "TODO"\nflags = ["# TODO"]\n'
    repository.write({"pyproject.toml": f"[project]\n{rule}[tool.other]\n# TODO\n"})
    sees(".")
    assert [reading["line"] for reading in check("--json").json["readings"]] == [7]


def test_the_built_in_examples_are_all_candidates_and_cost_under_a_cent(slopcheck):
    run = slopcheck("--test", "--dry-run", "--json")
    assert (set(statuses(run)), run.code, run.json["untested"]) == ({"candidate"}, 0, {})
    covered = {(example["rule"], example["under"]) for example in run.json["examples"]}
    assert covered == {(name, side) for name in PATTERNS for side in ("flags", "passes")}
    assert 0 < run.json["cost"] < 0.01


def test_every_built_in_example_gets_a_question_about_a_line(slopcheck, sees):
    sees("line")
    examples = slopcheck("--test", "--json").json["examples"]
    assert {example["reading"] for example in examples} == {0.95}, json.dumps(examples)


def test_a_coverage_gap_fails_an_example_that_should_pass(slopcheck, sees):
    sees("whole")
    run = slopcheck("--test", "--rule", "vacuous_test", "--json")
    assert (statuses(run), run.code) == (["wrong", "wrong"], 1)


def test_the_page_on_writing_a_rule_shows_what_its_commands_print(check, repository):
    page = (ROOT / "docs" / "cookbook" / "writing_a_rule.md").read_text("utf-8")
    (settings,) = re.findall(r"^```toml\n(.*?)^```", page, re.M | re.S)
    tested, explained = re.findall(r"^```text\n(.*?)^```", page, re.M | re.S)
    repository.write({"jev.toml": settings, "cart.py": "def total(prices):\n    return sum(prices)\n"})
    assert check("--test", "--dry-run").out.startswith(tested)
    assert check("--explain", "cart.py:2").out.startswith(explained)
