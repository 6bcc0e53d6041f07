"""The shipped vocabulary and its file format.

The file is zlib over two lists of byte strings: the pieces that cost one token whole, then the allowed
merges in rank order. Byte 0xFF, which UTF-8 never uses, separates entries, and two of it the lists.
Single bytes are left out, since each costs one token anyway.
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
    ranks: dict[bytes, int]


def pack(whole: Iterable[bytes], merges: Iterable[bytes]) -> bytes:
    lists = [[token for token in tokens if len(token) > 1] for tokens in (sorted(whole), merges)]
    if any(_SEPARATOR in token for tokens in lists for token in tokens):
        raise ValueError("A token holds the separator byte.")
    return zlib.compress((_SEPARATOR * 2).join(map(_SEPARATOR.join, lists)), 9)


def load() -> TokenTable:
    with _LOADING:  # Or each thread of a batch would build a table of its own.
        return _read()


@cache
def _read() -> TokenTable:
    whole, merges = zlib.decompress(PATH.read_bytes()).split(_SEPARATOR * 2)
    ranks = {token: rank for rank, token in enumerate(merges.split(_SEPARATOR))}
    return TokenTable(frozenset(whole.split(_SEPARATOR)), ranks)
