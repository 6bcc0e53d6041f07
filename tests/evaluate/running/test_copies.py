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


def test_copies_of_one_flip_are_no_regression():
    cases = rows(5, 5) * 8
    change = compare(run_of(cases), run_of(cases, missed="Fire 3"))
    assert (change.verdict, change.complete) == ("no evidence", True)
    assert (change["urgent"].paired, change["urgent"].broken) == (10, [3])


def test_the_stored_sample_names_its_copies():
    run = Run.load(DATA / "formats" / "run-1-copies.jsonl")
    assert (len(run.cases), run["urgent"].total, run.mock) == (4, 2, True)


def test_a_stored_run_that_does_not_name_its_copies_opens_but_promises_nothing(tmp_path):
    cases = rows(12, 8) * 6
    path = tmp_path / "run.jsonl"
    run_of(cases).save(path)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    for line in lines:
        line.pop("copy_of", None)
    path.write_text("\n".join(map(json.dumps, lines)))
    stored = Run.load(path)
    assert compare(stored, run_of(cases))["urgent"].paired == 20
    with pytest.raises(NoThresholdError, match="100 of these cases are copies"):
        stored["urgent"].threshold(precision=0.9)
