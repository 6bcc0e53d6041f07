"""Knowing a sheet that `jev label` wrote, and reading its cells back."""

from typing import Any

from ..shared.tables.header import folded
from ..shared.tables.reading import Table
from ..shared.tables.writing import inert_cell

MARK_COLUMN = "jev.chosen"


def mark_column(table: Table) -> str | None:
    return next((column for column in table.columns if folded(column) == MARK_COLUMN), None)


def unguarded(cell: Any) -> Any:
    """The cell without the apostrophe that keeps a spreadsheet from running it."""
    is_guarded = isinstance(cell, str) and cell.startswith("'") and inert_cell(cell[1:]) == cell
    return cell[1:] if is_guarded else cell
