"""Checking what a reviewer quotes against the files, so that Jev is never shown code that does not exist.

Jev can only say whether a claim is true of the code that it is given. A reviewer who invents the code as well
would be believed. So a finding is sent only if its hunk is in the file, and it is sent with the file's own
lines around that hunk.

A reviewer need not copy a line exactly. Lines are compared by their *essence*, which is the text without any
spaces and without a waiver's comment.
"""

import os
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path

from ...errors import InvalidRequestError
from ...split.diff.git import run_git
from ...support.files import as_text, read_bytes
from ..secrets import holds_secret, is_secret_file
from ..sources import MAX_SOURCE_BYTES, PLAIN_PATCH
from ..waivers import without_waiver
from .inputs import Claim

_LINES_AROUND = 40
_LONGEST_LINE_AROUND = 500
# A reviewer may leave out some of a hunk's lines. This many may be missing between two that are quoted.
_MOST_LINES_SKIPPED = 100
_COMMITS_SEARCHED = 200
# A quotation may have a diff's headers in it, or an ellipsis where the reviewer left something out.
_NOT_CODE = re.compile(
    r"@@.*|\\ No newline.*|(?:---|\+\+\+) \S+|diff --git .*|index \w+\.\.\w+.*|.?\s*(?:\.\.\.|…)"
)
_OTHER_COMMIT = "Check out the commit that was reviewed, or else the reviewer made it up."


def _essence(line: str) -> str:
    return "".join(without_waiver(line).split())


def _quoted_lines(text: str) -> list[str]:
    """The lines of a quotation that hold code."""
    lines = []
    for line in text.split("\n"):
        is_blank = not line.strip("+- \t\r")
        if not is_blank and not _NOT_CODE.fullmatch(line.rstrip()):
            lines.append(line)
    return lines


class _IndexedFile:
    def __init__(self, text: str) -> None:
        self.lines = [without_waiver(line) for line in text.removesuffix("\n").split("\n")]
        self.numbers: dict[str, list[int]] = defaultdict(list)
        """For each essence, the numbers of the lines that have it, in order."""
        for number, line in enumerate(self.lines, 1):
            self.numbers[_essence(line)].append(number)

    def locate(self, essences: Sequence[str], near: int) -> range | None:
        """Find these lines in this order, as close to line `near` as possible, and return their span."""
        starts = self.numbers.get(essences[0], ())
        for first in sorted(starts, key=lambda number: abs(number - near)):
            last = self._end_of(essences[1:], after=first)
            if last is not None:
                return range(first, last + 1)
        return None

    def _end_of(self, essences: Iterable[str], after: int) -> int | None:
        """Follow these lines down from line `after`, and return the last one's number if all are there."""
        for essence in essences:
            numbers = self.numbers.get(essence, [])
            position = bisect_right(numbers, after)
            if position == len(numbers) or numbers[position] - after > _MOST_LINES_SKIPPED:
                return None
            after = numbers[position]
        return after

    def around(self, numbers: range) -> list[str]:
        start = max(0, numbers.start - 1 - _LINES_AROUND)
        stop = numbers.stop - 1 + _LINES_AROUND
        return [line[:_LONGEST_LINE_AROUND] for line in self.lines[start:stop]]


class Checkout:
    """The repository at `root`, as it is on disk."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._file = cache(self._read)
        self._removed_lines = cache(self._find_removed_lines)

    def confirmed(self, claim: Claim, path: str) -> Claim:
        """The finding, with the file's own lines as its `surrounding_code`.

        Raises:
            InvalidRequestError: The file cannot or must not be read, or the hunk is not from it.
        """
        name = self._name_in_repository(path)
        file = self._file(name)
        present = self._lines_said_to_be_present(claim.hunk, name)
        if present:
            numbers = file.locate(present, near=claim.line)
            if numbers is None:
                raise InvalidRequestError(f"The file does not have the lines of its hunk. {_OTHER_COMMIT}")
        elif claim.line <= len(file.lines) + 1:
            # The hunk only removes lines, so there is nothing to look for, and the claim's own line is used.
            line = max(1, claim.line)
            numbers = range(line, line + 1)
        else:
            raise InvalidRequestError(f"The file has no line {claim.line}. {_OTHER_COMMIT}")
        nearby = file.around(numbers)
        passages = ["\n".join(nearby), *self._true_quotations(claim.surrounding_code, file, nearby)]
        return claim.model_copy(update={"surrounding_code": "\n...\n".join(passages)})

    def _name_in_repository(self, path: str) -> str:
        """The file's path from the root, with links resolved.

        A finding can name any path at all, so a file is refused unless git would commit it.
        """
        file = self._root / path
        if not os.path.isfile(file):
            raise InvalidRequestError(f"This checkout has no such file. {_OTHER_COMMIT}")
        target = file.resolve()
        if target.is_relative_to(self._root):
            name = target.relative_to(self._root).as_posix()
            if name in self._names:
                return name
        raise InvalidRequestError("Its file is ignored by git or outside the repository, and was not read.")

    @cached_property
    def _names(self) -> set[str]:
        listed = self._git("ls-files", "--cached", "--others", "--exclude-standard", "-z")
        return {os.fsdecode(name) for name in listed.split(b"\0")}

    def _read(self, name: str) -> _IndexedFile:
        secret = InvalidRequestError("Its file may hold secrets, and is never sent.")
        if is_secret_file(name):
            raise secret
        content = read_bytes(self._root / name, InvalidRequestError, MAX_SOURCE_BYTES)
        if len(content) > MAX_SOURCE_BYTES:
            raise InvalidRequestError(f"Its file is over {MAX_SOURCE_BYTES >> 20} MiB, and was not read.")
        text = as_text(content)
        if holds_secret(text):
            raise secret
        return _IndexedFile(text)

    def _lines_said_to_be_present(self, hunk: str, name: str) -> list[str]:
        """The essence of each line that the hunk says is in the file: its added and its unchanged lines.

        Raises:
            InvalidRequestError: The hunk removes a line that the file never had.
        """
        file = self._file(name)
        present = []
        for line in _quoted_lines(hunk):
            marker = line[0]
            code = _essence(line[1:])
            if marker == "-" and (code in file.numbers or code in self._removed_lines(name)):
                continue
            if marker == "+" and code in file.numbers:
                present.append(code)
            elif marker != "-" or _essence(line) in file.numbers:
                # A hunk may be quoted without its markers, and the code itself may start with + or -.
                present.append(_essence(line))
            else:
                raise InvalidRequestError(
                    "Its hunk removes a line that is not in the file's history. "
                    "In a shallow clone, fetch more of it."
                )
        return list(filter(None, present))

    def _find_removed_lines(self, name: str) -> set[str]:
        """The essence of each line that the file has lost, in its last commits or since."""
        plain = (*PLAIN_PATCH, "--unified=0")
        only_this = ("--", f":(literal){name}")
        uncommitted = self._git("diff-index", *plain, "HEAD", *only_this)
        committed = self._git("log", "--follow", "--format=", f"-{_COMMITS_SEARCHED}", *plain, *only_this)
        lines = as_text(uncommitted + committed).split("\n")
        return {_essence(line[1:]) for line in lines if line.startswith("-")}

    def _true_quotations(self, quoted: str, file: _IndexedFile, nearby: Sequence[str]) -> list[str]:
        """The paragraphs of the reviewer's own `surrounding_code` that are worth sending too.

        A paragraph is kept if it shows something that `nearby` does not, and each of its lines really is in
        some file of the repository.
        """
        shown = set(map(_essence, nearby))
        kept = []
        for paragraph in re.split(r"\n\s*\n", quoted):
            lines = _quoted_lines(paragraph)
            if shown.issuperset(map(_essence, lines)):
                continue
            elsewhere = [line for line in lines if _essence(line) not in file.numbers]
            if not elsewhere or self._are_in_some_file(elsewhere):
                kept.append(paragraph)
        return kept

    def _are_in_some_file(self, lines: Sequence[str]) -> bool:
        wanted = "\n".join(line.strip() for line in lines).encode(errors="replace")
        options = ("--fixed-strings", "-h", "-I", "--no-color", "--no-line-number", "--no-column")
        matching = as_text(self._git("grep", *options, "-f", "-", given=wanted)).split("\n")
        return set(map(_essence, matching)).issuperset(map(_essence, lines))

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return run_git("-C", str(self._root), *arguments, given=given)
