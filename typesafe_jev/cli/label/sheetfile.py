"""Reading and writing the sheet's file, which other terminals and a spreadsheet may write at the same time.

Every change starts from what is on disk, and replaces the file whole. Rows and columns that a person has
added are kept.

Terminals take turns under a lock. A spreadsheet takes no lock, so the file is read once more just before it
is replaced. If it has changed by then, the change is made again on the new contents.
"""

import csv
import io
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from ...support.failures import InputError, NotSaved
from ...support.files import Draft, cannot_write, read_bytes, strict_text
from ..shared.marks import MARK_COLUMN, mark_column
from ..tables.reading import Table
from ..tables.writing import inert_cell, unguarded

_SECONDS_FOR_THE_LOCK = 30
_MOST_ATTEMPTS = 10


def beside(sheet: Path, suffix: str) -> Path:
    """A hidden file that belongs to the sheet, such as `.labels.csv.cache`."""
    return sheet.with_name(f".{sheet.name}.{suffix}")


def as_cell(value: object) -> str:
    """A value as it is written. Spreadsheets drop a NUL or stop at it, so its symbol takes its place."""
    return inert_cell(value).replace("\0", "\N{SYMBOL FOR NULL}")


class SheetFile:
    """The cells of a sheet, and whatever a person has typed above its header.

    Args:
        path: The file, which need not exist yet.
        required: The columns that the file must have. The file may spell them in another letter case, but
            `columns` and `rows` spell them as they are given here.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self.columns: list[str] = []
        self.rows: list[dict[str, str]] = []
        self._required = required
        self._separator = "\t" if path.suffix.lower() == ".tsv" else ","
        self._above_header = ""
        self._last_seen_bytes = b""
        self._is_unsaved = False
        """True while the rows in memory may have a change that the file lacks, as after Ctrl-C."""

    def refresh(self) -> None:
        """Read the file if it has changed."""
        data = self._on_disk()
        # A spreadsheet may remove or empty the file for a moment while it saves, so the old rows are kept.
        if data and data != self._last_seen_bytes:
            self._read(data)
        self._last_seen_bytes = data

    def change(self, edit: Callable[[], bool]) -> None:
        """Call `edit` on the latest rows, and save them if it returns True.

        If another program saves the file meanwhile, `edit` is called again on the new rows.
        """
        with self._locked():
            for _ in range(_MOST_ATTEMPTS):
                self.refresh()
                was_unsaved = self._is_unsaved
                self._is_unsaved = True
                must_save = edit() or was_unsaved
                if not must_save or self._replace():
                    self._is_unsaved = False
                    return
        raise NotSaved(f"Cannot write {self.path}: another program keeps changing it.")

    def _on_disk(self) -> bytes:
        return read_bytes(self.path, InputError) if self.path.exists() else b""

    def _read(self, data: bytes) -> None:
        # The encoding is checked here first. The error from `Table` would advise the flag --encoding, which
        # applies only to the pool's table.
        text = strict_text(data, InputError, str(self.path), allow_nul=True)
        table = Table(self.path, self._required)
        our_spelling = {table.column(name): name for name in self._required}
        our_spelling[mark_column(table) or MARK_COLUMN] = MARK_COLUMN
        self.columns = [unguarded(our_spelling.get(column, column)) for column in table.columns]
        rows = []
        for row in table:
            values = map(unguarded, row.cells.values())
            rows.append(dict(zip(self.columns, values, strict=True)))
        self.rows = rows
        self._separator = table.separator or self._separator
        lines_above = text.split("\n")[: (table.header_line or 1) - 1]
        self._above_header = "".join(f"{line}\n" for line in lines_above)

    def _replace(self) -> bool:
        """Write the file, and return True. Return False if another program has saved it meanwhile."""
        text = self._text()
        try:
            with Draft(self.path) as draft:
                draft.stream.write(text)
                # Syncing is slow. Doing it before the check leaves the least time for a save to be missed.
                draft.sync()
                if self._on_disk() != self._last_seen_bytes:
                    return False
                draft.commit()
        except OSError as cause:
            raise NotSaved(cannot_write(self.path, cause)) from None
        self._last_seen_bytes = text.encode(errors="backslashreplace")
        return True

    def _text(self) -> str:
        stream = io.StringIO()
        stream.write(self._above_header)
        writer = csv.writer(stream, delimiter=self._separator, lineterminator="\n")
        writer.writerow(map(as_cell, self.columns))
        for cells in self.rows:
            writer.writerow(as_cell(cells.get(column)) for column in self.columns)
        text = stream.getvalue()
        return text if text.isascii() else f"\ufeff{text}"  # Without a BOM, Excel does not read UTF-8.

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Hold the sheet's lock, which is a transaction on an empty SQLite database beside it.

        That is the only file lock in the standard library that works on every system. It is released even if
        the process is killed.
        """
        lock = beside(self.path.resolve(), "lock")
        try:
            with closing(sqlite3.connect(lock, timeout=_SECONDS_FOR_THE_LOCK)) as database:
                database.execute("BEGIN EXCLUSIVE")
                yield
        except sqlite3.Error as cause:
            raise NotSaved(f"Cannot write {self.path}, as {lock} cannot be locked: {cause}.") from None
