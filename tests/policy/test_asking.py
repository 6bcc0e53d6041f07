"""A policy in place of the questions."""

import json
import pickle
import subprocess
import sys
from dataclasses import dataclass

import httpx
import pandas
import polars
import pytest
from pydantic import BaseModel

from mockserver import MockJev
from tests.policy.samples import MODEL, TARGETS, Team, Triage, evaluated, scripted, ticket
from tests.support import DATA, ONE, png, reply
from typesafe_jev import (
    BatchError,
    Cache,
    Choice,
    Decision,
    Each,
    Host,
    Image,
    InvalidRequestError,
    JevError,
    Limits,
    Noul,
    Policy,
    PolicyError,
    Response,
    RetryPolicy,
    ServerError,
    count_tokens,
    load_questions,
    plan_many,
    with_answers,
)
from typesafe_jev.evaluate import Run, evaluate

URGENT_ONLY = """
format = "typesafe-jev-policy"
version = 1
model = "jev-1.14.0"
{settings}
[questions.q]
type = "noul"
instructions = "Is it late?"
positive = true
precision = {{ cut = 0.7, target = 0.9, confidence = 0.95, right = 60, tried = 60 }}
"""


@pytest.fixture
def written(tmp_path):
    """A policy for `ONE` and real readings, with these lines of settings."""

    def load(settings="", questions=None, edit=lambda text: text):
        (tmp_path / "written.toml").write_text(edit(URGENT_ONLY.format(settings=settings)))
        return Policy.load(tmp_path / "written.toml", questions)

    return load


def answering(*readings, **fields):
    """A handler that gives these readings in turn. A `httpx.Response` among them is given as it is."""
    remaining = list(readings)

    def handle(request):
        reading = remaining.pop()
        if isinstance(reading, httpx.Response):
            return reading
        return reply({"q": {"type": "noul", "noul": reading}}, **fields)

    return handle


def made_for(questions, path, mock, name="q", state=str, **options):
    """Save a policy for a question that the mock answers with yes for `yes`, and otherwise with no."""
    mock.when(state="yes").answer(0.9)
    mock.when().answer(0.1)
    cases = [f"{word} {number}" for number in range(60) for word in ("yes", "no")]
    labels = lambda case: {name: "yes" in case}  # noqa: E731
    run = evaluate(mock.client(), cases, questions, state=state, labels=labels, model=MODEL, **options)
    run.policy({name: {"precision": 0.9}}).save(path)


# Asking


def test_it_supplies_the_wording_and_the_model_and_orders_the_fields(connect, mock, policy):
    response = connect(mock).ask({"body": "outage", "subject": "Help"}, policy)
    (request,) = mock.requests
    assert (request.model, list(request.state)) == (MODEL, ["subject", "body"])
    decided = response.answers
    assert (decided[Triage.urgent], decided[Triage.team], decided[Triage.severity]) == (
        True,
        Team.PLATFORM,
        2,
    )
    assert (response.nouls["urgent"].noul, response.usage.requests) == (0.9, 1)
    assert "polite" in response.nouls
    assert Triage.team in decided
    assert Triage.polite not in decided


def test_batches_and_streams_decide_each_item_and_refuse_only_the_wrong_state(connect, mock, policy):
    jev = connect(mock)
    states = [ticket("outage"), {"text": "outage"}, ticket("slow")]
    with jev.stream_many(states, policy, return_errors=True) as stream:
        streamed = list(stream)
    for sure, wrong, unsure in (streamed, jev.ask_many(states, policy, return_errors=True)):
        assert (sure.answers["urgent"], unsure.answers.unsure) == (True, ["urgent"])
        assert isinstance(wrong, PolicyError)
        assert wrong.row()["unsure"] == "urgent, team, severity"
    assert mock.request_count == 4


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("outage", "but this one is a text"),
        (["outage"], "but this one is a list"),
        ({"body": "outage"}, "but this one lacks 'subject'"),
        (ticket("outage") | {"urgent": "yes"}, "but this one has 'urgent'"),
        ({"Subject": "a", "body": "b"}, "lacks 'subject' and has 'Subject'"),
    ],
)
def test_a_state_with_other_fields_is_never_sent(mock, policy, state, cause):
    for use in (mock.client().ask, count_tokens, lambda state, policy: plan_many([state], policy)):
        with pytest.raises(PolicyError, match=cause):
            use(state, policy)
    assert mock.requests == []


def test_the_fields_are_those_that_were_sent_and_some_may_be_optional(mock, tmp_path):
    @dataclass
    class Ticket:
        body: str
        number: int

    def ragged(kind, number):
        return Ticket(kind, number) if number % 2 else {"body": f"{kind} {number}"}

    evaluated(state=ragged).save(tmp_path / "run.jsonl")
    Run.load(tmp_path / "run.jsonl").policy(TARGETS).save(tmp_path / "policy.toml")
    policy = Policy.load(tmp_path / "policy.toml")
    jev = mock.client()
    assert jev.ask(Ticket("outage", 1), policy).answers == jev.ask({"body": "outage"}, policy).answers
    with pytest.raises(PolicyError, match="lacks 'body'"):
        jev.ask({"number": 1}, policy)


def test_a_policy_for_texts_refuses_fields(tmp_path):
    mock = MockJev()
    made_for(ONE, tmp_path / "policy.toml", mock)
    policy = Policy.load(tmp_path / "policy.toml")
    assert mock.client().ask("yes", policy).answers["q"]
    assert policy.decide(mock.client().ask("yes", ONE, model=MODEL))["q"]
    with pytest.raises(PolicyError, match="this one has fields"):
        mock.client().ask({"text": "yes"}, policy)
    with pytest.raises(PolicyError, match="another kind of state"):
        policy.decide(mock.client().ask({"text": "yes"}, ONE, model=MODEL))


def test_another_model_is_refused_unsent_and_the_clients_is_overruled(mock, policy):
    jev = mock.client(model="jev-1.14.0")
    with pytest.raises(PolicyError, match=f"is for {MODEL}, not jev-latest"):
        jev.ask_many([ticket("outage")], policy, model="jev-latest")
    assert mock.requests == []
    assert jev.ask(ticket("outage"), policy).model == MODEL
    assert jev.ask(ticket("outage"), policy, model=MODEL).model == MODEL


def test_it_shares_a_cache_with_the_questions(connect, mock, policy, tmp_path):
    jev = connect(mock, cache=Cache(tmp_path / "cache.sqlite"))
    plain = jev.ask(ticket("outage"), Triage, model=MODEL)
    for response in (jev.ask(ticket("outage"), policy), *jev.ask_many([ticket("outage")], policy)):
        assert (response.cached, response.answers) == (True, policy.decide(plain))
    assert mock.request_count == 1


def test_a_long_item_is_split_and_then_decided(connect, mock, policy):
    jev = connect(mock, limits=Limits(longest=600, total=900))
    (response,) = jev.ask_many([ticket("Many thanks. " * 400 + "An outage.")], policy, split=True)
    assert response.answers["urgent"] is True
    assert response.usage.requests == mock.request_count > 1


def test_the_methods_that_cannot_decide_refuse_it_unsent(mock, policy):
    jev = mock.client()
    for use in (
        jev.ask_repeated,
        jev.ask_split,
        lambda state, policy: jev.ask_many([state], lambda _: policy),
    ):
        with pytest.raises(JevError, match="A policy"):
            use(ticket("outage"), policy)
    assert mock.requests == []


def test_a_plan_counts_what_is_sent(mock, policy, written):
    billed = mock.client().ask(ticket("outage"), policy).usage.input_tokens
    assert (
        plan_many([ticket("outage")], policy).tokens == count_tokens(ticket("outage"), policy).total == billed
    )
    assert len(plan_many(["a", "b"], written("repeats = 3")).requests) == 6


def test_a_plain_ask_loads_no_policy_code_and_a_policy_loads_no_numpy(policy_file):
    program = f"""
import sys, httpx, typesafe_jev as jev
answer = {{"answers": {{"q": {{"type": "noul", "noul": 0.5}}}}}}
transport = httpx.MockTransport(lambda request: httpx.Response(200, json=answer))
client = jev.JevClient(api_key="key", base_url="http://127.0.0.1", transport=transport)
client.ask("x", {{"q": jev.Noul("Yes?")}}).row()
client.ask_many(["x"], {{"q": jev.Noul("Yes?")}})
assert not [name for name in sys.modules if name.endswith((".policy", ".deciding")) and "jev" in name]
decision = jev.Decision({{"urgent": True, "team": None, "severity": None}})
assert jev.Policy.load({str(policy_file)!r}).shifts([decision] * 500)
assert "numpy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


# Fallbacks, and answers that are refused


def test_a_fallback_of_the_same_version_decides_and_one_of_another_model_is_skipped(connect, written):
    other = MockJev()
    same = MockJev(provider="openrouter")
    same.when().answer(0.9)
    hosts = [
        Host(base_url="http://127.0.0.1:1", api_key="key", model="jev-1.13.0", transport=other.transport),
        Host(provider="openrouter", api_key="key", base_url="http://127.0.0.1:2", transport=same.transport),
    ]
    response = connect(lambda request: httpx.Response(503), fallback=hosts).ask("x", written())
    assert (response.answers["q"], response.host, other.requests) == (True, "openrouter", [])


def test_a_refused_answer_stays_reachable(connect, written):
    jev = connect(answering(0.9, 0.9, model="jev-1.16.0"))
    with pytest.raises(PolicyError, match=r"jev-1\.16\.0 answered") as refused:
        jev.ask("x", written())
    error = pickle.loads(pickle.dumps(refused.value))
    assert (error.response.answers["q"].noul, error.usage.requests) == (0.9, 1)

    with pytest.raises(BatchError) as stopped:
        jev.ask_many(["x"], written())
    kept = stopped.value.responses[0]
    assert (kept.nouls["q"].noul, kept.answers.unsure) == (0.9, ["q"])


def test_a_batch_stops_paying_when_every_answer_is_refused(connect, written):
    jev = connect(lambda request: reply(model="jev-1.16.0"), max_concurrency=2)
    assert all(error.response for error in jev.ask_many(["x"] * 19, written(), return_errors=True))
    with pytest.raises(BatchError) as stopped:
        jev.ask_many(["x"] * 1000, written(), return_errors=True)
    assert 20 <= len(stopped.value.responses) == stopped.value.usage.requests < 500


def test_a_policy_from_mock_readings_stops_at_the_first_real_answer(connect, written):
    policy = written("mock = true")
    jev = connect(lambda request: reply(model="jev-1.14.0"), max_concurrency=1)
    with pytest.raises(PolicyError, match="made from mock readings") as refused:
        jev.ask("x", policy)
    assert refused.value.fatal


def test_stray_refusals_do_not_stop_a_batch(connect, written):
    def every_second(request):
        return reply(model=["jev-1.14.0", "jev-1.16.0"][int(json.loads(request.content)["state"]) % 2])

    jev = connect(every_second, max_concurrency=1)
    results = jev.ask_many(map(str, range(60)), written(), return_errors=True)
    assert [isinstance(result, PolicyError) for result in results] == [False, True] * 30


def test_the_answers_left_in_a_stream_are_decided(mock, policy):
    with mock.client().stream_many([ticket("outage", number) for number in range(9)], policy) as stream:
        next(stream)
    assert all(response.answers["urgent"] is True for response in stream.responses.values())
    assert len(stream.responses) == mock.request_count - 1


# Repeats


@pytest.mark.parametrize(("readings", "decision"), [((0.9, 0.9, 0.3), True), ((0.9, 0.9, 0.2), False)])
def test_repeats_are_averaged_past_the_cache(connect, written, tmp_path, readings, decision):
    policy = written("repeats = 3")
    jev = connect(answering(*readings * 3), cache=Cache(tmp_path / "cache.sqlite"))
    for response in (
        jev.ask("x", policy),
        *jev.ask_many(["x"], policy),
        *jev.ask_many(["x"], policy, split=True),
    ):
        assert (response.answers["q"], response.usage.requests) == (decision, 3)
        assert response.nouls["q"].noul == pytest.approx(sum(readings) / 3)


def test_a_failed_repeat_decides_nothing_and_keeps_the_others(connect, written):
    jev = connect(answering(0.9, httpx.Response(500), 0.9), retry=RetryPolicy(max_retries=0))
    with pytest.raises(ServerError) as failed:
        jev.ask("x", written("repeats = 3"))
    assert [response.answers["q"].noul for response in failed.value.responses] == [0.9, 0.9]
    assert failed.value.usage.requests == 2


# The wording in the file


@pytest.mark.parametrize(
    "question",
    [
        Noul("Is it late?"),
        Noul({"ask": "Is it late?", "notes": [None, ""]}),
        Noul("Is it late?", {"true": "", "false": None}),
        Noul("Is it late?", {"true": "Overdue", "false": None}),
    ],
)
def test_without_its_questions_it_sends_the_bytes_that_were_evaluated(tmp_path, question):
    mock = MockJev()
    made_for({"q": question}, tmp_path / "policy.toml", mock)
    jev = mock.client(cache=Cache(tmp_path / "cache.sqlite"))
    jev.ask("yes", {"q": question}, model=MODEL)
    assert jev.ask("yes", Policy.load(tmp_path / "policy.toml")).cached


def test_without_its_questions_it_keeps_the_descriptions_of_the_options(connect, written):
    choice = 'type = "choice"\ncriteria = { late = "Past its date", early = "" }'
    policy = written(edit=lambda text: text.replace('type = "noul"', choice).replace("true", '"late"'))
    sent = []

    def record(request):
        sent.append(json.loads(request.content)["questions"]["q"]["criteria"])
        return httpx.Response(400)

    with pytest.raises(JevError):
        connect(record).ask("x", policy)
    assert sent == [{"late": "Past its date", "early": None}]


def test_a_question_with_an_image_must_be_given(tmp_path):
    mock = MockJev()
    questions = {"q": Noul(["Is it this one?", Image(png())])}
    made_for(questions, tmp_path / "policy.toml", mock)
    assert mock.client().ask("yes", Policy.load(tmp_path / "policy.toml", questions)).answers["q"]
    with pytest.raises(PolicyError, match="Load the policy with its questions"):
        mock.client().ask("yes", Policy.load(tmp_path / "policy.toml"))


def test_it_merges_by_the_rule_that_was_evaluated_even_after_pickling(tmp_path):
    text = 'version = 2\n[questions.q]\ntype = "noul"\ninstructions = "Is it late?"\nmerge = "min"\n'
    (tmp_path / "questions.toml").write_text(text)
    mock = MockJev()
    path = tmp_path / "policy.toml"
    made_for(load_questions(tmp_path / "questions.toml"), path, mock)
    jev = mock.client(limits=Limits(longest=600, total=900))
    for policy in (Policy.load(path), Policy.load(path, ONE), pickle.loads(pickle.dumps(Policy.load(path)))):
        (response,) = jev.ask_many(["Oh yes. " + "Not at all. " * 400], policy, split=True)
        assert response.answers["q"] is False

    (tmp_path / "questions.toml").write_text(text.replace("min", "max"))
    with pytest.raises(PolicyError, match="merged by min, not max"):
        Policy.load(path, load_questions(tmp_path / "questions.toml"))


# Reading a decision


def test_a_question_gives_its_own_option_even_if_the_policy_was_loaded_without_it(mock, policy_file):
    decided = mock.client().ask(ticket("outage"), Policy.load(policy_file)).answers
    assert (decided[Triage.team], decided["team"]) == (Team.PLATFORM, "platform")
    for question in (Triage.polite, Choice("Who pays?", Team)):
        with pytest.raises(PolicyError, match="no threshold for a question so worded"):
            decided[question]
    with pytest.raises(PolicyError, match="by its name"):
        decided[Each("Is it about this?", ["a"])]


def test_yes_or_no_about_one_option_is_never_given_as_an_option(mock, triage_run):
    policy = triage_run.policy({"team": {"precision": 0.9, "positive": "billing"}})
    decided = mock.client().ask(ticket("thanks"), policy).answers
    assert decided["team"] is True
    with pytest.raises(PolicyError, match=r"decided\['team'\]"):
        decided[Triage.team]


def test_a_row_has_the_readings_and_the_decisions(mock, policy):
    jev = mock.client()
    readings = jev.ask(ticket("slow"), Triage, model=MODEL).row()
    decisions = {
        "urgent.decision": None,
        "team.decision": "billing",
        "severity.decision": 0,
        "unsure": "urgent",
    }
    response = jev.ask(ticket("slow"), policy)
    assert list(response.row().items()) == list((readings | decisions).items())
    assert pickle.loads(pickle.dumps(response)).row() == response.row()


def test_a_question_called_unsure_keeps_its_column(written):
    policy = written(edit=lambda text: text.replace("questions.q", "questions.unsure"))
    mock = MockJev()
    mock.when().answer(0.9)
    assert mock.client().ask("x", policy).row() == {
        "unsure": 0.9,
        "unsure.decision": True,
        "jev.unsure": None,
    }


@pytest.mark.parametrize("library", [pandas, polars])
def test_a_frames_columns_do_not_depend_on_which_rows_failed(mock, policy, library):
    def joined(*kinds):
        frame = library.DataFrame([ticket(kind) for kind in kinds])
        return with_answers(frame, mock.client().ask_many(frame, policy, return_errors=True))

    mock.when(state="forbidden").fail("firewall")
    judged, failed = joined("outage"), joined("forbidden")
    assert list(judged.dtypes) == list(failed.dtypes)
    assert list(judged["urgent.decision"]) == [True]
    assert list(failed["unsure"]) == ["urgent, team, severity"]


def test_a_decided_response_can_be_a_pydantic_field(mock, policy):
    class Routed(BaseModel):
        result: Response[Decision]

    response = mock.client().ask(ticket("slow"), policy)
    text = Routed(result=response).model_dump_json()
    assert json.loads(text)["result"]["answers"] == {"urgent": None, "team": "billing", "severity": 0}
    assert Routed.model_validate_json(text).result.answers.unsure == ["urgent"]
    assert "Response_Decision_" in Routed.model_json_schema(mode="serialization")["$defs"]


# Deciding on a response that was asked for without the policy


def test_decide_refuses_other_wording_and_other_fields(connect, policy, tmp_path):
    jev = connect(scripted(), cache=Cache(tmp_path / "cache.sqlite"))
    reworded = Triage.__questions__ | {"urgent": Noul("Is this message polite?")}
    swapped = Triage.__questions__ | {"urgent": Triage.polite, "polite": Triage.urgent}
    cases = [
        (ticket("outage"), reworded, "other words"),
        (ticket("outage"), swapped, "other words"),
        ({"body": "outage"}, Triage, "another kind of state"),
        (ticket("outage") | {"id": 1}, Triage, "another kind of state"),
        ("outage", Triage, "another kind of state"),
    ]
    for state, questions, cause in cases:
        sent = jev.ask(state, questions, model=MODEL)
        (cached,) = jev.ask_many([state], questions, model=MODEL)
        for response in (sent, cached, pickle.loads(pickle.dumps(sent))):
            with pytest.raises(PolicyError, match=cause):
                policy.decide(response)


def test_decide_checks_each_of_several_readings(written):
    jev = MockJev().client(model="jev-1.14.0")
    policy = written("repeats = 2")
    assert list(policy.decide(jev.ask_repeated("x", ONE, times=2))) == ["q"]
    with pytest.raises(PolicyError, match="other words"):
        policy.decide(jev.ask_repeated("x", {"q": Noul("Is it early?")}, times=2))


def test_a_file_of_questions_raises_the_sdks_own_error(tmp_path):
    with pytest.raises(InvalidRequestError, match=r"missing\.toml"):
        load_questions(tmp_path / "missing.toml")


def test_the_stored_samples_keep_what_a_policy_needs_to_ask(tmp_path):
    sample = DATA / "formats" / "policy-2-asking.toml"
    policy = Policy.load(sample)
    (request,) = plan_many([{"text": "It has no note."}], policy).requests
    assert request.questions == {"late": Noul({"ask": "Is it late?", "notes": [None]})}
    policy.save(tmp_path / "policy.toml")
    assert (tmp_path / "policy.toml").read_text("utf-8") == sample.read_text("utf-8")

    from_run = Run.load(DATA / "formats" / "run-1-fields.jsonl").policy({"late": {"precision": 0.9}})
    assert plan_many([{"text": "It has no note."}], from_run).requests == [request]
