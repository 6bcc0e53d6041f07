"""The columns of a judged table, and one row's cells."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ...answers import (
    Answer,
    Answered,
    BoxAnswer,
    BoxCoordinates,
    ChoiceAnswer,
    NoulAnswer,
    Response,
    ScoreAnswer,
    Usage,
)
from ...errors import JevError
from ...policy import Policy
from ...questions import Question
from ..shared.advice import with_flags
from ..shared.judged import CLASH_PREFIX
from ..shared.questions import QuestionsByName
from ..shared.stops import print_note
from ..tables.reading import Row

Outcome: TypeAlias = Response[Any] | JevError


class OutputColumns:
    """The input's columns, the answers, any decisions, and `error`. A name that is taken gets a prefix."""

    def __init__(
        self, kept: Sequence[str], questions: QuestionsByName, policy: Policy | None, *, probabilities: bool
    ) -> None:
        self._policy, self._probabilities = policy, probabilities
        self.unsure_rows = 0
        # The header is written before any answer is in hand, so blank answers show what `row` will give.
        blank = Answered(answers={name: _blank_answer(one) for name, one in questions.items()}, usage=Usage())
        self.names = list(kept)
        self._answers = {name: self._add(name) for name in blank.row(probabilities=probabilities)}
        self._decisions = {name: self._add(f"{name}.decision") for name in (policy.names if policy else ())}
        self._unsure = self._add("unsure") if policy else ""
        self._error = self._add("error")

    def _add(self, wanted: str) -> str:
        name = wanted
        while name in self.names:
            name = CLASH_PREFIX + name
        if name != wanted:
            print_note(f"There is a column {wanted!r} already, so the new one is {name!r}.")
        self.names.append(name)
        return name

    def cells(self, row: Row, outcome: Outcome) -> Mapping[str, object]:
        """Raises `PolicyError` for an answer that the policy cannot decide on, such as another model's."""
        if isinstance(outcome, JevError):
            answers, error = {}, f"{type(outcome).__name__}: {with_flags(outcome)}"
        else:
            answers, error = outcome.row(probabilities=self._probabilities), None
        added = {column: answers.get(name) for name, column in self._answers.items()}
        return {**row.cells, **added, **self._decided(outcome), self._error: error}

    def _decided(self, outcome: Outcome) -> Mapping[str, object]:
        """A row that was not judged is unsure of everything, so that a filter on `unsure` finds it."""
        if self._policy is None:
            return {}
        decisions = dict.fromkeys(self._decisions)
        if not isinstance(outcome, JevError):
            decisions = self._policy.decide(outcome).row()
        unsure = [name for name, decision in decisions.items() if decision is None]
        self.unsure_rows += bool(unsure)
        cells = {column: decisions[name] for name, column in self._decisions.items()}
        return {**cells, self._unsure: ", ".join(unsure) or None}


def _blank_answer(question: Question[Any]) -> Answer:
    encoded = question._encoded
    zeros = dict.fromkeys(encoded.outcomes.values(), 0.0)
    match encoded.kind:
        case "noul":
            return NoulAnswer(noul=0)
        case "choice":
            return ChoiceAnswer(choice=next(iter(zeros)), confidence=0, probabilities=zeros)
        case "score":
            return ScoreAnswer(score=0, confidence=0, legend={}, probabilities=zeros)
        case _:
            return BoxAnswer(box=BoxCoordinates(top=0, bottom=0, left=0, right=0), confidence=0)
