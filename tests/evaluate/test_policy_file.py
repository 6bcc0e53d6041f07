"""`Policy` from small files that are written here: what it reads, decides, says and writes."""

import logging

import pytest

from tests.evaluate.samples import LEVELS, Team, Triage, choice, score
from tests.support import DATA
from typesafe_jev import Noul, NoulAnswer, Repeated, Response, Usage
from typesafe_jev.policy import Decision, Policy, PolicyError
from typesafe_jev.policy.rules import claim, reading_name
from typesafe_jev.wire.providers import service_name_of

SAMPLE = (DATA / "formats" / "policy-1.toml").read_text("utf-8")
MODEL = "jev-1.14.0"
WORDING = {
    "urgent": 'type = "noul"\ninstructions = "Is it urgent?"',
    "team": 'type = "choice"\ninstructions = "Who answers?"\ncriteria = {billing = "", "tech support" = ""}',
    "mood": f'type = "score"\ninstructions = "How upset?"\ncriteria = {LEVELS}',
}


def text_of(name="urgent", positive="true", **cuts):
    """A policy for one question, with no checksum."""
    lines = ['format = "typesafe-jev-policy"', "version = 1", f'model = "{MODEL}"']
    lines += [f"[questions.{name}]", WORDING[name], f"positive = {positive}" if positive else ""]
    for metric, cut in cuts.items():
        lines += [f"[questions.{name}.{metric}]", f"cut = {cut}", "target = 0.9", "confidence = 0.95"]
        lines += ["right = 0", "tried = 0"]
    return "\n".join(lines)


PLAIN = text_of(precision=0.8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.toml"


@pytest.fixture
def load(path):
    def load(text, questions=Triage):
        path.write_text(text, "utf-8")
        return Policy.load(path, questions)

    return load


@pytest.fixture
def refusal(load, path):
    def refusal(text, questions=Triage):
        with pytest.raises(PolicyError) as caught:
            load(text, questions)
        assert str(caught.value).startswith(f"{path}: ")
        return str(caught.value).removeprefix(f"{path}: ")

    return refusal


def response(model=MODEL, **answers):
    return Response(answers=answers, usage=Usage(), model=model, mock=True)


def noul(p):
    return NoulAnswer(noul=p)


def team(tech):
    return choice(**{"billing": round(1 - tech, 2), "tech support": tech})


# Deciding


@pytest.mark.parametrize(
    ("name", "positive", "cuts", "answers", "outcomes"),
    [
        (
            "urgent",
            "true",
            {"precision": 0.8, "recall": 0.3},
            [noul(0.8), noul(0.79), noul(0.3), noul(0.29)],
            [True, None, None, False],
        ),
        ("urgent", "false", {"recall": 0.93}, [noul(0.07), noul(0.08)], [True, False]),
        ("urgent", None, {"accuracy": 0.8}, [noul(0.8), noul(0.79), noul(0.2)], [True, None, False]),
        ("urgent", None, {"accuracy": 0}, [noul(0.5), noul(0.51)], [False, True]),
        ("team", '"billing"', {"precision": 0.3}, [team(0.7), team(0.71)], [True, False]),
        ("team", None, {"accuracy": 0.8}, [team(0.2), team(0.79)], ["billing", None]),
        ("mood", "1", {"recall": 0.7}, [score(0.3, 0.3, 0.4), score(0.31, 0.69, 0)], [True, False]),
        ("mood", None, {"accuracy": 0.8}, [score(0.8, 0.2, 0), score(0, 0.21, 0.79)], [0, None]),
    ],
)
def test_a_reading_meets_a_cut_that_it_equals(load, name, positive, cuts, answers, outcomes):
    policy = load(text_of(name, positive, **cuts))
    rows = [policy.decide(response(**{name: answer})).row() for answer in answers]
    assert repr(rows) == repr([{name: outcome} for outcome in outcomes])  # As text, since 0 == False.


def test_questions_and_options_may_be_members_of_an_enum(load):
    policy = load(
        text_of("team", None, accuracy=0.8).replace(".team", ".billing"), {Team.BILLING: Triage.team}
    )
    answer = team(0.9).model_copy(
        update={"choice": Team.TECH, "probabilities": {Team.BILLING: 0.1, Team.TECH: 0.9}}
    )
    decided = policy.decide(Response(answers={Team.BILLING: answer}, usage=Usage(), model=MODEL))
    assert (decided[Team.BILLING], decided.row()) == (Team.TECH, {"billing": "tech support"})


def test_unsure_is_never_taken_for_no():
    decided = Decision({"urgent": None, "spam": False})
    assert (decided.unsure, decided["spam"]) == (["urgent"], False)
    assert [name in decided for name in ("urgent", "spam", "team")] == [True, True, False]
    assert repr(decided) == "Decision({'urgent': None, 'spam': False})"
    assert Decision({"spam": False}) == Decision({"spam": False}) != decided != decided.row()
    with pytest.raises(PolicyError, match="unsure of 'urgent'"):
        decided["urgent"]
    with pytest.raises(PolicyError, match=r"no threshold for 'team', only for urgent, spam\."):
        decided["team"]
    with pytest.raises(TypeError, match=r"^A Decision is neither true nor false"):
        bool(decided)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({}, "decides on a Response, not a dict"),
        (response("jev-1.13.0"), f"is for {MODEL}, but jev-1.13.0 answered.* Ask {MODEL}, or make"),
        (response(), "'urgent', but that was not asked"),
        (response(urgent=team(1)), "'urgent' has another type"),
        (response(urgent=noul(1), team=choice(billing=1, sales=0)), "'team' has another type or other"),
        (response(urgent=noul(1), team=team(1), mood=score(0, 0, 1, legend="abc")), "'mood' has another"),
    ],
)
def test_readings_that_the_cuts_were_not_made_for_are_refused(load, given, cause):
    with pytest.raises(PolicyError, match=cause):
        load(SAMPLE).decide(given)


def test_cuts_for_a_mean_take_that_many_readings_of_the_model_under_any_of_its_names(load):
    policy = load(f"repeats = 2\n{PLAIN}")
    readings = [response(), response("typesafe/jev-1.14-20261014")]
    mean = Repeated(answers={"urgent": noul(1)}, usage=Usage(), spread={}, responses=readings)
    assert (policy.repeats, policy.decide(mean)["urgent"]) == (2, True)
    with pytest.raises(PolicyError, match="mean of 2 readings, not 1"):
        policy.decide(response(urgent=noul(1)))


def test_every_part_of_a_split_state_must_be_answered_by_the_policys_model(load):
    policy = load(PLAIN)
    assert policy.decide(response(f"{MODEL}, {MODEL}", urgent=noul(0.9)))["urgent"]
    with pytest.raises(PolicyError, match=f"but {MODEL}, jev-1.13.0 answered"):
        policy.decide(response(f"{MODEL}, jev-1.13.0", urgent=noul(0.9)))


def test_a_gateways_name_for_a_version_is_the_services_and_any_other_name_stays():
    service_name_of.cache_clear()
    assert [service_name_of(name) for name in ("typesafe/jev-1.14-20261014", "clef")] == [MODEL, "clef"]


# What it says


def test_the_sample_prints_its_promises_and_warns_that_it_is_the_mocks(load, path, caplog):
    policy = load(SAMPLE)
    assert (policy.model, policy.names, policy.mock) == (MODEL, ["urgent", "team", "mood"], True)
    assert policy.state_fields == ("text", "number")
    assert repr(policy).splitlines()[2:5] == [
        "urgent: Yes when the probability of yes is 0.71 or more, no under 0.31, and unsure between.",
        "  The precision is at least 0.90, with 97.5% confidence, for new rows like these.",
        "  The recall is at least 0.90, with 97.5% confidence, for new rows like these.",
    ]
    warning = f"{path} was made from mock readings, so it promises nothing."
    assert caplog.record_tuples == [("typesafe_jev", logging.WARNING, warning)]


def test_a_policy_without_a_checksum_promises_nothing_even_once_it_is_saved_again(load, path):
    load(PLAIN).save(path)
    policy = Policy.load(path, Triage)
    assert (policy.mock, policy.repeats, policy.state_fields) == (False, 1, None)
    assert repr(policy).splitlines() == [
        f"A policy for {MODEL}. It was edited by hand, so it promises nothing.",
        "urgent: Yes when the probability of yes is 0.80 or more, and otherwise no.",
    ]


def test_readings_and_claims_in_words():
    names = [("noul", False), ("choice", "billing"), ("score", 1)]
    assert [reading_name(kind, positive, None) for kind, positive in names] == [
        "the probability of no",
        "the probability of 'billing'",
        "the probability of level 1 or higher",
    ]
    assert claim("recall", 0.995, 0.9) == "recall 0.995 with 90% confidence"


# The file


def test_the_first_sample_is_written_again_with_only_its_version_raised(load, path):
    load(SAMPLE).save(path)
    assert path.read_text("utf-8") == SAMPLE.replace("version = 1", "version = 2")


def test_any_name_and_wording_is_written_so_that_a_reviewer_sees_all_of_it(load, path):
    questions = {"a.b": Noul({"ask": "Café\u202e", "notes": [None]})}
    wording = '{ ask = "Café\\U0000202e", notes = [""] }'
    policy = load(PLAIN.replace(".urgent", '."a.b"').replace('"Is it urgent?"', wording), questions)
    policy.save(path)
    assert f"instructions = {wording}\n" in path.read_text("utf-8")
    assert Policy.load(path, questions) == policy


def test_a_second_judge_is_kept_and_may_get_every_case(load, path):
    load(text_of(positive=None, accuracy=1.01) + "\nwith_second_judge = true").save(path)
    (promise,) = Policy.load(path, Triage)._contents.rules[0].promises
    assert str(promise).startswith("the combined accuracy is at least 0.90")


def test_a_file_that_cannot_be_reached_is_a_policy_error(load, path):
    with pytest.raises(PolicyError, match="missing"):
        Policy.load(path.with_name("missing"), Triage)
    with pytest.raises(PolicyError, match=path.name):
        load(PLAIN).save(path / "under a file")


@pytest.mark.parametrize(
    ("key", "refused"),
    [
        ("cut", ["-0.01", "1.02", '"0.8"']),
        ("target", ["0", "1"]),
        ("confidence", ["0", "1"]),
        ("right", ["-1"]),
        ("tried", ["-1"]),
        ("unknown", ["1"]),
    ],
)
def test_a_promise_with_a_value_that_makes_no_sense_is_refused_by_its_key(refusal, key, refused):
    others = "\n".join(line for line in PLAIN.splitlines() if not line.startswith(key))
    for value in refused:
        assert refusal(f"{others}\n{key} = {value}").startswith(f"questions.urgent.precision.{key}: ")


@pytest.mark.parametrize(
    ("key", "refused", "least"),
    [("version", "0", "1"), ("model", '""', '"m"'), ("state", "[]", '["text"]'), ("repeats", "0", "1")],
)
def test_the_least_that_each_setting_may_be(load, refusal, key, refused, least):
    others = "\n".join(line for line in PLAIN.splitlines() if not line.startswith(key))
    assert refusal(f"{key} = {refused}\n{others}").startswith(f"{key}: ")
    assert load(f"{key} = {least}\n{others}").names == ["urgent"]


NEEDS_A_TABLE = "'urgent' needs a table for precision, recall, those two together, or accuracy."
NEEDS_AN_OUTCOME = "needs one of its outcomes as `positive` for precision or recall, and none for accuracy."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "this is not a policy, which `jev eval` and `jev label` write with --save-policy."),
        (
            PLAIN.replace("version = 1", "version = 3"),
            "it has version 3, newer than this release reads. Upgrade typesafe-jev.",
        ),
        (
            SAMPLE.replace("cut = 0.71", "cut = 0.7"),
            "it was edited or cut short, so its promises do not hold. Make it again, or delete its "
            "`checksum` line to use the thresholds with no promise.",
        ),
        (PLAIN.replace(".urgent", ".spam"), "it decides 'spam', which is not among the questions."),
        (
            PLAIN.replace('"Is it urgent?"', "2026-01-01"),
            "the wording of 'urgent' has changed, in its instructions, and thresholds do not carry over. "
            "Restore it, or make the policy again.",
        ),
        (text_of(), NEEDS_A_TABLE),
        (text_of(recall=0.5, accuracy=0.5), NEEDS_A_TABLE),
        (text_of(accuracy=0.5), f"'urgent' {NEEDS_AN_OUTCOME}"),
        (text_of(positive="1", recall=0.5), f"'urgent' {NEEDS_AN_OUTCOME}"),
        (text_of("mood", "3", recall=0.5), f"'mood' {NEEDS_AN_OUTCOME}"),
        (
            text_of(precision=0.5, recall=0.51),
            "'urgent' has its recall threshold above its precision threshold, so yes and no would overlap.",
        ),
        (SAMPLE.replace("right = 150", "right = 151"), "'urgent' has more cases right than were tried."),
    ],
    ids=lambda value: value[-24:],
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(refusal, text, message):
    assert refusal(text) == message


def test_broken_toml_and_a_policy_of_no_questions_are_refused(refusal):
    assert refusal("[").startswith("it is not valid TOML: ")
    assert refusal(PLAIN.partition("[")[0] + "[questions]").startswith("questions: ")
