"""Reading lines as records, with the csv module."""

import csv
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

from ...support.failures import InputError
from .source import MAX_LINE_CHARACTERS, TableText

ONE_COLUMN = ""
"""The separator of a table that has none."""


class Record(NamedTuple):
    line: int
    """The line on which the record starts, counting from 1. A quoted cell may run over several lines."""
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many of the cells are not empty."""
        return sum(map(bool, self.cells))


class BrokenQuotes(InputError):
    """A quoted cell is malformed, so the rest of the file cannot be read with any certainty."""


def records_of(
    source: TableText, separator: str, *, quoted: bool, first_line: int = 1
) -> Generator[Record, None, None]:
    """The records that are not blank, without the spaces that pad their cells.

    Without `quoted`, a quote is a character like any other, as in many tab-separated files.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    with closing(source.lines(first_line)) as lines:
        reader = csv.reader(
            lines,
            delimiter=separator or "\x1f",  # The csv module needs one, even for a single column.
            quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=True,  # Without this, one stray quote would silently swallow the rows below it.
        )
        line = first_line
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Record(line, [cell.rstrip(" ") for cell in cells])
                line = first_line + reader.line_num
        except csv.Error:
            raise BrokenQuotes(
                f"{source.name}, line {line}: a quoted cell is not closed, or has text after its closing "
                'quote. Inside quotes, write a quote as "". If no cell is quoted, pass --quoting off. '
                f"If the table does not have {described(separator)}, pass --delimiter."
            ) from None


def described(separator: str) -> str:
    """The separator as a message names it."""
    words = {",": "commas", ";": "semicolons", "\t": "tabs", ONE_COLUMN: "one column"}
    return words.get(separator, repr(separator))
