"""The places in a change that are worth a question. A candidate is never a finding: Jev judges each one.

Both versions of a file are parsed. A function, test or handler is a candidate when any of its code changed
in either version, so deleting a handler's last line counts, and mending a comment inside it does not. A
comment is one when any of its lines changed, and an assertion when the change edits or removes it. Anything
else is one only when its own line is added. `shortcuts` adds what syntax alone does not show.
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
from .changes import Change, Place, RowRun, place
from .shortcuts import shortcuts
from .syntax import language_of
from .syntax.constructs import Construct, Kind
from .syntax.language import Language
from .syntax.languages.other import OPENERS
from .versions import (
    QUOTED_LENGTH,
    SCOPES,
    WORD,
    Placed,
    Span,
    Version,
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
    "survey",
    "unwaived",
]

_JUDGED_BY_BODY: tuple[Kind, ...] = ("function", "test", "handler", "comment", "match")
# As in git's hunks, changes that are this many lines apart belong together.
_HUNK_GAP = 6
# A longer hunk is cut, so that one answer never stands for a whole new file.
_LONGEST_HUNK = 40
# A documentation comment in C# opens with a line that says only `<summary>`.
_TAG = re.compile(r"</?(?:summary|remarks)>")
_MAY_BE_A_WAIVER = re.compile(r"jev.*ignore")


@dataclass(frozen=True)
class Candidate:
    kind: Kind
    line: DiffLine
    """The line to point at, whose text is cut down to a quotation."""
    rows: range
    trigger: Place
    """Its first changed line. It is asked about in the part that holds this."""
    names: tuple[str, ...]
    anchor: str
    """What identifies it in a baseline: its scope and its code, but not its line number."""
    new_lines: range
    """The lines on which a waiver covers it. For removed code, these are the lines now in its place."""
    only_text: str | None = None
    """The new comment, if the change edits a line's comment and leaves its code as it was."""
    start: tuple[int, int] | None = None
    """The row and column that it starts at, unless it is a whole line or a hunk."""

    def __hash__(self) -> int:
        # Candidates are looked up very often, and hashing every field is slow.
        return hash((self.line.path, self.rows.start))


@dataclass
class Survey:
    """What is in one changed file."""

    change: Change
    wanted: Wanted
    candidates: list[Candidate] = field(default_factory=list)
    untouched: list[Candidate] = field(default_factory=list)
    """Only in a `complete` survey: the unchanged constructs. A waiver on one is idle, and not stale."""
    functions: list[Candidate] = field(default_factory=list)
    """The new version's functions and tests, changed or not, if `wanted.functions` is set."""
    removed_functions: list[tuple[str, range]] = field(default_factory=list)
    waiver_comments: dict[int, str] = field(default_factory=dict)
    """The text of each comment that holds a waiver, by row."""
    code: dict[int, str] = field(default_factory=dict)
    """By row, the text without its comments. Far from any change, comments may be left in."""
    changed_code: set[int] = field(default_factory=set)
    """The changed rows, without those that only change a comment or are blank."""

    spans: dict[tuple[str, int], list[Span]] = field(default_factory=lambda: defaultdict(list))
    """By kind or pattern, and by row, what covers the row. It has `wanted.patterns` and `wanted.places`."""
    unparsed: set[int] = field(default_factory=set)
    """The rows that have no syntax tree: there is no grammar for the file, or the parser failed on them."""

    _covered: dict[Kind, set[int]] = field(default_factory=dict)

    @cached_property
    def complete(self) -> "Survey":
        """The survey that comes of reading the whole file, which few runs need."""
        return _survey(self.change, self.wanted, language_of(self.change.path), everything=True)

    def anchors(self, candidate: Candidate) -> list[str]:
        """The anchor to report a candidate by, and then the others that a stored baseline may have for it.

        Fingerprints must not depend on whether a release has a grammar for the language. So where the common
        openers find the same candidate, the anchor is the one that they give. They also take a test for a
        function, end a comment at an empty line of it, and leave what they miss to a hunk.
        """
        if candidate.kind == "hunk":
            return [candidate.anchor]
        by_openers = self._by_first_lines
        where = place(candidate.line)
        anchors = [*by_openers.get((candidate.kind, where), ()), candidate.anchor]
        if candidate.kind == "test":
            anchors += by_openers.get(("function", where), ())
        if candidate.kind == "comment":
            for row in candidate.rows:
                anchors += by_openers.get(("comment", place(self.change.rows[row])), ())
        if candidate.kind != "line":
            anchors += by_openers.get(("hunk", candidate.trigger), ())
        return anchors

    @cached_property
    def _by_first_lines(self) -> dict[tuple[Kind, Place], list[str]]:
        language = language_of(self.change.path)
        if language is None or language.openers is not OPENERS:
            return {}
        found = _survey(self.change, Wanted(kinds={"line", "hunk"}), None, everything=True)
        anchors = defaultdict(list)
        for candidate in found.candidates + found.untouched:
            lines = [self.change.rows[row] for row in candidate.rows] if candidate.kind == "hunk" else []
            for line in lines or [candidate.line]:
                anchors[candidate.kind, place(line)].append(candidate.anchor)
        return anchors

    def comment(self, row: int) -> str:
        return unwaived(self, row).removeprefix(self.code[row]).strip()

    def rows_of(self, kind: Kind) -> set[int]:
        """The rows that the candidates of a kind cover."""
        if kind not in self._covered:
            self._covered[kind] = {
                row for candidate in self.candidates if candidate.kind == kind for row in candidate.rows
            }
        return self._covered[kind]

    def text(self, candidate: Candidate) -> str:
        """What a rule's `matching` is looked for in."""
        if candidate.only_text is not None:
            return candidate.only_text
        if candidate.kind == "line":
            return unwaived(self, candidate.rows.start)
        if candidate.kind == "comment":
            return "\n".join(
                self.comment(index) for index in candidate.rows if self.change.rows[index].new_number
            )
        rows = self.change.rows
        if candidate.kind == "hunk":
            return "\n".join(
                unwaived(self, index) for index in candidate.rows if rows[index].kind != "context"
            )
        other_side = "added" if candidate.line.kind == "removed" else "removed"
        return "\n".join(unwaived(self, index) for index in candidate.rows if rows[index].kind != other_side)


@dataclass(frozen=True)
class _Comparison:
    """One run's two versions, and the rows in which they differ."""

    run: RowRun
    old: Version
    new: Version
    changed: list[int]
    changed_code: list[int]
    """The changed rows, without those that only change a comment or are blank."""

    def first_change(self, placed: Placed) -> int | None:
        """A construct's first changed row. Only for a comment does a change to a comment count."""
        among = self.changed if placed.construct.kind == "comment" else self.changed_code
        position = bisect_left(among, placed.rows.start)
        if position < len(among) and among[position] in placed.rows:
            return among[position]
        return None


class _Traced(NamedTuple):
    """A construct of the new version, with what the change did to it."""

    placed: Placed
    anchor: str
    trigger: int | None
    """The changed row that makes it a candidate, if there is one."""


def survey(change: Change, wanted: Wanted) -> Survey:
    """Find a file's candidates."""
    if not is_worth_reading(change, wanted):
        return Survey(change, wanted)
    return _survey(change, wanted, language_of(change.path), everything=_has_waivers(change))


def is_worth_reading(change: Change, wanted: Wanted) -> bool:
    """False if the file has nothing for these rules to ask about, and no waiver to report on."""
    language = language_of(change.path)
    if any(may_have_candidates(change, run, wanted, language) for run in change.runs):
        return True
    return _has_waivers(change)


def _has_waivers(change: Change) -> bool:
    return _MAY_BE_A_WAIVER.search(change.text.lower()) is not None


def _survey(change: Change, wanted: Wanted, language: Language | None, *, everything: bool) -> Survey:
    """Without `everything`, only the declarations near the change are read."""
    comparisons = []
    for run in change.runs:
        old, new = read_versions(change, run, wanted, language, everything=everything)
        changed_code = _changed_code(change, run, old.code | new.code)
        comparisons.append(_Comparison(run, old, new, change.changed_in(run), changed_code))

    found = _describe(change, wanted, comparisons)
    for comparison in comparisons:
        traced = _trace(found, comparison)
        by_syntax = _touched(found, traced) + _edited_assertions(found, comparison)
        found.candidates += by_syntax
        if wanted.shortcuts:
            found.candidates += _shortcuts(found, comparison, by_syntax)
        found.candidates += _changed_hunks(found, comparison)
        found.removed_functions += _removed_functions(change, comparison)
        if wanted.functions:
            found.functions += _functions(found, comparison, traced)
        if everything:
            found.untouched += _untouched(found, traced)
    return found


def _describe(change: Change, wanted: Wanted, comparisons: Sequence[_Comparison]) -> Survey:
    """A survey that says what each row holds, and has no candidates yet."""
    found = Survey(change, wanted)
    for comparison in comparisons:
        found.code |= comparison.old.code | comparison.new.code
        found.changed_code.update(comparison.changed_code)
        found.unparsed |= comparison.new.unparsed
        for version, own_side in (
            (comparison.old, ("removed",)),
            (comparison.new, ("added", "context", "removed")),
        ):
            for name, span in version.spans:
                for row in span.rows:
                    if change.rows[row].kind in own_side:
                        found.spans[name, row].append(span)
        for placed in comparison.old.placed + comparison.new.placed:
            if placed.construct.kind == "waiver":
                found.waiver_comments[placed.row] = placed.construct.names[0]
    return found


def _trace(found: Survey, comparison: _Comparison) -> list[_Traced]:
    """The new version's constructs with their triggers. An assertion is traced in the old version instead."""
    # Deleting a function's last line changes no row that its new version spans, so look at the old one too.
    edits_to_old = {placed.identity: comparison.first_change(placed) for placed in comparison.old.placed}
    traced = []
    for placed, anchor in _anchored(comparison.new.placed, found):
        if placed.construct.kind in ("assertion", "waiver", "suite"):
            continue
        trigger = None
        if placed.construct.kind in _JUDGED_BY_BODY:
            trigger = comparison.first_change(placed)
            if trigger is None:
                trigger = edits_to_old.get(placed.identity)
        elif _starts_on_new_code(found, placed):
            trigger = placed.row
        traced.append(_Traced(placed, anchor, trigger))
    return traced


def _starts_on_new_code(found: Survey, placed: Placed) -> bool:
    is_added = found.change.rows[placed.row].kind == "added"
    return is_added and placed.row in found.changed_code and not placed.heading


def _touched(found: Survey, traced: Sequence[_Traced]) -> list[Candidate]:
    """The constructs that the change adds or edits, and the lines on which it edits only the comment."""
    candidates = []
    for placed, anchor, trigger in traced:
        if trigger is not None:
            candidates.append(_candidate(found, placed, anchor, trigger))
        elif comment := _comment_on_line(found, placed):
            candidates.append(replace(_candidate(found, placed, anchor, placed.row), only_text=comment))
    return candidates


def _untouched(found: Survey, traced: Sequence[_Traced]) -> list[Candidate]:
    return [
        _candidate(found, placed, anchor, trigger=None)
        for placed, anchor, trigger in traced
        if trigger is None and not _comment_on_line(found, placed)
    ]


def _functions(found: Survey, comparison: _Comparison, traced: Sequence[_Traced]) -> list[Candidate]:
    """Those that are far from the change have no anchor, since nothing is asked about them."""
    near = [entry for entry in traced if entry.placed.construct.kind in ("function", "test")]
    functions = [_candidate(found, placed, anchor, trigger) for placed, anchor, trigger in near]
    listed = {entry.placed.row for entry in near}
    for construct, row, rows, _ in comparison.new.functions:
        if row not in listed:
            line = found.change.rows[row]
            functions.append(
                Candidate(construct.kind, line, rows, place(line), construct.names, "", range(0))
            )
    return functions


def _comment_on_line(found: Survey, placed: Placed) -> str:
    return _new_comment(found, placed.row) if placed.construct.kind == "line" else ""


def _edited_assertions(found: Survey, comparison: _Comparison) -> list[Candidate]:
    """The old version's assertions that the change edits or removes. Each points at its first changed row."""
    candidates = []
    for placed, anchor in _anchored(comparison.old.placed, found):
        if placed.construct.kind != "assertion":
            continue
        trigger = comparison.first_change(placed)
        if trigger is not None:
            candidates.append(_candidate(found, placed._replace(row=trigger), anchor, trigger))
    return candidates


def _removed_functions(change: Change, comparison: _Comparison) -> list[tuple[str, range]]:
    removed = []
    for placed in comparison.old.placed:
        is_named_function = placed.construct.kind == "function" and placed.construct.names
        if is_named_function and change.rows[placed.row].kind == "removed":
            removed.append((placed.construct.names[0], placed.rows))
    return removed


def _changed_code(change: Change, run: RowRun, code: Mapping[int, str]) -> list[int]:
    """The rows whose code changed, less those at either end of a block that differ only in comments."""
    changed: list[int] = []
    for block in change.blocks(run):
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


def _new_comment(found: Survey, row: int) -> str:
    """The comment on an added line whose code is not new."""
    return found.comment(row) if found.change.rows[row].kind == "added" else ""


def _shortcuts(found: Survey, comparison: _Comparison, by_syntax: Sequence[Candidate]) -> list[Candidate]:
    """The candidates that only the changed text shows. Those in `by_syntax` are not listed again."""
    known: set[tuple[Kind, int]] = set()
    for candidate in by_syntax:
        if candidate.kind in ("skip", "assertion"):
            known.update((candidate.kind, row) for row in candidate.rows)
    rows_in_tests: set[int] = set()
    for placed in comparison.old.placed + comparison.new.placed:
        if placed.construct.kind == "test":
            rows_in_tests.update(placed.rows)

    cues = [
        Placed(Construct(kind, 0, 0, 0), row, range(row, row + 1), None)
        for kind, row in shortcuts(found.change, comparison.run, found.code, rows_in_tests)
        if (kind, row) not in known
    ]
    return [_candidate(found, placed, anchor, placed.row) for placed, anchor in _anchored(cues, found)]


def _changed_hunks(found: Survey, comparison: _Comparison) -> list[Candidate]:
    groups = _hunks(comparison.changed)
    if "hunk" not in found.wanted.kinds:
        stands_in = found.wanted.hunks_where_unparsed
        groups = [indexes for indexes in groups if stands_in and not found.unparsed.isdisjoint(indexes)]
    hunks = (_hunk(found, indexes) for indexes in groups)
    return [hunk for hunk in hunks if hunk is not None]


def _hunks(changed: Sequence[int]) -> list[list[int]]:
    hunks: list[list[int]] = []
    for index in changed:
        if hunks and index - hunks[-1][-1] <= _HUNK_GAP + 1 and len(hunks[-1]) < _LONGEST_HUNK:
            hunks[-1].append(index)
        else:
            hunks.append([index])
    return hunks


def _hunk(found: Survey, indexes: Sequence[int]) -> Candidate | None:
    """A hunk as a candidate. It points at its first added line with a word, and its anchor is a digest."""
    rows = found.change.rows
    worded = [index for index in indexes if WORD.search(unwaived(found, index))]
    row = next((index for index in worded if rows[index].kind == "added"), (worded or indexes)[0])
    placed = Placed(Construct("hunk", 0, 0, 0), row, range(indexes[0], indexes[-1] + 1), None)
    written = (rows[index]._replace(text=unwaived(found, index)) for index in worded)
    hunk = _candidate(found, placed, f"hunk {digest(written)}", row)
    if not found.changed_code.isdisjoint(indexes):
        return hunk
    comments = "\n".join(filter(None, (_new_comment(found, index) for index in indexes)))
    return replace(hunk, only_text=comments) if comments else None


def digest(lines: Iterable[DiffLine]) -> str:
    """A short name for some changed lines, whatever their spacing and their numbers."""
    changed = "".join(line.kind + "".join(line.text.split()) for line in lines if line.kind != "context")
    return hashlib.sha256(changed.encode(errors="replace")).hexdigest()[:12]


def _anchored(placed: Sequence[Placed], found: Survey) -> Iterator[tuple[Placed, str]]:
    """Each construct with its anchor: the name of the scope around it, and its code."""
    scopes: list[Placed] = []
    seen: Counter[tuple[Kind, str]] = Counter()
    for current in placed:
        while scopes and scopes[-1].rows.stop <= current.row:
            scopes.pop()
        # Only the nearest scope, since a hunk may not show the ones around it.
        scope = next(
            (outer.construct.names[0] for outer in reversed(scopes) if outer.row < current.row), None
        )
        code = current.heading or _quotation(found, current.row, current.construct.column)
        anchor = f"{scope}: {code}" if scope else code
        seen[current.construct.kind, anchor] += 1
        repeat = seen[current.construct.kind, anchor]
        yield current, anchor if repeat == 1 else f"{anchor} (number {repeat})"
        if current.construct.kind in SCOPES and current.construct.names:
            scopes.append(current)


def _candidate(found: Survey, placed: Placed, anchor: str, trigger: int | None) -> Candidate:
    rows = found.change.rows
    kind = placed.construct.kind
    row = placed.row
    if trigger is not None and (kind == "comment" or placed.heading):
        # Point at what is new, since the first line may be far off or out of sight.
        new = (n for n in placed.rows if rows[n].kind == "added" and has_words(_TAG.sub("", rows[n].text)))
        row = next(new, row)
    code = placed.heading or _quotation(found, row, placed.construct.column if row == placed.row else 0)
    if kind == "assertion" or rows[row].kind == "removed":
        new_lines = _lines_in_place_of(rows, row)
    else:
        new_lines = range(rows[placed.rows.start].new_number or 1, (rows[row].new_number or 1) + 1)
    return Candidate(
        kind=kind,
        line=rows[row]._replace(text=code),
        rows=placed.rows,
        trigger=place(rows[row if trigger is None else trigger]),
        names=placed.construct.names,
        anchor=anchor,
        new_lines=new_lines,
        start=None if kind in ("line", "hunk") else (placed.row, placed.construct.column),
    )


def _lines_in_place_of(rows: Sequence[DiffLine], row: int) -> range:
    """The lines added where a row was removed, and the next unchanged one, or else the file's last line."""
    # Bounded, so that deleting a file of assertions does not take quadratic time.
    nearby = 200
    numbers = []
    for later in rows[row : row + nearby]:
        if later.new_number:
            numbers.append(later.new_number)
        if later.kind == "context":
            break
    numbers = (
        numbers or [line.new_number for line in rows[max(0, row - nearby) : row] if line.new_number][-1:]
    )
    return range(numbers[0], numbers[-1] + 1) if numbers else range(0)


def unwaived(found: Survey, row: int) -> str:
    """A row's text without its waiver, which is for people and must not sway Jev."""
    text = found.change.rows[row].text
    comment = found.waiver_comments.get(row)
    return text.replace(comment, without_waiver(comment)).rstrip() if comment else text


def _quotation(found: Survey, row: int, column: int) -> str:
    """A row's text, cut down to the stretch around `column` if it is too long to quote."""
    text = unwaived(found, row)
    if len(text.strip()) <= QUOTED_LENGTH:
        return text.strip()
    start = 0 if column < QUOTED_LENGTH * 3 // 4 else column - QUOTED_LENGTH // 2
    return text[start : start + QUOTED_LENGTH].strip()
