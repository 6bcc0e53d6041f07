"""The text report."""

import textwrap
from collections import defaultdict

from rich.console import Console

from ..gates.findings import Report
from ..gates.formats import say_waivers
from ..shared.terminal import ASK, BAD, GOOD, MILD, QUIET, say, say_usage, styled
from .policy import Verdict
from .readings import Reading
from .review import Group, Review, Status, Summary

_COLOURS = {Verdict.READY: GOOD, Verdict.POLISH: MILD, Verdict.REWORK: BAD, Verdict.HUMAN: ASK}


def show(review: Review, report: Report, *, brief: bool) -> None:
    console = Console()
    by_path = defaultdict(list)
    for group in review.findings:
        by_path[group.path].append(group)
    for path, verdict in review.files.items():
        console.print(styled(f"{path}: {verdict}", f"bold {_COLOURS[verdict]}"), soft_wrap=True)
        for group in by_path[path]:
            _show_group(console, group)
        if (others := review.other_patterns.get(path)) and not brief:
            listed = ", ".join(f"{name}={_pair(one)}" for name, one in others.items())
            _wrapped(console, 2, f"Other patterns (whole diff/strongest line): {listed}", QUIET)
        if by_path[path] or not brief:
            console.print()

    for name, reason in review.not_asked.items():
        say(f"Not asked: {name} ({reason})", QUIET)
    if review.read_from_hunks:
        say(
            f"Files read from their hunks alone, which can hide a candidate: {len(review.read_from_hunks)}",
            QUIET,
        )
    for skipped in review.skipped:
        say(f"Skipped: {skipped.path} ({skipped.reason})", MILD)
    for missed in review.unjudged:
        say(f"Not judged: {missed.path}. {missed.reason}", ASK)
    if review.verdict == Verdict.HUMAN and not review.files:
        say("Every file was skipped, so nothing was judged.", ASK)
    say_waivers(report)
    say()
    say(review.verdict, f"bold {_COLOURS.get(review.verdict, '')}")
    say_usage(review.usage)


def _show_group(console: Console, group: Group) -> None:
    if group.status in ("waived", "close call"):
        colour = "cyan"
    else:
        colour = MILD if not group.blocking else ASK if group.gap else BAD
    weight = "blocking" if group.blocking else "polish"
    _wrapped(console, 2, f"{group.title} ({weight}, {group.status})", f"bold {colour}")
    _wrapped(console, 4, group.meaning)
    for line in group.lines:
        # Never wrapped, so that a terminal or an editor can follow path:line.
        console.print(styled(f"    {_row(line, group.status)}", colour), soft_wrap=True)
    if group.gap:
        _wrapped(
            console, 4, "Coverage gap: Jev sees this in the file's change, but on no line. Read it.", colour
        )
    _wrapped(console, 4, f"Fix: {group.fix}")
    strongest = "no candidate line" if group.strongest is None else f"strongest line {group.strongest:.2f}"
    readings = f"Whole diff {_number(group.whole)}, {strongest}"
    _wrapped(console, 4, f"{readings}, threshold {group.threshold:.2f} [{group.pattern}]", QUIET)


def _row(line: Reading, status: Status) -> str:
    notes = [line.standing] * (line.standing not in ("found", status)) + ["removed"] * line.removed
    notes += [f"waived: {line.waiver.reason}"] if line.waiver else []
    return f"{line.path}:{line.line}  {line.value:.2f}  {line.code}" + (
        f"  ({'; '.join(notes)})" if notes else ""
    )


def _wrapped(console: Console, indent: int, text: str, style: str = "") -> None:
    margin = " " * indent
    for line in textwrap.wrap(text, max(40, console.width), initial_indent=margin, subsequent_indent=margin):
        console.print(styled(line, style), soft_wrap=True)


def _pair(summary: Summary) -> str:
    return f"{_number(summary.whole)}/{_number(summary.strongest)}"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"
