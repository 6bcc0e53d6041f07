from pathlib import Path

import pytest

from tests.support import DATA
from typesafe_jev import Policy, load_questions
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
    assert "Threshold for urgent\nAccept when the probability of yes is 0.51 or more" in done.out
    assert "Threshold for team" not in done.out
    assert Run.load("run.jsonl")["team"].accuracy.value == 1
    assert "0.51" in Path("r.html").read_text("utf-8")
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


def test_the_flags_of_rates_are_shorthand_for_a_target(evaluate):
    short = evaluate("--precision", "0.9", "--recall", "0.9")
    assert (short.code, short.out) == (0, evaluate("--target", "urgent:precision=0.9,recall=0.9").out)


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
        (["--precision", "0.9", "--accuracy", "0.9"], "A target is precision"),
        (["--label", "team=team", "--recall", "0.9", "--positive", "team=sales"], "fits no option"),
        (["--positive", "urgent=no"], "goes with --precision or --recall"),
        (["--target", "urgent:f1=0.9"], "as in urgent:precision=0.9"),
        (["--target", "team:accuracy=0.9"], "--target names 'team'"),
        (["--target", "urgent:recall=0.9", "--target", "recall=0.8"], "recall twice"),
        (["--target", "urgent:recall=0.9,accuracy=0.9"], "A target is precision"),
        (["--target", "urgent:recall=0.9", "--precision", "0.9"], "not allowed with"),
        (["--label", "team=team", "--target", "team:recall=0.9"], "needs --positive team=OUTCOME"),
        (["--save-policy", "p.toml"], "needs a target"),
        (["--precision", "0.9", "--save-policy", "r", "-o", "r"], "already in use"),
        (["--precision", "0.9", "--escalate-to", "urgent=team"], "needs a target of accuracy"),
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
    assert (done.code, done.out) == (code, "")
    assert done.refusal if code == 2 else "Not judged: 80 rows" in done.err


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


BOTH = ("--target", "urgent:precision=0.9,recall=0.9", "--save-policy", "p.toml")


def test_a_policy_holds_the_cuts_that_were_printed_and_the_columns_that_were_sent(evaluate):
    done = evaluate("--label", "team=team", "--target", "team:accuracy=0.9", *BOTH)
    assert (done.code, done.out.count("yes is 0.51 or more"), "mock readings" in done.err) == (0, 2, True)
    policy = Policy.load("p.toml", load_questions("q.toml"))
    assert (policy.names, policy.state_fields, policy.mock) == (["team", "urgent"], ("text",), True)
    assert "yes is 0.51 or more, and otherwise no" in str(policy)


def test_saving_one_questions_threshold_keeps_the_others(evaluate):
    evaluate("--label", "team=team", *BOTH)
    done = evaluate("--label", "team=team", "--target", "team:accuracy=0.9", "--save-policy", "p.toml")
    assert "It keeps its thresholds for urgent." in done.err
    assert Policy.load("p.toml", load_questions("q.toml")).names == ["urgent", "team"]


def test_a_refused_target_is_on_the_page_and_leaves_the_policy_alone(evaluate):
    Path("p.toml").write_text("earlier")
    done = evaluate("--target", "urgent:precision=0.99", "--save-policy", "p.toml", "--report", "r.html")
    assert (done.code, Path("p.toml").read_text()) == (1, "earlier")
    assert "No threshold. These 80 cases cannot support" in Path("r.html").read_text("utf-8")


def test_a_stopped_run_on_a_sorted_table_promises_nothing_and_spares_every_file(evaluate, jev_mock):
    flags = (*BOTH, "-o", "run.jsonl", "--report", "r.html")
    evaluate(*flags)
    earlier = {name: Path(name).read_bytes() for name in ("p.toml", "run.jsonl", "r.html")}
    jev_mock.when(state="Note").fail("out_of_credit")
    header, *rows = LABELLED.splitlines()
    done = evaluate(*flags, "--json", rows="\n".join([header, *sorted(rows, key=lambda row: "Note" in row)]))
    assert (done.code, done.json["thresholds"]) == (3, {})
    assert "had to count as wrong" in done.json["no_threshold"]["urgent"]
    assert {name: Path(name).read_bytes() for name in earlier} == earlier
    assert not Run.load("run.jsonl.partial").complete


def test_copies_of_rows_earn_no_threshold_and_repeated_states_are_pointed_out(evaluate):
    header, *rows = LABELLED.splitlines()
    done = evaluate("--precision", "0.9", rows="\n".join([header, *rows[:10] * 8]), key=())
    assert (done.code, "These 10 cases cannot support" in done.out) == (1, True)
    done = evaluate("--precision", "0.9", "--state", "team")
    assert "78 of 80 cases repeat the state" in done.out


def test_a_second_judge_from_a_column_is_not_sent(evaluate, jev_mock):
    rows = "id,text,is_urgent,second\n" + "".join(
        f"{n},{'Fire' if n % 2 else 'Note'} {n},{n % 2},{n % 2}\n" for n in range(40)
    )
    done = evaluate(
        "--accuracy", "0.9", "--escalate-to", "urgent=second", "--save-policy", "p.toml", rows=rows
    )
    assert (done.code, "The second judge does not help" in done.out) == (0, True)
    assert "The combined accuracy" in str(Policy.load("p.toml", load_questions("q.toml")))
    assert {tuple(request.state) for request in jev_mock.requests} == {("text",)}


def test_compare_checks_the_promises_of_a_policy(evaluate, jev, jev_mock):
    evaluate(*BOTH, "-o", "good.jsonl")
    assert jev("compare", "good.jsonl", "good.jsonl", "--policy", "p.toml").code == 0
    evaluate("-o", "bad.jsonl", rows=LABELLED.replace("Fire 1", "Note 1").replace("Fire 2", "Note 2"))
    assert "recall went from 1.000" in jev("compare", "good.jsonl", "bad.jsonl", "--policy", "p.toml").out
    still_bad = jev("compare", "bad.jsonl", "bad.jsonl", "--policy", "p.toml", "--json")
    assert (still_bad.code, still_bad.json["verdict"], still_bad.json["promise_broken"]) == (
        1,
        "no evidence",
        True,
    )


def write_real_run(name):
    """The stored sample is a run that does not say that it is the mock's."""
    real = (DATA / "formats" / "run-1.jsonl").read_bytes()
    Path(name).write_bytes(real)
    return real


def test_a_mock_run_never_replaces_a_real_one(evaluate):
    real = write_real_run("run.jsonl")
    Path("r.html").write_text("The real run's report")
    assert (
        "run.jsonl holds a run of real answers" in evaluate("-o", "run.jsonl", "--report", "r.html").refusal
    )
    assert Path("run.jsonl").read_bytes() == real
    assert Path("r.html").read_text() == "The real run's report"


def test_a_mock_run_leaves_the_partial_file_of_a_real_one(evaluate):
    real = write_real_run("run.jsonl.partial")
    for _ in range(2):  # The second run replaces the first, as both are the mock's.
        assert evaluate("-o", "run.jsonl").code == 0
    assert Path("run.jsonl.partial").read_bytes() == real
