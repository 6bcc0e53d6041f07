"""Whether a change made a question better or worse, beyond the noise between repeats.

Cases are paired by key, and only those that flip between right and wrong are evidence. If nothing changed,
a flip is as likely to fix a case as to break one, which the exact McNemar test checks. Failures can only
count against the new run: a case that was right and now has no answer is broken, while one that had no
answer before is left out, so that an outage in the old run cannot hide a regression.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NoReturn, Self, TypeAlias, overload

import numpy as np

from ..policy import Policy
from ..policy.rules import Promise, QuestionRule
from ..questions import Question
from ..support.locks import fork_safe_property
from ..support.wording import counted
from .errors import EvaluationError, LabelError, quoted
from .metrics import Estimate, wilson
from .report.blocks import Block, Heading, Note, Reported, TableBlock
from .report.lists import listed_keys, note_of_the_rest
from .run import Run
from .scorecard import Scorecard
from .scoring.arrays import Counts, Flags, Floats
from .scoring.kept import RateCheck, check_rate
from .scoring.readings import Readings, cut_reading
from .scoring.scale import Label, Scale
from .scoring.significance import bootstrap_interval, mcnemar_p_value
from .threshold import Threshold

Verdict: TypeAlias = Literal["better", "worse", "no evidence"]
Cut: TypeAlias = Threshold | float

_SIGNIFICANCE = 0.05
_LISTED_FLIPS = 20


@dataclass(frozen=True, slots=True)
class Flip:
    """A case that is right in one run only.

    The readings are what the threshold cuts on. Without one they are a Noul's probability of yes, or the
    probability that a Choice or Score gave to the label.
    """

    key: Hashable
    label: Label
    fixed: bool
    """True if the new run is the right one."""
    before: float
    after: float | None
    """None if the case failed in the new run."""


@dataclass(frozen=True)
class RunScores:
    """All that comparing needs of a run. It leaves out the cases, which are most of a run's memory."""

    cards: Mapping[str, Scorecard]
    questions: Mapping[str, Question[Any]]
    model: str
    has_real_answers: bool

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(dict(run), run.questions, run.model, has_real_answers=bool(run.models) and not run.mock)


class _Outcome(Reported):
    """What comparing one question and comparing whole runs both give."""

    verdict: Verdict
    complete: bool
    """True if both runs answered the same cases, and no unnamed copies may hide a change for the worse."""
    promise_broken: bool = False
    """True if the new run clearly misses the target of a `Threshold` or a `Policy` that was given."""

    @property
    def passed(self) -> bool:
        """True if it is complete and not worse, and no promise is broken."""
        return self.complete and self.verdict != "worse" and not self.promise_broken

    def assert_no_worse(self) -> None:
        """Raise `AssertionError`, with the report as its message, unless it `passed`."""
        __tracebackhide__ = True  # pytest then shows the caller's line.
        if not self.passed:
            raise AssertionError(str(self))

    def __bool__(self) -> NoReturn:
        raise TypeError("A comparison is neither true nor false. Read `.passed` or `.verdict`.")


class Comparison(_Outcome):
    """One question before and after a change, as `compare` gives it. Printing it gives a short report.

    Attributes:
        verdict: "better", "worse" or "no evidence". The last does not show that the runs are equal.
        p_value: The chance of so uneven a split of the flips if nothing changed.
        paired: How many cases were compared. The copies of a case count as one.
        accuracy_before: On those cases, and at the threshold if one was given.
        accuracy_after: Likewise.
        flips: The flipped cases with both readings, broken ones first.
        failed: The keys that are in both runs, but lack an answer in one or both.
        only_before: The keys that only the old run has.
        only_after: The keys that only the new run has.
    """

    _checks: Sequence[RateCheck] = ()
    _unnamed_copies = 0
    """How many of the paired cases may be copies, where neither run's file says which they are."""
    _copies_may_hide_harm = False

    def __init__(self, before: Scorecard, after: Scorecard, threshold: Cut | QuestionRule | None) -> None:
        _require_same_origin(before, after)
        # The runs may differ in which case stands for its copies, so every case is paired first.
        old = before._with_copies or before._readings
        new = after._with_copies or after._readings
        self._scale = old.scale
        old_rows, new_rows = _pair(old, new)
        self.only_before: list[Hashable] = old.keys_where(~np.isin(np.arange(len(old.keys)), old_rows))
        self.only_after: list[Hashable] = new.keys_where(~np.isin(np.arange(len(new.keys)), new_rows))
        in_both = old.answered[old_rows] & new.answered[new_rows]
        if not in_both.any():
            raise EvaluationError("No case has an answer in both runs, so there is nothing to compare.")
        self.failed: list[Hashable] = [old.keys[row] for row in old_rows[~in_both]]
        self.complete: bool = not (self.failed or self.only_before or self.only_after)

        known_before = old.answered[old_rows]
        old_rows, new_rows = _without_copies(old, new, old_rows[known_before], new_rows[known_before])
        if old.originals is None and new.originals is None:
            self._unnamed_copies = max(before._unmarked_copies, after._unmarked_copies)
        self._loss_changes = (new.losses[new_rows] - old.losses[old_rows])[new.answered[new_rows]]
        self._cut, old_position = _cut_on(old.scale, threshold)
        _, new_position = _cut_on(new.scale, threshold)
        old_reading, was_right = _judged(old, self._cut, old_position)
        new_reading, is_right = _judged(new, self._cut, new_position)
        self._checks = [
            check_rate(
                promise, (old, old_rows, old_position), (new, new_rows, new_position), self._unnamed_copies
            )
            for promise in _promises_of(threshold)
        ]
        self.promise_broken = any(check.missed for check in self._checks)
        self.paired: int = len(old_rows)
        self.accuracy_before: Estimate = wilson(was_right[old_rows].sum(), self.paired)
        self.accuracy_after: Estimate = wilson(is_right[new_rows].sum(), self.paired)
        flipped = was_right[old_rows] != is_right[new_rows]
        flips = (
            Flip(
                key=old.keys[was],
                label=old.scale.labels[old.truth[was]],
                fixed=bool(is_right[now]),
                before=float(old_reading[was]),
                after=float(new_reading[now]) if new.answered[now] else None,
            )
            for was, now in zip(old_rows[flipped], new_rows[flipped], strict=True)
        )
        self.flips: list[Flip] = sorted(flips, key=lambda flip: flip.fixed)
        self._decide(self._p_value_of_flips())
        if self._unnamed_copies:
            self._copies_may_hide_harm = self._may_be_worse_without_copies()
            self.complete = self.complete and not self._copies_may_hide_harm

    def _p_value_of_flips(self) -> float:
        """Unnamed copies may all be among the flips on the larger side, so that many are no evidence."""
        fewer, more = sorted([len(self.broken), len(self.fixed)])
        return mcnemar_p_value(max(fewer, more - self._unnamed_copies), fewer)

    def _may_be_worse_without_copies(self) -> bool:
        """Whether a comparison that has not failed could fail, if the copies were the cases in its favour."""
        if self.verdict == "worse" or self.promise_broken:
            return False
        broken = len(self.broken)
        fixed = max(0, len(self.fixed) - self._unnamed_copies)
        may_be_worse = broken > fixed and mcnemar_p_value(broken, fixed) <= _SIGNIFICANCE
        return may_be_worse or any(check.may_be_missed for check in self._checks)

    def _decide(self, p_value: float) -> None:
        self.p_value: float = p_value
        leaning: Verdict = "worse" if len(self.broken) > len(self.fixed) else "better"
        self.verdict: Verdict = leaning if p_value <= _SIGNIFICANCE else "no evidence"
        fallen = [check for check in self._checks if check.fell_under]
        if any(check.missed for check in fallen):
            self.verdict = "worse"
        elif fallen and self.verdict == "better":
            self.verdict = "no evidence"

    @property
    def flipped(self) -> list[Hashable]:
        """The keys of the cases that are right in one run only."""
        return [flip.key for flip in self.flips]

    @property
    def broken(self) -> list[Hashable]:
        """The keys of the cases that were right and no longer are."""
        return [flip.key for flip in self.flips if not flip.fixed]

    @property
    def fixed(self) -> list[Hashable]:
        """The keys of the cases that were wrong and now are right."""
        return [flip.key for flip in self.flips if flip.fixed]

    @fork_safe_property
    def brier_change(self) -> Estimate:
        """After less before, so lower is better, with a paired bootstrap interval.

        It shows smaller changes than the verdict does, but its interval leaves out 0 for about one
        unchanged run in twenty, so it decides nothing.
        """
        changes, mean = self._loss_changes, float(self._loss_changes.mean())
        if len(changes) < 2:
            return Estimate(mean, -np.inf, np.inf)
        return Estimate(mean, *bootstrap_interval(changes))

    def _blocks(self) -> list[Block]:
        verdict = "No evidence of a change" if self.verdict == "no evidence" else self.verdict.title()
        at = "" if self._cut is None else f" at a threshold of {self._cut:g}"
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        blocks: list[Block] = [
            Note(
                f"{verdict}{at}: {len(self.broken):,} broken and {len(self.fixed):,} fixed, of "
                f"{counted(self.paired, 'case')} ({p_value}).",
                "warning" if self.verdict == "worse" else "plain",
            ),
            *(Note(str(check), "warning" if check.missed else "plain") for check in self._checks),
            Note(f"Accuracy went from {self.accuracy_before} to {self.accuracy_after}."),
            Note(f"Brier changed by {self.brier_change}; lower is better."),
            *self._notes_on_copies(),
            *_gaps(
                {
                    "without an answer in one run or both": self.failed,
                    "only in the old run": self.only_before,
                    "only in the new run": self.only_after,
                },
                "case",
            ),
        ]
        rows = [
            [
                str(flip.key),
                self._scale.title(flip.label),
                "fixed" if flip.fixed else "broken",
                f"{flip.before:.2f}",
                "failed" if flip.after is None else f"{flip.after:.2f}",
            ]
            for flip in self.flips[:_LISTED_FLIPS]
        ]
        if rows:
            blocks.append(TableBlock(["case", "label", "change", "before", "after"], rows, 3))
        return blocks + note_of_the_rest(self.flips, _LISTED_FLIPS)

    def _notes_on_copies(self) -> list[Block]:
        if not self._unnamed_copies:
            return []
        text = (
            f"Up to {self._unnamed_copies:,} of these cases may be copies, and neither run's file says "
            "which. The verdict does not rest on them, but the intervals are too narrow."
        )
        if self._copies_may_hide_harm:
            text += " Incomplete: they may hide a change for the worse. Evaluate either run again."
        return [Note(text, "warning")]


class RunComparison(_Outcome, Mapping[str, Comparison]):
    """A `Comparison` for each question that both runs have labels for, as `compare` gives it.

    Their p-values are corrected by Holm's method, so that more questions do not mean more false alarms.

    Attributes:
        verdict: "worse" if any question is, otherwise "better" if any is, otherwise "no evidence".
        only_before: The labelled questions that only the old run has. They make it incomplete.
        only_after: The labelled questions that only the new run has. They do too.
    """

    def __init__(self, old: RunScores, new: RunScores, threshold: Mapping[str, Cut] | Policy) -> None:
        thresholds = _by_question(threshold, new)
        before = old.cards
        after = new.cards
        shared = [name for name in before if name in after]
        if not shared:
            raise EvaluationError(
                f"The runs have no labelled question in common: one has {quoted(list(before))} and the "
                f"other {quoted(list(after))}."
            )
        if stray := [name for name in thresholds if name not in shared]:
            raise EvaluationError(f"There is a threshold for {quoted(stray[0])}, which is not in both runs.")
        self._models = old.model, new.model
        self._changes = {name: Comparison(before[name], after[name], thresholds.get(name)) for name in shared}
        changes = list(self._changes.values())
        for change, p_value in zip(changes, holm([one.p_value for one in changes]), strict=True):
            change._decide(p_value)
        self.only_before: list[str] = [name for name in before if name not in after]
        self.only_after: list[str] = [name for name in after if name not in before]
        self.complete: bool = all(one.complete for one in changes) and not (
            self.only_before or self.only_after
        )
        self.promise_broken = any(one.promise_broken for one in changes)
        verdicts = {one.verdict for one in changes}
        self.verdict: Verdict = "no evidence"
        if "worse" in verdicts:
            self.verdict = "worse"
        elif "better" in verdicts:
            self.verdict = "better"

    def __getitem__(self, name: str) -> Comparison:
        return self._changes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._changes)

    def __len__(self) -> int:
        return len(self._changes)

    def _blocks(self) -> list[Block]:
        old, new = self._models
        incomplete = "" if self.complete else ", and incomplete"
        blocks: list[Block] = [Note(f"From {old} to {new}: {self.verdict}{incomplete}.")]
        if len(self) > 1:
            blocks.append(Note(f"The p-values are corrected for {len(self)} questions.", "quiet"))
        lone = {"only in the old run": self.only_before, "only in the new run": self.only_after}
        blocks += _gaps(lone, "question")
        for name, change in self.items():
            blocks += [Heading(name), *change._blocks()]
        return blocks


@overload
def compare(
    before: Scorecard, after: Scorecard, *, threshold: Threshold | float | None = None
) -> Comparison: ...
@overload
def compare(
    before: Run, after: Run, *, threshold: Mapping[str, Threshold | float] | Policy | None = None
) -> RunComparison: ...
def compare(
    before: Scorecard | Run,
    after: Scorecard | Run,
    *,
    threshold: Threshold | float | Mapping[str, Threshold | float] | Policy | None = None,
) -> Comparison | RunComparison:
    """Compare two scorecards, or two runs question by question, pairing their cases by key.

    Args:
        threshold: Judge each case at the cut that you act on: a precision or recall `Threshold`, or for a
            Noul a number. For runs, a mapping from question to one of those, or a `Policy`. The rate
            that a threshold or a policy promises is checked too.

    Raises:
        EvaluationError: The runs have nothing in common, or only one of them is the mock's.

    Example:
        ```python
        def test_the_new_model():
            compare(Run.load("before.jsonl"), Run.load("after.jsonl")).assert_no_worse()
        ```
    """
    if isinstance(before, Run) and isinstance(after, Run):
        if threshold is None:
            threshold = {}
        if not isinstance(threshold, Mapping | Policy):
            raise EvaluationError('For two runs, give thresholds by question: threshold={"urgent": 0.8}.')
        return RunComparison(RunScores.of(before), RunScores.of(after), threshold)
    if isinstance(before, Scorecard) and isinstance(after, Scorecard):
        if isinstance(threshold, Mapping | Policy):
            raise EvaluationError("For two scorecards, give one threshold and not a mapping or a policy.")
        return Comparison(before, after, threshold)
    raise EvaluationError(
        f"compare takes two Runs or two Scorecards, not a {type(before).__name__} and a "
        f"{type(after).__name__}."
    )


def _by_question(threshold: Mapping[str, Cut] | Policy, new: RunScores) -> Mapping[str, Cut | QuestionRule]:
    if not isinstance(threshold, Policy):
        return threshold
    if threshold.mock and new.has_real_answers:
        raise EvaluationError("The policy was made from mock readings, so it cannot judge a real run.")
    return {rule.name: rule for rule in threshold._contents.rules}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which SciPy lacks: its `false_discovery_control` promises less."""
    corrected, highest = list(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = corrected[index] = min(1.0, max(highest, p_values[index] * (len(p_values) - rank)))
    return corrected


def _require_same_origin(before: Scorecard, after: Scorecard) -> None:
    if {before._mock, after._mock} != {True, False}:
        return
    if not (before._readings.answered.any() and after._readings.answered.any()):
        return  # A run with no answers has no origin, and is refused for having none.
    which = "old" if before._mock else "new"
    raise EvaluationError(
        f"The {which} run has the mock's readings and the other has real ones, so they cannot be compared."
    )


def _without_copies(
    old: Readings, new: Readings, old_rows: Counts, new_rows: Counts
) -> tuple[Counts, Counts]:
    """One pair for each set of cases that are copies in either run."""
    for is_old, readings in ((True, old), (False, new)):
        if readings.originals is None:
            continue
        # Pairs that the new run answered come first, so that one is kept if there is any.
        order = np.argsort(~new.answered[new_rows], kind="stable")
        rows = old_rows if is_old else new_rows
        _, firsts = np.unique(readings.originals[rows[order]], return_index=True)
        kept = np.sort(order[firsts])
        old_rows = old_rows[kept]
        new_rows = new_rows[kept]
    return old_rows, new_rows


def _pair(old: Readings, new: Readings) -> tuple[Counts, Counts]:
    """The rows of the cases that both runs have, in each run."""
    if old.scale.kind != new.scale.kind:
        raise EvaluationError(
            f"A {old.scale.kind.title()} cannot be compared with a {new.scale.kind.title()}."
        )
    row_now = {key: row for row, key in enumerate(new.keys)}
    matches = np.fromiter((row_now.get(key, -1) for key in old.keys), np.int64)
    old_rows = np.flatnonzero(matches >= 0)
    new_rows = matches[old_rows]
    if not len(old_rows):
        raise EvaluationError(
            f"The runs have no case in common: one has keys like {quoted(old.keys[0])}, and the other like "
            f"{quoted(new.keys[0])}."
        )
    for was, now in zip(old_rows.tolist(), new_rows.tolist(), strict=True):
        old_label, new_label = old.scale.labels[old.truth[was]], new.scale.labels[new.truth[now]]
        if old_label != new_label:
            raise LabelError(
                f"Case {quoted(old.keys[was])} is labelled {quoted(old_label)} in one run and "
                f"{quoted(new_label)} in the other. Both need the same labels, and a key that names the "
                "same case."
            )
    return old_rows, new_rows


def _cut_on(scale: Scale, threshold: Cut | QuestionRule | None) -> tuple[float | None, int | None]:
    """The cut that decides yes or no, and the outcome that counts as yes."""
    if threshold is None:
        return None, None
    if isinstance(threshold, QuestionRule):
        if threshold.positive is None:
            return None, None
        if threshold.positive not in scale.labels:
            raise EvaluationError(
                f"The policy is for {quoted(threshold.positive)}, which is no outcome here."
            )
        return threshold.promises[0].cut, scale.labels.index(threshold.positive)
    if isinstance(threshold, Threshold):
        cut, positive = threshold.value, threshold._position_on(scale)
    elif isinstance(threshold, Real) and 0 <= threshold <= 1:
        cut = float(threshold)
        positive = 1 if scale.kind == "noul" else None
    else:
        raise EvaluationError(f"A threshold is a Threshold or a number from 0 to 1, not {quoted(threshold)}.")
    if positive is None:
        raise EvaluationError(
            "Comparing at a threshold needs one that decides yes or no: a precision or recall Threshold, "
            "or a number for a Noul."
        )
    return cut, positive


def _promises_of(threshold: Cut | QuestionRule | None) -> list[Promise]:
    if isinstance(threshold, QuestionRule):  # A run does not hold a second judge's answers.
        return [promise for promise in threshold.promises if not promise.with_second_judge]
    return [threshold._promise()] if isinstance(threshold, Threshold) else []


def _judged(readings: Readings, cut: float | None, positive: int | None) -> tuple[Floats, Flags]:
    """Each case's reading, and whether the decision made from it is right."""
    if cut is None or positive is None:
        shown = np.ones_like(readings.truth) if readings.scale.kind == "noul" else readings.truth
        return readings.probabilities[np.arange(len(shown)), shown], readings.right
    reading = cut_reading(readings.probabilities, readings.scale, positive)
    return reading, readings.answered & ((reading >= cut) == readings.is_positive(positive))


def _gaps(groups: Mapping[str, Sequence[Hashable]], noun: str) -> list[Block]:
    return [
        Note(f"Incomplete: {counted(len(keys), noun)} {where}: {listed_keys(keys)}.", "warning")
        for where, keys in groups.items()
        if keys
    ]
