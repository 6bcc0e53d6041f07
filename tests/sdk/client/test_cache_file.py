"""The cache's file, used directly: its format, expiry, locks and size."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support import DATA, ONE
from typesafe_jev import (
    Box,
    Cache,
    CacheError,
    Choice,
    ConfigurationError,
    Noul,
    QuestionSet,
    Response,
    Score,
    Usage,
)
from typesafe_jev.client import cache as cache_module
from typesafe_jev.client.cache import CacheBusy, Entry
from typesafe_jev.wire.reply import read_answers
from typesafe_jev.wire.request import EncodedQuestions

PINNED = "jev-1.14.0"
ENTRY, LATER = Entry(PINNED, "[[0.9]]"), Entry(PINNED, "[[0.1]]")
PAGE = 4096
ASKED = EncodedQuestions(
    {"n": Noul("?"), "c": Choice("?", ["a", "b"]), "s": Score("?", ["low", "high"]), "b": Box("?")}
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "cache.sqlite"


def connection(path):
    return closing(sqlite3.connect(path, isolation_level=None))


def test_every_kind_of_answer_is_stored_as_the_numbers_of_format_1(path):
    edges = {"top": 0.1, "bottom": 0.2, "left": 0.3, "right": 0.4}
    raw = {
        "n": {"type": "noul", "noul": 0.9},
        "c": {"type": "choice", "choice": "b", "confidence": 0.4, "probabilities": {"a": 0.3, "b": 0.7}},
        "s": {"type": "score", "score": 0.8, "confidence": 0.6, "probabilities": {"0": 0.2, "1": 0.8}},
        "b": {"type": "box", "box": edges, "confidence": 0.5},
    }
    answers = read_answers(raw, ASKED)
    entry = Entry.of(Response(answers=answers, model=PINNED, usage=Usage(requests=1)))
    assert entry == (PINNED, "[[0.9], [1, 0.4, 0.3, 0.7], [0.8, 0.6, 0.2, 0.8], [0.5, 0.1, 0.2, 0.3, 0.4]]")
    hit = Cache(path)._response(entry, ASKED)
    assert (hit.answers, hit.model, hit.usage, hit.cached) == (answers, PINNED, Usage(), True)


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
        Cache(path)._response(Entry(PINNED, readings), EncodedQuestions({"q": question}))


def test_an_answer_that_an_earlier_release_accepted_still_stands(path):
    asked = EncodedQuestions({"q": Score("?", ["low", "high"])})
    assert Cache(path)._response(Entry(PINNED, "[[0.9, 1, 0, 1]]"), asked).answers["q"].score == 0.9


def test_a_hit_has_the_shape_of_its_questions(path):
    class Late(QuestionSet):
        q = ONE["q"]

    assert Cache(path)._response(ENTRY, EncodedQuestions(Late)).answers.q.noul == 0.9


def test_the_first_entry_for_a_key_stands(path):
    cache = Cache(path)
    assert [cache._put(b"a", PINNED, one) for one in (ENTRY, LATER)] == [None, ENTRY]
    assert [Cache(path)._get(key, PINNED) for key in (b"a", b"b")] == [ENTRY, None]


@pytest.mark.parametrize(("options", "seconds"), [({}, 86_400), ({"alias_ttl": 5}, 5)])
def test_an_alias_expires_on_the_second_and_a_version_never(path, monkeypatch, options, seconds):
    cache, now = Cache(path, **options), 0.5
    monkeypatch.setattr("time.time", lambda: now)
    cache._put(b"a", "jev-latest", ENTRY)
    now += seconds - 0.25
    assert cache._get(b"a", "jev-latest") == ENTRY
    now += 0.25
    assert (cache._get(b"a", "jev-latest"), cache._get(b"a", PINNED)) == (None, ENTRY)
    assert (cache._put(b"a", "jev-latest", LATER), cache._get(b"a", "jev-latest")) == (None, LATER)


def test_the_edges_of_each_setting(path):
    Cache(path, alias_ttl=0, max_bytes=1)
    for name, value in ("alias_ttl", -1), ("max_bytes", 0), ("max_bytes", 1.5):
        with pytest.raises(ConfigurationError, match=f"^{name} "):
            Cache(path, **{name: value})


def test_a_path_is_fixed_and_its_folders_are_made_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = Cache("new/folder/cache.sqlite")
    monkeypatch.chdir(tmp_path / "new")
    cache._put(b"a", PINNED, ENTRY)
    assert Cache("folder/cache.sqlite")._get(b"a", PINNED) == ENTRY


@pytest.mark.parametrize(
    ("pragmas", "cause"),
    [
        ("PRAGMA user_version = 2", "format 2, newer"),
        ("PRAGMA user_version = 0", "not a cache"),
        ("PRAGMA application_id = 7", "not a cache"),
        ("PRAGMA application_id = 7; PRAGMA user_version = 2", "not a cache"),
    ],
)
def test_only_a_cache_of_format_1_opens(path, pragmas, cause):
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


def test_a_writer_elsewhere_holds_up_writing_and_an_exclusive_one_reading_too(path):
    Cache(path)._put(b"a", PINNED, ENTRY)
    with connection(path) as other:
        other.execute("BEGIN IMMEDIATE")
        assert Cache(path)._get(b"a", PINNED) == ENTRY
        with pytest.raises(CacheBusy):
            Cache(path)._put(b"a", PINNED, LATER)
        other.rollback()
        other.execute("BEGIN EXCLUSIVE")
        cache = Cache(path)
        with pytest.raises(CacheBusy, match="locked"):
            cache._get(b"a", PINNED)


def test_sqlite_itself_hardly_waits_as_nothing_could_interrupt_it(path):
    with Cache(path)._open("BEGIN") as database:
        (milliseconds,) = database.execute("PRAGMA busy_timeout").fetchone()
    assert milliseconds <= 50


# Size


def fill(path, count, size=PAGE):
    """Entries keyed from 0 up, each of which takes about a page."""
    Cache(path)
    with connection(path) as database:
        database.execute("BEGIN")
        rows = [(bytes([number]), PINNED, "x" * size, 1) for number in range(count)]
        database.executemany("INSERT INTO answers VALUES (?, ?, ?, ?)", rows)
        database.execute("COMMIT")


def keys(path):
    with connection(path) as database:
        return sorted(key[0] for (key,) in database.execute("SELECT key FROM answers"))


def test_a_file_may_reach_its_limit_and_past_it_keeps_its_newest_three_quarters(path):
    fill(path, 100)
    size = path.stat().st_size
    Cache(path, max_bytes=size)._put(bytes([100]), PINNED, ENTRY)
    assert (len(keys(path)), path.stat().st_size) == (101, size)
    Cache(path, max_bytes=size - 1)._put(bytes([101]), PINNED, ENTRY)
    assert keys(path) == list(range(102 - 76, 102))
    assert path.stat().st_size < 0.8 * size


def test_pruning_goes_on_until_the_file_fits_but_spares_the_newest_entry(path):
    fill(path, 20, size=1)
    large = Entry(PINNED, "x" * 20 * PAGE)
    Cache(path, max_bytes=15 * PAGE)._put(bytes([20]), PINNED, large)
    assert keys(path) == [20]


@pytest.mark.parametrize("left", [0, 10])
def test_free_pages_are_given_back_before_any_entry_is_dropped(path, left):
    fill(path, 100)
    with connection(path) as database:
        database.execute("DELETE FROM answers WHERE rowid > ?", [left])
    Cache(path, max_bytes=30 * PAGE)._put(bytes([left]), PINNED, ENTRY)
    assert (keys(path), path.stat().st_size <= 30 * PAGE) == (list(range(left + 1)), True)


def test_an_answer_is_stored_even_if_a_lock_puts_off_pruning(path, monkeypatch):
    fill(path, 3)
    prune = cache_module._prune

    def locked_meanwhile(database, max_bytes):
        with connection(path) as other:
            other.execute("BEGIN EXCLUSIVE")
            prune(database, max_bytes)

    monkeypatch.setattr(cache_module, "_prune", locked_meanwhile)
    Cache(path, max_bytes=1)._put(bytes([3]), PINNED, ENTRY)
    assert keys(path) == [0, 1, 2, 3]


def test_any_other_failure_to_prune_is_reported(path):
    fill(path, 3)
    with connection(path) as database:
        database.execute("CREATE TRIGGER broken AFTER DELETE ON answers BEGIN SELECT * FROM missing; END")
    with pytest.raises(CacheError, match="missing"):
        Cache(path, max_bytes=1)._put(bytes([3]), PINNED, ENTRY)
