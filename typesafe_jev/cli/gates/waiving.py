"""Matching findings with waivers.

A waiver covers one rule in one place: a comment by its line, a baseline entry by its fingerprint. One
that matches nothing is stale only if this run judged its place, because a gate that reads a diff sees
little of the repository. Stale and unusable waivers are named, and never fail a run.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace

from ...split.diff import Diff
from ...split.protocol import Skipped
from .baseline import Entry, write_baseline
from .findings import Finding, Report, Waiver, fingerprinted
from .settings import Settings, Table


def settle(
    settings: Settings[Table],
    findings: Sequence[Finding],
    waivers: Iterable[Waiver] = (),
    *,
    unjudged: Sequence[Skipped] = (),
    rules: Collection[str] | None = None,
    judged: Callable[[Waiver], bool] = lambda waiver: True,
    change: Diff | None = None,
) -> Report:
    """Fingerprint the findings and waive them. With --update-baseline, this also writes the baseline.

    Args:
        settings: They name the gate and its baseline.
        findings: The report keeps their order.
        waivers: From `inline_waivers`.
        unjudged: Files with no answer. Their waivers are never stale.
        rules: The gate's rule ids, so that a misspelt one in a waiver is named.
        judged: Whether this run would have found what a waiver is for, were it still there.
        change: The diff under review, to tell the baseline entries that it adds.
    """
    gate = settings.gate
    findings = fingerprinted(gate, findings)
    checked = [(waiver, _problem(waiver, rules)) for waiver in waivers]
    on_lines = {(one.path, one.line, one.rule): one for one, problem in checked if not problem}
    findings = [
        replace(one, waiver=one.waiver or on_lines.get((one.path, one.line, one.rule.id))) for one in findings
    ]

    unanswered = {missed.path for missed in unjudged}
    found = {finding.fingerprint for finding in findings}
    used = {finding.waiver for finding in findings}

    def fires(waiver: Waiver) -> bool:
        return waiver in used or waiver.fingerprint in found

    def is_stale(waiver: Waiver) -> bool:
        return not fires(waiver) and waiver.path not in unanswered and judged(waiver)

    entries = list(settings.entries)
    if settings.update_reason:
        entries = [entry for entry in entries if entry.gate != gate or not is_stale(_waiver(entry))]
        known = {entry.fingerprint for entry in entries}
        fresh = [one for one in findings if not one.waiver and one.fingerprint not in known]
        entries += [Entry.of(gate, finding, settings.update_reason) for finding in fresh]
        write_baseline(settings.baseline, entries)

    added = _added_words(change, settings.relative(settings.baseline))
    in_baseline = {
        entry.fingerprint: _waiver(entry, added=entry.fingerprint in added)
        for entry in entries
        if entry.gate == gate
    }
    silent = {one: is_stale(one) for one in (*on_lines.values(), *in_baseline.values()) if not fires(one)}
    return Report(
        gate=gate,
        findings=[replace(one, waiver=one.waiver or in_baseline.get(one.fingerprint)) for one in findings],
        stale=[waiver for waiver, stale in silent.items() if stale],
        idle=[waiver for waiver, stale in silent.items() if not stale],
        unusable=[(waiver, problem) for waiver, problem in checked if problem],
        unjudged=unjudged,
    )


def _problem(waiver: Waiver, rules: Collection[str] | None) -> str | None:
    if not waiver.rule:
        return "it names no rule. Write ignore[RULE] and a reason."
    if rules is not None and waiver.rule not in rules:
        return "there is no such rule."
    if not waiver.reason:
        return "it gives no reason."
    return None


def _waiver(entry: Entry, *, added: bool = False) -> Waiver:
    return Waiver(
        source="baseline",
        rule=entry.rule,
        path=entry.path,
        reason=entry.reason,
        fingerprint=entry.fingerprint,
        added=added,
    )


def _added_words(change: Diff | None, path: str) -> set[str]:
    """The JSON strings that a change adds to a file, without those that it only moves."""
    words: dict[str, set[str]] = {"added": set(), "removed": set(), "context": set()}
    for line in change.lines if change else ():
        if line.path == path:
            words[line.kind].update(line.text.split('"'))
    return words["added"] - words["removed"]
