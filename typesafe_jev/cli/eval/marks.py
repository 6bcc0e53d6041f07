"""Recognising a sheet that `jev label` wrote."""

from ..shared.tables.header import folded
from ..shared.tables.reading import Table

MARK_COLUMN = "jev.chosen"


def mark_column(table: Table) -> str | None:
    return next((column for column in table.columns if folded(column) == MARK_COLUMN), None)
