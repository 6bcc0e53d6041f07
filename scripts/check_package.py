"""Build the sdist and the wheel, and use the package as a stranger would, from outside the checkout."""

import csv
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from typing import NamedTuple

from .cookbook import RUNS

ROOT = Path(__file__).resolve().parent.parent
RECIPES = ROOT / "examples" / "recipes"

# This program needs the package's data files: the typing markers, and the table for counting tokens.
USES_DATA_FILES = """
from importlib.resources import files
from mockserver import MockJev
from typesafe_jev import Diff, Noul
for package in ("typesafe_jev", "mockserver"):
    assert (files(package) / "py.typed").is_file() and (files(package) / "__init__.pyi").is_file()
diff = Diff.parse("--- /dev/null\\n+++ b/a\\n@@ -0,0 +1,9000 @@\\n" + "+value = load(123456)\\n" * 9000)
result = MockJev().client().ask_split(diff, {"q": Noul("Is it safe?")})
assert result.complete and len(result.parts) > 1
"""

# The guards of a sealed run are loaded by their paths, so nothing else would notice if the wheel lacked one.
FINDS_GUARDS = """
import pathlib, sys
assert pathlib.Path(sys.modules["jev_mock_guard"].__file__).with_name("guard.cjs").exists()
print("both guards are here")
"""


def _late_orders(numbers: range) -> str:
    return "id,text\n" + "".join(f"{number},Where is order {number}?\n" for number in numbers)


INPUT_FILES = {
    "rows.csv": "id;text;late\n1;Where is my order?;yes\n2;Thank you;no\n",
    "june.csv": _late_orders(range(50)),
    "december.csv": _late_orders(range(50, 100)),
    "all-late.toml": '[[rule]]\ntype = "noul"\nanswer = 0.9\n',
}


class Command(NamedTuple):
    """One run of `jev`, and how it should end."""

    arguments: str
    exit_code: int
    shows: str
    """Some text that the output must contain."""
    scenario: str | None = None
    """The file that scripts the mock's answers."""
    sheet_to_fill_in: str | None = None
    """A sheet that the command writes. Each of its rows is then labelled yes, for the next command."""

    @property
    def subcommand(self) -> str:
        return self.arguments.split()[0]


_LABEL = "label june.csv --noul late --key id --target precision=0.8 --labels labels.csv --save-policy p.toml"
_AUDIT = "audit p.toml december.csv --key id --labels audit.csv"
# These run in order, and some read the files that earlier ones wrote.
COMMANDS = [
    Command("ask rows.csv --noul late", 0, "Requests: 1."),
    Command("batch rows.csv --noul late --state text", 0, "2,Thank you,no,0."),
    Command("diff slopcheck/sample.diff --noul late --per file", 0, "Merged from"),
    Command("eval rows.csv --noul late --label late=late -o run.jsonl --report run.html", 0, "2 cases"),
    Command("compare run.jsonl run.jsonl", 0, "no evidence"),
    Command(_LABEL, 3, "Fill in", "all-late.toml", sheet_to_fill_in="labels.csv"),
    Command(_LABEL, 0, "precision is at least 0.80", "all-late.toml"),
    Command(_AUDIT, 3, "Fill in", "all-late.toml", sheet_to_fill_in="audit.csv"),
    Command(_AUDIT, 0, "precision 80% holds", "all-late.toml"),
    Command("slopcheck slopcheck/sample.diff --exclude '*.sh'", 1, "NEEDS REWORK", "slopcheck/scenario.toml"),
    Command("review spec_review/sample/review.toml", 1, "Flags:", "spec_review/scenario.toml"),
    Command("triage review_triage/findings.json", 3, "ESCALATE", "review_triage/scenario.toml"),
    Command("triage --print-skill", 0, "jev triage"),
]
GATES = ("check", "slopcheck", "review", "triage")


def run(*command: str | Path, folder: Path, exit_code: int = 0, shows: str = "") -> None:
    """Run a command without the user's settings, and end this script unless it ends as expected."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "TYPESAFE_"))
    }
    finished = subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace", timeout=900
    )
    output = finished.stdout + finished.stderr
    if finished.returncode != exit_code or shows not in output or "Traceback" in output:
        expected = f"should give {exit_code} and {shows!r}"
        sys.exit(f"{command} gave exit code {finished.returncode}, and {expected}:\n{output}")


def label_every_row_yes(sheet: Path) -> None:
    with sheet.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with sheet.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, fieldnames=list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"late": "yes"} for row in rows)


class Stranger:
    """A new virtual environment, and a folder of input files beside it."""

    def __init__(self, home: Path) -> None:
        venv.create(home / "env", with_pip=True)
        self._programs = home / "env" / ("Scripts" if os.name == "nt" else "bin")
        self._home = home
        self._folder = home / "work"

    def _run(self, program: str, *arguments: str | Path, exit_code: int = 0, shows: str = "") -> None:
        run(self._programs / program, *arguments, folder=self._folder, exit_code=exit_code, shows=shows)

    def _reset_folder(self) -> None:
        """Leave only the input files, since a sheet from an earlier check would change the next result."""
        shutil.rmtree(self._folder, ignore_errors=True)
        for example in ("slopcheck", "spec_review", "review_triage"):
            shutil.copytree(ROOT / "examples" / example, self._folder / example)
        for name, text in INPUT_FILES.items():
            (self._folder / name).write_text(text, "utf-8")

    def install(self, *requirements: str) -> None:
        """Replace the package. Its dependencies stay, as they are most of the time that installing takes."""
        self._reset_folder()
        self._run("python", "-m", "pip", "uninstall", "--yes", "typesafe-jev")
        self._run("python", "-m", "pip", "install", "--no-compile", *requirements)
        self._run("python", "-c", USES_DATA_FILES)

    def check_without_extras(self) -> None:
        """Each command must name the extra that it needs."""
        self._run("jev-mock", "serve", "--port", "0", exit_code=2, shows="typesafe-jev[server]")
        for command in COMMANDS:
            if "--print-skill" not in command.arguments:  # That flag needs no extra.
                self._check_asks_for_extra(command)

    def check_gates_extra(self) -> None:
        """The gates must run in full, and an evaluation must still ask for the larger extra."""
        for command in COMMANDS:
            if command.subcommand in GATES:
                self._run_under_the_mock(command)
            elif command.subcommand == "eval":
                self._check_asks_for_extra(command)

    def check_with_extras(self) -> None:
        self._run("python", "-m", "typesafe_jev", "--help", shows="slopcheck")
        for command in COMMANDS:
            self._run_under_the_mock(command)
        python = self._programs / "python"
        self._run(
            "jev-mock", "run", "--sealed", "--", python, "-c", FINDS_GUARDS, shows="both guards are here"
        )

    def _check_asks_for_extra(self, command: Command) -> None:
        extra = "gates" if command.subcommand in GATES else "cli"
        self._run("jev", *shlex.split(command.arguments), exit_code=2, shows=f"typesafe-jev[{extra}]")

    def _run_under_the_mock(self, command: Command) -> None:
        mock_flags = ["--scenario", command.scenario] if command.scenario else []
        jev: list[str | Path] = [self._programs / "jev", *shlex.split(command.arguments)]
        self._run(
            "jev-mock", "run", *mock_flags, "--", *jev, exit_code=command.exit_code, shows=command.shows
        )
        if command.sheet_to_fill_in:
            label_every_row_yes(self._folder / command.sheet_to_fill_in)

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
    newest_wheel = max((ROOT / "dist").glob("*.whl"), key=os.path.getmtime)
    wheel = newest_wheel.as_uri()
    # Older versions of pip need a host in the URL.
    git_url = "git+" + ROOT.as_uri().replace("//", "//localhost", 1)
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
