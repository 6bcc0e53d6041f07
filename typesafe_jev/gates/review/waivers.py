"""Turning flags into `Finding`s, and matching them with waivers.

A flag is about a unit, and not about a line of its code. So its finding points at the units file, either at
the behaviour's line or at the unit's name.

A flag can be waived by a comment or by the baseline, as in every gate, and `settle` handles those. It can
also be waived by an `accept` entry of its unit, which is handled here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ...split.text import Text
from ..findings import Finding, Missed, Report, ReportedRule, Waiver
from ..settings import GateSettings
from ..sources import ChangeSet, added_lines
from ..waivers import inline_waivers, settle
from .config import Config, ReviewSettings
from .places import find_places
from .policy import CONTRADICTION, THOROUGHNESS, WEAKEST_AREA, Check
from .review import UnitReview

_COVERAGE = ReportedRule(
    "coverage",
    "Behaviour not covered",
    "No test would fail if this behaviour broke.",
    "Add a test that asserts on it, or list the file that has one.",
)
_FIXED_RULES = {
    CONTRADICTION: ReportedRule(
        CONTRADICTION,
        "Contradicts the spec",
        "The implementation does something that the spec rules out.",
        "Correct the code or the spec.",
    ),
    THOROUGHNESS: ReportedRule(
        THOROUGHNESS,
        "Tests not thorough",
        "The tests leave out much of what the spec describes.",
        "Test the failures and the boundaries.",
    ),
    WEAKEST_AREA: ReportedRule(
        WEAKEST_AREA,
        "Weak area",
        "The tests clearly leave one area of the spec unchecked.",
        "Add tests for that area.",
    ),
}


def waive(
    settings: GateSettings[ReviewSettings],
    file: Path,
    config: Config,
    reviews: Mapping[int, UnitReview],
    unjudged: Sequence[Missed],
    change: ChangeSet | None,
) -> tuple[list[UnitReview], Report]:
    """Apply the waivers. Return the reviews with each waived flag marked as accepted, and the report.

    Args:
        settings: The gate's settings, which hold the baseline.
        file: The units file.
        config: The content of that file.
        reviews: Each judged unit's review, by the unit's position in the file.
        unjudged: Why each of the other units has no review.
        change: The change under review, to find the waivers that it adds.
    """
    text = Text.read(file)
    path = settings.relative(file)
    places = find_places(text.text, config)
    added = added_lines(change)[path]
    findings: dict[tuple[int, str], Finding] = {}
    stale = []
    for position, unit in reviews.items():
        for check in unit.checks:
            finding = _finding(unit, check, path, places[position].of(check.name))
            if check.note:
                is_new = places[position].acceptances.get(check.name) in added
                finding = replace(finding, waiver=_acceptance(finding, check.note, added=is_new))
            if check.fired:
                findings[position, check.name] = finding
            elif finding.waiver:
                stale.append(finding.waiver)

    report = settle(
        settings,
        list(findings.values()),
        inline_waivers(settings.gate, path, text.lines, added),
        unjudged=unjudged,
        rules=(_COVERAGE.id, *_FIXED_RULES),
        judged=lambda waiver: waiver.path == path,  # The baseline may serve other units files too.
        change=change,
    )
    waivers = {key: finding.waiver for key, finding in zip(findings, report.findings, strict=True)}
    settled = []
    for position, unit in reviews.items():
        checks = [_accepted_by(check, waivers.get((position, check.name))) for check in unit.checks]
        settled.append(replace(unit, checks=checks))
    return settled, replace(report, stale=[*stale, *report.stale])


def _finding(unit: UnitReview, check: Check, path: str, line: int | None) -> Finding:
    rule = _FIXED_RULES.get(check.name, _COVERAGE)
    subject = unit.name
    if rule is _COVERAGE:
        subject += f', "{check.name}"'
    elif rule.id == WEAKEST_AREA:
        subject += f", {unit.weakest}"
    noise = ", which is within noise" if check.within_noise else ""
    return Finding(
        rule=rule,
        level="error",
        message=f"{subject}: {rule.meaning} "
        f"It reads {check.reading:.2f} against a threshold of {check.threshold:.2f}{noise}.",
        path=path,
        line=line,
        anchor=f"{unit.name}: {check.name}",
    )


def _acceptance(finding: Finding, note: str, *, added: bool) -> Waiver:
    return Waiver(
        source="line", rule=finding.rule.id, path=finding.path, line=finding.line, reason=note, added=added
    )


def _accepted_by(check: Check, waiver: Waiver | None) -> Check:
    return replace(check, status="accepted", note=waiver.reason) if waiver else check
