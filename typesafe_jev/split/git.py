"""Asking git for a diff, with plumbing commands, which ignore the settings that reshape `git diff`."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..errors import DiffError
from ..files import read_bytes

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


class _Git:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.fspath(folder)
        self.environment = {name: value for name, value in os.environ.items() if name != "GIT_DIFF_OPTS"}

    def run(self, *arguments: str, failure: str | None = None) -> bytes:
        settings = [word for setting in _SETTINGS for word in ("-c", setting)]
        with tempfile.TemporaryFile() as output:  # On disk, so that the size limit bounds memory.
            try:
                done = subprocess.run(
                    ["git", "-C", self.folder, *settings, *arguments],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.PIPE,
                    env=self.environment,
                    check=False,
                )
            except (OSError, ValueError) as error:
                raise DiffError(f"Cannot run git: {error}.") from None
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
                raise DiffError(failure or f"git {arguments[0]} failed: {said}")
            output.seek(0)
            return read_bytes(output, DiffError)

    def line(self, *arguments: str, failure: str | None = None) -> str:
        return os.fsdecode(self.run(*arguments, failure=failure)).removesuffix("\n")

    def commit(self, ref: str) -> str:
        failure = f"{ref!r} is not a commit in this repository. Check the name, or fetch it."
        return self.line("rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}", failure=failure)

    def head_or_empty_tree(self) -> str:
        try:
            return self.commit("HEAD")
        except DiffError:
            return self.line("hash-object", "-t", "tree", "--stdin")


def read_changes(
    repository: str | os.PathLike[str],
    staged: bool,
    base: str | None,
    head: str,
    untracked: bool,
    context: int,
) -> tuple[bytes, Sequence[str]]:
    """The patch, and the untracked paths that it leaves out."""
    if staged + (base is not None) + untracked > 1 or (head != "HEAD" and base is None):
        raise DiffError("Give at most one of staged, base and untracked; head goes with base.")
    git = _Git(repository)
    git.folder = git.line("rev-parse", "--show-toplevel")
    options = (*_FORMAT, f"--unified={context:d}")
    if base is not None:
        tip = git.commit(head)
        failure = f"{base!r} and {head!r} share no history here. In a shallow clone, fetch more of it."
        fork = git.line("merge-base", git.commit(base), tip, failure=failure)
        return git.run("diff-tree", "-r", *options, fork, tip, "--"), ()
    start = git.head_or_empty_tree()
    if staged:
        return git.run("diff-index", "--cached", *options, start, "--"), ()
    if not untracked:
        others = git.run("ls-files", "--others", "--exclude-standard", "-z").decode(errors="replace")
        return git.run("diff-index", *options, start, "--"), others.split("\0")[:-1]
    with tempfile.TemporaryDirectory() as scratch:  # A copy, to leave the user's index alone.
        index = Path(git.folder, git.line("rev-parse", "--git-path", "index"))
        git.environment["GIT_INDEX_FILE"] = copy = os.path.join(scratch, "index")
        if index.exists():
            shutil.copy2(index, copy)
        git.run("add", "--intent-to-add", "--all")
        return git.run("diff-index", *options, start, "--"), ()
