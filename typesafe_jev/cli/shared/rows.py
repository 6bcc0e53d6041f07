"""A table as things to ask about: what is sent for each row, and what that would cost."""

import argparse
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

from ...client.planning import plan_many
from ...errors import InvalidRequestError, TooLargeError
from ...split.results import Plan
from ...support.failures import InputError
from ...support.picking import NOTHING_TO_JUDGE
from ...wire.request import Decider
from ..tables.reading import RepeatedName, Row, Table, heading_of
from .judged import EarlierRun
from .questions import QuestionsByName
from .service import planning_limits
from .stops import print_note

_ROWS_IN_A_PLAN = 256


def open_table(args: argparse.Namespace, named: Collection[str]) -> Table:
    """The table that the flags of `add_table_arguments` describe, which must have the columns named."""
    quoted = None if args.quoting is None else args.quoting == "on"
    return Table(
        args.table, named, args.header_line, delimiter=args.delimiter, quoted=quoted, encoding=args.encoding
    )


def plan_rows(
    states: Iterable[dict[str, Any]], questions: QuestionsByName | Decider[Any], args: argparse.Namespace
) -> Iterator[Plan[Any]]:
    """The requests that would be sent for these states, for a dry run."""
    if not args.split:
        yield plan_many(states, questions)
        return
    limits = planning_limits(args)
    for state in states:
        try:
            yield plan_many([state], questions, split=True, limits=limits)
        except TooLargeError:
            # The row cannot be split. Planning it whole makes the dry run count it as too large.
            yield plan_many([state], questions)


class RowsToJudge:
    """The table that the flags of `add_table_arguments` describe, and what is sent for each of its rows.

    Making one checks that the table has every column that the flags name.

    Args:
        args: The flags.
        label_columns: Columns that hold the right answers, and so must not be sent.
        questions: The names of the questions, which help to recognise the answers of an earlier run.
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
        table = open_table(args, [*args.state, *withheld])
        self.table = table
        withheld_columns = [table.column(name) for name in withheld]
        self._earlier = EarlierRun(table, questions, withheld_columns)
        self.key_column = None if args.key is None else table.column(args.key)

        # Each field of the state comes from one column, or from several that have the same heading.
        if args.state:
            # A field is named as the user typed it, so the letter case of the header changes no request.
            self._columns_by_field = {name: table.columns_called(name) for name in args.state}
        else:
            # The column with no name is an index, such as pandas writes.
            left_out = {"", *withheld_columns, *self._earlier.columns}
            self._columns_by_field = self._all_fields(left_out)

        sent_columns = list(chain.from_iterable(self._columns_by_field.values()))
        leaked = set(map(table.column, label_columns)) & set(sent_columns)
        if leaked:
            raise InputError(f"--state {min(leaked)} would show the model its label. Leave it out.")
        if not sent_columns and len(table):
            raise InputError(f"{table.name} has no column left to send. Name one with --state.")
        if table.header_line not in (None, 1, args.header_line):
            print_note(f"{table.name}: the header is on line {table.header_line}.")
        self._earlier.print_notes(sent_columns, are_named=bool(args.state))

    def _all_fields(self, left_out: Collection[str]) -> dict[str, list[str]]:
        columns_by_field: dict[str, list[str]] = {}
        for column in self.table.columns:
            if column not in left_out:
                field = self._earlier.unguarded(heading_of(column))
                columns_by_field.setdefault(field, []).append(column)
        return columns_by_field

    @property
    def original_columns(self) -> list[str]:
        """The table's columns, without an apostrophe that `jev batch` put before a heading."""
        return list(self._original_names.values())

    @cached_property
    def _original_names(self) -> dict[str, str]:
        taken = set(self.table.columns)
        names = {}
        for column in self.table.columns:
            original = self._earlier.unguarded(column)
            # The apostrophe stays if taking it off would give two columns the same name.
            keeps_its_name = original in taken or isinstance(column, RepeatedName)
            names[column] = column if keeps_its_name else original
        return names

    def original_cells(self, row: Row) -> dict[str, Any]:
        """A row's values as the user wrote them, under the names of `original_columns`."""
        if not self._earlier.is_guarded:
            return row.cells
        return {name: self.cell(row, column) for column, name in self._original_names.items()}

    def cell(self, row: Row, column: str) -> Any:
        """A row's value as the user wrote it, without an apostrophe that `jev batch` put before it."""
        return self._earlier.unguarded(row.cells.get(column))

    def state(self, row: Row) -> dict[str, Any]:
        """What is sent for a row. An empty one is refused, as any answer about it would be made up."""
        state = {}
        is_empty = True
        for field, columns in self._columns_by_field.items():
            cells = [self.cell(row, column) for column in columns if column in row.cells]
            filled = [cell for cell in cells if cell not in (None, "")]
            if any(str(cell).strip() for cell in filled):
                is_empty = False
            if len(columns) > 1:
                # Jira writes a list as a repeated column, and pads the shorter lists with empty cells.
                state[field] = filled
            elif cells:
                state[field] = cells[0]
        if is_empty:
            raise InvalidRequestError(NOTHING_TO_JUDGE)
        return state

    def plans(self, questions: QuestionsByName | Decider[Any]) -> Iterator[Plan[Any]]:
        """Plan the requests a few rows at a time. A note says how many rows have nothing to send."""
        states = []
        empty_rows = 0
        for row in self.table:
            try:
                states.append(self.state(row))
            except InvalidRequestError:
                empty_rows += 1
            if len(states) == _ROWS_IN_A_PLAN:
                yield from plan_rows(states, questions, self._args)
                states = []
        yield from plan_rows(states, questions, self._args)
        if empty_rows:
            print_note(f"Rows with nothing to judge: {empty_rows:,}.")
