"""`row()`: answers as one flat dict."""

import json
from enum import Enum, IntEnum

import pytest

from tests.triage import Team, Triage
from typesafe_jev import Box, Choice, InvalidRequestError, Text

ROW = {
    "urgent": 0.93,
    "team": "billing",
    "team.confidence": 0.6,
    "severity": 1.1,
    "severity.level": 1,
    "severity.confidence": 0.55,
}


@pytest.fixture
def jev(jev_mock, jev_mock_client):
    jev_mock.when(question="urgent").answer(0.93)
    jev_mock.when(question="team").answer({Team.BILLING: 0.8})
    jev_mock.when(question="severity").answer([0.1, 0.7, 0.2])
    return jev_mock_client


def test_a_row_is_flat_and_holds_plain_values_in_the_order_asked(jev):
    row = jev.ask("x", Triage).row()
    assert repr(row) == repr(ROW) == repr(json.loads(json.dumps(row)))


def test_every_kind_of_result_has_a_row(jev):
    split = jev.ask_split(Text("Some prose."), Triage)
    for result in (split, split.parts[0], jev.ask_repeated("x", Triage)):
        assert result.row() == pytest.approx(ROW)


def test_probabilities_are_added_on_request(jev):
    assert jev.ask("x", Triage).row(probabilities=True) == ROW | {
        "team.probabilities.billing": 0.8,
        "team.probabilities.platform": 0.2,
        "severity.probabilities.0": 0.1,
        "severity.probabilities.1": 0.7,
        "severity.probabilities.2": 0.2,
    }


def test_a_box_gives_its_edges(jev_mock, jev_mock_client):
    edges = {"top": 0.1, "bottom": 0.2, "left": 0.3, "right": 0.4, "confidence": 0.5}
    jev_mock.when().answer(edges)
    assert jev_mock_client.ask("x", {"mug": Box("the mug")}).row() == {
        f"mug.{k}": v for k, v in edges.items()
    }


def test_keys_and_options_that_are_not_text_are_spelt_out(jev_mock, jev_mock_client):
    size, mood = IntEnum("Size", ["SMALL"]), Enum("Mood", {"UP": "up"})
    questions = {("app.py", 2): Choice("?", size), Team.BILLING: Choice("?", mood), 2.5: Choice("?", ["a"])}
    row = jev_mock_client.ask("x", questions).row()
    assert repr(list(row.items())[::2]) == repr([("app.py:2", "SMALL"), ("billing", "up"), ("2.5", "a")])


@pytest.mark.parametrize(
    ("first", "second", "column"),
    [(1, "1", "1"), (("a", 1), "a:1", "a:1"), ("team", "team.confidence", "team.confidence")],
)
def test_two_questions_never_share_a_column(jev_mock_client, first, second, column):
    response = jev_mock_client.ask("x", {first: Triage.team, second: Triage.urgent})
    with pytest.raises(InvalidRequestError) as caught:
        response.row()
    assert f"{first!r} and {second!r} would both fill the column {column!r}" in str(caught.value)
