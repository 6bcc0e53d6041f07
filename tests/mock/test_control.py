"""The control API, and replies of the user's own."""

import httpx
import pytest
from hypothesis import given, settings, strategies as st

from mockserver import MockError, MockJev
from mockserver.rules import script
from tests.support import KEY, ONE
from typesafe_jev import Cache, JevClient

SCENARIO = """
    seed = 3
    [[rule]]
    question = "q"
    sequence = [0.1, 0.2]
"""


def message(reply, status):
    assert reply.status_code == status
    assert reply.headers["x-jev-mock"]
    assert reply.json()["detail"]["error_type"] == "mock_error"
    return reply.json()["detail"]["message"]


def test_a_rule_over_a_socket(jev_url):
    with httpx.Client(base_url=f"{jev_url}/_mock") as control, JevClient(base_url=jev_url) as jev:
        control.post("/rules", json={"question": "q", "answer": 0.25}).raise_for_status()
        assert jev.ask("x", ONE).answers["q"].noul == 0.25
        assert control.head("/health").status_code == 200


def test_rules_are_listed_as_they_were_given_in_the_order_that_they_are_tried(caller):
    server = caller(SCENARIO)
    server.mock.when(state=str.isupper).answer(0.5)
    given_rules = [{"question_regex": "^q$", "answer": 0.25, "times": 2}, {"type": "box", "answer": 1}]
    added = server.control("POST", "rules", given_rules)
    assert [listed["rule"] for listed in added["rules"]] == given_rules
    server.reading()
    listing = server.control("GET", "rules")
    assert [(listed["rule"], listed["hits"]) for listed in listing["rules"]] == [
        (given_rules[0], 1),
        (given_rules[1], 0),
        ({"question": "q", "sequence": [0.1, 0.2]}, 0),
        (None, 0),
    ]
    assert [listed["id"] for listed in listing["rules"][:2]] == added["ids"]
    assert listing["unused"] == [listed["description"] for listed in listing["rules"][1:]]
    assert listing["unused"][0] == "when(type='box').answer(1)"


def test_a_tests_own_rule_wins_until_it_is_removed(caller):
    server = caller(SCENARIO)
    broad = server.add(answer=0.8)
    assert server.reading() == 0.8
    assert server.control("DELETE", f"rules/{broad}") == {}
    same = server.add(question="q", answer=0.9)
    assert server.reading() == 0.9
    server.control("DELETE", f"rules/{same}")
    assert server.reading() == 0.1
    assert f"no rule '{same}'" in message(server.delete(f"/_mock/rules/{same}"), 404)


def test_a_tests_own_fault_comes_first_and_does_not_move_the_scenarios(caller):
    scenario = '[[rule]]\nfail = "overloaded"\nrate = 0.5'
    plain = caller(scenario)
    scripted = caller(scenario)
    scripted.add(fail="bad_key", state="special")
    statuses = [plain.ask(f"n{n}").status_code for n in range(20)]
    assert [scripted.ask(f"n{n}").status_code for n in range(20)] == statuses
    assert set(statuses) == {200, 529}
    assert {scripted.ask(f"special {n}").status_code for n in range(10)} == {401}


def test_a_reset_goes_back_to_how_the_server_started(caller):
    server = caller(SCENARIO, drift=0.1)
    first = [server.reading(), server.reading(question="seeded")]
    (listed,) = server.control("GET", "rules")["rules"]
    server.control("DELETE", f"rules/{listed['id']}")
    assert server.control("GET", "rules")["rules"] == []
    assert server.delete(f"/_mock/rules/{listed['id']}").status_code == 404
    changed = server.control("POST", "settings", {"strict": True, "seed": 9})
    assert (changed["strict"], changed["seed"], changed["drift"]) == (True, 9, 0.1)
    assert server.ask().status_code == 400
    server.add(fail="overloaded")

    assert server.control("POST", "reset") == {}
    assert server.control("GET", "requests") == {"count": 0, "requests": [], "errors": []}
    assert [server.reading(), server.reading(question="seeded")] == first
    assert len(server.mock._core.take_problems()) == 1  # The miss still fails the run.


@pytest.mark.parametrize("tidy", ["reset", "remove"])
def test_tidying_up_does_not_hide_a_misspelt_rule(caller, tidy):
    server = caller()
    rule_id = server.add(question="urgnet", answer=0.9)
    server.reading(question="urgent")
    if tidy == "reset":
        server.control("POST", "reset")
    else:
        server.control("DELETE", f"rules/{rule_id}")
    (problem,) = server.mock._core.take_problems()
    assert "urgnet" in problem


def test_a_scenarios_misspelt_rule_is_found_after_a_reset(caller):
    server = caller('[[rule]]\nquestion = "urgnet"\nanswer = 0.9')
    server.control("POST", "reset")
    server.reading(question="urgent")
    assert len(server.mock._core.take_problems()) == 1


def test_the_log_is_filtered_and_names_the_rules(caller):
    server = caller()
    fault = server.add(fail="overloaded", times=1)
    answer = server.add(question="urgent", answer=0.9)
    server.ask("a", "urgent")
    server.ask("b", "urgent")
    server.ask("c", "team", model="jev-preview")
    server.ask("d", "team", model="typesafe/jev-1.14", path="/api/v1/systemone")
    server.post("/v1/systemone", json={"questions": 7})

    def states(query):
        listing = server.control("GET", f"requests?{query}")
        assert listing["count"] == len(listing["requests"])
        return [request["state"] for request in listing["requests"]]

    assert states("") == ["a", "b", "c", "d", None]
    assert states("question=urgent") == ["a", "b"]
    assert states("question=urgent&status=200") == ["b"]
    assert states("model=jev-preview") == ["c"]
    assert states("provider=openrouter") == ["d"]
    assert states(f"rule={fault}") == ["a"]
    assert states("question=") == []
    failed, answered, seeded, *_ = server.control("GET", "requests")["requests"]
    assert (failed["rules"], failed["faults"], seeded["rules"]) == ([fault], ["overloaded"], [])
    assert (answered["rules"], answered["response"]["answers"]["urgent"]["noul"]) == ([answer], 0.9)
    assert (answered["method"], answered["path"], answered["status"]) == ("POST", "/v1/systemone", 200)
    assert (answered["model"], answered["provider"]) == ("jev-latest", "typesafe")
    assert list(answered["questions"]) == ["urgent"]
    assert answered["headers"]["authorization"] == "[redacted]"


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "words"),
    [
        ("GET", "requests?questoin=q", b"", 400, "The filters are question, status, model, provider, rule."),
        ("GET", "requests?status=ok", b"", 400, "key 'status'"),
        ("GET", "requests?status=200&status=400", b"", 400, "Give each filter once."),
        ("POST", "rules", b'[{"answer": 1}, {"answr": 1}]', 400, "rule 2: key 'answr'"),
        ("POST", "rules", b"", 400, "not JSON"),
        ("POST", "rules", b'{"answer": NaN}', 400, "not JSON"),
        ("POST", "rules", b'{"answer": "\\ud800"}', 400, "not JSON"),
        ("POST", "rules", b"\xff", 400, "not JSON"),
        pytest.param("POST", "rules", b"[" * 5000, 400, "not JSON", id="deep"),
        pytest.param("POST", "rules", b" " * (2**20 + 1), 400, "at most 1 MiB", id="large"),
        ("POST", "settings", b"[]", 400, "an object of settings"),
        ("POST", "settings", b'{"scenario": "x"}', 400, "key 'scenario': unknown"),
        ("POST", "settings", b'{"upstream": "x"}', 400, "key 'upstream': unknown"),
        ("PUT", "rules", b"", 405, "this route takes GET or POST."),
        ("POST", "openapi.json", b"", 405, "this route takes GET."),
        ("GET", "rulez", b"", 404, "GET /_mock/health, POST /_mock/instances, "),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(caller, method, path, body, status, words):
    server = caller()
    assert words in message(server.request(method, f"/_mock/{path}", content=body), status)
    assert server.mock.rules == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_body_from_a_file_that_windows_saved(caller, encoding):
    server = caller()
    server.post("/_mock/rules", content='{"state": "é", "answer": 0.25}'.encode(encoding))
    assert server.reading("é") == 0.25


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "null"},
        {"referer": "x"},
        {"sec-fetch-site": "cross-site"},
        {"host": "rebound.example.invalid"},
    ],
)
def test_web_pages_are_refused(caller, headers):
    server = caller()
    for target in (server, server.instance()):
        assert "web pages" in message(target.post("/_mock/rules", json={"answer": 1}, headers=headers), 403)
        assert target.get("/_mock/requests", headers=headers).status_code == 403
        assert target.post("/_mock/instances", headers=headers).status_code == 403
        assert target.control("GET", "rules")["rules"] == []


def test_only_health_and_the_documents_need_no_key(caller):
    server = caller(api_key=KEY)
    stranger = server.with_key("wrong")
    assert server.get("/_mock/rules").status_code == 200
    assert stranger.get("/_mock/rules").status_code == 401
    assert stranger.post("/_mock/instances").status_code == 401
    assert stranger.control("GET", "health") == {"status": "ok"}
    assert stranger.get("/openapi.json").status_code == 200
    assert stranger.get("/_mock/openapi.json").status_code == 200
    assert server.mock.request_count == 0


@pytest.mark.parametrize(
    ("rules", "fits"),
    [
        ([{"fail": "cut"}, {"answer": 1, "times": 1}], True),
        ([{"fail": "cut"}] * 3, False),
        ([{"question": name, "answer": 1} for name in "abc"], False),
        # A rule that replaces another needs no room.
        ([{"question": name, "answer": 1} for name in "qaab"], True),
    ],
)
def test_rules_past_the_limit_are_refused_together(caller, monkeypatch, rules, fits):
    assert script.MAX_RULES == 10_000
    monkeypatch.setattr(script, "MAX_RULES", 4)
    server = caller(SCENARIO)
    server.add(question="q", answer=0)
    reply = server.post("/_mock/rules", json=rules)
    assert len(server.mock.rules) == (4 if fits else 2)
    assert fits or "at most 4 rules" in message(reply, 400)


def test_a_fault_does_not_replace_an_answer_with_the_same_conditions(caller):
    server = caller()
    server.add(question="q", answer=0.25)
    server.add(question="q", fail="latency", seconds=0)
    assert server.reading() == 0.25


STEPS = st.tuples(st.sampled_from(["a", "b", "remove"]), st.sampled_from([None, 1]), st.integers(0, 9))


@settings(max_examples=30)
@given(st.lists(STEPS, max_size=12))
def test_the_order_of_rules_is_that_of_a_plain_list(steps):
    mock = MockJev()
    expected = []
    with httpx.Client(transport=mock.transport, base_url="http://127.0.0.1/_mock") as control:
        for name, times, position in steps:
            if name == "remove":
                if position < len(expected):
                    control.delete(f"/rules/{expected.pop(position)[0]}").raise_for_status()
                continue
            rule = {"state": {"tags": [name]}, "answer": 1, "times": times}
            new = (control.post("/rules", json=rule).json()["ids"][0], name, times)
            hiding = [index for index, earlier in enumerate(expected) if earlier[1:] == (name, None)]
            if not hiding:
                expected.append(new)
            elif times:
                expected.insert(hiding[0], new)
            else:
                expected[hiding[0]] = new
        assert [listed["id"] for listed in control.get("/rules").json()["rules"]] == [
            row[0] for row in expected
        ]


@pytest.mark.parametrize("path", ["/v1/systemone", "/api/v1/systemone"])
def test_an_own_reply_arrives_as_it_was_written(jev_mock, jev_url, path):
    jev_mock.when().fail(status=504, body="Délai dépassé", headers={"X-Cache": "MISS"}, times=1)
    reply = httpx.post(jev_url + path)
    assert (reply.status_code, reply.text, reply.headers["x-cache"]) == (504, "Délai dépassé", "MISS")
    assert reply.headers["content-type"] == "text/plain; charset=utf-8"
    assert reply.headers["x-jev-mock"]
    assert jev_mock.requests[0].faults == ("reply",)
    assert repr(jev_mock.rules[0]) == "when().fail(status=504, times=1)"
    assert httpx.post(jev_url + path).status_code != 504


def test_an_own_reply_in_a_scenario_or_the_control_api(caller):
    server = caller("""
        [[rule]]
        state = "json"
        fail = { status = 418, body = { error = "teapot" }, headers = { retry-after = 2 } }
    """)
    server.add(state="page", fail={"status": 200, "body": "<p>", "headers": {"Content-Type": "text/html"}})
    server.add(state="empty", fail={"status": 503}, retry_after=1.5)
    server.mock.when(state="bytes").fail(status=500, body=b"\xff")
    teapot = server.ask("json")
    assert (teapot.status_code, teapot.json(), teapot.headers["retry-after"]) == (
        418,
        {"error": "teapot"},
        "2",
    )
    assert teapot.headers["content-type"] == "application/json"
    assert server.ask("page").headers["content-type"] == "text/html"
    empty = server.ask("empty")
    assert (empty.content, empty.headers["retry-after-ms"]) == (b"", "1500")
    assert server.ask("bytes").content == b"\xff"
    assert server.ask("other").json()["answers"]


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ({"status": 500, "headers": {"x-a": "b\r\nset-cookie: c"}}, "one line of ASCII"),
        ({"status": 500, "headers": {"x-a": "b\n"}}, "one line of ASCII"),
        ({"status": 500, "headers": {"x-a": "é"}}, "one line of ASCII"),
        ({"status": 500, "headers": {"x-a: b": "c"}}, "a plain name"),
        ({"status": 500, "headers": {"Content-Length": "1"}}, "sets 'Content-Length' itself"),
        ({"status": 500, "headers": {"transfer-encoding": "chunked"}}, "itself"),
        ({"status": 200, "headers": {"x-jev-mock": ""}}, "itself"),
        ({"status": 204, "body": "x"}, "cannot have a body"),
        ({"status": 199}, "status'"),
        ({"status": 600}, "status'"),
        ({"status": "504"}, "status'"),
        ({"body": "x"}, "status"),
    ],
)
def test_a_reply_that_cannot_be_sent_is_refused(caller, reply, words):
    server = caller()
    assert words in message(server.post("/_mock/rules", json={"fail": reply}), 400)
    with pytest.raises(MockError, match=words):
        server.mock.when().fail(**reply)


def test_a_fault_has_a_name_or_a_status():
    with pytest.raises(MockError, match="not both"):
        MockJev().when().fail("overloaded", status=504)


def test_a_cache_keeps_an_own_reply_apart_from_the_mocks_answers(tmp_path):
    body = {"model": "jev-1.14.0", "answers": {"q": {"type": "noul", "noul": 1.0}}, "usage": {}}
    scripted = MockJev()
    scripted.when().fail(status=200, body=body)
    readings = []
    for mock in (scripted, MockJev()):
        with mock.client(cache=Cache(tmp_path / "cache")) as jev:
            readings.append(jev.ask("x", ONE).answers["q"].noul)
    assert readings[0] == 1.0 != readings[1]
