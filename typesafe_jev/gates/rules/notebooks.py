"""The code in a Jupyter notebook's diff, without the outputs that make up most of the file.

Jupyter writes each line of a cell as a JSON string on a line of its own. Those lines are decoded and keep
their numbers in the file, so that a finding points at the right place.
"""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from ...split.hunks import DiffLine
from .changes import Change

_CELL_TYPE = re.compile(r'(?P<indent>\s+)"cell_type": ?"\w+",?')


def code_cells(change: Change) -> list[list[DiffLine]] | None:
    """The lines of each code cell that changed. None if they cannot be told from the rest."""
    rows = change.rows
    cell_types = (_CELL_TYPE.fullmatch(row.text) for row in rows)
    first_cell = next(filter(None, cell_types), None)
    if not (change.whole and first_cell):
        return None
    try:
        old = dict(_code(rows, first_cell["indent"], without="added"))
        new = dict(_code(rows, first_cell["indent"], without="removed"))
    except ValueError:
        return None
    code = {index: text for index, text in old.items() if rows[index].kind == "removed"} | new

    cells = []
    # Consecutive rows are one cell. Along them, a row's index minus its position in the list stays the same.
    for _, numbered in groupby(enumerate(sorted(code)), lambda pair: pair[1] - pair[0]):
        lines = []
        for _, index in numbered:
            line = rows[index]._replace(text=code[index])
            if line.kind == "context" and index not in old:  # A cell of text has been made a cell of code.
                line = line._replace(kind="added", old_number=None)
            lines.append(line)
        if any(line.kind != "context" for line in lines):
            cells.append(lines)
    return cells


def _code(rows: Sequence[DiffLine], indent: str, *, without: str) -> Iterator[tuple[int, str]]:
    """One version's lines of code, by row. `indent` is that of a cell's keys, which may come in any order."""
    source: list[tuple[int, str]] = []
    is_code = False
    in_source = False
    for index, row in enumerate(rows):
        text = row.text.removesuffix(",")
        if row.kind == without:
            continue
        if in_source and text.strip() != "]":
            source.append((index, str(json.loads(text)).replace("\n", " ").rstrip()))
            continue
        in_source = text == f'{indent}"source": ['
        if text == f'{indent}"cell_type": "code"':
            is_code = True
        elif re.match(rf'{indent}"source": ?(?:"[^"]|\[")', text):
            raise ValueError("The cell's code is all on one line.")
        elif not text.startswith(indent):  # The cell ends.
            if is_code:
                yield from source
            source = []
            is_code = False
