"""Recognising a table that `jev batch` wrote, so that the model is never shown its own earlier answers.

People often give the output of `jev batch` to another command. Such a table looks like this:

    text,urgent,team,team.confidence,error
    I was charged twice,0.93,billing,0.88,
    A very long text,,,,TooLargeError: ...

A special mark in the file would not survive a spreadsheet, so the table is recognised by what its first rows
hold. It has a column `error` that holds only this package's errors. Before that come columns of readings,
which are blank in each row that has an error. A user's own column called `urgent` or `error` fails those
tests, and is sent as usual.

A Choice, a Score and a Box are recognised by their `.confidence` column. A Noul has only one column, which
may have any name. So it is recognised by its name if the same question is being asked again, and otherwise by
its place among the columns of readings just before `error`.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ... import errors
from ...support.failures import InputError
from ...support.wording import listed
from ..tables.reading import Table
from ..tables.writing import unguarded
from .files import Counts
from .stops import print_note

_ROWS_LOOKED_AT = 200
_COLUMNS_SHOWN = 10
# `jev batch` puts `jev.` before a column's name if that name is taken, and may put an apostrophe before it.
_PREFIXES = re.compile(r"^'?(jev\.)*")
_OUR_ERRORS = tuple(f"{name}: " for name in [*vars(errors), "PolicyError"] if name.endswith("Error"))
# A spreadsheet may save 0.5 as 0,5, and 1e-05 as 1,00E-05.
_READING = re.compile(r"[01]([.,]\d+)?|\d([.,]\d+)?[eE]-\d+")
_DETAIL = re.compile(r"\.(confidence|level|decision|top|bottom|left|right|probabilities\..*)", re.DOTALL)


class EarlierRun:
    """The columns that `jev batch` added to a table. For any other table, `columns` is empty.

    Args:
        table: The table to examine.
        questions: The names of the questions that are being asked in this run.
        withheld: The columns of keys and labels. A person may have moved them in among the readings.
    """

    def __init__(self, table: Table, questions: Collection[str], withheld: Collection[str] = ()) -> None:
        self._table = table
        self._questions = questions
        self._withheld = withheld
        self._rows: list[dict[str, Any]] = []
        self._doubtful_columns: list[str] = []
        """Columns that look like readings, but are taken for the user's own."""
        self.columns: set[str] = set()
        error_columns = _error_columns(table)
        if error_columns and len(table):
            self._rows = [row.cells for row in islice(table, _ROWS_LOOKED_AT)]
            for error in error_columns:  # A table that was judged twice has two.
                self.columns |= self._added_with(error)
        self.is_guarded = bool(self.columns) and table.format != "jsonl"
        """True if `jev batch` put an apostrophe before each cell that looks like a formula."""

    def unguarded(self, cell: Any) -> Any:
        """The cell as it was before `jev batch` wrote it."""
        return unguarded(cell) if self.is_guarded else cell

    def print_notes(self, sent_columns: Collection[str], *, are_named: bool) -> None:
        """Say what is done with the earlier answers. `are_named` is true if the user chose the columns."""
        if not self.columns:
            return
        sent = [column for column in sent_columns if column in self.columns]
        if sent:
            print_note(f"--state shows the model its earlier answers, in {listed(sent)}.")
        else:
            names = listed(column for column in self._table.columns if column in self.columns)
            print_note(f"These columns are from an earlier `jev batch`, and are not sent: {names}.")
        if self._doubtful_columns and not are_named:
            print_note(
                f"These columns are sent as your own: {listed(self._doubtful_columns, _COLUMNS_SHOWN)}. "
                "If they hold earlier readings, name the columns to send with --state."
            )

    def _added_with(self, error: str) -> set[str]:
        """The columns that one run added, given its error column. Empty if that column is the user's."""
        if not all(text.startswith(_OUR_ERRORS) for text in self._texts(error) if text):
            return set()
        before = self._table.columns[: self._table.columns.index(error)]
        # If there is both an `urgent` and a `jev.urgent`, the run added the later one, which wins here.
        by_name = {_without_prefix(column): column for column in before if column not in self.columns}
        questions = self._known_by_name(by_name, error)
        questions += self._known_by_place(before, questions, error)
        if not questions:
            return set()
        added = {column for name, column in by_name.items() if _belongs_to_any(name, questions)}
        # A run with a policy adds a `.decision` column for each question, and one column `unsure`.
        if "unsure" in by_name and any(column.endswith(".decision") for column in added):
            added.add(by_name["unsure"])
        return added | {error}

    def _known_by_name(self, by_name: Mapping[str, str], error: str) -> list[str]:
        """The earlier run's questions that can be recognised by a column's name, wherever that column is."""
        questions = []
        for name, column in by_name.items():
            if name.endswith(".confidence") and self._holds_readings(column, error):
                questions.append(name.removesuffix(".confidence"))
            # A question from `--noul` has its own text as its name, and that usually ends in a question mark.
            elif (name in self._questions or name.endswith("?")) and self._may_be_a_noul(column, error):
                questions.append(name)
        return questions

    def _known_by_place(self, before: Sequence[str], known: Collection[str], error: str) -> list[str]:
        """The earlier run's other Nouls, which are found by going left from the error column.

        Args:
            before: The columns to the left of the error column.
            known: The questions that were recognised by name.
            error: The error column.
        """
        nouls: list[str] = []
        # These look like Nouls. They are confirmed if a known question turns up further to their left.
        unconfirmed: list[str] = []
        for column in reversed(before):
            name = _without_prefix(column)
            if column in self.columns:
                # A still earlier run added this column, so none of the user's own can lie between.
                return nouls + unconfirmed
            if _belongs_to_any(name, known):
                nouls += unconfirmed
                unconfirmed = []
            elif column in self._withheld or name == "unsure" or name.endswith(".decision"):
                continue
            elif self._may_be_a_noul(column, error):
                unconfirmed.append(name)
            else:
                break
        # An unconfirmed column may be the user's own last column, which happens to hold fractions. If every
        # question of this run was found in the table, the earlier run probably asked just those questions.
        # The unconfirmed columns are then taken for the user's.
        if self._questions and set(self._questions) <= set(known):
            self._doubtful_columns += reversed(unconfirmed)
            return nouls
        return nouls + unconfirmed

    def _may_be_a_noul(self, column: str, error: str) -> bool:
        # A column with only 0 and 1 in it is likelier to hold labels than readings.
        has_fractions = any(len(text) > 1 for text in self._texts(column))
        # A column of readings is wholly blank only if every row failed.
        every_row_failed = all(self._texts(error))
        return (has_fractions or every_row_failed) and self._holds_readings(column, error)

    def _holds_readings(self, column: str, error: str) -> bool:
        """True if each filled cell of the column is a reading, in a row that has no error."""
        for text, error_text in zip(self._texts(column), self._texts(error), strict=True):
            # A blank cell is allowed even without an error, since a person may have added the row by hand.
            if text and (error_text or not _READING.fullmatch(text)):
                return False
        return True

    def _texts(self, column: str) -> list[str]:
        cells = (row.get(column) for row in self._rows)
        return ["" if cell is None else str(cell) for cell in cells]


def count_judged_rows(output: Path) -> Counts | None:
    """How many rows of an earlier output have an answer, and how many an error. None if it is no table."""
    try:
        table = Table(output)
    except InputError:
        return None
    error_columns = _error_columns(table)
    failed = 0
    if error_columns:
        latest = error_columns[-1]
        failed = sum(1 for row in table if row.cells.get(latest))
    return Counts(judged=len(table) - failed, failed=failed)


def _error_columns(table: Table) -> list[str]:
    return [column for column in table.columns if _without_prefix(column) == "error"]


def _without_prefix(column: str) -> str:
    return _PREFIXES.sub("", column)


def _belongs_to_any(column: str, questions: Iterable[str]) -> bool:
    """True if this is the column of one of the questions, or a detail of it such as `team.confidence`."""
    for question in questions:
        if column == question or (column.startswith(question) and _DETAIL.fullmatch(column, len(question))):
            return True
    return False
