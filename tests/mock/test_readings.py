import statistics

import pytest

from mockserver import MockJev
from tests.support import ONE
from typesafe_jev import Choice, Noul, Score, count_text


def test_an_answer_depends_on_seed_state_and_question_alone():
    def read(seed=0, state="x", questions=None, key="q", **options):
        question = {key: Choice("Which?", list("abcdefgh"))}
        return MockJev(seed).client().ask(state, questions or question, **options).answers[key]

    base = read()
    assert read(key="renamed") == read(model="jev-1.13.0") == base
    assert read(questions={"before": Noul("?"), "q": Choice("Which?", list("abcdefgh"))}) == base
    assert base not in (
        read(seed=1),
        read(state="y"),
        read(questions={"q": Choice("Which?", list("hgfedcba"))}),
    )
    assert read(state={"a": 1, "b": 2}) != read(state={"b": 2, "a": 1})


def test_answers_reach_both_sides_of_any_threshold(jev_mock_client):
    nouls = [
        one.noul for one in jev_mock_client.ask("x", {n: Noul(str(n)) for n in range(300)}).answers.values()
    ]
    assert {int(p * 10) for p in nouls} == set(range(10))
    scores = jev_mock_client.ask("x", {n: Score(str(n), list("abcde")) for n in range(300)}).answers.values()
    assert {one.level for one in scores} == set(range(5))
    assert min(one.confidence for one in scores) < 0.2 < 0.9 < max(one.confidence for one in scores)


@pytest.mark.parametrize("count", [1, 2, 3, 10, 255])
def test_formulas_and_rounding(jev_mock_client, count):
    options = list(map(str, range(count)))
    for answer in jev_mock_client.ask("x", {n: Choice(str(n), options) for n in range(25)}).answers.values():
        shares = list(answer.probabilities.values())
        assert all(round(p, 2) == p for p in shares)
        assert round(sum(shares), 2) in ((1,) if count <= 2 else (0.99, 1))
        assert answer.margin >= 0
        expected = 1 if count == 1 else (max(shares) - 1 / count) / (1 - 1 / count)
        assert answer.confidence == pytest.approx(expected, abs=0.02)


def test_a_score_on_the_wire_with_exact_usage(jev_mock, jev_mock_client):
    jev_mock.when(type="score").answer([0.1, 0.6, 0.2, 0.1])
    jev_mock.when(type="choice").answer("a")
    jev_mock_client.ask("x", {"c": Choice("?", ["a", "b"]), "s": Score("?", ["a", {"b": 1}, "c", "d"])})
    response = jev_mock.requests[0].response
    assert list(response["answers"]["s"].items()) == [
        ("type", "score"),
        ("score", 1.3),
        ("confidence", 0.5),
        ("legend", {"0": "a", "1": {"b": 1}, "2": "c", "3": "d"}),
        ("probabilities", {"0": 0.1, "1": 0.6, "2": 0.2, "3": 0.1}),
    ]
    assert response["usage"]["output_tokens"] == 4 + (count_text("c") + 11 + 1 + 7 + 7 + 1) + (
        count_text("s") + 12
    )


def test_drift_is_widest_in_the_middle_and_reproducible():
    def repeats(p, states=("x",)):
        mock = MockJev(drift=0.05)
        mock.when().answer(p)
        client = mock.client()
        return [[client.ask(state, ONE).answers["q"].noul for state in states][-1] for _ in range(150)]

    assert statistics.stdev(repeats(0.5)) == pytest.approx(0.05, rel=0.2)
    assert 0 < statistics.stdev(repeats(0.95)) < 0.015
    assert repeats(0.5) == repeats(0.5, states=("other", "x"))
