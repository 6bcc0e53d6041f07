"""`Text`: prose, cut at the largest natural boundary that it has.

A `Text` is a range of one source string, which all its parts share. `split` gives ranges that cover it with
no gap, each of about a piece (see `runs`), and the planner packs those in order.

Users' caches depend on where parts end, so the cuts are chosen in two steps. First they are spaced by size
alone. Then those that fall inside fenced code, or after an abbreviation, are withheld, and the rest stay
where they were. A fence thus moves the end of a part only if that end would have been inside it.
"""

import copy
import os
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Self

from ...errors import InvalidRequestError
from ...limits import require_number
from ...support.files import File, as_text, read_bytes, strict_text
from ...support.locks import fork_safe_property
from ..protocol import runs, slices
from .markdown import Fence, Heading, outline
from .sentences import COMMON_MARK, sentence_ends

# Each match ends where a new paragraph, line or word begins.
_PARAGRAPH = re.compile(r"\n(?:[ \t]*\n)+")
_LINE = re.compile(r"\n")
_WORD = re.compile(r"\s+")
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")
_HASHES = re.compile(r"^#+[ \t]|[ \t]#+$")
_WORD_START = re.compile(r"(?<=\s)\S")


class Text:
    """Prose or Markdown, or a part of it. It is cut at headings, then paragraphs, lines and sentences.

    Args:
        text: The content. Bytes must be UTF-8, or UTF-16 with a BOM. Line endings become LF.
        overlap: Up to this many characters from the end of one part are repeated at the start of the next.

    Example:
        ```python
        page = Text("# Refunds\\n\\nAsk Dr. Rao. It takes a week.\\n")
        for title, section in page.sections:
            print(title, section.first_line, section.sentences)
        ```
    """

    _withheld: Sequence[int] = ()
    """Cuts inside fenced code, which are used if this piece proves too large for a part."""

    def __init__(self, text: str | bytes, *, overlap: int = 0) -> None:
        require_number("overlap", overlap, zero=True, whole=True)
        if not isinstance(text, str):
            text = strict_text(text, InvalidRequestError, "The input")
        self._source = as_text(text).replace("\r\n", "\n").replace("\r", "\n")
        self._overlap = overlap
        self._start, self._end, self._line = 0, len(self._source), 1

    @classmethod
    def read(cls, file: File, *, overlap: int = 0) -> Self:
        """Read a path or a binary file. One in another encoding raises `InvalidRequestError`."""
        content: str | bytes = read_bytes(file, InvalidRequestError)
        if isinstance(content, bytes):  # A file that the caller opened as text is decoded already.
            name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The input"
            content = strict_text(content, InvalidRequestError, name)
        return cls(content, overlap=overlap)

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
        for start, level in self._headings_from(self._start):
            while unfinished and unfinished[-1][0] >= level:
                unfinished.pop()[1]._end = start
            line, counted = line + self._source.count("\n", counted, start), start
            section = self._view(start, self._end, line)
            section._overlap = 0
            unfinished.append((level, section))
            title = self._source[start : start + 1000].partition("\n")[0]
            found.append((_HASHES.sub("", title.strip()).strip(), section))
        return found

    @property
    def sentences(self) -> list[str]:
        """The sentences, by punctuation and blank lines, each on one line."""
        found = (
            " ".join(paragraph[start:end].split())
            for paragraph in _PARAGRAPH.split(self.text)
            for start, end in pairwise([0, *sentence_ends(paragraph, 0, len(paragraph)), len(paragraph)])
        )
        return [sentence for sentence in found if sentence]

    def split(self) -> Sequence[Self]:
        """See `Splittable`."""
        if not (cuts := self._withheld or self._cuts()):
            return []
        pieces, line = [], self._line
        for start, end in pairwise([self._start, *self._outside_fences(cuts), self._end]):
            piece = self._view(start, end, line)
            piece._withheld = cuts[bisect_right(cuts, start) : bisect_left(cuts, end)]
            pieces.append(piece)
            line += self._source.count("\n", start, end)
        return pieces

    def join(self, pieces: Sequence[Self]) -> Self:
        """See `Splittable`."""
        return self._view(pieces[0]._start, pieces[-1]._end, pieces[0]._line)

    @fork_safe_property
    def _outline(self) -> tuple[list[Heading], list[Fence]]:
        """The whole source's headings and fences. They are found before the first cut, so pieces inherit."""
        return outline(self._source)

    def _headings_from(self, start: int) -> list[Heading]:
        headings, _ = self._outline
        return headings[bisect_left(headings, (start,)) : bisect_left(headings, (self._end,))]

    def _cuts(self) -> list[int]:
        """Where to cut, by the largest kind of boundary that there is."""
        if headings := self._headings_from(self._start + 1):
            top = min(level for _, level in headings)
            return [at for at, level in headings if level == top]
        return (
            self._cuts_at(_PARAGRAPH)
            or self._cuts_at(_LINE)
            or self._cuts_at_sentences()
            or self._cuts_at(_WORD)
            or [self._start + start for start, _ in slices(self._end - self._start)[1:]]
        )

    def _cuts_at(self, boundary: re.Pattern[str]) -> list[int]:
        return self._spaced(found.end() for found in boundary.finditer(self._source, self._start, self._end))

    def _cuts_at_sentences(self) -> list[int]:
        ends = set(sentence_ends(self._source, self._start, self._end))
        return [cut for cut in self._cuts_at(COMMON_MARK) if cut in ends] or self._spaced(sorted(ends))

    def _spaced(self, boundaries: Iterable[int]) -> list[int]:
        """Those of the boundaries that lie about a piece apart."""
        edges = [self._start, *(at for at in boundaries if at < self._end), self._end]
        return [edges[first] for first, _ in runs([end - start for start, end in pairwise(edges)])[1:]]

    def _outside_fences(self, cuts: Sequence[int]) -> Sequence[int]:
        """The cuts that leave code whole, or else the edges of the code. A lone block is cut as it comes."""
        _, fences = self._outline
        edges: list[int] = []
        for start, end in fences[bisect_left(fences, (self._start,)) : bisect_left(fences, (self._end,))]:
            if end <= self._end:
                blank = _BLANK_LINES.match(self._source, end, self._end)
                edges += [start, blank.end() if blank else end]
        inner_edges = {edge for edge in edges if self._start < edge < self._end}
        # After an odd number of edges, a cut is inside a block.
        outside = [cut for cut in cuts if cut in inner_edges or bisect_left(edges, cut) % 2 == 0]
        return outside or sorted(inner_edges) or cuts

    def _view(self, start: int, end: int, line: int) -> Self:
        view = copy.copy(self)
        view._start, view._end, view._line, view._withheld = start, end, line, ()
        return view

    def _lead_in(self) -> int:
        """Where `text` starts once the overlap is added: at the start of a word, if possible."""
        earliest = self._start - self._overlap
        word = _WORD_START.search(self._source, earliest, self._start) if earliest > 0 else None
        return word.start() if word else max(earliest, 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and (other.first_line, other.text) == (self.first_line, self.text)

    def __repr__(self) -> str:
        return f"Text(lines {self.first_line} to {self.last_line})"
