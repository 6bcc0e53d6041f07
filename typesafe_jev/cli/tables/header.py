"""Which of a table's first records is its header.

It is the first record that holds every column that the user named. Failing that, it is the first that is not
a title, where a title is a record with one cell filled.

The danger is a file with one column, where every line looks like a title and any comma like a separator.
A wrong guess would drop a row and send the rest under the wrong names. So a header that could be read both
ways carries its rival, and the table is refused until `--header-line` settles it.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .records import Record


class Header(NamedTuple):
    record: Record
    rival: Record | None = None
    """A record above it, which could be either a title or the true header."""


def find_header(records: Sequence[Record], named: Collection[str]) -> Header:
    header = _below_titles(records)
    if not named:
        return header
    # This comes first because a title may be the name of a column too, as "Feedback" is.
    if len(header.record.cells) > 1 and holds(header.record, named):
        return Header(header.record)
    holding = _first_holding(records, named)
    return Header(holding) if holding else header


def holds(record: Record, named: Collection[str]) -> bool:
    return set(map(folded, named)) <= set(map(folded, record.cells))


def folded(name: str) -> str:
    """Column names match whatever their letter case and spacing.

    An apostrophe at the start is ignored too, since `jev batch` puts one before a heading such as `@type`.
    """
    return " ".join(name.removeprefix("'").split()).casefold()


def _first_holding(records: Sequence[Record], named: Collection[str]) -> Record | None:
    for position, record in enumerate(records):
        if holds(record, named):
            above = records[:position]
            # A record under one that is as wide is data, in which a value happens to match a misspelt name.
            is_widest = all(one.filled + (not one.cells[0]) < record.filled for one in above)
            is_set_apart = len(above) == 1 and above[0].filled == 1 and above[0].line + 1 < record.line
            return record if is_widest or is_set_apart else None
    return None


def _below_titles(records: Sequence[Record]) -> Header:
    records = [one for one in records if not is_remark(one)] or records
    first, *rest = records
    if not _could_be_title(first):
        return Header(first)
    is_one_column = sum(map(_could_be_title, records)) > len(records) / 2
    if is_one_column:
        if rest and rest[0].line > first.line + 1:
            return Header(rest[0], rival=first)
        return Header(first)
    position, header = next((at, one) for at, one in enumerate(records) if not _could_be_title(one))
    above = records[position - 1]
    # A spreadsheet pads a title with separators, and a person leaves a blank line under it.
    if len(above.cells) == 1 and above.line + 1 == header.line:
        return Header(header, rival=first)
    return Header(header)


def is_remark(record: Record) -> bool:
    """An export's comment, or the line that tells Excel the separator."""
    return record.filled == 1 and record.cells[0].startswith(("# ", "sep="))


def _could_be_title(record: Record) -> bool:
    is_index_and_one_column = len(record.cells) == 2 and not record.cells[0]  # As pandas writes a header.
    return record.filled == 1 and not is_index_and_one_column
