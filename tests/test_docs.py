"""Every Python snippet in the README and the docs runs, a page at a time, against the served mock."""

import inspect
import re
import shutil
import sys
from types import ModuleType

import pytest

from mockserver import MockJev
from tests.support import ROOT, png

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if snippets(page, "python")], ids=lambda page: page.name
)
def test_python_snippets(page, request, jev_url, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TYPESAFE_MOCK_URL", jev_url)
    monkeypatch.setitem(sys.modules, "snippet", module := ModuleType("snippet"))
    shutil.copy(ROOT / "examples" / "slopcheck" / "sample.diff", "change.patch")
    (tmp_path / "desk.png").write_bytes(png())
    for code in snippets(page, "python"):
        exec(compile(code, str(page), "exec"), vars(module))
    for name, test in vars(module).items():
        if name.startswith("test_"):
            test(*map(request.getfixturevalue, inspect.signature(test).parameters))
    assert "hook failed" not in caplog.text


def test_the_scenario_loads(tmp_path):
    (scenario,) = snippets(ROOT / "docs" / "testing.md", "toml")
    (tmp_path / "s.toml").write_text(scenario)
    assert len(MockJev(scenario=tmp_path / "s.toml").rules) == 3
