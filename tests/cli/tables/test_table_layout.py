"""Finding a table's header, its separator and its quoting, however it was saved."""

import csv
import io
from random import Random

import pytest
from hypothesis import given, strategies as st

from tests.cli.tables.samples import CLEAN, ROWS, read, refusal, table
from typesafe_jev.cli.tables import finding
from typesafe_jev.cli.tables.reading import Row
from typesafe_jev.support.failures import InputError

SEMICOLONS = 'id;text;note\n1;Café, twice;"a;b"\n2;"He said ""no""\nand left";\n'

JSON_LINES = (
    '{"id": "1", "text": "Café, twice", "note": "a;b"}\n\n'
    '{"id": "2", "text": "He said \\"no\\"\\nand left", "note": ""}'
)

SAVED_AS = {
    "clean": CLEAN,
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CR": CLEAN.replace("\n", "\r"),
    "semicolons": SEMICOLONS,
    "tabs": 'id\ttext\tnote\n1\tCafé, twice\ta;b\n2\t"He said ""no""\nand left"\t\n',
    "separator line": "sep=;\n" + SEMICOLONS,
    "another separator, declared": "sep=|\n" + SEMICOLONS.replace(";", "|").replace("a|b", "a;b"),
    "typed title with a comma": "Tickets, March\n\n" + SEMICOLONS,
    "title that is a column's name": "Text\n\n" + CLEAN,
    "padded title": "Tickets,,\n,,\n" + CLEAN,
    "padded title with a comma": "Tickets, March;;\n" + SEMICOLONS,
    "typed title": "Tickets\n\n" + CLEAN,
    "remarks": "# Exported today\n# By the help desk\n# Two rows\n# UTF-8\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n2,", "\n,,\n  \n2,") + ",,\n\n",
    "spaces": CLEAN.replace("id,text,note", "id , text , note ").replace("1,", " 1 , "),
    "empty last column": CLEAN.replace("note\n", "note,\n").replace("a;b", "a;b,"),
    "short row": CLEAN.removesuffix(",\n"),
    "JSON Lines": JSON_LINES,
    "JSON Lines in UTF-16": JSON_LINES.encode("utf-16"),
}


@pytest.mark.parametrize("named", [(), ("TEXT",)])
@pytest.mark.parametrize("form", SAVED_AS)
def test_the_same_rows_however_the_file_was_saved(form, named):
    assert read(SAVED_AS[form], *named) == ROWS


@pytest.mark.parametrize("above", ["Tickets\n", "Exported,today\n", "Ticket,,Other\n"])
def test_a_named_column_or_the_flag_settles_where_the_header_is(above):
    with pytest.raises(InputError, match="--header-line"):
        read(above + CLEAN)
    assert read(above + CLEAN, "text") == read(above + CLEAN, header_line=2) == ROWS


@pytest.mark.parametrize("texts", [["a; b", "c", "d"], ["a, b", "c", "d"], ["only"]])
def test_one_column_is_not_cut_at_its_punctuation(texts):
    assert read("\n".join(["text", *texts])) == [{"text": text} for text in texts]


def test_one_column_that_looks_like_a_titled_table_is_not_guessed_at():
    content = "text\nHello, you\nBye, you\n"
    with pytest.raises(InputError, match="--header-line 1 or --header-line 2"):
        read(content)
    assert (
        read(content, "text")
        == read(content, header_line=1)
        == [{"text": "Hello, you"}, {"text": "Bye, you"}]
    )


@pytest.mark.parametrize(
    "content", ["id,kind\n1,text\n2,image\n", "kind\ntext\nimage\n", ",kind\n0,text\n1,a\n"]
)
def test_a_value_is_not_taken_for_a_column_that_is_missing(content):
    with pytest.raises(InputError, match="has no column 'text'"):
        read(content, "text")


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ("1,It broke\n2,Thanks\n", "1"),
        ("T-9;It broke\nT-10;Thanks\n", "T-9"),
        ("It broke\tyes\nThanks\tNo\n", "yes"),
        ("2026-03-01 09:30,It broke\n2026-03-02 10:00,Thanks\n", "2026-03-01 09:30"),
        ("1-Mar-2026,It broke\n2-Apr-2026,Thanks\n", "1-Mar-2026"),
        ("1,2,9\n3,4,5\n", "1"),
        ("ann@example.com,It broke\nbo@example.org,Thanks\n", "ann@example.com"),
        ("https://example.com/a\nhttps://example.com/b\n", "https://example.com/a"),
        ("0123456789abcdef,It broke\nfedcba9876543210,Thanks\n", "0123456789abcdef"),
        ("2024,It broke\n2025,Thanks\n", "2024"),
        ("I was charged twice.\nHow do I log in?\n", "I was charged twice."),
        ("I was charged twice.,billing\nPlease refund me!,billing\n", "I was charged twice."),
        ("1,It broke\n", "1"),
    ],
)
def test_a_table_with_no_header_is_refused_unless_the_user_says_that_it_has_one(content, value):
    for named in (), ("text",):
        with pytest.raises(InputError, match=rf"line 1: the table has no header, since '{value}' is a value"):
            read(content, *named)
    assert len(read(content, header_line=1)) == len(read(content, value)) == content.count("\n") - 1


@pytest.mark.parametrize(
    "content",
    [
        "country,2020,2025\nChad,5,6\nPeru,7,8\n",
        "2023,2024\n2010,1999\n2001,2015\n",
        ",0,1\n0,5,6\n1,7,8\n",
        "id,5,10\n1,3,4\n2,3,4\n",
        "Q1,Q2\nGood,Bad\nFine,Slow\n",
        "No,text\n1,It broke\n2,Thanks\n",
        "text,spam\nWin now,spam\nHello,ham\n",
        "What went wrong today?\nIt was too slow.\nI could not pay.\n",
        "Name,Tell us what happened.\nAnn,It was too slow.\nBo,I could not pay.\n",
        "Your full comment\nIt was slow\nI could not pay\n",
        "I like the product.\nAgree\nDisagree\n",
        "text\nHello\ntext\nBye\n",
        "No,2024,Q1\n",
    ],
)
def test_an_unusual_header_is_still_a_header(content):
    assert len(read(content)) == content.count("\n") - 1


def test_tab_separated_without_quoting():
    assert [row["text"] for row in read('id\ttext\n1\t"No" he said\n2\ta 5" nail\n')] == [
        '"No" he said',
        'a 5" nail',
    ]


def test_quotes_that_would_fuse_whole_rows_are_asked_about():
    content = 'id\ttext\n1\ta\n2\t"Never\n3\tb\n4\ta nail of 5"\n'
    with pytest.raises(InputError, match=r"line 3: .* --quoting off .* --quoting on"):
        read(content)
    assert [row["id"] for row in read(content, quoted=False)] == ["1", "2", "3", "4"]
    assert [row["id"] for row in read(content, quoted=True)] == ["1", "2"]


def test_a_stack_trace_is_not_taken_for_rows():
    trace = "Crash:" + "\n\tat a.B(B.java:1)" * 300
    assert read(f'id\ttext\n1\t"{trace}"\n') == [{"id": "1", "text": trace}]


@pytest.mark.parametrize(
    ("content", "how", "row"),
    [
        ("a,b;c\n1,2;3\n", {"delimiter": ";"}, {"a,b": "1,2", "c": "3"}),
        ("a,b;c\n1,2;3\n", {"delimiter": ""}, {"a,b;c": "1,2;3"}),
        ("a,b;c\n1,2;3\n", {"named": ["A"]}, {"a": "1", "b;c": "2;3"}),
        ("a,b;c\n1,2;3\n", {"named": ["a,b;c"]}, {"a,b;c": "1,2;3"}),
        ("sep=;\na,b;c\n1,2;3\n", {}, {"a,b": "1,2", "c": "3"}),
        ("a,b;c\n1,2;3\n4;5\n", {}, {"a,b": "1,2", "c": "3"}),
        ("a,b\tc\n1,2\t3\n", {"name": "a.TSV"}, {"a,b": "1,2", "c": "3"}),
        ("a,b\n1,2\n", {"name": "a.tsv"}, {"a": "1", "b": "2"}),
        ("id;price, EUR\n1;2,50\n", {}, {"id": "1", "price, EUR": "2,50"}),
        ("Why, and when?\nRain\n", {"name": "a.tsv"}, {"Why, and when?": "Rain"}),
        ("Notes; any\nRain\n", {}, {"Notes; any": "Rain"}),
        ("Tickets, March\n\nid,text\n1,a\n", {"named": ["text"]}, {"id": "1", "text": "a"}),
        ("Tickets, March\n\nid;price;note\n1;2,50\n", {}, {"id": "1", "price": "2,50", "note": ""}),
        ("Tickets, March;\n;\nid;price, EUR\n1;2,50\n", {}, {"id": "1", "price, EUR": "2,50"}),
        ('id;text;note\n1;"Hi\n\na, b\nc"\n', {}, {"id": "1", "text": "Hi\n\na, b\nc", "note": ""}),
    ],
)
def test_what_settles_the_separator(content, how, row):
    options = dict(how)
    assert read(content, *options.pop("named", ()), **options)[0] == row


def test_a_heading_that_was_escaped_for_a_spreadsheet_is_found_by_its_own_name():
    assert table("Tickets\nid,'@type\n1,a\n", "@type").header_line == 2


def test_a_header_of_any_length():
    names = [f"How content were you with part {number} of your last visit?" for number in range(1000)]
    assert list(read(";".join(names) + "\n" + "3;" * 999 + "3\n")[0]) == names


def test_quoted_indentation_is_kept():
    assert read('id,code\n1,"    pass"\n')[0]["code"] == "    pass"


def test_a_cell_longer_than_the_csv_module_allows_by_default():
    assert len(read(f'id,text\n1,"{"a, b " * 40_000}."\n2,c\n')[0]["text"]) == 200_001


PROSE = st.text("ab ,;\t\"'\\\n#é1", max_size=12).map(str.strip)


@given(
    st.integers(1, 4).flatmap(
        lambda width: st.lists(
            st.lists(PROSE, min_size=width, max_size=width).filter(any), min_size=1, max_size=8
        )
    ),
    st.sampled_from(",;\t"),
    st.booleans(),
    st.booleans(),
)
def test_a_saved_table_is_read_back_or_refused_but_never_misread(rows, separator, titled, named):
    header = ["text", "id", "team", "note"][: len(rows[0])]
    padding = [""] * (len(header) - 1)
    title = [["Tickets", *padding], ["", *padding]] if titled else []
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator).writerows([*title, header, *rows])
    try:
        found = read(saved.getvalue(), *header[:named])
    except InputError as error:
        refusal = str(error)
    else:
        refusal = None
        assert found == [dict(zip(header, row, strict=True)) for row in rows]
    assert refusal is None or (not named and "--header-line" in refusal)


CELL_PIECES = ["Hello,", "late, again", "a;b", "; ", '"', '""', "\n", "\n\n", "\t", "1,50", "é", "word ", "'"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("line_end", ["\r\n", "\n", "\r"])
def test_what_the_csv_module_writes_is_read_back(separator, quoting, line_end):
    random = Random(f"{separator}{quoting}{line_end}")
    for _ in range(40):
        header = random.sample(["id", "text", "team", "note", "Amount"], random.randint(2, 5))
        rows = [
            {
                name: "x" + "".join(random.choices(CELL_PIECES, k=random.randint(0, 6))).strip()
                for name in header
            }
            for _ in range(random.choice([1, 3, 30]))
        ]
        saved = io.StringIO()
        writer = csv.DictWriter(saved, header, delimiter=separator, quoting=quoting, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        assert read(saved.getvalue().replace("\n", line_end)) == rows


def test_a_table_tells_its_separator():
    assert [table(content).separator for content in ("a;b\n1;2\n", "a\n1\n", '{"a": 1}')] == [";", "", None]


@pytest.mark.parametrize(
    ("content", "named", "header_line", "columns"),
    [
        ("Text\n\nid,text\n1,a\n", ["text"], 3, ["id", "text"]),
        ("Tickets\n\ntext\na\n", ["text"], 3, ["text"]),
        ("sep=,\nid,text\n1,a\n", [], 2, ["id", "text"]),
        ("Tickets,\nMarch,\nid,text\n1,a\n", [], 3, ["id", "text"]),
        ("# Tickets, March\nid,text\n1,a\n", ["text"], 2, ["id", "text"]),
        ("# Tickets, March\nid;text\n1;a\n", [], 2, ["id", "text"]),
        ("Tickets, March\n\nteam,text\nbilling,a\n", ["text"], 3, ["team", "text"]),
        ("# Tickets, March\nteam,text\nbilling,a\n", ["text"], 2, ["team", "text"]),
        ("team, text\nbilling,a\nsales,b\n", [], 1, ["team", "text"]),
        ("team, text\nbilling,a\nsales,1\npost,b\n", [], 1, ["team", "text"]),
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
        ("Tickets, March\nid,text\n1,a\n", {}, "--header-line 1 or --header-line 2."),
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
