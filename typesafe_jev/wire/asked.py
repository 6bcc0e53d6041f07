"""What a response remembers of its request. A policy uses it to refuse the answers to other questions.

Only checksums are kept. A batch holds many responses and users pickle them, so neither the state nor the
questions may stay attached. The checksums guard against a mistake, and not against an attacker.
"""

from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple
from zlib import crc32

from ..answers import Response


class RequestChecksums(NamedTuple):
    """Users' pickles name this class, so it stays in this module."""

    wording: "array[int]"
    """A checksum of each question as it was sent, with its id."""
    fields: "array[int] | None"
    """A checksum of the name of each field of the state. None if the state was a text or a list."""


def checksums(texts: Iterable[bytes]) -> "array[int]":
    return array("I", map(crc32, texts))


def field_checksums(names: Iterable[str]) -> "array[int]":
    return checksums(map(str.encode, names))


def remember(response: Response[Any], asked: RequestChecksums) -> None:
    # This is not a field of the dataclass, so that it stays out of comparisons, schemas and JSON.
    object.__setattr__(response, "_asked", asked)


def asked_for(response: Response[Any]) -> RequestChecksums | None:
    """None for a response that was made by hand, read from JSON or pickled by an earlier release."""
    return getattr(response, "_asked", None)
