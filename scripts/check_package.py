"""Build the sdist and the wheel, and use the package as a stranger would, from outside the checkout."""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

from .cookbook import RUNS

ROOT = Path(__file__).resolve().parent.parent
RECIPES = ROOT / "examples" / "recipes"
SPLIT = """
from importlib.resources import files
from mockserver import MockJev
from typesafe_jev import Diff, Noul
for package in ("typesafe_jev", "mockserver"):
    assert (files(package) / "py.typed").is_file() and (files(package) / "__init__.pyi").is_file()
diff = Diff.parse("--- /dev/null\\n+++ b/a\\n@@ -0,0 +1,9000 @@\\n" + "+value = load(123456)\\n" * 9000)
result = MockJev().client().ask_split(diff, {"q": Noul("Is it safe?")})
assert result.complete and len(result.parts) > 1
"""
ROWS = "id;text;late\n1;Where is my order?;yes\n2;Thank you;no\n"
GATES = ("check", "slopcheck", "review", "triage")

# The arguments of `jev`, the example whose scenario answers them, the exit code, and some of the output.
SUBCOMMANDS = [
    ("ask rows.csv --noul late", None, 0, "Requests: 1."),
    ("batch rows.csv --noul late --state text", None, 0, "2,Thank you,no,0."),
    ("diff slopcheck/sample.diff --noul late --per file", None, 0, "Merged from"),
    ("eval rows.csv --noul late --label late=late -o run.jsonl --report run.html", None, 0, "2 cases"),
    ("compare run.jsonl run.jsonl", None, 0, "no evidence"),
    ("slopcheck slopcheck/sample.diff --exclude '*.sh'", "slopcheck", 1, "NEEDS REWORK"),
    ("review spec_review/sample/review.toml", "spec_review", 1, "Flags:"),
    ("triage review_triage/findings.json", "review_triage", 3, "ESCALATE"),
    ("triage --print-skill", None, 0, "jev triage"),
]

GUARDS = """
import pathlib, sys
assert pathlib.Path(sys.modules["jev_mock_guard"].__file__).with_name("guard.cjs").exists()
print("both guards are here")
"""


def run(*command: str | Path, folder: Path, code: int = 0, shows: str = "") -> None:
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "TYPESAFE_"))
    }
    done = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace", timeout=900
    )
    output = done.stdout + done.stderr
    if done.returncode != code or shows not in output or "Traceback" in output:
        sys.exit(
            f"{command} gave exit code {done.returncode}, and should give {code} and {shows!r}:\n{output}"
        )


class Stranger:
    """A new virtual environment, and a folder of input files beside it."""

    def __init__(self, home: Path) -> None:
        venv.create(home / "env", with_pip=True)
        self._programs = home / "env" / ("Scripts" if os.name == "nt" else "bin")
        self._home = home
        self._folder = home / "work"
        for example in ("slopcheck", "spec_review", "review_triage"):
            shutil.copytree(ROOT / "examples" / example, self._folder / example)
        (self._folder / "rows.csv").write_text(ROWS, "utf-8")

    def _run(self, program: str, *arguments: str | Path, code: int = 0, shows: str = "") -> None:
        run(self._programs / program, *arguments, folder=self._folder, code=code, shows=shows)

    def install(self, *requirements: str) -> None:
        """Replace the package. Its dependencies stay, as they are most of the time that installing takes."""
        self._run("python", "-m", "pip", "uninstall", "--yes", "typesafe-jev")
        self._run("python", "-m", "pip", "install", "--no-compile", *requirements)
        self._run("python", "-c", SPLIT)

    def check_without_extras(self) -> None:
        self._run("jev-mock", "serve", "--port", "0", code=2, shows="typesafe-jev[server]")
        for arguments, *_ in SUBCOMMANDS:
            if "--print-skill" not in arguments:
                extra = "gates" if arguments.startswith(GATES) else "cli"
                self._run("jev", *shlex.split(arguments), code=2, shows=f"typesafe-jev[{extra}]")

    def check_gates_extra(self) -> None:
        """The gates run in full, and an evaluation still asks for the larger extra."""
        for arguments, example, code, shows in SUBCOMMANDS:
            if arguments.startswith(GATES):
                self._run_under_the_mock(arguments, example, code, shows)
            elif arguments.startswith("eval"):
                self._run("jev", *shlex.split(arguments), code=2, shows="typesafe-jev[cli]")

    def check_with_extras(self) -> None:
        self._run("python", "-m", "typesafe_jev", "--help", shows="slopcheck")
        for arguments, example, code, shows in SUBCOMMANDS:
            self._run_under_the_mock(arguments, example, code, shows)
        # Both guards are loaded by their paths, so nothing else would notice if the wheel lacked one.
        sealed: list[str | Path] = ["run", "--sealed", "--", self._programs / "python", "-c", GUARDS]
        self._run("jev-mock", *sealed, shows="both guards are here")

    def _run_under_the_mock(self, arguments: str, example: str | None, code: int, shows: str) -> None:
        scenario = ["--scenario", f"{example}/scenario.toml"] if example else []
        command: list[str | Path] = [self._programs / "jev", *shlex.split(arguments)]
        self._run("jev-mock", "run", *scenario, "--", *command, code=code, shows=shows)

    def check_copied_recipes(self) -> None:
        """Run each recipe from a folder that holds nothing but a copy of it."""
        expected_runs = {expected.module: expected for expected in RUNS}
        python = self._programs / "python"
        for recipe in sorted(RECIPES.glob("[!_]*.py")):
            if recipe.stem == "browser_agent" and not shutil.which("chromium"):
                print("Skipped the browser agent: chromium is not on PATH.")
                continue
            folder = self._home / recipe.stem
            folder.mkdir()
            shutil.copy(recipe, folder)
            if recipe.stem.startswith("test_"):
                run(python, "-m", "pytest", "-q", recipe.name, folder=folder, shows="4 passed")
                continue
            expected = expected_runs[f"recipes.{recipe.stem}"]
            under_the_mock = ["-m", "mockserver", "run", "--scenario", str(ROOT / expected.scenario), "--"]
            run(python, *under_the_mock, python, recipe.name, folder=folder, shows=expected.shows)


def main() -> None:
    run(sys.executable, "-m", "build", folder=ROOT)  # The wheel is built from the sdist, which checks both.
    wheel = max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime).as_uri()
    git_url = "git+" + ROOT.as_uri().replace("//", "//localhost", 1)  # Older pips want a host.
    with tempfile.TemporaryDirectory() as home:
        stranger = Stranger(Path(home))
        stranger.install(f"typesafe-jev @ {wheel}")
        stranger.check_without_extras()
        stranger.install(f"typesafe-jev[gates,server] @ {wheel}")
        stranger.check_gates_extra()
        for source in (wheel, git_url):
            stranger.install(f"typesafe-jev[cli,server] @ {source}")
            stranger.check_with_extras()
            print(f"Works when installed from {source}")
        stranger.install(f"typesafe-jev[examples,server] @ {wheel}", "pytest")
        stranger.check_copied_recipes()
        print("Each recipe works when it is copied")


if __name__ == "__main__":
    main()
