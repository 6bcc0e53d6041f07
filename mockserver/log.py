"""The log of requests. Its size is limited, and it holds no credentials."""

import re
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from typesafe_jev.support.locks import fork_safe_property
from typesafe_jev.support.wording import visible

from .service.messages import compact, shortened

_MAX_ENTRIES = 10_000
_MAX_BYTES = 64 * 2**20
_is_credential = lru_cache(256)(re.compile(r"auth|key|token|secret|cookie|passw|signature|credential").search)


@dataclass(frozen=True, kw_only=True)
class LoggedRequest:
    """One request and the mock's reply. The content is None where a body is not JSON, or was never opened.

    Example:
        ```python
        (request,) = mock.requests
        assert (request.status, request.state) == (200, "The site is down.")
        ```
    """

    method: str
    path: str
    status: int
    """For a `stall`, `cut` or `reset`, that of the reply that was never delivered. 0 if refused."""
    headers: Mapping[str, str] = field(repr=False)
    """With credentials redacted."""
    faults: tuple[str, ...]
    provider: str = "typesafe"
    """Whose route it came by, or `"other"` for a gateway that has no name here."""
    # Kept as bytes, which take a tenth of the memory and none of the garbage collector's time.
    _sent: bytes = field(repr=False)
    _replied: bytes = field(repr=False)
    _seeded: frozenset[str] = field(default=frozenset(), repr=False)
    """The ids of the questions that got a seeded reading although the mock had rules."""
    _rule_ids: tuple[str, ...] = field(default=(), repr=False)
    """The rules that answered it or disturbed it."""

    @fork_safe_property
    def _document(self) -> dict[str, Any]:
        return _parsed(self._sent) or {}

    @property
    def model(self) -> Any:
        """The model as the request named it."""
        return self._document.get("model")

    @property
    def state(self) -> Any:
        """The state as it arrived."""
        return self._document.get("state")

    @property
    def questions(self) -> Any:
        """The questions by id, in the service's wire format whichever provider's route they came by."""
        return self._document.get("questions")

    @property
    def _question_ids(self) -> Collection[str]:
        return self.questions if isinstance(self.questions, dict) else ()

    @property
    def response(self) -> Any:
        """The reply's JSON."""
        return _parsed(self._replied)

    def __str__(self) -> str:
        lines = [f"{self.method} {ascii(self.path)[1:-1]} -> {self.status} {' '.join(self.faults)}".rstrip()]
        for name in ("state", "questions", "response"):
            if (value := getattr(self, name)) is not None:
                lines.append(f"  {name}: {visible(shortened(compact(value), 400))}")
        return "\n".join(lines)


def without_credentials(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: "[redacted]" if _is_credential(name) else value for name, value in headers.items()}


def _parsed(data: bytes) -> dict[str, Any] | None:
    try:
        document = from_json(data, allow_inf_nan=False)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _size(entry: LoggedRequest) -> int:
    return len(entry._sent) + len(entry._replied) + len(entry.path) + sum(map(len, entry.headers.values()))


class RequestLog:
    def __init__(self) -> None:
        self.count = 0
        self.entries: deque[LoggedRequest] = deque()
        self._bytes = 0

    def add(self, entry: LoggedRequest) -> None:
        self.count += 1
        self.entries.append(entry)
        self._bytes += _size(entry)
        while len(self.entries) > _MAX_ENTRIES or self._bytes > _MAX_BYTES:
            self._bytes -= _size(self.entries.popleft())
