"""The table reader at its edges: pipes, limits, names of columns, and what a refusal tells the user."""

import csv
import io
import os
import sys
import threading
from pathlib import Path

import pytest

from typesafe_jev.cli.shared.stops import InputError
from typesafe_jev.cli.shared.tables import finding, reading, source
from typesafe_jev.cli.shared.tables.reading import Row, Table
from typesafe_jev.cli.shared.tables.writing import format_of, row_writer, unguarded

STDIN = Path("-")


@pytest.fixture(autouse=True)
def _scratch_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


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


# Where the text comes from


@pytest.fixture
def piped(monkeypatch):
    def read(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        return Table(STDIN)

    return read


def test_a_path_that_is_no_file_is_refused():
    Path("folder").mkdir()
    for name, cause in ("a.csv", "There is no file a.csv"), ("folder", "folder is a folder"):
        with pytest.raises(InputError, match=cause):
            Table(Path(name))


@pytest.mark.parametrize("suffix", ["xlsx", "xlsm", "xls", "ods", "numbers"])
def test_a_workbook_is_refused_by_its_name(suffix):
    assert refusal("a,b\n1,2\n", name=f"a.{suffix}").startswith(f"a.{suffix} is a workbook")


@pytest.mark.parametrize("stdin", [None, Terminal()])
def test_standard_input_that_nothing_is_piped_into_is_not_waited_for(monkeypatch, stdin):
    monkeypatch.setattr(sys, "stdin", stdin)
    with pytest.raises(InputError, match=r"^Pipe the table in"):
        Table(STDIN)


def test_a_pipe_can_be_read_by_two_loops_at_once(piped):
    rows = piped("id,text\n" + "".join(f"{number},{'a' * 9000}\n" for number in range(3)))
    pairs = [(one.cells["id"], other.line) for one, other in zip(rows, rows, strict=True)]
    assert pairs == [("0", 2), ("1", 3), ("2", 4)]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes.")
def test_a_named_pipe_is_opened_only_once():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_bytes, args=[b"a,b\n1,2\n"], daemon=True).start()
    assert list(Table(Path("pipe"))) == [Row(2, {"a": "1", "b": "2"})]


def test_a_pipe_may_reach_its_limit_and_not_pass_it(piped, monkeypatch):
    monkeypatch.setattr(source, "MAX_INPUT_BYTES", 1 << 20)
    content = '{"a": 1}'.ljust(1 << 20)
    assert len(piped(content)) == 1
    with pytest.raises(InputError, match=r"^The input is over 1 MiB, the limit for a pipe\. Save it"):
        piped(content + " ")


def test_the_format_is_that_of_the_name_or_for_a_pipe_that_of_the_content(piped):
    commas, tabs, objects = "a,b\n1,2\n", "a\tb\n1\t2\n", '{"a": 1}'
    assert [piped(content).format for content in (commas, tabs, objects)] == ["csv", "tsv", "jsonl"]
    assert (table(tabs).format, table(commas, name="a.TSV").format) == ("csv", "tsv")


def test_a_table_tells_its_separator():
    assert [table(content).separator for content in ("a;b\n1;2\n", "a\n1\n", '{"a": 1}')] == [";", "", None]


def test_files_that_were_joined_lose_the_bom_at_each_seam():
    assert list(table('\ufeff{"a": 1}\n\ufeff{"a": 2}\n')) == [Row(1, {"a": 1}), Row(2, {"a": 2})]


def test_utf_16_that_is_named_needs_its_bom():
    assert refusal("a,b\n1,2\n".encode("utf-16-le"), encoding="utf-16") == (
        'a.csv, line 1: this is not UTF-16 text. Save the table as "CSV UTF-8", '
        "or name its encoding, as in --encoding windows-1252."
    )


# Columns


def test_a_column_is_found_whatever_its_case_and_spacing_unless_two_would_match():
    rows = table("Ticket  text,ID,Id\na,1,2\n")
    assert (rows.column("ticket text"), rows.column("Id")) == ("Ticket  text", "Id")
    with pytest.raises(InputError, match=r"Did you mean 'ID' or 'Id'\?"):
        rows.column("id")


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        ("texts,next\n1,2,3\n", "Did you mean 'texts'? Its columns are 'texts', 'next'."),
        ('{"id": 1}', "Its columns are 'id'."),
        ("id:body\n1:a\n", "Its columns are 'id:body'. If line 1 holds several, pass --delimiter."),
        (f"id,{'a' * 41}\n1,2\n", f"Its columns are 'id', '{'a' * 40}'."),
    ],
)
def test_a_column_that_is_missing_is_reported_before_any_fault_in_the_rows(content, advice):
    assert refusal(content, "text") == f"a.csv has no column 'text'. {advice}"


@pytest.mark.parametrize(("width", "ending"), [(20, "'c19'."), (21, "'c19', ....")])
def test_twenty_columns_are_listed_at_most(width, ending):
    assert refusal(",".join(f"c{at}" for at in range(width)) + "\n1,2\n", "text").endswith(ending)


def test_a_repeated_heading_gets_a_free_name_and_is_written_as_it_was():
    rows, saved = table("\ntag,tag,tag (2),tag (3),tag\n1,2,3,4,5\n"), io.StringIO()
    assert rows.columns == ["tag", "tag (4)", "tag (2)", "tag (3)", "tag (5)"]
    row_writer(saved, "csv", rows.columns)
    assert saved.getvalue() == "tag,tag,tag (2),tag (3),tag\n"
    with pytest.raises(InputError, match=r"line 2: 3 columns are named 'tag', .* Rename the others\.$"):
        rows.column("tag")


def test_json_lines_have_the_columns_of_all_their_rows_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(reading, "MAX_COLUMNS", 2)
    rows = table('{"b": 1}\n\n{"a": 2}\n', "a")
    assert (rows.columns, rows.header_line, [row.line for row in rows]) == (["b", "a"], None, [1, 3])
    assert refusal('{"a": 1}\n{"b": 1, "c": 1}\n') == "a.csv, line 2: a table may have 2 columns at most."


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ('{"a": 1}', {"header_line": 1}, " is JSON Lines, which has no header. Leave out --header-line."),
        ('{"a": 1}', {"delimiter": ""}, " is JSON Lines, which has no header. Leave out --delimiter."),
        ('{"a": 1}\n2', {}, ", line 2: JSON Lines has one JSON object a line, and this is no object."),
        (
            "\n{\n",
            {},
            ", line 2: JSON Lines has one JSON object a line: EOF while parsing an object at column 1.",
        ),
        (
            '{"a": Infinity}',
            {},
            ", line 1: JSON Lines has one JSON object a line: expected value at column 7. "
            "NaN and Infinity are not JSON.",
        ),
        (
            "a\0",
            {},
            ' is binary, or UTF-16 without a BOM. Save it as "CSV UTF-8", or pass --encoding utf-16-le.',
        ),
        (
            "a;b\n1;2;3;4\n",
            {},
            ", line 2: column 3 has a value but no name on line 1, when read with semicolons. "
            "Name it, quote a cell that holds a separator, or pass --header-line or --delimiter.",
        ),
        (
            'Title\n"a;b\n1;2\n',
            {"header_line": 2, "delimiter": "\t"},
            ", line 2: a quoted cell is not closed, or has text after its closing quote. Inside quotes, "
            'write a quote as "". If no cell is quoted, pass --quoting off. '
            "If the table does not have tabs, pass --delimiter.",
        ),
        (
            "\na,b\tc\n1,2\t3\n",
            {},
            ", line 2: the table could be read with commas or with tabs. "
            "Say which, with --delimiter ',' or --delimiter tab.",
        ),
        (
            "a|b\n1|2\n",
            {},
            ", line 1: the table could be read with '|' or with one column. "
            "Say which, with --delimiter '|' or --delimiter none.",
        ),
        ("a,b\n1,2\n", {"header_line": 3}, ": there is no header that names the columns."),
    ],
)
def test_a_refusal_has_the_place_the_cause_and_the_way_out(content, options, message):
    assert refusal(content, **options) == f"a.csv{message}"


@pytest.mark.parametrize("suffix", ["json", "jsonl", "NDJSON"])
def test_a_file_that_is_named_as_json_is_never_read_as_csv(suffix):
    assert "one JSON object a line" in refusal("a,b\n1,2\n", name=f"a.{suffix}")


# Writing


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


# Finding the header and the separator


@pytest.mark.parametrize(
    ("content", "named", "header_line", "columns"),
    [
        ("Text\n\nid,text\n1,a\n", ["text"], 3, ["id", "text"]),
        ("Tickets\n\ntext\na\n", ["text"], 3, ["text"]),
        ("sep=,\nid,text\n1,a\n", [], 2, ["id", "text"]),
        ("Tickets,\nMarch,\nid,text\n1,a\n", [], 3, ["id", "text"]),
        ("# Tickets, March\nid,text\n1,a\n", ["text"], 2, ["id", "text"]),
        ("# Tickets, March\nid;text\n1;a\n", [], 2, ["id", "text"]),
        ("id, text\n\n1,a\n", ["id"], 1, ["id", "text"]),
        ("id, text\n1,a\n", [], 1, ["id", "text"]),
        ("id, text\n\n1, a\n", [], 1, ["id", "text"]),
        ("id, text\n1, a\n2\n", [], 1, ["id", "text"]),
        ("id, text\n1\n2\n", ["id"], 1, ["id", "text"]),
        ("sep=;\nid; text\n1\n2\n", [], 2, ["id", "text"]),
        ("id\t text\n1\n2\n", [], 1, ["id", "text"]),
        ("id;text; more\n1\n2\n", [], 1, ["id", "text", "more"]),
        ('"id; no";"text"\n1\n2\n', [], 1, ["id; no", "text"]),
        ("a|b\nc\n", [], 1, ["a|b"]),
        ("Tickets,March;\nid,no;text\n1,2;a\n", [], 2, ["id,no", "text"]),
        ("sep=;\nid,no;text\n1\n", [], 2, ["id,no", "text"]),
        ("id,text\n1,a;b\n2,c;d\n", [], 1, ["id", "text"]),
        ('id,no;text\n1,"2";a\n', [], 1, ["id,no", "text"]),
        ("# Tickets, March\ntext\na\nb\n", [], 2, ["text"]),
        ("sep=;\nPrice, EUR\n1\n2\n", [], 2, ["Price, EUR"]),
        ("sep=;\nAmount (1,000)\n1\n2\n", [], 2, ["Amount (1,000)"]),
        ("sep=;\nid,text\n1\n2\n3,a\n", [], 2, ["id", "text"]),
        ("price;text;note\n1,5;a\n2,5;b;c\n", [], 1, ["price", "text", "note"]),
        ('Tickets, March\n\n"id";"text"\n"1"\n"2";"a"\n', [], 3, ["id", "text"]),
    ],
)
def test_where_the_header_is_and_how_it_is_cut(content, named, header_line, columns):
    rows = table(content, *named)
    assert (rows.header_line, rows.columns) == (header_line, columns)


@pytest.mark.parametrize(
    ("content", "options", "advice"),
    [
        ("Why, and when?\nRain\nSun\nHail, too\n", {}, "--delimiter ',' or --delimiter none."),
        ("# Tickets, March\nid,text\n1,a\n", {}, "--header-line 1 or --header-line 2."),
        (
            'id\ttext\n1\t"a\n2\tb"\n3\t"c\n4\td"\n',
            {},
            "line 2: a quote here is closed on a later line, yet each line between could be a row. "
            "Pass --quoting off to read each line as a row, or --quoting on to read them as one cell.",
        ),
    ],
)
def test_what_could_be_read_in_two_ways_is_asked_about(content, options, advice):
    assert refusal(content, **options).endswith(advice)


@pytest.mark.parametrize(
    ("content", "options", "cells"),
    [
        ('id\ttext\n1\t"a"\n', {}, ["1", "a"]),
        ('id\ttext\n\n1\t"No" he said\n', {}, ["1", '"No" he said']),
        ('id\ttext\n1\t"a\tb"\n', {}, ["1", "a\tb"]),
        ('"id"\ttext\n1\t"a\n2\tb"\n', {}, ["1", "a\n2\tb"]),
        ('id,text\n1,"a\n2,b"\n', {}, ["1", "a\n2,b"]),
        ('"id,text\n1,"a"\n', {"quoted": False}, ["1", '"a"']),
        ('"id,text\n1,"a"\n', {"quoted": False, "header_line": 1}, ["1", '"a"']),
        ('Title\nid,text\n1,"a"\n', {"header_line": 2}, ["1", "a"]),
        ('Tickets, March\n\nid\ttext\n1\t"a" b\n', {}, ["1", '"a" b']),
        ('id,text\nBOX ,"a\n"\n', {}, ["BOX", "a\n"]),
    ],
)
def test_when_a_quote_is_a_character_like_any_other(content, options, cells):
    (row,) = table(content, **options)
    assert list(row.cells.values()) == cells


def test_a_long_cell_is_read_whatever_limit_the_csv_module_had():
    before = csv.field_size_limit(5)
    try:
        assert list(table("text\nA long cell\n")) == [Row(2, {"text": "A long cell"})]
    finally:
        csv.field_size_limit(before)


@pytest.mark.parametrize(
    ("limit", "reaches", "falls_short"), [("_OPENING_RECORDS", 3, 2), ("_OPENING_CHARACTERS", 16, 15)]
)
def test_the_header_is_looked_for_only_near_the_top(monkeypatch, limit, reaches, falls_short):
    content = "Tickets,\nMarch,\nid,text\n1,a\n"
    monkeypatch.setattr(finding, limit, reaches)
    assert table(content, "text").header_line == 3
    monkeypatch.setattr(finding, limit, falls_short)
    assert "has no column 'text'" in refusal(content, "text")
