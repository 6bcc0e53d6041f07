"""A file as lines, and lines as records, in flat memory."""

import csv
import io
from collections.abc import Generator, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import webencodings

from ....limits import MAX_BODY_BYTES
from ..stops import InputError

# No longer line could be sent.
MAX_LINE_CHARACTERS = MAX_BODY_BYTES


class Record(NamedTuple):
    line: int
    """Where it starts, from 1. A quoted cell may run over several lines."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Dialect(NamedTuple):
    separator: str
    quoted: bool = True
    """False if a quote is a character like any other, as in many tab-separated files."""


class BrokenQuotes(InputError):
    """What follows cannot be read with any certainty."""


def lines_of(path: Path) -> Generator[str, None, None]:
    """The file's lines, each ending in LF. It is UTF-8, unless a BOM says that it is UTF-16."""
    with path.open("rb") as file:
        _, encoding = webencodings.decode(file.read(3), "utf-8")
        file.seek(0)
        with io.TextIOWrapper(file, encoding.codec_info.name) as text:
            try:
                for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), 1):
                    if len(line) == MAX_LINE_CHARACTERS:
                        raise InputError(
                            f"{path}, line {number}: a line must be under {len(line):,} characters."
                        )
                    # Not only the first line: files that were joined have a BOM at each seam.
                    yield line.removeprefix("\ufeff")
            except UnicodeDecodeError:
                raise InputError(
                    f'{path} is not {encoding.name.upper()} text. Save it as "CSV UTF-8", or convert it.'
                ) from None


def records_of(lines: Iterable[str], dialect: Dialect, *, first_line: int = 1) -> Iterator[Record]:
    """The records that are not blank, without the spaces that pad their cells."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    reader = csv.reader(
        lines,
        delimiter=dialect.separator,
        quoting=csv.QUOTE_MINIMAL if dialect.quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=True,  # Or one stray quote would swallow the rows below it.
    )
    line = first_line
    try:
        for cells in reader:
            if any(map(str.strip, cells)):
                yield Record(line, [cell.rstrip(" ") for cell in cells])
            line = first_line + reader.line_num
    except csv.Error:
        raise BrokenQuotes(
            f"line {line}: a quoted cell is not closed, or has text after its closing quote. "
            'Inside quotes, write a quote as "".'
        ) from None
