"""`Diff`: a change as files and lines, and how it is cut for `ask_split`."""

import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, groupby
from typing import Self

from ...errors import DiffError
from ...support.content import SentAsText
from ...support.files import File, as_text, read_bytes
from ...support.locks import IMPORT_LOCK, fork_safe_property
from .. import hunks
from ..hunks import DiffFile, DiffLine
from ..protocol import Skipped
from .globs import Globs
from .parser import parse

_REPLACEMENT = "\ufffd"


def _adds_replacements(file: DiffFile) -> bool:
    return any(line.kind == "added" and _REPLACEMENT in line.text for line in file._lines)


@dataclass(frozen=True, repr=False)
class Diff(SentAsText):
    """A git or unified diff, or a part of one. Make it with `read`, `parse` or `from_git`.

    It is cut between files, then between hunks, then between lines, then inside a line.

    Example:
        ```python
        diff = Diff.from_git(base="main").exclude("*.lock")
        print([(file.path, file.added) for file in diff.files], diff.skipped)
        ```
    """

    files: tuple[DiffFile, ...]
    _left_out: tuple[Skipped, ...] = ()
    _groups: dict[str, int] = field(default_factory=dict, compare=False)

    @classmethod
    def parse(cls, patch: str | bytes) -> Self:
        """Read a diff from git, Mercurial, Subversion, Gerrit, Bitbucket, `diff -u` or a mail.

        Each changed file is in `files` or `skipped`, or `DiffError` names the line that cannot be read.
        Blank input has no files.
        """
        text = as_text(patch)
        files, left_out = parse(text)
        # The patch may hold the replacement character as text, so only a rise in its count is a sign.
        if isinstance(patch, bytes) and text.count(_REPLACEMENT) > patch.count(_REPLACEMENT.encode()):
            files = [replace(file, _is_garbled=_adds_replacements(file)) for file in files]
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
        """The working tree against HEAD, whatever the user's git configuration.

        Args:
            repository: Any folder inside the repository. It wins over `GIT_DIR` and the like.
            staged: Take the index in place of the working tree.
            base: Take what `head` has committed since it left this ref.
            head: The branch to compare with `base`.
            untracked: Include new files that git does not ignore. Otherwise they are in `skipped`.
            context: Unchanged lines around each change.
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
        """`text` with a number before each line: the old file's for a removed line, else the new file's."""
        return "".join(file._numbered for file in self.files)

    @fork_safe_property
    def lines(self) -> tuple[DiffLine, ...]:
        """Every line of every hunk."""
        return tuple(chain.from_iterable(file._lines for file in self.files))

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        """The files that will not be judged: binary, excluded, untracked, or named without their content."""
        return (*(Skipped(file.path, "binary") for file in self.files if file.binary), *self._left_out)

    def exclude(self, *globs: str) -> Self:
        """A diff without the matching files, which move to `skipped`.

        The globs are read as the lines of one .gitignore: `diff.exclude("*.lock", "!uv.lock", "vendor/")`.
        """
        kept, left_out, excluded = [], list(self._left_out), Globs(globs)
        for file in self.files:
            if (glob := excluded.match(file.path)) is None:
                kept.append(file)
            else:
                left_out.append(Skipped(file.path, f"excluded by {glob}"))
        return replace(self, files=tuple(kept), _left_out=tuple(left_out))

    def keep_together(self, *groups: Sequence[str] | Callable[[str], Hashable | None]) -> Self:
        """A diff whose chosen files share a part whenever they fit in one.

        A group is a list of globs, or a function that gives the same key for paths that belong together
        and None for the rest. A file goes to the first group that takes it.
        """
        taken = dict(self._groups)
        for group in groups:
            if isinstance(group, str):
                raise DiffError(f"A group is a list of globs: write [{group!r}, ...].")
            numbers: dict[Hashable, int] = {}
            key_of = group if callable(group) else _one_key(Globs(group))
            for path in (file.path for file in self.files if file.path not in taken):
                if (key := key_of(path)) is not None:
                    taken[path] = numbers.setdefault(key, len(taken))
        return replace(self, _groups=taken)

    @property
    def in_order(self) -> bool:
        """Files may be packed in any order; the pieces of one file keep theirs."""
        return len(self.files) == 1 and not self.skipped

    def split(self) -> Sequence[Self]:
        """See `Splittable`."""
        if self.in_order:
            return [type(self)((piece,)) for piece in hunks.cut_file(self.files[0])]
        groups: dict[Hashable, list[DiffFile]] = {}
        for index, file in enumerate(self.files):
            if not file.binary:
                groups.setdefault(self._groups.get(file.path, (index,)), []).append(file)
        return [type(self)(tuple(files)) for files in groups.values()]

    def join(self, pieces: Sequence[Self]) -> Self:
        """See `Splittable`."""
        files = sorted((file for piece in pieces for file in piece.files), key=_place)
        whole = (hunks.join_file(list(same)) for _, same in groupby(files, lambda file: file._position))
        return type(self)(tuple(whole), (), self._groups)

    def __repr__(self) -> str:
        shown = ", ".join(repr(file.path) for file in self.files[:3])
        if len(self.files) > 3:
            shown += f" and {len(self.files) - 3} more"
        return f"Diff({shown})"


def _one_key(globs: Globs) -> Callable[[str], Hashable | None]:
    return lambda path: None if globs.match(path) is None else True


def _place(file: DiffFile) -> tuple[int, ...]:
    """Sorts the pieces of files into the order of the original diff."""
    if not file.hunks:
        return (file._position,)
    first = file.hunks[0]
    return (file._position, *first._first(), *(first._columns or ()))
