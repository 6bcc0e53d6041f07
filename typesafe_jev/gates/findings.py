"""The types that every gate's report is made of: rules, findings and waivers.

A finding's *fingerprint* is a hash of its gate, its rule, its path and its *anchor*, which is a piece of text
such as the code that it is about. The line number, the reading and the message play no part. So the
fingerprint stays the same when lines move or the model's answer drifts.

Fingerprints are stored in users' baselines and code-scanning alerts, so the way that they are computed must
not change.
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
    """True if the change under review adds this waiver."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that a gate has to say about one place."""

    rule: ReportedRule
    level: Level
    """Only a finding of the level `error` fails the gate."""
    message: str
    path: str
    line: int | None = None
    """The line's number in the version under review. None stands for the whole file."""
    anchor: str = ""
    """Text that distinguishes it from the rule's other findings in the file, such as its code."""
    fingerprint: str = ""
    """`waivers.settle` fills this in."""
    waiver: Waiver | None = None
    """`waivers.settle` fills this in, unless the gate has already set it, as `jev review` does."""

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


def error_to_report(errors: Sequence[JevError]) -> JevError:
    """Of several errors about one thing, the one to put in its `Missed`.

    `--on-outage warn` excuses an outage, so an outage is chosen only if there is no other error.
    """
    return min(errors, key=is_outage)


@dataclass(frozen=True, kw_only=True)
class Report:
    """A gate's findings, after waivers, and what it did not look at."""

    gate: str
    findings: Sequence[Finding]
    stale: Sequence[Waiver] = ()
    """Waivers that are not needed: this run judged their code, and did not find what they waive."""
    idle: Sequence[Waiver] = ()
    """Waivers that matched nothing, but may still be needed, because this run did not judge their code."""
    unusable: Sequence[tuple[Waiver, str]] = ()
    """Waivers that waive nothing, each with what is wrong with it."""
    unjudged: Sequence[Missed] = ()
    """What should have been judged, and was not. These cannot be waived."""
    outage_passes: bool = False
    """True with `--on-outage warn`, when what went unjudged because of an outage does not fail the gate."""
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
    """With --update-baseline, the entries to write to each package's baseline in a monorepo, by file."""

    def fails_on(self, missed: Missed) -> bool:
        """True if the gate must fail because this was not judged."""
        return not (missed.outage and self.outage_passes)

    def file_of(self, finding: Finding) -> str | None:
        """The file that an annotation for this finding should point at, if there is one."""
        if not finding.path or finding.path in self.absent:
            return None
        return finding.path

    @property
    def active(self) -> list[Finding]:
        """The findings that are not waived."""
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
        """What the run left out on purpose. These are findings because some formats can hold nothing else."""
        notes = [_omission(f"Skipped: {file.path} ({file.reason})", file.path) for file in self.skipped]
        notes += [_omission(caveat) for caveat in self.caveats]
        if self.mock:
            notes.append(_omission(MOCK_READINGS))
        return fingerprinted(self.gate, notes)

    def remarks(self) -> list[Finding]:
        """What was not judged, and the settings and waivers that need attention, all as findings."""
        remarks = []
        for missed in self.unjudged:
            level: Level = "error" if self.fails_on(missed) else "warning"
            remarks.append(Finding(rule=NOT_JUDGED, level=level, message=missed.reason, path=missed.path))

        in_force = f"the settings in {self.settings_from}" if self.settings_from else "the edited settings"
        message = f"This change edits the gates' settings. This run used {in_force}."
        for path in self.settings_changed:
            remarks.append(Finding(rule=SETTINGS_CHANGED, level="warning", message=message, path=path))

        for waiver in self.added:
            remarks.append(_about_waiver(waiver, NEW_WAIVER, f"was added by this change: {waiver.reason}"))
        for waiver in self.stale:
            remarks.append(_about_waiver(waiver, STALE_WAIVER, f"no longer fires: {waiver.reason}"))
        for waiver, problem in self.unusable:
            remarks.append(_about_waiver(waiver, UNUSABLE_WAIVER, f"waives nothing: {problem}"))
        return fingerprinted(self.gate, remarks)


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


def _omission(message: str, path: str = "") -> Finding:
    return Finding(rule=NOT_LOOKED_AT, level="note", message=message, path=path, anchor=message)


def _about_waiver(waiver: Waiver, rule: ReportedRule, rest_of_sentence: str) -> Finding:
    kind = "baseline entry" if waiver.source == "baseline" else "waiver"
    if waiver.rule:
        kind += f" for {waiver.rule}"
    return Finding(
        rule=rule,
        level="warning",
        message=f"The {kind} {rest_of_sentence}",
        path=waiver.path,
        line=waiver.line,
        anchor=f"{waiver.rule} {waiver.fingerprint or waiver.reason}",
    )


def fingerprint(gate: str, rule: str, path: str, anchor: str, repeat: int = 0) -> str:
    """The hash that identifies a finding.

    Spacing in the anchor is ignored, so indenting a line keeps its fingerprint. `repeat` tells apart findings
    that are otherwise the same, as when a file has the same line twice.
    """
    identity = json.dumps([gate, rule, path, "".join(anchor.split()), repeat])
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def fingerprinted(gate: str, findings: Sequence[Finding]) -> list[Finding]:
    """The findings with fingerprints, in the same order. Identical ones are numbered in line order."""
    times_seen: Counter[str] = Counter()
    result = list(findings)
    in_line_order = sorted(enumerate(findings), key=lambda pair: pair[1].line or 0)
    for index, finding in in_line_order:
        identity = (gate, finding.rule.id, finding.path, finding.anchor)
        unnumbered = fingerprint(*identity)
        result[index] = replace(finding, fingerprint=fingerprint(*identity, times_seen[unnumbered]))
        times_seen[unnumbered] += 1
    return result
