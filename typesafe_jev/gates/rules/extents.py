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
from .changes import RowRun
from .syntax import language_of

BLOCKS = ("function", "test", "handler", "loop")
"""The kinds of candidate that are judged by their whole body."""

# The rest of a request is left for the question, the goal and the code that it refers to.
_SHARE_OF_A_REQUEST = 0.6
_TOKENS_FOR_A_LINE_NUMBER = 6
_MOST_TOKENS_FOR_A_CHARACTER = 4
_USUAL_CONTEXT = 3
_CLOSES_A_BLOCK = re.compile(r"\s*(?:\}[\s})\];,]*|end)$")
_GOES_ON = re.compile(r"(?:[{(\[:,)]|=>|\bdo)$")


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip())


class Extents:
    """Answers those questions for one file.

    Args:
        capacity: The tokens that a request's state and one question may come to.
    """

    def __init__(self, found: Survey, capacity: int) -> None:
        self._found = found
        self._rows = found.change.rows
        self._fitting: dict[range, bool] = {}
        self._most_tokens = int(capacity * _SHARE_OF_A_REQUEST)
        # Each run of a notebook is a whole cell.
        self._is_all_known = found.change.whole or found.change.path.lower().endswith(".ipynb")

    def fits(self, indexes: range) -> bool:
        """True if one request has room for these rows."""
        # Each handler in a long function asks this about the same function.
        if indexes not in self._fitting:
            self._fitting[indexes] = self._measure(indexes)
        return self._fitting[indexes]

    def _measure(self, indexes: range) -> bool:
        text = "\n".join(self._rows[index].text for index in indexes)
        room = self._most_tokens - _TOKENS_FOR_A_LINE_NUMBER * len(indexes)
        # Nearly every candidate is so short that it need not be counted.
        most_tokens = len(text) if text.isascii() else len(text) * _MOST_TOKENS_FOR_A_CHARACTER
        return most_tokens <= room or Counter().text(text) <= room

    def run_of(self, row: int) -> RowRun:
        runs = self._found.change.runs
        return runs[bisect_right(runs, row, key=lambda run: run.rows.start) - 1]

    def is_cut_off(self, candidate: Candidate) -> bool:
        """True if the candidate starts before its hunk, or may go on after it."""
        if self._is_all_known or candidate.kind not in (*BLOCKS, "class"):
            return False
        run = self.run_of(candidate.rows.start)
        is_known_by_heading = candidate.line.text == run.heading
        return is_known_by_heading or not self._ends_in(run, candidate)

    def _ends_in(self, run: RowRun, candidate: Candidate) -> bool:
        own = list(self._new_code(candidate.rows))
        if not own:
            return True
        depth = indent_of(own[0])
        following = next(self._new_code(range(candidate.rows.stop, run.rows.stop)), None)
        if following is not None and indent_of(following) <= depth:
            return True
        if len(own) == 1 and not _GOES_ON.search(own[0]):
            return True
        if indent_of(own[-1]) <= depth and _CLOSES_A_BLOCK.match(own[-1]):
            return True
        # A diff gives each hunk the same amount of context, so a hunk with less has reached the file's end.
        return self._context_in(reversed(run.rows)) < self._context_of_the_diff

    def _new_code(self, indexes: range) -> Iterator[str]:
        for index in indexes:
            if self._rows[index].kind != "removed" and self._found.code.get(index):
                yield self._found.code[index]

    def _context_in(self, indexes: Iterable[int]) -> int:
        """How many unchanged rows come before the first changed one."""
        return len(list(takewhile(lambda index: self._rows[index].kind == "context", indexes)))

    @cached_property
    def _context_of_the_diff(self) -> int:
        most = max(self._context_in(run.rows) for run in self._found.change.runs)
        return min(most, _USUAL_CONTEXT)

    def lines_in_unseen_blocks(self) -> Iterator[DiffLine]:
        """For each hunk, the first changed line that may be in a function which starts above the hunk.

        A hunk's heading names only the outermost block, so an edit deep in a method gives no candidate.
        """
        if self._is_all_known or not language_of(self._found.change.path):
            return
        in_sight = self._found.rows_of("function") | self._found.rows_of("test")
        for run in self._found.change.runs:
            for index in run.rows:
                code = self._found.code.get(index)
                if code and not indent_of(code):
                    break
                if index in self._found.changed_code and index not in in_sight:
                    yield self._rows[index]
                    break
