"""The text that Jev is shown for a part of a file's diff.

It has line numbers, more context than the diff, and no waiver comments. Whatever is asked about is in it
whole, however the diff was cut into parts.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence

from ...split.diff import Diff
from .candidates import QUOTED_LENGTH, Candidate, Survey, unwaived
from .changes import MARKERS, place

# For a question about the whole diff, how far it is widened on each side of a change.
_MOST_CONTEXT = 40
_WIDENED = ("function", "test", "handler", "comment", "assertion", "hunk", "match")
_CHARACTERS_FOR_A_LINE_NUMBER = 8


class Viewer:
    """Shows the parts of one file.

    Args:
        most_context: The most characters to add that no question depends on.
    """

    def __init__(self, found: Survey, most_context: int) -> None:
        self._found = found
        self._most_context = most_context
        self._row_at = {place(row): index for index, row in enumerate(found.change.rows)}

    def rows(self, part: Diff, required: Iterable[range], widened: Sequence[Candidate]) -> dict[int, str]:
        """By row, the text to show: the part's lines, the `required` rows, and context for `widened`."""
        found = self._found
        texts = self._own_rows(part)
        own = sorted(texts)
        room = self._most_context
        for index in {index for rows in required for index in rows}:
            if index not in texts:
                room -= len(found.change.rows[index].text) + _CHARACTERS_FOR_A_LINE_NUMBER
            texts[index] = unwaived(found, index)

        for candidate in widened if found.change.whole else ():
            for index in self._near_the_change(candidate, own):
                if index not in texts and room > 0:
                    texts[index] = unwaived(found, index)[:QUOTED_LENGTH]
                    room -= len(texts[index]) + _CHARACTERS_FOR_A_LINE_NUMBER
        return texts

    def _own_rows(self, part: Diff) -> dict[int, str]:
        """By row, the text of the part's lines. For a very long line, that may be only a piece."""
        texts = {self._row_at[place(line)]: line.text.removesuffix("\r") for line in part.lines}
        for index in texts.keys() & self._found.waiver_comments.keys():
            texts[index] = texts[index].replace(
                self._found.change.rows[index].text, unwaived(self._found, index)
            )
        return texts

    def _near_the_change(self, candidate: Candidate, own: Sequence[int]) -> list[int]:
        """The candidate's first lines, and those of its lines that are near the rows of the part."""
        if candidate.kind not in _WIDENED:
            return []
        rows = candidate.rows
        trigger = self._row_at[candidate.trigger]
        last = max(trigger, own[max(0, bisect_left(own, rows.stop) - 1)])
        near = range(max(rows.start, trigger - _MOST_CONTEXT), min(rows.stop, last + _MOST_CONTEXT))
        return [self._row_at[place(candidate.line)], rows.start, *near]

    def text(self, part: Diff, texts: Mapping[int, str]) -> str:
        """The rows as a diff."""
        found = self._found
        if texts != self._own_rows(part):
            path = found.change.path
            return f"--- a/{part.files[0].old_path or path}\n+++ b/{path}\n@@\n{self.numbered(texts)}"
        # The part's own headers are kept if they can be, as they name the block around each hunk.
        text = part.numbered
        for index in texts.keys() & found.waiver_comments.keys():
            row = found.change.rows[index]
            prefix = f"\n{row.new_number or row.old_number} {MARKERS[row.kind]}"
            text = text.replace(prefix + row.text, prefix + unwaived(found, index))
        return text

    def numbered(self, texts: Mapping[int, str]) -> str:
        """The rows with their line numbers, and with `@@` where some are left out."""
        lines: list[str] = []
        for index in sorted(texts):
            row = self._found.change.rows[index]
            if lines and index - 1 not in texts:
                lines.append("@@\n")
            lines.append(f"{row.new_number or row.old_number} {MARKERS[row.kind]}{texts[index]}\n")
        return "".join(lines)
