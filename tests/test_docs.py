"""The README and the manual: their examples run against the mock, and what they show and list is true."""

import html
import inspect
import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import pytest

import mockserver
import typesafe_jev
import typesafe_jev.evaluate
from mockserver import MockJev
from scripts import dev, pictures
from tests.support import DATA, ROOT, png
from typesafe_jev import JevError, Noul
from typesafe_jev.cli.main import main as jev
from typesafe_jev.client.admission.retry import RETRIED

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
SAMPLE_DIFF = ROOT / "examples" / "slopcheck" / "sample.diff"


def text(page):
    return (DOCS / page).read_text("utf-8")


def snippets(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text(page), re.M | re.S)


def commands(page, pattern):
    """The words of each shell line that starts with `pattern`."""
    lines = "".join(snippets(page, "sh")).replace("\\\n", "").splitlines()
    return [shlex.split(line, comments=True) for line in lines if re.match(pattern, line)]


def each_page(has):
    return pytest.mark.parametrize(
        "page", list(filter(has, PAGES)), ids=lambda page: page.relative_to(ROOT).as_posix()
    )


def assert_was_printed(shown, printed):
    for line in shown.splitlines():
        assert " ".join(line.split()) in " ".join(printed.split())


@each_page(lambda page: snippets(page, "python"))
def test_python_snippets(page, request, jev_url, tmp_path, monkeypatch, caplog, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "snippet", module := ModuleType("snippet"))
    shutil.copy(SAMPLE_DIFF, "change.patch")
    Path("desk.png").write_bytes(png())
    for code in snippets(page, "python"):
        exec(compile(code, str(page), "exec"), vars(module))
    for name, test in vars(module).items():
        if name.startswith("test_"):
            test(*map(request.getfixturevalue, inspect.signature(test).parameters))
    assert "hook failed" not in caplog.text
    assert_was_printed("".join(snippets(page, "text")), capsys.readouterr().out)


JEV = r"(echo .*\| )?jev "


@pytest.fixture
def project(tmp_path, monkeypatch, jev_mock):
    """A branch with one commit, the files that the pages name, and a mock that agrees with their labels."""
    monkeypatch.chdir(tmp_path)
    Path("questions.toml").write_text(snippets("command.md", "toml")[0], "utf-8")
    Path("ticket.json").write_text('{"text": "Hello"}', "utf-8")
    header = snippets("command.md", "csv")[0].splitlines()[0]
    rows = [f"T-{n},It is down {n},yes" if n % 2 else f"T-{n},Thanks {n},no" for n in range(70)]
    Path("tickets.csv").write_text("\n".join([header, *rows]), "utf-8")
    Path("cart.py").write_text("def total(prices):\n    return sum(prices)\n", "utf-8")
    for step in (
        "init -b main",
        "commit --allow-empty -m Start",
        "update-ref refs/remotes/origin/main main",
        "switch -c work",
        "add cart.py",
        "commit -m Add",
    ):
        settings = ["-c", "user.name=A", "-c", "user.email=a@example.invalid", "-c", "commit.gpgsign=false"]
        subprocess.run(["git", *settings, *step.split()], check=True, capture_output=True)
    jev_mock.when(question="urgent", state="is down").answer(0.95)
    jev_mock.when(text="personal data", state="user.email").answer(0.95)
    jev_mock.when(type="noul").answer(0.05)
    jev_mock.when(type="score").answer(0)


@each_page(lambda page: commands(page, JEV))
def test_jev_commands(page, project, jev_url, monkeypatch):
    for settings in snippets(page, "toml"):
        if "[rules." in settings:
            Path("jev.toml").write_text(settings, "utf-8")
    for words in commands(page, JEV):
        piped = words[1] if words[0] == "echo" else ""
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(piped.encode())))
        assert jev(words[words.index("jev") + 1 :]) == 0, words


SAMPLE_RUN = "jev-mock run --scenario examples/"


@each_page(lambda page: commands(page, SAMPLE_RUN))
def test_a_sample_prints_what_its_page_shows(page, jev_mock, jev_url, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    ((_, _, _, scenario, _, *command),) = commands(page, SAMPLE_RUN)
    jev_mock.load(scenario)
    if command[0] == "jev":
        jev(command[1:])
    elif command[1].endswith(".py"):
        runpy.run_path(command[1], run_name="__main__")
    else:
        monkeypatch.setattr(sys, "argv", command[2:])
        with pytest.raises(SystemExit):
            runpy.run_module(command[2], run_name="__main__")
    assert_was_printed(snippets(page, "text")[0], capsys.readouterr().out)


def test_the_pictures_show_what_the_commands_print(tmp_path):
    def words(svg):
        return re.findall(r"[\w.]+", html.unescape(" ".join(re.findall(r">([^<]*)</text>", svg))))

    made = pictures.terminal_pictures(tmp_path)
    assert {name: words(svg) for name, svg in made.items()} == {
        path.name: words(path.read_text("utf-8")) for path in pictures.PICTURES.glob("*.svg")
    }


def test_the_scenario_loads(tmp_path):
    (scenario,) = snippets("testing.md", "toml")
    (tmp_path / "s.toml").write_text(scenario, "utf-8")
    assert len(MockJev(scenario=tmp_path / "s.toml").rules) == 7


def test_the_scenario_for_any_language_answers_on_openrouters_route(tmp_path):
    (tmp_path / "triage.toml").write_text(snippets("offline.md", "toml")[0], "utf-8")
    with MockJev(scenario=tmp_path / "triage.toml").client(provider="openrouter") as client:
        response = client.ask("The site is down.", {"urgent": Noul("Does this need a reply today?")})
    assert response.answers["urgent"].noul == 0.95


def test_every_public_name_is_on_one_page_of_the_reference():
    public = [
        f"{package.__name__}.{name}"
        for package in (typesafe_jev, typesafe_jev.evaluate, mockserver)
        for name in package.__all__
        if name != "__version__"
    ]
    listed = [name for page in PAGES for name in re.findall(r"^::: (\S+)", text(page), re.M)]
    assert sorted(name for name in listed if ".flows.options." not in name) == sorted(public)


def test_the_table_of_errors():
    rows = re.findall(r"^\| `(\w+)`.*\|(.*)\|(.*)\|$", text("errors.md"), re.M)
    assert {name: (bool(retried.strip()), bool(fatal.strip())) for name, retried, fatal in rows} == {
        name: (issubclass(error, RETRIED), error.fatal)
        for name in typesafe_jev.__all__
        if name.endswith("Error") and (error := getattr(typesafe_jev, name)) is not JevError
    }


def test_the_readme_links_to_every_page_and_to_nothing_else():
    linked = {ROOT / path for path in re.findall(r'[("](docs/[^#)"]+)', text(ROOT / "README.md"))}
    assert [path for path in linked if not path.exists()] == []
    assert set(DOCS.glob("*.md")) <= linked


def test_the_manuals_navigation_lists_every_page():
    listed = re.findall(r"[\w/-]+\.md", text(ROOT / "mkdocs.yml"))
    assert sorted(listed) == sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))


def test_the_readmes_first_example_runs_with_no_key_and_no_server(monkeypatch, capsys):
    monkeypatch.delenv("TYPESAFE_API_KEY", raising=False)
    exec(snippets(ROOT / "README.md", "python")[0], {})
    assert capsys.readouterr().out.strip() in ("on call", "billing", "platform")


def test_the_contributors_page_names_real_files_and_every_task_and_format():
    named = set(re.findall(r"`([^` ]+)`", text("contributing.md")))
    samples = {path.name for path in (DATA / "formats").iterdir()} - {".gitattributes", "photo.png"}
    assert samples | set(dev.TASKS) <= named
    paths = {name for name in named if name.endswith((".py", "/"))} - {"site/"}
    tops = (ROOT, ROOT / "typesafe_jev", ROOT / "mockserver", ROOT / "tests")
    assert [path for path in paths if not any((top / path).exists() for top in tops)] == []
