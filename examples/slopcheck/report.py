"""The terminal report."""

from collections import defaultdict

from rich.text import Text

from typesafe_jev.console.terminal import ASK, BAD, GOOD, MILD, QUIET, say, say_usage, stacked, styled, table

from .policy import Reading, Verdict
from .questions import PATTERNS
from .review import Review

_COLOURS = {Verdict.READY: GOOD, Verdict.POLISH: MILD, Verdict.REWORK: BAD, Verdict.HUMAN: ASK}


def show(review: Review, *, brief: bool) -> None:
    by_path: dict[str, dict[tuple[int, bool, str], list[Reading]]] = defaultdict(lambda: defaultdict(list))
    for reading in review.readings:
        if reading.standing != "clear" or not brief:
            by_path[reading.path][reading.line or 0, reading.removed, reading.code].append(reading)
    for path, verdict in review.files.items():
        say(f"{path}: {verdict}", f"bold {_COLOURS[verdict]}")
        table(
            ["Line", "Code and readings"],
            (
                [f"{'-' * removed}{number}", stacked(styled(code, "bold"), *_described(readings))]
                for (number, removed, code), readings in sorted(by_path[path].items())
            ),
        )

    strongest = {one.pattern: one.value for one in sorted(review.whole, key=lambda one: one.value)}
    if strongest and not brief:
        say(
            "Whole diff: " + _listed({name: strongest[name] for name in PATTERNS if name in strongest}), QUIET
        )
    for one in review.whole:
        if one.gap:
            title = PATTERNS[one.pattern].title
            where = ", ".join(one.paths[:5]) + " and others" * (len(one.paths) > 5)
            say(
                f"Coverage gap: {title} reads {one.value:.2f}, but on no line. Read {where}.",
                ASK,
            )
    for missed in review.unjudged:
        say(f"Not judged: {missed.path}. {missed.reason}", ASK)
    for skipped in review.skipped:
        say(f"Skipped: {skipped.path} ({skipped.reason})", MILD)
    say()
    say(review.verdict, f"bold {_COLOURS.get(review.verdict, '')}")
    say_usage(review.usage)


def _described(readings: list[Reading]) -> list[Text]:
    lines = []
    for reading in sorted(readings, key=lambda one: -one.value):
        pattern = PATTERNS[reading.pattern]
        if reading.standing != "clear":
            colour = "cyan" if reading.standing == "close call" else BAD if pattern.blocking else MILD
            lines.append(
                styled(f"{reading.value:.2f} {pattern.title} ({reading.standing}). {pattern.fix}", colour)
            )
    if clear := {one.pattern: one.value for one in readings if one.standing == "clear"}:
        lines.append(styled(_listed(clear), QUIET))
    return lines


def _listed(values: dict[str, float]) -> str:
    return ", ".join(f"{value:.2f} {name}" for name, value in values.items())
