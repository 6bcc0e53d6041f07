import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import httpx
import pytest

from tests.support import KEY, ONE, Script, eventually, reply
from typesafe_jev import (
    BatchError,
    Box,
    BudgetError,
    Cache,
    CacheError,
    Choice,
    ConfigurationError,
    DeadlineError,
    InvalidRequestError,
    InvalidResponseError,
    JevClient,
    Noul,
    Score,
    Usage,
)

EVERY_KIND = {
    "n": Noul("PRIVATE?"),
    "PRIVATE": Choice("?", ["a", "PRIVATE"]),
    "s": Score("?", ["PRIVATE", "b"]),
    "b": Box("?"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new folder" / "cache.sqlite"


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


def test_only_aliases_expire(connect, jev_mock, path):
    client = connect(jev_mock, cache=Cache(path, alias_ttl=0))
    hits = [client.ask("x", ONE, model=model).cached for model in ["jev-latest", "jev-1.14.0"] * 2]
    assert hits == [False, False, False, True]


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


def run_sql(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("Dear diary,\n" * 100), "corrupt or not a cache"),
        (lambda path: path.write_text("x"), "corrupt or not a cache"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt or not a cache"),
        (lambda path: run_sql(path, "PRAGMA user_version = 2"), "format 2, newer"),
        (lambda path: run_sql(path, "PRAGMA application_id = 0"), "not a cache"),
        (lambda path: run_sql(path, "UPDATE answers SET readings = '[[7]]'"), "corrupt"),
    ],
)
def test_an_unusable_file_is_reported_and_left_alone(connect, jev_mock, path, damage, message):
    connect(jev_mock, cache=path).ask("x", ONE)
    damage(path)
    before = path.read_bytes()
    with pytest.raises(CacheError, match=message):
        connect(jev_mock, cache=path).ask("x", ONE)
    assert path.read_bytes() == before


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


def plain_client(handler, **options):
    return JevClient(
        transport=httpx.MockTransport(handler), api_key=KEY, base_url="http://127.0.0.1", **options
    )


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


def test_an_answer_that_cannot_be_stored_is_returned_and_reported(connect, path, caplog):
    def damage_then_answer(_):
        path.write_text("x" * 200)
        return reply()

    events = []
    assert connect(damage_then_answer, cache=path, on_event=events.append).ask("x", ONE).answers
    assert (events[-1].kind, events[-1].error, events[-1].request_id) == ("cache", "CacheError", "req_1")
    assert f"not stored in the cache. The cache {path} is corrupt" in caplog.text


def test_a_lock_is_waited_for_within_the_timeout(connect, jev_mock, path):
    Cache(path)
    other = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN EXCLUSIVE")
    client = connect(jev_mock, cache=path)
    with pytest.raises(CacheError, match="locked"):
        client.ask("x", ONE, timeout=0.1)
    threading.Timer(0.1, other.close).start()
    assert [client.ask("x", ONE).cached for _ in range(2)] == [False, True]


def test_the_first_answer_stored_stands(path):
    def let_another_store_first(_):
        plain_client(Script(reply({"q": {"type": "noul", "noul": 0.1}}, model="first")), cache=path).ask(
            "x", ONE
        )
        return reply()

    response = plain_client(let_another_store_first, cache=path).ask("x", ONE)
    assert (response.answers["q"].noul, response.model) == (0.1, "first")
    assert (response.cached, response.usage.requests) == (False, 1)


def test_a_full_cache_drops_its_oldest_entries(jev_mock, path):
    questions, limit = {f"q{n}": Noul("?") for n in range(100)}, 60_000
    client, sizes = jev_mock.client(cache=Cache(path, max_bytes=limit)), []
    for number in range(120):
        client.ask(str(number), questions)
        sizes.append(path.stat().st_size)
    assert max(sizes) <= limit
    assert limit / 2 < min(sizes[-40:]) < limit * 0.9
    offline = jev_mock.client(cache=path, budget=0)
    kept = []
    for number in range(120):
        with suppress(BudgetError):
            kept.append(offline.ask(str(number), questions) and number)
    assert kept == list(range(kept[0], 120))
    assert 25 < len(kept) < 80


def test_a_tiny_limit_shrinks_a_file_to_its_newest_entry(jev_mock, path):
    jev_mock.client(cache=path).ask_many(list("abc"), ONE)
    client = jev_mock.client(cache=Cache(path, max_bytes=1))
    assert [client.ask(state, ONE).cached for state in "adda"] == [True, False, True, False]


@pytest.mark.parametrize("setting", [{"max_bytes": 0}, {"max_bytes": 1.5}, {"alias_ttl": -1}])
def test_a_bad_setting_is_named(path, setting):
    with pytest.raises(ConfigurationError, match=next(iter(setting))):
        Cache(path, **setting)


def test_a_batch_commits_answers_together_and_gives_none_before_it_is_stored(path, monkeypatch):
    groups, commit = [], Cache._commit
    together = threading.Barrier(8, timeout=30)
    monkeypatch.setattr("typesafe_jev.client.cache._SECONDS_BETWEEN_ANSWERS", 0.2)
    monkeypatch.setattr(Cache, "_commit", lambda self, writes: (groups.append(writes), commit(self, writes)))

    def answer(_):
        together.wait()
        return reply()

    with plain_client(answer, cache=path).stream_many(list("abcdefgh"), ONE) as results:
        for given, _ in enumerate(results, 1):
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("SELECT count(*) FROM answers").fetchone()[0] >= given
    assert len(groups) < sum(map(len, groups)) == 8


def test_each_answer_of_a_failed_commit_is_returned_and_reported(connect, jev_mock, path):
    Cache(path)
    run_sql(path, "CREATE TRIGGER broken AFTER INSERT ON answers BEGIN SELECT * FROM missing; END")
    events = []
    assert len(connect(jev_mock, cache=path, on_event=events.append).ask_many(list("abcdefgh"), ONE)) == 8
    assert sum(event.kind == "cache" for event in events) == 8


def test_hits_in_a_batch_are_reported_and_checked_like_any_other(connect, jev_mock, path):
    records = []
    client = connect(jev_mock, cache=path, on_call=records.append)
    paid, hits = (client.ask_many(list("abc"), ONE) for _ in range(2))
    assert [(one.cached, one.host) for one in hits] == [(True, paid[0].host)] * 3
    assert [record.cached for record in records] == [False] * 3 + [True] * 3
    run_sql(path, "UPDATE answers SET readings = '[[7]]'")
    with pytest.raises(BatchError, match="corrupt"):
        client.ask_many(list("abc"), ONE)


def test_a_batch_waits_for_a_lock(connect, jev_mock, path):
    Cache(path)
    other = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.1, other.close).start()
    assert len(connect(jev_mock, cache=path).ask_many(list("aab"), ONE)) == 3
    assert jev_mock.request_count == 2


@pytest.mark.skipif(sys.platform != "linux", reason="lists open files in /proc")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_the_file_is_open_during_a_batch_but_not_across_a_fork_or_afterwards(jev_mock, path):
    def is_open():
        return any(os.path.realpath(link) == str(path) for link in Path("/proc/self/fd").iterdir())

    with jev_mock.client(cache=path).stream_many(["a"], ONE) as results:
        list(results)
        assert is_open()
        if not (child := os.fork()):
            os._exit(is_open())
        assert os.waitpid(child, 0)[1] == 0
    jev_mock.client(cache=path).ask_many(["b"], ONE)
    assert not is_open()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_fork_closes_the_connection_that_another_thread_was_still_using(path):
    cache, in_use = Cache(path), threading.Event()

    def use():
        with cache._open("BEGIN"):
            in_use.set()
            threading.Event().wait(0.2)

    with cache._kept_open(), ThreadPoolExecutor() as threads:
        used = threads.submit(use)
        assert in_use.wait(30)
        if not (child := os.fork()):
            os._exit(len(sys.modules[Cache.__module__]._idle))
        assert os.waitpid(child, 0)[1] == 0
        used.result()
