"""Lines that a change brings under a rule without editing them. They are then judged as added lines.

That happens in three ways, and each has its own function:

- The change removes a block comment from around the lines (`with_uncommented_lines`).
- It removes a waiver comment that covered them (`with_unwaived_lines`).
- It removes their entry from the baseline (`with_unlisted_lines`).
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
from .candidates import Wanted, survey_file
from .changes import Change, Segment
from .policy import RuleSettings
from .rules import GateRule
from .syntax import language_of
from .syntax.search import matches
from .syntax.source import ParsedSource
from .versions import each_line, versions_of

# A block comment that opens at the start of a line, in several languages. C's `#if 0` counts as one. A match
# may also end with the text, because a hunk can end before the comment does.
_BLOCK_COMMENT = re.compile(
    r"^[ \t]*\{?/\*.*?(?:\*/|\Z)|^[ \t]*<!--.*?(?:-->|\Z)|^[ \t]*<#.*?(?:#>|\Z)|^[ \t]*--\[\[.*?(?:\]\]|\Z)"
    r"|^[ \t]*#[ \t]*if (?:0|false)\b.*?(?:^[ \t]*#[ \t]*(?:endif|else)|\Z)|^=begin\b.*?(?:^=end|\Z)",
    re.MULTILINE | re.DOTALL,
)
_COMMENT_MARK = re.compile(
    r"""/\*|\*/|<!--|-->|<#|#>|--\[\[|\]\]|#\s*(?:if|else|endif)|^=(?:begin|end)|"{3}|'{3}"""
)
_QUOTES_AFTER_CODE = re.compile(r"""[=(f]\s*(?:"{3}|'{3})""")
_COMMENT = re.compile(r"\s*(?:#|//|/\*|<!--|--\s).*")


def with_uncommented_lines(change: Change) -> Change:
    """The change with each line that is no longer inside a block comment as an added line."""
    revived: set[int] = set()
    for segment in change.segments:
        has_unchanged_rows = len(change.changed_in(segment)) < len(segment.rows)
        blocks = change.changed_blocks(segment)
        if has_unchanged_rows and any(_may_open_or_close_a_comment(change, block) for block in blocks):
            before = _rows_in_block_comments(change, segment, without="added")
            after = _rows_in_block_comments(change, segment, without="removed")
            revived |= before - after
    return change.with_added([index for index in revived if change.rows[index].kind == "context"])


def _may_open_or_close_a_comment(change: Change, block: Sequence[int]) -> bool:
    """Whether some changed rows may open or close a block comment around rows that are unchanged."""
    texts = [change.rows[index].text for index in block if _COMMENT_MARK.search(change.rows[index].text)]
    language = language_of(change.path)
    if not (language and language.indented):
        return bool(texts)
    # Most of these edits add or reword a whole docstring, which leaves its quotes in pairs.
    is_unpaired = any("".join(texts).count(quotes) % 2 for quotes in ('"""', "'''"))
    return is_unpaired or any(map(_QUOTES_AFTER_CODE.search, texts))


def _rows_in_block_comments(change: Change, segment: Segment, *, without: str) -> set[int]:
    """The rows of one version that are inside a block comment. `without` is as for `Change.version`."""
    language = language_of(change.path)
    # Python's only block comment is a string, whose two ends look alike, so it takes a parser to find one.
    if language and language.indented:
        versions = versions_of(change, segment, language)
        version = versions.old if without == "added" else versions.new
        return version.rows_in_long_comments()
    row_of_line, lines = change.version(segment, without=without)
    rows: set[int] = set()
    for first, last in _block_comments("\n".join(lines)):
        rows.update(row_of_line[first : last + 1])
    return rows


def _block_comments(text: str) -> Iterator[tuple[int, int]]:
    """The first and the last line of each block comment, counted from 0."""
    last = 0
    position = 0
    for match in _BLOCK_COMMENT.finditer(text):
        first = last + text.count("\n", position, match.start())
        last = first + match[0].count("\n")
        position = match.end()
        yield first, last


def with_unwaived_lines(change: Change, gate: str, rules: Mapping[str, GateRule]) -> Change:
    """The change with each line that has lost its waiver as an added line."""
    if not any("jev" in change.rows[index].text.lower() for index in change.changed):
        return change
    revived: set[int] = set()
    old_copies: set[int] = set()
    for segment in change.segments:
        still_waived = {
            (waiver.rule, row) for waiver, row in _waivers(change, segment, gate, without="removed")
        }
        for waiver, old_row in _waivers(change, segment, gate, without="added"):
            row = _in_new_version(change, segment, old_row)
            if row is None or waiver.rule not in rules or (waiver.rule, row) in still_waived:
                continue
            revived.update([row, *_start_of_candidate(change, segment, row, rules[waiver.rule])])
            # If the waiver was at the end of its line, the diff removes that line and adds it again. The
            # removed row is dropped, or else the pair would count as an edit of a comment and not of code.
            if row != old_row:
                old_copies.add(old_row)
    change = change.with_added(revived)
    kept = []
    for segment in change.segments:
        kept.append([change.rows[index] for index in segment.rows if index not in old_copies])
    return change.with_segments(kept)


def _waivers(change: Change, segment: Segment, gate: str, *, without: str) -> Iterator[tuple[Waiver, int]]:
    """One version's waivers that give a reason, each with the row that it covers."""
    indexes, lines = change.version(segment, without=without)
    for waiver in inline_waivers(gate, change.path, dict(enumerate(lines))):
        if waiver.reason and waiver.line is not None:
            yield waiver, indexes[waiver.line]


def _in_new_version(change: Change, segment: Segment, old_row: int) -> int | None:
    """The row that has the same code after the change. None if it was edited, and so is judged anyway."""
    rows = change.rows
    if rows[old_row].kind == "context":
        return old_row
    code = _COMMENT.sub("", rows[old_row].text)
    for index in range(old_row, segment.rows.stop):
        if rows[index].kind == "context":
            break
        if rows[index].kind == "added" and code and _COMMENT.sub("", rows[index].text) == code:
            return index
    return None


def _start_of_candidate(change: Change, segment: Segment, row: int, rule: GateRule) -> list[int]:
    """The first row of the construct that a waiver on this row was for. The waiver may be anywhere in it."""
    row_of_line, lines = change.version(segment, without="removed")
    source = ParsedSource(change.path, lines, language_of(change.path), whole=change.whole)
    constructs = [*source.constructs()]
    for pattern in rule.pattern:
        constructs += matches(pattern, source)
    constructs += each_line(lines, range(len(lines)))

    around = []
    for construct in constructs:
        if construct.kind in rule.on and row in row_of_line[construct.first : construct.last + 1]:
            around.append(construct)
    # A waiver at the end of a wrapped call is on a line of the call, but it is for the call's first line. So
    # a rule about lines gets every construct around the row, and any other rule gets the smallest.
    if "line" not in rule.on:
        around.sort(key=lambda construct: construct.last - construct.first)
        around = around[:1]
    return [row_of_line[construct.line] for construct in around]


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
    """The change with an empty entry for each of these files that exists, and that it does not touch."""
    files = list(source.diff.files)
    for path in source.read(sorted(set(paths) - source.paths)):
        # Only the parser can make an entry, so it is given a tiny diff whose hunk is then dropped. JSON
        # quotes a path as git does.
        old_name = json.dumps(f"a/{path}", ensure_ascii=False)
        new_name = json.dumps(f"b/{path}", ensure_ascii=False)
        (entry,) = Diff.parse(f"--- {old_name}\n+++ {new_name}\n@@ -0,0 +1 @@\n+\n").files
        files.append(replace(entry, hunks=()))
    return replace(source, diff=replace(source.diff, files=tuple(files)))


def with_unlisted_lines(change: Change, entries: Sequence[Entry], rules: Mapping[str, GateRule]) -> Change:
    """The change with each line whose entry has left the baseline as an added line."""
    if not entries:
        return change
    names = {entry.rule for entry in entries if entry.rule in rules}
    fingerprints = {entry.fingerprint for entry in entries}
    gate = entries[0].gate
    patterns: list[str] = []
    for name in names:
        patterns += rules[name].pattern
    survey = survey_file(change, Wanted(kinds={"line"}, patterns=patterns))

    numbers = set()
    for candidate in survey.complete.untouched:
        for anchor in survey.anchors(candidate):
            if any(fingerprint(gate, name, change.path, anchor) in fingerprints for name in names):
                numbers.add(candidate.line.new_number)
    return change.with_added({index for index, row in enumerate(change.rows) if row.new_number in numbers})
