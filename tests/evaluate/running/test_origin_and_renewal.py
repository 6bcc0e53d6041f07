"""The mock's readings never pass for real ones, and saving a policy loses no threshold."""

import httpx
import pytest

from mockserver import MockJev
from typesafe_jev import Choice, JevClient, Noul, Policy, PolicyError
from typesafe_jev.evaluate import EvaluationError, Run, compare, evaluate

QUESTIONS = {"urgent": Noul("Is it urgent?"), "team": Choice("Who answers?", {"fire": None, "post": "Mail"})}
CASES = [f"{'Fire' if n % 2 else 'Note'} {n}" for n in range(40)]
TARGETS = {"urgent": {"precision": 0.8}, "team": {"accuracy": 0.8}}


def client(is_mock):
    """`is_mock` takes a request's body. Where it is false, the reply lacks the mock's header."""
    mock = MockJev()
    mock.when(question="urgent", state="Fire").answer(0.9)
    mock.when(question="urgent").answer(0.1)
    mock.when(question="team", state="Fire").answer("fire")
    mock.when(question="team").answer("post")

    def handle(request):
        reply = mock.transport.handle_request(request)
        return reply if is_mock(request.content) else httpx.Response(200, content=reply.read())

    return JevClient(api_key="key", base_url="http://127.0.0.1", transport=httpx.MockTransport(handle))


def labels_of(case):
    return {"urgent": "Fire" in case, "team": "fire" if "Fire" in case else "post"}


def run_of(is_mock=lambda body: False, questions=QUESTIONS, model="jev-1.14.0"):
    with client(is_mock) as jev:
        return evaluate(jev, CASES, questions, labels=labels_of, model=model)


def policy_of(run, *names):
    return run.policy({name: TARGETS[name] for name in names})


@pytest.fixture(scope="module")
def real():
    return run_of()


@pytest.fixture(scope="module")
def mocked():
    return run_of(lambda body: True)


def test_the_origin_comes_from_the_replies_and_is_stored(real, mocked, tmp_path):
    for run, expected in ((mocked, True), (real, False)):
        run.save(tmp_path / "run.jsonl")
        assert policy_of(Run.load(tmp_path / "run.jsonl"), "urgent").mock is expected


def test_a_run_that_met_both_keeps_only_the_real_answers():
    run = run_of(lambda body: b"Fire 1" in body)
    assert (run.mock, run.failed) == (False, [1, 11, 13, 15, 17, 19])


def test_a_mock_policy_refuses_real_answers_and_a_real_one_takes_the_mocks(real, mocked):
    with client(lambda body: b"Fire" in body) as jev:
        from_mock = jev.ask("Fire", QUESTIONS, model="jev-1.14.0")
        from_host = jev.ask("Note", QUESTIONS, model="jev-1.14.0")
    decided = policy_of(real, "urgent").decide(from_mock)
    assert (decided["urgent"], list(decided), "urgent" in decided, "team" in decided) == (
        True,
        ["urgent"],
        True,
        False,
    )
    with pytest.raises(PolicyError, match="decides no real answer"):
        policy_of(mocked, "urgent").decide(from_host)


def test_compare_does_not_mix_the_two(real, mocked):
    with pytest.raises(EvaluationError, match="The new run has the mock's readings"):
        compare(real, mocked)
    with pytest.raises(EvaluationError, match="The old run has the mock's readings"):
        compare(mocked["team"], real["team"])
    with pytest.raises(EvaluationError, match="cannot judge a real run"):
        compare(real, real, threshold=policy_of(mocked, "urgent"))
    assert compare(mocked, mocked, threshold=policy_of(real, "urgent")).passed


def test_renewing_a_reworded_question_keeps_the_other(real, tmp_path):
    path = tmp_path / "policy.toml"
    policy_of(real, "urgent", "team").save(path)
    reworded = QUESTIONS | {"urgent": Noul("Is it pressing?")}
    renewed = run_of(questions=reworded)
    policy_of(renewed, "urgent").save(path)
    assert str(Policy.load(path, reworded)) == str(policy_of(renewed, "urgent", "team"))


def test_a_save_that_would_lose_a_threshold_is_refused(real, mocked, tmp_path):
    path = tmp_path / "policy.toml"
    policy_of(real, "urgent", "team").save(path)
    saved = path.read_text()
    older = run_of(model="jev-1.13.0")
    with pytest.raises(PolicyError, match="thresholds for team, which would be lost"):
        policy_of(older, "urgent").save(path)
    with pytest.raises(PolicyError, match="is from real readings"):
        policy_of(mocked, "urgent", "team").save(path)
    assert path.read_text() == saved

    path.write_text(f"<<<<<<< ours\n{saved}")
    with pytest.raises(PolicyError, match="cannot be kept"):
        policy_of(real, "urgent").save(path)

    path.write_text(saved)
    policy_of(older, "urgent", "team").save(path)
    assert Policy.load(path, QUESTIONS).model == "jev-1.13.0"


def test_the_mocks_thresholds_never_join_a_real_policy(real, mocked, tmp_path):
    policy_of(mocked, "team").save(tmp_path / "policy.toml")
    policy_of(real, "urgent").save(tmp_path / "policy.toml")
    assert Policy.load(tmp_path / "policy.toml", QUESTIONS).names == ["urgent"]


def test_a_threshold_that_was_moved_by_hand_gains_no_promise(real, tmp_path):
    path = tmp_path / "policy.toml"
    policy_of(real, "team").save(path)
    path.write_text(path.read_text().replace("checksum", "# checksum"))
    policy_of(real, "urgent").save(path)
    assert "edited by hand" in str(Policy.load(path, QUESTIONS))
