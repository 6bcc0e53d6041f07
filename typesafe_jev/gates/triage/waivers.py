"""Turning outcomes into `Finding`s, and matching them with waivers.

A finding's rule is `defect` or `upkeep`, according to the reviewer's `asserts_failure`. The verdict is not
used for that, because the rule is part of the fingerprint, which must not change when a reading drifts.

This gate sees only what the reviewer wrote down, and a finding that nobody raised this time may still be
true. So a waiver is stale only if its finding was raised, and Jev then dropped it.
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
    """The waivers in the files' comments. One is new if the change adds its line, or a quoted hunk does."""
    added_in_hunks: dict[str, set[str]] = defaultdict(set)
    for claim in claims:
        added_texts = added_in_hunks[path_of(settings, claim)]
        for line in claim.hunk.split("\n"):
            if line.startswith("+"):
                added_texts.add(line[1:].strip())
    added_in_change = added_lines(change)
    waivers = []
    for path, lines in files.items():
        added = {number for number, text in lines.items() if text.strip() in added_in_hunks[path]}
        added |= added_in_change[path]
        waivers += inline_waivers(settings.gate, path, lines, added)
    return waivers


def waive(
    settings: GateSettings[TriageThresholds],
    results: Sequence[Judged],
    files: Files,
    waivers: Iterable[Waiver],
    change: ChangeSet | None,
) -> tuple[list[Outcome], Report]:
    """Apply the waivers. Return the outcomes with their waivers, and the report."""
    standing: dict[int, Finding] = {}  # The findings that were not dropped, by their position in `results`.
    unjudged = []
    judged_places = set()
    judged_fingerprints = set()
    for position, (outcome, error) in enumerate(results):
        if error:
            claim = outcome.finding
            reason = f"Line {claim.line}: {claim.claim} ({outcome.reason})"
            unjudged.append(Missed(path_of(settings, claim), reason, error))
            continue
        finding = _finding(settings, outcome)
        judged_places.add((finding.path, finding.line, finding.rule.id))
        judged_fingerprints.add(fingerprint(settings.gate, finding.rule.id, finding.path, finding.anchor))
        if outcome.verdict.survives:
            standing[position] = finding

    def was_judged(waiver: Waiver) -> bool:
        place = (waiver.path, waiver.line, waiver.rule)
        return place in judged_places or waiver.fingerprint in judged_fingerprints

    report = settle(
        settings,
        list(standing.values()),
        waivers,
        unjudged=unjudged,
        rules=(DEFECT.id, UPKEEP.id),
        judged=was_judged,
        change=change,
    )
    outcomes = [result.outcome for result in results]
    for position, finding in zip(standing, report.findings, strict=True):
        outcomes[position] = replace(outcomes[position], waiver=finding.waiver)

    named_paths = {path_of(settings, outcome.finding) for outcome in outcomes}
    findings = [_placed(finding, files) for finding in report.findings]
    return outcomes, replace(report, findings=findings, absent=named_paths - files.keys())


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
    """The claim's file, from the repository's root. A relative path is taken to start there, as in a diff."""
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
