"""The recorder and `jev-mock check` refuse, before any connection, to send a key where it does not belong."""

import httpx
import pytest

from mockserver import MockError, MockJev
from mockserver.cli import main
from mockserver.keys import Recipient
from tests.support import ONE, socket_server
from typesafe_jev import JevError

SERVICE_KEY = "the-services-own-key"
GATEWAY = "https://openrouter.ai/api"
UNENCRYPTED = ["http://api.typesafe.ai", "http://API.TypeSafe.ai.:80/v1", "http://openrouter.ai/api"]


@pytest.fixture(autouse=True)
def _proxy_that_never_forwards(monkeypatch):
    """Every request would end at this proxy, and none may even get that far."""
    connections = []
    with socket_server(lambda *arguments: connections.append(arguments)) as proxy:
        for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        monkeypatch.setenv("TYPESAFE_API_KEY", SERVICE_KEY)
        yield
    assert connections == []


@pytest.mark.parametrize("url", UNENCRYPTED)
def test_a_providers_domain_is_not_called_over_plain_http(url, tmp_path, capsys):
    recording = tmp_path / "calls.jsonl"
    assert main(["check", url]) == 2
    assert main(["record", "--upstream", url, str(recording), "--", "never-run"]) == 2
    assert capsys.readouterr().err.count("unencrypted") == 2
    with pytest.raises(MockError, match="unencrypted"), MockJev().record(url, recording):
        pass
    assert not recording.exists()


@pytest.mark.parametrize(
    ("flags", "words"),
    [([], "Set OPENROUTER_API_KEY"), (["--api-key", SERVICE_KEY], "TYPESAFE_API_KEY is not sent")],
)
def test_the_check_does_not_give_a_gateway_the_services_key(flags, words, capsys):
    assert main(["check", GATEWAY, *flags]) == 2
    printed = capsys.readouterr().err
    assert words in printed
    assert SERVICE_KEY not in printed


@pytest.mark.parametrize("options", [{}, {"api_key": SERVICE_KEY}], ids=["placeholder", "real key"])
def test_the_recorder_does_not_give_a_gateway_the_services_key(options, tmp_path):
    mock = MockJev()
    with mock.record(GATEWAY, tmp_path / "calls.jsonl"), mock.client(**options) as jev:
        with pytest.raises(JevError, match="TYPESAFE_API_KEY is not sent to openrouter"):
            jev.ask("x", ONE)
        assert SERVICE_KEY not in mock.errors[0]


def test_each_host_has_its_own_key(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", "the-gateways-key")
    gateway = Recipient(httpx.URL(GATEWAY))
    assert gateway.default_key() == "the-gateways-key"
    gateway.refuse_other_providers_key("the-gateways-key")
    assert Recipient(httpx.URL("http://127.0.0.1:1")).default_key() == SERVICE_KEY
    with pytest.raises(MockError, match="OPENROUTER_API_KEY is not sent to typesafe"):
        Recipient(httpx.URL("https://api.typesafe.ai")).refuse_other_providers_key("the-gateways-key")
