import json
import os
import signal
import subprocess
import sys
import threading
from itertools import islice
from pathlib import Path

import pytest

from tests.support import ROOT
from typesafe_jev.cli.tables import reading

TICKETS = "id,subject,body\nT-1,Refund,Charged twice\nT-2,Login,Locked out\nT-3,Thanks,All is well\n"
ANSWERS = ["urgent", "team", "team.confidence", "severity", "severity.level", "severity.confidence"]


@pytest.fixture
def batch(jev):
    def run(*flags, rows=TICKETS, name="rows.csv"):
        Path(name).write_text(rows, "utf-8")
        return jev("batch", name, "-q", "q.toml", *flags)

    return run


def numbered(count):
    return "id,text\n" + "".join(f"{n},Ticket {n}\n" for n in range(count))


def states(mock):
    return sorted((request.state for request in mock.requests), key=str)


def test_the_rows_come_back_with_their_answers(batch, jev_mock):
    jev_mock.when(question="urgent", state="twice").answer(0.93)
    done = batch("--key", "id")
    assert done.code == 0
    assert list(done.rows[0]) == ["id", "subject", "body", *ANSWERS, "error"]
    assert [(row["id"], row["error"]) for row in done.rows] == [("T-1", ""), ("T-2", ""), ("T-3", "")]
    assert done.rows[0]["urgent"] == "0.93"
    assert done.err.startswith("Rows judged: 3 of 3. Requests: 3.")
    assert states(jev_mock)[0] == {"subject": "Login", "body": "Locked out"}


def test_state_columns_go_in_the_order_and_the_spelling_given(batch, jev_mock):
    batch("--state", "Body", "--state", "subject")
    assert list(states(jev_mock)[0].items()) == [("Body", "All is well"), ("subject", "Thanks")]


def test_json_lines_keep_their_values_and_may_differ_in_columns(batch, jev_mock):
    rows = '{"id": 1, "tags": ["vip"]}\n{"id": 2, "text": "=hi"}\n'
    done = batch("--key", "id", rows=rows, name="rows.jsonl")
    first, second = map(json.loads, done.out.splitlines())
    assert (first["tags"], second["text"], second["error"]) == (["vip"], "=hi", None)
    assert states(jev_mock) == [{"tags": ["vip"]}, {"text": "=hi"}]
    as_csv = batch("--format", "csv", rows=rows, name="rows.jsonl").rows
    assert [(row["tags"], row["text"]) for row in as_csv] == [('["vip"]', ""), ("", "'=hi")]


@pytest.mark.parametrize(
    ("name", "start"), [("o.csv", "id,subject"), ("o.TSV", "id\tsubject"), ("o.jsonl", '{"id"')]
)
def test_the_name_of_the_output_gives_its_format(batch, name, start):
    assert batch("-o", name).out == ""
    assert Path(name).read_text("utf-8").startswith(start)
    assert not list(Path().glob("*.partial"))


def test_probabilities(batch):
    row = batch("--probabilities").rows[0]
    assert float(row["team.probabilities.billing"]) + float(
        row["team.probabilities.support"]
    ) == pytest.approx(1)
    assert row["severity.probabilities.2"]


def test_no_column_of_the_input_is_overwritten(batch):
    done = batch(rows="urgent,error,jev.error\nyes,disk full,x\n")
    row = done.rows[0]
    assert (row["urgent"], row["error"], row["jev.error"], row["jev.jev.error"]) == (
        "yes",
        "disk full",
        "x",
        "",
    )
    assert 0 <= float(row["jev.urgent"]) <= 1
    assert "'jev.urgent'" in done.err


def test_no_cell_or_header_is_a_formula(jev):
    Path("rows.csv").write_text("=id,text\n@A1,-x\n")
    Path("f.toml").write_text('version = 1\n[questions."+q"]\ntype = "choice"\ncriteria = ["=1+1"]\n')
    lines = jev("batch", "rows.csv", "-q", "f.toml").out.splitlines()
    assert lines == ["'=id,text,'+q,'+q.confidence,error", "'@A1,'-x,'=1+1,1.0,"]


def test_a_terminal_is_sent_no_control_characters(batch, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert batch(rows="id,text\n1,a\x1b[2J\n").rows[0]["text"] == "a\\x1b[2J"


def test_a_failed_row_has_its_error_in_its_place(batch, jev_mock):
    jev_mock.when(state="twice").fail("firewall")
    done = batch("--state", "body", rows=TICKETS + "T-4,Empty,\n")
    assert done.code == 3
    assert [row["error"].partition(":")[0] for row in done.rows] == [
        "FirewallError",
        "",
        "",
        "InvalidRequestError",
    ]
    assert [bool(row["urgent"]) for row in done.rows] == [False, True, True, False]
    assert "Not judged: 1 row, first at line 2. FirewallError: " in done.err
    assert "Not judged: 1 row, first at line 5. InvalidRequestError: " in done.err
    assert len(jev_mock.requests) == 3


def test_at_the_budget_every_row_is_written_and_nothing_paid_for_is_lost(batch, jev_mock):
    done = batch("--budget", "0.0002", rows=numbered(300))
    assert done.code == 3
    assert [row["id"] for row in done.rows] == list(map(str, range(300)))
    assert 0 < sum(bool(row["urgent"]) for row in done.rows) == len(jev_mock.requests) < 300
    assert all(row["urgent"] or row["error"].startswith("BudgetError") for row in done.rows)


def test_a_wrong_key_prints_no_rows_even_after_an_empty_one(batch, jev_mock):
    jev_mock.when().fail("bad_key")
    assert "401" in batch("--key", "id", rows="id,text\n1,\n2,Hello\n").refusal


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize(
    ("fault", "count", "is_replaced"),
    [("server_error", 5, False), ("server_error", 6, True), ("firewall", 6, True), ("firewall", 2, False)],
)
def test_which_incomplete_run_replaces_five_answers(batch, jev_mock, name, fault, count, is_replaced):
    batch("-o", name, rows=numbered(5))
    earlier = Path(name).read_text()
    jev_mock.when(state="Ticket 0").fail(fault)
    done = batch("-o", name, rows=numbered(count))
    assert done.code == 3
    assert (Path(name).read_text() != earlier) == is_replaced == ("left as it was" not in done.err)
    if (fault, is_replaced) == ("server_error", False):
        assert "Ticket 4" in Path(f"{name}.partial").read_text()


def test_it_says_when_a_column_holds_two_models(batch, reply_changes):
    models = iter(["jev-1.13.0", "jev-1.14.0", "jev-1.14.0"])
    assert "models" not in batch().err
    reply_changes.append(lambda reply: reply | {"model": next(models)})
    assert "2 models: jev-1.13.0, jev-1.14.0" in batch().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--state", "bdy"], "no column 'bdy'. Did you mean 'body'?"),
        (["--key", "ticket"], "Its columns are 'id', 'subject', 'body'."),
        (["-o", "rows.csv"], "already in use"),
        (["-o", "out.xlsx"], "End it in .csv, .tsv or .jsonl"),
        (["-o", "absent/out.csv"], "there is no folder"),
        (["--header-line", "0"], "a whole number from 1"),
    ],
)
def test_a_mistake_is_refused_before_any_request(batch, jev_mock, flags, cause):
    assert cause in batch(*flags).refusal
    assert not jev_mock.requests


def test_a_fault_on_the_last_line_is_found_before_any_request(batch, jev_mock):
    assert "line 502" in batch(rows=numbered(500) + "500,a,b\n").refusal
    assert not jev_mock.requests


def test_a_dry_run_needs_no_key_and_counts_what_a_run_pays(batch, jev_mock, monkeypatch):
    rows = numbered(260) + "260,\n"
    with monkeypatch.context() as patch:
        patch.delenv("TYPESAFE_API_KEY")
        dry = batch(
            "--key", "id", "--dry-run", "--format", "jsonl", "--cache", "c.db", "-o", "o.csv", rows=rows
        )
    assert (jev_mock.requests, list(Path().glob("[co].*"))) == ([], [])
    assert "nothing to judge: 1" in dry.err
    paid = batch("--key", "id", rows=rows).err
    assert f"Requests: {dry.json['requests']}. Input tokens: {dry.json['tokens']:,}." in paid


def test_rows_are_read_only_a_little_ahead_of_those_written(batch, monkeypatch):
    alive = most = 0

    class Counted(reading.Row):
        def __init__(self, *_):
            nonlocal alive, most
            alive += 1
            most = max(most, alive)

        def __del__(self):
            nonlocal alive
            alive -= 1

    monkeypatch.setattr(reading, "Row", Counted)
    assert len(batch("--budget", "0.008", rows=numbered(1500)).rows) == 1500
    assert 1 < most < 300


def test_a_killed_run_pays_only_for_the_rest(offline, jev_mock, jev_url):
    Path("rows.csv").write_text(numbered(200))
    arguments = ["batch", "rows.csv", "--noul", "Urgent?", "--key", "id", "-o", "out.csv", "--cache", "c.db"]
    reached = threading.Event()

    def is_late(asked):
        number = int(asked.state["text"].split()[1])
        if number >= 160:  # A stream runs only so far ahead, so the first rows have been written by now.
            reached.set()
        return number >= 160

    jev_mock.when(where=is_late).fail("stall")
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    process = subprocess.Popen([sys.executable, "-m", "typesafe_jev", *arguments], env=environment)
    try:
        assert reached.wait(60)
    finally:
        process.kill()
        process.wait()
    assert not Path("out.csv").exists()
    written = len(Path("out.csv.partial").read_text().splitlines()) - 1
    assert written >= 30
    jev_mock.reset()

    done = offline(*arguments)
    assert done.code == 0
    again = {int(state["text"].split()[1]) for state in states(jev_mock)}
    assert min(again) >= written
    assert f"200 of 200, {200 - len(again)} from the cache" in done.err
    assert len(Path("out.csv").read_text().splitlines()) == 201


def test_cached_rows_are_filled_in_however_far_below_the_stop_they_are(batch, jev_mock, monkeypatch):
    monkeypatch.setattr("typesafe_jev.cli.batch.judging._MOST_ROWS_HELD_BACK", 10)
    flags = ["--state", "text", "--cache", "c.db", "-o", "out.csv"]
    batch(*flags, rows="id,text\nlast,Seen before\n")
    jev_mock.when().fail("out_of_credit")
    assert "1 of 201, 1 from the cache" in batch(*flags, rows=numbered(200) + "last,Seen before\n").err


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_keeps_the_answers_that_waited_behind_a_slow_row(offline, jev_mock, jev_url):
    Path("rows.csv").write_text(numbered(5))
    jev_mock.when(state="Ticket 0").fail("stall")
    start = "import signal, sys; signal.signal(signal.SIGINT, signal.default_int_handler)"
    run = "from typesafe_jev.cli.main import main; sys.exit(main())"
    command = [sys.executable, "-c", f"{start}; {run}", "batch", "rows.csv", "--noul", "x", "-o", "out.csv"]
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TYPESAFE_LOG_LEVEL": "debug"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        answered = (line for line in process.stderr if line.startswith("response"))
        assert len(list(islice(answered, 4))) == 4
        process.send_signal(signal.SIGINT)
        notes = process.stderr.read()
    assert (process.returncode, Path("out.csv").exists()) == (130, False)
    assert "Stopped. Requests: 4." in notes
    assert [line[0] for line in Path("out.csv.partial").read_text().splitlines()[1:]] == list("1234")
