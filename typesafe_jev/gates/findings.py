"""The types that every gate's report is made of: rules, findings and waivers.

A finding is identified by its gate, rule, path and anchor, and never by its line number, its reading or its
message. So its fingerprint stays the same when lines move or the model's answer drifts. Fingerprints are
stored in users' baselines and code-scanning alerts: the way that they are computed must not change.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias

from ..errors import JevError
from ..split.protocol import Skipped
from ..support.failures import is_outage

if TYPE_CHECKING:
    from .baseline import Entry

Level: TypeAlias = Literal["error", "warning", "note"]

MOCK_READINGS = "These readings are from the mock, and say nothing about the code."


@dataclass(frozen=True)
class ReportedRule:
    """A kind of finding. A waiver names it by `id`."""

    id: str
    title: str
    meaning: str
    fix: str = ""


@dataclass(frozen=True, kw_only=True)
class Waiver:
    """A person's decision that a finding may stand."""

    source: Literal["line", "baseline"]
    rule: str
    path: str
    reason: str
    line: int | None = None
    """The line that a comment waives, which is the next one if the comment has a line to itself."""
    fingerprint: str | None = None
    """The finding that a baseline entry waives."""
    added: bool = False
    """The change under review brought this waiver with it."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a gate has to say about one place."""

    rule: ReportedRule
    level: Level
    """An error is what fails the gate."""
    message: str
    path: str
    line: int | None = None
    """In the version under review. None stands for the whole file."""
    anchor: str = ""
    """Text that distinguishes it from the rule's other findings in the file, such as its code."""
    fingerprint: str = ""
    """Set by `settle`."""
    waiver: Waiver | None = None
    """Set by `settle`, unless the gate has accepted the finding in a way of its own."""

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}" if self.line else self.path


@dataclass(frozen=True)
class Missed:
    """Something that should have been judged, and was not."""

    path: str
    reason: str
    error: JevError | None = None
    """The request's error. It is None if no request was made."""

    @property
    def outage(self) -> bool:
        return self.error is not None and is_outage(self.error)

    @property
    def temporary(self) -> bool:
        """True if the cause is not in the file, as with an outage or a spent budget."""
        return self.error is not None and (self.outage or self.error.fatal)


@dataclass(frozen=True, kw_only=True)
class Report:
    """A gate's findings, after waivers, and what it did not look at."""

    gate: str
    findings: Sequence[Finding]
    stale: Sequence[Waiver] = ()
    """Waivers for something that was judged, and not found."""
    idle: Sequence[Waiver] = ()
    """Waivers for something that this run did not judge."""
    unusable: Sequence[tuple[Waiver, str]] = ()
    """Waivers that waive nothing, each with what is wrong with it."""
    unjudged: Sequence[Missed] = ()
    """Nothing can waive these."""
    outage_passes: bool = False
    """From --on-outage warn."""
    skipped: Sequence[Skipped] = ()
    """Files that were left out on purpose, wholly or in part."""
    caveats: Sequence[str] = ()
    """Whatever else the run did not look at, as sentences."""
    settings_changed: Sequence[str] = ()
    """The files in which the change under review edits the gates' settings."""
    settings_from: str | None = None
    mock: bool = False
    """True if any reading came from the mock."""
    absent: Container[str] = ()
    """Paths that findings name, but that do not exist in the checkout."""
    new_baseline: "Sequence[Entry] | None" = None
    """With --update-baseline, the gate's entries to write."""
    package_baselines: "Mapping[Path, Sequence[Entry]]" = field(default_factory=dict)
    """The same for the baselines of a monorepo's packages, by file."""

    def fails_on(self, missed: Missed) -> bool:
        return not (missed.outage and self.outage_passes)

    def file_of(self, finding: Finding) -> str | None:
        """The file to point at, if there is one."""
        return None if finding.path in self.absent else finding.path or None

    @property
    def active(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.waiver is None]

    @property
    def used(self) -> list[Waiver]:
        """The waiver of each waived finding."""
        return [finding.waiver for finding in self.findings if finding.waiver]

    @property
    def added(self) -> list[Waiver]:
        """The waivers that the change adds. Idle ones count, since they could hide a later finding."""
        return [waiver for waiver in dict.fromkeys([*self.used, *self.idle]) if waiver.added]

    def omissions(self) -> list[Finding]:
        """What was not looked at on purpose, for formats that hold only findings."""
        said = [(one.path, f"Skipped: {one.path} ({one.reason})") for one in self.skipped]
        said += [("", caveat) for caveat in self.caveats]
        if self.mock:
            said.append(("", MOCK_READINGS))
        notes = [
            Finding(rule=NOT_LOOKED_AT, level="note", message=text, path=path, anchor=text)
            for path, text in said
        ]
        return fingerprinted(self.gate, notes)

    def remarks(self) -> list[Finding]:
        """What was not judged, and the settings and waivers that need attention."""
        unjudged = [
            Finding(
                rule=NOT_JUDGED,
                level="error" if self.fails_on(missed) else "warning",
                message=missed.reason,
                path=missed.path,
            )
            for missed in self.unjudged
        ]
        in_force = f"the settings in {self.settings_from}" if self.settings_from else "the edited settings"
        edit = f"This change edits the gates' settings. This run used {in_force}."
        edits = [
            Finding(rule=SETTINGS_CHANGED, level="warning", message=edit, path=path)
            for path in self.settings_changed
        ]
        about_waivers = [
            *(_about(one, NEW_WAIVER, f"was added by this change: {one.reason}") for one in self.added),
            *(_about(one, STALE_WAIVER, f"no longer fires: {one.reason}") for one in self.stale),
            *(_about(one, UNUSABLE_WAIVER, f"waives nothing: {problem}") for one, problem in self.unusable),
        ]
        return fingerprinted(self.gate, unjudged + edits + about_waivers)


NOT_JUDGED = ReportedRule(
    "not_judged", "Not judged", "Jev gave no answer for this file.", "Run the gate again, or read the file."
)
NEW_WAIVER = ReportedRule(
    "new_waiver", "New waiver", "The change under review adds a waiver.", "Check that the reason holds."
)
STALE_WAIVER = ReportedRule(
    "stale_waiver", "Stale waiver", "What it waives is no longer found.", "Delete it."
)
UNUSABLE_WAIVER = ReportedRule(
    "unusable_waiver", "Unusable waiver", "A waiver needs a rule and a reason.", "Correct it."
)
SETTINGS_CHANGED = ReportedRule(
    "settings_changed", "Settings changed", "The change edits the gates' settings.", "Check that it should."
)
NOT_LOOKED_AT = ReportedRule("not_looked_at", "Not looked at", "The gate left this out on purpose.")
RESERVED_IDS = {
    rule.id
    for rule in (NOT_JUDGED, NEW_WAIVER, STALE_WAIVER, UNUSABLE_WAIVER, SETTINGS_CHANGED, NOT_LOOKED_AT)
}


def _about(waiver: Waiver, rule: ReportedRule, news: str) -> Finding:
    kind = "baseline entry" if waiver.source == "baseline" else "waiver"
    if waiver.rule:
        kind += f" for {waiver.rule}"
    return Finding(
        rule=rule,
        level="warning",
        message=f"The {kind} {news}",
        path=waiver.path,
        line=waiver.line,
        anchor=f"{waiver.rule} {waiver.fingerprint or waiver.reason}",
    )


def fingerprint(gate: str, rule: str, path: str, anchor: str, repeat: int = 0) -> str:
    """Spacing in the anchor is ignored, so indenting a line keeps its fingerprint."""
    identity = json.dumps([gate, rule, path, "".join(anchor.split()), repeat])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def fingerprinted(gate: str, findings: Sequence[Finding]) -> list[Finding]:
    """The findings with fingerprints, in the same order. Identical ones are numbered in line order."""
    seen: Counter[str] = Counter()
    done = list(findings)
    for index, finding in sorted(enumerate(findings), key=lambda pair: pair[1].line or 0):
        identity = (gate, finding.rule.id, finding.path, finding.anchor)
        first = fingerprint(*identity)
        done[index] = replace(finding, fingerprint=fingerprint(*identity, seen[first]))
        seen[first] += 1
    return done
