"""Copies of a case, as a join makes them, are no further evidence."""

import json

import pytest

from mockserver import MockJev
from tests.support import DATA
from typesafe_jev import Noul
from typesafe_jev.evaluate import NoThresholdError, Run, compare, evaluate

URGENT = {"urgent": Noul("Is it urgent?")}


def rows(fires, notes):
    return [(f"Fire {n}", True) for n in range(fires)] + [(f"Note {n}", False) for n in range(notes)]


def run_of(cases, missed=None, state=str):
    mock = MockJev()
    if missed:
        mock.when(state=missed).answer(0.1)
    mock.when(state="Fire").answer(0.9)
    mock.when().answer(0.1)
    with mock.client() as jev:
        return evaluate(jev, cases, URGENT, state=lambda case: state(case[0]), labels=lambda case: case[1])


@pytest.mark.parametrize("state", [str, lambda text: {"thread": [{"text": text}]}])
def test_copies_earn_no_promise_even_after_the_run_is_saved(state, tmp_path):
    run = run_of(rows(12, 8) * 6, state=state)
    run.save(tmp_path / "run.jsonl")
    loaded = Run.load(tmp_path / "run.jsonl")
    assert (loaded, len(loaded.cases), loaded["urgent"].total) == (run, 120, 20)
    with pytest.raises(NoThresholdError, match="These 20 cases"):
        loaded.policy({"urgent": {"precision": 0.9}})
    with pytest.raises(NoThresholdError, match="These 20 cases"):
        loaded["urgent"].threshold(accuracy=0.9, escalate_to=[label for _, label in rows(12, 8) * 6])


def test_a_table_that_was_copied_whole_gives_the_same_figures_and_threshold():
    cases = [*rows(70, 20), ("Fire drill", False)]
    once = run_of(cases)["urgent"]
    thrice = run_of(cases * 3)["urgent"]
    assert thrice.accuracy == once.accuracy
    assert thrice.threshold(precision=0.9) == once.threshold(precision=0.9)


def test_one_state_with_two_labels_counts_for_each():
    assert run_of([("Fire", True), ("Fire", False)] * 3)["urgent"].accuracy.value == 0.5


def test_a_mistake_on_a_frequent_state_is_not_hidden_by_counting_it_once():
    cases = rows(70, 20) + [("Fire drill", False)] * 40
    card = run_of(cases)["urgent"]
    with pytest.raises(NoThresholdError, match="so many copies"):
        card.threshold(precision=0.9)
    assert card.threshold(accuracy=0.9, escalate_to=[label for _, label in cases]).value == 0.91


def test_the_refusal_names_the_promise_that_the_copies_break():
    card = run_of(rows(70, 20) + [("Fire drill", False)] * 8)["urgent"]
    with pytest.raises(NoThresholdError, match=r"cannot support precision 0\.90 with 95% confidence: some"):
        card.threshold(precision=0.9)


@pytest.mark.parametrize(("copies", "threshold"), [(10, 0.9), (11, 0.1)])
def test_a_missed_case_counts_against_recall_with_all_its_copies(copies, threshold):
    card = run_of(rows(90, 20) + [("Smoke", True)] * copies)["urgent"]
    assert card.threshold(recall=0.9).value == threshold


def test_copies_of_one_flip_are_no_regression():
    cases = rows(5, 5) * 8
    change = compare(run_of(cases), run_of(cases, missed="Fire 3"))
    assert (change.verdict, change.complete) == ("no evidence", True)
    assert (change["urgent"].paired, change["urgent"].broken) == (10, [3])


def test_the_stored_sample_names_its_copies():
    run = Run.load(DATA / "formats" / "run-1-copies.jsonl")
    assert (len(run.cases), run["urgent"].total, run.mock) == (4, 2, True)


def without_names_of_copies(run, tmp_path):
    path = tmp_path / "run.jsonl"
    run.save(path)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        line.pop("copy_of", None)
    path.write_text("\n".join(map(json.dumps, lines)))
    return Run.load(path)


def test_a_stored_run_that_does_not_name_its_copies_opens_but_promises_nothing(tmp_path):
    cases = rows(12, 8) * 6
    stored = without_names_of_copies(run_of(cases), tmp_path)
    assert compare(stored, run_of(cases))["urgent"].paired == 20
    with pytest.raises(NoThresholdError, match="100 of these cases are copies"):
        stored["urgent"].threshold(precision=0.9)


@pytest.mark.parametrize(
    ("cases", "missed_before", "missed_after", "verdict", "complete"),
    [
        pytest.param(rows(5, 5) * 8, None, "Fire 3", "no evidence", False, id="one flip, eight times"),
        pytest.param(rows(5, 5) * 8, "Fire 3", None, "no evidence", True, id="one fix, eight times"),
        pytest.param(rows(5, 5) * 8, None, None, "no evidence", True, id="no flip"),
        pytest.param(rows(30, 5) + rows(1, 1), None, "Fire 1", "worse", True, id="more flips than copies"),
        pytest.param(rows(30, 5) + rows(1, 1), "Fire 1", None, "better", True, id="more fixes than copies"),
        pytest.param(
            rows(30, 5) + [("Fire sale", True)] * 11,
            "Fire sale",
            "Fire 1",
            "no evidence",
            False,
            id="copies of one fix offset eleven flips",
        ),
    ],
)
def test_copies_that_neither_run_names_are_no_evidence_and_no_pass(
    cases, missed_before, missed_after, verdict, complete, tmp_path
):
    before = without_names_of_copies(run_of(cases, missed_before), tmp_path)
    after = without_names_of_copies(run_of(cases, missed_after), tmp_path)
    change = compare(before, after)
    assert (change.verdict, change.complete) == (verdict, complete)
    assert "neither run's file says which" in str(change)
    assert ("Evaluate either run again" in str(change)) != complete


def test_copies_that_neither_run_names_neither_break_nor_keep_a_promise(tmp_path):
    threshold = run_of(rows(40, 5))["urgent"].threshold(recall=0.9)
    cases = rows(40, 5) + [("Fire sale", True)] * 20
    stored = without_names_of_copies(run_of(cases, "Fire sale"), tmp_path)
    change = compare(stored, stored, threshold={"urgent": threshold})
    assert (change.promise_broken, change.complete) == (False, False)
