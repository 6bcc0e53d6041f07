"""A threshold from a judged pool, with a person asked only for the labels that it needs."""

import hashlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from typing import Any, TypeAlias, TypeVar

import numpy as np

from ...answers import Answer, spelling
from ...errors import JevError
from ...policy.rules import claim
from ...support.wording import counted
from ..errors import EvaluationError, LabelError, NoThresholdError, quoted
from ..metrics import wilson
from ..scoring.readings import CONTENT_ERRORS, Readings, as_answer, gather, is_scattered
from ..scoring.scale import Scale
from ..threshold import Threshold, threshold_at
from .search import CANNOT_TELL, UNLABELLED, Search, Trial
from .sequence import STEPS
from .target import require_one_rate, targets_of

Key = TypeVar("Key", bound=Hashable)
Judged: TypeAlias = Answer | float | JevError | None


def find_threshold(
    answers: Mapping[Key, Judged],
    label: Callable[[Key], object],
    *,
    precision: float | None = None,
    recall: float | None = None,
    accuracy: float | None = None,
    confidence: float = 0.95,
    positive: object = None,
    budget: int = 300,
    seed: int = 0,
) -> Threshold:
    """A threshold for one target, from a pool without labels. Its promise holds whenever the labels stop.

    For precision, only rows that a cut would accept are labelled, which takes far fewer labels where
    positives are rare. Those labels are no random sample, so never score them. The target, `confidence`
    and `positive` are as for `Scorecard.threshold`.

    Args:
        answers: By key, one question's answer for each row of a pool that is drawn like your traffic. A
            number is a Noul's reading. None or a `JevError` is a failure. Each key counts as evidence, so
            give the copies of a row one key, such as their text.
        label: Gives a row's label, and is called once at most for each key. It may give `"?"`, which counts
            against the threshold, or None to stop.
        budget: The most labels to ask for.
        seed: Shuffles the pool. Keep to one, since trying several voids the promise.

    Raises:
        NoThresholdError: No cut has passed. It says whether more labels could help.

    Example:
        ```python
        threshold = find_threshold(readings_by_id, ask_a_person, precision=0.9, budget=100)
        ```
    """
    require_one_rate(precision, recall, accuracy)
    if not callable(getattr(answers, "items", None)):
        raise EvaluationError(f"answers is a mapping from key to answer, not a {type(answers).__name__}.")
    for name, number in (("budget", budget), ("seed", seed)):
        if not isinstance(number, int | np.integer) or number < 0:
            raise EvaluationError(f"{name} is a whole number from 0, not {quoted(number)}.")
    rates: dict[str, Any] = {"precision": precision, "recall": recall, "accuracy": accuracy}
    pool = Pool(dict(answers.items()), seed, confidence=confidence, positive=positive, **rates)
    for _ in range(budget):
        keys: list[Any] = pool.wanted(1)
        given = label(keys[0]) if keys else None
        if given is None:
            break
        try:
            pool.set_labels({keys[0]: outcome_of(given, pool.scale)})
        except LabelError as problem:
            raise LabelError(f"Case {quoted(keys[0])}: the label {problem}") from None
    found = pool.thresholds()
    if not found:
        raise NoThresholdError(" ".join(pool.report()))
    return found[0]


def outcome_of(label: object, scale: Scale) -> int:
    try:
        return scale.position(label)
    except LabelError:
        if str(label).strip() == "?":
            return CANNOT_TELL
        raise


class Pool:
    """Judged rows, the labels so far, and a `Search` for each target. Only those and the seed decide.

    Args:
        scale: The question's outcomes. By default they are those of the first answer.
        weights: By key, how many copies a row stands for, if any has copies.
        wanted: The keywords of `targets_of`.
    """

    def __init__(
        self,
        answers: Mapping[Any, Judged],
        seed: int,
        scale: Scale | None = None,
        weights: Mapping[Any, int] | None = None,
        **wanted: Any,
    ) -> None:
        require_fair_pool(list(answers.values()))
        # Each key is placed by its own hash, so the order in which the rows were given plays no part.
        self._keys = sorted(answers, key=lambda key: place_in_shuffle(key, seed))
        self._row_of = {key: row for row, key in enumerate(self._keys)}
        self._readings = _readings_of(self._keys, [answers[key] for key in self._keys], scale)
        self.scale = self._readings.scale
        self.labels = 0
        """How many rows have a label."""
        self._good = np.zeros(len(self._keys), bool)
        by_row = np.array([weights[key] for key in self._keys]) if weights else None
        self.readings = replace(self._readings, weights=by_row)
        """Every row's reading, labelled or not, with the number of copies that it stands for."""
        self._searches = [
            Search(target, target.steps(self._readings), self._good, self._readings.truth, by_row)
            for target in targets_of(self.scale, **wanted)
        ]
        self.set_labels({})

    def set_labels(self, outcomes: Mapping[Any, int]) -> None:
        """By key, each row's `outcome_of`, or `UNLABELLED` to take its label back."""
        truth = self._readings.truth
        for key, outcome in outcomes.items():
            row = self._row_of[key]
            if truth[row] not in (UNLABELLED, outcome):
                for search in self._searches:
                    search.passed.clear()
            self.labels += int(outcome != UNLABELLED) - int(truth[row] != UNLABELLED)
            truth[row], self._good[row] = outcome, self._is_good(row, outcome)
        for search in self._searches:
            search.advance(self.labels)

    def replace_labels(self, outcomes: Mapping[Any, int]) -> None:
        """Take these labels, and take back all others. Keys that the pool lacks are skipped."""
        labelled = self._readings.keys_where(self._readings.truth != UNLABELLED)
        known = {key: outcome for key, outcome in outcomes.items() if key in self._row_of}
        self.set_labels(dict.fromkeys(labelled, UNLABELLED) | known)

    def _is_good(self, row: int, outcome: int) -> bool:
        positive = self._searches[0].target.position
        if positive is None:
            return outcome >= 0 and bool(self._readings.given[row] == outcome)
        return outcome >= positive if self.scale.kind == "score" else outcome == positive

    def wanted(self, count: int) -> list[Hashable]:
        """The keys of the next rows to label. There are none if more labels could gain nothing."""
        # Until every target has a cut, labels go only to those that lack one.
        lacking = [search for search in self._searches if not search.passed]
        if not all(search.could_gain for search in lacking):
            return []
        in_turn = zip_longest(*(search.wanted(count) for search in lacking or self._searches))
        rows = dict.fromkeys(row for row in chain.from_iterable(in_turn) if row is not None)
        return [self._keys[row] for row in rows][:count]

    def thresholds(self) -> list[Threshold]:
        """One for each target, or none if any target has no cut yet."""
        if not all(search.passed for search in self._searches):
            return []
        first, *others = self._searches
        found = [self._threshold(first, first.passed[-1])]
        for recall in others:  # Its cut must not be above that of precision.
            trial = [one for one in recall.passed if one.cut <= first.passed[-1].cut][-1]
            found.append(self._threshold(recall, trial))
        return found

    def _threshold(self, search: Search, trial: Trial) -> Threshold:
        measured = {
            search.target.metric: wilson(trial.right, trial.tried),
            "coverage": wilson(search.accepted[trial.cut], len(self._keys)),
        }
        return threshold_at(
            trial.cut, search.target, self.scale, right=trial.right, tried=trial.tried, **measured
        )

    def report(self) -> list[str]:
        """What has been shown so far, and what more labels could gain."""
        lines = [f"{counted(self.labels, 'label')} so far, in a pool of {counted(len(self._keys), 'row')}."]
        for search, threshold in zip_longest(self._searches, self.thresholds()):
            target = search.target
            if search.passed:
                shown = threshold or self._threshold(search, search.passed[-1])
                lines.append(str(shown).partition("\n")[0])
            else:
                lines.append(
                    f"No threshold has shown {claim(target.metric, target.rate, target.confidence)}."
                )
            lines.append(_outlook(search))
        return lines


def _outlook(search: Search) -> str:
    trial, is_recall = search.current, search.target.metric == "recall"
    if trial is None:
        return "More labels could gain nothing, as there is no further threshold to test."
    cut = f"{trial.cut / STEPS:.2f}"
    if trial.hopeless:
        return f"More labels would not help at the threshold {cut}: {_why_hopeless(search, trial)}"
    more = counted(trial.lacking, "more positive row" if is_recall else "more label")
    if not search.passed:
        return f"More labels could help: a first threshold takes at least {more}."
    now, then = search.accepted[search.passed[-1].cut], search.accepted[trial.cut]
    return (
        f"With at least {more}, the threshold could move to {cut}, and accept {then:,} rows in place of "
        f"{now:,}."
    )


def _why_hopeless(search: Search, trial: Trial) -> str:
    if trial.outweighed:
        return "some rows that go wrong have so many copies that the rate over all rows is under the target."
    if trial.right >= trial.tried * search.target.rate:
        return f"it takes {counted(trial.lacking, 'more row')}, and too few are left. Judge a larger pool."
    seen = f"{trial.right:,} of {counted(trial.tried, 'tested row')} went right, which is under the target."
    if search.passed or search.target.metric == "recall":
        return seen
    if trial.cut == search.strictest:
        return f"{seen} A larger pool may have the rows to test a stricter threshold."
    return f"{seen} Improve the question, or check the labels."


def place_in_shuffle(key: Hashable, seed: int) -> bytes:
    text = f"{seed} {spelling(key)}"
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).digest()


def require_fair_pool(answers: Sequence[Judged]) -> None:
    """A row that was refused for its content would be refused in production too, and so does no harm."""
    lost = np.array([one is None or _is_chance_failure(one) for one in answers], bool)
    if not len(answers) or all(one is None or isinstance(one, JevError) for one in answers):
        raise EvaluationError("No row of the pool has an answer.")
    if not is_scattered(lost):
        raise EvaluationError(
            f"{counted(int(lost.sum()), 'row')} in one part of the pool had no answer, so the others may not "
            "be like your traffic. Get their answers first."
        )


def _is_chance_failure(answer: Judged) -> bool:
    return isinstance(answer, JevError) and not isinstance(answer, CONTENT_ERRORS)


def _readings_of(keys: Sequence[Hashable], entries: Sequence[Judged], scale: Scale | None) -> Readings:
    unlabelled = np.full(len(keys), UNLABELLED)
    if all(isinstance(one, float) and 0 <= one <= 1 for one in entries):  # Much quicker than answers.
        yes = np.array(entries, float)
        both = np.column_stack([1 - yes, yes]).round(12)
        return Readings(Scale("noul"), keys, unlabelled, both, both.argmax(axis=1))
    answers = list(map(as_answer, keys, entries))
    scale = scale or Scale.of_answer(next(one for one in answers if one is not None))
    return gather(scale, keys, unlabelled.tolist(), [() if one is None else (one,) for one in answers])
