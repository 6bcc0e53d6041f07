import csv
import io
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import given, strategies as st

from typesafe_jev.cli.shared.stops import InputError
from typesafe_jev.cli.shared.tables import source
from typesafe_jev.cli.shared.tables.reading import Table
from typesafe_jev.cli.shared.tables.writing import inert_cell, row_writer

CLEAN = 'id,text,note\n1,"Café, twice",a;b\n2,"He said ""no""\nand left",\n'
ROWS = [
    {"id": "1", "text": "Café, twice", "note": "a;b"},
    {"id": "2", "text": 'He said "no"\nand left', "note": ""},
]
SEMICOLONS = 'id;text;note\n1;Café, twice;"a;b"\n2;"He said ""no""\nand left";\n'
JSON_LINES = (
    '{"id": "1", "text": "Café, twice", "note": "a;b"}\n\n'
    '{"id": "2", "text": "He said \\"no\\"\\nand left", "note": ""}'
)


def read(content, *named, name="rows.csv", header_line=None, **options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = Table(path, named, header_line, **options)
        rows = [row.cells for row in table]
    assert len(table) == len(rows)
    return rows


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
        ",0,1\n0,5,6\n1,7,8\n",
        "id,5,10\n1,3,4\n2,3,4\n",
        "Q1,Q2\nGood,Bad\nFine,Slow\n",
        "No,text\n1,It broke\n2,Thanks\n",
        "text,spam\nWin now,spam\nHello,ham\n",
        "What went wrong today?\nIt was too slow.\nI could not pay.\n",
        "Name,Tell us what happened.\nAnn,It was too slow.\nBo,I could not pay.\n",
        "I like the product.\nAgree\nDisagree\n",
        "text\nHello\ntext\nBye\n",
        "No,2024,Q1\n",
    ],
)
def test_an_unusual_header_is_still_a_header(content):
    assert len(read(content)) == content.count("\n") - 1


def test_an_index_column_has_no_name():
    assert read(",text\n0,a\n1,b\n") == [{"": "0", "text": "a"}, {"": "1", "text": "b"}]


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


def test_a_header_of_any_length():
    names = [f"How content were you with part {number} of your last visit?" for number in range(1000)]
    assert list(read(";".join(names) + "\n" + "3;" * 999 + "3\n")[0]) == names


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-32", "mac-roman"])
def test_an_encoding_that_is_named(encoding):
    assert read(CLEAN.encode(encoding), encoding=encoding) == ROWS


def test_a_bom_outranks_the_encoding_that_is_named():
    assert read(CLEAN.encode("utf-8-sig"), encoding="cp1252") == ROWS


@pytest.mark.parametrize(
    ("encoding", "bad"), [("utf-8", b"\x92"), ("utf-16-le", b"\x00\xd8"), ("cp1252", b"\x81")]
)
def test_a_bad_byte_is_located(encoding, bad):
    content = ("id,text\r\n" + "1,é\r\n" * 9000 + "2,").encode(encoding) + bad + "a\n".encode(encoding)
    with pytest.raises(InputError, match=f"line 9002: this is not {encoding.upper()}"):
        read(content, encoding=encoding)


def test_quoted_indentation_is_kept():
    assert read('id,code\n1,"    pass"\n')[0]["code"] == "    pass"


def test_a_cell_longer_than_the_csv_module_allows_by_default():
    assert len(read(f'id,text\n1,"{"a, b " * 40_000}."\n2,c\n')[0]["text"]) == 200_001


def test_a_line_past_the_limit(monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 2: a line must be under 100 characters"):
        read("id,text\n1," + "a" * 200)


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


@pytest.mark.parametrize("header", ["text\nfirst\n", "id,text\r\n1,first\r\n"])
@pytest.mark.parametrize("appended", ["later\n", "2,café\n", "2,one\r\n3,two\r\n", "2,odd!\n"])
def test_utf_8_rows_under_a_utf_16_table_are_refused(header, appended):
    with pytest.raises(InputError, match=r'line 3: .*Save the table as "CSV UTF-8"'):
        read(b"\xff\xfe" + header.encode("utf-16-le") + appended.encode())


@pytest.mark.parametrize("last", ["晚上", "上", "ਘਰ", "ਪਰਤ", "ગુજરાતી", "Привет", "abਰ"])
def test_a_utf_16_table_may_end_in_any_script(last):
    assert read(b"\xff\xfe" + f"text\n{last}".encode("utf-16-le")) == [{"text": last}]
