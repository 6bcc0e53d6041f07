"""A question about all of an input is never merged by the highest reading unless the caller says so."""

import pytest

from mockserver import MockJev
from typesafe_jev import Each, InvalidRequestError, Limits, Noul, NoulCriteria, Score, Text, plan_many
from typesafe_jev.split.merge import with_rule

SMALL = Limits(longest=700)
LONG = "This line is fine.\n" * 400 + "This line is rude.\n"
POLITE = {"polite": Noul("Is every line polite?")}


@pytest.fixture
def mock():
    mock = MockJev()
    mock.when(state="rude").answer(0.02)
    mock.when().answer(0.97)
    return mock


@pytest.fixture
def jev(mock):
    with mock.client(limits=SMALL) as client:
        yield client


@pytest.mark.parametrize(
    "question",
    [
        Noul("Does every function have a docstring?"),
        Noul("Are ALL the tests named well?"),
        Noul("Is there a test for each function?"),
        Noul("Is the tone always polite?"),
        Noul("Is it polite at all times?"),
        Noul("Do none of the lines hold a secret?"),
        Noul("Is it free\nof typos?"),
        Noul("Is it error-free?"),
        Noul("Are there no secrets?"),
        Noul("Does it change only comments?"),
        Noul("Is it documented?", NoulCriteria(true="Everything has a docstring.")),
        Noul({"question": "Is the whole text in English?"}),
        Score("How well is every step explained?", ["badly", "well"]),
        Each("Does every line follow this rule?", ["short", "polite"]),
    ],
)
def test_it_is_refused_by_name_before_any_request(jev, mock, question):
    with pytest.raises(InvalidRequestError, match=r"Question 'mine.*Name a merge rule"):
        jev.ask_split(Text(LONG), {"mine": question})
    assert mock.request_count == 0


@pytest.mark.parametrize(
    "question",
    [
        Noul("Is it rude at all?"),
        Noul("Does any handler catch all exceptions?"),
        Noul("Is there a variable that is never used?"),
        Noul("Does it change `all` or __all__, call all(), or add a catch-all?"),
        Noul('Does it say "every time"?'),
        Noul("Do two lines contradict each other?"),
        Noul("Is a small call allowed to stall?"),
        Noul("Can it give None?"),
        Noul("Is it rude?", NoulCriteria(false="Every line is polite.")),
        Each("Is this quoted?", {"proverb": "All that glitters is not gold."}),
    ],
)
def test_other_senses_need_no_rule(jev, question):
    result = jev.ask_split(Text(LONG), {"mine": question})
    assert result.combined
    assert [answer.noul for answer in result.nouls.values()] == [0.97]


def test_one_part_needs_no_rule(jev):
    assert jev.ask_split(Text("Hello."), POLITE).answers["polite"].noul == 0.97


@pytest.mark.parametrize(("merge", "reading"), [("min", 0.02), ({"polite": "min"}, 0.02), ("max", 0.97)])
def test_a_named_rule_is_followed_in_a_split_and_in_a_batch(jev, merge, reading):
    assert jev.ask_split(Text(LONG), POLITE, merge=merge).answers["polite"].noul == reading
    (response,) = jev.ask_many([LONG], POLITE, split=True, merge=merge)
    assert response.answers["polite"].noul == reading


@pytest.mark.parametrize("question", [POLITE["polite"], Each("Does every line follow this?", ["polite"])])
@pytest.mark.parametrize(("merge", "reading"), [(None, 0.02), ("max", 0.97)])
def test_a_rule_that_the_question_carries_is_followed_unless_the_caller_names_one(
    jev, question, merge, reading
):
    result = jev.ask_split(Text(LONG), {"mine": with_rule(question, "min")}, merge=merge)
    assert [answer.noul for answer in result.nouls.values()] == [reading]


def test_a_batch_refuses_only_its_long_items(jev, mock):
    short, long = jev.ask_many(["Hello.", LONG], POLITE, split=True, return_errors=True)
    assert short.answers["polite"].noul == 0.97
    assert isinstance(long, InvalidRequestError)
    assert mock.request_count == 1


def test_the_plan_of_a_batch_finds_the_item_that_needs_a_rule():
    with pytest.raises(InvalidRequestError, match=r"Item 1: Question 'polite'"):
        plan_many(["Hello.", LONG], POLITE, split=True, limits=SMALL)
    assert len(plan_many([LONG], POLITE, split=True, merge="min", limits=SMALL).requests) > 1


def test_a_batch_takes_a_rule_for_a_group_and_for_other_items(jev):
    questions = {"rules": Each("Does every line follow this?", ["polite"])}
    merge = {"rules": "min", "of other items": "max"}
    (response,) = jev.ask_many([LONG], lambda item: questions, split=True, merge=merge)
    assert response.answers["rules"]["polite"].noul == 0.02


@pytest.mark.parametrize("merge", ["lowest", {"polit": "min"}])
def test_a_batch_refuses_a_mistaken_rule_before_its_first_item(jev, mock, merge):
    with pytest.raises(InvalidRequestError, match="merge"):
        jev.ask_many(["Hello."], POLITE, split=True, merge=merge)
    assert mock.request_count == 0
