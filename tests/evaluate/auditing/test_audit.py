"""`audit`, from rows to verdicts, against the mock."""

import asyncio

import httpx
import pytest

from typesafe_jev import BatchError, JevClient, JevError, Noul, Policy, PolicyError
from typesafe_jev.evaluate import EvaluationError, LabelError, audit, evaluate

PRECISION = {"precision": (0.7, 0.6)}  # It holds after 9 right rows.
ROWS = [{"id": n, "text": f"{'Fire' if n % 2 else 'Note'} {n}", "truth": n % 2 == 1} for n in range(24)]


def truth(row, question):
    assert question == "urgent"
    return row["truth"]


@pytest.fixture
def jev(jev_mock):
    jev_mock.when(model="jev-1.13.0", type="noul").answer(0.9)
    jev_mock.when(state="Fire", type="noul").answer(0.9)
    jev_mock.when(type="noul").answer(0.1)
    return jev_mock.client()


@pytest.fixture
def policy(policy_with):
    return policy_with(urgent=PRECISION)


def test_it_sends_the_policys_fields_once_for_each_state(jev, jev_mock, policy):
    result = audit(jev, ROWS * 3, policy, label=truth)
    assert (result.verdict, result.labels, result.failed, result.shifts) == ("holds", 9, {}, [])
    assert sorted(request.state["text"] for request in jev_mock.requests) == sorted(
        row["text"] for row in ROWS
    )
    assert {(request.model, *request.state) for request in jev_mock.requests} == {("jev-1.14.0", "text")}
    assert "\nurgent: precision 60% holds.\n  9 of 9 rows went right." in str(result)
    assert result.policy()._contents.rules[0].shares.rows == 72
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(result)


def test_a_frame_with_empty_rows_is_sent_in_the_evaluated_order(jev, jev_mock, policy_with):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([*ROWS, {"id": None, "text": None}] * 2).assign(id=lambda rows: rows["text"])
    policy = policy_with(urgent=PRECISION, state=["text", "id"])
    result = audit(jev, frame, policy, label=truth, state=["id", "text"])
    assert (result.verdict, result.failed, jev_mock.request_count) == ("holds", {}, 24)
    assert {tuple(request.state) for request in jev_mock.requests} == {("text", "id")}


def test_a_field_that_evaluated_rows_could_lack_is_not_made_up(jev, jev_mock):
    rows = [row | {"note": "Call back"} if row["id"] % 3 else row for row in ROWS]
    run = evaluate(
        jev,
        rows,
        {"urgent": Noul("Now?")},
        state=lambda row: {field: row[field] for field in ("text", "note") if field in row},
        labels=lambda row: row["truth"],
    )
    audit(jev, rows, run.policy({"urgent": {"precision": 0.6}}), label=truth)
    sent = [str(request.state) for request in jev_mock.requests]
    assert sorted(sent[:24]) == sorted(sent[24:])


def test_an_async_client_gives_the_same(jev, jev_mock, policy):
    async def run():
        async with jev_mock.async_client() as client:
            return await audit(client, ROWS, policy, label=truth, budget=7, model="jev-1.13.0")

    assert str(asyncio.run(run())) == str(audit(jev, ROWS, policy, label=truth, budget=7, model="jev-1.13.0"))


def test_the_thresholds_move_to_a_model_only_if_they_hold_there(jev, policy, tmp_path):
    audit(jev, ROWS, policy, label=truth, model="jev-1.16.0").policy().save(tmp_path / "moved.toml")
    moved = Policy.load(tmp_path / "moved.toml")
    assert (moved.model, policy.model) == ("jev-1.16.0", "jev-1.14.0")
    result = audit(jev, ROWS[::2] + ROWS[:2], moved, label=truth, model="jev-1.13.0")
    assert result.verdict == "broken"
    with pytest.raises(EvaluationError, match="is broken"):
        result.policy()


def test_it_resumes_after_a_budget_a_stop_and_an_error_without_sending_again(jev, jev_mock, policy):
    asked = []

    def label(row, question):
        asked.append(row["id"])
        return True

    result = audit(jev, ROWS, policy, label=label, budget=0)
    assert result.resume(label, budget=2).resume(label, budget=3).labels == len(asked) == 5
    assert result.resume(lambda row, question: None, budget=0).resume(lambda row, question: None).labels == 5
    with pytest.raises(LabelError, match=r"^Row \d+: the 'urgent' label 'maybe' is neither") as refusal:
        result.resume(lambda row, question: "maybe")
    assert "exception's `audit`" in refusal.value.__notes__[0]
    assert refusal.value.audit.resume(label).verdict == "holds"
    assert (len(set(asked)), len(asked), jev_mock.request_count) == (9, 9, 24)
    with pytest.raises(JevError, match=r"^budget"):
        result.resume(label, budget=1.5)


def test_the_mean_of_several_readings_is_audited(jev_mock, policy_with, tmp_path):
    seen = set()

    def high_only_at_first(asked):
        is_first = asked.state["text"] not in seen
        seen.add(asked.state["text"])
        return 0.9 if is_first or "Fire" in asked.state["text"] else 0.1

    jev_mock.when().answer(high_only_at_first)
    jev = jev_mock.client(cache=tmp_path / "answers.sqlite")
    (promise,) = audit(jev, ROWS, policy_with(urgent=PRECISION, repeats=2), label=truth).promises
    assert (promise.verdict, promise.tried, jev_mock.request_count) == ("holds", 9, 48)


def test_a_second_judge_answers_where_jev_is_unsure(jev, policy_with):
    policy = policy_with(urgent={"accuracy": (0.95, 0.6), "second": True})
    for answer_of, verdict in [(lambda row: row["truth"], "holds"), (lambda row: not row["truth"], "broken")]:
        assert audit(jev, ROWS, policy, label=truth, escalate_to={"urgent": answer_of}).verdict == verdict
    with pytest.raises(EvaluationError, match="second judge, which are: urgent"):
        audit(jev, ROWS, policy, label=truth)


def test_a_state_of_plain_text(jev, jev_mock, policy_with):
    policy = policy_with(urgent=PRECISION, state=None)
    assert audit(jev, ROWS, policy, label=truth, state=lambda row: row["text"]).verdict == "holds"
    assert audit(jev, [row["text"] for row in ROWS], policy, label=lambda text, _: "Fire" in text).labels == 9
    with pytest.raises(EvaluationError, match="names no columns"):
        audit(jev, ROWS, policy, label=truth)


def test_the_mock_never_vouches_for_a_real_policy(jev, policy_with):
    result = audit(jev, ROWS, policy_with(urgent=PRECISION, mock=False), label=truth)
    assert (result.verdict, result.labels, len(result.failed)) == ("open", 0, 24)
    assert "PolicyError: The mock answered" in str(result)


def test_real_readings_vouch_only_for_a_real_policy_on_the_model_that_gave_them(jev, jev_mock, policy_with):
    def as_a_real_host(request):
        reply = jev_mock.transport.handle_request(request)
        reply.read()
        return httpx.Response(200, json=reply.json() | {"model": "jev-1.14.0"})

    real = JevClient(
        api_key="key", base_url="http://127.0.0.1", transport=httpx.MockTransport(as_a_real_host)
    )
    real_policy = policy_with(urgent=PRECISION, mock=False)
    assert audit(real, ROWS, real_policy, label=truth).verdict == "holds"
    assert "jev-1.14.0 answered" in str(audit(real, ROWS, real_policy, label=truth, model="jev-1.16.0"))
    result = audit(real, ROWS, policy_with(urgent=PRECISION), label=truth)
    assert (result.verdict, type(result.failed[0])) == ("open", PolicyError)


def test_failed_rows_are_listed_and_a_stop_keeps_what_was_paid_for(jev, jev_mock, policy):
    jev_mock.when(state="Note 22").fail("firewall")
    assert list(audit(jev, ROWS, policy, label=truth).failed) == [22]
    unsendable = [{"text": object()}, {"text": object()}]
    assert list(audit(jev, unsendable + ROWS[:2], policy, label=truth).failed) == [0, 1]
    jev_mock.when().fail("out_of_credit", after=3)
    with pytest.raises(BatchError) as stop:
        audit(jev, ROWS[:20], policy, label=truth)
    assert len(stop.value.responses) == 3


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"model": "jev-latest"}, "Name the version"),
        ({"policy": "policy.toml"}, "not a str"),
        ({"label": {}}, "label is a function"),
        ({"budget": -1}, "^budget"),
        ({"budget": 1.5}, "^budget"),
        ({"rows": []}, "no cases"),
        ({"rows": [{"body": "Fire"}]}, "the column 'text', which the rows do not have"),
        ({"rows": [{"text": ""}]}, "No row has anything to judge"),
        ({"rows": ["Fire"]}, "Row 0: The policy is for a state with the fields 'text'"),
        ({"state": ["text", "truth"]}, "this one has 'truth'"),
        ({"escalate_to": {"urgent": print}}, "which are: none"),
        ({"seed": 1}, r"^audit\(\) got an unexpected keyword argument 'seed'"),
    ],
)
def test_a_mistake_is_refused_before_any_request(jev, jev_mock, policy, mistake, cause):
    with pytest.raises((JevError, TypeError), match=cause):
        audit(jev, **{"rows": ROWS, "policy": policy, "label": truth} | mistake)
    assert not jev_mock.requests
