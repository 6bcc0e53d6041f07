"""The old and the new version of a run of rows, with the constructs that are near its changes.

A large file with a small change is the usual case, so as little is read as will give the same candidates and
anchors as reading it all. The new version is parsed whole, and only its declarations that hold a change are
read. The others are the same in the old version, which is parsed without them.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from ..waivers import without_waiver
from .changes import Change, RowRun
from .syntax.constructs import Construct, Kind
from .syntax.fragments import end_of_block
from .syntax.language import Language
from .syntax.languages.other import OPENERS
from .syntax.layout import Token, parsed_tokens
from .syntax.search import matches, may_match
from .syntax.source import Source, holds_any

QUOTED_LENGTH = 200
SCOPES: tuple[Kind, ...] = ("class", "function", "test")
WORD = re.compile(r"[^\W_]")

_LICENCE = re.compile(r"\bcopyright\b|SPDX-License|@license|\bLicensed (?:under|to)\b", re.IGNORECASE)
_MOST_NAMES = 20
_NO_CODE = re.compile(r"\s*(?:$|#|//)")


@dataclass(frozen=True, kw_only=True)
class Wanted:
    """What the rules need from a file, besides its constructs."""

    kinds: Collection[Kind] = ()
    """Plain lines and hunks are candidates only if this names them."""
    patterns: Collection[str] = ()
    """The ast-grep patterns whose matches are candidates."""
    places: Collection[str] = ()
    """The kinds and patterns that some rule's `inside` or `not_inside` names."""
    hunks_where_unparsed: bool = False
    functions: bool = False
    """Whether to list all the file's functions, for questions that need code from elsewhere."""
    shortcuts: bool = True
    """Whether to look for the candidates that only the changed text shows."""
    only_matches: bool = False
    """No other candidate would be asked about. So if the change touches no match, nothing more is read."""


class Span(NamedTuple):
    """Where a construct starts and ends, each as a row and a column."""

    start: tuple[int, int]
    end: tuple[int, int]
    rows: range


class Placed(NamedTuple):
    """A construct whose lines have been turned into rows."""

    construct: Construct
    row: int
    rows: range
    heading: str | None
    """Its first line, if that is only known from a hunk's heading."""

    @property
    def identity(self) -> tuple[Kind, int, str | None]:
        """The same in both versions, as long as the change leaves the construct's first line alone."""
        return self.construct.kind, self.row, self.heading


class Version(NamedTuple):
    placed: list[Placed]
    """In the order written, with at most one of a kind for each line."""
    code: dict[int, str]
    """By row, the text without its comments."""
    spans: list[tuple[str, Span]]
    """Each wanted kind or pattern, with a place where it is."""
    unparsed: set[int]
    functions: list[Placed]


def may_have_candidates(change: Change, run: RowRun, wanted: Wanted, language: Language | None) -> bool:
    """False if no rule could ask about the run. Finding that out parses at most the new version."""
    if not wanted.only_matches:
        return True
    if not any(may_match(pattern, change.text) for pattern in wanted.patterns) and change.whole:
        return False
    new = sides_of(change, run, language).new
    new.search(wanted.patterns)
    return bool(wanted.patterns) and new.may_have_a_changed_match()


def read_versions(
    change: Change, run: RowRun, wanted: Wanted, language: Language | None, *, everything: bool
) -> tuple[Version, Version]:
    """The old and the new version."""
    sides = sides_of(change, run, language)
    new = sides.new
    new.search(wanted.patterns)
    if everything or not change.whole or language is None:
        whole_old = _Side(change, run, language, without="added")
        return whole_old.version(wanted, None), new.version(wanted, None)
    near = new.with_twins(with_lines="line" in wanted.kinds)
    return sides.old.version(wanted, sides.old.with_twins_of_assertions()), new.version(wanted, near)


class Sides:
    """A run's two versions, each of which is parsed when it is first needed."""

    def __init__(self, change: Change, run: RowRun, language: Language | None) -> None:
        self._old = partial(_Side, change, run, language, without="added")
        self.new = _Side(change, run, language, without="removed")

    @cached_property
    def old(self) -> "_Side":
        old = self._old()
        old.leave_out_what_is_far(self.new)
        return old


@lru_cache(maxsize=1)
def sides_of(change: Change, run: RowRun, language: Language | None) -> Sides:
    """Several steps look at the same run, one after another, and they share its syntax trees."""
    return Sides(change, run, language)


@lru_cache(maxsize=4)
def _source_of(path: str, lines: tuple[str, ...], language: Language | None, whole: bool) -> Source:
    """Taking reformatted lines out of a change leaves its new version as it was, so that is parsed once."""
    return Source(path, lines, language, whole=whole)


class _Side:
    """One version's lines, each of which is a row of the change."""

    def __init__(self, change: Change, run: RowRun, language: Language | None, *, without: str) -> None:
        self._is_new = without == "removed"
        self._indexes, lines = change.version(run, without=without)
        self._heading = None
        # The heading encloses the hunk only if the hunk starts indented, and not by a comment's " *".
        if run.heading and re.match(r"(?! \*)\s", next(filter(str.strip, lines), "")):
            self._heading = run.heading
            self._indexes = [self._indexes[0], *self._indexes]
            lines = [run.heading, *lines]
        self._lines = lines
        self.source = _source_of(change.path, tuple(lines), language if lines else None, change.whole)
        self._whole = self.source
        self._patterns: Collection[str] = ()
        self.matched: list[Construct] = []

        self.near = self._near_lines(change, run)
        """The lines that changed, and those next to them."""

    def _near_lines(self, change: Change, run: RowRun) -> list[int]:
        near: set[int] = set()
        for block in change.blocks(run):
            start = bisect_left(self._indexes, block[0])
            stop = bisect_left(self._indexes, block[-1] + 1)
            # The change may have cut short the function above it, across blank lines and comments.
            above = start - 1
            while above > 0 and _NO_CODE.match(self._lines[above]):
                above -= 1
            near.update(range(max(0, above), min(len(self._lines), stop + 1)))
        return sorted(near)

    def search(self, patterns: Collection[str]) -> None:
        if patterns != self._patterns:
            self._patterns = patterns
            self.matched = [match for pattern in patterns for match in matches(pattern, self.source)]

    def may_have_a_changed_match(self) -> bool:
        if not self.source.whole or any(holds_any(_lines_of(match), self.near) for match in self.matched):
            return True
        return not self.source.broken_lines(self.near).isdisjoint(self.near)

    def with_twins(self, *, with_lines: bool) -> list[int]:
        """The near lines, and the earlier ones that read the same as a candidate's line.

        An anchor counts the constructs before it that have the same scope and code, so those must be read.
        """
        near = self.near
        constructs = [*self.source.constructs(near), *self.matched]
        starts = {
            construct.line
            for construct in _joined_comments(constructs, self._lines)
            if holds_any(_lines_of(construct), near) and construct.kind != "assertion"
        }
        if with_lines:
            starts.update(near)
        return sorted({*near, *starts, *self._twins(starts)})

    def _twins(self, starts: Collection[int]) -> list[int]:
        texts = {self._lines[line].strip() for line in starts} - {""}
        earlier = map(str.strip, self._lines[: max(starts, default=0)])
        if any(len(text) > QUOTED_LENGTH for text in texts):  # Only a piece of a long line is in its anchor.
            return [line for line, text in enumerate(earlier) if text in texts or len(text) > QUOTED_LENGTH]
        return [line for line, text in enumerate(earlier) if text in texts]

    def leave_out_what_is_far(self, new: "_Side") -> None:
        """Blank the declarations that the change is far from, unless the rest then fails to parse."""
        lines = list(self._lines)
        for far in new.source.far_from(new.near) if lines else ():
            first = bisect_left(self._indexes, new._indexes[far.start])
            lines[first : first + len(far)] = [""] * len(far)
        shortened = _source_of(self._whole.path, tuple(lines), self._whole.language, self._whole.whole)
        if lines != self._lines:
            shortened.constructs(self.near)  # This also finds the errors, which saves a second search.
            if not shortened.broken_lines(self.near):
                self.source = shortened

    def with_twins_of_assertions(self) -> list[int]:
        """As `with_twins`, for the old version, in which assertions are the only candidates."""
        starts = {
            construct.line
            for construct in self.source.constructs(self.near)
            if construct.kind == "assertion" and holds_any(_lines_of(construct), self.near)
        }
        twins = self._twins(starts)
        if not all(self.source.lines[line] for line in twins):
            self.source = self._whole
        return sorted({*self.near, *twins})

    def tokens(self, rows: Sequence[int]) -> list[Token] | None:
        """What these rows say, apart from their layout. None if the code around the change does not parse."""
        if self.source.root is None or self._is_broken:
            return None
        lines = [bisect_left(self._indexes, row, lo=1 if self._heading else 0) for row in rows]
        tokens = parsed_tokens(self.source.root, lines)
        return None if tokens is None else [token for line in lines for token in tokens[line]]

    @cached_property
    def _is_broken(self) -> bool:
        return bool(self.source.broken_lines(self.near))

    def rows_in_long_comments(self) -> set[int]:
        """The rows of the comments of several lines that the change touches."""
        rows: set[int] = set()
        for construct in self.source.constructs(self.near):
            is_long_comment = construct.kind == "comment" and construct.last > construct.first
            if is_long_comment and holds_any(_lines_of(construct), self.near):
                rows.update(self._indexes[construct.first : construct.last + 1])
        return rows

    def version(self, wanted: Wanted, near: list[int] | None) -> Version:
        """What the declarations at these lines hold. With None, that is all of them."""
        if not self._lines:
            return Version([], {}, [], set(), [])
        parsed = self.source.constructs(near)
        code = dict(zip(self._indexes, _without_comments(self._lines, parsed), strict=True))
        spans = list(self._spans(wanted, parsed))
        if not self._is_new:
            return Version(self._placed(parsed), code, spans, set(), [])

        parsed = parsed + self.matched
        if "line" in wanted.kinds:
            parsed += each_line(self._lines, range(len(self._lines)) if near is None else near)
        functions = self.source.functions() if wanted.functions and near is not None else []
        return Version(
            self._placed(parsed), code, spans, self._unparsed(wanted, near), self._placed(functions)
        )

    def _unparsed(self, wanted: Wanted, near: list[int] | None) -> set[int]:
        language = self.source.language
        if language is None:
            return set(self._indexes)
        # A hunk seldom parses. If the language has openers of its own, they find all but a pattern's matches.
        if not (self.source.whole or wanted.patterns or language.openers is OPENERS):
            return set()
        return {self._indexes[line] for line in self.source.broken_lines(near) if line < len(self._indexes)}

    def _spans(self, wanted: Wanted, parsed: Sequence[Construct]) -> Iterator[tuple[str, Span]]:
        for match in self.matched:
            yield match.names[0], self._span(match)
        for name in wanted.places:
            if name.isidentifier():
                yield from ((name, self._span(construct)) for construct in parsed if construct.kind == name)
            elif name not in wanted.patterns:
                yield from ((name, self._span(match)) for match in matches(name, self.source))

    def _span(self, construct: Construct) -> Span:
        first = self._indexes[construct.first]
        last = self._indexes[construct.last]
        column = construct.column if construct.line == construct.first else 0
        end_column = construct.end_column or len(self._lines[construct.last])
        return Span((first, column), (last, end_column), range(first, last + 1))

    def _placed(self, parsed: Sequence[Construct]) -> list[Placed]:
        merged: dict[tuple[Kind, int], Construct] = {}
        for construct in _joined_comments(parsed, self._lines):
            same = merged.setdefault((construct.kind, construct.line), construct)
            if same is not construct or len(construct.names) > 1:
                names = tuple(dict.fromkeys(same.names + construct.names))[:_MOST_NAMES]
                last = max(same.last, construct.last)
                merged[construct.kind, construct.line] = same._replace(last=last, names=names)

        indexes = self._indexes
        placed = []
        for construct in sorted(merged.values(), key=lambda construct: (construct.first, -construct.last)):
            heading = self._heading if construct.line == 0 else None
            if heading and (construct.kind not in SCOPES or construct.last == 0):
                continue
            rows = range(indexes[construct.first], indexes[construct.last] + 1)
            placed.append(Placed(construct, indexes[construct.line], rows, heading))
        return placed


def _lines_of(construct: Construct) -> range:
    return range(construct.first, construct.last + 1)


def each_line(lines: Sequence[str], numbers: Iterable[int]) -> Iterator[Construct]:
    """A line that opens a call runs to the end of that call, where a formatter leaves its waiver."""
    for number in numbers:
        if text := lines[number].strip():
            last = end_of_block(lines, number) if text.endswith("(") else number
            yield Construct("line", number, number, last)


def _without_comments(lines: Sequence[str], parsed: Iterable[Construct]) -> Iterator[str]:
    code = list(lines)
    for construct in parsed:
        if construct.kind not in ("comment", "waiver"):
            continue
        for number in _lines_of(construct):
            text = code[number]
            start = construct.column if number == construct.first else 0
            if construct.kind == "waiver":  # In the same comment, a directive to a tool may come before it.
                start += len(without_waiver(construct.names[0]))
            end = construct.end_column if number == construct.last else None
            code[number] = text[:start] if end is None else text[:start].ljust(end) + text[end:]
    return map(str.rstrip, code)


def _joined_comments(found: Sequence[Construct], lines: Sequence[str]) -> Iterator[Construct]:
    """Comment lines that follow one another are one comment. Rulers and licences are left out."""
    blocks: list[Construct] = []
    can_grow = False
    for construct in found:
        if construct.kind != "comment":
            yield construct
            continue
        alone = lines[construct.line].lstrip().startswith(("#", "//"))
        if (
            alone
            and can_grow
            and (blocks[-1].last + 1, blocks[-1].column) == (construct.line, construct.column)
        ):
            blocks[-1] = blocks[-1]._replace(last=construct.last)
        else:
            blocks.append(construct)
        can_grow = alone
    for construct in blocks:
        numbers = range(construct.first, construct.last + 1)
        worded = next((n for n in numbers if has_words(lines[n])), None)
        if worded is None:
            continue
        opening = lines[worded : min(worded + 3, construct.last + 1)]
        if not any(map(_LICENCE.search, opening)):
            yield construct._replace(line=worded, column=construct.column if worded == construct.first else 0)


def has_words(line: str) -> bool:
    """The `r` that opens a raw docstring is not a word."""
    return bool(WORD.search(line.lstrip(" r")))
