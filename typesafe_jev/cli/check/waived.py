"""slopcheck's readings as the findings that all gates share, and which of its waivers a run can judge."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ...split.diff import Diff
from ...split.protocol import Skipped
from ..gates.findings import Finding, Report, Waiver, fingerprint
from ..gates.settings import Settings
from ..gates.waivers import inline_waivers
from ..gates.waiving import settle
from ..slopcheck.patterns import PATTERNS, RULES
from .candidates import Candidate, Survey
from .policy import Table
from .questions import Key
from .readings import Reading, WholeReading

GATE = "slopcheck"


def apply_waivers(
    settings: Settings[Table],
    diff: Diff,
    surveys: Mapping[str, Survey],
    asked: Collection[str],
    lines: Mapping[Key, Reading],
    whole: Sequence[WholeReading],
    unjudged: Sequence[Skipped],
) -> tuple[list[Reading], list[WholeReading], Report]:
    """The readings again, each with its waiver if it has one, and the report that the formats print."""
    candidates = {
        key: one
        for survey in surveys.values()
        for one in survey.candidates
        for name in _patterns_of(one)
        if (key := Key(name, "line", one.line)) in lines and lines[key].standing == "found"
    }
    gaps = {(one.pattern, one.paths[0]): one for one in sorted(whole, key=lambda one: one.value) if one.gap}
    on_lines = [_on_a_line(lines[key], one) for key, one in candidates.items()]
    in_files = [_gap(one, surveys[path]) for (_, path), one in gaps.items()]

    targets = defaultdict(list)
    for finding, one in zip(on_lines, candidates.values(), strict=True):
        targets[finding.path, finding.rule.id].append((one.new_lines, finding.line))
    waivers = [
        replace(waiver, line=line)
        for survey in surveys.values()
        for waiver in _written_in(survey)
        for line in [at for span, at in targets[waiver.path, waiver.rule] if waiver.line in span]
        or [waiver.line]
    ]
    moved_away = {file.old_path for file in diff.files if file.status == "renamed"}

    def judged(waiver: Waiver) -> bool:
        if waiver.path not in surveys:
            return waiver.path in moved_away
        return waiver.rule in asked and _was_judged(waiver, surveys[waiver.path])

    report = settle(
        settings, on_lines + in_files, waivers, unjudged=unjudged, rules=RULES, judged=judged, change=diff
    )
    waiver_of = dict(zip([*candidates, *gaps], (one.waiver for one in report.findings), strict=True))
    return (
        [replace(one, waiver=waiver_of.get(key)) for key, one in lines.items()],
        [replace(one, waiver=waiver_of[one.pattern, one.paths[0]]) if one.gap else one for one in whole],
        report,
    )


def _patterns_of(candidate: Candidate) -> Iterator[str]:
    return (name for name, pattern in PATTERNS.items() if candidate.kind in pattern.kinds)


def _on_a_line(reading: Reading, candidate: Candidate) -> Finding:
    pattern = PATTERNS[reading.pattern]
    code = f"the removed line {reading.line}" if reading.removed else "this line"
    return Finding(
        rule=RULES[reading.pattern],
        level="error" if pattern.blocking else "warning",
        message=f"{pattern.meaning} Jev reads {reading.value:.2f} for {code}: {reading.code}",
        path=reading.path,
        line=next(iter(candidate.new_lines), None) if reading.removed else reading.line,
        anchor=candidate.anchor,
    )


def _gap(reading: WholeReading, survey: Survey) -> Finding:
    """A gap has no line to go by, so it is known by all that changed in its file."""
    pattern = PATTERNS[reading.pattern]
    changed = "".join(
        row.kind + "".join(row.text.split()) for row in survey.change.rows if row.kind != "context"
    )
    return Finding(
        rule=RULES[reading.pattern],
        level="error" if pattern.blocking else "warning",
        message=f"{pattern.meaning} Jev reads {reading.value:.2f} for this file's change, but on no line.",
        path=survey.change.path,
        anchor=f"coverage gap in change {hashlib.sha256(changed.encode(errors='replace')).hexdigest()[:12]}",
    )


def _written_in(survey: Survey) -> list[Waiver]:
    """Only a real comment is a waiver, so the rest of each line is blanked out."""
    rows = survey.change.rows
    lines = {row.new_number: "" for row in rows if row.new_number} if survey.waiver_comments else {}
    added = set()
    # A waiver on a line that was only edited or moved is not a new one.
    removed = "\n".join(row.text for row in rows if row.kind == "removed") if lines else ""
    for index, comment in survey.waiver_comments.items():
        number, alone = rows[index].new_number or 0, rows[index].text.strip().strip("{}") == comment.strip()
        lines[number] = comment if alone else f"code {comment}"
        if rows[index].kind == "added" and comment not in removed:
            added.add(number)
    return inline_waivers(GATE, survey.change.path, lines, added)


def _was_judged(waiver: Waiver, survey: Survey) -> bool:
    """True if what a waiver is for was asked about, or is no longer in its file."""
    kinds = PATTERNS[waiver.rule].kinds

    def is_among(candidates: Sequence[Candidate]) -> bool:
        return any(
            waiver.line in one.new_lines
            if waiver.source == "line"
            else waiver.fingerprint == fingerprint(GATE, waiver.rule, waiver.path, one.anchor)
            for one in candidates
            if one.kind in kinds
        )

    return is_among(survey.candidates) or (survey.change.whole and not is_among(survey.untouched))
