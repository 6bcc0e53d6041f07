"""One changed file as a list of rows, which hold its old and its new version at once.

The rows are the file's lines in order, with each removed line where it used to be:

    row  kind     old line  new line  text
    0    context  1         1         def total(cart):
    1    removed  2                       return cart.net
    2    added              2             return cart.net + cart.tax

Leaving out the removed rows gives the new version, and leaving out the added rows gives the old version.
Throughout this package, an integer called `row` or `index` is a position in this list.

A *segment* is a stretch of rows with no lines missing. When the file's whole text is known, one segment
covers the file. When only a patch is known, each hunk is a segment.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, groupby, islice, repeat
from typing import NamedTuple, Self

from ...split.diff import Diff
from ...split.hunks import DiffFile, DiffLine

# Git shows this many unchanged lines on each side of a change.
_CONTEXT = 3

LineId = tuple[bool, int | None]
"""Whether a line was removed, and its number. A removed line has its number in the old version."""
MARKERS = {"added": "+", "removed": "-", "context": " "}


def line_id(line: DiffLine) -> LineId:
    """Identify a line within its file. The text is no help, since a part may hold only a piece of it."""
    return line.kind == "removed", line.new_number or line.old_number


class Segment(NamedTuple):
    """A stretch of rows with no lines missing."""

    rows: range
    heading: str = ""
    """The line that git names after the hunk's `@@`: often the enclosing function."""


@dataclass(frozen=True, eq=False)
class Change:
    """The rows of one changed file."""

    path: str
    rows: list[DiffLine]
    segments: list[Segment]
    whole: bool
    """True if the rows cover the whole file, and not only its hunks."""
    old_path: str | None = None
    """Set if the file was renamed or copied."""

    @classmethod
    def of(cls, entries: Sequence[DiffFile], source: str | None) -> Self:
        """Build the rows from the diff, and fill in the unchanged lines from the file's new text.

        Args:
            entries: The file's entries in the diff. A series of patches can have several.
            source: The file's new text, if it is known. It is ignored if it disagrees with the diff.
        """
        first = entries[0]
        # Drop the carriage returns of Windows line endings. Other lines are not copied, since with --all
        # these are all the lines of a repository.
        rows = [
            line._replace(text=line.text[:-1]) if line.text.endswith("\r") else line
            for line in Diff(tuple(entries)).lines
        ]
        if len(entries) == 1:
            if first.status in ("added", "deleted"):
                return cls(first.path, rows, [Segment(range(len(rows)))], whole=True)
            if source is not None and (filled := _filled_in(first, rows, source)):
                return cls(
                    first.path, filled, [Segment(range(len(filled)))], whole=True, old_path=first.old_path
                )

        segments = []
        start = 0
        for entry in entries:
            for hunk in entry.hunks:
                end = start + hunk.old_count + hunk.added
                segments.append(Segment(range(start, end), hunk.heading))
                start = end
        return cls(first.path, rows, segments, whole=False, old_path=first.old_path)

    @property
    def deleted(self) -> bool:
        return self.whole and all(row.kind == "removed" for row in self.rows)

    @cached_property
    def changed(self) -> list[int]:
        """The rows that are added or removed."""
        return [index for index, row in enumerate(self.rows) if row.kind != "context"]

    @cached_property
    def text(self) -> str:
        """Every row's text, with a line for each."""
        return "\n".join([row.text for row in self.rows])

    def changed_in(self, segment: Segment) -> list[int]:
        start = bisect_left(self.changed, segment.rows.start)
        stop = bisect_left(self.changed, segment.rows.stop)
        return self.changed[start:stop]

    def changed_blocks(self, segment: Segment) -> Iterator[list[int]]:
        """Each stretch of changed rows that has no unchanged row in it."""
        block: list[int] = []
        for index in self.changed_in(segment):
            if block and block[-1] != index - 1:
                yield block
                block = []
            block.append(index)
        if block:
            yield block

    def with_added(self, indexes: Collection[int]) -> Self:
        """A copy in which these rows count as added. A row that is already added or removed stays so."""
        if not indexes:
            return self
        rows = list(self.rows)
        for index in indexes:
            if rows[index].kind == "context":
                rows[index] = rows[index]._replace(kind="added", old_number=None)
        return replace(self, rows=rows)

    def with_segments(self, rows_of_segments: Sequence[Sequence[DiffLine]]) -> Self:
        """A copy with new rows for each segment. If nothing differs, the change itself is returned."""
        rows: list[DiffLine] = []
        segments = []
        for segment, own_rows in zip(self.segments, rows_of_segments, strict=True):
            segments.append(Segment(range(len(rows), len(rows) + len(own_rows)), segment.heading))
            rows += own_rows
        if rows == self.rows and segments == self.segments:
            return self
        return replace(self, rows=rows, segments=segments)

    def version(self, segment: Segment, *, without: str) -> tuple[list[int], list[str]]:
        """One version of a segment, as the row of each line and the text of each line.

        Args:
            without: The kind of row to leave out: "added" for the old version, or "removed" for the new.
        """
        indexes: list[int] = []
        start = segment.rows.start
        for index in self.changed_in(segment):
            if self.rows[index].kind == without:
                indexes += range(start, index)
                start = index + 1
        indexes += range(start, segment.rows.stop)
        rows = self.rows
        return indexes, [rows[index].text for index in indexes]


def entry_for(change: Change, file: DiffFile) -> DiffFile:
    """Make the file's entry in the diff again, after some of its rows were given another kind."""
    hunks = []
    for segment in change.segments:
        for lines in around_changes(change.rows[segment.rows.start : segment.rows.stop]):
            hunks += _split_where_numbers_jump(lines)
    # Git writes a change of type, such as from a link to a file, as two entries. They are dropped, or else
    # the file's text would come from them and not from the new hunks.
    file = replace(file, _halves=())
    return with_hunks(file, hunks) if hunks else replace(file, hunks=())


def around_changes(lines: list[DiffLine]) -> Iterator[list[DiffLine]]:
    """Group the lines into hunks as git would, and leave out the lines that are far from any change."""
    near_a_change: set[int] = set()
    for index, line in enumerate(lines):
        if line.kind != "context":
            near_a_change.update(range(index - _CONTEXT, index + _CONTEXT + 1))
    for is_near, indexes in groupby(range(len(lines)), lambda index: index in near_a_change):
        if is_near:
            yield [lines[index] for index in indexes]


def _split_where_numbers_jump(lines: list[DiffLine]) -> list[list[DiffLine]]:
    """Split a hunk wherever a removed line would otherwise get the wrong number.

    A diff gives only the first line number of each hunk, and a reader counts on from there. That count goes
    wrong once rows have been dropped or given another kind.
    """
    hunks: list[list[DiffLine]] = [[]]
    next_old_number = None
    for line in lines:
        if line.kind == "removed" and next_old_number not in (None, line.old_number):
            hunks.append([])
            next_old_number = None
        hunks[-1].append(line)
        if line.kind != "added":
            next_old_number = (next_old_number or line.old_number or 1) + 1
    return [hunk for hunk in hunks if any(line.kind != "context" for line in hunk)]


def with_hunks(file: DiffFile, hunks: Iterable[Sequence[DiffLine]]) -> DiffFile:
    """A copy of the file with these hunks in place of its own. Lines keep their new-version numbers."""
    text = "--- a/file\n+++ b/file\n"
    for lines in hunks:
        old_numbers = [line.old_number or 1 for line in lines if line.kind != "added"]
        new_numbers = [line.new_number or 1 for line in lines if line.kind != "removed"]
        old_start = old_numbers[0] if old_numbers else 0
        new_start = new_numbers[0] if new_numbers else 0
        text += f"@@ -{old_start},{len(old_numbers)} +{new_start},{len(new_numbers)} @@\n"
        text += "".join(f"{MARKERS[line.kind]}{line.text}\n" for line in lines)
    (parsed,) = Diff.parse(text).files
    status = "modified" if file.status in ("added", "deleted") else file.status
    return replace(file, hunks=parsed.hunks, status=status)


def _filled_in(file: DiffFile, shown: list[DiffLine], source: str) -> list[DiffLine] | None:
    """The diff's rows with the file's unchanged lines between them, or None if the two disagree."""
    lines = source.removesuffix("\n").split("\n")
    if "\r" in source:
        lines = [line.removesuffix("\r") for line in lines]
    for row in shown:
        if row.new_number and lines[row.new_number - 1 : row.new_number] != [row.text.removeprefix("\ufeff")]:
            return None

    rows: list[DiffLine] = []
    remaining = iter(shown)
    # These are the next line's numbers in the old and the new version.
    old = 1
    new = 1

    def fill_up_to(end: int) -> None:
        # Most of a large change's rows are made here. `tuple.__new__` is far quicker than the constructor.
        fields = zip(repeat(file.path), repeat("context"), count(old), count(new), lines[new - 1 : end - 1])
        rows.extend(map(tuple.__new__, repeat(DiffLine), fields))

    for hunk in file.hunks:
        # When one side of a hunk has no lines, its header gives the number of the line before.
        old_start = hunk.old_start if hunk.old_count else hunk.old_start + 1
        new_start = hunk.new_start if hunk.new_count else hunk.new_start + 1
        if new_start > len(lines) + 1:
            return None
        fill_up_to(new_start)
        rows += islice(remaining, hunk.old_count + hunk.added)
        old = old_start + hunk.old_count
        new = new_start + hunk.new_count
    fill_up_to(len(lines) + 1)
    return rows
