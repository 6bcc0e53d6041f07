import io
import json
import runpy
import sys
from types import SimpleNamespace

import pytest

from scripts.cookbook import program_for
from typesafe_jev.cli.main import main as jev


def run_as_main(module):
    if module == "typesafe_jev":  # runpy cannot run a package that pytest has loaded as a plugin.
        sys.exit(jev())
    runpy.run_module(module, run_name="__main__")
    sys.exit(0)


@pytest.fixture
def example(jev_url, capsys, monkeypatch, tmp_path):
    """Runs an example, or the gate that it is a sample for, in a scratch folder and against the mock."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(name, *arguments, stdin=b""):
        module, *subcommand = program_for(name)
        monkeypatch.setattr(sys, "argv", [module, *subcommand, *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            run_as_main(module)
        out, err = capsys.readouterr()
        document = json.loads(out) if "--json" in arguments and out else None
        return SimpleNamespace(code=stopped.value.code or 0, out=out, err=err, json=document)

    return run
