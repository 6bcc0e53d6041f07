"""How often `policy.shifts` notices that yes has become rarer, and how often it raises a false alarm.

A policy records the share of its own rows that got each decision, and compares a batch with those shares.
Each trial draws the policy's rows afresh, as well as the batch, so the noise of both is counted. No model is
involved: the decisions are drawn directly, with their true shares.
"""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from typesafe_jev import Choice, Noul
from typesafe_jev.policy.rules import Outcome, Promise, QuestionRule
from typesafe_jev.policy.shifts import DecisionCounts

from .tools import goal, outcome, print_table

TRIALS = 2_000
SHARE_BEFORE = 0.078
SHARE_AFTER = 0.026
BATCH_ROWS = 2_000
POLICY_ROWS = (100, 300, 1_000, 1_500, 2_000, 3_000, 5_000, 20_000)
UNCHANGED_BATCH_ROWS = (1, 10, 100, 2_000, 100_000)
UNCHANGED_SHARES = (0.004, SHARE_BEFORE, 0.5)


class SimulatedQuestion(NamedTuple):
    """A question's rule in the policy, and the true share of each of its decisions."""

    rule: QuestionRule
    shares: Mapping[Outcome, float]

    def draw_decisions(self, rows: int, generator: np.random.Generator) -> dict[Outcome, int]:
        """Return how many of this many random rows get each decision."""
        counts = generator.multinomial(rows, list(self.shares.values()))
        return dict(zip(self.shares, counts.tolist(), strict=True))


def noul_question(share_of_yes: float) -> SimulatedQuestion:
    promise = Promise(metric="precision", cut=0.7, target=0.9, confidence=0.95, right=60, tried=60)
    rule = QuestionRule("urgent", Noul("Is it urgent?"), True, (promise,))
    return SimulatedQuestion(rule, {True: share_of_yes, False: 1 - share_of_yes})


def choice_question() -> SimulatedQuestion:
    """Return a second question, whose shares never change.

    All of a policy's decisions share one allowance for false alarms. This question has six decisions, with
    None for "unsure". So it uses most of the allowance, and makes a shift in the Noul harder to notice.
    """
    promise = Promise(metric="accuracy", cut=0.7, target=0.9, confidence=0.95, right=60, tried=60)
    rule = QuestionRule("team", Choice("Which team?", list("abcde")), None, (promise,))
    return SimulatedQuestion(rule, {"a": 0.4, "b": 0.25, "c": 0.15, "d": 0.05, "e": 0.01, None: 0.14})


# These are the questions that each of the two simulated policies has besides its Noul.
OTHER_QUESTIONS: list[list[SimulatedQuestion]] = [[], [choice_question()]]


def alarm_rate(
    before: list[SimulatedQuestion], after: list[SimulatedQuestion], policy_rows: int, batch_rows: int
) -> float:
    """Return the share of trials that report a shift. `before` gives the policy, and `after` the batch."""
    generator = np.random.default_rng([policy_rows, batch_rows])
    alarms = 0
    for _ in range(TRIALS):
        rules = []
        for question in before:
            decisions = question.draw_decisions(policy_rows, generator)
            rules.append(question.rule.with_shares(decisions, policy_rows))
        batch = DecisionCounts(rules)
        for question in after:
            for decision, rows in question.draw_decisions(batch_rows, generator).items():
                batch.add({question.rule.name: decision}, copies=rows)
        if batch.shifts():
            alarms += 1
    return alarms / TRIALS


def _row(policy_rows: int) -> list[str]:
    cells = [f"{policy_rows:,}"]
    for other_questions in OTHER_QUESTIONS:
        before = [noul_question(SHARE_BEFORE), *other_questions]
        after = [noul_question(SHARE_AFTER), *other_questions]
        noticed = alarm_rate(before, after, policy_rows, BATCH_ROWS)
        cells += [f"{noticed:.1%}", outcome(noticed >= 0.95)]
    return cells


def worst_false_alarm_rate() -> float:
    rates = []
    for other_questions, share in product(OTHER_QUESTIONS, UNCHANGED_SHARES):
        questions = [noul_question(share), *other_questions]
        for policy_rows, batch_rows in product(POLICY_ROWS, UNCHANGED_BATCH_ROWS):
            rates.append(alarm_rate(questions, questions, policy_rows, batch_rows))
    return max(rates)


def main() -> None:
    headings = [
        "Rows that the policy was made from",
        "Noticed, with one Noul",
        "Goal of 95%",
        "Noticed, with a Choice too",
        "Goal of 95%",
    ]
    print_table(headings, map(_row, POLICY_ROWS))
    worst = worst_false_alarm_rate()
    print(
        f"\nAt most {worst:.2%} of unchanged batches raised a false alarm. {goal('Under 1%', worst < 0.01)}."
    )


if __name__ == "__main__":
    main()
