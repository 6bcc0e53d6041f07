"""Reading a diff so that no change in it is lost.

The input is a run of entries (one file's change each, read by `entries`) with other text between them.
The invariant: outside a commit message, each line is understood or is the cause of a `DiffError`. So free
text is passed over only where something known opened it, and `Place` says what that was. Even there, a line
that looks like a change is refused unless the format shows it to be a quotation.

The parser is our own on purpose. unidiff 1.0.1 reads a coloured diff or an error page as zero files, and a
merge diff as zero hunks, so a gate would pass a change that nobody judged.
"""

import base64
import re
from collections import Counter
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ...errors import DiffError, detailed
from ...support.files import as_text
from ..hunks import DiffFile
from ..protocol import Skipped
from . import causes, mail, subversion
from .entries import Entries
from .lines import Lines


class Place(Enum):
    """Where a line stands, which decides what it may say."""

    START = auto()
    """Nothing but blank lines so far."""
    DESCRIPTION = auto()
    """Prose that opens the input, as in a quilt patch. A blank line or `---` must close it."""
    UNKNOWN = auto()
    """The input opens with something else. It will be refused, and is read on only to choose the error."""
    MESSAGE = auto()
    """The unindented message of a mail or a Mercurial changeset. It may quote a change."""
    NOTES = auto()
    """Prose that may not look like a change, such as what follows a mail's `---`."""
    LOG = auto()
    """Like NOTES, but an indented line is a message and may say anything."""
    SIGNATURE = auto()
    """Like NOTES, as far as a blank line."""
    CHANGES = auto()
    """After an entry. There is no free text here."""


_COMMIT = re.compile(r"\0?commit [0-9a-f]{4,64}(?: |$)")
_ONE_LINE_COMMIT = re.compile(r"(?:From )?(?:[0-9a-f]{7,40}|[0-9a-f]{64})(?: |$)")
_NOT_PROSE = re.compile(r"(?!--- *$)[-+<>{\\\s]")  # An error page, or a diff that has lost its top.
_INDENTED_NOTES = re.compile(r"(?:Notes|Interdiff|Range-diff)\b.*: *$")
_COVER_LETTER = re.compile(r"\b0+/[0-9]+\]")
# One of these makes a block of fields the head of a message. Alone, "fatal: ..." would look like one too.
_MESSAGE_FIELDS = {"from", "subject", "description", "author", "changeset", "tagger", "mime-version"}
_TOTAL = re.compile(r" ([0-9]{1,9}) files? changed(?:, [0-9]+ \w+\([+-]\))* *$")
_ONE_FILE_SUMMARY = re.compile(r"(?:[0-9]+|-)\t(?:[0-9]+|-)\t.|:[0-7]{6} [0-7]{6} [0-9a-f]")
_STAT = re.compile(
    r" \S.* \| +(?:[0-9]+|Bin)\b| (?:create mode|delete mode|mode change|rename|copy|rewrite) | +[0-9.]+% "
)
_SAYS_NOTHING = re.compile(
    r"(?:```|~~~)[`~]*(?:diff|patch)? *$|(?:base-commit|prerequisite-[a-z-]+|change-id): \S+ *$"
    r"|warning: .*LF will be replaced by |The file will have its original line endings|Entering '.+' *$"
    r"|Files .+ are identical *$"
)
# As base64, "From " and "diff ": how Gerrit and Gitiles serve a patch.
_SERVED_AS_BASE64 = ("RnJvbS", "ZGlmZi")


def parse(text: str) -> tuple[list[DiffFile], list[Skipped]]:
    """The files of a diff, and the changes that it names without showing."""
    if text.startswith(_SERVED_AS_BASE64):
        with suppress(ValueError):  # Then it is read as it stands, and refused.
            text = as_text(base64.b64decode("".join(text.split()), validate=True))
    if "\n" not in text and "\r" in text.strip():
        raise detailed(DiffError("Line 1: the lines end in CR alone. Save the diff with LF or CRLF."), line=1)
    if line := causes.line_of_appended_utf8(text):  # Checked first, as it could pass for a commit message.
        raise detailed(DiffError(f"Line {line}: {causes.UTF8_AFTER_UTF16}."), line=line)
    reader = _Reader(text)
    entries = reader.read()
    if not (entries.files or entries.skipped) and text.strip():
        raise reader.not_a_diff()
    return entries.files, list(dict.fromkeys(entries.skipped))


class _Doubt(NamedTuple):
    """A line in a commit message that looks like a change. A `---` further on shows it to be a quotation."""

    error: DiffError
    quotable: bool
    """True if a patch further on is also enough to show that the line is a quotation."""


class _Reader:
    def __init__(self, text: str, *, decoded: bool = False) -> None:
        self.lines = Lines(text)
        self.entries = Entries(self.lines)
        self.decoded = decoded
        self.place = Place.MESSAGE if decoded else Place.START
        self.fields_end = 0
        """Fields before this line are known to open no message."""
        self.unclosed_description: int | None = None
        """Where the description starts, while nothing sets it apart from what follows."""
        # What is known of the commit at hand.
        self.is_mail = decoded
        self.may_lack_patch = False
        self.doubt: _Doubt | None = None
        self.entry_in_message: int | None = None
        """Where its first entry starts, if no `---` came before."""
        self.listed = Counter[str]()
        """How many files each kind of summary has listed since the last entry."""
        self.files_promised = 0
        self.summary_line: int | None = None

    def read(self) -> Entries:
        try:
            while self.lines.remain():
                start = self.lines.at
                if not (self._entry(start) or self._message_start()):
                    self._other_line()
            self._end_commit()
        except DiffError:
            if self.entry_in_message is not None and self._message_goes_on():
                raise self.lines.error(causes.DIFF_IN_MESSAGE, self.entry_in_message) from None
            raise
        return self.entries

    def not_a_diff(self) -> DiffError:
        first = next(at for at, line in enumerate(self.lines.raw) if line.strip())
        return self.lines.error(causes.NOT_A_DIFF, first)

    def _entry(self, start: int) -> bool:
        opens_in_message = self.place is Place.MESSAGE and self.is_mail
        before = self.entry_in_message
        if opens_in_message:  # Set first, because a quoted diff is often abridged and fails to read.
            self.entry_in_message = start
        if not self.entries.read():
            self.entry_in_message = before
            return False
        self._check_opening()
        if self.doubt and not self.doubt.quotable:
            raise self.doubt.error
        self.place, self.doubt = Place.CHANGES, None
        self.listed.clear()
        self.files_promised -= 1
        return True

    def _check_opening(self) -> None:
        if self.unclosed_description is not None:
            raise self.lines.error(causes.UNKNOWN_OPENING, self.unclosed_description)

    def _message_goes_on(self) -> bool:
        """Whether the `---` that ends a mail's message is still ahead."""
        for line in self.lines.raw[self.lines.at :]:
            if line.rstrip() == "---" or mail.SEPARATOR.match(line):
                return line.startswith("-")
        return False

    def _begin_commit(self, place: Place, length: int) -> None:
        """Pass over the `length` lines that open a commit."""
        self._check_opening()
        self._end_commit()
        for ahead in range(length):
            if "\0" in self.lines.peek(ahead)[1:]:
                raise self.lines.error(causes.NUL, self.lines.at + ahead)
        self.lines.at += length
        self.place, self.is_mail, self.may_lack_patch = place, False, False
        self.entries.deleted_type = ""

    def _end_commit(self) -> None:
        self.entry_in_message = None
        if not self.may_lack_patch:
            if self.doubt:
                raise self.doubt.error
            self._check_summary()
        self.doubt, self.files_promised = None, 0
        self.listed.clear()

    def _check_summary(self) -> None:
        if self.files_promised > 0 and not self.decoded:  # A decoded mail's patch may be in its next part.
            cause = "the summary lists files that have no patch text. Rerun with -p, and keep all the output"
            raise self.lines.error(cause, self.summary_line)

    def _message_start(self) -> bool:
        """Read the lines that open a commit message, if they are here."""
        lines, line = self.lines, self.lines.peek()
        if mail.SEPARATOR.match(line):
            self._begin_commit(Place.MESSAGE, 1)
            self.is_mail = True
            self._fields(opens_mail=True)
        elif line.startswith("# HG changeset patch") or (
            line.startswith("tag ") and lines.peek(1).startswith("Tagger: ")
        ):
            self._begin_commit(Place.MESSAGE, 1)
        elif self._fields(opens_mail=False):
            pass
        elif self.place is Place.MESSAGE or (
            self.place is Place.DESCRIPTION and not lines.peek(1).startswith(("Author: ", "Merge: "))
        ):
            return False  # Prose may name other commits.
        elif _COMMIT.match(line):
            self._begin_commit(Place.LOG, 1)
            self.may_lack_patch = lines.peek().startswith("Merge: ")
        elif _ONE_LINE_COMMIT.match(line):
            self._begin_commit(Place.NOTES, 1)
        elif self.place in (Place.START, Place.CHANGES) and subversion.take_log_message(lines):
            self._begin_commit(Place.CHANGES, 0)
        else:
            return False
        return True

    def _fields(self, *, opens_mail: bool) -> bool:
        """Read the `Name: value` lines of a mail, a Debian patch or `hg log`, if they are here."""
        lines = self.lines
        if lines.at < self.fields_end:
            return False
        fields, length = mail.fields_at(lines)
        self.fields_end = lines.at + length
        if not opens_mail and _MESSAGE_FIELDS.isdisjoint(fields):
            return False
        if mail.is_encoded(fields):
            self._begin_commit(Place.CHANGES, 0)
            self._encoded_mail(length, fields)
        elif "changeset" in fields:
            self._begin_commit(Place.MESSAGE if "description" in fields else Place.NOTES, length)
        elif opens_mail or self.place in (Place.START, Place.SIGNATURE, Place.CHANGES):
            self._begin_commit(Place.MESSAGE, length)
            self.is_mail = True
            self.may_lack_patch = bool(_COVER_LETTER.search(fields.get("subject", "")))
        else:
            return False
        return True

    def _encoded_mail(self, header_length: int, fields: dict[str, str]) -> None:
        start = self.lines.at
        if self.decoded:
            raise self.lines.error("it holds another encoded mail. Save each mail by itself, or as an mbox")
        cover_letter = bool(_COVER_LETTER.search(fields.get("subject", "")))
        promised = found = False
        for text in mail.take_encoded(self.lines, header_length):
            part = _Reader(text, decoded=True)
            part.may_lack_patch = cover_letter
            try:
                entries = part.read()
            except DiffError as error:
                inner = str(error).removesuffix(".").replace("Line", "line", 1)
                cause = f"in this mail, once decoded, {inner}"
                raise self.lines.error(cause, start) from None
            for file in entries.files:
                self.entries.adopt(file)
            self.entries.skipped += entries.skipped
            promised, found = promised or part.summary_line is not None, found or bool(entries.files)
        if promised and not (found or cover_letter):
            self.files_promised, self.summary_line = 1, start
            self._check_summary()

    def _other_line(self) -> None:
        """A line that starts neither an entry nor a commit."""
        line = self.lines.peek()
        if self.place is Place.UNKNOWN:
            if cause := causes.sign_of_change(line):
                raise self.lines.error(cause)
        elif not line.strip():
            self.unclosed_description = None
            if self.place is Place.SIGNATURE:
                self.place = Place.CHANGES
        elif self.place is Place.MESSAGE:
            self._message_line(line)
        elif self._summary(line) or (_SAYS_NOTHING.match(line) and not causes.sign_of_change(line)):
            self.unclosed_description = None
        elif self.place is Place.CHANGES:
            self._signature_or_error(line)
        elif not (self.place is Place.LOG and line.startswith((" ", "\t")) and "\0" not in line):
            self._prose_line(line)
        self.lines.at += 1

    def _message_line(self, line: str) -> None:
        if self.is_mail and line.rstrip() == "---":
            self.place, self.doubt = Place.NOTES, None
        elif self.is_mail and line == "-- ":
            self.place = Place.SIGNATURE
        elif cause := causes.sign_of_change(line):
            if cause is causes.NUL:
                raise self.lines.error(cause)
            quotable = not causes.sign_of_change(line, in_message=True)
            if not self.doubt or (self.doubt.quotable and not quotable):
                self.doubt = _Doubt(self.lines.error(cause), quotable)

    def _summary(self, line: str) -> bool:
        """Read a line of --stat, --numstat, --raw or --summary, and note how many entries must follow."""
        if total := _TOTAL.match(line):
            kind, count = "total", int(total[1])
        elif _ONE_FILE_SUMMARY.match(line):
            kind = "raw" if line.startswith(":") else "numstat"
            count = 1
        elif _STAT.match(line) and not causes.sign_of_change(line):
            kind, count = "stat", 0
        else:
            return False
        if not self.listed:
            self._check_summary()
            self.summary_line = self.lines.at
        self.listed[kind] += count
        # People drop files from a saved patch and leave its summary as it was.
        saved = self.is_mail or self.place is Place.DESCRIPTION
        most = max(self.listed.values())
        self.files_promised = min(most, 1) if saved else most
        return True

    def _signature_or_error(self, line: str) -> None:
        lines = self.lines
        opens_footer = line.rstrip(" ") == "--" or line.startswith("_" * 20)  # A mailing list's has a rule.
        if opens_footer and re.match(r"[^-+ @]", lines.peek(1)):
            self.place, self.entries.deleted_type = Place.SIGNATURE, ""
            return
        if cause := causes.sign_of_change(line):
            raise lines.error(cause)
        if line.startswith("--- ") and not lines.remain(1):
            raise lines.error(causes.TRUNCATED.format("it ends inside a header"))
        if line.startswith(("+", "-", " ")):
            raise self._error_ahead() or lines.error(causes.LONGER)
        raise self.entries.missing_entry_error() or self._error_ahead() or lines.error(causes.UNKNOWN)

    def _error_ahead(self) -> DiffError | None:
        """The cause may show a few lines on, as with the stars of the context format."""
        for ahead in range(1, 4):
            cause = causes.sign_of_change(self.lines.peek(ahead))
            if cause and not self.lines.peek(ahead).startswith(("@@ ", "diff ", "Binary ", "+", "-")):
                return self.lines.error(cause, self.lines.at + ahead)
        return None

    def _prose_line(self, line: str) -> None:
        lines = self.lines
        cause = causes.sign_of_change(line)
        # Past its first line, a description may well quote the error that it mends.
        if cause and (cause is not causes.COMMAND_FAILED or self.place in (Place.START, Place.SIGNATURE)):
            raise lines.error(cause)
        if self.place is Place.START:
            self.place = Place.UNKNOWN if _NOT_PROSE.match(line) else Place.DESCRIPTION
            self.unclosed_description = lines.at
        if self.place is Place.DESCRIPTION:
            if line.startswith("#") or line.rstrip() == "---":
                self.unclosed_description = None
            elif self.unclosed_description is None:
                self.unclosed_description = lines.at
        elif self.place is Place.NOTES and _INDENTED_NOTES.match(line):
            self.place = Place.LOG
