"""Run every tool and recipe under `jev-mock run`, and fail if any of them does not end as expected."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
# These folders hold no program. Each is a sample for a subcommand of `jev`.
_SUBCOMMAND_FOR_SAMPLE = {"slopcheck": "slopcheck", "review_triage": "triage", "spec_review": "review"}


def program_for(example: str) -> list[str]:
    """Return the words that follow `python -m` to run an example."""
    if example in _SUBCOMMAND_FOR_SAMPLE:
        return ["typesafe_jev", _SUBCOMMAND_FOR_SAMPLE[example]]
    return [f"examples.{example}"]


class Run(NamedTuple):
    """One run of an example, and how it should end."""

    module: str
    """The example's module, under `examples`."""
    arguments: str
    """In these, `{here}` stands for the example's folder, and `{scratch}` for a temporary folder."""
    code: int
    """The exit code."""
    shows: str
    """Some text that the output must contain."""

    @property
    def scenario(self) -> str:
        folder, _, recipe = self.module.partition(".")
        if folder == "recipes":
            return f"examples/recipes/scenarios/{recipe}.toml"
        return f"examples/{folder}/scenario.toml"


_SLOP = "{here}/sample.diff --goal 'Add tax to the cart total'"
RUNS = [
    Run("slopcheck", _SLOP, 3, "\nNEEDS A HUMAN"),
    Run("slopcheck", f"{_SLOP} --brief --exclude '*.sh'", 1, "\nNEEDS REWORK"),
    Run("slopcheck", f"{_SLOP} --brief --exclude '*.sh' --exclude billing", 0, "\nPOLISH THEN MERGE"),
    Run("slopcheck", f"{_SLOP} --brief --exclude '*.sh' --exclude billing --exclude web", 0, "\nMERGE READY"),
    Run(
        "review_triage",
        "{here}/findings.json --sonar {here}/sonar.json --show-dropped",
        3,
        "1 COMMENT, 1 NOTE, 1 ESCALATE, 1 DUPLICATE, 1 DROP",
    ),
    Run("reliability", "{here}/sample.toml --html {scratch}/report.html", 1, "UNSTEADY"),
    Run(
        "copy_loop",
        "{here}/sample/brief.toml --drafts {here}/sample/drafts --log {scratch}/log",
        0,
        "Round 3 PASSES",
    ),
    Run("copy_loop.analyse", "{scratch}/log", 0, "Passed: 1"),
    Run("spec_review", "{here}/sample/review.toml", 1, "Flags: 4"),
    Run("spec_review", "{here}/retries.toml", 0, "Flags: 0"),
    Run("recipes.answerability_gate", "", 0, "'yes': Cannot tell"),
    Run("recipes.parallel_questions", "", 0, "no      parking"),
    Run("recipes.fan_out", "", 0, "Turn the heating in the kitchen up"),
    Run("recipes.line_search", "", 0, "cat? 7. The tenant may keep one cat"),
    Run("recipes.value_extraction", "", 0, "Due: 76.40"),
    Run("recipes.many_options", "", 0, "Home > Help > Returns"),
    Run("recipes.guardrail", "", 0, "rogue tool call: block\nroutine tool call: ask a person"),
    Run("recipes.browser_agent", "", 0, "CLICK 'button: Subscribe'\nDONE"),
    Run("recipes.realtime_loop", "", 0, "20 ticks"),
    Run("recipes.feature_discovery", "", 0, "keep 0.00 Does the review complain about waiting?\ndrop"),
    Run("recipes.threshold_and_upgrade", "", 0, "Nothing speaks against jev-1.14.0"),
]


def passes(command: list[str], code: int, shows: str) -> bool:
    """Run `python -m` with this command, print its output, and return whether it ended as expected."""
    finished = subprocess.run([sys.executable, "-m", *command], cwd=ROOT, capture_output=True, text=True)
    print(finished.stdout, end="")
    if finished.returncode == code and shows in finished.stdout:
        return True
    print(finished.stderr, end="")
    print(f"FAILED: expected exit code {code} and {shows!r}; the code was {finished.returncode}.")
    return False


def main() -> int:
    print("Every reading below is mock: scripted by a scenario, and without meaning.")
    results = []
    skipped = 0
    with tempfile.TemporaryDirectory() as scratch:
        for run in RUNS:
            here = f"examples/{run.module}"
            arguments = [word.format(here=here, scratch=scratch) for word in shlex.split(run.arguments)]
            example = [*program_for(run.module), *arguments]
            print(f"\n$ python -m {shlex.join(example)}", flush=True)
            if run.module == "recipes.browser_agent" and not shutil.which("chromium"):
                print("Skipped: chromium is not on PATH.")
                skipped += 1
                continue
            command = ["mockserver", "run", "--scenario", run.scenario, "--", sys.executable, "-m", *example]
            results.append(passes(command, run.code, run.shows))
    print("\n$ pytest examples/recipes/test_your_tool.py")
    results.append(passes(["pytest", "-q", "examples/recipes/test_your_tool.py"], 0, "4 passed"))
    print(f"\ncookbook: {results.count(True)} passed, {results.count(False)} failed, {skipped} skipped")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
