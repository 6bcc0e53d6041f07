"""Instances, in process. `test_served_instances.py` has what needs a socket or a command."""

import base64
import json
import re
import threading

import anyio
import httpx
import pytest

from mockserver import MockJev, instances
from mockserver.problems import KEPT_PROBLEMS
from mockserver.providers.table import PROVIDERS
from tests.support import KEY, ONE
from typesafe_jev import Cache, JevClient

SCENARIO = """
    seed = 7
    [[rule]]
    question = "q"
    sequence = [0.1, 0.2]
"""


def problems(server, even_if_read=False):
    return server.mock._core.take_problems(even_if_read=even_if_read)


def delete(server, instance):
    return server.control("DELETE", f"instances/{instance.id}")["problems"]


def test_each_instance_starts_as_the_server_did(caller):
    server = caller(SCENARIO)
    seeded = server.reading(question="other")
    assert [server.reading(), server.reading()] == [0.1, 0.2]
    server.add(answer=0.9)
    server.control("POST", "settings", {"strict": True})
    for instance in (server.instance(), server.instance()):
        assert [instance.reading(), instance.reading()] == [0.1, 0.2]
        assert instance.reading(question="other") == seeded != caller().reading(question="other")


def test_rules_settings_faults_and_the_log_are_private(caller):
    server = caller()
    first = server.instance()
    second = server.instance()
    first.add(answer=0.25)
    first.add(fail="overloaded", times=1)
    second.control("POST", "settings", {"seed": 1})
    assert len({server.reading(), second.reading()}) == 2
    assert [first.ask().status_code, first.reading()] == [529, 0.25]
    assert [target.control("GET", "requests")["count"] for target in (server, first, second)] == [1, 2, 1]
    assert first.control("GET", "requests")["requests"][0]["path"] == "/v1/systemone"
    server.control("POST", "reset")
    assert first.reading() == 0.25
    first.control("POST", "reset")
    assert first.reading() == server.reading()


@pytest.mark.parametrize(
    ("scenario", "statuses"),
    [
        ("requests_per_second = 0.001", [200, 429]),
        ('[[rule]]\nfail = "overloaded"\nafter = 1\ntimes = 1', [200, 529, 200]),
    ],
)
def test_a_rate_limit_or_a_schedule_runs_apart_in_each(caller, scenario, statuses):
    server = caller(scenario)
    targets = [server, server.instance(), server.instance()]
    for status in statuses:
        assert [target.ask().status_code for target in targets] == [status] * 3


def test_the_url_is_under_the_name_that_the_caller_used(caller):
    server = caller()
    made = server.post("/_mock/instances", headers={"host": "mock:9000"}).json()
    assert made["url"] == f"http://mock:9000/_mock/instances/{made['id']}"
    assert made["id"] not in made["api_key"]
    assert re.fullmatch("jev-mock-instance-[0-9a-f]{32}", made["api_key"])
    assert "any-key" not in repr(server.mock._core.instances.with_id(made["id"]))
    assert made["api_key"] not in repr(server.mock._core.instances.with_id(made["id"]))
    assert server.post("/_mock/instances", headers={"host": "mock/x"}).status_code == 400
    assert server.get(made["url"] + "/openapi.json").json()["servers"] == [
        {"url": httpx.URL(made["url"]).path}
    ]


def test_the_key_reaches_the_instance_whatever_the_url(caller):
    server = caller()
    instance = server.instance()
    other = server.instance()
    server.with_key(f" {instance.key}").add(answer=0.25)  # With a space too many, as the service allows.
    assert [target.with_key(instance.key).reading() for target in (server, instance, other)] == [0.25] * 3
    assert server.reading() == other.reading() != 0.25


@pytest.mark.parametrize("name", PROVIDERS)
@pytest.mark.parametrize("way", ["url", "key"])
def test_our_client_reaches_it_on_every_providers_route(caller, name, way):
    server = caller()
    instance = server.instance()
    instance.add(provider=name, answer=0.25)
    options = {"api_key": instance.key}
    if way == "url":
        options = {"base_url": f"{instance.url}/as/{name}{PROVIDERS[name].base_path}"}
    with server.mock.client(provider=name, **options) as jev:
        assert jev.ask("x", ONE).answers["q"].noul == 0.25
    assert server.mock.request_count == 0


def test_the_key_may_come_by_basic_authentication(caller):
    server = caller(api_key=KEY)
    instance = server.instance()
    server.with_key(instance.key).add(answer=0.25)
    headers = {"authorization": "Basic " + base64.b64encode(f"token:{instance.key}".encode()).decode()}
    path = "/ai-gateway/typesafe/v1/systemone"
    reply = server.ask(model=PROVIDERS["databricks"].model, path=path, headers=headers)
    assert reply.json()["answers"]["q"]["noul"] == 0.25
    assert server.ask(headers=headers).status_code == 403  # The service itself takes only Bearer.


def test_a_server_that_needs_a_key_needs_it_or_the_instances(caller):
    instance = caller(api_key=KEY).instance()
    for key, status in ((KEY, 200), (instance.key, 200), ("wrong", 401)):
        assert instance.with_key(key).ask().status_code == status
        assert instance.with_key(key).get("/_mock/rules").status_code == status


def test_a_reply_of_the_control_api_says_that_it_is_the_mocks(caller):
    server = caller()
    for target in (server, server.instance()):
        reply = target.get("/_mock/rules")
        assert (reply.status_code, reply.headers["x-jev-mock"]) == (200, "any-key")


def test_it_answers_for_a_host_that_was_intercepted_after_it_was_made(caller):
    server = caller()
    by_key = server.with_key(server.instance().key)
    server.mock._core.intercepted = ("gateway.localhost",)
    assert by_key.ask(path="http://gateway.localhost/jev/systemone").status_code == 200


@pytest.mark.parametrize("way", ["URL", "API key"])
def test_a_stale_url_or_key_is_an_error_and_fails_the_run(caller, way):
    server = caller()
    instance = server.instance()
    living = server.instance()
    assert delete(server, instance) == []
    stale = [instance, instance.with_key(living.key)]
    if way == "API key":
        stale = [server.with_key(instance.key), living.with_key(instance.key)]
    for target in stale:
        for reply, status in ((target.ask(), 400), (target.post("/_mock/rules", json={"answer": 1}), 404)):
            assert (reply.status_code, reply.headers["x-jev-mock"]) == (status, "any-key")
            assert reply.json()["detail"]["message"].startswith(f"jev-mock: The {way} is for ")
            assert instance.key not in reply.text
    assert (server.mock.request_count, server.mock.rules) == (0, [])
    assert living.control("GET", "requests")["count"] == 0
    (problem,) = problems(server)
    assert "It was deleted" in problem
    assert (instance.id in problem) == (way == "URL")
    again = server.delete(instance.url)
    assert again.status_code == 404
    assert f"there is no instance '{instance.id}'" in again.text


@pytest.mark.parametrize("is_deleted", [True, False])
@pytest.mark.parametrize(
    ("scenario", "rule", "words"),
    [
        ("strict = true", None, "No rule answers"),
        ("", {"question": "urgnet", "answer": 1}, "never matched"),
        ('[[rule]]\nquestion = "urgnet"\nanswer = 1', None, "never matched"),
    ],
)
def test_a_miss_or_a_misspelt_rule_counts_for_the_run(caller, is_deleted, scenario, rule, words):
    server = caller(scenario)
    announced = []
    server.mock._core.problems.announce = announced.append
    instance = server.instance()
    if rule:
        instance.add(**rule)
    instance.ask(question="urgent")
    if is_deleted:
        assert delete(server, instance) == announced
    assert server.control("GET", "errors") == {"errors": []}  # This excuses only what it shows.
    server.control("POST", "reset")
    assert problems(server) == announced
    assert words in announced[0]
    assert problems(server) == problems(server, even_if_read=True) == []


@pytest.mark.parametrize("is_sealed", [True, False])
def test_a_miss_that_was_read_counts_only_in_a_sealed_run(caller, is_sealed):
    server = caller(strict=True)
    instance = server.instance()
    instance.ask()
    errors = instance.control("GET", "errors")["errors"]
    assert (len(errors), delete(server, instance)) == (1, [])
    assert problems(server, even_if_read=is_sealed) == (errors if is_sealed else [])


def test_a_long_id_is_not_repeated_in_full(caller):
    reply = caller().ask(path=f"/_mock/instances/{'a' * 1000}/v1/systemone")
    assert f"'{'a' * 60}…', which is not here. It was deleted" in reply.text


def test_the_problems_that_are_kept_are_limited(caller):
    server = caller(strict=True)
    for instance in (server.instance(), server.instance()):
        for number in range(KEPT_PROBLEMS // 2 + 1):
            instance.ask(question=f"{instance.id} {number}")
    assert len(problems(server)) == KEPT_PROBLEMS


def test_the_run_learns_what_happened_in_its_instances(caller):
    server = caller(SCENARIO)
    instance = server.instance()
    assert (server.mock._core.was_reached, len(server.mock.unused_rules)) == (False, 1)
    instance.reading()
    instance.get("/nowhere")
    delete(server, instance)
    assert (server.mock._core.was_reached, server.mock.unused_rules) == (True, [])
    assert len(server.mock._core.take_unknown_routes()) == 1


def test_the_number_of_instances_is_limited(caller, monkeypatch):
    assert instances.MAX_INSTANCES == 2000
    monkeypatch.setattr(instances, "MAX_INSTANCES", 2)
    server = caller()
    first = server.instance()
    second = first.instance()  # An instance's URL makes another one on the same server.
    refused = server.post("/_mock/instances")
    assert refused.status_code == 400
    assert "at most 2 instances" in refused.text
    delete(first, second)
    assert server.instance().ask().status_code == 200


def test_each_instance_replays_from_the_start(caller, tmp_path):
    upstream = MockJev(api_key=KEY)
    upstream.when().answer(0.1, 0.2)
    recording = tmp_path / "calls.jsonl"
    recorder = caller().with_key(KEY)
    recorded_by = recorder.instance()
    with upstream.serve() as url, recorder.mock.record(url, recording):
        # The upstream is sent the key that made the instance.
        assert [recorder.with_key(recorded_by.key).reading() for _ in range(2)] == [0.1, 0.2]
    server = caller(replay=recording)
    assert server.reading() == 0.1
    for instance in (server.instance(), server.instance()):
        assert [instance.reading(), instance.reading()] == [0.1, 0.2]
    assert server.reading() == 0.2
    assert instance.ask("not recorded").status_code == 400
    assert "No recording matches" in problems(server)[0]


def test_a_cache_keeps_apart_the_instances_that_are_reached_by_url(caller, tmp_path):
    server = caller()
    for answer in (0.1, 0.2):
        instance = server.instance()
        instance.add(answer=answer)
        options = {"base_url": instance.url, "api_key": instance.key, "cache": Cache(tmp_path / "cache")}
        with JevClient(transport=server.mock.transport, **options) as jev:
            assert [jev.ask("x", ONE).answers["q"].noul for _ in range(2)] == [answer, answer]
        assert instance.control("GET", "requests")["count"] == 1


def test_only_a_request_that_may_be_slow_gets_a_thread(caller):
    server = caller()
    quick = server.instance()
    slow = server.instance()
    slow.add(state_regex="x", answer=1)
    threads = []
    for instance in (quick, slow):
        core = server.mock._core.instances.with_id(instance.id).core
        core.problems.announce = lambda _: threads.append(threading.current_thread())
    server.mock._core.problems.announce = lambda _: threads.append(threading.current_thread())
    questions = {"q": {"type": "noul", "instructions": "?"}}
    body = json.dumps({"model": "jev-latest", "state": "y", "questions": questions})

    def runs_on_a_thread(url, key="k"):
        async def miss():
            headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
            async with httpx.AsyncClient(transport=server.mock.transport) as client:
                await client.post(f"{url}/v1/systemone", content=body, headers=headers)

        anyio.run(miss)
        return threads.pop() is not threading.current_thread()

    for target in (server, quick, slow):
        target.control("POST", "settings", {"strict": True})
    assert runs_on_a_thread(slow.url)
    assert runs_on_a_thread("http://127.0.0.1", slow.key)
    assert not runs_on_a_thread(quick.url)
    assert not runs_on_a_thread("http://127.0.0.1")
    assert not runs_on_a_thread(slow.url + "0")
    server.add(state_regex="x", answer=1)
    assert runs_on_a_thread("http://127.0.0.1")


def test_a_wider_fixtures_instance_works_during_each_test(caller):
    wide = caller()
    instance = wide.instance()
    instance.add(answer=0.25)
    own_core = wide.mock._core
    wide.mock._core = MockJev()._core
    wide.mock._core.inherit(own_core)
    assert instance.reading() == wide.with_key(instance.key).reading() == 0.25
    assert delete(wide, instance) == []
    assert instance.ask().status_code == 400


@pytest.mark.parametrize("is_in_process", [True, False])
def test_a_cache_keeps_apart_the_instances_that_are_reached_by_key(
    caller, tmp_path, monkeypatch, is_in_process
):
    server = caller("[[rule]]\nanswer = 0.5")
    answers = {"shared": 0.5}
    for answer in (0.1, 0.2):
        instance = server.instance()
        instance.add(answer=answer)
        answers[instance.key] = answer
    transport = server.mock.transport
    if not is_in_process:  # As under `jev-mock run`, where only the environment says that this is a mock.
        transport = httpx.MockTransport(transport.handle_request)
        monkeypatch.setenv("TYPESAFE_CACHE_SCOPE", "http://127.0.0.1:8765 the-run")
    options = {
        "base_url": "http://127.0.0.1:8765",
        "transport": transport,
        "cache": Cache(tmp_path / "cache"),
    }
    for key, answer in answers.items():
        with JevClient(api_key=key, **options) as jev:
            assert [jev.ask("x", ONE).answers["q"].noul for _ in range(2)] == [answer, answer]
        assert server.with_key(key).control("GET", "requests")["count"] == 1
