"""Finding a threshold from a pool, while asking a person for as few labels as possible.

A *pool* is a set of rows that have readings but no labels yet. `Pool` shuffles the rows, keeps the labels
that arrive, and reports on the progress. `search` decides which rows to label and which thresholds pass.
`find_threshold` drives a `Pool` from Python, and `jev label` drives one from a terminal or a sheet.
"""

import hashlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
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
"""The result for one row: an answer, a Noul's reading as a number, or a failure."""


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
    """Find a threshold from a pool of unlabelled rows, asking only for the labels that it needs.

    The promise holds whenever the labelling stops. For precision, only rows that a threshold would accept are
    labelled, which takes far fewer labels where positives are rare. Those labels are not a random sample, so
    never use them to score the question.

    Args:
        answers: A mapping from each row's key to its answer to one question. The rows must be drawn like
            your traffic. A number is taken as a Noul's reading, and None or a `JevError` as a failure. Each
            key counts as separate evidence, so give the copies of a row a single key, such as their text.
        label: A function that takes a key and returns the row's label. It is called at most once for each
            key. It may return None to stop, or `"?"` if it cannot tell, which counts against the threshold.
        precision: The lowest acceptable share of the accepted rows that are positive. Give exactly one of
            `precision`, `recall` and `accuracy`.
        recall: The lowest acceptable share of the positive rows that are accepted.
        accuracy: The lowest acceptable share of the accepted answers that are right.
        confidence: How sure the promise is, as for `Scorecard.threshold`.
        positive: The outcome that counts as yes, as for `Scorecard.threshold`.
        budget: The most labels to ask for.
        seed: Decides how the pool is shuffled. Keep to one seed, since trying several voids the promise.

    Raises:
        NoThresholdError: No threshold has passed. The message says whether more labels could help.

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
        wanted_keys: list[Any] = pool.wanted(1)
        if not wanted_keys:
            break
        key = wanted_keys[0]
        given_label = label(key)
        if given_label is None:
            break
        try:
            pool.set_labels({key: outcome_of(given_label, pool.scale)})
        except LabelError as problem:
            raise LabelError(f"Case {quoted(key)}: the label {problem}") from None
    thresholds = pool.thresholds()
    if not thresholds:
        raise NoThresholdError(" ".join(pool.report()))
    return thresholds[0]


def outcome_of(label: object, scale: Scale) -> int:
    """The position of the outcome that a person's label means, or `CANNOT_TELL` for a question mark."""
    try:
        return scale.position(label)  # This comes first, because a Choice may have "?" as an option.
    except LabelError:
        if str(label).strip() == "?":
            return CANNOT_TELL
        raise


class Pool:
    """The shuffled rows, the labels so far, and a `Search` for each target.

    The result depends only on the rows, the labels and the seed. The order in which the labels arrived plays
    no part, so the labelling can be stopped and resumed.

    Args:
        scale: The question's outcomes. By default they are taken from the first answer.
        weights: For each key, how many copies its row stands for. None if no row has copies.
        target_keywords: The keywords of `targets_of`.
    """

    def __init__(
        self,
        answers: Mapping[Any, Judged],
        seed: int,
        scale: Scale | None = None,
        weights: Mapping[Any, int] | None = None,
        **target_keywords: Any,
    ) -> None:
        require_fair_pool(list(answers.values()))
        # Each key is placed by its own hash, so the order in which the rows were given plays no part.
        self._keys = sorted(answers, key=lambda key: place_in_shuffle(key, seed))
        self._row_of = {key: row for row, key in enumerate(self._keys)}
        readings = _readings_of(self._keys, [answers[key] for key in self._keys], scale)
        row_weights = np.array([weights[key] for key in self._keys]) if weights else None
        self.readings = replace(readings, weights=row_weights)
        """Every row's reading, labelled or not, with the number of copies that it stands for."""
        self.scale = readings.scale
        self.labels = 0
        """How many rows have a label."""

        # The searches share these two arrays, which `set_labels` changes in place.
        self._truth = readings.truth
        self._should_accept = np.zeros(len(self._keys), bool)
        self._searches = [
            Search(target, target.hundredths(readings), self._should_accept, self._truth, row_weights)
            for target in targets_of(self.scale, **target_keywords)
        ]
        self.set_labels({})  # This makes each search choose its start.

    def set_labels(self, outcomes: Mapping[Any, int]) -> None:
        """Record labels by key. Each is what `outcome_of` returns, or `UNLABELLED` to take a label back."""
        for key, outcome in outcomes.items():
            row = self._row_of[key]
            earlier_outcome = self._truth[row]
            if earlier_outcome not in (UNLABELLED, outcome):
                # A pass may have rested on the label that is being changed, so every walk starts again.
                for search in self._searches:
                    search.passed.clear()
            if earlier_outcome != UNLABELLED:
                self.labels -= 1
            if outcome != UNLABELLED:
                self.labels += 1
            self._truth[row] = outcome
            self._should_accept[row] = self._is_right_to_accept(row, outcome)
        for search in self._searches:
            search.advance(self.labels)

    def replace_labels(self, outcomes: Mapping[Any, int]) -> None:
        """Record these labels, and take back all others. Keys that are not in the pool are skipped."""
        labelled_keys = self.readings.keys_where(self._truth != UNLABELLED)
        taken_back = dict.fromkeys(labelled_keys, UNLABELLED)
        in_pool = {key: outcome for key, outcome in outcomes.items() if key in self._row_of}
        self.set_labels(taken_back | in_pool)

    def _is_right_to_accept(self, row: int, outcome: int) -> bool:
        if outcome in (UNLABELLED, CANNOT_TELL):
            return False
        positive = self._searches[0].target.positive_position  # The targets all have the same one.
        if positive is None:
            return bool(self.readings.given[row] == outcome)
        return self.scale.counts_as(outcome, positive)

    def wanted(self, count: int) -> list[Hashable]:
        """The keys of up to `count` rows to label next. It is empty if more labels could gain nothing."""
        # A policy needs a threshold for every target. So the targets that have none get all the labels, and
        # if one of them is hopeless, no label is worth asking for.
        without_threshold = [search for search in self._searches if not search.passed]
        if not all(search.could_gain for search in without_threshold):
            return []
        searches = without_threshold or self._searches
        queues = [search.wanted(count) for search in searches]
        rows = dict.fromkeys(in_turn(queues))  # Two searches may want the same row.
        return [self._keys[row] for row in rows][:count]

    def thresholds(self) -> list[Threshold]:
        """A threshold for each target. The list is empty until every target has one."""
        if not all(search.passed for search in self._searches):
            return []
        first_search = self._searches[0]
        first_trial = first_search.passed[-1]
        thresholds = [self._threshold(first_search, first_trial)]
        if len(self._searches) == 2:
            # The targets are precision and recall. A policy says yes from precision's threshold up and no
            # under recall's, so recall's must not be the higher of the two.
            recall_search = self._searches[1]
            low_enough = [trial for trial in recall_search.passed if trial.threshold <= first_trial.threshold]
            thresholds.append(self._threshold(recall_search, low_enough[-1]))
        return thresholds

    def _threshold(self, search: Search, trial: Trial) -> Threshold:
        rates = {
            search.target.metric: wilson(trial.right, trial.tried),
            "coverage": wilson(search.accepted[trial.threshold], len(self._keys)),
        }
        return threshold_at(
            trial.threshold, search.target, self.scale, right=trial.right, tried=trial.tried, **rates
        )

    def report(self) -> list[str]:
        """Lines that say what has been shown so far, and what more labels could gain."""
        lines = [f"{counted(self.labels, 'label')} so far, in a pool of {counted(len(self._keys), 'row')}."]
        for search, threshold in zip_longest(self._searches, self.thresholds()):
            if search.passed:
                if threshold is None:  # The other target has not passed yet.
                    threshold = self._threshold(search, search.passed[-1])
                first_line = str(threshold).partition("\n")[0]
                lines.append(first_line)
            else:
                target = search.target
                goal = claim(target.metric, target.rate, target.confidence)
                lines.append(f"No threshold has shown {goal}.")
            lines.append(_outlook(search))
        return lines


def in_turn(queues: Iterable[Iterable[int]]) -> Iterator[int]:
    """The first row of each queue, then the second row of each, and so on until all are empty."""
    for rows in zip_longest(*queues):
        for row in rows:
            if row is not None:
                yield row


def _outlook(search: Search) -> str:
    """A sentence on what more labels could gain."""
    trial = search.current
    if trial is None:
        return "More labels could gain nothing, as there is no further threshold to test."
    threshold = f"{trial.threshold / STEPS:.2f}"
    if trial.hopeless:
        return f"More labels would not help at the threshold {threshold}: {_why_hopeless(search, trial)}"
    noun = "more positive row" if search.target.metric == "recall" else "more label"
    more = counted(trial.rows_lacking, noun)
    if not search.passed:
        return f"More labels could help: a first threshold takes at least {more}."
    accepted_now = search.accepted[search.passed[-1].threshold]
    accepted_then = search.accepted[trial.threshold]
    return (
        f"With at least {more}, the threshold could move to {threshold}, and accept {accepted_then:,} rows "
        f"in place of {accepted_now:,}."
    )


def _why_hopeless(search: Search, trial: Trial) -> str:
    if trial.outweighed:
        return "some rows that go wrong have so many copies that the rate over all rows is under the target."
    if trial.right >= trial.tried * search.target.rate:
        more = counted(trial.rows_lacking, "more row")
        return f"it takes {more}, and too few are left. Judge a larger pool."
    seen = f"{trial.right:,} of {counted(trial.tried, 'tested row')} went right, which is under the target."
    if search.passed or search.target.metric == "recall":
        return seen
    if trial.threshold == search.strictest:
        return f"{seen} A larger pool may have the rows to test a stricter threshold."
    return f"{seen} Improve the question, or check the labels."


def place_in_shuffle(key: Hashable, seed: int) -> bytes:
    """A sort key that puts rows in a random order, which is the same in every process."""
    text = f"{seed} {spelling(key)}"
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).digest()


def require_fair_pool(answers: Sequence[Judged]) -> None:
    """Refuse a pool whose failed rows are bunched together, since the rest may then be a biased sample."""
    if all(answer is None or isinstance(answer, JevError) for answer in answers):
        raise EvaluationError("No row of the pool has an answer.")
    is_lost = np.array([_is_lost(answer) for answer in answers], bool)
    if not is_scattered(is_lost):
        raise EvaluationError(
            f"{counted(int(is_lost.sum()), 'row')} in one part of the pool had no answer, so the others may "
            "not be like your traffic. Get their answers first."
        )


def _is_lost(answer: Judged) -> bool:
    """True if the row failed here, but could have been answered in production."""
    if isinstance(answer, JevError):
        # A row that was refused for its content would be refused in production too, so it biases nothing.
        return not isinstance(answer, CONTENT_ERRORS)
    return answer is None


def _readings_of(keys: Sequence[Hashable], entries: Sequence[Judged], scale: Scale | None) -> Readings:
    """The pool's readings, with every row unlabelled."""
    truth = np.full(len(keys), UNLABELLED)
    if all(isinstance(entry, float) and 0 <= entry <= 1 for entry in entries):
        # Plain numbers go straight into an array, which is much quicker than making an answer of each.
        yes = np.array(entries, float)
        probabilities = np.column_stack([1 - yes, yes]).round(12)
        return Readings(Scale("noul"), keys, truth, probabilities, given=probabilities.argmax(axis=1))

    answers = list(map(as_answer, keys, entries))
    if scale is None:
        first_answer = next(answer for answer in answers if answer is not None)
        scale = Scale.of_answer(first_answer)
    repeats = [() if answer is None else (answer,) for answer in answers]
    return gather(scale, keys, truth.tolist(), repeats)
