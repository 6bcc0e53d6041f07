"""Reading git and GNU unified diffs.

The parser is our own on purpose. unidiff 1.0.1 reads a coloured diff or an error page as zero files, and a
merge diff as zero hunks, which would let a gate pass. Here, whatever may hide a change is an error.
"""

import re
from dataclasses import replace
from typing import Literal

from ..errors import DiffError, detailed
from .hunks import DiffFile, Hunk, Status
from .paths import NO_FILE, path_of, two_names, unquote

_HUNK = re.compile(r"@@ -([0-9]{1,12})(?:,([0-9]{1,12}))? \+([0-9]{1,12})(?:,([0-9]{1,12}))? @@ ?(.*)")
_GIT_FIELD = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:dis)?similarity index"
    r"|(?:rename|copy) (?:from|to)|index) (.+)"
)
_BINARY = re.compile(r"Binary files (.+) differ *")
_BINARY_PATCH = re.compile(r"(?:literal|delta) [0-9]+|[A-Za-z][!-~]{5,65}|")
_EMPTY_FILE = re.compile(r"(?:0+|e69d\w*|473a\w*)\.\.(?:0+|e69d\w*|473a\w*)(?: \d+)?")
_EPOCH = re.compile(r"1970-01-01 |1969-12-31 |(?:Thu Jan  1|Wed Dec 31) [0-9:]+ 19(?:70|69)")
_MESSAGE_START = re.compile(r"(?:commit |From )?[0-9a-f]{7,64}(?: |$)|(?:From|Subject): |# HG changeset")
_WORD_DIFF = re.compile(r"\[-.{0,200}?-\]|\{\+.{0,200}?\+\}")
_MAX_HEADER_LINE = 20_000

_COLOUR = "the diff has colour codes. Rerun with --no-color"
_LONGER = "the hunk is longer than its header says. Produce the diff again, without editing it"
_TRUNCATED = (
    "the diff is truncated or was edited: {}. Produce it again, and do not strip its trailing blank lines"
)

# Lines outside a file's change that mean something is missing or cannot be read.
_ALWAYS_REFUSED = {
    r"(?:\x1b\[[0-9;]*m)+(?:diff |commit |--- |@@ )": _COLOUR,
    r"diff --(?:cc|combined) |@@@ -": "this is a combined merge diff. Diff against one parent instead",
    r"@@ -[0-9]": "a hunk has no file header. Supply the path in '--- a/PATH' and '+++ b/PATH' above it",
    r"Submodule .+ (?:[0-9a-f]{7,}\.\.\.?[0-9a-f]{7,}|contains (?:modified|untracked) content)": (
        "a submodule summary has no hunk. Rerun with --submodule=short"
    ),
    r"[|*][ |*/\\]* diff --git ": "every line is indented. Rerun without --graph",
    r"\* Unmerged path ": "a path is unmerged. Resolve the conflict first",
}
_REFUSED_OUTSIDE_MESSAGES = {
    r"Only in .+: ": "an 'Only in' line means that a file's content is missing. Rerun with -N",
    r"Common subdirectories: ": "a folder was not compared. Rerun with -r",
    r"(?:Files|Symbolic links) .+ differ$|File .+ while file |Cannot display: ": (
        "a file differs but its content is missing. Use git diff --no-index"
    ),
    r"\*{15}$": "this is the context format. Rerun with -u",
    r"[0-9]+(?:,[0-9]+)?[acd][0-9]+(?:,[0-9]+)?$": "this is the normal format. Rerun with -u",
    r"(?i:diff --git )": "the header's letter case was changed. Produce the diff again",
}


def parse(text: str) -> list[DiffFile]:
    if "\n" not in text and "\r" in text.strip():
        raise detailed(DiffError("Line 1: the lines end in CR alone. Save the diff with LF or CRLF."), line=1)
    return _Reader(text).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self.lines = text.split("\n")  # Not splitlines: a form feed or a lone CR is content.
        if not self.lines[-1]:
            self.lines.pop()
        self.at = 0
        self.files: list[DiffFile] = []
        self.place: Literal["preamble", "message", "changes"] = "preamble"
        self.deleted_type = ""

    def peek(self, ahead: int = 0) -> str:
        """A line read as syntax. A BOM can stand mid-file where patches were concatenated."""
        index = self.at + ahead
        return self.lines[index].rstrip("\r").lstrip("\ufeff") if index < len(self.lines) else ""

    def take(self) -> str:
        line = self.peek()
        if len(line) > _MAX_HEADER_LINE:
            raise self.error(f"a header is over the limit of {_MAX_HEADER_LINE:,} characters")
        self.at += 1
        return line

    def error(self, cause: str, at: int | None = None) -> DiffError:
        line = min((self.at if at is None else at) + 1, len(self.lines))
        return detailed(DiffError(f"Line {line}: {cause}."), line=line)

    def read(self) -> list[DiffFile]:
        while self.at < len(self.lines):
            line = self.peek()
            if line.startswith("diff --git "):
                self.git_file()
            elif self.at_names():
                self.plain_file()
            elif (binary := _BINARY.fullmatch(line)) and " and " in line:
                self.add(path_of(*two_names(binary[1], " and ")), "modified", [self.take()], binary=True)
            else:
                self.other(line)
        if not self.files and (filled := [i for i, line in enumerate(self.lines) if line.strip()]):
            if any(line.lstrip("> \t").startswith(("diff --git ", "@@ -")) for line in self.lines):
                raise self.error("the diff is indented or quoted. Remove that from every line", filled[0])
            raise self.error(
                "this is not a diff: it has no patch text. Pass the output of git diff or diff -u", filled[0]
            )
        return self.files

    def at_names(self) -> bool:
        return self.peek().startswith("--- ") and self.peek(1).startswith("+++ ")

    def names_include(self, path: str) -> bool:
        """If not, a plain diff follows a git header that has no hunks, and is about another file."""
        return any(_name_in(self.peek(ahead)).endswith(path) for ahead in (0, 1))

    def other(self, line: str) -> None:
        """A line between files: a commit message, a mail header, a summary, or a sign of trouble."""
        refused = _ALWAYS_REFUSED if self.place == "message" else _ALWAYS_REFUSED | _REFUSED_OUTSIDE_MESSAGES
        for pattern, cause in refused.items():
            if re.match(pattern, line[:_MAX_HEADER_LINE]):
                raise self.error(cause)
        signature = line.rstrip(" ") == "--" and re.match(r"[^-+ @]", self.peek(1))
        if signature or _MESSAGE_START.match(line):
            self.place, self.deleted_type = "message", ""
        elif self.place == "changes" and line.startswith(("+", "-")):
            cut_header = line.startswith("--- ") and self.at + 1 == len(self.lines)
            raise self.error(_TRUNCATED.format("it ends inside a header") if cut_header else _LONGER)
        self.at += 1

    def add(
        self,
        path: str,
        status: Status,
        header: list[str],
        hunks: tuple[Hunk, ...] = (),
        *,
        binary: bool = False,
        old_path: str | None = None,
    ) -> None:
        text = "\n".join(header) + "\n"
        self.files.append(DiffFile(path, old_path, status, binary, hunks, text, self.at))
        self.place = "changes"

    def git_file(self) -> None:
        start, header, fields = self.at, [self.take()], {}
        while field := _GIT_FIELD.fullmatch(self.peek()):
            fields[field[1]] = field[2] if field[1].endswith(("from", "to")) else field[2].rstrip()
            header.append(self.take())
        path = path_of(*two_names(header[0].removeprefix("diff --git "), " "))
        hunks: tuple[Hunk, ...] = ()
        binary = bool(_BINARY.fullmatch(self.peek())) or self.peek() == "GIT binary patch"
        status, old_path = _git_status(fields)
        moved_to = unquote(fields.get("rename to") or fields.get("copy to") or "")
        path = moved_to or path
        if binary:
            self.binary_body(header)
        elif self.at_names() and (self.names_include(path) or not _complete_without_hunks(fields)):
            old, new, hunks = self.names_and_hunks(header)
            if NO_FILE not in (old, new):
                path = moved_to or path_of(old, new)
            elif status == "modified":
                status = "added" if old == NO_FILE else "deleted"
        elif not _complete_without_hunks(fields):
            if self.peek().startswith("@@"):
                self.other(self.peek())
            raise self.error(_TRUNCATED.format("a file has a header but no hunk"), start)
        self.add(path, status, header, hunks, binary=binary, old_path=old_path)
        self.pair_type_change(fields)

    def binary_body(self, header: list[str]) -> None:
        if _BINARY.fullmatch(self.peek()):
            header.append(self.take())
            return
        self.at += 1
        header.append("GIT binary patch")
        while self.at < len(self.lines) and _BINARY_PATCH.fullmatch(self.peek()):
            self.at += 1

    def pair_type_change(self, fields: dict[str, str]) -> None:
        """A deletion, then an addition of the same path as another type of file, is one change."""
        old_type, new_type = self.deleted_type, fields.get("new file mode", "")[:2]
        self.deleted_type = fields.get("deleted file mode", "")[:2]
        if old_type and new_type and old_type != new_type and self.files[-2].path == self.files[-1].path:
            old, new = self.files[-2:]
            if old.binary == new.binary:  # Otherwise only one half can be judged, so they stay apart.
                self.files[-2:] = [
                    replace(old, status="typechange", hunks=old.hunks + new.hunks, _halves=(old, new))
                ]

    def plain_file(self) -> None:
        header: list[str] = []
        old, new, hunks = self.names_and_hunks(header)
        # diff -N marks the missing side with the start of the epoch.
        old_is_epoch, new_is_epoch = (bool(_EPOCH.match(line.partition("\t")[2])) for line in header)
        status: Status = "modified"
        if old == NO_FILE or (old_is_epoch and hunks[0].old_start == 0):
            status = "added"
        elif new == NO_FILE or (new_is_epoch and hunks[0].new_start == 0):
            status = "deleted"
        self.add(path_of(old, new), status, header, hunks)

    def names_and_hunks(self, header: list[str]) -> tuple[str, str, tuple[Hunk, ...]]:
        # A CR after a header was added on saving. Elsewhere it belongs to the file under change.
        saved_with_crlf = self.lines[self.at].endswith("\r")
        header += [self.take(), self.take()]
        old, new = map(_name_in, header[-2:])
        hunks = []
        while True:
            blanks = 0
            while self.at + blanks < len(self.lines) and not self.peek(blanks):
                blanks += 1
            if not self.peek(blanks).startswith("@@ "):
                break
            self.at += blanks
            hunks.append(self.hunk(saved_with_crlf))
        if not hunks:
            self.other(self.peek())
            raise self.error(_TRUNCATED.format("a file has a header but no hunk"), self.at - 1)
        return old, new, tuple(hunks)

    def hunk(self, saved_with_crlf: bool) -> Hunk:
        if not (header := _HUNK.fullmatch(self.peek())):
            raise self.error("a hunk header is malformed. It should read like '@@ -1,4 +1,5 @@'")
        old_start, old_count, new_start, new_count = (int(number or 1) for number in header.groups()[:4])
        lines, start, rows = self.lines, self.at, list[str]()
        olds, news, added, removed = old_count, new_count, 0, 0
        at = start + 1
        while at < len(lines) and (olds > 0 or news > 0 or lines[at].startswith("\\ ")):
            row = lines[at].removesuffix("\r") if saved_with_crlf else lines[at]
            if row in ("", "\r"):  # Editors, and diff.suppressBlankEmpty, drop a blank line's marker.
                row = " " + row
            marker = row[0]
            if marker == " ":
                olds, news = olds - 1, news - 1
            elif marker == "+":
                news, added = news - 1, added + 1
            elif marker == "-":
                olds, removed = olds - 1, removed + 1
            elif marker != "\\" or not rows:
                break
            rows.append(row)
            at += 1
        self.at = at
        if olds or news or not (added or removed):
            raise self.hunk_error(start, too_long=min(olds, news) < 0, unchanged=not (olds or news))
        if self.peek().startswith(" ") and self.peek().strip():
            raise self.error(_LONGER)
        body = "\n".join(rows) + "\n"
        return Hunk(old_start, old_count, new_start, new_count, header[5], added, removed, body)

    def hunk_error(self, start: int, *, too_long: bool, unchanged: bool) -> DiffError:
        nearby = self.lines[start + 1 : self.at + 20]
        if self.peek().startswith("\x1b["):
            return self.error(_COLOUR)
        if not any(line.startswith(("+", "-")) for line in self.lines[start + 1 : self.at]) and any(
            _WORD_DIFF.search(line) for line in nearby
        ):
            return self.error("this is a word diff. Rerun without --word-diff")
        if unchanged:
            return self.error("a hunk changes nothing. Produce the diff again, without editing it", start)
        return self.error(
            _LONGER if too_long else _TRUNCATED.format("a hunk is shorter than its header says")
        )


def _name_in(line: str) -> str:
    """A tab ends a name that has spaces, so without one, trailing spaces are no part of it."""
    name, tab, _ = line[4:].partition("\t")
    return unquote(name if tab else name.rstrip(" "))


def _git_status(fields: dict[str, str]) -> tuple[Status, str | None]:
    if "rename from" in fields:
        return "renamed", unquote(fields["rename from"])
    if "copy from" in fields:
        return "copied", unquote(fields["copy from"])
    if "new file mode" in fields:
        return "added", None
    return "deleted" if "deleted file mode" in fields else "modified", None


def _complete_without_hunks(fields: dict[str, str]) -> bool:
    """True for an empty file, a change of mode, and an exact rename or copy."""
    if "index" in fields:
        return bool(_EMPTY_FILE.fullmatch(fields["index"]))
    if fields.get("similarity index", "100%") != "100%":
        return False
    return not fields.keys().isdisjoint(
        {"new mode", "rename to", "copy to", "new file mode", "deleted file mode"}
    )
