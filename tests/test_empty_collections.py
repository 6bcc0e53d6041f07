"""Wherever any number of things may be given, none gives an empty result and costs nothing."""

import pickle

import pandas
import polars
import pytest
from pydantic import TypeAdapter

from mockserver import MockJev
from typesafe_jev import Diff, Each, Noul, QuestionSet, Records, Response, Text, plan, plan_many

URGENT = {"urgent": Noul("Is it urgent?")}
NO_HITS = {"hits": Each("Does this passage answer the query?", [])}


class Tagged(QuestionSet):
    urgent = Noul("Is it urgent?")
    topics = Each("Is it about this?", {})


@pytest.fixture
def unused_mock():
    mock = MockJev()
    yield mock
    assert mock.request_count == 0


@pytest.fixture(params=[list, pandas.DataFrame, polars.DataFrame, polars.LazyFrame, lambda: iter(())])
def nothing(request):
    return request.param()


def test_a_batch_of_nothing(unused_mock, nothing):
    with unused_mock.client() as jev:
        assert jev.ask_many(nothing, URGENT, split=True, progress=True) == []
        assert jev.ask_many(nothing, URGENT, key=str) == {}
        with jev.stream_many(nothing, URGENT) as responses:
            assert list(responses) == []
    planned = plan_many(nothing, URGENT)
    assert (planned.requests, planned.cost) == ([], 0)


def test_an_empty_input_is_not_judged(unused_mock, nothing):
    for source in (Records(nothing), Text(""), Diff.parse("")):
        assert plan(source, URGENT).requests == []
        result = unused_mock.client().ask_split(source, URGENT)
        assert (result.row(), result.complete) == ({}, False)


def test_an_each_of_nothing_sends_no_request(connect, unused_mock, nothing):
    response = connect(unused_mock).ask("Refunds?", {"hits": Each("Is this it?", nothing)})
    hits = response.answers["hits"]
    assert (hits.top(10), hits.above(0), response.row(), response.usage.cost) == ([], [], {}, 0)


@pytest.mark.parametrize("questions", [NO_HITS, lambda state: NO_HITS])
def test_ranking_no_passages(connect, unused_mock, questions, tmp_path):
    jev = connect(unused_mock, cache=tmp_path / "answers.sqlite")
    assert jev.ask_split("Refunds?", questions).answers["hits"].top(10) == []
    for split in (False, True):
        (response,) = jev.ask_many(["Refunds?"], questions, split=split)
        assert response.answers["hits"].top(10) == []
    assert plan("Refunds?", questions).requests == plan_many(["Refunds?"], questions).requests == []


def test_repeating_an_each_of_nothing(unused_mock):
    assert unused_mock.client().ask_repeated("Refunds?", NO_HITS).answers["hits"].top(1) == []


def test_an_each_of_nothing_beside_another_question():
    response = MockJev().client().ask("Hello", Tagged)
    assert (list(response.row()), response.answers.topics.above(0)) == (["urgent"], [])
    adapter = TypeAdapter(Response[Tagged])
    assert adapter.validate_json(adapter.dump_json(response)) == response
    assert pickle.loads(pickle.dumps(Tagged.topics)) == Tagged.topics
