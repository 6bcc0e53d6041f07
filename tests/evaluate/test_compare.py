import pytest

from mockserver import MockJev
from tests.evaluate.samples import card_of, choice, run_on, tickets
from typesafe_jev import Noul
from typesafe_jev.evaluate import EvaluationError, Flip, LabelError, Scorecard, compare
from typesafe_jev.evaluate.comparison import holm

KEYS = range(60)


def card(wrong=(), failed=(), keys=KEYS):
    """Odd keys are labelled yes."""
    readings = [None if n in failed else 0.8 if (n % 2 == 1) != (n in wrong) else 0.3 for n in keys]
    return Scorecard(readings, [n % 2 for n in keys], keys)


def run(**wrong):
    """For each question named, the first so many cases are answered wrongly."""
    mock = MockJev()
    mock.when().answer(
        lambda asked: ("fire" in asked.state) != (int(asked.state.split()[2]) < wrong[asked.id])
    )
    questions = {name: Noul("Is it urgent?") for name in wrong}
    return run_on(mock, tickets(12), questions, labels=lambda case: dict.fromkeys(wrong, case["urgent"]))


@pytest.mark.parametrize(
    ("fixed", "broken", "verdict", "p_value"),
    [
        (0, 0, "no evidence", 1),
        (0, 5, "no evidence", 1 / 16),
        (0, 6, "worse", 1 / 32),
        (6, 0, "better", 1 / 32),
        (1, 7, "no evidence", 18 / 256),
        (1, 8, "worse", 20 / 512),
        (20, 20, "no evidence", 1),
    ],
)
def test_the_verdict_is_exact_mcnemar(fixed, broken, verdict, p_value):
    change = compare(card(wrong=range(fixed)), card(wrong=range(30, 30 + broken)))
    assert (change.verdict, change.p_value) == (verdict, pytest.approx(p_value))
    assert (change.fixed, change.broken) == (list(range(fixed)), list(range(30, 30 + broken)))
    assert (change.complete, change.passed) == (True, verdict != "worse")


def test_cases_pair_by_key_and_flips_carry_both_readings():
    change = compare(card(wrong=[1, 9]), card(wrong=[4, 9], keys=KEYS[::-1]))
    assert (change.flipped, change.paired) == ([4, 1], 60)
    assert change.flips == [Flip(4, False, False, 0.3, 0.8), Flip(1, True, True, 0.3, 0.8)]
    assert change.accuracy_before.value == change.accuracy_after.value == 58 / 60


def test_the_change_in_brier_score():
    before, after = card(), card(wrong=range(20))
    change = compare(before, after).brier_change
    assert change.value == pytest.approx(after.brier - before.brier)
    assert (change.low, change.high) == pytest.approx((0.11, 0.23), abs=0.015)
    assert compare(before, after).brier_change == change
    assert "Brier changed by 0.000 (0.000 to 0.000)" in str(compare(before, before))
    assert "(-inf to inf)" in str(compare(card(keys=[0, 1]), card(keys=[1, 2])))


def test_cases_in_one_run_only_are_listed_and_do_not_pass():
    change = compare(card(keys=range(10)), card(keys=range(2, 11)))
    assert (change.only_before, change.only_after, change.paired) == ([0, 1], [10], 8)
    assert (change.verdict, change.complete, change.passed) == ("no evidence", False, False)
    assert "2 cases only in the old run: 0, 1.\nIncomplete: 1 case only in the new run: 10." in str(change)


def test_failures_count_against_the_new_run_and_never_for_it():
    change = compare(card(), card(failed=range(6)))
    assert (change.verdict, change.failed, change.flips[0].after) == ("worse", list(range(6)), None)
    change = compare(card(failed=range(20)), card(wrong=range(30, 36)))
    assert (change.verdict, change.fixed, change.paired) == ("worse", [], 40)
    assert not compare(card(), card(failed=[3])).passed
    assert compare(card(), card(failed=[2]), threshold=0.5).broken == [2]


def test_a_shift_that_matters_only_at_the_threshold_in_use():
    before, after = (card_of((40, yes, True), (40, 0.69, False)) for yes in (0.7, 0.6))
    gate = before.threshold(precision=0.9)
    assert compare(before, after).verdict == "no evidence"
    for threshold in (gate, 0.7):
        change = compare(before, after, threshold=threshold)
        assert (change.verdict, len(change.broken)) == ("worse", 40)
        assert str(change).startswith(
            "Worse at a threshold of 0.7: 40 broken and 0 fixed, of 80 cases (p < 0"
        )


def test_a_choice_pairs_by_name_when_its_options_change():
    before = Scorecard([choice(a=0.9, b=0.1), choice(a=0.2, b=0.8)], ["a", "b"])
    after = Scorecard([choice(new=0, b=0.1, a=0.9), choice(new=0.6, b=0.4, a=0)], ["a", "b"])
    assert compare(before, after).flips == [Flip(1, "b", False, 0.8, 0.4)]


def test_it_is_one_assertion():
    compare(card(), card(wrong=[1])).assert_no_worse()
    with pytest.raises(AssertionError, match=r"(?s)^Worse: 6 broken.*5 +yes +broken +0.80 +0.30"):
        compare(card(), card(wrong=range(6))).assert_no_worse()
    with pytest.raises(AssertionError, match="Incomplete: 1 case without an answer"):
        compare(card(), card(failed=[3])).assert_no_worse()
    with pytest.raises(TypeError, match="neither true nor false"):
        assert compare(card(), card(wrong=range(6)))


def test_holms_correction():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]


def test_runs_give_one_comparison_for_each_question_and_are_corrected_for_their_number():
    before, after = run(a=0, b=0), run(a=6, b=0)
    assert compare(before["a"], after["a"]).verdict == "worse"
    changes = compare(before, after)
    assert (list(changes), changes["a"].p_value, changes.verdict) == (["a", "b"], 1 / 16, "no evidence")
    assert changes.passed
    with pytest.raises(TypeError):
        bool(changes)


def test_one_worse_question_outweighs_a_better_one():
    changes = compare(run(a=0, b=9), run(a=8, b=0))
    assert [changes.verdict, changes["a"].verdict, changes["b"].verdict] == ["worse", "worse", "better"]
    with pytest.raises(AssertionError, match=r"^From jev-\S+ to jev-\S+: worse"):
        changes.assert_no_worse()
    assert compare(run(a=0, b=9), run(a=0, b=0)).verdict == "better"


def test_a_question_in_one_run_only_does_not_pass():
    changes = compare(run(a=0, b=0), run(a=0, c=0))
    assert (list(changes), changes.only_before, changes.only_after, changes.passed) == (
        ["a"],
        ["b"],
        ["c"],
        False,
    )
    assert "1 question only in the old run: b." in str(changes)


def test_runs_take_thresholds_by_question():
    before, after = run(a=0, b=0), run(a=12, b=12)
    changes = compare(before, after, threshold={"a": 0.0})
    assert (changes["a"].flipped, len(changes["b"].flipped)) == ([], 12)
    for threshold, cause in ((0.5, "by question"), ({"c": 0.5}, "threshold for 'c'")):
        with pytest.raises(EvaluationError, match=cause):
            compare(before, after, threshold=threshold)
    with pytest.raises(EvaluationError, match="no labelled question in common"):
        compare(before, run(c=0))


CHOICES = Scorecard([choice(a=1, b=0)] * 2, ["a", "b"])


@pytest.mark.parametrize(
    ("before", "after", "threshold", "cause"),
    [
        (card(), Scorecard([0.1, 0.9], [0, 1], ["0", "1"]), None, "keys like 0, and the other like '0'"),
        (card(keys=[0, 1], failed=[0]), card(failed=[1]), None, "No case has an answer in both"),
        (card(), CHOICES, None, "A Noul cannot be compared with a Choice"),
        (card(), "run.jsonl", None, "not a Scorecard and a str"),
        (card(), card(), 80, "number from 0 to 1, not 80"),
        (card(), card(), {"a": 0.5}, "not a mapping"),
        (card(), card(), card().threshold(accuracy=0.9), "decides yes or no"),
        (CHOICES, CHOICES, 0.5, "decides yes or no"),
    ],
)
def test_what_cannot_be_compared(before, after, threshold, cause):
    with pytest.raises(EvaluationError, match=cause):
        compare(before, after, threshold=threshold)


def test_a_case_whose_label_changed_is_refused():
    with pytest.raises(LabelError, match="Case 0 is labelled False in one run and True in the other"):
        compare(card(), Scorecard([0.9, 0.1], [1, 0]))


def test_a_broken_promise_is_worse_though_more_decisions_are_right():
    before = card_of((70, 0.9, True), (30, 0.4, True), (100, 0.45, False), (300, 0.05, False))
    after = card_of((70, 0.9, True), (30, 0.1, True), (100, 0.1, False), (300, 0.05, False))
    gate = before.threshold(recall=0.9)
    assert compare(before, after, threshold=gate.value).verdict == "better"
    change = compare(before, after, threshold=gate)
    assert (change.verdict, change.promise_broken, change.passed) == ("worse", True, False)
    assert "recall went from 1.000 (0.963 to 1.000) to 0.700" in str(change)


@pytest.mark.parametrize(
    ("was_lost", "lost", "verdict"),
    [(0, 9, "better"), (0, 11, "worse"), (9, 11, "no evidence")],
    ids=["over the target", "under it and clearly lower", "under it within the noise"],
)
def test_a_rate_near_its_target(was_lost, lost, verdict):
    def card(missed, alarm):
        return card_of((100 - missed, 0.9, True), (missed, 0.1, True), (100, alarm, False))

    gate = card(0, 0.05).threshold(recall=0.9)
    assert compare(card(was_lost, 0.95), card(lost, 0.05), threshold=gate).verdict == verdict
