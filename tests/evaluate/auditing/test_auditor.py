"""Which labels an audit asks for, and what it makes of them. The decisions are given, so nothing is sent."""

from dataclasses import replace

import pytest

from typesafe_jev import FirewallError, Policy, PolicyError, ServerError
from typesafe_jev.evaluate import EvaluationError
from typesafe_jev.evaluate.auditing.auditor import Auditor
from typesafe_jev.evaluate.auditing.judged import JudgedRow
from typesafe_jev.evaluate.choosing.search import CANNOT_TELL

NO, YES = 0, 1
# With a target of 0.8, a promise holds after 20 right rows.
PRECISION = {"precision": (0.7, 0.8)}
RECALL = {"recall": (0.3, 0.8)}
ACCURACY = {"accuracy": (0.7, 0.8)}
LAST_IN_ORDER = "text 4623"  # The shuffle puts this after all other rows.
BLOCKED = FirewallError("Blocked.")


def rows_with(*decisions, name="urgent", count=120):
    """Row n gets the decisions in turn."""
    rows = []
    for key in range(count):
        decision = decisions[key % len(decisions)]
        rows.append(JudgedRow(key, f"text {key}", decision if decision is BLOCKED else {name: decision}))
    return rows


def label_all(auditor, label):
    """Give every label that is asked for, and list the rows and the questions in that order."""
    asked = []
    while wanted := auditor.wanted(1):
        ((key, names),) = wanted.items()
        assert names
        for name in names:
            assert (key, name) not in asked
            auditor.add_label(key, name, label(key) if callable(label) else label[name](key))
            asked.append((key, name))
    return asked


def outcome(auditor):
    return [(promise.verdict, promise.right, promise.tried) for promise in auditor.promises()]


@pytest.mark.parametrize(
    ("name", "rule", "decisions", "labels", "asked", "expected"),
    [
        ("urgent", PRECISION, [True, False], [YES, YES], {0}, "holds"),
        ("urgent", PRECISION, [True, False], [NO, NO], {0}, "broken"),
        ("urgent", PRECISION | {"positive": False}, [True, False], [NO, YES], {0}, "holds"),
        ("urgent", PRECISION | {"positive": False}, [True, False], [YES, NO], {0}, "broken"),
        ("urgent", RECALL, [True, False, True], [YES, NO, NO], {0, 1, 2}, "holds"),
        ("urgent", RECALL, [True, False], [NO, YES], {0, 1}, "broken"),
        ("urgent", ACCURACY, [True, False, None], [YES, NO, NO], {0, 1}, "holds"),
        ("urgent", ACCURACY, [False, None], [YES, NO], {0}, "broken"),
        ("team", ACCURACY, ["billing", "post", None], [0, 1, 0], {0, 1}, "holds"),
        ("team", ACCURACY, ["billing", None], [1, 0], {0}, "broken"),
        ("team", PRECISION | {"positive": "billing"}, [True, False], [0, 0], {0}, "holds"),
        ("team", PRECISION | {"positive": "billing"}, [True, False], [1, 0], {0}, "broken"),
        ("mood", PRECISION | {"positive": 1}, [True, True, False], [1, 2, 0], {0, 1}, "holds"),
        ("mood", PRECISION | {"positive": 1}, [True, False], [0, 2], {0}, "broken"),
        ("mood", ACCURACY, [0, 2], [0, 2], {0, 1}, "holds"),
        ("mood", ACCURACY, [1], [2], {0}, "broken"),
    ],
)
def test_each_kind_of_promise(policy_with, name, rule, decisions, labels, asked, expected):
    auditor = Auditor(policy_with(**{name: rule}), rows_with(*decisions, name=name))
    given = label_all(auditor, lambda key: labels[key % len(labels)])
    assert {key % len(labels) for key, _ in given} <= asked
    assert outcome(auditor) == [("holds", 20, 20) if expected == "holds" else ("broken", 0, 3)]
    assert (auditor.verdict, auditor.labels, auditor.failed) == (expected, len(given), {})
    assert auditor.promises()[0].outlook == ""


def test_an_unsure_row_is_neither_an_alarm_nor_a_miss(policy_with):
    auditor = Auditor(policy_with(urgent=PRECISION | RECALL), rows_with(True, None, None, False))
    label_all(auditor, lambda key: [YES, YES, NO, NO][key % 4])
    assert [promise.metric for promise in auditor.promises()] == ["precision", "recall"]
    assert [promise.right == promise.tried for promise in auditor.promises()] == [True, True]
    assert auditor.verdict == "holds"


def test_the_promises_own_confidence_is_used(policy_with):
    auditor = Auditor(policy_with(urgent=PRECISION, confidence=0.99), rows_with(True))
    label_all(auditor, lambda key: YES)
    (promise,) = auditor.promises()
    assert (promise.tried, promise.confidence, promise.target) == (29, 0.99, 0.8)


@pytest.mark.parametrize(("second", "verdict"), [("Post", "holds"), ("billing", "broken"), ("", "open")])
def test_a_pair_of_judges_is_tested_on_every_row(policy_with, second, verdict):
    rows = [replace(row, second_answers={"team": second}) for row in rows_with("billing", None, name="team")]
    auditor = Auditor(policy_with(team=ACCURACY | {"second": True}), rows)
    label_all(auditor, lambda key: key % 2)
    (promise,) = auditor.promises()
    assert (promise.verdict, promise.doubtful) == (verdict, 60 if verdict == "open" else 0)
    assert promise.headline.startswith("team: the combined accuracy 80% ")


def two_questions(policy_with):
    rows = [JudgedRow(key, f"text {key}", {"urgent": key % 3 == 0, "team": "post"}) for key in range(150)]
    return Auditor(policy_with(urgent=PRECISION, team=ACCURACY), rows)


def test_one_row_serves_every_question_that_it_can(policy_with):
    auditor = two_questions(policy_with)
    for key, names in auditor.wanted(40).items():
        assert names == (["urgent", "team"] if key % 3 == 0 else ["team"])
    asked = label_all(auditor, {"urgent": lambda key: YES, "team": lambda key: 1})
    assert auditor.verdict == "holds"
    rows_for = {name: [key for key, asked_name in asked if asked_name == name] for name in ("urgent", "team")}
    assert len(rows_for["urgent"]) == 20
    assert {key for key in rows_for["team"] if key % 3 == 0} <= set(rows_for["urgent"])
    assert len({key for key, _ in asked}) < 40


def test_a_promise_that_stays_open_does_not_hold_up_another(policy_with):
    rows = [JudgedRow(key, f"text {key}", {"urgent": key % 30 == 0, "team": "post"}) for key in range(300)]
    auditor = Auditor(policy_with(team=ACCURACY, urgent=PRECISION), rows)
    assert sum(key % 30 == 0 for key in auditor.wanted(6)) == 3
    for _ in range(8):
        ((key, names),) = auditor.wanted(1).items()
        for name in names:
            auditor.add_label(key, name, NO if name == "urgent" else CANNOT_TELL)
    assert [promise.verdict for promise in auditor.promises()] == ["open", "broken"]
    assert auditor.verdict == "broken"


def test_one_open_promise_withholds_the_verdict_and_the_policy(policy_with):
    auditor = two_questions(policy_with)
    auditor.replace_labels("team", dict.fromkeys(range(200), 1))
    assert (outcome(auditor), auditor.verdict) == ([("open", 0, 0), ("holds", 150, 150)], "open")
    assert set(map(tuple, auditor.wanted(100).values())) == {("urgent",)}
    with pytest.raises(
        EvaluationError, match=r"^A policy .* hold, but urgent: precision 80% is still open\.$"
    ):
        auditor.renewed_policy()


def test_a_missing_label_holds_back_those_after_it(policy_with):
    auditor = Auditor(policy_with(urgent=PRECISION), rows_with(True))
    keys = list(auditor.wanted(30))
    assert len(keys) == 30
    auditor.replace_labels("urgent", dict.fromkeys(keys, YES))
    assert (auditor.verdict, auditor.wanted(5)) == ("holds", {})
    auditor.replace_labels("urgent", dict.fromkeys(keys[:5] + keys[6:], YES))
    assert (outcome(auditor), auditor.labels) == ([("open", 5, 5)], 29)
    first, second = auditor.wanted(2)
    assert (first, second in keys) == (keys[5], False)


def test_the_order_depends_on_the_text_alone(policy_with):
    policy = policy_with(urgent=PRECISION)
    rows = rows_with(True)
    renumbered = [replace(row, key=-row.key) for row in reversed(rows)]
    wanted = list(Auditor(policy, rows).wanted(5))
    assert [-key for key in Auditor(policy, renumbered).wanted(5)] == wanted
    assert wanted == [59, 118, 63, 5, 48]  # A sheet that is half filled in depends on this order.


@pytest.mark.parametrize(
    ("rule", "decision", "tried"),
    [(PRECISION, True, 120), (ACCURACY, True, 120), (RECALL, True, 0), (RECALL, False, 120)],
)
def test_rows_of_which_nobody_can_tell_give_no_verdict(policy_with, rule, decision, tried):
    auditor = Auditor(policy_with(urgent=rule), rows_with(decision))
    label_all(auditor, lambda key: CANNOT_TELL)
    assert outcome(auditor) == [("open", 0, tried)]
    assert "  For lack of a clear label or an answer, 120 could not be counted." in auditor.report()


@pytest.mark.parametrize(
    ("rule", "tried", "doubtful"),
    [(PRECISION, 114, 0), (RECALL, 120, 6), (ACCURACY | {"second": True}, 120, 6)],
)
def test_a_few_refused_rows_count_against_a_rate_that_they_bear_on(policy_with, rule, tried, doubtful):
    auditor = Auditor(policy_with(urgent=rule), rows_with(BLOCKED, *[True] * 19))
    auditor.replace_labels("urgent", dict.fromkeys(range(120), YES))
    assert (outcome(auditor), auditor.promises()[0].doubtful) == ([("holds", 114, tried)], doubtful)
    assert auditor.failed == dict.fromkeys(range(0, 120, 20), BLOCKED)
    assert "The policy could not decide 6 rows." in auditor.report()
    assert auditor.renewed_policy()._contents.rules[0].shares.distinct_rows == 114


@pytest.mark.parametrize(
    ("failures", "cause"),
    [
        (
            [JudgedRow("a", "a", BLOCKED, copies=10), JudgedRow("b", "b", ServerError("Down."))],
            "The policy could not decide 11 of 211 rows, which is too many for a verdict. "
            "The first failed with FirewallError.",
        ),
        (
            [JudgedRow("a", "a", PolicyError("Another model answered."), copies=200)],
            "The policy could not decide 200 of 400 rows, which is too many for a verdict. "
            "The first failed with PolicyError: Another model answered.",
        ),
        (
            [JudgedRow(key, key, ServerError("Down.")) for key in "abcdefghij"],
            "10 rows in one part of the pool had no answer, so the others may not be like your traffic. "
            "Get their answers first.",
        ),
    ],
)
def test_too_many_failures_or_an_outage_allow_no_verdict(policy_with, failures, cause):
    auditor = Auditor(policy_with(urgent=PRECISION), rows_with(True, count=200) + failures)
    auditor.replace_labels("urgent", dict.fromkeys(range(200), YES))
    assert (auditor.verdict, auditor.wanted(1)) == ("open", {})
    assert auditor.report()[2:4] == [cause, "urgent: precision 80% is still open."]
    assert auditor.promises()[0].outlook == ""


@pytest.mark.parametrize(
    ("rule", "decision", "label", "copies", "verdict"),
    [
        (PRECISION, True, YES, 500, "holds"),
        (PRECISION, True, NO, 15, "holds"),
        (PRECISION, True, NO, 16, "broken"),
        (PRECISION, True, CANNOT_TELL, 16, "open"),
        (ACCURACY, False, YES, 16, "broken"),
        (RECALL, False, NO, 500, "holds"),
        (RECALL, False, YES, 10, "holds"),
        (RECALL, False, YES, 30, "broken"),
    ],
)
def test_a_frequent_row_is_labelled_and_counts_in_full(policy_with, rule, decision, label, copies, verdict):
    rows = rows_with(True, None if rule is ACCURACY else False)
    rows.append(JudgedRow("frequent", LAST_IN_ORDER, {"urgent": decision}, copies))
    auditor = Auditor(policy_with(urgent=rule), rows)
    first, *others = auditor.wanted(50)
    labels = {key: NO if key % 2 else YES for key in others}
    auditor.replace_labels("urgent", labels)
    assert (first, auditor.verdict, auditor.wanted(1)) == ("frequent", "open", {"frequent": ["urgent"]})
    assert (
        auditor.promises()[0].outlook == "Some rows have very many copies, and each of those needs a label."
    )
    auditor.add_label("frequent", "urgent", label)
    assert (auditor.verdict, bool(auditor.wanted(1))) == (verdict, verdict == "open")
    outweighed = "But some that go wrong have so many copies that the rate over all rows is under target."
    assert auditor.promises()[0].outlook == ("" if verdict == "holds" else outweighed)


def test_a_frequent_row_breaks_a_promise_only_if_the_others_could_not_make_up_for_it(policy_with):
    rows = [*rows_with(True), JudgedRow("frequent", LAST_IN_ORDER, {"urgent": True}, 28)]
    auditor = Auditor(policy_with(urgent=PRECISION), rows)
    _, first, *others = auditor.wanted(40)
    auditor.replace_labels("urgent", dict.fromkeys(others, YES) | {first: NO, "frequent": NO})
    assert (auditor.verdict, auditor.promises()[0].low >= 0.8) == ("open", True)


def test_every_frequent_row_needs_a_label_to_hold_but_none_to_be_broken(policy_with):
    frequent = [JudgedRow(key, f"{LAST_IN_ORDER}{key}", {"urgent": True}, 50) for key in ("", "b")]
    auditor = Auditor(policy_with(urgent=PRECISION), rows_with(True) + frequent)
    auditor.replace_labels("urgent", dict.fromkeys([*range(120), "b"], YES))
    assert (auditor.verdict, "needs a label" in auditor.promises()[0].outlook) == ("open", True)
    auditor.replace_labels("urgent", dict.fromkeys([*range(120), "b"], NO))
    assert auditor.verdict == "broken"


def test_the_report_says_what_has_been_ruled_out_and_what_is_lacking(policy_with):
    auditor = Auditor(policy_with(urgent=PRECISION | RECALL, mock=False), rows_with(True))
    for key in auditor.wanted(10):
        auditor.add_label(key, "urgent", YES)
    near = "A rate near its target stays open for a long time."
    *lines, shares = auditor.report()
    assert lines == [
        "An audit of 120 rows on jev-1.14.0, with 10 labels so far.",
        "urgent: precision 80% is still open.",
        "  10 of 10 rows went right. The rate is between 64% and 100%.",
        f"  To hold, it needs at least 10 more labels. {near}",
        "urgent: recall 80% is still open.",
        "  10 of 10 positive rows went right. The rate is between 64% and 100%.",
        f"  To hold, it needs at least 10 more positive rows. {near}",
    ]
    assert shares.startswith("The policy has no shares to compare for urgent")


@pytest.mark.parametrize(
    ("accepted", "outlook"),
    [
        (0, "The threshold accepts none of these rows, so they cannot test it. Audit more rows."),
        (19, "To hold, it needs at least 19 more labels, and too few rows are left. Audit more rows."),
        (20, "To hold, it needs at least 19 more labels. A rate near its target stays open for a long time."),
    ],
)
def test_too_few_rows_are_no_pass(policy_with, accepted, outlook):
    auditor = Auditor(policy_with(urgent=PRECISION), rows_with(*[True] * accepted, *[False] * 120))
    auditor.replace_labels("urgent", dict.fromkeys(auditor.wanted(1), YES))
    assert (auditor.verdict, auditor.promises()[0].outlook) == ("open", outlook)


def test_a_renewed_policy_has_the_audits_counts_and_notices_the_next_shift(policy_with, tmp_path):
    rows = [replace(row, copies=2) for row in rows_with(True, False, False)]
    auditor = Auditor(policy_with(urgent=PRECISION), rows)
    auditor.replace_labels("urgent", dict.fromkeys(range(1, 120), YES) | {0: NO})
    auditor.renewed_policy().save(tmp_path / "renewed.toml")
    assert "right = 39\ntried = 40" in (tmp_path / "renewed.toml").read_text()
    renewed = Policy.load(tmp_path / "renewed.toml")
    assert "precision is at least 0.80" in str(renewed)
    assert renewed._contents.rules[0].shares.counts == ((True, 80), (False, 160))

    later = Auditor(renewed, [replace(row, copies=3) for row in rows_with(True)])
    label_all(later, lambda key: NO)
    assert later.report() == [
        "An audit of 120 rows on jev-1.14.0, with 3 labels so far.",
        "The readings are the mock's, so these verdicts mean nothing.",
        "urgent: precision 80% is broken.",
        "  0 of 3 rows went right. The rate is between 0% and 75%.",
        "Shift in urgent: yes for 100.0% of 360 rows, against 33.3% when the policy was made.",
    ]
    assert auditor.promises()[0].headline == "urgent: precision 80% holds"
