"""Writing the table of readings, whose rows come from `RulesGate.table_rows`."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ...gates.rules.table import TableRow
from ..shared.files import open_output
from ..shared.stops import Tally
from ..tables.writing import WriteRow, format_of, row_writer


@contextmanager
def open_readings(
    path: Path | None, tally: Tally, rules: Collection[str] = ()
) -> Iterator[Callable[[Iterable[TableRow]], None]]:
    """Give a function that adds rows to the table. Enter it before any request, as it checks the file's name.

    Args:
        path: A .csv, .tsv or .jsonl file. With None, CSV goes to standard output.
        tally: What the run has judged. An incomplete run does not replace an earlier table.
        rules: The rules whose rows are kept. With none, all are.
    """
    form = format_of(path) if path else "csv"
    with open_output(path, tally) as stream:
        write: WriteRow | None = None

        def write_rows(rows: Iterable[TableRow]) -> None:
            nonlocal write
            for row in rows:
                # The header waits for an answer, so that a wrong key or model leaves no output.
                write = write or row_writer(stream, form, TableRow._fields)
                if not rules or row.rule in rules:
                    write(row._asdict())

        yield write_rows
        if write is None:
            row_writer(stream, form, TableRow._fields)
