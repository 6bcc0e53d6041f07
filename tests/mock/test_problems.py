"""A test or a run that passed by luck fails, and an honest one does not."""

import sys

import pytest
from hypothesis import given, strategies as st

from mockserver.cli import main
from mockserver.rules.spelling import contains_with_typo, is_typo_for

TOOL = """
        import re

        def triage(jev_mock):
            questions = {"urgent": Noul("Does it need a reply today?"), "spam": Noul("Is it spam?")}
            with contextlib.suppress(JevError), JevClient() as jev:
                jev.ask({"ticket": {"body": "I want a refund.", "plan": "premium"}}, questions)
"""
MISSPELT = [
    'when(question="urgnet").answer(0.1)',
    'when(question="Urgent").answer(0.1)',
    'when(question="urgnet").fail("overloaded")',
    'when(text="reply todya").answer(0.1)',
    'when(state="want a refnud").answer(0.1)',
    'when(question="urgent", state="Refund").answer(0.1)',
    'when(state={"ticket.plna": "premium"}).answer(0.1)',
    'when(state={"ticket.plan": "premuim"}).answer(0.1)',
    'when(model="jev-lastest").answer(0.1)',
]
FOR_OTHER_TESTS = [
    'when(question="team").answer("billing")',
    'when(question="scam").answer(0.1)',
    'when(question="urgent", state="is down").answer(0.1)',
    'when(question=re.compile("^late")).answer(0.1)',
    "when(where=lambda asked: False).answer(0.1)",
    'when(question="urgent").fail("overloaded", after=5)',
    'when(type="score").answer(0)',
]


def with_shared_rules(scope, rules):
    mock = "jev_mock" if scope == "function" else f"jev_mock_{scope}"
    return f"""{TOOL}
        @pytest.fixture(scope="{scope}", params={rules!r})
        def shared({mock}, request):
            {mock}.reset()
            eval("{mock}." + request.param)

        def test_it(shared, jev_mock):
            triage(jev_mock)
    """


@pytest.mark.parametrize("scope", ["function", "module"])
def test_a_misspelt_rule_fails_the_test_wherever_it_was_written(run, scope):
    result = run(with_shared_rules(scope, MISSPELT))
    result.assert_outcomes(failed=len(MISSPELT))
    result.stdout.fnmatch_lines(["*when(question='urgnet')*never matched*'urgent' got a seeded reading*"])


@pytest.mark.parametrize("scope", ["function", "module"])
def test_shared_rules_that_a_test_does_not_use_are_no_fault(run, scope):
    run(with_shared_rules(scope, FOR_OTHER_TESTS)).assert_outcomes(passed=len(FOR_OTHER_TESTS))


@pytest.mark.parametrize("sealed", [False, True])
def test_a_rule_in_the_tests_body_is_meant_to_be_used(run, sealed):
    result = run(f"""{TOOL}
        pytestmark = pytest.mark.jev_mock(sealed={sealed})

        def test_fails_renamed(jev_mock):
            jev_mock.when(question="priority").answer(0.1)
            triage(jev_mock)

        def test_fails_for_another_state(jev_mock):
            jev_mock.when(question="spam").answer(0.1)
            jev_mock.when(question="urgent", state="is down").answer(0.1)
            triage(jev_mock)

        def test_fails_despite_a_reset(jev_mock):
            jev_mock.when(question="urgnet").answer(0.1)
            triage(jev_mock)
            jev_mock.reset()

        def test_a_later_stage_was_not_reached(jev_mock):
            jev_mock.when(question="spam").answer(0.9)
            jev_mock.when(question="team").answer("billing")
            triage(jev_mock)

        def test_nothing_was_seeded(jev_mock):
            jev_mock.when(question="priority").answer(0.1)
            jev_mock.when().answer(0.5)
            triage(jev_mock)

        def test_the_rule_came_afterwards(jev_mock):
            jev_mock.when(question="spam").answer(0.9)
            triage(jev_mock)
            jev_mock.when(question="urgent", state="is down").answer(0.1)

        def test_it_expects_the_rule_to_be_unused(jev_mock):
            rule = jev_mock.when(question="priority").answer(0.1)
            triage(jev_mock)
            assert jev_mock.unused_rules == [rule]
    """)
    result.assert_outcomes(passed=4, failed=3)
    assert all("::test_fails" in line for line in result.outlines if line.startswith("FAILED"))


def test_a_swallowed_miss_fails_the_test_unless_it_was_read(run):
    result = run(f"""{TOOL}
        pytestmark = pytest.mark.jev_mock(strict=True)

        def test_fails_with_no_rule(jev_mock):
            triage(jev_mock)

        def test_fails_with_a_rule_that_does_not_fit(jev_mock):
            jev_mock.when().answer("billing")
            triage(jev_mock)

        def test_fails_having_looked_too_early(jev_mock):
            assert not jev_mock.errors
            triage(jev_mock)

        def test_expected(jev_mock):
            triage(jev_mock)
            assert jev_mock.errors
    """)
    result.assert_outcomes(passed=1, failed=3)
    result.stdout.fnmatch_lines(["*jev-mock: No rule answers*", "PASSED *::test_expected"])


def test_a_miss_in_a_wide_fixture_or_a_teardown_is_an_error(run):
    result = run(f"""{TOOL}
        @pytest.fixture(scope="module")
        def wide(jev_mock_module):
            jev_mock_module.configure(strict=True)
            triage(jev_mock_module)

        @pytest.mark.jev_mock(strict=True)
        def test_teardown(jev_mock, request):
            request.addfinalizer(lambda: triage(jev_mock))

        def test_wide(wide):
            pass
    """)
    result.assert_outcomes(passed=2, errors=2)


SWALLOWING = """
import json, os, sys, urllib.request
body = {"model": "jev-latest", "state": "x", "questions": {"urgent": {"type": "noul", "instructions": "?"}}}
calls = [("/v1/systemone", json.dumps(body).encode()), *((path, None) for path in sys.argv[1:])]
for path, data in calls:
    headers = {"authorization": "Bearer k", "content-type": "application/json"}
    try:
        urllib.request.urlopen(urllib.request.Request(os.environ["TYPESAFE_MOCK_URL"] + path, data, headers))
    except OSError:
        pass
"""


@pytest.mark.parametrize(
    ("scenario", "then", "code", "words"),
    [
        ("strict = true", [], 1, "No rule answers"),
        ("strict = true", ["/_mock/requests"], 1, "No rule answers"),
        ("strict = true", ["/_mock/errors"], 0, ""),
        ('[[rule]]\nquestion = "urgnet"\nanswer = 0.1', [], 1, "never matched"),
        ('[[rule]]\nquestion = "team"\nanswer = 0.1', [], 0, "unused"),
    ],
)
def test_a_plain_run_is_judged_as_a_test_is(tmp_path, capfd, scenario, then, code, words):
    (tmp_path / "s.toml").write_text(scenario)
    command = [sys.executable, "-S", "-c", SWALLOWING, *then]
    assert main(["run", "--scenario", str(tmp_path / "s.toml"), "--", *command]) == code
    assert words in capfd.readouterr().err


@pytest.mark.parametrize(
    ("first", "second"),
    [("q1", "q2"), ("option_a", "option_b"), ("late", "date"), ("row_1000", "row_100"), ("safe", "unsafe")],
)
def test_names_that_differ_on_purpose_are_no_slips(first, second):
    assert not is_typo_for(first, second)


@given(st.text("abcdef", min_size=6, max_size=12), st.integers(0, 4))
def test_any_one_slip_in_a_long_word_is_found(word, at):
    dropped = word[:at] + word[at + 1 :]
    wrong = word[:at] + "z" + word[at + 1 :]
    swapped = word[:at] + word[at + 1] + word[at] + word[at + 2 :]
    for slip in (dropped, wrong, swapped):
        assert is_typo_for(f"is_{slip}", f"is_{word}")
        assert contains_with_typo(f"the {slip}", f"Of the {word}, more later.")
        assert contains_with_typo(slip, f"Of the {word}, more later.")
    assert not is_typo_for(f"zz{word}", word)
