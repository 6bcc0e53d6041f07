"""What arrived, kept within bounds and without credentials."""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .service.messages import compact, shortened

_MAX_ENTRIES = 10_000
_MAX_BYTES = 64 * 2**20
_CREDENTIAL = re.compile(r"auth|key|token|secret|cookie|passw|signature|credential")


@dataclass(frozen=True, kw_only=True)
class LoggedRequest:
    """One request and the mock's reply. The content is None where the body could not be read."""

    method: str
    path: str
    status: int
    """For a `stall`, `cut` or `reset`, that of the reply that was never delivered."""
    headers: Mapping[str, str] = field(repr=False)
    model: Any = None
    state: Any = field(default=None, repr=False)
    questions: Any = field(default=None, repr=False)
    response: Any = field(default=None, repr=False)
    """The reply's JSON, if it had any."""
    faults: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.method} {ascii(self.path)[1:-1]} -> {self.status} {' '.join(self.faults)}".rstrip()]
        for name in ("state", "questions", "response"):
            if (value := getattr(self, name)) is not None:
                shown = shortened(compact(value), 400)
                lines.append(f"  {name}: {''.join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)}")
        return "\n".join(lines)


def without_credentials(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: "[redacted]" if _CREDENTIAL.search(name) else value for name, value in headers.items()}


class RequestLog:
    def __init__(self) -> None:
        self.count = 0
        self._entries: deque[tuple[LoggedRequest, int]] = deque()
        self._bytes = 0

    def add(self, entry: LoggedRequest, size: int) -> None:
        self.count += 1
        self._entries.append((entry, size))
        self._bytes += size
        while len(self._entries) > _MAX_ENTRIES or (self._bytes > _MAX_BYTES and len(self._entries) > 1):
            self._bytes -= self._entries.popleft()[1]

    def entries(self) -> list[LoggedRequest]:
        return [entry for entry, _ in self._entries]
