import re
import shutil
from dataclasses import replace

import pytest

from tests.gates.project import Project
from tests.support import ROOT
from typesafe_jev.gates.triage import policy
from typesafe_jev.gates.triage.policy import Readings, TriageThresholds

HERE = ROOT / "examples" / "review_triage"
STRONG = Readings(0.98, 0.97, 0.96, 0.95, 0.96, 4.0)
LIMITS = TriageThresholds()
LEAK = {
    "claim": "The file stays open.",
    "failure_scenario": "Handles run out.",
    "hunk": "+rows = open(path)",
    "file": "a.py",
    "line": 2,
}
ISSUE = {"key": "K1", "component": "shop:a.py", "line": 2, "message": "Close it."}


@pytest.fixture
def project(jev_url, tmp_path, capsys, monkeypatch):
    project = Project(tmp_path, capsys, monkeypatch)
    project.write("a.py", "import os\nrows = open(path)\n")
    for name in ("src/a.py", "api/a.py", "api/b.py", "apib.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        project.write(name, "rows = open(path)\n")
    shutil.copytree(HERE / "shop", tmp_path / "examples" / "review_triage" / "shop")
    project.write("findings.json", [LEAK])
    return project


def triage(project, *flags):
    return project.jev("triage", "findings.json", *flags)


def verdicts(done):
    return [one["verdict"] for one in done.json["outcomes"]]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({}, "COMMENT"),
        (vars(Readings(0.98, 0.04, 0.05, 0.20, 0.10, 2.9)), "DROP"),
        *(
            ({name: value}, verdict)
            for name in ("grounding", "claim", "failure")
            for value, verdict in [(0.34, "DROP"), (0.35, "ESCALATE"), (0.69, "ESCALATE"), (0.70, "COMMENT")]
        ),
        ({"grounding": 0.5, "claim": 0.1}, "DROP"),
        ({"duplicate": 0.69}, "COMMENT"),
        ({"duplicate": 0.70, "failure": 0}, "DUPLICATE"),
        ({"duplicate": 1, "claim": 0.5}, "ESCALATE"),
        ({"worth": 0.54}, "NOTE"),
        ({"worth": 0.55, "novelty": 0}, "COMMENT"),
    ],
)
def test_verdicts(changes, verdict):
    assert policy.decide(replace(STRONG, **changes), LIMITS, asserts_failure=True)[0] == verdict


def test_failure_can_be_skipped_and_novelty_only_flags():
    assert policy.decide(replace(STRONG, failure=0), LIMITS, asserts_failure=False)[0] == "COMMENT"
    assert [policy.possibly_older(replace(STRONG, novelty=p), LIMITS) for p in (0.39, 0.40)] == [True, False]


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ({"component": "org:p:src/a.py", "line": 15}, "DUPLICATE"),
        ({"line": 5, "issueStatus": "ACCEPTED"}, "DUPLICATE"),
        ({"line": 16}, "COMMENT"),
        ({"line": None}, "COMMENT"),
        ({"component": "p:lib/src/a.py"}, "COMMENT"),
        ({"issueStatus": "FIXED"}, "COMMENT"),
        ({"resolution": "REMOVED"}, "COMMENT"),
    ],
)
def test_which_known_issues_can_hide_a_finding(project, jev_mock, changes, verdict):
    jev_mock.when(type="noul").answer(0.9)
    project.write("findings.json", [LEAK | {"file": ".\\src\\a.py", "line": 10}])
    project.write("s.json", {"issues": [ISSUE | {"component": "p:src/a.py", "line": 10} | changes]})
    assert verdicts(triage(project, "--json", "--sonar", "s.json")) == [verdict]


def test_ranking_and_what_the_report_admits(project, jev_mock):
    jev_mock.load(HERE / "scenario.toml")
    jev_mock.when(state="invoice").fail("firewall")
    outcomes = project.jev("triage", HERE / "findings.json", "--json").json["outcomes"]
    assert [(one["finding"]["file"].rpartition("/")[2], one["verdict"]) for one in outcomes] == [
        ("invoice.py", "ESCALATE"),
        ("cart.py", "COMMENT"),
        ("export.py", "COMMENT"),
        ("views.py", "DROP"),
        ("prices.py", "NOTE"),
    ]
    assert sorted(len(one.questions) for one in jev_mock.requests) == [5, 6, 6, 6, 6]
    report = project.jev("triage", HERE / "findings.json").out
    assert ("no duplicate check" in report, "KeyError" in report) == (True, False)
    assert "security hole (4.0 of 4, confidence 1.00)" in report


@pytest.mark.parametrize("total", [{"total": 2}, {"paging": {"total": 2}}])
def test_every_format_admits_a_missing_page(project, jev_mock, total):
    jev_mock.when(type="noul").answer(0.9)
    project.write("1.json", total | {"issues": [ISSUE | {"key": "K0", "line": 90}]})
    project.write("2.json", total | {"issues": [ISSUE]})
    for form in ("text", "json", "sarif", "github"):
        done = triage(project, "--format", form, "--sonar", "1.json", "--sonar", "1.json")
        assert (done.code, "1 of 2 issues" in done.out + done.err) == (1, True)
    done = triage(project, "--json", "--sonar", "2.json", "--sonar", "1.json")
    assert (verdicts(done), done.json["known_issues"]["caveat"]) == (["DUPLICATE"], None)


@pytest.mark.parametrize(("reading", "verdict"), [(0.9, "COMMENT"), (0.1, "DROP")])
def test_with_no_scenario_the_failure_in_the_claim_is_judged(project, jev_mock, reading, verdict):
    jev_mock.when(question="failure").answer(reading)
    jev_mock.when(type="noul").answer(0.9)
    project.write("findings.json", [LEAK | {"failure_scenario": " "}])
    assert verdicts(triage(project, "--json")) == [verdict]
    assert "failure_scenario" not in str(jev_mock.requests[0].questions)


def test_each_noul_names_fields_that_are_sent_and_both_outcomes(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    project.write("findings.json", [LEAK, LEAK | {"failure_scenario": "", "asserts_failure": False}])
    project.write("s.json", {"issues": [ISSUE]})
    planned = triage(project, "--sonar", "s.json", "--dry-run", "--json").json
    usage = triage(project, "--sonar", "s.json", "--json").json["usage"]
    assert (planned["requests"], planned["tokens"]) == (jev_mock.request_count, usage["input_tokens"])
    for sent in jev_mock.requests:
        for question in sent.questions.values():
            assert set() < set(re.findall(r"`(\w+)`", str(question))) <= sent.state.keys()
            assert question["type"] == "score" or list(question["criteria"]) == ["true", "false"]


@pytest.mark.parametrize(
    ("setting", "verdict", "older"),
    [
        ("drop_under = 0.9\nescalate_under = 0.9", "DROP", False),
        ("escalate_under = 0.9", "ESCALATE", False),
        ("duplicate_from = 0.5", "DUPLICATE", False),
        ("note_under = 0.9", "NOTE", False),
        ("older_under = 0.9", "COMMENT", True),
    ],
)
def test_each_threshold_can_be_set(project, jev_mock, setting, verdict, older):
    jev_mock.when(question="same").answer(0.5)
    jev_mock.when(type="noul").answer(0.8)
    project.write("s.json", {"issues": [ISSUE]})
    project.write("own.toml", setting)
    from_flag = triage(project, "--json", "--sonar", "s.json", "--config", "own.toml").json["outcomes"]
    project.write("pyproject.toml", f"[tool.jev.triage]\n{setting}")
    assert triage(project, "--json", "--sonar", "s.json").json["outcomes"] == from_flag
    assert (from_flag[0]["verdict"], from_flag[0]["possibly_older"]) == (verdict, older)


@pytest.mark.parametrize(
    ("setting", "cause"), [("drop = 0.3", "unknown key"), ("drop_under = 0.8", "not be over")]
)
def test_a_bad_setting_is_refused(project, setting, cause):
    project.write("jev.toml", f"[triage]\n{setting}")
    done = triage(project)
    assert (done.code, cause in done.err) == (2, True)


def test_a_comment_waives_one_rule_on_one_line(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    project.edit("a.py", "(path)", "(path)  # jev triage: ignore[defect] A short script.")
    project.write("findings.json", [LEAK, LEAK | {"line": 1}, LEAK | {"asserts_failure": False}])
    assert [bool(one["waiver"]) for one in triage(project, "--json").json["outcomes"]].count(True) == 1
    project.write("findings.json", [LEAK | {"file": str(project.folder / "a.py")}])
    done = triage(project)
    assert (done.code, "0 COMMENT" in done.out, "Waived: 1 on their lines" in done.out) == (0, True, True)
    assert "New waiver" not in done.out
    assert "COMMENT waived: A short script." in triage(project, "--show-dropped").out


def test_a_new_waiver_is_known_from_the_hunk_or_the_base(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    project.commit()
    waiver = "# jev triage: ignore[defect] Trust me."
    project.edit("a.py", "import os", waiver)
    project.commit()
    assert "New waiver at a.py:2" in triage(project, "--base", "HEAD~1").out
    project.write("findings.json", [LEAK | {"hunk": f"+{waiver}\n rows = open(path)"}])
    assert "New waiver at a.py:2" in triage(project).out


def test_the_baseline_survives_moved_lines_and_drift_and_goes_stale_only_on_evidence(project, jev_mock):
    jev_mock.when(question="claim").answer(0.9, 0.5)
    jev_mock.when(type="noul").answer(0.9)
    assert triage(project, "--update-baseline", "Known.").code == 0
    project.write("findings.json", [LEAK | {"line": 40}])
    done = triage(project, "--json")
    assert (done.code, verdicts(done), done.json["waivers"]["in_baseline"]) == (0, ["ESCALATE"], 1)
    project.write("findings.json", [])
    assert triage(project, "--json").json["waivers"]["stale"] == []
    jev_mock.when(question="claim").answer(0.1)
    project.write("findings.json", [LEAK])
    assert "Stale waiver at a.py" in triage(project).out


def test_nothing_waives_what_was_not_judged(project, jev_mock):
    jev_mock.when(question="same").fail("firewall")
    jev_mock.when(type="noul").answer(0.9)
    project.write("s.json", {"issues": [ISSUE]})
    project.edit("a.py", "(path)", "(path)  # jev triage: ignore[defect] A short script.")
    done = triage(project, "--sonar", "s.json", "--format", "sarif", "--update-baseline", "All.")
    assert (done.code, [one["ruleId"] for one in done.json["runs"][0]["results"]]) == (3, ["not_judged"])


def test_at_the_budget_what_was_paid_for_is_reported(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    cost = triage(project, "--json").json["usage"]["cost"]
    project.write("findings.json", [LEAK] * 3)
    done = triage(project, "--json", "--budget", f"{cost * 1.5:.9f}")
    assert (done.code, verdicts(done)) == (3, ["ESCALATE", "ESCALATE", "COMMENT"])


def test_annotations_hold_the_survivors(project, jev_mock):
    jev_mock.load(HERE / "scenario.toml")
    done = project.jev("triage", HERE / "findings.json", "--sonar", HERE / "sonar.json", "--format", "github")
    assert [line.partition(",title")[0] for line in done.out.splitlines() if "file=" in line] == [
        "::error file=examples/review_triage/shop/cart.py,line=3",
        "::warning file=examples/review_triage/shop/invoice.py,line=3",
        "::notice file=examples/review_triage/shop/prices.py,line=2",
    ]


def test_the_skill_installs_and_its_example_runs(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    (project.folder / "shop").mkdir()
    project.write(
        "shop/cart.py", "def total(net, discount):\n    net -= discount\n    return net - discount\n"
    )
    skill = project.jev("triage", "--print-skill").out
    project.write("findings.json", re.search("```json(.*?)```", skill, re.S)[1])
    assert project.jev(*re.search("^jev (triage .*)", skill, re.M)[1].split()).code == 1

    assert [project.jev("triage", "--install-skill", "skills").code for _ in range(2)] == [0, 0]
    installed = project.folder / "skills" / "jev-triage" / "SKILL.md"
    assert installed.read_text("utf-8") == skill
    installed.write_text("Mine.")
    assert (project.jev("triage", "--install-skill", "skills").code, installed.read_text()) == (2, "Mine.")


@pytest.mark.parametrize(
    ("file", "verdict"), [("api/b.py", "DUPLICATE"), ("api/a.py", "COMMENT"), ("apib.py", "COMMENT")]
)
def test_sonars_paths_may_start_at_a_package_unless_they_name_a_file(project, jev_mock, file, verdict):
    jev_mock.when(type="noul").answer(0.9)
    project.write("findings.json", [LEAK | {"file": file}])
    project.write("s.json", {"issues": [ISSUE, ISSUE | {"key": "K2", "component": "api:b.py"}]})
    assert verdicts(triage(project, "--json", "--sonar", "s.json")) == [verdict]


def test_a_place_that_does_not_exist_is_not_pointed_at(project, jev_mock):
    jev_mock.when(type="noul").answer(0.9)
    shutil.rmtree(project.folder / ".git")  # In a checkout, a finding in a missing file is not judged.
    project.write("findings.json", [LEAK | {"line": 3}, LEAK | {"file": "absent.py"}])
    done = triage(project, "--format", "github")
    past_the_end, no_file = done.out.splitlines()[:2]
    assert (done.code, past_the_end.partition("title")[0]) == (1, "::error file=a.py,")
    assert (no_file.partition("title")[0], "absent.py:2" in no_file) == ("::error ", True)


def test_a_finding_in_a_file_of_secrets_is_not_sent(project, jev_mock):
    project.write("findings.json", [LEAK | {"file": ".env"}])
    assert (verdicts(triage(project, "--json")), jev_mock.request_count) == (["ESCALATE"], 0)


def test_level_2_of_the_severity_is_a_rare_failure(project, jev_mock):
    jev_mock.when(question="severity").answer(2)
    assert triage(project, "--json").json["outcomes"][0]["severity"] == "rare failure"


def test_an_outage_in_one_comparison_does_not_excuse_a_refusal_of_another(project, jev_mock):
    jev_mock.when(state="Close it.").fail("server_error", retry_after=0.001)
    jev_mock.when(state="Shut it.").fail("firewall")
    jev_mock.when(type="noul").answer(0.9)
    project.write("s.json", {"issues": [ISSUE, ISSUE | {"key": "K2", "message": "Shut it."}]})
    assert triage(project, "--sonar", "s.json", "--on-outage", "warn").code == 3
