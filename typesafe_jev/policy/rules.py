"""What a policy is made of: each question's cuts, what they promise, and the decision that they give.

Services run this on every call, so it loads no NumPy. `evaluate` works out the same readings on arrays, and
a test holds the two together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeAlias

from ..answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer, spelling
from ..errors import JevError
from ..questions import Question
from ..wire.providers import PROVIDERS

Metric: TypeAlias = Literal["precision", "recall", "accuracy"]

_ANSWER_TYPES = {"noul": NoulAnswer, "choice": ChoiceAnswer, "score": ScoreAnswer}
_FLOAT_NOISE = 1e-9  # So that 1 - 0.07, which is 0.9299999999999999, meets a cut of 0.93.


class PolicyError(JevError, ValueError):
    """A policy cannot be read, was made for another model or wording, or was unsure of what was asked."""


@dataclass(frozen=True, kw_only=True)
class Promise:
    """With this confidence, `cut` keeps `metric` at `target` or above. It rests on `right` of `tried`."""

    metric: Metric
    cut: float
    target: float
    confidence: float
    right: int
    tried: int
    with_second_judge: bool = False

    def __str__(self) -> str:
        metric = f"the pair's {self.metric}" if self.with_second_judge else self.metric
        return (
            f"{metric} is at least {_figure(self.target)}, with {self.confidence * 100:g}% confidence, "
            "for new rows like these"
        )


def claim(metric: str, target: float, confidence: float) -> str:
    return f"{metric} {_figure(target)} with {confidence * 100:g}% confidence"


def _figure(rate: float) -> str:
    return f"{rate:.2f}" if round(rate, 2) == rate else str(rate)


@lru_cache(maxsize=64)
def pinned_name(model: str) -> str:
    """The service's name for a gateway's id of Jev, so that a policy holds on any host of that version."""
    names = (provider.service_name(model) for provider in PROVIDERS.values())
    return next((name for name in names if name), model)


def reading_name(kind: str, positive: object, levels: Sequence[object] | None) -> str:
    """What a cut is held against, in words."""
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
    """A bool, an option or a level."""
    if isinstance(answer, NoulAnswer):
        return answer.noul > 0.5
    return answer.choice if isinstance(answer, ChoiceAnswer) else answer.level


@dataclass(frozen=True)
class QuestionRule:
    name: str
    question: Question[Any]
    positive: bool | str | int | None
    """The outcome that counts as yes. None for accuracy."""
    promises: tuple[Promise, ...]
    """One promise; or that of precision and then that of recall."""

    def decide(self, answer: Answer) -> Any:
        """A bool, an option or a level. None if it is unsure."""
        checked = self._checked(answer)
        reading = self._reading(checked) + _FLOAT_NOISE
        if self.positive is None:
            return likeliest(checked) if reading >= self.promises[0].cut else None
        if reading >= self.promises[0].cut:
            return True
        return False if reading < self.promises[-1].cut else None

    def _checked(self, answer: Answer) -> Any:
        """The answer, if all that it shows of its question fits. It does not show the instructions."""
        asked = self.question._encoded
        fits = isinstance(answer, _ANSWER_TYPES[asked.kind])
        if fits and isinstance(answer, ScoreAnswer):
            fits = answer.legend == asked.legend
        elif fits and isinstance(answer, ChoiceAnswer):
            fits = set(map(spelling, answer.probabilities)) == asked.outcomes.keys()
        if not fits:
            raise PolicyError(
                f"The answer to {self.name!r} has another type or other outcomes than the policy."
            )
        return answer

    def _reading(self, answer: Any) -> float:
        reading: float
        if isinstance(answer, NoulAnswer):
            yes, no = answer.noul, 1 - answer.noul
            if self.positive is None:
                return max(yes, no)
            reading = yes if self.positive else no
        elif self.positive is None:
            reading = max(answer.probabilities.values())
        elif isinstance(answer, ChoiceAnswer):
            reading = next(
                p for option, p in answer.probabilities.items() if spelling(option) == self.positive
            )
        else:
            reading = answer.at_least(self.positive)
        return reading

    def __str__(self) -> str:
        asked = self.question._encoded
        reading = reading_name(asked.kind, self.positive, list(asked.legend.values()))
        upper, lower = self.promises[0], self.promises[-1]
        when = f"when {reading} is {upper.cut:.2f} or more"
        if self.positive is None:
            return f"The likeliest answer {when}, and otherwise unsure."
        if upper.cut == lower.cut:
            return f"Yes {when}, and otherwise no."
        return f"Yes {when}, no under {lower.cut:.2f}, and unsure between."


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What a policy is made of."""

    model: str
    rules: tuple[QuestionRule, ...]
    state_fields: tuple[str, ...] | None = None
    repeats: int = 1
    mock: bool = False
    edited: bool = False

    def summary(self) -> list[str]:
        lines = [f"A policy for {self.model}. Its promises are for new rows like the labelled ones."]
        if self.edited:
            lines = [f"A policy for {self.model}. It was edited by hand, so it promises nothing."]
        if self.mock:
            lines.append("It was made from mock readings, which mean nothing. Do not use it in production.")
        return lines
