import csv
import json
from pathlib import Path

import pytest

POLICY = """
format = "typesafe-jev-policy"
version = 1
model = "jev-1.13.0"
mock = true
state = ["body", "subject"]

[questions.urgent]
type = "noul"
instructions = "urgent"
positive = true
precision = { cut = 0.7, target = 0.9, confidence = 0.975, right = 130, tried = 130 }
recall = { cut = 0.3, target = 0.9, confidence = 0.975, right = 150, tried = 150 }
"""
ROWS = "id,Subject,body\n1,a,high\n2,b,middle\n3,c,low\n4,,\n"


@pytest.fixture
def decide(jev, jev_mock):
    for word, reading in {"high": 0.7, "middle": 0.5, "low": 0.29}.items():
        jev_mock.when(state=word).answer(reading)

    def run(*flags, policy=POLICY, rows=ROWS):
        Path("rows.csv").write_text(rows)
        Path("policy.toml").write_text(policy)
        return jev("batch", "rows.csv", "--noul", "urgent", "--policy", "policy.toml", *flags)

    return run


def test_each_row_is_yes_no_or_for_a_person(decide):
    done = decide()
    assert [(row["urgent.decision"], row["unsure"]) for row in done.rows] == [
        ("true", ""),
        ("", "urgent"),
        ("false", ""),
        ("", "urgent"),
    ]
    assert "Rows for a person to look at: 2." in done.err
    assert "mock readings" in done.err
    lines = decide("--format", "jsonl").out.splitlines()
    assert [json.loads(line)["urgent.decision"] for line in lines] == [True, None, False, None]


def test_it_sends_the_policys_columns_to_the_policys_model(decide, jev_mock, monkeypatch):
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "jev-1.14.0")
    decide("--state", "Subject", "--state", "body")
    assert {(one.model, *one.state) for one in jev_mock.requests} == {("jev-1.13.0", "body", "subject")}


@pytest.mark.parametrize(
    ("flags", "changes", "cause"),
    [
        (["--model", "jev-latest"], {}, "is for jev-1.13.0, not jev-latest"),
        (["--state", "body"], {}, "made by sending body, subject"),
        (["-o", "policy.toml"], {}, "already in use"),
        ([], {"rows": "id,body\n1,a\n"}, "no column 'subject'"),
        ([], {"policy": POLICY.replace('"urgent"', '"Urgent?"')}, "wording"),
        ([], {"policy": POLICY.replace("state =", "# state =")}, "not made from a table"),
    ],
)
def test_what_the_cuts_do_not_hold_for_is_refused_unpaid(decide, jev_mock, flags, changes, cause):
    done = decide(*flags, **changes)
    assert (done.code, done.out, jev_mock.requests) == (2, "", [])
    assert cause in done.err


def test_a_policy_from_the_mock_stops_a_real_batch_at_its_first_answer(decide, jev_mock, monkeypatch):
    transport = type(jev_mock.transport)
    handle = transport.handle_request

    def as_a_real_host(self, request):
        reply = handle(self, request)
        del reply.headers["x-jev-mock"]
        return reply

    monkeypatch.setattr(transport, "handle_request", as_a_real_host)
    done = decide(rows="id,Subject,body\n" + "".join(f"{n},{n},high\n" for n in range(3000)))
    assert (done.code, done.out, "decides no real answer" in done.err) == (2, "", True)
    assert jev_mock.request_count < 2000


def test_another_models_answer_is_never_decided(decide, reply_changes):
    def moved(reply):
        return reply | {"model": "jev-1.14.0"} if reply["answers"]["urgent"]["noul"] < 0.4 else reply

    reply_changes.append(moved)
    row = decide().rows[2]
    assert (row["urgent.decision"], row["unsure"], row["error"][:12]) == ("", "urgent", "PolicyError:")
    reply_changes.append(lambda reply: reply | {"model": "jev-1.14.0"})
    done = decide()
    assert (done.code, done.out) == (2, "")
    assert "jev-1.14.0 answered" in done.err


def test_it_needs_no_questions(decide, jev):
    with_questions = decide()
    done = jev("batch", "rows.csv", "--policy", "policy.toml")
    assert done.out == with_questions.out
    assert "no shares to compare for urgent" in done.err


def test_a_policy_for_a_mean_is_asked_and_priced_that_many_times(decide, jev_mock):
    policy = POLICY.replace("mock = true", "repeats = 3")
    assert "9 requests" in decide("--dry-run", policy=policy).out
    done = decide("--cache", "cache.sqlite", policy=policy)
    assert (done.rows[0]["urgent.decision"], jev_mock.request_count) == ("true", 9)
    assert "the cache is not used" in done.err


def test_a_line_of_json_may_lack_a_column(decide, jev):
    decide()
    Path("rows.jsonl").write_text('{"subject": "a", "body": "low"}\n{"body": "high"}\n')
    lines = jev("batch", "rows.jsonl", "--policy", "policy.toml").out.splitlines()
    assert [json.loads(line)["urgent.decision"] for line in lines] == [False, True]


def test_the_shares_of_a_labelled_pool_are_those_of_all_its_rows_and_a_shift_is_printed(jev, jev_mock):
    def write_table(name, urgent_rows):
        texts = ["high" if number < urgent_rows else "low" for number in range(600)]
        Path(name).write_text("id,text\n" + "".join(f"{n},{text} {n}\n" for n, text in enumerate(texts)))

    jev_mock.when(state="high").answer(0.9)
    jev_mock.when(state="low").answer(0.1)
    write_table("pool.csv", 180)
    write_table("later.csv", 30)
    label = "label pool.csv --noul urgent --key id --target urgent:precision=0.9 --labels labels.csv"
    for _ in range(4):
        jev(*label.split(), "--save-policy", "policy.toml")
        with open("labels.csv", encoding="utf-8-sig", newline="") as sheet:
            rows = [row | {"urgent": "high" in row["text"]} for row in csv.DictReader(sheet)]
        with open("labels.csv", "w", encoding="utf-8", newline="") as sheet:
            writer = csv.DictWriter(sheet, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    assert "hift" not in jev("batch", "pool.csv", "--policy", "policy.toml").err
    done = jev("batch", "later.csv", "--policy", "policy.toml")
    assert "urgent: yes for 5.0% of 600 rows, against 30.0% when the policy was made" in done.err
    assert done.code == 0
