"""Recognising a table that `jev batch` wrote, so that the model is never shown its own earlier answers.

A mark in the file would not survive a spreadsheet, so such a table is known by its first rows. It has an
`error` column that holds only our errors. Before that come readings, which are blank where there is an error.
A user's own column called `urgent` or `error` fails that test, and is sent as usual.
"""

import re
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from ...wording import listed
from .files import Counts
from .stops import InputError, print_note
from .tables.reading import Table
from .tables.writing import unguarded

CLASH_PREFIX = "jev."
"""Goes before a new column's name, as often as it takes, when the table has that name already."""

_ROWS_LOOKED_AT = 200
_PREFIXES = re.compile(r"^'?(jev\.)*")
_OUR_ERROR = re.compile(r"[A-Z]\w*Error: ")
_READING = re.compile(r"[01]([.,]\d+)?|\d(\.\d+)?e-\d+")  # A spreadsheet may save 0.5 as 0,5.
_DETAIL = re.compile(r"\.(confidence|level|decision|top|bottom|left|right|probabilities\..*)", re.DOTALL)


class EarlierRun:
    """What `jev batch` added to a table. For any other table, `columns` is empty and no cell is changed.

    Args:
        questions: The names of the questions now being asked.
    """

    def __init__(self, table: Table, questions: Collection[str]) -> None:
        self._table, self._questions = table, questions
        self._rows: list[dict[str, Any]] = []
        self.columns: set[str] = set()
        errors = [column for column in table.columns if _plain(column) == "error"]
        if errors:
            self._rows = [row.cells for row in islice(table, _ROWS_LOOKED_AT)]
        for error in errors:  # A table that was judged twice has two.
            self.columns |= self._added_with(error)
        self._is_guarded = bool(self.columns) and table.format != "jsonl"

    def unguarded(self, cell: Any) -> Any:
        """The cell as it was before `jev batch` wrote it."""
        return unguarded(cell) if self._is_guarded else cell

    def print_note(self, sent_columns: Iterable[str]) -> None:
        if not self.columns:
            return
        sent = [column for column in sent_columns if column in self.columns]
        if sent:
            print_note(f"--state shows the model its earlier answers, in {listed(sent)}.")
        else:
            names = listed(column for column in self._table.columns if column in self.columns)
            print_note(f"These columns are from an earlier `jev batch`, and are not sent: {names}.")

    def _added_with(self, error: str) -> set[str]:
        """The columns that one run added, given its error column. Empty if that column is the user's."""
        if not all(_OUR_ERROR.match(text) for text in self._texts(error) if text):
            return set()
        before = self._table.columns[: self._table.columns.index(error)]
        # Of `urgent` and `jev.urgent`, the later one is the run's.
        by_name = {_plain(column): column for column in before if column not in self.columns}
        questions = []
        for name, column in by_name.items():
            is_likely = name.endswith(".confidence") or self._may_be_a_noul(name, column)
            if is_likely and self._holds_readings(column, error):
                questions.append(name.removesuffix(".confidence"))
        if not questions:
            return set()
        added = {column for name, column in by_name.items() if any(_is_of(name, one) for one in questions)}
        if "unsure" in by_name and any(column.endswith(".decision") for column in added):
            added.add(by_name["unsure"])
        return added | {error}

    def _may_be_a_noul(self, name: str, column: str) -> bool:
        """A `--noul` is named by its text. A column of only 0 and 1 is likelier to hold labels."""
        is_a_question = name in self._questions or name.endswith("?")
        return is_a_question and any(len(text) > 1 for text in self._texts(column))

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
    errors = [column for column in table.columns if _plain(column) == "error"]
    failed = sum(bool(row.cells.get(errors[-1])) for row in table) if errors else 0
    return Counts(judged=len(table) - failed, failed=failed)


def _plain(column: str) -> str:
    return _PREFIXES.sub("", column)


def _is_of(column: str, question: str) -> bool:
    if not column.startswith(question):
        return False
    return column == question or bool(_DETAIL.fullmatch(column, len(question)))
