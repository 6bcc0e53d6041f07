"""One question's answers, scored against their labels."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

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
from .report.blocks import Block, Heading, Note, TableBlock, as_notebook_html, as_text
from .report.lists import listed_keys, most_listed, note_of_the_rest
from .report.page import save_page
from .running.cases import is_missing
from .scoring.arrays import Counts, Floats
from .scoring.readings import CONTENT_ERRORS, Readings, as_answer, gather
from .scoring.scale import NO, YES, Label, Scale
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


class Scorecard:
    """How one question did. Printing it gives a short report.

    A Noul's answer is yes above 0.5, a Choice's is its `choice`, and a Score's is its likeliest level.

    A failed case counts against accuracy, recall and coverage. It has no reading, so it is left out of
    `brier`, `rps`, `auc` and the calibration. If every case failed, `brier`, `rps` and `ece` are NaN.

    Args:
        answers: One question's answers. A number is taken as a Noul's reading, and None or a `JevError` as a
            failure.
        labels: The right outcome for each answer: a bool for a Noul, an option for a Choice, or a level's
            number or text for a Score.
        keys: The name of each answer's case. The default is its position. Answers with the same key are
            repeats of one case, and are averaged.

    Example:
        ```python
        card = Scorecard([0.9, 0.2, 0.7], ["yes", "no", "no"], keys=["a", "b", "c"])
        card.accuracy.value, card.mistakes[0].key   # 0.667, "c"
        ```
    """

    # Only a scorecard that comes from a run sets these. `ScorecardOrigin` describes them.
    _mock: bool | None = None
    _with_copies: Readings | None = None
    _unmarked_copies = 0

    def __init__(
        self,
        answers: Iterable[Answer | float | JevError | None],
        labels: Iterable[object],
        keys: Iterable[Hashable] | None = None,
    ) -> None:
        self._readings = _readings_from_columns(_column("answers", answers), _column("labels", labels), keys)
        self._name: str | None = None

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
        """For a Noul, the precision of yes. For a Choice or Score, the unweighted mean over `by_label`."""
        return self._overall.precision

    @property
    def recall(self) -> Estimate:
        """For a Noul, the recall of yes. For a Choice or Score, the unweighted mean over `by_label`."""
        return self._overall.recall

    @property
    def f1(self) -> Estimate:
        """For a Noul, the F1 of yes. For a Choice or Score, the unweighted mean over `by_label`."""
        return self._overall.f1

    @fork_safe_property
    def by_label(self) -> dict[Label, Rates]:
        """The precision, recall and F1 of each outcome that appears as a label or as an answer."""
        times_answered = self._table.sum(axis=0)
        times_labelled = self._table.sum(axis=1)
        rates = {}
        for position, label in enumerate(self._readings.scale.labels):
            if times_answered[position] or times_labelled[position]:
                hits = self._table[position, position]
                rates[label] = metrics.rates(hits, times_answered[position], times_labelled[position])
        return rates

    @fork_safe_property
    def confusion(self) -> dict[Label, dict[Label, int]]:
        """`confusion[label][answer]` counts the cases with that label and answer. It omits failed cases."""
        labels = self._readings.scale.labels
        rows = self._table[:, :-1].tolist()  # The last column holds the failed cases.
        return {label: dict(zip(labels, row, strict=True)) for label, row in zip(labels, rows, strict=True)}

    @fork_safe_property
    def mistakes(self) -> list[Mistake]:
        """The wrong answers, most confident first. The first few often turn out to be wrong labels."""
        readings = self._readings
        labels = readings.scale.labels
        rows = np.flatnonzero(readings.answered & ~readings.right)
        # Each column is made a list at once, which is much quicker than reading an array row by row.
        truths = readings.truth[rows].tolist()
        answers = readings.given[rows].tolist()
        probabilities = readings.probabilities[rows, readings.given[rows]].tolist()
        mistakes = []
        for row, truth, answer, probability in zip(
            rows.tolist(), truths, answers, probabilities, strict=True
        ):
            mistakes.append(Mistake(readings.keys[row], labels[truth], labels[answer], probability))
        return sorted(mistakes, key=lambda mistake: -mistake.probability)

    # There is no log loss among these figures. The service gives exact zeros, which would make it infinite.

    @fork_safe_property
    def brier(self) -> float:
        """The Brier score: the mean squared gap between the reading and the label. Lower is better.

        It runs from 0 to 1 for a Noul, and from 0 to 2 for a Choice or Score.
        """
        readings = self._readings
        answered = readings.answered
        if not answered.any():
            return np.nan
        if readings.scale.kind == "noul":
            return float(np.square(readings.truth[answered] - readings.probabilities[answered, YES]).mean())
        return float(readings.losses[answered].mean())

    @fork_safe_property
    def rps(self) -> float | None:
        """The ranked probability score, from 0 to 1. Lower is better. None unless the question is a Score.

        It is like `brier`, except that a neighbouring level costs less than a distant one.
        """
        readings = self._readings
        answered = readings.answered
        if readings.scale.kind != "score":
            return None
        if not answered.any():
            return np.nan
        return metrics.ranked_probability_score(readings.distributions[answered], readings.truth[answered])

    @fork_safe_property
    def auc(self) -> float | None:
        """The area under the ROC curve: the chance that a true yes gets a higher reading than a true no.

        It is None unless the question is a Noul, and cases of both labels were answered.
        """
        readings = self._readings
        answered = readings.answered
        if readings.scale.kind != "noul" or len(np.unique(readings.truth[answered])) < 2:
            return None
        of_yes = readings.probabilities[answered & (readings.truth == YES), YES]
        of_no = readings.probabilities[answered & (readings.truth == NO), YES]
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
            precision: The lowest acceptable share of the accepted cases that are positive. Give exactly one
                of `precision`, `recall` and `accuracy`.
            recall: The lowest acceptable share of the positive cases that are accepted.
            accuracy: The lowest acceptable share of the accepted answers that are right. The threshold is
                then on the top probability, and you handle the cases under it in some other way.
            confidence: How sure the promise is. At 0.95, at most 1 sample in 20 gives a threshold that
                misses its target.
            positive: The outcome that counts as yes for precision and recall. For a Noul, it is True unless
                you pass False. For a Choice, pass an option. For a Score, pass the lowest level that counts.
            escalate_to: A second judge's answer for each case, in order. That judge answers the cases under
                the threshold, and `accuracy` then applies to the two judges together, over all cases.

        Raises:
            NoThresholdError: The cases cannot support the target. The message says what would help.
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

    def _require_known_copies(self) -> None:
        if self._unmarked_copies:
            raise NoThresholdError(
                f"{self._unmarked_copies:,} of these cases are copies, which are no evidence, and the run's "
                "file does not say which. Evaluate the cases again."
            )

    def _second_answers(self, escalate_to: Iterable[object]) -> list[object]:
        """The second judge's answers without the copies. The user gives one for every case of the run."""
        answers = _column("escalate_to", escalate_to)
        keys = (self._with_copies or self._readings).keys
        if len(answers) != len(keys):
            raise LabelError(f"There are {len(keys):,} cases but {len(answers):,} in escalate_to.")
        by_key = dict(zip(keys, answers, strict=True))
        return [by_key[key] for key in self._readings.keys]

    def save_report(self, path: str | os.PathLike[str], threshold: Threshold | None = None) -> None:
        """Write the full report, with charts, as one self-contained HTML file.

        Args:
            path: The file to write.
            threshold: A threshold to mark on the chart. The report also gives its rates on these cases.
        """
        thresholds = [threshold] if threshold else []
        save_page(path, self._name or "Scorecard", self._report(thresholds, full=True))

    def __repr__(self) -> str:
        return as_text(self._report([], full=False))

    def _repr_html_(self) -> str:
        return as_notebook_html(self._report([], full=False))

    def _report(self, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
        blocks: list[Block] = [Note(f"{counted(self.total, 'case')}.")]
        if self.failed:
            keys = listed_keys(self.failed, most_listed(full))
            blocks.append(
                Note(f"{len(self.failed):,} failed, counting against accuracy and recall: {keys}.", "warning")
            )
        return blocks + self._section(thresholds, full=full)

    def _section(self, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
        """The scores and tables. They appear both in this scorecard's report and in the report of its run."""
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
        widest_grid = _WIDEST_FULL_GRID if full else _WIDEST_SHORT_GRID
        if len(self.by_label) > widest_grid:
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
        """The confusion table: a row for each label, a column for each answer, and a column for failures."""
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
        """The calibration bins for a report. A Noul's answers of yes and of no are binned separately."""
        readings = self._readings
        if readings.scale.kind != "noul":
            return {"": self.calibration}
        given = readings.given[readings.answered]
        right = readings.right[readings.answered]
        return {
            "yes": metrics.calibration(self._top[given == YES], right[given == YES]),
            "no": metrics.calibration(self._top[given == NO], right[given == NO]),
        }

    @fork_safe_property
    def _top(self) -> Floats:
        """The top probability of each answered case."""
        return np.asarray(self._readings.distributions[self._readings.answered].max(axis=1))


# The rest of the package reaches into a scorecard through these functions. As methods they would be public.


class ScorecardOrigin(NamedTuple):
    """What comparing needs to know about where a scorecard's answers came from."""

    readings: Readings
    """Every case, with its copies still in place."""
    mock: bool | None
    """Whether the mock gave the answers. None for a scorecard that did not come from a run."""
    unmarked_copies: int
    """How many cases are copies, if the run's file gives their number but does not say which they are."""


def scorecard_from(origin: ScorecardOrigin, name: str) -> Scorecard:
    """The scorecard for the question of a run that has this name."""
    card = Scorecard.__new__(Scorecard)  # The public constructor takes answers, and not readings.
    card._name = name
    card._readings = origin.readings.without_copies()
    card._with_copies = origin.readings
    card._mock = origin.mock
    card._unmarked_copies = origin.unmarked_copies
    return card


def origin_of(card: Scorecard) -> ScorecardOrigin:
    return ScorecardOrigin(card._with_copies or card._readings, card._mock, card._unmarked_copies)


def scored_readings(card: Scorecard) -> Readings:
    """The readings that the scores come from, with a single row for each set of copies."""
    return card._readings


def report_section(card: Scorecard, thresholds: Sequence[Threshold], *, full: bool) -> list[Block]:
    """The scorecard's part of its run's report."""
    return card._section(thresholds, full=full)


def thresholds_for_policy(
    card: Scorecard, escalate_to: Iterable[object] | None = None, **target_keywords: Any
) -> list[Threshold]:
    """The thresholds that a policy takes for this question.

    The keywords are those of `Scorecard.threshold`, but precision and recall may come together. That method
    takes the last threshold that passed. A policy takes the one with the best F1.
    """
    targets = targets_of(card._readings.scale, **target_keywords)
    card._require_known_copies()
    if escalate_to is None:
        return balanced_thresholds(card._readings, targets)
    second_answers = card._second_answers(escalate_to)
    return [escalating_threshold(card._readings, targets[0], second_answers, mid_gap=True)]


def _column(name: str, values: Iterable[object]) -> list[object]:
    """A user's sequence as a list of plain Python values. `name` is the argument's name, for messages."""
    if isinstance(values, str | bytes | Mapping | set):
        raise EvaluationError(
            f"{name} is a sequence with one entry for each answer, not a {type(values).__name__}."
        )
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _readings_from_columns(
    entries: list[object], labels: list[object], given_keys: Iterable[Hashable] | None
) -> Readings:
    """Check the arguments of `Scorecard`, and gather the answers that share a key into one case."""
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
    first_answer = next((answer for answer in answers if answer is not None), None)
    if first_answer is None:
        raise EvaluationError(f"All {len(answers):,} cases failed, so there is nothing to score.")
    scale = Scale.of_answer(first_answer)
    positions = scale.read_labels(keys, labels, None)

    truth: dict[Hashable, int] = {}
    repeats: dict[Hashable, list[Answer]] = {}
    for key, answer, position in zip(keys, answers, positions, strict=True):
        if truth.setdefault(key, position) != position:
            raise LabelError(
                f"Case {quoted(key)} is labelled both {quoted(scale.titles[truth[key]])} and "
                f"{quoted(scale.titles[position])}. Answers with the same key are repeats of one case."
            )
        answers_of_case = repeats.setdefault(key, [])
        if answer is not None:
            answers_of_case.append(answer)
    refused = {key for key, entry in zip(keys, entries, strict=True) if isinstance(entry, CONTENT_ERRORS)}
    return gather(scale, list(truth), list(truth.values()), list(repeats.values()), refused)
