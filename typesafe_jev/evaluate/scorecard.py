"""One question's answers, scored against their labels."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..answers import Answer
from ..errors import JevError
from ..support.locks import fork_safe_property
from ..support.wording import counted
from . import metrics
from .choosing.choosing import balanced_thresholds, loosest_threshold
from .choosing.escalation import escalating_threshold
from .choosing.target import require_one_rate, targets_of
from .errors import EvaluationError, LabelError, NoThresholdError, quoted
from .metrics import CalibrationBin, Estimate, Rates
from .report import scores
from .report.blocks import Block, Heading, Note, Reported, TableBlock
from .report.lists import listed_keys, most_listed, note_of_the_rest
from .report.page import save_page
from .running.cases import is_missing
from .scoring.arrays import Counts, Floats
from .scoring.readings import CONTENT_ERRORS, Readings, as_answer, gather
from .scoring.scale import Label, Scale
from .threshold import Threshold

# With more outcomes than these, a confusion table is mostly zeros and too wide to read.
_WIDEST_SHORT_GRID = 6
_WIDEST_FULL_GRID = 20


@dataclass(frozen=True, slots=True)
class Mistake:
    """A case whose answer is not its label."""

    key: Hashable
    label: Label
    answer: Label
    probability: float
    """The probability that was given to the wrong answer."""


class Scorecard(Reported):
    """How one question did. Printing it gives a short report.

    A Noul's answer is yes above 0.5, a Choice's is its `choice`, and a Score's is its likeliest level.
    A failed case counts against accuracy, recall and coverage. It has no reading, so the losses and the
    calibration leave it out, and are NaN if every case failed.

    Args:
        answers: One question's answers. A number is a Noul's reading. None or a `JevError` is a failure.
        labels: For each answer, a bool for a Noul, an option for a Choice, or a level's number or text.
        keys: For each answer, the name of its case; by default its position. Answers with the same key are
            repeats of one case, and are averaged.

    Example:
        ```python
        card = Scorecard([0.9, 0.2, 0.7], ["yes", "no", "no"], keys=["a", "b", "c"])
        card.accuracy.value, card.mistakes[0].key   # 0.667, "c"
        ```
    """

    _mock: bool | None = None
    """Whether the mock gave the answers. Only a run knows."""
    _with_copies: Readings | None = None
    """Every case of a run, where `_readings` has one for each set of copies."""
    _unmarked_copies = 0
    """How many copies a stored run counts without saying which cases they are."""

    def __init__(
        self,
        answers: Iterable[Answer | float | JevError | None],
        labels: Iterable[object],
        keys: Iterable[Hashable] | None = None,
    ) -> None:
        self._readings = _read(_column("answers", answers), _column("labels", labels), keys)
        self._name: str | None = None

    @classmethod
    def _of(cls, readings: Readings, name: str, *, mock: bool, unmarked_copies: int) -> Self:
        card = cls.__new__(cls)
        card._readings = readings.without_copies()
        card._with_copies = readings
        card._name = name
        card._mock = mock
        card._unmarked_copies = unmarked_copies
        return card

    @property
    def total(self) -> int:
        """The number of cases, failed ones included. In a run, the copies of a case count as one."""
        return len(self._readings.keys)

    @fork_safe_property
    def failed(self) -> list[Hashable]:
        """The keys of the cases that have no answer."""
        return self._readings.keys_where(~self._readings.answered)

    @fork_safe_property
    def accuracy(self) -> Estimate:
        """The share of all cases that were answered with their label."""
        return metrics.wilson(self._readings.right.sum(), self.total)

    @property
    def precision(self) -> Estimate:
        """Of yes for a Noul. For a Choice or Score, the plain mean over `by_label`."""
        return self._overall.precision

    @property
    def recall(self) -> Estimate:
        """Of yes for a Noul. For a Choice or Score, the plain mean over `by_label`."""
        return self._overall.recall

    @property
    def f1(self) -> Estimate:
        """Of yes for a Noul. For a Choice or Score, the plain mean over `by_label`."""
        return self._overall.f1

    @fork_safe_property
    def by_label(self) -> dict[Label, Rates]:
        """The rates of each outcome that is some case's label or answer."""
        answered_so, labelled_so = self._table.sum(axis=0), self._table.sum(axis=1)
        return {
            label: metrics.rates(self._table[at, at], answered_so[at], labelled_so[at])
            for at, label in enumerate(self._readings.scale.labels)
            if answered_so[at] or labelled_so[at]
        }

    @fork_safe_property
    def confusion(self) -> dict[Label, dict[Label, int]]:
        """`confusion[label][answer]` is a number of cases. The failed ones are in `failed`."""
        labels = self._readings.scale.labels
        rows = self._table[:, :-1].tolist()
        return {label: dict(zip(labels, row, strict=True)) for label, row in zip(labels, rows, strict=True)}

    @fork_safe_property
    def mistakes(self) -> list[Mistake]:
        """The wrong answers, most confident first. The first few are often wrong labels."""
        readings, labels = self._readings, self._readings.scale.labels
        rows = np.flatnonzero(readings.answered & ~readings.right)
        truth, given = readings.truth[rows], readings.given[rows]
        columns = (rows, truth, given, readings.probabilities[rows, given])
        found = [
            Mistake(readings.keys[row], labels[label], labels[answer], probability)
            for row, label, answer, probability in zip(*(one.tolist() for one in columns), strict=True)
        ]
        return sorted(found, key=lambda mistake: -mistake.probability)

    @fork_safe_property
    def brier(self) -> float:
        """The mean squared gap between reading and label: 0 to 1 for a Noul, and otherwise 0 to 2."""
        readings, rows = self._readings, self._readings.answered
        if not rows.any():
            return np.nan
        if readings.scale.kind == "noul":
            return float(np.square(readings.truth[rows] - readings.probabilities[rows, 1]).mean())
        return float(readings.losses[rows].mean())

    @fork_safe_property
    def rps(self) -> float | None:
        """A Score's ranked probability score, 0 to 1, in which a near miss costs less. Otherwise None."""
        readings, rows = self._readings, self._readings.answered
        if readings.scale.kind != "score":
            return None
        if not rows.any():
            return np.nan
        return metrics.ranked_probability_score(readings.distributions[rows], readings.truth[rows])

    @fork_safe_property
    def auc(self) -> float | None:
        """For a Noul with answers of both labels, the chance that a yes reads higher than a no."""
        readings, rows = self._readings, self._readings.answered
        if readings.scale.kind != "noul" or len(np.unique(readings.truth[rows])) < 2:
            return None
        of_yes = readings.probabilities[rows & (readings.truth == 1), 1]
        of_no = readings.probabilities[rows & (readings.truth == 0), 1]
        return metrics.area_under_roc(of_yes, of_no)

    @fork_safe_property
    def calibration(self) -> list[CalibrationBin]:
        """Accuracy by top probability, in bins of 0.1. Empty bins are left out."""
        return metrics.calibration(self._top, self._readings.right[self._readings.answered])

    @fork_safe_property
    def ece(self) -> float:
        """The expected calibration error: the mean gap between top probability and accuracy, by bin."""
        return metrics.calibration_error(self.calibration) if self.calibration else np.nan

    @fork_safe_property
    def ece_floor(self) -> float:
        """The `ece` that perfectly calibrated readings would show, on average, on this many cases."""
        return metrics.calibration_floor(self._top) if self.calibration else np.nan

    def threshold(
        self,
        *,
        precision: float | None = None,
        recall: float | None = None,
        accuracy: float | None = None,
        confidence: float = 0.95,
        positive: object = None,
        escalate_to: Iterable[object] | None = None,
    ) -> Threshold:
        """A threshold that meets one target on new cases, and not just on these.

        Args:
            precision: The least share of the accepted cases that must be positive.
            recall: The least share of the positive cases that must be accepted.
            accuracy: The least share of the accepted answers that must be right. It cuts on the top
                probability, and leaves the other cases to a fallback.
            confidence: How sure the promise is. At 0.95, at most 1 sample in 20 gives a threshold that
                misses its target.
            positive: What precision and recall are of: yes for a Noul unless this is False, an option of a
                Choice, or a level of a Score together with those above it.
            escalate_to: A second judge's outcome for each case, in order. It answers under the cut, and
                `accuracy` is then that of the pair, over all cases.

        Raises:
            NoThresholdError: The cases cannot support the target. It says what would.
        """
        require_one_rate(precision, recall, accuracy)
        (target,) = targets_of(
            self._readings.scale,
            precision=precision,
            recall=recall,
            accuracy=accuracy,
            confidence=confidence,
            positive=positive,
        )
        self._require_known_copies()
        if escalate_to is not None:
            return escalating_threshold(self._readings, target, self._second_answers(escalate_to))
        return loosest_threshold(self._readings, target)

    def _for_policy(self, escalate_to: Iterable[object] | None = None, **wanted: Any) -> list[Threshold]:
        """The thresholds that a policy takes. `wanted` is as for `threshold`, but may hold two rates."""
        targets = targets_of(self._readings.scale, **wanted)
        self._require_known_copies()
        if escalate_to is not None:
            second = self._second_answers(escalate_to)
            return [escalating_threshold(self._readings, targets[0], second, mid_gap=True)]
        return balanced_thresholds(self._readings, targets)

    def _require_known_copies(self) -> None:
        if self._unmarked_copies:
            raise NoThresholdError(
                f"{self._unmarked_copies:,} of these cases are copies, which are no evidence, and the run's "
                "file does not say which. Evaluate the cases again."
            )

    def _second_answers(self, escalate_to: Iterable[object]) -> list[object]:
        """The caller gives one for every case, copies included. These are the ones for `_readings`."""
        answers = _column("escalate_to", escalate_to)
        keys = (self._with_copies or self._readings).keys
        if len(answers) != len(keys):
            raise LabelError(f"There are {len(keys):,} cases but {len(answers):,} in escalate_to.")
        by_key = dict(zip(keys, answers, strict=True))
        return [by_key[key] for key in self._readings.keys]

    def save_report(self, path: str | os.PathLike[str], threshold: Threshold | None = None) -> None:
        """Write one self-contained HTML file, with `threshold` marked on its curve."""
        found = [threshold] if threshold else []
        save_page(path, self._name or "Scorecard", self._report(found, full=True))

    def _blocks(self) -> list[Block]:
        return self._report([], full=False)

    def _report(self, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
        blocks: list[Block] = [Note(f"{counted(self.total, 'case')}.")]
        if self.failed:
            keys = listed_keys(self.failed, most_listed(full))
            blocks.append(
                Note(f"{len(self.failed):,} failed, counting against accuracy and recall: {keys}.", "warning")
            )
        return blocks + self._section(thresholds, full=full)

    def _section(self, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
        """The scores, as they stand in this question's own report and in that of its run."""
        if len(self.failed) == self.total:
            return [Note("No case was answered, so there is nothing to score.", "warning")]
        scale = self._readings.scale
        blocks: list[Block] = []
        for threshold in thresholds:
            blocks += scores.at_threshold(self._readings, threshold)
        blocks += [scores.overall_rates(scale, self.accuracy, self._overall), self._note_of_losses()]
        if full:
            from .report import charts  # Matplotlib takes a while to load, and only a page needs it.

            blocks += [charts.trade_off(self._readings, thresholds), charts.reliability(self._bins_by_answer)]
        if len(self.by_label) > (_WIDEST_FULL_GRID if full else _WIDEST_SHORT_GRID):
            pairs = [(mistake.label, mistake.answer) for mistake in self.mistakes]
            blocks += scores.most_confused(scale, pairs, most_listed(full))
        else:
            blocks += scores.confusion(scale, self.confusion, self.by_label, any_failed=bool(self.failed))
        if full:
            blocks += scores.by_label(scale, self.by_label)
            blocks += scores.calibration(self._bins_by_answer)
        return blocks + self._list_of_mistakes(most_listed(full))

    def _note_of_losses(self) -> Note:
        losses = {"Brier": self.brier, "RPS": self.rps, "AUC": self.auc}
        figures = "".join(f"{name} {value:.3f}. " for name, value in losses.items() if value is not None)
        return Note(
            f"{figures}ECE {self.ece:.3f}, where perfect calibration would show {self.ece_floor:.3f}."
        )

    def _list_of_mistakes(self, shown: int) -> list[Block]:
        if not self.mistakes:
            return [Note("No answer was wrong.")]
        title = self._readings.scale.title
        rows = [
            [str(mistake.key), title(mistake.label), title(mistake.answer), f"{mistake.probability:.2f}"]
            for mistake in self.mistakes[:shown]
        ]
        return [
            Heading(f"{counted(len(self.mistakes), 'mistake')}, most confident first", 3),
            TableBlock(["case", "label", "answer", "its probability"], rows, 3),
            *note_of_the_rest(self.mistakes, shown),
        ]

    @fork_safe_property
    def _table(self) -> Counts:
        """Labels by answers, with one more column for the failed cases."""
        readings = self._readings
        outcomes = len(readings.scale.labels)
        columns = np.where(readings.answered, readings.given, outcomes)
        table = np.zeros((outcomes, outcomes + 1), np.int64)
        np.add.at(table, (readings.truth, columns), 1)
        return table

    @fork_safe_property
    def _overall(self) -> Rates:
        if self._readings.scale.kind == "noul":
            return self.by_label[True]
        return metrics.macro_average(list(self.by_label.values()))

    @fork_safe_property
    def _bins_by_answer(self) -> dict[str, list[CalibrationBin]]:
        """For a Noul, the calibration of its answers of yes, and of those of no. Otherwise that of all."""
        readings = self._readings
        if readings.scale.kind != "noul":
            return {"": self.calibration}
        given, right = readings.given[readings.answered], readings.right[readings.answered]
        return {
            title: metrics.calibration(self._top[given == outcome], right[given == outcome])
            for title, outcome in (("yes", 1), ("no", 0))
        }

    @fork_safe_property
    def _top(self) -> Floats:
        return np.asarray(self._readings.distributions[self._readings.answered].max(axis=1))


def thresholds_for_policy(card: Scorecard, **target: Any) -> list[Threshold]:
    """The thresholds that a policy takes for this question."""
    return card._for_policy(**target)


def _column(name: str, values: Iterable[object]) -> list[object]:
    if isinstance(values, str | bytes | Mapping | set):
        raise EvaluationError(
            f"{name} is a sequence with one entry for each answer, not a {type(values).__name__}."
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _read(entries: list[object], labels: list[object], given_keys: Iterable[Hashable] | None) -> Readings:
    keys = range(len(entries)) if given_keys is None else _column("keys", given_keys)
    for name, column in (("labels", labels), ("keys", keys)):
        if len(column) != len(entries):
            raise LabelError(f"There are {len(entries):,} answers but {len(column):,} {name}.")
    if not entries:
        raise LabelError("There are no cases.")
    for position, key in enumerate(keys):
        if is_missing(key):
            raise EvaluationError(f"The answer at position {position}: its key is missing.")
    answers = list(map(as_answer, keys, entries))
    first = next((answer for answer in answers if answer is not None), None)
    if first is None:
        raise EvaluationError(f"All {len(answers):,} cases failed, so there is nothing to score.")
    scale = Scale.of_answer(first)

    truth: dict[Hashable, int] = {}
    repeats: dict[Hashable, list[Answer]] = {}
    for key, answer, position in zip(keys, answers, scale.read_labels(keys, labels, None), strict=True):
        if truth.setdefault(key, position) != position:
            raise LabelError(
                f"Case {quoted(key)} is labelled both {quoted(scale.titles[truth[key]])} and "
                f"{quoted(scale.titles[position])}. Answers with the same key are repeats of one case."
            )
        repeats.setdefault(key, []).extend(() if answer is None else (answer,))
    refused = {key for key, entry in zip(keys, entries, strict=True) if isinstance(entry, CONTENT_ERRORS)}
    return gather(scale, list(truth), list(truth.values()), list(repeats.values()), refused)
