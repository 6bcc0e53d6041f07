"""The outcomes as the terminal shows them."""

from collections.abc import Sequence

from rich.text import Text

from ...gates.gate import Conclusion
from ...gates.triage.policy import Verdict
from ...gates.triage.triage import Outcome, severity_of
from ..gates.printing import say_remarks
from ..shared.terminal import ASK, BAD, MILD, QUIET, say, say_usage, stacked, styled, table

_COLOURS = {Verdict.COMMENT: BAD, Verdict.ESCALATE: ASK, Verdict.NOTE: MILD}


def show(conclusion: Conclusion[Sequence[Outcome]], *, dropped: bool) -> None:
    outcomes = conclusion.details
    standing = [one for one in outcomes if one.verdict.survives and not one.waiver]
    set_aside = [one for one in outcomes if one.waiver or not one.verdict.survives]
    shown = standing + set_aside if dropped else standing
    table(["Verdict", "Finding"], map(_row, shown))
    verdicts = [one.verdict for one in outcomes if not one.waiver]
    say(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in Verdict), "bold")
    say_remarks(conclusion.report)
    say_usage(conclusion.usage)


def _row(outcome: Outcome) -> list[Text]:
    claim, waiver = outcome.finding, outcome.waiver
    notes = [
        outcome.reason,
        outcome.duplicate_of,
        outcome.possibly_older and "possibly older than this change",
        waiver and f"{outcome.verdict} waived: {waiver.reason}",
    ]
    return [
        styled("waived", QUIET) if waiver else styled(outcome.verdict, _COLOURS.get(outcome.verdict, QUIET)),
        stacked(
            styled(f"{claim.file}:{claim.line}", "bold"),
            styled(claim.claim),
            styled(severity_of(outcome)),
            styled("; ".join(note for note in notes if note), QUIET),
        ),
    ]
