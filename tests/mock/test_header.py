"""The header by which the mock's replies are told from real ones."""

import httpx
import pytest

from mockserver import MockJev
from mockserver.recordings import cassette
from tests.support import ONE, socket_server

HEADER = "x-jev-mock"
REQUEST = {"model": "jev-latest", "state": "x", "questions": {"q": {"type": "noul", "instructions": "?"}}}
REAL_REPLY = {
    "model": "jev-1.14.0",
    "answers": {"q": {"type": "noul", "noul": 0.5}},
    "usage": {"input_tokens": 300, "output_tokens": 20},
}


@pytest.fixture
def real_url():
    with socket_server(lambda handler: handler.respond(httpx.Response(200, json=REAL_REPLY))) as host:
        yield host.url


def post(mock):
    with httpx.Client(transport=mock.transport, headers={"authorization": "Bearer k"}) as http:
        return http.post("http://127.0.0.1/v1/systemone", json=REQUEST)


@pytest.mark.parametrize("provider", [None, "openrouter", "ollama"])
def test_a_real_answer_stays_real_through_the_recorder_and_its_replay_is_mock(real_url, tmp_path, provider):
    recorder = MockJev(provider=provider)
    with recorder.record(real_url, tmp_path / "r.jsonl"), recorder.client() as jev:
        assert not jev.ask("x", ONE).mock
    with MockJev(provider=provider, replay=tmp_path / "r.jsonl").client() as jev:
        assert jev.ask("x", ONE).mock


def test_a_recorder_does_not_launder_another_mock(tmp_path):
    recorder = MockJev()
    with MockJev().serve() as url, recorder.record(url, tmp_path / "r.jsonl"), recorder.client() as jev:
        assert jev.ask("x", ONE).mock


def test_what_a_recorder_replays_is_mock(real_url, tmp_path):
    path = tmp_path / "r.jsonl"
    mock = MockJev()
    with mock.record(real_url, path):
        post(mock)
    with cassette.recording(path, real_url, {}, cassette.playing(path), print) as mock._core.recorder:
        assert HEADER in post(mock).headers


@pytest.mark.parametrize("fault", ["firewall", "overloaded", "out_of_range", "web_page", "missing_answer"])
def test_a_fault_in_front_of_a_real_host_is_the_mocks(real_url, tmp_path, fault):
    mock = MockJev()
    mock.when().fail(fault)
    with mock.record(real_url, tmp_path / "r.jsonl"):
        assert HEADER in post(mock).headers


@pytest.mark.parametrize("method", ["GET", "POST", "OPTIONS", "DELETE"])
def test_every_route_of_a_served_mock_says_so(method):
    with MockJev(strict=True).serve() as url, httpx.Client(headers={"authorization": "Bearer k"}) as http:
        for path in ("/v1/systemone", "/v1/models", "/nowhere", "/_mock/rules", "/_mock/nowhere"):
            assert HEADER in http.request(method, url + path, json=REQUEST).headers
