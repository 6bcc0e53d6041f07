"""Choosing between rival layouts of one file, when several separators each find a header in it.

Take this file, in which both a comma and a semicolon find a header:

    Tickets, March
    id;text
    1;It is down

The comma finds its header on line 1, and the semicolon on line 2. The main rule is that a header is *false*
if a rival layout explains the same text in another way. There are three such ways:

- On the same line, the separator is only punctuation inside one of the rival's headings.
- Below the rival's header, the text is part of one of the rival's rows.
- Above the rival's header, the text is the rival's title. That is the case here, so the semicolon wins.

If several layouts are left, those in which every row is as wide as the header come first. Of those, the one
whose header is highest in the file wins. If two are still level, the user is asked. How often a separator
occurs in the file plays no part, because cells of prose are full of commas.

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

    candidates = [layout for layout in layouts if not _has_false_header(layout, layouts)]
    if not candidates:  # Every header seems false, so the rule says nothing about any of them.
        candidates = layouts
    if len(candidates) == 1:  # Ranking would read the whole file for nothing.
        return candidates

    def rank(layout: TableLayout) -> tuple[bool, int, bool]:
        """The lowest rank is the best."""
        return not layout.is_rectangular, layout.line, layout.separator != declared

    best = min(map(rank, candidates))
    return [layout for layout in candidates if rank(layout) == best]


def _has_false_header(layout: TableLayout, layouts: list[TableLayout]) -> bool:
    return any(_is_explained_by(layout, rival) for rival in layouts if rival is not layout)


def _is_explained_by(layout: TableLayout, rival: TableLayout) -> bool:
    """True if the layout's header is plainly something else in the rival's table."""
    if layout.line == rival.line:
        return _is_punctuation_in(layout, rival)
    if layout.line > rival.line:
        return _is_data_of(layout, rival)
    return _is_title_of(layout, rival)


def _is_punctuation_in(layout: TableLayout, rival: TableLayout) -> bool:
    """True if the layout's separator is inside one of the rival's headings, as in `id;price, EUR`."""
    return layout.header_is_prose and not rival.header_is_prose and layout.width <= rival.width


def _is_data_of(lower: TableLayout, upper: TableLayout) -> bool:
    """True if the lower header lies among the rows of the upper table."""
    if upper.header_is_prose:
        return False
    row = upper.record_on(lower.line)
    if row is None:
        # No row of the upper table starts on that line, so the line is inside a quoted cell, such as a pasted
        # email. That is possible only if there is a line between the two headers for the cell to start on.
        return any(upper.line < record.line < lower.line for record in lower.opening)
    # The line is a row of the upper table, and the lower separator splits a cell such as `1,5`. The lower
    # header has a rival when nothing marks the lines above it as titles.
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
    if row is None:  # The lower header has quotes, which cannot be read with the upper separator.
        return upper.header_is_prose
    # The lower header is too short to be a row of the upper table.
    return len(row.cells) < upper.width
