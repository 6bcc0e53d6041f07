"""The change under review: its diff, and the whole text of its files before and after."""

import difflib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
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
# Few enough for one command line on any system.
_PATHS_FOR_A_COMMAND = 150
# Git takes a file for binary if there is a NUL among this many of its first bytes.
_BYTES_THAT_GIT_TESTS = 8000
_PLAIN_PATCH = ("--patch", "--no-color", "--no-ext-diff", "--no-textconv")
# Git's header for a file gives the start of its hash before and after the change.
_NEW_HASH = re.compile(r"^index [0-9a-f]+\.\.([0-9a-f]{7,})", re.MULTILINE)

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
    is_existing_code: bool = False
    """True if the added lines are code that is already there, so that no waiver or setting in it is new."""
    is_gone: Callable[[str], bool] = lambda path: False
    """True for a path that would be in the diff if there were such a file."""

    def within(self, keep: Callable[[str], bool]) -> "ChangeSet":
        """The part of the change that is about some of its paths."""
        files = (file for file in self.diff.files if keep(file.path))
        left_out = (file for file in self.diff._left_out if keep(file.path))
        unavailable = [file for file in self.unavailable if keep(file.path)]
        return replace(self, diff=Diff(tuple(files), tuple(left_out)), unavailable=unavailable)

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


def from_patch(root: Path, diff: Diff, *, is_code: Callable[[str], object]) -> ChangeSet:
    """A patch, with the whole of each code file that the checkout has in exactly the patch's new version.

    Settings and baselines are left unread, since they can only be compared with their old versions.
    """
    tracked = set(tracked_files(root))
    new_hashes = {}
    for file in diff.files:
        written = _NEW_HASH.search(file._header)
        is_plain_file = file.path in tracked and file.path.isprintable() and (root / file.path).is_file()
        if written and is_plain_file and is_code(file.path):
            new_hashes[file.path] = written[1]
    if not new_hashes:
        return ChangeSet(diff)

    listed = b"".join(os.fsencode(path) + b"\n" for path in new_hashes)
    output = run_git("-C", str(root), "hash-object", "--stdin-paths", given=listed)
    on_disk = dict(zip(new_hashes, output.decode().split(), strict=False))
    same = {path for path, full_hash in on_disk.items() if full_hash.startswith(new_hashes[path])}
    return ChangeSet(diff, lambda paths: _read_from_disk(root, [path for path in paths if path in same]))


def from_files(root: Path, paths: Sequence[str], *, is_wanted: Callable[[str], bool]) -> ChangeSet:
    """Tracked files as the working tree has them, as if one change added them all.

    Args:
        paths: The files, from the root.
        is_wanted: A file that is not wanted is only named, which saves reading it.
    """
    unavailable = []
    pathspecs = []
    for path in paths:
        if not is_wanted(path):
            unavailable.append(Skipped(path, "It was not read."))
        elif "\ufffd" in path and not os.path.lexists(root / path):
            unavailable.append(Skipped(path, "Its name is not UTF-8 text. Rename it, or exclude it."))
        elif _is_large_text(root / path):
            reason = f"It is over {MAX_SOURCE_BYTES >> 20} MiB. If it is data or is generated, exclude it."
            unavailable.append(Skipped(path, reason))
        else:
            pathspecs.append(f":(top,literal){path}")

    empty_tree = run_git("hash-object", "-t", "tree", "--stdin", required=True).decode().strip()
    patches = []
    for start in range(0, len(pathspecs), _PATHS_FOR_A_COMMAND):
        some = pathspecs[start : start + _PATHS_FOR_A_COMMAND]
        patches.append(run_git("diff-index", *_PLAIN_PATCH, empty_tree, "--", *some, required=True))
    read = partial(_read_from_disk, root)
    diff = Diff.parse(b"".join(patches))
    return ChangeSet(diff, read, read, unavailable=unavailable, is_existing_code=True)


def _is_large_text(file: Path) -> bool:
    if file.is_symlink() or not file.is_file() or file.stat().st_size <= MAX_SOURCE_BYTES:
        return False
    return b"\0" not in read_bytes(file, DiffError, _BYTES_THAT_GIT_TESTS)


def from_line(root: Path, path: str, number: int) -> ChangeSet:
    """A change that adds one line of a file in the working tree, and leaves the rest as it is."""
    read = partial(_read_from_disk, root)
    text = read([path]).get(path)
    if text is None:
        raise InputError(f"{path} is not a plain file of at most {MAX_SOURCE_BYTES >> 20} MiB.")
    if "\0" in text:
        raise InputError(f"{path} is binary, or is not UTF-8, so no rule can read its lines.")
    # The patch gets the file's own bytes, as from git, so that screening sees any that are not UTF-8.
    lines = _lines(read_bytes(root / path, DiffError).decode(errors="surrogateescape"))
    if not 1 <= number <= len(lines):
        raise InputError(f"{path} has no line {number}. It has {len(lines):,}.")
    # Three unchanged lines on each side, as git would give.
    above = lines[max(0, number - 4) : number - 1]
    below = lines[number : number + 3]
    first = number - len(above)
    unchanged = len(above) + len(below)
    rows = [
        f"--- {_named('a', path)}",
        f"+++ {_named('b', path)}",
        f"@@ -{first if unchanged else 0},{unchanged} +{first},{unchanged + 1} @@",
        *(f" {line}" for line in above),
        f"+{lines[number - 1]}",
        *(f" {line}" for line in below),
    ]
    patch = "".join(f"{row}\n" for row in rows).encode(errors="surrogateescape")
    return ChangeSet(Diff.parse(patch), read, read, is_existing_code=True)


def from_texts(path: str, before: str | None, after: str) -> ChangeSet:
    """A change to one file that need not exist. With no `before`, the file is new."""
    old_name = "/dev/null" if before is None else _named("a", path)
    rows = difflib.unified_diff(_lines(before or ""), _lines(after), old_name, _named("b", path), lineterm="")
    diff = Diff.parse("".join(f"{row}\n" for row in rows))
    old_texts = {} if before is None else {path: before}
    return ChangeSet(diff, partial(_among, {path: after}), partial(_among, old_texts))


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line, as in git."""
    return text.removesuffix("\n").split("\n") if text else []


def _named(side: str, path: str) -> str:
    """A path for a patch's header, in quotes if it needs them."""
    name = f"{side}/{path}"
    quoted = json.dumps(name, ensure_ascii=False)
    return name if quoted == f'"{name}"' and " " not in name else quoted


def _among(texts: Mapping[str, str], paths: Sequence[str]) -> dict[str, str]:
    return {path: texts[path] for path in paths if path in texts}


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
    return listed_by_git("-C", str(root), "ls-files", "-z")


def listed_by_git(*arguments: str) -> list[str]:
    """The paths that a command prints with -z, each once. During a merge, git repeats a path in conflict."""
    paths = run_git(*arguments).split(b"\0")[:-1]
    return list(dict.fromkeys(path.decode(errors="replace") for path in paths))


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
    options = [*_PLAIN_PATCH, "--find-renames"]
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
