"""Mock readings never pass for real ones in a gate's report, its baseline or its table."""

import csv
import json
from pathlib import Path

import pytest

from tests.support import new_file, reply, socket_server

RULE = "[rules.pii]\nask = 'Does it log personal data?'\n"
PATCH = new_file("a.py", ["log(email)"])
BASELINE = Path("jev-baseline.json")
SAMPLE = Path(__file__).parents[2] / "data" / "formats" / "baseline-2.json"


@pytest.fixture(autouse=True)
def _start(repository, sees):
    repository.commit({"jev.toml": RULE})
    sees("pii")


@pytest.fixture
def check_for_real(check, monkeypatch):
    """Runs the gate against a server that does not say that it is the mock, and that answers yes."""

    def answer(handler):
        questions = json.loads(handler.body)["questions"]
        handler.respond(reply({name: {"type": "noul", "noul": 0.95} for name in questions}))

    def run(*flags):
        with socket_server(answer) as server, monkeypatch.context() as patched:
            patched.setenv("TYPESAFE_BASE_URL", server.url)
            return check(*flags, patch=PATCH)

    return run


@pytest.mark.parametrize("form", ["text", "json", "sarif", "github", "gitlab"])
def test_every_format_says_where_its_readings_are_from(check, check_for_real, form):
    mark = '"mock": true' if form == "json" else "from the mock"
    assert mark in check("--format", form, patch=PATCH).out
    assert mark not in check_for_real("--format", form).out


def test_an_entry_from_the_mock_waives_no_real_finding(check, check_for_real):
    check("--update-baseline", "Trying it out", patch=PATCH)
    assert json.loads(BASELINE.read_text()) == json.loads(SAMPLE.read_text())
    assert (check(patch=PATCH).code, check_for_real().code) == (0, 1)


def test_the_mock_drops_no_real_entry(check, check_for_real, sees):
    check_for_real("--update-baseline", "Agreed")
    written = BASELINE.read_text()
    sees()
    assert check("--update-baseline", "Trying it out", patch=PATCH).code == 0
    assert (BASELINE.read_text(), json.loads(written)["version"]) == (written, 1)


def test_the_table_of_readings_marks_each_row(check, repository):
    repository.commit({"a.py": "log(email)\n"})
    done = check("--history", 1)
    assert [row["mock"].lower() for row in csv.DictReader(done.out.splitlines())] == ["true"]
    assert "from the mock" in done.err
