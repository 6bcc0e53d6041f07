"""What a question can answer, and reading a label as one of those outcomes.

Inside this package an outcome is its position: no and yes for a Noul, the options in order for a Choice,
and the levels for a Score. A `Label` is the same outcome as users see it.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

from ...answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ...questions import Question, option_name
from ..errors import EvaluationError, LabelError, quoted

Kind: TypeAlias = Literal["noul", "choice", "score"]
Label: TypeAlias = bool | str | int
"""A bool for a Noul, an option's name for a Choice, and a level's number for a Score."""

_NO, _YES = ("false", "no", "n", "f", "0"), ("true", "yes", "y", "t", "1")
BLANKS = ("", "nan", "<na>", "nat")  # As an empty cell, NumPy and pandas spell a missing value.
_LISTED_OPTIONS = 12


def _loosely(value: object) -> str:
    """One spelling for `Yes`, ` YES ` and `yes`, and one for `1`, `1.0` and `"1.0"`."""
    text = " ".join(str(value).split()).casefold()
    whole, point, fraction = text.partition(".")
    return whole if point and whole.isdecimal() and not fraction.strip("0") else text


class Scale:
    """The outcomes of one question."""

    def __init__(self, kind: Kind, outcomes: Iterable[Any] = ()) -> None:
        """`outcomes` are a Choice's options, or the descriptions of a Score's levels."""
        self.kind = kind
        self._given = list(outcomes)
        self._exact: dict[str, int] = {}
        self._numbers_mislead = False
        self.labels: Sequence[Label]
        spellings: list[Sequence[object]]
        if kind == "noul":
            self.labels, self.titles, spellings = (False, True), ["no", "yes"], [_NO, _YES]
        elif kind == "choice":
            self.labels = self.titles = [option_name(option) for option in self._given]
            self._exact = {name: position for position, name in enumerate(self.titles)}
            spellings = [(one.name, one.value) if isinstance(one, Enum) else (one,) for one in self._given]
        else:
            self.labels, spellings = range(len(self._given)), self._level_spellings()
            self.titles = [
                f"{level}: {text}" if isinstance(text, str) else str(level)
                for level, text in enumerate(self._given)
            ]
        self._loose: dict[str, set[int]] = {}
        for position, names in enumerate(spellings):
            for name in names:
                self._loose.setdefault(_loosely(name), set()).add(position)

    def _level_spellings(self) -> list[Sequence[object]]:
        # With levels described as "1" to "5", the label 2 could be either of two neighbours.
        self._numbers_mislead = any(
            _loosely(text).isdecimal() and _loosely(text) != str(level)
            for level, text in enumerate(self._given)
        )
        return [(text,) if self._numbers_mislead else (text, level) for level, text in enumerate(self._given)]

    @classmethod
    def of_question(cls, question: Question[Any]) -> Self | None:
        """None for a Box, which has no outcomes."""
        asked = question._encoded
        if asked.kind == "choice":
            return cls("choice", asked.outcomes.values())
        if asked.kind == "score":
            return cls("score", asked.legend.values())
        return cls("noul") if asked.kind == "noul" else None

    @classmethod
    def of_answer(cls, answer: Answer) -> Self:
        if isinstance(answer, NoulAnswer):
            return cls("noul")
        if isinstance(answer, ChoiceAnswer):
            return cls("choice", answer.probabilities)
        if isinstance(answer, ScoreAnswer):
            return cls(
                "score", [answer.legend.get(level, level) for level in range(len(answer.probabilities))]
            )
        raise EvaluationError(f"Only a Noul, Choice or Score can be scored, not a {type(answer).__name__}.")

    @property
    def answer_keys(self) -> Sequence[Hashable]:
        """The keys of an answer's `probabilities`, in the outcomes' order."""
        return self._given if self.kind == "choice" else self.labels

    @property
    def level_texts(self) -> tuple[str, ...] | None:
        """A Score's levels as they are described."""
        return tuple(map(str, self._given)) if self.kind == "score" else None

    @property
    def spellings_to_store(self) -> list[str]:
        """For each outcome, text that `position` reads as that outcome."""
        if self.kind != "score":
            return self.titles
        texts = [str(text) for text in self._given]
        is_clear = all(self._loose.get(_loosely(text)) == {level} for level, text in enumerate(texts))
        return texts if is_clear else [str(level) for level in self.labels]

    def title(self, label: Label) -> str:
        return self.titles[self.labels.index(label)]

    def position(self, label: object) -> int:
        """The outcome that a label means, as people type it. The error's text continues "the label"."""
        if isinstance(label, Enum):
            label = label.value if self.kind == "score" else option_name(label)
        if isinstance(label, str) and label in self._exact:
            return self._exact[label]
        spelling = "" if label is None else _loosely(label)
        # A float NaN is missing even if an option is called "nan".
        if spelling in BLANKS and not (spelling and isinstance(label, str) and spelling in self._loose):
            raise LabelError("is missing.")
        if self._numbers_mislead and isinstance(label, Real):
            raise LabelError(
                f"{quoted(label)} could be a level's number or its text, because the levels are described "
                "by other numbers. Give the level's text, as a string."
            )
        fits = sorted(self._loose.get(spelling, ()))
        if len(fits) > 1:
            first, second = (quoted(self.titles[position]) for position in fits[:2])
            raise LabelError(f"{quoted(label)} could be {first} or {second}.")
        if not fits:
            raise LabelError(f"{quoted(label)} {self._expected()}.")
        return fits[0]

    def _expected(self) -> str:
        if self.kind == "noul":
            return "is neither yes nor no. Use true or false, yes or no, or 1 or 0"
        outcomes = self.titles if self.kind == "choice" else self._given
        listed = ", ".join(map(quoted, outcomes[:_LISTED_OPTIONS]))
        if self.kind == "choice":
            more = ", ..." if len(outcomes) > _LISTED_OPTIONS else ""
            return f"fits no option. They are {listed}{more}"
        numbers = "" if self._numbers_mislead else f"a number from 0 to {len(self.titles) - 1}, or "
        return f"fits no level. Use {numbers}one of {listed}"

    def read_labels(
        self,
        keys: Sequence[Hashable],
        labels: Iterable[object],
        name: str | None,
        *,
        two_classes: bool = True,
    ) -> list[int]:
        """Each case's outcome. An error names the first case at fault, and counts the others."""
        which = "label" if name is None else f"{quoted(name)} label"
        known: dict[tuple[type, object], int] = {}
        positions, problems = [], []
        for key, label in zip(keys, labels, strict=True):
            try:
                positions.append(self._remembered(label, known))
            except LabelError as problem:
                problems.append(f"Case {quoted(key)}: the {which} {problem}")
        if problems:
            more = f" {len(problems):,} cases have a label that cannot be read." if problems[1:] else ""
            raise LabelError(problems[0] + more)
        if two_classes:
            self.require_two_classes(positions, name)
        return positions

    def _remembered(self, label: object, known: dict[tuple[type, object], int]) -> int:
        if isinstance(label, Mapping | list | set):  # Unhashable, as a level's description may be.
            return self.position(label)
        with suppress(KeyError, TypeError):
            return known[type(label), label]
        position = known[type(label), label] = self.position(label)
        return position

    def require_two_classes(self, positions: Sequence[int], name: str | None) -> None:
        if not positions:
            raise LabelError("There are no cases.")
        if len(set(positions)) == 1:
            which = "label" if name is None else f"{quoted(name)} label"
            raise LabelError(
                f"Every {which} is {quoted(self.titles[positions[0]])}. With one class only, a question "
                "that always gave that answer would look perfect. Add cases of another class."
            )
