"""Faults that begin and end, come in runs, or strike one provider."""

from contextlib import ExitStack
from itertools import groupby
from types import SimpleNamespace

import httpx
import pytest

from mockserver import MockError, MockJev
from mockserver.rules import schedule
from tests.support import ONE
from typesafe_jev import CreditError, Host, JevClient, JevError, RateLimitError, RetryPolicy

ASK = {"model": "jev-latest", "state": "x", "questions": {"q": {"type": "noul", "instructions": "?"}}}
PATHS = {"typesafe": "/v1/systemone", "openrouter": "/as/openrouter/api/v1/systemone"}


@pytest.fixture(params=["in process", "served"])
def http(request, jev_mock):
    with ExitStack() as stack:
        if request.param == "served":
            options = {"base_url": stack.enter_context(jev_mock.serve())}
        else:
            options = {"base_url": "http://127.0.0.1", "transport": jev_mock.transport}
        yield stack.enter_context(httpx.Client(headers={"authorization": "Bearer k"}, **options))


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=100.0)
    monkeypatch.setattr(schedule, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def status(http, provider="typesafe", **changes):
    return http.post(PATHS[provider], json=ASK | changes).status_code


def test_counts_of_several_rules_describe_one_day(jev_mock, http):
    jev_mock.when().fail("bad_gateway", after=1, times=2)
    jev_mock.when().fail("out_of_credit", after=4, times=1)
    assert [status(http) for _ in range(6)] == [200, 502, 502, 200, 402, 200]


def test_only_matching_requests_are_counted(jev_mock, http):
    jev_mock.when(state="hot").fail("overloaded", after=1)
    states = ["cold", "cold", "hot", "cold", "hot"]
    assert [status(http, state=state) for state in states] == [200, 200, 200, 200, 529]


def test_the_clock_starts_at_the_first_request_to_any_provider(jev_mock, http, clock):
    jev_mock.when(provider="openrouter").fail("rate_limited", after_seconds=5, for_seconds=10)
    clock.now = 1000
    assert status(http) == 200
    seen = []
    for clock.now in (1004.9, 1005, 1014.9, 1015):
        seen.append(status(http, "openrouter"))
    assert seen == [200, 429, 429, 200]


def test_an_outage_may_begin_by_count_and_end_by_time(jev_mock, http, clock):
    jev_mock.when().fail("model_unavailable", after=2, for_seconds=3)
    seen = []
    for clock.now in (0, 10, 20, 22, 23):
        seen.append(status(http))
    assert seen == [200, 200, 503, 503, 200]


def test_runs_are_seeded_and_keep_the_rate():
    def statuses(seed):
        mock = MockJev(seed)
        mock.when().fail("overloaded", rate=0.2, run_length=4)
        with httpx.Client(base_url="http://127.0.0.1", transport=mock.transport) as http:
            return [
                http.get("/v1/models", headers={"authorization": "Bearer k"}).status_code for _ in range(600)
            ]

    day = statuses(1)
    runs = [len(list(run)) for code, run in groupby(day) if code == 529]
    assert 80 < sum(runs) < 160
    assert min(runs) == 4
    assert day == statuses(1) != statuses(2)


@pytest.mark.parametrize("fault", ["connection_refused", "reset", "cut", "stall", "overloaded", "web_page"])
@pytest.mark.parametrize(("down", "up"), [("typesafe", "openrouter"), ("openrouter", "typesafe")])
def test_one_provider_fails_and_the_other_answers(jev_mock, jev_url, fault, down, up):
    jev_mock.when(provider=down.title()).fail(fault)
    once = RetryPolicy(max_retries=0)
    with JevClient(provider=down, retry=once) as jev, pytest.raises(JevError):
        jev.ask("x", ONE, timeout=0.5 if fault == "stall" else 30)
    with JevClient(provider=up, retry=once) as jev:
        jev.ask("x", ONE)
    assert [(one.provider, one.faults) for one in jev_mock.requests] == [(down, (fault,)), (up, ())]


def test_a_refused_connection_uses_up_no_answer(jev_mock, http):
    jev_mock.when().answer(0.1, 0.9)
    jev_mock.when().fail("connection_refused", times=1)
    in_process = http.base_url.port is None
    with pytest.raises(httpx.ConnectError if in_process else httpx.TransportError):
        status(http)
    assert status(http) == 200
    refused, answered = jev_mock.requests
    assert (refused.status, answered.response["answers"]["q"]["noul"]) == (0, 0.1)


def test_providers_may_answer_differently(jev_mock):
    jev_mock.when(provider="vercel").answer(0.25)
    jev_mock.when().answer(0.75)
    answers = [jev_mock.client(provider=name).ask("x", ONE).answers["q"] for name in ("vercel", "typesafe")]
    assert [answer.noul for answer in answers] == [0.25, 0.75]


def test_a_bad_day_in_a_scenario(tmp_path):
    rule = 'provider = "typesafe"\nfail = "rate_limited"\nretry_after = 3600\nafter = 1\nfor_seconds = 600'
    (tmp_path / "day.toml").write_text(f"[[rule]]\n{rule}\n")
    mock = MockJev(scenario=tmp_path / "day.toml")
    mock.client().ask("x", ONE)
    with pytest.raises(RateLimitError) as caught:
        mock.client().ask("x", ONE)
    assert caught.value.retry_after == 3600
    assert mock.client(provider="openrouter").ask("x", ONE)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"after": 1.5}, "after is a whole number"),
        ({"for_seconds": "10s"}, "for_seconds is a number"),
        ({"after": 1, "after_seconds": 1}, "not both"),
        ({"run_length": 3}, "goes with rate"),
        ({"seconds": 3}, "give for_seconds"),
        ({"retry_after": 3}, "goes with an error status"),
    ],
)
def test_a_mistake_is_named(jev_mock, options, words):
    with pytest.raises(MockError, match=words):
        jev_mock.when().fail("connection_refused", **options)


def test_an_unknown_provider_is_refused(jev_mock):
    with pytest.raises(MockError, match="provider is one of"):
        jev_mock.when(provider="openruoter")


@pytest.mark.parametrize("fallback", ["openrouter", ["OpenRouter"], [Host(provider="openrouter")]])
def test_a_fallback_of_the_mocks_client_needs_no_key_and_stays_in_process(fallback):
    mock = MockJev(api_key="the-only-key")
    mock.when(provider="typesafe").fail("out_of_credit")
    assert mock.client(fallback=fallback).ask("x", ONE).host == "openrouter"
    assert mock.requests[-1].path.startswith("/as/openrouter/")


def test_the_mocks_client_takes_no_fallback_from_the_environment(jev_mock, monkeypatch):
    monkeypatch.setenv("TYPESAFE_FALLBACK", "litellm")
    jev_mock.when(provider="typesafe").fail("out_of_credit")
    with pytest.raises(CreditError):
        jev_mock.client().ask("x", ONE)
