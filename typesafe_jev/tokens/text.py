"""The token count of a string.

The service counts by a form of byte-pair encoding:

1. The text is normalised to NFC, and one pattern cuts it into *pieces*. A piece is a word, a digit, a run of
   punctuation or a run of white space.
2. A piece that is in the table's list of whole pieces costs one token.
3. Any other piece starts as single bytes. The two neighbouring parts whose merge has the lowest rank in the
   table are merged, again and again, until no merge is possible. Each part that is left costs one token.
   A very long piece is first cut into windows, and each window is merged by itself.

A piece's cost never depends on its neighbours, so the counts of two texts add up if they meet between pieces.
All the speed comes from that, because the costs of pieces, of short strings and of lines can be remembered.
Each such shortcut must give exactly the same count as the steps above. Every cache that outlives a call has a
limit on its size.
"""

import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from heapq import heapify, heappop, heappush

from ..support.locks import IMPORT_LOCK
from . import table

_WINDOW_BYTES = 512
# A text with fewer characters than this is remembered whole, and a longer one is remembered line by line.
_SHORT_TEXT = 200
_LONGEST_PIECE_KEPT = 80
_MOST_PIECES_KEPT = 200_000
_PIECES = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"  # The end of an English contraction.
    r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+"  # A word, with the one space or mark before it.
    r"|\p{N}"  # One digit.
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"  # Punctuation, with a space before it and the newlines after it.
    r"|\s*[\r\n]+"  # White space that ends in a newline.
    r"|\s+(?!\S)"  # White space, except for its last character, which goes with the next piece.
    r"|\s+"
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
    """How many parts are left of `data` after byte-pair merging.

    A part is known by the offset of its first byte, and the parts form a linked list. A heap holds the
    possible merges, lowest rank first, which keeps a long piece from taking quadratic time.
    """
    size = len(data)
    part_count = size
    rank_of = ranks.get
    # For the part that starts at each offset: where it ends, or 0 once it has been merged into another part.
    ends = list(range(1, size + 1))
    # For the part that starts at each offset: where the part before it starts.
    previous_starts = list(range(-1, size - 1))

    # Each merge is its rank, the start of its left part and the end of its right part.
    merges = []
    for start in range(size - 1):
        rank = rank_of(data[start : start + 2])
        if rank is not None:
            merges.append((rank, start, start + 2))
    heapify(merges)

    while merges:
        _, start, end = heappop(merges)
        middle = ends[start]
        if not 0 < middle < end or ends[middle] != end:
            continue  # This merge is out of date, because one of its two parts has merged with another.
        ends[start] = end
        ends[middle] = 0
        part_count -= 1

        # The new part may merge with the part after it, or with the part before it.
        if end < size:
            previous_starts[end] = start
            next_end = ends[end]
            rank = rank_of(data[start:next_end])
            if rank is not None:
                heappush(merges, (rank, start, next_end))
        if start > 0:
            previous_start = previous_starts[start]
            rank = rank_of(data[previous_start:end])
            if rank is not None:
                heappush(merges, (rank, previous_start, end))
    return part_count


class _PieceCosts(dict[str, int]):
    """The cost of each piece. This is a dict so that looking up a known piece runs no Python code."""

    def __missing__(self, piece: str) -> int:
        whole, ranks = table.load()
        data = piece.encode(errors="replace")
        if data in whole:
            cost = 1
        elif len(data) <= _WINDOW_BYTES:
            cost = merged_length(data, ranks)
        else:
            starts = range(0, len(data), _WINDOW_BYTES)
            cost = sum(merged_length(data[start : start + _WINDOW_BYTES], ranks) for start in starts)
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
    """A counter that remembers the cost of each line, including the line's newline.

    The planner counts the same lines many times, in different parts, and this makes that cheap.
    """

    def __missing__(self, line: str) -> int:
        cost = _count(line + "\n")
        self[line] = cost
        return cost

    def count(self, text: str) -> int:
        """The tokens in `text`."""
        if len(text) < _SHORT_TEXT:
            return _count_short(text)
        *lines, last = _split_lines(text)
        cost_of_last = self[last[:-1]] if last.endswith("\n") else self._count_without_newline(last)
        return sum(map(self.__getitem__, lines)) + cost_of_last

    def _count_without_newline(self, text: str) -> int:
        """The cost of a last line that has no newline, which may differ from its cost with one."""
        # The prefix keeps the two costs apart. No real line starts so, since it would have been split there.
        key = "\n\0" + text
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
