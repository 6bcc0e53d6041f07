"""Testing your own tool. Installing typesafe-jev gives pytest these fixtures; no conftest is needed."""

from pathlib import Path

import pytest

from mockserver import MockJev
from typesafe_jev import JevClient, JevError, Noul


def route(jev: JevClient, message: str) -> str:
    """The tool under test."""
    try:
        answer = jev.ask(message, {"refund": Noul("Does the customer want money back?")}).answers["refund"]
    except JevError:
        return "a person"
    return "billing" if answer.noul >= 0.8 else "support"


@pytest.mark.parametrize(("reading", "queue"), [(0.8, "billing"), (0.79, "support")])
def test_both_sides_of_the_threshold(
    jev_mock: MockJev, jev_client: JevClient, reading: float, queue: str
) -> None:
    jev_mock.when(question="refund").answer(reading)
    assert route(jev_client, "Any message") == queue


def test_an_outage_goes_to_a_person(jev_mock: MockJev, jev_client: JevClient) -> None:
    jev_mock.when().fail("overloaded")
    assert route(jev_client, "Any message") == "a person"
    assert {request.status for request in jev_mock.requests} == {529}


# Make yours with `jev-mock record`. This one was recorded from the mock, not from the service.
@pytest.mark.jev_mock(replay=Path(__file__).with_name("refunds.jsonl"))
def test_a_recorded_call(jev_client: JevClient) -> None:
    assert route(jev_client, "I was charged twice.") == "billing"
