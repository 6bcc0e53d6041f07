"""HTTP requests and replies as plain values, and the service's errors.

Every error's body is `{"detail": ...}`. The detail is a sentence, or an object with an `error_type`, or for a
422 a list of the places where the request broke the schema.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

MOCK_HEADER = "x-jev-mock"
"""Marks a reply as the mock's. Clients rely on it to keep mock readings apart from real ones."""

_encode = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False).encode


def compact(value: object) -> str:
    """A value as JSON, with no spaces."""
    return _encode(value)


def shortened(text: str, length: int = 200) -> str:
    return text if len(text) <= length else text[:length] + "…"


@dataclass(slots=True)
class Incoming:
    """A request to the mock."""

    method: str
    path: str
    headers: Mapping[str, str] = field(repr=False)
    """The names are in lower case."""
    body: bytes = field(repr=False)
    """A body that is over the size limit is not read to its end."""
    query: str = ""


@dataclass(slots=True)
class Outgoing:
    """The mock's reply, with instructions for delivering it."""

    status: int
    body: bytes
    headers: dict[str, str] = field(default_factory=lambda: {"content-type": "application/json"})
    delay: float = 0.0
    """How many seconds to wait before sending anything."""
    delivery: Literal["whole", "drip", "cut", "reset", "refuse"] = "whole"
    drip_seconds: float = 0.0
    from_service: bool = True
    """If this is true, the reply is in the service's format, and has yet to be translated for the provider.

    It is false for a reply from the network in front of the service, and for a gateway's own error.
    """
    is_relayed: bool = False
    """This is true for an upstream's reply that the recorder passes on. It is not marked as the mock's."""

    @classmethod
    def json(cls, status: int, document: object, *, from_service: bool = True) -> "Outgoing":
        return cls(status, compact(document).encode(errors="backslashreplace"), from_service=from_service)

    def drip_chunks(self) -> list[bytes]:
        return [self.body[start : start + 10] for start in range(0, len(self.body), 10)]


class Rejection(Exception):
    """Ends a request with an error whose `detail` is a string, an object or a list."""

    def __init__(self, status: int, detail: str | dict[str, Any] | list[dict[str, Any]]) -> None:
        self.status = status
        self.detail = detail

    def reply(self) -> Outgoing:
        return Outgoing.json(self.status, {"detail": self.detail})


def named_error(status: int, name: str, message: str) -> Rejection:
    return Rejection(status, {"error_type": name, "message": message})


def usage_error(message: str, status: int = 400) -> Rejection:
    return named_error(status, "api_usage_error", message)


def mock_error(status: int, message: str) -> Rejection:
    """An error that only the mock can have, under an `error_type` that the service never uses."""
    return named_error(status, "mock_error", f"jev-mock: {message}")


def too_many_tokens() -> Rejection:
    return Rejection(400, {"error_type": "max_tokens_exceeded"})


def too_deep() -> Rejection:
    return usage_error("Request JSON nesting exceeds the maximum depth of 64.")


def bad_image_request() -> Rejection:
    return usage_error("Invalid image request.")


def violations(entries: list[dict[str, Any]]) -> Rejection:
    """A 422 with these entries, in Pydantic's form. Each entry's `input` is shortened to a preview."""
    for entry in entries:
        entry["input"] = shortened(compact(entry["input"]), 4096)
    return Rejection(422, entries)
