"""`with_answers`: a frame in, and a frame out."""

import pickle
import random
from collections.abc import Mapping, Sequence

import pandas
import polars
import pytest
from pydantic import TypeAdapter

from tests.support import DATA, ONE
from tests.triage import Triage
from typesafe_jev import (
    BatchError,
    Box,
    Choice,
    Each,
    InvalidRequestError,
    Noul,
    Policy,
    Response,
    with_answers,
)

TICKETS = {"id": ["T-1", "T-2", "T-3"], "body": ["Late", "Blocked", "Lost"]}
ADDED = ["urgent", "team", "team.confidence", "severity", "severity.level", "severity.confidence", "error"]


@pytest.fixture(params=[pandas.DataFrame, polars.DataFrame], ids=["pandas", "polars"])
def make_frame(request):
    return request.param


@pytest.fixture
def ask(jev_mock, jev_mock_client):
    jev_mock.when(state="Blocked").fail("firewall")
    jev_mock.when(state="Late", type="noul").answer(0.25)
    jev_mock.when(state="Lost", type="noul").answer(1)

    def ask(frame, questions=Triage, **options):
        return jev_mock_client.ask_many(frame, questions, state=["body"], return_errors=True, **options)

    return ask


def by_id(row):
    return row["id"]


def cells(frame, name):
    return [None if pandas.isna(cell) else cell for cell in frame[name].to_list()]


def schema(frame):
    return list(zip(frame.columns, map(str, frame.dtypes), strict=True))


@pytest.mark.parametrize("key", [None, by_id])
def test_each_row_gets_its_answers_or_its_error(ask, make_frame, key):
    tickets = make_frame(TICKETS)
    labelled = with_answers(tickets, ask(tickets, key=key))
    assert type(labelled) is type(tickets)
    assert list(labelled.columns) == ["id", "body", *ADDED]
    assert cells(labelled, "urgent") == [0.25, None, 1.0]
    assert [error and error.split(":")[0] for error in cells(labelled, "error")] == [
        None,
        "FirewallError",
        None,
    ]
    assert list(tickets.columns) == ["id", "body"]


@pytest.mark.parametrize("probabilities", [False, True])
@pytest.mark.parametrize("questions", [Triage, {"mug": Box("the mug"), "tags": Each("?", ["a", "b"])}])
def test_columns_and_types_do_not_depend_on_which_rows_failed(ask, make_frame, questions, probabilities):
    tickets = make_frame(TICKETS)
    schemas = []
    for rows in (slice(0, 1), slice(0, 3), slice(1, 3), slice(1, 2), slice(0, 0)):
        results = ask(tickets[rows], questions)
        schemas.append(schema(with_answers(tickets[rows], results, probabilities=probabilities)))
    assert schemas == [schemas[0]] * 5
    answered = ask(tickets, questions)[0].row(probabilities=probabilities)
    assert [name for name, _ in schemas[0]] == ["id", "body", *answered, "error"]


def test_a_failure_after_many_answers_is_joined(ask, make_frame):
    answer, error, _ = ask(make_frame(TICKETS))
    labelled = with_answers(make_frame({"n": range(301)}), [answer] * 300 + [error])
    assert cells(labelled, "urgent")[-2:] == [0.25, None]


def test_errors_from_a_stream_know_their_columns_even_once_stored(connect, jev_mock, make_frame):
    jev_mock.when().fail("firewall")
    tickets = make_frame(TICKETS)
    with connect(jev_mock).stream_many(tickets, Triage, return_errors=True) as results:
        stored = pickle.dumps(list(results))
    assert list(with_answers(tickets, pickle.loads(stored)).columns) == ["id", "body", *ADDED]


def test_rows_with_questions_of_their_own_keep_their_columns_when_they_fail(ask, make_frame):
    tickets = make_frame({"id": ["a", "b", "c"], "body": ["Late", "Blocked", "Lost"]})
    labelled = with_answers(tickets, ask(tickets, lambda row: {row["id"]: Noul("?")}))
    assert list(labelled.columns) == ["id", "body", "a", "b", "c", "error"]
    assert cells(labelled, "c") == [None, None, 1.0]


def test_a_key_with_questions_of_two_kinds_becomes_text(ask, make_frame):
    tickets = make_frame(TICKETS)
    results = ask(tickets, lambda row: {"q": Choice("?", ["only"]) if row["id"] == "T-3" else Noul("?")})
    assert cells(with_answers(tickets, results), "q") == ["0.25", None, "only"]


@pytest.mark.parametrize(
    "index",
    [
        pandas.Index([7, 7, 2], name="shop"),
        pandas.Index([2.0, float("nan"), float("nan")]),
        pandas.MultiIndex.from_tuples([("b", 1), ("a", 1), ("a", 1)]),
    ],
)
def test_a_pandas_frame_keeps_its_index_and_its_types(ask, index):
    tickets = pandas.DataFrame(TICKETS, index=index).astype({"id": "category"}).rename_axis(columns="field")
    tickets.attrs["source"] = "helpdesk"
    labelled = with_answers(tickets, ask(tickets))
    pandas.testing.assert_frame_equal(labelled[["id", "body"]], tickets)
    assert cells(labelled, "urgent") == [0.25, None, 1.0]
    assert labelled.attrs == {"source": "helpdesk"}


def test_several_levels_of_columns_stay_so(ask):
    results = ask(pandas.DataFrame(TICKETS))
    wide = pandas.DataFrame({("urgent", "label"): [1, 2, 3], ("text", "body"): TICKETS["body"]})
    labelled = with_answers(wide, results)
    assert cells(labelled, "jev.urgent") == [0.25, None, 1.0]
    assert cells(labelled["urgent"], "label") == [1, 2, 3]


def test_a_name_that_is_taken_gets_a_prefix(ask, make_frame, caplog):
    tickets = make_frame(TICKETS | {"urgent": [True, False, True], "error": [1, 2, 3]})
    labelled = with_answers(tickets, ask(tickets, {"urgent": Noul("?"), "error": Noul("?")}))
    assert list(labelled.columns)[4:] == ["jev.urgent", "jev.error", "jev.jev.error"]
    assert cells(labelled, "urgent") == [True, False, True]
    assert cells(labelled, "jev.urgent") == [0.25, None, 1.0]
    assert "'urgent' as 'jev.urgent'" in caplog.text


def test_a_dict_is_joined_by_key_to_a_frame_that_was_sorted_or_has_other_rows(ask, make_frame):
    results = ask(make_frame(TICKETS), key=by_id)
    others = make_frame({"id": ["T-3", "T-9", "T-1"]})
    stored = pickle.loads(pickle.dumps(results))
    for labelled in (with_answers(others, results), with_answers(others, stored, key=by_id)):
        assert cells(labelled, "urgent") == [1.0, None, 0.25]
        assert cells(labelled, "error")[1].startswith("NotJudgedError")


@pytest.mark.parametrize("key", [None, by_id])
def test_the_answers_of_a_batch_that_stopped_can_be_joined(ask, jev_mock_client, make_frame, key):
    tickets = make_frame(TICKETS)
    with pytest.raises(BatchError) as stopped:
        jev_mock_client.ask_many(tickets, Triage, key=key)
    labelled = with_answers(tickets, stopped.value.responses)
    assert cells(labelled, "urgent")[:2] == [0.25, None]
    assert cells(labelled, "error")[1].startswith("NotJudgedError")


def test_a_lazy_frame_is_joined_to_the_rows_that_were_asked_about(ask):
    shuffler = random.Random(1)
    tickets = polars.LazyFrame({"body": ["Late", "Lost"] * 10})
    tickets = tickets.map_batches(lambda rows: rows[shuffler.sample(range(20), 20)])
    labelled = with_answers(tickets, ask(tickets)).collect()
    assert set(labelled.select("body", "urgent").rows()) == {("Late", 0.25), ("Lost", 1.0)}


def test_results_for_another_frame_are_refused(ask, make_frame):
    tickets = make_frame(TICKETS)
    with pytest.raises(InvalidRequestError, match="has 2 rows, but the results are for 3"):
        with_answers(tickets[:2], ask(tickets))
    keyed = ask(tickets, key=by_id)
    with pytest.raises(InvalidRequestError, match="No row of the frame has the key of a result"):
        with_answers(make_frame({"id": [1, 2, 3]}), keyed)
    with pytest.raises(InvalidRequestError, match="The key cannot be read"):
        with_answers(tickets[["body"]], keyed)
    with pytest.raises(InvalidRequestError, match="result 0 is a tuple"):
        with_answers(tickets, keyed.items())
    with pytest.raises(InvalidRequestError, match="frame first"):
        with_answers(keyed, tickets)


@pytest.mark.parametrize(("key", "kind"), [(None, list), (by_id, dict)])
def test_results_are_stored_as_a_plain_list_or_dict(jev_mock_client, key, kind):
    results = jev_mock_client.ask_many(polars.DataFrame(TICKETS), ONE, key=key)
    stored = pickle.loads(pickle.dumps(results))
    assert (type(stored), stored, repr(stored)) == (kind, results, repr(results))


@pytest.mark.parametrize(
    ("key", "declared"), [(None, Sequence[Response[Triage]]), (str, Mapping[str, Response[Triage]])]
)
def test_a_service_can_return_the_results_of_a_batch(jev_mock_client, key, declared):
    results = jev_mock_client.ask_many(["Late"], Triage, key=key)
    adapter = TypeAdapter(declared)
    assert adapter.validate_json(adapter.dump_json(results)) == results


@pytest.mark.parametrize("reading", [0.5, 0.99], ids=["unsure", "sure"])
def test_decisions_from_a_stream_have_their_types_even_in_an_empty_column(
    jev_mock, jev_mock_client, make_frame, reading
):
    policy = Policy.load(DATA / "formats" / "policy-2.toml")
    jev_mock.when(question="urgent").answer(reading)
    jev_mock.when(question="team").answer({"tech support": reading})
    tickets = make_frame({"id": ["T-1"], "number": [1], "text": ["Late"]})
    with jev_mock_client.stream_many(tickets, policy, state=["number", "text"]) as stream:
        streamed = with_answers(tickets, list(stream))
    assert cells(streamed, "urgent.decision") == [None if reading == 0.5 else True]
    no_rows = with_answers(tickets[:0], jev_mock_client.ask_many(tickets[:0], policy))
    assert schema(streamed) == schema(no_rows)
