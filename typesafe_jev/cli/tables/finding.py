"""Finding a file's layout: its separator, its header, and whether its cells are quoted.

Each separator that cuts a header into columns gives one `TableLayout`. Those that lack a column which the
user named are dropped. Most files then have just one, and `rivals` chooses if there are more. A file in which
no separator finds a header has a single column. The caller then reads the whole file to the header's shape.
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
_SEPARATOR_LINE = re.compile(r'"?sep=([^" \n])')
# In a cell, a line that starts with a tab is far likelier to be a pasted stack trace than a row.
_HOLDS_A_ROW = re.compile(r"\n[^\t\n]")
# The header is looked for in so many records, or in fewer if they are long.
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
    """The one layout that fits what the user said. Each argument that is None is left to the file."""
    may_quote = quoted is not False

    def read_with(separator: str) -> TableLayout | None:
        opening = _opening(source, separator, may_quote, header_line or 1)
        if not opening:
            return None
        if header_line:
            return TableLayout(source, separator, may_quote, Header(opening[0]), opening)
        layout = TableLayout(source, separator, may_quote, find_header(opening, named), opening)
        return _below_cut_title(layout, named)

    layout = _choose(source, read_with, named, is_tsv) if delimiter is None else read_with(delimiter)
    if layout is None:
        # If broken quotes hid the header, this raises with their line.
        next(
            records_of(source, delimiter or ",", quoted=may_quote, first_line=header_line or 1),
            None,
        )
        raise InputError(f"{source.name}: there is no header that names the columns.")
    if rival := layout.header.rival:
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
    with closing(records), suppress(BrokenQuotes):  # If this is the right separator, the rows will raise it.
        for record in records:
            opening.append(record)
            size += sum(map(len, record.cells)) + len(record.cells)
            if len(opening) == _OPENING_RECORDS or size > _OPENING_CHARACTERS:
                break
    return opening


def _below_cut_title(layout: TableLayout, named: Collection[str]) -> TableLayout:
    """A title such as "Tickets, March" looks like a header where the table's own separator cuts it."""
    title = layout.header.record
    below = next(iter(layout.opening_rows), None)
    if below is None or layout.width == 1 or len(below.cells) == 1 or (named and holds(title, named)):
        return layout
    if named and holds(below, named):
        lower = replace(layout, header=Header(below))
    else:
        lower = replace(layout, header=Header(below, rival=title))
    is_set_apart = below.line > title.line + 1 or title.cells[0].startswith("# ")
    # A title that is padded with another separator belongs to that separator's table.
    is_padded = title.cells[-1].endswith(_SEPARATORS)
    stands_out = not is_padded and stands_out_as_header(below, lower.opening_rows)
    if (is_set_apart or stands_out) and layout.header_is_prose and not lower.header_is_prose:
        return lower
    return layout


def _choose(
    source: TableText, read_with: Callable[[str], TableLayout | None], named: Collection[str], is_tsv: bool
) -> TableLayout | None:
    declared = _declared_separator(source, is_tsv)
    layouts = []
    for separator in dict.fromkeys([*_SEPARATORS, declared or ","]):
        layout = read_with(separator)
        if layout and layout.width > 1:
            layouts.append(layout)
    single = read_with(ONE_COLUMN)

    if named:
        holding = [layout for layout in layouts if holds(layout.header.record, named)]
        if not holding and single and holds(single.header.record, named):
            return single
        layouts = holding or layouts
    if not layouts:
        if single and all("|" in record.cells[0] for record in single.opening):
            raise _either(single, ["|", ONE_COLUMN])
        return single

    best = best_layouts(layouts, declared)
    chosen = best[0]
    if len(best) > 1:
        raise _either(chosen, [layout.separator for layout in best])
    if single and not named and chosen.separator != declared:
        return _or_one_column(chosen, single, declared)
    return chosen


def _declared_separator(source: TableText, is_tsv: bool) -> str | None:
    if separator_line := _SEPARATOR_LINE.match(source.line(1)):
        return separator_line[1]
    return "\t" if is_tsv else None


def _or_one_column(layout: TableLayout, single: TableLayout, declared: str | None) -> TableLayout:
    """What looks like a header of several names may be one, such as "What went wrong, and when?"."""
    rows = layout.opening_rows
    whole_rows = sum(len(row.cells) == 1 for row in rows)
    if not layout.header_is_prose:
        return single if declared and whole_rows == len(rows) else layout
    most_rows_are_whole = whole_rows > len(rows) / 2
    cuts_a_remark = layout.line < single.line
    if most_rows_are_whole and (declared or cuts_a_remark or layout.separator != ","):
        return single
    if most_rows_are_whole or declared == "\t":
        raise _either(layout, [layout.separator, ONE_COLUMN])
    return layout


def _tabbed_file_is_quoted(layout: TableLayout) -> bool:
    """False for a file from a program that never quotes, where every line is a whole row."""
    for line in filter(str.strip, layout.source.lines(layout.line)):
        if line.count("\t") != layout.width - 1:
            return True
    fused_line = None
    try:
        for row in layout.rows():
            if fused_line is None and any(_HOLDS_A_ROW.search(cell) for cell in row.cells):
                fused_line = row.line
    except BrokenQuotes:
        return False
    if fused_line and not layout.source.line(layout.line).startswith('"'):
        raise layout.source.fault(
            fused_line,
            "a quote here is closed on a later line, yet each line between could be a row. "
            "Pass --quoting off to read each line as a row, or --quoting on to read them as one cell.",
        )
    return True


def _either(layout: TableLayout, separators: list[str]) -> InputError:
    spelt = {"\t": "tab", ONE_COLUMN: "none"}
    flags = [f"--delimiter {spelt.get(separator, repr(separator))}" for separator in separators]
    return layout.source.fault(
        layout.line,
        f"the table could be read with {' or with '.join(map(described, separators))}. "
        f"Say which, with {' or '.join(flags)}.",
    )
