"""The file of labels, format 1: the key, the state, the label, and a mark in the column `jev.chosen`.

A mark reads `v1 precision 90% wording 5d41402a row 7b502c3a1f48`. It tells `jev eval` how the row was chosen,
and tells a later run whether the target or the wording has changed. Its last word is a hash of the key, which
finds the row again after a spreadsheet has turned the key `007` into `7`. No reading is written.

A person may sort the rows, add columns, or edit the file while the command runs. So every change starts from
what is on disk, keeps all that it does not understand, and replaces the file whole.
"""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...files import read_text, write_whole
from ...wording import quoted
from ..eval.marks import MARK_COLUMN, mark_column
from ..shared.files import has_content
from ..shared.stops import InputError, NotSaved
from ..shared.tables.reading import Table
from ..shared.tables.writing import inert_cell, unguarded

_VERSION = 1
_MARK = re.compile(r"v(?P<version>\d+) (?P<purpose>.*) row (?P<row>[0-9a-f]{12})")


def short_hash(text: str, length: int) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:length]


class Sheet:
    """The file of labels. Its shape is checked on reading, so make one before anything is paid for.

    Args:
        states: By key, what is shown of each row of the pool.
        purpose: The target and the wording, as they go in the mark of each new row.
    """

    def __init__(
        self,
        path: Path,
        key_column: str,
        label_column: str,
        states: Mapping[str, Mapping[str, Any]],
        purpose: str,
    ) -> None:
        self.path, self._states, self._purpose = path, states, purpose
        self._key_column, self._label_column = key_column, label_column
        self._separator = "\t" if path.suffix.lower() == ".tsv" else ","
        self._columns: list[str] = []
        self._rows: list[tuple[str | None, dict[str, Any]]] = []
        """Each row's key in the pool, if it is there, and its cells."""
        self._read_at: tuple[int, int, int] | None = None
        self.other_purposes: set[str] = set()
        self.refresh()

    def refresh(self) -> None:
        """Read the file if it has changed."""
        if not has_content(self.path) or self._stamp() == self._read_at:
            return
        self._read_at = self._stamp()
        read_text(self.path, InputError)  # `Table` would advise --encoding, which is for the rows alone.
        table = Table(self.path, [self._key_column, self._label_column])
        ours = {table.column(name): name for name in (self._key_column, self._label_column)}
        ours[mark_column(table) or MARK_COLUMN] = MARK_COLUMN
        self._columns = [unguarded(ours.get(column, column)) for column in table.columns]
        self._separator = table.separator or self._separator
        self._rows = []
        for row in table:
            cells = dict(zip(self._columns, map(unguarded, row.cells.values()), strict=True))
            self._rows.append((self._key_in_pool(cells), cells))

    def _stamp(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_ino, status.st_mtime_ns, status.st_size

    def _key_in_pool(self, cells: Mapping[str, str]) -> str | None:
        key = cells[self._key_column].strip()
        mark = _MARK.fullmatch(cells.get(MARK_COLUMN, "").strip())
        if mark is None:
            return key if key in self._states else None
        if int(mark["version"]) > _VERSION:
            raise InputError(f"{self.path} is from a newer release. Upgrade typesafe-jev.")
        if mark["purpose"] != self._purpose:
            self.other_purposes.add(mark["purpose"])
        if key in self._states and short_hash(key, 12) == mark["row"]:
            return key
        return self._key_by_hash.get(mark["row"])

    @cached_property
    def _key_by_hash(self) -> dict[str, str]:
        return {short_hash(key, 12): key for key in self._states}

    @property
    def strays(self) -> int:
        """How many labels are for rows that the pool lacks."""
        return sum(key is None and bool(cells[self._label_column].strip()) for key, cells in self._rows)

    def outcomes(self, outcome_of: Callable[[str], int]) -> dict[str, int]:
        """By key, what each label that is filled in means."""
        outcomes: dict[str, int] = {}
        for key, cells in self._rows:
            label = cells[self._label_column]
            if key is None or not label.strip():
                continue
            try:
                outcome = outcome_of(label)
            except ValueError as problem:
                raise InputError(f"{self.path}, row {quoted(key)}: the label {problem}") from None
            if outcomes.setdefault(key, outcome) != outcome:
                raise InputError(f"{self.path} has row {quoted(key)} twice, with different labels.")
        return outcomes

    def add_blank(self, keys: Sequence[str]) -> None:
        self.refresh()
        present = {key for key, _ in self._rows}
        new = [key for key in keys if key not in present]
        if new:
            self._rows += [(key, {self._label_column: ""}) for key in new]
            self._write()

    def set_label(self, key: str, label: str) -> None:
        self.refresh()
        if all(one != key for one, _ in self._rows):
            self._rows.append((key, {}))
        for one, cells in self._rows:
            if one == key:
                cells[self._label_column] = label
        self._write()

    def _write(self) -> None:
        fields: dict[str, None] = {}
        for key, cells in self._rows:
            if key is not None:
                fields |= dict.fromkeys(self._states[key])
                cells |= {**self._states[key], self._key_column: key}
                if not cells.get(MARK_COLUMN):
                    cells[MARK_COLUMN] = f"v{_VERSION} {self._purpose} row {short_hash(key, 12)}"
        wanted = [*self._columns, self._key_column, *fields, self._label_column, MARK_COLUMN]
        self._columns = list(dict.fromkeys(wanted))
        stream = io.StringIO()
        writer = csv.writer(stream, delimiter=self._separator, lineterminator="\n")
        writer.writerow(map(inert_cell, self._columns))
        writer.writerows(
            [inert_cell(cells.get(column)) for column in self._columns] for _, cells in self._rows
        )
        text = stream.getvalue()
        bom = "" if text.isascii() else "\ufeff"  # Without it, Excel does not read UTF-8.
        write_whole(self.path, bom + text, NotSaved)
        self._read_at = self._stamp()
