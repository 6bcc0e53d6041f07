"""Choosing between rival layouts of one file, when several separators each find a header in it.

There is one rule: a header is false if a rival's table already has a place for that text. It may be
punctuation in a name of the rival's header, a part of one of its rows, or its title. Among the headers that
are left, one whose rows all have its width comes first, and then the one that is highest in the file. If two
are still level, the user is asked. The punctuation inside cells is never counted.

A file may declare its separator, by a `sep=` line or the extension `.tsv`. That separator is taken at once if
the whole file fits it. Otherwise it only breaks a tie.
"""

from .header import is_remark
from .layout import TableLayout


def best_layouts(layouts: list[TableLayout], declared: str | None) -> list[TableLayout]:
    """The layout that the rule chooses, or all that it cannot tell apart."""
    if len(layouts) == 1:
        return layouts
    for layout in layouts:
        if layout.separator == declared and not layout.header.rival and layout.is_rectangular:
            return [layout]

    # If each header has a place in another's table, that says nothing about any of them.
    left = [layout for layout in layouts if not _has_false_header(layout, layouts)] or layouts
    if len(left) == 1:  # This spares a reading of the whole file.
        return left

    def rank(layout: TableLayout) -> tuple[bool, int, bool]:
        return not layout.is_rectangular, layout.line, layout.separator != declared

    best = min(map(rank, left))
    return [layout for layout in left if rank(layout) == best]


def _has_false_header(layout: TableLayout, layouts: list[TableLayout]) -> bool:
    return any(_has_place_in(layout, rival) for rival in layouts if rival is not layout)


def _has_place_in(layout: TableLayout, rival: TableLayout) -> bool:
    """True if the layout's header is plainly something else in the rival's table."""
    if layout.line == rival.line:
        return _is_punctuation_in(layout, rival)
    if layout.line > rival.line:
        return _is_data_of(layout, rival)
    return _is_title_of(layout, rival)


def _is_punctuation_in(layout: TableLayout, rival: TableLayout) -> bool:
    """True if the layout only cuts a name in the rival's header, as a comma does in `id;price, EUR`."""
    return layout.header_is_prose and not rival.header_is_prose and layout.width <= rival.width


def _is_data_of(lower: TableLayout, upper: TableLayout) -> bool:
    """True if the lower header lies among the rows of the upper table."""
    if upper.header_is_prose:
        return False
    row = upper.record_on(lower.line)
    if row is None:
        # No row starts there, so it is a line in a quoted cell, such as one of an email.
        return any(upper.line < record.line < lower.line for record in lower.opening)
    # It is a row in which a cell such as `1,5` was cut, and nothing marks the lines above it as titles.
    return len(row.cells) > 1 and lower.header.rival is not None


def _is_title_of(upper: TableLayout, lower: TableLayout) -> bool:
    """True if the upper header is only a title of the lower table, as "Tickets, March" may be."""
    if _is_data_of(lower, upper) or (upper.is_rectangular and not lower.is_rectangular):
        return False
    title = lower.record_on(upper.line)
    if title and title.filled == 1:
        is_padded = len(title.cells) > 1  # A spreadsheet pads a title with the table's separator.
        if is_padded or is_remark(title):
            return True
    row = upper.record_on(lower.line)
    if row is None:  # The upper separator breaks the quotes in the lower header.
        return upper.header_is_prose
    return len(row.cells) < upper.width
