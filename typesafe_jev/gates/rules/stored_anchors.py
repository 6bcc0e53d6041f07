"""The other anchors by which a stored baseline may know a candidate.

A baseline names a finding by its anchor, which is made from the code around it. The anchor therefore depends
on how the change was read. Some stored baselines were made by a reading that differs in two ways:

- It took the diff as git wrote it. Lines that were only reformatted counted as changed, so they are in the
  digest that is a hunk's anchor.
- It read a patch from its hunks alone. A class or function that opens above a hunk is then missing from the
  anchors inside that hunk.

To keep those entries matching, a file is read again in the same way. That happens only if the baseline has
entries for the file, and one of its candidates matches none of them.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TypeAlias

from ...split.hunks import DiffFile
from .candidates import Candidate, Survey, survey
from .changes import Change, Place, place
from .syntax.constructs import Kind

_Anchors: TypeAlias = dict[tuple[Kind, Place], list[str]]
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
        self._other_readings = cache(self._read_again)

    def listed_anchor(self, candidate: Candidate, is_listed: Callable[[str], bool]) -> str | None:
        """An anchor that another reading gives to the same code, and that the baseline lists.

        The readings may divide a long change into hunks at different lines. So a hunk is matched only if
        each of its changed lines is in some hunk that is listed.
        """
        path = candidate.line.path
        places = _places_of(candidate, self._surveys[path])
        for reading in self._other_readings(path):
            listed = []
            for where in places:
                anchors = reading.get((candidate.kind, where), ())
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

    def _read_again(self, path: str) -> list[_Anchors]:
        judged = self._surveys[path]
        written = self._written[path]
        changes = []
        if written.rows != judged.change.rows:
            changes.append(written)
        if written.whole and path in self._patch:
            changes.append(Change.of(self._patch[path], source=None))
        return [_anchors_in(survey(change, judged.wanted)) for change in changes]


def _anchors_in(surveyed: Survey) -> _Anchors:
    anchors: _Anchors = {}
    for candidate in surveyed.candidates:
        own_anchors = surveyed.anchors(candidate)
        for where in _places_of(candidate, surveyed):
            anchors.setdefault((candidate.kind, where), []).extend(own_anchors)
    return anchors


def _places_of(candidate: Candidate, surveyed: Survey) -> list[Place]:
    """The lines that a candidate stands for: each changed line of a hunk, or else the line it points at."""
    if candidate.kind != "hunk":
        return [place(candidate.line)]
    lines = (surveyed.change.rows[row] for row in candidate.rows)
    return [place(line) for line in lines if line.kind != "context"]
