"""The cache's file during a batch, used directly: the connection that is kept, and commits in groups."""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from typesafe_jev import Cache
from typesafe_jev.client import cache as cache_module
from typesafe_jev.client.cache import Entry

PINNED = "jev-1.14.0"
ENTRY, LATER = Entry(PINNED, "[[0.9]]"), Entry(PINNED, "[[0.1]]")


@pytest.fixture
def cache(tmp_path):
    return Cache(tmp_path / "cache.sqlite")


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
    with cache._kept_open():
        with cache._kept_open():
            cache._put(b"a", PINNED, ENTRY)
        with ThreadPoolExecutor(1) as other_thread:
            assert other_thread.submit(cache._get, b"a", PINNED).result() == ENTRY
        assert cache._get(b"b", PINNED) is None
        assert list(map(is_open, opened)) == [True]
    assert list(map(is_open, opened)) == [False]


def test_the_kept_connection_holds_no_lock_and_a_write_replaces_it(cache, opened):
    with cache._kept_open():
        cache._get(b"a", PINNED)
        assert not opened[0].in_transaction
        cache._put(b"a", PINNED, ENTRY)
        assert list(map(is_open, opened)) == [False, True]


def test_a_kept_connection_that_fails_is_replaced(cache, opened):
    with cache._kept_open():
        cache._put(b"a", PINNED, ENTRY)
        opened[0].close()
        assert cache._get(b"a", PINNED) == ENTRY


@pytest.mark.skipif(not hasattr(os, "fork"), reason="There is no fork.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_closes_the_kept_connection(cache, opened):
    with cache._kept_open():
        cache._get(b"a", PINNED)
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        assert list(map(is_open, opened)) == [False]


@pytest.fixture
def arrivals(cache, monkeypatch):
    """Each time a commit waits, another thread brings the next of `keys`. `results` has their futures."""
    arrivals = SimpleNamespace(keys=[], results=[], waits=[])

    def sleep(seconds):
        arrivals.waits.append(seconds)
        if arrivals.keys and threading.current_thread() is threading.main_thread():
            writes = cache_module._gathering[cache].writes
            before = len(writes)
            arrivals.results.append(threads.submit(cache._put, arrivals.keys.pop(0), PINNED, LATER))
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
    with cache._kept_open():
        assert cache._put(b"first", PINNED, ENTRY) is None
        assert [one.result() for one in arrivals.results] == [None] * joined
        assert [cache._get(b"%d" % number, PINNED) for number in range(joined)] == [LATER] * joined
    assert (len(opened), len(arrivals.waits)) == (1, waits)
    assert 0 < sum(arrivals.waits) < 0.05


def test_outside_a_batch_a_commit_does_not_wait_and_the_file_is_closed(cache, opened, arrivals):
    cache._put(b"a", PINNED, ENTRY)
    assert (arrivals.waits, list(map(is_open, opened))) == ([], [False])


def test_the_first_of_a_group_stands_for_its_key(cache, arrivals):
    arrivals.keys = [b"a"]
    with cache._kept_open():
        assert (cache._put(b"a", PINNED, ENTRY), arrivals.results[0].result()) == (None, ENTRY)


def test_when_a_groups_commit_fails_the_others_commit_their_own(cache, arrivals):
    arrivals.keys = [b"b"]
    with cache._kept_open():
        with pytest.raises(TypeError):
            cache._put(b"a", None, ENTRY)
        assert (arrivals.results[0].result(), cache._get(b"b", PINNED)) == (None, LATER)
