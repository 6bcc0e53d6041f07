"""The token count of a string.

The rule: normalise to NFC, and cut the text into pieces (a word, a digit, a run of punctuation or of white
space) with one pattern. A piece that the table holds whole costs one token. Any other starts as single
bytes, of which the adjacent pair with the lowest rank is merged again and again, and costs the parts that
are left. A long piece is merged in independent windows.

A piece's cost never depends on its neighbours, so counts add up across any cut between pieces. All the speed
comes from that: the costs of pieces, of short strings and of lines are remembered. Each such shortcut must
give exactly the rule's count. The caches that outlive a call are bounded.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from heapq import heapify, heappop, heappush

from ..support.locks import IMPORT_LOCK
from . import table

_WINDOW = 512  # Bytes.
_SHORT_TEXT = 200
_LONGEST_PIECE_KEPT = 80
_MOST_PIECES_KEPT = 200_000
_PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# The same pattern for ASCII text, where the standard module is faster.
_ascii_pieces = re.compile(
    _PIECES.replace(r"\p{L}", "A-Za-z")
    .replace(r"\p{M}", "")
    .replace(r"|\p{N}|", "|[0-9]|")
    .replace(r"\p{N}", "0-9"),
    re.ASCII,
).findall
# No piece spans a newline that has a non-blank line after it, so counts add up exactly across one.
_split_lines = re.compile(r"\n(?=[^\S\r\n]*\S)").split


@cache
def _unicode_pieces() -> Callable[[str], list[str]]:
    with IMPORT_LOCK:
        import regex

    return regex.compile(_PIECES).findall


def merged_length(data: bytes, ranks: Mapping[bytes, int]) -> int:
    """How many parts byte-pair merging leaves. A heap keeps long runs from taking quadratic time."""
    size = parts = len(data)
    rank_of = ranks.get
    ends = list(range(1, size + 1))  # Where the part starting at each byte ends; 0 once it is absorbed.
    before = list(range(-1, size - 1))  # Where the part before it starts.
    pairs = [(rank, i, i + 2) for i in range(size - 1) if (rank := rank_of(data[i : i + 2])) is not None]
    heapify(pairs)
    while pairs:
        _, start, end = heappop(pairs)
        middle = ends[start]
        if not 0 < middle < end or ends[middle] != end:  # One of the pair has since merged with another.
            continue
        ends[start], ends[middle] = end, 0
        parts -= 1
        if end < size:
            before[end] = start
            if (rank := rank_of(data[start : ends[end]])) is not None:
                heappush(pairs, (rank, start, ends[end]))
        if start and (rank := rank_of(data[before[start] : end])) is not None:
            heappush(pairs, (rank, before[start], end))
    return parts


class _PieceCosts(dict[str, int]):
    """A dict, so that looking up a piece seen before runs no Python."""

    def __missing__(self, piece: str) -> int:
        whole, ranks = table.load()
        data = piece.encode(errors="replace")
        if data in whole:
            cost = 1
        elif len(data) <= _WINDOW:
            cost = merged_length(data, ranks)
        else:
            return sum(merged_length(data[i : i + _WINDOW], ranks) for i in range(0, len(data), _WINDOW))
        if len(piece) <= _LONGEST_PIECE_KEPT:
            if len(self) >= _MOST_PIECES_KEPT:
                self.clear()
            self[piece] = cost
        return cost


_piece_cost = _PieceCosts().__getitem__


def _count(text: str) -> int:
    if text.isascii():
        return sum(map(_piece_cost, _ascii_pieces(text)))
    return sum(map(_piece_cost, _unicode_pieces()(unicodedata.normalize("NFC", text))))


_count_short = lru_cache(maxsize=4096)(_count)  # Keys, options and questions repeat.


class LineCounts(dict[str, int]):
    """A counter that remembers lines, so that counting them again in another arrangement is cheap."""

    def __missing__(self, line: str) -> int:
        self[line] = cost = _count(line + "\n")
        return cost

    def count(self, text: str) -> int:
        """The tokens in `text`."""
        if len(text) < _SHORT_TEXT:
            return _count_short(text)
        *lines, last = _split_lines(text)
        ending = self[last[:-1]] if last.endswith("\n") else self._unended(last)
        return sum(map(self.__getitem__, lines)) + ending

    def _unended(self, text: str) -> int:
        """A last line with no newline, kept apart from the same line with one."""
        key = "\n\0" + text  # No line starts with a newline and then text.
        if key not in self:
            self[key] = _count(text)
        return self[key]


def count_text(text: str) -> int:
    """The number of tokens that the service counts for a string.

    ```python
    count_text("JavaScript")  # 5
    ```
    """
    return LineCounts().count(text)
