"""Finding a file's layout: its separator, its header, and whether its cells are quoted.

The start of the file is read with each separator in turn: a comma, a semicolon and a tab. Each separator that
finds a header of several columns gives one `TableLayout`. A layout that lacks a column which the user named
is dropped.

Most files are then left with one layout. If there are more, `rivals` chooses among them. If there are none,
the file has a single column.

The caller reads the whole file with the chosen layout, and refuses a row that does not fit the header.
"""

import re
from collections.abc import Callable, Collection
from contextlib import closing, suppress
from dataclasses import replace

from ...support.failures import InputError
from .header import Header, find_header, holds
from .headerless import stands_out_as_header
from .layout import TableLayout
from .records import ONE_COLUMN, BrokenQuotes, Record, described, records_of
from .rivals import best_layouts
from .source import TableText

_SEPARATORS = (",", ";", "\t")
# A first line such as `sep=;` tells Excel which separator the file has.
_SEPARATOR_LINE = re.compile(r'"?sep=([^" \n])')
# This finds a line inside a quoted cell that could be a row of a tab-separated file. A line that starts with
# a tab does not count, because it is far likelier to be part of a pasted stack trace.
_HOLDS_A_ROW = re.compile(r"\n[^\t\n]")
# The header is looked for in the *opening* of the file, which ends at whichever of these limits comes first.
_OPENING_RECORDS = 200
_OPENING_CHARACTERS = 1_000_000


def find_layout(
    source: TableText,
    named: Collection[str],
    *,
    is_tsv: bool,
    header_line: int | None,
    delimiter: str | None,
    quoted: bool | None,
) -> TableLayout:
    """Find the one layout that fits both the file and what the user said about it.

    Args:
        source: The file's text.
        named: The columns that the user named, which the header must have.
        is_tsv: True if the file's name ends in `.tsv`.
        header_line: The header's line, or None to detect it.
        delimiter: The separator, or None to detect it.
        quoted: Whether cells may be quoted, or None to detect it.

    Raises:
        InputError: The file has no header, or more than one layout fits.
    """
    may_quote = quoted is not False

    def read_with(separator: str) -> TableLayout | None:
        opening = _opening(source, separator, may_quote, header_line or 1)
        if not opening:
            return None
        if header_line:
            return TableLayout(source, separator, may_quote, Header(opening[0]), opening)
        layout = TableLayout(source, separator, may_quote, find_header(opening, named), opening)
        return _skip_title_with_separator(layout, named)

    layout = _choose(source, read_with, named, is_tsv) if delimiter is None else read_with(delimiter)
    if layout is None:
        # A broken quote may be what hid the header. If so, reading one record raises a more useful error.
        records = records_of(source, delimiter or ",", quoted=may_quote, first_line=header_line or 1)
        next(records, None)
        raise InputError(f"{source.name}: there is no header that names the columns.")
    rival = layout.header.rival
    if rival:
        raise InputError(
            f"{source.name}: line {rival.line} could be a title or the header. "
            f"Say where the header is, with --header-line {rival.line} or --header-line {layout.line}."
        )
    if layout.width == 1:
        return replace(layout, separator=ONE_COLUMN)
    if quoted is None and layout.separator == "\t":
        return replace(layout, quoted=_tabbed_file_is_quoted(layout))
    return layout


def _opening(source: TableText, separator: str, quoted: bool, first_line: int) -> list[Record]:
    opening = []
    size = 0
    records = records_of(source, separator, quoted=quoted, first_line=first_line)
    # Quotes often look broken when the separator is wrong. If this separator is chosen all the same, the
    # error is raised again when the rows are read.
    with closing(records), suppress(BrokenQuotes):
        for record in records:
            opening.append(record)
            size += sum(map(len, record.cells)) + len(record.cells)
            if len(opening) == _OPENING_RECORDS or size > _OPENING_CHARACTERS:
                break
    return opening


def _skip_title_with_separator(layout: TableLayout, named: Collection[str]) -> TableLayout:
    """Move the header down by one record, if what was taken for it is a title with a separator in it.

    In a file of commas, the title `Tickets, March` looks like a header of two columns. The sign of a title is
    that it is written as prose, with a space after the comma, while the record below it is not.
    """
    title = layout.header.record
    rows = layout.opening_rows
    if not rows or layout.width == 1:
        return layout
    below = rows[0]
    if len(below.cells) == 1 or (named and holds(title, named)):
        return layout

    # Unless the named columns confirm the lower header, the title is its rival, and the user will be asked.
    if named and holds(below, named):
        lower = replace(layout, header=Header(below))
    else:
        lower = replace(layout, header=Header(below, rival=title))
    is_set_apart = below.line > title.line + 1 or title.cells[0].startswith("# ")
    # A title such as `Tickets, March;;;` was padded by a spreadsheet, so the table has that other separator.
    is_padded = title.cells[-1].endswith(_SEPARATORS)
    stands_out = not is_padded and stands_out_as_header(below, lower.opening_rows)
    if (is_set_apart or stands_out) and layout.header_is_prose and not lower.header_is_prose:
        return lower
    return layout


def _choose(
    source: TableText, read_with: Callable[[str], TableLayout | None], named: Collection[str], is_tsv: bool
) -> TableLayout | None:
    """Choose the separator. `read_with` gives the layout for a separator, or None if it finds no record."""
    declared = _declared_separator(source, is_tsv)
    layouts = []
    for separator in dict.fromkeys([*_SEPARATORS, declared or ","]):
        layout = read_with(separator)
        if layout and layout.width > 1:
            layouts.append(layout)
    one_column = read_with(ONE_COLUMN)

    if named:
        holding = [layout for layout in layouts if holds(layout.header.record, named)]
        if not holding and one_column and holds(one_column.header.record, named):
            return one_column
        # If no layout has the columns, one is chosen all the same, so that the error can list its columns.
        layouts = holding or layouts
    if not layouts:
        # A bar on every line may be a separator. It is too unusual a one to assume, so the user is asked.
        if one_column and all("|" in record.cells[0] for record in one_column.opening):
            raise _ask_for_delimiter(one_column, ["|", ONE_COLUMN])
        return one_column

    best = best_layouts(layouts, declared)
    chosen = best[0]
    if len(best) > 1:
        raise _ask_for_delimiter(chosen, [layout.separator for layout in best])
    if one_column and not named and chosen.separator != declared:
        return _or_one_column(chosen, one_column, declared)
    return chosen


def _declared_separator(source: TableText, is_tsv: bool) -> str | None:
    """The separator that the file declares, by a `sep=` line or by the extension `.tsv`."""
    if separator_line := _SEPARATOR_LINE.match(source.line(1)):
        return separator_line[1]
    return "\t" if is_tsv else None


def _or_one_column(layout: TableLayout, one_column: TableLayout, declared: str | None) -> TableLayout:
    """Choose between a layout of several columns and reading the file as a single column.

    What looks like a header of two columns may be one heading, such as "What went wrong, and when?". The
    evidence for that is a header that reads as prose, and rows that the separator does not split.
    """
    rows = layout.opening_rows
    unsplit_rows = sum(len(row.cells) == 1 for row in rows)
    if not layout.header_is_prose:
        # The file declares a separator that splits nothing, and this other one splits only the header.
        if declared and unsplit_rows == len(rows):
            return one_column
        return layout

    most_rows_are_unsplit = unsplit_rows > len(rows) / 2
    # Read as a single column, the file has its header lower down, so this "header" is a remark above it.
    splits_a_remark = layout.line < one_column.line
    if most_rows_are_unsplit and (declared or splits_a_remark or layout.separator != ","):
        return one_column
    # People do type a space after each comma of a real header, and leave out a row's last cells.
    if most_rows_are_unsplit or declared == "\t":
        raise _ask_for_delimiter(layout, [layout.separator, ONE_COLUMN])
    return layout


def _tabbed_file_is_quoted(layout: TableLayout) -> bool:
    """Tell whether the quotes in a tab-separated file enclose cells, or are ordinary text.

    Spreadsheets quote cells, but many programs write tab-separated files and never do. In such a file, a cell
    that starts with a quote would be misread as running on to the next quote, perhaps many rows below.
    """
    # Without quoting, every line is a whole row. So a line of another width shows that the file has quoting.
    for line in filter(str.strip, layout.source.lines(layout.line)):
        if line.count("\t") != layout.width - 1:
            return True

    # Every line could be a row. Read the file with quoting, and see whether that joins any of the lines.
    first_joined_line = None
    try:
        for row in layout.rows():
            if first_joined_line is None and any(_HOLDS_A_ROW.search(cell) for cell in row.cells):
                first_joined_line = row.line
    except BrokenQuotes:
        return False
    header_is_quoted = layout.source.line(layout.line).startswith('"')
    if first_joined_line and not header_is_quoted:
        raise layout.source.fault(
            first_joined_line,
            "a quote here is closed on a later line, yet each line between could be a row. "
            "Pass --quoting off to read each line as a row, or --quoting on to read them as one cell.",
        )
    return True


def _ask_for_delimiter(layout: TableLayout, separators: list[str]) -> InputError:
    """The error for a file that fits each of these separators."""
    spelt = {"\t": "tab", ONE_COLUMN: "none"}
    flags = [f"--delimiter {spelt.get(separator, repr(separator))}" for separator in separators]
    return layout.source.fault(
        layout.line,
        f"the table could be read with {' or with '.join(map(described, separators))}. "
        f"Say which, with {' or '.join(flags)}.",
    )
