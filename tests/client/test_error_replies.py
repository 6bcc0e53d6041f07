"""An error gives the body and headers of its reply to code that asks, and to nothing else."""

import json
import pickle
import traceback
from urllib.parse import quote

import httpx
import pytest

from tests.support import KEY, ONE, Script, socket_server
from typesafe_jev import BatchError, IncompleteError, JevError, Text
from typesafe_jev.client.admission.health import Health

PRIVATE = "the patient's own words"
REFUSAL = {"detail": [{"loc": ["body", "state"], "msg": "Too odd", "input": PRIVATE}]}


def refusal():
    return httpx.Response(422, json=REFUSAL, headers={"X-Trace": "trace-7"})


def error_of(client):
    with pytest.raises(JevError) as caught:
        client.ask("x", ONE)
    return caught.value


def test_an_error_has_the_status_body_and_headers_that_came_over_the_wire(connect):
    def refuse(handler):
        body = json.dumps(REFUSAL).encode()
        handler.send_response(422)
        handler.send_header("X-Trace", "caf\xe9")
        handler.send_header("Content-Length", str(len(body)))
        handler.end_headers()
        handler.wfile.write(body)

    with socket_server(refuse) as server:
        error = error_of(connect(server.url))
    assert (error.status, error.body) == (422, REFUSAL)
    assert error.headers["x-trace"] == error.headers["X-TRACE"] == "caf\xe9"


@pytest.mark.parametrize(
    ("response", "body"),
    [
        (httpx.Response(403, text="<html>Blocked</html>"), "<html>Blocked</html>"),
        (httpx.Response(400, content=b"caf\xe9"), "caf\ufffd"),
        (httpx.Response(400), None),
        (httpx.Response(200, json={"answers": {}}), {"answers": {}}),
        (httpx.Response(400, text="x" * 1_000_001), "x" * 1_000_000),
    ],
    ids=["page", "not UTF-8", "empty", "no answers", "too long"],
)
def test_the_body_is_json_or_text_or_none(connect, response, body):
    assert error_of(connect(Script(response))).body == body


def test_an_error_without_a_reply_has_neither(connect):
    error = error_of(connect(Script(httpx.ReadError("broken"))))
    assert (error.status, error.body, dict(error.headers)) == (None, None, {})


def test_a_batch_and_a_split_give_the_reply_that_their_status_came_from(connect):
    client = connect(Script(refusal()))
    with pytest.raises(BatchError) as batch:
        client.ask_many(["x"], ONE)
    with pytest.raises(IncompleteError) as split:
        client.ask_split(Text("x"), ONE)
    [returned] = client.ask_many(["x"], ONE, return_errors=True)
    for error in (batch.value, batch.value.error, split.value, returned):
        assert (error.status, error.body, error.headers["x-trace"]) == (422, REFUSAL, "trace-7")


def test_the_error_that_an_unavailable_host_gives_to_other_calls_has_no_reply(connect):
    error = error_of(connect(Script(httpx.Response(402, json=REFUSAL))))
    health = Health()
    health.failed(error, sent_at=0, now=1)
    assert (health.cause.status, health.cause.body, dict(health.cause.headers)) == (402, None, {})
    assert error.body == REFUSAL


def test_the_reply_stays_out_of_logs_and_pickles(connect, caplog):
    caplog.set_level("DEBUG", "typesafe_jev")
    error = error_of(connect(Script(refusal())))
    pickled = pickle.dumps(error)
    shown = [error, repr(error), vars(error), error.row(), traceback.format_exception(error), caplog.text]
    for text in map(str, [*shown, pickled]):
        assert "own words" not in text
        assert "trace-7" not in text
    restored = pickle.loads(pickled)
    assert (restored.status, restored.body, dict(restored.headers)) == (422, None, {})
    assert error.body == REFUSAL


def test_credentials_that_the_server_repeats_are_redacted(connect):
    key = f'{KEY}/+"z'
    escaped = "".join(f"\\u{ord(character):04x}" for character in key)
    body = (
        f'{{"escaped": "{escaped}", "gateway": "gw-0123456789", "url": "Path0Token9", "short": "k3y-45678"}}'
    )
    headers = {"x-echo": f"Bearer {key}", "location": f"/?key={quote(key, safe='')}", "set-cookie": "id=1"}
    client = connect(
        Script(httpx.Response(401, text=body, headers=headers)),
        api_key=key,
        base_url="http://127.0.0.1/Path0Token9",
        headers={"cf-aig-authorization": "Bearer gw-0123456789", "x-api-key": "k3y-45678"},
    )
    error = error_of(client)
    assert error.body == dict.fromkeys(["escaped", "gateway", "url", "short"], "[redacted]")
    assert [error.headers[name] for name in headers] == [
        "Bearer [redacted]",
        "/?key=[redacted]",
        "[redacted]",
    ]
