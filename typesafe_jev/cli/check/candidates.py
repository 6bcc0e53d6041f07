"""The places in a change that are worth a question. A candidate is never a finding: Jev judges each one.

Both versions of a file are parsed. A function, test or handler is a candidate when any of its code changed
in either version, so deleting a handler's last line counts, and mending a comment inside it does not. A
comment is one when any of its lines changed, and an assertion when the change edits or removes it. Anything
else is one only when its own line is added. `shortcuts` adds what syntax alone does not show.
"""

import hashlib
import re
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ...split.hunks import DiffLine
from ..gates.waivers import without_waiver
from .changes import Change, Place, Run, place
from .shortcuts import shortcuts
from .syntax import constructs
from .syntax.constructs import Construct, Kind
from .syntax.fragments import end_of_block

QUOTED_LENGTH = 200

_JUDGED_BY_BODY: tuple[Kind, ...] = ("function", "test", "handler", "comment")
_SCOPES: tuple[Kind, ...] = ("class", "function", "test")
# As in git's hunks, changes that are this many lines apart belong together.
_HUNK_GAP = 6
# A longer hunk is cut, so that one answer never stands for a whole new file.
_LONGEST_HUNK = 40
_WORD = re.compile(r"[^\W_]")
_LICENCE = re.compile(r"\bcopyright\b|SPDX-License|@license|\bLicensed (?:under|to)\b", re.IGNORECASE)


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


@dataclass
class Survey:
    """What is in one changed file."""

    change: Change
    candidates: list[Candidate] = field(default_factory=list)
    untouched: list[Candidate] = field(default_factory=list)
    """Unchanged constructs, which are not asked about. A waiver on one of them is idle, and not stale."""
    removed_functions: list[tuple[str, range]] = field(default_factory=list)
    waiver_comments: dict[int, str] = field(default_factory=dict)
    """The text of each comment that holds a waiver, by row."""
    assertion_rows: set[int] = field(default_factory=set)
    """The rows of the new version's assertions."""
    code: dict[int, str] = field(default_factory=dict)
    """By row, the text without its comments."""
    changed_code: set[int] = field(default_factory=set)
    """The changed rows, without those that only change a comment or are blank."""

    _covered: dict[Kind, set[int]] = field(default_factory=dict)

    def comment(self, row: int) -> str:
        return unwaived(self, row).removeprefix(self.code[row]).strip()

    def rows_of(self, kind: Kind) -> set[int]:
        """The rows that the candidates of a kind cover."""
        if kind not in self._covered:
            self._covered[kind] = {row for one in self.candidates if one.kind == kind for row in one.rows}
        return self._covered[kind]

    def text(self, one: Candidate) -> str:
        """What a rule's `matching` is looked for in."""
        if one.only_text is not None:
            return one.only_text
        if one.kind == "line":
            return unwaived(self, one.rows.start)
        if one.kind == "comment":
            return "\n".join(self.comment(index) for index in one.rows if self.change.rows[index].new_number)
        rows = self.change.rows
        if one.kind == "hunk":
            return "\n".join(unwaived(self, index) for index in one.rows if rows[index].kind != "context")
        other_side = "added" if one.line.kind == "removed" else "removed"
        return "\n".join(unwaived(self, index) for index in one.rows if rows[index].kind != other_side)


class _Placed(NamedTuple):
    """A construct whose lines have been turned into rows."""

    construct: Construct
    row: int
    rows: range
    heading: str | None
    """Its first line, if that is only known from a hunk's heading."""


class _Version(NamedTuple):
    """The old or the new version of a run."""

    placed: list[_Placed]
    code: dict[int, str]
    """By row, the text without its comments."""


def survey(change: Change, kinds: Collection[Kind]) -> Survey:
    """Find a file's candidates. Plain lines and hunks are included only if `kinds` names them."""
    found = Survey(change)
    for run in change.runs:
        _survey_run(found, run, kinds)
    return found


def _survey_run(found: Survey, run: Run, kinds: Collection[Kind]) -> None:
    change, rows = found.change, found.change.rows
    first = len(found.candidates)
    old = _parse(change, run, without="added", with_lines=False)
    new = _parse(change, run, without="removed", with_lines="line" in kinds)
    changed = [index for index in run.rows if rows[index].kind != "context"]
    found.code |= old.code | new.code
    changed_code = _changed_code(change, run, found.code)
    found.changed_code.update(changed_code)
    for one in old.placed + new.placed:
        if one.construct.kind == "waiver":
            found.waiver_comments[one.row] = one.construct.names[0]

    def first_change(one: _Placed) -> int | None:
        among = changed if one.construct.kind == "comment" else changed_code
        position = bisect_left(among, one.rows.start)
        return among[position] if position < len(among) and among[position] in one.rows else None

    edited = {(one.construct.kind, one.row, one.heading): first_change(one) for one in old.placed}
    for one, anchor in _anchored(new.placed, found):
        kind = one.construct.kind
        trigger = None
        if kind in _JUDGED_BY_BODY:
            trigger = first_change(one)
            if trigger is None:
                trigger = edited.get((kind, one.row, one.heading))
        elif rows[one.row].kind == "added" and one.row in found.changed_code and not one.heading:
            trigger = one.row

        if kind == "assertion":
            found.assertion_rows.update(one.rows)
        elif kind == "line" and trigger is None and (comment := _new_comment(found, one.row)):
            found.candidates.append(replace(_candidate(found, one, anchor, one.row), only_text=comment))
        elif kind != "waiver":
            listed = found.untouched if trigger is None else found.candidates
            listed.append(_candidate(found, one, anchor, trigger))
    for one, anchor in _anchored(old.placed, found):
        if one.construct.kind == "assertion" and (trigger := first_change(one)) is not None:
            found.candidates.append(_candidate(found, one._replace(row=trigger), anchor, trigger))
        elif one.construct.kind == "function" and one.construct.names and rows[one.row].kind == "removed":
            found.removed_functions.append((one.construct.names[0], one.rows))

    _add_shortcuts(found, run, old, new, found.candidates[first:])
    if "hunk" in kinds:
        found.candidates += filter(None, (_hunk(found, indexes) for indexes in _hunks(changed)))


def _changed_code(change: Change, run: Run, code: Mapping[int, str]) -> list[int]:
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


def _add_shortcuts(found: Survey, run: Run, old: _Version, new: _Version, earlier: list[Candidate]) -> None:
    """`earlier` has the run's candidates so far, which are not listed again."""
    known = {(one.kind, row) for one in earlier if one.kind in ("skip", "assertion") for row in one.rows}
    tests = [one.rows for one in old.placed + new.placed if one.construct.kind == "test"]
    in_tests = {row for rows in tests for row in rows}
    fresh = [
        _Placed(Construct(kind, 0, 0, 0), row, range(row, row + 1), None)
        for kind, row in shortcuts(found.change, run, found.code, in_tests)
        if (kind, row) not in known
    ]
    found.candidates += (_candidate(found, one, anchor, one.row) for one, anchor in _anchored(fresh, found))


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
    worded = [index for index in indexes if _WORD.search(unwaived(found, index))]
    row = next((index for index in worded if rows[index].kind == "added"), (worded or indexes)[0])
    placed = _Placed(Construct("hunk", 0, 0, 0), row, range(indexes[0], indexes[-1] + 1), None)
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


def _parse(change: Change, run: Run, *, without: str, with_lines: bool) -> _Version:
    """One version's constructs in the order written, with at most one of a kind for each line."""
    indexes, lines = change.version(run, without=without)
    if not lines:
        return _Version([], {})
    # The heading encloses the hunk only if the hunk starts indented, and not by a comment's " *".
    headed = bool(run.heading and re.match(r"(?! \*)\s", next(filter(str.strip, lines), "")))
    if headed:
        indexes, lines = [indexes[0], *indexes], [run.heading, *lines]
    parsed = constructs_of(change, lines, with_lines=with_lines)

    merged: dict[tuple[Kind, int], Construct] = {}
    for one in _joined_comments(parsed, lines):
        same = merged.setdefault((one.kind, one.line), one)
        names = tuple(dict.fromkeys(same.names + one.names))[:20]
        merged[one.kind, one.line] = same._replace(last=max(same.last, one.last), names=names)
    placed = [
        _Placed(
            one,
            indexes[one.line],
            range(indexes[one.first], indexes[one.last] + 1),
            run.heading if headed and one.line == 0 else None,
        )
        for one in sorted(merged.values(), key=lambda one: (one.first, -one.last))
        if not (headed and one.line == 0 and (one.kind not in _SCOPES or one.last == 0))
    ]
    return _Version(placed, dict(zip(indexes, _without_comments(lines, parsed), strict=True)))


def constructs_of(change: Change, lines: list[str], *, with_lines: bool) -> list[Construct]:
    """The constructs in some lines of one version. With `with_lines`, each line is one too."""
    parsed = constructs(change.path, lines, whole=change.whole)
    if with_lines:
        parsed += _each_line(lines)
    return parsed


def _each_line(lines: Sequence[str]) -> Iterator[Construct]:
    """A line that opens a call runs to the end of that call, where a formatter leaves its waiver."""
    for number, text in enumerate(lines):
        if text.strip():
            last = end_of_block(lines, number) if text.rstrip().endswith("(") else number
            yield Construct("line", number, number, last)


def _without_comments(lines: Sequence[str], parsed: Iterable[Construct]) -> list[str]:
    code = [bytearray(line.encode(errors="replace")) for line in lines]
    for one in parsed:
        if one.kind not in ("comment", "waiver"):
            continue
        for number in range(one.first, one.last + 1):
            start = one.column if number == one.first else 0
            if one.kind == "waiver":  # In the same comment, a directive to a tool may come before it.
                start += len(without_waiver(one.names[0]).encode(errors="replace"))
            span = slice(start, one.end_column if number == one.last else None)
            code[number][span] = b" " * len(code[number][span])
    return [line.decode(errors="replace").rstrip() for line in code]


def _joined_comments(found: Sequence[Construct], lines: Sequence[str]) -> Iterator[Construct]:
    """Comment lines that follow one another are one comment. Rulers and licences are left out."""
    blocks: list[Construct] = []
    can_grow = False
    for one in found:
        if one.kind != "comment":
            yield one
            continue
        alone = lines[one.line].lstrip().startswith(("#", "//"))
        if alone and can_grow and (blocks[-1].last + 1, blocks[-1].column) == (one.line, one.column):
            blocks[-1] = blocks[-1]._replace(last=one.last)
        else:
            blocks.append(one)
        can_grow = alone
    for one in blocks:
        numbers = range(one.first, one.last + 1)
        worded = next((n for n in numbers if _has_words(lines[n])), None)
        if worded is None:
            continue
        opening = lines[worded : min(worded + 3, one.last + 1)]
        if not any(map(_LICENCE.search, opening)):
            yield one._replace(line=worded, column=one.column if worded == one.first else 0)


def _has_words(line: str) -> bool:
    """The `r` that opens a raw docstring is not a word."""
    return bool(_WORD.search(line.lstrip(" r")))


def _anchored(placed: Sequence[_Placed], found: Survey) -> Iterator[tuple[_Placed, str]]:
    """Each construct with its anchor: the name of the scope around it, and its code."""
    scopes: list[_Placed] = []
    seen: Counter[tuple[Kind, str]] = Counter()
    for one in placed:
        while scopes and scopes[-1].rows.stop <= one.row:
            scopes.pop()
        # Only the nearest scope, since a hunk may not show the ones around it.
        scope = next((outer.construct.names[0] for outer in reversed(scopes) if outer.row < one.row), None)
        code = one.heading or _quotation(found, one.row, one.construct.column)
        anchor = f"{scope}: {code}" if scope else code
        seen[one.construct.kind, anchor] += 1
        repeat = seen[one.construct.kind, anchor]
        yield one, anchor if repeat == 1 else f"{anchor} (number {repeat})"
        if one.construct.kind in _SCOPES and one.construct.names:
            scopes.append(one)


def _candidate(found: Survey, one: _Placed, anchor: str, trigger: int | None) -> Candidate:
    rows, kind, row = found.change.rows, one.construct.kind, one.row
    if trigger is not None and (kind == "comment" or one.heading):
        # Point at what is new, since the first line may be far off or out of sight.
        new = (n for n in one.rows if rows[n].kind == "added" and _has_words(rows[n].text))
        row = next(new, row)
    code = one.heading or _quotation(found, row, one.construct.column if row == one.row else 0)
    if kind == "assertion" or rows[row].kind == "removed":
        new_lines = _lines_in_place_of(rows, row)
    else:
        new_lines = range(rows[one.rows.start].new_number or 1, (rows[row].new_number or 1) + 1)
    return Candidate(
        kind=kind,
        line=rows[row]._replace(text=code),
        rows=one.rows,
        trigger=place(rows[row if trigger is None else trigger]),
        names=one.construct.names,
        anchor=anchor,
        new_lines=new_lines,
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
    numbers = numbers or [one.new_number for one in rows[max(0, row - nearby) : row] if one.new_number][-1:]
    return range(numbers[0], numbers[-1] + 1) if numbers else range(0)


def unwaived(found: Survey, row: int) -> str:
    """A row's text without its waiver, which is for people and must not sway Jev."""
    text, comment = found.change.rows[row].text, found.waiver_comments.get(row)
    return text.replace(comment, without_waiver(comment)).rstrip() if comment else text


def _quotation(found: Survey, row: int, column: int) -> str:
    """A row's text, cut down to the stretch around `column` if it is too long to quote."""
    text = unwaived(found, row)
    if len(text.strip()) <= QUOTED_LENGTH:
        return text.strip()
    at = len(text.encode(errors="replace")[:column].decode(errors="ignore"))
    start = 0 if at < QUOTED_LENGTH * 3 // 4 else at - QUOTED_LENGTH // 2
    return text[start : start + QUOTED_LENGTH].strip()
