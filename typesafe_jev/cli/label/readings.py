"""The flag `--readings` of `jev label`: the readings are already in a column of the table.

`jev check --history` writes such a table. It also has a column `mock`, which says whether the mock gave a
row's reading.
"""

import argparse
import math

from ...evaluate import LabelError
from ...evaluate.choosing.pool import Judged
from ...evaluate.scoring.scale import Scale
from ...support.failures import InputError
from ...support.wording import counted, quoted
from ..shared.rows import RowsToJudge
from ..shared.stops import print_note
from ..tables.header import folded
from ..tables.reading import Row
from .rows import PoolRows, cell_text, read_pool

_MOCK_COLUMN = "mock"
_YES_OR_NO = Scale("noul")


def read_judged_pool(args: argparse.Namespace, name: str) -> PoolRows:
    """The rows with their readings. `name` is the column of the labels."""
    rows = RowsToJudge(args, [args.readings], questions=[name, args.readings])
    table = rows.table
    reading_column = table.column(args.readings)
    mock_column = table.find_column(_MOCK_COLUMN)
    if _MOCK_COLUMN in map(folded, args.state):  # A user who names it with --state means a column of theirs.
        mock_column = None
    readings: dict[str, Judged] = {}
    from_mock: set[str] = set()

    def read_cells(key: str, row: Row) -> None:
        where = f"{table.name}, line {row.line}"
        readings[key] = _reading_in(cell_text(row.cells.get(reading_column)), where)
        if mock_column and _is_from_mock(cell_text(row.cells.get(mock_column)), where):
            from_mock.add(key)

    pool = read_pool(rows, read_cells, args.where)
    pool.answers = readings
    if mock_column:  # The column is about the reading, so it is not shown with the row.
        for state in pool.states.values():
            state.pop(mock_column, None)
    has_real_readings = any(reading is not None for key, reading in readings.items() if key not in from_mock)
    if from_mock and has_real_readings:
        print_note(f"Left out: {counted(len(from_mock), 'row')} from the mock, as the others are real.")
        for key in from_mock:
            del pool.states[key]
            del pool.answers[key]
    else:
        pool.mock = bool(from_mock)
    return pool


def _reading_in(text: str, where: str) -> float | None:
    if not text:
        return None
    try:
        reading = float(text.replace(",", "."))  # Some spreadsheets save 0.5 as 0,5.
    except ValueError:
        reading = math.nan  # This fails the check below.
    if not 0 <= reading <= 1:
        raise InputError(f"{where}: the reading {quoted(text)} is not a probability from 0 to 1.")
    return reading


def _is_from_mock(text: str, where: str) -> bool:
    try:
        return bool(text and _YES_OR_NO.position(text))
    except LabelError:
        raise InputError(
            f"{where}: the column {_MOCK_COLUMN!r} says whether the mock gave the reading, and "
            f"{quoted(text)} is neither true nor false. If the column is your own, name it with --state."
        ) from None
