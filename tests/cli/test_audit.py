"""`jev audit`, through a sheet and on the keyboard."""

import json
import re
import shlex
import shutil
from pathlib import Path

import httpx
import pytest

from tests.cli.sheets import filled, read, tickets, write
from tests.policies import policy_text
from tests.support import DATA, ROOT
from typesafe_jev import JevClient, Policy

PRECISION = {"precision": (0.7, 0.6)}  # It holds after 9 right rows.
ACCURACY = {"accuracy": (0.7, 0.6)}
MOVE = ("--model", "jev-1.16.0", "--save-policy", "policy.toml")


def write_policy(**contents):
    Path("policy.toml").write_text(policy_text(**contents))


def fill_in(team="billing"):
    write("labels.csv", [row | {"team": team} for row in filled(read())])


@pytest.fixture
def audit(jev, jev_mock):
    jev_mock.when(question="urgent", state="Fire").answer(0.87)
    jev_mock.when(question="urgent").answer(0.13)
    jev_mock.when(question="team", model="jev-1.13.0").answer({"post": 0.87})
    jev_mock.when(question="team").answer({"billing": 0.87})
    write("rows.csv", [row | {"private": "hidden"} for row in tickets(30)])
    write_policy(urgent=PRECISION, team=ACCURACY)
    return lambda *flags: jev(
        "audit", "policy.toml", "rows.csv", "--key", "id", "--labels", "labels.csv", *flags
    )


def test_from_open_to_holding_through_a_sheet(audit, jev_mock):
    first = audit("--rows", "20")
    assert first.code == 3
    assert "Fill in the columns 'urgent', 'team' of labels.csv for 20 rows" in first.out
    assert "urgent: Is it urgent?\n  yes: Money is at stake\n" in first.out
    assert "team: Whose?\n  billing: Charges\n  post: Mail\n" in first.out
    assert list(read()[0]) == ["id", "text", "urgent", "team", "jev.chosen"]
    assert {row["urgent"] + row["team"] for row in read()} == {""}
    assert "0.87" not in first.out + Path("labels.csv").read_text("utf-8")
    fill_in()
    done = audit()
    assert (done.code, "urgent: precision 60% holds." in done.out, "Fill in" in done.out) == (0, True, False)
    assert (len(read()), jev_mock.request_count) == (20, 30)
    assert {(request.model, *request.state) for request in jev_mock.requests} == {("jev-1.14.0", "text")}


def test_a_new_model_gets_the_whole_policy_or_nothing(audit):
    before = Path("policy.toml").read_bytes()
    assert "policy.toml was not written" in audit(*MOVE).err
    fill_in()
    worse = audit(*MOVE, "--model", "jev-1.13.0", "--json")
    assert (worse.code, worse.json["verdict"], worse.json["model"]) == (1, "broken", "jev-1.13.0")
    assert [promise["verdict"] for promise in worse.json["promises"]] == ["holds", "broken"]
    assert Path("policy.toml").read_bytes() == before

    assert audit(*MOVE).code == 0
    moved = Policy.load("policy.toml")
    assert (moved.model, moved.names) == ("jev-1.16.0", ["urgent", "team"])
    assert "Yes when the probability of yes is 0.70 or more" in str(moved)
    assert audit().code == 0

    write("rows.csv", [row for row in tickets(400) if "Note" in row["text"]])
    assert "Shift in urgent: yes for 0.0% of 200 rows, against 50.0%" in audit().out
    assert audit("--json").json["shifts"][0]["question"] == "urgent"


def test_labels_belong_to_their_text_and_copies_count_once(audit):
    audit()
    fill_in()
    write("rows.csv", [row | {"id": f"new-{row['id']}"} for row in reversed(tickets(30))])
    assert audit().code == 0
    write("rows.csv", [row | {"id": f"{row['id']}-{copy}"} for row in tickets(8) for copy in range(10)])
    done = audit()
    assert (done.code, "4 of 4 rows went right" in done.out, "too few rows" in done.out) == (3, True, True)
    write("rows.csv", [row | {"text": row["text"] + " again"} for row in tickets(30)])
    done = audit("--json")
    assert (done.code, done.json["labels"], "30 labels for rows outside" in done.err) == (3, 0, True)
    assert sum(bool(row["team"]) for row in read()) == 30


def test_labels_that_may_have_chosen_a_threshold_are_no_evidence_for_it(audit, jev, jev_mock):
    def label(sheet):
        question = ("--noul", "urgent", "--target", "precision=0.6")
        return jev("label", "rows.csv", *question, "--key", "id", "--state", "text", "--labels", sheet)

    write_policy(urgent=PRECISION)
    label("chosen.csv")
    write("typed.csv", filled(tickets(30)))
    audit()
    write("labels.csv", filled(read()))
    sheets = {path: path.read_bytes() for path in Path().glob("*.csv")}
    sent = jev_mock.request_count

    assert "is a sheet of `jev label`" in audit("--labels", "chosen.csv").refusal
    assert "row '0000': its cell in the column 'jev.chosen'" in audit("--labels", "typed.csv").refusal
    write_policy(urgent={"precision": (0.8, 0.6)})
    assert "from an audit of other thresholds" in audit().refusal
    assert "is the sheet of an audit" in label("labels.csv").refusal
    assert (
        "no random sample"
        in jev("eval", "labels.csv", "--noul", "urgent", "--label", "urgent=urgent").refusal
    )
    assert ({path: path.read_bytes() for path in sheets}, jev_mock.request_count) == (sheets, sent)


def test_the_mock_never_vouches_for_a_real_policy(audit, jev_mock, monkeypatch):
    def as_a_real_host(request):
        reply = jev_mock.transport.handle_request(request)
        return httpx.Response(reply.status_code, content=reply.read())

    write_policy(urgent=PRECISION, team=ACCURACY, mock=False)
    with monkeypatch.context() as patch:
        patch.setattr(
            "typesafe_jev.cli.shared.service.JevClient",
            lambda **options: JevClient(transport=httpx.MockTransport(as_a_real_host), **options),
        )
        audit()
        fill_in()
        real = audit()
    assert (real.code, "mock" in real.out) == (0, False)
    before = Path("policy.toml").read_bytes()
    done = audit(*MOVE)
    assert (done.code, done.out, "error: The mock answered" in done.err) == (2, "", True)
    assert Path("policy.toml").read_bytes() == before


def test_rows_that_failed_are_no_pass(audit, jev_mock):
    audit()
    fill_in()
    write("rows.csv", [*tickets(30), {"id": "a", "text": "Blocked"}])
    jev_mock.when(state="Blocked").fail("firewall")
    jev_mock.when(state="Unlucky").fail("server_error")
    done = audit()
    assert (done.code, "The policy could not decide 1 row." in done.out) == (0, True)
    write("rows.csv", [*tickets(30), {"id": "a", "text": "Blocked"}, {"id": "b", "text": "Blocked too"}])
    done = audit("--json")
    assert (done.code, done.json["failed"], done.json["to_label"]) == (3, ["a", "b"], [])
    write("rows.csv", [*tickets(30), {"id": "a", "text": "Unlucky"}])
    done = audit(*MOVE)
    assert (done.code, done.out, Policy.load("policy.toml").model) == (3, "", "jev-1.14.0")
    assert "the answers are kept in .labels.csv.cache" in done.err


def test_each_of_several_readings_is_paid_for_once_and_within_one_budget(audit, jev_mock):
    write_policy(urgent=PRECISION, team=ACCURACY, repeats=2)
    priced = audit("--dry-run", "--json").json
    assert (priced["requests"], jev_mock.request_count) == (60, 0)
    assert audit("--budget", priced["cost"] * 0.75).code == 3
    assert 30 < jev_mock.request_count <= 45
    assert audit("--dry-run", "--json").json["requests"] == 60 - jev_mock.request_count
    audit()
    fill_in()
    assert (audit().code, jev_mock.request_count) == (0, 60)


def test_a_second_judges_answers_come_from_a_column(audit):
    write_policy(team={"accuracy": (0.9, 0.6), "second": True})
    write("rows.csv", [row | {"good": "billing", "bad": "post"} for row in tickets(30)])
    assert "--escalate-to team=COLUMN" in audit().refusal
    audit("--escalate-to", "team=good")
    assert list(read()[0]) == ["id", "text", "team", "jev.chosen"]
    fill_in()
    assert [audit("--escalate-to", f"team={column}").code for column in ("good", "bad")] == [0, 1]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--model", "jev-latest"], "Name the version"),
        (["--state", "private"], "Leave out --state"),
        (["--escalate-to", "team=private"], "has no second judge"),
        (["--labels", "rows.csv"], "already in use"),
        (["--save-policy", "labels.csv"], "already in use"),
        (["--save-policy", "missing/policy.toml"], "no folder"),
    ],
)
def test_a_mistake_is_refused_before_any_request(audit, jev_mock, flags, cause):
    assert cause in audit(*flags).refusal
    assert not jev_mock.requests


def test_the_manuals_commands_take_a_policy_through_its_life(jev, jev_mock):
    page = (ROOT / "docs" / "auditing.md").read_text("utf-8").replace("\\\n", "")
    label, batch, audit, move = (shlex.split(line) for line in re.findall(r"^jev (\w.*)", page, re.M))
    Path("questions.toml").write_text('version = 1\n[questions.urgent]\ntype = "noul"\ninstructions = "Now?"')
    jev_mock.when(state="Fire").answer(0.9)
    jev_mock.when().answer(0.1)
    write("june.csv", tickets(200))
    write("december.csv", [row for row in tickets(300)[200:] if "Fire" in row["text"]])
    jev(*label, "--rows", "60")
    write("labels.csv", filled(read()))
    assert jev(*label).code == 0
    assert "Shift in urgent" in jev(*batch).err
    assert jev(*audit).code == 3
    write("audit.csv", filled(read("audit.csv")))
    assert (jev(*audit).code, jev(*move).code) == (0, 0)
    assert Policy.load("policy.toml").model == "jev-1.16.0"


def test_the_stored_sheet_opens(audit):
    shutil.copy(DATA / "formats" / "audit-2.csv", "labels.csv")
    done = audit("--json")
    assert (done.code, done.json["labels"], "not used" in done.err) == (0, 40, False)


def test_on_the_keyboard_a_row_is_asked_about_whole_and_gives_no_reading_away(audit, monkeypatch, capsys):
    screens = []
    keys = iter("y1u1q")

    def press():
        screens.append(capsys.readouterr().out)
        return next(keys, "y" if "Is it urgent?" in screens[-1] else "1")

    monkeypatch.setattr("typesafe_jev.cli.audit.session.uses_keyboard", lambda args: True)
    monkeypatch.setattr("click.getchar", press)
    write("rows.csv", [row for row in tickets(30) if "Fire" in row["text"]])
    assert audit().code == 3
    assert [(row["urgent"], row["team"]) for row in read()] == [("yes", "billing")]
    first, second, third, undone, _ = screens
    assert all(read()[0]["text"].lstrip("'") in screen for screen in (first, second, undone))
    assert ("yes: Money is at stake" in first, "billing: Charges" in second) == (True, True)
    assert (undone, "2 labels so far" in third) == (second, True)

    assert audit().code == 0
    assert len(read()) == 9
    assert "Holding: urgent (precision).\nStill open: team (accuracy)." in screens[-1]
    assert not any("0.87" in screen or "right" in screen for screen in screens)


@pytest.mark.parametrize("lacking", [0, 7], ids=["the first line", "a later line"])
def test_a_line_of_json_may_lack_a_column_as_in_a_batch(audit, jev, lacking):
    write_policy(urgent=PRECISION, state=("subject", "text"))
    rows = [row | {"subject": "Help"} for row in tickets(30)]
    del rows[lacking]["subject"]
    Path("rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    assert jev("batch", "rows.jsonl", "--policy", "policy.toml").code == 0

    command = ["audit", "policy.toml", "rows.jsonl", "--key", "id", "--labels", "labels.csv", "--json"]
    first = jev(*command)
    assert (first.code, first.json["failed"]) == (3, [])
    fill_in()
    assert jev(*command, "--save-policy", "renewed.toml").code == 0
    # A program that loads the renewed policy must still be refused a state that lacks a field.
    assert "optional_fields" not in Path("renewed.toml").read_text()
