"""A sample table, and ways to save and read one."""

import io
import tempfile
from pathlib import Path

import pytest

from typesafe_jev.cli.tables.reading import Table
from typesafe_jev.support.failures import InputError

CLEAN = 'id,text,note\n1,"Café, twice",a;b\n2,"He said ""no""\nand left",\n'

ROWS = [
    {"id": "1", "text": "Café, twice", "note": "a;b"},
    {"id": "2", "text": 'He said "no"\nand left', "note": ""},
]


def read(content, *named, name="rows.csv", header_line=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = Table(path, named, header_line, **options)
        rows = [row.cells for row in table]
    assert len(table) == len(rows)
    return rows


def table(content, *named, name="a.csv", **options):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Table(Path(name), named, **options)


def refusal(content, *named, **options):
    with pytest.raises(InputError) as caught:
        table(content, *named, **options)
    return str(caught.value)


class Terminal(io.StringIO):
    def isatty(self):
        return True
