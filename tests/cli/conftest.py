import csv
import io
import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import pytest

from tests.support import ROOT
from typesafe_jev.cli.main import main


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def refusal(self):
        """The message of a command that was refused as it should be: one line, code 2 and no results."""
        assert (self.code, self.out) == (2, "")
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        return line


@pytest.fixture
def offline(capsys, monkeypatch, tmp_path):
    """Runs `jev` with no key and no server, in a scratch folder that has `q.toml`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    Path("q.toml").write_bytes((ROOT / "tests/data/formats/questions-1.toml").read_bytes())

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return Finished(main(list(map(str, arguments))), *capsys.readouterr())

    return run


@pytest.fixture
def reply_changes():
    """Append a function to have `jev` see each reply's JSON as that function returns it."""
    return []


@pytest.fixture
def jev(offline, jev_mock, reply_changes, monkeypatch):
    """Runs `jev` with the mock as its transport, which is much quicker to start than a server."""
    from typesafe_jev import JevClient, RetryPolicy

    def changed(request):
        reply = jev_mock.transport.handle_request(request)
        document = json.loads(reply.read())
        for change in reply_changes:
            document = change(document)
        return httpx.Response(reply.status_code, json=document, headers={"x-jev-mock": "1"})

    def client(retry=None, **options):
        transport = httpx.MockTransport(changed) if reply_changes else jev_mock.transport
        quick = replace(retry or RetryPolicy(), backoff_initial=0.001)
        return JevClient(transport=transport, retry=quick, **options)

    for name, value in jev_mock.environment("http://127.0.0.1").items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("typesafe_jev.cli.shared.service.JevClient", client)
    return offline
