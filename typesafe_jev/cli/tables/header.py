"""Which of a table's first records is its header.

The header is the first record that has every column that the user named. If the user named none, or no record
has them, it is the first record that is not a title. A title is a record with only one cell filled.

A file with a single column is the hard case. Every line of it looks like a title, and a line with a comma in
it looks like a header:

    Feedback
    Too slow, and it crashes

Taking the second line for the header would drop a row, and send the others under the wrong names. So when
either of two records could be the header, the upper one is kept as the *rival* of the lower. A table whose
header has a rival is refused until `--header-line` settles it.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from .records import Record


class Header(NamedTuple):
    record: Record
    rival: Record | None = None
    """A record above it, which could be either a title or the true header."""


def find_header(records: Sequence[Record], named: Collection[str]) -> Header:
    header = _first_below_titles(records)
    if not named:
        return header
    # This is tried before the search from the top, because a title such as "Feedback" may be the name of a
    # column too. The named columns confirm the header, so it has no rival.
    if len(header.record.cells) > 1 and holds(header.record, named):
        return Header(header.record)
    holding = _first_holding(records, named)
    return Header(holding) if holding else header


def holds(record: Record, named: Collection[str]) -> bool:
    """True if the record has a cell for each of the named columns."""
    return set(map(folded, named)) <= set(map(folded, record.cells))


def folded(name: str) -> str:
    """A column's name in the form in which names are compared, which ignores letter case and spacing.

    An apostrophe at the start is ignored too, since `jev batch` puts one before a heading such as `@type`.
    """
    return " ".join(name.removeprefix("'").split()).casefold()


def _first_holding(records: Sequence[Record], named: Collection[str]) -> Record | None:
    """The first record that has the named columns, provided that the records above it can be titles."""
    for position, record in enumerate(records):
        if not holds(record, named):
            continue
        above = records[:position]
        # If a record above is as wide, that one is the header. This one is then a row, in which a value
        # happens to match a name that the user misspelt.
        is_widest = all(_width_as_header(upper) < record.filled for upper in above)
        # In a table of one column, the title is as wide as the header. A blank line must then set it apart.
        is_set_apart = len(above) == 1 and above[0].filled == 1 and above[0].line + 1 < record.line
        return record if is_widest or is_set_apart else None
    return None


def _width_as_header(record: Record) -> int:
    """An empty first cell counts as a column, because pandas gives its index no heading."""
    return record.filled if record.cells[0] else record.filled + 1


def _first_below_titles(records: Sequence[Record]) -> Header:
    without_remarks = [record for record in records if not is_remark(record)]
    if without_remarks:
        records = without_remarks
    first = records[0]
    if not _could_be_title(first):
        return Header(first)

    is_one_column = sum(map(_could_be_title, records)) > len(records) / 2
    if is_one_column:
        # A blank line under the first record suggests that it is a title, but does not prove it.
        if len(records) > 1 and records[1].line > first.line + 1:
            return Header(records[1], rival=first)
        return Header(first)

    position = 1
    while _could_be_title(records[position]):
        position += 1
    header = records[position]
    above = records[position - 1]
    # A spreadsheet pads a title with separators, and a person leaves a blank line under it. With neither
    # sign, the "title" may be the header of a single column.
    if len(above.cells) == 1 and above.line + 1 == header.line:
        return Header(header, rival=first)
    return Header(header)


def is_remark(record: Record) -> bool:
    """True for a comment that an export wrote, or for the `sep=` line that tells Excel the separator."""
    return record.filled == 1 and record.cells[0].startswith(("# ", "sep="))


def _could_be_title(record: Record) -> bool:
    # pandas writes the header of an index and one column as `,text`.
    is_index_and_one_column = len(record.cells) == 2 and not record.cells[0]
    return record.filled == 1 and not is_index_and_one_column
