"""The audit of one promise: which rows count towards its rate, and what their labels have shown.

A row here is a position in the shuffled pool. Each promise has a *queue* of the rows that need labels:

- Precision and accuracy are rates among the rows that the threshold accepts, so only those rows are queued.
- Recall is a rate among the positive rows. Any row may be positive, so every row is queued.
- With a second judge, the accuracy is over all rows, so every row is queued.

Labels are read in the queue's order, and only as far as the first row that has none. So no row can be
skipped, and the verdict does not depend on when the labels were given.

A promise that has passed its test must also pass the check in `choosing.frequent`, on rows with many copies.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from ...errors import JevError
from ...policy.rules import Metric, Outcome, Promise, QuestionRule
from ...support.wording import counted, visible
from ..choosing.frequent import FrequentRows
from ..choosing.search import CANNOT_TELL
from ..choosing.sequence import STEPS, Goal
from ..choosing.target import Target
from ..errors import LabelError
from ..scoring.scale import Scale
from . import evidence
from .evidence import Bearing, Evidence, Verdict
from .judged import JudgedRow

_VERDICTS = {"holds": "holds", "broken": "is broken", "open": "is still open"}


@dataclass(frozen=True, kw_only=True)
class AuditedPromise:
    """What the labels so far show about one promise. Printing it says so in words."""

    question: str
    """The question's name."""
    metric: Metric
    """The rate that is promised: `"precision"`, `"recall"` or `"accuracy"`."""
    target: float
    """The lowest rate that keeps the promise."""
    confidence: float
    """The confidence of the policy's promise. The chance of a wrong verdict is `1 - confidence` at most."""
    with_second_judge: bool
    """True if the accuracy is that of Jev and a second judge together."""
    verdict: Verdict
    """`"holds"`, `"broken"` or `"open"`."""
    right: int
    """How many of the `tried` rows were decided correctly."""
    tried: int
    """How many labelled rows count towards the rate. For recall, those are the positive ones."""
    doubtful: int
    """How many rows lack a clear label or an answer. They count against the promise, but cannot break it."""
    low: float
    """Rates under this one have been ruled out."""
    high: float
    """Rates above this one have been ruled out."""
    outlook: str
    """What more labels could gain, or why they cannot. It is empty if there is nothing to add."""

    @property
    def headline(self) -> str:
        """The verdict alone, such as "urgent: precision 90% holds"."""
        metric = f"the combined {self.metric}" if self.with_second_judge else self.metric
        return f"{self.question}: {metric} {self.target * 100:g}% {_VERDICTS[self.verdict]}"

    def __str__(self) -> str:
        lines = [f"{self.headline}."]
        if self.tried:
            noun = "positive row" if self.metric == "recall" else "row"
            lines.append(
                f"  {self.right:,} of {counted(self.tried, noun)} went right. "
                f"The rate is between {self.low * 100:g}% and {self.high * 100:g}%."
            )
        if self.doubtful:
            lines.append(f"  For lack of a clear label or an answer, {self.doubtful:,} could not be counted.")
        if self.outlook:
            lines.append(f"  {self.outlook}")
        return "\n".join(map(visible, lines))


class PromiseAudit:
    """The test of one promise.

    Args:
        rows: The pool, shuffled and without copies.
        labels: This question's labelled outcome for each row that has one. The caller adds to this mapping,
            and then calls `advance`.
    """

    def __init__(
        self,
        rule: QuestionRule,
        promise: Promise,
        scale: Scale,
        rows: Sequence[JudgedRow],
        labels: Mapping[int, int],
    ) -> None:
        self.rule = rule
        self._promise = promise
        self._scale = scale
        self._rows = rows
        self._labels = labels
        self._goal = Goal(promise.target, risk=1 - promise.confidence)

        accepted = np.fromiter(map(self._is_accepted, rows), bool, len(rows))
        self._is_queued = np.ones_like(accepted) if promise.metric == "recall" else accepted
        self._queue: Sequence[int] = range(len(rows))  # A range takes no memory, however large the pool.
        if not self._is_queued.all():
            self._queue = np.flatnonzero(self._is_queued).tolist()

        # `FrequentRows` works with readings and a threshold, but an audit has only the policy's decisions. So
        # an accepted row is given the reading 100, any other row 0, and the threshold is 100 (`STEPS`).
        # Here accuracy is sampled from the accepted rows, which is how `FrequentRows` treats precision.
        sampled_like: Metric = "recall" if promise.metric == "recall" else "precision"
        target = Target(sampled_like, promise.target, promise.confidence, None)
        copies = np.array([row.copies for row in rows])
        self._frequent = FrequentRows(target, np.where(accepted, STEPS, 0), copies)
        self._frequent_rows: list[int] = self._frequent.at(STEPS).tolist()
        self.restart()

    def restart(self) -> None:
        """Forget the labels that were read. Call this when one has changed or was taken back."""
        self._evidence = Evidence(self._goal)
        self.rows_read = 0

    def advance(self) -> None:
        """Read the queue's labels, up to the first row that has none."""
        while self.rows_read < len(self._queue):
            row = self._queue[self.rows_read]
            if row not in self._labels:
                break
            self._evidence.add(self._bearing(row))
            self.rows_read += 1

    @property
    def verdict(self) -> Verdict:
        verdict = self._evidence.verdict
        if verdict != "holds" or not self._frequent_rows:
            return verdict
        if not all(row in self._labels for row in self._frequent_rows):
            return "open"
        if self._reaches_target_with_copies(at_best=False):
            return "holds"
        # The frequent rows pull the rate under the target. That breaks the promise only if nothing could make
        # up for them.
        return "open" if self._reaches_target_with_copies(at_best=True) else "broken"

    def wanted(self) -> Iterator[int]:
        """The rows that still need a label, with the frequent ones first. A settled test needs none."""
        if self.verdict != "open":
            return iter(())
        ahead = (self._queue[index] for index in range(self.rows_read, len(self._queue)))
        return (row for row in chain(self._frequent_rows, ahead) if row not in self._labels)

    def could_use(self, row: int) -> bool:
        """Whether a label for this row would serve the test, now or when its turn comes."""
        return bool(self._is_queued[row]) and row not in self._labels and self.verdict == "open"

    def result(self) -> AuditedPromise:
        low, high = self._evidence.bounds()
        return AuditedPromise(
            question=self.rule.name,
            metric=self._promise.metric,
            target=self._promise.target,
            confidence=self._promise.confidence,
            with_second_judge=self._promise.with_second_judge,
            verdict=self.verdict,
            right=self._evidence.right,
            tried=self._evidence.tried,
            doubtful=self._evidence.doubtful,
            low=low,
            high=high,
            outlook=self._outlook(),
        )

    def _outlook(self) -> str:
        if self.verdict != self._evidence.verdict:  # The test passed, but the frequent rows overrule it.
            if not all(row in self._labels for row in self._frequent_rows):
                return "Some rows have very many copies, and each of those needs a label."
            return "But some that go wrong have so many copies that the rate over all rows is under target."
        if self.verdict != "open":
            return ""
        if not self._queue:
            return "The threshold accepts none of these rows, so they cannot test it. Audit more rows."
        lacking = self._evidence.rows_lacking()
        noun = "more positive row" if self._promise.metric == "recall" else "more label"
        more = counted(lacking, noun)
        if lacking > len(self._queue) - self.rows_read:
            return f"To hold, it needs at least {more}, and too few rows are left. Audit more rows."
        return f"To hold, it needs at least {more}. A rate near its target stays open for a long time."

    def _reaches_target_with_copies(self, *, at_best: bool) -> bool:
        """Whether the rate reaches the target when the frequent rows are counted with all their copies.

        Args:
            at_best: If true, every ordinary row and every unclear label is assumed to be right. Otherwise the
                ordinary rows are assumed to be like the sample, and an unclear label counts as wrong.
        """

        def outcomes_of(row: int) -> list[bool]:
            bearing = self._bearing(row)
            outcome = bearing.at_best if at_best else bearing.at_worst
            return [] if outcome is None else [outcome]

        share_tried = self._evidence.tried / self.rows_read
        rate = 1 if at_best else self._evidence.right / self._evidence.tried
        return self._frequent.reach_target(STEPS, share_tried, rate, outcomes_of)

    def _is_accepted(self, row: JudgedRow) -> bool:
        """Whether the row is at or above this promise's threshold. A pair of judges accepts every row."""
        if self._promise.with_second_judge:
            return True
        if isinstance(row.decided, JevError):
            return False
        decision = row.decided[self.rule.name]
        if self._promise.metric == "precision":
            return decision is True
        if self._promise.metric == "recall":
            return decision is not False  # An unsure row goes to a person, and so is not missed.
        return decision is not None

    def _bearing(self, position: int) -> Bearing:
        row = self._rows[position]
        label = self._labels[position]
        if self._promise.metric == "recall":
            return self._bearing_on_recall(row, label)
        if label == CANNOT_TELL or isinstance(row.decided, JevError):
            return evidence.RIGHT_OR_WRONG
        if self._promise.metric == "precision":
            return evidence.RIGHT if self._is_positive(label) else evidence.WRONG
        answer = self._answer(row, row.decided[self.rule.name])
        if answer is None:
            return evidence.RIGHT_OR_WRONG
        return evidence.RIGHT if answer == label else evidence.WRONG

    def _bearing_on_recall(self, row: JudgedRow, label: int) -> Bearing:
        is_found = self._is_accepted(row)
        if label == CANNOT_TELL:
            return evidence.RIGHT_OR_NO_PART if is_found else evidence.WRONG_OR_NO_PART
        if not self._is_positive(label):
            return evidence.NO_PART
        if isinstance(row.decided, JevError):
            return evidence.RIGHT_OR_WRONG
        return evidence.RIGHT if is_found else evidence.WRONG

    def _is_positive(self, label: int) -> bool:
        positive = self._scale.labels.index(self.rule.positive)
        return self._scale.counts_as(label, positive)

    def _answer(self, row: JudgedRow, decision: Outcome) -> int | None:
        """The outcome that Jev gave, or the second judge if Jev was unsure. None if that is not known."""
        if decision is not None:
            return self._scale.labels.index(decision)
        try:
            return self._scale.position(row.second_answers.get(self.rule.name))
        except LabelError:
            return None
