"""One question's answers as arrays, with one row for each case.

Repeats of a case are averaged into its row, because they are not independent evidence. A case with no
answer keeps its row, filled with NaN, so that it stays in every total. Copies of a case are not independent
either, so scores and thresholds are worked out from `without_copies`.
"""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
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

_BY_CHANCE = 0.01

CONTENT_ERRORS = (FirewallError, InvalidRequestError, RefusalError, TooLargeError)


@dataclass(frozen=True)
class Readings:
    scale: Scale
    keys: Sequence[Hashable]
    truth: Counts
    """The outcome that each case is labelled with."""
    probabilities: Floats
    """Cases by outcomes, as the service gave them: a row may sum to 0.99."""
    given: Counts
    """The outcome that each case was answered with, or `UNANSWERED`."""
    refused: Flags | bool = False
    """The cases that failed for their own content. They fail in production too, and so bias nothing."""
    originals: Counts | None = None
    """For each case, the row that stands for all cases with its state and label. None if it has no copies."""
    weights: Counts | None = None
    """After `without_copies`, how many cases each row stands for."""

    def without_copies(self) -> "Readings":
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
        """`copy_of` leads from a case's key to that of the first case with the same state.

        Cases with one state and different labels are no copies. They show that the state does not settle
        the answer, which must count against the question.
        """
        originals = np.arange(len(self.keys))
        first_rows: dict[tuple[Hashable, int], int] = {}
        # Cases with an answer come first, so that a failed copy never stands for an answered one.
        for row in np.argsort(~self.answered, kind="stable").tolist():
            state = copy_of.get(self.keys[row], self.keys[row])
            originals[row] = first_rows.setdefault((state, int(self.truth[row])), row)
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
        """The probabilities, with each row summing to 1."""
        totals = self.probabilities.sum(axis=1, keepdims=True)
        return np.asarray(np.round(self.probabilities / totals, _DECIMALS))

    @fork_safe_property
    def doubtful(self) -> Flags:
        """The cases without an answer, unless they are scattered. A promise must assume the worst of them."""
        missing = ~self.answered & np.logical_not(self.refused)
        return np.zeros_like(missing) if is_scattered(missing, self.truth) else missing

    def keys_where(self, flags: Flags) -> list[Hashable]:
        return [self.keys[row] for row in np.flatnonzero(flags).tolist()]

    def is_positive(self, positive: int) -> Flags:
        """The cases labelled with this outcome, or for a Score with this level or a higher one."""
        return np.asarray(self.truth >= positive if self.scale.kind == "score" else self.truth == positive)


def is_scattered(missing: Flags, *groupings: Counts) -> bool:
    """Whether chance could have picked these cases, to judge by their positions and by each grouping.

    Tables are often sorted. So the cases that are left after a stop or an outage are no random sample.
    """
    if missing.all() or not missing.any():
        return not missing.any()
    tenths = np.arange(len(missing)) * 10 // len(missing)
    return all(independence_p_value(missing, groups) > _BY_CHANCE for groups in (tenths, *groupings))


def cut_reading(probabilities: Floats, scale: Scale, positive: int | None) -> Floats:
    """What a threshold is held against: the probability of `positive`, or without one the top probability."""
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
    """`repeats` holds each case's answers: none, one or several. `refused` holds keys."""
    counts = np.fromiter(map(len, repeats), np.int64, len(keys))
    owners = np.repeat(np.arange(len(keys)), counts)
    rows = np.empty((len(owners), len(scale.labels)))
    for index, answer in enumerate(answer for answers in repeats for answer in answers):
        if (row := probabilities_of(answer, scale)) is None:
            raise EvaluationError(
                f"Case {quoted(keys[owners[index]])}: its answer has another type or other outcomes than "
                "the first. A scorecard is about one question."
            )
        rows[index] = row
    possible = ((rows >= 0) & (rows <= 1)).all(axis=1) & rows.any(axis=1)
    if not possible.all():
        key = keys[owners[possible.argmin()]]
        raise EvaluationError(f"Case {quoted(key)}: its reading is not a probability from 0 to 1.")

    sums = np.zeros((len(keys), len(scale.labels)))
    np.add.at(sums, owners, rows)
    means = np.round(sums / np.where(counts, counts, np.nan)[:, None], _DECIMALS)
    given = np.where(counts, means.argmax(axis=1), UNANSWERED)  # On a tie: no, or the lowest level.
    if scale.kind == "choice":
        _follow_the_choices(given, scale, repeats)
    return Readings(
        scale, keys, np.array(truth, np.int64), means, given, np.array([key in refused for key in keys])
    )


def _follow_the_choices(given: Counts, scale: Scale, repeats: Sequence[Sequence[Answer]]) -> None:
    """The service chooses before it rounds, so its choice stands where the probabilities seem to differ."""
    positions = {option: position for position, option in enumerate(scale.answer_keys)}
    for case, answers in enumerate(repeats):
        choices = {answer.choice for answer in answers if isinstance(answer, ChoiceAnswer)}
        if len(choices) == 1:
            given[case] = positions.get(choices.pop(), given[case])
