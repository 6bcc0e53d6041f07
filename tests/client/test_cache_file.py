"""The cache's file: its format, damage, locks, commits in groups, and size."""

import os
import shutil
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest

from tests.support import DATA, KEY, ONE, reply
from typesafe_jev import (
    Box,
    BudgetError,
    Cache,
    CacheError,
    Choice,
    ConfigurationError,
    JevClient,
    Noul,
    QuestionSet,
    Response,
    Score,
    Usage,
)
from typesafe_jev.client import cache as cache_module
from typesafe_jev.client.cache import CacheBusy, CacheStore
from typesafe_jev.client.cache_file import CachePlace, Entry
from typesafe_jev.wire.reply import read_answers
from typesafe_jev.wire.request import EncodedQuestions

PINNED = "jev-1.14.0"
ENTRY = Entry(PINNED, "[[0.9]]")
LATER = Entry(PINNED, "[[0.1]]")
PAGE = 4096
ASKED = EncodedQuestions(
    {"n": Noul("?"), "c": Choice("?", ["a", "b"]), "s": Score("?", ["low", "high"]), "b": Box("?")}
)


def store_at(path, **options):
    return CacheStore(Cache(path, **options))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.sqlite"


@pytest.fixture
def cache(tmp_path):
    return store_at(tmp_path / "cache.sqlite")


def connection(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def run_sql(path, statements):
    with connection(path) as database:
        database.executescript(statements)


# Settings


def test_the_edges_of_each_setting(path):
    Cache(path, alias_ttl=0, max_bytes=1)
    for name, value in ("alias_ttl", -1), ("max_bytes", 0), ("max_bytes", 1.5):
        with pytest.raises(ConfigurationError, match=f"^{name} "):
            Cache(path, **{name: value})


def test_a_path_is_fixed_and_its_folders_are_made_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = store_at("new/folder/cache.sqlite")
    monkeypatch.chdir(tmp_path / "new")
    cache.put(CachePlace(b"a"), ENTRY)
    assert store_at("folder/cache.sqlite").get(CachePlace(b"a")) == ENTRY


# The format


def test_every_kind_of_answer_is_stored_as_numbers(path):
    edges = {"top": 0.1, "bottom": 0.2, "left": 0.3, "right": 0.4}
    raw = {
        "n": {"type": "noul", "noul": 0.9},
        "c": {"type": "choice", "choice": "b", "confidence": 0.4, "probabilities": {"a": 0.3, "b": 0.7}},
        "s": {"type": "score", "score": 0.8, "confidence": 0.6, "probabilities": {"0": 0.2, "1": 0.8}},
        "b": {"type": "box", "box": edges, "confidence": 0.5},
    }
    answers = read_answers(raw, ASKED)
    entry = Entry.of(Response(answers=answers, model=PINNED, usage=Usage(requests=1)))
    assert entry.readings == "[[0.9], [1, 0.4, 0.3, 0.7], [0.8, 0.6, 0.2, 0.8], [0.5, 0.1, 0.2, 0.3, 0.4]]"
    hit = store_at(path).response_from(entry, ASKED)
    assert (hit.answers, hit.model, hit.usage, hit.cached) == (answers, PINNED, Usage(), True)


def test_an_answer_that_an_earlier_release_accepted_still_stands(path):
    asked = EncodedQuestions({"q": Score("?", ["low", "high"])})
    assert store_at(path).response_from(Entry(PINNED, "[[0.9, 1, 0, 1]]"), asked).answers["q"].score == 0.9


def test_a_hit_has_the_shape_of_its_questions(path):
    class Late(QuestionSet):
        q = ONE["q"]

    assert store_at(path).response_from(ENTRY, EncodedQuestions(Late)).answers.q.noul == 0.9


def test_the_first_entry_for_a_key_stands(path):
    cache = store_at(path)
    assert [cache.put(CachePlace(b"a"), one) for one in (ENTRY, LATER)] == [None, ENTRY]
    assert [store_at(path).get(CachePlace(key)) for key in (b"a", b"b")] == [ENTRY, None]


@pytest.mark.parametrize(("options", "seconds"), [({}, 86_400), ({"alias_ttl": 5}, 5)])
def test_an_alias_expires_on_the_second_and_a_version_never(path, monkeypatch, options, seconds):
    cache = store_at(path, **options)
    by_alias = CachePlace(b"a", alias_key=b"latest")
    now = 0.5
    monkeypatch.setattr("time.time", lambda: now)
    cache.put(by_alias, ENTRY)
    now += seconds - 0.25
    assert cache.get(by_alias) == ENTRY
    now += 0.25
    assert (cache.get(by_alias), cache.get(CachePlace(b"a"))) == (None, ENTRY)
    assert (cache.put(by_alias, LATER), cache.get(by_alias)) == (None, LATER)


def test_an_answer_that_names_no_version_does_not_expire_those_that_do(cache):
    cache.put(CachePlace(b"routed", alias_key=b"latest"), Entry("another-model", "[[0.9]]"))
    place = CachePlace(b"a", alias_key=b"latest")
    cache.put(place, ENTRY)
    assert cache.get(place) == ENTRY


def test_format_1_is_read_as_it_is_and_keeps_its_entries_when_a_write_upgrades_it(path):
    shutil.copy(DATA / "formats" / "cache-1.sqlite", path)
    with connection(path) as database:
        key, model, readings = database.execute("SELECT key, model, readings FROM answers").fetchone()
    before = path.read_bytes()
    cache = store_at(path, alias_ttl=1e12)
    places = [CachePlace(key), CachePlace(key, is_mock=True), CachePlace(key, alias_key=b"latest")]
    entries = [Entry(model, readings, place.is_mock) for place in places]
    assert list(map(cache.get, places)) == entries
    assert path.read_bytes() == before

    cache.put(CachePlace(b"new"), ENTRY)
    assert list(map(cache.get, places)) == entries
    cache.note_version(places[2], "jev-1.16.0")
    assert cache.get(places[2]) is None


def test_a_move_of_an_alias_can_be_the_first_write_to_format_1(path):
    shutil.copy(DATA / "formats" / "cache-1.sqlite", path)
    with connection(path) as database:
        (key,) = database.execute("SELECT key FROM answers").fetchone()
    cache = store_at(path, alias_ttl=1e12)
    place = CachePlace(key, alias_key=b"latest")
    assert cache.get(place)
    cache.note_version(place, "jev-1.16.0")
    assert cache.get(place) is None


# Damage


@pytest.mark.parametrize(
    ("question", "readings"),
    [
        *((Noul("?"), text) for text in ("", "[]", "[[]]", "[7]", "[[7]]", "[[0.9], [0.9]]")),
        (Choice("?", ["a", "b"]), "[[2, 0.4, 0.3, 0.7]]"),
        (Choice("?", ["a", "b"]), "[[1, 0.4, 0.3, 0.7, 0]]"),
        (Box("?"), "[[0.5, 0.1, 0.2, 0.3, 0.4, 0.5]]"),
    ],
)
def test_damaged_numbers_are_never_an_answer(path, question, readings):
    with pytest.raises(CacheError, match="corrupt"):
        store_at(path).response_from(Entry(PINNED, readings), EncodedQuestions({"q": question}))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text("Dear diary,\n" * 100), "corrupt or not a cache"),
        (lambda path: path.write_text("x"), "corrupt or not a cache"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "corrupt or not a cache"),
        (lambda path: run_sql(path, "PRAGMA user_version = 3"), "format 3, newer"),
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
    ("pragmas", "cause"),
    [
        ("PRAGMA user_version = 3", "format 3, newer"),
        ("PRAGMA user_version = 0", "not a cache"),
        ("PRAGMA application_id = 7", "not a cache"),
        ("PRAGMA application_id = 7; PRAGMA user_version = 3", "not a cache"),
    ],
)
def test_only_a_cache_of_a_known_format_opens(path, pragmas, cause):
    Cache(shutil.copy(DATA / "formats" / "cache-1.sqlite", path))
    with connection(path) as database:
        database.executescript(pragmas)
    with pytest.raises(CacheError, match=cause):
        Cache(path)


def test_what_is_no_database_is_not_mistaken_for_a_locked_one(path):
    path.write_text("Dear diary,\n" * 100)
    for unusable, cause in (path, "not a cache"), (path / "under a file", "cannot be used"):
        with pytest.raises(CacheError, match=cause):
            Cache(unusable)


def test_an_answer_that_cannot_be_stored_is_returned_and_reported(connect, path, caplog):
    def damage_then_answer(_):
        path.write_text("x" * 200)
        return reply()

    events = []
    assert connect(damage_then_answer, cache=path, on_event=events.append).ask("x", ONE).answers
    assert (events[-1].kind, events[-1].error, events[-1].request_id) == ("cache", "CacheError", "req_1")
    assert f"not stored in the cache. The cache {path} is corrupt" in caplog.text


def test_each_answer_of_a_failed_commit_is_returned_and_reported(connect, jev_mock, path):
    Cache(path)
    run_sql(path, "CREATE TRIGGER broken AFTER INSERT ON answers BEGIN SELECT * FROM missing; END")
    events = []
    assert len(connect(jev_mock, cache=path, on_event=events.append).ask_many(list("abcdefgh"), ONE)) == 8
    assert sum(event.kind == "cache" for event in events) == 8


# Locks


def test_a_writer_elsewhere_holds_up_writing_and_an_exclusive_one_reading_too(path):
    store_at(path).put(CachePlace(b"a"), ENTRY)
    with connection(path) as other:
        other.execute("BEGIN IMMEDIATE")
        assert store_at(path).get(CachePlace(b"a")) == ENTRY
        with pytest.raises(CacheBusy):
            store_at(path).put(CachePlace(b"a"), LATER)
        other.rollback()
        other.execute("BEGIN EXCLUSIVE")
        cache = store_at(path)
        with pytest.raises(CacheBusy, match="locked"):
            cache.get(CachePlace(b"a"))


def test_sqlite_itself_hardly_waits_as_nothing_could_interrupt_it(path):
    with store_at(path)._open("BEGIN") as database:
        (milliseconds,) = database.execute("PRAGMA busy_timeout").fetchone()
    assert milliseconds <= 50


def test_a_lock_is_waited_for_within_the_timeout(connect, jev_mock, path):
    Cache(path)
    other = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN EXCLUSIVE")
    client = connect(jev_mock, cache=path)
    with pytest.raises(CacheError, match="locked"):
        client.ask("x", ONE, timeout=0.1)
    threading.Timer(0.1, other.close).start()
    assert [client.ask("x", ONE).cached for _ in range(2)] == [False, True]


def test_a_batch_waits_for_a_lock(connect, jev_mock, path):
    Cache(path)
    other = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    other.execute("BEGIN EXCLUSIVE")
    threading.Timer(0.1, other.close).start()
    assert len(connect(jev_mock, cache=path).ask_many(list("aab"), ONE)) == 3
    assert jev_mock.request_count == 2


# A batch's connection


@pytest.fixture
def opened(cache, monkeypatch):
    """Each connection that is made from now on."""
    made, connect = [], sqlite3.connect

    def noting(*args, **options):
        made.append(connect(*args, **options))
        return made[-1]

    monkeypatch.setattr(sqlite3, "connect", noting)
    return made


def is_open(database):
    try:
        return database.total_changes >= 0
    except sqlite3.ProgrammingError:
        return False


def test_lookups_from_any_thread_share_one_connection_until_the_last_batch_ends(cache, opened):
    with cache.kept_open():
        with cache.kept_open():
            cache.put(CachePlace(b"a"), ENTRY)
        with ThreadPoolExecutor(1) as other_thread:
            assert other_thread.submit(cache.get, CachePlace(b"a")).result() == ENTRY
        assert cache.get(CachePlace(b"b")) is None
        assert list(map(is_open, opened)) == [True]
    assert list(map(is_open, opened)) == [False]


def test_the_kept_connection_holds_no_lock_and_a_write_replaces_it(cache, opened):
    with cache.kept_open():
        cache.get(CachePlace(b"a"))
        assert not opened[0].in_transaction
        cache.put(CachePlace(b"a"), ENTRY)
        assert list(map(is_open, opened)) == [False, True]


def test_a_kept_connection_that_fails_is_replaced(cache, opened):
    with cache.kept_open():
        cache.put(CachePlace(b"a"), ENTRY)
        opened[0].close()
        assert cache.get(CachePlace(b"a")) == ENTRY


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
    cache, in_use = store_at(path), threading.Event()

    def use():
        with cache._open("BEGIN"):
            in_use.set()
            threading.Event().wait(0.2)

    with cache.kept_open(), ThreadPoolExecutor() as threads:
        used = threads.submit(use)
        assert in_use.wait(30)
        if not (child := os.fork()):
            os._exit(len(sys.modules[Cache.__module__]._idle_connections))
        assert os.waitpid(child, 0)[1] == 0
        used.result()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_closes_the_kept_connection(cache, opened):
    with cache.kept_open():
        cache.get(CachePlace(b"a"))
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        assert list(map(is_open, opened)) == [False]


# Commits in groups


def test_a_batch_commits_answers_together_and_gives_none_before_it_is_stored(path, monkeypatch):
    groups, commit = [], CacheStore._commit
    together = threading.Barrier(8, timeout=30)
    monkeypatch.setattr("typesafe_jev.client.cache._SECONDS_BETWEEN_ANSWERS", 0.2)
    monkeypatch.setattr(
        CacheStore, "_commit", lambda self, writes: (groups.append(writes), commit(self, writes))
    )

    def answer(_):
        together.wait()
        return reply()

    client = JevClient(
        transport=httpx.MockTransport(answer), api_key=KEY, base_url="http://127.0.0.1", cache=path
    )
    with client.stream_many(list("abcdefgh"), ONE) as results:
        for given, _ in enumerate(results, 1):
            with closing(sqlite3.connect(path)) as database:
                assert database.execute("SELECT count(*) FROM answers").fetchone()[0] >= given
    assert len(groups) < sum(map(len, groups)) == 8


@pytest.fixture
def arrivals(cache, monkeypatch):
    """Each time a commit waits, another thread brings the next of `keys`. `results` has their futures."""
    arrivals = SimpleNamespace(keys=[], results=[], waits=[])

    def sleep(seconds):
        arrivals.waits.append(seconds)
        if arrivals.keys and threading.current_thread() is threading.main_thread():
            writes = cache_module._forming_groups[cache._cache].writes
            before = len(writes)
            arrivals.results.append(threads.submit(cache.put, CachePlace(arrivals.keys.pop(0)), LATER))
            while len(writes) == before and not arrivals.results[-1].done():
                time.sleep(0.001)

    monkeypatch.setattr(cache_module, "time", SimpleNamespace(time=time.time, sleep=sleep))
    with ThreadPoolExecutor(8) as threads:
        yield arrivals


@pytest.mark.parametrize(("coming", "joined", "waits"), [(0, 0, 1), (2, 2, 3), (9, 4, 4)])
def test_a_commit_waits_while_answers_keep_coming_up_to_four_times(
    cache, opened, arrivals, coming, joined, waits
):
    arrivals.keys = [b"%d" % number for number in range(coming)]
    with cache.kept_open():
        assert cache.put(CachePlace(b"first"), ENTRY) is None
        assert [one.result() for one in arrivals.results] == [None] * joined
        assert [cache.get(CachePlace(b"%d" % number)) for number in range(joined)] == [LATER] * joined
    assert (len(opened), len(arrivals.waits)) == (1, waits)
    assert 0 < sum(arrivals.waits) < 0.05


def test_outside_a_batch_a_commit_does_not_wait_and_the_file_is_closed(cache, opened, arrivals):
    cache.put(CachePlace(b"a"), ENTRY)
    assert (arrivals.waits, list(map(is_open, opened))) == ([], [False])


def test_the_first_of_a_group_stands_for_its_key(cache, arrivals):
    arrivals.keys = [b"a"]
    with cache.kept_open():
        assert (cache.put(CachePlace(b"a"), ENTRY), arrivals.results[0].result()) == (None, ENTRY)


def test_when_a_groups_commit_fails_the_others_commit_their_own(cache, arrivals):
    arrivals.keys = [b"b"]
    with cache.kept_open():
        with pytest.raises(TypeError):
            cache.put(CachePlace(b"a"), Entry(None, "[[0.9]]"))
        assert (arrivals.results[0].result(), cache.get(CachePlace(b"b"))) == (None, LATER)


def test_a_write_to_another_cache_does_not_join_the_group(cache, tmp_path, monkeypatch):
    other = store_at(tmp_path / "other.sqlite")
    place = CachePlace(b"of the other")

    def write_to_the_other(seconds):
        # A write that joined this group would wait for its commit, so it gets a thread and a time limit.
        wait([threads.submit(other.put, place, LATER)], timeout=5)

    monkeypatch.setattr(cache_module, "time", SimpleNamespace(sleep=write_to_the_other))
    with ThreadPoolExecutor() as threads, cache.kept_open():
        cache.put(CachePlace(b"a"), ENTRY)
    assert (cache.get(place), other.get(place)) == (None, LATER)


def test_writes_are_grouped_again_after_a_wait_was_interrupted(cache, monkeypatch):
    waits = []

    def interrupt_the_first(seconds):
        waits.append(seconds)
        if len(waits) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(cache_module, "time", SimpleNamespace(sleep=interrupt_the_first))
    with cache.kept_open():
        with pytest.raises(KeyboardInterrupt):
            cache.put(CachePlace(b"a"), ENTRY)
        cache.put(CachePlace(b"b"), LATER)
    assert (len(waits), cache.get(CachePlace(b"b"))) == (2, LATER)


# Size


def fill(path, count, size=PAGE):
    """Entries keyed from 0 up, each of which takes about a page."""
    Cache(path)
    with connection(path) as database:
        database.execute("BEGIN")
        rows = [(bytes([number]), PINNED, "x" * size, 1) for number in range(count)]
        database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?, 0)", rows)
        database.execute("COMMIT")


def keys(path):
    with connection(path) as database:
        return sorted(key[0] for (key,) in database.execute("SELECT key FROM answers"))


def test_a_full_cache_drops_its_oldest_entries(jev_mock, path):
    questions, limit = {f"q{n}": Noul("?") for n in range(100)}, 60_000
    client, sizes = jev_mock.client(cache=Cache(path, max_bytes=limit)), []
    for number in range(120):
        client.ask(str(number), questions)
        sizes.append(path.stat().st_size)
    assert max(sizes) <= limit
    assert min(sizes[-40:]) > limit * 0.8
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


def test_a_file_may_reach_its_limit(path):
    fill(path, 100)
    size = path.stat().st_size
    store_at(path, max_bytes=size).put(CachePlace(bytes([100])), ENTRY)
    assert (len(keys(path)), path.stat().st_size) == (101, size)
    store_at(path, max_bytes=size - 1).put(CachePlace(bytes([101])), ENTRY)
    assert keys(path) == list(range(1, 102))
    assert path.stat().st_size < size


def test_a_file_far_over_its_limit_shrinks_a_little_at_each_write(path):
    fill(path, 100)
    cache = store_at(path, max_bytes=20 * PAGE)
    cache.put(CachePlace(bytes([100])), ENTRY)
    assert 90 < len(keys(path)) < 100
    for number in range(101, 115):
        cache.put(CachePlace(bytes([number])), ENTRY)
    assert 15 * PAGE < path.stat().st_size <= 20 * PAGE
    assert keys(path) == list(range(keys(path)[0], 115))


def test_a_write_drops_a_hundred_small_entries_at_most_unless_it_needs_their_room(path):
    fill(path, 250, size=200)
    cache = store_at(path, max_bytes=1)
    cache.put(CachePlace(bytes([250])), ENTRY)
    assert keys(path) == list(range(100, 251))
    size = path.stat().st_size
    cache.put(CachePlace(bytes([251])), Entry(PINNED, "x" * 8 * PAGE))
    assert path.stat().st_size <= size
    assert len(keys(path)) < 50


def test_a_large_entry_gets_all_the_room_that_it_needs(path):
    fill(path, 100)
    size = path.stat().st_size
    store_at(path, max_bytes=size).put(CachePlace(bytes([100])), Entry(PINNED, "x" * 50 * PAGE))
    assert path.stat().st_size <= size
    assert 100 in keys(path)


def test_a_file_that_an_earlier_release_made_stops_growing_at_its_limit(path):
    shutil.copy(DATA / "formats" / "cache-1.sqlite", path)
    cache = store_at(path, max_bytes=20 * PAGE)
    for number in range(60):
        cache.put(CachePlace(bytes([number])), Entry(PINNED, "x" * PAGE))
    assert path.stat().st_size <= 22 * PAGE
    assert keys(path)[-10:] == list(range(50, 60))
