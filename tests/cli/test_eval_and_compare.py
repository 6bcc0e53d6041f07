from pathlib import Path

import pytest

from typesafe_jev.evaluate import Run

TEAMS = ["support", "billing"]
LABELLED = "id,text,is_urgent,team\n" + "".join(
    f"T-{n},{'Fire' if n % 2 else 'Note'} {n},{'Yes' if n % 2 else 'no'},{TEAMS[n % 2]}\n" for n in range(80)
)


@pytest.fixture
def evaluate(jev, jev_mock):
    jev_mock.when(question="urgent", state="Fire").answer(0.9)
    jev_mock.when(question="urgent").answer(0.1)
    jev_mock.when(question="team", state="Fire").answer("billing")
    jev_mock.when(question="team").answer("support")

    def run(*flags, rows=LABELLED, key=("--key", "id")):
        Path("rows.csv").write_text(rows)
        return jev("eval", "rows.csv", "-q", "q.toml", *key, "--label", "urgent=is_urgent", *flags)

    return run


def test_the_scorecard_a_threshold_and_a_saved_run(evaluate, jev_mock):
    done = evaluate("--label", "team=team", "--precision", "0.9", "-o", "run.jsonl", "--report", "r.html")
    assert done.code == 0
    assert "80 cases" in done.out
    assert "Threshold for urgent\nAccept when the probability of yes is 0.11 or more" in done.out
    assert "Threshold for team" not in done.out
    assert Run.load("run.jsonl")["team"].accuracy.value == 1
    assert "0.11" in Path("r.html").read_text("utf-8")
    assert {tuple(request.state) for request in jev_mock.requests} == {("text",)}


@pytest.mark.parametrize(
    ("flags", "metric"),
    [(["--accuracy", "0.9"], "accuracy"), (["--recall", "0.9", "--positive", "team=Billing"], "recall")],
)
def test_thresholds_as_json(evaluate, flags, metric):
    result = evaluate("--label", "team=team", "--json", *flags).json
    assert {name: one["metric"] for name, one in result["thresholds"].items()} == {
        "urgent": metric,
        "team": metric,
    }
    assert result["questions"]["urgent"]["accuracy"]["value"] == 1


def test_a_target_without_evidence_is_no_pass(evaluate):
    done = evaluate("--precision", "0.99")
    assert done.code == 1
    assert "No threshold for urgent\nThese 80 cases cannot support precision 0.99" in done.out


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--label", "tema=team"], "--label names 'tema'"),
        (["--label", "urgent=team"], "twice"),
        (["--label", "team=tema"], "no column 'tema'"),
        (["--label", "team"], "QUESTION=VALUE"),
        (["--label", "severity=team"], "Case 'T-0': the 'severity' label 'support' fits no level"),
        (["--state", "is_urgent"], "would show the model its label"),
        (["--precision", "95"], "such as 0.95"),
        (["--precision", "0.9", "--recall", "0.9"], "not allowed with"),
        (["--label", "team=team", "--recall", "0.9", "--positive", "team=sales"], "fits no option"),
        (["--positive", "urgent=no"], "goes with --precision or --recall"),
        (["--report", "absent/r.html"], "there is no folder"),
        (["-o", "rows.csv"], "already in use"),
    ],
)
def test_a_mistake_is_refused_before_any_request(evaluate, jev_mock, flags, cause):
    assert cause in evaluate(*flags).refusal
    assert not jev_mock.requests


def test_without_a_key_a_bad_label_is_named_by_its_line(evaluate):
    assert "line 82" in evaluate("--dry-run", rows=LABELLED + "T-80,Hm,maybe,support\n", key=()).refusal


def test_a_dry_run(evaluate, jev_mock):
    assert evaluate("--dry-run").out.startswith("Dry run: 80 requests")
    assert not jev_mock.requests


def test_at_the_budget_what_was_paid_for_is_saved(evaluate, jev_mock):
    assert evaluate("--budget", "0.0005", "-o", "run.jsonl").code == 3
    assert 0 < 80 - len(Run.load("run.jsonl").failed) == len(jev_mock.requests) < 80


@pytest.mark.parametrize(("fault", "code"), [("bad_key", 2), ("firewall", 3)])
def test_when_nothing_is_answered(evaluate, jev_mock, fault, code):
    jev_mock.when().fail(fault)
    done = evaluate("--precision", "0.9")
    assert (done.code, done.out, len(done.err.splitlines())) == (code, "", 1)


def test_compare_exits_1_only_on_worse(evaluate, jev, jev_mock):
    evaluate("-o", "good.jsonl")
    jev_mock.when(question="urgent", state="Fire").answer(0.4)
    evaluate("-o", "bad.jsonl")
    worse = jev("compare", "good.jsonl", "bad.jsonl")
    assert (worse.code, "worse" in worse.out) == (1, True)
    better = jev("compare", "bad.jsonl", "good.jsonl", "--json")
    assert (better.code, better.json["verdict"], len(better.json["questions"]["urgent"]["fixed"])) == (
        0,
        "better",
        40,
    )
    assert jev("compare", "good.jsonl", "bad.jsonl", "--threshold", "urgent=0.3").code == 0
    assert "not a run file" in jev("compare", "good.jsonl", "rows.csv").refusal


def test_a_row_that_failed_gives_3_from_both(evaluate, jev, jev_mock):
    evaluate("-o", "whole.jsonl")
    jev_mock.when(state="Note 78").fail("firewall")
    assert evaluate("-o", "partial.jsonl").code == 3
    assert jev("compare", "whole.jsonl", "partial.jsonl").code == 3
