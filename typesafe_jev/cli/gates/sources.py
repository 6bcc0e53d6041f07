"""The change under review: its diff, and the whole text of the files that it edits."""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeAlias

from ...errors import DiffError
from ...files import as_text, read_bytes
from ...split.diff import Diff
from ...split.protocol import Skipped

MAX_SOURCE_BYTES = 4 * 2**20
# The path under which files are reported when even their names are unknown.
THE_REST = "."

ReadFiles: TypeAlias = Callable[[Sequence[str]], Mapping[str, str]]


@dataclass(frozen=True)
class Source:
    diff: Diff
    read: ReadFiles = lambda paths: {}
    """Gives the new version of the files that it can. The others are read from their hunks."""
    unavailable: Sequence[Skipped] = ()
    """Changed files that are missing from the diff."""


def from_git(root: Path, *, staged: bool, base: str | None, untracked: bool) -> Source:
    diff = Diff.from_git(staged=staged, base=base, untracked=untracked)
    if staged or base is not None:
        return Source(diff, partial(read_from_git, ":0" if staged else "HEAD"))
    return Source(diff, partial(_read_from_disk, root))


def _read_from_disk(root: Path, paths: Sequence[str]) -> dict[str, str]:
    plain = (path for path in paths if (root / path).is_file() and not (root / path).is_symlink())
    contents = ((path, read_bytes(root / path, DiffError, MAX_SOURCE_BYTES)) for path in plain)
    return {path: as_text(data) for path, data in contents if len(data) <= MAX_SOURCE_BYTES}


def read_from_git(revision: str, paths: Sequence[str]) -> dict[str, str]:
    """The files in a commit or, for ":0", in the index. It takes two processes however many there are."""
    paths = [path for path in paths if path.isprintable()]  # Git reads one name from each line.
    described = _cat_file("--batch-check", [f"{revision}:{path}" for path in paths]).splitlines()
    blobs = {}
    for path, description in zip(paths, described, strict=False):
        match description.decode(errors="replace").split():
            case [name, "blob", size] if size.isdigit() and int(size) <= MAX_SOURCE_BYTES:
                blobs[path] = name, int(size)
    output, start, texts = _cat_file("--batch", [name for name, _ in blobs.values()]), 0, {}
    for path, (_, length) in blobs.items() if output else ():
        start = output.index(b"\n", start) + 1
        texts[path] = as_text(output[start : start + length])
        start += length + 1
    return texts


def _cat_file(mode: str, names: Sequence[str]) -> bytes:
    """Nothing outside a repository."""
    listed = b"".join(os.fsencode(name) + b"\n" for name in names)
    done = subprocess.run(["git", "cat-file", mode], input=listed, capture_output=True, check=False)
    return b"" if done.returncode else done.stdout
