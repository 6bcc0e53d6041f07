"""A scratch project in which the tests of `jev review` and `jev triage` run the command."""

import json
import os
import subprocess
from types import SimpleNamespace

from typesafe_jev.cli.main import main


class Project:
    def __init__(self, folder, capsys, monkeypatch):
        self.folder, self._capsys = folder, capsys
        monkeypatch.chdir(folder)
        monkeypatch.setenv("COLUMNS", "200")
        for name in [name for name in os.environ if name.startswith("GIT_")]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
        self.git("init", "-q")

    def write(self, name, content):
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")

    def edit(self, name, old, new):
        text = (self.folder / name).read_text("utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def git(self, *arguments):
        subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.com", *arguments], check=True)

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")

    def jev(self, *arguments):
        code = main([str(argument) for argument in arguments])
        out, err = self._capsys.readouterr()
        document = json.loads(out) if out.startswith("{") else None
        return SimpleNamespace(code=code, out=out, err=err, json=document)
