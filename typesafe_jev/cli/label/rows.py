"""The *pool* of `jev label` and `jev audit`: the table's rows, from which those to label are chosen.

Each row has a key, which is its cell in the column that `--key` names, and a state, which is what is sent.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from itertools import chain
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

# The seed of the shuffle that orders the rows for labelling. No flag changes it, because someone who tried
# several seeds and kept the best result would no longer have the stated confidence.
SEED = 0


@dataclass
class PoolRows:
    states: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each row's state, by its key. Rows with nothing to judge are left out."""
    answers: dict[str, Judged] = field(default_factory=dict)
    """Each row's answer, reading or error, by its key."""
    models: dict[str, None] = field(default_factory=dict)
    """The models that answered. The dictionary serves as a set that keeps their order."""
    mock: bool = False
    weights: dict[str, int] = field(default_factory=dict)
    """How many rows of the table each row stands for, by its key. `drop_copies` fills this in."""

    @property
    def fields(self) -> tuple[str, ...]:
        """The fields of the states, in order."""
        return tuple(dict.fromkeys(chain.from_iterable(self.states.values())))

    @property
    def optional_fields(self) -> tuple[str, ...]:
        """The fields that some state lacks, as a line of JSON Lines may."""
        optional = []
        for name in self.fields:
            if any(name not in state for state in self.states.values()):
                optional.append(name)
        return tuple(optional)

    def drop_copies(self, copies: Iterable[list[str]]) -> None:
        """Keep only one of the rows that have the same text, since its copies are no further evidence.

        Args:
            copies: For each different text, the keys of the rows that have it.
        """
        before = len(self.states)
        for keys in copies:
            with_reading = [key for key in keys if self.answers.get(key) is not None]
            # The choice must depend neither on the table's order nor on the reading's value.
            kept = min(with_reading or keys, key=lambda key: place_in_shuffle(key, SEED))
            self.weights[kept] = len(keys)
        self.states = {key: state for key, state in self.states.items() if key in self.weights}
        self.answers = {key: answer for key, answer in self.answers.items() if key in self.weights}
        dropped = before - len(self.states)
        if dropped:
            print_note(
                f"Left out: {counted(dropped, 'row')} with the same text as another. Copies count once."
            )

    def require_free_columns(self, names: Collection[str], sheet: Path) -> None:
        """Refuse a field that has the name of a column which the sheet needs for its labels or its marks."""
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
    """Read the rows that have something to judge.

    Args:
        rows: The table, and which of its columns are sent.
        on_row: Is called with each row's key and the row, so that the caller can read other columns.
        where: Pairs of a column and a value. Only rows that have all of these values are read.
    """
    table = rows.table
    if len(table) > MAX_CASES:
        raise InputError(f"{table.name} has more rows than the limit of {MAX_CASES:,}. Take a random sample.")
    conditions = [(table.column(column), value) for column, value in where]
    pool = PoolRows()
    empty_rows = 0
    for row in table:
        if not all(str(rows.cell(row, column)).strip() == value for column, value in conditions):
            continue
        key = _key_of(row, rows, pool)
        try:
            pool.states[key] = rows.state(row)
        except InvalidRequestError:
            empty_rows += 1
            continue
        if on_row is not None:
            on_row(key, row)
    if not pool.states:
        also = " and fits --where" if conditions else ""
        raise InputError(f"No row of {table.name} has anything to judge{also}.")
    if empty_rows:
        print_note(f"Left out: {counted(empty_rows, 'row')} with nothing to judge.")
    return pool


def cell_text(cell: object) -> str:
    """A cell as text, without the spaces around it. A cell of JSON Lines may be a number, or missing."""
    return "" if cell is None else str(cell).strip()


def _key_of(row: Row, rows: RowsToJudge, pool: PoolRows) -> str:
    key = cell_text(rows.cell(row, rows.key_column or ""))
    if not key:
        raise InputError(f"{rows.table.name}, line {row.line}: the key is missing.")
    if key in pool.states:
        raise InputError(
            f"{rows.table.name}, line {row.line}: the key {quoted(key)} is on an earlier line too."
        )
    return key
