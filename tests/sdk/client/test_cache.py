import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from tests.support import KEY, ONE
from typesafe_jev import (
    BatchError,
    Box,
    Cache,
    CacheError,
    Choice,
    InvalidResponseError,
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
