"""`split=True` in batches."""

import httpx
import pytest

from mockserver import MockJev
from tests.support import ONE, png
from tests.triage import Triage
from typesafe_jev import (
    BatchError,
    BudgetError,
    Each,
    FirewallError,
    Image,
    Limits,
    TooLargeError,
    count_tokens,
    plan_many,
)

SMALL = Limits(longest=500, total=2000)
LONG = "".join(f"Message {n} says nothing much.\n\n" for n in range(200)) + "The site is down."


@pytest.fixture
def mock():
    mock = MockJev()
    mock.when(type="noul", state="is down").answer(0.9)
    mock.when(type="noul").answer(0.1)
    return mock


def test_a_long_item_is_cut_along_its_longest_text(connect, mock):
    items = [{"subject": "Help", "mail": {"body": LONG}, "tier": 2}, {"subject": "Hello"}]
    long, short = connect(mock, limits=SMALL).ask_many(items, Triage, split=True)
    assert (long.answers.urgent.noul, short.answers.urgent.noul) == (0.9, 0.1)
    parts = [request.state for request in mock.requests if request.state != items[1]]
    bodies = sorted((part["mail"]["body"] for part in parts), key=LONG.index)
    assert "".join(bodies) == LONG
    assert all(list(part) == list(items[0]) and part["subject"] == "Help" for part in parts)
    assert (long.usage.requests, long.model, long.host) == (len(parts), short.model, short.host)
    planned = plan_many(items, Triage, split=True, limits=SMALL)
    assert (planned.parts, len(planned.requests)) == (items, mock.request_count)
    assert planned.tokens == (long.usage + short.usage).input_tokens


def test_an_item_that_fits_sends_the_same_bytes(connect, mock):
    nearly_too_long = "a\r\n" * 10
    while count_tokens(nearly_too_long, ONE).longest <= Limits().longest:
        missing = Limits().longest - count_tokens(nearly_too_long, ONE).longest
        nearly_too_long += " word" * (missing + 1)
    jev = connect(mock)
    for split in (False, True):
        for item in ("Short\r\n", nearly_too_long):
            jev.ask_many([item], ONE, split=split)
    bodies = [request._sent for request in mock.requests]
    assert bodies[:2] == bodies[2:]


def test_a_thread_of_short_messages_is_cut_between_them(mock):
    thread = [{"from": "Ann", "text": text} for text in LONG.split("\n\n")]
    with mock.client(limits=SMALL).stream_many([{"thread": thread}], ONE, split=True) as results:
        assert next(results).answers["q"].noul == 0.9
    sent = [message for request in mock.requests for message in request.state["thread"]]
    assert sorted(sent, key=thread.index) == thread


def test_an_image_goes_with_each_part(mock):
    item = {"photo": Image(png()), "text": LONG}
    mock.client(limits=Limits(longest=900)).ask_many([item], ONE, split=True)
    assert mock.request_count > 1
    assert all(b"data_base64" in request._sent for request in mock.requests)


def test_too_many_questions_are_spread_and_the_state_is_left_as_it_is(mock):
    questions = {"tags": Each("About this?", range(300))}
    (response,) = mock.client(limits=SMALL).ask_many(["One\r\nTwo"], questions, split=True)
    assert len(response.answers["tags"]) == 300
    assert {request.state for request in mock.requests} == {"One\r\nTwo"}


def test_a_server_with_a_lower_limit_than_is_known(connect, mock):
    def handle(request):
        if len(request.content) > 3000:
            return httpx.Response(400, json={"detail": {"error_type": "max_tokens_exceeded"}})
        return mock.transport.handle_request(request)

    (response,) = connect(handle).ask_many([LONG], ONE, split=True)
    assert response.answers["q"].noul == 0.9


def test_an_item_that_cutting_cannot_help_fails_alone_and_unsent(connect, mock):
    items = [{"a": LONG, "b": LONG}, "Hello"]
    error, response = connect(mock, limits=SMALL).ask_many(items, ONE, split=True, return_errors=True)
    assert isinstance(error, TooLargeError)
    assert error.row() == {"error": f"TooLargeError: {error}"}
    assert (response.row(), mock.request_count) == ({"q": 0.1}, 1)


def test_an_item_with_a_failed_part_is_an_error_that_keeps_the_rest(connect):
    mock = MockJev()
    mock.when(state="is down").fail("firewall")
    (error,) = connect(mock, limits=SMALL).ask_many([LONG], ONE, split=True, return_errors=True)
    assert isinstance(error, FirewallError)
    assert len(error.result.parts) == error.usage.requests == mock.request_count - 1


def test_the_budget_stops_the_batch_as_itself(connect, mock):
    with pytest.raises(BatchError) as raised:
        connect(mock, limits=SMALL, budget=0.00005).ask_many([LONG], ONE, split=True, return_errors=True)
    assert isinstance(raised.value.error, BudgetError)


def test_parts_are_cached(connect, mock, tmp_path):
    jev = connect(mock, limits=SMALL, cache=tmp_path / "cache.sqlite")
    first = jev.ask_many([LONG, "Hello"], Triage, split=True)
    sent = mock.request_count
    again = jev.ask_many([LONG, "Hello"], Triage, split=True)
    assert [(one.cached, one.answers) for one in again] == [(True, one.answers) for one in first]
    assert (mock.request_count, first[0].cached) == (sent, False)
