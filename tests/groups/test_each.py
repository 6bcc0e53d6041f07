import copy
import math
import pickle
import subprocess
import sys
from itertools import count
from typing import Literal
from uuid import UUID

import pandas
import pytest

from mockserver import MockJev
from tests.support import png
from tests.triage import Size, Team
from typesafe_jev import (
    Each,
    Image,
    IncompleteError,
    InvalidRequestError,
    Limits,
    NotJudgedError,
    Noul,
    QuestionSet,
    Records,
    Text,
    TooLargeError,
    count_tokens,
    plan,
)


class Tagged(QuestionSet):
    urgent = Noul("Urgent?")
    teams = Each("Is it for this team?", {Team.BILLING: "Charges", Team.PLATFORM: None})


def mock_reading(**by_question):
    mock = MockJev()
    for name, reading in by_question.items():
        mock.when(question=f"q.{name}").answer(reading)
    return mock


def answer_to(**readings):
    return mock_reading(**readings).client().ask("x", {"q": Each("?", list(readings))}).answers["q"]


def test_each_option_is_a_noul_of_its_own(connect):
    mock = MockJev()
    mock.when(question="teams.billing").answer(0.9)
    mock.when().answer(0.1)
    response = connect(mock).ask("x", Tagged)
    # Caches, recordings and policies hold these names and this wording.
    assert mock.requests[0].questions == {
        "urgent": {"type": "noul", "instructions": "Urgent?"},
        "teams.billing": {"type": "noul", "instructions": "Is it for this team?\n\nbilling: Charges"},
        "teams.platform": {"type": "noul", "instructions": "Is it for this team?\n\nplatform"},
    }
    assert response.answers.teams[Team.BILLING].noul == 0.9
    assert response.answers.teams.above(0.8)[0] is Team.BILLING
    assert response.row() == {"urgent": 0.1, "teams.billing": 0.9, "teams.platform": 0.1}
    assert list(response.nouls) == list(response.row())
    assert count_tokens("x", Tagged).total == response.usage.input_tokens


@pytest.mark.parametrize(
    ("question", "options", "names"),
    [
        (Each("?", Size), [Size.SMALL, Size.LARGE], ["SMALL", "LARGE"]),
        (Each[Literal["a", "b"]]("?"), ["a", "b"], ["a", "b"]),
        (Each("?", {7: "seven", ("a", 2): None}), [7, ("a", 2)], ["7", "a:2"]),
        (Each("?", [UUID(int=1)]), [UUID(int=1)], [str(UUID(int=1))]),
        (Each("?", pandas.DataFrame({"id": [4, 5], "text": ["a", None]})), [4, 5], ["4", "5"]),
        (Each("?", ["x" * 101]), ["x" * 101], ["x" * 60 + "~c675a2e604b0cd12"]),
        ({"type": "each", "instructions": "?", "criteria": ["a"]}, ["a"], ["a"]),
    ],
)
def test_options_come_back_as_they_were_given(question, options, names):
    response = MockJev().client().ask("x", {"q": question})
    assert list(response.answers["q"]) == options
    assert list(response.row()) == [f"q.{name}" for name in names]


def test_an_option_may_be_any_content():
    mock, question = MockJev(), Each("Does it match?", {"a": {"title": "T"}, "b": Image(png())})
    mock.client().ask("x", {"q": question})
    assert mock.requests[0].questions["q.a"]["instructions"] == ["Does it match?", {"a": {"title": "T"}}]
    assert mock.requests[0].questions["q.b"]["instructions"][1]["b"].startswith("<image:")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Each("?"), "needs its options"),
        (lambda: Each("?", count()), "up to 1,000,000 options"),
        (lambda: Each(" ", ["a"]), "nothing to ask"),
        (lambda: Each("?", ["a", "a"]), "same name"),
        (lambda: Each("?", [1, "1"]), "same name"),
        (lambda: Each("?", {"a"}), "an Enum, a list or a mapping"),
        (lambda: Each("?", [{"text": "a"}]), "Give a mapping"),
        (lambda: Each("?", [object()]), "not object"),
        (lambda: plan("x", {"q": Each("?", ["a"]), "q.a": Noul("?")}), "both be named 'q.a'"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(InvalidRequestError, match=message):
        make()


def test_above_and_top_put_the_likeliest_first():
    answer = answer_to(a=0.5, b=0.9, c=0.7)
    assert answer.above(0.5) == answer.top(2) == ["b", "c"]
    assert answer.top(9) == ["b", "c", "a"]
    for wrong in (lambda: answer.above(80), lambda: answer.top(0)):
        with pytest.raises(ValueError, match="needs"):
            wrong()
    with pytest.raises(TypeError, match="above"):
        bool(answer)
    with pytest.raises(KeyError):
        answer["d"]


def test_top_shows_a_tie_at_its_cut_and_no_other():
    answer = answer_to(a=0.9, b=0.99, c=0.9, d=0.9, e=0.1)
    assert (answer.top(2), answer.top(2).tied) == (["b", "a"], ["a", "c", "d"])
    assert "tie of 3" in str(answer.top(2))
    assert answer.top(1).tied == answer.top(4).tied == answer.top(5).tied == []


def test_a_split_spreads_the_options_over_few_requests(connect):
    mock = MockJev()
    mock.when(question="hits.1234").answer(0.99)
    mock.when().answer(0.02)
    passages = {n: f"Passage {n}. " + "Some words of no interest. " * (n % 20) for n in range(2000)}
    found = connect(mock).ask_split("query", {"hits": Each("Does it answer?", passages)})
    assert (found.answers["hits"].top(1), len(found.answers["hits"])) == ([1234], 2000)
    assert mock.request_count == math.ceil(found.usage.input_tokens / Limits().total) > 1


def test_an_option_too_long_for_any_request_is_named_before_one_is_sent():
    mock = MockJev()
    with pytest.raises(TooLargeError, match=r"hits\.b"):
        mock.client().ask_split("query", {"hits": Each("?", {"a": "short", "b": "word " * 40_000})})
    assert mock.request_count == 0


def test_an_option_that_was_not_judged_is_not_ranked(connect):
    mock = MockJev()
    mock.when(question="q.b").fail("firewall")
    jev, questions = connect(mock, limits=Limits(questions=1)), {"q": Each("?", ["a", "b", "c"])}
    with pytest.raises(IncompleteError):
        jev.ask_split("x", questions)
    answer = jev.ask_split("x", questions, allow_partial=True).answers["q"]
    assert (sorted(answer.top(3)), answer.unjudged, "b" in answer) == (["a", "c"], ("b",), False)
    with pytest.raises(NotJudgedError, match="'b'"):
        answer["b"]


def test_a_group_with_no_answer_cannot_be_read_as_no_tags():
    with pytest.raises(NotJudgedError, match="teams"):
        MockJev().client().ask_split(Text(""), Tagged).answers.teams.above(0.5)


@pytest.mark.parametrize(
    ("merge", "readings"),
    [
        (None, [0.9, 0.9]),
        ({"teams": "min"}, [0.1, 0.1]),
        ({"teams.billing": "max", "teams": "min"}, [0.9, 0.1]),
    ],
)
def test_parts_merge_by_option(merge, readings):
    mock = MockJev()
    mock.when(state="refund").answer(0.9)
    mock.when().answer(0.1)
    text = Text("Some words.\n\n" * 200 + "A refund.")
    result = mock.client(limits=Limits(longest=300)).ask_split(text, Tagged, merge=merge)
    assert list(result.answers.teams.probabilities.values()) == readings
    assert result.parts[-1].answers.teams.above(0.5) == list(Team)


def test_each_part_may_have_options_of_its_own():
    jev = MockJev().client(limits=Limits(longest=200))
    rows = Records([f"Row number {n} of the table" for n in range(60)])
    result = jev.ask_split(rows, lambda part: {"odd": Each("Is this row odd?", part.indexes)})
    assert len(result.parts) > 1
    assert (list(result.answers["odd"]), result.answers["odd"].unjudged) == (list(range(60)), ())


def test_batches_repeats_and_the_cache(connect, tmp_path):
    mock = MockJev()
    jev = connect(mock, cache=tmp_path / "cache.sqlite")
    first, again = jev.ask_many(["a"], Tagged)[0], jev.ask("a", Tagged)
    assert (again.cached, again.answers, mock.request_count) == (True, first.answers, 1)
    mock.when(question="teams.billing").answer(0.2, 0.4)
    repeated = jev.ask_repeated("a", Tagged, times=2)
    assert repeated.answers.teams[Team.BILLING].noul == 0.3
    assert repeated.spread["teams.billing"] > 0


def test_a_mapping_that_is_changed_between_calls_is_encoded_again():
    jev, questions = MockJev().client(), {("a", 1): Each("?", ["x"])}
    assert list(jev.ask("s", questions).row()) == ["a:1:x"]
    questions["a", 1] = Each("?", ["y"])
    assert list(jev.ask("s", questions).answers["a", 1]) == ["y"]


def test_pickles_and_copies():
    response = MockJev().client().ask("x", Tagged)
    for value in (Tagged.teams, response, response.answers.teams):
        assert pickle.loads(pickle.dumps(value)) == copy.deepcopy(value) == value
    assert hash(pickle.loads(pickle.dumps(response.answers))) == hash(response.answers)


def test_a_plain_ask_loads_no_group():
    program = """
import sys, httpx
from typesafe_jev import JevClient, Noul, QuestionSet
class Plain(QuestionSet):
    q = Noul("?")
reply = lambda _: httpx.Response(200, json={"answers": {"q": {"type": "noul", "noul": 0.5}}})
jev = JevClient(api_key="k", base_url="http://127.0.0.1", transport=httpx.MockTransport(reply))
jev.ask_many(["x"], Plain)[0].row()
assert not [name for name in sys.modules if name.startswith(("typesafe_jev.groups", "typesafe_jev.split"))]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
