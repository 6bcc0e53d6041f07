import csv
import json
from pathlib import Path

import pytest

QUESTIONS = """version = 1
[questions.topics]
type = "each"
instructions = "Is it about this?"
criteria = ["billing", "delivery", "rare"]
"""
ASKED = ["-q", "tags.toml", "--key", "id", "--model", "jev-1.14.0"]
EVAL = ["eval", "rows.csv", *ASKED, "--label", "topics=tags"]
LONG = "Thanks, we will look into it.\n" * 5000 + "About my bill."


@pytest.fixture
def rows(jev, jev_mock):
    Path("tags.toml").write_text(QUESTIONS)
    jev_mock.when(question="topics.billing", state="my bill").answer(0.95)
    jev_mock.when(question="topics.delivery", state="parcel").answer(0.95)
    jev_mock.when().answer(0.05)

    def write(*more):
        kinds = [("my bill", "billing"), ("parcel, my bill", "Delivery, billing"), ("Hi", "")]
        with open("rows.csv", "w", newline="") as file:
            table = [(n, f"{text} {n}", tags) for n, (text, tags) in enumerate([*more, *kinds * 20])]
            csv.writer(file).writerows([("id", "text", "tags"), *table])

    return write


def test_from_tags_to_a_policy_and_a_batch(jev, rows):
    rows()
    scored = jev(*EVAL, "--target", "topics:precision=0.7", "--save-policy", "policy.toml")
    assert (scored.code, "same label: topics.rare" in scored.out) == (0, True)
    first = jev("batch", "rows.csv", *ASKED, "--policy", "policy.toml").rows[0]
    assert (first["topics.billing"], first["topics.rare"]) == ("0.95", "0.05")
    assert first["topics.billing.decision"] != first["topics.delivery.decision"]


@pytest.mark.parametrize(
    ("flags", "names"),
    [
        (["--precision", "0.7"], ["topics.billing", "topics.delivery"]),
        (["--target", "precision=0.7"], ["topics.billing", "topics.delivery"]),
        (["--target", "topics.delivery:precision=0.7"], ["topics.delivery"]),
    ],
)
def test_targets(jev, rows, flags, names):
    rows()
    assert list(jev(*EVAL, *flags, "--json").json["thresholds"]) == names


def test_a_target_for_a_tag_that_no_row_has_is_refused_unasked(jev, jev_mock, rows):
    rows()
    assert "all alike" in jev(*EVAL, "--target", "topics.rare:precision=0.7").refusal
    assert jev_mock.request_count == 0


def test_a_long_row_fails_with_advice_that_works(jev, jev_mock, rows):
    rows((LONG, "billing"))
    batch = ["batch", "rows.csv", *ASKED, "--state", "text", "--format", "jsonl"]
    failed = jev(*batch)
    assert (failed.code, "give --split" in failed.out) == (3, True)
    planned, before = jev(*batch, "--split", "--dry-run").json, jev_mock.request_count
    judged = jev(*batch, "--split")
    assert (judged.code, json.loads(judged.out.splitlines()[0])["topics.billing"]) == (0, 0.95)
    assert planned["requests"] == jev_mock.request_count - before == 62


def test_eval_and_label_split_too(jev, jev_mock, rows):
    rows((LONG, "billing"))
    assert jev(*EVAL, "--split", "--json").json["complete"]
    label = [
        "label",
        "rows.csv",
        *ASKED,
        "--labels",
        "labels.csv",
        "--target",
        "topics.billing:precision=0.7",
    ]
    assert jev(*label, "--split", "--dry-run", "--json").json["requests"] == 62
    jev(*label, "--split")
    assert [request.status for request in jev_mock.requests] == [200] * 124
