"""Recognising a table that `jev batch` wrote, so that the model is never shown its own earlier answers.

A mark in the file would not survive a spreadsheet, so such a table is known by its first rows. It has an
`error` column that holds only our errors. Before that come readings, which are blank where there is an error.
A user's own column called `urgent` or `error` fails that test, and is sent as usual.

A Choice, a Score and a Box are known by their `.confidence` column. A Noul has only its reading, under any
name, so it is known by its place: among the columns of readings that run up to `error`.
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
_PREFIXES = re.compile(r"^'?(jev\.)*")
_OUR_ERRORS = tuple(f"{name}: " for name in [*vars(errors), "PolicyError"] if name.endswith("Error"))
# A spreadsheet may save 0.5 as 0,5, and 1e-05 as 1,00E-05.
_READING = re.compile(r"[01]([.,]\d+)?|\d([.,]\d+)?[eE]-\d+")
_DETAIL = re.compile(r"\.(confidence|level|decision|top|bottom|left|right|probabilities\..*)", re.DOTALL)


class EarlierRun:
    """What `jev batch` added to a table. For any other table, `columns` is empty and no cell is changed.

    Args:
        questions: The names of the questions now being asked.
        withheld: The columns of keys and labels. A person may have put them among the readings.
    """

    def __init__(self, table: Table, questions: Collection[str], withheld: Collection[str] = ()) -> None:
        self._table = table
        self._questions = questions
        self._withheld = withheld
        self._rows: list[dict[str, Any]] = []
        self._doubtful: list[str] = []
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
        if self._doubtful and not are_named:
            print_note(
                f"These columns are sent as your own: {listed(self._doubtful, _COLUMNS_SHOWN)}. "
                "If they hold earlier readings, name the columns to send with --state."
            )

    def _added_with(self, error: str) -> set[str]:
        """The columns that one run added, given its error column. Empty if that column is the user's."""
        if not all(text.startswith(_OUR_ERRORS) for text in self._texts(error) if text):
            return set()
        before = self._table.columns[: self._table.columns.index(error)]
        # Of `urgent` and `jev.urgent`, the later one is the run's.
        by_name = {_plain(column): column for column in before if column not in self.columns}
        questions = self._known_by_name(by_name, error)
        questions += self._known_by_place(before, questions, error)
        if not questions:
            return set()
        added = {column for name, column in by_name.items() if _is_of_any(name, questions)}
        if "unsure" in by_name and any(column.endswith(".decision") for column in added):
            added.add(by_name["unsure"])
        return added | {error}

    def _known_by_name(self, by_name: Mapping[str, str], error: str) -> list[str]:
        """The questions whose columns give them away, wherever a person has moved those."""
        questions = []
        for name, column in by_name.items():
            if name.endswith(".confidence") and self._holds_readings(column, error):
                questions.append(name.removesuffix(".confidence"))
            # A `--noul` is named by its text.
            elif (name in self._questions or name.endswith("?")) and self._may_be_a_noul(column, error):
                questions.append(name)
        return questions

    def _known_by_place(self, before: Sequence[str], known: Collection[str], error: str) -> list[str]:
        """The other Nouls, which are found by going left from the error column."""
        nouls: list[str] = []
        leftmost: list[str] = []  # Those to the left of every question that is known.
        for column in reversed(before):
            name = _plain(column)
            if column in self.columns:  # This is where the run before ends.
                return nouls + leftmost
            if _is_of_any(name, known):
                nouls += leftmost
                leftmost = []
            elif column in self._withheld or name == "unsure" or name.endswith(".decision"):
                continue
            elif self._may_be_a_noul(column, error):
                leftmost.append(name)
            else:
                break
        # The user's own last column may hold fractions too. That is the likelier reading if the earlier run
        # is already explained by the questions now being asked.
        if self._questions and set(self._questions) <= set(known):
            self._doubtful += reversed(leftmost)
            return nouls
        return nouls + leftmost

    def _may_be_a_noul(self, column: str, error: str) -> bool:
        """A column of only 0 and 1 is likelier to hold labels, and one that is blank needs a reason to be."""
        has_fractions = any(len(text) > 1 for text in self._texts(column))
        every_row_failed = all(self._texts(error))
        return (has_fractions or every_row_failed) and self._holds_readings(column, error)

    def _holds_readings(self, column: str, error: str) -> bool:
        pairs = zip(self._texts(column), self._texts(error), strict=True)
        # A row that was added by hand since has neither.
        return all(not text or (_READING.fullmatch(text) and not failure) for text, failure in pairs)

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
    failed = sum(bool(row.cells.get(error_columns[-1])) for row in table) if error_columns else 0
    return Counts(judged=len(table) - failed, failed=failed)


def _error_columns(table: Table) -> list[str]:
    return [column for column in table.columns if _plain(column) == "error"]


def _plain(column: str) -> str:
    return _PREFIXES.sub("", column)


def _is_of_any(column: str, questions: Iterable[str]) -> bool:
    """True if this is the column of one of the questions, or a detail of it such as `team.confidence`."""
    for question in questions:
        if column == question or (column.startswith(question) and _DETAIL.fullmatch(column, len(question))):
            return True
    return False
