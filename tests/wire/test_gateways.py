"""Replies of the shape that each gateway documents. None of this has run against a real gateway."""

import httpx
import pytest

from tests.support import ONE, YES, Script, reply
from typesafe_jev import (
    AuthenticationError,
    Choice,
    ConfigurationError,
    CreditError,
    EndpointError,
    InvalidRequestError,
    InvalidResponseError,
    Model,
    RateLimitError,
    RefusalError,
    RetryPolicy,
    ServerError,
)

TEAM = {"q": Choice("?", ["a", "b"])}


def test_openrouter(connect):
    answer = {"type": "choice", "choice": "a", "probabilities": {"a": 1, "b": 0}}
    usage = {"input_tokens": 300, "output_tokens": 20, "cost": 0.25}
    script = Script(
        reply(
            {"q": answer}, model="typesafe/jev-1.14-20261014", usage=usage, id="gen-1", provider="TypeSafe"
        ),
        httpx.Response(200, json={"data": [{"id": "typesafe/jev-1.14", "name": "Jev", "created": 1}]}),
    )
    client = connect(script, base_url="http://127.0.0.1/api/v1", model="~typesafe/jev-latest")
    response = client.ask("x", TEAM)
    assert (script.requests[0].url.path, script.sent["model"]) == (
        "/api/v1/systemone",
        "~typesafe/jev-latest",
    )
    assert (response.usage.cost, response.answers["q"].confidence) == (0.25, 1)
    assert client.models() == [Model(name="typesafe/jev-1.14")]


def test_vercel_reports_its_cost_as_text(connect):
    script = Script(reply(provider_metadata={"gateway": {"cost": "0.0005"}}))
    assert connect(script, base_url="http://127.0.0.1/typesafe").ask("x", ONE).usage.cost == 0.0005


@pytest.mark.parametrize("prefix", ["/typesafe", "/ai-gateway/typesafe"], ids=["litellm", "databricks"])
def test_gateways_that_pass_the_reply_through(connect, prefix):
    script = Script(reply())
    assert connect(script, base_url=f"http://127.0.0.1{prefix}").ask("x", ONE).answers["q"].noul == 0.9
    assert script.requests[0].url.path == f"{prefix}/v1/systemone"


def test_a_local_server_needs_no_key_and_need_not_round(connect):
    answer = {
        "type": "choice",
        "choice": "b",
        "confidence": 0.61234,
        "probabilities": {"a": 0.38766, "b": 0.61234},
    }
    script = Script(reply({"q": answer}))
    assert connect(script, api_key="").ask("x", TEAM).answers["q"].confidence == 0.61234
    assert "authorization" not in script.requests[0].headers


@pytest.mark.parametrize(
    "answer", [{"type": "refusal"}, {"type": "choice", "choice": "a", "confidence": 0, "probabilities": {}}]
)
def test_a_refusal_is_not_an_answer(connect, answer):
    with pytest.raises(RefusalError, match="'q'"):
        connect(Script(reply({"q": answer}))).ask("x", TEAM)


def test_cloudflare(connect):
    done = {"success": True, "errors": [], "result": {"state": "Completed", "result": reply().json()}}
    script = Script(httpx.Response(200, json=done), httpx.Response(200, json={"result": {"state": "Queued"}}))
    client = connect(
        script, base_url="http://127.0.0.1/accounts/1/ai/run", envelope="cloudflare", model="typesafe/jev"
    )
    response = client.ask("x", ONE)
    assert (response.answers["q"].noul, response.usage.input_tokens) == (YES["noul"], 300)
    assert script.requests[0].url.path == "/accounts/1/ai/run"
    assert script.sent == {
        "model": "typesafe/jev",
        "input": {"state": "x", "questions": {"q": {"type": "noul", "instructions": "Is it late?"}}},
    }
    with pytest.raises(InvalidResponseError, match="no completed result"):
        client.ask("x", ONE)
    with pytest.raises(ConfigurationError, match="lists models"):
        client.models()


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (401, {"error": {"message": "Reason", "code": 401}}, AuthenticationError),
        (200, {"error": {"message": "Reason", "code": 429}}, RateLimitError),
        (
            400,
            {"error": {"message": '[{"path": ["questions", "q"], "message": "Reason"}]'}},
            InvalidRequestError,
        ),
        (400, {"message": "Reason", "error_type": "invalid_request"}, InvalidRequestError),
        (402, {"error": {"message": "Reason", "type": "insufficient_funds"}}, CreditError),
        (422, {"detail": "Reason"}, InvalidRequestError),
        (400, {"error": "Reason"}, InvalidRequestError),
        (400, {"success": False, "errors": [{"code": 10000, "message": "Reason"}]}, AuthenticationError),
        (200, {"success": False, "errors": [{"code": 2021, "message": "Reason"}]}, CreditError),
        (404, {"success": False, "errors": [{"code": 7003, "message": "Reason"}]}, EndpointError),
        (499, {"detail": {"error_type": "internal_error", "message": "Reason"}}, ServerError),
    ],
)
def test_error_envelopes(connect, status, body, error):
    with pytest.raises(error, match="Reason") as caught:
        connect(Script(httpx.Response(status, json=body)), retry=RetryPolicy(max_retries=0)).ask("x", ONE)
    assert type(caught.value) is error
