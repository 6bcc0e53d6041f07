"""One table for all the options of a large `Each`, in place of a section for each."""

from collections.abc import Sequence
from typing import NamedTuple

from ...support.wording import counted
from ..metrics import Rates
from ..threshold import Threshold
from .blocks import Block, Note, TableBlock
from .lists import most_listed, note_of_the_rest
from .scores import promise_text

MOST_SECTIONS = 5
"""The most options of one `Each` that get their own section. A section's charts are slow to draw."""

_ROWS_IN_SHORT_REPORT = 20


class ScoredOption(NamedTuple):
    question: str
    """The name of its Noul, such as `topics.billing`."""
    option: str
    rates: Rates
    auc: float | None
    thresholds: Sequence[Threshold]
    refusal: str | None
    """Why it has no threshold, if it was given a target."""


def weakest_first(options: Sequence[ScoredOption]) -> list[ScoredOption]:
    """Sort by F1. On a tie, the option with more cases comes first, since it has more mistakes."""
    return sorted(options, key=lambda scored: (scored.rates.f1.value, -scored.rates.cases))


def table_of(options: Sequence[ScoredOption], *, full: bool) -> list[Block]:
    shown = most_listed(full) if full else _ROWS_IN_SHORT_REPORT
    rows = []
    for scored in options[:shown]:
        rates = [scored.rates.precision, scored.rates.recall, scored.rates.f1]
        # A terminal is too narrow for three intervals.
        cells = [str(rate) if full else f"{rate.value:.3f}" for rate in rates]
        auc = "" if scored.auc is None else f"{scored.auc:.3f}"
        rows.append([scored.option, f"{scored.rates.cases:,}", *cells, auc])
    return [
        Note(f"{counted(len(options), 'option')}, with the lowest F1 first. Yes is above 0.5."),
        TableBlock(["option", "cases", "precision", "recall", "F1", "AUC"], rows),
        *note_of_the_rest(options, shown),
    ]


def thresholds_of(options: Sequence[ScoredOption]) -> list[Block]:
    """For each option that was given a target, its promise or why there is none."""
    refused = [scored for scored in options if scored.refusal]
    rows = [[scored.option, f"No threshold. {scored.refusal}"] for scored in refused]
    for scored in options:
        if scored.thresholds:
            rows.append([scored.option, " ".join(map(promise_text, scored.thresholds))])
    if not rows:
        return []
    with_target = counted(len(rows), "option")
    if refused:
        note = Note(f"No threshold for {len(refused):,} of {with_target} with a target.", "warning")
    else:
        note = Note(f"There is a threshold for {with_target}.", "promise")
    shown = most_listed(full=True)
    return [note, TableBlock(["option", "threshold"], rows[:shown], 2), *note_of_the_rest(rows, shown)]
