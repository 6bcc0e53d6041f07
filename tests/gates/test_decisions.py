"""From readings to each gate's verdict, without a diff or a client."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from typesafe_jev.cli.gates.run import EXIT_CODES
from typesafe_jev.gates.findings import Missed
from typesafe_jev.gates.review import policy as review
from typesafe_jev.gates.review.policy import CheckThresholds
from typesafe_jev.gates.rules import policy as check
from typesafe_jev.gates.rules.policy import CheckSettings, LineThresholds, Verdict
from typesafe_jev.gates.rules.readings import Reading, WholeReading
from typesafe_jev.gates.rules.review import Group, Summary, file_verdicts, grouped
from typesafe_jev.gates.triage import policy as triage
from typesafe_jev.gates.triage.policy import Readings, TriageThresholds

# Settings


@pytest.mark.parametrize(
    ("kind", "keys", "lowest", "highest"),
    [
        (LineThresholds, ["close_call", "evidence", "found", "coverage_gap"], 0, 1),
        (LineThresholds, ["score_level"], 1, 4),
        (CheckThresholds, ["min_coverage", "max_contradiction", "max_weakest"], 0, 1),
        (CheckThresholds, ["min_thorough"], 0, 3),
        (TriageThresholds, ["drop_under", "escalate_under", "note_under", "older_under"], 0, 1),
        (TriageThresholds, ["duplicate_from"], 0.01, 1),
    ],
)
def test_a_threshold_may_be_anywhere_on_its_scale_and_nowhere_else(kind, keys, lowest, highest):
    step = 1 if keys == ["score_level"] else 0.01
    for allowed, refused in (lowest, lowest - step), (highest, highest + step):
        assert set(kind(**dict.fromkeys(keys, allowed)).model_dump(include=set(keys)).values()) == {allowed}
        with pytest.raises(ValidationError) as caught:
            kind(**dict.fromkeys(keys, refused))
        assert {error["loc"][0] for error in caught.value.errors()} == set(keys)


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        (LineThresholds, {"close_call": 0.71}, "close_call, evidence and found must rise"),
        (LineThresholds, {"found": 0.69}, "close_call, evidence and found must rise"),
        (TriageThresholds, {"drop_under": 0.71}, "drop_under must not be over"),
    ],
)
def test_thresholds_that_are_out_of_order_are_refused(kind, keys, cause):
    with pytest.raises(ValidationError, match=f"error, {cause}"):
        kind(**keys)


def test_a_table_gives_its_own_thresholds_and_the_defaults_for_the_rest():
    settings = CheckSettings(found=0.9, off=["todo"])
    expected = LineThresholds(found=0.9, evidence=0.7, close_call=0.6, coverage_gap=0.85, score_level=3)
    assert (settings.thresholds, settings.all_rules(), settings.allow_all_skipped) == (expected, {}, False)


# jev check and jev slopcheck

LIMITS = LineThresholds(coverage_gap=0.9)
PATTERNS = CheckSettings(
    rules={
        "style": {"ask": "Is it untidy?", "level": "warn"},
        "secret": {"ask": "Is it a key?", "level": "block", "fix": "Revoke it."},
        "todo": {"ask": "Is it unfinished?", "level": "block"},
    }
).all_rules()
WAIVER = SimpleNamespace(reason="A fixture.")


@pytest.mark.parametrize(
    ("value", "strongest", "standing"),
    [
        (0.85, 0.85, "found"),
        (0.84, 0.84, "close call"),
        (0.7, 0.85, "evidence"),
        (0.69, 1, "close call"),
        (0.6, 0.6, "close call"),
        (0.59, 1, "clear"),
    ],
)
def test_a_line_is_evidence_only_beside_one_that_was_found(value, strongest, standing):
    assert check.standing(value, strongest, LIMITS) == standing


@pytest.mark.parametrize(("excuse", "value"), [(None, 0.95), (0.01, 0.95), (0.07, 0.93), (1, 0)])
def test_an_excuse_can_only_lower_a_line(excuse, value):
    assert check.line_value(0.95, excuse) == value


@pytest.mark.parametrize(
    ("whole", "lines", "gap"),
    [(0.9, [], True), (0.89, [], False), (1, [0.1, 0.84], True), (1, [0.1, 0.85], False)],
)
def test_only_a_line_that_was_found_accounts_for_a_high_reading_of_the_whole(whole, lines, gap):
    assert check.is_gap(whole, lines, LIMITS) is gap


def test_the_verdicts_from_best_to_worst_and_their_exit_codes():
    codes = {"NO CHANGES": 0, "MERGE READY": 0, "POLISH THEN MERGE": 0, "NEEDS REWORK": 1, "NEEDS A HUMAN": 3}
    verdicts = list(map(Verdict, codes))
    assert {verdict: EXIT_CODES[verdict.decision] for verdict in verdicts} == codes
    assert [check.worst(verdicts[:count]) for count in range(6)] == [Verdict.NO_CHANGES, *verdicts]


def line(value, pattern="secret", number=1, waiver=None):
    return Reading(pattern, "a.py", number, False, "", value, "", check.standing(value, 0, LIMITS), waiver)


def whole(value, pattern="secret", waiver=None):
    return WholeReading(pattern, value, "", ["a.py"], check.is_gap(value, [], LIMITS), waiver)


def report_on(*readings):
    """The groups of a.py, and its other patterns."""
    limits = {("a.py", pattern.title): LIMITS for pattern in PATTERNS.values()}
    groups, others = grouped(
        SimpleNamespace(rules={"a.py": PATTERNS, "clean.py": PATTERNS}),
        [one for one in readings if isinstance(one, Reading)],
        [one for one in readings if isinstance(one, WholeReading)],
        SimpleNamespace(thresholds=lambda path, pattern: limits[path, pattern.title]),
    )
    return groups, others["a.py"]


@pytest.mark.parametrize(
    ("readings", "status", "threshold", "verdict"),
    [
        ([line(0.1), line(0.6)], "close call", 0.85, Verdict.READY),
        ([line(0.1), line(0.9, waiver=WAIVER)], "waived", 0.85, Verdict.READY),
        ([whole(0.1), whole(0.9, waiver=WAIVER)], "waived", 0.85, Verdict.READY),
        ([line(0.9, waiver=WAIVER), line(0.9)], "found", 0.85, Verdict.REWORK),
        ([line(0.9, waiver=WAIVER), whole(0.1), whole(0.9)], "coverage gap", 0.9, Verdict.HUMAN),
        ([line(0.9), whole(0.9, waiver=WAIVER)], "found", 0.85, Verdict.REWORK),
        ([line(0.9), whole(0.1), whole(0.9)], "found", 0.85, Verdict.HUMAN),
        ([line(0.9, "style")], "found", 0.85, Verdict.POLISH),
        ([whole(0.9, "style")], "coverage gap", 0.9, Verdict.POLISH),
    ],
)
def test_what_a_patterns_readings_make_of_its_file(readings, status, threshold, verdict):
    (group,), _ = report_on(*readings)
    assert (group.status, group.threshold) == (status, threshold)
    assert file_verdicts(["a.py", "b.py"], [group], []) == {"a.py": verdict, "b.py": Verdict.READY}


def test_a_group_has_its_rule_its_highest_readings_and_the_lines_that_are_not_clear_in_order():
    late, first, unnumbered = line(0.9, number=9), line(0.6), line(0.7, number=None)
    (group,), _ = report_on(late, line(0.1), first, unnumbered, whole(0.2), whole(0.5))
    assert group == Group(
        whole=0.5,
        strongest=0.9,
        path="a.py",
        pattern="secret",
        title="secret",
        meaning='Jev answers yes to "Is it a key?"',
        fix="Revoke it.",
        blocking=True,
        status="found",
        gap=False,
        threshold=0.85,
        lines=[unnumbered, first, late],
    )


def test_a_pattern_that_is_clear_keeps_only_its_readings_and_one_that_was_not_asked_is_left_out():
    others = {"secret": Summary(whole=None, strongest=0.2), "todo": Summary(whole=0.3, strongest=None)}
    assert report_on(line(0.2), whole(0.3, "todo")) == ([], others)


@pytest.mark.parametrize("harmless", [line(0.6), line(0.9, waiver=WAIVER)])
def test_the_worst_group_comes_first_and_gives_the_verdict(harmless):
    groups, _ = report_on(line(0.9, "style"), harmless, line(0.9, "todo"))
    assert [group.pattern for group in groups] == ["todo", "style", "secret"]
    assert file_verdicts(["a.py"], groups, []) == {"a.py": Verdict.REWORK}


def test_a_file_that_was_not_wholly_judged_needs_a_human():
    assert file_verdicts(["a.py"], [], [Missed("a.py", "Down.")]) == {"a.py": Verdict.HUMAN}


# jev review


@pytest.mark.parametrize(
    ("name", "threshold", "worse", "noise"),
    [
        ("Refunds twice", 0.6, -1, 0.08),
        ("contradiction", 0.4, 1, 0.08),
        ("thoroughness", 2, -1, 0.15),
        ("weakest_area", 0.8, 1, 0.08),
    ],
)
def test_a_check_is_flagged_past_its_threshold_and_says_when_noise_could_turn_it(
    name, threshold, worse, noise
):
    for past, status, within_noise in [
        (-noise - 0.01, "ok", False),
        (0, "ok", True),
        (noise, "FLAGGED", True),
        (noise + 0.01, "FLAGGED", False),
    ]:
        reading = threshold + worse * past
        found = review.check(name, reading, None, CheckThresholds())
        assert found == review.Check(name, reading, status, within_noise, None, threshold)
        assert found.fired is (status == "FLAGGED")


@pytest.mark.parametrize(("reading", "status"), [(0.59, "accepted"), (0.6, "stale acceptance")])
def test_an_acceptance_goes_stale_once_its_check_passes(reading, status):
    found = review.check("Refunds twice", reading, "Tested by hand.", CheckThresholds())
    assert found == review.Check("Refunds twice", reading, status, True, "Tested by hand.", 0.6)
    assert found.fired is (status == "accepted")


# jev triage

BARELY_SOUND = Readings(grounding=0.7, claim=0.7, failure=0.7, novelty=0.4, worth=0.55, severity=0)


@pytest.mark.parametrize(
    ("changes", "verdict", "reason"),
    [
        ({}, "COMMENT", "worth 0.55"),
        ({"failure": None, "duplicate": 0.69}, "COMMENT", "worth 0.55"),
        ({"worth": 0.54}, "NOTE", "worth 0.54 is under 0.55"),
        ({"failure": 0.69, "worth": 0}, "ESCALATE", "failure 0.69 is under 0.70"),
        ({"duplicate": 0.7, "failure": 0}, "DUPLICATE", "a known issue matches at 0.70"),
        ({"claim": 0.35, "duplicate": 1}, "ESCALATE", "claim 0.35 is under 0.70"),
        ({"grounding": 0.34, "claim": 0.5}, "DROP", "grounding 0.34 is under 0.35"),
    ],
)
def test_a_finding_must_be_true_then_new_then_able_to_fail_then_worth_saying(changes, verdict, reason):
    decided = triage.decide(replace(BARELY_SOUND, **changes), TriageThresholds(), asserts_failure=True)
    assert decided == (verdict, reason)
    assert decided[0].survives is (verdict in ("COMMENT", "NOTE", "ESCALATE"))


def test_a_finding_that_asserts_no_failure_is_not_dropped_for_the_lack_of_one():
    decided = triage.decide(replace(BARELY_SOUND, failure=0), TriageThresholds(), asserts_failure=False)
    assert decided == ("COMMENT", "worth 0.55")


@pytest.mark.parametrize(("novelty", "older"), [(0.4, False), (0.39, True)])
def test_a_fault_may_be_older_than_the_change(novelty, older):
    assert triage.possibly_older(replace(BARELY_SOUND, novelty=novelty), TriageThresholds()) is older
