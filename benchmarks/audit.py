"""Auditing: how many labels a verdict takes, and how often it is wrong, on simulated decisions and labels.

    python -m benchmarks.audit [--audits N]

Every promise has a target of 0.90. The verdict is read after each label, which is as often as an audit can be
resumed. A simulation has to end somewhere, so the chance of a wrong verdict in a far longer audit is also
worked out exactly.
"""

import argparse
import random
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from typesafe_jev import Noul, Policy
from typesafe_jev.evaluate.auditing.auditor import Auditor
from typesafe_jev.evaluate.auditing.judged import JudgedRow
from typesafe_jev.evaluate.choosing.search import rows_needed
from typesafe_jev.evaluate.choosing.sequence import Goal
from typesafe_jev.policy.rules import Metric, PolicyContents, Promise, QuestionRule

from .tools import table, verdict

TARGET = 0.9
MOST_LABELS = 300
RATES = (0.7, 0.8, 0.9, 0.97)
SHARE_POSITIVE = 0.3


class Drawn(NamedTuple):
    decision: bool | None
    truth: bool
    second_answer: bool | None = None


def _accepted_row(draws: random.Random, rate: float) -> Drawn:
    """Rows that the threshold rejects are never labelled for precision or accuracy, so none is drawn."""
    return Drawn(True, draws.random() < rate)


def _row_for_recall(draws: random.Random, rate: float) -> Drawn:
    if draws.random() < SHARE_POSITIVE:
        return Drawn(draws.random() < rate, True)
    return Drawn(False, False)


def _row_for_both(draws: random.Random, rate: float) -> Drawn:
    """There are just enough false alarms for the precision to equal the recall."""
    if draws.random() < SHARE_POSITIVE:
        return Drawn(draws.random() < rate, True)
    false_alarms = SHARE_POSITIVE * (1 - rate) / (1 - SHARE_POSITIVE)
    return Drawn(draws.random() < false_alarms, False)


def _row_for_a_pair(draws: random.Random, rate: float) -> Drawn:
    """Jev is unsure of a third of the rows, and the second judge answers those."""
    is_right = draws.random() < rate
    if draws.random() < 1 / 3:
        return Drawn(None, is_right, second_answer=True)
    return Drawn(True, is_right)


def _policy(*metrics: Metric, with_second_judge: bool = False) -> Policy:
    confidence = 1 - 0.05 / len(metrics)
    promises = tuple(
        Promise(
            metric=metric,
            cut=0.5,
            target=TARGET,
            confidence=confidence,
            right=0,
            tried=0,
            with_second_judge=with_second_judge,
        )
        for metric in metrics
    )
    positive = None if "accuracy" in metrics else True
    rule = QuestionRule("urgent", Noul("Is it urgent?"), positive, promises)
    return Policy(PolicyContents(model="jev-1.14.0", rules=(rule,), mock=True))


KINDS: dict[str, tuple[Policy, Callable[[random.Random, float], Drawn]]] = {
    "Precision": (_policy("precision"), _accepted_row),
    "Accuracy": (_policy("accuracy"), _accepted_row),
    "Accuracy with a second judge": (_policy("accuracy", with_second_judge=True), _row_for_a_pair),
    "Recall, 30% positive": (_policy("recall"), _row_for_recall),
    "Precision and recall, 30% positive": (_policy("precision", "recall"), _row_for_both),
}


def simulate(kind: str, rate: float, draws: random.Random) -> tuple[str, int]:
    """The first verdict of one audit, and the labels that it took."""
    policy, draw_row = KINDS[kind]
    drawn = [draw_row(draws, rate) for _ in range(MOST_LABELS)]
    rows = [
        JudgedRow(key, str(key), {"urgent": row.decision}, second_answers={"urgent": row.second_answer})
        for key, row in enumerate(drawn)
    ]
    auditor = Auditor(policy, rows)
    while auditor.verdict == "open" and (wanted := auditor.wanted(1)):
        (key,) = wanted
        auditor.add_label(key, "urgent", int(drawn[key].truth))
    return auditor.verdict, auditor.labels


def simulated(audits: int) -> Iterator[list[str]]:
    for kind in KINDS:
        for rate in RATES:
            draws = random.Random(f"{kind} {rate}")
            results = [simulate(kind, rate, draws) for _ in range(audits)]
            counts = Counter(found for found, _ in results)
            shares = {found: counts[found] / audits for found in ("holds", "broken", "open")}
            median = statistics.median(labels for _, labels in results)
            goal = ""
            if rate == TARGET:
                goal = f"each at most 5%: {verdict(max(shares['holds'], shares['broken']) <= 0.05)}"
            elif (kind, rate) == ("Precision", 0.7):
                goal = f"at most 25 labels: {verdict(median <= 25)}"
            labels = f"{median:.0f}" if shares["open"] < 0.5 else f"over {MOST_LABELS}"
            yield [kind, f"{rate:.2f}", *(f"{share:.1%}" for share in shares.values()), labels, goal]


def chance_of_ever_passing(goal: Goal, rows: int) -> float:
    """The chance that a rate of exactly the target passes the sequential test within this many rows."""
    passes_at = np.array([rows_needed(wrong, goal) for wrong in range(rows + 1)])
    still_open = np.zeros(rows + 1)  # By the number of wrong rows so far.
    still_open[0] = 1
    for tried in range(1, rows + 1):
        still_open = still_open * goal.target + np.roll(still_open, 1) * (1 - goal.target)
        still_open[passes_at <= tried] = 0
    return float(1 - still_open.sum())


def exact() -> Iterator[list[str]]:
    for rows in (300, 1000, 5000):
        holds = chance_of_ever_passing(Goal(TARGET, 0.05), rows)
        broken = chance_of_ever_passing(Goal(1 - TARGET, 0.05), rows)
        yield [f"{rows:,}", f"{holds:.1%}", f"{broken:.1%}", verdict(max(holds, broken) <= 0.05)]


def main(audits: int = 1000) -> None:
    header = ["True rate", "Holds", "Broken", f"Open at {MOST_LABELS}", "Median labels", "Target"]
    table([f"Promise, {audits:,} audits", *header], simulated(audits))
    table(["Labels at a true 0.90", "Ever holds", "Ever broken", "Each at most 5%"], exact())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--audits", type=int, default=1000)
    main(**vars(parser.parse_args()))
