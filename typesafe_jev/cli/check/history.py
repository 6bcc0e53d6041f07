"""`--history N`: what the gate would have read, and blocked, in each of the last N commits.

Each commit goes through the same `RulesGate` as a change under review, with today's settings, so the
requests are those that the gate would have sent. The next commits are read and sent while one waits for its
answers, and their rows are written in order.
"""

import argparse
import sys
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, redirect_stdout
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from ...gates.findings import MOCK_READINGS, Report
from ...gates.gate import Asking, Service
from ...gates.rules.combined import RulesGate
from ...gates.rules.packages import Packages
from ...gates.rules.review import Review
from ...gates.rules.rulebook import Rulebook
from ...gates.sources import from_commit, last_commits, tracked_files
from ...limits import Limits
from ...split.results import Plan
from ...support.failures import InputError
from ...support.wording import counted, listed
from ..gates.run import check_outputs, dry_run
from ..gates.service import open_service
from ..shared.json_output import print_json
from ..shared.service import planning_limits
from ..shared.stops import ExitCode, print_note, usage_line
from ..shared.terminal import say, table
from .table import open_readings

# Enough to hide a slow reply behind the reading of other commits. Each one is held in memory.
_COMMITS_AT_ONCE = 16
# Reading a commit runs git several times. A few threads let one commit be parsed while git reads the next.
_READERS = 3


@dataclass
class RuleRecord:
    """One rule over all the commits. The fields are keys of the JSON summary."""

    readings: int = 0
    findings: int = 0
    """Findings and coverage gaps that are not waived."""
    commits_with_findings: int = 0
    commits_blocked: int = 0


@dataclass
class Summary:
    commits: int
    rules: dict[str, RuleRecord]
    commits_blocked: int = 0
    commits_not_judged: list[str] = field(default_factory=list)
    """The commits in which at least one file was not judged."""
    files_skipped: int = 0
    mock: bool = False

    def add(self, commit: str, review: Review, report: Report) -> None:
        readings = Counter(reading.pattern for reading in review.readings)
        findings = Counter(finding.rule.id for finding in report.active)
        blocking = {finding.rule.id for finding in report.active if finding.level == "error"}
        for name, record in self.rules.items():
            record.readings += readings[name]
            record.findings += findings[name]
            record.commits_with_findings += name in findings
            record.commits_blocked += name in blocking
        self.commits_blocked += bool(blocking)
        self.mock |= report.mock
        self.files_skipped += len(report.skipped)
        if report.unjudged:
            self.commits_not_judged.append(commit)


def run_history(packages: Packages, args: argparse.Namespace) -> ExitCode:
    """Findings in past commits fail nothing. The exit code says only whether the table is complete."""
    settings = packages.root.settings
    rulebook = packages.root.rulebook
    names = chain.from_iterable(scope.rulebook.asked for scope in packages.all_scopes())
    asked = list(dict.fromkeys(names))
    _check_flags(args, asked)
    commits = last_commits(args.history)
    if rulebook.has_paths:
        for caveat in rulebook.check_paths(tracked_files(settings.root)):
            print_note(caveat)
    if len(commits) < args.history:
        print_note(f"This clone has only {counted(len(commits), 'commit')} to judge.")

    limits = planning_limits(args)

    def gate_for(commit: str) -> RulesGate:
        return RulesGate(packages, from_commit(commit), limits, checks_settings=False)

    def plans(limits: Limits) -> Iterator[Plan[Any]]:
        for commit in commits:
            gate = gate_for(commit)
            for sentence in gate.unplanned():
                print_note(sentence)
            yield from gate.plans(limits)

    if args.dry_run:
        return dry_run(plans, args)
    check_outputs(args, settings)
    summary = Summary(len(commits), {name: RuleRecord() for name in asked})
    is_complete = True
    with (
        closing(_read_ahead(gate_for, commits)) as gates,
        open_service(args) as service,
        open_readings(args.output, service.tally, args.rule) as write_rows,
    ):
        started = _started_ahead(gates, service)
        for number, (commit, (gate, asking)) in enumerate(zip(commits, started, strict=True), 1):
            results = asking.results(f"Commit {number} of {len(commits)}")
            service.tally.stop_if_mistaken()
            review, report = gate.review(service, results)
            summary.add(commit, review, report)
            is_complete &= not review.unjudged
            write_rows(gate.table_rows(results, commit))

    with redirect_stdout(sys.stdout if args.output else sys.stderr):
        if args.format == "json":
            print_json({**vars(summary), "not_asked": rulebook.not_asked, "usage": service.usage})
        else:
            _show(summary, rulebook)
            say(usage_line(service.usage))
    return ExitCode.PASSED if is_complete else ExitCode.NOT_JUDGED


def _read_ahead(
    gate_for: Callable[[str], RulesGate], commits: Iterable[str]
) -> Generator[RulesGate, None, None]:
    """Each commit's gate in order, while the next few are being read."""
    being_read: deque[Future[RulesGate]] = deque()
    with ThreadPoolExecutor(_READERS) as readers:
        for commit in commits:
            being_read.append(readers.submit(gate_for, commit))
            if len(being_read) >= _READERS:
                yield being_read.popleft().result()
        while being_read:
            yield being_read.popleft().result()


def _started_ahead(gates: Iterable[RulesGate], service: Service) -> Iterator[tuple[RulesGate, Asking]]:
    """Each gate in order, with its requests and those of the next few already under way."""
    under_way: deque[tuple[RulesGate, Asking]] = deque()
    for gate in gates:
        under_way.append((gate, gate.start(service)))
        # A commit that has its answers is handed on at once, so that an interrupt loses few rows.
        while under_way and (len(under_way) >= _COMMITS_AT_ONCE or under_way[0][1].is_done):
            yield under_way.popleft()
    yield from under_way


def _check_flags(args: argparse.Namespace, asked: Sequence[str]) -> None:
    if args.update_baseline or args.format not in ("text", "json"):
        raise InputError("--history cannot be used with --update-baseline. Its --format is text or json.")
    if args.format == "json" and not (args.output or args.dry_run):
        raise InputError("--history with --json prints the summary, so give -o FILE for the table.")
    if unknown := [name for name in args.rule if name not in asked]:
        raise InputError(f"--rule: no rule {unknown[0]!r} is asked. The rules are {', '.join(asked)}.")


def _show(summary: Summary, rulebook: Rulebook) -> None:
    rows = []
    for name, record in summary.rules.items():
        counts = [f"{count:,}" for count in vars(record).values()]
        rows.append([name, *counts])
    table(["Rule", "Readings", "Findings", "In commits", "Blocked"], rows)
    for name, reason in rulebook.not_asked.items():
        say(f"Not asked: {name} ({reason})")
    say(f"Would have blocked {summary.commits_blocked:,} of {counted(summary.commits, 'commit')}.", "bold")
    if missed := [commit[:8] for commit in summary.commits_not_judged]:
        say(f"Commits not wholly judged, which also fails the gate: {len(missed):,} ({listed(missed)}).")
    if summary.mock:
        say(MOCK_READINGS)
    if summary.files_skipped:
        say(f"Files skipped: {summary.files_skipped:,}.")
