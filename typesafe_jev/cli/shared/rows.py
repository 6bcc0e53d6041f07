"""A table as things to ask about: what is sent for each row, and what that would cost."""

import argparse
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ...client.planning import plan_many
from ...errors import InvalidRequestError, TooLargeError
from ...split.results import Plan
from .judged import EarlierRun
from .questions import QuestionsByName
from .service import planning_limits
from .stops import InputError, print_note
from .tables.reading import Row, Table

_ROWS_IN_A_PLAN = 256


def open_table(args: argparse.Namespace, named: Collection[str]) -> Table:
    """The table that the flags of `add_table_arguments` describe, which must have the columns named."""
    quoted = None if args.quoting is None else args.quoting == "on"
    return Table(
        args.table, named, args.header_line, delimiter=args.delimiter, quoted=quoted, encoding=args.encoding
    )


def plan_rows(
    states: Iterable[dict[str, Any]], questions: QuestionsByName, args: argparse.Namespace
) -> Iterator[Plan[Any]]:
    if not args.split:
        yield plan_many(states, questions)
        return
    limits = planning_limits(args)
    for state in states:
        try:
            yield plan_many([state], questions, split=True, limits=limits)
        except TooLargeError:  # Planned whole, it is counted among those that are too large.
            yield plan_many([state], questions)


class RowsToJudge:
    """The table that the flags of `add_table_arguments` describe. Every column named is known to exist.

    Args:
        label_columns: Columns that hold the right answers, and so are not sent by default.
        questions: The names of the questions, by which the answers of an earlier run are known.
    """

    def __init__(
        self,
        args: argparse.Namespace,
        label_columns: Collection[str] = (),
        *,
        questions: Collection[str] = (),
    ) -> None:
        self._args = args
        withheld = list(label_columns) if args.key is None else [args.key, *label_columns]
        self.table = table = open_table(args, [*args.state, *withheld])
        self._earlier = earlier = EarlierRun(table, questions)
        self.key_column = None if args.key is None else table.column(args.key)
        # A column goes under the name that the user typed, so a header in capitals sends the same request.
        self._column_by_field = {name: table.column(name) for name in args.state}
        if not args.state:
            # A column with no name is an index.
            left_out = {"", *map(table.column, withheld), *earlier.columns}
            self._column_by_field = {
                earlier.unguarded(name): name for name in table.columns if name not in left_out
            }
            for name in table.repeated:
                table.column(name)  # This refuses it, as every column is to be sent.
        if leaked := set(map(table.column, label_columns)) & set(self._column_by_field.values()):
            raise InputError(f"--state {min(leaked)} would show the model its label. Leave it out.")
        if not self._column_by_field:
            raise InputError(f"{table.name} has no column left to send. Name one with --state.")
        if table.header_line not in (None, 1, args.header_line):
            print_note(f"{table.name}: the header is on line {table.header_line}.")
        earlier.print_note(self._column_by_field.values())

    def cell(self, row: Row, column: str) -> Any:
        """A row's value as the user wrote it, without an apostrophe that `jev batch` put before it."""
        return self._earlier.unguarded(row.cells.get(column))

    def state(self, row: Row) -> dict[str, Any]:
        """What is sent for a row. An empty one is refused, as any answer about it would be made up."""
        fields = self._column_by_field.items()
        state = {field: self.cell(row, column) for field, column in fields if column in row.cells}
        if all(value in (None, "") for value in state.values()):
            raise InvalidRequestError("There is nothing to judge: every column to send is empty.")
        return state

    def plans(self, questions: QuestionsByName) -> Iterator[Plan[Any]]:
        """What would be sent, a few rows at a time. Rows that cannot be are counted on standard error."""
        states, empty = [], 0
        for row in self.table:
            try:
                states.append(self.state(row))
            except InvalidRequestError:
                empty += 1
            if len(states) == _ROWS_IN_A_PLAN:
                yield from plan_rows(states, questions, self._args)
                states = []
        yield from plan_rows(states, questions, self._args)
        if empty:
            print_note(f"Rows with nothing to judge: {empty:,}.")
