"""The columns of a judged table, and one row's cells."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from ...answers import Response
from ...client.results import blank_row_of
from ...columns import unused_name
from ...errors import JevError
from ...policy import Policy
from ...wire.request import encode_questions
from ..shared.advice import with_flags
from ..shared.questions import QuestionsByName
from ..shared.stops import print_note
from ..tables.reading import Row

Outcome: TypeAlias = Response[Any] | JevError


class OutputColumns:
    """The input's columns, the answers, any decisions, and `error`. A name that is taken gets a prefix."""

    def __init__(
        self, kept: Sequence[str], questions: QuestionsByName | Policy, *, probabilities: bool
    ) -> None:
        self._probabilities = probabilities
        # The header is written before any answer is in hand, so blank answers show what `row` will give.
        blank = blank_row_of(encode_questions(questions), probabilities=probabilities)
        self.names = list(kept)
        self._answers = {name: self._add(name) for name in blank}
        self._error = self._add("error")

    def _add(self, wanted: str) -> str:
        name = unused_name(wanted, self.names)
        if name != wanted:
            print_note(f"There is a column {wanted!r} already, so the new one is {name!r}.")
        self.names.append(name)
        return name

    def cells(self, row: Row, outcome: Outcome) -> Mapping[str, object]:
        if isinstance(outcome, JevError):
            answers = outcome._cells
            error = f"{type(outcome).__name__}: {with_flags(outcome)}"
        else:
            answers = outcome.row(probabilities=self._probabilities)
            error = None
        added = {column: answers.get(name) for name, column in self._answers.items()}
        return {**row.cells, **added, self._error: error}
