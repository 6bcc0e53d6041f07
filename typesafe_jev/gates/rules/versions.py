"""Parsing the old and the new version of a changed file, and reading the constructs near its changes.

A *construct* is a piece of syntax, such as a function or a comment. The parser places it by *line*, counted
from 0 in one version of the file. The rest of the engine places it by *row*, which is an index into the list
that holds the unchanged, removed and added lines together. This module converts lines to rows. It works on
one *segment* of the rows at a time. That is the whole file, or one hunk if only a patch is known.

The usual case is a small change to a large file, so two things are done to save time:

- The new version is parsed whole, but constructs are read only from the declarations that hold a change.
- The other declarations are the same in the old version. They are replaced by blank lines there, which leaves
  little of the old version to parse.

Neither may alter a candidate's *anchor*, the text by which a baseline knows it. Identical constructs are told
apart by counting, as in `except OSError: (number 2)`. So any earlier line that is a *duplicate* of a
candidate's first line is read too, however far it is from the change.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

from ..waivers import without_waiver
from .changes import Change, Segment
from .syntax.constructs import Construct, Kind
from .syntax.fragments import end_of_block
from .syntax.language import Language
from .syntax.languages.other import COMMON_FIRST_LINES
from .syntax.layout import Token, parsed_tokens
from .syntax.search import matches, may_match
from .syntax.source import ParsedSource, holds_any

QUOTED_LENGTH = 200
"""The most characters of a line that a question, a finding or an anchor quotes."""
SCOPES: tuple[Kind, ...] = ("class", "function", "test")
"""The kinds of construct whose name goes into the anchors of the constructs inside them."""
WORD = re.compile(r"[^\W_]")

_LICENCE = re.compile(r"\bcopyright\b|SPDX-License|@license|\bLicensed (?:under|to)\b", re.IGNORECASE)
_MOST_NAMES = 20
_NO_CODE = re.compile(r"\s*(?:$|#|//)")
# The " *" that continues a block comment is not indentation.
_INDENTED = re.compile(r"(?! \*)\s")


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
    """Whether a hunk that does not parse is a candidate, in place of the constructs that it may hide."""
    functions: bool = False
    """Whether to list all the file's functions, for questions that need code from elsewhere."""
    shortcuts: bool = True
    """Whether to look for the candidates that the `shortcuts` module finds."""
    only_matches: bool = False
    """True if the rules ask only about matches of `patterns`. A file with none is then skipped."""


class Span(NamedTuple):
    """Where a construct starts and ends, each as a row and a column."""

    start: tuple[int, int]
    end: tuple[int, int]
    rows: range


class PlacedConstruct(NamedTuple):
    """A construct, with its position converted from the lines of one version to the rows of the change."""

    construct: Construct
    row: int
    """The row that a reader would point at, such as that of `def`."""
    rows: range
    heading: str | None
    """The text of its first line, if it starts above a hunk and git quotes that line after the `@@`."""

    @property
    def identity(self) -> tuple[Kind, int, str | None]:
        """A key that is equal in both versions, if the change leaves the construct's first line alone."""
        return self.construct.kind, self.row, self.heading


class VersionContents(NamedTuple):
    """What was read from one version. The last two fields are filled in only for the new version."""

    placed: list[PlacedConstruct]
    """The constructs in the order written. A line has at most one of each kind."""
    code: dict[int, str]
    """By row, the text without its comments."""
    spans: list[tuple[str, Span]]
    """Each occurrence of a kind or an ast-grep pattern that the rules name, with that name."""
    unparsed: set[int]
    """The rows that have no syntax tree."""
    functions: list[PlacedConstruct]
    """The outermost functions and tests, including those that are far from the change."""


def may_have_candidates(change: Change, segment: Segment, wanted: Wanted, language: Language | None) -> bool:
    """False if no rule could ask about the segment. Finding that out parses at most the new version."""
    if not wanted.only_matches:
        return True
    if not wanted.patterns:
        return False
    if change.whole and not any(may_match(pattern, change.text) for pattern in wanted.patterns):
        return False
    new = versions_of(change, segment, language).new
    new.search(wanted.patterns)
    return new.may_have_a_changed_match()


def read_versions(
    change: Change, segment: Segment, wanted: Wanted, language: Language | None, *, everything: bool
) -> tuple[VersionContents, VersionContents]:
    """Read the old and the new version. Unless `everything` is set, code far from the change is skipped."""
    versions = versions_of(change, segment, language)
    new = versions.new
    new.search(wanted.patterns)
    # Skipping needs the syntax tree of a whole file, to tell where each declaration starts and ends.
    if everything or not change.whole or language is None:
        full_old = _Version(change, segment, language, without="added")
        return full_old.read(wanted, lines_to_read=None), new.read(wanted, lines_to_read=None)
    new_lines = new.new_lines_to_read(plain_lines_are_candidates="line" in wanted.kinds)
    old_lines = versions.old.old_lines_to_read()
    return versions.old.read(wanted, old_lines), new.read(wanted, new_lines)


class VersionPair:
    """The two versions of a segment. Each is parsed when it is first needed."""

    def __init__(self, change: Change, segment: Segment, language: Language | None) -> None:
        self._make_old = partial(_Version, change, segment, language, without="added")
        self.new = _Version(change, segment, language, without="removed")

    @cached_property
    def old(self) -> "_Version":
        old = self._make_old()
        old.blank_far_declarations(self.new)
        return old


@lru_cache(maxsize=1)
def versions_of(change: Change, segment: Segment, language: Language | None) -> VersionPair:
    """Several steps look at one segment in turn, and the cache lets them share its syntax trees."""
    return VersionPair(change, segment, language)


@lru_cache(maxsize=4)
def _source_of(path: str, lines: tuple[str, ...], language: Language | None, whole: bool) -> ParsedSource:
    """A `ParsedSource` for these lines, which is shared so that the same text is not parsed twice.

    The cache of `versions_of` is not enough, because it is keyed by the `Change`. An inspection may make
    several of those for one file, all with the same new text.
    """
    return ParsedSource(path, lines, language, whole=whole)


class _Version:
    """The old or the new version of a segment.

    Args:
        without: The kind of row to leave out: "added" for the old version, or "removed" for the new.
    """

    def __init__(self, change: Change, segment: Segment, language: Language | None, *, without: str) -> None:
        self._is_new = without == "removed"
        self._row_of_line, lines = change.version(segment, without=without)
        self._heading = None
        # A hunk's heading is the nearest declaration above it. If the hunk starts indented, it is inside that
        # declaration, so the heading is parsed as its first line. The heading shares the hunk's first row.
        if segment.heading and _starts_indented(lines):
            self._heading = segment.heading
            self._row_of_line = [self._row_of_line[0], *self._row_of_line]
            lines = [segment.heading, *lines]
        self._lines = lines
        self._full_source = _source_of(change.path, tuple(lines), language if lines else None, change.whole)
        self._source = self._full_source
        """What the constructs are read from. `blank_far_declarations` may replace it with a shorter text."""
        self._patterns: Collection[str] = ()
        self._matches: list[Construct] = []
        self._near = self._near_lines(change, segment)
        """The lines that changed and the lines next to them, in order."""

    def _near_lines(self, change: Change, segment: Segment) -> list[int]:
        near: set[int] = set()
        for block in change.changed_blocks(segment):
            start = bisect_left(self._row_of_line, block[0])
            stop = bisect_left(self._row_of_line, block[-1] + 1)
            # The change may have removed the end of the function above it. So the nearest line of code above
            # is included, even if blank lines and comments come between.
            above = start - 1
            while above > 0 and _NO_CODE.match(self._lines[above]):
                above -= 1
            near.update(range(max(0, above), min(len(self._lines), stop + 1)))
        return sorted(near)

    def _is_near(self, construct: Construct) -> bool:
        return holds_any(_lines_of(construct), self._near)

    def search(self, patterns: Collection[str]) -> None:
        """Find the matches of these ast-grep patterns, and keep them for the other methods."""
        if patterns == self._patterns:
            return
        self._patterns = patterns
        self._matches = []
        for pattern in patterns:
            self._matches += matches(pattern, self._source)

    def may_have_a_changed_match(self) -> bool:
        """True if a match is near the change, or could be hidden there in code that does not parse."""
        if not self._source.whole or any(map(self._is_near, self._matches)):
            return True
        return not self._source.broken_lines(self._near).isdisjoint(self._near)

    def new_lines_to_read(self, *, plain_lines_are_candidates: bool) -> list[int]:
        """For the new version: the lines near the change, each candidate's first line, and its duplicates."""
        constructs = [*self._source.constructs(self._near), *self._matches]
        first_lines = set()
        for construct in _with_comments_joined(constructs, self._lines):
            if construct.kind != "assertion" and self._is_near(construct):
                first_lines.add(construct.line)
        if plain_lines_are_candidates:
            first_lines.update(self._near)
        return sorted({*self._near, *first_lines, *self._earlier_duplicates(first_lines)})

    def old_lines_to_read(self) -> list[int]:
        """For the old version: the lines near the change, and the duplicates of the assertions there.

        Assertions are the only candidates that come from the old version.
        """
        first_lines = set()
        for construct in self._source.constructs(self._near):
            if construct.kind == "assertion" and self._is_near(construct):
                first_lines.add(construct.line)
        duplicates = self._earlier_duplicates(first_lines)
        # A duplicate that `blank_far_declarations` has blanked can only be read from the full text.
        if any(self._source.lines[line] == "" for line in duplicates):
            self._source = self._full_source
        return sorted({*self._near, *duplicates})

    def _earlier_duplicates(self, lines: Collection[int]) -> list[int]:
        """The lines above the last of these lines that have the same text as any of them."""
        texts = {self._lines[line].strip() for line in lines} - {""}
        earlier = map(str.strip, self._lines[: max(lines, default=0)])
        # An anchor quotes only a piece of a long line, so any two long lines may have the same anchor.
        if any(len(text) > QUOTED_LENGTH for text in texts):
            return [line for line, text in enumerate(earlier) if text in texts or len(text) > QUOTED_LENGTH]
        return [line for line, text in enumerate(earlier) if text in texts]

    def blank_far_declarations(self, new: "_Version") -> None:
        """Replace the declarations that are far from the change with blank lines, in the old version.

        The new version's syntax tree tells where they are. If the shorter text does not parse near the
        change, the full text is kept.
        """
        if not self._lines:
            return
        lines = list(self._lines)
        for declaration in new._source.far_from(new._near):
            first_row = new._row_of_line[declaration.start]
            first_line = bisect_left(self._row_of_line, first_row)
            lines[first_line : first_line + len(declaration)] = [""] * len(declaration)
        if lines == self._lines:
            return
        full = self._full_source
        shortened = _source_of(full.path, tuple(lines), full.language, full.whole)
        # `constructs` keeps its result for later, and notes each syntax error that it passes. Calling it
        # first saves `broken_lines` from walking the tree again.
        shortened.constructs(self._near)
        if not shortened.broken_lines(self._near):
            self._source = shortened

    def tokens(self, rows: Sequence[int]) -> list[Token] | None:
        """The syntax of these rows without their layout. None if the code near the change is broken."""
        if self._source.root is None or self._is_broken:
            return None
        after_heading = 1 if self._heading else 0
        lines = [bisect_left(self._row_of_line, row, lo=after_heading) for row in rows]
        tokens_by_line = parsed_tokens(self._source.root, lines)
        if tokens_by_line is None:
            return None
        tokens = []
        for line in lines:
            tokens += tokens_by_line[line]
        return tokens

    @cached_property
    def _is_broken(self) -> bool:
        return bool(self._source.broken_lines(self._near))

    def rows_in_long_comments(self) -> set[int]:
        """The rows of each comment that is near the change and has more than one line."""
        rows: set[int] = set()
        for construct in self._source.constructs(self._near):
            is_long_comment = construct.kind == "comment" and construct.last > construct.first
            if is_long_comment and self._is_near(construct):
                rows.update(self._row_of_line[construct.first : construct.last + 1])
        return rows

    def read(self, wanted: Wanted, lines_to_read: list[int] | None) -> VersionContents:
        """Read the declarations that hold any of these lines. With None, every declaration is read."""
        if not self._lines:
            return VersionContents(placed=[], code={}, spans=[], unparsed=set(), functions=[])
        constructs = self._source.constructs(lines_to_read)
        code = dict(zip(self._row_of_line, _without_comments(self._lines, constructs), strict=True))
        spans = list(self._spans(wanted, constructs))
        if not self._is_new:
            return VersionContents(self._placed(constructs), code, spans, unparsed=set(), functions=[])

        constructs = constructs + self._matches
        if "line" in wanted.kinds:
            numbers = range(len(self._lines)) if lines_to_read is None else lines_to_read
            constructs += each_line(self._lines, numbers)
        functions = []
        # If every declaration was read, the functions are all among the constructs already.
        if wanted.functions and lines_to_read is not None:
            functions = self._source.functions()
        unparsed = self._unparsed(wanted, lines_to_read)
        return VersionContents(self._placed(constructs), code, spans, unparsed, self._placed(functions))

    def _unparsed(self, wanted: Wanted, lines_to_read: list[int] | None) -> set[int]:
        """The rows in which a candidate may have been missed for want of a syntax tree."""
        language = self._source.language
        if language is None:
            return set(self._row_of_line)
        # A hunk by itself seldom parses, so its constructs are also recognised by their first lines. Regexes
        # that were written for this very language can be trusted to miss nothing. They cannot find the
        # matches of an ast-grep pattern, though.
        is_hunk = not self._source.whole
        has_own_regexes = language.first_lines is not COMMON_FIRST_LINES
        if is_hunk and has_own_regexes and not wanted.patterns:
            return set()
        broken_lines = self._source.broken_lines(lines_to_read)
        return {self._row_of_line[line] for line in broken_lines if line < len(self._row_of_line)}

    def _spans(self, wanted: Wanted, constructs: Sequence[Construct]) -> Iterator[tuple[str, Span]]:
        for match in self._matches:
            pattern = match.names[0]  # A match has no name, so this field holds the pattern that it matched.
            yield pattern, self._span(match)
        for place in wanted.places:
            if place.isidentifier():  # A single word names a kind. Anything else is an ast-grep pattern.
                for construct in constructs:
                    if construct.kind == place:
                        yield place, self._span(construct)
            elif place not in wanted.patterns:
                for match in matches(place, self._source):
                    yield place, self._span(match)

    def _span(self, construct: Construct) -> Span:
        first = self._row_of_line[construct.first]
        last = self._row_of_line[construct.last]
        column = construct.column if construct.line == construct.first else 0
        end_column = construct.end_column or len(self._lines[construct.last])
        return Span((first, column), (last, end_column), range(first, last + 1))

    def _placed(self, constructs: Sequence[Construct]) -> list[PlacedConstruct]:
        """The constructs with their rows, in the order written. An outer one comes before those inside it."""
        merged = _one_for_each_kind_and_line(_with_comments_joined(constructs, self._lines))
        row_of_line = self._row_of_line
        placed = []
        for construct in sorted(merged, key=lambda construct: (construct.first, -construct.last)):
            heading = self._heading if construct.line == 0 else None
            # A heading is of use only if it opens a class or a function that reaches into the hunk.
            if heading and (construct.kind not in SCOPES or construct.last == 0):
                continue
            rows = range(row_of_line[construct.first], row_of_line[construct.last] + 1)
            placed.append(PlacedConstruct(construct, row_of_line[construct.line], rows, heading))
        return placed


def _starts_indented(lines: Iterable[str]) -> bool:
    first_text = next(filter(str.strip, lines), "")
    return _INDENTED.match(first_text) is not None


def _one_for_each_kind_and_line(constructs: Iterable[Construct]) -> Iterable[Construct]:
    """Merge the constructs of one kind that share a line, as the two imports in `import os, sys` do."""
    merged: dict[tuple[Kind, int], Construct] = {}
    for construct in constructs:
        first = merged.setdefault((construct.kind, construct.line), construct)
        # The first construct on a line is merged with itself if it has several names. That drops repeated
        # names, and applies the limit on their number.
        if first is not construct or len(construct.names) > 1:
            names = tuple(dict.fromkeys(first.names + construct.names))[:_MOST_NAMES]
            last = max(first.last, construct.last)
            merged[construct.kind, construct.line] = first._replace(last=last, names=names)
    return merged.values()


def _lines_of(construct: Construct) -> range:
    return range(construct.first, construct.last + 1)


def each_line(lines: Sequence[str], numbers: Iterable[int]) -> Iterator[Construct]:
    """A construct of the kind "line" for each of these lines that is not blank.

    A line that opens a call extends to the end of that call. A formatter that wraps a long call moves its
    waiver comment to the last line, where the waiver must still count.
    """
    for number in numbers:
        if text := lines[number].strip():
            last = end_of_block(lines, number) if text.endswith("(") else number
            yield Construct("line", number, number, last)


def _without_comments(lines: Sequence[str], constructs: Iterable[Construct]) -> Iterator[str]:
    code = list(lines)
    for construct in constructs:
        if construct.kind not in ("comment", "waiver"):
            continue
        for number in _lines_of(construct):
            text = code[number]
            start = construct.column if number == construct.first else 0
            if construct.kind == "waiver":
                # The comment may start with a directive such as `# type: ignore`, which counts as code.
                whole_comment = construct.names[0]
                start += len(without_waiver(whole_comment))
            end = construct.end_column if number == construct.last else None
            if end is None:
                code[number] = text[:start]
            else:  # Code may follow the comment, and the padding keeps it in its column.
                code[number] = text[:start].ljust(end) + text[end:]
    return map(str.rstrip, code)


def _with_comments_joined(constructs: Sequence[Construct], lines: Sequence[str]) -> Iterator[Construct]:
    """The constructs, with each series of comment lines made into one comment.

    Licences are left out, and so are comments with no words, such as a row of dashes.
    """
    comments: list[Construct] = []
    previous_has_own_line = False
    for construct in constructs:
        if construct.kind != "comment":
            yield construct
            continue
        has_own_line = lines[construct.line].lstrip().startswith(("#", "//"))
        if has_own_line and previous_has_own_line and _is_directly_below(construct, comments[-1]):
            comments[-1] = comments[-1]._replace(last=construct.last)
        else:
            comments.append(construct)
        previous_has_own_line = has_own_line

    for comment in comments:
        # A comment points at its first line with words, and not at a bare `/**` above that.
        line = next((number for number in _lines_of(comment) if has_words(lines[number])), None)
        if line is None:
            continue
        opening_lines = lines[line : min(line + 3, comment.last + 1)]
        if not any(map(_LICENCE.search, opening_lines)):
            column = comment.column if line == comment.first else 0
            yield comment._replace(line=line, column=column)


def _is_directly_below(comment: Construct, previous: Construct) -> bool:
    return comment.line == previous.last + 1 and comment.column == previous.column


def has_words(line: str) -> bool:
    """True if a line has a letter or a digit. The `r` that opens a raw docstring does not count."""
    return bool(WORD.search(line.lstrip(" r")))
