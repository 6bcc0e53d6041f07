"""Lines that a change brings under a rule without editing them. They are then judged as added lines.

That happens when the change removes a block comment from around them, a waiver that covered them, or their
entry in the baseline.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...split.diff import Diff
from ...support.failures import InputError
from ..baseline import Entry, parse_baseline
from ..findings import Waiver, fingerprint
from ..settings import GateSettings
from ..sources import ChangeSet
from ..waivers import inline_waivers
from .candidates import Wanted, survey
from .changes import Change, RowRun
from .policy import RuleSettings
from .rules import Pattern
from .syntax import language_of
from .syntax.search import matches
from .syntax.source import Source
from .versions import each_line, sides_of

# Each opens at the start of a line. A hunk may end before the closing mark.
_SWITCHED_OFF = re.compile(
    r"^[ \t]*\{?/\*.*?(?:\*/|\Z)|^[ \t]*<!--.*?(?:-->|\Z)|^[ \t]*<#.*?(?:#>|\Z)|^[ \t]*--\[\[.*?(?:\]\]|\Z)"
    r"|^[ \t]*#[ \t]*if (?:0|false)\b.*?(?:^[ \t]*#[ \t]*(?:endif|else)|\Z)|^=begin\b.*?(?:^=end|\Z)",
    re.MULTILINE | re.DOTALL,
)
_MARK = re.compile(r"""/\*|\*/|<!--|-->|<#|#>|--\[\[|\]\]|#\s*(?:if|else|endif)|^=(?:begin|end)|"{3}|'{3}""")
_QUOTES_AFTER_CODE = re.compile(r"""[=(f]\s*(?:"{3}|'{3})""")
_COMMENT = re.compile(r"\s*(?:#|//|/\*|<!--|--\s).*")


def with_uncommented_lines(change: Change) -> Change:
    revived: set[int] = set()
    for run in change.runs:
        is_edited = len(change.changed_in(run)) < len(run.rows)
        if is_edited and any(_may_move_a_mark(change, block) for block in change.blocks(run)):
            revived |= _switched_off(change, run, without="added") - _switched_off(
                change, run, without="removed"
            )
    return change.with_added([index for index in revived if change.rows[index].kind == "context"])


def _may_move_a_mark(change: Change, block: Sequence[int]) -> bool:
    """Whether some changed rows may open or close a block comment around rows that are unchanged."""
    texts = [change.rows[index].text for index in block if _MARK.search(change.rows[index].text)]
    language = language_of(change.path)
    if not (language and language.indented):
        return bool(texts)
    # Most of these edits add or reword a whole docstring, which leaves its quotes in pairs.
    is_unpaired = any("".join(texts).count(quotes) % 2 for quotes in ('"""', "'''"))
    return is_unpaired or any(map(_QUOTES_AFTER_CODE.search, texts))


def _switched_off(change: Change, run: RowRun, *, without: str) -> set[int]:
    """The rows of one version that are inside a block comment."""
    language = language_of(change.path)
    # Python's only block comment is a string, whose two ends look alike, so it takes a parser to find one.
    if language and language.indented:
        sides = sides_of(change, run, language)
        return (sides.old if without == "added" else sides.new).rows_in_long_comments()
    indexes, lines = change.version(run, without=without)
    return {index for first, last in _block_comments("\n".join(lines)) for index in indexes[first : last + 1]}


def _block_comments(text: str) -> Iterator[tuple[int, int]]:
    """The first and last line of each, counted from 0."""
    last = 0
    position = 0
    for match in _SWITCHED_OFF.finditer(text):
        first = last + text.count("\n", position, match.start())
        last = first + match[0].count("\n")
        position = match.end()
        yield first, last


def with_unwaived_lines(change: Change, gate: str, patterns: Mapping[str, Pattern]) -> Change:
    """The change with each line that has lost its waiver as an added line."""
    if not any("jev" in change.rows[index].text.lower() for index in change.changed):
        return change
    revived: set[int] = set()
    old_copies: set[int] = set()
    for run in change.runs:
        still_waived = {(waiver.rule, row) for waiver, row in _waivers(change, run, gate, without="removed")}
        for waiver, old_row in _waivers(change, run, gate, without="added"):
            row = _in_new_version(change, run, old_row)
            if row is None or waiver.rule not in patterns or (waiver.rule, row) in still_waived:
                continue
            revived.update([row, *_start_of_candidate(change, run, row, patterns[waiver.rule])])
            # Beside its old copy, the line would count as an edit of a comment and not of code.
            if row != old_row:
                old_copies.add(old_row)
    change = change.with_added(revived)
    kept = [[change.rows[index] for index in run.rows if index not in old_copies] for run in change.runs]
    return change.with_runs(kept)


def _waivers(change: Change, run: RowRun, gate: str, *, without: str) -> Iterator[tuple[Waiver, int]]:
    """One version's waivers that give a reason, each with the row that it covers."""
    indexes, lines = change.version(run, without=without)
    for waiver in inline_waivers(gate, change.path, dict(enumerate(lines))):
        if waiver.reason and waiver.line is not None:
            yield waiver, indexes[waiver.line]


def _in_new_version(change: Change, run: RowRun, old_row: int) -> int | None:
    """The row that has the same code after the change. None if it was edited, and so is judged anyway."""
    rows = change.rows
    if rows[old_row].kind == "context":
        return old_row
    code = _COMMENT.sub("", rows[old_row].text)
    for index in range(old_row, run.rows.stop):
        if rows[index].kind == "context":
            break
        if rows[index].kind == "added" and code and _COMMENT.sub("", rows[index].text) == code:
            return index
    return None


def _start_of_candidate(change: Change, run: RowRun, row: int, pattern: Pattern) -> list[int]:
    """A waiver can be anywhere inside what it is for, whose first line is the one to ask about."""
    indexes, lines = change.version(run, without="removed")
    source = Source(change.path, lines, language_of(change.path), whole=change.whole)
    matched = [match for written in pattern.pattern for match in matches(written, source)]
    around = [
        construct
        for construct in (*source.constructs(), *matched, *each_line(lines, range(len(lines))))
        if construct.kind in pattern.on and row in indexes[construct.first : construct.last + 1]
    ]
    # The last line of a call is a line too, and it is the call that was waived.
    if "line" in pattern.on:
        return [indexes[construct.line] for construct in around]
    around.sort(key=lambda construct: construct.last - construct.first)
    return [indexes[construct.line] for construct in around[:1]]


def removed_entries(settings: GateSettings[RuleSettings], source: ChangeSet) -> dict[str, list[Entry]]:
    """By path, the gate's entries that the change deletes from the baseline."""
    path = settings.relative(settings.baseline)
    if path not in source.paths:
        return {}
    before = _entries(source.read_base([path]).get(path), settings.baseline)
    after = _entries(source.read([path]).get(path), settings.baseline)
    kept = {entry.fingerprint for entry in after}
    removed = defaultdict(list)
    for entry in before:
        if entry.gate == settings.gate and entry.fingerprint not in kept:
            removed[entry.path].append(entry)
    return removed


def _entries(text: str | None, file: Path) -> list[Entry]:
    """A baseline that is missing or broken waives nothing."""
    try:
        return [] if text is None else parse_baseline(text, file)
    except InputError:
        return []


def with_unchanged_files(source: ChangeSet, paths: Collection[str]) -> ChangeSet:
    """The source with an entry that has no hunks for each of these files that it leaves alone."""
    files = list(source.diff.files)
    for path in source.read(sorted(set(paths) - source.paths)):
        old, new = (json.dumps(f"{side}/{path}", ensure_ascii=False) for side in "ab")
        (stand_in,) = Diff.parse(f"--- {old}\n+++ {new}\n@@ -0,0 +1 @@\n+\n").files
        files.append(replace(stand_in, hunks=()))
    return replace(source, diff=replace(source.diff, files=tuple(files)))


def with_unlisted_lines(change: Change, entries: Sequence[Entry], patterns: Mapping[str, Pattern]) -> Change:
    """The change with each line whose entry has left the baseline as an added line."""
    if not entries:
        return change
    rules = {entry.rule for entry in entries if entry.rule in patterns}
    fingerprints = {entry.fingerprint for entry in entries}
    gate = entries[0].gate
    written = [text for rule in rules for text in patterns[rule].pattern]
    found = survey(change, Wanted(kinds={"line"}, patterns=written))
    numbers = {
        candidate.line.new_number
        for candidate in found.complete.untouched
        for anchor in found.anchors(candidate)
        for rule in rules
        if fingerprint(gate, rule, change.path, anchor) in fingerprints
    }
    return change.with_added({index for index, row in enumerate(change.rows) if row.new_number in numbers})
