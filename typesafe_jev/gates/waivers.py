"""Waivers: reading them from comments, and matching them with findings.

A waiver is a person's decision that a finding may stand. There are two kinds:

- A comment such as `# jev slopcheck: ignore[swallowed_error] The cache is optional.` covers one rule on one
  line.
- An entry in the baseline file covers the finding with one fingerprint.

A waiver that matches no finding is *stale* if this run judged its code, and *idle* otherwise. The difference
matters because a gate that reads a diff sees little of the repository. A waiver that lacks a known rule or a
reason is *unusable*. The report names stale and unusable waivers, but they never fail a run.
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
# A directive is an instruction to another tool, such as `// eslint-disable-next-line`. Many tools read theirs
# only from the line just above the code. So a waiver has to go above the directive, and must reach past it.
_DIRECTIVE = re.compile(
    # The start of a comment, and then one of three things.
    r"\s*(?:\{?(?:#|//|/\*|<!--|--|;|%)\s*"
    # First, the directives of well-known tools.
    r"(?:@ts-|@formatter:|\$Flow|no(?:qa|sec|lint|semgrep|sonar|inspection)|pragma\b|go:\w|gitleaks:|checkov:"
    r"|(?:fmt|isort|type|pyright|mypy|ruff|lint|codeql|lgtm)[:\[]"
    # Second, any tool's name and a verb, as in `pylint: disable=...`.
    r"|@?[\w.-]{1,40}(?:[:-] ?| )(?:disable|ignore|suppress|skip|off)(?:[-:=\[(]|\s*$| next\b| once\b)"
    # Third, a verb at the end of a longer name, or after a name that needs no punctuation.
    r"|[\w.]{1,40}[:-][\w-]{0,20}(?:disable|ignore|suppress)\b|(?:hadolint|istanbul|c8|v8) ignore\b)"
    # Some directives are code, and not comments.
    r"|#pragma\b|#\[(?:allow|expect|rustfmt)\b|@Suppress\w*\(|\[SuppressMessage\()",
    re.IGNORECASE,
)


def inline_waivers(
    gate: str, path: str, lines: Mapping[int, str], added: Container[int] = ()
) -> list[Waiver]:
    """Find the gate's waivers in a file's comments. A comment that names several rules gives one for each.

    Faulty waivers are returned too. `settle` reports them as unusable.

    Args:
        gate: The gate's name. Other gates' waivers are skipped.
        path: The file, as findings name it.
        lines: The file's lines by number. Some may be missing, as when only a diff's hunks are known.
        added: The numbers of the lines that the change under review added.
    """
    waivers = []
    # Waiver comments wait here, each with its own line's number, until the line that they cover is reached.
    pending: list[tuple[int, re.Match[str]]] = []
    for number, text in sorted(lines.items()):
        match = _WAIVER.search(text)
        if match:
            pending.append((number, match))
            # A comment that is alone on its line covers the next line. In JSX it is wrapped in braces.
            is_alone = text[: match.start()].strip() in ("", "{")
            if is_alone and number + 1 in lines:
                continue
        elif pending and is_directive(text) and number + 1 in lines:
            continue
        for written_on, comment in pending:
            if comment["gate"].lower() == gate:
                waivers += _waivers_in_comment(comment, path, number, added=written_on in added)
        pending = []
    return waivers


def _waivers_in_comment(comment: re.Match[str], path: str, line: int, *, added: bool) -> list[Waiver]:
    reason = _COMMENT_END.split(comment["reason"])[0]
    reason = reason.strip().lstrip(":-").strip()  # People often write `ignore[rule]: why` or `- why`.
    rules = (comment["rules"] or "").split(",")
    return [
        Waiver(source="line", rule=rule.strip().lower(), path=path, reason=reason, line=line, added=added)
        for rule in rules
    ]


def is_directive(text: str) -> bool:
    """True for a line that holds only an instruction to another tool, such as a linter."""
    return bool(_DIRECTIVE.match(text))


def without_waiver(text: str) -> str:
    """A line as it was before a waiver was written on it, so that waiving keeps its fingerprint."""
    return _WAIVER.sub("", text).rstrip()


def waiver_in(text: str) -> str:
    """The text of the waiver on a line, up to the end of its comment. It is empty if the line has none."""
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
    """Give each finding its fingerprint and its waiver, and sort out the waivers that match nothing.

    With --update-baseline, the report also has the baseline's new entries, and they are already applied.

    Args:
        settings: The gate's settings, which hold its name and its baseline.
        findings: What the gate found. The report keeps their order.
        waivers: The waivers in comments, from `inline_waivers`.
        unjudged: The files that have no answer. Their waivers are never stale.
        rules: The ids of the gate's rules. A waiver that names any other is unusable.
        judged: Tells whether this run looked at the code that a waiver is for.
        change: The change under review, to find the baseline entries that it adds and the settings it edits.
    """
    gate = settings.gate

    # Apply the waivers in comments. They win over the baseline.
    on_lines = {}
    unusable = []
    for waiver in waivers:
        problem = _problem(waiver, rules)
        if problem:
            unusable.append((waiver, problem))
        else:
            on_lines[waiver.path, waiver.line, waiver.rule] = waiver
    findings = [
        _with_waiver(finding, on_lines.get((finding.path, finding.line, finding.rule.id)))
        for finding in fingerprinted(gate, findings)
    ]

    used = {finding.waiver for finding in findings if finding.waiver}
    fingerprints_in_use = {finding.fingerprint for finding in findings}
    fingerprints_in_use |= {waiver.fingerprint for waiver in used if waiver.fingerprint}
    unjudged_paths = {missed.path for missed in unjudged}
    # Mock readings say nothing about a finding that real readings made, so they never make its entry stale.
    never_stale = set()
    if settings.mock:
        never_stale = {
            entry.fingerprint for entry in (*settings.entries, *settings.borrowed) if not entry.mock
        }

    def matches_a_finding(waiver: Waiver) -> bool:
        return waiver in used or waiver.fingerprint in fingerprints_in_use

    def is_stale(waiver: Waiver) -> bool:
        if waiver.fingerprint in never_stale or matches_a_finding(waiver):
            return False
        return waiver.path not in unjudged_paths and judged(waiver)

    # Update the baseline, unless the run was cut short. Such a run must not replace a complete run's entries.
    entries = [entry for entry in settings.entries if entry.gate == gate]
    was_cut_short = any(missed.temporary for missed in unjudged)
    update_reason = None if was_cut_short else settings.update_reason
    if update_reason:
        entries = [entry for entry in entries if not is_stale(_as_waiver(entry))]
        already_listed = {entry.fingerprint for entry in (*entries, *settings.borrowed)}
        for finding in findings:
            if not finding.waiver and finding.fingerprint not in already_listed:
                entries.append(Entry.of(gate, finding, update_reason, mock=settings.mock))

    # Apply the baseline.
    in_baseline = baseline_waivers(settings, entries, change)
    findings = [_with_waiver(finding, in_baseline.get(finding.fingerprint)) for finding in findings]

    stale = []
    idle = []
    for waiver in dict.fromkeys([*on_lines.values(), *in_baseline.values()]):
        if is_stale(waiver):
            stale.append(waiver)
        elif not matches_a_finding(waiver):
            idle.append(waiver)
    return Report(
        gate=gate,
        findings=findings,
        stale=stale,
        idle=idle,
        unusable=unusable,
        unjudged=unjudged,
        settings_changed=settings.edited_by(change),
        settings_from=settings.ref,
        mock=settings.mock,
        new_baseline=entries if update_reason else None,
    )


def _with_waiver(finding: Finding, waiver: Waiver | None) -> Finding:
    """The finding with this waiver, unless it has one already."""
    if finding.waiver or waiver is None:
        return finding
    return replace(finding, waiver=waiver)


def baseline_waivers(
    settings: GateSettings[Any], entries: Iterable[Entry], change: ChangeSet | None
) -> dict[str, Waiver]:
    """The gate's waivers by fingerprint, from `entries` and from the entries that the settings borrow."""
    added = set()
    if change is not None and not change.is_existing_code:
        added = _added_strings(change, settings.relative(settings.baseline))
    waivers = {}
    for entry in (*settings.borrowed, *entries):
        if entry.gate == settings.gate:
            waivers[entry.fingerprint] = _as_waiver(entry, added=entry.fingerprint in added)
    return waivers


def _problem(waiver: Waiver, rules: Collection[str] | None) -> str | None:
    if not waiver.rule:
        return "it names no rule. Write ignore[RULE] and a reason."
    if rules is not None and waiver.rule not in rules:
        return "there is no such rule."
    if not waiver.reason:
        return "it gives no reason."
    return None


def _as_waiver(entry: Entry, *, added: bool = False) -> Waiver:
    return Waiver(
        source="baseline",
        rule=entry.rule,
        path=entry.path,
        reason=entry.reason,
        fingerprint=entry.fingerprint,
        added=added,
    )


def _added_strings(change: ChangeSet, path: str) -> set[str]:
    """The strings, such as fingerprints, that a change adds to a JSON file. A moved string is not added."""
    strings: dict[str, set[str]] = {"added": set(), "removed": set(), "context": set()}
    for line in change.diff.lines:
        if line.path == path:
            strings[line.kind].update(line.text.split('"'))
    return strings["added"] - strings["removed"]
