"""`state=[columns]`."""

import sqlite3
from contextlib import closing

import pandas
import polars
import pytest

from tests.support import ONE
from typesafe_jev import BatchError, InvalidRequestError, plan_many
from typesafe_jev.evaluate import evaluate

ROWS = [
    {"body": "Late", "label": True, "subject": "Parcel", "weight": 0.5},
    {"body": "Lost", "label": False, "subject": None, "weight": float("nan")},
]
NAMES = ["subject", "body", "weight"]
SENT = [
    {"subject": "Parcel", "body": "Late", "weight": 0.5},
    {"subject": None, "body": "Lost", "weight": None},
]
SOURCES = [pandas.DataFrame, polars.DataFrame, polars.LazyFrame, list, iter]


def sent(mock):
    """As text, so that the order of the fields counts."""
    return repr(sorted((request.state for request in mock.requests), key=lambda state: state["body"]))


def streamed(client, rows, state):
    with client.stream_many(rows, ONE, state=state, return_errors=True) as results:
        return list(results)


def asked(client, rows, state):
    return client.ask_many(rows, ONE, state=state, return_errors=True)


def evaluated(client, rows, state):
    return evaluate(client, rows, ONE, state=state, labels=lambda row: row["label"])


def planned(client, rows, state):
    return plan_many(rows, ONE, state=state)


@pytest.mark.parametrize("method", [asked, streamed])
def test_each_client_sends_the_named_columns_in_the_order_named(connect, jev_mock, method):
    method(connect(jev_mock), ROWS, NAMES)
    assert sent(jev_mock) == repr(SENT)


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("method", [asked, evaluated])
def test_every_kind_of_source_sends_the_same(jev_mock, jev_mock_client, source, method):
    method(jev_mock_client, source(ROWS), NAMES)
    assert sent(jev_mock) == repr(SENT)
    assert [request.state for request in plan_many(source(ROWS), ONE, state=NAMES).requests] == SENT


def test_nan_in_a_polars_frame_is_sent_as_missing_without_names_too():
    (request,) = plan_many(polars.DataFrame({"weight": [float("nan")]}), ONE).requests
    assert request.state == {"weight": None}


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("method", [asked, streamed, evaluated, planned])
def test_a_misspelt_column_is_refused_by_name_and_nothing_is_sent(jev_mock, jev_mock_client, source, method):
    with pytest.raises((InvalidRequestError, BatchError), match=r"column 'Bdy'.* Did you mean 'body'\?"):
        method(jev_mock_client, source(ROWS), ["subject", "Bdy"])
    assert jev_mock.request_count == 0


def test_a_misspelt_column_is_refused_even_if_the_frame_is_empty():
    with pytest.raises(InvalidRequestError, match="The columns are 'body'"):
        plan_many(pandas.DataFrame({"body": []}), ONE, state=["text"])


def test_a_field_that_some_dicts_leave_out_is_missing_there():
    rows = [{"body": "Late"}, {"body": "Lost", "subject": "Parcel"}]
    requests = plan_many(rows, ONE, state=["subject", "body"]).requests
    assert [request.state["subject"] for request in requests] == [None, "Parcel"]


@pytest.mark.parametrize("source", [list, pandas.DataFrame])
@pytest.mark.parametrize("nothing", [None, "", " \t\n", float("nan"), pandas.NA])
def test_a_row_with_nothing_to_send_is_never_judged(connect, jev_mock, source, nothing):
    rows = source([{"body": "Late"}, {"body": 0}, {"body": nothing}])
    client = connect(jev_mock)
    with pytest.raises(InvalidRequestError, match="Item 2: There is nothing to judge"):
        client.ask_many(rows, ONE, state=["body"])
    assert jev_mock.request_count == 0
    assert isinstance(asked(client, rows, ["body"])[2], InvalidRequestError)
    plan = plan_many(rows, ONE, state=["body"])
    assert (jev_mock.request_count, len(plan.requests), len(plan.skipped)) == (2, 2, 1)


def test_the_rows_of_a_database_have_columns():
    with closing(sqlite3.connect(":memory:")) as database:
        database.row_factory = sqlite3.Row
        rows = database.execute("select 'Late' as body, 'secret' as note")
        assert plan_many(rows, ONE, state=("body",)).requests[0].state == {"body": "Late"}


@pytest.mark.parametrize(
    ("rows", "state", "message"),
    [
        (ROWS, "body", r"Write state=\['body'\]"),
        (ROWS, {"body", "subject"}, "not a set"),
        (ROWS, [], "names no columns"),
        (ROWS, [["body"]], "holds a list"),
        (["Late"], ["body"], "an item is a str"),
    ],
)
def test_slips_are_explained(rows, state, message):
    with pytest.raises(InvalidRequestError, match=message):
        plan_many(rows, ONE, state=state)
