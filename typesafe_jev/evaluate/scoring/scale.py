"""The outcomes that a question can have, and how a person's label is read as one of them.

A *scale* lists the outcomes in order: no and yes for a Noul, the options of a Choice, or the levels of a
Score. One outcome has three forms. For the second level of `Score(..., ["calm", "cross"])`, they are:

- Its *position* on the scale, 1. The arrays of this package hold positions.
- Its *label*, which users see in results. A level's label is its number, 1. A Noul's labels are bools, and a
  Choice's are the names of its options.
- Its *title*, which reports print: "1: cross".

People type labels loosely, so `Scale.position` also reads other spellings, such as " Cross " and "1.0".
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

from ...answers import Answer, ChoiceAnswer, NoulAnswer, ScoreAnswer
from ...questions import Question, encoded_of, option_name
from ..errors import EvaluationError, LabelError, quoted

Kind: TypeAlias = Literal["noul", "choice", "score"]
Label: TypeAlias = bool | str | int
"""A bool for a Noul, an option's name for a Choice, and a level's number for a Score."""

# The positions of a Noul's outcomes.
NO = 0
YES = 1

_NO_SPELLINGS = ("false", "no", "n", "f", "0")
_YES_SPELLINGS = ("true", "yes", "y", "t", "1")
BLANKS = ("", "nan", "<na>", "nat")  # A missing value, as an empty cell, NumPy or pandas spells it.
_LISTED_OPTIONS = 12


def _loosely(value: object) -> str:
    """Normalise a label, so that ` YES ` becomes `yes`, and `1.0` becomes `1`."""
    text = " ".join(str(value).split()).casefold()
    whole, point, fraction = text.partition(".")
    is_whole_number = point and whole.isdecimal() and not fraction.strip("0")
    return whole if is_whole_number else text


def _option_spellings(option: object) -> Sequence[object]:
    if isinstance(option, Enum):
        return (option.name, option.value)
    return (option,)


def _level_title(level: int, description: object) -> str:
    return f"{level}: {description}" if isinstance(description, str) else str(level)


def _is_another_number(description: object, level: int) -> bool:
    """True if a level is described by a number that is not its own, as when level 0 is described as "1"."""
    text = _loosely(description)
    return text.isdecimal() and text != str(level)


class Scale:
    """The outcomes of one question."""

    def __init__(self, kind: Kind, outcomes: Iterable[Any] = ()) -> None:
        """`outcomes` are a Choice's options, or the descriptions of a Score's levels."""
        # Users' pickles store these attributes, so their names must not change.
        self.kind = kind
        self._given = list(outcomes)
        self._exact: dict[str, int] = {}
        """The position of each option by its exact name, for options that differ only in case or spacing."""
        self._numbers_mislead = False
        """True if a number is ambiguous. With levels "1" to "5", a 2 could be a position or a text."""
        self.labels: Sequence[Label]

        # For each outcome, the values that a person may give for it.
        spellings: list[Sequence[object]]
        if kind == "noul":
            self.labels = (False, True)
            self.titles = ["no", "yes"]
            spellings = [_NO_SPELLINGS, _YES_SPELLINGS]
        elif kind == "choice":
            self.titles = [option_name(option) for option in self._given]
            self.labels = self.titles
            self._exact = {name: position for position, name in enumerate(self.titles)}
            spellings = [_option_spellings(option) for option in self._given]
        else:
            levels = list(enumerate(self._given))
            self.labels = range(len(levels))
            self.titles = [_level_title(level, text) for level, text in levels]
            self._numbers_mislead = any(_is_another_number(text, level) for level, text in levels)
            if self._numbers_mislead:
                spellings = [(text,) for text in self._given]
            else:
                spellings = [(text, level) for level, text in levels]

        self._loose: dict[str, set[int]] = {}
        """For each normalised spelling, the positions that it could mean."""
        for position, names in enumerate(spellings):
            for name in names:
                self._loose.setdefault(_loosely(name), set()).add(position)

    @classmethod
    def of_question(cls, question: Question[Any]) -> Self | None:
        """None for a Box, which has no outcomes."""
        asked = encoded_of(question)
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
            levels = range(len(answer.probabilities))
            return cls("score", [answer.legend.get(level, level) for level in levels])
        raise EvaluationError(f"Only a Noul, Choice or Score can be scored, not a {type(answer).__name__}.")

    @property
    def answer_keys(self) -> Sequence[Hashable]:
        """The keys of an answer's `probabilities`, in the outcomes' order."""
        return self._given if self.kind == "choice" else self.labels

    @property
    def default_positive(self) -> int | None:
        """The position of yes for a Noul. A Choice or a Score has no positive outcome until one is named."""
        return YES if self.kind == "noul" else None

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
        for level, text in enumerate(texts):
            if self._loose.get(_loosely(text)) != {level}:  # The text could mean another level too.
                return [str(label) for label in self.labels]
        return texts

    def title(self, label: Label) -> str:
        return self.titles[self.labels.index(label)]

    def counts_as(self, position: int, positive: int) -> bool:
        """Whether an outcome counts as the positive one. For a Score, every higher level does too."""
        return position >= positive if self.kind == "score" else position == positive

    def position(self, label: object) -> int:
        """The position of the outcome that a label means, however a person typed it.

        Raises:
            LabelError: Its message is the end of a sentence, such as "is missing.". The caller puts the
                start before it, such as "Case 3: the label".
        """
        if isinstance(label, Enum):
            label = label.value if self.kind == "score" else option_name(label)
        if isinstance(label, str) and label in self._exact:
            return self._exact[label]
        spelling = "" if label is None else _loosely(label)
        if spelling in BLANKS:
            # An option may be called "nan". The text "nan" then means that option, but a float NaN does not.
            names_an_outcome = spelling and isinstance(label, str) and spelling in self._loose
            if not names_an_outcome:
                raise LabelError("is missing.")
        if self._numbers_mislead and isinstance(label, Real):
            raise LabelError(
                f"{quoted(label)} could be a level's number or its text, because the levels are described "
                "by other numbers. Give the level's text, as a string."
            )
        matches = sorted(self._loose.get(spelling, ()))
        if len(matches) > 1:
            first = quoted(self.titles[matches[0]])
            second = quoted(self.titles[matches[1]])
            raise LabelError(f"{quoted(label)} could be {first} or {second}.")
        if not matches:
            raise LabelError(f"{quoted(label)} {self._expected()}.")
        return matches[0]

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
        """The position of each case's label. An error names the first bad label, and counts them all.

        Args:
            name: The question's name, for messages.
            two_classes: Whether to refuse labels that are all alike.
        """
        known: dict[tuple[type, object], int] = {}
        positions = []
        problems = []
        for key, label in zip(keys, labels, strict=True):
            try:
                positions.append(self._cached_position(label, known))
            except LabelError as problem:
                problems.append(f"Case {quoted(key)}: the {_label_noun(name)} {problem}")
        if problems:
            more = f" {len(problems):,} cases have a label that cannot be read." if len(problems) > 1 else ""
            raise LabelError(problems[0] + more)
        if two_classes:
            self.require_two_classes(positions, name)
        return positions

    def _cached_position(self, label: object, known: dict[tuple[type, object], int]) -> int:
        """Like `position`, but each different label is worked out only once."""
        if isinstance(label, Mapping | list | set):  # A level may be described by a value with no hash.
            return self.position(label)
        # The type is part of the key, because Python takes True and 1 to be the same key.
        with suppress(KeyError, TypeError):
            return known[type(label), label]
        position = self.position(label)
        known[type(label), label] = position
        return position

    def require_two_classes(self, positions: Sequence[int], name: str | None) -> None:
        if not positions:
            raise LabelError("There are no cases.")
        if len(set(positions)) == 1:
            only_class = quoted(self.titles[positions[0]])
            raise LabelError(
                f"Every {_label_noun(name)} is {only_class}. With one class only, a question "
                "that always gave that answer would look perfect. Add cases of another class."
            )


def _label_noun(question_name: str | None) -> str:
    return "label" if question_name is None else f"{quoted(question_name)} label"
