"""Outcomes as the findings that all gates share, and the waivers that apply to them.

A finding's rule comes from `asserts_failure`, not from its verdict, so that a reading which drifts keeps its
fingerprint. This gate sees only what the reviewer wrote down, so a waiver is stale only if its finding was
given and thrown out: that nobody raised it proves nothing.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from ...split.diff import Diff
from ...split.protocol import Skipped
from ...split.text import Text
from ..gates.changes import added_lines
from ..gates.findings import Finding, Level, Report, Rule, Waiver, fingerprint
from ..gates.settings import Settings
from ..gates.waivers import inline_waivers
from ..gates.waiving import settle
from .inputs import Claim
from .policy import Thresholds, Verdict
from .report import severity_of
from .triage import Outcome

DEFECT = Rule("defect", "Defect", "A reviewer says that this code fails, and Jev did not rule it out.")
UPKEEP = Rule("upkeep", "Style or upkeep", "A reviewer says that this code is hard to read or to change.")
_LEVELS: dict[Verdict, Level] = {Verdict.COMMENT: "error", Verdict.ESCALATE: "warning"}


def read_waivers(
    settings: Settings[Thresholds], claims: Sequence[Claim], change: Diff | None
) -> list[Waiver]:
    """The comments in the files that the findings name. A file that is not in the project has none."""
    by_path: dict[str, list[Claim]] = {}
    for claim in claims:
        by_path.setdefault(_path(settings, claim), []).append(claim)
    waivers, in_change = [], added_lines(change)
    for path, of_file in by_path.items():
        file = settings.root / path
        if not (os.path.isfile(file) and file.resolve().is_relative_to(settings.root.resolve())):
            continue
        lines = Text.read(file).lines
        in_hunks = {line[1:].strip() for one in of_file for line in one.hunk.split("\n") if line[:1] == "+"}
        added = in_change[path] | {number for number in lines if lines[number].strip() in in_hunks}
        waivers += inline_waivers(settings.gate, path, lines, added)
    return waivers


def waive(
    settings: Settings[Thresholds],
    outcomes: Sequence[Outcome],
    waivers: Iterable[Waiver],
    change: Diff | None,
) -> tuple[list[Outcome], Report]:
    """The outcomes with their waivers, and the report that SARIF and annotations are made from."""
    judged = {position: _finding(settings, one) for position, one in enumerate(outcomes) if one.readings}
    standing = {position: one for position, one in judged.items() if outcomes[position].verdict.survives}
    places = {(one.path, one.line, one.rule.id) for one in judged.values()}
    prints = {fingerprint(settings.gate, one.rule.id, one.path, one.anchor) for one in judged.values()}
    unjudged = [
        Skipped(_path(settings, one.finding), f"Line {one.finding.line}: {one.finding.claim} ({one.reason})")
        for one in outcomes
        if not one.readings
    ]
    report = settle(
        settings,
        list(standing.values()),
        waivers,
        unjudged=unjudged,
        rules=(DEFECT.id, UPKEEP.id),
        judged=lambda one: (one.path, one.line, one.rule) in places or one.fingerprint in prints,
        change=change,
    )
    found = {position: finding.waiver for position, finding in zip(standing, report.findings, strict=True)}
    return [replace(one, waiver=found.get(position)) for position, one in enumerate(outcomes)], report


def _path(settings: Settings[Thresholds], claim: Claim) -> str:
    """A relative path is already from the repository's root, as in a diff."""
    return settings.relative(Path(claim.path)) if Path(claim.path).is_absolute() else claim.path


def _finding(settings: Settings[Thresholds], outcome: Outcome) -> Finding:
    claim = outcome.finding
    older = " It is possibly older than this change." if outcome.possibly_older else ""
    about = f"{outcome.verdict}: {outcome.reason}. Severity: {severity_of(outcome)}.{older}"
    return Finding(
        rule=DEFECT if claim.asserts_failure else UPKEEP,
        level=_LEVELS.get(outcome.verdict, "note"),
        message="\n".join(filter(None, [claim.claim, claim.failure_scenario.strip(), about])),
        path=_path(settings, claim),
        line=claim.line if claim.line > 0 else None,
        anchor=claim.claim,
    )
