"""Turning readings into findings, and matching the findings with waivers.

A *reading* is Jev's probability that a rule is broken. There are two ways for it to become a finding:

- The reading for a *candidate*, such as a function or a line, reaches the rule's threshold.
- The reading for a file's whole diff is high, although no candidate in it reaches the threshold. This is
  called a *coverage gap*.

A *waiver* accepts a finding. It is either a comment in the code or an entry in the baseline file. A waiver on
a candidate also covers a coverage gap in the same part of the diff.

To see why, suppose that the threshold is 0.85, the whole diff reads 0.9, and its one bad line is waived. If
the line reads 0.86, it is a waived finding, and the file passes. If the line reads 0.84, it is no finding,
and so there is a gap. Without this rule, the file would fail at 0.84 and pass at 0.86.

A waiver that accepts nothing is reported as *stale* if its code was judged or is gone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from ...split.hunks import DiffLine
from ..findings import Finding, Missed, Report, Waiver, fingerprint
from ..settings import GateSettings
from ..sources import ChangeSet
from ..waivers import baseline_waivers, inline_waivers, is_directive, settle, without_waiver
from .candidates import Candidate, Survey, digest
from .changes import Change
from .policy import RuleSettings
from .questions import Key, SurveyedFiles
from .readings import PartReading, Reading, WholeReading
from .rulebook import Rulebook
from .rules import GateRule
from .stored_anchors import StoredAnchors
from .syntax import language_of


class _Waivers:
    """The waivers that bear on one change, from its files' comments and from the baseline."""

    def __init__(
        self,
        settings: GateSettings[RuleSettings],
        source: ChangeSet,
        files: SurveyedFiles,
        rulebook: Rulebook,
        stored_anchors: StoredAnchors,
    ) -> None:
        self._settings = settings
        self._files = files
        self._rulebook = rulebook
        self._stored_anchors = stored_anchors
        self._in_baseline = baseline_waivers(settings, settings.entries, source)
        """By fingerprint, the baseline's waivers."""
        self._rules_in_baseline = {(waiver.path, waiver.rule) for waiver in self._in_baseline.values()}
        self._renamed_paths = {file.old_path for file in source.diff.files if file.status == "renamed"}
        self._is_gone = source.is_gone
        self._eligible = cache(self._find_eligible)
        self._cached_index = cache(self._index_eligible)
        self._comment_on: dict[tuple[str, Candidate], Waiver] = {}
        """By rule and candidate, the waiver from a comment that covers it."""
        self.comments: list[Waiver] = []
        """The waivers from comments."""
        for survey in files.surveys.values():
            for waiver in _written_in(settings.gate, survey):
                if rulebook.leaves_to_others(waiver.path, waiver.rule):
                    continue
                if source.is_existing_code:  # With --all every line counts as added, but no waiver is new.
                    waiver = replace(waiver, added=False)
                self._add_comment(waiver, survey)

    def _add_comment(self, waiver: Waiver, survey: Survey) -> None:
        """Record a comment's waiver against each candidate that it covers.

        The comment can be anywhere inside a candidate, but `settle` matches waivers with findings by line
        number. So each candidate gets a copy of the waiver that has the candidate's line number.
        """
        candidates = _covered_by(waiver, self._eligible(waiver.path, waiver.rule), survey)
        if not candidates:
            self.comments.append(waiver)
            return
        copies = {candidate: replace(waiver, line=_line_of(candidate)) for candidate in candidates}
        # Two candidates on one line get equal copies, which must be listed only once.
        self.comments.extend(dict.fromkeys(copies.values()))
        if waiver.reason:  # A waiver that gives no reason waives nothing.
            for candidate, copy in copies.items():
                self._comment_on[waiver.rule, candidate] = copy

    def _find_eligible(self, path: str, name: str) -> list[Candidate]:
        """The file's candidates, changed or not, that a waiver for this rule could cover."""
        rule = self._files.rules[path].get(name)
        if rule is None:
            return []
        survey = self._files.surveys[path]
        eligible = []
        for candidate in survey.candidates + survey.complete.untouched:
            # A coverage gap can be caused by any candidate of the rule's kinds, even by one that the rule's
            # other conditions leave without a question of its own.
            may_cause_a_gap = rule.whole and candidate.kind in rule.on
            if may_cause_a_gap or self._rulebook.applies(name, rule, survey.complete, candidate):
                eligible.append(candidate)
        return eligible

    def _index_eligible(self, path: str, name: str) -> dict[str | int | None, list[Candidate]]:
        """The eligible candidates, each under two keys: its line number, and its fingerprint.

        A comment names a candidate by the first key, and a baseline entry names it by the second.
        """
        index: dict[str | int | None, list[Candidate]] = defaultdict(list)
        for candidate in self._eligible(path, name):
            index[_line_of(candidate)].append(candidate)
            index[self._fingerprint(name, candidate)].append(candidate)
        return index

    def _fingerprint(self, name: str, candidate: Candidate) -> str:
        return fingerprint(self._settings.gate, name, candidate.line.path, self.anchor(name, candidate))

    def anchor(self, name: str, candidate: Candidate) -> str:
        """The text from which a candidate's fingerprint is made.

        A candidate can have several such anchors. One that the baseline lists is preferred.
        """
        path = candidate.line.path
        anchors = self._files.surveys[path].anchors(candidate)
        if (path, name) not in self._rules_in_baseline:
            return anchors[0]

        def is_listed(anchor: str) -> bool:
            return fingerprint(self._settings.gate, name, path, anchor) in self._in_baseline

        listed = next(filter(is_listed, anchors), None)
        return listed or self._stored_anchors.listed_anchor(candidate, is_listed) or anchors[0]

    def _on_candidate(self, name: str, candidate: Candidate) -> Waiver | None:
        if waiver := self._comment_on.get((name, candidate)):
            return waiver
        return self._in_baseline.get(self._fingerprint(name, candidate))

    def on_gap(self, gap: PartReading) -> Waiver | None:
        """A waiver for a part's coverage gap. It can be on any candidate or added line in the part."""
        name = gap.reading.pattern
        path = gap.reading.paths[0]
        for candidate in self._files.candidates(gap.part):
            if waiver := self._on_candidate(name, candidate):
                return waiver
        added_lines = {line.new_number for line in gap.part.lines if line.kind == "added"}
        for waiver in self.comments:
            if waiver.path == path and waiver.rule == name and waiver.reason and waiver.line in added_lines:
                return waiver
        return None

    def is_stale_if_unused(self, waiver: Waiver) -> bool:
        """True if this run saw enough to know that the waiver is not needed, should it match no finding.

        That is so if Jev was asked about the waiver's code, or if that code or its rule is gone.
        """
        path = waiver.path
        name = waiver.rule
        if path not in self._files.surveys:
            # The file was not judged, so the waiver is stale only if the file is gone from this path.
            return path in self._renamed_paths or self._is_gone(path)

        rule = self._files.rules[path].get(name)
        if rule is None:
            # A rule that exists may only be switched off for now. A waiver for a deleted rule is stale.
            rule_exists = name in self._rulebook.rules or self._rulebook.leaves_to_others(path, name)
            return not rule_exists and self._settings.covers(path)

        candidates = self._cached_index(path, name).get(waiver.fingerprint or waiver.line)
        if candidates:
            return any(name in self._files.asked.get(candidate, ()) for candidate in candidates)

        # No candidate fits the waiver. That shows that its code is gone only if all the candidates are known.
        # They are not known for a rule that asks about hunks, because unchanged code has no hunks.
        falls_back_to_hunks = language_of(path) is None and "line" not in rule.on
        if "hunk" in rule.on or falls_back_to_hunks:
            return False
        return self._files.surveys[path].change.whole


def apply_waivers(
    settings: GateSettings[RuleSettings],
    source: ChangeSet,
    files: SurveyedFiles,
    rulebook: Rulebook,
    stored_anchors: StoredAnchors,
    lines: Mapping[Key, Reading],
    parts: Sequence[PartReading],
    unjudged: Sequence[Missed],
) -> tuple[list[Reading], list[WholeReading], Report]:
    """Make the findings, and find the waiver of each.

    Returns:
        The readings of `lines` and the readings of `parts`, with their waivers filled in, and the report.
    """
    waivers = _Waivers(settings, source, files, rulebook, stored_anchors)
    on_lines = _findings_on_lines(lines, files, waivers)
    gaps = _coverage_gaps(parts, files, waivers, stored_anchors)
    report = settle(
        settings,
        [*on_lines.values(), *gaps.values()],
        waivers.comments,
        unjudged=unjudged,
        rules=rulebook.rules,
        judged=waivers.is_stale_if_unused,
        change=source,
    )
    # The report has the findings in the order that they were given, each with its waiver.
    waivers_found = [finding.waiver for finding in report.findings]
    waiver_on_line = dict(zip(on_lines, waivers_found[: len(on_lines)], strict=True))
    waiver_on_gap = dict(zip(gaps, waivers_found[len(on_lines) :], strict=True))

    line_readings = []
    for key, reading in lines.items():
        if key in waiver_on_line:
            reading = replace(reading, waiver=waiver_on_line[key])
        line_readings.append(reading)
    whole_readings = []
    for part in parts:
        whole = part.reading
        if whole.gap:
            rule_name = whole.pattern
            whole = replace(whole, waiver=waiver_on_gap[rule_name, whole.paths[0]])
        whole_readings.append(whole)
    return line_readings, whole_readings, report


def _findings_on_lines(
    lines: Mapping[Key, Reading], files: SurveyedFiles, waivers: _Waivers
) -> dict[Key, Finding]:
    """A finding for each candidate whose reading reaches its rule's threshold."""
    candidates: dict[tuple[str, DiffLine | None], Candidate] = {}
    for candidate, names in files.asked.items():
        for name in names:
            candidates[name, candidate.line] = candidate
    findings = {}
    for key, reading in lines.items():
        if reading.standing == "found":
            candidate = candidates[key.rule, key.line]
            anchor = waivers.anchor(key.rule, candidate)
            findings[key] = _finding_on_a_line(
                reading, candidate, anchor, files.rules[reading.path][key.rule]
            )
    return findings


def _coverage_gaps(
    parts: Sequence[PartReading], files: SurveyedFiles, waivers: _Waivers, stored_anchors: StoredAnchors
) -> dict[tuple[str, str], Finding]:
    """By rule and path, one finding for all the coverage gaps in a file's parts."""
    gaps_by_file = defaultdict(list)
    for part in parts:
        if part.reading.gap:
            gaps_by_file[part.reading.pattern, part.reading.paths[0]].append(part)
    findings = {}
    for (name, path), gaps in gaps_by_file.items():
        highest = max(gap.reading.value for gap in gaps)
        change = stored_anchors.change_for_a_gap(path)
        finding = _finding_for_a_gap(name, highest, change, files.rules[path][name])
        # The finding is waived only if the gap in every part is waived.
        gap_waivers = [waivers.on_gap(gap) for gap in gaps]
        if all(gap_waivers):
            finding = replace(finding, waiver=gap_waivers[0])
        findings[name, path] = finding
    return findings


def _covered_by(waiver: Waiver, candidates: Sequence[Candidate], survey: Survey) -> list[Candidate]:
    """The candidates that a waiver's comment covers.

    Normally these are the candidates that start on the waiver's line. If there are none, a formatter may have
    moved the comment, so it covers the smallest candidate around it.
    """
    on_its_line = [candidate for candidate in candidates if waiver.line in candidate.new_lines]
    # A directive to another tool, such as `// @ts-ignore`, may stand between the comment and the line that it
    # is for. That directive can be a candidate itself, and the waiver covers it too.
    on_its_line += [
        candidate for candidate in candidates if _is_directive_for(candidate, waiver.line, survey)
    ]
    if on_its_line:
        return on_its_line
    around = [
        candidate for candidate in candidates if waiver.line in _new_line_numbers(candidate.rows, survey)
    ]
    if not around:
        return []
    return [min(around, key=lambda candidate: len(candidate.rows))]


def _is_directive_for(candidate: Candidate, line: int | None, survey: Survey) -> bool:
    """True if the candidate is a directive, and only other directives come between it and this line."""
    rows = survey.change.rows
    if candidate.line.kind == "removed" or not is_directive(candidate.line.text):
        return False
    for index in range(candidate.rows.stop, len(rows)):
        if rows[index].new_number and not is_directive(rows[index].text):
            return rows[index].new_number == line
    return False


def _new_line_numbers(rows: range, survey: Survey) -> range:
    """The lines of the new version that these rows span."""

    def first_number(indexes: Iterable[int]) -> int:
        for index in indexes:
            if number := survey.change.rows[index].new_number:
                return number
        return 0

    return range(first_number(rows), first_number(reversed(rows)) + 1)


def _line_of(candidate: Candidate) -> int | None:
    """The line on which a candidate's finding is shown. For removed code, it is the line in its place."""
    if candidate.line.kind == "removed":
        return next(iter(candidate.new_lines), None)
    return candidate.line.new_number


def _finding_on_a_line(reading: Reading, candidate: Candidate, anchor: str, rule: GateRule) -> Finding:
    code = f"the removed line {reading.line}" if reading.removed else "this line"
    return Finding(
        rule=rule.described(reading.pattern),
        level="error" if rule.blocking else "warning",
        message=f"{rule.meaning} Jev reads {reading.value:.2f} for {code}: {reading.code}",
        path=reading.path,
        line=_line_of(candidate),
        anchor=anchor,
    )


def _finding_for_a_gap(name: str, value: float, change: Change, rule: GateRule) -> Finding:
    """A coverage gap has no line, so its anchor is a digest of everything that changed in its file."""
    return Finding(
        rule=rule.described(name),
        level="error" if rule.blocking else "warning",
        message=f"{rule.meaning} Jev reads {value:.2f} for this file's change, but finds it on no line.",
        path=change.path,
        anchor=f"coverage gap in change {digest(change.rows)}",
    )


def _written_in(gate: str, survey: Survey) -> Iterator[Waiver]:
    """The waivers in a file's comments.

    `inline_waivers` reads plain text, and would take a string that quotes a waiver for a real one. So it is
    given a copy of the file in which the code is blanked out, and only true comments are left.
    """
    if not survey.waiver_comments:
        return
    rows = survey.change.rows
    lines = {}
    for row in rows:
        if row.new_number:
            # Directives to other tools are kept, because a waiver skips them to find the line that it is for.
            lines[row.new_number] = without_waiver(row.text) if is_directive(row.text) else ""

    added_lines = set()
    removed_text = "\n".join(row.text for row in rows if row.kind == "removed")
    for index, comment in survey.waiver_comments.items():
        row = rows[index]
        if not row.new_number:
            continue
        # A comment on a line of its own is for the next line. In JSX, such a comment is inside braces.
        has_own_line = row.text.strip().strip("{}") == comment.strip()
        # Any other comment is for its own line, which `inline_waivers` tells by some text coming before it.
        lines[row.new_number] = comment if has_own_line else f"placeholder {comment}"
        # A waiver is not new if its line was only edited or moved.
        if row.kind == "added" and comment not in removed_text:
            added_lines.add(row.new_number)
    yield from inline_waivers(gate, survey.change.path, lines, added_lines)
