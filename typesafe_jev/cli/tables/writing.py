"""Writing rows as CSV, TSV or JSON Lines.

A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@` as a formula, and users' text must never run.
So in CSV and TSV such a cell is *guarded*: it is written with an apostrophe before it.
"""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TextIO, TypeAlias

from ...support.failures import InputError
from ...support.wording import visible
from .reading import JSON_LINES_SUFFIXES, heading_of

WriteRow: TypeAlias = Callable[[Mapping[str, object]], object]

_FORMAT_BY_SUFFIX = {".csv": "csv", ".tsv": "tsv"} | dict.fromkeys(JSON_LINES_SUFFIXES, "jsonl")
# Spreadsheets skip spaces and control characters before the sign. Some also accept a full-width sign.
_STARTS_FORMULA = re.compile(r"\t|[\s\x00-\x1f\ufeff]*[-+=@\uff0d\uff0b\uff1d\uff20]")
_SIGNED_NUMBER = re.compile(r"[-+](?:\d[\d.,]*|\.\d+)(?:[eE][-+]?\d+)?%?", re.ASCII)


def is_table_name(path: Path) -> bool:
    return path.suffix.lower() in _FORMAT_BY_SUFFIX


def format_of(path: Path) -> str:
    if not is_table_name(path):
        raise InputError(f"Cannot tell a format from the name {path}. End it in .csv, .tsv or .jsonl.")
    return _FORMAT_BY_SUFFIX[path.suffix.lower()]


def row_writer(
    stream: TextIO, format: str, columns: Sequence[str], guarded: Counter[str] | None = None
) -> WriteRow:
    """Write the header, if the format has one, and return a function that writes a row.

    Args:
        stream: Where to write. On a terminal, control characters are escaped.
        format: `csv`, `tsv` or `jsonl`.
        columns: The columns, in order.
        guarded: If it is given, the cells that get an apostrophe are counted in it, by column.
    """
    on_terminal = stream.isatty()
    if format == "jsonl":
        return lambda row: stream.write(json.dumps(row, ensure_ascii=on_terminal) + "\n")
    writer = csv.writer(stream, delimiter="\t" if format == "tsv" else ",", lineterminator="\n")

    def write(row: Mapping[str, object]) -> None:
        cells = []
        for column in columns:
            text = _as_text(row.get(column))
            if _is_formula(text):
                text = f"'{text}"
                if guarded is not None:
                    guarded[column] += 1
            cells.append(text)
        writer.writerow(map(visible, cells) if on_terminal else cells)

    write({column: heading_of(column) for column in columns})
    return write


def inert_cell(value: object) -> str:
    """A value as a cell that no spreadsheet runs: what would be a formula gets an apostrophe before it."""
    text = _as_text(value)
    return f"'{text}" if _is_formula(text) else text


def unguarded(cell: Any) -> Any:
    """The reverse of `inert_cell`: the cell without an apostrophe that was put before a formula."""
    is_guarded = isinstance(cell, str) and cell.startswith("'") and inert_cell(cell[1:]) == cell
    return cell[1:] if is_guarded else cell


def _is_formula(text: str) -> bool:
    return bool(_STARTS_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


def _as_text(value: object) -> str:
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    # The csv module leaves a lone CR unquoted, and to a spreadsheet what follows it would be a new row.
    return text.replace("\r\n", "\n").replace("\r", "\n")
