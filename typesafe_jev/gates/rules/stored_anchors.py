"""The other anchors by which a stored baseline may know a candidate.

A baseline names a finding by its anchor, which is made from the code around it. The anchor therefore depends
on how the change was read. Some stored baselines come from a release that read it differently in two ways:

- It took the diff as git wrote it. Lines that were only reformatted counted as changed, so they are in the
  digest that is a hunk's anchor.
- It read a patch from its hunks alone. A class or function that opens above a hunk is then missing from the
  anchors inside that hunk.

To keep those entries matching, a file is surveyed again in those ways. That happens only if the baseline has
entries for the file, and one of the file's candidates matches none of them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from ...split.hunks import DiffFile
from .candidates import Candidate, Survey, is_worth_reading, survey_file
from .changes import Change, LineId, line_id
from .syntax.constructs import Kind

_Anchors: TypeAlias = dict[tuple[Kind, LineId], list[str]]
"""The anchors of a file's candidates, by each candidate's kind and by the lines that it stands for."""


class StoredAnchors:
    """Finds those anchors for the files of one change.

    Args:
        surveys: By path, the surveys that the questions were made from.
        written: By path, each change as git wrote it, before any line was taken out or brought in.
        patch: By path, each file's entries in the patch. It is empty unless the input was a patch.
    """

    def __init__(
        self,
        surveys: Mapping[str, Survey],
        written: Mapping[str, Change],
        patch: Mapping[str, Sequence[DiffFile]],
    ) -> None:
        self._surveys = surveys
        self._written = written
        self._patch = patch
        self._other_surveys = cache(self._survey_again)

    def listed_anchor(self, candidate: Candidate, is_listed: Callable[[str], bool]) -> str | None:
        """An anchor that the baseline lists, and that one of the other surveys gives to the same code.

        Two surveys may divide a long change into hunks at different lines. So a hunk is matched only if each
        of its changed lines is in some hunk that is listed.
        """
        path = candidate.line.path
        lines = _lines_of(candidate, self._surveys[path])
        for anchors_by_line in self._other_surveys(path):
            listed = []
            for line in lines:
                anchors = anchors_by_line.get((candidate.kind, line), ())
                listed.append(next(filter(is_listed, anchors), None))
            if all(listed):
                return listed[0]
        return None

    def change_for_a_gap(self, path: str) -> Change:
        """The change whose digest is the anchor of a file's coverage gap.

        That is the change as git wrote it. A file that git shows no change in is judged only for the lines
        that were brought under a rule, so those are used instead.
        """
        written = self._written[path]
        return written if written.changed else self._surveys[path].change

    def _survey_again(self, path: str) -> list[_Anchors]:
        judged = self._surveys[path]
        written = self._written[path]
        changes = []
        if written.rows != judged.change.rows:
            changes.append(written)
        if written.whole and path in self._patch:
            changes.append(Change.of(self._patch[path], source=None))
        worth_reading = [change for change in changes if is_worth_reading(change, judged.wanted)]
        return [_anchors_in(survey_file(change, judged.wanted)) for change in worth_reading]


def _anchors_in(survey: Survey) -> _Anchors:
    anchors: _Anchors = {}
    for candidate in survey.candidates:
        own_anchors = survey.anchors(candidate)
        for line in _lines_of(candidate, survey):
            anchors.setdefault((candidate.kind, line), []).extend(own_anchors)
    return anchors


def _lines_of(candidate: Candidate, survey: Survey) -> list[LineId]:
    """The lines that a candidate stands for: each changed line of a hunk, or else the line it points at."""
    if candidate.kind != "hunk":
        return [line_id(candidate.line)]
    lines = (survey.change.rows[row] for row in candidate.rows)
    return [line_id(line) for line in lines if line.kind != "context"]
