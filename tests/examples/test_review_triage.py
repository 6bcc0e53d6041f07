from dataclasses import replace

import pytest

from examples.review_triage import policy
from examples.review_triage.inputs import Finding, KnownIssue
from examples.review_triage.policy import Readings
from tests.support import ROOT

HERE = ROOT / "examples" / "review_triage"
STRONG = Readings(0.98, 0.97, 0.96, 0.95, 0.96, 4.0)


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
    assert policy.decide(replace(STRONG, **changes), asserts_failure=True)[0] == verdict


def test_failure_can_be_skipped_and_novelty_only_flags():
    assert policy.decide(replace(STRONG, failure=0), asserts_failure=False)[0] == "COMMENT"
    assert [policy.possibly_older(replace(STRONG, novelty=p)) for p in (0.39, 0.40)] == [True, False]


def test_which_known_issues_are_nearby():
    finding = Finding(claim="c", hunk="h", file="./src/a.py", line=10)
    issues = [("org:p:src/a.py", 15), ("p:src/a.py", 16), ("p:lib/src/a.py", 10), ("p:src/a.py", None)]
    near = [
        KnownIssue(key="k", message="m", component=path, line=line).is_near(finding) for path, line in issues
    ]
    assert near == [True, False, False, False]


def test_ranking_and_what_the_report_admits(example, jev_mock):
    jev_mock.load(HERE / "scenario.toml")
    jev_mock.when(state="invoice").fail("firewall")
    outcomes = example("review_triage", HERE / "findings.json", "--json").json["outcomes"]
    assert [(one["finding"]["line"], one["verdict"]) for one in outcomes] == [
        (77, "ESCALATE"),
        (41, "COMMENT"),
        (19, "COMMENT"),
        (12, "DROP"),
        (8, "NOTE"),
    ]
    assert [len(one.questions) for one in jev_mock.requests] == [6] * 5
    report = example("review_triage", HERE / "findings.json").out
    assert ("no duplicate check" in report, "KeyError" in report) == (True, False)
