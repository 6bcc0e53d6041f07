"""The skill that tells a coding agent how to review with `jev triage`."""

from importlib.resources import files
from pathlib import Path

from ...support.failures import InputError
from ...support.files import write_whole
from ..shared.stops import ExitCode

_NAME = "jev-triage"


def _text() -> str:
    return files(__package__).joinpath("SKILL.md").read_text(encoding="utf-8")


def print_skill() -> ExitCode:
    print(_text(), end="")
    return ExitCode.PASSED


def install_skill(folder: Path) -> ExitCode:
    """Write the skill under `folder`. A copy that differs may hold the user's edits, so it is left alone."""
    target = folder / _NAME / "SKILL.md"
    if target.exists() and target.read_text(encoding="utf-8-sig", errors="replace") != _text():
        raise InputError(f"{target} differs from this release's skill. Delete it to replace it.")
    target.parent.mkdir(parents=True, exist_ok=True)
    write_whole(target, _text(), InputError)
    print(f"Installed {target}")
    return ExitCode.PASSED
