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
    """Print the findings that need attention. With `dropped`, those that were dropped or waived follow."""
    outcomes = conclusion.details
    standing = []
    set_aside = []
    for outcome in outcomes:
        if outcome.verdict.survives and not outcome.waiver:
            standing.append(outcome)
        else:
            set_aside.append(outcome)
    shown = standing + set_aside if dropped else standing
    table(["Verdict", "Finding"], map(_row, shown))
    verdicts = [outcome.verdict for outcome in outcomes if not outcome.waiver]
    say(", ".join(f"{verdicts.count(verdict)} {verdict}" for verdict in Verdict), "bold")
    say_remarks(conclusion.report)
    say_usage(conclusion.usage)


def _row(outcome: Outcome) -> list[Text]:
    notes = [outcome.reason]
    if outcome.duplicate_of:
        notes.append(outcome.duplicate_of)
    if outcome.possibly_older:
        notes.append("possibly older than this change")
    if outcome.waiver:
        notes.append(f"{outcome.verdict} waived: {outcome.waiver.reason}")
        verdict = styled("waived", QUIET)
    else:
        verdict = styled(outcome.verdict, _COLOURS.get(outcome.verdict, QUIET))
    finding = outcome.finding
    description = stacked(
        styled(f"{finding.file}:{finding.line}", "bold"),
        styled(finding.claim),
        styled(severity_of(outcome)),
        styled("; ".join(notes), QUIET),
    )
    return [verdict, description]
