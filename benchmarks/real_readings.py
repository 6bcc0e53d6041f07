"""How often our thresholds and comparisons are wrong, on real readings of Jev that others published.

`evaluation.py` runs this, and says where the readings are from.

A threshold is chosen on a random sample of a file's rows. It is then judged on the whole file, which stands
for the rows that a user's program would see later. Readings have two decimals, so this file gives readings
and thresholds as whole hundredths, from 0 to 100.
"""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from typesafe_jev import Answer, NoulAnswer, ScoreAnswer
from typesafe_jev.evaluate import NoThresholdError, Scorecard, compare

from .tools import goal, outcome, print_table

SAMPLE_SIZE = 300
RUNS = 5
EVERY_THRESHOLD = np.arange(101)
TARGETS = [("precision", 0.90), ("precision", 0.95), ("accuracy", 0.95), ("recall", 0.90)]
# A stricter threshold buys its target with another rate, which shows how useful the threshold still is.
TRADED_RATE = {"precision": "Recall", "accuracy": "Coverage", "recall": "Precision"}
# Jevals' own scores, over all 1,500 rows of each file.
PUBLISHED_SCORES = {
    "pubmedqa": {"accuracy": 0.9127, "ECE": 0.0504, "loss": 0.1459},
    "helpsteer2": {"accuracy": 0.4127, "ECE": 0.1966, "loss": 0.1489},
}


class Row(NamedTuple):
    key: str
    run: int
    label: str
    answer: Answer


def score_answer(probabilities: list[float]) -> ScoreAnswer:
    """Return the answer to a Score whose levels have these probabilities."""
    by_level = dict(enumerate(probabilities))
    mean_level = sum(level * probability for level, probability in by_level.items())
    legend = {level: level for level in by_level}
    return ScoreAnswer(score=mean_level, confidence=0, legend=legend, probabilities=by_level)


def _answer_in(cells: dict[str, str]) -> Answer:
    if "noul" in cells:
        return NoulAnswer(noul=float(cells["noul"]))
    return score_answer([float(cells[f"p{level}"]) for level in range(5)])


def read_rows(path: Path) -> list[Row]:
    rows = []
    with path.open(encoding="utf-8-sig", newline="") as file:
        for cells in csv.DictReader(file):
            rows.append(Row(cells["id"], int(cells["run"]), cells["label"], _answer_in(cells)))
    return rows


def _scorecard(rows: list[Row], *, with_keys: bool = False) -> Scorecard:
    keys = [row.key for row in rows] if with_keys else None
    return Scorecard([row.answer for row in rows], [row.label for row in rows], keys)


def _readings_and_labels(rows: list[Row]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Return each row's reading of a Noul, in hundredths, and whether its label is yes."""
    readings = np.rint([row.answer.model_dump()["noul"] * 100 for row in rows])
    is_yes = np.array([row.label == "true" for row in rows])
    return readings, is_yes


def _confidences(readings: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the probability of the likelier answer. A threshold for accuracy applies to this number."""
    return np.maximum(readings, 100 - readings)


class Rates(NamedTuple):
    """Two rates at each threshold from 0 to 100."""

    promised: NDArray[np.float64]
    """The rate that the target is about."""
    traded: NDArray[np.float64]
    """The rate that `TRADED_RATE` names."""


def rates_by_threshold(metric: str, readings: NDArray[np.float64], is_yes: NDArray[np.bool_]) -> Rates:
    """Work out the rates without any of the code that is being measured."""
    if metric == "accuracy":
        is_right = (readings > 50) == is_yes
        readings = _confidences(readings)
    else:
        is_right = is_yes

    # This has a line for each threshold, and a column for each reading.
    is_accepted = readings >= EVERY_THRESHOLD[:, None]
    accepted = is_accepted.sum(axis=1)
    accepted_and_right = (is_accepted & is_right).sum(axis=1)
    share_right = accepted_and_right / np.maximum(accepted, 1)
    if metric == "accuracy":
        return Rates(promised=share_right, traded=accepted / len(readings))
    recall = accepted_and_right / is_right.sum()
    if metric == "precision":
        return Rates(promised=share_right, traded=recall)
    return Rates(promised=recall, traded=share_right)


def our_threshold(metric: str, target: float, scorecard: Scorecard) -> int | None:
    keywords: dict[str, Any] = {metric: target}
    try:
        return round(scorecard.threshold(**keywords).value * 100)
    except NoThresholdError:
        return None


def naive_threshold(metric: str, target: float, sample_rates: Rates) -> int | None:
    """Return the most useful threshold that meets the target on the sample, with no margin for chance."""
    passing = EVERY_THRESHOLD[sample_rates.promised >= target]
    if len(passing) == 0:
        return None
    if metric == "recall":
        return int(passing.max())
    return int(passing.min())


def _threshold_rows(rows: list[Row], draws: int) -> Iterator[list[str]]:
    readings, is_yes = _readings_and_labels(rows)
    generator = np.random.default_rng(0)
    choices: dict[tuple[str, float, str], list[int | None]] = defaultdict(list)
    for _ in range(draws):
        indexes = generator.integers(len(rows), size=SAMPLE_SIZE)
        scorecard = _scorecard([rows[index] for index in indexes])
        for metric, target in TARGETS:
            sample_rates = rates_by_threshold(metric, readings[indexes], is_yes[indexes])
            choices[metric, target, "This SDK"].append(our_threshold(metric, target, scorecard))
            choices[metric, target, "Naive"].append(naive_threshold(metric, target, sample_rates))

    for (metric, target, method), chosen in choices.items():
        thresholds = [threshold for threshold in chosen if threshold is not None]
        true_rates = rates_by_threshold(metric, readings, is_yes)
        below_target = (true_rates.promised[thresholds] < target).sum()
        # Dividing by all the draws counts a sample that gave no threshold as a rate of 0.
        mean_traded_rate = true_rates.traded[thresholds].sum() / draws
        yield [
            f"{metric.capitalize()} {target:.2f}",
            method,
            f"{below_target / draws:.1%}",
            f"{chosen.count(None) / draws:.1%}",
            f"{TRADED_RATE[metric]} {mean_traded_rate:.3f}",
        ]


def _second_judge_row(rows: list[Row], draws: int) -> list[str]:
    """The labels stand in for the second judge, so the only mistakes are in rows that Jev decides."""
    target = 0.95
    readings, is_yes = _readings_and_labels(rows)
    jev_is_wrong = (readings > 50) != is_yes
    shares_decided = []
    below_target = 0
    for seed in range(draws):
        indexes = np.random.default_rng(seed).integers(len(rows), size=SAMPLE_SIZE)
        sample = [rows[index] for index in indexes]
        threshold = _scorecard(sample).threshold(accuracy=target, escalate_to=[row.label for row in sample])
        jev_decides = _confidences(readings) >= round(threshold.value * 100)
        shares_decided.append(jev_decides.mean())
        if np.mean(jev_decides & jev_is_wrong) > round(1 - target, 2):
            below_target += 1
    mean_share = float(np.mean(shares_decided))
    return [
        f"Accuracy {target}",
        f"{below_target / draws:.1%}",
        f"{mean_share:.1%}",
        goal("Jev decides at least 65%", mean_share >= 0.65),
    ]


def _false_alarm_rows(rows: list[Row]) -> Iterator[list[str]]:
    """Compare each run with each other run. Nothing changed between them, so every alarm is false."""
    scorecards = []
    for run in range(RUNS):
        rows_of_run = [row for row in rows if row.run == run]
        scorecards.append(_scorecard(rows_of_run, with_keys=True))

    many_thresholds = [hundredths / 100 for hundredths in range(5, 96)]
    thresholds_by_title: dict[str, Sequence[float | None]] = {
        "The default, which is yes above 0.5": [None],
        f"Each of the {len(many_thresholds)} thresholds from 0.05 to 0.95": many_thresholds,
    }
    for title, thresholds in thresholds_by_title.items():
        comparisons = []
        for before, after in combinations(scorecards, 2):
            comparisons += [compare(before, after, threshold=threshold) for threshold in thresholds]
        our_alarms = sum(comparison.verdict != "no evidence" for comparison in comparisons)
        naive_alarms = sum(bool(comparison.flipped) for comparison in comparisons)
        yield [title, str(len(comparisons)), str(our_alarms), str(naive_alarms)]


def _published_score_rows(folder: Path) -> Iterator[list[str]]:
    for name, published in PUBLISHED_SCORES.items():
        scorecard = _scorecard(read_rows(folder / f"{name}.csv"))
        # Jevals' loss is twice the Brier score for a Noul, and the ranked probability score for a Score.
        loss = 2 * scorecard.brier if scorecard.rps is None else scorecard.rps
        ours = {"accuracy": scorecard.accuracy.value, "ECE": scorecard.ece, "loss": loss}
        for score, value in ours.items():
            is_equal = round(value, 4) == published[score]
            yield [name, score, f"{published[score]:.4f}", f"{value:.4f}", outcome(is_equal)]


def main(folder: Path, draws: int) -> None:
    rows = read_rows(folder / "pubmedqa.csv")
    print_table(
        ["Target", "Method", "Thresholds that fell short", "Samples with no threshold", "Mean usefulness"],
        _threshold_rows(rows, draws),
    )
    print_table(
        ["Target", "Thresholds that fell short", "Rows that Jev decides", "Goal"],
        [_second_judge_row(rows, min(draws, 2000))],
    )
    print_table(
        ["Threshold", "Comparisons", "False alarms, `compare`", "False alarms, naive check"],
        _false_alarm_rows(rows),
    )
    print_table(["Readings", "Score", "Published", "This SDK", "Goal: equal"], _published_score_rows(folder))
