"""Which requests the cache answers: keys, origins, aliases, and identical requests under way."""

import math
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest

from mockserver import MockJev
from tests.support import KEY, ONE, Script, eventually, reply
from typesafe_jev import (
    BatchError,
    Box,
    Cache,
    CacheError,
    Choice,
    DeadlineError,
    Diff,
    Host,
    InvalidRequestError,
    InvalidResponseError,
    JevClient,
    Limits,
    Noul,
    NoulAnswer,
    Response,
    Score,
    ServerError,
    Usage,
)
from typesafe_jev.client import clock
from typesafe_jev.client.admission.retry import jitter_source
from typesafe_jev.client.cache import CacheBusy, CacheStore
from typesafe_jev.client.cache_file import CachePlace, Entry
from typesafe_jev.client.flows.caching import through_cache
from typesafe_jev.client.flows.steps import Wait, Work
from typesafe_jev.client.flows.waiting import Deadline
from typesafe_jev.wire.request import EncodedQuestions

EVERY_KIND = {
    "n": Noul("PRIVATE?"),
    "PRIVATE": Choice("?", ["a", "PRIVATE"]),
    "s": Score("?", ["PRIVATE", "b"]),
    "b": Box("?"),
}
SENDING = object()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "cache.sqlite"


def plain_client(handler, **options):
    return JevClient(
        transport=httpx.MockTransport(handler), api_key=KEY, base_url="http://127.0.0.1", **options
    )


# Hits


def test_a_hit_is_marked_free_and_the_same(connect, jev_mock, path):
    jev_mock.configure(drift=0.2)
    first = connect(jev_mock, cache=path).ask("PRIVATE", EVERY_KIND)
    client = connect(jev_mock, cache=path, budget=0)
    second = client.ask("PRIVATE", EVERY_KIND)
    assert (first.cached, second.cached, jev_mock.request_count) == (False, True, 1)
    assert (second.answers, second.model) == (first.answers, first.model)
    assert second.usage == client.usage == Usage()
    stored = b"".join(file.read_bytes() for file in path.parent.iterdir())
    assert b"PRIVATE" not in stored
    assert KEY.encode() not in stored


def test_the_key_is_endpoint_model_and_ordered_content(connect, jev_mock, path):
    state = {"a": 1, "b": 2}
    client = connect(jev_mock, cache=path)
    client.ask(state, ONE)
    assert not client.ask({"b": 2, "a": 1}, ONE).cached
    assert not client.ask(state, {"q": Noul("Other?")}).cached
    assert not client.ask(state, ONE, model="jev-1.13.0").cached
    assert not connect(jev_mock, cache=path, base_url="http://127.0.0.1:2").ask(state, ONE).cached
    assert connect(jev_mock, cache=path, api_key="another", compression="gzip").ask(state, ONE).cached


def test_an_interrupted_batch_resumes_without_paying_again(connect, jev_mock, path):
    jev_mock.when(state="17").fail("out_of_credit", times=1)
    states = list(map(str, range(40)))
    with pytest.raises(BatchError):
        connect(jev_mock, cache=path, max_concurrency=3).ask_many(states, ONE)
    assert len(connect(jev_mock, cache=path).ask_many(states, ONE)) == 40
    assert sum(one.status == 200 for one in jev_mock.requests) == 40


def test_a_rejected_answer_is_not_kept(connect, jev_mock, path):
    jev_mock.when().fail("out_of_range", times=1)
    client = connect(jev_mock, cache=path)
    with pytest.raises(InvalidResponseError):
        client.ask("x", ONE)
    assert not client.ask("x", ONE).cached


def test_hits_in_a_batch_are_reported_and_checked_like_any_other(connect, jev_mock, path):
    records = []
    client = connect(jev_mock, cache=path, on_call=records.append)
    paid, hits = (client.ask_many(list("abc"), ONE) for _ in range(2))
    assert [(one.cached, one.host) for one in hits] == [(True, paid[0].host)] * 3
    assert [record.cached for record in records] == [False] * 3 + [True] * 3
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("UPDATE answers SET readings = '[[7]]'")
    with pytest.raises(BatchError, match="corrupt"):
        client.ask_many(list("abc"), ONE)


def test_processes_that_race_agree_on_every_answer(jev_mock, jev_url, path):
    jev_mock.configure(drift=0.3)
    program = """
import sys
from typesafe_jev import JevClient, Noul
with JevClient(cache=sys.argv[1]) as jev:
    print([one.answers["q"].noul for one in jev.ask_many(list("abcdefghij") * 3, {"q": Noul("?")})])
"""
    children = [
        subprocess.Popen([sys.executable, "-c", program, path], stdout=subprocess.PIPE) for _ in range(3)
    ]
    outputs = {child.communicate()[0] for child in children}
    assert [child.returncode for child in children] == [0] * 3
    assert len(outputs) == 1


def test_the_first_answer_stored_stands(path):
    def let_another_store_first(_):
        plain_client(Script(reply({"q": {"type": "noul", "noul": 0.1}}, model="first")), cache=path).ask(
            "x", ONE
        )
        return reply()

    response = plain_client(let_another_store_first, cache=path).ask("x", ONE)
    assert (response.answers["q"].noul, response.model) == (0.1, "first")
    assert (response.cached, response.usage.requests) == (False, 1)


# Mocks and real hosts


def mock_reply():
    response = reply({"q": {"type": "noul", "noul": 0.1}})
    response.headers["x-jev-mock"] = "any-key"
    return response


@pytest.mark.parametrize("is_mock", [True, False])
def test_every_result_says_whether_the_mock_gave_it(connect, jev_mock, path, is_mock):
    server = jev_mock if is_mock else lambda _: reply()
    client = connect(server, cache=path, limits=Limits(longest=500, total=800))
    long_text = "".join(f"Parcel {number} is late. " for number in range(200))
    diff = Diff.parse("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-old\n+new\n")
    for is_cached in False, True:
        response = client.ask("x", ONE)
        (long_item,) = client.ask_many([long_text], ONE, split=True)
        assert response.cached == long_item.cached == is_cached
        split = client.ask_split(diff, ONE, per="file")
        results = [response, long_item, split, split.parts[0], split.by_file["a.py"]]
        results += client.ask_many(["same"] * 3, ONE)
        results.append(client.ask_repeated("x", ONE))
        assert [result.mock for result in results] == [is_mock] * len(results)


def test_a_server_that_takes_a_mocks_address_is_asked_for_itself(connect, path):
    script = Script(mock_reply(), reply())
    responses = [connect(script, cache=path, model="jev-1.14.0").ask("x", ONE) for _ in range(3)]
    assert [(*reading(response), response.mock) for response in responses] == [
        (0.1, False, True),
        (0.9, False, False),
        (0.9, True, False),
    ]


def test_a_mock_and_a_real_host_at_one_url_keep_their_own_answers(path):
    real = plain_client(Script(reply()), cache=path)
    mocked = MockJev().client(cache=path, base_url="http://127.0.0.1")
    for state, clients in ("a", [real, mocked]), ("b", [mocked, real]):
        for is_cached in False, True:
            for client in clients:
                response = client.ask(state, ONE)
                assert (response.cached, response.mock) == (is_cached, client is mocked)


def test_a_real_answer_that_came_through_a_recorder_stays_real(path, monkeypatch):
    monkeypatch.setenv("TYPESAFE_CACHE_SCOPE", "http://127.0.0.1 the-recorder")
    client = plain_client(Script(reply()), cache=path)
    responses = [client.ask("x", ONE) for _ in range(2)]
    assert [(response.cached, response.mock) for response in responses] == [(False, False), (True, False)]


# Aliases


@pytest.mark.parametrize(
    ("model", "expires"),
    [
        ("jev-latest", True),
        ("typesafe/jev-1.14", True),
        ("jev-1.14.0-preview", True),
        ("jev-1.14.0", False),
        ("typesafeai-jev-1-14-0", False),
        ("typesafe/jev-1.14-20261014", False),
    ],
)
def test_an_alias_expires_after_a_day_and_is_then_stored_anew(path, monkeypatch, model, expires):
    client = plain_client(Script(reply()), cache=path, model=model)
    hits = []
    for age in 0, 86_399, 86_400, 86_401:
        monkeypatch.setattr("time.time", lambda age=age: 1e9 + age)
        hits.append(client.ask("x", ONE).cached)
    assert hits == [False, True, not expires, True]


def replies_from(*models):
    return Script(*(reply(model=model) for model in models))


@pytest.mark.parametrize("cached", [True, False])
def test_an_alias_that_is_seen_to_move_loses_its_old_answers(connect, path, cached):
    script = replies_from("jev-1.14.0", "jev-1.14.0", "jev-1.14.0", "jev-1.16.0")
    client = connect(script, cache=path)
    client.ask_many(["a", "b"], ONE)
    client.ask("a", ONE, model="jev-1.14.0")
    assert client.ask("a", ONE).cached
    client.ask_many(["c"], ONE, cached=cached)

    later_client = connect(script, cache=path)
    # The later client goes first, so that it can know of the move only from the file.
    for asker, state in (later_client, "b"), (client, "a"):
        responses = [asker.ask(state, ONE) for _ in range(2)]
        assert [response.cached for response in responses] == [False, True]
        assert {response.model for response in responses} == {"jev-1.16.0"}
    assert client.ask("a", ONE, model="jev-1.14.0").cached


def test_a_late_reply_from_the_old_version_does_not_bring_its_answers_back(path):
    client = plain_client(replies_from("jev-1.14.0", "jev-1.16.0", "jev-1.14.0"), cache=path)
    assert [client.ask(state, ONE).cached for state in "abca"] == [False] * 4


@pytest.mark.parametrize("cached", [True, False])
def test_a_move_counts_even_if_the_file_cannot_record_it(path, cached, caplog):
    client = plain_client(replies_from("jev-1.14.0", "jev-1.16.0"), cache=path)
    client.ask("a", ONE)
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("CREATE TRIGGER broken AFTER UPDATE ON aliases BEGIN SELECT * FROM missing; END")
    client.ask_many(["b"], ONE, cached=cached)
    assert "was not stored in the cache. The cache" in caplog.text
    assert client.ask("a", ONE).model == "jev-1.16.0"


@pytest.mark.parametrize("models", [("laya:en", "laya:de"), ("jev-1.14.0", "typesafe/jev-1.14-20261014")])
def test_a_router_or_another_name_for_the_version_is_no_move(path, models):
    client = plain_client(replies_from(*models), cache=path)
    assert [client.ask(state, ONE).cached for state in "abab"] == [False, False, True, True]


def test_a_fallbacks_answer_for_an_alias_goes_when_that_alias_moves(path):
    first = Script(httpx.Response(402), reply(model="jev-1.16.0"))
    transport = httpx.MockTransport(replies_from("typesafe/jev-1.14-20261014"))
    fallback = Host(provider="openrouter", base_url="http://127.0.0.1:2", api_key=KEY, transport=transport)
    responses = [plain_client(first, cache=path, fallback=fallback).ask(state, ONE) for state in "aaba"]
    assert [response.cached for response in responses] == [False, True, False, False]
    assert responses[-1].model == "jev-1.16.0"


def test_each_alias_moves_by_itself(path):
    client = plain_client(replies_from("jev-1.14.0", "jev-1.16.0"), cache=path)
    models = ["jev-latest", "jev-preview"] * 2
    assert [client.ask("x", ONE, model=model).cached for model in models] == [False, False, True, True]


# Identical requests under way


def test_identical_requests_under_way_are_paid_for_once(connect, jev_mock, path):
    jev_mock.when().fail("latency", seconds=0.05)
    client = connect(jev_mock, cache=path)
    results = client.ask_many(["same"] * 6 + ["other"], EVERY_KIND)
    assert (jev_mock.request_count, sum(one.cached for one in results)) == (2, 5)
    assert all(one.answers == results[0].answers for one in results[:6])
    assert sum((one.usage for one in results), Usage()) == client.usage
    assert not any(one.cached for one in client.ask_many(["same"] * 2, EVERY_KIND, cached=False))


def test_when_the_first_of_them_fails_another_is_sent(connect, path):
    script = Script(httpx.Response(400), reply())
    results = connect(script, cache=path).ask_many(["same"] * 4, ONE, return_errors=True)
    assert (sum(isinstance(one, InvalidRequestError) for one in results), len(script.requests)) == (1, 2)


def test_waiting_for_an_identical_request_keeps_to_the_timeout(connect, jev_mock, path):
    jev_mock.when().fail("stall")
    client = connect(jev_mock, cache=path)
    with ThreadPoolExecutor() as threads:
        first = threads.submit(client.ask, "x", ONE, timeout=1)
        eventually(lambda: jev_mock.request_count)
        with pytest.raises(DeadlineError, match=r"0\.01 s"):
            client.ask("x", ONE, timeout=0.01)
        assert isinstance(first.exception(), DeadlineError)
    assert jev_mock.request_count == 1


# The flow, a step at a time, on a clock that the test moves


def answered(noul, model="jev-1.14.0"):
    return Response(
        answers={"q": NoulAnswer(noul=noul)}, model=model, usage=Usage(requests=1), request_id="r"
    )


class Client:
    """As much of one as the flow needs. Every answer that it pays for is 0.9."""

    def __init__(self, path):
        self.cache = CacheStore(Cache(path))
        self.now = 100.0
        self.events = []
        self.client = SimpleNamespace(versions_by_alias_key={})
        self.queues = SimpleNamespace(under_way={}, new_signal=threading.Event)

    def new_emitter(self):
        return lambda kind, **fields: self.events.append((kind, fields))

    def ask(self, deadline=None, keys=(b"key",)):
        def send():
            yield SENDING
            return answered(0.9)

        places = [CachePlace(key, host="host") for key in keys]
        questions, deadline = EncodedQuestions(ONE), deadline or Deadline(60)
        return through_cache(self, self.cache, places, lambda: places[0], questions, deadline, send())

    def sending(self, *args, **options):
        """A flow that has missed the cache and awaits its reply."""
        flow = self.ask(*args, **options)
        assert flow.send(next(flow).call()) is SENDING
        return flow

    def finish(self, flow, failure=None):
        """Perform its steps. With a `failure`, every use of the file raises that."""
        try:
            step = next(flow)
            while True:
                if isinstance(step, Work):
                    step = flow.throw(failure) if failure else flow.send(step.call())
                else:
                    self.now += step.seconds if isinstance(step, Wait) else 0
                    step = next(flow)
        except StopIteration as end:
            return end.value


@pytest.fixture
def client(tmp_path, monkeypatch):
    client = Client(tmp_path / "cache.sqlite")
    monkeypatch.setattr(clock, "now", lambda: client.now)
    monkeypatch.setattr(jitter_source, "random", lambda: 0.625)  # So a lock is tried 32 times a second.
    return client


def reading(response):
    return response.answers["q"].noul, response.cached


def test_a_key_is_paid_for_once(client):
    responses = [client.finish(client.ask(keys=[key])) for key in (b"a", b"b", b"a")]
    assert [reading(one) for one in responses] == [(0.9, False), (0.9, False), (0.9, True)]
    assert (client.queues.under_way, client.events) == ({}, [])


def test_an_answer_is_looked_for_under_each_key_and_stored_under_the_first(client):
    orders = [b"a", b"b"], [b"b"], [b"c", b"a"], [b"c"]
    assert [client.finish(client.ask(keys=keys)).cached for keys in orders] == [False, False, True, False]


def test_a_paid_answer_is_stored_even_if_the_call_is_cancelled(client):
    assert next(client.sending()).even_if_cancelled


def test_a_hit_is_shared_with_those_who_waited_for_the_look(client):
    client.finish(client.ask())
    leader, follower = client.ask(), client.ask()
    look, _ = next(leader), next(follower)
    with pytest.raises(StopIteration):
        leader.send(look.call())
    assert reading(client.finish(follower, CacheError())) == (0.9, True)


def test_only_identical_requests_wait_and_they_need_no_file(client):
    leader, follower = client.sending(), client.ask()
    client.sending(keys=[b"other"]).close()
    wait = next(follower)
    assert (wait.seconds, wait.signal.is_set()) == (60, False)
    client.finish(leader)
    assert wait.signal.is_set()
    assert reading(client.finish(follower, CacheError())) == (0.9, True)


@pytest.mark.parametrize("ending", [ServerError, GeneratorExit])
def test_a_follower_leads_once_its_leader_fails_or_is_cancelled(client, ending):
    leader, follower = client.sending(), client.ask(Deadline(0.5))
    wait = next(follower)
    with pytest.raises(ending):
        leader.throw(ending())
    assert wait.signal.is_set()
    assert reading(client.finish(follower)) == (0.9, False)


def test_a_follower_gives_up_at_its_deadline_and_leaves_the_leader_in_place(client):
    leader = client.sending()
    for _ in range(2):
        with pytest.raises(DeadlineError):
            client.finish(client.ask(Deadline(2)))
    assert (client.now, reading(client.finish(leader))) == (104, (0.9, False))


def test_a_patient_deadline_stands_still_behind_a_leader_and_at_the_file(client):
    leader, deadline = client.sending(), Deadline(2, patient=True)
    follower = client.ask(deadline)
    assert next(follower).seconds == math.inf
    client.now += 30
    leader.close()
    look = next(follower)
    client.now += 30
    assert (follower.send(look.call()), deadline.remaining()) == (SENDING, 2)


def test_an_answer_that_another_stored_first_goes_to_the_leader_and_its_followers(client):
    leader, follower = client.sending(), client.ask()
    next(follower)
    client.cache.put(CachePlace(b"key"), Entry.of(answered(0.1, "first")))
    led, followed = client.finish(leader), client.finish(follower)
    assert (reading(led), led.model, led.usage.requests) == ((0.1, False), "first", 1)
    assert (reading(followed), followed.model) == ((0.1, True), "first")


def test_a_locked_file_is_tried_again_after_a_jittered_wait(client):
    flow = client.ask()
    next(flow)
    assert flow.throw(CacheBusy()) == Wait(1 / 32)
    assert reading(client.finish(flow)) == (0.9, False)


@pytest.mark.parametrize(("failure", "waited"), [(CacheBusy("why"), 8 - 1 / 32), (CacheError("why"), 0)])
def test_before_sending_an_unusable_file_is_an_error(client, failure, waited):
    with pytest.raises(CacheError, match="why") as caught:
        client.finish(client.ask(Deadline(8)), failure)
    assert (type(caught.value), client.now - 100) == (CacheError, waited)


@pytest.mark.parametrize(("timeout", "waited"), [(60, 5), (1, 1)])
def test_a_lock_holds_back_a_paid_answer_for_five_seconds_at_most(client, caplog, timeout, waited):
    leader, follower = client.sending(Deadline(timeout)), client.ask()
    next(follower)
    assert reading(client.finish(leader, CacheBusy("It is locked."))) == (0.9, False)
    assert client.now - 100 == waited - 1 / 32
    assert reading(client.finish(follower)) == (0.9, True)
    assert client.events == [("cache", {"error": "CacheError", "request_id": "r"})]
    assert "not stored in the cache. It is locked." in caplog.text


def test_a_hit_names_the_host_that_answered_for_the_leader_and_for_a_follower(client):
    leader, follower = client.sending(), client.ask()
    next(follower)
    client.finish(leader)
    assert (client.finish(follower).host, client.finish(client.ask()).host) == ("host", "host")
