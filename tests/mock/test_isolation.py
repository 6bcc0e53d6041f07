"""`--isolate`. The commands run without the guards, and what they must not reach is on loopback."""

import json
import os
import shutil
import signal
import struct
import subprocess
import sys
from contextlib import suppress

import httpx
import pytest
from hypothesis import given, strategies as st

from mockserver import MockError
from mockserver.cli import main
from mockserver.serving.sealing.isolation import dns
from mockserver.serving.sealing.isolation.namespace import opened_namespace
from tests.support import socket_server

# Without `site`, Python loads no guard, and so it stands for any other program.
UNGUARDED = [sys.executable, "-S", "-c"]
GET = """
import http.client, sys, urllib.parse
for url in map(urllib.parse.urlsplit, sys.argv[1:]):
    kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
    try:
        connection = kind(url.netloc)
        connection.request("GET", "/v1/models", headers={"authorization": "Bearer k"})
        print("mock" if b"jev-" in connection.getresponse().read() else "host")
    except OSError:
        print("nobody")
"""


@pytest.fixture(params=["unshare", "bwrap"])
def launcher(request, monkeypatch, tmp_path):
    """Leaves one of the two programs on the PATH."""
    (tmp_path / "bin").mkdir()
    if program := shutil.which(request.param):
        (tmp_path / "bin" / request.param).symlink_to(program)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    try:
        with opened_namespace([]):
            pass
    except MockError as error:
        pytest.skip(str(error))


@pytest.fixture
def host():
    with socket_server(lambda handler: handler.respond(httpx.Response(200, text="hello"))) as server:
        yield server


def isolated(*flags, command):
    return main(["run", "--sealed", "--isolate", *flags, "--", *command])


def test_the_namespace_holds_only_the_mock_and_what_was_allowed(launcher, host, capfd):
    with socket_server(lambda handler: handler.respond(httpx.Response(200, text="hello"))) as allowed:
        flags = ["--intercept", f"localhost:{host.server_port}", "--allow", allowed.url]
        urls = [host.url, f"https://localhost:{host.server_port}", allowed.url]
        assert isolated(*flags, command=[*UNGUARDED, GET, *urls]) == 0
        assert isolated(command=[*UNGUARDED, GET, host.url]) == 0
    assert capfd.readouterr().out.split() == ["mock", "mock", "host", "nobody"]
    assert host.seen == []


def test_names_lead_to_the_mock_and_an_unknown_one_fails_the_run(launcher, capfd):
    urls = ["https://jev.invalid", "http://eu.gateway.invalid:8443", "https://other.invalid"]
    flags = ["--intercept", "jev.invalid,*.gateway.invalid:8443"]
    # The names are tried only once the command has seen that it has no interface but loopback.
    code = "import socket; assert socket.if_nameindex() == [(1, 'lo')]\n" + GET
    assert isolated(*flags, command=[*UNGUARDED, code, *urls]) == 1
    out, err = capfd.readouterr()
    assert out.split() == ["mock", "mock", "nobody"]
    assert "Refused other.invalid." in err


def test_the_providers_names_are_in_the_hosts_file_with_a_listener_each(launcher, capfd):
    code = """
import socket
for line in open("/etc/hosts"):
    address, name = line.split()
    if address.startswith("127.") and socket.socket().connect_ex((address, 443)) == 0:
        print(name)
"""
    assert isolated(command=[*UNGUARDED, code]) == 0
    names = {"api.typesafe.ai", "openrouter.ai", "ai-gateway.vercel.sh", "api.cloudflare.com"}
    assert set(capfd.readouterr().out.split()) == names


def test_a_guarded_client_reaches_the_mock_an_allowed_host_and_its_own_server(launcher, monkeypatch, capfd):
    code = """
import http.server, os, sys, threading
own = http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
threading.Thread(target=own.serve_forever, daemon=True).start()
sys.argv += [os.environ["TYPESAFE_BASE_URL"], f"http://localhost:{own.server_port}"]
"""

    def stand_in(handler):  # It plays both the user's own proxy and the host, and forwards nothing.
        handler.respond(httpx.Response(200))
        handler.close_connection = handler.command != "CONNECT"

    with socket_server(stand_in) as outer:
        monkeypatch.setenv("HTTPS_PROXY", outer.url)
        command = [sys.executable, "-c", code + GET, "http://allowed.invalid:5000"]
        assert isolated("--allow", "allowed.invalid", command=command) == 0
    assert capfd.readouterr().out.split() == ["host", "mock", "host"]
    assert [path for path, *_ in outer.seen] == ["allowed.invalid:5000", "/v1/models"]


def test_the_command_keeps_its_user_its_input_its_signals_and_its_exit_code(launcher):
    code = """
import json, os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
capabilities = [line.split()[1] for line in open("/proc/self/status") if line.startswith("CapEff")]
print(json.dumps([os.getuid(), os.getgid(), os.getcwd(), input(), int(capabilities[0], 16)]), flush=True)
input()
"""
    words = [sys.executable, "-m", "mockserver", "run", "--sealed", "--isolate", "--", *UNGUARDED, code]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        print("typed", file=run.stdin, flush=True)
        *seen, capabilities = json.loads(run.stdout.readline())
        run.terminate()
        assert run.wait(60) == 7
    assert seen == [os.getuid(), os.getgid(), os.getcwd(), "typed"]
    assert capabilities == 0 or os.getuid() == 0


def test_a_command_that_is_killed_or_missing_gives_a_shells_code(launcher, capfd):
    assert isolated(command=["/bin/sh", "-c", "kill -PIPE $$"]) == 128 + signal.SIGPIPE
    assert isolated(command=["no-such-program-here"]) == 127
    assert "Cannot run 'no-such-program-here': No such file" in capfd.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_without_a_namespace_the_command_is_not_run(monkeypatch, tmp_path, capfd):
    (tmp_path / "unshare").write_text("#!/bin/sh\necho 'unshare: Operation not permitted' >&2\nexit 1\n")
    (tmp_path / "unshare").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert isolated(command=[*UNGUARDED, "print('ran')"]) == 2
    out, err = capfd.readouterr()
    assert out == ""
    assert err.count("\n") == 1
    assert "(unshare: Operation not permitted; bwrap is not installed)" in err


def test_an_allowed_server_on_loopback_needs_its_port(capfd):
    assert isolated("--allow", "localhost", command=[*UNGUARDED, "print('ran')"]) == 2
    out, err = capfd.readouterr()
    assert out == ""
    assert "name its port" in err


def test_isolation_needs_a_seal(capfd):
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--isolate", "--", *UNGUARDED, "print('ran')"])
    assert "--isolate needs --sealed" in capfd.readouterr().err


@given(st.lists(st.text("abZ9-", min_size=1, max_size=63), min_size=1, max_size=4), st.integers(0, 300))
def test_a_query_is_answered_only_if_it_is_whole(labels, kept):
    name = b"".join(bytes([len(label)]) + label.encode() for label in labels)
    query = struct.pack(">6H", 77, 0x100, 1, 0, 0, 0) + name + struct.pack(">BHH", 0, 1, 1)
    addresses = {".".join(labels).lower(): "127.1.2.3"}
    reply = None
    with suppress(ValueError):
        reply = dns.reply_to(query[:kept], addresses.get)
    if kept < len(query):
        assert reply is None
    else:
        assert reply.startswith(query[:2])
        assert reply.endswith(bytes([127, 1, 2, 3]))
