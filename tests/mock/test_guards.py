"""Clients that ignore proxy variables, under a seal. The host that they must not reach is on loopback."""

import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import textwrap

import httpx
import pytest

from mockserver import MockJev
from mockserver.cli import main
from tests.support import KEY, socket_server

NODE = shutil.which("node")
needs_node = pytest.mark.skipif(not NODE, reason="needs Node")
# A seal takes this for a remote name. The system reads it as 127.0.0.1, and asks no name server.
REMOTE = "127.1"

# Each prints one line for each client and URL: the client's name, and who answered.
PYTHON_CLIENTS = """
import asyncio, http.client, socket, ssl, sys, urllib.parse
import aiohttp, httpx, trio

HEADERS = {"authorization": "Bearer k"}

def with_http_client(url):
    parts = urllib.parse.urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = kind(parts.netloc)
    connection.request("GET", parts.path, headers=HEADERS)
    return connection.getresponse().read().decode()

async def with_aiohttp(url):
    async with aiohttp.request("GET", url, headers=HEADERS) as reply:
        return await reply.text()

async def with_httpx(url):
    # This context trusts no certificate at all.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    async with httpx.AsyncClient(trust_env=False, verify=context) as client:
        return (await client.get(url, headers=HEADERS)).text

async def with_streams(url):
    parts = urllib.parse.urlsplit(url)
    reader, writer = await asyncio.open_connection(parts.hostname, parts.port, ssl=parts.scheme == "https")
    writer.write(f"GET {parts.path} HTTP/1.1\\r\\n".encode())
    writer.write(b"host: x\\r\\nauthorization: Bearer k\\r\\n\\r\\n")
    reply = await reader.readuntil(b"}")
    writer.close()
    return reply.decode()

CLIENTS = {
    "http.client": with_http_client,
    "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
    "httpx-asyncio": lambda url: asyncio.run(with_httpx(url)),
    "httpx-trio": lambda url: trio.run(with_httpx, url),
}
if sys.platform != "win32":
    import uvloop
    CLIENTS["aiohttp-uvloop"] = lambda url: uvloop.run(with_aiohttp(url))
    CLIENTS["httpx-uvloop"] = lambda url: uvloop.run(with_httpx(url))
    CLIENTS["streams-uvloop"] = lambda url: uvloop.run(with_streams(url))

for url in sys.argv[1:]:
    for name, get in CLIENTS.items():
        print(name, "mock" if "jev-" in get(url) else "host")
"""

NODE_CLIENTS = """
const { execFileSync } = require("node:child_process");
const { Worker, isMainThread } = require("node:worker_threads");
const headers = { authorization: "Bearer k" };

const clients = {
  fetch: (url) => fetch(url, { headers }).then((reply) => reply.text()),
  http: (url) => new Promise((resolve) => {
    const library = require(url.split(":")[0]);
    const agent = new library.Agent();
    library.get(url, { headers, agent }, (reply) => resolve(reply.toArray().then(String)));
  }),
};

(async () => {
  const urls = process.argv.slice(2);
  for (const url of urls) {
    for (const [name, get] of Object.entries(clients)) {
      const who = (await get(url)).includes("jev-") ? "mock" : "host";
      require("node:fs").writeSync(1, `${name} ${who}\\n`);
    }
  }
  if (isMainThread && !process.env.IS_CHILD) {
    const env = { ...process.env, IS_CHILD: "1" };
    execFileSync(process.execPath, [__filename, ...urls], { stdio: "inherit", env });
    new Worker(__filename, { argv: urls, execArgv: [], env: { ...process.env } });
  }
})();
"""

# Each swallows its error, as a careless tool would.
CARELESS = {
    "python": """
import http.client, sys
try:
    connection = http.client.HTTPConnection(sys.argv[1], int(sys.argv[2]))
    connection.request("GET", "/")
    print(connection.getresponse().status)
except OSError as error:
    print(error)
""",
    "node": """
const options = { host: process.argv[1], port: process.argv[2], agent: false };
require("http").get(options, (reply) => console.log(String(reply.resume().statusCode)))
  .on("error", (error) => console.log(error.message));
""",
}


def greet(handler):
    handler.respond(httpx.Response(200, json={"from": "the host"}))


@pytest.fixture
def host():
    with socket_server(greet) as server:
        yield server


def sealed(*flags, command):
    return main(["run", "--sealed", *flags, "--", *map(str, command)])


def careless(runtime, host):
    start = [NODE, "-e"] if runtime == "node" else [sys.executable, "-c"]
    return [*start, CARELESS[runtime], REMOTE, host.server_port]


RUNTIMES = ["python", pytest.param("node", marks=needs_node)]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_intercepted_host_is_the_mock_and_another_server_is_itself(runtime, host, tmp_path, capfd):
    script = tmp_path / ("clients.cjs" if runtime == "node" else "clients.py")
    script.write_text(NODE_CLIENTS if runtime == "node" else PYTHON_CLIENTS)
    name = f"localhost:{host.server_port}"
    intercepted = [f"http://{name}/v1/models", f"https://{name}/v1/models", f"{host.url}/v1/models"]
    with socket_server(greet) as own:
        command = [NODE if runtime == "node" else sys.executable, script, *intercepted, f"{own.url}/"]
        assert sealed("--intercept", name, command=command) == 0
    answers = [line.split()[1] for line in capfd.readouterr().out.splitlines()]
    assert host.seen == []
    assert answers.count("host") == len(own.seen) >= 4
    assert answers.count("mock") == 3 * len(own.seen)


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_another_host_is_refused_and_fails_the_run(runtime, host, capfd):
    assert sealed(command=careless(runtime, host)) == 1
    out, err = capfd.readouterr()
    assert f"may not reach {REMOTE}:{host.server_port}" in out
    assert f"Refused {REMOTE}:{host.server_port}" in err
    assert host.seen == []


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_an_allowed_host_is_reached(runtime, host, capfd):
    assert sealed("--allow", REMOTE, command=careless(runtime, host)) == 0
    assert capfd.readouterr().out.split() == ["200"]
    assert len(host.seen) == 1


def test_an_inner_seal_cannot_allow_what_the_outer_one_refuses(host, capfd):
    inner = [sys.executable, "-m", "mockserver", "run", "--sealed", "--allow", REMOTE, "--"]
    assert sealed(command=[*inner, *careless("python", host)]) == 1
    assert f"Refused {REMOTE}" in capfd.readouterr().err
    assert host.seen == []


def test_a_name_under_localhost_is_intercepted_without_the_guard(host, capfd):
    # Under -I, Python loads no guard. The name is resolved here, so that no name server is asked.
    code = """if True:
        import socket, sys, urllib.request
        look_up = socket.getaddrinfo
        socket.getaddrinfo = lambda name, *rest: look_up("127.0.0.1", *rest)
        request = urllib.request.Request(sys.argv[1], headers={"authorization": "Bearer k"})
        print(urllib.request.urlopen(request).headers["x-jev-mock"])
    """
    name = f"x.localhost:{host.server_port}"
    command = [sys.executable, "-I", "-c", code, f"http://{name}/v1/models"]
    assert sealed("--intercept", name, command=command) == 0
    assert capfd.readouterr().out.split() == ["any-key"]
    assert host.seen == []


# Under -I, Python loads no guard, so this client knows only the proxy variables.
UNGUARDED = """
import sys, urllib.request
request = urllib.request.Request(sys.argv[1], headers={"authorization": "Bearer k"})
print(urllib.request.urlopen(request).headers["x-jev-mock"])
"""


@pytest.mark.parametrize("called", ["localhost", "127.0.0.1"])
@pytest.mark.parametrize("intercepted", ["localhost", "127.0.0.1", "[::1]"])
def test_a_local_server_is_intercepted_under_each_name_without_the_guard(intercepted, called, host, capfd):
    port = host.server_port
    command = [sys.executable, "-I", "-c", UNGUARDED, f"http://{called}:{port}/v1/models"]
    assert sealed("--intercept", f"{intercepted}:{port}", command=command) == 0
    assert capfd.readouterr().out.split() == ["any-key"]
    assert host.seen == []


def test_another_local_server_is_still_reached_without_the_guard(host):
    command = [sys.executable, "-I", "-c", UNGUARDED, f"{host.url}/v1/models"]
    assert sealed("--intercept", "localhost:1", command=command) == 0
    assert len(host.seen) == 1


def test_a_connection_that_cannot_be_redirected_fails_the_run(host, capfd):
    code = f"import _socket; _socket.socket().connect(('127.0.0.1', {host.server_port}))"
    assert sealed("--intercept", host.url, command=[sys.executable, "-c", code]) == 1
    err = capfd.readouterr().err
    assert "ConnectionRefusedError" in err
    assert f"Stopped a connection to 127.0.0.1:{host.server_port}" in err


def test_a_lookup_alone_fails_nothing(capfd):
    code = f"import socket; print(socket.gethostbyname('{REMOTE}'))"
    assert sealed(command=[sys.executable, "-c", code]) == 0
    address = capfd.readouterr().out.strip()
    assert address.startswith("127.")
    assert address != "127.0.0.1"


def test_a_python_without_this_package_is_guarded_and_keeps_its_own_start_up(
    host, tmp_path, monkeypatch, capfd
):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    python = tmp_path / "bare" / ("Scripts" if os.name == "nt" else "bin") / "python"
    (tmp_path / "sitecustomize.py").write_text("MARK = 'mine'")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = "import sitecustomize; print(sitecustomize.MARK)\n" + CARELESS["python"]
    assert sealed("--intercept", host.url, command=[python, "-c", code, "127.0.0.1", host.server_port]) == 1
    assert capfd.readouterr().out.split() == ["mine", "404"]
    assert host.seen == []


@needs_node
def test_the_users_node_options_still_apply(host, tmp_path, monkeypatch, capfd):
    (tmp_path / "mine.cjs").write_text("console.log('mine')")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {json.dumps(str(tmp_path / 'mine.cjs'))}")
    assert sealed(command=careless("node", host)) == 1
    assert capfd.readouterr().out.startswith("mine\njev-mock: a sealed run may not reach")


# Each starts its arguments as a child, whose environment holds nothing of the seal's.
NODE_ARGUMENTS = "process.argv[1], process.argv.slice(2), { env: {}, stdio: 'inherit' }"
PARENTS = {
    "subprocess": "import subprocess, sys; subprocess.run(sys.argv[1:], env={'PYTHONPATH': '.'})",
    "spawn": f"child_process.spawn({NODE_ARGUMENTS})",
    "spawnSync": f"child_process.spawnSync({NODE_ARGUMENTS})",
}


@needs_node
@pytest.mark.skipif(os.name == "nt", reason="a Windows program needs some of its environment")
@pytest.mark.parametrize("runtime", RUNTIMES)
@pytest.mark.parametrize("parent", PARENTS)
def test_a_child_with_an_environment_of_its_own_is_guarded(parent, runtime, host, capfd):
    start = [sys.executable, "-c"] if parent == "subprocess" else [NODE, "-e"]
    assert sealed(command=[*start, PARENTS[parent], *careless(runtime, host)]) == 1
    assert "may not reach" in capfd.readouterr().out
    assert host.seen == []


@needs_node
def test_a_worker_with_an_environment_of_its_own_is_guarded(host, tmp_path, capfd):
    (tmp_path / "worker.cjs").write_text("process.argv.shift();" + CARELESS["node"])
    code = (
        "new worker_threads.Worker(process.argv[1], { env: {}, execArgv: [], argv: process.argv.slice(2) })"
    )
    assert sealed(command=[NODE, "-e", code, tmp_path / "worker.cjs", REMOTE, host.server_port]) == 1
    assert "may not reach" in capfd.readouterr().out
    assert host.seen == []


@needs_node
@pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")
def test_a_script_that_sets_node_options_afresh_is_guarded(host, monkeypatch, capfd):
    # A version manager's `node` is not wrapped, so the real one is put first.
    real = subprocess.check_output([NODE, "-p", "process.execPath"], text=True).strip()
    monkeypatch.setenv("PATH", os.path.dirname(real), prepend=os.pathsep)
    script = 'NODE_OPTIONS=--no-warnings node "$@"'
    assert sealed(command=["sh", "-c", script, "sh", *careless("node", host)[1:]]) == 1
    assert "may not reach" in capfd.readouterr().out
    assert host.seen == []


ASKS = """
    import http.client

    def who_answers(name, port, kind=http.client.HTTPConnection, **options):
        with contextlib.closing(kind(name, port, **options)) as connection:
            connection.request("GET", "/v1/models", headers={"authorization": "Bearer k"})
            return "mock" if b"jev-" in connection.getresponse().read() else "host"
"""


@pytest.mark.parametrize("setting", [False, True])
def test_a_sealed_test_is_guarded_and_the_next_one_is_left_alone(run, pytester, host, setting):
    port = host.server_port
    pytester.makeini(f"[pytest]\njev_mock_sealed = {setting}\njev_mock_intercept = localhost:{port}")
    untouched = (socket.socket.connect, ssl.SSLContext.wrap_socket, list(sys.meta_path))
    tests = f"""
        import ssl
        MADE_ON_IMPORT = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

        @pytest.mark.jev_mock(sealed=True)
        def test_intercepted(jev_mock):
            assert who_answers("localhost", {port}) == "mock"
            secure = http.client.HTTPSConnection
            assert who_answers("localhost", {port}, secure, context=MADE_ON_IMPORT) == "mock"

        @pytest.mark.jev_mock(sealed=True)
        def test_refused():
            with contextlib.suppress(OSError):
                who_answers("{REMOTE}", {port})

        @pytest.mark.jev_mock(sealed=False)
        def test_unsealed():
            assert who_answers("localhost", {port}) == "host"
            assert "connect" not in vars(http.client.socket.socket)
    """
    result = run(textwrap.dedent(ASKS) + textwrap.dedent(tests))
    result.assert_outcomes(passed=2, failed=1)
    result.stdout.fnmatch_lines([f"*Refused {REMOTE}:{port}*", "FAILED*test_refused*"])
    assert len(host.seen) == 1
    assert (socket.socket.connect, ssl.SSLContext.wrap_socket, sys.meta_path) == untouched


def test_an_exempt_test_keeps_the_paths_that_a_wider_fixture_set(run, pytester):
    pytester.makeini("[pytest]\njev_mock_sealed = true")
    result = run("""
        @pytest.fixture(scope="module")
        def own_path():
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PYTHONPATH", "mine", prepend=os.pathsep)
                yield

        @pytest.mark.jev_mock(sealed=False)
        def test_exempt(own_path):
            assert os.environ["PYTHONPATH"].startswith("mine")
            assert "JEV_MOCK_SEAL" not in os.environ
    """)
    result.assert_outcomes(passed=1)


def test_a_sealed_test_records_from_an_upstream_that_its_code_may_not_reach(run, monkeypatch):
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    upstream = MockJev()
    upstream.when().answer(0.3)
    with upstream.serve() as url:
        tests = f"""
            @pytest.mark.jev_mock(sealed=True, cassette=True, intercept="{url}")
            def test_recorded():
                with JevClient(base_url=os.environ["TYPESAFE_BASE_URL"]) as jev:
                    assert ask(jev) == 0.3
        """
        run(tests, f"--jev-upstream={url}", "--jev-record=all").assert_outcomes(passed=1)
    assert upstream.request_count == 1
