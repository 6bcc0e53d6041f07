"""Evaluating an `Each` or `Fields`, and rows that need `split`."""

from typing import Literal

import pytest
from pydantic import BaseModel

from mockserver import MockJev
from typesafe_jev import Each, Fields, Limits, Noul, Policy, QuestionSet
from typesafe_jev.evaluate import EvaluationError, LabelError, Run, compare, evaluate

TAGS = ["billing", "pots, pans", "rare"]


class Triage(QuestionSet):
    topics = Each("Is it about this?", TAGS)


@pytest.fixture
def jev():
    mock = MockJev()
    mock.when(question="topics.billing", state="bill").answer(0.95)
    mock.when(question="topics.pots, pans", state="pot").answer(0.95)
    mock.when(type="noul").answer(0.05)
    return mock.client(model="jev-1.14.0", limits=Limits(longest=500))


def run_of(jev, cases, questions=Triage, **options):
    return evaluate(jev, cases, questions, state=lambda case: case[0], labels=lambda case: case[1], **options)


def test_tags_are_scored_one_by_one_and_a_rare_one_is_named(jev, tmp_path):
    cases = [(f"bill {n}", ["billing"]) for n in range(40)] + [(f"pot {n}", TAGS[1]) for n in range(40)]
    run = run_of(jev, [*cases, ("hello", None)], save=tmp_path / "run.jsonl")
    for one in (run, Run.load(tmp_path / "run.jsonl")):
        assert {name: card.accuracy.value for name, card in one.items()} == {
            "topics.billing": 1,
            "topics.pots, pans": 1,
        }
        assert "same label: topics.rare" in str(one)
        assert "likeliest option" not in str(one)
    assert list(compare(run, run)) == list(run)
    with pytest.raises(EvaluationError, match="all alike"):
        run.policy({"topics.rare": {"precision": 0.8}})

    run.policy({"topics": {"precision": 0.8}}).save(tmp_path / "policy.toml")
    policy = Policy.load(tmp_path / "policy.toml", Triage)
    assert policy.decide(jev.ask("a bill", Triage)).row() == {
        "topics.billing": True,
        "topics.pots, pans": False,
    }


@pytest.mark.parametrize(
    "label",
    [
        {"billing", "rare"},
        " Billing;RARE ",
        '["billing", "rare"]',
        "['billing', 'rare']",
        {"topics": ("billing", "rare")},
        {"topics": {"billing": "yes", "pots, pans": 0, "rare": True}},
        {"topics.billing": 1, "topics.pots, pans": 0, "topics.rare": 1},
    ],
)
@pytest.mark.parametrize("empty", ["", [], "[]", float("nan")])
def test_ways_to_write_tags(jev, label, empty):
    run = run_of(jev, [("a", label), ("b", empty)])
    assert [list(case.labels.values()) for case in run.cases] == [[True, False, True], [False] * 3]


def test_tags_that_cannot_be_scored_are_refused_unasked(jev):
    with pytest.raises(LabelError, match="Case 1: the 'topics' label 'biling' fits no option"):
        run_of(jev, [("a", []), ("b", "biling")])
    with pytest.raises(LabelError, match="one class only"):
        run_of(jev, [("a", []), ("b", [])])
    assert jev.usage.requests == 0


def test_categories_are_also_scored_by_the_likeliest(jev):
    run = run_of(jev, [("bill", "billing"), ("pot", TAGS[1]), ("pot", TAGS[1]), ("a bill", "rare")])
    assert "topics: the likeliest option is the labelled one for 0.750" in str(run)


class Party(BaseModel):
    abroad: bool


class Invoice(BaseModel):
    kind: Literal["bill"] | None
    topics: list[Literal["billing", "rare"]]
    seller: Party
    note: str = ""


def test_a_models_instance_is_a_label(jev):
    first = Invoice(kind="bill", topics=["billing"], seller=Party(abroad=True))
    second = Invoice(kind=None, topics=[], seller=Party(abroad=False))
    cases = [("bill", first), ("hello", second)]
    run = run_of(jev, cases, Fields(Invoice))
    assert list(run) == ["kind", "topics.billing", "seller.abroad"]
    assert list(run.cases[1].labels.values()) == ["none", False, False, False]
    assert list(run_of(jev, cases, {"doc": Fields(Invoice)})) == [f"doc.{name}" for name in run]


class Order(BaseModel):
    agent: Party | None = None


def test_an_instance_labels_whether_an_optional_model_is_present(jev):
    cases = [("by an agent", Order(agent=Party(abroad=True))), ("direct", Order())]
    run = run_of(jev, cases, Fields(Order))
    assert [case.labels for case in run.cases] == [{"agent._present": True}, {"agent._present": False}]
    assert list(run_of(jev, cases, {"doc": Fields(Order)})) == ["doc.agent._present"]


def test_the_fields_of_an_optional_model_are_scored_if_every_case_has_it(jev):
    cases = [("far", Order(agent=Party(abroad=True))), ("near", Order(agent=Party(abroad=False)))]
    assert list(run_of(jev, cases, Fields(Order))) == ["agent.abroad"]


def test_a_long_case_is_judged_in_parts(jev):
    run = run_of(jev, [("Some words.\n\n" * 400 + "A bill.", "billing"), ("Hello", [])], split=True)
    assert run["topics.billing"].accuracy.value == 1
    assert run.usage.requests > 2


def test_a_mistyped_keyword_names_evaluate(jev):
    with pytest.raises(TypeError, match=r"^evaluate\(\) got an unexpected keyword argument 'spilt'"):
        run_of(jev, [("a", True), ("b", False)], {"q": Noul("?")}, spilt=True)


def test_a_dot_in_a_plain_questions_name_makes_no_group(jev):
    questions = {"v2.urgent": Noul("Is it urgent?"), "v2.polite": Noul("Is it polite?")}
    cases = [("a", {"v2.urgent": True, "v2.polite": True}), ("b", {"v2.urgent": False, "v2.polite": True})]
    with pytest.raises(LabelError, match=r"Every 'v2\.polite' label is 'yes'"):
        run_of(jev, cases, questions)


def test_an_each_inside_fields_is_a_group_of_its_own(jev):
    first = Invoice(kind="bill", topics=["billing"], seller=Party(abroad=True))
    second = Invoice(kind=None, topics=["rare"], seller=Party(abroad=True))
    run = run_of(jev, [("bill", first), ("hello", second)], {"doc": Fields(Invoice)})
    assert "doc.topics: the likeliest option" in str(run)


@pytest.mark.parametrize("label", ["node.js", {"node.js": True, "go": False}])
def test_a_group_under_a_key_that_is_not_text(jev, label):
    questions = {("app", 1): Each("Is it about this?", ["node.js", "go"])}
    run = run_of(jev, [("a", {("app", 1): label}), ("b", {("app", 1): "go"})], questions)
    assert run.cases[0].labels == {"app:1:node.js": True, "app:1:go": False}
