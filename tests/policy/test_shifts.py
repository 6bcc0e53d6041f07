"""The shares that a policy records, and the shifts that it reports."""

import logging
import random
import tomllib
from collections import Counter

import pytest
from scipy.stats import beta

from tests.policy.samples import KINDS, TARGETS, Triage, evaluated, ticket
from tests.support import DATA
from typesafe_jev import Choice, Decision, JevError, Noul, Policy, PolicyError
from typesafe_jev.policy.bounds import lower_bound, upper_bound
from typesafe_jev.policy.rules import PolicyContents, Promise, QuestionRule

FIRST_FORMAT = DATA / "formats" / "policy-1.toml"
PROMISE = {"cut": 0.7, "target": 0.9, "confidence": 0.95, "right": 60, "tried": 60}


def policy_with(counts, distinct_rows=None):
    """A policy for one question, that made each decision this many times."""
    if True in counts:
        rule = QuestionRule("urgent", Noul("Urgent?"), True, (Promise(metric="precision", **PROMISE),))
    else:
        question = Choice("Who?", [option for option in counts if option is not None])
        rule = QuestionRule("urgent", question, None, (Promise(metric="accuracy", **PROMISE),))
    rule = rule.with_shares(counts, distinct_rows or sum(counts.values()))
    return Policy(PolicyContents(model="jev-1.14.0", rules=(rule,)))


def batch(counts):
    return [Decision({"urgent": outcome}) for outcome, count in counts.items() for _ in range(count)]


def yes(count, rows):
    return {True: count, False: rows - count}


def stored_shares(path):
    return {name: table.get("shares") for name, table in tomllib.loads(path.read_text())["questions"].items()}


def test_a_large_fall_is_reported_in_one_line():
    (shift,) = policy_with(yes(234, 3000)).shifts(batch(yes(52, 2000)))
    assert str(shift) == "urgent: yes for 2.6% of 2,000 rows, against 7.8% when the policy was made"
    assert (shift.question, shift.decision, shift.share, shift.expected) == ("urgent", True, 0.026, 0.078)


@pytest.mark.parametrize(
    ("then", "now", "shifts"),
    [
        (yes(234, 3000), yes(312, 2000), 1),
        (yes(1500, 3000), yes(200, 2000), 1),  # The rise of no is the same change.
        (yes(0, 3000), yes(100, 2000), 1),
        (yes(234, 3000), yes(156, 2000), 0),
        (yes(234, 3000), yes(0, 20), 0),  # The batch is too small to tell.
        (yes(8, 100), yes(52, 2000), 0),  # The policy's own sample is.
        (yes(78_000, 1_000_000), yes(3250, 50_000), 0),  # It is certain, but small.
        (yes(78_000, 1_000_000), yes(4950, 50_000), 0),  # The rise is over a quarter, but not clearly so.
        (yes(234, 3000), {}, 0),
    ],
)
def test_only_a_change_that_is_large_and_clear_is_a_shift(then, now, shifts):
    assert len(policy_with(then).shifts(batch(now))) == shifts


def test_a_rare_decision_is_not_shown_as_never_made():
    (shift,) = policy_with(yes(1, 2500)).shifts(batch(yes(100, 2000)))
    assert str(shift) == "urgent: yes for 5.0% of 2,000 rows, against 0.040% when the policy was made"
    (shift,) = policy_with({True: 0, False: 2500}).shifts(batch(yes(100, 2000)))
    assert "against 0.0% when" in str(shift)


def test_copies_in_the_policys_sample_are_no_further_evidence():
    assert policy_with(yes(240, 3000), distinct_rows=100).shifts(batch(yes(52, 2000))) == []


def test_an_option_called_unsure_is_kept_apart_from_being_unsure(tmp_path):
    policy_with({"sure": 1000, "unsure": 900, None: 100}).save(tmp_path / "policy.toml")
    shifts = Policy.load(tmp_path / "policy.toml").shifts(batch({"sure": 1000, "unsure": 100, None: 900}))
    assert [(shift.decision, shift.expected) for shift in shifts] == [("unsure", 0.45), (None, 0.05)]
    assert str(shifts[1]).startswith("urgent: unsure for 45.0% of 2,000 rows")


def test_more_options_need_more_evidence():
    few = {"a": 10, "b": 495, "c": 495}
    many = {"a": 10} | {f"option {number}": 10 for number in range(99)}
    assert [bool(policy_with(counts).shifts(batch({"a": 3}))) for counts in (few, many)] == [True, True]
    assert [bool(policy_with(counts).shifts(batch({"a": 2}))) for counts in (few, many)] == [True, False]


def test_the_bounds_are_the_exact_ones():
    chance = random.Random(0)
    for _ in range(60):
        total = int(10 ** chance.uniform(0.4, 6))
        count = chance.choice([1, total - 1, chance.randrange(1, total)])
        risk = 10 ** chance.uniform(-6, -2)
        assert upper_bound(count, total, risk) == pytest.approx(
            beta.isf(risk, count + 1, total - count), 1e-6
        )
        assert lower_bound(count, total, risk) == pytest.approx(
            beta.ppf(risk, count, total - count + 1), 1e-3
        )
    assert (lower_bound(0, 9, 0.01), upper_bound(9, 9, 0.01)) == (0, 1)


def test_the_shares_are_what_the_policy_decides_on_its_own_rows(mock, policy, policy_file):
    results = mock.client().ask_many([ticket(kind) for kind in KINDS * 15], policy)
    assert Counter(result.answers.row()["urgent"] for result in results) == {True: 60, False: 60, None: 30}
    assert stored_shares(policy_file) == {
        "urgent": {"decided": {"yes": 60, "no": 60}, "unsure": 30, "distinct_rows": 150},
        "team": {"decided": {"billing": 90, "platform": 60}, "unsure": 0, "distinct_rows": 150},
        "severity": {"decided": {"0": 90, "1": 0, "2": 60}, "unsure": 0, "distinct_rows": 150},
    }
    assert policy.shifts(results) == []


def test_each_question_that_shifted_is_reported(mock, policy):
    results = mock.client().ask_many([ticket("outage")] * 60, policy)
    assert {shift.question for shift in policy.shifts(results)} == set(TARGETS)


def test_a_noul_that_promises_accuracy_has_shares_of_yes_and_no(triage_run, tmp_path):
    triage_run.policy({"urgent": {"accuracy": 0.9}}).save(tmp_path / "policy.toml")
    shares = stored_shares(tmp_path / "policy.toml")["urgent"]
    assert (shares["decided"], shares["unsure"]) == ({"yes": 60, "no": 60}, 30)


def test_copies_count_in_a_share(tmp_path):
    run = evaluated(state=lambda kind, number: ticket(kind, 0 if kind == "thanks" else number))
    run.policy({"urgent": {"recall": 0.9}}).save(tmp_path / "policy.toml")
    shares = stored_shares(tmp_path / "policy.toml")["urgent"]
    assert (sum(shares["decided"].values()), shares["distinct_rows"]) == (150, 91)


def test_it_takes_what_a_batch_gave_and_nothing_undecided(mock, policy):
    jev = mock.client()
    results = dict(enumerate([*jev.ask_many([ticket("outage")] * 60, policy), JevError("Lost")]))
    assert "severity: level 2 for 100.0% of 60 rows" in str(list(map(str, policy.shifts(results))))
    with pytest.raises(PolicyError, match="takes decisions, not a Triage"):
        policy.shifts([jev.ask(ticket("outage"), Triage)])
    with pytest.raises(PolicyError, match="another policy's"):
        policy.shifts([Decision({"urgent": True})])


def test_a_renewed_threshold_has_its_own_shares_and_the_others_keep_theirs(triage_run, policy_file, tmp_path):
    path = tmp_path / "policy.toml"
    path.write_bytes(policy_file.read_bytes())
    triage_run.policy({"team": {"precision": 0.9, "positive": "billing"}}).save(path)
    renewed = {"decided": {"yes": 90, "no": 60}, "unsure": 0, "distinct_rows": 150}
    assert stored_shares(path) == stored_shares(policy_file) | {"team": renewed}


def test_format_1_keeps_its_promises_and_says_that_it_has_no_shares():
    policy = Policy.load(FIRST_FORMAT)
    assert "The precision is at least 0.90" in str(policy)
    with pytest.raises(PolicyError, match="no shares to compare for urgent, team, mood"):
        policy.shifts([])


def test_a_policy_that_is_partly_of_format_1_compares_the_rest(tmp_path, caplog):
    path = tmp_path / "policy.toml"
    contents = {"model": "jev-1.14.0", "mock": True, "state_fields": ("text", "number")}
    path.write_bytes(FIRST_FORMAT.read_bytes())
    Policy(PolicyContents(rules=policy_with(yes(234, 3000))._contents.rules, **contents)).save(path)
    decisions = [Decision({"urgent": True, "team": None, "mood": True})] * 100
    with caplog.at_level(logging.WARNING):
        assert [shift.question for shift in Policy.load(path).shifts(decisions)] == ["urgent"]
    assert "no shares to compare for team, mood" in caplog.text


def test_shares_do_not_outlive_an_edit_by_hand(policy_file, tmp_path):
    path = tmp_path / "policy.toml"
    path.write_text(policy_file.read_text().replace("unsure = 30", "unsure = 3"))
    with pytest.raises(PolicyError, match="edited"):
        Policy.load(path)
    path.write_text(policy_file.read_text().replace("checksum =", "# checksum ="))
    with pytest.raises(PolicyError, match=f"no shares to compare for {', '.join(TARGETS)}"):
        Policy.load(path).shifts([])
