"""Noticing that what stands in the header's place is a row of data.

Taking it for the header would leave that row unjudged, and send its text with every other row as the names of
the fields. A heading differs in kind from the cells below it, as `id` does from `7`. So a table has no header
if some heading is a value of the same kind as its cells, and no heading stands out from them.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from .records import Record

_KINDS = {
    "number": re.compile(r"[-+$€£]?\d[\d.,]*%?"),
    "date": re.compile(r"\d{1,4}[-/.]\w{1,3}[-/.]\d{1,4}([ T]\d.*)?"),
    "yes or no": re.compile(r"yes|no|true|false", re.IGNORECASE),
    "mail address": re.compile(r"[^\s@]+@[^\s@]+\.\w+"),
    "link": re.compile(r"https?://\S+"),
    "hash or UUID": re.compile(r"[\da-f][\da-f-]{15,}", re.IGNORECASE),
}
_DIGITS = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d")
_WORDS_IN_A_SENTENCE = 3


def value_among_headings(header: Record, rows: Sequence[Record]) -> str | None:
    """A cell of the header which plainly shows it to be a row like the others, if there is one."""
    headings = [cell.strip() for cell in header.cells]
    if _numbers_its_columns(headings):
        return None
    if not rows:
        return next((heading for heading in headings if _is_value(heading)), None)

    # Files that were joined repeat their header.
    rows = [row for row in rows if row.cells != header.cells]
    columns = [(heading, _cells_at(position, rows)) for position, heading in enumerate(headings) if heading]
    values = []
    for heading, cells in columns:
        kinds = {_kind_of(cell) for cell in cells}
        if len(kinds) != 1 or kinds == {None}:
            continue
        if kinds != {_kind_of(heading)} or _is_year_above_figures(heading, cells):
            return None
        values.append(heading)
    return values[0] if values else _sentence_among_sentences(columns)


def stands_out_as_header(record: Record, rows: Sequence[Record]) -> bool:
    """True if the record holds no value, and stands above a column of values, as `id` does above numbers."""
    if any(_kind_of(cell) in _KINDS for cell in record.cells):
        return False
    for position, heading in enumerate(record.cells):
        cells = _cells_at(position, rows)
        if heading and cells and all(_kind_of(cell) in _KINDS for cell in cells):
            return True
    return False


def _cells_at(position: int, rows: Sequence[Record]) -> list[str]:
    cells = [row.cells[position].strip() for row in rows if position < len(row.cells)]
    return [cell for cell in cells if cell]


def _kind_of(cell: str) -> str | None:
    """None for ordinary text. Cells that differ only in digits, as `T-1` and `T-25` do, are one kind."""
    for kind, pattern in _KINDS.items():
        if pattern.fullmatch(cell):
            return kind
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None


def _is_value(heading: str) -> bool:
    """True if this would be a strange heading, even with no cells to compare it with."""
    if _YEAR.fullmatch(heading) or _kind_of(heading) == "yes or no":  # "No" may be short for "number".
        return False
    return _kind_of(heading) in _KINDS


def _numbers_its_columns(headings: Sequence[str]) -> bool:
    """True for headings such as `0,1,2`, which pandas gives to columns that have no names."""
    numbers = [int(heading) for heading in headings if heading.isdecimal() and len(heading) <= len("2024")]
    return len(numbers) > 1 and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _is_year_above_figures(heading: str, cells: Sequence[str]) -> bool:
    return bool(_YEAR.fullmatch(heading)) and not any(_YEAR.fullmatch(cell) for cell in cells)


def _sentence_among_sentences(columns: Sequence[tuple[str, list[str]]]) -> str | None:
    """The first of a list of texts, perhaps with labels beside them.

    A survey has sentences for headings too. So this counts only if each other heading recurs in its column.
    """
    sentence = None
    for heading, cells in columns:
        is_statement = _is_sentence(heading) and not heading.endswith("?")
        if is_statement and sum(map(_is_sentence, cells)) > len(cells) / 2:
            sentence = heading
        elif heading not in cells:
            return None
    return sentence


def _is_sentence(text: str) -> bool:
    return text.endswith((".", "!", "?")) and len(text.split()) >= _WORDS_IN_A_SENTENCE
