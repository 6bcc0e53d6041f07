"""Answers kept in SQLite, for threads and processes to share. `cache_file.py` describes the file's format.

`Cache` is what a user makes, and holds only settings. `CacheStore` does the reading and writing.

Every use of the file is one short transaction. Nothing waits long for a lock: a locked file raises
`CacheBusy`, and the caller tries again. The file is closed after each use, except that a batch keeps it open
for lookups. A write always opens the file anew, and so notices if it was deleted, replaced or damaged.

An answer is committed before its caller gets it, so killing the process loses only the requests in flight. A
commit is slow, so answers that arrive together form a *group*. The thread of the first answer commits them
all, while the other threads wait.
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

_SECONDS_IN_SQLITE = 0.01  # How long SQLite itself waits for a lock.

# In a batch, a commit waits this long for another answer to join its group. It waits again each time that one
# does, up to `_MOST_WAITS` times.
_SECONDS_BETWEEN_ANSWERS = 0.005
_MOST_WAITS = 4

# These three belong to the process, because several clients may share a file.
_kept_open_paths: list[str] = []
"""The path of each `kept_open` block that is under way."""
_idle_connections: "dict[str, sqlite3.Connection]" = {}
"""For each of those paths, the connection that was used last. It is not in a transaction."""
_forming_groups: "dict[Cache, _Group]" = {}
"""For each cache, the group that a new write would join."""


def _close(path: str) -> None:
    if database := _idle_connections.pop(path, None):
        database.close()


def _close_all() -> None:
    for path in list(_idle_connections):
        _close(path)


if hasattr(os, "register_at_fork"):  # A group's threads do not exist in the child.
    os.register_at_fork(after_in_child=_forming_groups.clear)
# A process uses its cache files one thread at a time, for two reasons. SQLite waits for its own locks by
# polling, which is slow. And a connection must not be open during a fork, so this lock closes them all first.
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
    """The entry that was already stored at this place, if there was one."""


class _Group(NamedTuple):
    """Writes that are committed together, by the thread of the first write."""

    writes: list[_Write]
    under_way: threading.Lock
    """The first thread holds this lock until the commit is over. The other threads wait for it."""


class Cache:
    """A file of answers, which threads and processes may share.

    Args:
        path: The file. It is made if it is missing.
        alias_ttl: The seconds for which an answer is kept if its model was named by an alias, such as
            `jev-latest`. The answer expires sooner if a reply shows that the alias has moved. Answers from a
            pinned version, such as `jev-1.14.0`, never expire.
        max_bytes: When the file reaches this size, the oldest entries make room for new ones. The newest
            entry is always kept. Without it, the file only grows.

    Example:
        `JevClient(cache=Cache("answers.sqlite", max_bytes=50_000_000))`
    """

    _max_bytes: int | None = None  # A stored pickle may lack this attribute.

    def __init__(
        self, path: str | os.PathLike[str], *, alias_ttl: float = 86_400, max_bytes: int | None = None
    ) -> None:
        require_number("alias_ttl", alias_ttl, zero=True)
        if max_bytes is not None:
            require_number("max_bytes", max_bytes, whole=True)
        self._path = os.path.abspath(os.path.expanduser(path))
        self._alias_ttl = alias_ttl
        self._max_bytes = max_bytes
        CacheStore(self).check()


class CacheStore:
    """Reads and writes the file of a `Cache`."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._path = cache._path
        self._alias_ttl = cache._alias_ttl
        self._max_bytes = cache._max_bytes
        with IMPORT_LOCK:
            import sqlite3  # noqa: F401 - It is loaded here, so that `_open` needs no lock to import it.

    def check(self) -> None:
        """Create the file if it is missing, and raise `CacheError` if it cannot be used."""
        # A file that is locked now is checked at its first use.
        with suppress(CacheBusy), self._open("BEGIN"):
            pass

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Let all the lookups within this block share one connection. A batch uses this."""
        _kept_open_paths.append(self._path)
        try:
            yield
        finally:
            _kept_open_paths.remove(self._path)
            # While the interpreter exits, a daemon thread that will never run again may hold the lock.
            if self._path not in _kept_open_paths and not sys.is_finalizing():
                with _IN_USE:
                    _close(self._path)

    @contextmanager
    def _open(self, begin: str) -> Iterator["sqlite3.Connection"]:
        """Give a new connection, inside a transaction that the statement `begin` starts.

        Whatever the caller does not commit is rolled back.
        """
        import sqlite3

        try:
            with _IN_USE, ExitStack() as closing:
                _close(self._path)
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                database = sqlite3.connect(self._path, timeout=_SECONDS_IN_SQLITE, check_same_thread=False)
                closing.callback(database.close)
                database.isolation_level = None  # Otherwise the sqlite3 module starts transactions itself.
                if not os.path.getsize(self._path):
                    cache_file.create(database)
                database.execute(begin)
                self._check_format(database)
                yield database
                if self._path in _kept_open_paths:
                    database.rollback()
                    closing.pop_all()  # Leave the connection open.
                    _idle_connections[self._path] = database
        except (sqlite3.OperationalError, OSError) as error:
            busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
            error_class = CacheBusy if busy else CacheError
            raise error_class(f"The cache {self._path} cannot be used: {error}.") from None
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

    def get(self, place: CachePlace) -> Entry | None:
        with _IN_USE:
            if database := _idle_connections.get(self._path):
                # If the kept connection fails, try a new one, which either works or names the cause.
                with suppress(database.Error):
                    return cache_file.find(database, place, self._alias_ttl)
            with self._open("BEGIN") as database:
                return cache_file.find(database, place, self._alias_ttl)

    def note_version(self, place: CachePlace, model: str) -> None:
        """Record what an alias answered with, when the answer itself is not to be stored."""
        with self._open("BEGIN IMMEDIATE") as database:
            cache_file.upgrade(database)
            cache_file.note_version(database, place, model)
            database.commit()

    def put(self, place: CachePlace, entry: Entry) -> Entry | None:
        """Store an entry and return None. If the place already has an entry, keep that one and return it."""
        own = _Write(place, entry)
        new_group = _Group([own], threading.Lock())
        with new_group.under_way:
            group = _forming_groups.setdefault(self._cache, new_group)
            if group is new_group:
                self._lead(group)
                return own.earlier
        group.writes.append(own)
        with group.under_way:
            if not own.committed:  # This write joined the group too late, or the group's commit failed.
                self._commit([own])
        return own.earlier

    def _lead(self, group: _Group) -> None:
        """Commit the group. Other threads may join it until this thread has the lock on the file."""
        try:
            if self._path in _kept_open_paths:
                _wait_while_it_grows(group.writes)
            with _IN_USE:
                del _forming_groups[self._cache]
                self._commit(group.writes.copy())
        finally:
            if _forming_groups.get(self._cache) is group:
                del _forming_groups[self._cache]

    def _commit(self, writes: list[_Write]) -> None:
        with self._open("BEGIN IMMEDIATE") as database:
            cache_file.upgrade(database)
            size_before = 0 if self._max_bytes is None else cache_file.bytes_in_use(database)
            for write in writes:
                # The version is recorded first, so that `find` ignores an answer from before the alias moved.
                cache_file.note_version(database, write.place, write.entry.model)
                write.earlier = cache_file.find(database, write.place, self._alias_ttl)
                if not write.earlier:
                    cache_file.store(database, write.place, write.entry)
            if self._max_bytes is not None:
                cache_file.trim(database, self._max_bytes, size_before)
            database.commit()
            for write in writes:
                write.committed = True

    def response_from(self, entry: Entry, questions: EncodedQuestions) -> Response[Any]:
        """Build a response from a stored entry. Its numbers are checked, in case the file is damaged."""
        try:
            readings = json.loads(entry.readings)
            raw_answers = {}
            for name, encoded, numbers in zip(questions.ids, questions.encoded, readings, strict=True):
                raw_answers[name] = numbers_as_json(encoded.kind, list(encoded.outcomes), numbers)
            answers = shaped(read_answers(raw_answers, questions, stored=True), questions.shape)
        except (ValueError, LookupError, TypeError, InvalidResponseError):
            raise self._corrupt() from None
        return Response(answers=answers, model=entry.model, usage=Usage(), cached=True, mock=entry.mock)


def _wait_while_it_grows(writes: list[_Write]) -> None:
    for _ in range(_MOST_WAITS):
        count = len(writes)
        time.sleep(_SECONDS_BETWEEN_ANSWERS)
        if len(writes) == count:
            return
