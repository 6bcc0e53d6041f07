"""The sealing proxy. Every client is given it explicitly, and all that it may reach is on loopback."""

import os
import shlex
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest
from hypothesis import given, strategies as st

from mockserver import MockError, MockJev
from mockserver.serving.sealing.hosts import Address, Hosts
from mockserver.serving.sealing.seal import sealing
from tests.support import KEY, ONE, socket_server
from typesafe_jev import JevClient
from typesafe_jev.wire.providers import PROVIDERS

BODY = {"model": "jev-latest", "state": "x", "questions": {"q": {"type": "noul", "instructions": "Late?"}}}


@pytest.fixture
def jev_mock():
    """The plugin's fixture would answer our own client in process, and it would never meet the proxy."""
    return MockJev()


@pytest.fixture
def seal(jev_mock):
    hosts = Hosts(intercept=["*.gateway.invalid", "localhost:1"], allow=["allowed.invalid:443"])
    with sealing(jev_mock._core, hosts) as seal:
        yield seal


def through(seal, *, trusting=True):
    variables = seal.variables("scope")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    if trusting:
        context.load_verify_locations(variables["DENO_CERT"])
    headers = {"authorization": "Bearer k"}
    return httpx.Client(proxy=variables["HTTPS_PROXY"], verify=context, trust_env=False, headers=headers)


def raw(seal, data):
    proxy = urlsplit(seal.variables("scope")["HTTPS_PROXY"])
    connection = socket.create_connection((proxy.hostname, proxy.port), 10)
    connection.sendall(data)
    return connection


def hello(handler):
    handler.respond(httpx.Response(200, text="hello"))


def test_the_mock_answers_for_providers_and_intercepted_hosts(seal, jev_mock):
    calls = [
        ("https://api.typesafe.ai/v1/systemone", "jev-latest", "typesafe"),
        ("http://api.typesafe.ai/v1/systemone", "jev-latest", "typesafe"),
        ("https://OpenRouter.ai/api/alpha/decisions", "typesafe/jev-1.13", "openrouter"),
        ("https://ai-gateway.vercel.sh/typesafe/v1/systemone", "typesafe-ai/jev", "vercel"),
        (
            "https://a.cloud.databricks.com/ai-gateway/typesafe/v1/systemone",
            "system.ai.typesafeai-jev-1-14-0",
            "databricks",
        ),
        ("https://eu.gateway.invalid:8443/proxy/v1/systemone", "typesafe/jev-1.14.0", "other"),
    ]
    with through(seal) as http:
        for url, model, _ in calls:
            http.post(url, json=BODY | {"model": model, "state": "word " * 20_000}).raise_for_status()
    assert [one.provider for one in jev_mock.requests] == [provider for *_, provider in calls]
    assert seal.take_problems() == []


def test_plain_http_in_a_tunnel_as_node_sends_it(seal):
    with raw(seal, b"CONNECT eu.gateway.invalid:4000 HTTP/1.1\r\n\r\n") as tunnel:
        assert tunnel.recv(99).startswith(b"HTTP/1.1 200")
        tunnel.sendall(
            b"GET /v1/models HTTP/1.1\r\nhost: eu.gateway.invalid\r\nauthorization: Bearer k\r\n\r\n"
        )
        assert tunnel.recv(99).startswith(b"HTTP/1.1 200")


@pytest.mark.parametrize(
    ("fault", "error"), [("cut", httpx.RemoteProtocolError), ("reset", httpx.TransportError)]
)
def test_faults_of_delivery_pass_through(seal, jev_mock, fault, error):
    jev_mock.when().fail(fault)
    with through(seal) as http, pytest.raises(error):
        http.post("https://api.typesafe.ai/v1/systemone", json=BODY)


def test_other_hosts_are_refused_and_listed_once(seal):
    with through(seal) as http:
        for host in ("other.invalid", "other.invalid", "allowed.invalid:8443"):
            with pytest.raises(httpx.ProxyError, match="403"):
                http.get(f"https://{host}/")
        assert http.post("http://other.invalid/", content=bytes(200_000)).status_code == 403
    assert [problem.split()[1] for problem in seal.take_problems()] == [
        "other.invalid:443.",
        "allowed.invalid:8443.",
        "other.invalid:80.",
    ]
    assert seal.take_problems() == []


def test_a_connection_to_loopback_cannot_be_reused_for_another_host(seal):
    with socket_server(hello) as server, through(seal) as http:
        reply = http.get(f"{server.url}/a?b=1", headers={"proxy-authorization": "Basic eDp5"})
    ((path, headers, _),) = server.seen
    assert (reply.text, path, headers["connection"]) == ("hello", "/a?b=1", "close")
    assert "proxy-authorization" not in headers
    assert seal.take_problems() == []


def test_an_allowed_host_is_reached_through_the_proxy_that_was_set_before(jev_mock, monkeypatch):
    def stand_in(handler):  # It plays both the earlier proxy and the host, and forwards nothing.
        handler.respond(
            httpx.Response(200) if handler.command == "CONNECT" else httpx.Response(200, text="hello")
        )
        handler.close_connection = handler.command != "CONNECT"

    with socket_server(stand_in) as outer:
        monkeypatch.setenv("HTTPS_PROXY", outer.url.replace("//", "//me:p%40ss@"))
        with sealing(jev_mock._core, Hosts(allow=["allowed.invalid"])) as seal, through(seal) as http:
            assert (http.get("http://allowed.invalid/a").text, seal.take_problems()) == ("hello", [])
    assert [path for path, *_ in outer.seen] == ["allowed.invalid:80", "/a"]
    assert outer.seen[0][1]["Proxy-Authorization"] == "Basic bWU6cEBzcw=="


def test_what_else_keeps_a_client_from_an_answer_is_a_problem(seal, jev_mock):
    jev_mock.configure(strict=True)
    with through(seal) as http:
        http.post("https://api.typesafe.ai/v1/systemone", json=BODY)
        http.post("https://openrouter.ai/api/v1/chat/completions", json={})
    with through(seal, trusting=False) as http, pytest.raises(httpx.ConnectError):
        http.get("https://api.cloudflare.com/")
    with raw(seal, b"GET / HTTP/1.1\r\n\r\n") as connection:
        assert connection.recv(99).startswith(b"HTTP/1.1 400")
    jev_mock.reset()
    problems = "\n".join(seal.take_problems())
    for words in (
        "No rule answers",
        "openrouter.ai/api/v1/chat",
        "cloudflare.com:443 did not trust",
        "not read",
    ):
        assert words in problems


def test_the_authority_leaves_no_key_on_disk_and_nothing_afterwards(jev_mock, monkeypatch, tmp_path):
    (tmp_path / "mine.pem").write_text("# my own roots\n")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "mine.pem"))
    with sealing(jev_mock._core, Hosts()) as seal, through(seal) as http:
        http.get("https://api.typesafe.ai/v1/models").raise_for_status()
        variables = seal.variables("scope")
        bundle = Path(variables["REQUESTS_CA_BUNDLE"])
        assert bundle.read_text().endswith("END CERTIFICATE-----\n# my own roots\n")
        files = [path for path in bundle.parent.rglob("*") if path.is_file()]
        assert not any(b"PRIVATE KEY" in file.read_bytes() for file in files)
    assert not bundle.parent.exists()
    assert urlsplit(variables["HTTPS_PROXY"]).hostname == "127.0.0.1"


def test_the_variables_hide_keys_and_leave_no_way_round(seal, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("npm_config_noproxy", "*")
    variables = {name.upper(): value for name, value in seal.variables("scope").items()}
    assert (variables["NO_PROXY"], variables["NPM_CONFIG_NOPROXY"]) == ("", None)
    keys = """TYPESAFE_API_KEY TYPESAFE_AI_API_KEY JEV_API_KEY OPENROUTER_API_KEY AI_GATEWAY_API_KEY
        VERCEL_OIDC_TOKEN CLOUDFLARE_API_TOKEN CLOUDFLARE_API_KEY LITELLM_PROXY_API_KEY LITELLM_API_KEY
        DATABRICKS_TOKEN OLLAMA_API_KEY DATABRICKS_API_KEY VERCEL_AI_GATEWAY_API_KEY OR_API_KEY
        CLOUDFLARE_AUTH_TOKEN"""
    assert {variables[name] for name in keys.split()} == {"jev-mock-dummy-key"}


def test_no_key_stays_real_in_any_spelling(seal, monkeypatch):
    names = [name for provider in PROVIDERS.values() for name in provider.key_variables]
    names += ["DATABRICKS_CLIENT_SECRET", "openrouter_api_key", "Typesafe_Api_Key"]
    for name in names:
        monkeypatch.setenv(name, KEY)
    variables = seal.variables("scope")
    assert KEY not in (os.environ | variables).values()
    assert "LITELLM_MASTER_KEY" not in variables


def test_java_is_given_the_proxy_and_the_certificates(seal, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Dmine=1 -Dhttps.proxyPort=1 -Dhttp.nonProxyHosts=*")
    variables = seal.variables("scope")
    given = dict(word[2:].split("=") for word in shlex.split(variables["JAVA_TOOL_OPTIONS"]))
    assert f"http://{given['https.proxyHost']}:{given['https.proxyPort']}" == variables["HTTPS_PROXY"]
    assert (given["mine"], given["http.nonProxyHosts"]) == ("1", "localhost|127.*|[::1]")
    store = Path(given["javax.net.ssl.trustStore"]).read_bytes()
    authority = ssl.PEM_cert_to_DER_cert(Path(variables["DENO_CERT"]).read_text())
    roots = Path(variables["SSL_CERT_FILE"]).read_text("utf-8").count("BEGIN CERTIFICATE")
    assert store.startswith(bytes.fromhex(f"feedfeed 00000002 {roots:08x} 00000002"))
    assert b"X.509" + len(authority).to_bytes(4) + authority in store


@pytest.mark.parametrize("name", ["JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"])
def test_the_seal_has_the_last_word_in_each_of_javas_variables(seal, monkeypatch, name):
    own = "-Dhttps.proxyPort=9 -Djavax.net.ssl.trustStorePassword=mine -Djavax.net.ssl.trustStoreType=NONE"
    monkeypatch.setenv(name, own)
    variables = seal.variables("scope")
    given = dict(word[2:].split("=") for word in shlex.split(variables[name]))
    assert variables["HTTPS_PROXY"].endswith(f":{given['https.proxyPort']}")
    assert given["javax.net.ssl.trustStorePassword"] == "changeit"
    assert given["javax.net.ssl.trustStoreType"] == "JKS"


@pytest.mark.parametrize(
    "url", ["https://eu.gateway.invalid", "http://localhost:1", "http://127.0.0.1:1", "http://[::1]:1"]
)
def test_a_cache_never_keeps_a_sealed_answer_for_the_real_host(seal, monkeypatch, tmp_path, url):
    variables = seal.variables("scope")
    for name in ("HTTPS_PROXY", "HTTP_PROXY", "TYPESAFE_CACHE_SCOPE"):
        monkeypatch.setenv(name, variables[name])
    options = {"api_key": KEY, "base_url": url, "verify": variables["DENO_CERT"]}

    def is_cached():
        with JevClient(cache=tmp_path / "c.sqlite", **options) as jev:
            return jev.ask("x", ONE).cached

    assert [is_cached(), is_cached()] == [False, True]
    monkeypatch.delenv("TYPESAFE_CACHE_SCOPE")
    assert not is_cached()


@pytest.mark.parametrize("host", ["localhost:1", "127.0.0.1:1", "[::1]:1"])
def test_a_local_server_is_a_generic_gateway_under_each_name(seal, jev_mock, host):
    with through(seal) as client:
        client.get(f"http://{host}/v1/models")
        client.get("https://eu.gateway.invalid/v1/models")
        client.get(f"{seal.url}/v1/models")
    local, gateway, own = (request.provider for request in jev_mock.requests)
    assert local == gateway != own


@pytest.mark.parametrize(
    ("address", "treatment"),
    [
        ("API.TYPESAFE.AI.:443", "answer"),
        ("api.typesafe.ai.example.org:443", "refuse"),
        ("notopenrouter.ai:443", "pass"),
        ("pypi.example:443", "pass"),
        ("sub.pypi.example:443", "refuse"),
        ("localhost:11434", "answer"),
        ("localhost:80", "pass"),
        ("[::1]:80", "pass"),
        ("127.0.0.1.example:80", "refuse"),
    ],
)
def test_what_is_done_with_each_host(address, treatment):
    hosts = Hosts(intercept=["localhost:11434"], allow=["*.ai, HTTPS://PyPI.example/"])
    assert (hosts.treatment(Address.parse(address)), hosts.no_proxy) == (treatment, "")


@pytest.mark.parametrize(
    ("flag", "host", "words"),
    [
        ("allow", "openrouter.ai", "cannot be allowed"),
        ("allow", "a.b/c", "not a host"),
        ("intercept", "localhost", "port"),
    ],
)
def test_a_host_that_cannot_be_named(flag, host, words):
    with pytest.raises(MockError, match=words):
        Hosts(**{flag: [host]})


@given(st.text("aZ0.:*[]/-_ é", max_size=12))
def test_a_host_is_refused_or_reads_back_the_same(text):
    try:
        address = Address.parse(text)
    except MockError:
        return
    assert Address.parse(str(address)) == address
