"""Noticing, with no labels, that a decision is made far more or less often than when its policy was made.

A policy records the share of rows that got each decision. That is the *old share*, and the same figure for
the rows since is the *new share*. With enough rows, even a tiny change between them is statistically
significant, so significance alone would raise constant alarms. Only a change by `_FACTOR` or more is a shift.

Both shares come from samples, so both are uncertain. Each is therefore moved towards the other, as far as its
one-sided confidence bound. A shift is reported only if the two bounds are still apart by `_FACTOR`.

`_RISK` is the chance of any false alarm in a batch. It is divided among all the changes that are watched for
(the Bonferroni correction). So a policy with many questions or options raises no more false alarms than a
policy with a single question.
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
    """A decision that is made far more or less often than when the policy was made. It prints as one line."""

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
    """Counts how often each decision is made. It keeps no rows, so its memory stays constant."""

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
        shifts = []
        for rule, shares in watched:
            shifts += _shifts_of(rule, shares, self._counts[rule.name], _RISK / changes_watched)
        return shifts

    def report(self) -> list[str]:
        """What a command prints: each shift, and which questions could not be compared."""
        lines = [f"Shift in {shift}." for shift in self.shifts()]
        if lines:
            lines.append("A shift does not prove that a promise is broken. Check with `jev audit`.")
        warning = missing_shares_warning(self._rules)
        if warning:
            lines.append(warning)
        return lines


def missing_shares_warning(rules: Sequence[QuestionRule]) -> str | None:
    """A message that names the questions with no recorded shares. None if every question has them."""
    names = [rule.name for rule in rules if rule.shares is None]
    if not names:
        return None
    return (
        f"The policy has no shares to compare for {listed(names, 10)}, so a shift would go unnoticed. "
        "It is from version 1 of the format, or was edited by hand. Make it again to record them."
    )


def _possible_changes(rule: QuestionRule) -> int:
    """How many changes are watched for in one question.

    Each share can rise or fall. With only two outcomes, a rise in one is the same as a fall in the other.
    """
    outcomes = len(rule.outcomes())
    return 2 if outcomes == 2 else 2 * outcomes


def _shifts_of(rule: QuestionRule, shares: Shares, counts: Counter[Outcome], risk: float) -> list[Shift]:
    rows = counts.total()
    if not rows:
        return []
    shifts = []
    for outcome, old_count in shares.counts:
        expected = old_count / shares.rows
        if _is_large_change(expected, shares.distinct_rows, counts[outcome], rows, risk):
            share = counts[outcome] / rows
            shifts.append(
                Shift(question=rule.name, decision=outcome, share=share, rows=rows, expected=expected)
            )
    if len(rule.outcomes()) == 2:
        return shifts[:1]  # With two outcomes, a second shift would only mirror the first.
    return shifts


def _is_large_change(expected: float, sample_size: int, count: int, rows: int, risk: float) -> bool:
    """Whether `count` of `rows` is clearly a shift from the old share, which is `expected`."""
    # The old share includes duplicate rows, but duplicates add no evidence. So its bound is worked out as if
    # the share came from `sample_size` distinct rows. That gives a fractional count, which is rounded below
    # in the direction that makes an alarm less likely.
    old_count = round(expected * sample_size, 6)
    share = count / rows
    if share * _FACTOR < expected:
        lowest_old_share = lower_bound(math.floor(old_count), sample_size, risk)
        return is_clearly_under(count, rows, lowest_old_share / _FACTOR, risk)
    if expected * _FACTOR < share:
        highest_old_share = upper_bound(math.ceil(old_count), sample_size, risk)
        return is_clearly_over(count, rows, highest_old_share * _FACTOR, risk)
    return False
