"""Noticing, with no labels, that a decision is made far more or less often than when its policy was made.

With enough rows, any trifling change is significant, so only a large one is reported. The share then and the
share now each get a one-sided bound towards the other, and those bounds must still be apart by `_FACTOR`.
The share then is itself from a sample, which is why it needs a bound too.

`_RISK` is the chance of any false alarm in a batch. It is divided among all the changes that are watched for,
so that a policy with many questions or options raises no more false alarms than one with a single question.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..support.wording import counted, listed, visible
from .bounds import is_clearly_over, is_clearly_under, lower_bound, upper_bound
from .rules import Outcome, QuestionRule, Shares, outcome_name

_FACTOR = 1.25
_RISK = 0.01


@dataclass(frozen=True, kw_only=True)
class Shift:
    """A decision that is made far more or less often than it was. Printing it gives one line."""

    question: str
    """The question's name."""
    decision: bool | str | int | None
    """The decision, as `Decision.row` gives it. None is unsure."""
    share: float
    """The share of the new rows that got this decision."""
    rows: int
    """How many new rows there were."""
    expected: float
    """The share when the policy was made."""

    def __str__(self) -> str:
        decision = "unsure" if self.decision is None else outcome_name(self.decision)
        if type(self.decision) is int:
            decision = f"level {decision}"
        return visible(
            f"{self.question}: {decision} for {_percent(self.share)} of {counted(self.rows, 'row')}, "
            f"against {_percent(self.expected)} when the policy was made"
        )


def _percent(share: float) -> str:
    """One decimal, or more for a rare decision that would otherwise look as if it was never made."""
    return f"{share:.3%}" if 0 < share < 0.001 else f"{share:.1%}"


class DecisionCounts:
    """How often each decision has been made. Its memory does not grow with the rows."""

    def __init__(self, rules: Sequence[QuestionRule]) -> None:
        self._rules = rules
        self._counts = {rule.name: Counter[Outcome]() for rule in rules}

    def add(self, decisions: Mapping[str, Outcome], copies: int = 1) -> None:
        """Count one row, from what `Decision.row` gives."""
        for name, outcome in decisions.items():
            if name in self._counts:
                self._counts[name][outcome] += copies

    def shifts(self) -> list[Shift]:
        """The large changes, among the questions that have shares to compare."""
        watched = [(rule, rule.shares) for rule in self._rules if rule.shares]
        changes_watched = sum(_possible_changes(rule) for rule, _ in watched)
        found = []
        for rule, shares in watched:
            found += _shifts_of(rule, shares, self._counts[rule.name], _RISK / changes_watched)
        return found

    def report(self) -> list[str]:
        """What a command prints: each shift, and which questions could not be compared."""
        lines = [f"Shift in {shift}." for shift in self.shifts()]
        if lines:
            lines.append("A shift does not prove that a promise is broken. Check with `jev audit`.")
        if unwatched := lack_of_shares(self._rules):
            lines.append(unwatched)
        return lines


def lack_of_shares(rules: Sequence[QuestionRule]) -> str | None:
    """A message that names the questions in which no shift can be noticed, if there are any."""
    names = [rule.name for rule in rules if rule.shares is None]
    if not names:
        return None
    return (
        f"The policy has no shares to compare for {listed(names, 10)}, so a shift would go unnoticed. "
        "It is from version 1 of the format, or was edited by hand. Make it again to record them."
    )


def _possible_changes(rule: QuestionRule) -> int:
    """Each share can rise or fall. With two outcomes, a rise in one is the same as a fall in the other."""
    outcomes = len(rule.outcomes())
    return 2 if outcomes == 2 else 2 * outcomes


def _shifts_of(rule: QuestionRule, shares: Shares, counts: Counter[Outcome], risk: float) -> list[Shift]:
    rows = counts.total()
    if not rows:
        return []
    found = []
    for outcome, count_then in shares.counts:
        expected = count_then / shares.rows
        if _is_large_change(expected, shares.distinct_rows, counts[outcome], rows, risk):
            share = counts[outcome] / rows
            found.append(
                Shift(question=rule.name, decision=outcome, share=share, rows=rows, expected=expected)
            )
    if len(rule.outcomes()) == 2:
        return found[:1]  # The second would say the same thing the other way round.
    return found


def _is_large_change(expected: float, sample_size: int, count: int, rows: int, risk: float) -> bool:
    # Copies of a row count in its share, but are no further evidence. So the share is scaled to the number
    # of distinct rows, and rounded in the direction that makes an alarm less likely.
    count_then = round(expected * sample_size, 6)
    share = count / rows
    if share * _FACTOR < expected:
        least_then = lower_bound(math.floor(count_then), sample_size, risk)
        return is_clearly_under(count, rows, least_then / _FACTOR, risk)
    if expected * _FACTOR < share:
        most_then = upper_bound(math.ceil(count_then), sample_size, risk)
        return is_clearly_over(count, rows, most_then * _FACTOR, risk)
    return False
