"""`Table`: a CSV, TSV or JSON Lines file as rows."""

import difflib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from ..stops import InputError
from .layout import Layout, UnclearLayout, find_layout, folded, sample_of
from .lines import BrokenQuotes, Dialect, lines_of, records_of

MAX_COLUMNS = 16_384  # As in a spreadsheet.
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
_COLUMNS_SHOWN = 20


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    """By column. Text from CSV and TSV, and any JSON value from JSON Lines, where a row may lack a column."""


class Table:
    """A file of rows, which is never held in memory.

    Opening it reads it through once. So a fault on its last line is found before anything is paid for, and
    `len` and `columns` are known. Each loop over it reads it again.

    Args:
        named: Columns that the user named. They must exist, and they show which line is the header.
        header_line: The header's line, from 1, for when that cannot be told.

    Raises:
        InputError: The file cannot be read with certainty. The message has the line and the cause.
    """

    def __init__(self, path: Path, named: Collection[str] = (), header_line: int | None = None) -> None:
        self.path = path
        _require_text_file(path)
        self._layout = self._find_layout(named, header_line)
        self._names = self._header_names(self._layout) if self._layout else {}
        self.columns = list(self._names.values())
        if self._layout:  # Before the long read, as a misspelling is the likelier mistake.
            for name in named:
                self.column(name)
        try:
            self._length = self._read_through()
        except BrokenQuotes:
            if not (self._layout and self._is_plainly_tabbed(self._layout)):
                raise
            self._layout = self._layout._replace(dialect=Dialect("\t", quoted=False))
            self._length = self._read_through()
        for name in named:
            self.column(name)

    @property
    def format(self) -> str:
        """`csv`, `tsv` or `jsonl`."""
        if self._layout is None:
            return "jsonl"
        return "tsv" if self.path.suffix.lower() == ".tsv" else "csv"

    @property
    def header_line(self) -> int | None:
        return self._layout.header.line if self._layout else None

    def column(self, name: str) -> str:
        """The column that the user means by `name`, as the file spells it."""
        if name in self.columns:
            return name
        alike = [column for column in self.columns if folded(column) == folded(name)]
        if len(alike) == 1:
            return alike[0]
        close = alike or difflib.get_close_matches(name, self.columns, n=1)
        hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
        listed = ", ".join(repr(column[:40]) for column in self.columns[:_COLUMNS_SHOWN])
        more = ", ..." if len(self.columns) > _COLUMNS_SHOWN else ""
        raise InputError(f"{self.path} has no column {name!r}. {hint}Its columns are {listed}{more}.")

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return self._delimited_rows(self._layout) if self._layout else self._json_rows()

    def _find_layout(self, named: Collection[str], header_line: int | None) -> Layout | None:
        """None for JSON Lines."""
        with closing(lines_of(self.path)) as lines:
            sample = sample_of(islice(lines, (header_line or 1) - 1, None))
        start = "".join(sample).lstrip()
        if "\0" in start.partition("\n")[0]:
            raise InputError(f'{self.path} is binary, or UTF-16 without a BOM. Save it as "CSV UTF-8".')
        if self.path.suffix.lower() in (*JSON_LINES_SUFFIXES, ".json") or start.startswith('{"'):
            if header_line:
                raise InputError(f"{self.path} is JSON Lines, which has no header. Leave out --header-line.")
            return None
        try:
            return find_layout(sample, named, header_line)
        except UnclearLayout as error:
            raise InputError(f"{self.path}: {error}") from None

    def _header_names(self, layout: Layout) -> dict[int, str]:
        """By position. Only the first column may be used without a name, as an index is."""
        names = {at: name.strip() for at, name in enumerate(layout.header.cells) if name.strip() or at == 0}
        name, count = Counter(names.values()).most_common(1)[0]
        if count > 1:
            raise self._fault(layout.header.line, f"{count} columns are named {name!r}. Rename all but one.")
        return names

    def _is_plainly_tabbed(self, layout: Layout) -> bool:
        """True if every line is a whole row, as in the TSV of a program that never quotes."""
        lines = islice(lines_of(self.path), layout.header.line - 1, None)
        tabs = len(layout.header.cells) - 1
        return layout.dialect.separator == "\t" and all(
            line.count("\t") == tabs for line in lines if line.strip()
        )

    def _read_through(self) -> int:
        columns, length = dict.fromkeys(self.columns), 0
        for row in self:
            length += 1
            columns.update(dict.fromkeys(row.cells))
            if len(columns) > MAX_COLUMNS:
                raise self._fault(row.line, f"a table may have {MAX_COLUMNS:,} columns at most.")
        if not length:
            raise InputError(f"{self.path} has no rows.")
        self.columns = list(columns)
        return length

    def _delimited_rows(self, layout: Layout) -> Iterator[Row]:
        names, header = self._names, layout.header
        lines = islice(lines_of(self.path), header.line - 1, None)
        try:
            for line, cells in islice(records_of(lines, layout.dialect, first_line=header.line), 1, None):
                if stray := [at for at, cell in enumerate(cells) if cell and at not in names]:
                    raise self._fault(
                        line,
                        f"column {stray[0] + 1} has a value but no name on line {header.line}. Name it, "
                        "quote a cell that holds a separator, or give the header's line with --header-line.",
                    )
                # Some spreadsheets leave out the empty cells at the end of a row.
                yield Row(line, {name: cells[at] if at < len(cells) else "" for at, name in names.items()})
        except BrokenQuotes as error:
            raise BrokenQuotes(f"{self.path}, {error}") from None

    def _json_rows(self) -> Iterator[Row]:
        for number, line in enumerate(lines_of(self.path), 1):
            if line.strip():
                try:
                    cells = from_json(line.rstrip(), allow_inf_nan=False, cache_strings="keys")
                except ValueError as error:
                    cause = str(error).replace("line 1 ", "")
                    if "NaN" in line or "Infinity" in line:  # Python writes these unless told not to.
                        cause += ". NaN and Infinity are not JSON"
                    raise self._fault(number, f"JSON Lines has one JSON object a line: {cause}.") from None
                if not isinstance(cells, dict):
                    raise self._fault(number, "JSON Lines has one JSON object a line, and this is no object.")
                yield Row(number, cells)

    def _fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")


def _require_text_file(path: Path) -> None:
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise InputError(f'{path} is a workbook. Save the sheet as "CSV UTF-8".')
    if str(path) != "-" and not path.exists():
        raise InputError(f"There is no file {path}.")
    if not path.is_file():
        raise InputError(f"{path} is not a plain file. A table is read twice, so save it to one first.")
