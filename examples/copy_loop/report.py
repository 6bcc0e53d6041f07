"""A run as the terminal shows it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from examples.shared import BAD, GOOD, MILD, say, styled, table

from .history import Round, Summary, best_of

if TYPE_CHECKING:
    from rich.text import Text

_BAR_WIDTH = 20
_FATE_STYLES = {"fixed": GOOD, "returned": MILD, "never fixed": BAD}


def show(rounds: Sequence[Round], summary: Summary) -> None:
    best = best_of(rounds)
    _show_rounds(rounds, best)
    _show_issues(rounds, summary)
    say(f"Sentences quoted: {summary.sentences_quoted}.")
    gaps = summary.gaps
    if gaps:
        where = f" ({gaps.widest_on}, round {gaps.widest_in_round})" if gaps.widest else ""
        say(f"Gap between gradings: mean {gaps.mean:.3f}, widest {gaps.widest:.2f}{where}.")
    say()
    if best.issues:
        passage(f"Round {best.number} is the best, but FAILS:", best.draft, BAD)
    else:
        passage(f"Round {best.number} PASSES:", best.draft, GOOD)
    for note in best.feedback:
        say(f"- {note}", BAD)


def _show_rounds(rounds: Sequence[Round], best: Round) -> None:
    rows: list[list[str | Text]] = []
    for round_ in rounds:
        written = "afresh" if round_.fresh else "as a revision"
        bar = styled(_bar(round_.quality), GOOD if round_ is best else "")
        issues = styled(str(len(round_.issues))) if round_.issues else styled("none", GOOD)
        rows.append([str(round_.number), written, f"{round_.quality:.0%}", bar, issues])
    table(["Round", "Written", "Quality", "", "Issues"], rows)


def _show_issues(rounds: Sequence[Round], summary: Summary) -> None:
    # All the rounds share one column, with one character each, so that many rounds still fit. The column's
    # heading is the last digit of each round's number.
    heading = " ".join(str(round_.number % 10) for round_ in rounds)
    rows: list[list[str | Text]] = []
    for issue in summary.issues:
        marks = []
        for round_ in rounds:
            marks.append("x" if round_.number in issue.rounds else ".")
        rows.append(
            [issue.name, issue.found_by, " ".join(marks), styled(issue.fate, _FATE_STYLES[issue.fate])]
        )
    table(["Issue", "Found by", heading, "Outcome"], rows)


def _bar(quality: float) -> str:
    return ("#" * round(quality * _BAR_WIDTH)).ljust(_BAR_WIDTH, ".")


def passage(title: str, text: str, colour: str = "") -> None:
    say(title, f"bold {colour}")
    for line in ("", *text.split("\n"), ""):
        say(line)
