"""One file of a change as a list of rows: its lines in order, with the removed ones in between.

Leaving out the removed rows gives the new version, and leaving out the added ones gives the old. When the
whole file is known the rows are one run that covers it. Otherwise each hunk is a run by itself.
"""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, groupby, islice, repeat
from typing import NamedTuple, Self

from ...split.diff import Diff
from ...split.hunks import DiffFile, DiffLine

_CONTEXT = 3

Place = tuple[bool, int | None]
"""Whether a line was removed, and its number: in the old version if so, and otherwise in the new."""
MARKERS = {"added": "+", "removed": "-", "context": " "}


def place(line: DiffLine) -> Place:
    """What identifies a line in its file, even when a part holds only a piece of it."""
    return line.kind == "removed", line.new_number or line.old_number


class RowRun(NamedTuple):
    rows: range
    heading: str = ""
    """The line that git names after the hunk's `@@`: often the enclosing function."""


@dataclass(frozen=True, eq=False)
class Change:
    path: str
    rows: list[DiffLine]
    runs: list[RowRun]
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
        # A line is copied only if it has to be, since with --all these are all the lines of a repository.
        rows = [
            line._replace(text=line.text[:-1]) if line.text.endswith("\r") else line
            for line in Diff(tuple(entries)).lines
        ]
        if len(entries) == 1:
            if first.status in ("added", "deleted"):
                return cls(first.path, rows, [RowRun(range(len(rows)))], whole=True)
            if source is not None and (filled := _filled_in(first, rows, source)):
                return cls(
                    first.path, filled, [RowRun(range(len(filled)))], whole=True, old_path=first.old_path
                )
        runs, start = [], 0
        for hunk in (hunk for entry in entries for hunk in entry.hunks):
            end = start + hunk.old_count + hunk.added
            runs.append(RowRun(range(start, end), hunk.heading))
            start = end
        return cls(first.path, rows, runs, whole=False, old_path=first.old_path)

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

    def changed_in(self, run: RowRun) -> list[int]:
        return self.changed[
            bisect_left(self.changed, run.rows.start) : bisect_left(self.changed, run.rows.stop)
        ]

    def blocks(self, run: RowRun) -> Iterator[list[int]]:
        """Each stretch of changed rows that has no unchanged row in it."""
        block: list[int] = []
        for index in self.changed_in(run):
            if block and block[-1] != index - 1:
                yield block
                block = []
            block.append(index)
        if block:
            yield block

    def with_added(self, indexes: Collection[int]) -> Self:
        """A copy in which these rows count as added, if they were unchanged."""
        if not indexes:
            return self
        rows = list(self.rows)
        for index in indexes:
            if rows[index].kind == "context":
                rows[index] = rows[index]._replace(kind="added", old_number=None)
        return replace(self, rows=rows)

    def with_runs(self, rows_of_runs: Sequence[Sequence[DiffLine]]) -> Self:
        """A copy with other rows in each of its runs."""
        rows: list[DiffLine] = []
        runs = []
        for run, own_rows in zip(self.runs, rows_of_runs, strict=True):
            runs.append(RowRun(range(len(rows), len(rows) + len(own_rows)), run.heading))
            rows += own_rows
        return self if rows == self.rows and runs == self.runs else replace(self, rows=rows, runs=runs)

    def version(self, run: RowRun, *, without: str) -> tuple[list[int], list[str]]:
        """The rows of a run's old or new version, and their text. `without` is the kind to leave out."""
        indexes: list[int] = []
        start = run.rows.start
        for index in self.changed_in(run):
            if self.rows[index].kind == without:
                indexes += range(start, index)
                start = index + 1
        indexes += range(start, run.rows.stop)
        rows = self.rows
        return indexes, [rows[index].text for index in indexes]


def entry_for(change: Change, file: DiffFile) -> DiffFile:
    """The file's entry in the diff, made again from rows whose kinds have been altered."""
    hunks = []
    for run in change.runs:
        for lines in around_changes(change.rows[run.rows.start : run.rows.stop]):
            hunks += _numbered_truly(lines)
    # A change of type becomes one entry, so that its text is that of the new hunks.
    file = replace(file, _halves=())
    return with_hunks(file, hunks) if hunks else replace(file, hunks=())


def around_changes(lines: list[DiffLine]) -> Iterator[list[DiffLine]]:
    """The lines as git would cut them into hunks."""
    changed = [index for index, line in enumerate(lines) if line.kind != "context"]
    near = {index + step for index in changed for step in range(-_CONTEXT, _CONTEXT + 1)}
    for is_near, indexes in groupby(range(len(lines)), near.__contains__):
        if is_near:
            yield [lines[index] for index in indexes]


def _numbered_truly(lines: list[DiffLine]) -> list[list[DiffLine]]:
    """A hunk counts lines from its header, so start another where a removed line's number would be wrong."""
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
        old = [line.old_number or 1 for line in lines if line.kind != "added"]
        new = [line.new_number or 1 for line in lines if line.kind != "removed"]
        text += f"@@ -{old[0] if old else 0},{len(old)} +{new[0] if new else 0},{len(new)} @@\n"
        text += "".join(f"{MARKERS[line.kind]}{line.text}\n" for line in lines)
    (made,) = Diff.parse(text).files
    status = "modified" if file.status in ("added", "deleted") else file.status
    return replace(file, hunks=made.hunks, status=status)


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
    old = new = 1  # The next line's number in each version.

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
        old, new = old_start + hunk.old_count, new_start + hunk.new_count
    fill_up_to(len(lines) + 1)
    return rows
