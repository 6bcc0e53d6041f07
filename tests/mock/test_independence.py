"""No request's fate depends on another's, and no mock's answers are taken for another's."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from mockserver import MockJev
from mockserver.rules import conditions
from tests.support import DATA, KEY, ONE, png, reply
from typesafe_jev import Image, InvalidRequestError, JevClient, JevError, RetryPolicy


def read(client, state="x", **options):
    return client.ask(state, ONE, **options).answers["q"].noul


@pytest.mark.parametrize("served", [False, True], ids=["in process", "served"])
def test_a_slow_rule_holds_up_only_its_own_request(connect, jev_mock, jev_url, served):
    entered, release = threading.Event(), threading.Event()

    def hold(_):
        entered.set()
        return release.wait(30)

    jev_mock.when(state="slow").answer(hold)
    client = connect(jev_url if served else jev_mock)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(read, client, "slow")
        assert entered.wait(30)
        jev_mock.when(state="quick").answer(0.37)
        assert (read(client, "quick"), jev_mock.request_count) == (0.37, 1)
        release.set()
        assert held.result() == 0.98


def test_requests_that_match_at_once_share_out_a_rules_turns(jev_mock, jev_mock_client):
    together = threading.Barrier(4)
    rule = jev_mock.when(where=lambda _: together.wait(30) >= 0).answer(0.1, 0.2, times=2)
    jev_mock.when().answer(0.9)
    with ThreadPoolExecutor(4) as pool:
        assert (sorted(pool.map(read, [jev_mock_client] * 4)), rule.hits) == ([0.1, 0.2, 0.9, 0.9], 2)


def test_a_regex_that_backtracks_is_given_up(jev_mock, jev_mock_client, monkeypatch):
    monkeypatch.setattr(conditions, "_SEARCH_SECONDS", 0.05)
    jev_mock.when(state=re.compile(r"^(a|a)+$")).answer(0.1)
    with pytest.raises(InvalidRequestError, match="backtracks"):
        read(jev_mock_client, "a" * 60 + "!")
    assert len(jev_mock.errors) == 1


@pytest.mark.parametrize("text", ["print(f'{e}')", "É\nb", "aa—"])
@pytest.mark.parametrize(
    "pattern",
    [
        *map(re.compile, [r"f'{e}", r"z{e}", r"a{2}\N{EM DASH}", r"\{e}", "[{]e", "a{,2}—"]),
        *(re.compile("^é.b$", flags) for flags in (re.I, re.I | re.S, re.I | re.S | re.A)),
        re.compile("^ b # the second line", re.M | re.X),
    ],
)
def test_a_regex_means_what_it_means_to_re(pattern, text):
    mock = MockJev()
    rule = mock.when(state=pattern).answer(1)
    read(mock.client(), text)
    assert rule.hits == bool(pattern.search(text))


def test_faults_by_rate_go_by_content_and_not_by_arrival():
    def failed(states):
        mock = MockJev(seed=3)
        mock.when().fail("server_error", rate=0.5)
        client = mock.client(retry=RetryPolicy(max_retries=0))
        results = [client.ask_many([[state, Image(png())]], ONE, return_errors=True)[0] for state in states]
        return sorted(state for state, one in zip(states, results, strict=True) if isinstance(one, JevError))

    states = list("abcdefghijkl") * 2
    assert 4 < len(failed(states)) < 20
    assert failed(states) == failed(states[::-1])


def test_model_drift_moves_every_version_but_the_current_one():
    def readings(model, **settings):
        client = MockJev(**settings).client(model=model)
        return [read(client, state) for state in "abcdef"]

    moved = [readings(model, model_drift=0.2) for model in ("jev-1.13.0", "jev-1.16.0", "jev-latest")]
    assert moved[0] == readings("jev-1.13.0", model_drift=0.2) != moved[1] != moved[2] != moved[0]
    assert moved[2] == readings("jev-1.13.0") == readings("jev-1.16.0")


def scope(*answers, when=None, fail=None, **settings):
    mock = MockJev(**settings)
    if fail:
        mock.when().fail(fail)
    if answers:
        mock.when(**when or {}).answer(*answers)
    return mock.transport.jev_cache_scope()


def test_the_cache_scope_follows_all_that_decides_an_answer():
    def scopes():
        return [
            scope(),
            scope(seed=1),
            scope(strict=True),
            scope(model_drift=0.1),
            scope(provider="ollama"),
            scope(replay=DATA / "formats" / "recording-1.jsonl"),
            scope(1),
            scope(True),
            scope("1"),
            scope(1, 0),
            scope([1, 0]),
            scope(1, when={"state": "a" * 99 + "b"}),
            scope(1, when={"state": "a" * 99 + "c"}),
            scope(1, when={"state": re.compile("a")}),
            scope(1, when={"state": re.compile("a", re.I)}),
        ]

    assert len(set(scopes())) == len(scopes())
    assert scopes() == scopes()
    assert scope(1, fail="overloaded", requests_per_second=5) == scope(1)
    assert scope(bool) != scope(bool)


def test_a_cache_follows_the_script_and_keeps_the_mock_from_the_service(jev_mock, tmp_path):
    options = {"api_key": KEY, "base_url": "http://127.0.0.1", "cache": tmp_path / "c.sqlite"}
    client = JevClient(transport=jev_mock.transport, **options)
    jev_mock.when().answer(lambda _: 0.1)
    assert (read(client), read(client), jev_mock.request_count) == (0.1, 0.1, 1)
    jev_mock.when().answer(0.2)
    assert read(client) == 0.2
    assert read(JevClient(transport=httpx.MockTransport(lambda _: reply()), **options)) == 0.9


def test_two_served_mocks_never_share_a_cache_since_rules_come_later():
    first, second = (MockJev().environment("http://127.0.0.1:1")["TYPESAFE_CACHE_SCOPE"] for _ in range(2))
    assert first != second
