import itertools
import pickle
import threading

import anyio
import httpx
import pytest

from tests.support import ONE, Script, reply
from typesafe_jev import (
    AuthenticationError,
    BatchError,
    Box,
    BudgetError,
    Choice,
    ConfigurationError,
    CreditError,
    FirewallError,
    InvalidRequestError,
    Noul,
    Response,
    Score,
    count_tokens,
)


@pytest.fixture
def echo(jev_mock):
    """A mock whose reading for the state "n" is n / 100."""
    jev_mock.when().answer(lambda asked: int(asked.state) % 100 / 100)
    return jev_mock


def numbers(results):
    return [round(one.answers["q"].noul * 100) if isinstance(one, Response) else type(one) for one in results]


def test_results_keep_their_order_whatever_finishes_first(connect, echo):
    echo.when(state="0").fail("latency", seconds=0.05)
    seen = []
    results = connect(echo).ask_many(
        [str(n) for n in range(60)], ONE, progress=lambda *step: seen.append(step)
    )
    assert numbers(results) == list(range(60))
    assert seen == [(n, 60) for n in range(1, 61)]
    assert connect(echo).ask_many(iter([]), ONE) == []


def test_errors_can_take_their_places(connect, echo):
    echo.when(state="2").fail("firewall")
    results = connect(echo).ask_many(["1", "2", None, "4"], ONE, return_errors=True)
    assert numbers(results) == [1, FirewallError, InvalidRequestError, 4]


@pytest.mark.parametrize(
    ("fault", "error", "return_errors"),
    [
        ("firewall", FirewallError, False),
        ("out_of_credit", CreditError, True),
        ("bad_key", AuthenticationError, True),
    ],
)
def test_a_stopped_batch_keeps_everything_that_was_paid_for(connect, echo, fault, error, return_errors):
    echo.when(state=lambda state: state == "10").fail(fault)
    echo.when(state=lambda state: state != "10").fail("latency", seconds=0.02)
    client = connect(echo, max_concurrency=4)
    with pytest.raises(BatchError, match="item 10") as caught:
        client.ask_many(map(str, range(100)), ONE, return_errors=return_errors)
    stopped = pickle.loads(pickle.dumps(caught.value))
    assert (type(stopped.error), stopped.index) == (error, 10)
    assert numbers(stopped.responses.values()) == list(stopped.responses)
    assert set(range(10)) <= stopped.responses.keys()
    assert len(stopped.responses) == echo.request_count - 1 < 30
    assert stopped.usage.input_tokens == client.usage.input_tokens > 0


def test_a_stream_reads_only_a_little_ahead_and_stops_on_leaving(connect, echo):
    echo.when(state=lambda state: state == "0").fail("latency", seconds=0.2)
    source = itertools.count()
    with connect(echo, max_concurrency=2).stream_many(map(str, source), ONE) as results:
        assert numbers(itertools.islice(results, 5)) == [0, 1, 2, 3, 4]
    assert next(source) <= 5 + 2 * 4
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("typesafe-jev")]
    with pytest.raises(ConfigurationError, match="closed"):
        next(results)


def test_a_stream_gives_what_came_before_its_error(connect, echo):
    echo.when(state="3").fail("firewall")
    echo.when(state="3").fail("latency", seconds=0.3)
    with connect(echo).stream_many(list("12345"), ONE) as results:
        assert numbers(itertools.islice(results, 2)) == [1, 2]
        with pytest.raises(BatchError) as caught:
            next(results)
    assert list(caught.value.responses) == [3, 4]


def test_the_callers_own_errors_come_out_as_they_are(connect, echo):
    with pytest.raises(ZeroDivisionError):
        connect(echo).ask_many((str(1 // n) for n in (1, 1, 0)), ONE)
    with pytest.raises(ZeroDivisionError):
        connect(Script(ZeroDivisionError())).ask_many(["1"], ONE)
    with pytest.raises(InvalidRequestError, match="iterable of states"):
        connect(echo).ask_many("123", ONE)


def test_the_async_client_takes_an_async_iterable(echo):
    async def states():
        for n in range(3):
            yield str(n)

    assert numbers(anyio.run(echo.async_client().ask_many, states(), ONE)) == [0, 1, 2]


def test_repeats_are_averaged_past_the_cache(connect, jev_mock, tmp_path):
    jev_mock.when(question="n").answer(0.2, 0.2, 0.4, 0.6)
    jev_mock.when(question="c").answer([1, 0], [1, 0], [0.2, 0.8], [0.0, 1.0])
    questions = {"n": Noul("?"), "c": Choice("?", ["a", "b"]), "s": Score("?", ["x", "y"]), "b": Box("?")}
    client = connect(jev_mock, cache=tmp_path / "cache")
    once = client.ask("x", questions)
    repeated = client.ask_repeated("x", questions, times=3)
    assert (repeated.answers["n"].noul, repeated.answers["c"].choice) == (0.4, "b")
    assert repeated.spread == pytest.approx({"n": 0.2, "c": 0.529, "s": 0, "b": 0}, abs=0.001)
    assert repeated.answers["b"] == once.answers["b"]
    assert repeated.usage.requests == len(repeated.responses) == 3


COST = count_tokens("x", ONE).cost


def test_a_budget_is_not_passed_under_concurrency(connect, jev_mock):
    jev_mock.when().fail("latency", seconds=0.02)
    client = connect(jev_mock, budget=COST * 10.5)
    with pytest.raises(BatchError) as caught:
        client.ask_many(["x"] * 100, ONE, return_errors=True)
    assert isinstance(caught.value.error, BudgetError)
    assert jev_mock.request_count == client.usage.requests == 10


@pytest.mark.parametrize(
    ("responses", "answered"),
    [
        ([httpx.Response(503), httpx.ConnectError("no"), reply(usage=None)], 3),
        ([httpx.ReadError("perhaps billed"), reply(usage=None)], 2),
        ([reply(usage={"input_tokens": 1, "cost": COST * 2})], 1),
    ],
    ids=["refusals are free", "a lost reply counts", "a dearer gateway is learned"],
)
def test_what_a_budget_counts(connect, responses, answered):
    client = connect(Script(*responses), budget=COST * 3)
    for _ in range(answered):
        client.ask("x", ONE)
    with pytest.raises(BudgetError):
        client.ask("x", ONE)
