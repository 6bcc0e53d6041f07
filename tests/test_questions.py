import operator
import pickle
from enum import Enum
from typing import Literal
from unittest.mock import ANY

import pytest
from pydantic import BaseModel, ValidationError

from tests.support import YES, Script, png, reply
from tests.triage import Size, Team, Triage
from typesafe_jev import (
    Box,
    Choice,
    ChoiceAnswer,
    Image,
    InvalidRequestError,
    Noul,
    NoulAnswer,
    NoulCriteria,
    Score,
    ScoreAnswer,
    Text,
    count_tokens,
)


def test_a_question_set_gives_typed_answers(connect, jev_mock):
    jev_mock.when(question="urgent").answer(0.93)
    jev_mock.when(question="team").answer({Team.PLATFORM: 0.8})
    jev_mock.when(question="severity").answer([0.1, 0.7, 0.2])
    response = connect(jev_mock).ask({"ticket": "It is down."}, Triage)
    answers = response.answers
    assert isinstance(answers, Triage)
    assert answers.urgent == NoulAnswer(noul=0.93)
    assert answers.team.choice is Team.PLATFORM
    assert [type(option) for option in answers.team.probabilities] == [Team, Team]
    assert answers.team.margin == 0.6
    assert (answers.severity.score, answers.severity.level, answers.severity.label) == (1.1, 1, "degraded")
    assert [answers.severity.at_least(level) for level in range(3)] == [1, 0.9, 0.2]
    assert [list(view) for view in (response.nouls, response.choices, response.scores)] == [
        ["urgent"],
        ["team"],
        ["severity"],
    ]
    assert response.model == "jev-1.14.0"
    assert response.usage.cost == pytest.approx(response.usage.input_tokens * 0.042e-6)
    assert answers.urgent.model_dump() == {"type": "noul", "noul": 0.93}


def test_any_hashable_is_a_key_even_when_spellings_collide(connect, jev_mock):
    keys = [1, "1", ("a.py", 42), "a.py:42", Team.BILLING, None, "", "\ud800", frozenset({2}), 2.5]
    jev_mock.when().answer(lambda asked: int(asked.text) / 100)
    answers = connect(jev_mock).ask("x", {key: Noul(str(n)) for n, key in enumerate(keys)}).answers
    assert {key: answer.noul for key, answer in answers.items()} == {
        key: n / 100 for n, key in enumerate(keys)
    }


@pytest.mark.parametrize(
    ("question", "sent", "choice"),
    [
        (Choice("?", Size), {"SMALL": None, "LARGE": None}, Size.SMALL),
        (Choice("?", Enum("Mood", {"UP": "up"})), {"up": None}, None),
        (Choice("?", {Team.PLATFORM: "Servers"}), {"platform": "Servers"}, Team.PLATFORM),
        (Choice[Literal["z", "a"]]("?"), {"z": None, "a": None}, "z"),
        (Choice[Team]("?"), {"billing": None, "platform": None}, Team.BILLING),
        (Choice(instructions="?", criteria=["only"]), {"only": None}, "only"),
        ({"type": "choice", "criteria": {"a": {"b": 1}}}, {"a": {"b": 1}}, "a"),
    ],
)
def test_options_go_out_by_name_and_come_back_as_given(jev_mock, jev_mock_client, question, sent, choice):
    jev_mock.when().answer(next(iter(sent)))
    answer = jev_mock_client.ask("x", {"q": question}).answers["q"]
    assert list(jev_mock.requests[0].questions["q"]["criteria"].items()) == list(sent.items())
    assert answer.choice == choice if choice else answer.choice.name == "UP"


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Choice("?", [str(n) for n in range(256)]), "1 to 255 options, not 256"),
        (lambda: Choice("?", []), "1 to 255 options, not 0"),
        (lambda: Choice("?", "ab"), "an Enum, a list or a mapping"),
        (lambda: Choice("?", {"a", "b"}), "an Enum, a list or a mapping"),
        (lambda: Choice("?", ["a", "a"]), "same name"),
        (lambda: Choice("?", [1, 2]), "text or an Enum"),
        (lambda: Choice("?", {"a": 1}), "must be text"),
        (lambda: Choice[Literal["a"]]("?", ["b"]), "not in the declared type"),
        (lambda: Score("?", [str(n) for n in range(11)]), "2 to 10 levels, not 11"),
        (lambda: Score("?", ["one"]), "2 to 10 levels, not 1"),
        (lambda: Score("?", "low"), "list of levels"),
        (lambda: Score("?", ["low", None]), r"criteria\[1\] must be text"),
        (lambda: Noul(), "nothing to ask"),
        (lambda: Noul("  ", NoulCriteria()), "nothing to ask"),
        (lambda: Noul("?", {"yes": "x"}), '"true" and "false"'),
        (lambda: Noul({"a": float("nan")}), r'instructions\["a"\]'),
        (lambda: Noul("?").model_copy(update={"instructions": ""}), "nothing to ask"),
        (lambda: count_tokens("x", {}), "no questions"),
        (lambda: count_tokens("x", [Noul("?")]), "a mapping"),
        (lambda: count_tokens("x", {"q": "Is it?"}), "'q' is not a Noul"),
        (lambda: count_tokens("x", {"q": {"type": "noul", "instruction": "?"}}), "'instruction'"),
        (lambda: count_tokens("x", {"q": {"type": "score", "criteria": ["a"]}}), "'q'.*2 to 10"),
    ],
)
def test_a_bad_question_is_refused_in_one_line(make, message):
    with pytest.raises(InvalidRequestError, match=message) as caught:
        make()
    assert "\n" not in str(caught.value)


def test_questions_are_frozen_pydantic_models():
    question = Noul("Late?", NoulCriteria(true="It is"))
    assert isinstance(question, BaseModel)
    with pytest.raises(ValidationError):
        question.instructions = "Early?"
    assert question.model_dump()["instructions"] == "Late?"
    assert Score.model_validate(Triage.severity.model_dump()) == Triage.severity
    assert len({question, Noul("Late?", {"true": "It is"})}) == 1
    assert Choice("?", ["a", "b"]) != Choice("?", ["b", "a"])


def test_a_changed_copy_sends_the_change(connect):
    script = Script(reply({"q": YES}))
    connect(script).ask("x", {"q": Noul("Late?").model_copy(update={"instructions": "Early?"})})
    assert script.sent["questions"]["q"] == {"type": "noul", "instructions": "Early?"}


def test_question_sets_inherit(jev_mock_client):
    class Shorter(Triage):
        team = None
        spam = Noul("Is it spam?")

    assert list(vars(jev_mock_client.ask("x", Shorter).answers)) == ["urgent", "severity", "spam"]


def test_answers_have_no_truth_value_and_cannot_change(jev_mock_client):
    answers = jev_mock_client.ask("x", Triage).answers
    for answer in vars(answers).values():
        with pytest.raises(TypeError, match="neither true nor false"):
            bool(answer)
        with pytest.raises(ValidationError):
            answer.type = "other"
    with pytest.raises(AttributeError):
        answers.urgent = None


@pytest.mark.parametrize(
    "other", ["billing", Team.BILLING, Size.SMALL, Enum("Plain", ["A"]).A, True, 1, 0.93]
)
def test_comparing_an_answer_with_a_reading_says_which_field_to_compare(jev_mock_client, other):
    for answer in vars(jev_mock_client.ask("x", Triage).answers).values():
        for compare in (operator.eq, operator.ne):
            for pair in (answer, other), (other, answer):
                with pytest.raises(TypeError, match=f"never equal.*`answer.{answer.type} "):
                    compare(*pair)


def test_answers_compare_and_hash_by_value(jev_mock_client):
    class Located(Triage):
        logo = Box("the logo")

    first, again, other = (jev_mock_client.ask(state, Located).answers for state in "xxy")
    assert len({first, again, other}) == 2
    assert len({answer for answers in (first, again, other) for answer in vars(answers).values()}) == 8
    assert first.team in [None, first.urgent, {}, again.team]
    assert first.team == ANY
    reordered = dict(reversed(first.team.probabilities.items()))
    assert {ChoiceAnswer[Team](**dict(first.team) | {"probabilities": reordered})} == {first.team}


def test_bands_and_levels_check_their_arguments():
    assert [NoulAnswer(noul=p).band(0.3, 0.7) for p in (0.3, 0.31, 0.69, 0.7)] == [
        "no",
        "unsure",
        "unsure",
        "yes",
    ]
    with pytest.raises(ValueError, match="low <= high"):
        NoulAnswer(noul=0.5).band(0.7, 0.3)
    score = ScoreAnswer(score=1, confidence=0, legend={}, probabilities={0: 0.2, 1: 0.1, 2: 0.7})
    assert score.at_least(1) >= 0.8
    with pytest.raises(ValueError, match="0 to 2"):
        score.at_least(3)


def test_questions_and_results_pickle(jev_mock_client):
    questions = [
        *Triage.__questions__.values(),
        Choice[Literal["a", "b"]]("?"),
        Box([Image(png()), "the cat"]),
    ]
    results = [
        jev_mock_client.ask("x", Triage),
        jev_mock_client.ask("x", dict(enumerate(questions))),
        jev_mock_client.ask_split(Text("Some prose."), Triage),
        jev_mock_client.ask_repeated("x", Triage),
    ]
    for value in (*questions, *results):
        assert pickle.loads(pickle.dumps(value)) == value
    with pytest.raises(TypeError, match="holds a key"):
        pickle.dumps(jev_mock_client)
