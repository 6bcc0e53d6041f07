"""Answers kept in SQLite.

Format 1 is one table, `answers(key, model, readings, created)`. `key` is the SHA-256 of the endpoint and the
exact request body. `readings` is a JSON array with one array of numbers for each question, in order, so
that no text of the caller's is stored: not even option names, which are often cut from the state.
"""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

from ..answers import Answer, BoxCoordinates, Response, Usage, by_key
from ..errors import CacheError, InvalidResponseError
from ..limits import require_number
from ..wire.reply import read_answers
from ..wire.request import EncodedQuestions, shaped
from .locks import fork_safe_lock

if TYPE_CHECKING:
    import sqlite3

_APPLICATION_ID = int.from_bytes(b"JevC")
_FORMAT = 1
_PINNED = re.compile(r"(?:\d+[.-]\d+[.-]\d+|-\d{8})$")
# One use at a time in a process: SQLite's own waiting is by polling, and no connection may cross a fork.
_IN_USE = fork_safe_lock()


class Cache:
    """A file of answers, which threads and processes may share.

    Args:
        path: The file. It is made if it is missing.
        alias_ttl: Seconds for which an answer holds when the model was named by an alias, such as
            `jev-latest`. Answers from a pinned version, such as `jev-1.14.0`, never expire.
    """

    def __init__(self, path: str | os.PathLike[str], *, alias_ttl: float = 86_400) -> None:
        require_number("alias_ttl", alias_ttl, zero=True)
        self._path, self._alias_ttl = os.path.abspath(os.path.expanduser(path)), alias_ttl
        with self._open("BEGIN"):
            pass

    @contextmanager
    def _open(self, begin: str) -> Iterator["sqlite3.Connection"]:
        import sqlite3

        try:
            os.makedirs(os.path.dirname(self._path), exist_ok=True)
            with _IN_USE, closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as database:
                if not os.path.getsize(self._path):
                    _create(database)
                database.execute(begin)
                self._check_format(database)
                yield database
                database.execute("COMMIT")
        except (sqlite3.OperationalError, OSError) as error:
            raise CacheError(f"The cache {self._path} cannot be used: {error}.") from None
        except (sqlite3.Error, ValueError, LookupError, TypeError, InvalidResponseError):
            raise CacheError(
                f"The cache {self._path} is corrupt or not a cache. Move or delete it."
            ) from None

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
            raise ValueError

    def _get(self, key: bytes, model: str, encoded_questions: EncodedQuestions) -> Response[Any] | None:
        with self._open("BEGIN") as database:
            return self._find(database, key, model, encoded_questions)

    def _put(
        self, key: bytes, model: str, encoded_questions: EncodedQuestions, response: Response[Any]
    ) -> Response[Any] | None:
        """Store a response. If another caller stored one first, that one stands, and is returned."""
        with self._open("BEGIN IMMEDIATE") as database:
            if earlier := self._find(database, key, model, encoded_questions):
                return earlier
            readings = json.dumps([_numbers(answer) for answer in by_key(response.answers).values()])
            database.execute(
                "REPLACE INTO answers VALUES (?, ?, ?, ?)", (key, response.model, readings, time.time())
            )
        return None

    def _find(
        self, database: "sqlite3.Connection", key: bytes, model: str, encoded_questions: EncodedQuestions
    ) -> Response[Any] | None:
        oldest = 0 if _PINNED.search(model) else time.time() - self._alias_ttl
        row = database.execute(
            "SELECT model, readings FROM answers WHERE key = ? AND created > ?", (key, oldest)
        ).fetchone()
        if row is None:
            return None
        stored = zip(encoded_questions.ids, encoded_questions.encoded, json.loads(row[1]), strict=True)
        raw = {name: _fields(one.kind, list(one.outcomes), numbers) for name, one, numbers in stored}
        return Response(
            answers=shaped(read_answers(raw, encoded_questions), encoded_questions.shape),
            model=row[0],
            usage=Usage(),
            cached=True,
        )


def cache_key(endpoint: str, body: bytes) -> bytes:
    return hashlib.sha256(b"%b\n%b" % (endpoint.encode(), body)).digest()


def _create(database: "sqlite3.Connection") -> None:
    database.executescript(
        f"""BEGIN IMMEDIATE;
        CREATE TABLE IF NOT EXISTS answers (key BLOB PRIMARY KEY, model TEXT, readings TEXT, created REAL);
        PRAGMA application_id = {_APPLICATION_ID};
        PRAGMA user_version = {_FORMAT};
        COMMIT;"""
    )


def _numbers(answer: Answer) -> list[Any]:
    fields = vars(answer)
    if fields["type"] == "noul":
        return [fields["noul"]]
    if fields["type"] == "box":
        return [fields["confidence"], *vars(fields["box"]).values()]
    outcomes = fields["probabilities"]
    value = fields["score"] if fields["type"] == "score" else list(outcomes).index(fields["choice"])
    return [value, fields["confidence"], *outcomes.values()]


def _fields(kind: str, outcomes: list[str], numbers: list[Any]) -> dict[str, Any]:
    if kind == "noul":
        return {"type": kind, "noul": numbers[0]}
    if kind == "box":
        box = dict(zip(BoxCoordinates.model_fields, numbers[1:], strict=True))
        return {"type": kind, "confidence": numbers[0], "box": box}
    value, confidence, *values = numbers
    return {
        "type": kind,
        kind: value if kind == "score" else outcomes[value],
        "confidence": confidence,
        "probabilities": dict(zip(outcomes, values, strict=True)),
    }
