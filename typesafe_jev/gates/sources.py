"""The change under review: its diff, and the whole text of its files before and after.

A diff shows only a few lines around each edit, but a gate often needs the whole function or file. So a
`ChangeSet` holds the diff together with two functions, which read files as they are after and before the
change. There is one way to make a `ChangeSet` for each kind of input:

| Function | Input |
|---|---|
| `from_git` | The working tree, the staged changes, or a branch |
| `from_commit` | One past commit |
| `from_patch` | A patch file, whose whole files are available only if the checkout has them |
| `from_files` | Existing files, as if a change had added them |
| `from_line` | One existing line, as if a change had added it |
| `from_texts` | A rule's example, which is in no file |

The rest of the module lists and reads files through git.
"""

import difflib
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import TypeAlias

from ..errors import DiffError
from ..split.diff import Diff, left_out_of
from ..split.diff.git import read_commit, run_git
from ..split.hunks import header_of
from ..split.protocol import Skipped
from ..support.failures import InputError
from ..support.files import as_text, read_bytes
from .secrets import without_keys_in_headings

MAX_SOURCE_BYTES = 4 * 2**20
# GitHub lists only so many files of a pull request. A report uses this path for all the files after those.
THE_REST = "."
# This many paths fit on one command line on any system.
_PATHS_FOR_A_COMMAND = 150
# Git takes a file for binary if there is a NUL among this many of its first bytes.
_BYTES_THAT_GIT_TESTS = 8000
# These options stop a user's own git settings from changing what a patch looks like.
PLAIN_PATCH = ("--patch", "--no-color", "--no-ext-diff", "--no-textconv")
# Git takes this in place of a commit's name, for the staged version of a file.
_INDEX = ":0"
# Git's header for a file gives the start of its hash before and after the change.
_NEW_HASH = re.compile(r"^index [0-9a-f]+\.\.([0-9a-f]{7,})", re.MULTILINE)

ReadFiles: TypeAlias = Callable[[Sequence[str]], Mapping[str, str]]
"""A function that takes paths, and returns the text of each file that it can read, by path."""


@dataclass(frozen=True)
class ChangeSet:
    """A change: its diff, and ways to read its files in full."""

    diff: Diff
    read: ReadFiles = lambda paths: {}
    """Reads files as they are after the change. A file that it cannot read is judged from its hunks alone."""
    read_base: ReadFiles = lambda paths: {}
    """Reads files as they were before the change."""
    unavailable: Sequence[Skipped] = ()
    """Changed files that are missing from the diff."""
    against_merged: Sequence[Diff] = ()
    """During a merge, a diff of the same files against each branch that is being merged in."""
    is_existing_code: bool = False
    """True if the diff only presents existing code as added. No waiver or setting in it is then new."""
    is_gone: Callable[[str], bool] = lambda path: False
    """For a run over whole folders, tells whether a path is in those folders but has no file any more.

    A baseline entry for such a path is stale.
    """

    def __post_init__(self) -> None:
        # Git may have copied a line of a private key into a hunk's `@@` line. Every change that a gate reads
        # passes through here, so this is where such a line is removed.
        object.__setattr__(self, "diff", without_keys_in_headings(self.diff))

    def within(self, keep: Callable[[str], bool]) -> "ChangeSet":
        """The part of the change that is about the paths for which `keep` returns True."""
        files = (file for file in self.diff.files if keep(file.path))
        left_out = (file for file in left_out_of(self.diff) if keep(file.path))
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
    """The working tree's changes, the staged changes, or what the branch has committed since `base`."""
    diff = Diff.from_git(staged=staged, base=base, untracked=untracked)
    if base is not None:
        merge_base = run_git("merge-base", commit_of(base), "HEAD").decode().strip()
        return ChangeSet(diff, partial(read_from_git, "HEAD"), partial(read_from_git, merge_base))
    read = partial(read_from_git, _INDEX) if staged else partial(_read_from_disk, root)
    merged = [_diff_against(commit, root, staged=staged) for commit in _merge_heads()]
    return ChangeSet(diff, read, partial(read_from_git, "HEAD"), against_merged=merged)


def from_commit(commit: str) -> ChangeSet:
    diff = Diff.parse(read_commit(".", commit))
    return ChangeSet(diff, partial(read_from_git, commit), partial(read_from_git, f"{commit}^"))


def from_patch(root: Path, diff: Diff, *, is_code: Callable[[str], object]) -> ChangeSet:
    """The change in a patch, which holds only hunks and not whole files.

    A patch from git gives the hash of each file's new version. If the checkout has a file with that hash, the
    whole of that file can be read. The old versions are never available.

    Only source files are read, and `is_code` tells which those are. Other files, such as the settings and
    the baseline, are of use only if both their versions can be compared.
    """
    tracked = set(tracked_files(root))
    hashes_in_patch = {}
    for file in diff.files:
        hash_line = _NEW_HASH.search(header_of(file))
        is_plain_file = file.path in tracked and file.path.isprintable() and (root / file.path).is_file()
        if hash_line and is_plain_file and is_code(file.path):
            hashes_in_patch[file.path] = hash_line[1]
    if not hashes_in_patch:
        return ChangeSet(diff)

    output = run_git("-C", str(root), "hash-object", "--stdin-paths", given=_one_per_line(hashes_in_patch))
    matching = set()
    for path, hash_on_disk in zip(hashes_in_patch, output.decode().split(), strict=False):
        if hash_on_disk.startswith(hashes_in_patch[path]):
            matching.add(path)

    def read(paths: Sequence[str]) -> dict[str, str]:
        return _read_from_disk(root, [path for path in paths if path in matching])

    return ChangeSet(diff, read)


def from_files(root: Path, paths: Sequence[str], *, is_wanted: Callable[[str], bool]) -> ChangeSet:
    """Tracked files as the working tree has them, as if one change added them all.

    Args:
        root: The repository's root.
        paths: The files, relative to the root.
        is_wanted: Returns False for a file that need not be read. Such a file is listed as unavailable.
    """
    unavailable = []
    pathspecs = []
    for path in paths:
        if not is_wanted(path):
            unavailable.append(Skipped(path, "It was not read."))
        elif "\ufffd" in path and not os.path.lexists(root / path):
            # Decoding the name replaced its bad bytes with U+FFFD, so the file cannot be opened by that name.
            unavailable.append(Skipped(path, "Its name is not UTF-8 text. Rename it, or exclude it."))
        elif _is_large_text(root / path):
            reason = f"It is over {MAX_SOURCE_BYTES >> 20} MiB. If it is data or is generated, exclude it."
            unavailable.append(Skipped(path, reason))
        else:
            pathspecs.append(f":(top,literal){path}")

    # In a diff against the empty tree, every line of a file is an added line.
    empty_tree = run_git("hash-object", "-t", "tree", "--stdin", required=True).decode().strip()
    patches = []
    for start in range(0, len(pathspecs), _PATHS_FOR_A_COMMAND):
        batch = pathspecs[start : start + _PATHS_FOR_A_COMMAND]
        patches.append(run_git("diff-index", *PLAIN_PATCH, empty_tree, "--", *batch, required=True))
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
    # The patch is made from the file's own bytes, as git's would be. Bytes that are not UTF-8 are then
    # noticed later in the usual way.
    lines = _lines(read_bytes(root / path, DiffError).decode(errors="surrogateescape"))
    if not 1 <= number <= len(lines):
        raise InputError(f"{path} has no line {number}. It has {len(lines):,}.")
    # Like git, show three unchanged lines on each side.
    above = lines[max(0, number - 4) : number - 1]
    below = lines[number : number + 3]
    first = number - len(above)
    unchanged = len(above) + len(below)
    old_first = first if unchanged else 0  # In a hunk's header, an empty file starts at line 0.
    rows = [
        f"--- {_name_in_header('a', path)}",
        f"+++ {_name_in_header('b', path)}",
        f"@@ -{old_first},{unchanged} +{first},{unchanged + 1} @@",
        *(f" {line}" for line in above),
        f"+{lines[number - 1]}",
        *(f" {line}" for line in below),
    ]
    patch = "".join(f"{row}\n" for row in rows).encode(errors="surrogateescape")
    return ChangeSet(Diff.parse(patch), read, read, is_existing_code=True)


def from_texts(path: str, before: str | None, after: str) -> ChangeSet:
    """A change to one file that need not exist. With no `before`, the file is new."""
    old_name = "/dev/null" if before is None else _name_in_header("a", path)
    rows = difflib.unified_diff(
        _lines(before or ""), _lines(after), old_name, _name_in_header("b", path), lineterm=""
    )
    diff = Diff.parse("".join(f"{row}\n" for row in rows))
    old_texts = {} if before is None else {path: before}
    return ChangeSet(diff, partial(_select, {path: after}), partial(_select, old_texts))


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line, as in git."""
    return text.removesuffix("\n").split("\n") if text else []


def _name_in_header(side: str, path: str) -> str:
    """A path for a patch's header, in quotes if it needs them."""
    name = f"{side}/{path}"
    quoted = json.dumps(name, ensure_ascii=False)
    return name if quoted == f'"{name}"' and " " not in name else quoted


def _select(texts: Mapping[str, str], paths: Sequence[str]) -> dict[str, str]:
    return {path: texts[path] for path in paths if path in texts}


def change_since(base: str | None, root: Path) -> ChangeSet | None:
    """What the branch has committed since it left `base`, for a gate whose input is not itself a diff."""
    return None if base is None else from_git(root, base=base)


def added_lines(change: ChangeSet | None) -> defaultdict[str, set[int]]:
    """The numbers of the lines that the change adds, by path."""
    added: defaultdict[str, set[int]] = defaultdict(set)
    if change is None:
        return added
    for line in change.diff.lines:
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
    """The hash of the commit that a branch, a tag or any other name stands for."""
    commit = run_git("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}")
    if not commit:
        raise InputError(f"{ref!r} is not a commit in this repository. Check the name, or fetch it.")
    return commit.decode().strip()


def last_commits(count: int) -> list[str]:
    """The last commits, newest first, without merges.

    The oldest commit of a shallow clone is left out too. It has no parent there, so it seems to add every
    file.
    """
    count = min(count, 2**31 - 1)  # Git refuses a larger number.
    listed = run_git("rev-list", "--no-merges", "--parents", f"--max-count={count}", commit_of("HEAD"))
    is_shallow = run_git("rev-parse", "--is-shallow-repository").strip() == b"true"
    commits = []
    for line in listed.decode().splitlines():
        commit, *parents = line.split()
        if parents or not is_shallow:
            commits.append(commit)
    return commits


def _merge_heads() -> list[str]:
    """The commits that are being merged in. There are none unless a merge is under way."""
    file = Path(os.fsdecode(run_git("rev-parse", "--git-path", "MERGE_HEAD")).removesuffix("\n"))
    return file.read_text("ascii", "replace").split() if file.is_file() else []


def _diff_against(commit: str, root: Path, *, staged: bool) -> Diff:
    """The index or the working tree against a commit. Untracked files are in its `skipped`."""
    options = [*PLAIN_PATCH, "--find-renames"]
    if staged:
        options.append("--cached")
    patch = run_git("diff-index", *options, commit_of(commit), "--", required=True)
    untracked = []
    if not staged:
        paths = listed_by_git("-C", str(root), "ls-files", "--others", "--exclude-standard", "-z")
        untracked = [Skipped(path, "untracked") for path in paths]
    return Diff(Diff.parse(patch).files, tuple(untracked))


def _read_from_disk(root: Path, paths: Sequence[str]) -> dict[str, str]:
    """Read files from the working tree. Links and files that are too large are left out."""
    texts = {}
    for path in paths:
        file = root / path
        if file.is_file() and not file.is_symlink():
            data = read_bytes(file, DiffError, MAX_SOURCE_BYTES)
            if len(data) <= MAX_SOURCE_BYTES:
                texts[path] = as_text(data)
    return texts


def read_from_git(revision: str, paths: Sequence[str]) -> dict[str, str]:
    blobs = read_blobs(revision, paths, largest=MAX_SOURCE_BYTES)
    return {path: as_text(data) for path, data in blobs.items()}


def read_blobs(revision: str, paths: Sequence[str], *, largest: int) -> dict[str, bytes]:
    """Read files from a commit or, for ":0", from the index. Files over `largest` bytes are left out.

    Git is run only twice, however many files there are: once for their sizes, and once for their contents.
    """
    paths = [path for path in paths if path.isprintable()]  # Git reads one name from each line.
    described = _cat_file("--batch-check", [f"{revision}:{path}" for path in paths]).splitlines()
    blobs = {}  # Each file's hash and size, by path.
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
    if not names:
        return b""
    return run_git("cat-file", mode, given=_one_per_line(names))


def _one_per_line(names: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(name) + b"\n" for name in names)
