"""What the runner does for every gate."""

import json

import pytest

from tests.gates.project import Project

UNITS = """spec = "spec.md"
[[unit]]
name = "First"
implementation = ["first.py"]
tests = ["spec.md"]
behaviours = ["It loads"]
[[unit]]
name = "Second"
implementation = ["second.py"]
tests = ["spec.md"]
behaviours = ["It saves"]
"""
GATES = {
    "check": ["check", "--untracked"],
    "slopcheck": ["slopcheck", "--untracked"],
    "review": ["review"],
    "triage": ["triage", "findings.json"],
}


@pytest.fixture(params=GATES)
def gate(request, jev_url, tmp_path, capsys, monkeypatch):
    """Runs one gate on two things, whose states hold `alpha` and `omega`."""
    project = Project(tmp_path, capsys, monkeypatch)
    project.write("jev.toml", "[rules.a]\nask = 'Is it?'\n[slopcheck]\ncoverage_gap = 1")
    project.write("jev-review.toml", UNITS)
    project.write("spec.md", "It loads and saves.")
    claims = [
        {"claim": "It fails.", "hunk": f"+def {word}(): ...", "file": file, "line": 1}
        for word, file in [("alpha", "first.py"), ("omega", "second.py")]
    ]
    project.write("findings.json", claims)
    project.commit()
    project.write("first.py", "def alpha(): ...\n")
    project.write("second.py", "def omega(): ...\n")
    return lambda *flags: project.jev(*GATES[request.param], "--give-up-after", "0.3", *flags)


def test_an_outage_fails_unless_it_is_to_warn_and_a_finding_fails_either_way(gate, jev_mock):
    jev_mock.when(state="omega").fail("server_error")
    jev_mock.when(type="noul").answer(0.95)
    assert gate().code == 3
    done = gate("--on-outage", "warn", "--format", "gitlab")
    assert (done.code, "WARNING" in done.err) == (1, True)
    severities = {one["check_name"].partition("/")[2]: one["severity"] for one in json.loads(done.out)}
    assert (severities["not_judged"], "critical" in severities.values()) == ("minor", True)


def test_a_host_that_is_down_can_be_only_a_warning(gate, jev_mock):
    jev_mock.when().fail("server_error")
    done = gate("--on-outage", "warn", "--format", "github")
    assert (done.code, "::warning file=" in done.out, "::error" in done.out) == (0, True, False)


@pytest.mark.parametrize(
    ("fault", "flags", "code"), [("firewall", [], 3), ("bad_key", [], 2), (None, ["--budget", "0"], 3)]
)
def test_nothing_but_an_outage_is_excused(gate, jev_mock, fault, flags, code):
    if fault:
        jev_mock.when().fail(fault)
    assert gate("--on-outage", "warn", *flags).code == code


def test_code_quality_has_what_gitlab_requires(gate, jev_mock, tmp_path):
    jev_mock.when(type="noul").answer(0.95)
    done = gate("--format", "gitlab", "-o", "quality.json")
    issues = json.loads((tmp_path / "quality.json").read_text("utf-8"))
    assert (done.code, done.out, len({one["fingerprint"] for one in issues})) == (1, "", len(issues))
    for one in issues:
        assert set(one) == {"check_name", "description", "fingerprint", "severity", "location"}
        assert (tmp_path / one["location"]["path"]).exists()
        assert one["location"]["lines"]["begin"] >= 1


@pytest.mark.parametrize(
    "flags", [["-o", "jev.toml"], ["--baseline", "absent/b.json", "--update-baseline", "Old"]]
)
def test_an_output_that_cannot_be_written_costs_nothing(gate, jev_mock, flags):
    assert (gate(*flags).code, jev_mock.request_count) == (2, 0)
