import pickle
from collections.abc import Mapping, Set
from datetime import date
from typing import Annotated, Literal, NewType

import pytest
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StrictBool,
    TypeAdapter,
    ValidationError,
    confloat,
    conint,
    create_model,
    model_validator,
)

from mockserver import MockJev
from tests.triage import Size, Team
from typesafe_jev import (
    Choice,
    Each,
    EachAnswer,
    Fields,
    FieldsAnswer,
    FieldsError,
    InvalidRequestError,
    Limits,
    NotJudgedError,
    Noul,
    Question,
    QuestionSet,
    Response,
    Score,
)

LEVELS = Score("How late?", ["not", "a little", "very"])


class Party(BaseModel):
    abroad: bool = Field(description="Is it abroad?")


class Invoice(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    paid: bool = Field(description="Has it been paid?", alias="isPaid")
    size: Size
    vat_rate: Literal[0, 7, 19] | None
    teams: set[Team]
    lateness: Annotated[int, LEVELS]
    seller: Party = Field(description="The seller")
    buyer: Party
    note: str = "none given"


class Mail(QuestionSet):
    sizes = Each("?", Size)
    invoice = Fields(Invoice)


@pytest.fixture
def mock():
    mock = MockJev()
    script = {"paid": 0.93, "size": "LARGE", "vat_rate": "7", "teams.billing": 0.8, "lateness": 2}
    for name, reading in (script | {"seller.abroad": 0.51}).items():
        mock.when(question=name).answer(reading)
    mock.when(type="noul").answer(0.5)
    return mock


def value_of(annotation, reading, default=...):
    mock = MockJev()
    mock.when().answer(reading)
    model = create_model("Model", field=(annotation, default))
    return mock.client().ask("x", Fields(model)).answers.value.field


def test_a_model_is_filled(connect, mock):
    response = connect(mock).ask("x", Fields(Invoice))
    filled = response.answers
    assert filled.value == Invoice(
        isPaid=True,
        size=Size.LARGE,
        vat_rate=7,
        teams={Team.BILLING},
        lateness=2,
        seller=Party(abroad=True),
        buyer=Party(abroad=False),
    )
    assert (filled["paid"].noul, filled["seller.abroad"].noul) == (0.93, 0.51)
    assert filled["teams"][Team.PLATFORM].noul == response.row()["teams.platform"] == 0.5
    # Caches, recordings and policies hold these names and this wording.
    sent = mock.requests[0].questions
    assert list(sent["vat_rate"]["criteria"]) == ["0", "7", "19", "none"]
    assert {name: question["instructions"] for name, question in sent.items()} == {
        "paid": "Has it been paid?",
        "size": "size",
        "vat_rate": "vat rate",
        "teams.billing": "teams\n\nbilling",
        "teams.platform": "teams\n\nplatform",
        "lateness": "How late?",
        "seller.abroad": "The seller: Is it abroad?",
        "buyer.abroad": "buyer: Is it abroad?",
    }


@pytest.mark.parametrize(
    ("annotation", "reading", "value"),
    [
        (Team | None, "none", None),
        (Literal["a", None], "none", None),
        (Literal["none", "some"] | None, "none", "none"),
        (Literal["none", "some"] | None, "none of these", None),
        (Literal["a"] | Literal[2], "2", 2),
        (list[Literal[1, 2]], 0.6, [1, 2]),
        (tuple[Size, ...], 0.6, (Size.SMALL, Size.LARGE)),
        (frozenset[Team], 0.5, frozenset()),
        (Annotated[bool, Noul("?")] | None, 0.7, True),
        (Annotated[float, Noul("?")], 0.7, 0.7),
        (Annotated[float, LEVELS], {1: 0.5, 2: 0.5}, 1.5),
        (Annotated[str, LEVELS], 1, "a little"),
        (Annotated[str, Choice("?", ["a", "b"])], "b", "b"),
        (Annotated[Team, Choice("?", {"billing": "Charges"})], "billing", Team.BILLING),
        (Annotated[list[str], Each("?", ["a"])], 0.9, ["a"]),
    ],
)
def test_types(annotation, reading, value):
    found = value_of(annotation, reading)
    assert (found, type(found)) == (value, type(value))


Probability = Annotated[float, Field(ge=0, le=1)]


@pytest.mark.parametrize(
    ("annotation", "reading", "value"),
    [
        (bool | None, 0.9, True),
        (StrictBool | None, 0.1, False),
        (NewType("Flag", bool), 0.9, True),
        (Probability, 0.9, 0.9),
        (Probability | None, 0.9, 0.9),
        (confloat(gt=0, lt=1), 1.0, pytest.approx(1)),
        (conint(gt=0, le=5), "5", 5),
        (conint(ge=0, le=100, multiple_of=10) | None, "30", 30),
        (conint(ge=1, le=5) | None, "none", None),
        (confloat(ge=0, le=10), {"7": 0.5, "8": 0.5}, 7.5),
        (confloat(ge=1, le=5) | None, "none", None),
        (list[Team] | None, 0.1, []),
        (Set[Literal["a"]], 0.9, {"a"}),
        (dict[Literal["a", 2], bool], 0.9, {"a": True, 2: True}),
        (Mapping[Size, Probability] | None, 0.3, {Size.SMALL: 0.3, Size.LARGE: 0.3}),
        (Annotated[dict[str, bool], Each("?", ["a"])], 0.1, {"a": False}),
        (Party | None, 0.9, Party(abroad=True)),
        (Party | None, 0.1, None),
        (create_model("Deal", party=(Party, ...)) | None, 0.1, None),
    ],
)
def test_a_default_does_not_keep_a_field_from_being_asked(annotation, reading, value):
    assert value_of(annotation, reading, default=Field(default_factory=lambda: "unasked")) == value


@pytest.mark.parametrize(
    ("annotation", "default"),
    [
        (str, Field("", description="What is it about?")),
        (Annotated[date, Field(description="When is it due?")] | None, None),
        (list[Party], Field(default_factory=list)),
        (create_model("Inner", name=(str, ...), party=(Party, ...)) | None, None),
        (create_model("Inner", name=(str, Field("", description="Who?"))), ...),
        (create_model("Inner", name=(str, "")), Field(description="The buyer")),
    ],
)
def test_what_is_described_is_refused_unless_it_is_left_out_on_purpose(annotation, default):
    mock = MockJev()
    model = create_model("Model", paid=(bool, ...), field=(annotation, default))
    with pytest.raises(InvalidRequestError, match=r"Model\.field.*NOT_ASKED"):
        mock.client().ask("x", Fields(model))
    with pytest.raises(InvalidRequestError, match=r"Model\.field.*NOT_ASKED"):
        mock.client().ask("x", {"invoice": Fields(model)})
    assert mock.request_count == 0
    model = create_model("Model", paid=(bool, ...), field=(Annotated[annotation, Fields.NOT_ASKED], None))
    assert list(MockJev().client().ask("x", Fields(model)).row()) == ["paid"]


def test_a_description_is_sent_wherever_it_was_written():
    class Mail(BaseModel):
        team: Annotated[Team, Field(description="Whose is it?")] | None
        lateness: Annotated[int, Score(criteria=["not", "very"])] = Field(description="How late?")
        seller: Party | None = Field(description="The seller")

    mock = MockJev()
    mock.client().ask("x", Fields(Mail))
    assert {name: sent["instructions"] for name, sent in mock.requests[0].questions.items()} == {
        "team": "Whose is it?",
        "lateness": "How late?",
        "seller._present": "The seller: Is this present or mentioned?",
        "seller.abroad": "The seller: Is it abroad?",
    }


def test_a_question_given_as_the_default_is_asked():
    assert value_of(int, 2, default=LEVELS) == 2


@pytest.mark.parametrize(
    ("annotation", "message"),
    [
        (str, "is of type str, which Jev cannot answer"),
        (date, "is of type date"),
        (list[str], "cannot answer"),
        (Annotated[int, Field(ge=0)], "cannot answer"),
        (Annotated[float, Field(ge=0, le=200)], "cannot answer"),
        (dict[str, bool], "cannot answer"),
        (dict[Team, float], "cannot answer"),
        (Annotated[int, LEVELS, Field(ge=1, le=3)], "count from 0"),
        (Annotated[bool, Fields.NOT_ASKED], "needs a default"),
        (Team | str, "cannot answer"),
        (create_model("Inner", name=(str, ...)), r"\.name is of type str"),
        (Annotated[str, Noul("?")], "cannot hold"),
        (Annotated[Team, Choice("?", ["sales"])], "cannot hold"),
        (Literal[1, "1"], "same name"),
        (Literal[tuple(range(256))], "1 to 255 options"),
    ],
)
def test_a_field_that_cannot_be_asked_is_refused_by_name(annotation, message):
    with pytest.raises(InvalidRequestError, match=rf"Model\.field.*{message}"):
        MockJev().client().ask("x", Fields(create_model("Model", field=(annotation, ...))))


def test_what_cannot_be_asked_takes_its_default():
    class Named(BaseModel):
        name: str

    class Node(BaseModel):
        leaf: bool
        parent: "Node | None" = None
        owner: Named = Named(name="Ann")
        seen: list[str] = Field(default_factory=list)

    response = MockJev().client().ask("x", Fields(Node))
    assert list(response.row()) == ["leaf"]
    assert response.answers.value.owner.name == "Ann"
    with pytest.raises(InvalidRequestError, match="no field that can be asked"):
        Fields(create_model("Model", field=(str, "")))
    with pytest.raises(InvalidRequestError, match=r"pass Fields\(Node\)"):
        MockJev().client().ask("x", Node)


class Choosy(BaseModel):
    paid: bool

    @model_validator(mode="after")
    def must_be_unpaid(self):
        if self.paid:
            raise ValueError("It cannot be paid yet")
        return self


def test_when_the_model_refuses_the_error_keeps_the_readings(mock):
    (response,) = mock.client().ask_many(["x"], Fields(Choosy))
    with pytest.raises(FieldsError, match="cannot be paid yet") as raised:
        _ = response.answers.value
    assert isinstance(raised.value.__cause__, ValidationError)
    assert pickle.loads(pickle.dumps(raised.value)).answers["paid"].noul == 0.93


@pytest.mark.parametrize("failing", ["paid", "teams.billing"])
def test_a_field_that_was_not_judged_gives_no_value(failing):
    mock = MockJev()
    mock.when(question=failing).fail("firewall")
    result = mock.client(limits=Limits(questions=1)).ask_split("x", Fields(Invoice), allow_partial=True)
    with pytest.raises(NotJudgedError, match=failing.partition(".")[0]):
        _ = result.answers.value


def test_in_a_question_set_the_cache_and_a_pickle(mock, tmp_path):
    with mock.client(cache=tmp_path / "cache.sqlite") as jev:
        first, again = jev.ask("x", Mail), jev.ask("x", Mail)
    assert "invoice.teams.billing" in first.row()
    assert again.cached
    value = again.answers.invoice.value
    assert pickle.loads(pickle.dumps(again)).answers == first.answers
    assert pickle.loads(pickle.dumps(first)).answers.invoice.value == value
    assert hash(again.answers) == hash(first.answers)
    assert pickle.loads(pickle.dumps(Mail.invoice)) == Mail.invoice
    assert TypeAdapter(Question).validate_python(Mail.invoice) is Mail.invoice


@pytest.mark.parametrize(
    ("questions", "annotation"),
    [
        (Mail, Mail),
        (Fields(Invoice), FieldsAnswer[Invoice]),
        ({"a": Mail.sizes}, Mapping[str, EachAnswer[Size]]),
        ({"a": Mail.invoice}, Mapping[str, FieldsAnswer[Invoice]]),
    ],
)
def test_as_pydantic_fields(mock, questions, annotation):
    response, adapter = mock.client().ask("x", questions), TypeAdapter(Response[annotation])
    assert adapter.validate_python(response) == response
    assert adapter.validate_json(adapter.dump_json(response)) == response
    assert adapter.validate_python(adapter.dump_python(response)) == response
    assert "probabilities" in str(adapter.json_schema(mode="serialization"))
    bare = TypeAdapter(Response)
    assert bare.validate_json(bare.dump_json(response)).row() == response.row()


def test_the_answer_by_itself_is_a_pydantic_field(mock):
    filled = mock.client().ask("x", Fields(Invoice)).answers
    assert FieldsAnswer[Invoice].model_validate_json(filled.model_dump_json()).value == filled.value


@pytest.mark.parametrize("change", [{"LARGE": 1.5}, {"HUGE": 0.5}])
def test_stored_answers_are_checked_against_the_options(mock, change):
    adapter = TypeAdapter(Mail)
    data = adapter.dump_python(mock.client().ask("x", Mail).answers, mode="json")
    data["sizes"]["probabilities"] |= change
    with pytest.raises(ValidationError, match="sizes"):
        adapter.validate_python(data)
