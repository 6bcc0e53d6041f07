import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import httpx
import pytest

from tests.support import KEY, ONE, Script, eventually, reply, socket_server
from typesafe_jev import (
    DeadlineError,
    NetworkError,
    OverloadedError,
    RateLimit,
    RateLimitError,
    RetryPolicy,
    ServerError,
    Text,
)


@pytest.mark.parametrize(
    "failure",
    [
        *map(httpx.Response, (408, 429, 500, 502, 503, 529)),
        httpx.ReadTimeout("slow"),
        httpx.ReadError("broken"),
    ],
)
def test_passing_failures_are_retried(connect, failure):
    script = Script(failure, failure, reply())
    assert connect(script).ask("x", ONE).answers["q"].noul == 0.9
    assert [one.headers.get("x-typesafe-retry-count") for one in script.requests] == [None, "1", "2"]


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        ("rate_limited", RateLimitError),
        ("overloaded", OverloadedError),
        ("model_unavailable", ServerError),
        ("reset", NetworkError),
        ("cut", NetworkError),
        ("stall", DeadlineError),
    ],
)
@pytest.mark.parametrize("served", [True, False])
def test_retries_end_in_the_fitting_error(connect, jev_mock, jev_url, fault, error, served):
    jev_mock.when().fail(fault, times=2)
    policy = RetryPolicy(max_retries=1, backoff_initial=0, attempt_timeout=0.5 if fault == "stall" else None)
    client = connect(jev_url if served else jev_mock, retry=policy)
    with pytest.raises(error):
        client.ask("x", ONE)
    assert jev_mock.request_count == 2
    assert client.ask("x", ONE, timeout=10).answers


def test_backoff_doubles_up_to_its_cap_with_jitter(connect):
    events = []
    policy = RetryPolicy(max_retries=4, backoff_initial=0.002, backoff_max=0.008, backoff_jitter=0.25)
    with pytest.raises(ServerError):
        connect(Script(httpx.Response(500)), retry=policy, on_event=events.append).ask("x", ONE)
    waits = [event.seconds for event in events if event.kind == "retry"]
    for wait, full in zip(waits, [0.002, 0.004, 0.008, 0.008], strict=True):
        assert 0.75 * full <= wait <= full
    assert waits[2] != waits[3]


NOW = {"date": "Sun, 06 Nov 1994 08:49:30 GMT"}


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "7"}, 7),
        ({"retry-after": "0.5"}, 0.5),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "7", "retry-after-ms": "soon"}, 7),
        ({"retry-after": "Sun, 06 Nov 1994 08:49:37 GMT", **NOW}, 7),
        ({"retry-after": "Sunday, 06-Nov-94 08:49:37 GMT", **NOW}, 7),
        ({"retry-after": "Sun Nov  6 08:49:37 1994", **NOW}, 7),
        *(({"retry-after": bad}, None) for bad in ("-1", "nan", "inf", "1e999", "", "soon", NOW["date"])),
    ],
)
def test_every_form_of_retry_after(connect, headers, seconds):
    with pytest.raises(RateLimitError) as caught:
        connect(Script(httpx.Response(429, headers=headers)), retry=RetryPolicy(max_retries=0)).ask("x", ONE)
    assert caught.value.retry_after == seconds


def test_a_wait_beyond_the_deadline_is_not_begun(connect):
    script = Script(httpx.Response(429, headers={"retry-after": "86400"}))
    with pytest.raises(RateLimitError):
        connect(script).ask("x", ONE)
    assert len(script.requests) == 1


@pytest.mark.parametrize("served", [True, False])
def test_the_timeout_covers_a_dripping_body(connect, jev_mock, jev_url, served):
    jev_mock.when().fail("drip", seconds=0.1)  # Each pause is within the timeout, and the whole is not.
    with pytest.raises(DeadlineError, match=r"0\.3 s"):
        connect(jev_url if served else jev_mock, timeout=0.3).ask("x", ONE)


def test_the_timeout_covers_dripping_headers(connect):
    finished = []

    def drip(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n")
        for _ in range(100):
            handler.wfile.write(b"x: y\r\n")
            time.sleep(0.05)
        finished.append(True)

    with socket_server(drip) as server:
        with pytest.raises(DeadlineError):
            connect(server.url).ask("x", ONE, timeout=0.2)
        assert not finished


def test_after_a_stray_429_only_the_refused_call_waits(connect, jev_mock):
    jev_mock.when().fail("rate_limited", times=1, retry_after=4)
    events = []
    client = connect(jev_mock, on_event=events.append)
    with ThreadPoolExecutor(1) as workers:
        refused = workers.submit(client.ask, "x", ONE)
        eventually(lambda: events and events[-1].kind == "retry")
        assert len(client.ask_many(list("abcdefg"), ONE)) == 7
        assert not refused.done()
        client.close()


def test_a_burst_over_the_rate_limit_loses_nothing(connect, jev_mock, jev_url):
    jev_mock.configure(requests_per_second=20)
    client = connect(jev_url, retry=None)
    with ThreadPoolExecutor(200) as workers:
        responses = list(workers.map(client.ask, map(str, range(200)), [ONE] * 200))
    assert len(responses) == client.usage.requests == 200
    assert 200 < jev_mock.request_count <= 320


@pytest.mark.parametrize("limit", [RateLimit(requests_per_second=50), RateLimit(tokens_per_second=50 * 271)])
def test_a_known_limit_spaces_requests(connect, jev_mock, limit):
    jev_mock.configure(requests_per_second=50)
    connect(jev_mock, rate_limit=limit).ask_many(["x"] * 70, ONE)
    assert jev_mock.request_count == 70


def test_events_and_logs_tell_the_story_without_content(connect, caplog):
    caplog.set_level("DEBUG", "typesafe_jev")
    events = []
    connect(Script(httpx.Response(503), reply()), on_event=events.append).ask_split(Text("PRIVATE"), ONE)
    assert [(one.kind, one.attempt, one.status, one.error) for one in events] == [
        ("split", None, None, None),
        ("attempt", 1, None, None),
        ("response", 1, 503, "ServerError"),
        ("retry", 1, 503, "ServerError"),
        ("attempt", 2, None, None),
        ("response", 2, 200, None),
    ]
    assert [one.model for one in events] == ["jev-latest"] * 5 + ["jev-1.14.0"]
    assert all(one.call == other.call for one, other in pairwise(events[1:]))
    assert (events[-1].usage.input_tokens, events[-1].request_id, len(caplog.records)) == (300, "req_1", 6)
    for secret in ("PRIVATE", KEY, "Is it late"):
        assert secret not in repr(events) + caplog.text


def test_a_broken_hook_loses_no_answer(connect, jev_mock, caplog):
    assert connect(jev_mock, on_event=lambda event: 1 / 0).ask("x", ONE).answers
    assert "hook failed" in caplog.text
