"""The reviews as the terminal shows them."""

from collections.abc import Sequence

from rich.text import Text

from ...gates.gate import Conclusion
from ...gates.review.policy import Check
from ...gates.review.review import UnitReview
from ..gates.printing import say_remarks
from ..shared.terminal import ASK, BAD, GOOD, MILD, QUIET, say, say_usage, stacked, styled, table

_COLOURS = {"ok": GOOD, "FLAGGED": BAD}


def show(conclusion: Conclusion[Sequence[UnitReview]]) -> None:
    report = conclusion.report
    for unit in conclusion.details:
        say(f"{unit.name}: {unit.tokens:,} tokens. Weakest area: {unit.weakest}.", "bold")
        if unit.parts > 1:
            say(f"Judged in {unit.parts} parts, none of which saw all the code and tests.", MILD)
        table(["Status", "Reading", "Check"], map(_row, unit.checks))
    for missed in report.unjudged:
        say(missed.reason, ASK)
    say_remarks(report)
    if report.unjudged:
        say(f"Flags: {len(report.active)}. Units not judged: {len(report.unjudged)}", f"bold {ASK}")
    else:
        say(f"Flags: {len(report.active)}", f"bold {BAD if report.active else GOOD}")
    say_usage(conclusion.usage)


def _row(check: Check) -> list[str | Text]:
    reading = f"{check.reading:.2f}"
    if check.within_noise:
        reading += " (within noise)"
    lines = [styled(check.name)]
    if check.note:
        lines.append(styled(check.note, QUIET))
    return [styled(check.status, _COLOURS.get(check.status, MILD)), reading, stacked(*lines)]
