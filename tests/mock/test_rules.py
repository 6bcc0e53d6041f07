import re

import httpx
import pytest

from mockserver import MockError, MockJev
from tests.support import KEY, ONE, SAVED_AS
from typesafe_jev import (
    AuthenticationError,
    Box,
    Choice,
    CreditError,
    FirewallError,
    InvalidRequestError,
    InvalidResponseError,
    Noul,
    OverloadedError,
    RateLimitError,
    RefusalError,
    RegionError,
    RetryPolicy,
    Score,
    ServerError,
    TooLargeError,
)

NO_RETRY = RetryPolicy(max_retries=0)
STATE = {"ticket": {"text": 'Say "refund"\nplease', "tags": ["vip"]}, "tries": 3}
TEAM, RISK = Choice("Team?", ["a", "b", "c"]), Score("Risk?", ["low", "mid", "high"])


@pytest.mark.parametrize(
    ("name", "hit", "miss"),
    [
        ("question", "urgent", "urge"),
        ("question", re.compile("^urg"), re.compile("^gent")),
        ("text", "reply", "Reply"),
        ("text", lambda text: text.endswith("?"), lambda text: False),
        ("type", "noul", "score"),
        ("model", "jev-latest", "jev-1.13.0"),
        ("state", '"refund"\n', "refunds"),
        ("state", re.compile(r"(?m)^please"), re.compile(r"\d\d")),
        ("state", {"ticket.tags.0": "vip", "tries": 3}, {"ticket.tags.1": "vip"}),
        ("state", lambda state: state["tries"] > 2, lambda state: state["tries"] > 3),
        ("where", lambda asked: asked.criteria is None, lambda asked: asked.id == "other"),
    ],
)
def test_conditions(jev_mock, jev_mock_client, name, hit, miss):
    unused = jev_mock.when(**{name: miss}).answer(0.0)
    used = jev_mock.when(**{name: hit}).answer(1.0)
    assert jev_mock_client.ask(STATE, {"urgent": Noul("Needs a reply?")}).answers["urgent"].noul == 1
    assert (jev_mock.unused_rules, used.hits) == ([unused], 1)


@pytest.mark.parametrize(
    ("question", "value", "expected"),
    [
        (ONE["q"], True, {"noul": 0.98}),
        (TEAM, "b", {"choice": "b", "confidence": 0.85, "probabilities": {"a": 0.05, "b": 0.9, "c": 0.05}}),
        (TEAM, {"c": 0.2}, {"choice": "a", "probabilities": {"a": 0.4, "b": 0.4, "c": 0.2}}),
        (RISK, 2, {"score": 2, "confidence": 1}),
        (RISK, "mid", {"score": 1, "level": 1}),
        (RISK, 1.25, {"score": 1.25, "probabilities": {0: 0, 1: 0.75, 2: 0.25}}),
        (RISK, {"0": 0.5, "high": 0.5}, {"score": 1, "confidence": 0}),
        (Box("?"), {"top": 0, "bottom": 0.5, "left": 0.1, "right": 1}, {"confidence": 0.9}),
    ],
)
def test_the_mock_fills_in_the_rest(jev_mock, jev_mock_client, question, value, expected):
    jev_mock.when().answer(value)
    answer = jev_mock_client.ask("x", {"q": question}).answers["q"]
    assert {name: getattr(answer, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("question", "value"),
    [
        (ONE["q"], "yes"),
        (ONE["q"], 1.5),
        (TEAM, 0.9),
        (TEAM, "z"),
        (TEAM, {"a": 0.9, "b": 0.9}),
        (TEAM, [1]),
        (RISK, 3),
        (Box("?"), 1),
    ],
)
def test_a_rule_that_cannot_fit_is_a_clear_error(jev_mock, jev_mock_client, question, value):
    jev_mock.when().answer(value)
    with pytest.raises(InvalidRequestError, match=r"when\(\).answer\(.*\) does not fit question 'q'"):
        jev_mock_client.ask("x", {"q": question})
    assert (jev_mock.request_count, len(jev_mock.errors)) == (1, 1)


def test_a_function_that_raises_is_no_server_error(jev_mock, jev_mock_client):
    jev_mock.when(state=lambda state: state["absent"]).fail("overloaded")
    with pytest.raises(InvalidRequestError, match="KeyError"):
        jev_mock_client.ask({}, ONE)
    assert len(jev_mock.errors) == 1


def test_sequences_limits_and_replacement(jev_mock, jev_mock_client):
    def read():
        return jev_mock_client.ask("x", ONE).answers["q"].noul

    jev_mock.when(question="q").answer(0.1, 0.2)
    assert [read(), read(), read()] == [0.1, 0.2, 0.2]
    jev_mock.when(question="q").answer(0.3)
    jev_mock.when(question="q").answer(0.4, times=1)
    assert [read(), read()] == [0.4, 0.3]
    jev_mock.reset()
    assert (jev_mock.rules, jev_mock.requests) == ([], [])


@pytest.mark.jev_mock(strict=True)
def test_strict_mode_tells_the_nearest_rule(jev_mock, jev_mock_client):
    jev_mock.when(question="other", state="y").answer(0.1)
    jev_mock.when(question="spam").answer(0.1)
    jev_mock.when(question="urgnet").answer(0.1)
    with pytest.raises(
        InvalidRequestError, match=r"'urgent'.*nearest is when\(question='urgnet'\).*question did not"
    ):
        jev_mock_client.ask("x", {"urgent": Noul("?")})
    assert len(jev_mock.errors) == 1


@pytest.mark.parametrize(
    ("fault", "error", "status"),
    [
        ("rate_limited", RateLimitError, 429),
        ("overloaded", OverloadedError, 529),
        ("model_unavailable", ServerError, 503),
        ("no_healthy_upstream", ServerError, 503),
        ("bad_gateway", ServerError, 502),
        ("server_error", ServerError, 500),
        ("out_of_credit", CreditError, 402),
        ("region_blocked", RegionError, 451),
        ("firewall", FirewallError, 403),
        ("bad_key", AuthenticationError, 401),
        ("too_large", TooLargeError, 400),
        ("missing_answer", InvalidResponseError, 200),
        ("wrong_type", InvalidResponseError, 200),
        ("out_of_range", InvalidResponseError, 200),
        ("refusal", RefusalError, 200),
        ("web_page", InvalidResponseError, 200),
    ],
)
def test_faults_by_name(jev_mock, fault, error, status):
    jev_mock.when().fail(fault, times=1)
    client = jev_mock.client(retry=NO_RETRY)
    with pytest.raises(error) as caught:
        client.ask("x", ONE)
    client.ask("x", ONE)
    assert type(caught.value) is error
    assert [(one.status, one.faults, one.state) for one in jev_mock.requests] == [
        (status, (fault,), "x"),
        (200, (), "x"),
    ]


def test_edge_blocks_come_before_the_route_and_credit_before_the_body(jev_mock):
    jev_mock.when().fail("firewall", times=1)
    jev_mock.when().fail("out_of_credit")
    with httpx.Client(base_url="http://127.0.0.1", transport=jev_mock.transport) as http:
        replies = [
            http.get("/x"),
            http.post("/v1/systemone"),
            http.post("/v1/systemone", headers={"authorization": "Bearer k"}),
        ]
    assert [(one.status_code, "x-typesafe-request-id" in one.headers) for one in replies] == [
        (403, False),
        (403, True),
        (402, True),
    ]


def test_a_rate_is_seeded():
    def statuses(seed):
        mock = MockJev(seed)
        mock.when().fail("server_error", rate=0.3)
        mock.client(retry=NO_RETRY).ask_many(["x"] * 200, ONE, return_errors=True)
        return sum(one.status == 500 for one in mock.requests)

    assert 40 < statuses(1) == statuses(1) != statuses(2) < 80


@pytest.mark.parametrize("limit", [{"requests_per_second": 1}, {"tokens_per_second": 100}])
def test_a_real_limit_says_how_long_to_wait(limit):
    client = MockJev(**limit).client(retry=NO_RETRY)
    client.ask("x", ONE)
    with pytest.raises(RateLimitError) as caught:
        client.ask("x", ONE)
    assert 0 < caught.value.retry_after <= 3


def test_the_log_is_bounded_and_holds_no_key(jev_mock):
    client = jev_mock.client(api_key=KEY, headers={"x-api-key": KEY})
    client.ask("x", ONE)
    assert KEY not in repr(vars(jev_mock.requests[0]))
    with httpx.Client(base_url="http://127.0.0.1", transport=jev_mock.transport) as http:
        for _ in range(100):
            http.post("/v1/systemone", content=bytes(1_000_000))
    assert (len(jev_mock.requests), jev_mock.request_count) == (67, 101)


SCENARIO = """version = 1
strict = true

[[rule]]
question = "q"
state = { "ticket.tags.0" = "vip" }
sequence = [0.1, 0.9]

[[rule]]
text_regex = "(?i)team"
answer = { b = 0.7 }

[[rule]]
fail = "overloaded"
times = 1
"""


@pytest.mark.parametrize("save", SAVED_AS.values(), ids=SAVED_AS)
def test_a_scenario_however_it_was_saved(tmp_path, save):
    (tmp_path / "s.toml").write_bytes(save(SCENARIO))
    mock = MockJev(scenario=tmp_path / "s.toml")
    first, second = (mock.client().ask(STATE, {**ONE, "t": TEAM}).answers for _ in range(2))
    assert (first["q"].noul, second["q"].noul, first["t"].choice, mock.requests[0].status) == (
        0.1,
        0.9,
        "b",
        529,
    )
    with pytest.raises(InvalidRequestError, match="strict"):
        mock.client().ask("x", ONE)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("question =", "Question =", "rule 1: key 'Question' is unknown. Did you mean 'question'"),
        ("(?i)team", "(", "rule 2: key 'text_regex'"),
        ('"overloaded"', '"overload"', "rule 3: fail is one of"),
        ("times = 1", "times = 0", "rule 3: key 'times'"),
        ("times = 1", "answer = 1", "rule 3: it needs exactly one"),
        ("answer = { b = 0.7 }", "answer = 0.7\nrate = 0.5", "rule 2: key 'rate'"),
        ("answer = { b = 0.7 }", "answer = 2026-01-01", "rule 2: key 'answer': it cannot be"),
        ("[0.1, 0.9]", "0.1", "rule 1: key 'sequence'"),
        ('question = "q"', "question = 7", "rule 1: key 'question'"),
        ('question = "q"', 'question = "q"\nquestion_regex = "q"', "'question_regex', not both"),
        ("strict = true", "strcit = true", "key 'strcit': unknown"),
        ("strict = true", "drift = 2", "key 'drift'"),
        ("version = 1", "version = 2", "reads format 1"),
        ("[[rule]]", "[[rules]]", r"\[\[rule\]\]"),
        ("strict = true", "strict", "line 2"),
    ],
)
def test_a_mistake_names_the_file_the_rule_and_the_key(tmp_path, old, new, words):
    (tmp_path / "s.toml").write_text(SCENARIO.replace(old, new))
    with pytest.raises(MockError, match=f"s.toml: .*{words}"):
        MockJev(scenario=tmp_path / "s.toml")
