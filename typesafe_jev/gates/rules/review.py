"""The outcome of a run: readings grouped by file and pattern, and the verdicts. It is the JSON report."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...answers import Usage
from ...split.protocol import Skipped
from ..findings import Missed
from . import policy
from .policy import LineThresholds, Verdict
from .questions import Files
from .readings import Reading, WholeReading
from .rulebook import Rulebook
from .rules import Pattern

Status: TypeAlias = Literal["found", "coverage gap", "waived", "close call"]


@dataclass(frozen=True)
class Summary:
    """One pattern's highest readings in one file: for the whole diff, and for a single line."""

    whole: float | None
    """None if that question was not asked, or went unanswered."""
    strongest: float | None
    """None if there was no candidate line."""


@dataclass(frozen=True)
class Group(Summary):
    """A pattern that a file's report has something to say about."""

    path: str
    pattern: str
    title: str
    meaning: str
    fix: str
    blocking: bool
    status: Status
    gap: bool
    """True if any part has a coverage gap. In a large file, the status may still be "found"."""
    threshold: float
    lines: list[Reading]


@dataclass(frozen=True, kw_only=True)
class Review:
    verdict: Verdict
    files: dict[str, Verdict]
    findings: list[Group]
    other_patterns: dict[str, dict[str, Summary]]
    readings: list[Reading]
    whole: list[WholeReading]
    not_asked: Mapping[str, str]
    """The reason for each pattern that was not asked."""
    unjudged: Sequence[Skipped]
    skipped: Sequence[Skipped]
    read_from_hunks: Sequence[str]
    thresholds: LineThresholds
    usage: Usage


def grouped(
    files: Files, readings: Iterable[Reading], whole: Iterable[WholeReading], rulebook: Rulebook
) -> tuple[list[Group], dict[str, dict[str, Summary]]]:
    """The groups to report, worst first within each file, and a `Summary` of every other pattern."""
    on_lines, in_parts = defaultdict(list), defaultdict(list)
    for line in readings:
        on_lines[line.path, line.pattern].append(line)
    for part in whole:
        in_parts[part.paths[0], part.pattern].append(part)

    groups: list[Group] = []
    others: dict[str, dict[str, Summary]] = {}
    for path, patterns in files.patterns.items():
        own, others[path] = [], {}
        for name, pattern in patterns.items():
            lines, parts = on_lines[path, name], in_parts[path, name]
            summary = Summary(
                whole=max((one.value for one in parts), default=None),
                strongest=max((one.value for one in lines), default=None),
            )
            if status := _status(lines, parts):
                limits = rulebook.thresholds(path, pattern)
                own.append(_group(path, name, pattern, status, summary, lines, parts, limits))
            elif lines or parts:
                others[path][name] = summary
        groups += sorted(own, key=lambda one: (one.status in ("waived", "close call"), not one.blocking))
    return groups, others


def _status(lines: Sequence[Reading], parts: Sequence[WholeReading]) -> Status | None:
    if any(one.standing == "found" and not one.waiver for one in lines):
        return "found"
    if any(one.gap and not one.waiver for one in parts):
        return "coverage gap"
    if any(one.waiver for one in lines) or any(one.waiver for one in parts):
        return "waived"
    return "close call" if any(one.standing != "clear" for one in lines) else None


def _group(
    path: str,
    name: str,
    pattern: Pattern,
    status: Status,
    summary: Summary,
    lines: Sequence[Reading],
    parts: Sequence[WholeReading],
    limits: LineThresholds,
) -> Group:
    return Group(
        whole=summary.whole,
        strongest=summary.strongest,
        path=path,
        pattern=name,
        title=pattern.title,
        meaning=pattern.meaning,
        fix=pattern.fix,
        blocking=pattern.blocking,
        status=status,
        gap=any(one.gap and not one.waiver for one in parts),
        threshold=limits.coverage_gap if status == "coverage gap" else limits.found,
        lines=sorted((one for one in lines if one.standing != "clear"), key=lambda one: one.line or 0),
    )


def file_verdicts(
    paths: Iterable[str], groups: Iterable[Group], unjudged: Iterable[Missed]
) -> dict[str, Verdict]:
    verdicts = dict.fromkeys(paths, Verdict.READY)
    for one in groups:
        if one.status in ("found", "coverage gap"):
            verdict = policy.verdict_of(blocking=one.blocking, gap=one.gap)
            verdicts[one.path] = policy.worst([verdicts[one.path], verdict])
    return verdicts | {missed.path: Verdict.HUMAN for missed in unjudged}
