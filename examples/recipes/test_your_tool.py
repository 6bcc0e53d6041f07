"""Testing your own tool. Installing typesafe-jev gives pytest these fixtures; no conftest is needed."""

from pathlib import Path

import pytest

from mockserver import MockJev
from typesafe_jev import JevClient, JevError, Noul

# A recording, as `jev-mock record` writes it. You would commit it as a file beside your tests, but here it is
# a string, so that the recipe is a single file. It was recorded from the mock, and not from the service.
RECORDING = (
    '{"format":"jev-recording","version":1}\n'
    '{"request":{"model":"jev-latest","questions":{"refund":{"type":"noul",'
    '"instructions":"Does the customer want money back?"}},"state":"I was charged twice."},'
    '"status":200,"response":{"model":"jev-1.14.0","answers":{"refund":{"type":"noul","noul":0.96}},'
    '"usage":{"input_tokens":278,"output_tokens":20}}}\n'
)


def route(jev: JevClient, message: str) -> str:
    """The tool under test."""
    try:
        response = jev.ask(message, {"refund": Noul("Does the customer want money back?")})
    except JevError:
        return "a person"
    if response.answers["refund"].noul >= 0.8:
        return "billing"
    return "support"


@pytest.mark.parametrize(("reading", "queue"), [(0.8, "billing"), (0.79, "support")])
def test_both_sides_of_the_threshold(
    jev_mock: MockJev, jev_mock_client: JevClient, reading: float, queue: str
) -> None:
    jev_mock.when(question="refund").answer(reading)
    assert route(jev_mock_client, "Any message") == queue


def test_an_outage_goes_to_a_person(jev_mock: MockJev, jev_mock_client: JevClient) -> None:
    jev_mock.when().fail("overloaded")
    assert route(jev_mock_client, "Any message") == "a person"
    assert {request.status for request in jev_mock.requests} == {529}


def test_a_recorded_call(jev_mock: MockJev, jev_mock_client: JevClient, tmp_path: Path) -> None:
    recording = tmp_path / "refunds.jsonl"
    recording.write_text(RECORDING, encoding="utf-8")
    jev_mock.replay(recording)
    assert route(jev_mock_client, "I was charged twice.") == "billing"
