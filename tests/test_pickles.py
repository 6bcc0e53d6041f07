"""What each release pickled still opens, with every attribute that the classes have today."""

import dataclasses
import pickle

import pytest
from pydantic import BaseModel, Field

from mockserver import MockJev
from tests.support import DATA
from typesafe_jev import (
    InvalidRequestError,
    Limits,
    Noul,
    PolicyError,
    QuestionSet,
    RateLimit,
    RetryPolicy,
    plan,
)


@pytest.fixture(scope="module", params=["objects-1.pickle", "objects-2.pickle"])
def stored(request):
    return pickle.loads((DATA / "formats" / request.param).read_bytes())


def test_settings(stored):
    assert stored["retry"] == RetryPolicy(max_retries=2)
    assert stored["rate"] == RateLimit(requests_per_second=3)
    assert stored["limits"] == Limits(longest=5, total=6)


def test_a_list_of_questions_keeps_its_stored_form():
    class Checks(QuestionSet):
        tone = [Noul("Is it rude?")]  # noqa: RUF012

    pickled = pickle.dumps(Checks.__questions__["tone"])
    assert b"\x08_members" in pickled  # This is the attribute's name, after its length.
    assert len(plan("x", {"tone": pickle.loads(pickled)}).requests) == 1


def test_every_field_of_today_can_be_read(stored):
    for value in filter(dataclasses.is_dataclass, stored.values()):
        assert dataclasses.replace(value) == value
        assert repr(value).startswith(type(value).__name__)


def test_questions_get_the_stored_response(stored):
    assert MockJev(7).client().ask("x", stored["questions"]).answers == stored["response"].answers


@pytest.mark.parametrize("kind", ["diff", "text", "records"])
def test_the_parts_of_a_split_can_be_planned_again(stored, kind):
    result = stored[kind]
    assert result.complete
    for one in result.parts:
        again = plan(one.part, stored["questions"], limits=Limits(longest=250, total=700))
        assert len(again.parts) > 1 or again.parts[0].text == one.part.text


def test_errors(stored):
    batch, split = stored["batch_error"], stored["incomplete"]
    assert (batch.index, list(batch.responses), batch.status, batch.fatal) == (
        1,
        [0],
        batch.error.status,
        False,
    )
    assert batch.responses[0].host is None
    assert [file.path for one in split.result.unjudged for file in one.part.files][-1] == "b.py"
    assert (split.fatal, split.result.skipped[0].path) == (False, "x.png")


class Invoice(BaseModel):
    """The sample names this class, so it stays here."""

    paid: bool = Field(description="Has it been paid?")

    def model_post_init(self, _):
        if self.paid:
            raise ValueError("It cannot have been paid.")


@pytest.fixture(scope="module")
def groups():
    return pickle.loads((DATA / "formats" / "groups-1.pickle").read_bytes())


def test_groups_and_their_answers(groups):
    answers = groups["response"].answers
    assert MockJev(7).client().ask("x", groups["questions"]).answers["tags"] == answers["tags"]
    assert (groups["ranking"], groups["ranking"].tied) == (answers["tags"].top(1), [])
    assert answers["invoice"].value == Invoice(paid=False)
    assert groups["fields_error"].answers["paid"].noul == 0.9
    assert dataclasses.replace(groups["record"]).outcome == "answered"


def test_a_policy_and_its_decision(groups):
    # The sample is from the mock, but was stored before a response said so.
    response = dataclasses.replace(groups["decided_on"], mock=True)
    assert groups["policy"].decide(response) == groups["decision"]
    assert "for new rows like these" in repr(groups["policy"])
    assert isinstance(groups["policy_error"], PolicyError)


class Claim(BaseModel):
    """The sample names this class, so it stays here. When it was stored, only `paid` was asked."""

    paid: bool = Field(description="Has it been paid?")
    fraud: bool | None = Field(None, description="Does it look like fraud?")
    note: str = Field("none", description="What did the clerk write?")


def test_a_filled_model_keeps_the_defaults_of_the_fields_that_were_not_asked():
    stored = pickle.loads((DATA / "formats" / "fields-1.pickle").read_bytes())
    assert stored["response"].answers.value == Claim(paid=True)
    assert pickle.loads(pickle.dumps(stored))["response"].answers.value == Claim(paid=True)
    with pytest.raises(InvalidRequestError, match=r"Claim\.note"):
        MockJev().client().ask("x", stored["questions"])
