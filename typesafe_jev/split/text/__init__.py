"""`Text`: prose, cut at the largest natural boundary that it has.

A `Text` is a range of one source string, which all its pieces share. `split` gives smaller ranges that cover
it without a gap, and the planner packs those in order.

The cuts are chosen in two steps:

1. `_cuts` finds the largest kind of boundary that the text has: headings, paragraphs, lines, sentences or
   words. Unless they are headings, it keeps only enough of them to give pieces of about equal size.
2. `_cuts_outside_fences` withholds the cuts that fall inside a block of fenced code. A piece remembers its
   withheld cuts, and uses them if it turns out to be too large for a part.

Users' caches depend on where the parts end. That is why the second step only removes cuts, and does not space
the others anew: a code block then changes where a part ends only if the part would have ended inside it.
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
from ..protocol import group_into_pieces, slice_evenly
from .markdown import Fence, Heading, outline
from .sentences import COMMON_MARK, sentence_ends

# Each match ends where a new paragraph, line or word begins.
_PARAGRAPH = re.compile(r"\n(?:[ \t]*\n)+")
_LINE = re.compile(r"\n")
_WORD = re.compile(r"\s+")
_BLANK_LINES = re.compile(r"(?:[ \t]*\n)*")
_HEADING_MARKS = re.compile(r"^#+[ \t]|[ \t]#+$")
_WORD_START = re.compile(r"(?<=\s)\S")
_LONGEST_TITLE = 1000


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
    """The cuts inside this piece's fenced code. They are used only if the piece is too large for a part."""

    def __init__(self, text: str | bytes, *, overlap: int = 0) -> None:
        require_number("overlap", overlap, zero=True, whole=True)
        if not isinstance(text, str):
            text = strict_text(text, InvalidRequestError, "The input")
        self._source = as_text(text).replace("\r\n", "\n").replace("\r", "\n")
        self._overlap = overlap
        self._start = 0
        self._end = len(self._source)
        self._line = 1  # The number of the line that `_start` is on.

    @classmethod
    def read(cls, file: File, *, overlap: int = 0) -> Self:
        """Read a text from a file.

        Args:
            file: A path, or a file that is open for reading bytes.
            overlap: Up to this many characters from the end of one part are repeated in the next.

        Raises:
            InvalidRequestError: The file cannot be read, or is neither UTF-8 nor UTF-16 with a BOM.
        """
        content: str | bytes = read_bytes(file, InvalidRequestError)
        if isinstance(content, bytes):  # A file that the caller opened as text is decoded already.
            name = os.fspath(file) if isinstance(file, str | os.PathLike) else "The input"
            content = strict_text(content, InvalidRequestError, name)
        return cls(content, overlap=overlap)

    @property
    def text(self) -> str:
        """The content, overlap included."""
        return self._source[self._start_with_overlap() : self._end]

    @property
    def first_line(self) -> int:
        """The original number of the first line of `text`, from 1."""
        return self._line - self._source.count("\n", self._start_with_overlap(), self._start)

    @property
    def last_line(self) -> int:
        """The original number of the last line of `text`."""
        last_character = max(self._start, self._end - 1)  # A newline at the very end starts no line.
        return self._line + self._source.count("\n", self._start, last_character)

    @property
    def lines(self) -> dict[int, str]:
        """The lines of `text` by their original numbers."""
        lines = self.text.removesuffix("\n").split("\n")
        return dict(enumerate(lines, start=self.first_line))

    @property
    def numbered(self) -> str:
        """`text` with the original number before each line."""
        return "".join(f"{number} {line}\n" for number, line in self.lines.items())

    @property
    def sections(self) -> list[tuple[str, Self]]:
        """A pair of a title and a text for each Markdown heading.

        The text runs from the heading to the next heading of the same or a higher rank, so it includes its
        subsections.
        """
        sections: list[tuple[str, Self]] = []
        # The sections whose end has not been found yet, each with its level. The innermost is last.
        open_sections: list[tuple[int, Self]] = []
        line = self._line
        previous_start = self._start
        for start, level in self._headings_from(self._start):
            while open_sections and open_sections[-1][0] >= level:
                _, ended_section = open_sections.pop()
                ended_section._end = start
            line += self._source.count("\n", previous_start, start)
            previous_start = start

            section = self._view(start, self._end, line)
            section._overlap = 0
            open_sections.append((level, section))
            sections.append((self._title_at(start), section))
        return sections

    def _title_at(self, start: int) -> str:
        heading_line = self._source[start : start + _LONGEST_TITLE].partition("\n")[0]
        return _HEADING_MARKS.sub("", heading_line.strip()).strip()

    @property
    def sentences(self) -> list[str]:
        """The sentences of `text`, each on one line. Punctuation or a blank line ends a sentence."""
        sentences = []
        for paragraph in _PARAGRAPH.split(self.text):
            ends = sentence_ends(paragraph, 0, len(paragraph))
            for start, end in pairwise([0, *ends, len(paragraph)]):
                words = paragraph[start:end].split()
                if words:
                    sentences.append(" ".join(words))
        return sentences

    def split(self) -> Sequence[Self]:
        """Cut the text at the largest kind of boundary that it has. See `Splittable`."""
        all_cuts = self._withheld or self._cuts()
        if not all_cuts:
            return []
        pieces = []
        line = self._line
        for start, end in pairwise([self._start, *self._cuts_outside_fences(all_cuts), self._end]):
            piece = self._view(start, end, line)
            # Any cut that lies strictly inside the piece was withheld.
            piece._withheld = all_cuts[bisect_right(all_cuts, start) : bisect_left(all_cuts, end)]
            pieces.append(piece)
            line += self._source.count("\n", start, end)
        return pieces

    def join(self, pieces: Sequence[Self]) -> Self:
        """The text from the start of the first piece to the end of the last. See `Splittable`."""
        return self._view(pieces[0]._start, pieces[-1]._end, pieces[0]._line)

    @fork_safe_property
    def _outline(self) -> tuple[list[Heading], list[Fence]]:
        """The headings and fences of the whole source.

        They are found only once. The first `split` caches them here, and `_view` copies them to each piece.
        """
        return outline(self._source)

    def _headings_from(self, start: int) -> list[Heading]:
        headings, _ = self._outline
        return _starting_between(headings, start, self._end)

    def _cuts(self) -> list[int]:
        """The offsets at which to cut, at the largest kind of boundary that this text has."""
        # A heading at the very start is no place to cut.
        if headings := self._headings_from(self._start + 1):
            top_level = min(level for _, level in headings)
            return [offset for offset, level in headings if level == top_level]
        return (
            self._cuts_at(_PARAGRAPH)
            or self._cuts_at(_LINE)
            or self._cuts_at_sentences()
            or self._cuts_at(_WORD)
            or self._cuts_inside_words()
        )

    def _cuts_at(self, boundary: re.Pattern[str]) -> list[int]:
        matches = boundary.finditer(self._source, self._start, self._end)
        return self._evenly_spaced(match.end() for match in matches)

    def _cuts_at_sentences(self) -> list[int]:
        """As with fences, the cuts are spaced first, and then any after an abbreviation are removed."""
        true_ends = set(sentence_ends(self._source, self._start, self._end))
        cuts = [cut for cut in self._cuts_at(COMMON_MARK) if cut in true_ends]
        # That may leave none, as in a script whose marks `COMMON_MARK` does not know.
        return cuts or self._evenly_spaced(sorted(true_ends))

    def _cuts_inside_words(self) -> list[int]:
        ranges = slice_evenly(self._end - self._start)
        return [self._start + start for start, _ in ranges[1:]]

    def _evenly_spaced(self, boundaries: Iterable[int]) -> list[int]:
        """Choose from the boundaries so that the pieces between the chosen ones have about equal size."""
        inner_boundaries = [offset for offset in boundaries if offset < self._end]
        edges = [self._start, *inner_boundaries, self._end]
        sizes = [end - start for start, end in pairwise(edges)]
        pieces = group_into_pieces(sizes)
        return [edges[first_index] for first_index, _ in pieces[1:]]

    def _cuts_outside_fences(self, cuts: Sequence[int]) -> Sequence[int]:
        """The cuts that leave every block of fenced code whole.

        If there are none, the text is cut where the blocks start and end. If the text is a single block, it
        has to be cut inside, so all the cuts are returned.
        """
        _, fences = self._outline
        edges: list[int] = []  # The start and the end of each block, in turn.
        for start, end in _starting_between(fences, self._start, self._end):
            if end <= self._end:
                # The blank lines after a block stay with it.
                blank_lines = _BLANK_LINES.match(self._source, end, self._end)
                edges += [start, blank_lines.end() if blank_lines else end]
        inner_edges = {edge for edge in edges if self._start < edge < self._end}

        outside_cuts = []
        for cut in cuts:
            edges_before = bisect_left(edges, cut)
            is_between_blocks = edges_before % 2 == 0
            if is_between_blocks or cut in inner_edges:
                outside_cuts.append(cut)
        return outside_cuts or sorted(inner_edges) or cuts

    def _view(self, start: int, end: int, line: int) -> Self:
        """Another range of the same source."""
        view = copy.copy(self)
        view._start = start
        view._end = end
        view._line = line
        view._withheld = ()
        return view

    def _start_with_overlap(self) -> int:
        """Where `text` starts once the overlap is added. That is the start of a word, if possible."""
        earliest = self._start - self._overlap
        if earliest <= 0:
            return 0
        word = _WORD_START.search(self._source, earliest, self._start)
        return word.start() if word else earliest

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Text) and other.first_line == self.first_line and other.text == self.text

    def __repr__(self) -> str:
        return f"Text(lines {self.first_line} to {self.last_line})"


def _starting_between(items: list[tuple[int, int]], start: int, end: int) -> list[tuple[int, int]]:
    """The headings or fences whose offset is at least `start` and less than `end`."""
    return items[bisect_left(items, (start,)) : bisect_left(items, (end,))]
