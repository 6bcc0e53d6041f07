"""Check the Python examples of the README and the manual with pyright, as a reader's editor would."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def program_of(page: str) -> str:
    """Return a page's examples as one program. Other lines become blank, to keep the page's line numbers."""
    lines = []
    is_in_example = False
    for line in page.splitlines():
        if line.startswith("```"):
            is_in_example = line == "```python"
            lines.append("")
        else:
            lines.append(line if is_in_example else "")
    return "\n".join(lines)


def problems_in(pages: list[Path], folder: Path) -> list[str]:
    """Return pyright's complaints, each with its page and line. The programs are written in `folder`."""
    page_by_program = {}
    for number, page in enumerate(pages):
        name = f"page_{number}.py"  # A page's own name, such as `fastapi`, could hide a package.
        (folder / name).write_text(program_of(page.read_text("utf-8")), "utf-8")
        page_by_program[name] = page.relative_to(ROOT)
    (folder / "pyrightconfig.json").write_text(json.dumps({"extraPaths": [str(ROOT)]}), "utf-8")

    # With --outputjson, pyright's launcher also skips its search for a newer version on the network.
    command = [sys.executable, "-m", "pyright", "--outputjson", "--pythonpath", sys.executable]
    finished = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, encoding="utf-8")
    if finished.returncode not in (0, 1) or not finished.stdout:
        return [f"pyright could not run, and exited with {finished.returncode}."]
    report = json.loads(finished.stdout)
    if report["summary"]["filesAnalyzed"] < len(pages):
        return ["pyright did not read every page."]

    problems = []
    for diagnostic in report["generalDiagnostics"]:
        page = page_by_program[Path(diagnostic["file"]).name]
        line = diagnostic["range"]["start"]["line"] + 1
        problems.append(f"{page}:{line}: {diagnostic['message']}")
    return problems


def main() -> None:
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    with tempfile.TemporaryDirectory() as folder:
        problems = problems_in(pages, Path(folder))
    if problems:
        sys.exit("\n".join(problems))
    print(f"pyright accepts the examples of {len(pages)} pages.")


if __name__ == "__main__":
    main()
