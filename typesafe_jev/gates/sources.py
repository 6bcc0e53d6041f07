"""The change under review: its diff, and the whole text of its files before and after."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from ..errors import DiffError
from ..split.diff import Diff
from ..split.diff.git import read_commit, run_git
from ..split.protocol import Skipped
from ..support.failures import InputError
from ..support.files import as_text, read_bytes

MAX_SOURCE_BYTES = 4 * 2**20
# The path under which files are reported when even their names are unknown.
THE_REST = "."

ReadFiles: TypeAlias = Callable[[Sequence[str]], Mapping[str, str]]


@dataclass(frozen=True)
class ChangeSet:
    """A change: its diff, and ways to read its files in full."""

    diff: Diff
    read: ReadFiles = lambda paths: {}
    """Returns each file's new text, by path. A file that it cannot read is judged from its hunks alone."""
    read_base: ReadFiles = lambda paths: {}
    """Returns each file's old text, by path, leaving out the files that it cannot read."""
    unavailable: Sequence[Skipped] = ()
    """Changed files that are missing from the diff."""
    against_merged: Sequence[Diff] = ()
    """During a merge, the same files against each branch that is being merged."""

    @property
    def paths(self) -> set[str]:
        """Every path that the change names, in either version."""
        named = {file.path for file in (*self.diff.skipped, *self.unavailable)}
        for file in self.diff.files:
            named.update([file.path, file.old_path or file.path])
        return named

    @property
    def edits_attributes(self) -> bool:
        return any(PurePosixPath(path).name == ".gitattributes" for path in self.paths)


def from_git(
    root: Path, *, staged: bool = False, base: str | None = None, untracked: bool = False
) -> ChangeSet:
    diff = Diff.from_git(staged=staged, base=base, untracked=untracked)
    if base is not None:
        fork = run_git("merge-base", commit_of(base), "HEAD").decode().strip()
        return ChangeSet(diff, partial(read_from_git, "HEAD"), partial(read_from_git, fork))
    read = partial(read_from_git, ":0") if staged else partial(_read_from_disk, root)
    merged = [_against(commit, root, staged=staged) for commit in _merge_heads()]
    return ChangeSet(diff, read, partial(read_from_git, "HEAD"), against_merged=merged)


def from_commit(commit: str) -> ChangeSet:
    diff = Diff.parse(read_commit(".", commit))
    return ChangeSet(diff, partial(read_from_git, commit), partial(read_from_git, f"{commit}^"))


def change_since(base: str | None, root: Path) -> ChangeSet | None:
    """What the branch has committed since it left `base`, for a gate whose input is not itself a diff."""
    return None if base is None else from_git(root, base=base)


def added_lines(change: ChangeSet | None) -> defaultdict[str, set[int]]:
    """The numbers of the lines that the change adds, by path."""
    added = defaultdict(set)
    for line in change.diff.lines if change else ():
        if line.kind == "added" and line.new_number:
            added[line.path].add(line.new_number)
    return added


def tracked_files(root: Path) -> list[str]:
    """The paths in the index. There are none outside a repository."""
    if not (root / ".git").exists():
        return []
    listed = run_git("-C", str(root), "ls-files", "-z")
    return [path.decode(errors="replace") for path in listed.split(b"\0")[:-1]]


def commit_of(ref: str) -> str:
    if not (commit := run_git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")):
        raise InputError(f"{ref!r} is not a commit in this repository. Check the name, or fetch it.")
    return commit.decode().strip()


def last_commits(count: int) -> list[str]:
    """Newest first. Leaves out merges, and a shallow clone's oldest commit, which seems to add every file."""
    listed = run_git(
        "rev-list", "--no-merges", "--parents", f"--max-count={min(count, 2**31 - 1)}", commit_of("HEAD")
    )
    is_shallow = run_git("rev-parse", "--is-shallow-repository").strip() == b"true"
    with_parents = [line.split() for line in listed.decode().splitlines()]
    return [commit for commit, *parents in with_parents if parents or not is_shallow]


def _merge_heads() -> list[str]:
    file = Path(os.fsdecode(run_git("rev-parse", "--git-path", "MERGE_HEAD")).removesuffix("\n"))
    return file.read_text("ascii", "replace").split() if file.is_file() else []


def _against(commit: str, root: Path, *, staged: bool) -> Diff:
    """The index or the working tree against a commit. Untracked files are in its `skipped`."""
    options = ["--patch", "--find-renames", "--no-color", "--no-ext-diff", "--no-textconv"]
    if staged:
        options.append("--cached")
    patch = run_git("diff-index", *options, commit_of(commit), "--", required=True)
    others = b"" if staged else run_git("-C", str(root), "ls-files", "--others", "--exclude-standard", "-z")
    untracked = (Skipped(path.decode(errors="replace"), "untracked") for path in others.split(b"\0")[:-1])
    return Diff(Diff.parse(patch).files, tuple(untracked))


def _read_from_disk(root: Path, paths: Sequence[str]) -> dict[str, str]:
    plain = (path for path in paths if (root / path).is_file() and not (root / path).is_symlink())
    contents = ((path, read_bytes(root / path, DiffError, MAX_SOURCE_BYTES)) for path in plain)
    return {path: as_text(data) for path, data in contents if len(data) <= MAX_SOURCE_BYTES}


def read_from_git(revision: str, paths: Sequence[str]) -> dict[str, str]:
    return {
        path: as_text(data) for path, data in read_blobs(revision, paths, largest=MAX_SOURCE_BYTES).items()
    }


def read_blobs(revision: str, paths: Sequence[str], *, largest: int) -> dict[str, bytes]:
    """The files in a commit or, for ":0", in the index. It takes two processes however many there are."""
    paths = [path for path in paths if path.isprintable()]  # Git reads one name from each line.
    described = _cat_file("--batch-check", [f"{revision}:{path}" for path in paths]).splitlines()
    blobs = {}
    for path, description in zip(paths, described, strict=False):
        match description.decode(errors="replace").split():
            case [name, "blob", size] if size.isdigit() and int(size) <= largest:
                blobs[path] = name, int(size)
    output = _cat_file("--batch", [name for name, _ in blobs.values()])
    if not output:
        return {}
    # For each blob, git prints a header line, the content and a line feed.
    contents = {}
    start = 0
    for path, (_, length) in blobs.items():
        start = output.index(b"\n", start) + 1
        contents[path] = output[start : start + length]
        start += length + 1
    return contents


def _cat_file(mode: str, names: Sequence[str]) -> bytes:
    listed = b"".join(os.fsencode(name) + b"\n" for name in names)
    return run_git("cat-file", mode, given=listed) if names else b""
