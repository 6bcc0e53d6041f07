"""Reading one file's entry in a diff: its header, in any tool's dialect, and its hunks.

A hunk is read by the counts in its header and never by the look of its lines, so a diff of a diff is safe.
An entry keeps only the header lines that belong to the unified format, and those are what a part sends.
"""

import re
from dataclasses import replace

from ...errors import DiffError
from ..hunks import DiffFile, Hunk, Status
from ..protocol import Skipped
from . import causes, subversion
from .lines import Lines
from .paths import NO_FILE, path_of, two_names, unquote

_HUNK = re.compile(r"@@ -([0-9]{1,12})(?:,([0-9]{1,12}))? \+([0-9]{1,12})(?:,([0-9]{1,12}))? @@ ?(.*)")
_GIT_FIELD = re.compile(
    r"(?:(old mode|new mode|new file mode|deleted file mode|(?:dis)?similarity index) ([0-9]+%?) *"
    r"|(index) (\w+\.\.\w+(?: [0-9]+)?) *|((?:rename|copy) (?:from|to)) (.+))"
)
_GNU_BINARY = re.compile(r"Binary files (.+) differ *")
_MERCURIAL_BINARY = re.compile(r"Binary file (.+) has changed *")
# Under a header that names the file. Gerrit and Gitiles name no paths in it.
_BINARY_NOTICE = re.compile(r"Binary files (?:.+ )?differ *|Binary file .+ has changed *")
_BINARY_BLOCK = re.compile(r"(?:literal|delta) [0-9]+ *")
_BINARY_DATA = re.compile(r"[A-Za-z](?:[!-~]{5}){1,13} *")
# What diff -r, Mercurial, CVS, Bazaar, quilt and IntelliJ write above the header. The header repeats it.
_LEAD_IN = re.compile(
    r"diff (?!--git |--cc |--combined )|Index: |={20,} *$|RCS file: |retrieving revision "
    r"|=== (?:modified|added|removed|renamed) file |IDEA additional info:|Subsystem: com\.intellij|<\+>"
)
_MAX_LEAD_IN = 12
_EMPTY_FILE = re.compile(r"(?:0+|e69d\w*|473a\w*)\.\.(?:0+|e69d\w*|473a\w*)(?: \d+)?")
# In place of a date: diff -N gives a missing side the start of the epoch, and Subversion has words for it.
_MISSING_SIDE = re.compile(
    r"1970-01-01 |1969-12-31 |(?:Thu Jan  1|Wed Dec 31) [0-9:]+ 19(?:70|69)"
    r"|(?:.*\t)?\((?:nonexistent|revision 0)\)"
)
_WORD_DIFF = re.compile(r"\[-.{0,200}?-\]|\{\+.{0,200}?\+\}")
_NO_HUNK = causes.TRUNCATED.format("a file has a header but no hunk")
_SHORT_HUNK = causes.TRUNCATED.format("a hunk is shorter than its header says")


class Entries:
    """Reads entries where `lines` stands, and gathers them in `files` and `skipped`."""

    def __init__(self, lines: Lines) -> None:
        self.lines = lines
        self.files: list[DiffFile] = []
        self.skipped: list[Skipped] = []
        self.deleted_type = ""
        """The type of the file that the previous entry deleted, as the first two digits of its mode."""

    def read(self) -> bool:
        """Read the entry that starts here, if one does."""
        lines, start = self.lines, self.lines.at
        if lines.peek().startswith("diff --git "):
            self._git_file()
        elif self._at_names():
            self._plain_file()
        elif (binary := _GNU_BINARY.fullmatch(lines.peek())) and " and " in binary[1]:
            self._add(path_of(*two_names(binary[1], " and ")), "modified", [lines.take()], binary=True)
        elif binary := _MERCURIAL_BINARY.fullmatch(lines.peek()):
            self._add(binary[1], "modified", [lines.take()], binary=True)
        elif not self._after_lead_in():
            lines.at = start
            return False
        return True

    def missing_entry_error(self) -> DiffError | None:
        """The error for lines that announce an entry that does not follow."""
        lines, start = self.lines, self.lines.at
        if not _LEAD_IN.match(lines.peek()):
            return None
        for ahead in range(_MAX_LEAD_IN):
            if cause := causes.sign_of_change(lines.peek(ahead)):
                return lines.error(cause, start + ahead)
        return lines.error(_NO_HUNK)

    def _after_lead_in(self) -> bool:
        lines, start = self.lines, self.lines.at
        if path := subversion.index_path(lines):
            header = [lines.take(), lines.take()]
            if self._subversion_file(path, header):
                return True
            lines.at = start
        for _ in range(_MAX_LEAD_IN):
            if not _LEAD_IN.match(lines.peek()):
                break
            if lines.at > start and lines.peek().startswith("Index: "):  # It announces another file.
                return False
            lines.at += 1
        return lines.at > start and not _LEAD_IN.match(lines.peek()) and self.read()

    def _subversion_file(self, path: str, header: list[str]) -> bool:
        """Read what follows `Index:` and its line of `=`. Return False if that is CVS's longer lead-in."""
        lines, known = self.lines, len(self.files)
        if lines.peek().startswith(("RCS file: ", "diff -u", "diff -N")):
            return False
        if notice := subversion.take_binary_notice(lines):
            self._add(path, "modified", header + notice, binary=True)
        elif not self._header_is_about(path):
            path, reason = subversion.without_content(path)
            self.skipped.append(Skipped(path, reason))
        elif (length := subversion.header_of_properties(lines)) is not None:
            lines.at += length
        else:
            self.read()
        if subversion.take_properties(lines) and not any(file.binary for file in self.files[known:]):
            self.skipped.append(Skipped(path, "Subversion properties"))
        return True

    def _header_is_about(self, path: str) -> bool:
        """An entry with no content may be followed by another tool's diff of another file."""
        lines, name = self.lines, path.replace("\\", "/").rpartition("/")[2]
        if self._at_names():
            return name in lines.peek() or name in lines.peek(1) or name == "."
        starts = lines.peek().startswith("diff --git ") or _GNU_BINARY.fullmatch(lines.peek())
        return bool(starts) and (name in lines.peek() or name == "." or '"' in lines.peek())

    def _at_names(self) -> bool:
        return self.lines.peek().startswith("--- ") and self.lines.peek(1).startswith("+++ ")

    def _add(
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
        self.adopt(DiffFile(path, old_path, status, binary, hunks, text, self.lines.at))

    def adopt(self, file: DiffFile) -> None:
        """Positions must rise, since parts are put in order by them. A decoded mail counts its own lines."""
        if self.files and file._position <= (last := self.files[-1]._position):
            halves = tuple(replace(half, _position=last + n) for n, half in enumerate(file._halves, 1))
            file = replace(file, _position=last + 1, _halves=halves)
        self.files.append(file)
        self.deleted_type = ""

    def _git_file(self) -> None:
        lines = self.lines
        start, header, fields = lines.at, [lines.take()], dict[str, str]()
        while field := _GIT_FIELD.fullmatch(lines.peek()):
            fields[field[1] or field[3] or field[5]] = field[2] or field[4] or field[6]
            header.append(lines.take())
        path = path_of(*two_names(header[0].removeprefix("diff --git "), " "))
        status, old_path = _git_status(fields)
        moved_to = unquote(fields.get("rename to") or fields.get("copy to") or "")
        if "diff --git " in moved_to and header[0].count("diff --git ") == 1:
            raise lines.error("two diffs were joined without a line break. Put one between them", start)
        path = moved_to or path
        hunks: tuple[Hunk, ...] = ()
        # After a header that needs no hunks, names or a notice may start a plain diff of another file.
        complete = _complete_without_hunks(fields)
        if self._at_names() and (not complete or self._names_include(path)):
            saved_with_crlf, old, new = self._names(header)
            if NO_FILE not in (old, new):
                path = moved_to or path_of(old, new)
            elif status == "modified":
                status = "added" if old == NO_FILE else "deleted"
            hunks = self._hunks(saved_with_crlf)
            # Gerrit writes names for an empty or merely renamed file too.
            complete = complete and ("index" in fields or "similarity index" in fields)
        binary = not hunks and self._binary_body(header, path if complete else "")
        if not (hunks or binary or complete):
            raise self._no_hunk(start)
        deleted_type = self.deleted_type
        self._add(path, status, header, hunks, binary=binary, old_path=old_path)
        self._pair_type_change(deleted_type, fields.get("new file mode", "")[:2])
        self.deleted_type = fields.get("deleted file mode", "")[:2]

    def _names_include(self, path: str) -> bool:
        return any(_name_in(self.lines.peek(ahead)).endswith(path) for ahead in (0, 1))

    def _no_hunk(self, start: int) -> DiffError:
        if cause := causes.sign_of_change(self.lines.peek()):
            return self.lines.error(cause)
        return self.lines.error(_NO_HUNK, start)

    def _binary_body(self, header: list[str], path: str) -> bool:
        """Read what stands for a binary file's change, if that is here and names no file but `path`."""
        lines, line = self.lines, self.lines.peek()
        if _BINARY_NOTICE.fullmatch(line) and (path in line or '"' in line or "files differ" in line):
            header.append(lines.take())
            return True
        if line.rstrip(" ") != "GIT binary patch":
            return False
        header.append("GIT binary patch")
        lines.at += 1
        while _BINARY_BLOCK.fullmatch(lines.peek()):
            lines.at += 1
            while _BINARY_DATA.fullmatch(lines.peek()):
                lines.at += 1
            if lines.remain() and not lines.peek().strip():
                lines.at += 1
        return True

    def _pair_type_change(self, old_type: str, new_type: str) -> None:
        """A deletion, then an addition of the same path as another type of file, is one change."""
        if old_type and new_type and old_type != new_type and self.files[-2].path == self.files[-1].path:
            old, new = self.files[-2:]
            if old.binary == new.binary:  # Otherwise only one half can be judged, so they stay apart.
                self.files[-2:] = [
                    replace(old, status="typechange", hunks=old.hunks + new.hunks, _halves=(old, new))
                ]

    def _plain_file(self) -> None:
        header: list[str] = []
        saved_with_crlf, old, new = self._names(header)
        if not (hunks := self._hunks(saved_with_crlf)):
            raise self._no_hunk(self.lines.at - 1)
        old_missing, new_missing = (bool(_MISSING_SIDE.match(line.partition("\t")[2])) for line in header)
        status: Status = "modified"
        if old == NO_FILE or (old_missing and hunks[0].old_start == 0):
            status = "added"
        elif new == NO_FILE or (new_missing and hunks[0].new_start == 0):
            status = "deleted"
        self._add(path_of(old, new), status, header, hunks)

    def _names(self, header: list[str]) -> tuple[bool, str, str]:
        """Whether the diff was saved with CRLF, then the old name and the new."""
        # A CR after a header was added on saving. Elsewhere it belongs to the file under change.
        saved_with_crlf = self.lines.raw[self.lines.at].endswith("\r")
        header += [self.lines.take(), self.lines.take()]
        return saved_with_crlf, _name_in(header[-2]), _name_in(header[-1])

    def _hunks(self, saved_with_crlf: bool) -> tuple[Hunk, ...]:
        lines, hunks = self.lines, []
        while lines.peek(lines.next_filled()).startswith("@@ "):
            lines.at += lines.next_filled()
            hunks.append(_read_hunk(lines, saved_with_crlf))
        return tuple(hunks)


def _read_hunk(lines: Lines, saved_with_crlf: bool) -> Hunk:
    if not (header := _HUNK.fullmatch(lines.peek())):
        raise lines.error("a hunk header is malformed. It should read like '@@ -1,4 +1,5 @@'")
    old_start, old_count, new_start, new_count = (int(number or 1) for number in header.groups()[:4])
    raw, start, rows = lines.raw, lines.at, list[str]()
    olds, news, added, removed = old_count, new_count, 0, 0
    at, end = start + 1, len(raw)
    while at < end and (olds > 0 or news > 0 or raw[at].startswith("\\ ")):
        row = raw[at].removesuffix("\r") if saved_with_crlf else raw[at]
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
    lines.at = at
    if olds or news or not (added or removed):
        raise _hunk_error(lines, start, too_long=min(olds, news) < 0, unchanged=not (olds or news))
    if lines.peek().startswith("@@ ") and old_count > removed and _ends_in_names(rows):
        # A hunk with context ends in context unless it is the file's last, so these name the next file.
        raise lines.error(_SHORT_HUNK, at - 2)
    body = "\n".join(rows) + "\n"
    return Hunk(old_start, old_count, new_start, new_count, header[5], added, removed, body)


def _ends_in_names(rows: list[str]) -> bool:
    return rows[-1].startswith("+++ ") and rows[-2].startswith("--- ")


def _hunk_error(lines: Lines, start: int, *, too_long: bool, unchanged: bool) -> DiffError:
    if lines.peek().startswith("\x1b["):
        return lines.error(causes.COLOUR)
    marked = any(line.startswith(("+", "-")) for line in lines.raw[start + 1 : lines.at])
    if not marked and any(_WORD_DIFF.search(line) for line in lines.raw[start + 1 : lines.at + 20]):
        return lines.error("this is a word diff. Rerun without --word-diff")
    if unchanged:
        return lines.error("a hunk changes nothing. Produce the diff again, without editing it", start)
    return lines.error(causes.LONGER if too_long else _SHORT_HUNK)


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
    if "deleted file mode" in fields:
        return "deleted", None
    return "modified", None


def _complete_without_hunks(fields: dict[str, str]) -> bool:
    """True for an empty file, a change of mode, and an exact rename or copy."""
    if "index" in fields:
        return bool(_EMPTY_FILE.fullmatch(fields["index"]))
    if fields.get("similarity index", "100%") != "100%":
        return False
    return not fields.keys().isdisjoint(
        {"new mode", "rename to", "copy to", "new file mode", "deleted file mode"}
    )
