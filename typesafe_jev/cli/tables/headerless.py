"""Noticing that a table has no header, so that its first row of data stands in the header's place.

Taking that row for the header would leave it unjudged. Its text would also be sent with every other row, as
the names of the fields.

The test compares each heading with the cells below it. A cell may have a *kind*, such as a number, a date or
a mail address. A real heading is not of its column's kind: `id` stands above `7` and `8`. So the table has no
header if some heading is of its column's kind, as `6` is above `7` and `8`, and no heading differs from its
column's kind. Ordinary text has no kind, so a table of only text is tested by its sentences instead.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from .records import Record

_KINDS_OF_VALUE = {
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
    """Return a cell of the supposed header that shows it to be a row of data, or None if it has none."""
    headings = [cell.strip() for cell in header.cells]
    if _numbers_its_columns(headings):
        return None
    if not rows:
        return next(filter(_is_value, headings), None)

    # A file that was made by joining several repeats its header among the rows.
    rows = [row for row in rows if row.cells != header.cells]
    columns = [(heading, _cells_at(position, rows)) for position, heading in enumerate(headings) if heading]
    values = []
    for heading, cells in columns:
        kinds = {_kind_of(cell) for cell in cells}
        if len(kinds) != 1 or kinds == {None}:
            continue  # The column has no kind, so it is evidence of nothing.
        if kinds != {_kind_of(heading)} or _is_year_above_figures(heading, cells):
            return None  # This is a real heading, and one is enough.
        values.append(heading)
    if values:
        return values[0]
    return _sentence_among_sentences(columns)


def stands_out_as_header(record: Record, rows: Sequence[Record]) -> bool:
    """True if the record holds no value, and stands above a column of values, as `id` does above numbers."""
    if any(_kind_of(cell) in _KINDS_OF_VALUE for cell in record.cells):
        return False
    for position, heading in enumerate(record.cells):
        cells = _cells_at(position, rows)
        if heading and cells and all(_kind_of(cell) in _KINDS_OF_VALUE for cell in cells):
            return True
    return False


def _cells_at(position: int, rows: Sequence[Record]) -> list[str]:
    """The cells of one column that are not empty."""
    cells = [row.cells[position].strip() for row in rows if position < len(row.cells)]
    return [cell for cell in cells if cell]


def _kind_of(cell: str) -> str | None:
    """The cell's kind, or None for ordinary text.

    Other text with digits in it has its own shape as its kind. So `T-1` and `T-25` are both of the kind
    `T-0`.
    """
    for kind, pattern in _KINDS_OF_VALUE.items():
        if pattern.fullmatch(cell):
            return kind
    return _DIGITS.sub("0", cell) if _DIGITS.search(cell) else None


def _is_value(heading: str) -> bool:
    """True for a value such as a date, which would be a strange heading even with no cells below it."""
    # A year is a common heading, and the heading "No" may be short for "number".
    if _YEAR.fullmatch(heading) or _kind_of(heading) == "yes or no":
        return False
    return _kind_of(heading) in _KINDS_OF_VALUE


def _numbers_its_columns(headings: Sequence[str]) -> bool:
    """True for headings that count upwards, such as `2023,2024`, or the `0,1,2` that pandas writes."""
    numbers = [int(heading) for heading in headings if heading.isdecimal() and len(heading) <= len("2024")]
    return len(numbers) > 1 and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _is_year_above_figures(heading: str, cells: Sequence[str]) -> bool:
    return bool(_YEAR.fullmatch(heading)) and not any(_YEAR.fullmatch(cell) for cell in cells)


def _sentence_among_sentences(columns: Sequence[tuple[str, list[str]]]) -> str | None:
    """Return a heading that is a sentence above other sentences, as in a list of texts that has no header.

    The headings of a survey are sentences too. So a question does not count, and every other heading must
    occur again among its own cells, as a label such as `billing` would.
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
