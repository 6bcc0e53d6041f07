"""Where a table's text comes from: files, pipes, encodings and limits."""

import io
import os
import sys
import threading
from pathlib import Path

import pytest

from tests.cli.tables.samples import CLEAN, ROWS, Terminal, read, refusal, table
from typesafe_jev.cli.tables import source
from typesafe_jev.cli.tables.reading import Row, Table
from typesafe_jev.support.failures import InputError

STDIN = Path("-")


@pytest.fixture
def piped(monkeypatch):
    def read(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        return Table(STDIN)

    return read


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


def test_a_line_past_the_limit(monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_CHARACTERS", 100)
    with pytest.raises(InputError, match="line 2: a line must be under 100 characters"):
        read("id,text\n1," + "a" * 200)


@pytest.mark.parametrize("header", ["text\nfirst\n", "id,text\r\n1,first\r\n"])
@pytest.mark.parametrize("appended", ["later\n", "2,café\n", "2,one\r\n3,two\r\n", "2,odd!\n"])
def test_utf_8_rows_under_a_utf_16_table_are_refused(header, appended):
    with pytest.raises(InputError, match=r'line 3: .*Save the table as "CSV UTF-8"'):
        read(b"\xff\xfe" + header.encode("utf-16-le") + appended.encode())


@pytest.mark.parametrize("last", ["晚上", "上", "ਘਰ", "ਪਰਤ", "ગુજરાતી", "Привет", "abਰ"])
def test_a_utf_16_table_may_end_in_any_script(last):
    assert read(b"\xff\xfe" + f"text\n{last}".encode("utf-16-le")) == [{"text": last}]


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


def test_files_that_were_joined_lose_the_bom_at_each_seam():
    assert list(table('\ufeff{"a": 1}\n\ufeff{"a": 2}\n')) == [Row(1, {"a": 1}), Row(2, {"a": 2})]


def test_utf_16_that_is_named_needs_its_bom():
    assert refusal("a,b\n1,2\n".encode("utf-16-le"), encoding="utf-16") == (
        'a.csv, line 1: this is not UTF-16 text. Save the table as "CSV UTF-8", '
        "or name its encoding, as in --encoding windows-1252."
    )


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_named_pipe_can_be_read_by_two_loops_at_once(tmp_path):
    texts = [f"row {number}" for number in range(5000)]
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["\n".join(["text", *texts])], daemon=True).start()
    table = Table(pipe)
    pairs = [(one.cells["text"], other.cells["text"]) for one, other in zip(table, table, strict=True)]
    assert pairs == [(text, text) for text in texts]
