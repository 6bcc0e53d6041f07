"""`Table`: a CSV, TSV or JSON Lines file as rows."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json

from ..stops import InputError
from .header import folded
from .layout import Layout, find_layout
from .records import described
from .source import Source

MAX_COLUMNS = 16_384  # As in a spreadsheet.
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
_STARTS_AS_JSON = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_COLUMNS_SHOWN = 20


class Row(NamedTuple):
    line: int
    cells: dict[str, Any]
    """By column. Text from CSV and TSV, and any JSON value from JSON Lines, where a row may lack a column."""


class RepeatedName(str):
    """The name of a column whose heading an earlier column has too, such as `Labels (2)`."""

    heading: str
    """The heading in the file, which is also the one written to CSV and TSV."""


class Table:
    """A file of rows, which is never held in memory.

    Opening it reads it through. So a fault on its last line is found before anything is paid for, and
    `len` and `columns` are known. Each loop over it reads it again.

    Args:
        path: A file, a pipe, or `-` for standard input.
        named: Columns that the user named. They must exist, and they show which line is the header.
        header_line: The header's line, from 1, for when that cannot be told.
        delimiter: The separator, or "" for a single column, for when that cannot be told.
        quoted: Whether cells may be quoted, for when that cannot be told.
        encoding: The codec for a file that has no BOM, if it is not UTF-8.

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
        self._source = Source(path, encoding)
        self.name = self._source.name
        """For messages."""
        self._layout: Layout | None = None
        self._names: dict[int, str] = {}
        if not self._is_json_lines():
            self._layout = find_layout(
                self._source,
                named,
                is_tsv=path.suffix.lower() == ".tsv",
                header_line=header_line,
                delimiter=delimiter,
                quoted=quoted,
            )
            self._names = _names_by_position(self._layout.header.record.cells)
        elif header_line or delimiter is not None:
            flag = "--header-line" if header_line else "--delimiter"
            raise InputError(f"{self.name} is JSON Lines, which has no header. Leave out {flag}.")
        self.columns = list(self._names.values())
        self.repeated = Counter(name.heading for name in self.columns if isinstance(name, RepeatedName))
        """The headings that several columns have, each with the number of its repeats."""
        if self._layout:  # Before the long read, as a misspelling is the likelier mistake.
            for name in named:
                self.column(name)
        self._length = self._read_through()
        for name in named:
            self.column(name)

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
        alike = [name]
        if name not in self.columns:
            alike = [one for one in self.columns if folded(one) == folded(name)]
        if len(alike) != 1:
            raise self._no_column(name, alike)
        (column,) = alike
        if repeats := self.repeated[column]:
            raise self._source.fault(
                self.header_line or 1,
                f"{repeats + 1} columns are named {column!r}. "
                "Rename all but one, or name other columns to send with --state.",
            )
        return column

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Row]:
        return self._delimited_rows(self._layout) if self._layout else self._json_rows()

    def _no_column(self, name: str, alike: list[str]) -> InputError:
        close = alike or difflib.get_close_matches(name, self.columns, n=1)
        hint = f"Did you mean {' or '.join(map(repr, close))}? " if close else ""
        listed = ", ".join(repr(column[:40]) for column in self.columns[:_COLUMNS_SHOWN])
        more = ", ..." if len(self.columns) > _COLUMNS_SHOWN else ""
        message = f"{self.name} has no column {name!r}. {hint}Its columns are {listed}{more}."
        if self._layout and len(self.columns) == 1:
            message += f" If line {self.header_line} holds several, pass --delimiter."
        return InputError(message)

    def _is_json_lines(self) -> bool:
        with closing(self._source.lines()) as lines:
            first = next(filter(str.strip, lines), "")
        if "\0" in first:
            raise InputError(
                f"{self.name} is binary, or UTF-16 without a BOM. "
                'Save it as "CSV UTF-8", or pass --encoding utf-16-le.'
            )
        has_json_name = self.path.suffix.lower() in (*JSON_LINES_SUFFIXES, ".json")
        return has_json_name or first.strip() in ("[", "{") or bool(_STARTS_AS_JSON.match(first))

    def _read_through(self) -> int:
        columns, length = dict.fromkeys(self.columns), 0
        for row in self:
            length += 1
            if self._layout is None:
                columns.update(dict.fromkeys(row.cells))
            if len(columns) > MAX_COLUMNS:
                raise self._source.fault(row.line, f"a table may have {MAX_COLUMNS:,} columns at most.")
        if not length:
            raise InputError(f"{self.name} has no rows.")
        self.columns = list(columns)
        return length

    def _delimited_rows(self, layout: Layout) -> Iterator[Row]:
        names = self._names
        for line, cells in layout.rows():
            if stray := [at for at, cell in enumerate(cells) if cell and at not in names]:
                raise self._source.fault(
                    line,
                    f"column {stray[0] + 1} has a value but no name on line {layout.line}, when read with "
                    f"{described(layout.separator)}. Name it, quote a cell that holds a separator, "
                    "or pass --header-line or --delimiter.",
                )
            # Some spreadsheets leave out the empty cells at the end of a row.
            yield Row(line, {name: cells[at] if at < len(cells) else "" for at, name in names.items()})

    def _json_rows(self) -> Iterator[Row]:
        for number, line in enumerate(self._source.lines(), 1):
            if line.strip():
                try:
                    cells = from_json(line.rstrip(), allow_inf_nan=False, cache_strings="keys")
                except ValueError as error:
                    cause = str(error).replace("line 1 ", "")
                    if "NaN" in line or "Infinity" in line:  # Python writes these unless told not to.
                        cause += ". NaN and Infinity are not JSON"
                    raise self._source.fault(
                        number, f"JSON Lines has one JSON object a line: {cause}."
                    ) from None
                if not isinstance(cells, dict):
                    raise self._source.fault(
                        number, "JSON Lines has one JSON object a line, and this is no object."
                    )
                yield Row(number, cells)


def _names_by_position(cells: list[str]) -> dict[int, str]:
    """A different name for each column. Only the first may be used without a heading, as an index is."""
    headings = {at: cell.strip() for at, cell in enumerate(cells) if cell.strip() or at == 0}
    taken = set(headings.values())
    names, counts = {}, Counter[str]()
    for at, heading in headings.items():
        counts[heading] += 1
        if counts[heading] == 1:
            names[at] = heading
            continue
        while f"{heading} ({counts[heading]})" in taken:
            counts[heading] += 1
        names[at] = name = RepeatedName(f"{heading} ({counts[heading]})")
        name.heading = heading
    return names
