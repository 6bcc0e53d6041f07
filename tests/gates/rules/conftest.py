import io
import json
import os
import re
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from typesafe_jev.cli.main import main


@pytest.fixture
def jev(jev_url, capsys, monkeypatch, tmp_path):
    """Runs `jev` in a scratch folder against the served mock. `patch` goes to standard input."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(subcommand, *arguments, patch=None):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO((patch or "").encode())))
        code = main([subcommand, *["-"] * (patch is not None), *map(str, arguments)])
        out, err = capsys.readouterr()
        document = json.loads(out) if out.startswith(("{", "[")) else None
        return SimpleNamespace(code=code, out=out, err=err, json=document)

    return run


@pytest.fixture
def slopcheck(jev):
    return partial(jev, "slopcheck")


@pytest.fixture
def check(jev):
    return partial(jev, "check")


@pytest.fixture
def sees(jev_mock):
    """Jev reads 0.95 for the questions whose ids match a regex, and next to nothing for the rest."""

    def script(regex="^$"):
        jev_mock.reset()
        jev_mock.when(type="noul", question=re.compile(regex)).answer(0.95)
        jev_mock.when(type="noul").answer(0.02)
        jev_mock.when(type="score").answer(0)

    return script


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def git(*arguments):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8").strip()

    def write(files):
        for name, text in files.items():
            path = Path(tmp_path, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def commit(files):
        write(files)
        git("add", "--all")
        git("commit", "-qm", "A commit")
        return git("rev-parse", "HEAD")

    git("init", "-q", "-b", "main")
    return SimpleNamespace(git=git, write=write, commit=commit)
