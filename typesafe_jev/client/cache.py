"""Answers kept in SQLite, for threads and processes to share. `cache_file` has the format.

Every use is one short transaction, and nothing waits on a lock for long: a locked file raises `CacheBusy`,
and the caller tries again. The file is closed after each use, except that a batch keeps it open for lookups.
A write always opens it anew, and so notices a file that was deleted, replaced or damaged meanwhile.

An answer is committed before its caller gets it, so a kill loses only what was in flight. A commit is slow,
so answers that arrive together form a group, and one of their threads commits them all while the rest wait.
"""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from ..answers import Response, Usage
from ..errors import CacheError, InvalidResponseError
from ..limits import require_number
from ..support.locks import IMPORT_LOCK, fork_safe_lock
from ..wire.answers import numbers_as_json
from ..wire.reply import read_answers
from ..wire.request import EncodedQuestions, shaped
from . import cache_file
from .cache_file import CachePlace, Entry

if TYPE_CHECKING:
    import sqlite3

_SECONDS_IN_SQLITE = 0.01
# In a batch, a commit waits for as long as answers keep coming this close together, up to so many times.
_SECONDS_BETWEEN_ANSWERS = 0.005
_MOST_WAITS = 4

# These are not attributes of a `Cache`, which users pickle and copy.
_keepers: list[str] = []
"""The path of each `_kept_open` block that is under way."""
_idle: "dict[str, sqlite3.Connection]" = {}
"""For those paths, the connection that was used last. It is in no transaction."""
_gathering: "dict[Cache, _Group]" = {}
"""The group that a new write joins."""


def _close(path: str) -> None:
    if database := _idle.pop(path, None):
        database.close()


def _close_all() -> None:
    for path in list(_idle):
        _close(path)


if hasattr(os, "register_at_fork"):  # A group's threads do not exist in the child.
    os.register_at_fork(after_in_child=_gathering.clear)
# One use at a time in a process: SQLite's own waiting is by polling, and no connection may cross a fork.
_IN_USE = fork_safe_lock(while_held=_close_all)


class CacheBusy(CacheError):
    """Another program holds the file's lock."""


@dataclass(eq=False)
class _Write:
    """An entry whose thread waits for it to be committed."""

    place: CachePlace
    entry: Entry
    committed: bool = False
    earlier: Entry | None = None


class _Group(NamedTuple):
    """Writes that the thread of the first one commits together."""

    writes: list[_Write]
    under_way: threading.Lock
    """Held until the commit is over. The others wait for it, which wakes them one at a time."""


class Cache:
    """A file of answers, which threads and processes may share.

    Args:
        path: The file. It is made if it is missing.
        alias_ttl: Seconds for which an answer holds when the model was named by an alias, such as
            `jev-latest`, unless the alias is seen to move sooner. Answers from a pinned version, such as
            `jev-1.14.0`, never expire.
        max_bytes: At this size, the oldest entries make room for new ones. The newest always stays.

    Example:
        `JevClient(cache=Cache("answers.sqlite", max_bytes=50_000_000))`
    """

    _max_bytes: int | None = None

    def __init__(
        self, path: str | os.PathLike[str], *, alias_ttl: float = 86_400, max_bytes: int | None = None
    ) -> None:
        require_number("alias_ttl", alias_ttl, zero=True)
        if max_bytes is not None:
            require_number("max_bytes", max_bytes, whole=True)
        self._path = os.path.abspath(os.path.expanduser(path))
        self._alias_ttl = alias_ttl
        self._max_bytes = max_bytes
        with IMPORT_LOCK:
            import sqlite3  # noqa: F401

        # A locked file is checked at its first use.
        with suppress(CacheBusy), self._open("BEGIN"):
            pass

    @contextmanager
    def _kept_open(self) -> Iterator[None]:
        """Within this block, as for a batch, lookups share one connection."""
        _keepers.append(self._path)
        try:
            yield
        finally:
            _keepers.remove(self._path)
            # At exit, a frozen thread may hold the lock for good.
            if self._path not in _keepers and not sys.is_finalizing():
                with _IN_USE:
                    _close(self._path)

    @contextmanager
    def _open(self, begin: str) -> Iterator["sqlite3.Connection"]:
        """A new connection inside a transaction. Whatever the caller does not commit is rolled back."""
        import sqlite3

        try:
            with _IN_USE, ExitStack() as closing:
                _close(self._path)
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                database = sqlite3.connect(self._path, timeout=_SECONDS_IN_SQLITE, check_same_thread=False)
                closing.callback(database.close)
                database.isolation_level = None
                if not os.path.getsize(self._path):
                    cache_file.create(database)
                database.execute(begin)
                self._check_format(database)
                yield database
                if self._path in _keepers:
                    database.rollback()
                    closing.pop_all()
                    _idle[self._path] = database
        except (sqlite3.OperationalError, OSError) as error:
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            kind = CacheBusy if busy else CacheError
            raise kind(f"The cache {self._path} cannot be used: {error}.") from None
        except sqlite3.Error:
            raise self._corrupt() from None

    def _corrupt(self) -> CacheError:
        return CacheError(f"The cache {self._path} is corrupt or not a cache. Move or delete it.")

    def _check_format(self, database: "sqlite3.Connection") -> None:
        application, version = cache_file.read_format(database)
        if application != cache_file.APPLICATION_ID or version < 1:
            raise self._corrupt()
        if version > cache_file.FORMAT:
            raise CacheError(
                f"The cache {self._path} has format {version}, newer than this release reads "
                f"({cache_file.FORMAT}). Upgrade typesafe-jev, or use another file."
            )

    def _get(self, place: CachePlace) -> Entry | None:
        with _IN_USE:
            if database := _idle.get(self._path):
                with suppress(database.Error):  # A new connection either works or names the cause.
                    return cache_file.find(database, place, self._alias_ttl)
            with self._open("BEGIN") as database:
                return cache_file.find(database, place, self._alias_ttl)

    def _note_version(self, place: CachePlace, model: str) -> None:
        """Record what an alias answered with, when the answer itself is not to be stored."""
        with self._open("BEGIN IMMEDIATE") as database:
            cache_file.upgrade(database)
            cache_file.note_version(database, place, model)
            database.commit()

    def _put(self, place: CachePlace, entry: Entry) -> Entry | None:
        """Store an entry. If another caller stored one first, that one stands, and is returned."""
        own = _Write(place, entry)
        new_group = _Group([own], threading.Lock())
        with new_group.under_way:
            group = _gathering.setdefault(self, new_group)
            if group is new_group:
                self._lead(group)
                return own.earlier
        group.writes.append(own)
        with group.under_way:
            if not own.committed:  # It joined too late, or the commit failed.
                self._commit([own])
        return own.earlier

    def _lead(self, group: _Group) -> None:
        """Commit the group. Other threads may join it until this one has the lock on the file."""
        try:
            if self._path in _keepers:
                _wait_while_it_grows(group.writes)
            with _IN_USE:
                del _gathering[self]
                self._commit(group.writes.copy())
        finally:
            if _gathering.get(self) is group:
                del _gathering[self]

    def _commit(self, writes: list[_Write]) -> None:
        with self._open("BEGIN IMMEDIATE") as database:
            cache_file.upgrade(database)
            size_before = 0 if self._max_bytes is None else cache_file.bytes_in_use(database)
            for write in writes:
                # This comes first, so that an answer from before the alias moved does not stand.
                cache_file.note_version(database, write.place, write.entry.model)
                write.earlier = cache_file.find(database, write.place, self._alias_ttl)
                if not write.earlier:
                    cache_file.store(database, write.place, write.entry)
            if self._max_bytes is not None:
                cache_file.trim(database, self._max_bytes, size_before)
            database.commit()
            for write in writes:
                write.committed = True

    def _response(self, entry: Entry, questions: EncodedQuestions) -> Response[Any]:
        """Stored numbers are checked again, so that a damaged file is never taken for an answer."""
        try:
            stored = zip(questions.ids, questions.encoded, json.loads(entry.readings), strict=True)
            raw = {
                name: numbers_as_json(one.kind, list(one.outcomes), numbers) for name, one, numbers in stored
            }
            answers = shaped(read_answers(raw, questions, stored=True), questions.shape)
        except (ValueError, LookupError, TypeError, InvalidResponseError):
            raise self._corrupt() from None
        return Response(answers=answers, model=entry.model, usage=Usage(), cached=True, mock=entry.mock)


def _wait_while_it_grows(writes: list[_Write]) -> None:
    for _ in range(_MOST_WAITS):
        count = len(writes)
        time.sleep(_SECONDS_BETWEEN_ANSWERS)
        if len(writes) == count:
            return
