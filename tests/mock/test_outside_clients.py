"""Clients written by others, against the served mock."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
import typesafe_sdk as official

from tests.support import KEY, ONE, png, reply, socket_server
from typesafe_jev import InvalidResponseError, JevClient

QUESTIONS = {
    "late": official.Noul(instructions="Late?"),
    "team": official.Choice(instructions="Who?", criteria={"a": None, "b": "Other"}),
    "risk": official.Score(instructions="Risk?", criteria=["low", "high"]),
}


def test_the_official_sdk_sync_async_and_zstd(jev_mock, jev_url):
    async def ask_async():
        async with official.AsyncTypeSafeClient(base_url=jev_url, compression=False) as client:
            return await client.system_one("word " * 500, QUESTIONS)

    jev_mock.when(question="late").answer(0.93)
    with official.TypeSafeClient(base_url=jev_url, compression="zstd") as client:
        response = client.system_one("word " * 500, QUESTIONS)
        assert response.answers == asyncio.run(ask_async()).answers
        assert client.models.list().models[0].name == "jev-latest"
        with pytest.raises(official.TypeSafeBadRequestError):
            client.system_one("7" * 40_000, QUESTIONS)
    assert response.answers["late"].noul == 0.93
    assert [one.headers.get("content-encoding") for one in jev_mock.requests[:2]] == ["zstd", None]


def test_the_official_sdk_with_images(jev_mock, jev_url):
    with official.TypeSafeClient(base_url=jev_url, headers={"TypeSafe-Danger-Zone-Images": "true"}) as client:
        first, second = (
            client.system_one(
                {"photo": official.Image(png() + bytes(2000))}, {"cat": official.Box(instructions="the cat")}
            )
            for _ in range(2)
        )
    assert first.answers == second.answers
    assert jev_mock.requests[0].headers["content-type"].startswith("multipart/")


@pytest.mark.parametrize("answers", [{}, {"q": {"type": "noul", "noul": -1}}])
def test_the_official_sdk_accepts_a_missing_or_impossible_answer_as_the_readme_says(answers):
    with socket_server(lambda handler: handler.respond(reply(answers))) as server:
        with official.TypeSafeClient(base_url=server.url, api_key=KEY) as client:
            assert client.system_one("x", {"q": QUESTIONS["late"]}).answers.keys() == answers.keys()
        with (
            JevClient(base_url=server.url, api_key=KEY) as jev,
            pytest.raises(InvalidResponseError, match="'q'"),
        ):
            jev.ask("x", ONE)


@pytest.mark.jev_mock(api_key=KEY)
def test_jevcompat_passes_every_must(jev_url, tmp_path):
    program = Path(sys.executable).with_name("jevcompat")
    subprocess.run(
        [program, "test", jev_url, "--key", KEY, "--json", tmp_path / "r.json"], capture_output=True
    )
    results = json.loads((tmp_path / "r.json").read_text())["results"]
    assert sum(one["level"] == "MUST" and one["status"] == "pass" for one in results) == 32
    # On these two SHOULD rules the service itself differs, and the mock follows the service.
    assert {one["id"] for one in results if one["status"] == "fail"} == {
        "request.unknown-fields",
        "errors.validation-shape",
    }
