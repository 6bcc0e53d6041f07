"""Turning outcomes into `Finding`s, and matching them with waivers.

A finding's rule comes from `asserts_failure`, not from its verdict, so that a reading which drifts keeps its
fingerprint. This gate sees only what the reviewer wrote down, so a waiver is stale only if its finding was
raised and then dropped. A finding that nobody raised this time may still be true.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from ...errors import InvalidRequestError
from ...split.text import Text
from ...support.files import as_text, read_bytes
from ..findings import Finding, Level, Missed, Report, ReportedRule, Waiver, fingerprint
from ..settings import GateSettings
from ..sources import ChangeSet, added_lines
from ..waivers import inline_waivers, settle
from .inputs import Claim
from .policy import TriageThresholds, Verdict
from .triage import Judged, Outcome, severity_of

DEFECT = ReportedRule(
    "defect", "Defect", "A reviewer says that this code fails, and Jev did not rule it out."
)
UPKEEP = ReportedRule(
    "upkeep", "Style or upkeep", "A reviewer says that this code is hard to read or to change."
)
_LEVELS: dict[Verdict, Level] = {Verdict.COMMENT: "error", Verdict.ESCALATE: "warning"}

Files: TypeAlias = Mapping[str, Mapping[int, str]]
"""By path, a file's lines by number."""


def read_files(settings: GateSettings[TriageThresholds], claims: Sequence[Claim]) -> Files:
    """Read the files that the findings name, leaving out any that are missing or outside the project."""
    files = {}
    for path in dict.fromkeys(path_of(settings, claim) for claim in claims):
        file = settings.root / path
        if os.path.isfile(file) and file.resolve().is_relative_to(settings.root.resolve()):
            # Only waivers are looked for here, so a file in another encoding will do.
            files[path] = Text(as_text(read_bytes(file, InvalidRequestError))).lines
    return files


def read_waivers(
    settings: GateSettings[TriageThresholds], claims: Sequence[Claim], files: Files, change: ChangeSet | None
) -> list[Waiver]:
    in_hunks: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        added_there = (line[1:].strip() for line in claim.hunk.split("\n") if line.startswith("+"))
        in_hunks[path_of(settings, claim)].update(added_there)
    in_change = added_lines(change)
    waivers = []
    for path, lines in files.items():
        added = in_change[path] | {number for number in lines if lines[number].strip() in in_hunks[path]}
        waivers += inline_waivers(settings.gate, path, lines, added)
    return waivers


def waive(
    settings: GateSettings[TriageThresholds],
    results: Sequence[Judged],
    files: Files,
    waivers: Iterable[Waiver],
    change: ChangeSet | None,
) -> tuple[list[Outcome], Report]:
    """The outcomes with their waivers, and the report that the formats for CI are made from."""
    outcomes = [one.outcome for one in results]
    judged = {position: _finding(settings, one) for position, one in enumerate(outcomes) if one.readings}
    standing = {position: one for position, one in judged.items() if outcomes[position].verdict.survives}
    places = {(one.path, one.line, one.rule.id) for one in judged.values()}
    prints = {fingerprint(settings.gate, one.rule.id, one.path, one.anchor) for one in judged.values()}
    unjudged = [
        Missed(
            path_of(settings, one.finding),
            f"Line {one.finding.line}: {one.finding.claim} ({one.reason})",
            error,
        )
        for one, error in results
        if error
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
    absent = {path_of(settings, one.finding) for one in outcomes} - files.keys()
    report = replace(report, findings=[_placed(one, files) for one in report.findings], absent=absent)
    return [replace(one, waiver=found.get(position)) for position, one in enumerate(outcomes)], report


def _placed(finding: Finding, files: Files) -> Finding:
    """If a finding names a file or a line that does not exist, keep it, drop its line and say so."""
    if finding.path not in files:
        doubt = f"It names {finding.place}, and this checkout has no such file."
    elif finding.line and finding.line not in files[finding.path]:
        doubt = f"It names line {finding.line}, and the file has no such line."
    else:
        return finding
    return replace(finding, line=None, message=f"{finding.message}\n{doubt}")


def path_of(settings: GateSettings[TriageThresholds], claim: Claim) -> str:
    """A relative path is already from the repository's root, as in a diff."""
    return settings.relative(Path(claim.path)) if Path(claim.path).is_absolute() else claim.path


def _finding(settings: GateSettings[TriageThresholds], outcome: Outcome) -> Finding:
    claim = outcome.finding
    older = " It is possibly older than this change." if outcome.possibly_older else ""
    about = f"{outcome.verdict}: {outcome.reason}. Severity: {severity_of(outcome)}.{older}"
    return Finding(
        rule=DEFECT if claim.asserts_failure else UPKEEP,
        level=_LEVELS.get(outcome.verdict, "note"),
        message="\n".join(filter(None, [claim.claim, claim.failure_scenario.strip(), about])),
        path=path_of(settings, claim),
        line=claim.line if claim.line > 0 else None,
        anchor=claim.claim,
    )
