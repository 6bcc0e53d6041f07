"""One run at the root of a monorepo whose packages have settings of their own."""

import csv
import json
from pathlib import Path

import pytest

ROOT_RULE = '[rules.todo]\nask = "Unfinished?"\nmatching = "TODO"\n'
API_RULE = '[rules.prints]\nask = "Does this print?"\nmatching = "print"\n'
CODE = "print(user)\n# TODO\n"


@pytest.fixture
def start(repository, sees):
    """Commits the settings, and then adds the same code to two packages."""

    def commit_then_edit(settings, code=CODE):
        sees(".")
        repository.commit({"api/a.py": "", "web/b.py": ""} | settings)
        repository.write({"api/a.py": code, "web/b.py": code})

    return commit_then_edit


def asked(run):
    return sorted(f"{reading['pattern']} {reading['path']}" for reading in run.json["readings"])


def entries(file):
    return sorted(
        f"{entry['rule']} {entry['path']}" for entry in json.loads(Path(file).read_text())["waivers"]
    )


EVERYTHING = ["prints api/a.py", "todo api/a.py", "todo web/b.py"]


@pytest.mark.parametrize(
    "package",
    [{"api/jev.toml": API_RULE}, {"api/pyproject.toml": API_RULE.replace("[rules", "[tool.jev.rules")}],
)
def test_a_file_is_judged_by_its_packages_rules_and_the_roots(check, start, package):
    start({"jev.toml": ROOT_RULE} | package)
    assert asked(check("--json")) == EVERYTHING
    assert asked(check("--all", "--json")) == EVERYTHING


def test_the_root_needs_no_rule_of_its_own(check, start):
    start({"api/jev.toml": API_RULE + 'paths = "/a.py"'})
    run = check("--json")
    assert (asked(run), run.code) == (["prints api/a.py"], 1)
    assert [file["path"] for file in run.json["skipped"]] == ["web/b.py"]


def test_a_package_cannot_take_away_a_rule_of_the_roots(check, start):
    table = '[check]\noff = ["todo"]\nexclude = ["a.py"]\n'
    start({"jev.toml": ROOT_RULE, "api/jev.toml": table + ROOT_RULE + API_RULE})
    run = check("--json")
    assert (asked(run), run.json["skipped"]) == (["todo api/a.py", "todo web/b.py"], [])


def test_what_the_root_excludes_is_not_sent_for_a_package(check, start):
    start({"jev.toml": '[check]\nexclude = ["a.py"]\n' + ROOT_RULE, "api/jev.toml": API_RULE})
    assert asked(check("--json")) == ["todo web/b.py"]


def test_two_rules_of_one_name_are_both_asked(check, start, jev_mock):
    start({"jev.toml": API_RULE.replace("Does this print?", "Is this slow?"), "api/jev.toml": API_RULE})
    jev_mock.reset()
    jev_mock.when(text="Does this print?").answer(0.95)
    jev_mock.when(type="noul").answer(0.02)
    assert check("--json").json["files"] == {"api/a.py": "NEEDS REWORK", "web/b.py": "MERGE READY"}
    check("--all", "api", "-o", "readings.csv")
    with Path("readings.csv").open(encoding="utf-8-sig") as table:
        assert len({row["key"] for row in csv.DictReader(table)}) == 2


def test_a_copy_of_a_rule_is_asked_once_unless_it_is_stricter(check, start, repository):
    start({"jev.toml": API_RULE + 'level = "warn"', "api/jev.toml": API_RULE + 'level = "warn"'})
    assert asked(check("--json")) == ["prints api/a.py", "prints web/b.py"]
    repository.write({"api/jev.toml": API_RULE})
    findings = check("--format", "gitlab")
    assert findings.code == 1
    assert len([each for each in findings.json if each["check_name"].endswith("prints")]) == 2


def test_each_baseline_gets_the_findings_of_its_own_rules(check, start, monkeypatch):
    start({"jev.toml": ROOT_RULE, "api/jev.toml": API_RULE})
    assert check("--update-baseline", "Old").code == 0
    assert entries("jev-baseline.json") == ["todo api/a.py", "todo web/b.py"]
    assert entries("api/jev-baseline.json") == ["prints api/a.py"]
    monkeypatch.chdir("api")
    assert check().code == 0


def test_packages_can_share_one_baseline(check, start):
    start({"jev.toml": ROOT_RULE, "api/jev.toml": 'baseline = "../jev-baseline.json"\n' + API_RULE})
    for _ in range(2):
        run = check("--update-baseline", "Old", "--json")
        assert (entries("jev-baseline.json"), run.json["waivers"]["stale"]) == (EVERYTHING, [])


def test_a_packages_baseline_counts_for_a_built_in_pattern(slopcheck, start, repository, sees, monkeypatch):
    start({"api/jev.toml": '[slopcheck]\noff = ["wordiness"]'}, "def rate():\n    return 1\n")
    repository.write({"web/b.py": ""})
    sees("fake_implementation.*line")
    assert len(slopcheck("--json").json["findings"]) == 1
    with monkeypatch.context() as patch:
        patch.chdir("api")
        slopcheck("--update-baseline", "Old")
    assert slopcheck().code == 0
    slopcheck("--update-baseline", "Old")
    assert entries("jev-baseline.json") == []
    assert entries("api/jev-baseline.json") == ["fake_implementation api/a.py"]


def test_a_waiver_for_a_packages_rule_is_known_only_in_that_package(check, start):
    start(
        {"jev.toml": ROOT_RULE, "api/jev.toml": API_RULE}, "print(1)  # jev check: ignore[prints] Output.\n"
    )
    run = check("--json")
    waivers = run.json["waivers"]
    assert (run.code, waivers["on_lines"], waivers["stale"]) == (0, 1, [])
    assert [each["waiver"]["path"] for each in waivers["unusable"]] == ["web/b.py"]


def test_settings_from_holds_for_packages_too(check, start, repository):
    start({"jev.toml": ROOT_RULE, "api/jev.toml": API_RULE})
    repository.git("rm", "-q", "api/jev.toml")
    run = check("--settings-from", "HEAD", "--json")
    assert (asked(run), run.json["settings_changed"]) == (EVERYTHING, ["api/jev.toml"])


@pytest.mark.parametrize("broken", ["[rules", '[rules.r]\nasks = "Bad?"', API_RULE + 'paths = "*.rs"'])
def test_broken_settings_fail_only_a_change_to_their_package(check, start, repository, sees, broken):
    start({"jev.toml": ROOT_RULE, "api/jev.toml": broken, "web/pyproject.toml": "{{ a template"})
    sees()
    run = check("--json")
    assert (run.code, run.json["unjudged"][0]["path"]) == (3, "api/jev.toml")
    assert run.json["files"]["web/b.py"] == "MERGE READY"
    if "paths" not in broken:  # Globs that fit nothing leave the package's other rules at work.
        assert run.json["files"]["api/a.py"] == "NEEDS A HUMAN"
    assert "todo api/a.py" in asked(run)
    repository.write({"api/a.py": ""})
    assert check().code == 0


@pytest.mark.parametrize("flags", [[], ["--test"], ["--explain", "web/b.py:1"]])
def test_no_output_replaces_a_packages_settings(check, start, flags):
    start({"jev.toml": ROOT_RULE + 'flags = "# TODO"', "api/jev.toml": API_RULE})
    assert check(*flags, "-o", "api/jev.toml").code == 2
    assert Path("api/jev.toml").read_text() == API_RULE


def test_history_counts_a_packages_rules(check, start, repository):
    start({"jev.toml": ROOT_RULE, "api/jev.toml": API_RULE})
    repository.commit({})
    run = check("--history", "1", "-o", "readings.csv", "--json")
    assert run.json["rules"]["prints"]["findings"] == 1


@pytest.mark.parametrize("root_rule", ["", ROOT_RULE + 'paths = "web/"\n'])
def test_ending_an_exclusion_that_hid_files_from_a_packages_rules_needs_a_person(
    check, repository, root_rule
):
    files = {"api/jev.toml": API_RULE, "api/old/a.py": CODE, "api/b.py": "", "web/b.py": ""}
    base = repository.commit({"jev.toml": f'{root_rule}[check]\nexclude = ["api/old/"]\n'} | files)
    repository.commit({"jev.toml": f"{root_rule}[check]\nexclude = []\n"})
    for flags in ([], ["--settings-from", base]):
        run = check("--json", "--base", base, *flags)
        (missed,) = run.json["unjudged"]
        assert (run.code, missed["path"]) == (3, "jev.toml")
        assert "1 file under a rule: api/old/a.py" in missed["reason"]
