import json
import logging
import pickle
import traceback

import httpx
import pytest
from hypothesis import given, strategies as st

from tests.support import KEY, ONE, YES, Script, reply
from typesafe_jev import (
    AuthenticationError,
    Box,
    Choice,
    CreditError,
    EndpointError,
    FirewallError,
    InvalidRequestError,
    InvalidResponseError,
    JevClient,
    JevError,
    Noul,
    PermissionDeniedError,
    RegionError,
    RetryPolicy,
    Score,
    ServerError,
    TooLargeError,
    Usage,
)

C, S = Choice("?", ["a", "b"]), Score("?", ["low", "high"])
NO_RETRY = RetryPolicy(max_retries=0)


def choice(name, **probabilities):
    return {"type": "choice", "choice": name, "confidence": 0.5, "probabilities": probabilities}


def score(value, *probabilities):
    return {
        "type": "score",
        "score": value,
        "confidence": 0.5,
        "probabilities": dict(enumerate(probabilities)),
    }


def named(status, name, message="Words."):
    return httpx.Response(status, json={"detail": {"error_type": name, "message": message}})


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        *((ONE["q"], {"type": "noul", "noul": bad}) for bad in (-1, 1.01, "0.5", True, None, float("nan"))),
        (ONE["q"], None),
        (ONE["q"], {"noul": 0.5}),
        (C, YES),
        (C, choice("zzz", a=0.5, b=0.5)),
        (C, choice(["a"], a=0.5, b=0.5)),
        (C, choice("b", a=0.95, b=0.05)),
        (C, choice("a", a=1.0)),
        (C, choice("a", a=0.9, b=0.05, c=0.05)),
        (C, choice("a", a=0.9, b=0.9)),
        (C, choice("a", a=0.0, b=0.0)),
        (C, choice("a", a=1.5, b=-0.5)),
        (C, {**choice("a", a=1, b=0), "confidence": 2}),
        (S, score(2, 0, 1)),
        (S, score(0.1, 0.1, 0.9)),
        (S, score(1, 0, 0.5, 0.5)),
        (Box("?"), {"type": "box", "box": {"top": 0.9, "bottom": 0.1, "left": 0, "right": 1}}),
        (Box("?"), {"type": "box", "box": {"top": 0}}),
    ],
)
def test_an_impossible_answer_is_an_error_that_was_billed(connect, question, answer):
    script = Script(reply({"fine": YES, "culprit": answer}))
    client = connect(script)
    with pytest.raises(InvalidResponseError, match="'culprit'") as caught:
        client.ask("x", {"fine": Noul("?"), "culprit": question})
    assert (caught.value.usage.input_tokens, caught.value.request_id) == (300, "req_1")
    assert client.usage == caught.value.usage
    assert len(script.requests) == 1


def test_unanswered_questions_are_named_briefly(connect):
    with pytest.raises(InvalidResponseError, match=r"'q0' is unanswered; 'q1' .* and 495 more"):
        connect(Script(reply({}))).ask("x", {f"q{n}": Noul("?") for n in range(500)})


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        (Choice("?", ["a", "b", "c"]), choice("a", a=0.33, b=0.33, c=0.33)),
        (C, choice("b", a=0.50, b=0.49)),
        (C, {**choice("a", b=0, a=1), "extra": [1]}),
        (S, score(1, 0, 1)),
        (ONE["q"], {"type": "noul", "noul": 1}),
    ],
)
def test_what_live_servers_send_is_kept_as_sent(connect, question, answer):
    response = connect(Script(reply({"q": answer}, usage=None, headers={}, extra=1))).ask(
        "x", {"q": question}
    )
    for name in answer.keys() - {"extra"}:
        assert getattr(response.answers["q"], name) == answer[name]
    assert (response.request_id, response.usage) == (None, Usage(requests=1, unreported=1))


@pytest.mark.parametrize(
    ("response", "error", "words"),
    [
        (httpx.Response(200, html="\n<html>Hi</html>"), InvalidResponseError, "web page.*base URL"),
        (httpx.Response(200, text='{"answers": '), InvalidResponseError, "not a JSON object"),
        (httpx.Response(200, text="[" * 100_000), InvalidResponseError, "not a JSON object"),
        (httpx.Response(204), InvalidResponseError, "base URL"),
        (named(403, "authentication_error"), AuthenticationError, "TYPESAFE_API_KEY"),
        (named(401, "authentication_error", f"Bad key {KEY}"), AuthenticationError, "redacted"),
        (httpx.Response(403, html="<html><title>Blocked</title></html>"), FirewallError, "leave that out"),
        (httpx.Response(403, text="error code: 1010"), FirewallError, "1010"),
        (
            httpx.Response(403, json={"error": {"message": "Not this model"}}),
            PermissionDeniedError,
            "Not this model",
        ),
        (named(402, "billing_error"), CreditError, "Add credit"),
        (httpx.Response(451, json={"title": "Not here.", "status": 451}), RegionError, "Not here.*Call from"),
        (httpx.Response(404, json={"detail": "Not Found"}), EndpointError, "base URL"),
        (httpx.Response(307, headers={"location": "/elsewhere"}), EndpointError, "redirected"),
        (
            named(400, "api_usage_error", "Unknown model: x\x1b[2J"),
            InvalidRequestError,
            r"Unknown model: x \[2J",
        ),
    ],
)
def test_errors_that_are_not_retried_say_what_to_do(connect, response, error, words):
    script = Script(response)
    with pytest.raises(error, match=words) as caught:
        connect(script).ask("x", ONE)
    assert (type(caught.value), caught.value.status, len(script.requests)) == (error, response.status_code, 1)
    copy = pickle.loads(pickled := pickle.dumps(caught.value))
    without_reply = vars(caught.value) | {"_reply": None}  # A pickle leaves out the body and the headers.
    assert (type(copy), str(copy), vars(copy)) == (error, str(caught.value), without_reply)
    assert KEY.encode() not in pickled


@pytest.mark.parametrize(
    "body", ["<html>" + "<p>Bad gateway</p>\n" * 3000, "oops\n" * 10_000], ids=["html", "text"]
)
def test_a_long_body_gives_a_short_message(connect, body):
    with pytest.raises(ServerError, match="502") as caught:
        connect(Script(httpx.Response(502, text=body)), retry=NO_RETRY).ask("x", ONE)
    assert len(str(caught.value)) < 600


TOO_MANY = {"detail": {"error_type": "max_tokens_exceeded"}}


@pytest.mark.parametrize(
    "response",
    [
        httpx.Response(400, json=TOO_MANY),
        httpx.Response(400, json={"error": {"message": f"HTTP 400: {json.dumps(TOO_MANY)}", "code": 400}}),
        httpx.Response(400, json={"error": {"message": "max_tokens_exceeded"}}),
        httpx.Response(413),
        httpx.Response(500, json={"error": {"code": 500, "message": "input is too large to process"}}),
    ],
)
def test_too_large_gives_the_count_and_the_limit(connect, response):
    with pytest.raises(TooLargeError, match=r"ask_split.*40,004 tokens; the limit is 32,736") as caught:
        connect(Script(response)).ask("7" * 40_000, ONE)
    assert (caught.value.tokens, caught.value.limit) == (40_004, 32_736)


def test_too_large_tells_which_limit(jev_mock, jev_mock_client):
    with pytest.raises(TooLargeError, match=r"all questions.*65,536"):
        jev_mock_client.ask("x", {n: Noul("7" * 25_000) for n in range(3)})
    jev_mock.configure(token_factor=2)
    with pytest.raises(TooLargeError, match="this server has a lower one"):
        jev_mock_client.ask("7" * 20_000, ONE)


ECHO = json.dumps(
    {"detail": [{"type": "missing", "loc": ["body", "model"], "msg": "Field required", "input": "PRIVATE"}]}
)


@pytest.mark.parametrize(
    "body",
    [
        ECHO,
        json.dumps({"error": {"message": f"HTTP 422: {ECHO}"}}),
        json.dumps({"error": {"message": f"HTTP 422: {ECHO[:-3]}"}}),
        json.dumps({"errors": [{"code": 7003, "message": f"Model execution failed: {ECHO}"}]}),
    ],
)
def test_a_422_does_not_repeat_the_state(connect, caplog, body):
    caplog.set_level(logging.DEBUG)
    state = "private".upper()
    with pytest.raises(InvalidRequestError, match="model: Field required") as caught:
        connect(Script(httpx.Response(422, text=body))).ask(state, ONE)
    assert "status=422" in caplog.text
    assert state not in caplog.text + "".join(traceback.format_exception(caught.value)) + str(
        vars(caught.value)
    )


FIELDS = [
    "answers",
    "q",
    "type",
    "choice",
    "probabilities",
    "a",
    "b",
    "usage",
    "input_tokens",
    "cost",
    "detail",
    "error",
    "errors",
    "message",
    "loc",
    "code",
]


@given(
    st.sampled_from([200, 302, 400, 403, 422, 500]),
    st.recursive(
        st.none() | st.floats() | st.integers() | st.sampled_from(FIELDS),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(FIELDS), inner),
    ),
)
def test_no_body_gives_anything_but_our_own_error(status, document):
    transport = httpx.MockTransport(Script(httpx.Response(status, text=json.dumps(document))))
    with (
        JevClient(api_key=KEY, base_url="http://127.0.0.1", transport=transport, retry=NO_RETRY) as jev,
        pytest.raises(JevError),
    ):
        jev.ask("x", {"q": C})
