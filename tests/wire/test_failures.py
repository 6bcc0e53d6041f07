"""Which of the hosts' errors stop a run, which are waited out, and which concern one input."""

import pickle

import httpx
import pytest

from tests.support import ONE, Script, reply
from typesafe_jev import (
    AuthenticationError,
    BatchError,
    CreditError,
    EndpointError,
    FirewallError,
    IncompleteError,
    InvalidRequestError,
    JevError,
    Limits,
    PermissionDeniedError,
    Text,
)


def gateway(message, **fields):
    return {"error": {"message": message, **fields}}


def cloudflare(message):
    return {"success": False, "errors": [{"code": 7003, "message": message}]}


UNKNOWN = {"detail": {"error_type": "api_usage_error", "message": "Unknown model: jev-2"}}
RELAYED = 'HTTP 400: {"detail":{"error_type":"api_usage_error","message":"Unknown model: jev-2"}}'


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (400, UNKNOWN, InvalidRequestError),
        (400, gateway(RELAYED, code=400), InvalidRequestError),
        (400, gateway("Model typesafe/jev-2 does not exist", code=400), InvalidRequestError),
        (400, gateway("/v1/systemone: Invalid model name passed in model=jev-2."), InvalidRequestError),
        (400, gateway("No.", type="model_not_found"), InvalidRequestError),
        (400, cloudflare("Model execution failed (User Input Error): Unknown model: x"), InvalidRequestError),
        (404, cloudflare("Model not found: typesafe/jev-2"), EndpointError),
        (404, {"error": "model 'jev-2' not found"}, EndpointError),
        (400, gateway("No connected db.", type="no_db_connection", code="400"), AuthenticationError),
        (403, gateway("Limit reached.", metadata={"limit_source": "openrouter_key_limit"}), CreditError),
        (402, gateway("Pay.", metadata={"limit_source": "openrouter_credits"}), CreditError),
        (403, gateway("This key may not use that model."), PermissionDeniedError),
    ],
)
def test_an_error_that_every_request_would_meet_stops_a_batch(connect, status, body, kind):
    client = connect(script := Script(httpx.Response(status, json=body)), max_concurrency=1)
    with pytest.raises(BatchError) as caught:
        client.ask_many(list("abcdef"), ONE, return_errors=True)
    error = pickle.loads(pickle.dumps(caught.value.error))
    assert (type(error), error.fatal, error.status, len(script.requests)) == (kind, True, status, 1)


def test_an_unknown_model_stops_a_split(connect):
    script = Script(httpx.Response(400, json=UNKNOWN))
    client = connect(script, max_concurrency=1, limits=Limits(longest=100))
    with pytest.raises(IncompleteError, match="no such model") as caught:
        client.ask_split(Text("It is late. " * 200), ONE)
    assert (caught.value.fatal, len(script.requests)) == (True, 1)


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (403, gateway("Request blocked by content filter: [EMAIL]"), FirewallError),
        (403, gateway("Request blocked by content filter: insufficient funds"), FirewallError),
        (403, gateway("Request blocked: prompt injection patterns detected"), FirewallError),
        (400, {"detail": "Too many choices for 'is it an unknown model'"}, InvalidRequestError),
        (422, {"detail": [{"loc": ["state"], "msg": "bad", "input": "Unknown model"}]}, InvalidRequestError),
    ],
)
def test_an_error_about_one_input_leaves_the_rest_of_a_batch(connect, status, body, kind):
    client = connect(Script(httpx.Response(status, json=body), reply()), max_concurrency=1)
    first, second = client.ask_many(["a", "b"], ONE, return_errors=True)
    assert (type(first), first.fatal, isinstance(second, JevError)) == (kind, False, False)


def test_a_rate_limit_says_how_long_the_host_asked_to_wait(connect):
    script = Script(httpx.Response(429, json={"detail": "Slow down"}, headers={"retry-after": "500"}))
    with pytest.raises(JevError, match=r"The host asked for a wait of 500 s\. Allow a longer timeout"):
        connect(script).ask("x", ONE)


def test_too_much_under_way_for_a_small_balance_is_retried(connect):
    body = gateway("Insufficient credits.", metadata={"limit_source": "openrouter_in_flight_budget"})
    script = Script(httpx.Response(402, json=body, headers={"retry-after": "0"}), reply())
    assert connect(script).ask("x", ONE).answers
    assert len(script.requests) == 2
