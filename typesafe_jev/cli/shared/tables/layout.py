"""Where a CSV or TSV file's table is: its separator, and which line is its header.

CleverCSV finds the separator. The header is the first line that holds every column that the user named.
Failing that, it is the first line that is not a title, where a title is a line with one cell filled.

The danger is a file with one column, where every line looks like a title and any comma like a separator.
A wrong guess would drop a row and send the rest under the wrong names. So what could be read both ways is
refused, and `--header-line` settles it.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

from .lines import BrokenQuotes, Dialect, Record, records_of

_SEPARATORS = [",", ";", "\t"]
_NO_SEPARATOR = "\x1f"  # The csv module needs one, even for a single column.
_NO_PART_OF_THE_FORM = re.compile(r'[^,;\t"\n]+')
_SAMPLE_CHARACTERS = 32_768
_SAMPLE_LINES = 200


class Layout(NamedTuple):
    dialect: Dialect
    header: Record


class UnclearLayout(Exception):
    """The message says why, without the file's name."""


def sample_of(lines: Iterable[str]) -> list[str]:
    """Enough lines to tell the layout by."""
    sample, size = [], 0
    for line in lines:
        sample.append(line[:_SAMPLE_CHARACTERS])
        size += len(line)
        if len(sample) == _SAMPLE_LINES or size >= _SAMPLE_CHARACTERS:
            break
    return sample


def find_layout(sample: Sequence[str], named: Collection[str], header_line: int | None) -> Layout:
    """The layout of a file that has these lines, from `header_line` on if that is given."""
    dialect = _dialect(sample)
    records: list[Record] = []
    with suppress(BrokenQuotes):  # The sample may end inside a cell. Reading the rows finds a real fault.
        records.extend(records_of(sample, dialect, first_line=header_line or 1))
    if not records:
        raise UnclearLayout("there is no header that names the columns.")
    header = records[0] if header_line else _holding(named, records) or _below_titles(records)
    return Layout(dialect if len(header.cells) > 1 else dialect._replace(separator=_NO_SEPARATOR), header)


def folded(name: str) -> str:
    """Column names match whatever their letter case and spacing."""
    return " ".join(name.split()).casefold()


def _dialect(sample: Sequence[str]) -> Dialect:
    from clevercsv import Detector

    # Spreadsheets know only one way to quote, so CleverCSV is shown nothing that it could take for another.
    text = _NO_PART_OF_THE_FORM.sub("a", "".join(sample))
    found = Detector().detect(text, delimiters=_SEPARATORS)
    return Dialect((found and found.delimiter) or ",")


def _holding(named: Collection[str], records: Sequence[Record]) -> Record | None:
    wanted = set(map(folded, named))
    for position, record in enumerate(records):
        if wanted and wanted <= set(map(folded, record.cells)):
            above = records[:position]
            # Under a row as wide as itself it is data, with a value that happens to be a misspelt name.
            is_widest = all(one.filled + (not one.cells[0]) < record.filled for one in above)
            is_set_apart = len(above) == 1 and above[0].filled == 1 and above[0].line + 1 < record.line
            return record if is_widest or is_set_apart else None
    return None


def _below_titles(records: Sequence[Record]) -> Record:
    records = [one for one in records if not _is_remark(one)] or records
    first, *rest = records
    if not _could_be_title(first):
        return first
    if sum(map(_could_be_title, records)) > len(records) / 2:  # One column.
        if rest and rest[0].line > first.line + 1:
            raise _either(first, rest[0])
        return first
    position, header = next((at, one) for at, one in enumerate(records) if not _could_be_title(one))
    above = records[position - 1]
    # A spreadsheet pads a title with separators, and a person leaves a blank line under it.
    if len(above.cells) == 1 and above.line + 1 == header.line:
        raise _either(first, header)
    return header


def _is_remark(record: Record) -> bool:
    """An export's comment, or the line that tells Excel the separator."""
    return record.filled == 1 and record.cells[0].startswith(("# ", "sep="))


def _could_be_title(record: Record) -> bool:
    is_index_and_one_column = len(record.cells) == 2 and not record.cells[0]  # As pandas writes a header.
    return record.filled == 1 and not is_index_and_one_column


def _either(one: Record, other: Record) -> UnclearLayout:
    return UnclearLayout(
        f"line {one.line} could be a title or the header of a single column. "
        f"Say where the header is, with --header-line {one.line} or --header-line {other.line}."
    )
