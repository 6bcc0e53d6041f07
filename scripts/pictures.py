"""Make the manual's pictures, in docs/pictures, by running `jev` against the mock.

The report's picture needs `chromium` on PATH. Each picture says that its readings are the mock's.
"""

import csv
import io
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

from mockserver import MockJev

ROOT = Path(__file__).resolve().parent.parent
PICTURES = ROOT / "docs" / "pictures"
SLOPCHECK = ROOT / "examples" / "slopcheck"
COLUMNS = 104

QUESTIONS = """\
version = 1

[questions.urgent]
type = "noul"
instructions = "Does this need a reply today?"
"""


def simulate_tickets(folder: Path) -> MockJev:
    """Write labelled tickets, and return a mock whose readings of them are good but not perfect."""
    chance = random.Random(1)
    readings = {}
    with (folder / "tickets.csv").open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "text", "is_urgent"])
        for number in range(1, 401):
            text = f"Ticket {number}"
            reading = round(chance.betavariate(0.22, 0.28), 2)  # Most readings are near 0 or 1.
            readings[text] = reading
            table.writerow([f"T-{number}", text, "yes" if chance.random() < reading else "no"])
    (folder / "questions.toml").write_text(QUESTIONS, "utf-8")
    mock = MockJev()
    mock.when().answer(lambda asked: readings[asked.state["text"]])
    return mock


def terminal_picture(command: str, mock: MockJev, folder: Path, *, title: str, exit_code: int = 0) -> str:
    """Run a `jev` command in `folder`, and return an SVG picture of the command and its output."""
    terminal = {"FORCE_COLOR": "1", "NO_COLOR": "", "TERM": "xterm", "COLUMNS": str(COLUMNS)}
    python = {"PYTHONPATH": str(ROOT), "PYTHONUTF8": "1"}
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TYPESAFE_")}
    _, *arguments = shlex.split(command.replace("\\\n", ""))
    with mock.serve() as url:
        finished = subprocess.run(
            [sys.executable, "-m", "typesafe_jev", *arguments],
            cwd=folder,
            env=inherited | terminal | python | mock.environment(url),
            capture_output=True,
            encoding="utf-8",
        )
    if finished.returncode != exit_code:
        sys.exit(f"{command} gave exit code {finished.returncode}:\n{finished.stderr}")
    console = Console(file=io.StringIO(), record=True, width=COLUMNS)
    console.print(Text(f"$ {command}", "bold"), Text.from_ansi(finished.stdout.rstrip()), sep="\n")
    picture = console.export_svg(title=title, theme=MONOKAI, unique_id="t")
    # With its @font-face rules, the picture would fetch a font from the web.
    return re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.S)


def terminal_pictures(folder: Path) -> dict[str, str]:
    """Return each picture by its file name. The evaluation also leaves its `report.html` in `folder`."""
    shutil.copy(SLOPCHECK / "sample.diff", folder / "change.patch")
    return {
        "eval.svg": terminal_picture(
            "jev eval tickets.csv -q questions.toml --key id --label urgent=is_urgent \\\n"
            "    --precision 0.9 -o before.jsonl --report report.html",
            simulate_tickets(folder),
            folder,
            title="Simulated readings, from the mock",
        ),
        "diff.svg": terminal_picture(
            'jev diff change.patch --noul "Does this log a secret?" --per file',
            MockJev(),
            folder,
            title="Mock readings, which carry no meaning",
        ),
        "slopcheck.svg": terminal_picture(
            "jev slopcheck change.patch --brief --exclude deploy.sh --exclude web",
            MockJev(scenario=SLOPCHECK / "scenario.toml"),
            folder,
            title="Scripted readings, from the mock",
            exit_code=1,
        ),
    }


def save_report_picture(report: Path, target: Path, chromium: str) -> None:
    """Save a picture of the report, from its top to the end of its charts."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1030, "height": 800})
        page.goto(report.as_uri())
        page.locator("h1").evaluate("heading => heading.append(' (simulated readings, from the mock)')")
        bottom = page.locator("figure").last.evaluate("chart => chart.getBoundingClientRect().bottom")
        shot = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": 1030, "height": bottom + 16})
    # A palette makes the file a third of the size.
    Image.open(io.BytesIO(shot)).convert("RGB").quantize(128).save(target, optimize=True)


def main() -> None:
    chromium = shutil.which("chromium")
    if chromium is None:
        sys.exit("The picture of the report needs chromium on PATH.")
    with tempfile.TemporaryDirectory() as scratch:
        for name, picture in terminal_pictures(Path(scratch)).items():
            (PICTURES / name).write_text(picture, "utf-8", newline="\n")
        save_report_picture(Path(scratch, "report.html"), PICTURES / "report.png", chromium)
    for path in sorted(PICTURES.iterdir()):
        print(f"{path.relative_to(ROOT).as_posix()}: {path.stat().st_size / 1000:.0f} kB")


if __name__ == "__main__":
    main()
