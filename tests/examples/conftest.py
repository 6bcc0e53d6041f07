import io
import json
import runpy
import sys
from types import SimpleNamespace

import pytest


@pytest.fixture
def example(jev_url, capsys, monkeypatch, tmp_path):
    """Runs `python -m examples.NAME` in a scratch folder, against the served mock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(name, *arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            runpy.run_module(f"examples.{name}", run_name="__main__")
        out, err = capsys.readouterr()
        document = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err, json=document)

    return run
