"""The columns of a judged table, and one row's cells."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ...answers import Response
from ...columns import blank_row, unused_name
from ...errors import JevError
from ...policy import Policy
from ..shared.advice import with_flags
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
        blank = blank_row(questions, probabilities=probabilities)
        self.names = list(kept)
        self._answers = {name: self._add(name) for name in blank}
        self._decisions = {name: self._add(f"{name}.decision") for name in (policy.names if policy else ())}
        self._unsure = self._add("unsure") if policy else ""
        self._error = self._add("error")

    def _add(self, wanted: str) -> str:
        name = unused_name(wanted, self.names)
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
