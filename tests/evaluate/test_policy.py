import logging
import pickle
import random
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from mockserver import MockJev
from tests.evaluate.samples import LEVELS, Team, Triage, choice, score
from tests.support import DATA
from typesafe_jev import Choice, Noul, NoulAnswer, Response, Score, Usage
from typesafe_jev.evaluate import EvaluationError, NoThresholdError, Run, evaluate
from typesafe_jev.evaluate.scorecard import thresholds_for_policy
from typesafe_jev.policy import Policy, PolicyError

SAMPLE = DATA / "formats" / "policy-2.toml"
RELEASED = Path(__file__).with_name("released")  # Written by the last release before policies.
MODEL = "jev-1.14.0"
TARGETS = {
    "urgent": {"precision": 0.9, "recall": 0.9},
    "team": {"accuracy": 0.9},
    "mood": {"precision": 0.9, "positive": "cross"},
}
# Each kind of ticket: how many there are, its reading of `urgent`, and whether it is.
KINDS = {
    "fire": (130, 0.9, True),
    "smoke": (20, 0.5, True),
    "steam": (40, 0.5, False),
    "calm": (60, 0.1, False),
}


def mock():
    scripted = MockJev()
    for kind, (_, reading, _) in KINDS.items():
        scripted.when(question="urgent", state=kind).answer(reading)
    scripted.when(question="team", state="fire").answer({"billing": 0.1, "tech support": 0.9})
    scripted.when(question="team").answer({"billing": 0.6, "tech support": 0.4})
    scripted.when(question="mood", state="fire").answer("furious")
    scripted.when(question="mood").answer("calm")
    return scripted


def run_of(questions=Triage, names=TARGETS, model=MODEL, **options):
    def labels(case):
        kind, number = case
        team = "billing" if kind != "fire" and number % 2 else "tech support"
        every = {"urgent": KINDS[kind][2], "team": team, "mood": 2 * (kind == "fire")}
        return {name: every[name] for name in names}

    cases = [(kind, number) for kind, (count, _, _) in KINDS.items() for number in range(count)]
    with mock().client() as jev:
        state = options.pop("state", lambda case: {"text": case[0], "number": case[1]})
        return evaluate(jev, cases, questions, state=state, labels=labels, model=model, **options)


@pytest.fixture(scope="module")
def run():
    return run_of()


@pytest.fixture(scope="module")
def policy(run):
    return run.policy(TARGETS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.toml"


def response(model=MODEL, **answers):
    return Response(answers=answers, usage=Usage(), model=model, mock=True)


def refusal(path, text, questions=Triage):
    path.write_text(text, "utf-8")
    with pytest.raises(PolicyError) as caught:
        Policy.load(path, questions)
    assert str(path) in str(caught.value)
    return str(caught.value)


def test_from_a_run_to_a_decision(policy, path):
    policy.save(path)
    loaded = Policy.load(path, Triage)
    assert loaded == policy == pickle.loads(pickle.dumps(policy))
    assert (loaded.model, loaded.names, loaded.state_fields) == (MODEL, list(TARGETS), ("text", "number"))
    with mock().client() as jev:
        fire, smoke, calm = (
            loaded.decide(jev.ask({"text": kind, "number": 0}, Triage, model=MODEL))
            for kind in ("fire", "smoke", "calm")
        )
    assert (fire.unsure, fire["urgent"], fire["team"], fire["mood"]) == ([], True, Team.TECH, True)
    assert fire.row() == {"urgent": True, "team": "tech support", "mood": True}
    assert (smoke.unsure, calm.row()) == (["urgent", "team"], {"urgent": False, "team": None, "mood": False})
    with pytest.raises(PolicyError, match="unsure of 'urgent'"):
        smoke["urgent"]
    with pytest.raises(PolicyError, match="no threshold for 'spam'"):
        fire["spam"]
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(fire)


def test_the_cuts_are_in_the_middle_of_their_gaps_and_share_the_risk(policy, path):
    policy.save(path)
    urgent = tomllib.loads(path.read_text("utf-8"))["questions"]["urgent"]
    assert urgent["precision"] == {
        "cut": 0.71,
        "target": 0.9,
        "confidence": 0.975,
        "right": 130,
        "tried": 130,
    }
    assert urgent["recall"] == {"cut": 0.31, "target": 0.9, "confidence": 0.975, "right": 150, "tried": 150}
    assert "is 0.71 or more, no under 0.31, and unsure between" in str(policy)


def test_targets_that_one_cut_meets_leave_nothing_unsure(run):
    policy = run.policy({"urgent": {"precision": 0.5, "recall": 0.5}})
    assert "0.71 or more, and otherwise no" in str(policy)  # F1 is 0.93 there, and 0.88 at the looser cut.
    assert run["urgent"].threshold(precision=0.5).value == 0


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("urgent", {"precision": 0.9}),
        ("urgent", {"recall": 0.9, "positive": False}),
        ("urgent", {"accuracy": 0.9}),
        ("team", {"accuracy": 0.9}),
        ("team", {"precision": 0.9, "positive": Team.TECH}),
        ("mood", {"recall": 0.9, "positive": 1}),
        ("mood", {"accuracy": 0.9}),
    ],
)
def test_it_accepts_what_its_threshold_does(run, name, target):
    policy, (gate,) = run.policy({name: target}), thresholds_for_policy(run[name], **target)
    draw = random.Random(0)
    for p in [step / 100 for step in range(101)] + [draw.random() for _ in range(100)]:
        answer = {
            "urgent": NoulAnswer(noul=p),
            "team": choice(**{"billing": round(1 - p, 2), "tech support": p}),
            "mood": score(round(1 - p, 2), round(p / 3, 2), round(p - round(p / 3, 2), 2)),
        }[name]
        decided = policy.decide(response(**{name: answer}))
        assert (not decided.unsure if "accuracy" in target else decided[name]) == gate.accepts(answer), p


def test_another_model_is_refused_and_a_gateways_name_for_the_same_one_is_not(run):
    policy, answer = run.policy({"urgent": {"precision": 0.9}}), NoulAnswer(noul=1)
    assert policy.decide(response("typesafe/jev-1.14-20261014", urgent=answer))["urgent"]
    for model in ("jev-1.13.0", "jev-1.14.1", "typesafe-ai/jev", "jev-latest", "clef"):
        with pytest.raises(PolicyError, match=f"is for {MODEL}, but {model} answered"):
            policy.decide(response(model, urgent=answer))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (response(), "'mood', but that was not asked"),
        (response(mood=NoulAnswer(noul=1)), "another type or other outcomes"),
        (response(mood=score(0, 0, 1, legend=LEVELS[::-1])), "another type or other outcomes"),
        (response(mood=score(0, 0, 1), team=choice(billing=1, sales=0)), "another type or other outcomes"),
        (PolicyError("down"), "decides on a Response"),
    ],
)
def test_what_it_cannot_decide(run, given, cause):
    with pytest.raises(PolicyError, match=cause):
        run.policy({name: TARGETS[name] for name in ("mood", "team")}).decide(given)


def test_cuts_for_a_mean_of_repeats_take_only_such_a_mean():
    policy = run_of(repeats=2).policy(TARGETS)
    with mock().client(model=MODEL) as jev:
        assert policy.decide(jev.ask_repeated({"text": "fire", "number": 0}, Triage, times=2))["urgent"]
        with pytest.raises(PolicyError, match="mean of 2 readings, not 1"):
            policy.decide(jev.ask("fire", Triage))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"urgent": Noul("Is it urgent ?")}, "'urgent' has changed, in its instructions"),
        ({"urgent": Noul("Is it urgent?", {"true": "Today"})}, "in its criteria"),
        ({"team": Choice("Who answers?", ["tech support", "billing"])}, "in its criteria"),
        ({"mood": Score("How upset?", ["glad", *LEVELS])}, "in its criteria"),
        ({"mood": Noul("How upset?")}, "in its type"),
        ({"mood": None}, "'mood', which is not among the questions"),
    ],
)
def test_another_wording_is_refused(path, change, cause):
    questions = {name: one for name, one in (Triage.__questions__ | change).items() if one}
    assert cause in refusal(path, SAMPLE.read_text("utf-8"), questions)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 2", "version = 3", "Upgrade typesafe-jev"),
        ("typesafe-jev-policy", "other", "not a policy"),
        ("[questions.team]", "[questions.team", "not valid TOML"),
        ("cut = 0.71", "cut = 71", "precision.cut"),
        ("cut = 0.71", "cut = nan", "precision.cut"),
        ("cut = 0.71", 'cut = "0.71"', "precision.cut"),
        ("cut = 0.71", "cutt = 0.71", "precision.cut"),
        ("cut = 0.71", "cut = 0.2", "would overlap"),
        ("cut = 0.71", "cut = 0.6", "its promises do not hold"),
        (f'"{MODEL}"', '"jev-1.13.0"', "its promises do not hold"),
        ("mock = true", "mock = false", "its promises do not hold"),
        ("positive = 1", "positive = 7", "one of its outcomes"),
        ("positive = true", "positive = 1", "one of its outcomes"),
        ("urgent.recall]", "urgent.accuracy]", "needs a table for"),
        ("right = 150", "right = 151", "more cases right"),
    ],
)
def test_a_file_edited_into_nonsense(path, old, new, cause):
    assert cause in refusal(path, SAMPLE.read_text("utf-8").replace(old, new))


def test_a_file_cut_short_anywhere_is_refused(path):
    text = SAMPLE.read_text("utf-8").rstrip()
    for length in range(len(text)):
        refusal(path, text[:length])


def test_without_its_checksum_a_policy_decides_and_promises_nothing(path):
    lines = SAMPLE.read_text("utf-8").replace("cut = 0.71", "cut = 0.6").splitlines()
    path.write_text("\n".join(line for line in lines if not line.startswith("checksum")), "utf-8")
    Policy.load(path, Triage).save(path)
    shown = str(Policy.load(path, Triage))
    assert ("0.60 or more" in shown, "promises nothing" in shown, "confidence" in shown) == (
        True,
        True,
        False,
    )


def test_the_stored_sample_opens_however_it_was_saved_and_says_that_it_is_the_mocks(policy, path, caplog):
    path.write_bytes(("# Reviewed\n\n" + SAMPLE.read_text("utf-8")).replace("\n", "\r\n").encode("utf-8-sig"))
    with caplog.at_level(logging.WARNING):
        assert Policy.load(path, Triage) == policy
    assert policy.mock
    assert all("mock readings" in text for text in (caplog.text, str(policy), SAMPLE.read_text("utf-8")))


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=6)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(name=TEXT | st.just("topics.billing"), detail=JSON)
def test_any_name_and_wording_is_stored(policy, tmp_path_factory, name, detail):
    question, path = Noul({"ask": "Is it?", "detail": detail}), tmp_path_factory.getbasetemp() / "any.toml"
    rule = replace(policy._contents.rules[0], name=name, question=question)
    renamed = Policy(replace(policy._contents, rules=(rule,)))
    path.unlink(missing_ok=True)  # Or the names of earlier examples would be kept.
    renamed.save(path)
    assert Policy.load(path, {name: question}) == renamed


def test_a_saved_run_gives_the_same_policy_and_a_released_one_gives_one_without_fields(run, policy, tmp_path):
    run.save(tmp_path / "run.jsonl")
    Run.load(tmp_path / "run.jsonl").policy(TARGETS).save(tmp_path / "policy.toml")
    assert Policy.load(tmp_path / "policy.toml", Triage) == policy
    released = Run.load(RELEASED / "run.jsonl").policy({"mood": {"precision": 0.9, "positive": 1}})
    assert released.state_fields is None
    assert run_of(state=lambda case: f"{case}").policy(TARGETS).state_fields is None


def test_a_released_threshold_opens_and_works():
    gate = pickle.loads((RELEASED / "threshold.pickle").read_bytes())
    assert (gate.accepts(score(0, 0, 1)), gate.accepts(score(1, 0, 0))) == (True, False)
    assert "level 1 or higher" in str(gate)
    assert hash(gate) == hash(replace(gate))


@pytest.mark.parametrize(
    ("targets", "error", "cause"),
    [
        ({}, EvaluationError, "Give targets by question"),
        ({"urgent": 0.9}, EvaluationError, "Give targets by question"),
        ({"urgent": {"precison": 0.9}}, EvaluationError, "Their keys are precision"),
        ({"spam": {"precision": 0.9}}, EvaluationError, "'spam', which has no labels"),
        ({"urgent": {"precision": 0.9, "accuracy": 0.9}}, EvaluationError, "'urgent': A target is"),
        ({"urgent": {"precision": 0.9, "recall": 0.99}}, NoThresholdError, "'urgent': .* recall 0.99"),
    ],
)
def test_targets_that_give_no_policy(run, targets, error, cause):
    with pytest.raises(error, match=cause):
        run.policy(targets)


@pytest.mark.parametrize(
    ("models", "cause"), [(("jev-1.13.0", MODEL), "for one model"), (("typesafe-ai/jev",), "which version")]
)
def test_a_policy_needs_one_known_version(run, models, cause):
    with pytest.raises(EvaluationError, match=cause):
        Run(replace(run._contents, models=models), {}).policy(TARGETS)


def test_applying_a_policy_loads_no_numpy(run, path):
    run.policy({"urgent": {"precision": 0.9}}).save(path)
    program = f"""
import sys
from typesafe_jev import Noul, NoulAnswer, Response, Usage
from typesafe_jev.policy import Policy
policy = Policy.load({str(path)!r}, {{"urgent": Noul("Is it urgent?")}})
response = Response(answers={{"urgent": NoulAnswer(noul=1)}}, usage=Usage(), model=policy.model, mock=True)
assert policy.decide(response)["urgent"]
assert not {{"numpy", "scipy"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
