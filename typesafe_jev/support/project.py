"""Finding a project's settings: `[tool.jev]` in pyproject.toml, or the same keys in jev.toml.

The nearest folder that has either is used, looking from the current one up to the repository's root.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .failures import InputError
from .files import read_text
from .loading import parse_text


def folders_up_to_the_root() -> tuple[list[Path], Path | None]:
    """The current folder and those above it, and the repository's root if there is one."""
    folders = [Path.cwd(), *Path.cwd().parents]
    for index, folder in enumerate(folders):
        if (folder / ".git").exists():
            return folders[: index + 1], folder
    return folders, None


def _on_disk(file: Path) -> str | None:
    return read_text(file, InputError) if file.is_file() else None


def find_settings(
    read: Callable[[Path], str | None] = _on_disk, folders: Sequence[Path] = ()
) -> tuple[Path | None, Any]:
    """The file that holds the settings, and the settings, not yet validated. `(None, {})` if there are none.

    Args:
        read: Gives a file's text, or None if there is no such file.
        folders: Where to look, in place of the current folder and those above it.
    """
    for folder in folders or folders_up_to_the_root()[0]:
        jev_toml = folder / "jev.toml"
        pyproject = folder / "pyproject.toml"
        jev_toml_text = read(jev_toml)
        tools = parse_text(read(pyproject) or "", pyproject).get("tool")
        if isinstance(tools, dict) and "jev" in tools:
            if jev_toml_text is not None:
                raise InputError(
                    f"Both {jev_toml} and [tool.jev] in {pyproject} hold settings. Keep one of them."
                )
            return pyproject, tools["jev"]
        if jev_toml_text is not None:
            return jev_toml, parse_text(jev_toml_text, jev_toml)
    return None, {}
