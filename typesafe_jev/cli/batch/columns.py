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
    """The output's columns: first the input's own, then the answers and any decisions, and last `error`.

    If the input already has a column with one of the new names, the new column gets the prefix `jev.`.
    """

    def __init__(
        self, input_columns: Sequence[str], questions: QuestionsByName | Policy, *, probabilities: bool
    ) -> None:
        self._probabilities = probabilities
        self.names = list(input_columns)
        # The header is written before any answer has arrived, so the names come from a row of blank answers.
        blank_row = blank_row_of(encode_questions(questions), probabilities=probabilities)
        self._answer_columns = {name: self._add(name) for name in blank_row}
        self._error_column = self._add("error")

    def _add(self, wanted: str) -> str:
        """Add a column, and return the name that it was given."""
        name = unused_name(wanted, self.names)
        if name != wanted:
            print_note(f"There is a column {wanted!r} already, so the new one is {name!r}.")
        self.names.append(name)
        return name

    def cells(self, row: Row, outcome: Outcome) -> Mapping[str, object]:
        """One row of the output, by column."""
        if isinstance(outcome, JevError):
            # With a policy, even a failed row has cells, which say that it is unsure.
            answers = outcome.row()
            del answers["error"]  # The command words the error in its own way.
            error = f"{type(outcome).__name__}: {with_flags(outcome)}"
        else:
            answers = outcome.row(probabilities=self._probabilities)
            error = None
        added = {column: answers.get(name) for name, column in self._answer_columns.items()}
        return {**row.cells, **added, self._error_column: error}
