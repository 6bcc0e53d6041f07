"""A table's columns, JSON Lines, and what a refusal tells the user."""

import io

import pytest

from tests.cli.tables.samples import CLEAN, read, refusal, table
from typesafe_jev.cli.tables import reading
from typesafe_jev.cli.tables.writing import row_writer
from typesafe_jev.support.failures import InputError


def test_an_index_column_has_no_name():
    assert read(",text\n0,a\n1,b\n") == [{"": "0", "text": "a"}, {"": "1", "text": "b"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "no header"),
        ("a.csv", CLEAN.encode("cp1252"), "line 2: this is not UTF-8.*--encoding"),
        ("a.csv", CLEAN.replace("é", "e").encode("utf-16-le"), "without a BOM.*--encoding"),
        ("a.csv", CLEAN + '3,"open,\n4,b,\n', "line 5: a quoted cell is not closed"),
        ("a.csv", CLEAN + "3,one,two,three\n", "line 5: column 4 has a value but no name.*--delimiter"),
        ("a.csv", '"id,text\n1,a\n', "line 1: a quoted cell is not closed.*--quoting off.*--delimiter"),
        ("a.csv", "a,b;c\n1,2;3\n", "line 1: .* --delimiter ',' or --delimiter ';'"),
        ("a.csv", "id|text\n1|a\n", r"line 1: .* --delimiter '\|' or --delimiter none"),
        ("a.tsv", "Why, and when?\nRain, today\n", "line 1: .* --delimiter ',' or --delimiter none"),
        ("a.csv", "Tickets, March\n\nid,text\n1,a\n", "--header-line 1 or --header-line 3"),
        ("a.csv", "Tickets; March\nid,text\n1,a\n", "--header-line 1 or --header-line 2"),
        ("a.csv", 'id;text\n1;"Hi,\n\nlate, again\nBye, Ann\n', "line 2: a quoted cell is not closed"),
        ("a.txt", '[\n  {"a": 1}\n]\n', "line 1: JSON Lines has one JSON object a line"),
        ("a.csv", "Tickets\n\ntext\na\nb\n", "--header-line 1 or --header-line 3"),
        ("a.XLSX", b"PK\x03\x04", "is a workbook"),
        ("a.jsonl", '{"a": 1}\n{"a": \n', "line 2: JSON Lines has one JSON object a line"),
        ("a.jsonl", '{"a": NaN}\n', "NaN and Infinity are not JSON"),
        ("a.jsonl", '{"a": ' + "[" * 5000, "recursion limit"),
        ("a.json", '[{"a": 1}]', "this is no object"),
        ("a.jsonl", "".join(f'{{"c{n}": 1}}\n' for n in range(16_385)), "16,384 columns"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_read_with_certainty_is_refused(name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name=name)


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


def test_an_optional_column_is_found_however_its_heading_is_spelt():
    rows = table("id, Jev  Mock ,text\n1,yes,a\n")
    assert rows.find_column("jev mock") == rows.columns[1]
    assert rows.find_column("note") is None
