"""`TableLayout`: one way to read a CSV or TSV file. `finding` says which way is the right one."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from .header import Header
from .records import BrokenQuotes, Record, records_of
from .source import TableText


@dataclass(frozen=True)
class TableLayout:
    """One way to read a file."""

    source: TableText
    separator: str
    quoted: bool
    header: Header
    opening: list[Record]
    """The first records of the file, including any titles and the header."""

    @property
    def line(self) -> int:
        """The header's line number."""
        return self.header.record.line

    @property
    def width(self) -> int:
        return len(self.header.record.cells)

    def record_on(self, line: int) -> Record | None:
        """The record of the opening that starts on this line, if there is one."""
        return next((record for record in self.opening if record.line == line), None)

    @property
    def opening_rows(self) -> list[Record]:
        return [record for record in self.opening if record.line > self.line]

    def rows(self) -> Iterator[Record]:
        """Read the file again, and yield every record below the header."""
        records = records_of(self.source, self.separator, quoted=self.quoted, first_line=self.line)
        return islice(records, 1, None)

    @cached_property
    def is_rectangular(self) -> bool:
        """True if every row in the file has as many cells as the header."""
        try:
            return all(len(row.cells) == self.width for row in self.rows())
        except BrokenQuotes:
            return False

    @cached_property
    def header_is_prose(self) -> bool:
        """True if a space follows every separator in the header, as in `Tickets, March`.

        People write like that, and programs do not. So the separator may be only punctuation.
        """
        if self.separator == "\t":
            return False
        # Splitting at the quotes gives pieces that are outside and inside them in turn. A letter stands in
        # for each quoted piece, so that its separators are not counted.
        pieces = self.source.line(self.line).split('"')
        outside_quotes = "x".join(pieces[::2])
        after_separators = outside_quotes.split(self.separator)[1:]
        return all(text.startswith(" ") for text in after_separators)
