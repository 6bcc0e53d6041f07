"""The places in a change that are worth a question. A candidate is never a finding: Jev judges each one.

Both versions of a file are parsed. A function, test, handler or comment is a candidate when any of its
lines changed in either version, so deleting a handler's last line counts. An assertion is one when the
change edits or removes it. Anything else is one only when its own line is added.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...split.hunks import DiffLine
from ..gates.waivers import without_waiver
from .changes import Change, Place, Run, place
from .syntax import constructs, language_of
from .syntax.constructs import Construct, Kind, Language

QUOTED_LENGTH = 200

_JUDGED_BY_BODY: tuple[Kind, ...] = ("function", "test", "handler", "comment")
_SCOPES: tuple[Kind, ...] = ("class", "function", "test")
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
    """What it is known by in a baseline: its scope and its code, but not its line number."""
    new_lines: range
    """Where a waiver for it may be aimed. For what was removed, that is the lines now in its place."""


@dataclass
class Survey:
    """What is in one changed file."""

    change: Change
    candidates: list[Candidate] = field(default_factory=list)
    untouched: list[Candidate] = field(default_factory=list)
    """Not asked about. They tell a waiver that is idle in this run from one that is stale."""
    removed_functions: list[tuple[str, range]] = field(default_factory=list)
    waiver_comments: dict[int, str] = field(default_factory=dict)
    """By row."""


class _Placed(NamedTuple):
    """A construct whose lines have been turned into rows."""

    construct: Construct
    row: int
    rows: range
    heading: str | None
    """Its first line, if that is only known from a hunk's heading."""


def survey(change: Change) -> Survey:
    found = Survey(change)
    if language := language_of(change.path):
        for run in change.runs:
            _survey_run(found, language, run)
    return found


def _survey_run(found: Survey, language: Language, run: Run) -> None:
    rows = found.change.rows
    changed = [index for index in run.rows if rows[index].kind != "context"]
    old, new = (_parse(found.change, language, run, without=kind) for kind in ("added", "removed"))

    def first_change(one: _Placed) -> int | None:
        position = bisect_left(changed, one.rows.start)
        return changed[position] if position < len(changed) and changed[position] in one.rows else None

    for one in new:
        if one.construct.kind == "waiver":
            found.waiver_comments[one.row] = one.construct.names[0]
    edited = {(one.construct.kind, one.row, one.heading): first_change(one) for one in old}
    for one, anchor in _anchored(new, found):
        kind = one.construct.kind
        if kind in _JUDGED_BY_BODY:
            trigger = first_change(one)
            trigger = edited.get((kind, one.row, one.heading)) if trigger is None else trigger
        else:
            trigger = one.row if rows[one.row].kind == "added" and not one.heading else None
        if kind not in ("waiver", "assertion"):
            listed = found.untouched if trigger is None else found.candidates
            listed.append(_candidate(found, one, anchor, trigger))
    for one, anchor in _anchored(old, found):
        if one.construct.kind == "assertion" and (trigger := first_change(one)) is not None:
            found.candidates.append(_candidate(found, one._replace(row=trigger), anchor, trigger))
        elif one.construct.kind == "function" and one.construct.names and rows[one.row].kind == "removed":
            found.removed_functions.append((one.construct.names[0], one.rows))


def _parse(change: Change, language: Language, run: Run, *, without: str) -> list[_Placed]:
    """One version's constructs in the order written, with at most one of a kind for each line."""
    indexes = [index for index in run.rows if change.rows[index].kind != without]
    lines = [change.rows[index].text for index in indexes]
    if not lines:
        return []
    # The heading encloses the hunk only if the hunk starts indented, and not by a comment's " *".
    headed = bool(run.heading and re.match(r"(?! \*)\s", next(filter(str.strip, lines), "")))
    if headed:
        indexes, lines = [indexes[0], *indexes], [run.heading, *lines]

    merged: dict[tuple[Kind, int], Construct] = {}
    for one in _joined_comments(constructs(language, change.path, lines, whole=change.whole), lines):
        same = merged.setdefault((one.kind, one.line), one)
        names = tuple(dict.fromkeys(same.names + one.names))[:20]
        merged[one.kind, one.line] = same._replace(last=max(same.last, one.last), names=names)
    return [
        _Placed(
            one,
            indexes[one.line],
            range(indexes[one.first], indexes[one.last] + 1),
            run.heading if headed and one.line == 0 else None,
        )
        for one in sorted(merged.values(), key=lambda one: (one.first, -one.last))
        if not (headed and one.line == 0 and (one.kind not in _SCOPES or one.last == 0))
    ]


def _joined_comments(found: Sequence[Construct], lines: Sequence[str]) -> Iterator[Construct]:
    """Comment lines that follow one another are one comment. Rulers and licences are no comments."""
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
        worded = next(
            (n for n in range(one.first, one.last + 1) if _WORD.search(lines[n].lstrip(" r"))), None
        )
        if worded is not None and not any(
            map(_LICENCE.search, lines[worded : min(worded + 3, one.last + 1)])
        ):
            yield one._replace(line=worded, column=one.column if worded == one.first else 0)


def _anchored(placed: Sequence[_Placed], found: Survey) -> Iterator[tuple[_Placed, str]]:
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
        new = (n for n in one.rows if rows[n].kind == "added" and _WORD.search(rows[n].text.lstrip(" r")))
        row = next(new, row)
    code = one.heading or _quotation(found, row, one.construct.column if row == one.row else 0)
    if kind == "assertion":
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
        numbers += [later.new_number] if later.new_number else []
        if later.kind == "context":
            break
    numbers = numbers or [one.new_number for one in rows[max(0, row - nearby) : row] if one.new_number][-1:]
    return range(numbers[0], numbers[-1] + 1) if numbers else range(0)


def unwaived(found: Survey, row: int) -> str:
    """A row's text without its waiver, which is for people and must not sway Jev."""
    text, comment = found.change.rows[row].text, found.waiver_comments.get(row)
    return text.replace(comment, without_waiver(comment)).rstrip() if comment else text


def _quotation(found: Survey, row: int, column: int) -> str:
    text = unwaived(found, row)
    if len(text.strip()) <= QUOTED_LENGTH:
        return text.strip()
    at = len(text.encode(errors="replace")[:column].decode(errors="ignore"))
    start = 0 if at < QUOTED_LENGTH * 3 // 4 else at - QUOTED_LENGTH // 2
    return text[start : start + QUOTED_LENGTH].strip()
