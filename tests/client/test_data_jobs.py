import datetime
import io
import sys
from types import SimpleNamespace

import pandas
import polars
import pytest

from tests.support import ONE
from typesafe_jev import (
    BatchError,
    Choice,
    ConfigurationError,
    InvalidRequestError,
    Noul,
    Records,
    Text,
    plan_many,
)

TICKETS = [{"id": f"T-{n}", "body": f"Parcel {n} is late.", "label": "SECRET"} for n in range(5)]
BY_ID = {"state": lambda ticket: ticket["body"], "key": lambda ticket: ticket["id"]}


def test_state_key_and_questions_are_functions_of_the_item(connect, jev_mock):
    jev_mock.when(state="Parcel 3").answer(0.33)
    client = connect(jev_mock)
    responses = client.ask_many(TICKETS, lambda ticket: {ticket["id"]: Noul("Late?")}, **BY_ID)
    assert {key: list(one.answers) for key, one in responses.items()} == {
        f"T-{n}": [f"T-{n}"] for n in range(5)
    }
    assert responses["T-3"].row() == {"T-3": 0.33}
    assert sorted(one.state for one in jev_mock.requests) == [ticket["body"] for ticket in TICKETS]
    with client.stream_many(TICKETS, ONE, **BY_ID) as results:
        assert [key for key, _ in results] == list(responses)


def test_questions_are_sent_as_they_were_when_their_item_was_taken(connect, jev_mock):
    reused = {}

    def questions(number):
        reused["q"] = Noul(f"Is it {number}?")
        return reused

    connect(jev_mock).ask_many(list("0123456789"), questions)
    assert all(one.questions["q"]["instructions"] == f"Is it {one.state}?" for one in jev_mock.requests)


def test_an_item_whose_questions_are_invalid_fails_alone(connect, jev_mock):
    results = connect(jev_mock).ask_many(
        [["a", "b"], []], lambda options: {"q": Choice("?", options)}, return_errors=True
    )
    assert [isinstance(one, InvalidRequestError) for one in results] == [False, True]


@pytest.mark.parametrize("return_errors", [False, True])
def test_a_repeated_key_stops_the_batch(connect, jev_mock, return_errors):
    with pytest.raises(BatchError, match="Items 1 and 5 have the same key, 'T-1'") as caught:
        connect(jev_mock).ask_many([*TICKETS, TICKETS[1]], ONE, return_errors=return_errors, **BY_ID)
    assert (list(caught.value.responses), jev_mock.request_count) == ([one["id"] for one in TICKETS], 5)


@pytest.mark.parametrize(("fault", "fatal"), [("firewall", False), ("bad_key", True)])
def test_a_stopped_batch_names_its_key_and_is_as_fatal_as_its_cause(connect, jev_mock, fault, fatal):
    jev_mock.when(state="Parcel 2").fail(fault)
    with pytest.raises(BatchError, match=r"item 2 \('T-2'\)") as caught:
        connect(jev_mock).ask_many(TICKETS, ONE, **BY_ID)
    assert (caught.value.key, caught.value.fatal) == ("T-2", fatal)


COLUMNS = {"n": [1, 2], "weight": [0.5, None], "note": ["a", None], "day": [datetime.date(2026, 1, 2), None]}
ROWS = [
    {"n": 1, "weight": 0.5, "note": "a", "day": "2026-01-02"},
    {"n": 2, "weight": None, "note": None, "day": None},
]


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame, polars.LazyFrame])
def test_a_frame_gives_its_rows(jev_mock, jev_mock_client, frame):
    totals = []
    jev_mock_client.ask_many(frame(COLUMNS), ONE, progress=lambda _, total: totals.append(total))
    assert repr(sorted((one.state for one in jev_mock.requests), key=lambda row: row["n"])) == repr(ROWS)
    assert totals == [2, 2]
    jev_mock_client.ask_split(Records(frame(COLUMNS)), ONE)
    assert jev_mock.requests[-1].state == ROWS


def test_a_long_frame_of_numbers_keeps_every_row_and_type():
    frame = pandas.DataFrame({"n": range(2500), "half": [0.5] * 2500}, index=[7] * 2500)
    assert repr(Records(frame).items) == repr(tuple({"n": n, "half": 0.5} for n in range(2500)))


def test_mistakes_are_refused_before_any_request(jev_mock, jev_mock_client):
    with pytest.raises(InvalidRequestError, match="two columns named 'a'"):
        jev_mock_client.ask_many(pandas.DataFrame([[1, 2]], columns=["a", "a"]), ONE)
    with pytest.raises(InvalidRequestError, match="key is a function"):
        jev_mock_client.ask_many(TICKETS, ONE, key="id")
    with pytest.raises(ConfigurationError, match="progress is True or a function"):
        jev_mock_client.ask_many(TICKETS, ONE, progress="yes")
    assert not jev_mock.request_count


def test_a_plan_is_what_the_batch_is_billed(jev_mock_client):
    planned = plan_many(TICKETS, ONE, **BY_ID)
    jev_mock_client.ask_many(TICKETS, ONE, **BY_ID)
    usage = jev_mock_client.usage
    assert (len(planned.requests), planned.tokens) == (usage.requests, usage.input_tokens)
    assert (planned.cost, planned.parts) == (pytest.approx(usage.cost), TICKETS)
    with pytest.raises(InvalidRequestError, match="same key"):
        plan_many(TICKETS * 2, ONE, **BY_ID)
    with pytest.raises(InvalidRequestError, match="Item 1: state"):
        plan_many(["a", None], ONE)


@pytest.mark.parametrize("place", ["terminal", "notebook", "log"])
def test_a_bar_is_drawn_only_where_a_person_looks(jev_mock_client, monkeypatch, place):
    module = "ipykernel.iostream" if place == "notebook" else "io"
    errors = type("Stream", (io.StringIO,), {"__module__": module})()
    errors.isatty = lambda: place == "terminal"
    monkeypatch.setattr(sys, "stderr", errors)
    jev_mock_client.ask_many(TICKETS, ONE, progress=True)
    jev_mock_client.ask_many(iter(TICKETS), ONE, progress=True)
    jev_mock_client.ask_split(Text("x"), ONE, progress=True)
    last_drawn = [line.rpartition("\r")[2] for line in errors.getvalue().split("\n")]
    counts = [line.rpartition("| ")[2].partition(" [")[0] for line in last_drawn]
    assert counts == ([""] if place == "log" else ["5/5", "5 done", "1/1", ""])


def test_a_notebook_whose_standard_error_is_wrapped_has_a_bar_before_any_answer(
    jev_mock_client, monkeypatch, capsys
):
    shell = SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    drawn = []
    jev_mock_client.ask_many(
        ["Late"], ONE, progress=True, state=lambda text: drawn.append(capsys.readouterr().err) or text
    )
    assert "0/1" in drawn[0]


@pytest.mark.parametrize("key", [None, str])
def test_many_results_print_briefly(jev_mock, jev_mock_client, key):
    jev_mock.when(state="Parcel 17").fail("firewall")
    tickets = polars.DataFrame({"body": [f"Parcel {n}" for n in range(30)]})
    printed = repr(jev_mock_client.ask_many(tickets, ONE, key=key, return_errors=True))
    assert printed.count("Response(") == 3
    assert "30 results in all, with 1 error" in printed
    assert "Response(" not in repr(jev_mock_client.ask_repeated("Late", ONE, times=3))
