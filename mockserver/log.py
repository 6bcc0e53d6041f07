"""The log of requests. Its size is limited, and it holds no credentials."""

import re
from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json

from typesafe_jev.support.locks import fork_safe_property
from typesafe_jev.support.wording import visible

from .service.messages import Outgoing, compact, shortened

if TYPE_CHECKING:
    from .exchange import Exchange

_MAX_ENTRIES = 10_000
_MAX_BYTES = 64 * 2**20
_NO_IDS: frozenset[str] = frozenset()
_CREDENTIAL_NAME = re.compile(r"auth|key|token|secret|cookie|passw|signature|credential")
# Every request has much the same headers, so each name is searched only once.
_is_credential = lru_cache(256)(_CREDENTIAL_NAME.search)


@dataclass(frozen=True, kw_only=True)
class LoggedRequest:
    """One request that reached the mock, with the mock's reply.

    `model`, `state` and `questions` are None if the request's body was not JSON. They are also None for a
    body of 1 MiB or more that was refused before it was read.

    Example:
        ```python
        (request,) = mock.requests
        assert (request.status, request.state) == (200, "The site is down.")
        ```
    """

    method: str
    """The HTTP method, such as `"POST"`."""
    path: str
    """The path of the URL, such as `"/v1/systemone"`."""
    status: int
    """The status of the reply, even if a fault kept it from arriving. It is 0 for `connection_refused`."""
    headers: Mapping[str, str] = field(repr=False)
    """The request's headers, with names in lower case. Keys and other credentials are redacted."""
    faults: tuple[str, ...]
    """The names of the faults that were applied. A reply of your own is named `"reply"`."""
    provider: str = "typesafe"
    """The provider whose route the request used. It is `"other"` for a gateway that has no preset."""
    # The bodies are kept as bytes. Parsed, they would take ten times the memory, and slow garbage collection.
    _sent: bytes = field(repr=False)
    _replied: bytes = field(repr=False)
    _seeded_ids: frozenset[str] = field(default=_NO_IDS, repr=False)
    _rule_ids: tuple[str, ...] = field(default=(), repr=False)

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
        """The questions by id, as JSON in the service's format, whichever provider's route was used."""
        return self._document.get("questions")

    @property
    def response(self) -> Any:
        """The JSON of the reply as the provider sent it, or None if the reply was not a JSON object."""
        return _parsed(self._replied)

    def __str__(self) -> str:
        escaped_path = ascii(self.path)[1:-1]
        lines = [f"{self.method} {escaped_path} -> {self.status} {' '.join(self.faults)}".rstrip()]
        for name in ("state", "questions", "response"):
            value = getattr(self, name)
            if value is not None:
                lines.append(f"  {name}: {visible(shortened(compact(value), 400))}")
        return "\n".join(lines)


def log_entry(exchange: "Exchange", reply: Outgoing) -> LoggedRequest:
    arrived = exchange.arrived
    headers = {
        name: "[redacted]" if _is_credential(name) else value for name, value in arrived.headers.items()
    }
    rule_ids = {}  # A dict drops the repeats, and keeps the order.
    for rule in exchange.applied_rules:
        rule_ids[rule.id] = True
    seeded_ids = _NO_IDS
    if exchange.seeded_ids and reply.status == 200:
        seeded_ids = frozenset(exchange.seeded_ids)
    return LoggedRequest(
        method=arrived.method,
        path=arrived.path,
        status=reply.status,
        headers=headers,
        faults=tuple(exchange.fault_names),
        provider=exchange.provider,
        _sent=exchange.json_for_the_log(),
        _replied=reply.body,
        _seeded_ids=seeded_ids,
        _rule_ids=tuple(rule_ids),
    )


# The next four functions give the rest of the mock what `LoggedRequest` does not show to users.


def question_ids_of(request: LoggedRequest) -> Collection[str]:
    return request.questions if isinstance(request.questions, dict) else ()


def seeded_ids_of(request: LoggedRequest) -> frozenset[str]:
    """The ids of the questions that got a seeded reading although the mock had rules."""
    return request._seeded_ids


def rule_ids_of(request: LoggedRequest) -> tuple[str, ...]:
    """The ids of the rules that answered a question of the request, or applied a fault to it."""
    return request._rule_ids


def body_size_of(request: LoggedRequest) -> int:
    return len(request._sent)


def _parsed(data: bytes) -> dict[str, Any] | None:
    try:
        document = from_json(data, allow_inf_nan=False)
    except ValueError:
        return None
    return document if isinstance(document, dict) else None


def _size(entry: LoggedRequest) -> int:
    return len(entry._sent) + len(entry._replied) + len(entry.path) + sum(map(len, entry.headers.values()))


class RequestLog:
    """The latest requests, oldest first. The caller holds the core's lock."""

    def __init__(self) -> None:
        self.count = 0
        """How many requests have arrived, including those that have been dropped from `entries`."""
        self.entries: deque[LoggedRequest] = deque()
        self._bytes = 0

    def add(self, entry: LoggedRequest) -> None:
        self.count += 1
        self.entries.append(entry)
        self._bytes += _size(entry)
        while len(self.entries) > _MAX_ENTRIES or self._bytes > _MAX_BYTES:
            self._bytes -= _size(self.entries.popleft())
