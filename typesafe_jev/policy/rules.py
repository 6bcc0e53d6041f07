"""What a policy is made of, and how one answer becomes a decision.

A *reading* is the probability that is compared with a threshold. A *promise* is a threshold together with the
rate that it was shown to keep, such as a precision of 0.9. A *rule* holds the promises of one question, and
takes one of three forms:

- With a promise of precision or of recall, the decision is yes from the threshold up, and no under it.
- With both promises, it is yes from the precision threshold up, no under the recall threshold, and unsure
  between the two.
- With a promise of accuracy, it is the likeliest answer from the threshold up, and unsure under it.

Services run this module on every call, so it does not load NumPy. `evaluate` works out the same readings on
arrays, and a test checks that the two agree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

from ..answers import ChoiceAnswer, NoulAnswer, Repeated, Response, ScoreAnswer, spelling
from ..errors import JevError
from ..questions import Question, encoded_of

Metric: TypeAlias = Literal["precision", "recall", "accuracy"]
Outcome: TypeAlias = bool | str | int | None
"""A decision as a plain JSON value: yes or no, an option, a level, or None for unsure."""

_FLOAT_NOISE = 1e-9  # So that 1 - 0.07, which is 0.9299999999999999, meets a threshold of 0.93.


class PolicyError(JevError, ValueError):
    """A policy cannot be read, was made for another model or wording, or was unsure of what was asked."""

    response: Response[Any] | Repeated[Any] | None = None
    """If the policy refused an answer that arrived during a call, this is the answer as it arrived."""


@dataclass(frozen=True, kw_only=True)
class Promise:
    """A threshold that keeps `metric` at `target` or above, with the given confidence."""

    metric: Metric
    cut: float
    """The threshold. Policy files and pickles store it under this name."""
    target: float
    confidence: float
    right: int
    tried: int
    """The evidence for the promise is that `right` of `tried` labelled cases were decided correctly."""
    with_second_judge: bool = False
    """True if a second judge answers under the threshold, and the accuracy is that of the two together."""

    def __str__(self) -> str:
        metric = f"the combined {self.metric}" if self.with_second_judge else self.metric
        return (
            f"{metric} is at least {_figure(self.target)}, with {self.confidence * 100:g}% confidence, "
            "for new rows like these"
        )


def claim(metric: str, target: float, confidence: float) -> str:
    """A target in words, such as "precision 0.90 with 95% confidence"."""
    return f"{metric} {_figure(target)} with {confidence * 100:g}% confidence"


def _figure(rate: float) -> str:
    """Two decimals, or more if that would round the rate, as it would 0.995."""
    return f"{rate:.2f}" if round(rate, 2) == rate else str(rate)


def reading_name(kind: str, positive: object, levels: Sequence[object] | None) -> str:
    """The name of the probability that a threshold is compared with."""
    if positive is None:
        return "the top probability"
    if kind == "noul":
        return "the probability of yes" if positive else "the probability of no"
    if kind == "choice":
        return f"the probability of {positive!r}"
    if levels and isinstance(positive, int):
        return f"the probability of the level {levels[positive]!r} or higher"
    return f"the probability of level {positive} or higher"


def likeliest(answer: NoulAnswer | ChoiceAnswer[Any] | ScoreAnswer) -> Any:
    """The answer's most likely outcome, which is a bool, an option or a level."""
    if answer.type == "noul":
        return answer.noul > 0.5
    if answer.type == "choice":
        return answer.choice
    return answer.level


def outcome_name(outcome: bool | str | int) -> str:
    """A decision as a file or a message spells it."""
    if isinstance(outcome, bool):
        return "yes" if outcome else "no"
    return str(outcome)


@dataclass(frozen=True)
class Shares:
    """How often each decision was made on the rows that a threshold came from, labelled or not."""

    counts: tuple[tuple[Outcome, int], ...]
    """Each possible decision, with the number of rows that got it. A duplicate row counts every time."""
    distinct_rows: int
    """How many different rows there were. This is the size of the sample, since duplicates add nothing."""

    @property
    def rows(self) -> int:
        return sum(count for _, count in self.counts)


@dataclass(frozen=True)
class QuestionRule:
    """How a policy decides one question."""

    name: str
    question: Question[Any]
    positive: bool | str | int | None
    """The outcome that counts as yes. None for accuracy."""
    promises: tuple[Promise, ...]
    """One promise, or two. If there are two, precision comes first and has the higher threshold."""
    shares: Shares | None = None
    """None in a policy of format 1, and in one that was edited by hand."""

    def outcomes(self) -> list[Outcome]:
        """The decisions that the rule can give. None, for unsure, comes last if it is possible."""
        asked = encoded_of(self.question)
        outcomes: list[Outcome]
        if self.positive is not None or asked.kind == "noul":
            outcomes = [True, False]
        elif asked.kind == "choice":
            outcomes = list(asked.outcomes)
        else:
            outcomes = list(asked.legend)
        if self.positive is None or self.promises[0].cut != self.promises[-1].cut:
            outcomes.append(None)
        return outcomes

    def with_shares(self, counts: Mapping[Outcome, int], distinct_rows: int) -> Self:
        """This rule, with a record of how many rows got each decision."""
        every_count = tuple((outcome, counts.get(outcome, 0)) for outcome in self.outcomes())
        return replace(self, shares=Shares(every_count, distinct_rows))

    def decide(self, answer: Any) -> Any:
        """The decision for one answer: a bool, an option or a level. None means unsure."""
        reading = self._reading(answer) + _FLOAT_NOISE
        if reading >= self.promises[0].cut:
            return likeliest(answer) if self.positive is None else True
        if self.positive is None or reading >= self.promises[-1].cut:
            return None
        return False

    def _reading(self, answer: Any) -> Any:
        """The probability to compare with the thresholds.

        The answer must have the same type and the same outcomes as the question. The instructions cannot be
        checked here, because an answer does not repeat them.
        """
        asked = self.question.__encoded__
        positive = self.positive
        if answer.type == asked.kind == "noul":
            if positive is None:
                return max(answer.noul, 1 - answer.noul)
            return answer.noul if positive else 1 - answer.noul
        if answer.type == asked.kind == "score" and answer.legend == asked.legend:
            return max(answer.probabilities.values()) if positive is None else answer.at_least(positive)
        if answer.type == asked.kind == "choice":
            by_name = answer.probabilities
            if by_name.keys() != asked.outcomes.keys():  # The options may be Enum members.
                by_name = {spelling(option): probability for option, probability in by_name.items()}
            if by_name.keys() == asked.outcomes.keys():
                return max(by_name.values()) if positive is None else by_name[positive]
        raise PolicyError(f"The answer to {self.name!r} has another type or other outcomes than the policy.")

    def __str__(self) -> str:
        asked = encoded_of(self.question)
        reading = reading_name(asked.kind, self.positive, list(asked.legend.values()))
        upper = self.promises[0]
        lower = self.promises[-1]
        when = f"when {reading} is {upper.cut:.2f} or more"
        if self.positive is None:
            return f"The likeliest answer {when}, and otherwise unsure."
        if upper.cut == lower.cut:
            return f"Yes {when}, and otherwise no."
        return f"Yes {when}, no under {lower.cut:.2f}, and unsure between."


@dataclass(frozen=True, kw_only=True)
class PolicyContents:
    """Everything that a policy's file stores. `Policy` describes the fields that it makes public."""

    model: str
    rules: tuple[QuestionRule, ...]
    state_fields: tuple[str, ...] | None = None
    repeats: int = 1
    mock: bool = False
    edited: bool = False
    """True if the file had no checksum, so that its thresholds may have been moved by hand."""
    optional_fields: tuple[str, ...] = ()
    """The names in `state_fields` that were missing from some of the evaluated states."""
    plain_state: bool = False
    """True if every evaluated state is known to have been a text or a list."""

    def summary(self) -> list[str]:
        """The sentences that open a printed policy and its file."""
        lines = [f"A policy for {self.model}. Its promises are for new rows like the labelled ones."]
        if self.edited:
            lines = [f"A policy for {self.model}. It was edited by hand, so it promises nothing."]
        if self.mock:
            lines.append("It was made from mock readings, which mean nothing. Do not use it in production.")
        return lines
