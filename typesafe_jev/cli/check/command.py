"""`jev slopcheck`: is this change careless machine-written code?

Code lists the places worth a question and owns the verdict. Jev only judges. In the order that they run:

| Module | Job |
|---|---|
| `command` | The steps below, from a command line to an exit code |
| `sources`, `pull_requests` | The diff, and the whole text of each file in the version under review |
| `syntax` | What is written where in a file, for each language |
| `changes`, `candidates` | Which of those things the change touched |
| `patterns`, `questions`, `references` | What is asked about each file, and what Jev is shown |
| `readings`, `waived`, `policy`, `review` | From answers to findings, waivers and verdicts |
| `report` | The text report |
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...answers import Usage
from ...errors import BudgetError, TooLargeError
from ...split.diff import Diff
from ...split.diff.globs import Globs
from ...split.hunks import DiffFile
from ...split.planner import plan
from ...split.protocol import Skipped
from ..gates.formats import emit
from ..gates.settings import load_settings
from ..gates.sources import MAX_SOURCE_BYTES, THE_REST, Source, from_git
from ..shared.service import make_client, planning_limits, report_dry_run
from ..shared.stops import ExitCode, InputError, print_note
from ..shared.terminal import progress_bar
from ..slopcheck.patterns import PATTERNS
from .candidates import Survey, survey
from .changes import Change
from .policy import Table, Verdict, worst
from .pull_requests import from_pull_request
from .questions import Round, rounds
from .readings import Result, line_readings, whole_readings
from .report import show
from .review import Review, file_verdicts, grouped
from .syntax import language_of
from .waived import GATE, apply_waivers


def slopcheck(args: argparse.Namespace) -> ExitCode:
    settings = load_settings(GATE, Table, args, config=args.config)
    table = settings.table
    not_asked = _not_asked(table, args.goal)
    patterns = {name: one for name, one in PATTERNS.items() if name not in not_asked}
    if not patterns:
        raise InputError("Every pattern is off, so there is nothing to ask.")

    source = _source(args, settings.root)
    # The baseline quotes the code that it waives, which would be found all over again.
    globs = [*table.exclude, *args.exclude, f"/{settings.relative(settings.baseline)}"]
    diff = source.diff.exclude(*globs)
    surveys, unjudged = _surveys(diff, source)
    excluded = Globs(globs)
    unjudged += [one for one in source.unavailable if one.path == THE_REST or not excluded.match(one.path)]
    to_ask = rounds(diff, surveys, patterns, args.goal)

    if args.dry_run:
        limits = planning_limits(args)
        plans = (plan(one.diff, one.questions, state=one.state, per="file", limits=limits) for one in to_ask)
        report_dry_run(plans, args, as_json=args.format == "json")
        for one in unjudged:
            print_note(f"Would not be judged: {one.path}. {one.reason}")
        return ExitCode.PASSED

    results = _ask(args, to_ask)
    missed = {one.part.files[0].path: one.reason for result in results for one in result.unjudged}
    unjudged += [Skipped(path, reason) for path, reason in missed.items()]
    lines = line_readings(results, table)
    whole = whole_readings(results, lines, table)
    readings, whole, report = apply_waivers(settings, source.diff, surveys, patterns, lines, whole, unjudged)

    findings, others = grouped(surveys, readings, whole, table)
    files = file_verdicts(surveys, findings, unjudged)
    all_skipped = diff.skipped and not files and not table.allow_all_skipped
    review = Review(
        verdict=Verdict.HUMAN if all_skipped else worst(files.values()),
        files=files,
        findings=findings,
        other_patterns=others,
        readings=readings,
        whole=whole,
        not_asked=not_asked,
        unjudged=unjudged,
        skipped=diff.skipped,
        read_from_hunks=[path for path, one in surveys.items() if _is_partly_read(one)],
        thresholds=table.thresholds,
        usage=sum((result.usage for result in results), Usage()),
    )
    if all_skipped:  # SARIF and annotations have no verdict, and must not look like a pass.
        report = replace(
            report, unjudged=[Skipped(one.path, f"Skipped: {one.reason}") for one in diff.skipped]
        )
    emit(args.format, report, document=vars(review), show=lambda: show(review, report, brief=args.brief))
    return review.verdict.exit_code


def _not_asked(table: Table, goal: str | None) -> dict[str, str]:
    return {
        name: "off" if name in table.off else "no --goal"
        for name, one in PATTERNS.items()
        if name in table.off or (one.needs_goal and not goal)
    }


def _source(args: argparse.Namespace, root: Path) -> Source:
    if args.patch is not None:
        return Source(Diff.read(sys.stdin.buffer if args.patch == "-" else args.patch))
    if args.pr is not None:
        return from_pull_request(args.pr)
    return from_git(root, staged=args.staged, base=args.base, untracked=args.untracked)


def _surveys(diff: Diff, source: Source) -> tuple[dict[str, Survey], list[Skipped]]:
    """What is in each file that can be judged, and the files that are too large to look through."""
    entries: dict[str, list[DiffFile]] = defaultdict(list)
    for file in diff.files:
        if not file.binary:
            entries[file.path].append(file)
    edited = [
        path
        for path, (file, *_) in entries.items()
        if language_of(path) and file.hunks and file.status not in ("added", "deleted")
    ]
    texts = source.read(edited) if edited else {}
    surveys, too_large = {}, []
    for path, own in entries.items():
        try:
            if language_of(path) and sum(len(file.text) for file in own) > MAX_SOURCE_BYTES:
                raise TooLargeError(f"Its diff is over {MAX_SOURCE_BYTES >> 20} MiB.")
            surveys[path] = survey(Change.of(own, texts.get(path)))
        except TooLargeError as error:
            too_large.append(Skipped(path, f"{error} If it is generated, exclude it."))
    return surveys, too_large


def _is_partly_read(found: Survey) -> bool:
    return bool(language_of(found.change.path) and found.change.rows and not found.change.whole)


def _ask(args: argparse.Namespace, to_ask: Sequence[Round]) -> list[Result]:
    results: list[Result] = []
    with make_client(args) as jev:
        for number, one in enumerate(to_ask, 1):
            with progress_bar(f"Judging, round {number} of {len(to_ask)}") as progress:
                result = jev.ask_split(
                    one.diff,
                    one.questions,
                    state=one.state,
                    per="file",
                    allow_partial=True,
                    progress=progress,
                )
            results.append(result)
            # A wrong key is a mistake in the set-up. Once answers are paid for, they are reported.
            fatal = [missed.error for missed in result.unjudged if missed.error.fatal]
            if fatal and not isinstance(fatal[0], BudgetError) and not any(one.judged for one in results):
                raise fatal[0]
    return results
