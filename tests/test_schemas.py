"""Results as Pydantic fields and as FastAPI response models."""

import copy
import json
import pickle
from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from fastapi import Body, FastAPI
from fastapi.testclient import TestClient
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic_core import PydanticSerializationError

from mockserver import MockJev
from tests.triage import Size, Team
from typesafe_jev import (
    Answer,
    Box,
    Choice,
    ChoiceAnswer,
    Limits,
    Noul,
    NoulAnswer,
    QuestionSet,
    Repeated,
    Response,
    Score,
    ScoreAnswer,
    Text,
)
from typesafe_jev.wire.request import shaped


class Mood(Enum):
    UP = "up"
    DOWN = ("not", "text")


class Triage(QuestionSet):
    urgent = Noul("Does this need a reply today?")
    team = Choice("Which team owns this?", Team)
    size = Choice("How large?", Size)
    mood = Choice("What mood?", Mood)
    severity = Score("How bad is it?", ["cosmetic", {"name": "degraded", "minutes": [1, 5]}, "down"])
    logo = Box("the logo")


class Other(QuestionSet):
    spam = Noul("Is it spam?")


class Stored(BaseModel):
    result: Response[Triage]
    answers: Triage


def ask(questions, state="x"):
    mock = MockJev()
    mock.when(question="team").answer([0.8, 0.2])
    mock.when(question="severity").answer([0.1, 0.7, 0.2])
    with mock.client() as jev:
        return jev.ask(state, questions)


RESPONSE = ask(Triage)
TYPED, BARE = TypeAdapter(Response[Triage]), TypeAdapter(Response)


def round_trips(adapter, value):
    yield adapter.validate_json(adapter.dump_json(value))
    yield adapter.validate_json(adapter.dump_json(value), strict=True)
    yield adapter.validate_python(adapter.dump_python(value, mode="json"))
    yield adapter.validate_python(adapter.dump_python(value))
    yield adapter.validate_python(value)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Stored, Stored(result=RESPONSE, answers=RESPONSE.answers)),
        (Response[Triage], RESPONSE),
        (Triage, RESPONSE.answers),
        (list[Other | Triage | str | None], [RESPONSE.answers, ask(Other).answers, "none", None]),
        (
            Response,
            ask({"a": Triage.urgent, "b": Choice("?", ["1", "x"]), "c": Triage.severity, "d": Triage.logo}),
        ),
        (Response[Mapping[str, Answer]], ask({"a": Triage.urgent, "c": Triage.severity})),
        (Response[dict[str, Any]], ask({"a": Triage.urgent, "c": Triage.severity})),
        (Response[dict[str, NoulAnswer | ScoreAnswer]], ask({"a": Triage.urgent, "c": Triage.severity})),
        (Response[Mapping[Size, ChoiceAnswer[Mood]]], ask({Size.LARGE: Triage.mood})),
        (Response[Mapping[str, ChoiceAnswer[Literal["a", "b"]]]], ask({"q": Choice("?", ["b"])})),
    ],
    ids=lambda value: (
        str(value)[-50:] if not isinstance(value, Response | QuestionSet | BaseModel | list) else ""
    ),
)
def test_a_value_comes_back_the_same_and_fits_its_schema(annotation, value):
    adapter = TypeAdapter(annotation)
    for again in round_trips(adapter, value):
        assert (again, repr(again)) == (value, repr(value))
        assert pickle.loads(pickle.dumps(again)) == value
    for mode in ("validation", "serialization"):
        jsonschema.validate(json.loads(adapter.dump_json(value)), adapter.json_schema(mode=mode))


def test_keys_that_are_numbers_come_back_when_the_annotation_says_so():
    adapter, response = TypeAdapter(Response[Mapping[int, NoulAnswer]]), ask({7: Triage.urgent})
    assert adapter.validate_json(adapter.dump_json(response)) == response


def test_means_come_back_too(jev_mock):
    jev_mock.configure(drift=0.1)
    with jev_mock.client(limits=Limits(longest=300, total=900)) as jev:
        repeated = jev.ask_repeated("x", Triage)
        split = jev.ask_split(
            Text("\n\n".join(f"Step {n} failed. " * 30 for n in range(6))), Triage, merge="mean"
        )
    assert len(split.parts) > 1
    for adapter, value in (TypeAdapter(Repeated[Triage]), repeated), (TypeAdapter(Triage), split.answers):
        assert adapter.validate_json(adapter.dump_json(value)) == value


def test_the_json_is_the_services_own_form():
    assert RESPONSE.nouls  # What this keeps on the response is not written.
    written = json.loads(TYPED.dump_json(RESPONSE))
    assert list(written) == ["answers", "usage", "model", "request_id", "cached", "host", "mock"]
    assert written["answers"]["team"] == {
        "type": "choice",
        "choice": "billing",
        "confidence": 0.6,
        "probabilities": {"billing": 0.8, "platform": 0.2},
    }
    assert list(written["answers"]["size"]["probabilities"]) == ["SMALL", "LARGE"]
    assert list(written["answers"]["mood"]["probabilities"]) == ["up", "DOWN"]
    assert written["answers"]["severity"]["probabilities"] == {"0": 0.1, "1": 0.7, "2": 0.2}


def test_a_bare_response_holds_any_answers_and_reads_them_back_as_text():
    assert BARE.validate_python(RESPONSE).answers is RESPONSE.answers
    assert BARE.dump_json(RESPONSE) == TYPED.dump_json(RESPONSE)
    again = BARE.validate_json(BARE.dump_json(RESPONSE))
    assert (again.row(), again.scores) == (RESPONSE.row(), RESPONSE.scores)
    assert TYPED.validate_python(again) == RESPONSE
    by_line = BARE.validate_python(ask({("a.py", 2): Triage.urgent}))
    assert list(by_line.answers) == [("a.py", 2)]
    assert list(BARE.validate_json(BARE.dump_json(by_line)).answers) == ["a.py:2"]


def test_keys_that_json_would_merge_are_not_written():
    with pytest.raises(PydanticSerializationError, match="1 and '1' are both written as '1'"):
        BARE.dump_json(ask({1: Triage.urgent, "1": Triage.urgent}))


def changed(path, value):
    document = json.loads(TYPED.dump_json(RESPONSE))
    *parents, last = path.split(".")
    place = document["answers"]
    for step in parents:
        place = place[step]
    if value is ...:
        del place[last]
    else:
        place[last] = value
    return document


IMPOSSIBLE = [
    *(("urgent.noul", bad, "") for bad in (-0.01, 1.01, "0.5", True, None, float("nan"), ...)),
    *(("urgent", bad, "") for bad in (0.9, None, {"noul": 0.9}, {"type": ["noul"]}, {"type": "refusal"})),
    *(("team.choice", bad, "") for bad in ("sales", ["billing"], None)),
    ("team.choice", "platform", "not the likeliest"),
    ("team.confidence", 2, "less than or equal to 1"),
    ("team.probabilities.platform", 0.5, "sum to 1"),
    ("team.probabilities.platform", ..., ""),
    ("team.probabilities", [0.8, 0.2], ""),
    ("severity.score", 1.3, "contradict"),
    ("severity.probabilities.0", 0.3, "sum to 1"),
    ("severity.probabilities.3", 0, ""),
    ("severity.legend.1", ..., ""),
    ("logo.box.top", 1, "cross"),
    ("logo.box.left", 1, "cross"),
    ("logo.confidence", -1, "greater than or equal to 0"),
]


@pytest.mark.parametrize("adapter", [TYPED, BARE], ids=["typed", "bare"])
@pytest.mark.parametrize(("path", "value", "words"), IMPOSSIBLE)
def test_an_impossible_answer_is_refused_where_it_is(adapter, path, value, words):
    with pytest.raises(ValidationError) as caught:
        adapter.validate_json(json.dumps(changed(path, value)))
    (error,) = {error["loc"][:2] for error in caught.value.errors()}
    assert error == ("answers", path.partition(".")[0])
    assert words in caught.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("path", "value", "in_schema"),
    [
        ("urgent", ..., True),
        ("urgent", changed("logo.type", "box")["answers"]["team"], True),
        ("team.probabilities.sales", 0, True),
        ("severity.legend.0", "fine", False),
    ],
)
def test_a_question_set_takes_only_answers_to_its_own_questions(path, value, in_schema):
    document = changed(path, value)
    assert BARE.validate_python(copy.deepcopy(document)).answers
    with pytest.raises(ValidationError, match=f"answers.{path.partition('.')[0]}"):
        TYPED.validate_python(document)
    assert jsonschema.Draft202012Validator(TYPED.json_schema()).is_valid(document) != in_schema


def test_a_bare_score_stays_within_its_own_levels():
    document = changed("severity.probabilities", {"0": 0, "1": 0, "2": 1})
    document["answers"]["severity"]["score"] = 2.005
    with pytest.raises(ValidationError, match="contradict"):
        BARE.validate_python(document)


def test_objects_of_other_questions_or_with_gaps_are_refused():
    partial = shaped({"urgent": RESPONSE.answers.urgent}, Triage)
    for annotation, value, words in [
        (Response[Triage], ask(Other), "answers"),
        (Response[Triage], ask({"urgent": Triage.urgent}), "answers.team"),
        (Triage, partial, "Nothing was judged for 'team'"),
        (Response[Mapping[str, NoulAnswer]], ask({"q": Triage.team}), "answers.q"),
    ]:
        with pytest.raises(ValidationError, match=words):
            TypeAdapter(annotation).validate_python(value)
    with pytest.raises(TypeError, match="holds answers"):
        TypeAdapter(Response[dict[str, float]])


def test_only_the_declared_questions_are_written_and_read():
    class More(Other):
        secret = Noul("Is the writer about to leave?")

    class Closed(BaseModel):
        model_config = ConfigDict(extra="forbid")
        answers: Other

    answers = ask(More).answers
    assert list(Closed(answers=answers).model_dump()["answers"]) == ["spam"]
    written = TypeAdapter(QuestionSet).dump_python(answers)
    assert list(written) == ["spam", "secret"]
    assert list(vars(Closed(answers=written).answers)) == ["spam"]


def test_include_and_exclude_reach_inside():
    stored = Stored(result=RESPONSE, answers=RESPONSE.answers)
    for mode in ("json", "python"):
        written = stored.model_dump(mode=mode, include={"answers": {"team": {"choice"}}})
        assert written == {"answers": {"team": {"choice": "billing"}}}


def test_fastapi_serves_takes_and_describes_them():
    app = FastAPI()

    @app.get("/typed", response_model=Response[Triage])
    def typed():
        return RESPONSE

    @app.get("/bare")
    def bare() -> Response:
        return RESPONSE

    @app.post("/answers")
    def answers(given: Annotated[Triage, Body()]) -> Triage:
        assert given.size.choice is RESPONSE.answers.size.choice
        return given

    with TestClient(app, base_url="http://127.0.0.1") as client:
        served = client.get("/typed").json()
        assert TYPED.validate_python(served) == RESPONSE
        assert client.get("/bare").json() == served
        assert client.post("/answers", json=served["answers"]).json() == served["answers"]
        refused = client.post("/answers", json=changed("team.choice", "platform")["answers"])
        assert (refused.status_code, refused.json()["detail"][0]["loc"]) == (422, ["body", "team"])
        described = client.get("/openapi.json").json()["components"]["schemas"]["Triage"]
    assert described["required"] == list(Triage.__questions__)
    assert described["properties"]["size"]["properties"]["choice"]["enum"] == ["SMALL", "LARGE"]
