import os
import subprocess

import pytest


@pytest.fixture
def git(tmp_path, monkeypatch):
    """Runs git in a new repository, which is the current folder, with none of the user's settings."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")

    def run(*words, **options):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], **options)

    run("init", "-q", "-b", "main")
    return run
