"""One question's answers as arrays, with one row for each case.

Three kinds of case need care:

- *Repeats* are several answers to one case. They are not independent evidence, so they are averaged into the
  case's single row.
- *Copies* are separate cases with the same state and the same label, such as a join makes. They are not
  independent either, so scores and thresholds are worked out from `without_copies`.
- A *failed* case has no answer. It keeps its row, filled with NaN, so that it stays in every total.

An outcome is stored as its position on the question's `Scale`.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from numbers import Real

import numpy as np

from ...answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ...errors import FirewallError, InvalidRequestError, JevError, RefusalError, TooLargeError
from ...support.locks import fork_safe_property
from ..errors import EvaluationError, quoted
from ..metrics import brier_by_case
from .arrays import UNANSWERED, Counts, Flags, Floats
from .scale import Scale
from .significance import independence_p_value

_DECIMALS = 12  # As in the answers' own arithmetic, so that 0.1 + 0.7 meets a threshold of 0.8.

_BUNCHED_P_VALUE = 0.01  # At or under this, failed cases are too bunched together to be random.

CONTENT_ERRORS = (FirewallError, InvalidRequestError, RefusalError, TooLargeError)
"""The errors that a case's own content causes. Asking again would give the same error."""


@dataclass(frozen=True)
class Readings:
    scale: Scale
    keys: Sequence[Hashable]
    truth: Counts
    """The outcome that each case is labelled with."""
    probabilities: Floats
    """A row for each case and a column for each outcome. The service rounds, so a row may sum to 0.99."""
    given: Counts
    """The outcome that each case was answered with, or `UNANSWERED`."""
    refused: Flags | bool = False
    """The cases that failed for their own content. They fail in production too, and so bias nothing."""
    originals: Counts | None = None
    """For each case, the row that stands for it and its copies. None if no copies have been marked."""
    weights: Counts | None = None
    """After `without_copies`, how many cases each row stands for."""

    def without_copies(self) -> "Readings":
        """The same readings, with a single row for each set of copies."""
        if self.originals is None:
            return self
        rows, weights = np.unique(self.originals, return_counts=True)
        return Readings(
            scale=self.scale,
            keys=[self.keys[row] for row in rows.tolist()],
            truth=self.truth[rows],
            probabilities=self.probabilities[rows],
            given=self.given[rows],
            refused=np.broadcast_to(self.refused, len(self.keys))[rows],
            weights=weights,
        )

    def with_copies_marked(self, copy_of: Mapping[Hashable, Hashable]) -> "Readings":
        """The same readings, with `originals` filled in.

        Cases with the same state but different labels are not copies. They show that the state does not
        settle the answer, and that must count against the question.

        Args:
            copy_of: Maps a case's key to the key of the first case that had the same state.
        """
        originals = np.arange(len(self.keys))
        first_rows: dict[tuple[Hashable, int], int] = {}
        # Cases with an answer come first, so that a failed copy never stands for an answered one.
        for row in np.argsort(~self.answered, kind="stable").tolist():
            key = self.keys[row]
            first_key_with_state = copy_of.get(key, key)
            label = int(self.truth[row])
            originals[row] = first_rows.setdefault((first_key_with_state, label), row)
        return replace(self, originals=originals)

    @fork_safe_property
    def losses(self) -> Floats:
        """Each case's Brier score."""
        return brier_by_case(self.distributions, self.truth, is_noul=self.scale.kind == "noul")

    @fork_safe_property
    def answered(self) -> Flags:
        return np.asarray(self.given != UNANSWERED)

    @fork_safe_property
    def right(self) -> Flags:
        return np.asarray(self.given == self.truth)

    @fork_safe_property
    def distributions(self) -> Floats:
        """The probabilities, scaled so that each row sums to 1. Losses and calibration use these.

        The service rounds its probabilities, so they may sum to 0.99 as they arrive.
        """
        totals = self.probabilities.sum(axis=1, keepdims=True)
        return np.asarray(np.round(self.probabilities / totals, _DECIMALS))

    @fork_safe_property
    def doubtful(self) -> Flags:
        """The failed cases of which a promise must assume the worst.

        Failures that strike at random leave a fair sample, so they can be ignored, and no case is doubtful.
        Failures that are bunched by position or by label may have biased the sample, so all are doubtful.
        """
        missing = ~self.answered & np.logical_not(self.refused)
        return np.zeros_like(missing) if is_scattered(missing, self.truth) else missing

    def keys_where(self, flags: Flags) -> list[Hashable]:
        return [self.keys[row] for row in np.flatnonzero(flags).tolist()]

    def should_accept(self, positive: int | None) -> Flags:
        """The cases that a perfect threshold would accept.

        These are the cases whose label is the `positive` outcome, or for a Score any level from that one up.
        If there is no positive outcome, as for accuracy, they are the cases that were answered correctly.
        """
        if positive is None:
            return self.right
        if self.scale.kind == "score":
            return np.asarray(self.truth >= positive)
        return np.asarray(self.truth == positive)


def is_scattered(missing: Flags, *groupings: Counts) -> bool:
    """Whether the missing cases look like a random part of all the cases.

    Tables are often sorted, so the cases that are lost to a stop or an outage may differ from the rest. A
    chi-squared test checks that each tenth of the table lost about the same share.

    Args:
        groupings: Other ways to group the cases, such as by label. Each is tested in the same way.
    """
    if not missing.any():
        return True
    if missing.all():
        return False
    tenths = np.arange(len(missing)) * 10 // len(missing)
    return all(independence_p_value(missing, groups) > _BUNCHED_P_VALUE for groups in (tenths, *groupings))


def reading_for_threshold(probabilities: Floats, scale: Scale, positive: int | None) -> Floats:
    """For each case, the probability that a threshold is compared with.

    That is the probability of the `positive` outcome, which for a Score includes the levels above it. If
    there is no positive outcome, it is the top probability.
    """
    if positive is None:
        return np.asarray(probabilities.max(axis=1))
    if scale.kind == "score":
        return np.asarray(probabilities[:, positive:].sum(axis=1).round(_DECIMALS).clip(max=1))
    return probabilities[:, positive]


def probabilities_of(answer: Answer, scale: Scale) -> list[float] | None:
    """The answer's probabilities in the scale's order, or None if it answers some other question."""
    if isinstance(answer, NoulAnswer):
        return [1 - answer.noul, answer.noul] if scale.kind == "noul" else None
    if not isinstance(answer, ChoiceAnswer | ScoreAnswer) or answer.type != scale.kind:
        return None
    try:
        row = list(map(answer.probabilities.__getitem__, scale.answer_keys))  # type: ignore[arg-type]
    except KeyError:
        return None
    return row if len(row) == len(answer.probabilities) else None


def as_answer(key: Hashable, given: object) -> Answer | None:
    """What the user gave for one case, as an answer. A number is a Noul's reading, and a failure is None."""
    if isinstance(given, Answer):
        return given
    if given is None or isinstance(given, JevError):
        return None
    if isinstance(given, Real) and not isinstance(given, bool):
        return NoulAnswer(noul=float(given))
    raise EvaluationError(
        f"Case {quoted(key)}: a {type(given).__name__} is not an answer. Give one question's answers, "
        'such as response.answers["urgent"].'
    )


def gather(
    scale: Scale,
    keys: Sequence[Hashable],
    truth: Sequence[int],
    repeats: Sequence[Sequence[Answer]],
    refused: Collection[Hashable] = (),
) -> Readings:
    """Average each case's answers into one row.

    Args:
        truth: For each case, the outcome that it is labelled with.
        repeats: For each case, its answers. A failed case has none.
        refused: The keys of the cases that failed with one of the `CONTENT_ERRORS`.
    """
    # At first, each answer has a row of its own.
    answer_counts = np.fromiter(map(len, repeats), np.int64, len(keys))
    case_of_row = np.repeat(np.arange(len(keys)), answer_counts)
    rows = np.empty((len(case_of_row), len(scale.labels)))
    for index, answer in enumerate(chain.from_iterable(repeats)):
        probabilities = probabilities_of(answer, scale)
        if probabilities is None:
            raise EvaluationError(
                f"Case {quoted(keys[case_of_row[index]])}: its answer has another type or other outcomes "
                "than the first. A scorecard is about one question."
            )
        rows[index] = probabilities
    is_in_range = ((rows >= 0) & (rows <= 1)).all(axis=1)
    is_valid = is_in_range & rows.any(axis=1)  # A row of zeros is no distribution.
    if not is_valid.all():
        first_invalid = is_valid.argmin()
        key = keys[case_of_row[first_invalid]]
        raise EvaluationError(f"Case {quoted(key)}: its reading is not a probability from 0 to 1.")

    sums = np.zeros((len(keys), len(scale.labels)))
    np.add.at(sums, case_of_row, rows)
    divisors = np.where(answer_counts, answer_counts, np.nan)  # A failed case gets a row of NaN.
    means = np.round(sums / divisors[:, None], _DECIMALS)
    # On a tie, `argmax` takes the first outcome. That is no for a Noul, and the lowest level for a Score.
    given = np.where(answer_counts, means.argmax(axis=1), UNANSWERED)
    if scale.kind == "choice":
        _follow_the_choices(given, scale, repeats)
    is_refused = np.array([key in refused for key in keys])
    return Readings(scale, keys, np.array(truth, np.int64), means, given, is_refused)


def _follow_the_choices(given: Counts, scale: Scale, repeats: Sequence[Sequence[Answer]]) -> None:
    """Set `given` to the option that the service chose, for each case whose repeats all chose the same.

    The service chooses before it rounds. So its choice is right even where another option shows an equal or
    slightly higher probability.
    """
    positions = {option: position for position, option in enumerate(scale.answer_keys)}
    for case, answers in enumerate(repeats):
        choices = {answer.choice for answer in answers if isinstance(answer, ChoiceAnswer)}
        if len(choices) == 1:
            given[case] = positions.get(choices.pop(), given[case])
