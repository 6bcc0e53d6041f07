"""The files, hunks and lines of a diff, and how a file's change is cut into pieces and joined again.

A hunk keeps its body as one string, and its lines are made from that string when they are needed.

A file is cut between its hunks. A hunk is cut between its changed lines, a lone changed line loses its
context, and as a last resort the line itself is cut. Every piece is a valid hunk with the original line
numbers. For example, the hunk on the left may become the two on the right:

    @@ -10,3 +10,3 @@           @@ -10,2 +10 @@
    -old                        -old
     first                       first
     second                     @@ -12 +11,2 @@
    +new                         second
                                +new

Users' pickles hold these classes, so their module and the names of their fields must not change. Other files
reach the private fields through the functions here.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, TypeAlias

from ..support.content import SentAsText
from ..support.locks import fork_safe_property
from .protocol import group_into_pieces, slice_evenly

Kind: TypeAlias = Literal["added", "removed", "context"]
Status: TypeAlias = Literal["added", "deleted", "modified", "renamed", "copied", "typechange"]


class DiffLine(NamedTuple):
    """One line of a hunk, with its numbers in the original files."""

    path: str
    kind: Kind
    old_number: int | None
    """The line's number before the change. None for an added line."""
    new_number: int | None
    """The line's number after the change. None for a removed line."""
    text: str
    """The line's content, without the leading `+`, `-` or space, and without the newline."""


@dataclass(frozen=True, slots=True)
class Hunk(SentAsText):
    """Changed lines that are near each other, with the unchanged lines around them."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int
    heading: str
    """The text after the header's second `@@`, which often names the enclosing function."""
    added: int
    removed: int
    _body: str = field(repr=False)
    _columns: tuple[int, int] | None = field(default=None, repr=False)
    """If the hunk is a piece of one overlong line, this is the range of characters that it holds."""

    @property
    def text(self) -> str:
        """The hunk in unified format."""
        return self._header() + self._body

    def _header(self) -> str:
        old_range = _header_range(self.old_start, self.old_count)
        new_range = _header_range(self.new_start, self.new_count)
        heading = f" {self.heading}" if self.heading else ""
        return f"@@ -{old_range} +{new_range} @@{heading}\n"

    def _first_numbers(self) -> tuple[int, int]:
        """The line numbers at which the hunk begins, in the old file and in the new one.

        These are normally the numbers in the header. But if a side has no lines, as the old side of an
        insertion has none, the header gives the line just before the change. So 1 is added for that side.
        """
        old_number = self.old_start if self.old_count else self.old_start + 1
        new_number = self.new_start if self.new_count else self.new_start + 1
        return old_number, new_number

    def _body_lines(self) -> list[str]:
        """Each line starts with its marker, which is a backslash for "No newline at end of file"."""
        return self._body.split("\n")[:-1]


def _header_start(first_number: int, count: int) -> int:
    """The number that a header gives for one side. This is the reverse of `Hunk._first_numbers`."""
    return first_number if count else first_number - 1


def _header_range(start: int, count: int) -> str:
    return str(start) if count == 1 else f"{start},{count}"


@dataclass(frozen=True)
class DiffFile(SentAsText):
    """The change to one file. In a part of a diff, `hunks`, `added` and `removed` cover only that part."""

    path: str
    old_path: str | None
    """The path that the file was renamed or copied from. None for any other change."""
    status: Status
    binary: bool
    hunks: tuple[Hunk, ...] = field(repr=False)
    _header: str = field(repr=False)
    _position: int = field(repr=False)
    """A number that rises from each file of a diff to the next. All the pieces of one file share it."""
    _halves: tuple["DiffFile", ...] = field(default=(), repr=False)
    """For a change of type, the deletion and the addition that git wrote, each with its own header."""
    _is_garbled: bool = field(default=False, repr=False, compare=False)
    """True if a line that the change adds had bytes that did not decode."""

    @property
    def added(self) -> int | None:
        """The number of added lines, or None for a binary file."""
        return None if self.binary else sum(hunk.added for hunk in self.hunks)

    @property
    def removed(self) -> int | None:
        """The number of removed lines, or None for a binary file."""
        return None if self.binary else sum(hunk.removed for hunk in self.hunks)

    @property
    def text(self) -> str:
        """The file's header and hunks, in unified format."""
        texts = []
        for entry in self._halves or (self,):
            texts.append(entry._header)
            for hunk in entry.hunks:
                texts.append(hunk.text)
        return "".join(texts)

    # These two are cached, because the planner measures a file by itself and then again inside a part.
    @fork_safe_property
    def _lines(self) -> tuple[DiffLine, ...]:
        return tuple(_make_lines(self))

    @fork_safe_property
    def _numbered(self) -> str:
        return "".join(_make_numbered_lines(self))


# Reading a file


def lines_of(file: DiffFile) -> tuple[DiffLine, ...]:
    """Every line of the file's hunks."""
    return file._lines


def numbered_text_of(file: DiffFile) -> str:
    """The file's `text`, with a line number before each line of a hunk."""
    return file._numbered


def header_of(file: DiffFile) -> str:
    """The lines above the file's first hunk, as the diff had them."""
    return file._header


def is_garbled(file: DiffFile) -> bool:
    """True if a line that the change adds had bytes that did not decode."""
    return file._is_garbled


def _make_lines(file: DiffFile) -> Iterator[DiffLine]:
    for hunk in file.hunks:
        old_number, new_number = hunk._first_numbers()
        for line in hunk._body_lines():
            marker = line[0]
            if marker == "+":
                yield DiffLine(file.path, "added", None, new_number, line[1:])
                new_number += 1
            elif marker == "-":
                yield DiffLine(file.path, "removed", old_number, None, line[1:])
                old_number += 1
            elif marker == " ":
                yield DiffLine(file.path, "context", old_number, new_number, line[1:])
                old_number += 1
                new_number += 1


def _make_numbered_lines(file: DiffFile) -> Iterator[str]:
    for entry in file._halves or (file,):
        yield entry._header
        for hunk in entry.hunks:
            yield hunk._header()
            old_number, new_number = hunk._first_numbers()
            for line in hunk._body_lines():
                marker = line[0]
                if marker == "+":
                    yield f"{new_number} {line}\n"
                    new_number += 1
                elif marker == "-":
                    yield f"{old_number} {line}\n"
                    old_number += 1
                elif marker == " ":
                    yield f"{new_number} {line}\n"
                    old_number += 1
                    new_number += 1
                else:
                    yield f"{line}\n"


# What the parser does to a file that it has read


def placed_after(file: DiffFile, previous: DiffFile) -> DiffFile:
    """The file, with a position that is later than that of `previous`.

    A position starts as a line's index, so it is normally later already. The exception is a decoded mail,
    whose lines are counted from 0 again.
    """
    # A change of type takes two positions, because each of its halves becomes a file when it is cut.
    last_entry = previous._halves[-1] if previous._halves else previous
    if file._position > last_entry._position:
        return file
    position = last_entry._position + 1
    halves = [replace(half, _position=position + index) for index, half in enumerate(file._halves)]
    return replace(file, _position=position, _halves=tuple(halves))


def as_type_change(deletion: DiffFile, addition: DiffFile) -> DiffFile:
    """One file that stands for the two entries which git writes when a file's type changes."""
    hunks = deletion.hunks + addition.hunks
    return replace(deletion, status="typechange", hunks=hunks, _halves=(deletion, addition))


def marked_if_garbled(file: DiffFile) -> DiffFile:
    """The file, marked for `is_garbled` if an added line holds U+FFFD, which replaces a bad byte."""
    garbled = any(line.kind == "added" and "\ufffd" in line.text for line in file._lines)
    return replace(file, _is_garbled=garbled)


# Cutting


def cut_file(file: DiffFile) -> list[DiffFile]:
    """The next smaller pieces of a file's change, or an empty list if it cannot be cut any further."""
    if file._halves:
        return list(file._halves)
    hunks: Sequence[Hunk] = file.hunks
    if len(hunks) == 1:
        hunks = _cut_hunk(hunks[0])
    return [replace(file, hunks=(hunk,)) for hunk in hunks]


def _cut_hunk(hunk: Hunk) -> list[Hunk]:
    """Every piece holds a changed line, because a hunk that has only context is not valid."""
    lines: list[str] = []
    for line in hunk._body_lines():
        if line[0] == "\\":  # "No newline at end of file" stays with the line that it is about.
            lines[-1] += line + "\n"
        else:
            lines.append(line + "\n")
    changed_indexes = [index for index, line in enumerate(lines) if line[0] != " "]

    if len(changed_indexes) > 1:
        return _cut_between_changes(hunk, lines, changed_indexes)
    if len(lines) > 1:
        return _halve_context(hunk, lines, changed_indexes[0])
    return _cut_inside_line(hunk, lines[0])


def _cut_between_changes(hunk: Hunk, lines: list[str], changed_indexes: list[int]) -> list[Hunk]:
    # Each changed line forms a block with its context. The context between two changes is shared between
    # them, and if it has an odd number of lines, the earlier change gets the middle one.
    boundaries = [0]
    for earlier, later in pairwise(changed_indexes):
        context_between = later - earlier - 1
        boundaries.append(later - context_between // 2)
    boundaries.append(len(lines))

    block_sizes = [sum(map(len, lines[start:end])) for start, end in pairwise(boundaries)]
    line_ranges = [(boundaries[start], boundaries[end]) for start, end in group_into_pieces(block_sizes)]
    return _hunks_from_ranges(hunk, lines, line_ranges)


def _halve_context(hunk: Hunk, lines: list[str], changed_index: int) -> list[Hunk]:
    """A hunk with one changed line can shrink only by losing context. The nearer half is kept."""
    context_before = changed_index
    context_after = len(lines) - changed_index - 1
    start = changed_index - context_before // 2
    end = changed_index + 1 + context_after // 2
    return _hunks_from_ranges(hunk, lines, [(start, end)])


def _cut_inside_line(hunk: Hunk, line: str) -> list[Hunk]:
    """Each piece keeps the line's marker and number, and records which of its characters it holds."""
    marker = line[0]
    text, _, no_newline_note = line[1:].partition("\n")
    offset = hunk._columns[0] if hunk._columns else 0  # The hunk may be a piece of a line already.
    pieces = []
    for start, end in slice_evenly(len(text)):
        body = f"{marker}{text[start:end]}\n"
        if end == len(text):
            body += no_newline_note
        pieces.append(replace(hunk, _body=body, _columns=(offset + start, offset + end)))
    return pieces


def _hunks_from_ranges(hunk: Hunk, lines: list[str], line_ranges: list[tuple[int, int]]) -> list[Hunk]:
    """A new hunk for each range of `lines`. Each range must start where the previous one ends."""
    old_number, new_number = hunk._first_numbers()
    # Any lines before the first range are context that was dropped, so they count on both sides.
    dropped_lines = line_ranges[0][0]
    old_number += dropped_lines
    new_number += dropped_lines

    pieces = []
    for start, end in line_ranges:
        markers = [line[0] for line in lines[start:end]]
        added = markers.count("+")
        removed = markers.count("-")
        old_count = len(markers) - added
        new_count = len(markers) - removed
        old_start = _header_start(old_number, old_count)
        new_start = _header_start(new_number, new_count)
        body = "".join(lines[start:end])
        pieces.append(Hunk(old_start, old_count, new_start, new_count, hunk.heading, added, removed, body))
        old_number += old_count
        new_number += new_count
    return pieces


# Joining


def join_files(pieces: Iterable[DiffFile]) -> tuple[DiffFile, ...]:
    """Put the pieces in the order of the original diff, and make one file out of those that share a file."""
    in_order = sorted(pieces, key=_place_in_diff)
    files = []
    for _, pieces_of_file in groupby(in_order, key=lambda piece: piece._position):
        files.append(_join_file(list(pieces_of_file)))
    return tuple(files)


def _place_in_diff(piece: DiffFile) -> tuple[int, ...]:
    """A key that sorts by file, then by line, and then by column."""
    if not piece.hunks:
        return (piece._position,)
    first_hunk = piece.hunks[0]
    columns = first_hunk._columns or ()
    return (piece._position, *first_hunk._first_numbers(), *columns)


def _join_file(pieces: list[DiffFile]) -> DiffFile:
    """One file with the hunks of all the pieces. Hunks that touch each other become one hunk again."""
    if len(pieces) == 1:
        return pieces[0]
    touching_groups: list[list[Hunk]] = []
    previous = None
    for piece in pieces:
        for hunk in piece.hunks:
            if previous is not None and _starts_at_end_of(hunk, previous):
                touching_groups[-1].append(hunk)
            else:
                touching_groups.append([hunk])
            previous = hunk
    return replace(pieces[0], hunks=tuple(map(_join_hunks, touching_groups)))


def _starts_at_end_of(hunk: Hunk, previous: Hunk) -> bool:
    if previous._columns and hunk._columns:
        # Each hunk is a piece of one line. A removed line and an added line can begin at the same numbers, so
        # `added` is compared too. Here it is 1 for an added line, and 0 for any other.
        is_same_line = previous._first_numbers() == hunk._first_numbers() and previous.added == hunk.added
        return is_same_line and previous._columns[1] == hunk._columns[0]
    if previous._columns or hunk._columns:
        return False  # A piece of a line is joined only to other pieces of that line.
    old_number, new_number = previous._first_numbers()
    return hunk._first_numbers() == (old_number + previous.old_count, new_number + previous.new_count)


def _join_hunks(hunks: list[Hunk]) -> Hunk:
    first = hunks[0]
    last = hunks[-1]
    if len(hunks) == 1:
        return first

    if first._columns and last._columns:
        marker = first._body[0]
        text = "".join(hunk._body[1:-1] for hunk in hunks)  # Each piece has its own marker and newline.
        return replace(first, _body=f"{marker}{text}\n", _columns=(first._columns[0], last._columns[1]))

    old_number, new_number = first._first_numbers()
    old_count = sum(hunk.old_count for hunk in hunks)
    new_count = sum(hunk.new_count for hunk in hunks)
    return Hunk(
        old_start=_header_start(old_number, old_count),
        old_count=old_count,
        new_start=_header_start(new_number, new_count),
        new_count=new_count,
        heading=first.heading,
        added=sum(hunk.added for hunk in hunks),
        removed=sum(hunk.removed for hunk in hunks),
        _body="".join(hunk._body for hunk in hunks),
    )
