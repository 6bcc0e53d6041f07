"""The shipped vocabulary and its file format.

The file holds two lists of byte strings, compressed with zlib. The first has the pieces that cost one token.
The second has the results of the allowed merges, in order of rank. `text.py` explains how both are used.

The byte 0xFF, which never occurs in UTF-8, separates the entries of a list. Two such bytes separate the
lists. Entries of a single byte are left out, since each costs one token anyway.
"""

import zlib
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ..support.locks import fork_safe_lock

_LOADING = fork_safe_lock()
PATH = Path(__file__).with_name("table.bin")
_SEPARATOR = b"\xff"


class TokenTable(NamedTuple):
    whole: frozenset[bytes]
    """The pieces that cost one token."""
    ranks: dict[bytes, int]
    """The rank of each merge, by the bytes that it gives. A lower rank is merged first."""


def pack(whole: Iterable[bytes], merges: Iterable[bytes]) -> bytes:
    """The content of the file."""
    data = _pack_list(sorted(whole)) + _SEPARATOR * 2 + _pack_list(merges)
    return zlib.compress(data, 9)


def _pack_list(tokens: Iterable[bytes]) -> bytes:
    entries = [token for token in tokens if len(token) > 1]
    if any(_SEPARATOR in entry for entry in entries):
        raise ValueError("A token holds the separator byte.")
    return _SEPARATOR.join(entries)


def load() -> TokenTable:
    with _LOADING:  # Without the lock, each thread of a batch would build a table of its own.
        return _read()


@cache
def _read() -> TokenTable:
    whole, merges = zlib.decompress(PATH.read_bytes()).split(_SEPARATOR * 2)
    ranks = {token: rank for rank, token in enumerate(merges.split(_SEPARATOR))}
    return TokenTable(frozenset(whole.split(_SEPARATOR)), ranks)
