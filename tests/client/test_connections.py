import asyncio
import os
import select
import signal
import socket
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import httpx
import pytest
import trustme

from tests.support import KEY, ONE, eventually, reply, socket_server
from typesafe_jev import (
    AsyncJevClient,
    ConfigurationError,
    DeadlineError,
    EndpointError,
    InvalidResponseError,
    NetworkError,
)


def answer(handler):
    handler.respond(reply())


def hang(handler):
    handler.rfile.read(1)


def test_models(connect, jev_url):
    assert [model.name for model in connect(jev_url).models()] == ["jev-latest", "jev-preview"]


def test_a_connection_is_reused_and_closed_with_the_client(connect):
    with socket_server(answer) as server:
        client = connect(server.url)
        for _ in range(3):
            client.ask("x", ONE)
        assert len({address for *_, address in server.seen}) == 1
        client.close()
        eventually(lambda: not server.open)
    with pytest.raises(ConfigurationError, match="closed"):
        client.ask("x", ONE)


def test_max_concurrency_is_reached_and_not_passed(connect):
    together = threading.Barrier(4, timeout=10)
    with (
        socket_server(lambda handler: (together.wait(), answer(handler))) as server,
        ThreadPoolExecutor(16) as workers,
    ):
        list(workers.map(connect(server.url, max_concurrency=4).ask, "x" * 16, [ONE] * 16))
    assert len({address for *_, address in server.seen}) == 4


def test_a_refused_connection(connect):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(NetworkError, match="Check the network"):
            connect(f"http://127.0.0.1:{silent.getsockname()[1]}").ask("x", ONE)


def test_a_redirect_is_not_followed(connect):
    with socket_server(answer) as other:
        moved = httpx.Response(307, headers={"location": other.url})
        with socket_server(lambda handler: handler.respond(moved)) as server, pytest.raises(EndpointError):
            connect(server.url).ask("x", ONE)
        assert not other.seen


def test_an_endless_reply_is_refused(connect):
    def flood(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(80):
            handler.wfile.write(bytes(2**20))

    with socket_server(flood) as server, pytest.raises(InvalidResponseError, match="64 MiB"):
        connect(server.url).ask("x", ONE)


def test_proxy_variables(connect, monkeypatch):
    with socket_server(answer) as proxy, socket_server(answer) as server:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        connect(server.url).ask("x", ONE)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        connect(server.url).ask("x", ONE)
        assert [path for path, *_ in proxy.seen + server.seen] == [
            f"{server.url}/v1/systemone",
            "/v1/systemone",
        ]


@pytest.fixture
def certificates(tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return tls, tmp_path / "ca.pem"


def test_https_goes_through_a_tunnel_that_never_sees_the_key(connect, monkeypatch, certificates):
    tls, bundle = certificates

    def tunnel(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with socket.create_connection(server.server_address) as onward:
            other = {onward: handler.connection, handler.connection: onward}
            while data := (end := select.select(list(other), [], [])[0][0]).recv(65536):
                other[end].sendall(data)

    with socket_server(answer, tls) as server, socket_server(tunnel) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", "//user:pass@"))
        client = connect(server.url, verify=bundle)
        assert client.ask("x", ONE).answers == client.ask("x" * 200_000, ONE).answers
        client.close()
        ((_, headers, _),) = proxy.seen
        assert (headers["Proxy-Authorization"], KEY in str(headers)) == ("Basic dXNlcjpwYXNz", False)


def test_custom_certificates(connect, tmp_path, monkeypatch, certificates):
    tls, bundle = certificates
    with socket_server(
        lambda handler: hang(handler) if b"wait" in handler.body else answer(handler), tls
    ) as server:
        with pytest.raises(ConfigurationError, match="not trusted"):
            connect(server.url).ask("x", ONE)
        with pytest.raises(ConfigurationError, match="cannot be loaded"):
            connect(server.url, verify=tmp_path / "absent").ask("x", ONE)
        assert connect(server.url, verify=bundle).ask("x", ONE).answers
        monkeypatch.setenv("SSL_CERT_FILE", str(bundle))
        assert connect(server.url).ask("x", ONE).answers
        with pytest.raises(DeadlineError):
            connect(server.url).ask("wait", ONE, timeout=0.2)


def test_one_async_client_in_several_event_loops():
    with socket_server(answer) as server:
        client = AsyncJevClient(api_key=KEY, base_url=server.url)
        for backend in ("asyncio", "asyncio", "trio"):
            assert anyio.run(client.ask, "x", ONE, backend=backend).answers
            eventually(lambda: not server.open)


FORKING = """
import asyncio, os, sys, typesafe_jev
client = getattr(typesafe_jev, sys.argv[1])()
def ask(n):
    response = client.ask(str(n), {"q": typesafe_jev.Noul("?")})
    response = asyncio.run(response) if asyncio.iscoroutine(response) else response
    return response.answers["q"].noul == n / 100
assert ask(0)
children = [os.fork() or os._exit(not all(ask(n) for n in range(start, 100, 4))) for start in range(4)]
assert [os.waitpid(child, 0)[1] for child in children] == [0] * 4 and ask(1)
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.parametrize("kind", ["JevClient", "AsyncJevClient"])
def test_forked_children_get_their_own_answers(jev_mock, jev_url, kind):
    jev_mock.when().answer(lambda asked: int(asked.state) / 100)
    assert subprocess.run([sys.executable, "-c", FORKING, kind], timeout=60).returncode == 0


def test_ctrl_c_leaves_no_thread_or_connection():
    program = """
import signal, sys, threading
from typesafe_jev import JevClient, Noul
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits it as ignored.
jev = JevClient(api_key="k", base_url=sys.argv[1], max_concurrency=5)
try:
    jev.ask_many(map(str, range(50)), {"q": Noul("?")})
except KeyboardInterrupt:
    print(threading.active_count(), flush=True)
    sys.stdin.read()
"""
    with socket_server(hang) as server:
        command = [sys.executable, "-c", program, server.url]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
            eventually(lambda: len(server.seen) == 5)
            child.send_signal(signal.SIGINT)
            eventually(lambda: not server.open)
            assert child.stdout.readline() == "1\n"
        assert len(server.seen) == 5


@pytest.mark.parametrize("method", ["ask", "ask_many"])
def test_cancelling_leaves_no_task_or_connection_and_frees_the_slots(method):
    async def main(server):
        async with AsyncJevClient(api_key=KEY, base_url=server.url, max_concurrency=3) as client:
            tasks = [asyncio.create_task(getattr(client, method)(["wait"] * 9, ONE)) for _ in range(6)]
            await asyncio.to_thread(eventually, lambda: len(server.seen) == 3)
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            assert all(task.cancelled() for task in tasks)
            assert asyncio.all_tasks() == {asyncio.current_task()}
            await asyncio.to_thread(eventually, lambda: not server.open)
            assert len(await client.ask_many(["x"] * 6, ONE, timeout=10)) == 6

    with socket_server(
        lambda handler: hang(handler) if b"wait" in handler.body else answer(handler)
    ) as server:
        asyncio.run(main(server))


def test_verify_also_trusts_a_proxy(connect, monkeypatch, certificates):
    tls, bundle = certificates
    with socket_server(answer, tls) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        with pytest.raises(ConfigurationError, match="not trusted"):
            connect("http://127.0.0.1:1").ask("x", ONE)
        assert connect("http://127.0.0.1:1", verify=bundle).ask("x", ONE).answers
