"""Writing rows that stay text in a spreadsheet and on a terminal."""

import io
from collections import Counter
from pathlib import Path

import pytest

from tests.cli.tables.samples import Terminal
from typesafe_jev.cli.tables.writing import format_of, inert_cell, row_writer, unguarded
from typesafe_jev.support.failures import InputError


@pytest.mark.parametrize(
    "text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1", "\n=1", "\uff1d1", "-1+cmd|' /C calc'!A0"]
)
def test_a_formula_gets_an_apostrophe(text):
    assert inert_cell(text) == "'" + text


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("-12.5", "-12.5"),
        (-3, "-3"),
        ("a=b", "a=b"),
        (None, ""),
        ({"a": [True]}, '{"a": [true]}'),
        ("a\r=1", "a\n=1"),
    ],
)
def test_other_values_stay_as_they_are(value, cell):
    assert inert_cell(value) == cell


def test_cells_that_gain_an_apostrophe_are_counted_by_column():
    guarded = Counter()
    write = row_writer(io.StringIO(), "csv", ["phone", "amount"], guarded)
    for phone in "+44 20", "'+44 20", "+1 555":
        write({"phone": phone, "amount": "-5"})
    assert guarded == {"phone": 2}


def test_the_format_to_write_is_told_from_the_name():
    names = ["a.csv", "a.TSV", "a.jsonl", "a.ndjson"]
    assert [format_of(Path(name)) for name in names] == ["csv", "tsv", "jsonl", "jsonl"]
    with pytest.raises(InputError, match=r"Cannot tell a format from the name a\.txt"):
        format_of(Path("a.txt"))


@pytest.mark.parametrize(
    ("stream", "format", "written"),
    [
        (io.StringIO, "csv", 'a,b,c\n\'=é\x1b,"[""é""]","x\ny"\n'),
        (io.StringIO, "tsv", 'a\tb\tc\n\'=é\x1b\t"[""é""]"\t"x\ny"\n'),
        (io.StringIO, "jsonl", '{"a": "=é\\u001b", "b": ["é"], "c": "x\\r\\ny"}\n'),
        (Terminal, "csv", 'a,b,c\n\'=é\\x1b,"[""é""]",x\\ny\n'),
        (Terminal, "jsonl", '{"a": "=\\u00e9\\u001b", "b": ["\\u00e9"], "c": "x\\r\\ny"}\n'),
    ],
)
def test_a_row_stays_text_in_a_spreadsheet_and_on_a_terminal(stream, format, written):
    saved = stream()
    row_writer(saved, format, ["a", "b", "c"])({"a": "=é\x1b", "b": ["é"], "c": "x\r\ny"})
    assert saved.getvalue() == written


def test_only_an_apostrophe_that_guards_a_formula_is_taken_off_again():
    assert list(map(unguarded, ["'=1", "'tis", "'-5", "=1", 7])) == ["=1", "'tis", "'-5", "=1", 7]
