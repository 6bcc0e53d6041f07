"""`Table`: a CSV, TSV or JSON Lines file as rows."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from ...support.failures import InputError
from ...support.wording import quoted as in_quotes
from .finding import find_layout
from .header import folded, holds
from .headerless import value_among_headings
from .layout import TableLayout
from .records import described
from .source import TableText

MAX_COLUMNS = 16_384  # As in a spreadsheet.
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_COLUMNS_SHOWN = 20


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    """The cells by column. In JSON Lines a cell may be any JSON value, or missing. Elsewhere it is text."""


class RepeatedName(str):
    """The name that is made up for a column whose heading an earlier column has too, such as `Labels (2)`."""

    heading: str
    """The heading in the file, which is also the one written to CSV and TSV."""


def heading_of(column: str) -> str:
    """The column's heading in the file, which is its name unless the heading is repeated."""
    return column.heading if isinstance(column, RepeatedName) else column


class Table:
    """A file of rows, which is never held in memory.

    Opening a table reads the whole file once. So a fault on its last line is found before anything is paid
    for, and `len` and `columns` are known. Each loop over the table reads the file again.

    Args:
        path: A file, a pipe, or `-` for standard input.
        named: Columns that the user named. They must exist, and they show which line is the header.
        header_line: The header's line, counting from 1. By default it is detected.
        delimiter: The separator, or "" for a single column. By default it is detected.
        quoted: Whether cells may be quoted. By default that is detected.
        encoding: The encoding of a file that has no byte order mark. The default is UTF-8.

    Raises:
        InputError: The file cannot be read with certainty. The message has the line and the cause.
    """

    def __init__(
        self,
        path: Path,
        named: Collection[str] = (),
        header_line: int | None = None,
        *,
        delimiter: str | None = None,
        quoted: bool | None = None,
        encoding: str | None = None,
    ) -> None:
        self.path = path
        self._source = TableText(path, encoding)
        self.name = self._source.name
        """What messages call the table."""
        self._layout: TableLayout | None = None
        """It stays None for JSON Lines."""
        self._names: dict[int, str] = {}
        """Each column's name, by its position in a record."""
        first_line = self._first_line()
        self._is_blank = not first_line
        if not self._is_json_lines(first_line):
            self._layout = find_layout(
                self._source,
                named,
                is_tsv=path.suffix.lower() == ".tsv",
                header_line=header_line,
                delimiter=delimiter,
                quoted=quoted,
            )
            if not header_line:
                self._require_header(self._layout, named)
            self._names = _names_by_position(self._layout.header.record.cells)
        elif not self._is_blank and (header_line or delimiter is not None):
            flag = "--header-line" if header_line else "--delimiter"
            raise InputError(f"{self.name} is JSON Lines, which has no header. Leave out {flag}.")
        self.columns = list(self._names.values())
        self._repeats: dict[str, list[str]] = {}
        for column in self.columns:
            if isinstance(column, RepeatedName):
                self._repeats.setdefault(column.heading, []).append(column)
        # A header gives the columns at once, so a misspelt name is reported before the whole file is read.
        # The columns of JSON Lines are known only afterwards.
        if self._layout:
            self._require_columns(named)
        self._length = self._read_through()
        self._require_columns(named)

    @property
    def format(self) -> str:
        """`csv`, `tsv` or `jsonl`."""
        if self._layout is None:
            return "jsonl"
        is_piped_with_tabs = self._source.is_pipe and self._layout.separator == "\t"
        return "tsv" if is_piped_with_tabs or self.path.suffix.lower() == ".tsv" else "csv"

    @property
    def separator(self) -> str | None:
        """None for JSON Lines."""
        return self._layout.separator if self._layout else None

    @property
    def header_line(self) -> int | None:
        return self._layout.line if self._layout else None

    def column(self, name: str) -> str:
        """The one column that the user means by `name`, as the file spells it."""
        column, *repeats = self.columns_called(name)
        if repeats:
            raise self._source.fault(
                self.header_line or 1,
                f"{len(repeats) + 1} columns are named {column!r}, and just one is needed here. "
                "Rename the others.",
            )
        return column

    def find_column(self, folded_name: str) -> str | None:
        """The first column with this lower-case name, as the file spells it, or None if there is none."""
        for column in self.columns:
            if folded(column) == folded_name:
                return column
        return None

    def columns_called(self, name: str) -> list[str]:
        """The column that the user means by `name`, and any later ones with the same heading."""
        # A table with no lines has no columns, but is not at fault. So any name is accepted for it.
        if name in self.columns or self._is_blank:
            alike = [name]
        else:
            alike = [column for column in self.columns if folded(column) == folded(name)]
        if len(alike) != 1:
            raise self._no_column(name, alike)
        return [alike[0], *self._repeats.get(alike[0], [])]

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return self._delimited_rows(self._layout) if self._layout else self._json_rows()

    def _require_columns(self, named: Collection[str]) -> None:
        for name in named:
            self.columns_called(name)  # This raises an error if there is no such column.

    def _no_column(self, name: str, alike: list[str]) -> InputError:
        close = alike or difflib.get_close_matches(name, self.columns, n=1)
        hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
        listed = ", ".join(repr(column[:40]) for column in self.columns[:_COLUMNS_SHOWN])
        more = ", ..." if len(self.columns) > _COLUMNS_SHOWN else ""
        message = f"{self.name} has no column {name!r}. {hint}Its columns are {listed}{more}."
        if self._layout and len(self.columns) == 1:
            message += f" If line {self.header_line} holds several, pass --delimiter."
        return InputError(message)

    def _require_header(self, layout: TableLayout, named: Collection[str]) -> None:
        if named and holds(layout.header.record, named):
            return
        value = value_among_headings(layout.header.record, layout.opening_rows)
        if value is not None:
            raise self._source.fault(
                layout.line,
                f"the table has no header, since {in_quotes(value)} is a value and not a column's name. "
                f"Add a line that names the columns. If this line does, pass --header-line {layout.line}.",
            )

    def _first_line(self) -> str:
        """The first line that is not blank, or "" if there is none."""
        with closing(self._source.lines()) as lines:
            return next(filter(str.strip, lines), "")

    def _is_json_lines(self, first: str) -> bool:
        if "\0" in first:
            raise InputError(
                f"{self.name} is binary, or UTF-16 without a BOM. "
                'Save it as "CSV UTF-8", or pass --encoding utf-16-le.'
            )
        if self._is_blank and self._source.is_pipe:  # This is what `jq` writes when it selects no rows.
            return True
        has_json_name = self.path.suffix.lower() in (*JSON_LINES_SUFFIXES, ".json")
        return has_json_name or first.strip() in ("[", "{") or bool(_STARTS_AS_JSON.match(first))

    def _read_through(self) -> int:
        """Check every row, collect the columns of JSON Lines, and return the number of rows."""
        columns = dict.fromkeys(self.columns)
        length = 0
        for row in self:
            length += 1
            if self._layout is None:
                columns.update(dict.fromkeys(row.cells))
            if len(columns) > MAX_COLUMNS:
                raise self._source.fault(row.line, f"a table may have {MAX_COLUMNS:,} columns at most.")
        self.columns = list(columns)
        return length

    def _delimited_rows(self, layout: TableLayout) -> Iterator[Row]:
        names = self._names
        width = max(names) + 1
        for line, cells in layout.rows():
            unnamed = [index for index, cell in enumerate(cells) if cell and index not in names]
            if unnamed:
                raise self._source.fault(
                    line,
                    f"column {unnamed[0] + 1} has a value but no name on line {layout.line}, when read with "
                    f"{described(layout.separator)}. Name it, quote a cell that holds a separator, "
                    "or pass --header-line or --delimiter.",
                )
            # Some spreadsheets leave out the empty cells at the end of a row.
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            yield Row(line, {name: cells[index] for index, name in names.items()})

    def _json_rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._source.lines(), 1):
            if not line.strip():
                continue
            try:
                cells = from_json(line.rstrip(), allow_inf_nan=False, cache_strings="keys")
            except ValueError as error:
                cause = str(error).replace("line 1 ", "")  # The parser saw only this one line.
                if "NaN" in line or "Infinity" in line:  # Python writes these unless told not to.
                    cause += ". NaN and Infinity are not JSON"
                raise self._source.fault(number, f"JSON Lines has one JSON object a line: {cause}.") from None
            if not isinstance(cells, dict):
                raise self._source.fault(
                    number, "JSON Lines has one JSON object a line, and this is no object."
                )
            yield Row(number, cells)


def _names_by_position(header_cells: list[str]) -> dict[int, str]:
    """Give each column a name that no other has.

    A column with no heading is left out, unless it is the first. That is where pandas writes its index.
    """
    headings = {}
    for position, cell in enumerate(header_cells):
        if cell.strip() or position == 0:
            headings[position] = cell.strip()

    taken = set(headings.values())
    counts = Counter[str]()
    names = {}
    for position, heading in headings.items():
        counts[heading] += 1
        if counts[heading] == 1:
            names[position] = heading
            continue
        while f"{heading} ({counts[heading]})" in taken:
            counts[heading] += 1
        name = RepeatedName(f"{heading} ({counts[heading]})")
        name.heading = heading
        names[position] = name
    return names
