"""Whether all of a candidate can be shown to Jev.

An answer about half of a function says nothing about the other half, and a low reading would pass it. So a
candidate that cannot be sent whole is not asked about, and its file is reported as not judged. That happens
when it is too large for a request, and when only the hunks of its file are known.
"""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import takewhile

from ...split.hunks import DiffLine
from ...tokens.request import Counter
from .candidates import Candidate, Survey
from .changes import Segment
from .syntax import language_of
from .syntax.fragments import indent_of

KINDS_WITH_A_BODY = ("function", "test", "handler", "loop")
"""The kinds of candidate that are judged by their whole body."""

# A candidate may fill this share of a request. The rest is for the question, the goal and the code that it
# refers to.
_SHARE_OF_A_REQUEST = 0.6
_TOKENS_FOR_A_LINE_NUMBER = 6
_MOST_TOKENS_FOR_A_CHARACTER = 4
_USUAL_CONTEXT = 3
_CLOSES_A_BLOCK = re.compile(r"\s*(?:\}[\s})\];,]*|end)$")
_STATEMENT_CONTINUES = re.compile(r"(?:[{(\[:,)]|=>|\bdo)$")


class Extents:
    """Tells whether the candidates of one file are known whole, and whether they fit in a request.

    Args:
        capacity: The tokens that a request's state and one question may come to.
    """

    def __init__(self, survey: Survey, capacity: int) -> None:
        self._survey = survey
        self._rows = survey.change.rows
        self._fitting: dict[range, bool] = {}
        self._most_tokens = int(capacity * _SHARE_OF_A_REQUEST)
        # Each segment of a notebook is a whole cell, so nothing in it is cut off.
        self._is_all_known = survey.change.whole or survey.change.path.lower().endswith(".ipynb")

    def fits(self, indexes: range) -> bool:
        """True if one request has room for these rows."""
        # The answer is kept, because a long function is measured for each of the handlers in it.
        if indexes not in self._fitting:
            self._fitting[indexes] = self._measure(indexes)
        return self._fitting[indexes]

    def _measure(self, indexes: range) -> bool:
        text = "\n".join(self._rows[index].text for index in indexes)
        room = self._most_tokens - _TOKENS_FOR_A_LINE_NUMBER * len(indexes)
        # Counting tokens is slow, and nearly every candidate fits even by this upper bound.
        most_tokens = len(text) if text.isascii() else len(text) * _MOST_TOKENS_FOR_A_CHARACTER
        return most_tokens <= room or Counter().text(text) <= room

    def segment_of(self, row: int) -> Segment:
        segments = self._survey.change.segments
        return segments[bisect_right(segments, row, key=lambda segment: segment.rows.start) - 1]

    def is_cut_off(self, candidate: Candidate) -> bool:
        """True if the candidate starts before its hunk, or may go on after it."""
        if self._is_all_known or candidate.kind not in (*KINDS_WITH_A_BODY, "class"):
            return False
        segment = self.segment_of(candidate.rows.start)
        is_known_by_heading = candidate.line.text == segment.heading
        return is_known_by_heading or not self._ends_in(segment, candidate)

    def _ends_in(self, segment: Segment, candidate: Candidate) -> bool:
        """True if the hunk shows some sign that the candidate ends inside it."""
        lines = list(self._new_code(candidate.rows))
        if not lines:
            return True
        depth = indent_of(lines[0])
        next_line = next(self._new_code(range(candidate.rows.stop, segment.rows.stop)), None)
        if next_line is not None and indent_of(next_line) <= depth:
            return True
        if len(lines) == 1 and not _STATEMENT_CONTINUES.search(lines[0]):
            return True
        if indent_of(lines[-1]) <= depth and _CLOSES_A_BLOCK.match(lines[-1]):
            return True
        # A diff gives each hunk the same amount of context, so a hunk with less has reached the file's end.
        return self._context_in(reversed(segment.rows)) < self._context_of_the_diff

    def _new_code(self, indexes: range) -> Iterator[str]:
        for index in indexes:
            if self._rows[index].kind != "removed" and self._survey.code.get(index):
                yield self._survey.code[index]

    def _context_in(self, indexes: Iterable[int]) -> int:
        """How many unchanged rows come before the first changed one."""
        return len(list(takewhile(lambda index: self._rows[index].kind == "context", indexes)))

    @cached_property
    def _context_of_the_diff(self) -> int:
        """How many unchanged lines the diff shows on each side of a change."""
        most = max(self._context_in(segment.rows) for segment in self._survey.change.segments)
        return min(most, _USUAL_CONTEXT)

    def lines_in_unseen_functions(self) -> Iterator[DiffLine]:
        """For each hunk, the first changed line that may be in a function which starts above the hunk.

        A hunk's heading names only the outermost block, so an edit deep in a method gives no candidate.
        """
        if self._is_all_known or not language_of(self._survey.change.path):
            return
        in_sight = self._survey.rows_of("function") | self._survey.rows_of("test")
        for segment in self._survey.change.segments:
            for index in segment.rows:
                code = self._survey.code.get(index)
                if code and not indent_of(code):  # Any function that was open above the hunk has ended.
                    break
                if index in self._survey.changed_code and index not in in_sight:
                    yield self._rows[index]
                    break
