"""How many labels an audit takes to reach a verdict, and how often that verdict is wrong.

    python -m benchmarks.audit [--audits N]

The decisions and the labels are simulated, and every promise has a target of 0.90. The verdict is read after
each label, because a user can stop and resume that often. A simulation has to end somewhere, so the chance of
a wrong verdict in a far longer audit is also worked out exactly.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from typesafe_jev import Noul, Policy
from typesafe_jev.evaluate.auditing.auditor import Auditor
from typesafe_jev.evaluate.auditing.judged import JudgedRow
from typesafe_jev.evaluate.choosing.search import rows_needed
from typesafe_jev.evaluate.choosing.sequence import Goal
from typesafe_jev.policy.rules import Metric, PolicyContents, Promise, QuestionRule

from .tools import goal, print_table

TARGET = 0.9
RISK = 0.05
MOST_LABELS = 300
TRUE_RATES = (0.7, 0.8, 0.97)
SHARE_OF_YES = 0.3
LONG_AUDITS = (300, 1000, 5000)


class DrawnRow(NamedTuple):
    decision: bool | None
    """What the policy decided. None means that the row went to the second judge."""
    label: bool
    second_answer: bool | None = None


# Each of these functions draws one row, in a world where the promised rate is really `true_rate`.


def _accepted_row(chance: random.Random, true_rate: float) -> DrawnRow:
    """An audit of precision or accuracy labels only rows that the threshold accepts, so no other is drawn."""
    return DrawnRow(decision=True, label=chance.random() < true_rate)


def _row_for_recall(chance: random.Random, true_rate: float) -> DrawnRow:
    if chance.random() < SHARE_OF_YES:
        return DrawnRow(decision=chance.random() < true_rate, label=True)
    return DrawnRow(decision=False, label=False)


def _row_for_precision_and_recall(chance: random.Random, true_rate: float) -> DrawnRow:
    if chance.random() < SHARE_OF_YES:
        return DrawnRow(decision=chance.random() < true_rate, label=True)
    # With this many false positives, the precision is equal to the recall.
    false_positive_rate = SHARE_OF_YES * (1 - true_rate) / (1 - SHARE_OF_YES)
    return DrawnRow(decision=chance.random() < false_positive_rate, label=False)


def _row_with_a_second_judge(chance: random.Random, true_rate: float) -> DrawnRow:
    """Jev is unsure of a third of the rows, which go to the second judge. Both judges always say yes."""
    label = chance.random() < true_rate
    if chance.random() < 1 / 3:
        return DrawnRow(decision=None, label=label, second_answer=True)
    return DrawnRow(decision=True, label=label)


def _policy(*metrics: Metric, with_second_judge: bool = False) -> Policy:
    promises = []
    for metric in metrics:
        promise = Promise(
            metric=metric,
            cut=0.5,
            target=TARGET,
            confidence=1 - RISK / len(metrics),
            right=0,
            tried=0,
            with_second_judge=with_second_judge,
        )
        promises.append(promise)
    positive = None if "accuracy" in metrics else True
    rule = QuestionRule("urgent", Noul("Is it urgent?"), positive, tuple(promises))
    return Policy(PolicyContents(model="jev-1.14.0", rules=(rule,), mock=True))


class Setup(NamedTuple):
    policy: Policy
    draw_row: Callable[[random.Random, float], DrawnRow]
    seed: str
    """The manual's figures come from these seeds, so they stay the same when a title is reworded."""


SETUPS = {
    "Precision": Setup(_policy("precision"), _accepted_row, seed="Precision"),
    "Accuracy": Setup(_policy("accuracy"), _accepted_row, seed="Accuracy"),
    "Accuracy with a second judge": Setup(
        _policy("accuracy", with_second_judge=True),
        _row_with_a_second_judge,
        seed="Accuracy with a second judge",
    ),
    "Recall": Setup(_policy("recall"), _row_for_recall, seed="Recall, 30% positive"),
    "Precision and recall together": Setup(
        _policy("precision", "recall"),
        _row_for_precision_and_recall,
        seed="Precision and recall, 30% positive",
    ),
}


def run_audit(setup: Setup, true_rate: float, chance: random.Random) -> Auditor:
    """Label rows until there is a verdict, or until the rows run out."""
    drawn_rows = [setup.draw_row(chance, true_rate) for _ in range(MOST_LABELS)]
    judged_rows = [
        JudgedRow(key, str(key), {"urgent": row.decision}, second_answers={"urgent": row.second_answer})
        for key, row in enumerate(drawn_rows)
    ]
    auditor = Auditor(setup.policy, judged_rows)
    while auditor.verdict == "open":
        wanted_keys = auditor.wanted(1)
        if not wanted_keys:
            break
        (key,) = wanted_keys
        auditor.add_label(key, "urgent", int(drawn_rows[key].label))
    return auditor


def simulate(setup: Setup, true_rate: float, audits: int) -> tuple[Counter[str], float]:
    """Run many audits. Return how many reached each verdict, and the median number of labels."""
    chance = random.Random(f"{setup.seed} {true_rate}")
    verdicts: Counter[str] = Counter()
    label_counts = []
    for _ in range(audits):
        auditor = run_audit(setup, true_rate, chance)
        verdicts[auditor.verdict] += 1
        label_counts.append(auditor.labels)
    return verdicts, statistics.median(label_counts)


def _labels_row(title: str, audits: int) -> list[str]:
    cells = [title]
    goal_cell = ""
    for true_rate in TRUE_RATES:
        verdicts, median_labels = simulate(SETUPS[title], true_rate, audits)
        if verdicts["open"] < audits / 2:
            cells.append(f"{median_labels:.0f}")
        else:
            cells.append(f"Over {MOST_LABELS}")
        if title == "Precision" and true_rate == 0.7:
            goal_cell = goal("At most 25 labels at 0.70", median_labels <= 25)
    return [*cells, goal_cell]


def _wrong_verdict_cells(chance_of_holds: float, chance_of_broken: float) -> list[str]:
    is_met = max(chance_of_holds, chance_of_broken) <= RISK
    return [f"{chance_of_holds:.1%}", f"{chance_of_broken:.1%}", goal(f"Each at most {RISK:.0%}", is_met)]


def _wrong_verdicts_row(title: str, audits: int) -> list[str]:
    """A true rate of exactly the target is the worst case for both verdicts."""
    verdicts, _ = simulate(SETUPS[title], TARGET, audits)
    return [title, *_wrong_verdict_cells(verdicts["holds"] / audits, verdicts["broken"] / audits)]


def chance_of_ever_passing(rate: float, most_labels: int) -> float:
    """Return the exact chance that the test for "at least `rate`" passes, if the true rate is just that."""
    test = Goal(rate, RISK)
    # In both arrays, the index is the number of wrong rows so far.
    labels_to_pass = np.array([rows_needed(wrong, test) for wrong in range(most_labels + 1)])
    chance_still_open = np.zeros(most_labels + 1)
    chance_still_open[0] = 1
    for labels in range(1, most_labels + 1):
        after_a_right_row = chance_still_open * rate
        after_a_wrong_row = np.roll(chance_still_open, 1) * (1 - rate)
        chance_still_open = after_a_right_row + after_a_wrong_row
        chance_still_open[labels_to_pass <= labels] = 0
    return float(1 - chance_still_open.sum())


def _long_audit_row(most_labels: int) -> list[str]:
    chance_of_holds = chance_of_ever_passing(TARGET, most_labels)
    # A promise is called broken when the same test passes for the rate of wrong rows.
    chance_of_broken = chance_of_ever_passing(1 - TARGET, most_labels)
    return [f"{most_labels:,}", *_wrong_verdict_cells(chance_of_holds, chance_of_broken)]


def main(audits: int = 1000) -> None:
    print(f"\nIn the next two tables, each figure is from {audits:,} audits.")
    rates = [f"Labels at a true rate of {true_rate:.2f}" for true_rate in TRUE_RATES]
    print_table(["Promise", *rates, "Goal"], (_labels_row(title, audits) for title in SETUPS))

    headings = ['Audits that said "holds"', 'Audits that said "broken"', "Goal"]
    print_table(["Promise", *headings], (_wrong_verdicts_row(title, audits) for title in SETUPS))

    headings = ["Most labels", 'Exact chance of "holds"', 'Exact chance of "broken"', "Goal"]
    print_table(headings, map(_long_audit_row, LONG_AUDITS))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--audits", type=int, default=1000, help="how many audits to run for each figure")
    main(**vars(parser.parse_args()))
