"""`--all`: whole tracked files in place of a change."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ...support.failures import InputError
from ..secrets import is_secret_file
from ..sources import ChangeSet, from_files, tracked_files
from .packages import Packages


def whole_files(packages: Packages, names: Sequence[str]) -> ChangeSet:
    """The tracked files among these files and folders, or else in the current folder."""
    root = packages.root.settings.root
    tracked = tracked_files(root)
    if not tracked:
        raise InputError("--all reads the files that git tracks, and there are none here.")
    places = [path_from_root(root, name) for name in names or ["."]]
    chosen: set[str] = set()
    for name, place in zip(names or ["."], places, strict=True):
        inside = [path for path in tracked if _is_at(path, place)]
        if not inside:
            raise InputError(f"--all: git tracks no file at {name}. Check the name, or add the file to git.")
        chosen.update(inside)

    def is_wanted(path: str) -> bool:
        """Whether to read a file. One that its name alone rules out is not read."""
        scopes = packages.scopes_at(path)
        return not is_secret_file(path) and any(
            scope.rulebook.for_file(path) and not scope.exclusion(path) and not scope.skipped_by_name(path)
            for scope in scopes
        )

    def is_gone(path: str) -> bool:
        # A sparse checkout lacks files that git still tracks.
        was_looked_for = any(_is_at(path, place) for place in places)
        return was_looked_for and path not in chosen and not os.path.lexists(root / path)

    return replace(from_files(root, sorted(chosen), is_wanted=is_wanted), is_gone=is_gone)


def path_from_root(root: Path, name: str) -> str:
    """A name from the command line as findings would give it. The root itself is "."."""
    given = Path(os.path.abspath(name))
    # The folder may be reached through a link, as /tmp is on macOS. A file that is a link keeps its name.
    for path in (given.parent.resolve() / given.name, given.resolve()):
        if path.is_relative_to(root.resolve()):
            return path.relative_to(root.resolve()).as_posix()
    raise InputError(f"{name} is outside {root}.")


def _is_at(path: str, place: str) -> bool:
    return place in (".", path) or path.startswith(f"{place}/")
