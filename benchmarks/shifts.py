"""How often `policy.shifts` catches a fall in a decision's share, and how often it raises a false alarm.

Each trial draws the policy's own sample afresh, as well as the batch, so the noise of both is counted.
No model is involved: a decision is drawn with its true share.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np

from typesafe_jev import Choice, Noul
from typesafe_jev.policy.rules import Outcome, Promise, QuestionRule
from typesafe_jev.policy.shifts import DecisionCounts

from .tools import table, verdict

SHARE_THEN = 0.078
SHARE_NOW = 0.026
BATCH = 2_000
SAMPLES = (100, 300, 1_000, 1_500, 2_000, 3_000, 5_000, 20_000)
UNCHANGED_BATCHES = (1, 10, 100, 2_000, 100_000)
UNCHANGED_SHARES = (0.004, SHARE_THEN, 0.5)
TRIALS = 2_000


class Watched(NamedTuple):
    """A question, and the true share of each of its decisions."""

    rule: QuestionRule
    shares: Mapping[Outcome, float]


def urgent(share: float) -> Watched:
    promise = Promise(metric="precision", cut=0.7, target=0.9, confidence=0.95, right=60, tried=60)
    rule = QuestionRule("urgent", Noul("Is it urgent?"), True, (promise,))
    return Watched(rule, {True: share, False: 1 - share})


@cache
def team() -> Watched:
    """A second question, which never changes. It takes most of the risk, as it has six decisions."""
    shares: dict[Outcome, float] = {"a": 0.4, "b": 0.25, "c": 0.15, "d": 0.05, "e": 0.01, None: 0.14}
    promise = Promise(metric="accuracy", cut=0.7, target=0.9, confidence=0.95, right=60, tried=60)
    return Watched(QuestionRule("team", Choice("Which team?", list("abcde")), None, (promise,)), shares)


def drawn(watched: Watched, rows: int, generator: np.random.Generator) -> dict[Outcome, int]:
    counts = generator.multinomial(rows, list(watched.shares.values()))
    return dict(zip(watched.shares, counts.tolist(), strict=True))


def alarm_rate(then: list[Watched], now: list[Watched], sample: int, batch: int) -> float:
    """The share of trials in which any shift is reported."""
    generator = np.random.default_rng([sample, batch])
    alarms = 0
    for _ in range(TRIALS):
        rules = [watched.rule.with_shares(drawn(watched, sample, generator), sample) for watched in then]
        counts = DecisionCounts(rules)
        for watched in now:
            for outcome, rows in drawn(watched, batch, generator).items():
                counts.add({watched.rule.name: outcome}, copies=rows)
        alarms += bool(counts.shifts())
    return alarms / TRIALS


def worst_false_alarms(others: list[Watched], sample: int) -> float:
    rates = []
    for share in UNCHANGED_SHARES:
        unchanged = [urgent(share), *others]
        rates += [alarm_rate(unchanged, unchanged, sample, batch) for batch in UNCHANGED_BATCHES]
    return max(rates)


def row(sample: int) -> list[str]:
    cells = [f"{sample:,}"]
    for others in ([], [team()]):
        caught = alarm_rate([urgent(SHARE_THEN), *others], [urgent(SHARE_NOW), *others], sample, BATCH)
        false_alarms = worst_false_alarms(others, sample)
        cells.append(f"{caught:.1%}: {verdict(caught >= 0.95)}")
        cells.append(f"{false_alarms:.2%}: {verdict(false_alarms < 0.01)}")
    return cells


def main() -> None:
    print(
        f"\nCaught: a fall from {SHARE_THEN:.1%} to {SHARE_NOW:.1%} in {BATCH:,} new rows (target 95%)."
        f"\nFalse alarms: the worst of unchanged batches of {UNCHANGED_BATCHES} rows, at shares of "
        f"{UNCHANGED_SHARES} (target under 1%).\nEach figure is from {TRIALS:,} simulated trials."
    )
    table(
        [
            "Rows that the policy came from",
            "Caught, one question",
            "False alarms",
            "Caught, beside a Choice of five",
            "False alarms",
        ],
        map(row, SAMPLES),
    )


if __name__ == "__main__":
    main()
