"""Matching paths as git matches them against a .gitignore.

pathspec translates each glob. Git then decides one name at a time, from the top: the last glob that matches a
name wins, and nothing comes back from inside an excluded folder. pathspec matches whole paths and departs
from that around `!`, so the walk is done here.
"""

import re
from collections.abc import Iterable

from ...errors import DiffError
from ...support.locks import IMPORT_LOCK

# pathspec lets a glob match everything below what it names. Ending glob and path with this stops that.
_END = "\0"
# Matching `**` takes more than linear time in the depth. A deeper file stays in, and is judged.
_MAX_DEPTH = 100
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
_ESCAPE_OR_CLASS = re.compile(r"\\.?|\[(?:([!^]?+\]?+(?:\[:\w+:\]|[^\]])*+)\])?", re.S)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_MOST_EXPANSIONS = 1000


def expand_braces(globs: Iterable[str]) -> list[str]:
    """Spell out `*.{ts,tsx}` as `*.ts` and `*.tsx`, as a shell would. Git itself reads braces as text."""
    expanded: list[str] = []
    for written in globs:
        waiting = [written]
        spellings = 1
        while waiting:
            glob = waiting.pop()
            braces = _BRACES.search(glob)
            if braces is None:
                expanded.append(glob)
                continue
            choices = braces[1].split(",")
            spellings += len(choices) - 1
            if spellings > _MOST_EXPANSIONS:
                raise DiffError(f"The braces in {written!r} stand for over {_MOST_EXPANSIONS:,} globs.")
            waiting += [
                glob[: braces.start()] + choice + glob[braces.end() :] for choice in reversed(choices)
            ]
    return expanded


class _Glob:
    def __init__(self, written: str) -> None:
        with IMPORT_LOCK:
            from pathspec import GitIgnoreSpec

        self.written = written
        glob = written.rstrip("\r\n")
        bare = glob.rstrip(" ")
        glob = glob[: len(bare) + 1] if bare.endswith("\\") else bare  # Only an escaped space counts.
        self.negated, self.folders_only = glob.startswith("!"), glob.endswith("/")
        glob = re.sub(r"^\./", "/", glob.removeprefix("!")).removesuffix("/")
        self.anchored = "/" in glob
        self.depth = glob.lstrip("/").count("/") if self.anchored and "**" not in glob else None
        if glob.endswith("/**"):
            glob += "/*"
        try:
            glob = _ESCAPE_OR_CLASS.sub(_for_pathspec, glob)
            (self._pattern,) = GitIgnoreSpec.from_lines([f"/{glob.removeprefix('/')}{_END}"]).patterns
        except (ValueError, re.error):
            raise DiffError(
                f"The glob {written!r} is not supported. Close each [, put no \\ or / inside one, "
                "and write a range, such as [a-f], in rising order."
            ) from None

    def matches(self, path: str, *, folder: bool) -> bool:
        if (self.folders_only and not folder) or self.depth not in (None, path.count("/")):
            return False
        return bool(self._pattern.match_file((path if self.anchored else path.rpartition("/")[2]) + _END))


def _for_pathspec(found: re.Match[str]) -> str:
    """Spell out named classes, which pathspec lacks, and refuse what it reads otherwise than git."""
    if found[0].startswith("\\") and len(found[0]) == 2:
        return found[0]
    members = re.sub(r"\[:(\w+):\]", lambda name: _NAMED_CLASSES.get(name[1], "\\"), found[1] or "\\")
    if "\\" in members or "/" in members:
        raise ValueError(found[0])
    return "\\[" if members == "[" else f"[{members}]"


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
        found = [self._decide(path, folder=False)]
        while path := path.rpartition("/")[0]:
            if path not in self._by_folder:
                self._by_folder[path] = self._decide(path, folder=True)
            found.append(self._by_folder[path])
        first = min((index for index in found if index is not None), default=None)
        return None if first is None else self._globs[first].written

    def _decide(self, path: str, *, folder: bool) -> int | None:
        """The index of the first glob that matches after the last `!` that does."""
        first = None
        for index, glob in enumerate(self._globs):
            if not glob.matches(path, folder=folder):
                continue
            if glob.negated:
                first = None
            elif first is None:
                first = index
        return first
