"""`Text`: prose, cut at the largest natural boundary that it has."""

import copy
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Self

from ..errors import InvalidRequestError
from ..files import File, as_text, read_bytes
from ..limits import require_number
from .protocol import runs, slices

_FENCE_OR_HEADING = re.compile(
    r"^ {0,3}(?:(?P<fence>`{3,}(?=[^`\n]*$)|~{3,})(?P<info>.*)|(?P<hashes>#{1,6})[ \t]"
    r"|\S.*\n {0,3}(?P<underline>={2,}|-{2,})[ \t]*$)",
    re.M,
)
# Each match ends where a new paragraph, line, sentence or word begins.
_BOUNDARIES = [
    re.compile(pattern)
    for pattern in (
        r"\n(?:[ \t]*\n)+",
        r"\n",
        r"[.!?][\"')\]\u201d\u2019]*\s+|[\u3002\uff01\uff1f]+",
        r"\s+",
    )
]
_PARAGRAPH, _, _SENTENCE, _ = _BOUNDARIES
_HASHES = re.compile(r"^#+[ \t]|[ \t]#+$")
_WORD_START = re.compile(r"(?<=\s)\S")


class Text:
    """Prose or Markdown, or a part of it. It is cut at headings, then paragraphs, lines and sentences.

    Args:
        text: The content. Bytes are UTF-8 unless a BOM says otherwise, and line endings become LF.
        overlap: Up to this many characters from the end of one part are repeated at the start of the next.
    """

    def __init__(self, text: str | bytes, *, overlap: int = 0) -> None:
        require_number("overlap", overlap, zero=True, whole=True)
        self._source = as_text(text).replace("\r\n", "\n").replace("\r", "\n")
        self._headings = list(_headings(self._source))
        self._overlap = overlap
        self._start, self._end, self._line = 0, len(self._source), 1

    @classmethod
    def read(cls, file: File, *, overlap: int = 0) -> Self:
        """Read a path or a binary file."""
        return cls(read_bytes(file, InvalidRequestError), overlap=overlap)

    @property
    def text(self) -> str:
        """The content, overlap included."""
        return self._source[self._lead_in() : self._end]

    @property
    def first_line(self) -> int:
        """The original number of the first line of `text`, from 1."""
        return self._line - self._source.count("\n", self._lead_in(), self._start)

    @property
    def last_line(self) -> int:
        """The original number of its last line."""
        return self._line + self._source.count("\n", self._start, max(self._start, self._end - 1))

    @property
    def lines(self) -> dict[int, str]:
        """The lines of `text` by their original numbers."""
        return dict(enumerate(self.text.removesuffix("\n").split("\n"), self.first_line))

    @property
    def numbered(self) -> str:
        """`text` with the original number before each line."""
        return "".join(f"{number} {line}\n" for number, line in self.lines.items())

    @property
    def sections(self) -> list[tuple[str, Self]]:
        """Each Markdown heading's title, with the text from it to the next heading of its rank or higher."""
        found: list[tuple[str, Self]] = []
        unfinished: list[tuple[int, Self]] = []
        line, counted = self._line, self._start
        for start, level in self._headings[bisect_left(self._headings, (self._start,)) :]:
            if start >= self._end:
                break
            while unfinished and unfinished[-1][0] >= level:
                unfinished.pop()[1]._end = start
            line, counted = line + self._source.count("\n", counted, start), start
            unfinished.append((level, section := self._view(start, self._end, line)))
            section._overlap = 0
            title = self._source[start : start + 1000].partition("\n")[0]
            found.append((_HASHES.sub("", title.strip()).strip(), section))
        return found

    @property
    def sentences(self) -> list[str]:
        """The sentences, by punctuation and blank lines, each on one line."""
        marked = _SENTENCE.sub("\\g<0>\n\n", self.text)
        return [" ".join(one.split()) for one in _PARAGRAPH.split(marked) if one.strip()]

    def split(self) -> Sequence[Self]:
        """See `Splittable`."""
        pieces, line = [], self._line
        for start, end in self._ranges():
            pieces.append(self._view(start, end, line))
            line += self._source.count("\n", start, end)
        return pieces

    def join(self, pieces: Sequence[Self]) -> Self:
        """See `Splittable`."""
        return self._view(pieces[0]._start, pieces[-1]._end, pieces[0]._line)

    def _ranges(self) -> list[tuple[int, int]]:
        start, end, headings = self._start, self._end, self._headings
        if inside := headings[bisect_left(headings, (start + 1,)) : bisect_left(headings, (end,))]:
            top = min(level for _, level in inside)
            return list(pairwise([start, *(at for at, level in inside if level == top), end]))
        for boundary in _BOUNDARIES:
            if cuts := [
                found.end() for found in boundary.finditer(self._source, start, end) if found.end() < end
            ]:
                edges = [start, *cuts, end]
                return [
                    (edges[first], edges[last]) for first, last in runs([b - a for a, b in pairwise(edges)])
                ]
        return [(start + first, start + last) for first, last in slices(end - start)]

    def _view(self, start: int, end: int, line: int) -> Self:
        view = copy.copy(self)
        view._start, view._end, view._line = start, end, line
        return view

    def _lead_in(self) -> int:
        earliest = self._start - self._overlap
        word = _WORD_START.search(self._source, earliest, self._start) if earliest > 0 else None
        return word.start() if word else max(earliest, 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and (other.first_line, other.text) == (self.first_line, self.text)

    def __repr__(self) -> str:
        return f"Text(lines {self.first_line} to {self.last_line})"


def _headings(text: str) -> Iterator[tuple[int, int]]:
    """The offset and level of each Markdown heading outside code fences."""
    fence = ""
    for found in _FENCE_OR_HEADING.finditer(text):
        if not found["fence"]:
            if not fence:
                yield (
                    found.start(),
                    len(found["hashes"]) if found["hashes"] else 1 + ("-" in found["underline"]),
                )
        elif not fence:
            fence = found["fence"]
        elif found["fence"].startswith(fence) and not found["info"].strip():
            fence = ""
