"""Judging a sheet, labelling it and asking about it again sends what the first run sent."""

import csv
import json
from pathlib import Path

import pytest

TEXTS = ["- two things\n- to do", "@support hello", "=SUM(A1)", "'tis plain", "-5", ""]


def save(name, rows, delimiter=","):
    with open(name, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        writer.writeheader()
        writer.writerows(rows)


def rows_of(name):
    with open(name, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def sent(jev, jev_mock):
    """Runs a command, and gives the states that it sent and its notes."""

    def run(*arguments):
        earlier = len(jev_mock.requests)
        done = jev(*arguments, "--key", "id")
        return sorted(json.dumps(one.state) for one in jev_mock.requests[earlier:]), done.err

    save("rows.csv", [{"id": f"T-{n}", "text": text} for n, text in enumerate(TEXTS)])
    return run


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
def test_a_table_that_was_judged_twice_sends_the_same_states_a_third_time(sent, name):
    first, _ = sent("batch", "rows.csv", "-q", "q.toml", "--probabilities", "-o", name)
    second, notes = sent("batch", name, "-q", "q.toml", "-o", f"again-{name}")
    third, _ = sent("batch", f"again-{name}", "-q", "q.toml")
    assert len(first) == 5
    assert first == second == third
    assert "not sent: urgent, team, team.confidence and " in notes


def test_eval_of_a_sheet_that_was_labelled_in_a_european_spreadsheet(sent):
    first, _ = sent("batch", "rows.csv", "--noul", "Urgent?", "-o", "out.csv")
    rows = rows_of("out.csv")
    for number, row in enumerate(rows):
        row |= {"Urgent?": row["Urgent?"].replace(".", ","), "truth": number % 2}
    save("labelled.csv", rows, ";")
    states, notes = sent("eval", "labelled.csv", "--noul", "Pressing?", "--label", "Pressing?=truth")
    assert states == first, notes


def test_an_earlier_answer_is_sent_if_it_is_named_with_a_warning(sent):
    sent("batch", "rows.csv", "-q", "q.toml", "-o", "out.csv")
    states, notes = sent("batch", "out.csv", "-q", "q.toml", "--state", "team")
    assert '"team"' in states[0]
    assert "earlier answers, in team" in notes


@pytest.mark.parametrize(
    ("urgent", "error"), [("0.5", "disk full"), ("1", ""), ("high", ""), ("0.5", "OSError: x")]
)
def test_the_users_own_columns_of_those_names_are_sent_as_they_are(sent, urgent, error):
    state = {"text": "'=1", "urgent": urgent, "error": error}
    save("own.csv", [{"id": "1", **state}])
    assert sent("batch", "own.csv", "-q", "q.toml")[0] == [json.dumps(state)]


def test_the_guard_says_what_it_changed(sent):
    assert "3 cells in text gained an apostrophe" in sent("batch", "rows.csv", "-q", "q.toml")[1]
    assert "apostrophe" not in sent("batch", "rows.csv", "-q", "q.toml", "-o", "out.jsonl")[1]
    assert "=SUM" in Path("out.jsonl").read_text()


def write_nouls(*names):
    questions = [f'[questions.{name}]\ntype = "noul"\ninstructions = "Is it {name}?"\n' for name in names]
    Path("nouls.toml").write_text("version = 1\n" + "".join(questions))
    return "-q", "nouls.toml"


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.jsonl"])
@pytest.mark.parametrize("asked_next", [["spam"], ["rude", "spam"], ["urgent"]])
def test_earlier_nouls_are_recognised_whatever_is_asked_next(sent, name, asked_next):
    first, _ = sent("batch", "rows.csv", *write_nouls("urgent", "rude"), "-o", name)
    second, notes = sent("batch", name, *write_nouls(*asked_next))
    assert second == first
    assert "not sent: urgent, rude, error." in notes


def test_an_output_in_which_every_row_failed_is_recognised(sent):
    first, _ = sent("batch", "rows.csv", *write_nouls("urgent"))
    sent("batch", "rows.csv", *write_nouls("urgent"), "--budget", "0", "-o", "out.tsv")
    assert sent("batch", "out.tsv", *write_nouls("urgent"))[0] == first


def test_labels_may_be_typed_beside_the_readings(sent):
    rows = [{"id": n, "text": f"Order {n}", "urgent": "2E-05", "truth": n % 2, "error": ""} for n in range(4)]
    save("labelled.csv", rows)
    states, _ = sent("eval", "labelled.csv", *write_nouls("spam"), "--label", "spam=truth")
    assert states == [json.dumps({"text": row["text"]}) for row in rows]


def test_the_users_own_fractions_are_sent_again_with_the_same_questions(sent):
    save("rows.csv", [{"id": "1", "text": "Hello", "discount": "0.25"}])
    first, _ = sent("batch", "rows.csv", *write_nouls("urgent"), "-o", "out.csv")
    second, notes = sent("batch", "out.csv", *write_nouls("urgent"))
    assert second == first
    assert "sent as your own: discount." in notes


@pytest.mark.parametrize("name", ["out.csv", "out.tsv"])
def test_our_apostrophes_are_not_passed_on_to_another_format(sent, name):
    save("rows.csv", [{"id": "-a", "@text": "=1"}])
    first, _ = sent("batch", "rows.csv", "--noul", "Urgent?", "-o", name)
    second, _ = sent("batch", name, "--noul", "Spam?", "--state", "@text", "-o", "again.jsonl")
    assert second == first
    assert Path("again.jsonl").read_text().startswith('{"id": "-a", "@text": "=1", ')
