"""Naming a merge rule with `--merge`, or in a questions file."""

import csv
from pathlib import Path

import pytest

from tests.support import ROOT

SAMPLE = ROOT / "tests/data/formats/questions-2.toml"
EVERY = "Does every added function have a docstring?"
LONG = "Thanks, we will look into it.\n" * 5000 + "def bare(): pass"
COMMANDS = [
    ["diff", "change.patch", "--per", "file"],
    ["ask", "long.txt", "--split"],
    ["batch", "rows.csv", "--state", "text", "--split"],
    ["eval", "rows.csv", "--state", "text", "--split", "--label", f"{EVERY}=label"],
]


@pytest.fixture(autouse=True)
def inputs(jev, jev_mock):
    jev_mock.when(state="bare").answer(0.02)
    jev_mock.when().answer(0.97)
    files = {"a.py": "def documented(): ...", "b.py": "def bare(): pass"}
    patches = [f"--- /dev/null\n+++ b/{name}\n@@ -0,0 +1 @@\n+{line}\n" for name, line in files.items()]
    Path("change.patch").write_text("".join(patches))
    Path("long.txt").write_text(LONG)
    with open("rows.csv", "w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), ("Hello", "yes"), (LONG, "no")])


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_a_rule_is_asked_for_before_any_request(jev, jev_mock, command):
    assert "--merge min" in jev(*command, "--noul", EVERY).refusal
    assert "--merge min" in jev(*command, "--noul", EVERY, "--dry-run").refusal
    assert jev_mock.request_count == 0
    assert jev(*command, "--noul", EVERY, "--merge", "min").code == 0


def test_a_diff_in_one_part_needs_no_rule(jev):
    assert jev("diff", "change.patch", "--noul", EVERY).code == 0


@pytest.mark.parametrize(
    ("flags", "leaks", "documented"),
    [
        ([], 0.97, 0.02),
        (["--merge", "max"], 0.97, 0.02),
        (["--merge", "min"], 0.02, 0.02),
        (["--merge", "documented=max"], 0.97, 0.97),
    ],
)
def test_only_a_flag_that_names_the_question_overrides_the_file(jev, flags, leaks, documented):
    answers = jev(*COMMANDS[0], "-q", SAMPLE, *flags, "--json").json["answers"]
    assert (answers["leaks"]["noul"], answers["documented"]["noul"]) == (leaks, documented)


def test_the_report_names_the_rule(jev):
    assert "min for documented" in jev(*COMMANDS[0], "-q", SAMPLE).out


def test_a_long_row_follows_the_rule_of_its_group(jev):
    group = 'type = "each"\ninstructions = "Is every line so?"\ncriteria = ["calm"]\nmerge = "min"\n'
    Path("tags.toml").write_text(f"version = 2\n[questions.tone]\n{group}")
    rows = jev(*COMMANDS[2], "-q", "tags.toml", "--format", "jsonl").out.splitlines()
    assert '"tone.calm":0.02' in rows[1].replace(" ", "")


@pytest.mark.parametrize(("flag", "cause"), [("lowest", "max, min, mean"), ("documentd=min", "'documentd'")])
def test_a_mistaken_flag_is_refused(jev, flag, cause):
    assert cause in jev(*COMMANDS[0], "-q", SAMPLE, "--merge", flag).refusal
