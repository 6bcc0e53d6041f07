"""Tools that patch httpx see every request, and unusual peers get the right reaction."""

import asyncio
import gc
import gzip
import socket
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import vcr
from opentelemetry.instrumentation.httpx import HTTPXClientInstrumentor
from opentelemetry.sdk.trace import TracerProvider

from tests.support import KEY, ONE, Script, eventually, reply, socket_server
from typesafe_jev import (
    AsyncJevClient,
    ConfigurationError,
    InvalidResponseError,
    JevClient,
    NetworkError,
    RetryPolicy,
    TooLargeError,
)


def answer(handler, response=reply()):  # noqa: B008 - made before a test patches httpx
    handler.respond(response)


def test_vcrpy_replays_a_call(connect, tmp_path):
    with socket_server(answer) as server:
        for mode in "once", "none":
            with vcr.use_cassette(str(tmp_path / "tape.yaml"), record_mode=mode):
                assert connect(server.url).ask("x", ONE).answers["q"].noul == 0.9
    assert len(server.seen) == 1


def test_pytest_httpx_answers_a_batch(connect, request):
    pytest.importorskip("pytest_httpx", reason="only the run at the lowest versions has pytest-httpx")
    httpx_mock = request.getfixturevalue("httpx_mock")
    httpx_mock.add_response(json=reply().json(), is_reusable=True)
    with socket_server(answer) as server:
        assert len(connect(server.url).ask_many(list("abc"), ONE)) == 3
    assert (len(server.seen), len(httpx_mock.get_requests())) == (0, 3)


def test_opentelemetry_instruments_a_call(connect):
    HTTPXClientInstrumentor().instrument(tracer_provider=TracerProvider())
    try:
        with socket_server(answer) as server:
            connect(server.url).ask("x", ONE)
    finally:
        HTTPXClientInstrumentor().uninstrument()
    assert "traceparent" in server.seen[0][1]


def test_a_transport_of_the_wrong_kind_is_named():
    options = {"api_key": KEY, "base_url": "http://127.0.0.1"}
    with pytest.raises(ConfigurationError, match="httpx2"):
        JevClient(transport=type("Transport", (), {"__module__": "httpx2._transports"})(), **options)
    with pytest.raises(ConfigurationError, match="handle_async_request"):
        AsyncJevClient(transport=httpx.BaseTransport(), **options)


@pytest.mark.parametrize("layers", [1, 2])
def test_a_compressed_reply_is_read_unless_it_is_nested(connect, layers):
    body = reply().content
    for _ in range(layers):
        body = gzip.compress(body)
    head = (
        f"HTTP/1.1 200 OK\r\ncontent-encoding: {', '.join(['gzip'] * layers)}\r\ncontent-length: {len(body)}"
    )
    with socket_server(lambda handler: handler.wfile.write(head.encode() + b"\r\n\r\n" + body)) as server:
        if layers == 1:
            assert connect(server.url).ask("x", ONE).answers["q"].noul == 0.9
        else:
            with pytest.raises(InvalidResponseError, match="more than once"):
                connect(server.url).ask("x", ONE)


def test_a_refusal_before_the_upload_ends_is_read(connect):
    def refuse():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(b"HTTP/1.1 413 X\r\ncontent-length: 0\r\nconnection: close\r\n\r\n")
            connection.shutdown(socket.SHUT_WR)
            threading.Event().wait(0.1)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as server:
        server.submit(refuse)
        client = connect(f"http://127.0.0.1:{listener.getsockname()[1]}", retry=RetryPolicy(max_retries=0))
        with pytest.raises(TooLargeError):
            client.ask("information\n" * 600_000, ONE)


@pytest.mark.parametrize(
    ("status", "error", "tries"),
    [(407, ConfigurationError, 1), (403, ConfigurationError, 1), (502, NetworkError, 5)],
)
def test_a_proxy_that_refuses_the_tunnel_is_named(connect, monkeypatch, status, error, tries):
    with socket_server(lambda handler: handler.respond(httpx.Response(status))) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url)
        with pytest.raises(error, match=f"The proxy.*{status}"):
            connect("https://127.0.0.1:1").ask("x", ONE)
    assert len(proxy.seen) == tries


@pytest.mark.parametrize(
    ("host", "no_proxy", "direct"),
    [
        ("127.0.0.1", "10.0.0.0/8, 127.0.0.0/8", True),
        ("127.0.0.1", "127.1.0.0/16 ::1 27.0.0.1:1", False),
        ("127.0.0.1", "other 127.0.0.1:{port}", True),
        ("localhost", "other,*", True),
        ("localhost", "other *.LOCALHOST", True),
        ("localhost", "other host localhost:1", False),
    ],
)
def test_the_forms_of_no_proxy(monkeypatch, host, no_proxy, direct):
    with socket_server(answer) as proxy, socket_server(answer) as server:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", no_proxy.format(port=server.server_port))
        with JevClient(api_key=KEY, base_url=f"http://{host}:{server.server_port}") as client:
            client.ask("x", ONE)
    assert (len(server.seen), len(proxy.seen)) == (direct, not direct)


def test_an_interrupted_connection_is_not_used_again(monkeypatch):
    def interrupt(*_, **__):
        monkeypatch.undo()
        raise KeyboardInterrupt

    with socket_server(answer) as server, JevClient(api_key=KEY, base_url=server.url) as client:
        client.ask("x", ONE)
        monkeypatch.setattr(httpx.Response, "__init__", interrupt)  # With the reply still unread.
        with pytest.raises(KeyboardInterrupt):
            client.ask("x", ONE)
        eventually(lambda: not server.open)
        assert client.ask("x", ONE).answers


def test_closing_wakes_a_call_that_waits_to_retry(connect):
    waiting = threading.Event()
    later = Script(httpx.Response(500, headers={"retry-after": "100"}))
    client = connect(later, on_event=lambda event: event.kind == "retry" and waiting.set())
    with ThreadPoolExecutor() as threads:
        call = threads.submit(client.ask, "x", ONE)
        assert waiting.wait(10)
        client.close()
        assert isinstance(call.exception(20), ConfigurationError)


def test_a_frozen_clock_stops_no_pause(monkeypatch):
    monkeypatch.setattr("time.monotonic", lambda: 0.0)
    transport = httpx.MockTransport(Script(httpx.Response(429, headers={"retry-after-ms": "10"}), reply()))
    assert JevClient(transport=transport, api_key=KEY, base_url="http://127.0.0.1").ask("x", ONE).answers


def test_the_sockets_of_a_closed_loop_are_let_go():
    with socket_server(answer) as server, warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)
        client = AsyncJevClient(api_key=KEY, base_url=server.url)
        for _ in range(3):
            loop = asyncio.new_event_loop()
            loop.run_until_complete(client.ask("x", ONE))
            loop.close()
        del loop
        asyncio.run(client.aclose())
        gc.collect()
        eventually(lambda: not server.open)


@pytest.mark.skipif(sys.platform == "win32", reason="this system has no such limit")
def test_a_wide_batch_keeps_within_the_limit_of_open_files(jev_mock, jev_url, tmp_path):
    jev_mock.when().fail("latency", seconds=0.3)
    program = """
import resource, sys
from typesafe_jev import JevClient, Noul, RetryPolicy
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
jev = JevClient(max_concurrency=100, retry=RetryPolicy(max_retries=0), cache=sys.argv[1])
assert len(jev.ask_many(map(str, range(100)), {"q": Noul("?")})) == 100
assert not {"pandas", "polars", "numpy", "opentelemetry"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "cache"], check=True, timeout=60)


def test_both_clients_work_when_httpx_is_an_alias_of_httpx2():
    if not hasattr(pytest.importorskip("httpx2"), "alias_httpx"):
        pytest.skip("the httpx2 that comes with the lowest versions has no alias")
    program = """
import httpx2
httpx2.alias_httpx()
import asyncio, sys
from mockserver import MockJev
from typesafe_jev import AsyncJevClient, JevClient, Noul

questions = {"q": Noul("Is it late?")}
for transport in None, MockJev().transport:
    options = {"api_key": "k", "base_url": sys.argv[1], "transport": transport}
    async def ask():
        async with AsyncJevClient(**options) as jev:
            return await jev.ask("x", questions)
    with JevClient(**options) as jev:
        print(jev.ask("x", questions).mock, asyncio.run(ask()).mock)
"""
    with socket_server(answer) as server:
        done = subprocess.run([sys.executable, "-c", program, server.url], capture_output=True, text=True)
    assert done.stdout.split() == ["False", "False", "True", "True"], done.stderr
