"""What a cache's SQLite file holds, and the statements that read and change it.

Format 2 has two tables:

- `answers(key, model, readings, created, mock)` has a row for each answered request. `key` is the SHA-256 of
  the endpoint and the exact request body. `readings` is a JSON array that has one array of numbers for each
  question, in order. None of the caller's text is stored, not even the names of options, which are often
  taken from the state.
- `aliases(key, version, moved)` has a row for each alias, such as `jev-latest`. `key` is the SHA-256 of the
  endpoint and the alias. `version` is the version of Jev that last answered for the alias, and `moved` is the
  time at which the alias was seen to move to that version.

Format 1 lacks `mock` and `aliases`. It can be read as it is, and the first write adds them.
"""

import json
import time
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from ..answers import Response, by_key
from ..wire.answers import answer_as_numbers
from ..wire.model_names import version_named_in

if TYPE_CHECKING:
    from sqlite3 import Connection

APPLICATION_ID = int.from_bytes(b"JevC")
FORMAT = 2


# A file that is far over its limit loses at most this much at each write, so that no call waits long.
_ENTRIES_TRIMMED_AT_ONCE = 100
_BYTES_TRIMMED_AT_ONCE = 32 * 1024

_FORMAT_1 = (
    "CREATE TABLE answers (key BLOB PRIMARY KEY, model TEXT, readings TEXT, created REAL)",
    f"PRAGMA application_id = {APPLICATION_ID}",
    "PRAGMA user_version = 1",
)
_FROM_FORMAT_1_TO_2 = (
    "ALTER TABLE answers ADD COLUMN mock INTEGER",
    "CREATE TABLE aliases (key BLOB PRIMARY KEY, version TEXT, moved REAL) WITHOUT ROWID",
    "PRAGMA user_version = 2",
)


class CachePlace(NamedTuple):
    """Where the cache keeps one host's answer to a request."""

    key: bytes
    alias_key: bytes | None = None
    """A digest of the host and the alias that was asked for. It is None if a version was asked for."""
    host: str = ""
    is_mock: bool = False
    """True if the client knows which mock it is asking. No other host or mock then has the same keys."""


class Entry(NamedTuple):
    """A response as it is stored."""

    model: str
    readings: str
    mock: bool = False

    @classmethod
    def of(cls, response: Response[Any]) -> Self:
        readings = [answer_as_numbers(answer) for answer in by_key(response.answers).values()]
        return cls(response.model, json.dumps(readings), response.mock)


def read_format(database: "Connection") -> tuple[int, int]:
    """The id of the application that wrote the file, and the version of its format."""
    application, version = database.execute(
        "SELECT * FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    return application, version


def create(database: "Connection") -> None:
    """Make the tables of an empty file, in one transaction, so that nobody sees half of them."""
    database.execute("BEGIN")
    # The file then shrinks as rows are deleted. SQLite takes this setting only before the first write.
    database.execute("PRAGMA auto_vacuum = FULL")
    if read_format(database) == (0, 0):  # Another process may have been first.
        for statement in _FORMAT_1:
            database.execute(statement)
        upgrade(database)
    database.commit()


def upgrade(database: "Connection") -> None:
    """Bring the file to the current format. No row is rewritten, so this is quick at any size."""
    _, version = read_format(database)
    if version == 1:
        for statement in _FROM_FORMAT_1_TO_2:
            database.execute(statement)


def find(database: "Connection", place: CachePlace, alias_ttl: float) -> Entry | None:
    """The entry at a place, unless it is out of date."""
    row = database.execute("SELECT * FROM answers WHERE key = ?", (place.key,)).fetchone()
    if row is None:
        return None
    model, readings, created = row[1:4]
    is_format_1 = len(row) == 4
    if place.alias_key is not None:
        if created <= time.time() - alias_ttl:
            return None
        if not is_format_1 and _alias_has_moved(database, place.alias_key, model, created):
            return None
    mock = None if is_format_1 else row[4]
    if mock is None:  # An entry of format 1 does not record whether a mock gave it.
        mock = place.is_mock
    return Entry(model, readings, bool(mock))


def _alias_has_moved(database: "Connection", alias_key: bytes, model: str, created: float) -> bool:
    row = database.execute("SELECT version, moved FROM aliases WHERE key = ?", (alias_key,)).fetchone()
    if row is None:
        return False
    version, moved = row
    # Comparing versions is not enough. A slow reply from the old version can arrive after the move, and make
    # the alias seem to move back. The old version's other answers must stay expired.
    return created < moved or version_named_in(model) not in (None, version)


def note_version(database: "Connection", place: CachePlace, model: str) -> None:
    """Record the version that an alias has just answered with.

    Only a version of Jev is recorded. A router names a different model for each input, which is not a move.
    """
    version = version_named_in(model)
    if place.alias_key is None or version is None:
        return
    database.execute("INSERT OR IGNORE INTO aliases VALUES (?, ?, 0)", (place.alias_key, version))
    database.execute(
        "UPDATE aliases SET version = ?, moved = ? WHERE key = ? AND version != ?",
        (version, time.time(), place.alias_key, version),
    )


def store(database: "Connection", place: CachePlace, entry: Entry) -> None:
    row = (place.key, entry.model, entry.readings, time.time(), entry.mock)
    database.execute("REPLACE INTO answers VALUES (?, ?, ?, ?, ?)", row)


def bytes_in_use(database: "Connection") -> int:
    size: int = database.execute(
        "SELECT page_size * (page_count - freelist_count) "
        "FROM pragma_page_size, pragma_page_count, pragma_freelist_count"
    ).fetchone()[0]
    return size


def trim(database: "Connection", max_bytes: int, size_before_write: int) -> None:
    """Drop the oldest entries to make room for a write. The newest entry is never dropped.

    Calls wait for this, so the work grows with the size of the write, and never with the size of the file. A
    file that is far over its limit therefore shrinks a little at each write.
    """
    goal = max(max_bytes, size_before_write - _BYTES_TRIMMED_AT_ONCE)
    dropped = 0
    while bytes_in_use(database) > goal:
        # Age is judged by `rowid` and not by `created`, because the system's clock can be changed.
        deleted = database.execute(
            "DELETE FROM answers WHERE rowid = (SELECT min(rowid) FROM answers) "
            "AND rowid < (SELECT max(rowid) FROM answers)"
        )
        if not deleted.rowcount:
            return
        dropped += 1
        if dropped == _ENTRIES_TRIMMED_AT_ONCE:
            # Stop shrinking the file. From here on, only make sure that this write does not grow it.
            goal = max(max_bytes, size_before_write)
