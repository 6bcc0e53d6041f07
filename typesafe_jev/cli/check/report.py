"""The text report."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from rich.console import Console

from ...gates.gate import Conclusion
from ...gates.rules.policy import Verdict, verdict_of
from ...gates.rules.readings import Reading
from ...gates.rules.review import Group, Review, Status, Summary
from ...support.wording import counted, listed
from ..gates.printing import say_remarks
from ..shared.terminal import ASK, BAD, GOOD, MILD, QUIET, say, say_usage, styled

_COLOURS = {Verdict.READY: GOOD, Verdict.POLISH: MILD, Verdict.REWORK: BAD, Verdict.HUMAN: ASK}


def show(conclusion: Conclusion[Review], *, brief: bool) -> None:
    review = conclusion.details
    console = Console()
    by_path = defaultdict(list)
    for group in review.findings:
        by_path[group.path].append(group)
    for path, verdict in review.files.items():
        console.print(styled(f"{path}: {verdict}", f"bold {_COLOURS[verdict]}"), soft_wrap=True)
        for group in by_path[path]:
            _show_group(console, group)
        if (others := review.other_patterns.get(path)) and not brief:
            _wrapped(console, 2, _other_readings(others), QUIET)
        if by_path[path] or not brief:
            console.print()

    for missed in review.unjudged:
        say(f"Not judged: {missed.path}. {missed.reason}", ASK)
    if review.verdict == Verdict.HUMAN and not review.files and not review.unjudged:
        say("Every file was skipped, so nothing was judged.", ASK)
    say_remarks(conclusion.report)
    say()
    say(review.verdict, f"bold {_COLOURS.get(review.verdict, '')}")
    say_usage(conclusion.usage)


def show_sweep(conclusion: Conclusion[Review], *, brief: bool) -> None:
    """With --all most files have nothing to report, so those are counted and not listed."""
    review = conclusion.details
    by_reason = defaultdict(list)
    for file in review.skipped:
        by_reason[file.reason].append(file.path)
    caveats = [
        f"Skipped: {counted(len(paths), 'file')} ({reason}): {listed(paths)}"
        for reason, paths in by_reason.items()
    ]
    caveats += conclusion.report.caveats
    asked_about = {reading.path for reading in review.readings}
    caveats.append(
        f"Read {counted(len(review.files), 'file')}, and judged "
        f"{counted(len(review.readings), 'candidate')} in {len(asked_about):,} of them."
    )
    with_findings = {group.path for group in review.findings}
    files = {path: verdict for path, verdict in review.files.items() if path in with_findings}
    report = replace(conclusion.report, skipped=(), caveats=caveats)
    show(replace(conclusion, details=replace(review, files=files), report=report), brief=brief)


def _show_group(console: Console, group: Group) -> None:
    if group.status in ("waived", "close call"):
        colour = "cyan"
    else:
        colour = _COLOURS[verdict_of(blocking=group.blocking, gap=group.gap)]
    weight = "blocking" if group.blocking else "polish"
    _wrapped(console, 2, f"{group.title} ({weight}, {group.status})", f"bold {colour}")
    _wrapped(console, 4, group.meaning)
    for line in group.lines:
        # Never wrapped, so that a terminal or an editor can follow path:line.
        console.print(styled(f"    {_row(line, group.status)}", colour), soft_wrap=True)
    if group.gap:
        _wrapped(
            console,
            4,
            "Coverage gap: Jev sees this in the file's change, but finds it on no line. Read it.",
            colour,
        )
    if group.fix:
        _wrapped(console, 4, f"Fix: {group.fix}")
    readings = "no candidate line" if group.strongest is None else f"strongest line {group.strongest:.2f}"
    if group.whole is not None:
        readings = f"whole diff {group.whole:.2f}, {readings}"
    _wrapped(console, 4, f"{readings.capitalize()}, threshold {group.threshold:.2f} [{group.pattern}]", QUIET)


def _row(line: Reading, status: Status) -> str:
    notes: list[str] = []
    if line.standing not in ("found", status):
        notes.append(line.standing)
    if line.removed:
        notes.append("removed")
    if line.waiver:
        notes.append(f"waived: {line.waiver.reason}")
    row = f"{line.path}:{line.line}  {line.value:.2f}  {line.code}"
    return f"{row}  ({'; '.join(notes)})" if notes else row


def _wrapped(console: Console, indent: int, text: str, style: str = "") -> None:
    margin = " " * indent
    for line in textwrap.wrap(text, max(40, console.width), initial_indent=margin, subsequent_indent=margin):
        console.print(styled(line, style), soft_wrap=True)


def _other_readings(others: Mapping[str, Summary]) -> str:
    if all(summary.whole is None for summary in others.values()):
        strongest = (f"{name}={_number(summary.strongest)}" for name, summary in others.items())
        return f"Other rules (strongest line): {', '.join(strongest)}"
    pairs = (
        f"{name}={_number(summary.whole)}/{_number(summary.strongest)}" for name, summary in others.items()
    )
    return f"Other patterns (whole diff/strongest line): {', '.join(pairs)}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
