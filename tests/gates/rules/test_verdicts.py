"""From readings to verdicts and reports."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings, strategies as st

from tests.support import DATA, new_file
from typesafe_jev.gates.rules import policy
from typesafe_jev.gates.rules.patterns import PATTERNS
from typesafe_jev.gates.rules.policy import LineThresholds

LIMITS = LineThresholds()
HANDLER = new_file("a.py", ["try:", "    int(text)", "except Exception:", "    pass"])
CLEAN = new_file("b.py", ["size = 1"])


def test_every_pattern_describes_its_outcomes():
    assert (len(PATTERNS), sum(len(one.levels or ()) == 5 for one in PATTERNS.values())) == (19, 2)
    assert all(one.levels or (one.whole_yes and one.whole_no) for one in PATTERNS.values())


@pytest.mark.parametrize(
    ("value", "strongest", "standing"),
    [
        (0.85, 0.85, "found"),
        (0.84, 0.84, "close call"),
        (0.70, 0.85, "evidence"),
        (0.69, 0.85, "close call"),
        (0.60, 0.6, "close call"),
        (0.59, 0.99, "clear"),
    ],
)
def test_standing(value, strongest, standing):
    assert policy.standing(value, strongest, LIMITS) == standing


def test_gaps_and_excuses():
    cases = [(0.85, []), (0.84, []), (0.85, [0.84]), (0.85, [0.85])]
    assert [policy.is_gap(*case, LIMITS) for case in cases] == [True, False, True, False]
    assert [policy.line_value(0.9, q) for q in (None, 0.05, 0.15, 0.16)] == [0.9, 0.9, 0.85, 0.84]


@pytest.mark.parametrize(
    ("seen", "verdict", "code", "annotation"),
    [
        ("^$", "MERGE READY", 0, "::notice title=Not looked at"),
        ("impossible_guard:line", "POLISH THEN MERGE", 0, "::warning file=a.py,line=3,"),
        ("swallowed_error:line", "NEEDS REWORK", 1, "::error file=a.py,line=3,"),
        ("leftover:whole", "POLISH THEN MERGE", 0, "::warning file=a.py,title="),
        ("swallowed_error:(line|whole)", "NEEDS REWORK", 1, "::error file=a.py,line=3,"),
        ("swallowed_error:line|dead_config:whole", "NEEDS A HUMAN", 3, "::error file=a.py,"),
    ],
)
def test_a_file_has_its_worst_findings_verdict(slopcheck, sees, seen, verdict, code, annotation):
    sees(seen)
    done = slopcheck("--json", patch=HANDLER)
    assert (done.json["files"], done.json["verdict"], done.code) == ({"a.py": verdict}, verdict, code)
    annotated = slopcheck("--format", "github", patch=HANDLER)
    assert (annotated.out.startswith(annotation), annotated.code) == (True, code)


def test_a_gap_leaves_other_files_alone(slopcheck, jev_mock):
    jev_mock.when(question="dead_config:whole", state="a.py").answer(0.9)
    jev_mock.when().answer(0)
    files = slopcheck("--json", patch=HANDLER + CLEAN).json["files"]
    assert files == {"a.py": "NEEDS A HUMAN", "b.py": "MERGE READY"}


def test_both_reports_say_what_was_found_and_how_to_fix_it(slopcheck, sees):
    sees("swallowed_error:line")
    Path("jev.toml").write_text('[slopcheck]\noff = ["ceremony"]\nfound = 0.9\n')
    pattern, text = PATTERNS["swallowed_error"], slopcheck(patch=HANDLER).out
    assert text.splitlines()[:6] == [
        "a.py: NEEDS REWORK",
        "  Swallowed error (blocking, found)",
        f"    {pattern.meaning}",
        "    a.py:3  0.95  except Exception:",
        f"    Fix: {pattern.fix}",
        "    Whole diff 0.02, strongest line 0.95, threshold 0.90 [swallowed_error]",
    ]
    assert "dead_config=0.02/-" in text
    assert "impossible_guard=0.02/0.02" in text
    assert "Not asked: scope_creep (no --goal)\nNot asked: ceremony (off)" in text
    assert "impossible_guard" not in slopcheck("--brief", patch=HANDLER).out

    report = slopcheck("--json", patch=HANDLER).json
    (found,) = report["findings"]
    assert (found["fix"], found["meaning"], found["threshold"]) == (pattern.fix, pattern.meaning, 0.9)
    assert [(one["path"], one["line"]) for one in found["lines"]] == [("a.py", 3)]
    assert report["other_patterns"]["a.py"]["dead_config"] == {"whole": 0.02, "strongest": None}
    assert report["not_asked"] == {"scope_creep": "no --goal", "ceremony": "off"}
    assert "ceremony" not in {one["pattern"] for one in report["whole"]}


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ('off = ["cermony"]', "no pattern 'cermony'"),
        (f"off = {json.dumps(list(PATTERNS))}", "nothing to ask"),
    ],
)
def test_a_mistaken_setting_costs_nothing(slopcheck, jev_mock, setting, cause):
    Path("pyproject.toml").write_text(f"[tool.jev.slopcheck]\n{setting}\n")
    done = slopcheck(patch=HANDLER)
    assert (done.code, cause in done.err, jev_mock.request_count) == (2, True, 0)


def test_what_was_not_judged_goes_to_a_person(slopcheck, jev_mock):
    assert slopcheck("--json", patch="").json["verdict"] == "NO CHANGES"
    jev_mock.when(state="a.py").fail("firewall")
    jev_mock.when().answer(0)
    done = slopcheck(patch=HANDLER + CLEAN)
    assert (done.code, "Not judged: a.py" in done.out, "b.py: MERGE READY" in done.out) == (3, True, True)
    assert slopcheck("--format", "github", patch=HANDLER).out.startswith("::error file=a.py,title=Not judged")


def test_a_spent_budget_is_reported_as_not_judged(slopcheck, sees):
    sees()
    done = slopcheck("--json", "--budget", "0.00000001", patch=HANDLER)
    assert (done.code, [one["path"] for one in done.json["unjudged"]]) == (3, ["a.py"])


@pytest.mark.parametrize(
    ("piece", "count", "cause"),
    [("x", 2**22, "over 4 MiB"), (".b()", 2000, "levels deep"), (";b()", 30_000, "single line")],
)
def test_a_file_too_large_to_look_through_is_not_judged(slopcheck, jev_mock, piece, count, cause):
    patch = new_file("a.js", ["a" + piece * count])
    done = slopcheck(patch=patch)
    assert (done.code, cause in done.out, jev_mock.request_count) == (3, True, 0)
    assert cause in slopcheck("--dry-run", patch=patch).err


def test_skipping_every_file_passes_only_when_allowed(slopcheck):
    arguments = DATA / "diffs" / "binary.diff", "--exclude", "*.txt"
    done = slopcheck(*arguments, "--format", "sarif")
    assert (done.code, {one["ruleId"] for one in done.json["runs"][0]["results"]}) == (3, {"not_judged"})
    Path("jev.toml").write_text("[slopcheck]\nallow_all_skipped = true\n")
    assert slopcheck(*arguments).code == 0


def test_a_dry_run_states_the_real_cost_and_scope_needs_a_goal(slopcheck, jev_mock):
    planned = slopcheck("--dry-run", "--json", patch=HANDLER + CLEAN).json
    assert not jev_mock.requests
    usage = slopcheck("--json", patch=HANDLER + CLEAN).json["usage"]
    assert (usage["requests"], usage["input_tokens"]) == (planned["requests"], planned["tokens"])
    slopcheck("--goal", "Fix it", patch=HANDLER)
    assert ["scope_creep:whole" in one.questions for one in jev_mock.requests] == [False, False, True]
    assert list(jev_mock.requests[-1].state) == ["goal", "diff"]


@pytest.mark.parametrize("name", sorted(path.name for path in (DATA / "diffs").glob("*.[dp]*")))
def test_any_diff_is_planned_or_refused_in_one_line(slopcheck, name):
    done = slopcheck(DATA / "diffs" / name, "--dry-run")
    said = [line for line in (done.out + done.err).splitlines() if not line.startswith("Would not be judged")]
    assert (done.code, len(said)) in {(0, 1), (2, 1)}
    assert done.code == 2 or not name.startswith("bad_")


@pytest.mark.parametrize(
    ("setting", "code"), [("found = 0.95", 1), ("found = 0.96", 0), ('level = "warn"', 0)]
)
def test_a_pattern_takes_its_own_threshold_and_level(slopcheck, sees, setting, code):
    sees("swallowed_error")
    Path("jev.toml").write_text(f"[slopcheck.patterns.swallowed_error]\n{setting}\n")
    assert slopcheck(patch=HANDLER).code == code


READINGS = st.sampled_from([0.05, 0.62, 0.75, 0.86, 0.97])


@settings(max_examples=40, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
@given(
    pairs=st.lists(st.tuples(READINGS, READINGS), min_size=3, max_size=3),
    waived=st.sampled_from([None, "on its line", "in the baseline"]),
    own=st.sampled_from(["", "found = 0.7", "found = 0.9"]),
)
@example(pairs=[(0.97, 0.97), (0.05, 0.62), (0.05, 0.05)], waived=None, own="")
@example(pairs=[(0.97, 0.97), (0.75, 0.86), (0.05, 0.05)], waived="on its line", own="")
@example(pairs=[(0.97, 0.97), (0.75, 0.86), (0.05, 0.05)], waived="in the baseline", own="")
def test_raising_a_reading_never_turns_a_failure_into_a_pass(slopcheck, jev_mock, pairs, waived, own):
    comment = "  # jev slopcheck: ignore[swallowed_error] Agreed" * (waived == "on its line")
    patch = new_file("a.py", ["try: a()", f"except OSError: pass{comment}", "except KeyError: pass"])

    def run(readings, *flags):
        jev_mock.reset()
        for question, reading in zip([":whole", ":line.*OSError", ":line.*KeyError"], readings, strict=True):
            jev_mock.when(question=re.compile(f"swallowed_error{question}")).answer(reading)
        jev_mock.when().answer(0)
        return slopcheck("--json", *flags, patch=patch).code

    Path("jev.toml").write_text(f"[slopcheck.patterns.swallowed_error]\n{own}")
    Path("jev-baseline.json").unlink(missing_ok=True)
    if waived == "in the baseline":
        run([0, 1, 0], "--update-baseline", "Agreed")
    assert run(map(min, pairs)) == 0 or run(map(max, pairs)) != 0
