"""Questions as people write them, and wherever they put them."""

import warnings
from dataclasses import make_dataclass
from typing import Annotated, Literal

import pandas
import polars
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel, TypeAdapter, ValidationError

from mockserver import MockJev
from tests.triage import Size
from typesafe_jev import (
    Box,
    Choice,
    Each,
    InvalidRequestError,
    Noul,
    NoulAnswer,
    NoulCriteria,
    Question,
    QuestionSet,
    Response,
    Score,
    plan,
)


class Loose(QuestionSet):
    comma = (Noul("A trailing comma?"),)
    colon: Noul("A colon?")
    tags = {tag: Noul(f"About {tag}?") for tag in ("refunds", "delivery")}  # noqa: RUF012
    checks = [Noul("First?"), Each("Then?", ["a"])]  # noqa: RUF012


def test_no_question_in_a_set_is_dropped():
    response = MockJev().client().ask("x", Loose)
    row, answers = response.row(), response.answers
    assert set(row) == {"comma", "colon", "tags.refunds", "tags.delivery", "checks.0", "checks.1.a"}
    assert (answers.comma.noul, answers.colon.noul) == (row["comma"], row["colon"])
    assert (answers.tags["refunds"].noul, answers.checks[0].noul) == (row["tags.refunds"], row["checks.0"])
    adapter = TypeAdapter(Response[Loose])
    assert adapter.validate_json(adapter.dump_json(response)) == response


def test_questions_are_found_at_any_depth():
    class Nested(QuestionSet):
        teams = {"billing": {"refund": Noul("Refund?")}, "it": [Noul("Down?"), (Noul("Slow?"),)]}  # noqa: RUF012

    response = MockJev().client().ask("x", Nested)
    assert list(response.row()) == ["teams.billing.refund", "teams.it.0", "teams.it.1"]
    assert response.answers.teams["it"][1].noul == response.row()["teams.it.1"]
    adapter = TypeAdapter(Response[Nested])
    assert adapter.validate_json(adapter.dump_json(response)) == response


@pytest.mark.parametrize(
    "body",
    [
        {"lost": (Noul("With a threshold?"), 0.8)},
        {"lost": {"weight": 2, "question": Noul("Weighed?")}},
        {"lost": {Noul("In a set?")}},
        {"lost": {"type": "noul", "instructions": "As JSON?"}},
        {"lost": Loose},
        {"lost": Noul},
        {"lost": {Noul("As a key?"): 0.8}},
        {"lost": (Noul(text) for text in ["From a generator?"])},
        {"lost": make_dataclass("Rule", ["question"])(Noul("In a dataclass?"))},
        {"__annotations__": {"lost": "jev.Choice[Team]('With a type?')"}},
        {"__annotations__": {"lost": "Noul('Under a future import?')"}},
    ],
)
def test_a_question_that_cannot_be_asked_is_refused_by_name(body):
    with pytest.raises(InvalidRequestError, match=r"Checks\.lost .* be asked"):
        type("Checks", (QuestionSet,), {"urgent": Noul("?"), **body})


@pytest.mark.filterwarnings("error")
def test_a_sets_helpers_are_not_asked():
    class WithHelpers(QuestionSet):
        urgent = Noul("?")
        blocking = (urgent,)
        _later = (Noul("Later?"),)
        names = ("a", "b")

    assert list(plan("x", WithHelpers).requests[0].questions) == ["urgent"]


@pytest.mark.parametrize("frame", [pandas.DataFrame, polars.DataFrame])
def test_a_frame_gives_its_rows_as_options(frame):
    columns = {"name": ["pans", "toys"], "description": ["For cooking", None]}
    assert Choice("?", frame(columns)) == Choice("?", {"pans": "For cooking", "toys": None})
    assert Choice("?", frame({"name": columns["name"]})) == Choice("?", ["pans", "toys"])
    with pytest.raises(InvalidRequestError, match="not 3 columns"):
        Choice("?", frame(columns | {"id": [1, 2]}))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Choice[Literal["a"] | None]("?"),
        lambda: Choice("?", Size | None),
        lambda: Each("?", Literal["a"] | None),
    ],
)
def test_an_optional_type_is_refused_for_that(make):
    with pytest.raises(InvalidRequestError, match="cannot be optional"):
        make()


def sent(question):
    mock = MockJev()
    mock.client().ask("x", {"q": question})
    return mock.requests[0].questions


QUESTIONS = [
    Noul("?", NoulCriteria(true="Yes")),
    Choice("?", Size),
    Choice[Literal["a", "b"]]("?"),
    Score("?", ["low", "high"]),
    Each("?", {7: "Seven"}),
    Box("the mug"),
]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("annotation", [None, Question, Noul | Choice | Score | Each | Box])
def test_a_question_is_a_pydantic_field(question, annotation):
    adapter = TypeAdapter(dict[str, annotation or type(question)])
    assert adapter.validate_python({"q": question})["q"] is question
    for dumped in (adapter.dump_python({"q": question}, mode=mode) for mode in ("json", "python")):
        assert sent(adapter.validate_python(dumped)["q"]) == sent(question)
    assert "instructions" in str(adapter.json_schema())


def test_a_field_takes_only_questions_with_its_kind_of_answer():
    with pytest.raises(ValidationError):
        TypeAdapter(Question[NoulAnswer]).validate_python(QUESTIONS[1])


@pytest.mark.parametrize("fields", [{"criteria": ["one"]}, {"levels": ["low", "high"]}])
def test_a_bad_question_in_a_request_is_the_callers_mistake(fields):
    class Job(BaseModel):
        question: Question

    app = FastAPI()

    @app.post("/")
    def submit(job: Job) -> Job:
        return job

    client, good = TestClient(app), {"type": "score", "instructions": "?", "criteria": ["low", "high"]}
    assert client.post("/", json={"question": good}).json() == {"question": good}
    assert client.post("/", json={"question": {"type": "score", **fields}}).status_code == 422


def test_a_bad_question_by_itself_is_an_invalid_request():
    with pytest.raises(InvalidRequestError, match="2 to 10 levels"):
        Score.model_validate({"criteria": ["one"]})
    with pytest.raises(InvalidRequestError, match="2 to 10 levels"):
        Score.model_validate_json('{"criteria": ["one"]}')


def test_a_question_as_a_note_leaves_the_field_as_it_is():
    with warnings.catch_warnings(action="error"):
        assert TypeAdapter(Annotated[bool, Noul("?")]).json_schema() == {"type": "boolean"}
