"""Finding the candidates in one changed file. A *candidate* is a piece of code that a rule may ask Jev about.

The old and the new version of the file are both parsed into *constructs*, such as functions and comments. The
change then decides which constructs are candidates:

- A function, test or error handler is a candidate if any of its code changed. Deleting its last line counts,
  but rewording a comment inside it does not.
- A comment is a candidate if any of its lines changed.
- An assertion is a candidate if the change edits it or removes it.
- Any other construct, such as a class or an import, is a candidate if the change adds its first line.

If a rule asks for them, plain lines and hunks are candidates too. `shortcuts` adds a few more, which it finds
with regexes. The result for a file is a `Survey`.

Positions here are *rows*. A row is an index into `Change.rows`, which holds the file's unchanged, removed and
added lines in order. So one row number serves for both versions of the file.

Each candidate also gets an *anchor*, which is the text that identifies it in a baseline of accepted findings.
For a handler in the function `tax_for`, the anchor might be `tax_for: except Exception:`.
"""

import hashlib
import re
from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from ...split.hunks import DiffLine
from ..waivers import without_waiver
from .changes import Change, LineId, Segment, line_id
from .shortcuts import shortcuts
from .syntax import language_of
from .syntax.constructs import Construct, Kind
from .syntax.language import Language
from .syntax.languages.other import COMMON_FIRST_LINES
from .versions import (
    QUOTED_LENGTH,
    SCOPES,
    WORD,
    PlacedConstruct,
    Span,
    VersionContents,
    Wanted,
    has_words,
    may_have_candidates,
    read_versions,
)

__all__ = [
    "QUOTED_LENGTH",
    "Candidate",
    "Survey",
    "Wanted",
    "digest",
    "is_worth_reading",
    "survey_file",
    "text_without_waiver",
]

_JUDGED_BY_BODY: tuple[Kind, ...] = ("function", "test", "handler", "comment", "match")
# Changed lines with up to this many unchanged lines between them are one hunk, as they are in git's diffs.
_HUNK_GAP = 6
# A longer hunk is cut, so that one answer never stands for a whole new file.
_LONGEST_HUNK = 40
# A documentation comment in C# opens with a line that says only `<summary>`.
_DOCUMENTATION_TAG = re.compile(r"</?(?:summary|remarks)>")
_MAY_BE_A_WAIVER = re.compile(r"jev.*ignore")
# The search for the lines that replace a removed one stops after this many rows. Without a limit, deleting a
# file full of assertions would take quadratic time.
_MOST_ROWS_SEARCHED = 200


@dataclass(frozen=True)
class Candidate:
    """A construct, line or hunk that a rule may ask about."""

    kind: Kind
    line: DiffLine
    """The line that a question or a finding points at. Its text is shortened if it is too long to quote."""
    rows: range
    trigger: LineId
    """Its first changed line. If a large diff is sent in parts, the part with this line asks about it."""
    names: tuple[str, ...]
    anchor: str
    """What identifies it in a baseline: the name of the function or class around it, and its code."""
    new_lines: range
    """The lines on which a waiver covers it. For removed code, these are the lines that took its place."""
    edited_comment: str | None = None
    """The new comment, if the change edits a line's comment and leaves its code as it was."""
    start: tuple[int, int] | None = None
    """The row and column that it starts at. This is None for a plain line or a hunk."""

    def __hash__(self) -> int:
        # Candidates are looked up very often, and hashing every field is slow.
        return hash((self.line.path, self.rows.start))


@dataclass
class Survey:
    """What parsing one changed file has shown: its candidates, and some facts about each row."""

    change: Change
    wanted: Wanted
    candidates: list[Candidate] = field(default_factory=list)
    untouched: list[Candidate] = field(default_factory=list)
    """The constructs that the change leaves alone. They are listed only if the whole file was read.

    A *waiver* accepts a finding. A waiver for unchanged code matches no finding in this run. This list shows
    that the code is still there, so the report does not advise deleting the waiver.
    """
    functions: list[Candidate] = field(default_factory=list)
    """The new version's functions and tests, changed or not, if `wanted.functions` is set."""
    removed_functions: list[tuple[str, range]] = field(default_factory=list)
    """The name and the rows of each function that the change removes."""
    waiver_comments: dict[int, str] = field(default_factory=dict)
    """By row, the text of each comment that holds a waiver."""
    code: dict[int, str] = field(default_factory=dict)
    """By row, the text without its comments. Far from any change, comments may be left in."""
    changed_code: set[int] = field(default_factory=set)
    """The rows in which code changed, as against a comment or a blank line."""
    spans: dict[tuple[str, int], list[Span]] = field(default_factory=lambda: defaultdict(list))
    """What each row is inside. For example, `spans["test", 12]` lists the tests that cover row 12.

    A key starts with a kind of construct or an ast-grep pattern. Only those that a rule names are recorded.
    """
    unparsed: set[int] = field(default_factory=set)
    """The rows that have no syntax tree: there is no grammar for the file, or the parser failed on them."""
    _rows_by_kind: dict[Kind, set[int]] = field(default_factory=dict)

    @cached_property
    def complete(self) -> "Survey":
        """A survey of the whole file, and not only of the code near the change. Only waivers need this."""
        return _survey(self.change, self.wanted, language_of(self.change.path), everything=True)

    def anchors(self, candidate: Candidate) -> list[str]:
        """Every anchor that a baseline may have for a candidate. Reports use the first one.

        A file whose language has no grammar is read with the regexes in `COMMON_FIRST_LINES`, which know a
        construct by its first line. A baseline that was made in that way must still match once the language
        has a grammar. So the file is also read with the regexes, and their anchors are listed too.
        """
        if candidate.kind == "hunk":
            return [candidate.anchor]
        by_regexes = self._anchors_without_a_grammar
        own_line = line_id(candidate.line)
        anchors = [*by_regexes.get((candidate.kind, own_line), ()), candidate.anchor]
        if candidate.kind == "test":
            # The regexes cannot see an annotation such as `@Test`, so they may take a test for a function.
            anchors += by_regexes.get(("function", own_line), ())
        if candidate.kind == "comment":
            # The regexes end a comment at an empty line, so they may see several comments here.
            for row in candidate.rows:
                anchors += by_regexes.get(("comment", line_id(self.change.rows[row])), ())
        if candidate.kind != "line":
            # If the regexes missed the construct, the finding was made on the hunk around it.
            anchors += by_regexes.get(("hunk", candidate.trigger), ())
        return anchors

    @cached_property
    def _anchors_without_a_grammar(self) -> dict[tuple[Kind, LineId], list[str]]:
        """By kind and line, the anchors that the file would have if its language had no grammar."""
        language = language_of(self.change.path)
        if language is None:  # The file's own anchors are from the regexes already.
            return {}
        if language.first_lines is not COMMON_FIRST_LINES:
            # The languages with regexes of their own, such as Python, have had a grammar in every release.
            # So no baseline holds anchors that were made without it.
            return {}
        survey = _survey(self.change, Wanted(kinds={"line", "hunk"}), language=None, everything=True)
        anchors = defaultdict(list)
        for candidate in survey.candidates + survey.untouched:
            lines = [candidate.line]
            if candidate.kind == "hunk":
                lines = [self.change.rows[row] for row in candidate.rows]
            for line in lines:
                anchors[candidate.kind, line_id(line)].append(candidate.anchor)
        return anchors

    def comment(self, row: int) -> str:
        """The comment on a row, or "" if there is none."""
        return text_without_waiver(self, row).removeprefix(self.code[row]).strip()

    def rows_of(self, kind: Kind) -> set[int]:
        """The rows that the candidates of a kind cover."""
        if kind not in self._rows_by_kind:
            rows: set[int] = set()
            for candidate in self.candidates:
                if candidate.kind == kind:
                    rows.update(candidate.rows)
            self._rows_by_kind[kind] = rows
        return self._rows_by_kind[kind]

    def text(self, candidate: Candidate) -> str:
        """The candidate's text, in which a rule's regexes are searched for."""
        if candidate.edited_comment is not None:
            return candidate.edited_comment
        if candidate.kind == "line":
            return text_without_waiver(self, candidate.rows.start)
        rows = self.change.rows
        if candidate.kind == "comment":
            return "\n".join(self.comment(index) for index in candidate.rows if rows[index].new_number)

        if candidate.kind == "hunk":
            left_out = "context"  # A hunk's text is its added and its removed lines.
        elif candidate.line.kind == "removed":
            left_out = "added"  # Removed code is read in the old version.
        else:
            left_out = "removed"
        indexes = [index for index in candidate.rows if rows[index].kind != left_out]
        return "\n".join(text_without_waiver(self, index) for index in indexes)


@dataclass(frozen=True)
class _Comparison:
    """The old and the new version of one segment, which is the whole file or else one hunk of a patch."""

    segment: Segment
    old: VersionContents
    new: VersionContents
    changed: list[int]
    """The rows that are added or removed."""
    changed_code: list[int]
    """The rows in which code changed, as against a comment or a blank line."""

    def first_change(self, placed: PlacedConstruct) -> int | None:
        """A construct's first changed row. An edit of a comment counts only if the construct is a comment."""
        changed_rows = self.changed if placed.construct.kind == "comment" else self.changed_code
        position = bisect_left(changed_rows, placed.rows.start)
        if position < len(changed_rows) and changed_rows[position] in placed.rows:
            return changed_rows[position]
        return None


class _AnchoredConstruct(NamedTuple):
    """A construct of the new version, with what the change did to it."""

    placed: PlacedConstruct
    anchor: str
    trigger: int | None
    """The changed row that makes it a candidate, if there is one."""


def survey_file(change: Change, wanted: Wanted) -> Survey:
    """Find a file's candidates."""
    # A waiver may be far from the change, so a file that has any is read whole.
    return _survey(change, wanted, language_of(change.path), everything=_may_have_waivers(change))


def is_worth_reading(change: Change, wanted: Wanted) -> bool:
    """False if a survey would find nothing for the rules to ask about, and no waiver to report on."""
    language = language_of(change.path)
    if any(may_have_candidates(change, segment, wanted, language) for segment in change.segments):
        return True
    return _may_have_waivers(change)


def _may_have_waivers(change: Change) -> bool:
    return _MAY_BE_A_WAIVER.search(change.text.lower()) is not None


def _survey(change: Change, wanted: Wanted, language: Language | None, *, everything: bool) -> Survey:
    """Unless `everything` is set, only the declarations near the change are read."""
    comparisons = []
    for segment in change.segments:
        old, new = read_versions(change, segment, wanted, language, everything=everything)
        changed_code = _changed_code(change, segment, old.code | new.code)
        comparisons.append(_Comparison(segment, old, new, change.changed_in(segment), changed_code))

    survey = _survey_of_rows(change, wanted, comparisons)
    for comparison in comparisons:
        constructs = _constructs_of_new_version(survey, comparison)
        by_syntax = _touched_candidates(survey, constructs) + _edited_assertions(survey, comparison)
        survey.candidates += by_syntax
        if wanted.shortcuts:
            survey.candidates += _shortcut_candidates(survey, comparison, by_syntax)
        survey.candidates += _hunk_candidates(survey, comparison)
        survey.removed_functions += _removed_functions(change, comparison)
        if wanted.functions:
            survey.functions += _functions(survey, comparison, constructs)
        if everything:
            survey.untouched += _untouched_candidates(survey, constructs)
    return survey


def _survey_of_rows(change: Change, wanted: Wanted, comparisons: Sequence[_Comparison]) -> Survey:
    """A survey that says what each row holds, and has no candidates yet."""
    survey = Survey(change, wanted)
    for comparison in comparisons:
        survey.code |= comparison.old.code | comparison.new.code
        survey.changed_code.update(comparison.changed_code)
        survey.unparsed |= comparison.new.unparsed
        # The old version's spans count only for removed rows, since the new version describes the others.
        for name, span in comparison.old.spans:
            for row in span.rows:
                if change.rows[row].kind == "removed":
                    survey.spans[name, row].append(span)
        # A span of the new version covers all its rows, so a line removed from a test is inside that test.
        for name, span in comparison.new.spans:
            for row in span.rows:
                survey.spans[name, row].append(span)
        for placed in comparison.old.placed + comparison.new.placed:
            if placed.construct.kind == "waiver":
                survey.waiver_comments[placed.row] = placed.construct.names[0]
    return survey


def _constructs_of_new_version(survey: Survey, comparison: _Comparison) -> list[_AnchoredConstruct]:
    """The new version's constructs, each with the changed row that makes it a candidate, if there is one."""
    # When a function's last line is deleted, the removed row comes after the end of the new function. Only
    # the old function covers that row, so the edits to the old version's constructs count too.
    edits_to_old = {placed.identity: comparison.first_change(placed) for placed in comparison.old.placed}
    constructs = []
    for placed, anchor in _with_anchors(comparison.new.placed, survey):
        # Assertions are taken from the old version instead, by `_edited_assertions`. A waiver comment is
        # never a candidate, and neither is a suite, which is a whole module of tests.
        if placed.construct.kind in ("assertion", "waiver", "suite"):
            continue
        trigger = None
        if placed.construct.kind in _JUDGED_BY_BODY:
            trigger = comparison.first_change(placed)
            if trigger is None:
                trigger = edits_to_old.get(placed.identity)
        elif _starts_on_new_code(survey, placed):
            trigger = placed.row
        constructs.append(_AnchoredConstruct(placed, anchor, trigger))
    return constructs


def _starts_on_new_code(survey: Survey, placed: PlacedConstruct) -> bool:
    """True if the change adds the construct's first line, and does not merely edit a comment on that line."""
    if placed.heading:  # The construct starts above the hunk, and is known only from the `@@` line.
        return False
    is_added = survey.change.rows[placed.row].kind == "added"
    return is_added and placed.row in survey.changed_code


def _touched_candidates(survey: Survey, constructs: Sequence[_AnchoredConstruct]) -> list[Candidate]:
    """The constructs that the change adds or edits, and the lines on which it edits only the comment."""
    candidates = []
    for placed, anchor, trigger in constructs:
        if trigger is not None:
            candidates.append(_candidate(survey, placed, anchor, trigger))
        elif comment := _comment_on_line(survey, placed):
            candidates.append(replace(_candidate(survey, placed, anchor, placed.row), edited_comment=comment))
    return candidates


def _untouched_candidates(survey: Survey, constructs: Sequence[_AnchoredConstruct]) -> list[Candidate]:
    """The constructs that `_touched_candidates` leaves out."""
    candidates = []
    for placed, anchor, trigger in constructs:
        if trigger is None and not _comment_on_line(survey, placed):
            candidates.append(_candidate(survey, placed, anchor, trigger=None))
    return candidates


def _functions(
    survey: Survey, comparison: _Comparison, constructs: Sequence[_AnchoredConstruct]
) -> list[Candidate]:
    """All the new version's functions and tests, which a question about other code may need to quote."""
    functions = []
    listed_rows = set()
    for placed, anchor, trigger in constructs:
        if placed.construct.kind in ("function", "test"):
            functions.append(_candidate(survey, placed, anchor, trigger))
            listed_rows.add(placed.row)
    # The remaining functions are far from the change. Nothing is asked about them, so they need no anchor.
    for construct, row, rows, _ in comparison.new.functions:
        if row not in listed_rows:
            line = survey.change.rows[row]
            functions.append(
                Candidate(
                    construct.kind, line, rows, line_id(line), construct.names, anchor="", new_lines=range(0)
                )
            )
    return functions


def _comment_on_line(survey: Survey, placed: PlacedConstruct) -> str:
    """The new comment on a plain line whose code did not change, or else ""."""
    return _new_comment(survey, placed.row) if placed.construct.kind == "line" else ""


def _edited_assertions(survey: Survey, comparison: _Comparison) -> list[Candidate]:
    """The old version's assertions that the change edits or removes. Each points at its first changed row."""
    candidates = []
    for placed, anchor in _with_anchors(comparison.old.placed, survey):
        if placed.construct.kind != "assertion":
            continue
        trigger = comparison.first_change(placed)
        if trigger is not None:
            candidates.append(_candidate(survey, placed._replace(row=trigger), anchor, trigger))
    return candidates


def _removed_functions(change: Change, comparison: _Comparison) -> list[tuple[str, range]]:
    removed = []
    for placed in comparison.old.placed:
        is_named_function = placed.construct.kind == "function" and placed.construct.names
        if is_named_function and change.rows[placed.row].kind == "removed":
            removed.append((placed.construct.names[0], placed.rows))
    return removed


def _changed_code(change: Change, segment: Segment, code: Mapping[int, str]) -> list[int]:
    """The rows in which code changed. `code` has each row's text without its comments.

    When only the comment at the end of a line is edited, the diff removes the line and adds it again with
    the same code. Such pairs are dropped from the start and from the end of each block of changed rows.
    """
    changed: list[int] = []
    for block in change.changed_blocks(segment):
        before = deque(index for index in block if code[index] and change.rows[index].kind == "removed")
        after = deque(index for index in block if code[index] and change.rows[index].kind == "added")
        while before and after and code[before[0]] == code[after[0]]:
            before.popleft()
            after.popleft()
        while before and after and code[before[-1]] == code[after[-1]]:
            before.pop()
            after.pop()
        changed += sorted(before + after)
    return changed


def _new_comment(survey: Survey, row: int) -> str:
    """The comment on a row if the change adds that row, or else ""."""
    return survey.comment(row) if survey.change.rows[row].kind == "added" else ""


def _shortcut_candidates(
    survey: Survey, comparison: _Comparison, by_syntax: Sequence[Candidate]
) -> list[Candidate]:
    """The candidates that the regexes in `shortcuts` find, other than those that the parser found too."""
    known: set[tuple[Kind, int]] = set()
    for candidate in by_syntax:
        if candidate.kind in ("skip", "assertion"):
            known.update((candidate.kind, row) for row in candidate.rows)
    rows_in_tests: set[int] = set()
    for placed in comparison.old.placed + comparison.new.placed:
        if placed.construct.kind == "test":
            rows_in_tests.update(placed.rows)

    lines = []
    for kind, row in shortcuts(survey.change, comparison.segment, survey.code, rows_in_tests):
        if (kind, row) not in known:
            lines.append(_without_syntax(kind, row, range(row, row + 1)))
    return [_candidate(survey, placed, anchor, placed.row) for placed, anchor in _with_anchors(lines, survey)]


def _without_syntax(kind: Kind, row: int, rows: range) -> PlacedConstruct:
    """A construct that the parser did not find, and that therefore has only a kind and rows."""
    return PlacedConstruct(Construct(kind, line=0, first=0, last=0), row, rows, heading=None)


def _hunk_candidates(survey: Survey, comparison: _Comparison) -> list[Candidate]:
    """The hunks that are candidates.

    If a rule asks about hunks, they all are. Some other rules ask about a hunk only if it did not parse,
    because it may hide the construct that they are looking for.
    """
    wanted = survey.wanted
    candidates = []
    for indexes in _grouped_into_hunks(comparison.changed):
        may_hide_a_construct = wanted.hunks_where_unparsed and not survey.unparsed.isdisjoint(indexes)
        if "hunk" in wanted.kinds or may_hide_a_construct:
            hunk = _hunk_candidate(survey, indexes)
            if hunk is not None:
                candidates.append(hunk)
    return candidates


def _grouped_into_hunks(changed: Sequence[int]) -> list[list[int]]:
    hunks: list[list[int]] = []
    for index in changed:
        if hunks and index - hunks[-1][-1] <= _HUNK_GAP + 1 and len(hunks[-1]) < _LONGEST_HUNK:
            hunks[-1].append(index)
        else:
            hunks.append([index])
    return hunks


def _hunk_candidate(survey: Survey, indexes: Sequence[int]) -> Candidate | None:
    """The candidate for a hunk with these changed rows. None if it has no changed code or new comment."""
    rows = survey.change.rows
    with_words = [index for index in indexes if WORD.search(text_without_waiver(survey, index))]
    added_with_words = [index for index in with_words if rows[index].kind == "added"]
    row_to_point_at = (added_with_words or with_words or indexes)[0]
    placed = _without_syntax("hunk", row_to_point_at, range(indexes[0], indexes[-1] + 1))
    lines = (rows[index]._replace(text=text_without_waiver(survey, index)) for index in with_words)
    hunk = _candidate(survey, placed, f"hunk {digest(lines)}", row_to_point_at)
    if not survey.changed_code.isdisjoint(indexes):
        return hunk
    comments = [_new_comment(survey, index) for index in indexes]
    if any(comments):
        return replace(hunk, edited_comment="\n".join(filter(None, comments)))
    return None


def digest(lines: Iterable[DiffLine]) -> str:
    """A short hash of the changed lines among these. Spacing and line numbers do not affect it."""
    changed = "".join(line.kind + "".join(line.text.split()) for line in lines if line.kind != "context")
    return hashlib.sha256(changed.encode(errors="replace")).hexdigest()[:12]


def _with_anchors(
    constructs: Sequence[PlacedConstruct], survey: Survey
) -> Iterator[tuple[PlacedConstruct, str]]:
    """Each construct with its anchor, which is the name of the function or class around it, and its code.

    Constructs that would share an anchor are numbered, as in `load: except OSError: (number 2)`.
    """
    open_scopes: list[PlacedConstruct] = []
    counts: Counter[tuple[Kind, str]] = Counter()
    for placed in constructs:
        construct = placed.construct
        while open_scopes and open_scopes[-1].rows.stop <= placed.row:
            open_scopes.pop()
        anchor = placed.heading or _quotation(survey, placed.row, construct.column)
        # Only the innermost scope is named, since the hunk of a patch may not show the outer ones.
        for scope in reversed(open_scopes):
            if scope.row < placed.row:
                if scope_name := scope.construct.names[0]:
                    anchor = f"{scope_name}: {anchor}"
                break
        counts[construct.kind, anchor] += 1
        number = counts[construct.kind, anchor]
        if number > 1:
            anchor = f"{anchor} (number {number})"
        yield placed, anchor
        if construct.kind in SCOPES and construct.names:
            open_scopes.append(placed)


def _candidate(survey: Survey, placed: PlacedConstruct, anchor: str, trigger: int | None) -> Candidate:
    rows = survey.change.rows
    kind = placed.construct.kind
    row = placed.row
    if trigger is not None and (kind == "comment" or placed.heading):
        # A long comment may start far above its edit, and a construct that is known only from a hunk's
        # heading starts outside the diff. So these point at what is new in them.
        row = _first_added_words(rows, placed)
    column = placed.construct.column if row == placed.row else 0
    code = placed.heading or _quotation(survey, row, column)

    if kind == "assertion" or rows[row].kind == "removed":
        new_lines = _lines_in_place_of(rows, row)
    else:
        # The construct may start above the line that it points at, as a decorated function does.
        first_line = rows[placed.rows.start].new_number or 1
        last_line = rows[row].new_number or 1
        new_lines = range(first_line, last_line + 1)
    return Candidate(
        kind=kind,
        line=rows[row]._replace(text=code),
        rows=placed.rows,
        trigger=line_id(rows[row if trigger is None else trigger]),
        names=placed.construct.names,
        anchor=anchor,
        new_lines=new_lines,
        start=None if kind in ("line", "hunk") else (placed.row, placed.construct.column),
    )


def _first_added_words(rows: Sequence[DiffLine], placed: PlacedConstruct) -> int:
    """The construct's first added row that has words in it, or else the row that it points at."""
    for index in placed.rows:
        if rows[index].kind == "added" and has_words(_DOCUMENTATION_TAG.sub("", rows[index].text)):
            return index
    return placed.row


def _lines_in_place_of(rows: Sequence[DiffLine], row: int) -> range:
    """The new version's lines that stand where a row was removed, and so can hold its waiver.

    These are the lines that were added there, and the next unchanged line.
    """
    numbers = []
    for later in rows[row : row + _MOST_ROWS_SEARCHED]:
        if later.new_number:
            numbers.append(later.new_number)
        if later.kind == "context":
            break
    if numbers:
        return range(numbers[0], numbers[-1] + 1)
    # No line follows, as at the end of a file, so the nearest line above is used.
    for earlier in reversed(rows[max(0, row - _MOST_ROWS_SEARCHED) : row]):
        if earlier.new_number:
            return range(earlier.new_number, earlier.new_number + 1)
    return range(0)


def text_without_waiver(survey: Survey, row: int) -> str:
    """A row's text without its waiver, which is for people and must not sway Jev."""
    text = survey.change.rows[row].text
    comment = survey.waiver_comments.get(row)
    return text.replace(comment, without_waiver(comment)).rstrip() if comment else text


def _quotation(survey: Survey, row: int, column: int) -> str:
    """A row's text, cut down to the stretch around `column` if it is too long to quote."""
    text = text_without_waiver(survey, row)
    if len(text.strip()) <= QUOTED_LENGTH:
        return text.strip()
    # Quote from the line's start if that shows the column well. Otherwise put the column in the middle.
    start = 0 if column < QUOTED_LENGTH * 3 // 4 else column - QUOTED_LENGTH // 2
    return text[start : start + QUOTED_LENGTH].strip()
