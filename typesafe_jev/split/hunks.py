"""The pieces of a diff: files, hunks and lines, and how a hunk is cut and put back together.

A hunk keeps its body as one string, and lines are made from it on demand. Every piece that cutting gives is
a valid hunk with the original line numbers, and each changed line is in exactly one piece. Pieces of one file
share its `_position`, which is how they find each other when joined. These classes are in users' pickles, so
their module and their fields must stay.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, NamedTuple, TypeAlias

from ..support.content import SentAsText
from ..support.locks import fork_safe_property
from .protocol import runs, slices

Kind: TypeAlias = Literal["added", "removed", "context"]
Status: TypeAlias = Literal["added", "deleted", "modified", "renamed", "copied", "typechange"]


class DiffLine(NamedTuple):
    """One line of a hunk, with its numbers in the original files."""

    path: str
    kind: Kind
    old_number: int | None
    new_number: int | None
    text: str
    """Without the leading marker or the newline."""


@dataclass(frozen=True, slots=True)
class Hunk(SentAsText):
    """A run of changed lines with their context."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    heading: str
    """What followed the second `@@`, often the enclosing function."""
    added: int
    removed: int
    _body: str = field(repr=False)
    _columns: tuple[int, int] | None = field(default=None, repr=False)
    """Set on a piece of one overlong line: the range of characters that it holds."""

    @property
    def text(self) -> str:
        """The hunk in unified format."""
        return self._header() + self._body

    def _header(self) -> str:
        old, new = _range(self.old_start, self.old_count), _range(self.new_start, self.new_count)
        return f"@@ -{old} +{new} @@{' ' if self.heading else ''}{self.heading}\n"

    def _first(self) -> tuple[int, int]:
        """The next line's number on each side. The header of an empty side names the line before."""
        old = self.old_start if self.old_count else self.old_start + 1
        new = self.new_start if self.new_count else self.new_start + 1
        return old, new

    def _rows(self) -> list[str]:
        return self._body.split("\n")[:-1]


def _header_start(first: int, count: int) -> int:
    """The reverse of `Hunk._first`, for one side."""
    return first if count else first - 1


def _range(start: int, count: int) -> str:
    return str(start) if count == 1 else f"{start},{count}"


@dataclass(frozen=True)
class DiffFile(SentAsText):
    """One file's change. In a part, `hunks`, `added` and `removed` cover that part alone."""

    path: str
    old_path: str | None
    """Set for renames and copies only."""
    status: Status
    binary: bool
    hunks: tuple[Hunk, ...] = field(repr=False)
    _header: str = field(repr=False)
    _position: int = field(repr=False)
    _halves: tuple["DiffFile", ...] = field(default=(), repr=False)
    """Git writes a type change as a deletion and an addition, each with its own header."""
    _is_garbled: bool = field(default=False, repr=False, compare=False)
    """True if a line that the change adds had bytes that did not decode."""

    @property
    def added(self) -> int | None:
        """Lines added; None for a binary file."""
        return None if self.binary else sum(hunk.added for hunk in self.hunks)

    @property
    def removed(self) -> int | None:
        """Lines removed; None for a binary file."""
        return None if self.binary else sum(hunk.removed for hunk in self.hunks)

    @property
    def text(self) -> str:
        """This file's share of the unified diff."""
        halves = self._halves or (self,)
        return "".join(half._header + "".join(hunk.text for hunk in half.hunks) for half in halves)

    # Cached here, because the planner measures a file by itself and then again inside a part.
    @fork_safe_property
    def _lines(self) -> tuple[DiffLine, ...]:
        return tuple(_lines_of(self))

    @fork_safe_property
    def _numbered(self) -> str:
        return "".join(_numbered_rows(self))


def _lines_of(file: DiffFile) -> Iterator[DiffLine]:
    for hunk in file.hunks:
        old, new = hunk._first()
        for row in hunk._rows():
            if row[0] == "+":
                yield DiffLine(file.path, "added", None, new, row[1:])
                new += 1
            elif row[0] == "-":
                yield DiffLine(file.path, "removed", old, None, row[1:])
                old += 1
            elif row[0] == " ":
                yield DiffLine(file.path, "context", old, new, row[1:])
                old, new = old + 1, new + 1


def _numbered_rows(file: DiffFile) -> Iterator[str]:
    for half in file._halves or (file,):
        yield half._header
        for hunk in half.hunks:
            yield hunk._header()
            old, new = hunk._first()
            for row in hunk._rows():
                if row[0] == "\\":
                    yield row + "\n"
                    continue
                yield f"{old if row[0] == '-' else new} {row}\n"
                if row[0] != "+":
                    old += 1
                if row[0] != "-":
                    new += 1


def cut_file(file: DiffFile) -> list[DiffFile]:
    if file._halves:
        return list(file._halves)
    hunks = _cut_hunk(file.hunks[0]) if len(file.hunks) == 1 else file.hunks
    return [replace(file, hunks=(hunk,)) for hunk in hunks]


def _cut_hunk(hunk: Hunk) -> list[Hunk]:
    """Every piece holds a change, because a hunk of context alone is not a valid diff."""
    rows: list[str] = []
    for row in hunk._rows():
        if row[0] == "\\":  # "No newline at end of file" stays with its line.
            rows[-1] += row + "\n"
        else:
            rows.append(row + "\n")
    changes = [index for index, row in enumerate(rows) if row[0] != " "]
    if len(changes) > 1:
        starts = [0, *((one + other + 2) // 2 for one, other in pairwise(changes)), len(rows)]
        sizes = [sum(map(len, rows[start:end])) for start, end in pairwise(starts)]
        return _pieces(hunk, rows, [(starts[first], starts[last]) for first, last in runs(sizes)])
    if len(rows) > 1:  # One change: only its context can give way, the farthest first.
        (at,) = changes
        return _pieces(hunk, rows, [(at - at // 2, at + 1 + (len(rows) - at - 1) // 2)])
    text, _, no_newline = rows[0][1:].partition("\n")
    offset = hunk._columns[0] if hunk._columns else 0
    return [
        replace(
            hunk,
            _body=f"{rows[0][0]}{text[start:end]}\n{no_newline if end == len(text) else ''}",
            _columns=(offset + start, offset + end),
        )
        for start, end in slices(len(text))
    ]


def _pieces(hunk: Hunk, rows: list[str], ranges: list[tuple[int, int]]) -> list[Hunk]:
    old, new = hunk._first()
    old, new = old + ranges[0][0], new + ranges[0][0]  # Rows before the first range are context.
    pieces = []
    for start, end in ranges:
        markers = [row[0] for row in rows[start:end]]
        added, removed = markers.count("+"), markers.count("-")
        olds, news = end - start - added, end - start - removed
        body = "".join(rows[start:end])
        old_start, new_start = _header_start(old, olds), _header_start(new, news)
        pieces.append(Hunk(old_start, olds, new_start, news, hunk.heading, added, removed, body))
        old, new = old + olds, new + news
    return pieces


def join_file(pieces: Sequence[DiffFile]) -> DiffFile:
    """Pieces of one file as one, with hunks that touch made whole again."""
    if len(pieces) == 1:
        return pieces[0]
    groups: list[list[Hunk]] = []
    for hunk in (hunk for piece in pieces for hunk in piece.hunks):
        if groups and _continues(groups[-1][-1], hunk):
            groups[-1].append(hunk)
        else:
            groups.append([hunk])
    return replace(pieces[0], hunks=tuple(map(_join_hunks, groups)))


def _continues(one: Hunk, other: Hunk) -> bool:
    old, new = one._first()
    if one._columns and other._columns:
        return (old, new, one.added, one._columns[1]) == (*other._first(), other.added, other._columns[0])
    if one._columns or other._columns:
        return False
    return (old + one.old_count, new + one.new_count) == other._first()


def _join_hunks(hunks: list[Hunk]) -> Hunk:
    first, last = hunks[0], hunks[-1]
    if len(hunks) == 1:
        return first
    if first._columns and last._columns:
        body = first._body[0] + "".join(hunk._body[1:-1] for hunk in hunks) + "\n"
        return replace(first, _body=body, _columns=(first._columns[0], last._columns[1]))
    old, new = first._first()
    olds, news = sum(hunk.old_count for hunk in hunks), sum(hunk.new_count for hunk in hunks)
    added, removed = sum(hunk.added for hunk in hunks), sum(hunk.removed for hunk in hunks)
    body = "".join(hunk._body for hunk in hunks)
    old_start, new_start = _header_start(old, olds), _header_start(new, news)
    return Hunk(old_start, olds, new_start, news, first.heading, added, removed, body)
