"""Turning readings into `Finding`s, and matching them with waivers.

A waiver on a candidate also covers a coverage gap in the same part of the file, whatever the candidate's
reading is. Otherwise a waived line would pass at 0.86, and fail as a gap at 0.84.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from ..findings import Finding, Missed, Report, Waiver, fingerprint
from ..settings import GateSettings
from ..sources import ChangeSet
from ..waivers import baseline_waivers, inline_waivers, is_directive, settle, without_waiver
from .candidates import Candidate, Survey, digest
from .changes import Change
from .policy import RuleSettings
from .questions import Files, Key
from .readings import PartReading, Reading, WholeReading
from .rulebook import Rulebook
from .rules import Pattern
from .stored_anchors import StoredAnchors
from .syntax import language_of


class _Waivers:
    """The waivers that bear on one change. A comment is moved to the line of the candidate that it is for."""

    def __init__(
        self,
        settings: GateSettings[RuleSettings],
        source: ChangeSet,
        files: Files,
        rulebook: Rulebook,
        stored_anchors: StoredAnchors,
    ) -> None:
        self._stored_anchors = stored_anchors
        self._settings, self._files, self._rulebook = settings, files, rulebook
        self._in_baseline = baseline_waivers(settings, settings.entries, source)
        self._rules_in_baseline = {(waiver.path, waiver.rule) for waiver in self._in_baseline.values()}
        self._moved_away = {file.old_path for file in source.diff.files if file.status == "renamed"}
        self._is_gone = source.is_gone
        self._eligible = cache(self._find_eligible)
        self._by_place = cache(self._index_by_place)
        self._aimed_at: dict[tuple[str, Candidate], Waiver] = {}
        self.comments: list[Waiver] = []
        for found in files.surveys.values():
            for waiver in _written_in(settings.gate, found):
                if not rulebook.leaves_to_others(waiver.path, waiver.rule):
                    self._aim(replace(waiver, added=waiver.added and not source.is_existing_code), found)

    def _aim(self, waiver: Waiver, found: Survey) -> None:
        targets = _targets(waiver, self._eligible(waiver.path, waiver.rule), found)
        moved = {one: replace(waiver, line=_line_of(one)) for one in targets}
        self.comments += dict.fromkeys(moved.values()) or [waiver]
        if waiver.reason:
            self._aimed_at |= {(waiver.rule, one): aimed for one, aimed in moved.items()}

    def _find_eligible(self, path: str, name: str) -> list[Candidate]:
        """The file's candidates, changed or not, that a waiver for this rule could cover."""
        found, pattern = self._files.surveys[path], self._files.patterns[path].get(name)
        if pattern is None:
            return []
        # A rule about the whole file can be true of a candidate that is not worth a question of its own.
        kinds = pattern.on if pattern.whole else ()
        everything = found.candidates + found.complete.untouched
        return [
            one
            for one in everything
            if one.kind in kinds or self._rulebook.applies(name, pattern, found.complete, one)
        ]

    def _index_by_place(self, path: str, name: str) -> dict[str | int | None, list[Candidate]]:
        """The eligible candidates by line number, for comments, and by fingerprint, for the baseline."""
        index: dict[str | int | None, list[Candidate]] = defaultdict(list)
        for one in self._eligible(path, name):
            index[_line_of(one)].append(one)
            index[self._fingerprint(name, one)].append(one)
        return index

    def _fingerprint(self, name: str, one: Candidate) -> str:
        return fingerprint(self._settings.gate, name, one.line.path, self.anchor(name, one))

    def anchor(self, name: str, candidate: Candidate) -> str:
        """The anchor by which the baseline knows a candidate, or else its usual one."""
        path = candidate.line.path
        anchors = self._files.surveys[path].anchors(candidate)
        if (path, name) not in self._rules_in_baseline:
            return anchors[0]

        def is_listed(anchor: str) -> bool:
            return fingerprint(self._settings.gate, name, path, anchor) in self._in_baseline

        listed = next(filter(is_listed, anchors), None)
        return listed or self._stored_anchors.listed_anchor(candidate, is_listed) or anchors[0]

    def on(self, name: str, one: Candidate) -> Waiver | None:
        return self._aimed_at.get((name, one)) or self._in_baseline.get(self._fingerprint(name, one))

    def on_gap(self, part: PartReading) -> Waiver | None:
        """The waiver that covers a part's coverage gap: one on any changed candidate or added line in it."""
        name, path = part.reading.pattern, part.reading.paths[0]
        on_candidates = (self.on(name, one) for one in self._files.candidates(part.part))
        own = [one for one in self.comments if (one.path, one.rule) == (path, name) and one.reason]
        added = {line.new_number for line in part.part.lines if line.kind == "added"}
        on_added_lines = (one for one in own if one.line in added)
        return next(filter(None, chain(on_candidates, on_added_lines)), None)

    def was_judged(self, waiver: Waiver) -> bool:
        """True if what a waiver is for was asked about, or is no longer in its file."""
        path, name = waiver.path, waiver.rule
        if path not in self._files.surveys:
            return path in self._moved_away or self._is_gone(path)
        pattern = self._files.patterns[path].get(name)
        if pattern is None:
            is_known = name in self._rulebook.patterns or self._rulebook.leaves_to_others(path, name)
            return not is_known and self._settings.covers(path)
        if own := self._by_place(path, name).get(waiver.fingerprint or waiver.line):
            return any(name in self._files.asked.get(one, ()) for one in own)
        # An unchanged hunk is not listed, so it cannot be told from one that is gone.
        by_hunk = "hunk" in pattern.on or not (language_of(path) or "line" in pattern.on)
        return self._files.surveys[path].change.whole and not by_hunk


def apply_waivers(
    settings: GateSettings[RuleSettings],
    source: ChangeSet,
    files: Files,
    rulebook: Rulebook,
    stored_anchors: StoredAnchors,
    lines: Mapping[Key, Reading],
    parts: Sequence[PartReading],
    unjudged: Sequence[Missed],
) -> tuple[list[Reading], list[WholeReading], Report]:
    """The readings again, each with its waiver if it has one, and the report that the formats print."""
    waivers = _Waivers(settings, source, files, rulebook, stored_anchors)
    candidates = {Key(name, "line", one.line): one for one, names in files.asked.items() for name in names}
    findings: dict[Key | tuple[str, str], Finding] = {}
    for key, reading in lines.items():
        if reading.standing == "found":
            candidate = replace(candidates[key], anchor=waivers.anchor(key.pattern, candidates[key]))
            findings[key] = _on_a_line(reading, candidate, files.patterns[reading.path][key.pattern])
    gaps = defaultdict(list)
    for part in parts:
        if part.reading.gap:
            gaps[part.reading.pattern, part.reading.paths[0]].append(part)
    for (name, path), in_file in gaps.items():
        highest = max(part.reading.value for part in in_file)
        gap = _gap(name, highest, stored_anchors.change_for_a_gap(path), files.patterns[path][name])
        covering = [waivers.on_gap(part) for part in in_file]
        findings[name, path] = replace(gap, waiver=covering[0] if all(covering) else None)

    report = settle(
        settings,
        list(findings.values()),
        waivers.comments,
        unjudged=unjudged,
        rules=rulebook.patterns,
        judged=waivers.was_judged,
        change=source,
    )
    waiver_of = dict(zip(findings, (one.waiver for one in report.findings), strict=True))
    whole = [part.reading for part in parts]
    return (
        [replace(one, waiver=waiver_of.get(key)) for key, one in lines.items()],
        [replace(one, waiver=waiver_of[one.pattern, one.paths[0]]) if one.gap else one for one in whole],
        report,
    )


def _targets(waiver: Waiver, candidates: Sequence[Candidate], found: Survey) -> list[Candidate]:
    """The candidates that a waiver covers: those that start on its line, or else the smallest around it.

    The second case is there because formatters move comments.
    """
    starting = [one for one in candidates if waiver.line in one.new_lines]
    # A directive between a waiver and its line can be a candidate itself, as `// @ts-ignore` is.
    starting += [one for one in candidates if _is_directive_for(one, waiver.line, found)]
    if starting:
        return starting
    around = [one for one in candidates if waiver.line in _numbers(one.rows, found)]
    return sorted(around, key=lambda one: len(one.rows))[:1]


def _is_directive_for(candidate: Candidate, line: int | None, found: Survey) -> bool:
    """True if the candidate is a directive, and the next line that is not one has this number."""
    rows = found.change.rows
    if candidate.line.kind == "removed" or not is_directive(candidate.line.text):
        return False
    for index in range(candidate.rows.stop, len(rows)):
        if rows[index].new_number and not is_directive(rows[index].text):
            return rows[index].new_number == line
    return False


def _masked(text: str) -> str:
    """A line that is not a waiver. Only a directive is kept, since a waiver reaches past one."""
    return without_waiver(text) if is_directive(text) else ""


def _numbers(rows: range, found: Survey) -> range:
    """The lines of the new version that these rows span."""

    def first_of(indexes: Iterable[int]) -> int:
        return next(filter(None, (found.change.rows[index].new_number for index in indexes)), 0)

    return range(first_of(rows), first_of(reversed(rows)) + 1)


def _line_of(candidate: Candidate) -> int | None:
    """Where its finding is shown. For what was removed, that is the first line now in its place."""
    if candidate.line.kind == "removed":
        return next(iter(candidate.new_lines), None)
    return candidate.line.new_number


def _on_a_line(reading: Reading, candidate: Candidate, pattern: Pattern) -> Finding:
    code = f"the removed line {reading.line}" if reading.removed else "this line"
    return Finding(
        rule=pattern.described(reading.pattern),
        level="error" if pattern.blocking else "warning",
        message=f"{pattern.meaning} Jev reads {reading.value:.2f} for {code}: {reading.code}",
        path=reading.path,
        line=_line_of(candidate),
        anchor=candidate.anchor,
    )


def _gap(name: str, value: float, change: Change, pattern: Pattern) -> Finding:
    """A coverage gap has no line, so its anchor is a digest of everything that changed in its file."""
    return Finding(
        rule=pattern.described(name),
        level="error" if pattern.blocking else "warning",
        message=f"{pattern.meaning} Jev reads {value:.2f} for this file's change, but finds it on no line.",
        path=change.path,
        anchor=f"coverage gap in change {digest(change.rows)}",
    )


def _written_in(gate: str, found: Survey) -> Iterator[Waiver]:
    """The waivers in a file's comments. Code is masked first, so that text in a string cannot be a waiver."""
    if not found.waiver_comments:
        return
    rows = found.change.rows
    lines = {row.new_number: _masked(row.text) for row in rows if row.new_number}
    added = set()
    # A waiver on a line that was only edited or moved is not a new one.
    removed = "\n".join(row.text for row in rows if row.kind == "removed")
    for index, comment in found.waiver_comments.items():
        if number := rows[index].new_number:
            alone = rows[index].text.strip().strip("{}") == comment.strip()
            lines[number] = comment if alone else f"code {comment}"
            if rows[index].kind == "added" and comment not in removed:
                added.add(number)
    yield from inline_waivers(gate, found.change.path, lines, added)
