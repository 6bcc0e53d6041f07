"""The pool of `jev label` and `jev audit`: each row's key and state."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import InvalidRequestError
from ...evaluate.choosing.pool import Judged, place_in_shuffle
from ...evaluate.running.cases import MAX_CASES
from ...support.failures import InputError
from ...support.wording import counted, quoted
from ..shared.marks import MARK_COLUMN
from ..shared.rows import RowsToJudge
from ..shared.stops import print_note
from ..tables.header import folded
from ..tables.reading import Row

SEED = 0  # No flag changes it, since trying several would void the promise.


@dataclass
class PoolRows:
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By key. Rows with nothing to judge are left out."""
    answers: dict[str, Judged] = field(default_factory=dict)
    models: dict[str, None] = field(default_factory=dict)
    mock: bool = False
    weights: dict[str, int] = field(default_factory=dict)
    """After `drop_copies`, by key, how many rows of the table each row stands for."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields of the states, in order."""
        return tuple(dict.fromkeys(name for state in self.states.values() for name in state))

    def drop_copies(self, copies: Iterable[list[str]]) -> None:
        """Keep one row of each list of keys, as the others would be no further evidence."""
        before = len(self.states)
        for keys in copies:
            with_reading = [key for key in keys if self.answers.get(key) is not None]
            # The choice must depend neither on the table's order nor on the reading's value.
            kept = min(with_reading or keys, key=lambda key: place_in_shuffle(key, SEED))
            self.weights[kept] = len(keys)
        self.states = {key: state for key, state in self.states.items() if key in self.weights}
        self.answers = {key: answer for key, answer in self.answers.items() if key in self.weights}
        if dropped := before - len(self.states):
            print_note(
                f"Left out: {counted(dropped, 'row')} with the same text as another. Copies count once."
            )

    def require_free_columns(self, names: Collection[str], sheet: Path) -> None:
        """The sheet shows the state beside a column of labels for each of these questions."""
        taken = {MARK_COLUMN, *map(folded, names)}
        for column in self.fields:
            if folded(column) in taken:
                raise InputError(
                    f"The rows have a column {column!r}, which {sheet} needs for itself. "
                    "Name the other columns with --state."
                )


def read_pool(
    rows: RowsToJudge, on_row: Callable[[str, Row], None] | None = None, where: Iterable[tuple[str, str]] = ()
) -> PoolRows:
    """The rows that have something to judge.

    Args:
        on_row: Is given each of them with its key, to read the columns that are no part of the state.
        where: Pairs of a column and a value. Only rows that have all of these values are read.
    """
    table = rows.table
    if len(table) > MAX_CASES:
        raise InputError(f"{table.name} has more rows than the limit of {MAX_CASES:,}. Take a random sample.")
    wanted = [(table.column(column), value) for column, value in where]
    pool = PoolRows()
    empty = 0
    for row in table:
        if not all(str(rows.cell(row, column)).strip() == value for column, value in wanted):
            continue
        key = _key_of(row, rows, pool)
        try:
            pool.states[key] = rows.state(row)
        except InvalidRequestError:
            empty += 1
            continue
        if on_row is not None:
            on_row(key, row)
    if not pool.states:
        also = " and fits --where" if wanted else ""
        raise InputError(f"No row of {table.name} has anything to judge{also}.")
    if empty:
        print_note(f"Left out: {counted(empty, 'row')} with nothing to judge.")
    return pool


def _key_of(row: Row, rows: RowsToJudge, pool: PoolRows) -> str:
    cell = rows.cell(row, rows.key_column or "")
    key = "" if cell is None else str(cell).strip()
    if not key:
        raise InputError(f"{rows.table.name}, line {row.line}: the key is missing.")
    if key in pool.states:
        raise InputError(
            f"{rows.table.name}, line {row.line}: the key {quoted(key)} is on an earlier line too."
        )
    return key
