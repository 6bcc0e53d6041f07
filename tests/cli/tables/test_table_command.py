"""Tables as the command takes them: its flags, pipes, repeated columns and no rows."""

from pathlib import Path

import pytest

JIRA = "Key,Labels,Labels,Labels (2),Text\nW-1,auth,web,x,It fails.\n"


@pytest.fixture
def batch(jev):
    def run(content, *flags):
        Path("rows.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return jev("batch", "rows.csv", "--noul", "urgent", *flags)

    return run


@pytest.mark.parametrize(
    ("content", "flags", "state"),
    [
        ("a|b\n1|2\n", ["--delimiter", "|"], {"a": "1", "b": "2"}),
        ("a,b\tc\n1,2\t3\n", ["--delimiter", "TAB"], {"a,b": "1,2", "c": "3"}),
        ("a,b\n1,2\n", ["--delimiter", "none"], {"a,b": "1,2"}),
        ('a,b\n"1,2"\n', ["--quoting", "off"], {"a": '"1', "b": '2"'}),
        (b"a\nCaf\xe9\n", ["--encoding", "Windows-1252"], {"a": "Café"}),
    ],
)
def test_flags_say_how_to_read(batch, jev_mock, content, flags, state):
    assert batch(content, *flags).code == 0
    assert [request.state for request in jev_mock.requests] == [state]


@pytest.mark.parametrize("flags", [("--delimiter", ";;"), ("--encoding", "base64"), ("--encoding", "utf-16")])
def test_a_flag_that_cannot_work_is_refused(batch, flags):
    assert flags[0] in batch("a\n1\n", *flags).refusal


def test_a_repeated_name_is_kept_if_it_is_not_sent(batch):
    header, row = batch(JIRA, "--state", "text").out.splitlines()
    assert header.startswith("Key,Labels,Labels,Labels (2),Text,")
    assert row.startswith("W-1,auth,web,x,It fails.,")
    as_json = batch(JIRA, "--state", "text", "--format", "jsonl").json
    assert [as_json[name] for name in ("Labels", "Labels (3)", "Labels (2)")] == ["auth", "web", "x"]


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        (["--key", "key"], {"Labels": ["auth", "web"], "Labels (2)": "x", "Text": "It fails."}),
        (["--state", "labels"], {"labels": ["auth", "web"]}),
        (["--state", "Labels (3)"], {"Labels (3)": "web"}),
    ],
)
def test_columns_with_one_name_are_sent_as_a_list(batch, jev_mock, flags, state):
    assert batch(JIRA, *flags).out.startswith("Key,Labels,Labels,Labels (2),Text,")
    assert [request.state for request in jev_mock.requests] == [state]


def test_a_list_leaves_out_the_cells_that_pad_it(batch, jev_mock):
    done = batch("Key,Labels,Labels\nW-1,auth,\nW-2,,\n", "--key", "Key")
    assert [request.state for request in jev_mock.requests] == [{"Labels": ["auth"]}]
    assert "nothing to judge" in done.rows[1]["error"]


def test_a_json_line_of_only_white_space_is_not_sent(batch, jev_mock):
    done = batch('{"body": " \\n"}\n{"body": 0}\n')
    assert [request.state for request in jev_mock.requests] == [{"body": 0}]
    assert "nothing to judge" in done.out.splitlines()[0]


def test_a_repeated_name_cannot_be_the_key(batch):
    assert "line 1: 2 columns are named 'Labels'" in batch(JIRA, "--key", "Labels").refusal


@pytest.mark.parametrize(
    ("name", "content", "written"),
    [("rows.csv", "id,text\n", "id,text,urgent,error\n"), ("rows.jsonl", "", ""), ("-", "\n", "")],
)
@pytest.mark.parametrize("flags", [(), ("--key", "id", "--state", "text")])
def test_a_table_with_no_rows_gives_an_empty_result(jev, name, content, written, flags):
    Path(name).write_text(content)
    done = jev("batch", name, "--noul", "urgent", *flags, stdin=content.encode())
    assert (done.code, done.out) == (0, written)
    assert "Rows judged: 0 of 0" in done.err


def test_a_table_with_no_rows_is_never_a_passed_evaluation(jev):
    Path("rows.csv").write_text("text,truth\n")
    assert "no cases" in jev("eval", "rows.csv", "--noul", "urgent", "--label", "urgent=truth").refusal


@pytest.mark.parametrize(
    ("piped", "start"), [("id\ttext\n1\ta\n", "id\ttext\t"), ('{ "id": 1, "text": "a"}\n', '{"id": 1, ')]
)
def test_standard_input_comes_out_in_its_own_format(jev, jev_mock, piped, start):
    done = jev("batch", "-", "--noul", "urgent", "--key", "id", stdin=piped.encode("utf-16"))
    assert done.out.startswith(start)
    assert [request.state for request in jev_mock.requests] == [{"text": "a"}]


def test_a_judged_sheet_sends_the_states_that_its_source_sent(jev, jev_mock):
    Path("rows.csv").write_text("+text,note\n- refund me,'tis late\n@sam look,=1\n")
    jev("batch", "rows.csv", "--noul", "Urgent?", "-o", "judged.csv")
    again = jev("batch", "judged.csv", "--noul", "Urgent?")
    assert "not sent: Urgent?" in again.err
    states = [request.state for request in jev_mock.requests]
    assert sorted(states[2:], key=str) == sorted(states[:2], key=str)
