"""Matching paths as git matches them against a .gitignore.

The pathspec library turns each glob into a regular expression. The rules for combining globs are applied
here, because pathspec differs from git when a glob starts with "!". Git's rules are these:

- The file and each folder above it are matched separately.
- For each of them, the last glob that matches decides. A glob that starts with "!" includes it again.
- If a folder is excluded, no glob can include anything inside that folder again.
"""

import re
from collections.abc import Iterable

from ...errors import DiffError
from ...support.locks import IMPORT_LOCK

# In pathspec, a glob that matches a folder also matches everything inside it. To prevent that, this character
# is appended to both the glob and the path.
_END = "\0"
# Matching `**` takes more than linear time in the depth. A deeper file is never excluded, so it is judged.
_MAX_DEPTH = 100
# The classes cntrl, graph, print and punct are not supported. A glob that uses one raises `DiffError`.
_NAMED_CLASSES = {
    "alnum": "0-9A-Za-z",
    "alpha": "A-Za-z",
    "blank": " \t",
    "digit": "0-9",
    "lower": "a-z",
    "space": " \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9A-Fa-f",
}
# This matches a backslash with the character after it, or a class such as [a-f], whose members are group 1.
# It also matches a lone backslash or an unclosed "[", so that they can be refused.
_ESCAPE_OR_CLASS = re.compile(r"\\.?|\[(?:([!^]?+\]?+(?:\[:\w+:\]|[^\]])*+)\])?", re.S)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_MOST_EXPANSIONS = 1000


def expand_braces(globs: Iterable[str]) -> list[str]:
    """Spell out `*.{ts,tsx}` as `*.ts` and `*.tsx`, as a shell would. Git itself reads braces as text."""
    expanded: list[str] = []
    for written in globs:
        pending = [written]
        expansions = 1
        while pending:
            glob = pending.pop()
            braces = _BRACES.search(glob)
            if braces is None:
                expanded.append(glob)
                continue
            choices = braces[1].split(",")
            expansions += len(choices) - 1
            if expansions > _MOST_EXPANSIONS:
                raise DiffError(f"The braces in {written!r} stand for over {_MOST_EXPANSIONS:,} globs.")
            before = glob[: braces.start()]
            after = glob[braces.end() :]
            for choice in reversed(choices):  # `pending` is a stack, so this keeps the written order.
                pending.append(before + choice + after)
    return expanded


class _Glob:
    """One line of a .gitignore."""

    def __init__(self, written: str) -> None:
        with IMPORT_LOCK:
            from pathspec import GitIgnoreSpec

        self.written = written
        glob = _without_trailing_spaces(written.rstrip("\r\n"))
        self.negated = glob.startswith("!")
        self._folders_only = glob.endswith("/")
        glob = glob.removeprefix("!")
        if glob.startswith("./"):  # People write ./setup.py for what git calls /setup.py.
            glob = glob.removeprefix(".")
        glob = glob.removesuffix("/")

        # A glob with a slash is matched against the whole path, and any other against the last name alone.
        self._matches_whole_path = "/" in glob
        # If the glob fixes the number of slashes in a path, that number is checked first.
        self._depth: int | None = None
        if self._matches_whole_path and "**" not in glob:
            self._depth = glob.lstrip("/").count("/")
        if glob.endswith("/**"):  # With `_END` appended, the stars would not be a component of their own.
            glob += "/*"

        try:
            glob = _ESCAPE_OR_CLASS.sub(_for_pathspec, glob)
            line = "/" + glob.removeprefix("/") + _END
            (self._pattern,) = GitIgnoreSpec.from_lines([line]).patterns
        except (ValueError, re.error):
            raise DiffError(
                f"The glob {written!r} is not supported. Close each [, put no \\ or / inside one, "
                "and write a range, such as [a-f], in rising order."
            ) from None

    def matches(self, path: str, *, folder: bool) -> bool:
        if self._folders_only and not folder:
            return False
        if self._depth is not None and self._depth != path.count("/"):
            return False
        if not self._matches_whole_path:
            path = path.rpartition("/")[2]
        return bool(self._pattern.match_file(path + _END))


def _without_trailing_spaces(glob: str) -> str:
    """Git ignores spaces at the end of a glob, except for one that a backslash escapes."""
    stripped = glob.rstrip(" ")
    if stripped.endswith("\\"):
        return glob[: len(stripped) + 1]
    return stripped


def _for_pathspec(escape_or_class: re.Match[str]) -> str:
    """Rewrite a class so that pathspec reads it as git does. Raises `ValueError` if that is not possible."""
    written = escape_or_class[0]
    if written.startswith("\\") and len(written) == 2:
        return written
    members = escape_or_class[1]
    if not members:  # This is an unclosed "[", or a backslash at the very end.
        raise ValueError(written)
    members = re.sub(r"\[:(\w+):\]", _spell_out_named_class, members)
    if "\\" in members or "/" in members:
        raise ValueError(written)
    if members == "[":
        return "\\["
    return f"[{members}]"


def _spell_out_named_class(named_class: re.Match[str]) -> str:
    """pathspec does not know classes such as [:digit:]."""
    if named_class[1] not in _NAMED_CLASSES:
        raise ValueError(named_class[0])
    return _NAMED_CLASSES[named_class[1]]


class Globs:
    """The lines of a .gitignore."""

    def __init__(self, globs: Iterable[str]) -> None:
        self._globs = []
        for glob in globs:
            if not isinstance(glob, str):
                raise DiffError(f"A glob is a string, not a {type(glob).__name__}. Unpack a list with *.")
            if glob.strip() and not glob.startswith("#"):
                self._globs.append(_Glob(glob))
        self._by_folder: dict[str, int | None] = {}

    def match(self, path: str) -> str | None:
        """The first of the globs that exclude this file or a folder above it, or None."""
        if path.count("/") > _MAX_DEPTH:
            return None
        decisions = [self._excluding_glob(path, folder=False)]
        folder = path.rpartition("/")[0]
        while folder:
            if folder not in self._by_folder:
                self._by_folder[folder] = self._excluding_glob(folder, folder=True)
            decisions.append(self._by_folder[folder])
            folder = folder.rpartition("/")[0]
        indexes = [index for index in decisions if index is not None]
        if not indexes:
            return None
        return self._globs[min(indexes)].written

    def _excluding_glob(self, path: str, *, folder: bool) -> int | None:
        """The index of the first glob that excludes this very path and is not undone by a later "!"."""
        first = None
        for index, glob in enumerate(self._globs):
            if not glob.matches(path, folder=folder):
                continue
            if glob.negated:
                first = None
            elif first is None:
                first = index
        return first
