"""What the stock clients of other languages put on the wire."""

import json
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

import pytest

from mockserver import MockJev

BODY = json.dumps(
    {"model": "jev-latest", "state": "Late.", "questions": {"q": {"type": "noul", "instructions": "Late?"}}}
).encode()
START = b"POST /v1/systemone HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer k\r\n"
START += b"Content-Type: application/json\r\n"
OFFER = b"Connection: Upgrade, HTTP2-Settings\r\nHTTP2-Settings: AAEAAEAA\r\nUpgrade: h2c\r\n"
SIZED = b"Content-Length: %d\r\n\r\n%b" % (len(BODY), BODY)
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n%x\r\n%b\r\n0\r\n\r\n" % (len(BODY), BODY)


@pytest.fixture
def connection(jev_mock, jev_url):
    jev_mock.when().answer(0.37)
    with socket.create_connection(("127.0.0.1", urlsplit(jev_url).port), 30) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        yield connection


def reply_on(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        return json.loads(reply.read())


def reading_on(connection):
    return reply_on(connection)["answers"]["q"]["noul"]


@pytest.mark.parametrize("piece", [1, 50, 10_000])
@pytest.mark.parametrize("body", [SIZED, CHUNKED], ids=["sized", "chunked"])
def test_an_offer_of_http2_is_declined_each_time(connection, caplog, body, piece):
    for request in (START + OFFER + body, START + body, START + OFFER + body):
        for start in range(0, len(request), piece):
            connection.sendall(request[start : start + piece])
        assert reading_on(connection) == 0.37
    assert not caplog.records


def test_an_offer_with_no_body_or_on_a_closing_connection(connection):
    connection.sendall(START.replace(b"POST /v1/systemone", b"GET /v1/models") + OFFER + b"\r\n")
    assert reply_on(connection)["models"]
    connection.sendall(START + OFFER.replace(b"Upgrade,", b"close, Upgrade,") + SIZED)
    assert reading_on(connection) == 0.37


@pytest.mark.parametrize("offer", [b"", OFFER], ids=["plain", "offer"])
def test_a_client_may_wait_for_leave_to_send_its_body(connection, offer):
    connection.sendall(START + offer + b"Expect: 100-continue\r\n" + SIZED.removesuffix(BODY))
    assert connection.recv(99).startswith(b"HTTP/1.1 100")
    connection.sendall(BODY)
    assert reading_on(connection) == 0.37


def test_a_connect_that_was_meant_for_a_proxy_is_refused(connection):
    connection.sendall(b"CONNECT jev.invalid:443 HTTP/1.1\r\n" + OFFER + b"\r\n")
    assert connection.recv(99).startswith(b"HTTP/1.1 4")


def test_a_recorder_does_not_pass_the_offer_on(tmp_path):
    upstream, mock = MockJev(), MockJev()
    with (
        upstream.serve() as upstream_url,
        mock.record(upstream_url, tmp_path / "r.jsonl"),
        mock.serve() as url,
    ):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), 30) as connection:
            connection.sendall(START + OFFER + SIZED)
            assert reading_on(connection) >= 0
        assert not upstream.requests[0].headers.keys() & {"upgrade", "http2-settings"}
