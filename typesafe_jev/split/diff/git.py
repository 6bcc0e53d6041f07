"""Running git. Most of this file serves `Diff.from_git`, and the gates run their git commands here too.

The diff comes from git's plumbing commands, such as diff-index. Unlike `git diff`, they ignore most of the
settings with which a user can change the output. The user's index and working tree are never written to.

The folder that the caller names decides which repository is read. That takes care inside a git hook. There,
git sets variables such as GIT_DIR to describe the repository that ran the hook, and those would override the
folder. So they are removed, and each is restored only if it turns out to describe the folder's repository.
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

# Even plumbing commands obey these settings, so each is given a fixed value.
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

# These say where a repository keeps its objects and history. A hook that receives a push cannot see the
# pushed commits without them.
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
# These would change the diff's format or the meaning of a path, so they are always removed.
_RESHAPING_VARIABLES = (
    "GIT_DIFF_OPTS",
    "GIT_GLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
)
# These apply when files are added to a copy of the index. Files outside a sparse checkout are added too, no
# shared index is written into the repository, and no hook runs.
_SCRATCH_SETTINGS = ("core.sparseCheckout=false", "core.splitIndex=false", f"core.hooksPath={os.devnull}")


class _Git:
    """Runs git in one folder. With `inherit`, the environment's variables may choose the repository."""

    def __init__(self, folder: str | os.PathLike[str], *, inherit: bool = False) -> None:
        self.folder = os.fspath(folder)
        dropped: tuple[str, ...] = _RESHAPING_VARIABLES
        if not inherit:
            dropped += _REPOSITORY_VARIABLES
        self.environment = {name: value for name, value in os.environ.items() if name not in dropped}
        self.environment["GIT_OPTIONAL_LOCKS"] = "0"  # Otherwise `git status` would rewrite the index.

    def run(
        self,
        *arguments: str,
        failure: str | None = None,
        settings: tuple[str, ...] = (),
        given: bytes = b"",
        required: bool = True,
        limit: int = MAX_INPUT_BYTES,
    ) -> bytes:
        """Run a git command, and return its output.

        Args:
            failure: The message to raise if git fails, in place of git's own.
            settings: More settings for `git -c`.
            given: The command's standard input.
            required: If False, a failure gives empty output and raises nothing.
            limit: Reading stops one byte past this size, so that the caller can refuse a larger output.
        """
        options = []
        for setting in _SETTINGS + settings:
            options += ["-c", setting]
        # The output goes to a file, because a pipe would be read into memory whatever its size.
        with tempfile.TemporaryFile() as output:
            try:
                process = subprocess.run(
                    ["git", "-C", self.folder, *options, *arguments],
                    input=given,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=self.environment,
                    check=False,
                )
            except (OSError, ValueError) as error:
                raise DiffError(f"Cannot run git: {error}.") from None
            if process.returncode != 0:
                if not required:
                    return b""
                complaint = " ".join(process.stderr.decode(errors="replace").split())
                raise DiffError(failure or f"git {arguments[0]} failed: {complaint[:500]}")
            output.seek(0)
            return read_bytes(output, DiffError, limit)

    def line(self, *arguments: str, failure: str | None = None) -> str:
        """Run a command that prints one line, and return that line."""
        return os.fsdecode(self.run(*arguments, failure=failure)).removesuffix("\n")

    def records(self, *arguments: str) -> list[bytes]:
        """Run a command that lists things, and return the list."""
        return self.run(*arguments, "-z").split(b"\0")[:-1]

    def locate(self, option: str) -> Path | None:
        """The folder that an option of `git rev-parse` prints, or None if there is no such folder."""
        try:
            folder = self.line("rev-parse", option)
        except DiffError:
            return None
        return Path(folder).resolve() if folder else None

    def commit(self, ref: str) -> str:
        failure = f"{ref!r} is not a commit in this repository. Check the name, or fetch it."
        return self.line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", failure=failure)

    def head_or_empty_tree(self) -> str:
        """A repository has no HEAD before its first commit, so its files are compared with an empty tree."""
        try:
            return self.commit("HEAD")
        except DiffError:
            return self.line("hash-object", "-t", "tree", "--stdin")


def _git_for(folder: str | os.PathLike[str]) -> _Git:
    """A `_Git` for the repository that holds `folder`, with those of git's variables that describe it."""
    git = _Git(folder)
    if not any(name in os.environ for name in _REPOSITORY_VARIABLES):
        return git

    # Ask git twice: once by the folder alone, and once by the inherited variables.
    git_dir = git.locate("--absolute-git-dir")
    work_tree = git.locate("--show-toplevel")
    inherited = _Git(".", inherit=True)
    inherited_git_dir = inherited.locate("--absolute-git-dir")

    if inherited_git_dir and inherited_git_dir != git_dir:
        inherited_tree = _inherited_tree_around(folder, work_tree, inherited)
        if inherited_tree:
            git_dir = inherited_git_dir
            work_tree = inherited_tree
            git.environment["GIT_DIR"] = str(git_dir)
            git.environment["GIT_WORK_TREE"] = str(work_tree)

    is_same_repository = git_dir == inherited_git_dir
    if is_same_repository:
        for name in _STORAGE_VARIABLES:
            if name in os.environ:
                git.environment[name] = os.environ[name]

    if work_tree and os.environ.get("GIT_INDEX_FILE"):
        index = (work_tree / os.environ["GIT_INDEX_FILE"]).resolve()
        # The repository's own index is in its folder, and so is the temporary one of `git commit -a`.
        is_in_repository = index.parent == git_dir
        # A script may keep an index anywhere. But one that lies beside a HEAD is another repository's.
        is_kept_by_script = is_same_repository and index.exists() and not (index.parent / "HEAD").exists()
        if is_in_repository or is_kept_by_script:
            git.environment["GIT_INDEX_FILE"] = str(index)
    return git


def _inherited_tree_around(
    folder: str | os.PathLike[str], own_tree: Path | None, inherited: _Git
) -> Path | None:
    """The working tree that the inherited variables describe, if `folder` belongs to it.

    This finds a working tree whose repository is kept somewhere else, as is common for dotfiles.

    Args:
        own_tree: The working tree that git finds for `folder` without the variables, if it finds one.
    """
    tree = inherited.locate("--show-toplevel")
    if tree is None or "GIT_DIR" not in os.environ:
        return None
    if not Path(folder).resolve().is_relative_to(tree):
        return None
    if own_tree is None:
        return tree
    # Both trees hold the folder, so the inner one wins. But the inherited tree counts only if it was named.
    # Without GIT_WORK_TREE, git simply takes the current folder for the working tree.
    if "GIT_WORK_TREE" in os.environ and tree.is_relative_to(own_tree):
        return tree
    return None


def run_git(*arguments: str, given: bytes = b"", required: bool = False) -> bytes:
    """Git's whole output, for the repository that git would choose from the current folder.

    If git fails, as it does outside a repository, the output is empty. With `required`, that raises instead.
    """
    return _Git(".", inherit=True).run(*arguments, given=given, required=required, limit=sys.maxsize)


def read_commit(repository: str | os.PathLike[str], commit: str) -> bytes:
    """One commit's patch, in the format of `read_changes`. A commit without a parent adds all its files."""
    options = ("-r", "--root", "--no-commit-id", *_FORMAT, "--unified=3")
    return _git_for(repository).run("diff-tree", *options, "--end-of-options", commit, "--")


def check_attributes(
    attribute_files: Mapping[str, str], paths: Iterable[str], attributes: Sequence[str]
) -> list[tuple[str, str, str]]:
    """Look up the `attributes` of the `paths` with `git check-attr`, as tuples of (path, attribute, value).

    `attribute_files` has the text of each .gitattributes file, by its path. Those texts may come from any
    commit, or from a pull request that this clone lacks. So they are written into an empty repository, where
    the user's own attributes do not apply.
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
        safe_paths = filter(_stays_inside, paths)
        listed = b"".join(path.encode(errors="replace") + b"\0" for path in safe_paths)
        output = git.run(
            "check-attr", "--stdin", "-z", *attributes, settings=("core.ignoreCase=false",), given=listed
        )
    fields = output.decode(errors="replace").split("\0")[:-1]
    return list(zip(fields[0::3], fields[1::3], fields[2::3], strict=True))


def _stays_inside(path: str) -> bool:
    """True if the path cannot lead out of the working tree. A patch can name any path at all."""
    # Windows' rules are used on every system, because they also know backslashes and drive letters.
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
    modes_chosen = sum([staged, base is not None, untracked])
    if modes_chosen > 1 or (head != "HEAD" and base is None):
        raise DiffError("Give at most one of staged, base and untracked; head goes with base.")
    if context < 0:
        raise DiffError(f"context is a number of lines, so it cannot be {context}.")
    git = _git_for(repository)
    options = (*_FORMAT, f"--unified={context:d}")
    if base is not None:
        return _read_branch(git, base, head, options), []

    git.folder = git.line("rev-parse", "--show-toplevel")
    start = git.head_or_empty_tree()
    if staged:
        # The second option leaves out a file that was only announced, with `git add -N`.
        return git.run("diff-index", "--cached", "--ita-invisible-in-index", *options, start, "--"), []

    untracked_paths = git.records("ls-files", "--others", "--exclude-standard")
    in_submodules = list(_changes_in_submodules(git))
    # `diff-index` trusts the index for a file that a sparse checkout lacks, so it does not call it deleted.
    if untracked:
        # Git lists files one by one, so a folder in the list is a repository of its own.
        repositories = [path for path in untracked_paths if path.endswith(b"/")]
        left_out = [_skipped(path, "another repository") for path in repositories]
        with tempfile.TemporaryDirectory() as scratch:
            _add_to_copy_of_index(git, Path(scratch, "index"), except_for=repositories)
            patch = git.run("diff-index", *options, start, "--")
    else:
        left_out = [_skipped(path, "untracked") for path in untracked_paths]
        patch = git.run("diff-index", *options, start, "--")
    return patch, left_out + in_submodules


def _read_branch(git: _Git, base: str, head: str, options: tuple[str, ...]) -> bytes:
    """The patch of what `head` has committed since it branched from `base`."""
    # Comparing commits needs no working tree, so a bare repository will do.
    git.folder = str(git.locate("--show-toplevel") or git.line("rev-parse", "--absolute-git-dir"))
    head_commit = git.commit(head)
    base_commit = git.commit(base)
    failure = f"{base!r} and {head!r} share no history here. In a shallow clone, fetch more of it."
    branch_point = git.line("merge-base", base_commit, head_commit, failure=failure)
    return git.run("diff-tree", "-r", *options, branch_point, head_commit, "--")


def _skipped(path: bytes, reason: str) -> Skipped:
    return Skipped(path.decode(errors="replace"), reason)


def _add_to_copy_of_index(git: _Git, copy: Path, except_for: list[bytes]) -> None:
    """Make `git` see untracked files as added ones, without touching the user's index."""
    index = Path(git.folder, git.line("rev-parse", "--git-path", "index"))
    if index.exists():
        shutil.copy2(index, copy)
    git.environment["GIT_INDEX_FILE"] = str(copy)
    exceptions = [f":(exclude,literal){os.fsdecode(path).removesuffix('/')}" for path in except_for]
    git.run("add", "--intent-to-add", "--all", "--", *exceptions, settings=_SCRATCH_SETTINGS)


def _changes_in_submodules(git: _Git) -> Iterator[Skipped]:
    """The uncommitted changes inside submodules. A diff shows only which commit each submodule is at."""
    for path in _submodule_paths(git):
        folder = Path(git.folder, os.fsdecode(path))
        if not (folder / ".git").exists():  # The submodule is not checked out.
            continue
        everything = ("--untracked-files=all", "--ignore-submodules=none", "--no-renames")
        for change in _Git(folder).records("status", "--porcelain", *everything):
            inner_path = change[3:]  # Two letters of status and a space come first.
            yield _skipped(path + b"/" + inner_path, "inside a submodule")


def _submodule_paths(git: _Git) -> list[bytes]:
    paths = []
    for entry in git.records("ls-files", "--stage"):
        if entry.startswith(b"160000 "):  # This is the mode of a submodule.
            paths.append(entry.partition(b"\t")[2])
    return list(dict.fromkeys(paths))  # During a conflict, the index lists a path several times.
