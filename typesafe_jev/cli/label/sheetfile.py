"""A sheet as a file that other terminals and a spreadsheet may write at the same time.

Every change starts from what is on disk, keeps all that it does not understand, and replaces the file whole.
Terminals take turns under a lock. A spreadsheet takes no lock, so the file is read once more just before it
is replaced, and the change starts again if the file is not as it was.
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
        required: The columns that it must have. They get this spelling, whatever theirs is in the file.
    """

    def __init__(self, path: Path, required: Sequence[str]) -> None:
        self.path = path
        self.columns: list[str] = []
        self.rows: list[dict[str, str]] = []
        self._required = required
        self._separator = "\t" if path.suffix.lower() == ".tsv" else ","
        self._above_header = ""
        self._bytes = b""
        self._is_unsaved = False
        """True while the rows in memory may have a change that the file lacks, as after Ctrl-C."""

    def refresh(self) -> None:
        """Read the file if it has changed."""
        data = self._on_disk()
        # A spreadsheet may remove or empty the file while it saves. The rows in memory then stand.
        if data and data != self._bytes:
            self._read(data)
        self._bytes = data

    def change(self, edit: Callable[[], bool]) -> None:
        """Call `edit` on the latest rows, and save them if it says that it changed any."""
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
        # This comes first because `Table` would advise --encoding, which is for the pool's table alone.
        text = strict_text(data, InputError, str(self.path), allow_nul=True)
        table = Table(self.path, self._required)
        ours = {table.column(name): name for name in self._required}
        ours[mark_column(table) or MARK_COLUMN] = MARK_COLUMN
        self.columns = [unguarded(ours.get(column, column)) for column in table.columns]
        self.rows = [
            dict(zip(self.columns, map(unguarded, row.cells.values()), strict=True)) for row in table
        ]
        self._separator = table.separator or self._separator
        lines_above = text.split("\n")[: (table.header_line or 1) - 1]
        self._above_header = "".join(f"{line}\n" for line in lines_above)

    def _replace(self) -> bool:
        """False if another program has saved the file since it was read."""
        text = self._text()
        try:
            with Draft(self.path) as draft:
                draft.stream.write(text)
                draft.sync()  # This is the slow step, so it comes before the last look.
                if self._on_disk() != self._bytes:
                    return False
                draft.commit()
        except OSError as cause:
            raise NotSaved(cannot_write(self.path, cause)) from None
        self._bytes = text.encode(errors="backslashreplace")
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
        """SQLite's lock is the one in the standard library that works on every system. A kill releases it."""
        lock = beside(self.path.resolve(), "lock")
        try:
            with closing(sqlite3.connect(lock, timeout=_SECONDS_FOR_THE_LOCK)) as database:
                database.execute("BEGIN EXCLUSIVE")
                yield
        except sqlite3.Error as cause:
            raise NotSaved(f"Cannot write {self.path}, as {lock} cannot be locked: {cause}.") from None
