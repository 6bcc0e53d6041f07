"""Fallbacks, hedging, `on_call` and giving up, on the blocking client, asyncio and trio."""

import json
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mockserver import MockJev
from tests.support import KEY, ONE, Script, eventually, files, png, reply, socket_server
from typesafe_jev import (
    BatchError,
    BudgetError,
    Cache,
    ConfigurationError,
    CreditError,
    DeadlineError,
    Diff,
    FirewallError,
    Host,
    Image,
    IncompleteError,
    InvalidRequestError,
    JevClient,
    Limits,
    Noul,
    OverloadedError,
    RateLimit,
    RetryPolicy,
    ServerError,
    Text,
)

SECOND, THIRD = "127.0.0.1:2", "127.0.0.1:3"
RETIRED = httpx.Response(400, json={"detail": {"message": "Unknown model: jev-1.14.0"}})


def host(target, name=SECOND, **options):
    if isinstance(target, MockJev):
        return Host(base_url=f"http://{name}", transport=target.transport, **{"api_key": KEY} | options)
    return Host(base_url=f"http://{name}", transport=httpx.MockTransport(target), **options)


def failing(fault, **options):
    mock = MockJev()
    mock.when().fail(fault, **options)
    return mock


def always(status, **options):
    return Script(httpx.Response(status, **options))


@pytest.mark.parametrize(
    "failure",
    [
        *map(httpx.Response, (401, 402, 404, 429, 451, 500, 503, 529)),
        httpx.Response(429, headers={"retry-after": "3600"}),
        httpx.Response(200, text="<html>Back soon</html>"),
        httpx.ConnectError("refused"),
        RETIRED,
    ],
)
def test_a_hosts_failure_goes_to_the_next_host_at_once_and_in_order(connect, failure):
    first, second, third = Script(failure), Script(failure), Script(reply())
    client = connect(first, fallback=[host(second), host(third, THIRD)], retry=RetryPolicy(max_retries=0))
    assert client.ask("x", ONE).host == THIRD
    assert [len(one.requests) for one in (first, second, third)] == [1, 1, 1]
    assert third.requests[0].content == first.requests[0].content


@pytest.mark.parametrize(
    ("refusal", "error"),
    [
        (httpx.Response(422), InvalidRequestError),
        (httpx.Response(413), InvalidRequestError),
        (httpx.Response(403, text="<html>Blocked</html>"), FirewallError),
    ],
)
def test_an_error_about_the_request_never_fails_over(connect, refusal, error):
    last = Script(reply())
    with pytest.raises(error):
        connect(Script(refusal), fallback=[host(last)]).ask("x", ONE)
    with pytest.raises(error):
        connect(always(503), fallback=[host(Script(refusal)), host(last, THIRD)]).ask("x", ONE)
    assert not last.requests


@pytest.mark.parametrize("status", [401, 413])
def test_a_fallback_that_refuses_does_not_cost_the_first_hosts_retry(connect, status):
    client = connect(Script(httpx.Response(529), reply()), fallback=[host(always(status))])
    assert client.ask("x", ONE).host == "127.0.0.1"


def test_the_next_host_comes_before_a_retry_that_is_already_due(connect):
    first = Script(httpx.Response(503, headers={"retry-after": "0"}), reply())
    assert connect(first, fallback=[host(Script(reply()))]).ask("x", ONE).host == SECOND


def test_an_error_is_fatal_only_if_every_host_gave_one(connect):
    with pytest.raises(ServerError):
        connect(always(402), fallback=[host(always(503))]).ask("x", ONE)
    with pytest.raises(CreditError):
        connect(always(402), fallback=[host(always(401))]).ask("x", ONE)


def test_a_refused_account_is_passed_by_with_a_fallback_and_tried_again_without(connect, caplog):
    first = Script(httpx.Response(402), reply())
    client = connect(first, fallback=[host(Script(reply()))])
    assert [client.ask("x", ONE).host for _ in range(2)] == [SECOND, SECOND]
    assert [record.levelname for record in caplog.records] == ["WARNING"]
    alone = connect(Script(httpx.Response(402), reply()))
    with pytest.raises(CreditError):
        alone.ask("x", ONE)
    assert alone.ask("x", ONE).answers


def test_each_host_gets_only_its_own_key_headers_and_options(connect, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", "the-services-key")
    first, second, third = always(503), always(503), Script(reply())
    own = {"api_key": "second-key", "headers": {"x-team": "b"}, "extra_body": {"user": "b"}}
    client = connect(
        first,
        headers={"x-team": "a"},
        extra_body={"session_id": "a"},
        fallback=[host(second, **own), host(third, THIRD)],
    )
    client.ask("x", ONE)
    seen = [
        (
            one.requests[0].headers.get("authorization"),
            one.requests[0].headers.get("x-team"),
            list(one.sent)[3:],
        )
        for one in (first, second, third)
    ]
    assert seen == [
        (f"Bearer {KEY}", "a", ["session_id"]),
        ("Bearer second-key", "b", ["user"]),
        (None, None, []),
    ]


def test_over_sockets_a_refused_connection_fails_over(connect):
    with socket_server(lambda handler: handler.respond(reply())) as gone:
        pass
    with socket_server(lambda handler: handler.respond(reply())) as server:
        client = connect(gone.url, fallback=Host(base_url=server.url))
        hosts = {response.host for response in client.ask_many(["x"] * 5, ONE)}
        client.close()
    assert hosts == {server.url.removeprefix("http://")}


def test_a_batch_and_a_split_fail_over(connect):
    client = connect(failing("model_unavailable"), fallback=[host(MockJev())])
    assert {response.host for response in client.ask_many(list(map(str, range(50))), ONE)} == {SECOND}
    result = client.ask_split(Diff.parse(files(5)), ONE, per="file")
    assert [part.responses[0].host for part in result.parts] == [SECOND] * 5


def test_every_kind_of_call_reaches_the_fallback_when_the_first_host_hangs(connect):
    over = threading.Event()
    with socket_server(lambda handler: over.wait(20)) as silent:
        client = connect(silent.url, fallback=[host(MockJev())], timeout=2)
        with ThreadPoolExecutor() as threads:
            single = threads.submit(client.ask, "x", ONE)
            batch = threads.submit(client.ask_many, ["x", "y"], ONE)
            repeated = threads.submit(client.ask_repeated, "x", ONE, times=2)
            split = threads.submit(client.ask_split, Diff.parse(files(2)), ONE, per="file")
            with client.stream_many(["x"], ONE) as results:
                responses = list(results)
        over.set()
    responses += [single.result(), *batch.result(), *repeated.result().responses]
    responses += [part.responses[0] for part in split.result().parts]
    assert [response.host for response in responses] == [SECOND] * 8
    assert client.usage.requests == sum(response.usage.requests for response in responses) > 8


def test_a_fallback_that_lacks_the_version_does_not_stop_a_batch(connect):
    client = connect(always(503), fallback=[host(Script(RETIRED))])
    assert [type(result) for result in client.ask_many(["x"], ONE, return_errors=True)] == [ServerError]


def test_a_model_that_no_host_has_is_a_fatal_error(connect):
    with pytest.raises(InvalidRequestError, match="no such model") as refused:
        connect(Script(RETIRED), fallback=[host(Script(RETIRED))]).ask("x", ONE)
    assert refused.value.fatal


def test_a_split_is_cut_again_for_a_fallback_with_lower_limits(connect):
    small = MockJev()
    client = connect(always(402), fallback=[host(small, limits=Limits(longest=700, total=700))])
    assert client.ask_split(Text("A sentence. " * 600), ONE).complete
    assert small.request_count > 1
    assert client.usage.input_tokens / small.request_count <= 700


def test_one_deadline_and_one_budget_cover_the_chain(connect):
    with pytest.raises(DeadlineError, match=r"timeout of 0\.1 s"):
        connect(failing("stall"), fallback=[host(failing("stall"))], timeout=0.1).ask("x", ONE)
    second = Script(reply())
    client = connect(Script(reply(), httpx.Response(402)), fallback=[host(second)], budget=30e-6)
    assert [client.ask("x", ONE).host for _ in range(2)] == ["127.0.0.1", SECOND]
    with pytest.raises(BudgetError):
        client.ask("x", ONE)


def test_each_host_keeps_to_its_own_rate(connect):
    slow = RateLimit(requests_per_second=0.01)
    client = connect(Script(reply()), rate_limit=slow, fallback=[host(Script(reply()))], timeout=10)
    assert [client.ask("x", ONE).host for _ in range(3)] == ["127.0.0.1", SECOND, SECOND]


# Models


def test_a_named_fallback_takes_its_preset_and_key_and_the_same_version(connect, monkeypatch):
    monkeypatch.setenv("OPENROUTER_BASE_URL", f"http://{SECOND}/api/v1")
    monkeypatch.setenv("OPENROUTER_API_KEY", "openrouters-key")
    monkeypatch.setenv("TYPESAFE_FALLBACK", " OpenRouter, ")
    script = Script(httpx.Response(503), reply())
    assert connect(script, model="jev-1.13.0").ask("x", ONE).host == "openrouter"
    sent = script.requests[1]
    assert (str(sent.url), script.sent["model"]) == (f"http://{SECOND}/api/v1/systemone", "typesafe/jev-1.13")
    assert sent.headers["authorization"] == "Bearer openrouters-key"
    with pytest.raises(ServerError):
        connect(always(503), fallback=[], retry=RetryPolicy(max_retries=0)).ask("x", ONE)


@pytest.mark.parametrize(
    ("first", "alias", "second", "asked"),
    [
        ("typesafe", "jev-latest", "openrouter", "typesafe/jev-1.14"),
        ("typesafe", "jev-preview", "openrouter", "typesafe/jev-1.16"),
        ("litellm", "jev-latest", "vercel", "typesafe-ai/jev-1.14.0"),
        ("openrouter", "jev-latest", "typesafe", "jev-1.16.0"),
        ("typesafe", "jev-latest", "litellm", "jev-latest"),
        ("vercel", "jev-latest", "typesafe", "jev-latest"),
    ],
)
def test_a_new_client_asks_a_fallback_for_the_documented_version(connect, first, alias, second, asked):
    fallback = Script(reply())
    client = connect(always(402), provider=first, fallback=[host(fallback, provider=second, api_key="k")])
    client.ask("x", ONE, model=alias)
    assert fallback.sent["model"] == asked


def test_a_fallback_follows_the_first_hosts_alias_within_a_batch(connect):
    refusal = httpx.Response(503)
    first = Script(reply(model="jev-1.16.0"), refusal, reply(model="jev-1.17.0"), refusal)
    second = Script(reply(model="typesafe/jev-1.13-20260917"))
    client = connect(first, fallback=[host(second, provider="openrouter", api_key="k")], max_concurrency=1)
    client.ask_many(["a", "b", "c", "d", "e"], ONE)
    asked = [json.loads(request.content)["model"] for request in second.requests]
    assert asked == ["typesafe/jev-1.16", "typesafe/jev-1.17", "typesafe/jev-1.17"]
    assert first.sent["model"] == "jev-latest"


def test_a_fallback_is_left_out_once_the_alias_has_moved_to_a_version_that_it_lacks(connect):
    second = Script(reply())
    first = Script(reply(model="jev-1.16.0"), httpx.Response(402))
    client = connect(first, fallback=[host(second, provider="cloudflare", api_key="k")])
    client.ask("x", ONE)
    with pytest.raises(CreditError):
        client.ask("x", ONE)
    assert not second.requests


def test_a_fallback_that_lacks_the_version_behind_the_alias_is_refused_by_that_version(connect):
    fallback = host(MockJev(), provider="cloudflare", api_key="k")
    with pytest.raises(ConfigurationError, match=r"not known to serve jev-1\.16\.0"):
        connect(Script(reply()), provider="openrouter", fallback=[fallback])


def test_under_the_mock_a_fallbacks_preset_leads_to_the_mock(jev_mock, jev_url):
    jev_mock.when(provider="typesafe").fail("out_of_credit")
    with JevClient(base_url=jev_url, fallback=["vercel"]) as client:
        assert client.ask("x", ONE).host == "vercel"
    assert jev_mock.request_count == 2


@pytest.mark.parametrize(("provider", "model"), [("databricks", "jev-1.13.0"), ("ollama", None)])
def test_a_fallback_that_lacks_the_model_is_refused_when_the_client_is_made(connect, provider, model):
    with pytest.raises(ConfigurationError, match=f"fallback {provider} is not known to serve"):
        connect(Script(reply()), model=model, fallback=[host(MockJev(), provider=provider, api_key="k")])


def test_a_fallback_that_cannot_take_a_call_is_left_out_of_it(connect):
    second = Script(reply())
    client = connect(always(402), fallback=[host(second, provider="vercel", api_key="k")])
    with pytest.raises(CreditError):
        client.ask("x", ONE, model="jev-1.12.0")
    with pytest.raises(CreditError):
        client.ask({"photo": Image(png())}, ONE)
    assert not second.requests


def test_the_same_model_is_cached_across_the_chain(connect, tmp_path):
    def ask(first):
        second = Script(reply())
        response = connect(first, fallback=[host(second)], cache=tmp_path / "c").ask("x", ONE)
        return response.host, response.cached, len(first.requests) + len(second.requests)

    assert ask(always(503)) == (SECOND, False, 2)
    assert ask(Script(reply())) == (SECOND, True, 0)


def test_a_fallbacks_answer_for_an_alias_expires_as_the_first_hosts_would(connect, tmp_path):
    def ask(first, **options):
        fallback = host(Script(reply()), provider="vercel", api_key="k")
        response = connect(first, fallback=[fallback], cache=Cache(tmp_path / "c", **options)).ask("x", ONE)
        return response.model, response.cached

    moved = Script(reply(model="jev-1.16.0"))
    assert ask(always(503)) == ("jev-1.14.0", False)
    assert ask(moved) == ("jev-1.14.0", True)
    assert ask(moved, alias_ttl=1e-6) == ("jev-1.16.0", False)


def test_another_model_answers_where_it_is_named_and_is_never_cached_as_the_first(connect, tmp_path):
    second = Script(reply(model="nimble"))
    options = {"fallback": [host(second, provider="ollama", model="nimble")], "cache": tmp_path / "c"}
    during = connect(always(402), **options)
    responses = [
        during.ask("x", ONE),
        during.ask("x", ONE),
        connect(Script(reply()), **options).ask("x", ONE),
    ]
    assert second.sent["model"] == "nimble"
    assert [(one.model, one.cached) for one in responses] == [
        ("nimble", False),
        ("nimble", True),
        ("jev-1.14.0", False),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fallback": [{"base_url": "http://127.0.0.1"}]}, "fallback is a list"),
        ({"fallback": "nowhere"}, "Fallback 1: provider is one of"),
        ({"fallback": ["openrouter"]}, "Fallback 1: There is no API key. Set OPENROUTER_API_KEY"),
        ({"hedge": 0.5}, "hedge is True or False"),
        ({"on_call": "log"}, "on_call must be a function"),
        ({"extra_body": {"model": "x"}}, "extra_body cannot set"),
    ],
)
def test_a_wrong_setting_is_named(connect, options, message):
    with pytest.raises(ConfigurationError, match=message):
        connect(Script(reply()), **options)


def test_a_host_shows_no_key_and_is_never_pickled():
    described = Host(base_url="http://127.0.0.1", api_key=KEY)
    assert KEY not in repr(described) + repr(vars(described))
    with pytest.raises(TypeError, match="holds a key"):
        pickle.dumps(described)
    with pytest.raises(TypeError, match="Host takes no keyword 'timeout'"):
        Host(timeout=1)


# Hedging


@pytest.mark.parametrize("served", [True, False])
def test_a_hedged_request_answers_for_an_attempt_that_stalls_and_both_count_as_spent(
    connect, jev_mock, jev_url, served
):
    events = []
    client = connect(jev_url if served else jev_mock, hedge=True, on_event=events.append, timeout=20)
    jev_mock.when().fail("stall", times=1)
    response = client.ask("x", ONE)
    assert (response.usage.requests, jev_mock.request_count) == (2, 2)
    assert response.usage == client.usage
    eventually(lambda: len(events) == 4)
    assert [(one.attempt, one.error) for one in events[2:]] == [(2, None), (1, "Cancelled")]


def test_a_hedged_request_goes_to_the_next_host_in_a_batch_too(connect):
    client = connect(failing("stall"), fallback=[host(MockJev())], hedge=True, timeout=3)
    assert client.ask_many(["x"], ONE)[0].host == SECOND
    eventually(lambda: not [one for one in threading.enumerate() if one.name == "typesafe-jev"])


def test_a_hedged_request_that_is_refused_or_over_budget_leaves_the_attempt_alone(connect):
    slow = {"hedge": True, "timeout": 3}
    client = connect(failing("latency", seconds=1.2), fallback=[host(always(422))], **slow)
    assert client.ask("x", ONE).usage.requests == 1
    mock = failing("latency", seconds=1.2)
    assert connect(mock, budget=15e-6, base_url="http://127.0.0.1", **slow).ask("x", ONE).usage.requests == 1
    assert mock.request_count == 1


def test_a_loser_that_cannot_be_broken_off_holds_nothing_up_and_is_counted_once():
    release, finished = threading.Event(), []

    def stuck(request):
        release.wait(20)
        return reply()

    options = {"base_url": "http://127.0.0.1", "api_key": KEY, "hedge": True, "timeout": 3}
    client = JevClient(
        transport=httpx.MockTransport(stuck),
        fallback=[host(Script(reply()))],
        on_event=finished.append,
        **options,
    )
    assert client.ask("x", ONE).host == SECOND
    release.set()
    eventually(lambda: len(finished) == 4)
    assert client.usage.requests == 2


def test_a_transports_own_error_comes_out_of_a_hedged_call(connect):
    with pytest.raises(ZeroDivisionError):
        connect(lambda request: 1 / 0, hedge=True).ask("x", ONE)


# on_call


def test_each_call_is_reported_once_however_it_ends(connect, tmp_path):
    records = []
    first = Script(httpx.Response(503), httpx.Response(422))
    client = connect(first, fallback=[host(Script(reply()))], on_call=records.append, cache=tmp_path / "c")
    client.ask("x", ONE)
    client.ask("x", ONE)
    for state in ("refused", float("nan")):
        with pytest.raises(InvalidRequestError):
            client.ask(state, ONE)
    assert [(one.outcome, one.host, one.model, one.attempts, one.cached) for one in records] == [
        ("answered", SECOND, "jev-1.14.0", 2, False),
        ("answered", SECOND, "jev-1.14.0", 0, True),
        ("InvalidRequestError", "127.0.0.1", "jev-latest", 1, False),
        ("InvalidRequestError", None, "jev-latest", 0, False),
    ]
    assert (records[0].usage, records[0].request_id) == (client.usage, "req_1")
    assert records[0].seconds > 0


def test_each_item_and_each_part_is_a_call_and_so_is_one_that_is_cancelled(connect, jev_mock):
    records = []
    client = connect(jev_mock, on_call=records.append)
    client.ask_many(["a", float("nan")], ONE, return_errors=True)
    client.ask_split(Diff.parse(files(2)), ONE, per="file")
    jev_mock.when(state="slow").fail("stall")
    with client.stream_many(["fast", "slow"], ONE) as results:
        next(results)
        eventually(lambda: jev_mock.request_count == 5)
    assert sorted(one.outcome for one in records) == ["InvalidRequestError", *["answered"] * 4, "cancelled"]


def test_a_broken_on_call_loses_no_answer(connect, jev_mock, caplog):
    assert connect(jev_mock, on_call=lambda record: 1 / 0).ask("x", ONE).answers
    assert "on_call hook failed" in caplog.text


# Giving up

SOON = RetryPolicy(give_up_after=0.5, max_retries=1000, backoff_initial=0.02, backoff_max=0.02)


@pytest.mark.parametrize(("fault", "cause"), [("overloaded", OverloadedError), ("stall", DeadlineError)])
def test_a_batch_gives_up_with_the_real_cause_and_keeps_its_answers(connect, jev_mock, fault, cause):
    client = connect(jev_mock, retry=SOON)
    client.ask("Warm up", ONE)
    jev_mock.when(state="bad").fail(fault)
    with pytest.raises(BatchError, match=r"No answer came for 0\.5 s") as stopped:
        client.ask_many(["good", *["bad"] * 500], ONE, return_errors=True)
    assert (type(stopped.value.error), stopped.value.fatal, list(stopped.value.responses)) == (
        cause,
        True,
        [0],
    )


def test_a_batch_gives_up_on_an_hours_wait(connect):
    client = connect(failing("rate_limited", retry_after=3600), retry=SOON, max_concurrency=2)
    with pytest.raises(BatchError, match="rate limit") as stopped:
        client.ask_many(["x"] * 500, ONE, return_errors=True)
    assert stopped.value.error.retry_after > 3500


def test_a_split_gives_up_and_keeps_its_answers(connect, jev_mock):
    client = connect(jev_mock, retry=SOON)
    client.ask("Warm up", ONE)
    jev_mock.when(state="value_1_").fail("stall")
    with pytest.raises(IncompleteError, match="No answer came") as stopped:
        client.ask_split(Diff.parse(files(3)), ONE, per="file")
    assert list(stopped.value.result.by_file) == ["f0.py", "f2.py"]


def test_time_spent_on_the_source_or_between_answers_is_no_silence(connect, jev_mock):
    jev_mock.when().fail("latency", seconds=0.1)

    def slowly():
        yield from "abcdefgh"
        time.sleep(0.7)
        yield "i"

    client = connect(jev_mock, retry=SOON, max_concurrency=1)
    client.ask("Warm up", ONE)
    with client.stream_many(slowly(), ONE) as results:
        assert len(list(results)) == 9


# Keywords


def test_one_call_or_one_split_can_pass_the_cache_by(connect, jev_mock, tmp_path):
    client = connect(jev_mock, cache=tmp_path / "c")
    client.ask("x", ONE)
    assert not client.ask("x", ONE, cached=False).cached
    assert client.ask_split("x", ONE, cached=False).usage.requests == 1
    assert client.ask_split("x", ONE).usage.requests == 0


def test_repeats_report_progress(connect, jev_mock):
    seen = []
    connect(jev_mock).ask_repeated("x", ONE, times=2, progress=lambda *counts: seen.append(counts))
    assert seen[-1] == (2, 2)


@pytest.mark.parametrize("method", ["ask", "ask_many", "ask_repeated", "ask_split"])
def test_a_mistyped_keyword_names_the_callers_method(connect, jev_mock, method):
    with pytest.raises(TypeError, match=rf"^{method}\(\) got an unexpected keyword argument 'timeuot'"):
        getattr(connect(jev_mock), method)(["x"], {"q": Noul("?")}, timeuot=1)


def test_the_environment_can_name_an_exact_endpoint(monkeypatch):
    script = Script(reply())
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    monkeypatch.setenv("TYPESAFE_ENDPOINT", "http://127.0.0.1:2/v1/decisions")
    assert JevClient(transport=httpx.MockTransport(script)).ask("x", ONE).host == SECOND
    assert script.requests[0].url.path == "/v1/decisions"
    monkeypatch.setenv("TYPESAFE_BASE_URL", f"http://{THIRD}")
    with pytest.raises(ConfigurationError, match="not both"):
        JevClient(transport=httpx.MockTransport(script))
    monkeypatch.setenv("TYPESAFE_MOCK_URL", f"http://{THIRD}")  # The real endpoint must not escape the mock.
    assert JevClient(transport=httpx.MockTransport(script)).ask("x", ONE).host == THIRD


@pytest.mark.parametrize("provider", ["typesafe", None])
def test_an_endpoints_key_does_not_go_to_the_service_as_a_fallback(monkeypatch, provider):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    monkeypatch.setenv("TYPESAFE_ENDPOINT", "http://127.0.0.1:2/v1/decisions")
    second = Script(reply())
    options = {"provider": provider, "transport": httpx.MockTransport(second)}
    first = httpx.MockTransport(always(503))
    with pytest.raises(ConfigurationError, match="needs its own api_key"):
        JevClient(transport=first, fallback=[Host(**options)])
    JevClient(transport=first, fallback=[Host(api_key="its-own", **options)]).ask("x", ONE)
    assert second.requests[0].headers["authorization"] == "Bearer its-own"
