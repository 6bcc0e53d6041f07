"""The text that Jev is shown for a part of a file's diff.

The text has line numbers, and more of the surrounding code than the diff has. Every candidate that is asked
about is in it whole, however the diff was split into parts. Waiver comments are taken out, so that they
cannot sway Jev.
"""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

from ...split.diff import Diff
from .candidates import QUOTED_LENGTH, Candidate, Survey, text_without_waiver
from .changes import MARKERS, line_id

# The most lines of a candidate that are added on each side of its changes, if it need not be shown whole.
_MOST_CONTEXT = 40
_KINDS_WITH_CONTEXT = ("function", "test", "handler", "comment", "assertion", "hunk", "match")
_CHARACTERS_FOR_A_LINE_NUMBER = 8


class Viewer:
    """Shows the parts of one file.

    Args:
        most_context: The most characters to add that no question depends on.
    """

    def __init__(self, survey: Survey, most_context: int) -> None:
        self._survey = survey
        self._most_context = most_context
        self._row_at = {line_id(row): index for index, row in enumerate(survey.change.rows)}

    def rows(
        self, part: Diff, required: Iterable[range], with_context: Sequence[Candidate]
    ) -> dict[int, str]:
        """By row, the text to show for a part.

        Args:
            part: Its own lines are always shown.
            required: These rows are always shown too, and in full.
            with_context: More of these candidates' lines are shown for as long as there is room.
        """
        survey = self._survey
        texts = self._own_rows(part)
        own_rows = sorted(texts)
        room = self._most_context
        for index in set(chain.from_iterable(required)):
            if index not in texts:
                room -= len(survey.change.rows[index].text) + _CHARACTERS_FOR_A_LINE_NUMBER
            texts[index] = text_without_waiver(survey, index)

        if not survey.change.whole:  # A patch has no more context to give.
            return texts
        for candidate in with_context:
            for index in self._near_the_change(candidate, own_rows):
                if index not in texts and room > 0:
                    texts[index] = text_without_waiver(survey, index)[:QUOTED_LENGTH]
                    room -= len(texts[index]) + _CHARACTERS_FOR_A_LINE_NUMBER
        return texts

    def _own_rows(self, part: Diff) -> dict[int, str]:
        """By row, the text of the part's lines. For a very long line, that may be only a piece."""
        survey = self._survey
        texts = {self._row_at[line_id(line)]: line.text.removesuffix("\r") for line in part.lines}
        for index in texts.keys() & survey.waiver_comments.keys():
            whole_line = survey.change.rows[index].text
            texts[index] = texts[index].replace(whole_line, text_without_waiver(survey, index))
        return texts

    def _near_the_change(self, candidate: Candidate, own_rows: Sequence[int]) -> list[int]:
        """The candidate's first rows, and those of its rows that are near the part's own rows."""
        if candidate.kind not in _KINDS_WITH_CONTEXT:
            return []
        rows = candidate.rows
        first_change = self._row_at[candidate.trigger]
        last_own_row = own_rows[max(0, bisect_left(own_rows, rows.stop) - 1)]
        start = max(rows.start, first_change - _MOST_CONTEXT)
        stop = min(rows.stop, max(first_change, last_own_row) + _MOST_CONTEXT)
        return [self._row_at[line_id(candidate.line)], rows.start, *range(start, stop)]

    def text(self, part: Diff, texts: Mapping[int, str]) -> str:
        """The rows as a diff."""
        survey = self._survey
        if texts != self._own_rows(part):
            path = survey.change.path
            return f"--- a/{part.files[0].old_path or path}\n+++ b/{path}\n@@\n{self.numbered(texts)}"
        # Nothing was added, so the part's own text is used. Its headers name the function around each hunk.
        text = part.numbered
        for index in texts.keys() & survey.waiver_comments.keys():
            row = survey.change.rows[index]
            prefix = f"\n{row.new_number or row.old_number} {MARKERS[row.kind]}"
            text = text.replace(prefix + row.text, prefix + text_without_waiver(survey, index))
        return text

    def numbered(self, texts: Mapping[int, str]) -> str:
        """The rows with their line numbers, and with `@@` where some are left out."""
        lines: list[str] = []
        for index in sorted(texts):
            row = self._survey.change.rows[index]
            if lines and index - 1 not in texts:
                lines.append("@@\n")
            lines.append(f"{row.new_number or row.old_number} {MARKERS[row.kind]}{texts[index]}\n")
        return "".join(lines)
