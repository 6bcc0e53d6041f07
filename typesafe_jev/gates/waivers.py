"""Waivers: reading them from comments, and matching them with findings.

A comment such as `# jev slopcheck: ignore[swallowed_error] The cache is optional.` covers one rule on one
line, and a baseline entry covers one fingerprint. A waiver that matches nothing is stale only if this run
judged its place, because a gate that reads a diff sees little of the repository. Stale and unusable waivers
are named, and never fail a run.
"""

import re
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from .baseline import Entry
from .findings import Finding, Missed, Report, Waiver, fingerprinted
from .settings import GateSettings
from .sources import ChangeSet

_WAIVER = re.compile(
    r"(?:#|//|/\*|<!--|--|;|%)\s*jev[\s-](?P<gate>\w+):\s*ignore\b"
    r"\s*(?:\[(?P<rules>[^\[\]]*)\])?(?P<reason>.*)",
    re.IGNORECASE,
)
_COMMENT_END = re.compile(r"\*/|-->")
# Many tools read their directive only from the line just above the code, so a waiver has to go above that.
_DIRECTIVE = re.compile(
    r"\s*(?:\{?(?:#|//|/\*|<!--|--|;|%)\s*"
    r"(?:@ts-|@formatter:|\$Flow|no(?:qa|sec|lint|semgrep|sonar|inspection)|pragma\b|go:\w|gitleaks:|checkov:"
    r"|(?:fmt|isort|type|pyright|mypy|ruff|lint|codeql|lgtm)[:\[]"
    r"|@?[\w.-]{1,40}(?:[:-] ?| )(?:disable|ignore|suppress|skip|off)(?:[-:=\[(]|\s*$| next\b| once\b)"
    r"|[\w.]{1,40}[:-][\w-]{0,20}(?:disable|ignore|suppress)\b|(?:hadolint|istanbul|c8|v8) ignore\b)"
    r"|#pragma\b|#\[(?:allow|expect|rustfmt)\b|@Suppress\w*\(|\[SuppressMessage\()",
    re.IGNORECASE,
)


def inline_waivers(
    gate: str, path: str, lines: Mapping[int, str], added: Container[int] = ()
) -> list[Waiver]:
    """The gate's waivers among a file's lines, one for each rule named. `settle` refuses the faulty ones.

    Args:
        gate: The gate's name. Other gates' waivers are passed over.
        path: The file, as findings name it.
        lines: Its lines by number, or those that are known.
        added: The numbers of the lines that the change under review added.
    """
    waivers = []
    # Waiver comments on consecutive lines, held until the line that they cover is reached.
    above: list[tuple[int, re.Match[str]]] = []
    for number, text in sorted(lines.items()):
        if match := _WAIVER.search(text):
            above.append((number, match))
            # A comment alone on its line covers the next line. In JSX it is wrapped in braces.
            if text[: match.start()].strip() in ("", "{") and number + 1 in lines:
                continue
        elif above and is_directive(text) and number + 1 in lines:
            continue
        for written_on, comment in above:
            if comment["gate"].lower() == gate:
                reason = _COMMENT_END.split(comment["reason"])[0].strip().lstrip(":-").strip()
                waivers += [
                    Waiver(
                        source="line",
                        rule=rule.strip().lower(),
                        path=path,
                        reason=reason,
                        line=number,
                        added=written_on in added,
                    )
                    for rule in (comment["rules"] or "").split(",")
                ]
        above = []
    return waivers


def is_directive(text: str) -> bool:
    """True for a line that holds only an instruction to another tool, such as a linter."""
    return bool(_DIRECTIVE.match(text))


def without_waiver(text: str) -> str:
    """A line as it was before a waiver was written on it, so that waiving keeps its fingerprint."""
    return _WAIVER.sub("", text).rstrip()


def waiver_in(text: str) -> str:
    """The waiver on a line, up to the end of its comment, or nothing."""
    match = _WAIVER.search(text)
    if match is None:
        return ""
    end = _COMMENT_END.search(match[0])
    return match[0][: end.end()] if end else match[0]


def settle(
    settings: GateSettings[Any],
    findings: Sequence[Finding],
    waivers: Iterable[Waiver] = (),
    *,
    unjudged: Sequence[Missed] = (),
    rules: Collection[str] | None = None,
    judged: Callable[[Waiver], bool] = lambda waiver: True,
    change: ChangeSet | None = None,
) -> Report:
    """Fingerprint the findings and waive them. With --update-baseline, the report has the new entries.

    Args:
        settings: They name the gate and its baseline.
        findings: The report keeps their order.
        waivers: From `inline_waivers`.
        unjudged: Files with no answer. Their waivers are never stale.
        rules: The gate's rule ids, so that a misspelt one in a waiver is named.
        judged: Whether this run would have found what a waiver is for, were it still there.
        change: The change under review, to find the baseline entries that it adds and the settings it edits.
    """
    gate = settings.gate
    findings = fingerprinted(gate, findings)
    checked = [(waiver, _problem(waiver, rules)) for waiver in waivers]
    on_lines = {(one.path, one.line, one.rule): one for one, problem in checked if not problem}
    findings = [
        replace(one, waiver=one.waiver or on_lines.get((one.path, one.line, one.rule.id))) for one in findings
    ]

    unanswered = {missed.path for missed in unjudged}
    used = {finding.waiver for finding in findings if finding.waiver}
    found = {one.fingerprint for one in findings} | {one.fingerprint for one in used if one.fingerprint}

    def fires(waiver: Waiver) -> bool:
        return waiver in used or waiver.fingerprint in found

    # Mock readings say nothing about a finding that real ones made.
    out_of_reach = {
        entry.fingerprint
        for entry in (*settings.entries, *settings.borrowed)
        if settings.mock and not entry.mock
    }

    def is_stale(waiver: Waiver) -> bool:
        if waiver.fingerprint in out_of_reach:
            return False
        return not fires(waiver) and waiver.path not in unanswered and judged(waiver)

    entries = [entry for entry in settings.entries if entry.gate == gate]
    # A run that was cut short must not replace a baseline that a whole run wrote.
    reason = None if any(missed.temporary for missed in unjudged) else settings.update_reason
    if reason:
        entries = [entry for entry in entries if not is_stale(_waiver(entry))]
        known = {entry.fingerprint for entry in (*entries, *settings.borrowed)}
        fresh = [one for one in findings if not one.waiver and one.fingerprint not in known]
        entries += [Entry.of(gate, finding, reason, mock=settings.mock) for finding in fresh]

    in_baseline = baseline_waivers(settings, entries, change)
    unused = [one for one in dict.fromkeys([*on_lines.values(), *in_baseline.values()]) if not fires(one)]
    return Report(
        gate=gate,
        findings=[replace(one, waiver=one.waiver or in_baseline.get(one.fingerprint)) for one in findings],
        stale=[waiver for waiver in unused if is_stale(waiver)],
        idle=[waiver for waiver in unused if not is_stale(waiver)],
        unusable=[(waiver, problem) for waiver, problem in checked if problem],
        unjudged=unjudged,
        settings_changed=settings.edited_by(change),
        settings_from=settings.ref,
        mock=settings.mock,
        new_baseline=entries if reason else None,
    )


def baseline_waivers(
    settings: GateSettings[Any], entries: Iterable[Entry], change: ChangeSet | None
) -> dict[str, Waiver]:
    """The gate's entries as waivers, by fingerprint, with those that its settings borrow."""
    if change and change.is_existing_code:
        change = None
    added = _added_words(change, settings.relative(settings.baseline))
    own = (entry for entry in (*settings.borrowed, *entries) if entry.gate == settings.gate)
    return {entry.fingerprint: _waiver(entry, added=entry.fingerprint in added) for entry in own}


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


def _added_words(change: ChangeSet | None, path: str) -> set[str]:
    """The JSON strings that a change adds to a file, without those that it only moves."""
    words: dict[str, set[str]] = {"added": set(), "removed": set(), "context": set()}
    for line in change.diff.lines if change else ():
        if line.path == path:
            words[line.kind].update(line.text.split('"'))
    return words["added"] - words["removed"]
