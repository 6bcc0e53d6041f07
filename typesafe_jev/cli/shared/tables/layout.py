"""How a CSV or TSV file is laid out: its separator, its header, and whether its cells are quoted.

The punctuation inside cells is never counted. Each separator that cuts a header into columns gives one
`Layout`, and most files have just one. Where there are several, each step of `_narrowed` drops those that
it rules out. If two are left, the user is asked. The caller then reads the whole file to the header's shape.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice

from ..stops import InputError
from .header import Header, find_header, holds, is_remark
from .records import ONE_COLUMN, BrokenQuotes, Record, described, records_of
from .source import Source

_SEPARATORS = (",", ";", "\t")
_SEPARATOR_LINE = re.compile(r'"?sep=([^" \n])')
# In a cell, a line that starts with a tab is far likelier to be a pasted stack trace than a row.
_HOLDS_A_ROW = re.compile(r"\n[^\t\n]")
# The header is looked for in so many records, or in fewer if they are long.
_OPENING_RECORDS = 200
_OPENING_CHARACTERS = 1_000_000


@dataclass(frozen=True)
class Layout:
    """One way to read a file."""

    source: Source
    separator: str
    quoted: bool
    header: Header
    opening: list[Record]

    @property
    def line(self) -> int:
        return self.header.record.line

    @property
    def width(self) -> int:
        return len(self.header.record.cells)

    def record_on(self, line: int) -> Record | None:
        return next((record for record in self.opening if record.line == line), None)

    @property
    def opening_rows(self) -> list[Record]:
        return [record for record in self.opening if record.line > self.line]

    def rows(self) -> Iterator[Record]:
        return islice(
            records_of(self.source, self.separator, quoted=self.quoted, first_line=self.line), 1, None
        )


def find_layout(
    source: Source,
    named: Collection[str],
    *,
    is_tsv: bool,
    header_line: int | None,
    delimiter: str | None,
    quoted: bool | None,
) -> Layout:
    """The one layout that fits what the user said. Each argument that is None is left to the file."""
    may_quote = quoted is not False

    def read_with(separator: str) -> Layout | None:
        opening = _opening(source, separator, may_quote, header_line or 1)
        if not opening:
            return None
        if header_line:
            return Layout(source, separator, may_quote, Header(opening[0]), opening)
        layout = Layout(source, separator, may_quote, find_header(opening, named), opening)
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


def _opening(source: Source, separator: str, quoted: bool, first_line: int) -> list[Record]:
    opening, size = [], 0
    records = records_of(source, separator, quoted=quoted, first_line=first_line)
    with closing(records), suppress(BrokenQuotes):  # If this is the right separator, the rows will raise it.
        for record in records:
            opening.append(record)
            size += sum(map(len, record.cells)) + len(record.cells)
            if len(opening) == _OPENING_RECORDS or size > _OPENING_CHARACTERS:
                break
    return opening


def _below_cut_title(layout: Layout, named: Collection[str]) -> Layout:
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
    if is_set_apart and _is_punctuation(layout) and not _is_punctuation(lower):
        return lower
    return layout


def _choose(
    source: Source, read_with: Callable[[str], Layout | None], named: Collection[str], is_tsv: bool
) -> Layout | None:
    declared = _SEPARATOR_LINE.match(_line(source, 1))
    expected = "\t" if is_tsv else None
    if declared:
        expected = declared[1]
    separators = dict.fromkeys([*_SEPARATORS, expected or ","])
    layouts = [one for one in map(read_with, separators) if one and one.width > 1]
    single = read_with(ONE_COLUMN)

    if named:
        holding = [one for one in layouts if holds(one.header.record, named)]
        if not holding and single and holds(single.header.record, named):
            return single
        layouts = holding or layouts
    if not layouts:
        if single and all("|" in record.cells[0] for record in single.opening):
            raise _either(single, ["|", ONE_COLUMN])
        return single

    layouts = _narrowed(layouts, expected)
    layout = layouts[0]
    if len(layouts) > 1:
        raise _either(layout, [one.separator for one in layouts])
    if single and not named and layout.separator != expected:
        return _or_one_column(layout, single, expected)
    return layout


def _or_one_column(layout: Layout, single: Layout, expected: str | None) -> Layout:
    """What looks like a header of several names may be one, such as "What went wrong, and when?"."""
    rows = layout.opening_rows
    whole_rows = sum(len(row.cells) == 1 for row in rows)
    if not _is_punctuation(layout):
        return single if expected and whole_rows == len(rows) else layout
    most_rows_are_whole = whole_rows > len(rows) / 2
    cuts_a_remark = layout.line < single.line
    if most_rows_are_whole and (expected or cuts_a_remark or layout.separator != ","):
        return single
    if most_rows_are_whole or expected == "\t":
        raise _either(layout, [layout.separator, ONE_COLUMN])
    return layout


def _narrowed(layouts: list[Layout], expected: str | None) -> list[Layout]:
    """Filter the layouts by each test in turn. A test that none of them passes is skipped."""
    tests: list[Callable[[Layout], bool]] = [
        lambda one: one.separator == expected and not one.header.rival and _is_rectangular(one),
        lambda one: not any(_is_punctuation_in(one, other) for other in layouts),
        lambda one: not any(_is_in_a_cell_of(one, other) for other in layouts),
        lambda one: not any(_is_row_of(one, other) for other in layouts),
        _is_rectangular,
        lambda one: not any(_is_title_of(one, other) for other in layouts),
        lambda one: one.line == min(other.line for other in layouts),
        lambda one: one.separator == expected,
    ]
    for test in tests:
        if len(layouts) > 1:
            layouts = list(filter(test, layouts)) or layouts
    return layouts


def _is_rectangular(layout: Layout) -> bool:
    """True if every row in the file has as many cells as the header."""
    try:
        return all(len(row.cells) == layout.width for row in layout.rows())
    except BrokenQuotes:
        return False


def _is_in_a_cell_of(lower: Layout, upper: Layout) -> bool:
    """True if the lower header is a line in a quoted cell of the upper one's table, as in an email."""
    has_rows_between = any(upper.line < record.line < lower.line for record in lower.opening)
    return has_rows_between and upper.record_on(lower.line) is None and not _is_punctuation(upper)


def _is_row_of(lower: Layout, upper: Layout) -> bool:
    """True if the lower header is a row of the upper one's table, in which a cell such as `1,5` was cut."""
    row = upper.record_on(lower.line)
    if row is None or lower.line <= upper.line or _is_punctuation(upper):
        return False
    return lower.header.rival is not None and len(row.cells) > 1


def _is_title_of(upper: Layout, lower: Layout) -> bool:
    """True if the upper header is only a title of the lower one's table, as "Tickets, March" may be."""
    if upper.line >= lower.line:
        return False
    title = lower.record_on(upper.line)
    if title and title.filled == 1 and (len(title.cells) > 1 or is_remark(title)):
        return True  # It is padded with the lower one's separator, or is a remark.
    row = upper.record_on(lower.line)
    if row is None:  # The upper one's separator breaks the quotes on that line.
        return _is_punctuation(upper)
    return len(row.cells) < upper.width


def _is_punctuation_in(one: Layout, other: Layout) -> bool:
    """True if one's separator is part of a name in the other's header, as in `id;price, EUR`."""
    same_header = one.line == other.line and one.width <= other.width
    return same_header and _is_punctuation(one) and not _is_punctuation(other)


def _is_punctuation(layout: Layout) -> bool:
    """True if a space follows the separator all through the header, which no program writes."""
    outside_quotes = "x".join(_line(layout.source, layout.line).split('"')[::2])
    _, *after_separators = outside_quotes.split(layout.separator)
    return layout.separator != "\t" and all(text.startswith(" ") for text in after_separators)


def _tabbed_file_is_quoted(layout: Layout) -> bool:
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
    if fused_line and not _line(layout.source, layout.line).startswith('"'):
        raise layout.source.fault(
            fused_line,
            "a quote here is closed on a later line, yet each line between could be a row. "
            "Pass --quoting off to read each line as a row, or --quoting on to read them as one cell.",
        )
    return True


def _either(layout: Layout, separators: list[str]) -> InputError:
    spelt = {"\t": "tab", ONE_COLUMN: "none"}
    flags = [f"--delimiter {spelt.get(one, repr(one))}" for one in separators]
    return layout.source.fault(
        layout.line,
        f"the table could be read with {' or with '.join(map(described, separators))}. "
        f"Say which, with {' or '.join(flags)}.",
    )


def _line(source: Source, number: int) -> str:
    with closing(source.lines(number)) as lines:
        return next(lines, "")
