"""`--all`: whole tracked files in place of a change."""

import csv
import json
from pathlib import Path

import pytest

RULE = '[rules.prints]\nask = "Does this print?"\nmatching = "print"\n'
CODE = "def show(user):\n    print(user)\n"


@pytest.fixture(autouse=True)
def _project(repository, sees):
    sees("prints")
    repository.commit({"jev.toml": RULE, "src/a.py": CODE, "src/[b].py": CODE, "tools/c.py": CODE})


def judged(run):
    return sorted(reading["path"] for reading in run.json["readings"])


def baseline():
    return [entry["path"] for entry in json.loads(Path("jev-baseline.json").read_text())["waivers"]]


def test_it_reads_the_tracked_files_that_are_named(check, repository, monkeypatch):
    repository.write({"src/untracked.py": CODE})
    run = check("--all", "--json")
    assert (judged(run), run.code) == (["src/[b].py", "src/a.py", "tools/c.py"], 1)
    assert run.json["settings_changed"] == []
    assert judged(check("--all", "src/[b].py", "tools/", "--json")) == ["src/[b].py", "tools/c.py"]
    monkeypatch.chdir("tools")
    assert judged(check("--all", "--json")) == ["tools/c.py"]


def test_a_path_with_no_tracked_file_is_refused(check, jev_mock):
    run = check("--all", "src", "scr")
    assert (run.code, len(jev_mock.requests)) == (2, 0)
    assert "no file at scr" in run.err


def test_files_are_screened_as_in_a_change(check, repository, jev_mock):
    repository.commit(
        {
            ".env": "print=hunter2\n",
            ".gitattributes": "lib/** linguist-vendored\n",
            "lib/d.py": CODE,
            "made.py": f"# @generated\n{CODE}",
            "uv.lock": "print\n",
            "wide.py": CODE.encode("utf-16"),
            "huge.txt": "print\n" * 800_000,
        }
    )
    run = check("--all", "--exclude", "src/", "--json")
    assert (judged(run), run.code) == (["tools/c.py"], 3)
    assert {file["path"] for file in run.json["unjudged"]} == {".env", "wide.py", "huge.txt"}
    assert {file["path"] for file in run.json["skipped"]} >= {"lib/d.py", "made.py", "uv.lock", "src/a.py"}
    assert "hunter2" not in json.dumps([request.state for request in jev_mock.requests])


def test_its_baseline_waives_the_same_code_in_a_later_change(check, repository):
    assert check("--all", "--update-baseline", "Old code").code == 0
    repository.commit({"src/a.py": "def show(user):\n    pass\n"})
    repository.write({"src/a.py": CODE})
    run = check("--json")
    assert (run.code, run.json["waivers"]["in_baseline"]) == (0, 1)


def test_an_update_drops_only_the_stale_entries_under_its_paths(check, repository):
    check("--all", "--update-baseline", "Old code")
    repository.git("rm", "-q", "src/a.py", "tools/c.py")
    check("--all", "src", "--update-baseline", "Old code")
    assert baseline() == ["src/[b].py", "tools/c.py"]


def test_no_waiver_that_is_already_there_counts_as_new(check, repository):
    repository.commit({"src/a.py": "print(1)  # jev check: ignore[prints] It is the output.\n"})
    check("--all", "--update-baseline", "Old code")
    repository.commit({})
    waivers = check("--all", "--json").json["waivers"]
    assert (waivers["on_lines"], waivers["in_baseline"], waivers["added"]) == (1, 2, [])


def test_a_csv_file_gets_the_table_and_the_report_is_still_printed(check):
    run = check("--all", "tools", "-o", "readings.csv")
    (row,) = csv.DictReader(Path("readings.csv").read_text("utf-8-sig").splitlines(keepends=True))
    assert (row["path"], row["line"], row["question"]) == ("tools/c.py", "2", "Does this print?")
    assert "def show(user):" in row["excerpt"]
    assert run.code == 1
    assert "tools/c.py:2" in run.out
    check("--all", "tools", "--json", "-o", "report.json")
    assert json.loads(Path("report.json").read_text())["verdict"] == "NEEDS REWORK"


def test_rule_asks_one_rule_and_keeps_the_entries_of_the_others(check, repository):
    check("--all", "--update-baseline", "Old code")
    repository.write({"jev.toml": RULE + '[rules.names]\nask = "Vague?"\non = "name"\n'})
    run = check("--all", "--rule", "names", "--update-baseline", "Old code", "--json")
    assert {reading["pattern"] for reading in run.json["readings"]} == {"names"}
    assert len(baseline()) == 3
    assert check("--all", "--rule", "nmes").code == 2


def test_slopcheck_takes_it_too(slopcheck, sees):
    sees("fake_implementation")
    run = slopcheck("--all", "tools")
    assert run.code == 1
    assert "tools/c.py:1" in run.out
