"""`Diff`: a change as files and lines, and how it is cut for `ask_split`."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Self

from ...errors import DiffError
from ...support.content import SentAsText
from ...support.files import File, as_text, read_bytes
from ...support.locks import IMPORT_LOCK, fork_safe_property
from ..hunks import DiffFile, DiffLine, cut_file, join_files, lines_of, marked_if_garbled, numbered_text_of
from ..protocol import Skipped
from .globs import Globs
from .parser import parse

_REPLACEMENT = "\ufffd"  # Decoding puts this character in place of each bad byte.


@dataclass(frozen=True, repr=False)
class Diff(SentAsText):
    """A git or unified diff, or a part of one. Make it with `read`, `parse` or `from_git`.

    `ask_split` cuts a diff between files if it can. It cuts a file that is too large between hunks, a hunk
    between lines, and as a last resort it cuts inside a line.

    Example:
        ```python
        diff = Diff.from_git(base="main").exclude("*.lock")
        print([(file.path, file.added) for file in diff.files], diff.skipped)
        ```
    """

    files: tuple[DiffFile, ...]
    _left_out: tuple[Skipped, ...] = ()
    """The skipped changes that are not in `files`. That is all of them except the binary files."""
    _groups: dict[str, int] = field(default_factory=dict, compare=False)
    """The number of each path's group, for the paths that were given to `keep_together`."""

    @classmethod
    def parse(cls, patch: str | bytes) -> Self:
        """Read a diff from git, Mercurial, Subversion, Gerrit, Bitbucket, `diff -u` or a mail.

        Each changed file ends up in `files` or in `skipped`. Blank input gives a diff with no files.

        Args:
            patch: The diff's text. Bytes are read as UTF-8, or as UTF-16 if they start with a BOM.

        Raises:
            DiffError: A line cannot be read. The message gives its number, the cause and the remedy.
        """
        text = as_text(patch)
        files, left_out = parse(text)
        # The patch may hold the replacement character as text, so only a rise in its count shows bad bytes.
        if isinstance(patch, bytes) and text.count(_REPLACEMENT) > patch.count(_REPLACEMENT.encode()):
            files = [marked_if_garbled(file) for file in files]
        return cls(tuple(files), tuple(left_out))

    @classmethod
    def read(cls, file: File) -> Self:
        """Read a diff from a path or a binary file, such as `sys.stdin.buffer`."""
        return cls.parse(read_bytes(file, DiffError))

    @classmethod
    def from_git(
        cls,
        repository: str | os.PathLike[str] = ".",
        *,
        staged: bool = False,
        base: str | None = None,
        head: str = "HEAD",
        untracked: bool = False,
        context: int = 3,
    ) -> Self:
        """Ask git for a diff. By default, it compares the working tree with HEAD.

        The user's git configuration does not affect the result. Give at most one of `staged`, `base` and
        `untracked`.

        Args:
            repository: Any folder inside the repository. It takes precedence over variables like `GIT_DIR`.
            staged: Compare the index with HEAD, as `git diff --staged` does.
            base: Take what `head` has committed since it branched from this ref, as `git diff base...head`
                does.
            head: The branch or commit to compare with `base`.
            untracked: Include new files that git does not ignore. Otherwise they are listed in `skipped`.
            context: The number of unchanged lines to keep around each change.
        """
        with IMPORT_LOCK:
            from .git import read_changes

        patch, left_out = read_changes(repository, staged, base, head, untracked, context)
        return replace(cls.parse(patch), _left_out=tuple(left_out))

    @property
    def text(self) -> str:
        """A valid unified diff with the original line numbers."""
        return "".join(file.text for file in self.files)

    @property
    def numbered(self) -> str:
        """`text` with a line number before each line of a hunk.

        A removed line has its number in the old file. Any other line has its number in the new file.
        """
        return "".join(map(numbered_text_of, self.files))

    @fork_safe_property
    def lines(self) -> tuple[DiffLine, ...]:
        """Every line of every hunk."""
        return tuple(chain.from_iterable(map(lines_of, self.files)))

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The files that will not be judged: binary, excluded, untracked, or named without their content."""
        binary_files = [Skipped(file.path, "binary") for file in self.files if file.binary]
        return (*binary_files, *self._left_out)

    def exclude(self, *globs: str) -> Self:
        """A diff without the matching files, which move to `skipped`.

        Args:
            *globs: Patterns that are read as the lines of one .gitignore, as in
                `diff.exclude("*.lock", "!uv.lock", "vendor/")`.
        """
        excluded = Globs(globs)
        kept = []
        left_out = list(self._left_out)
        for file in self.files:
            glob = excluded.match(file.path)
            if glob is None:
                kept.append(file)
            else:
                left_out.append(Skipped(file.path, f"excluded by {glob}"))
        return replace(self, files=tuple(kept), _left_out=tuple(left_out))

    def keep_together(self, *groups: Sequence[str] | Callable[[str], Hashable | None]) -> Self:
        """A diff whose chosen files share a part whenever they fit in one.

        Args:
            *groups: Each is a list of globs, or a function of a path. The function returns the same key for
                paths that belong together, and None for any other path. If several groups match a file, the
                file goes to the first of them.
        """
        group_by_path = dict(self._groups)
        for group in groups:
            if isinstance(group, str):
                raise DiffError(f"A group is a list of globs: write [{group!r}, ...].")
            key_of = group if callable(group) else _same_key_for_matches(Globs(group))
            number_by_key: dict[Hashable, int] = {}
            for file in self.files:
                if file.path in group_by_path:
                    continue
                key = key_of(file.path)
                if key is not None:
                    unused_number = len(group_by_path)
                    group_by_path[file.path] = number_by_key.setdefault(key, unused_number)
        return replace(self, _groups=group_by_path)

    @property
    def in_order(self) -> bool:
        """True for a diff of one file, whose pieces must stay in order. Files may be packed in any order."""
        return len(self.files) == 1 and not self.skipped

    def split(self) -> Sequence[Self]:
        """Cut the diff into its files or groups of files, or cut its only file. See `Splittable`."""
        if self.in_order:
            return [type(self)((piece,)) for piece in cut_file(self.files[0])]
        files_by_group: dict[Hashable, list[DiffFile]] = {}
        for index, file in enumerate(self.files):
            if file.binary:
                continue
            group_of_its_own = ("alone", index)
            group = self._groups.get(file.path, group_of_its_own)
            files_by_group.setdefault(group, []).append(file)
        # The pieces forget the groups, so that a group which is too large is next split into its files.
        return [type(self)(tuple(files)) for files in files_by_group.values()]

    def join(self, pieces: Sequence[Self]) -> Self:
        """One diff that holds all the pieces, in their original order. See `Splittable`."""
        files = join_files(chain.from_iterable(piece.files for piece in pieces))
        return type(self)(files, (), self._groups)

    def __repr__(self) -> str:
        shown = ", ".join(repr(file.path) for file in self.files[:3])
        if len(self.files) > 3:
            shown += f" and {len(self.files) - 3} more"
        return f"Diff({shown})"


def left_out_of(diff: Diff) -> tuple[Skipped, ...]:
    """The entries of `diff.skipped` that are not in `diff.files`. A diff is made from these and its files."""
    return diff._left_out


def _same_key_for_matches(globs: Globs) -> Callable[[str], Hashable | None]:
    def key_of(path: str) -> str | None:
        return None if globs.match(path) is None else "matched"

    return key_of
