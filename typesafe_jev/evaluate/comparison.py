"""Whether a change made a question better or worse, beyond the noise between repeats.

The cases of the old run and the new run are paired by key. A case that is right in one run and wrong in the
other is a *flip*. It is *fixed* if the new run is the right one, and *broken* otherwise. Only flips are
evidence. If nothing changed, a flip is as likely to be a fix as a break, which McNemar's exact test
checks.

A failure can count only against the new run. A case that was right and now has no answer is broken.
A case that had no answer in the old run is left out, so that an outage there cannot hide a regression.

*Copies* are cases with the same state and label. They would all flip together, so each set of them counts as
one case. Some run files record how many copies there are, but not which cases they are. Any of the cases
could be one of these *unmarked copies*. So a verdict is given only if it holds even in the worst case.

If a threshold comes with a promise, such as a recall of 0.95, `scoring.kept` checks that rate as well.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NoReturn, Self, TypeAlias, overload

import numpy as np

from ..policy import Policy, contents_of
from ..policy.rules import Promise, QuestionRule
from ..questions import Question
from ..support.locks import fork_safe_property
from ..support.wording import counted
from .errors import EvaluationError, LabelError, quoted
from .metrics import Estimate, wilson
from .report.blocks import Block, Heading, Note, TableBlock, as_notebook_html, as_text
from .report.lists import listed_keys, note_of_the_rest
from .run import Run
from .scorecard import Scorecard, ScorecardOrigin, origin_of
from .scoring.arrays import Counts, Flags, Floats
from .scoring.kept import PairedCases, RateCheck, check_rate
from .scoring.readings import Readings, reading_for_threshold
from .scoring.scale import YES, Label, Scale
from .scoring.significance import bootstrap_interval, mcnemar_p_value
from .threshold import Threshold, positive_position_of, promise_of

Verdict: TypeAlias = Literal["better", "worse", "no evidence"]
GivenThreshold: TypeAlias = Threshold | float

_SIGNIFICANCE = 0.05
_LISTED_FLIPS = 20


@dataclass(frozen=True, slots=True)
class Flip:
    """A case that is right in one run only.

    If the comparison has a threshold, `before` and `after` are the readings that it was applied to.
    Otherwise they are a Noul's probability of yes, or the probability that a Choice or Score gave the label.
    """

    key: Hashable
    label: Label
    fixed: bool
    """True if the new run is the right one."""
    before: float
    """The reading in the old run."""
    after: float | None
    """The reading in the new run. None if the case failed there."""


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


class _BaseComparison(ABC):
    """What `Comparison` and `RunComparison` have in common."""

    verdict: Verdict
    complete: bool
    """True if both runs answered the same cases.

    It is also false if the runs have duplicate cases that their files do not identify, and those could be
    hiding a change for the worse.
    """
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

    def __repr__(self) -> str:
        return as_text(self._blocks())

    def _repr_html_(self) -> str:
        return as_notebook_html(self._blocks())

    @abstractmethod
    def _blocks(self) -> list[Block]:
        """The report."""


class Comparison(_BaseComparison):
    """One question before and after a change, as `compare` gives it. Printing it gives a short report.

    Attributes:
        verdict: "better", "worse" or "no evidence". "No evidence" does not mean that the runs are equal.
        p_value: The chance of so uneven a split of the flips if nothing changed.
        paired: How many cases were compared. The copies of a case count as one.
        accuracy_before: The old run's accuracy on those cases. It is at the threshold, if one was given.
        accuracy_after: The new run's accuracy, measured in the same way.
        flips: The flipped cases with both readings, broken ones first.
        failed: The keys that are in both runs, but lack an answer in one or both.
        only_before: The keys that only the old run has.
        only_after: The keys that only the new run has.
    """

    # A comparison that an earlier release pickled may lack these, and falls back on the defaults.
    _checks: Sequence[RateCheck] = ()
    _unmarked_copies = 0
    """How many of the paired cases may be copies, if neither run's file says which they are."""
    _copies_may_hide_harm = False

    def __init__(
        self, before: Scorecard, after: Scorecard, threshold: GivenThreshold | QuestionRule | None
    ) -> None:
        old_origin = origin_of(before)
        new_origin = origin_of(after)
        _require_both_mock_or_both_real(old_origin, new_origin)
        old = old_origin.readings
        new = new_origin.readings
        self._scale = old.scale

        # Pair the cases. From here on, `old_rows[i]` and `new_rows[i]` are the same case.
        old_rows, new_rows = _pair(old, new)
        self.only_before: list[Hashable] = _keys_outside(old, old_rows)
        self.only_after: list[Hashable] = _keys_outside(new, new_rows)
        answered_in_both = old.answered[old_rows] & new.answered[new_rows]
        if not answered_in_both.any():
            raise EvaluationError("No case has an answer in both runs, so there is nothing to compare.")
        self.failed: list[Hashable] = [old.keys[row] for row in old_rows[~answered_in_both]]
        self.complete: bool = not (self.failed or self.only_before or self.only_after)

        # Drop the pairs that are no evidence. Copies are dropped only now, after pairing. If each run dropped
        # its own, the two might keep different members of one set of copies, and those would not pair up.
        answered_before = old.answered[old_rows]
        old_rows, new_rows = _without_copies(old, new, old_rows[answered_before], new_rows[answered_before])
        self.paired: int = len(old_rows)
        if old.originals is None and new.originals is None:
            self._unmarked_copies = max(old_origin.unmarked_copies, new_origin.unmarked_copies)
        loss_changes = new.losses[new_rows] - old.losses[old_rows]
        self._loss_changes = loss_changes[new.answered[new_rows]]

        # Judge each case in both runs. `_cut` is the threshold's value, under the name that pickles store.
        self._cut, old_positive = _value_and_positive(threshold, old.scale)
        _, new_positive = _value_and_positive(threshold, new.scale)
        old_cases = PairedCases(old, old_rows, old_positive)
        new_cases = PairedCases(new, new_rows, new_positive)
        old_readings, was_right = _readings_and_right(old_cases, self._cut)
        new_readings, is_right = _readings_and_right(new_cases, self._cut)
        self.accuracy_before: Estimate = wilson(was_right.sum(), self.paired)
        self.accuracy_after: Estimate = wilson(is_right.sum(), self.paired)

        flips = []
        for pair in np.flatnonzero(was_right != is_right):
            old_row = old_rows[pair]
            is_answered = new.answered[new_rows[pair]]
            flip = Flip(
                key=old.keys[old_row],
                label=old.scale.labels[old.truth[old_row]],
                fixed=bool(is_right[pair]),
                before=float(old_readings[pair]),
                after=float(new_readings[pair]) if is_answered else None,
            )
            flips.append(flip)
        self.flips: list[Flip] = sorted(flips, key=lambda flip: flip.fixed)

        self._checks = [
            check_rate(promise, old_cases, new_cases, self._unmarked_copies)
            for promise in _promises_of(threshold)
        ]
        self.promise_broken = any(check.missed for check in self._checks)
        self._set_verdict(self._p_value_of_flips())
        if self._unmarked_copies and self._may_be_worse_without_copies():
            self._copies_may_hide_harm = True
            self.complete = False

    def _p_value_of_flips(self) -> float:
        fewer, more = sorted([len(self.broken), len(self.fixed)])
        # At worst, every unmarked copy is a flip on the larger side. So that side is reduced by their
        # number, but only until the two sides are even.
        more = max(fewer, more - self._unmarked_copies)
        return mcnemar_p_value(more, fewer)

    def _may_be_worse_without_copies(self) -> bool:
        """Return True if the comparison could fail once the unmarked copies were removed.

        The worst case is that the copies are all among the fixed cases. Removing them then leaves fewer fixes
        to weigh against the broken cases.
        """
        if self.verdict == "worse" or self.promise_broken:
            return False  # It has failed already, so nothing is being hidden.
        broken = len(self.broken)
        fixed = max(0, len(self.fixed) - self._unmarked_copies)
        may_be_worse = broken > fixed and mcnemar_p_value(broken, fixed) <= _SIGNIFICANCE
        return may_be_worse or any(check.may_be_missed for check in self._checks)

    def _set_verdict(self, p_value: float) -> None:
        self.p_value: float = p_value
        if p_value > _SIGNIFICANCE:
            self.verdict = "no evidence"
        elif len(self.broken) > len(self.fixed):
            self.verdict = "worse"
        else:
            self.verdict = "better"

        # A promised rate overrides the flips if it is now under both its target and the old run's rate.
        # If chance cannot explain that (`missed`), the new run is worse. If chance can, the new run is at
        # least not called better.
        fallen_rates = [check for check in self._checks if check.fell_under]
        if any(check.missed for check in fallen_rates):
            self.verdict = "worse"
        elif fallen_rates and self.verdict == "better":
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
        """The new Brier score minus the old one, with a paired bootstrap interval. Lower is better.

        It can show smaller changes than the verdict does. But even with no real change, its interval excludes
        0 about one time in twenty, so it plays no part in the verdict.
        """
        changes = self._loss_changes
        mean = float(changes.mean())
        if len(changes) < 2:
            return Estimate(mean, -np.inf, np.inf)
        return Estimate(mean, *bootstrap_interval(changes))

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = [self._headline()]
        for check in self._checks:
            blocks.append(Note(str(check), "warning" if check.missed else "plain"))
        blocks.append(Note(f"Accuracy went from {self.accuracy_before} to {self.accuracy_after}."))
        blocks.append(Note(f"Brier changed by {self.brier_change}; lower is better."))
        blocks += self._notes_on_copies()
        blocks += _incomplete_note(self.failed, "case", "without an answer in one run or both")
        blocks += _incomplete_note(self.only_before, "case", "only in the old run")
        blocks += _incomplete_note(self.only_after, "case", "only in the new run")
        if self.flips:
            blocks.append(self._table_of_flips())
        return blocks + note_of_the_rest(self.flips, _LISTED_FLIPS)

    def _headline(self) -> Note:
        verdict = "No evidence of a change" if self.verdict == "no evidence" else self.verdict.title()
        if self._cut is not None:
            verdict += f" at a threshold of {self._cut:g}"
        p_value = "p < 0.001" if self.p_value < 0.001 else f"p = {self.p_value:.3f}"
        return Note(
            f"{verdict}: {len(self.broken):,} broken and {len(self.fixed):,} fixed, of "
            f"{counted(self.paired, 'case')} ({p_value}).",
            "warning" if self.verdict == "worse" else "plain",
        )

    def _table_of_flips(self) -> TableBlock:
        rows = []
        for flip in self.flips[:_LISTED_FLIPS]:
            change = "fixed" if flip.fixed else "broken"
            after = "failed" if flip.after is None else f"{flip.after:.2f}"
            rows.append([str(flip.key), self._scale.title(flip.label), change, f"{flip.before:.2f}", after])
        return TableBlock(["case", "label", "change", "before", "after"], rows, text_columns=3)

    def _notes_on_copies(self) -> list[Block]:
        if not self._unmarked_copies:
            return []
        text = (
            f"Up to {self._unmarked_copies:,} of these cases may be copies, and neither run's file says "
            "which. The verdict does not rest on them, but the intervals are too narrow."
        )
        if self._copies_may_hide_harm:
            text += " Incomplete: they may hide a change for the worse. Evaluate either run again."
        return [Note(text, "warning")]


class RunComparison(_BaseComparison, Mapping[str, Comparison]):
    """A `Comparison` for each question that both runs have labels for, as `compare` gives it.

    Their p-values are corrected by Holm's method, so that more questions do not mean more false alarms.

    Attributes:
        verdict: "worse" if any question is, otherwise "better" if any is, otherwise "no evidence".
        only_before: The labelled questions that only the old run has. Any of these makes it incomplete.
        only_after: The labelled questions that only the new run has. Any of these makes it incomplete.
    """

    def __init__(
        self, old: RunScores, new: RunScores, threshold: Mapping[str, GivenThreshold] | Policy
    ) -> None:
        thresholds = _by_question(threshold, new)
        before = old.cards
        after = new.cards
        shared = [name for name in before if name in after]
        if not shared:
            raise EvaluationError(
                f"The runs have no labelled question in common: one has {quoted(list(before))} and the "
                f"other {quoted(list(after))}."
            )
        for name in thresholds:
            if name not in shared:
                raise EvaluationError(f"There is a threshold for {quoted(name)}, which is not in both runs.")
        self._models = (old.model, new.model)
        self._changes = {name: Comparison(before[name], after[name], thresholds.get(name)) for name in shared}
        changes = list(self._changes.values())
        corrected_p_values = holm([change.p_value for change in changes])
        for change, p_value in zip(changes, corrected_p_values, strict=True):
            change._set_verdict(p_value)

        self.only_before: list[str] = [name for name in before if name not in after]
        self.only_after: list[str] = [name for name in after if name not in before]
        has_same_questions = not (self.only_before or self.only_after)
        self.complete: bool = has_same_questions and all(change.complete for change in changes)
        self.promise_broken = any(change.promise_broken for change in changes)
        verdicts = {change.verdict for change in changes}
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
        old_model, new_model = self._models
        incomplete = "" if self.complete else ", and incomplete"
        blocks: list[Block] = [Note(f"From {old_model} to {new_model}: {self.verdict}{incomplete}.")]
        if len(self) > 1:
            blocks.append(Note(f"The p-values are corrected for {len(self)} questions.", "quiet"))
        blocks += _incomplete_note(self.only_before, "question", "only in the old run")
        blocks += _incomplete_note(self.only_after, "question", "only in the new run")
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
        before: The old run or scorecard.
        after: The new one. Each case must have the same label in both.
        threshold: The threshold that you act on, so that each case is judged right or wrong by that
            decision. For two scorecards, pass a `Threshold` for precision or recall, or a number if the
            question is a Noul. For two runs, pass a `Policy`, or a mapping from question to threshold. A
            `Threshold` or a `Policy` promises a rate, and that promise is checked too.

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


def _by_question(
    threshold: Mapping[str, GivenThreshold] | Policy, new: RunScores
) -> Mapping[str, GivenThreshold | QuestionRule]:
    if not isinstance(threshold, Policy):
        return threshold
    if threshold.mock and new.has_real_answers:
        raise EvaluationError("The policy was made from mock readings, so it cannot judge a real run.")
    return {rule.name: rule for rule in contents_of(threshold).rules}


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's step-down correction, which limits the chance of any false alarm among several tests.

    SciPy has only `false_discovery_control`, which gives a weaker guarantee.
    """
    count = len(p_values)
    smallest_first = sorted(range(count), key=p_values.__getitem__)
    corrected = list(p_values)
    highest_so_far = 0.0
    for rank, index in enumerate(smallest_first):
        # The smallest is multiplied by the number of tests, the next by one less, and so on. The running
        # maximum keeps them in their order.
        highest_so_far = max(highest_so_far, p_values[index] * (count - rank))
        corrected[index] = min(1.0, highest_so_far)
    return corrected


def _require_both_mock_or_both_real(old: ScorecardOrigin, new: ScorecardOrigin) -> None:
    if old.mock is None or new.mock is None or old.mock == new.mock:
        return
    if not (old.readings.answered.any() and new.readings.answered.any()):
        return  # A run with no answers is neither mock nor real. It is refused later, for having none.
    which = "old" if old.mock else "new"
    raise EvaluationError(
        f"The {which} run has the mock's readings and the other has real ones, so they cannot be compared."
    )


def _pair(old: Readings, new: Readings) -> tuple[Counts, Counts]:
    """For the cases that both runs have, their rows in the old run and their rows in the new one."""
    if old.scale.kind != new.scale.kind:
        raise EvaluationError(
            f"A {old.scale.kind.title()} cannot be compared with a {new.scale.kind.title()}."
        )
    new_row_of = {key: row for row, key in enumerate(new.keys)}
    # For each old row, its row in the new run, or -1 if it has none.
    matches = np.fromiter((new_row_of.get(key, -1) for key in old.keys), np.int64)
    old_rows = np.flatnonzero(matches >= 0)
    new_rows = matches[old_rows]
    if not len(old_rows):
        raise EvaluationError(
            f"The runs have no case in common: one has keys like {quoted(old.keys[0])}, and the other like "
            f"{quoted(new.keys[0])}."
        )
    for old_row, new_row in zip(old_rows.tolist(), new_rows.tolist(), strict=True):
        old_label = old.scale.labels[old.truth[old_row]]
        new_label = new.scale.labels[new.truth[new_row]]
        if old_label != new_label:
            raise LabelError(
                f"Case {quoted(old.keys[old_row])} is labelled {quoted(old_label)} in one run and "
                f"{quoted(new_label)} in the other. Both need the same labels, and a key that names the "
                "same case."
            )
    return old_rows, new_rows


def _keys_outside(readings: Readings, rows: Counts) -> list[Hashable]:
    is_outside = np.ones(len(readings.keys), bool)
    is_outside[rows] = False
    return readings.keys_where(is_outside)


def _without_copies(
    old: Readings, new: Readings, old_rows: Counts, new_rows: Counts
) -> tuple[Counts, Counts]:
    """Keep one pair for each set of cases that are copies in either run."""
    if old.originals is not None:
        kept = _one_pair_of_each(old.originals[old_rows], new.answered[new_rows])
        old_rows = old_rows[kept]
        new_rows = new_rows[kept]
    if new.originals is not None:
        kept = _one_pair_of_each(new.originals[new_rows], new.answered[new_rows])
        old_rows = old_rows[kept]
        new_rows = new_rows[kept]
    return old_rows, new_rows


def _one_pair_of_each(originals: Counts, is_answered: Flags) -> Counts:
    """The index of one pair for each different original. A pair that the new run answered is preferred."""
    answered_first = np.argsort(~is_answered, kind="stable")
    _, first_of_each = np.unique(originals[answered_first], return_index=True)
    return np.sort(answered_first[first_of_each])


def _value_and_positive(
    threshold: GivenThreshold | QuestionRule | None, scale: Scale
) -> tuple[float | None, int | None]:
    """The threshold's value, and the position of the outcome that counts as yes.

    Both are None if there is no threshold that decides yes or no. Each case is then judged by its answer.
    """
    if threshold is None:
        return None, None
    if isinstance(threshold, QuestionRule):
        if threshold.positive is None:
            return None, None
        if threshold.positive not in scale.labels:
            raise EvaluationError(
                f"The policy is for {quoted(threshold.positive)}, which is no outcome here."
            )
        # If a rule has two promises, the first is for precision. Its threshold is the one that decides yes.
        return threshold.promises[0].cut, scale.labels.index(threshold.positive)
    if isinstance(threshold, Threshold):
        value = threshold.value
        positive = positive_position_of(threshold, scale)
    elif isinstance(threshold, Real) and 0 <= threshold <= 1:
        value = float(threshold)
        positive = scale.default_positive
    else:
        raise EvaluationError(f"A threshold is a Threshold or a number from 0 to 1, not {quoted(threshold)}.")
    if positive is None:
        raise EvaluationError(
            "Comparing at a threshold needs one that decides yes or no: a precision or recall Threshold, "
            "or a number for a Noul."
        )
    return value, positive


def _promises_of(threshold: GivenThreshold | QuestionRule | None) -> list[Promise]:
    """The promises that can be checked against the runs."""
    if isinstance(threshold, QuestionRule):
        # A policy may pass its unsure cases to a *second judge*, such as a larger model. A promise about Jev
        # and that judge together cannot be checked, because a run holds only Jev's answers.
        return [promise for promise in threshold.promises if not promise.with_second_judge]
    if isinstance(threshold, Threshold):
        return [promise_of(threshold)]
    return []


def _readings_and_right(cases: PairedCases, threshold: float | None) -> tuple[Floats, Flags]:
    """For each paired case, the reading that a `Flip` shows, and whether the case was decided correctly."""
    readings, rows, positive = cases
    if threshold is None or positive is None:
        shown_outcome = YES if readings.scale.kind == "noul" else readings.truth[rows]
        return readings.probabilities[rows, shown_outcome], readings.right[rows]
    reading = reading_for_threshold(readings.probabilities, readings.scale, positive)
    says_yes = reading >= threshold
    is_right = readings.answered & (says_yes == readings.should_accept(positive))
    return reading[rows], is_right[rows]


def _incomplete_note(keys: Sequence[Hashable], noun: str, where: str) -> list[Block]:
    if not keys:
        return []
    return [Note(f"Incomplete: {counted(len(keys), noun)} {where}: {listed_keys(keys)}.", "warning")]
