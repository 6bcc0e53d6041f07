import json
from xml.etree import ElementTree

import httpx
import pytest

from mockserver import MockJev
from mockserver.cli import main
from tests.support import KEY, socket_server


def run_check(url, folder, *more):
    code = main(["check", url, "--api-key", KEY, "--json", str(folder / "r.json"), *more])
    return code, {
        one["name"]: one["outcome"] for one in json.loads((folder / "r.json").read_text())["checks"]
    }


@pytest.mark.jev_mock(api_key=KEY)
def test_the_mock_passes_and_costs_what_was_stated(jev_mock, jev_url, tmp_path, capsys):
    assert main(["check", jev_url, "--dry-run"]) == 0
    statement = capsys.readouterr().out
    assert not jev_mock.requests
    code, outcomes = run_check(jev_url, tmp_path)
    assert (code, set(outcomes.values())) == (0, {"pass"})
    billed = sum(one.response.get("usage", {}).get("input_tokens", 0) for one in jev_mock.requests)
    assert f"{jev_mock.request_count} requests will cost {billed:,} tokens" in statement
    assert capsys.readouterr().out.startswith(statement)


def test_a_changed_counter_is_noticed_and_reported(jev_mock, jev_url, tmp_path):
    jev_mock.configure(token_factor=1.005)
    code, outcomes = run_check(jev_url, tmp_path, "--junit", str(tmp_path / "r.xml"), "--skip", "images.box")
    assert code == 1
    others = {name: outcome for name, outcome in outcomes.items() if outcome != "pass"}
    assert others == {"usage.input_tokens": "fail", "images.box": "skip", "auth.wrong_key": "skip"}
    suite = ElementTree.parse(tmp_path / "r.xml").getroot()
    assert [case.get("name") for case in suite if case.find("failure") is not None] == ["usage.input_tokens"]


def against_tampered_mock(tamper, folder):
    upstream = MockJev(api_key=KEY).transport

    def relay(handler):
        request = httpx.Request(
            handler.command,
            f"http://127.0.0.1{handler.path}",
            headers=dict(handler.headers),
            content=handler.body,
        )
        reply = upstream.handle_request(request)
        status, headers, document = tamper(reply.status_code, dict(reply.headers), json.loads(reply.read()))
        handler.respond(httpx.Response(status, headers=headers, json=document))

    with socket_server(relay) as server:
        return run_check(server.url, folder)


def test_every_check_fails_on_a_wrong_status_and_on_a_wrong_body(tmp_path):
    for tamper in (
        lambda status, headers, body: (418, {}, body),
        lambda status, headers, body: (status, {}, {}),
    ):
        code, outcomes = against_tampered_mock(tamper, tmp_path)
        assert (code, set(outcomes.values())) == (1, {"fail"})


@pytest.mark.parametrize(
    ("name", "path", "change"),
    [
        ("reply.envelope", "id", lambda _: 1),
        ("reply.version", "model", lambda _: "jev-latest"),
        ("reply.answers", "answers.noul.noul", lambda _: 2),
        ("reply.rounding", "answers.noul.noul", lambda _: 0.123),
        ("reply.choice_confidence", "answers.choice.confidence", lambda p: round((p + 0.5) % 1, 2)),
        ("reply.score_confidence", "answers.score.confidence", lambda p: round((p + 0.5) % 1, 2)),
        ("reply.legend", "answers.score.legend.1", str),
        ("usage.input_tokens", "usage.input_tokens", lambda n: n + 1),
        ("usage.output_tokens", "usage.output_tokens", lambda n: n + 1),
    ],
)
def test_one_wrong_field_fails_its_own_check_alone(tmp_path, name, path, change):
    def tamper(status, headers, document):
        if "score" in document.get("answers", ()):
            *steps, last = path.split(".")
            place = document
            for step in steps:
                place = place[step]
            place[last] = change(place.get(last))
        return status, headers, document

    _, outcomes = against_tampered_mock(tamper, tmp_path)
    assert [check for check, outcome in outcomes.items() if outcome != "pass"] == [name]


@pytest.mark.parametrize("flag", ["--json", "--junit"])
def test_a_report_that_cannot_be_written_costs_nothing(jev_mock, jev_url, tmp_path, capsys, flag):
    assert main(["check", jev_url, flag, str(tmp_path / "absent" / "report")]) == 2
    assert (jev_mock.request_count, "Cannot write" in capsys.readouterr().err) == (0, True)
