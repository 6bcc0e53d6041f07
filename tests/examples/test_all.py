"""What holds for every example."""

import ast
import importlib
import shlex
import shutil

import pytest

from scripts.cookbook import RUNS
from tests.support import ROOT, SAVED_AS, files

EXAMPLES = ROOT / "examples"
TOOLS = {
    "slopcheck": "{}/sample.diff --config {}/thresholds.toml",
    "review_triage": "{}/findings.json --sonar {}/sonar.json",
    "reliability": "{}/sample.toml",
    "copy_loop": "{}/sample/brief.toml --drafts {}/sample/drafts",
    "spec_review": "{}/sample/review.toml",
}


@pytest.fixture
def tool(example, jev_mock, tmp_path, monkeypatch):
    """Runs a tool on a copy of its sample, after `change(path)` on each file of the copy."""
    monkeypatch.setattr(
        "examples.reliability.model.STEPS", 12
    )  # Its fits are slow, and have their own tests.

    def run(name, *more, change=lambda path: None):
        folder = shutil.copytree(
            EXAMPLES / name, tmp_path / name, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__*")
        )
        for path in sorted(folder.rglob("*.*")):
            change(path)
        jev_mock.reset()
        jev_mock.load(EXAMPLES / name / "scenario.toml")
        return example(name, *(word.format(name) for word in TOOLS[name].split()), *more)

    return run


def replacing(old, new):
    return lambda path: path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")


@pytest.mark.parametrize(
    "run", [run for run in RUNS if run.module != "copy_loop.analyse"], ids=lambda run: run.module
)
def test_the_cookbook_ends_as_expected(example, jev_mock, run):
    if run.module == "recipes.browser_agent" and not shutil.which("chromium"):
        pytest.skip("the browser agent needs chromium on PATH")
    jev_mock.load(ROOT / run.scenario)
    done = example(
        run.module,
        *(word.format(here=EXAMPLES / run.module, scratch=".") for word in shlex.split(run.arguments)),
    )
    assert (done.code, done.err, jev_mock.errors) == (run.code, "", [])
    assert run.shows in done.out


def test_the_demo(example, jev_mock):
    done = example("split_diff", stdin=files(20, 300).encode())
    assert done.code == 0
    assert f"{jev_mock.request_count} requests" in done.out
    assert done.out.count("decided by part") == 3
    assert jev_mock.request_count > 2
    assert "Nothing was judged" in example("split_diff").out
    assert example("split_diff", stdin=b"words").code == 2


@pytest.mark.parametrize("name", TOOLS)
def test_help_states_the_exit_codes(example, name):
    done = example(name, "--help")
    assert (done.code, "Exit codes" in done.out, "--json" in done.out) == (0, True, True)


@pytest.mark.parametrize("name", TOOLS)
@pytest.mark.parametrize("how", ["utf16", "bom"])
def test_however_the_input_was_saved(tool, name, how):
    clean = tool(name, "--json")
    saved = tool(name, "--json", change=lambda path: path.write_bytes(SAVED_AS[how](path.read_text("utf-8"))))
    assert (saved.code, saved.json) == (clean.code, clean.json)
    assert clean.json["usage"]["requests"] > 0


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("slopcheck", "@@ -8,2 +8,6 @@", "words", "no hunk"),
        ("slopcheck", "\nfound =", "\nfuond =", "fuond: unknown key"),
        ("slopcheck", "found = 0.85", "found = 0.5", "rise in that order"),
        ("review_triage", '"claim"', '"Claim"', "1.Claim: unknown key"),
        ("review_triage", '"issues"', "issues", "sonar.json"),
        ("reliability", "jev-1.14.0", "jev-latest", "pinned"),
        (
            "reliability",
            "Is the customer asking for a refund?",
            "Does the customer want their money back?",
            "identical",
        ),
        ("reliability", '"yes",', '"yes", "yes  ",', "identical"),
        ("copy_loop", '"style.md"', '"absent.md"', "absent.md"),
        ("copy_loop", r"\bjourney\b", "(", "style.md, line 7"),
        ("copy_loop", "- `", "`", "last section"),
        ("copy_loop", '.md"', '.md"\n[thresholds]\ncliche = 0.5', "unknown key 'cliche'"),
        ("copy_loop", '.md"', '.md"\n[thresholds]\ncliches = 30', "thresholds.cliches"),
        ("reliability", "repeats = 6", "variant_repeats = 1", "variant_repeats"),
        ("spec_review", 'section = "Formatting"', 'section = "In cents"', "no sections titled 'In cents'"),
        ("spec_review", "prices_tests.py", "absent.py", "absent.py"),
        (
            "spec_review",
            'finding = "Spaces around a price are ignored"',
            "finding = 2",
            "position is refused",
        ),
        (
            "spec_review",
            'finding = "Spaces around a price are ignored"',
            'finding = "b2"',
            "position is refused",
        ),
    ],
)
def test_bad_input_gets_one_line_and_costs_nothing(tool, jev_mock, name, old, new, cause):
    done = tool(name, change=replacing(old, new))
    assert (done.code, done.out, done.err.count("\n"), jev_mock.request_count) == (2, "", 1, 0)
    assert cause in done.err


@pytest.mark.parametrize("name", TOOLS)
def test_no_key_and_a_wrong_key_are_errors(tool, jev_mock, monkeypatch, name):
    load = jev_mock.load
    monkeypatch.setattr(jev_mock, "load", lambda path: (jev_mock.when().fail("bad_key"), load(path)))
    refused = tool(name)
    monkeypatch.delenv("TYPESAFE_API_KEY")
    for done in (refused, tool(name)):
        assert (done.code, done.out, done.err.count("\n"), "TYPESAFE_API_KEY" in done.err) == (2, "", 1, True)


@pytest.mark.parametrize(
    ("name", "old", "escape"),
    [
        ("slopcheck", "Add the tax", "\x1b"),
        ("review_triage", "The discount", "\\u001b"),
        ("reliability", "When do", "\\u001b"),
        ("copy_loop", "A flat tyre", "\x1b"),
        ("spec_review", "A well-formed", "\\u001b"),
    ],
)
def test_text_under_review_stays_text(tool, tmp_path, name, old, escape):
    done = tool(name, change=replacing(old, f"[/x]<b>:smile:{escape}[2J"))
    assert "[/x]<b>:smile:\\x1b[2J" in done.out
    assert "\x1b" not in done.out
    for page in tmp_path.glob("*.html"):
        assert "<b>" not in page.read_text("utf-8")
        assert page.read_text("utf-8").count("&lt;b&gt;") == 3


def test_examples_use_only_public_names_and_no_mock():
    for path in EXAMPLES.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            module = (isinstance(node, ast.ImportFrom) and node.module) or ""
            if module.startswith(("typesafe_jev", "mockserver")):
                assert module in ("typesafe_jev", "typesafe_jev.evaluate") or path.name == "test_your_tool.py"
                assert {alias.name for alias in node.names} <= {*importlib.import_module(module).__all__}
