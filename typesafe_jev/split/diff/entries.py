"""Reading the entries of a diff. An *entry* is the change to one file: a header, and then its hunks.

    Index: cart.py                      A lead-in. Some tools write one, and the header repeats what it says.
    ===============================
    diff --git a/cart.py b/cart.py      Git's header, which may have fields such as "index" or "rename from".
    index 83db48f..bf269f4 100644
    --- a/cart.py                       The name lines. In a plain diff, they are the whole header.
    +++ b/cart.py
    @@ -1 +1 @@                         A hunk.
    -total = net
    +total = net + tax

A binary file has a notice, such as "Binary files a/logo.png and b/logo.png differ", in place of hunks.

The counts in a hunk's header decide where the hunk ends, whatever its lines look like. So a diff that changes
a patch file is read correctly.

The lead-in is dropped, and the header is kept. Each part of the file is later sent under that header.
"""

import re

from ...errors import DiffError
from ..hunks import DiffFile, Hunk, Status, as_type_change, placed_after
from ..protocol import Skipped
from . import causes, subversion
from .lines import Lines
from .paths import NO_FILE, path_of, two_names, unquote

_HUNK_HEADER = re.compile(r"@@ -([0-9]{1,12})(?:,([0-9]{1,12}))? \+([0-9]{1,12})(?:,([0-9]{1,12}))? @@ ?(.*)")
# Each of the three alternatives has two groups: the field's name, and its value.
_GIT_FIELD = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|(?:dis)?similarity index) ([0-9]+%?) *"
    r"|(index) (\w+\.\.\w+(?: [0-9]+)?) *"
    r"|((?:rename|copy) (?:from|to)) (.+)"
)
# A header with one of these fields describes a change even if no hunk follows.
_FIELDS_OF_A_CHANGE = frozenset({"new mode", "rename to", "copy to", "new file mode", "deleted file mode"})
# An "index" field in which each side is missing (zeros) or is the empty file, whose hash starts with e69d in
# SHA-1 and with 473a in SHA-256.
_INDEX_OF_EMPTY_FILE = re.compile(r"(?:0+|e69d\w*|473a\w*)\.\.(?:0+|e69d\w*|473a\w*)(?: \d+)?")

# Each of these two notices is a whole entry, with no header above it.
_GNU_BINARY = re.compile(r"Binary files (.+) differ *")
_MERCURIAL_BINARY = re.compile(r"Binary file (.+) has changed *")
# This notice follows git's header. Gerrit and Gitiles leave the paths out of it.
_BINARY_NOTICE = re.compile(r"Binary files (?:.+ )?differ *|Binary file .+ has changed *")
# With --binary, git writes the file's content in blocks of base85.
_BINARY_BLOCK_HEADER = re.compile(r"(?:literal|delta) [0-9]+ *")
_BINARY_DATA = re.compile(r"[A-Za-z](?:[!-~]{5}){1,13} *")

# The lines that diff -r, Mercurial, CVS, Bazaar, quilt and IntelliJ write above the header.
_LEAD_IN = re.compile(
    r"diff (?!--git |--cc |--combined )|Index: |={20,} *$|RCS file: |retrieving revision "
    r"|=== (?:modified|added|removed|renamed) file |IDEA additional info:|Subsystem: com\.intellij|<\+>"
)
_MAX_LEAD_IN_LINES = 12

# A name line may end in a tab and the file's date. If the file does not exist on that side, diff -N writes
# the start of the Unix epoch in local time, and Subversion writes "(nonexistent)" or "(revision 0)".
_DATE_OF_MISSING_FILE = re.compile(
    r"1970-01-01 |1969-12-31 |(?:Thu Jan  1|Wed Dec 31) [0-9:]+ 19(?:70|69)"
    r"|(?:.*\t)?\((?:nonexistent|revision 0)\)"
)
# git diff --word-diff marks changes inside a line, as [-removed-] and {+added+}.
_WORD_DIFF = re.compile(r"\[-.{0,200}?-\]|\{\+.{0,200}?\+\}")

_NO_HUNK = causes.TRUNCATED.format("a file has a header but no hunk")
_SHORT_HUNK = causes.TRUNCATED.format("a hunk is shorter than its header says")


class EntryReader:
    """Reads one entry at a time from `lines`, and collects the results in `files` and `skipped`."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self.files: list[DiffFile] = []
        self.skipped: list[Skipped] = []
        # If the previous entry deleted a file, this is that file's type. See `_merge_type_change`.
        self._deleted_type = ""

    def read(self) -> bool:
        """Read the entry that starts at the current line. If none does, stay there and return False."""
        lines = self._lines
        start = lines.index
        line = lines.peek()
        if line.startswith("diff --git "):
            self._read_git_entry()
        elif self._is_at_name_lines():
            self._read_plain_entry()
        elif (path := _path_in_binary_notice(line)) is not None:
            self._add(path, "modified", [lines.take()], binary=True)
        elif not (self._read_subversion_entry() or self._read_entry_after_lead_in()):
            lines.index = start
            return False
        return True

    def append(self, file: DiffFile) -> None:
        """Add a file to `files`. It may come from another reader, as the files of a decoded mail do."""
        if self.files:
            file = placed_after(file, self.files[-1])
        self.files.append(file)
        self._deleted_type = ""

    def end_commit(self) -> None:
        """Stop the next entry from being merged with the previous one, which is in another commit."""
        self._deleted_type = ""

    def missing_entry_error(self) -> DiffError | None:
        """The error to raise if the current line is a lead-in, although `read` found no entry after it."""
        lines = self._lines
        if not _LEAD_IN.match(lines.peek()):
            return None
        for ahead in range(_MAX_LEAD_IN_LINES):
            if cause := causes.sign_of_change(lines.peek(ahead)):
                return lines.error(cause, lines.index + ahead)
        return lines.error(_NO_HUNK)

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
        header_text = "\n".join(header) + "\n"
        self.append(DiffFile(path, old_path, status, binary, hunks, header_text, self._lines.index))

    # Git's entries

    def _read_git_entry(self) -> None:
        lines = self._lines
        start = lines.index
        header, fields = self._take_git_header()
        status, old_path = _git_status(fields)

        # The "diff --git" line is ambiguous if a name has spaces. So the path comes from a "rename to" or
        # "copy to" field if there is one, and otherwise from the name lines if they name both sides.
        moved_to = unquote(fields.get("rename to") or fields.get("copy to") or "")
        if "diff --git " in moved_to and header[0].count("diff --git ") == 1:
            raise lines.error("two diffs were joined without a line break. Put one between them", start)
        path = moved_to or path_of(*two_names(header[0].removeprefix("diff --git "), " "))

        # If this entry needs no hunks, the next lines may belong to a plain diff of another file. In that
        # case, name lines or a binary notice are taken as this entry's only if they mention its path.
        needs_hunks = not _is_complete_without_hunks(fields)
        hunks: tuple[Hunk, ...] = ()
        if self._is_at_name_lines() and (needs_hunks or self._name_lines_mention(path)):
            old_name, new_name, hunks = self._take_name_lines_and_hunks(header)
            if NO_FILE not in (old_name, new_name):
                path = moved_to or path_of(old_name, new_name)
            elif status == "modified":
                status = "added" if old_name == NO_FILE else "deleted"
            # Name lines normally promise hunks, but Gerrit also writes them for an empty or renamed file. If
            # there is an "index" or "similarity index" field, `needs_hunks` has already been set from its
            # value. Without either, nothing shows that the content is unchanged, so hunks are required.
            if "index" not in fields and "similarity index" not in fields:
                needs_hunks = True

        binary = False
        if not hunks:
            binary = self._take_binary_change(header, must_mention=None if needs_hunks else path)
            if needs_hunks and not binary:
                raise self._no_hunk_error(start)

        previously_deleted_type = self._deleted_type
        self._add(path, status, header, hunks, binary=binary, old_path=old_path)
        self._merge_type_change(previously_deleted_type, _file_type(fields.get("new file mode", "")))
        self._deleted_type = _file_type(fields.get("deleted file mode", ""))

    def _take_git_header(self) -> tuple[list[str], dict[str, str]]:
        """Take the "diff --git" line and the fields under it. Return those lines, and the fields by name."""
        lines = self._lines
        header = [lines.take()]
        fields = {}
        while field := _GIT_FIELD.fullmatch(lines.peek()):
            name = field[1] or field[3] or field[5]
            fields[name] = field[2] or field[4] or field[6]
            header.append(lines.take())
        return header, fields

    def _take_binary_change(self, header: list[str], *, must_mention: str | None) -> bool:
        """Take a binary notice or a binary patch, if one is here, and add its first line to `header`."""
        lines = self._lines
        line = lines.peek()
        if _BINARY_NOTICE.fullmatch(line):
            # A path cannot be looked for in a notice that has quoted names, or that has no names at all.
            # Names go between the two words, as in "Binary files a/x and b/x differ".
            has_names = "files differ" not in line
            can_be_checked = has_names and '"' not in line
            if can_be_checked and must_mention is not None and must_mention not in line:
                return False
            header.append(lines.take())
            return True
        if line.rstrip(" ") != "GIT binary patch":
            return False
        header.append("GIT binary patch")
        lines.index += 1
        while _BINARY_BLOCK_HEADER.fullmatch(lines.peek()):
            lines.index += 1
            while _BINARY_DATA.fullmatch(lines.peek()):
                lines.index += 1
            if lines.has_line() and not lines.peek().strip():  # A blank line ends each block.
                lines.index += 1
        return True

    def _merge_type_change(self, deleted_type: str, added_type: str) -> None:
        """Replace the last two files with one, if together they change a file's type.

        When a regular file becomes a symbolic link, for example, git writes a deletion and then an addition.
        """
        if not deleted_type or not added_type or deleted_type == added_type:
            return
        deletion, addition = self.files[-2:]
        # If only one of the two is binary, they stay apart, so that the other can still be judged.
        if deletion.path == addition.path and deletion.binary == addition.binary:
            self.files[-2:] = [as_type_change(deletion, addition)]

    # Other tools' entries

    def _read_plain_entry(self) -> None:
        header: list[str] = []
        old_name, new_name, hunks = self._take_name_lines_and_hunks(header)
        if not hunks:
            raise self._no_hunk_error(self._lines.index - 1)
        old_line, new_line = header
        status: Status = "modified"
        # A real file can be dated 1970 too, so the hunk must confirm that the side is empty.
        if old_name == NO_FILE or (_has_date_of_missing_file(old_line) and hunks[0].old_start == 0):
            status = "added"
        elif new_name == NO_FILE or (_has_date_of_missing_file(new_line) and hunks[0].new_start == 0):
            status = "deleted"
        self._add(path_of(old_name, new_name), status, header, hunks)

    def _read_entry_after_lead_in(self) -> bool:
        """Skip a lead-in and read the entry under it. On False, the caller must move the cursor back."""
        lines = self._lines
        start = lines.index
        while _LEAD_IN.match(lines.peek()):
            length = lines.index - start
            announces_another_file = length > 0 and lines.peek().startswith("Index: ")
            if announces_another_file or length == _MAX_LEAD_IN_LINES:
                return False
            lines.index += 1
        return lines.index > start and self.read()

    def _read_subversion_entry(self) -> bool:
        """Read an entry that starts with "Index: PATH" and a line of "=". Its content may be missing."""
        lines = self._lines
        path = subversion.index_path(lines)
        if not path:
            return False
        start = lines.index
        header = [lines.take(), lines.take()]
        if lines.peek().startswith(("RCS file: ", "diff -u", "diff -N")):
            lines.index = start  # CVS starts with the same two lines, but they are only a lead-in there.
            return False

        files_before = len(self.files)
        if notice := subversion.take_binary_notice(lines):
            self._add(path, "modified", header + notice, binary=True)
        elif not self._is_at_header_of(path):
            path, reason = subversion.without_content(path)
            self.skipped.append(Skipped(path, reason))
        elif not subversion.skip_header_without_hunks(lines):
            self.read()

        if subversion.skip_properties(lines):
            # A binary file is reported as skipped already.
            is_binary = any(file.binary for file in self.files[files_before:])
            if not is_binary:
                self.skipped.append(Skipped(path, "Subversion properties"))
        return True

    def _is_at_header_of(self, path: str) -> bool:
        """True if the current line starts a header for `path`.

        The name is checked because a Subversion entry may have no content. The header that follows it could
        then belong to another tool's diff of another file.
        """
        lines = self._lines
        line = lines.peek()
        name = path.replace("\\", "/").rpartition("/")[2]
        is_root_folder = name == "."
        if self._is_at_name_lines():
            return is_root_folder or name in line or name in lines.peek(1)
        if line.startswith("diff --git ") or _GNU_BINARY.fullmatch(line):
            has_quoted_names = '"' in line  # Those may be escaped, so the name cannot be looked for.
            return is_root_folder or name in line or has_quoted_names
        return False

    # Name lines and hunks, which all tools write alike

    def _is_at_name_lines(self) -> bool:
        return self._lines.peek().startswith("--- ") and self._lines.peek(1).startswith("+++ ")

    def _name_lines_mention(self, path: str) -> bool:
        old_name = _name_in(self._lines.peek())
        new_name = _name_in(self._lines.peek(1))
        return old_name.endswith(path) or new_name.endswith(path)

    def _take_name_lines_and_hunks(self, header: list[str]) -> tuple[str, str, tuple[Hunk, ...]]:
        """Add the two name lines to `header`. Return the old name, the new name and the hunks under them."""
        lines = self._lines
        # If even a header ends in CR, the whole diff was saved with CRLF. Otherwise, a CR at the end of a
        # hunk's line is content of the changed file, and must be kept.
        saved_with_crlf = lines.raw[lines.index].endswith("\r")
        old_line = lines.take()
        new_line = lines.take()
        header += [old_line, new_line]

        hunks = []
        while lines.peek(lines.count_empty()).startswith("@@ "):
            lines.index += lines.count_empty()
            hunks.append(_read_hunk(lines, saved_with_crlf))
        return _name_in(old_line), _name_in(new_line), tuple(hunks)

    def _no_hunk_error(self, header_index: int) -> DiffError:
        # The line that stands where the hunk should be may show why it is missing.
        if cause := causes.sign_of_change(self._lines.peek()):
            return self._lines.error(cause)
        return self._lines.error(_NO_HUNK, header_index)


def _read_hunk(lines: Lines, saved_with_crlf: bool) -> Hunk:
    header = _HUNK_HEADER.fullmatch(lines.peek())
    if not header:
        raise lines.error("a hunk header is malformed. It should read like '@@ -1,4 +1,5 @@'")
    old_start = int(header[1])
    old_count = int(header[2] or 1)  # A count of 1 is left out.
    new_start = int(header[3])
    new_count = int(header[4] or 1)
    heading = header[5]

    # This loop runs for nearly every line of a diff, so it uses local variables and not `lines.peek`.
    raw = lines.raw
    end = len(raw)
    start = lines.index
    index = start + 1
    old_remaining = old_count
    new_remaining = new_count
    added = 0
    removed = 0
    body_lines: list[str] = []
    # The note "\ No newline at end of file" belongs to the hunk, but the header does not count it.
    while index < end and (old_remaining > 0 or new_remaining > 0 or raw[index].startswith("\\ ")):
        line = raw[index]
        if saved_with_crlf:
            line = line.removesuffix("\r")
        if line in ("", "\r"):
            # Editors, and git's diff.suppressBlankEmpty, drop the space that marks a blank line as context.
            line = " " + line
        marker = line[0]
        if marker == " ":
            old_remaining -= 1
            new_remaining -= 1
        elif marker == "+":
            new_remaining -= 1
            added += 1
        elif marker == "-":
            old_remaining -= 1
            removed += 1
        elif marker != "\\" or not body_lines:
            break  # The hunk has ended early. Even the note is allowed only after a line.
        body_lines.append(line)
        index += 1
    lines.index = index

    if old_remaining < 0 or new_remaining < 0:
        raise _other_format_error(lines, start) or lines.error(causes.LONGER)
    if old_remaining > 0 or new_remaining > 0:
        raise _other_format_error(lines, start) or lines.error(_SHORT_HUNK)
    if added == 0 and removed == 0:
        cause = "a hunk changes nothing. Produce the diff again, without editing it"
        raise _other_format_error(lines, start) or lines.error(cause, start)

    # A hunk that is one line short on each side can swallow the next file's name lines, because they look
    # like a removed line and an added one. This can be detected if the diff has context lines. In such a
    # diff, a hunk that is followed by another hunk of the same file always ends in context. So a hunk that
    # ends in "---" and "+++", directly before "@@", must have swallowed the next file's name lines.
    has_context = old_count > removed
    if has_context and lines.peek().startswith("@@ ") and _ends_in_name_lines(body_lines):
        raise lines.error(_SHORT_HUNK, index - 2)

    body = "\n".join(body_lines) + "\n"
    return Hunk(old_start, old_count, new_start, new_count, heading, added, removed, body)


def _ends_in_name_lines(body_lines: list[str]) -> bool:
    return body_lines[-1].startswith("+++ ") and body_lines[-2].startswith("--- ")


def _other_format_error(lines: Lines, hunk_start: int) -> DiffError | None:
    """The error for a hunk that could not be read because the diff is coloured, or is a word diff."""
    if lines.peek().startswith("\x1b["):
        return lines.error(causes.COLOUR)
    lines_read = lines.raw[hunk_start + 1 : lines.index]
    if any(line.startswith(("+", "-")) for line in lines_read):
        return None  # A word diff does not mark whole lines.
    nearby_lines = lines.raw[hunk_start + 1 : lines.index + 20]
    if any(_WORD_DIFF.search(line) for line in nearby_lines):
        return lines.error("this is a word diff. Rerun without --word-diff")
    return None


def _path_in_binary_notice(line: str) -> str | None:
    """The file that the line names, if the line is a binary notice from GNU diff or Mercurial."""
    notice = _GNU_BINARY.fullmatch(line)
    if notice and " and " in notice[1]:
        return path_of(*two_names(notice[1], " and "))
    notice = _MERCURIAL_BINARY.fullmatch(line)
    return notice[1] if notice else None


def _name_in(name_line: str) -> str:
    """The file's name in a line that starts with "--- " or "+++ "."""
    name, tab, _date = name_line[4:].partition("\t")
    if not tab:
        # Tools put a tab after a name that has spaces. Without that tab, trailing spaces are only padding.
        name = name.rstrip(" ")
    return unquote(name)


def _has_date_of_missing_file(name_line: str) -> bool:
    date = name_line.partition("\t")[2]
    return _DATE_OF_MISSING_FILE.match(date) is not None


def _file_type(mode: str) -> str:
    """The type in a git mode: 10 for a regular file, 12 for a symbolic link and 16 for a submodule."""
    return mode[:2]


def _git_status(fields: dict[str, str]) -> tuple[Status, str | None]:
    """The file's status, and its old path if it was renamed or copied."""
    if "rename from" in fields:
        return "renamed", unquote(fields["rename from"])
    if "copy from" in fields:
        return "copied", unquote(fields["copy from"])
    if "new file mode" in fields:
        return "added", None
    if "deleted file mode" in fields:
        return "deleted", None
    return "modified", None


def _is_complete_without_hunks(fields: dict[str, str]) -> bool:
    """True for an empty file, a change of mode, and an exact rename or copy."""
    if "index" in fields:
        return _INDEX_OF_EMPTY_FILE.fullmatch(fields["index"]) is not None
    if fields.get("similarity index", "100%") != "100%":
        return False
    return any(name in _FIELDS_OF_A_CHANGE for name in fields)
