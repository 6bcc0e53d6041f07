"""The outcome of a check: its readings grouped by file and rule, and its verdicts.

A `Review` is printed as the JSON report, so the fields here are that report's keys. In them, "pattern" means
a rule.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from ...answers import Usage
from ...split.protocol import Skipped
from ..findings import Missed
from . import policy
from .policy import LineThresholds, Verdict
from .questions import SurveyedFiles
from .readings import Reading, WholeReading
from .rulebook import Rulebook
from .rules import GateRule

Status: TypeAlias = Literal["found", "coverage gap", "waived", "close call"]


@dataclass(frozen=True)
class Summary:
    """One rule's highest readings in one file: for the whole diff, and for a single line."""

    whole: float | None
    """None if that question was not asked, or went unanswered."""
    strongest: float | None
    """None if there was no candidate line."""


@dataclass(frozen=True)
class Group(Summary):
    """A rule that has something to report in one file: a finding, a gap, a waiver or a close call."""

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
    """By path and name, the rules that were asked and have nothing to report."""
    readings: list[Reading]
    whole: list[WholeReading]
    not_asked: Mapping[str, str]
    """By name, the reason for each rule that was not asked."""
    unjudged: Sequence[Skipped]
    skipped: Sequence[Skipped]
    read_from_hunks: Sequence[str]
    thresholds: LineThresholds
    usage: Usage


def grouped(
    files: SurveyedFiles, readings: Iterable[Reading], whole: Iterable[WholeReading], rulebook: Rulebook
) -> tuple[list[Group], dict[str, dict[str, Summary]]]:
    """The groups to report, worst first within each file, and a `Summary` of every other rule."""
    on_lines = defaultdict(list)
    for line in readings:
        on_lines[line.path, line.pattern].append(line)
    in_parts = defaultdict(list)
    for part in whole:
        in_parts[part.paths[0], part.pattern].append(part)

    groups: list[Group] = []
    others: dict[str, dict[str, Summary]] = {}
    for path, rules in files.rules.items():
        file_groups = []
        others[path] = {}
        for name, rule in rules.items():
            lines = on_lines[path, name]
            parts = in_parts[path, name]
            if not lines and not parts:
                continue
            summary = Summary(
                whole=max((part.value for part in parts), default=None),
                strongest=max((line.value for line in lines), default=None),
            )
            if status := _status(lines, parts):
                thresholds = rulebook.thresholds(path, rule)
                file_groups.append(_group(path, name, rule, status, summary, lines, parts, thresholds))
            else:
                others[path][name] = summary
        groups += sorted(file_groups, key=_worst_first)
    return groups, others


def _worst_first(group: Group) -> tuple[bool, bool]:
    is_harmless = group.status in ("waived", "close call")
    return is_harmless, not group.blocking


def _status(lines: Sequence[Reading], parts: Sequence[WholeReading]) -> Status | None:
    if any(line.standing == "found" and not line.waiver for line in lines):
        return "found"
    if any(part.gap and not part.waiver for part in parts):
        return "coverage gap"
    if any(line.waiver for line in lines) or any(part.waiver for part in parts):
        return "waived"
    if any(line.standing != "clear" for line in lines):
        return "close call"
    return None


def _group(
    path: str,
    name: str,
    rule: GateRule,
    status: Status,
    summary: Summary,
    lines: Sequence[Reading],
    parts: Sequence[WholeReading],
    thresholds: LineThresholds,
) -> Group:
    lines_to_show = [line for line in lines if line.standing != "clear"]
    return Group(
        whole=summary.whole,
        strongest=summary.strongest,
        path=path,
        pattern=name,
        title=rule.title,
        meaning=rule.meaning,
        fix=rule.fix,
        blocking=rule.blocking,
        status=status,
        gap=any(part.gap and not part.waiver for part in parts),
        threshold=thresholds.coverage_gap if status == "coverage gap" else thresholds.found,
        lines=sorted(lines_to_show, key=lambda reading: reading.line or 0),
    )


def file_verdicts(
    paths: Iterable[str], groups: Iterable[Group], unjudged: Iterable[Missed]
) -> dict[str, Verdict]:
    verdicts = dict.fromkeys(paths, Verdict.READY)
    for group in groups:
        if group.status in ("found", "coverage gap"):
            verdict = policy.verdict_of(blocking=group.blocking, gap=group.gap)
            verdicts[group.path] = policy.worst([verdicts[group.path], verdict])
    return verdicts | {missed.path: Verdict.HUMAN for missed in unjudged}
