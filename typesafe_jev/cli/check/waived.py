"""Readings as the findings that all gates share, and the waivers that apply to them.

A waiver on a candidate also covers a coverage gap in the same part of the file, whatever that candidate
reads. Otherwise a waived line would pass at 0.86, and fail as a gap at 0.84.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from ..gates.findings import Finding, Missed, Report, Waiver, fingerprint
from ..gates.settings import GateSettings
from ..gates.sources import Source
from ..gates.waivers import baseline_waivers, inline_waivers, settle
from .candidates import Candidate, Survey, digest
from .policy import RuleSettings
from .questions import Files, Key
from .readings import PartReading, Reading, WholeReading
from .rulebook import Rulebook
from .rules import Pattern
from .syntax import language_of


def apply_waivers(
    settings: GateSettings[RuleSettings],
    source: Source,
    files: Files,
    rulebook: Rulebook,
    lines: Mapping[Key, Reading],
    parts: Sequence[PartReading],
    unjudged: Sequence[Missed],
) -> tuple[list[Reading], list[WholeReading], Report]:
    """The readings again, each with its waiver if it has one, and the report that the formats print."""
    gate = settings.gate
    candidates = {Key(name, "line", one.line): one for one, names in files.asked.items() for name in names}
    in_baseline = baseline_waivers(settings, settings.entries, source)

    @cache
    def eligible(path: str, name: str) -> list[Candidate]:
        """All that the rule would ask about in the file, were it changed."""
        found, pattern = files.surveys[path], files.patterns[path][name]
        relaxed = pattern.model_copy(update={"only_new": False})
        return [
            one for one in found.candidates + found.untouched if rulebook.applies(name, relaxed, found, one)
        ]

    # Each comment is moved to the line of the candidate that it is for, and is then matched by that line.
    comments: list[Waiver] = []
    aimed_at: dict[tuple[str, Candidate], Waiver] = {}
    for path, found in files.surveys.items():
        for waiver in _written_in(gate, found):
            known = waiver.rule in files.patterns[path]
            targets = _targets(waiver, eligible(path, waiver.rule), found) if known else []
            comments += dict.fromkeys(replace(waiver, line=_line_of(one)) for one in targets) or [waiver]
            if waiver.reason:
                aimed_at |= {(waiver.rule, one): replace(waiver, line=_line_of(one)) for one in targets}

    def waiver_for(key: Key) -> Waiver | None:
        one = candidates[key]
        by_fingerprint = in_baseline.get(fingerprint(gate, key.pattern, one.line.path, one.anchor))
        return aimed_at.get((key.pattern, one), by_fingerprint)

    def waiver_for_gap(part: PartReading) -> Waiver | None:
        name, path = part.reading.pattern, part.reading.paths[0]
        on_lines = filter(None, map(waiver_for, part.lines))
        return next(on_lines, None) or _loose_waiver(name, files.surveys[path], comments)

    findings: dict[Key | tuple[str, str], Finding] = {}
    for key, reading in lines.items():
        if reading.standing == "found":
            findings[key] = _on_a_line(reading, candidates[key], files.patterns[reading.path][key.pattern])
    gaps = defaultdict(list)
    for part in parts:
        if part.reading.gap:
            gaps[part.reading.pattern, part.reading.paths[0]].append(part)
    for (name, path), in_file in gaps.items():
        waivers = [waiver_for_gap(part) for part in in_file]
        highest = max(part.reading.value for part in in_file)
        gap = _gap(name, highest, files.surveys[path], files.patterns[path][name])
        findings[name, path] = replace(gap, waiver=waivers[0] if all(waivers) else None)

    moved_away = {file.old_path for file in source.diff.files if file.status == "renamed"}

    def judged(waiver: Waiver) -> bool:
        """True if what a waiver is for was asked about, or is no longer in its file."""
        if waiver.path not in files.surveys:
            return waiver.path in moved_away
        if waiver.rule not in files.patterns[waiver.path]:
            return waiver.rule not in rulebook.patterns and settings.covers(waiver.path)
        own = [one for one in eligible(waiver.path, waiver.rule) if _is_for(gate, waiver, one)]
        if own:
            return any(waiver.rule in files.asked.get(one, ()) for one in own)
        # A hunk is no lasting thing, so it cannot be told to be gone.
        lasting = language_of(waiver.path) and "hunk" not in files.patterns[waiver.path][waiver.rule].on
        by_line = files.patterns[waiver.path][waiver.rule].on == ("line",)
        return files.surveys[waiver.path].change.whole and bool(lasting or by_line)

    report = settle(
        settings,
        list(findings.values()),
        comments,
        unjudged=unjudged,
        rules=rulebook.patterns,
        judged=judged,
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
    """Those that start on the waiver's line, or else the smallest around it: formatters move comments."""
    if starting := [one for one in candidates if waiver.line in one.new_lines]:
        return starting
    around = [one for one in candidates if waiver.line in _numbers(one.rows, found)]
    return sorted(around, key=lambda one: len(one.rows))[:1]


def _numbers(rows: range, found: Survey) -> range:
    """The lines of the new version that these rows span."""

    def first_of(indexes: Iterable[int]) -> int:
        return next(filter(None, (found.change.rows[index].new_number for index in indexes)), 0)

    return range(first_of(rows), first_of(reversed(rows)) + 1)


def _loose_waiver(name: str, found: Survey, comments: Iterable[Waiver]) -> Waiver | None:
    """A gap has no line of its own, so a comment on any line that the change adds can waive it."""
    own = [one for one in comments if (one.path, one.rule) == (found.change.path, name) and one.reason]
    added = {row.new_number for row in found.change.rows if row.kind == "added"} if own else set()
    return next((one for one in own if one.added or one.line in added), None)


def _is_for(gate: str, waiver: Waiver, candidate: Candidate) -> bool:
    if waiver.source == "line":
        return waiver.line == _line_of(candidate)
    return waiver.fingerprint == fingerprint(gate, waiver.rule, waiver.path, candidate.anchor)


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


def _gap(name: str, value: float, found: Survey, pattern: Pattern) -> Finding:
    """A gap has no line to go by, so it is known by all that changed in its file."""
    return Finding(
        rule=pattern.described(name),
        level="error" if pattern.blocking else "warning",
        message=f"{pattern.meaning} Jev reads {value:.2f} for this file's change, but finds it on no line.",
        path=found.change.path,
        anchor=f"coverage gap in change {digest(found.change.rows)}",
    )


def _written_in(gate: str, found: Survey) -> Iterator[Waiver]:
    """Only a real comment is a waiver, so the rest of each line is blanked out."""
    if not found.waiver_comments:
        return
    rows = found.change.rows
    lines = {row.new_number: "" for row in rows if row.new_number}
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
