"""The project's tasks, on any system: `python scripts/dev.py TASK`. Each installs what it needs in .venv."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

# Each task's extras and commands. The demo has its own extra, so that it does not wait for the test tools.
TASKS = {
    "demo": (
        ["server"],
        ["jev-mock run --scenario examples/demo/scenario.toml -- python -m examples.split_diff"],
    ),
    "test": (["dev"], ["pytest -n 3"]),
    "lint": (
        ["dev"],
        ["ruff check .", "ruff format --check .", "mypy", "lint-imports", "python -m scripts.check_manual"],
    ),
    "docs": (["dev"], ["zensical build --strict --clean"]),
    "cookbook": (["dev"], ["python -m scripts.cookbook"]),
    "package": (["dev"], ["python -m scripts.check_package"]),
    "typescript": (["server"], ["python -m scripts.check_typescript"]),
    "pictures": (["dev"], ["python -m scripts.pictures"]),
    "bench": (["dev", "bench"], ["python -m benchmarks"]),
    "mutants": (["dev", "mutants"], ["python -m scripts.mutants"]),
}
_ABOUT_THE_DEMO = """\
This judges the whole repository as one diff, which is far too large for one request.
Two changes are planted in it: a password in a settings file, and a migration that drops a table.
The readings are MOCK: examples/demo/scenario.toml scripts them, and no model is asked.
"""


def run(command: str, given: bytes | None = None) -> None:
    # By full path, because Windows finds the Python that is running before it looks at PATH.
    words = [str(PROGRAMS / word) if word == "python" else word for word in command.split()]
    subprocess.run([PROGRAMS / words[0], *words[1:]], cwd=ROOT, input=given, check=True)


def install(extra: str) -> None:
    if not PROGRAMS.exists():
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    stamp = ENVIRONMENT / f".{extra}"
    if not stamp.exists() or stamp.stat().st_mtime < (ROOT / "pyproject.toml").stat().st_mtime:
        print(f"Installing the {extra} extra into .venv", file=sys.stderr, flush=True)
        run(f"python -m pip install --quiet --editable .[{extra}]")
        stamp.touch()


def demo_diff() -> bytes:
    """Everything added since git's empty tree, and two planted changes."""
    print(_ABOUT_THE_DEMO, flush=True)
    empty = subprocess.check_output(["git", "hash-object", "-t", "tree", "--stdin"], cwd=ROOT, input=b"")
    tree = subprocess.check_output(["git", "diff-tree", "-p", empty.decode().strip(), "HEAD"], cwd=ROOT)
    return tree + (ROOT / "examples" / "demo" / "planted.diff").read_bytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    task = parser.parse_args().task
    extras, commands = TASKS[task]
    try:
        for extra in extras:
            install(extra)
        for command in commands:
            run(command, demo_diff() if task == "demo" else None)
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"{task} failed: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
