"""Asking git for a diff, with plumbing commands, which ignore the settings that reshape `git diff`.

The folder that the caller names decides the repository. Inside a hook, git's variables describe the
repository that ran the hook, and would win over the folder, so they are dropped, and given back only where
they prove to be about the same one. The user's index and working tree are never written to.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from ...errors import DiffError
from ...limits import MAX_INPUT_BYTES
from ...support.files import read_bytes
from ..protocol import Skipped

# The settings that even plumbing obeys.
_SETTINGS = (
    f"core.attributesFile={os.devnull}",
    "core.abbrev=10",
    "core.bigFileThreshold=512m",
    "core.quotePath=false",
    "core.safecrlf=false",
    "diff.default.binary=auto",
    "diff.indentHeuristic=true",
    "diff.suppressBlankEmpty=false",
)
_FORMAT = (
    "--patch",
    "--find-renames",
    "-l1000",
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--submodule=short",
    "--ignore-submodules=untracked",
)

# Where a repository keeps its objects and history. A hook that receives a push needs them to see it.
_STORAGE_VARIABLES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_GRAFT_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
)
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_WORK_TREE",
    *_STORAGE_VARIABLES,
)
_RESHAPING_VARIABLES = (
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)
# For adding to a copy of the index: take files outside a sparse checkout too, and touch nothing else.
_SCRATCH_SETTINGS = ("core.sparseCheckout=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")


class _Git:
    def __init__(self, folder: str | os.PathLike[str], *, inherit: bool = False) -> None:
        self.folder = os.fspath(folder)
        dropped = _RESHAPING_VARIABLES if inherit else _RESHAPING_VARIABLES + _REPOSITORY_VARIABLES
        self.environment = {name: value for name, value in os.environ.items() if name not in dropped}
        self.environment["GIT_OPTIONAL_LOCKS"] = "0"  # Or `git status` would refresh the index.

    def run(
        self,
        *arguments: str,
        failure: str | None = None,
        settings: tuple[str, ...] = (),
        given: bytes = b"",
        required: bool = True,
        limit: int = MAX_INPUT_BYTES,
    ) -> bytes:
        options = [word for setting in _SETTINGS + settings for word in ("-c", setting)]
        with tempfile.TemporaryFile() as output:  # On disk, so that the size limit bounds memory.
            try:
                done = subprocess.run(
                    ["git", "-C", self.folder, *options, *arguments],
                    input=given,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=self.environment,
                    check=False,
                )
            except (OSError, ValueError) as error:
                raise DiffError(f"Cannot run git: {error}.") from None
            if done.returncode and not required:
                return b""
            if done.returncode:
                said = " ".join(done.stderr.decode(errors="replace").split())[:500]
                raise DiffError(failure or f"git {arguments[0]} failed: {said}")
            output.seek(0)
            return read_bytes(output, DiffError, limit)

    def line(self, *arguments: str, failure: str | None = None) -> str:
        return os.fsdecode(self.run(*arguments, failure=failure)).removesuffix("\n")

    def records(self, *arguments: str) -> list[bytes]:
        return self.run(*arguments, "-z").split(b"\0")[:-1]

    def locate(self, option: str) -> Path | None:
        """A folder that `rev-parse` knows, or None where there is none."""
        try:
            found = self.line("rev-parse", option)
        except DiffError:
            return None
        return Path(found).resolve() if found else None

    def commit(self, ref: str) -> str:
        failure = f"{ref!r} is not a commit in this repository. Check the name, or fetch it."
        return self.line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", failure=failure)

    def head_or_empty_tree(self) -> str:
        try:
            return self.commit("HEAD")
        except DiffError:
            return self.line("hash-object", "-t", "tree", "--stdin")


def _open(folder: str | os.PathLike[str]) -> _Git:
    """Git, set to work on the repository that holds `folder`."""
    git = _Git(folder)
    if not any(name in os.environ for name in _REPOSITORY_VARIABLES):
        return git
    inherited = _Git(".", inherit=True)
    git_dir, inherited_dir = git.locate("--absolute-git-dir"), inherited.locate("--absolute-git-dir")
    top = git.locate("--show-toplevel")
    if inherited_dir and inherited_dir != git_dir and (tree := _tree_around(folder, top, inherited)):
        git.environment |= {"GIT_DIR": str(inherited_dir), "GIT_WORK_TREE": str(tree)}
        git_dir, top = inherited_dir, tree
    same = git_dir == inherited_dir
    if same:
        git.environment |= {name: os.environ[name] for name in _STORAGE_VARIABLES if name in os.environ}
    if top and (name := os.environ.get("GIT_INDEX_FILE")):
        index = (top / name).resolve()
        # `git commit -a` keeps its index in the repository. A script may keep one of its own anywhere.
        if index.parent == git_dir or (same and index.exists() and not (index.parent / "HEAD").exists()):
            git.environment["GIT_INDEX_FILE"] = str(index)
    return git


def _tree_around(folder: str | os.PathLike[str], top: Path | None, inherited: _Git) -> Path | None:
    """The working tree that the variables name, if it holds `folder` more closely than `top` does.

    That is a tree with its repository kept elsewhere, as is common for dotfiles.
    """
    tree = inherited.locate("--show-toplevel")
    if not (tree and "GIT_DIR" in os.environ and Path(folder).resolve().is_relative_to(tree)):
        return None
    # With GIT_DIR alone, git takes the current folder for the top, wherever that is.
    if top is None or ("GIT_WORK_TREE" in os.environ and tree.is_relative_to(top)):
        return tree
    return None


def run_git(*arguments: str, given: bytes = b"", required: bool = False) -> bytes:
    """Git's whole output, for the repository that git would choose from the current folder.

    If git fails, as it does outside a repository, the output is empty. With `required`, that raises instead.
    """
    return _Git(".", inherit=True).run(*arguments, given=given, required=required, limit=sys.maxsize)


def read_commit(repository: str | os.PathLike[str], commit: str) -> bytes:
    """One commit's patch: what `read_changes` gives against its parent, or all its files if it has none."""
    options = ("-r", "--root", "--no-commit-id", *_FORMAT, "--unified=3")
    return _open(repository).run("diff-tree", *options, "--end-of-options", commit, "--")


def check_attributes(
    attribute_files: Mapping[str, str], paths: Iterable[str], attributes: Sequence[str]
) -> list[tuple[str, str, str]]:
    """What `git check-attr` says, as (path, attribute, value), given the text of each .gitattributes by path.

    The texts may come from any commit, or from a pull request that this clone lacks. So they are written into
    an empty repository, where no attribute of the user's own has a say.
    """
    with tempfile.TemporaryDirectory() as scratch:
        git = _Git(scratch)
        git.environment["GIT_ATTR_NOSYSTEM"] = "1"
        git.environment.pop("GIT_ATTR_SOURCE", None)
        git.run("init", "--quiet", "--template=")
        for name in filter(_stays_inside, attribute_files):
            file = Path(scratch, name)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(attribute_files[name].encode())
        listed = b"".join(path.encode(errors="replace") + b"\0" for path in filter(_stays_inside, paths))
        output = git.run(
            "check-attr", "--stdin", "-z", *attributes, settings=("core.ignoreCase=false",), given=listed
        )
    fields = output.decode(errors="replace").split("\0")[:-1]
    return list(zip(fields[0::3], fields[1::3], fields[2::3], strict=True))


def _stays_inside(path: str) -> bool:
    """A patch can name any path. Windows' rules for paths catch the ways out on every system."""
    parsed = PureWindowsPath(path.lower())
    return not parsed.anchor and {"..", ".git"}.isdisjoint(parsed.parts)


def read_changes(
    repository: str | os.PathLike[str],
    staged: bool,
    base: str | None,
    head: str,
    untracked: bool,
    context: int,
) -> tuple[bytes, list[Skipped]]:
    """The patch, and the changed files that it leaves out."""
    if sum([staged, base is not None, untracked]) > 1 or (head != "HEAD" and base is None):
        raise DiffError("Give at most one of staged, base and untracked; head goes with base.")
    if context < 0:
        raise DiffError(f"context is a number of lines, so it cannot be {context}.")
    git = _open(repository)
    options = (*_FORMAT, f"--unified={context:d}")
    if base is not None:
        # Commits need no working tree, so a bare repository will do.
        git.folder = str(git.locate("--show-toplevel") or git.line("rev-parse", "--absolute-git-dir"))
        tip = git.commit(head)
        failure = f"{base!r} and {head!r} share no history here. In a shallow clone, fetch more of it."
        fork = git.line("merge-base", git.commit(base), tip, failure=failure)
        return git.run("diff-tree", "-r", *options, fork, tip, "--"), []
    git.folder = git.line("rev-parse", "--show-toplevel")
    start = git.head_or_empty_tree()
    if staged:
        return git.run("diff-index", "--cached", "--ita-invisible-in-index", *options, start, "--"), []
    others = git.records("ls-files", "--others", "--exclude-standard")
    in_submodules = list(_changes_in_submodules(git))
    if not untracked:
        left_out = [Skipped(path.decode(errors="replace"), "untracked") for path in others]
        return git.run("diff-index", *options, start, "--"), left_out + in_submodules
    nested = [path for path in others if path.endswith(b"/")]  # Git lists a repository as a folder.
    with tempfile.TemporaryDirectory() as scratch:
        _add_to_copy_of_index(git, Path(scratch, "index"), nested)
        left_out = [Skipped(path.decode(errors="replace"), "another repository") for path in nested]
        return git.run("diff-index", *options, start, "--"), left_out + in_submodules


def _add_to_copy_of_index(git: _Git, copy: Path, except_for: list[bytes]) -> None:
    """Make `git` see untracked files as new ones."""
    index = Path(git.folder, git.line("rev-parse", "--git-path", "index"))
    if index.exists():
        shutil.copy2(index, copy)
    git.environment["GIT_INDEX_FILE"] = str(copy)
    exceptions = [f":(exclude,literal){os.fsdecode(path).removesuffix('/')}" for path in except_for]
    git.run("add", "--intent-to-add", "--all", "--", *exceptions, settings=_SCRATCH_SETTINGS)


def _changes_in_submodules(git: _Git) -> Iterator[Skipped]:
    """A diff shows which commit a submodule is at, and nothing of what is uncommitted inside it."""
    links = [entry for entry in git.records("ls-files", "--stage") if entry.startswith(b"160000 ")]
    for path in dict.fromkeys(link.partition(b"\t")[2] for link in links):
        folder = Path(git.folder, os.fsdecode(path))
        if not (folder / ".git").exists():
            continue
        everything = ("--untracked-files=all", "--ignore-submodules=none", "--no-renames")
        for change in _Git(folder).records("status", "--porcelain", *everything):
            yield Skipped((path + b"/" + change[3:]).decode(errors="replace"), "inside a submodule")
