"""Answers kept in SQLite.

Format 1 is one table, `answers(key, model, readings, created)`. `key` is the SHA-256 of the endpoint and the
exact request body. `readings` is a JSON array with one array of numbers for each question, in order, so
that no text of the caller's is stored: not even option names, which are often cut from the state.

Every use is one short transaction, and nothing waits on a lock for long: a locked file raises `CacheBusy`,
and the caller tries again. The file is closed after each use, except that a batch keeps it open for lookups.
A write always opens it anew, and so notices a file that was deleted, replaced or damaged meanwhile.

An answer is committed before its caller gets it, so a kill loses only what was in flight. A commit is slow,
so answers that arrive together form a group, and one of their threads commits them all while the rest wait.
"""

import json
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..answers import Response, Usage, by_key
from ..errors import CacheError, InvalidResponseError
from ..limits import require_number
from ..locks import IMPORT_LOCK, fork_safe_lock
from ..wire.answers import answer_as_numbers, numbers_as_json
from ..wire.reply import read_answers
from ..wire.request import EncodedQuestions, shaped

if TYPE_CHECKING:
    import sqlite3

_APPLICATION_ID = int.from_bytes(b"JevC")
_FORMAT = 1
_PINNED = re.compile(r"(?:\d+[.-]\d+[.-]\d+|-\d{8})$")
_SECONDS_IN_SQLITE = 0.01
# In a batch, a commit waits for as long as answers keep coming this close together, up to so many times.
_SECONDS_BETWEEN_ANSWERS = 0.005
_MOST_WAITS = 4
# A full file is pruned to this share of its limit, so that it is not rewritten for every answer.
_SHARE_KEPT = 0.75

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


class Entry(NamedTuple):
    """A response as it is stored."""

    model: str
    readings: str

    @classmethod
    def of(cls, response: Response[Any]) -> Self:
        return cls(
            response.model, json.dumps([answer_as_numbers(one) for one in by_key(response.answers).values()])
        )


@dataclass(eq=False)
class _Write:
    """An entry whose thread waits for it to be committed."""

    key: bytes
    asked_model: str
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
            `jev-latest`. Answers from a pinned version, such as `jev-1.14.0`, never expire.
        max_bytes: When the file grows past this, its oldest entries are dropped. The newest always stays.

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
        self._alias_ttl, self._max_bytes = alias_ttl, max_bytes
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
                    _create(database)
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
        application, version = database.execute(
            "SELECT * FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application == _APPLICATION_ID and version > _FORMAT:
            raise CacheError(
                f"The cache {self._path} has format {version}, newer than this release reads ({_FORMAT}). "
                "Upgrade typesafe-jev, or use another file."
            )
        if (application, version) != (_APPLICATION_ID, _FORMAT):
            raise self._corrupt()

    def _get(self, key: bytes, asked_model: str) -> Entry | None:
        with _IN_USE:
            if database := _idle.get(self._path):
                with suppress(database.Error):  # A new connection either works or names the cause.
                    return self._find(database, key, asked_model)
            with self._open("BEGIN") as database:
                return self._find(database, key, asked_model)

    def _put(self, key: bytes, asked_model: str, entry: Entry) -> Entry | None:
        """Store an entry. If another caller stored one first, that one stands, and is returned."""
        own = _Write(key, asked_model, entry)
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
            for write in writes:
                write.earlier = self._find(database, write.key, write.asked_model)
                if not write.earlier:
                    row = (write.key, *write.entry, time.time())
                    database.execute("REPLACE INTO answers VALUES (?, ?, ?, ?)", row)
            database.commit()
            for write in writes:
                write.committed = True
            if self._max_bytes is not None:
                _prune(database, self._max_bytes)

    def _find(self, database: "sqlite3.Connection", key: bytes, asked_model: str) -> Entry | None:
        oldest = 0 if _PINNED.search(asked_model) else time.time() - self._alias_ttl
        row = database.execute(
            "SELECT model, readings FROM answers WHERE key = ? AND created > ?", (key, oldest)
        ).fetchone()
        return Entry(*row) if row else None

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
        return Response(answers=answers, model=entry.model, usage=Usage(), cached=True)


def _wait_while_it_grows(writes: list[_Write]) -> None:
    for _ in range(_MOST_WAITS):
        count = len(writes)
        time.sleep(_SECONDS_BETWEEN_ANSWERS)
        if len(writes) == count:
            return


def _prune(database: "sqlite3.Connection", max_bytes: int) -> None:
    import sqlite3

    try:
        while True:
            page, pages, free = database.execute(
                "SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
            ).fetchone()
            if page * pages <= max_bytes:
                return
            (entries,) = database.execute("SELECT count(*) FROM answers").fetchone()
            kept = max(1, int(entries * _SHARE_KEPT * max_bytes / (page * (pages - free))))
            if kept >= entries and not free:
                return
            # Rows are numbered as they are stored, which a change of the system's time cannot upset.
            database.execute(
                "DELETE FROM answers WHERE rowid IN "
                "(SELECT rowid FROM answers ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (kept,),
            )
            database.execute("VACUUM")
    except sqlite3.OperationalError as error:
        if not error.sqlite_errorname.startswith("SQLITE_BUSY"):  # A busy file is pruned at the next write.
            raise


def _create(database: "sqlite3.Connection") -> None:
    database.executescript(
        f"""BEGIN IMMEDIATE;
        CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, model TEXT, readings TEXT, created REAL);
        PRAGMA application_id = {_APPLICATION_ID};
        PRAGMA user_version = {_FORMAT};
        COMMIT;"""
    )
