"""Reading a whole diff, so that no change in it is lost.

The input is a series of *entries*, each of which is the change to one file. `entries.py` reads those. This
file deals with the text between them: commit messages, mail headers, summaries from --stat, and signatures.

The danger is that such text stands for a change, as the line "Only in b: secrets.env" does. If the parser
skipped that line, a gate would pass a change that nobody judged. So two rules hold:

1. Free text is skipped only where a known format allows it, such as under the header of a commit. Anywhere
   else, a line that the parser does not understand raises `DiffError`.
2. Even in free text, a line that looks like a change is refused, unless the format proves that the line is
   only a quotation. `causes.sign_of_change` says which lines look like a change.

The reader is a state machine, whose state is the `_Section` that the current line is in. For example, it goes
through these sections in the output of git format-patch:

    From 1a2b3c4 Mon Sep 17 00:00:00 2001       START, until this line and its fields open a commit
    Subject: [PATCH] Add tax

    The total left out the tax.                 MESSAGE
    ---
     cart.py | 2 +-                             NOTES. This summary promises that an entry will follow
     1 file changed

    diff --git a/cart.py b/cart.py              CHANGES
    ...
    --
    2.43.0                                      SIGNATURE

The parser is our own on purpose. unidiff 1.0.1 reads a coloured diff or an error page as zero files, and a
merge diff as zero hunks.
"""

import base64
import re
from collections import Counter
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple

from ...errors import DiffError
from ...support.files import as_text
from ..hunks import DiffFile
from ..protocol import Skipped
from . import causes, mail, subversion
from .entries import EntryReader
from .lines import Lines, error_on_line


class _Section(Enum):
    """The part of the input that a line is in. It decides what the line is allowed to say."""

    START = auto()
    """There have been only blank lines so far."""
    DESCRIPTION = auto()
    """Prose at the start of the input, as in a quilt patch. A blank line or "---" must end it."""
    UNKNOWN = auto()
    """The input starts with something else, and will be refused. Reading goes on to find the best error."""
    MESSAGE = auto()
    """The unindented message of a mail, a tag or a Mercurial changeset. It may quote a change."""
    NOTES = auto()
    """Prose in which no line is allowed to look like a change, such as what follows a mail's "---"."""
    LOG = auto()
    """Like NOTES, except that an indented line may say anything, because git log indents messages."""
    SIGNATURE = auto()
    """A mail's signature. It is like NOTES, and ends at a blank line."""
    CHANGES = auto()
    """What follows an entry. No free text is allowed here."""


# The first line of a commit in git log. With -z, a NUL comes before it.
_COMMIT = re.compile(r"\0?commit [0-9a-f]{4,64}(?: |$)")
# The first line of a commit in git log --oneline, or in any other format that starts with the hash.
_ONE_LINE_COMMIT = re.compile(r"(?:From )?(?:[0-9a-f]{7,40}|[0-9a-f]{64})(?: |$)")
# Input that starts like this is no description. It may be an error page, or a diff that has lost its top.
_NOT_PROSE = re.compile(r"(?!--- *$)[-+<>{\\\s]")
# Git indents the text under these headings.
_HEADING_OF_INDENTED_NOTES = re.compile(r"(?:Notes|Interdiff|Range-diff)\b.*: *$")
# The subject of a cover letter is like "[PATCH 0/3]".
_COVER_LETTER = re.compile(r"\b0+/[0-9]+\]")
# Lines of "Name: value" open a commit only if they include one of these names. Otherwise, an error such as
# "fatal: bad revision" would open one too.
_MESSAGE_FIELDS = {"from", "subject", "description", "author", "changeset", "tagger", "mime-version"}

# The lines of a summary. The total is like " 2 files changed, 3 insertions(+)".
_SUMMARY_TOTAL = re.compile(r" ([0-9]{1,9}) files? changed(?:, [0-9]+ \w+\([+-]\))* *$")
_NUMSTAT_LINE = re.compile(r"(?:[0-9]+|-)\t(?:[0-9]+|-)\t.")
_RAW_LINE = re.compile(r":[0-7]{6} [0-7]{6} [0-9a-f]")
# A line of --stat, --summary or --dirstat.
_STAT_LINE = re.compile(
    r" \S.* \| +(?:[0-9]+|Bin)\b| (?:create mode|delete mode|mode change|rename|copy|rewrite) | +[0-9.]+% "
)

# These lines are known to hide no change: Markdown's fences, a patch's trailers, and remarks by git and diff.
_HARMLESS_LINE = re.compile(
    r"(?:```|~~~)[`~]*(?:diff|patch)? *$|(?:base-commit|prerequisite-[a-z-]+|change-id): \S+ *$"
    r"|warning: .*LF will be replaced by |The file will have its original line endings|Entering '.+' *$"
    r"|Files .+ are identical *$"
)
# Gerrit and Gitiles serve a patch as base64. This is how "From " and "diff " begin in that encoding.
_BASE64_OPENINGS = ("RnJvbS", "ZGlmZi")


def parse(text: str) -> tuple[list[DiffFile], list[Skipped]]:
    """The files of a diff, and the changes that the diff names without showing their content."""
    if text.startswith(_BASE64_OPENINGS):
        with suppress(ValueError):  # Text that does not decode is read as it is, and is refused below.
            encoded = "".join(text.split())
            text = as_text(base64.b64decode(encoded, validate=True))
    if "\n" not in text and "\r" in text.strip():
        raise error_on_line(1, "the lines end in CR alone. Save the diff with LF or CRLF")
    # If a UTF-8 diff was appended to a UTF-16 file, decoding has turned it into one garbled line. That is
    # checked before reading, because the line could pass for a commit message, and its changes would be lost.
    if line_number := causes.line_of_appended_utf8(text):
        raise error_on_line(line_number, causes.UTF8_AFTER_UTF16)

    reader = _Reader(text)
    files, skipped = reader.read()
    if not files and not skipped and text.strip():
        raise reader.not_a_diff_error()
    return files, list(dict.fromkeys(skipped))


class _SuspectLine(NamedTuple):
    """A line in a commit message that looks like a change.

    Its error is held back, because the line may be a quotation. That is proved if the message goes on to end
    with "---". If the commit ends without proof, the error is raised.
    """

    error: DiffError
    is_quotable: bool
    """True if a message could have a reason to quote this kind of line.

    Such a line needs less proof. It is also excused if the commit goes on to have a real entry, which shows
    that the line was not the remains of the commit's patch. Any other line is excused only by "---".
    """


class _Reader:
    def __init__(self, text: str, *, is_decoded_mail: bool = False, is_cover_letter: bool = False) -> None:
        self._lines = Lines(text)
        self._entries = EntryReader(self._lines)
        self._is_decoded_mail = is_decoded_mail
        self._section = _Section.MESSAGE if is_decoded_mail else _Section.START
        # The lines before this index have been searched for fields, and need not be searched again.
        self._end_of_fields = 0
        # Prose may come before a diff, if a blank line or "---" ends it. This is the index of the first line
        # of a paragraph that has not ended yet. If the diff starts now, the error points to that line.
        self._open_paragraph_start: int | None = None

        # The remaining attributes describe the current commit.
        self._is_mail = is_decoded_mail
        # A cover letter or a merge may have a summary, or quote a change, without having any patch.
        self._may_lack_patch = is_cover_letter
        self._suspect_line: _SuspectLine | None = None
        # A mail's message may quote a diff. If an entry is found before the "---" that ends the message, its
        # position is kept here, so that an error can point to it.
        self._entry_inside_message: int | None = None
        # Where the summary starts, and how many files each of its formats has listed since the last entry.
        self._summary_start: int | None = None
        self._files_listed: Counter[str] = Counter()
        # How many more entries must follow, according to the summary.
        self._entries_expected = 0

    def read(self) -> tuple[list[DiffFile], list[Skipped]]:
        try:
            while self._lines.has_line():
                if self._read_entry():
                    continue
                if self._read_commit_header():
                    continue
                self._check_other_line()
                self._lines.index += 1
            self._end_commit()
        except DiffError:
            # If the entry was only quoted in a message, that is the real cause of whatever failed after it.
            if self._entry_inside_message is not None and self._end_of_message_is_ahead():
                raise self._lines.error(causes.DIFF_IN_MESSAGE, self._entry_inside_message) from None
            raise
        return self._entries.files, self._entries.skipped

    def not_a_diff_error(self) -> DiffError:
        first_text = next(index for index, line in enumerate(self._lines.raw) if line.strip())
        return self._lines.error(causes.NOT_A_DIFF, first_text)

    # Entries

    def _read_entry(self) -> bool:
        """Read an entry, if one starts at the current line."""
        earlier_entry = self._entry_inside_message
        if self._section is _Section.MESSAGE and self._is_mail:
            # This is noted before reading, because a quoted diff is often abridged, and reading it raises.
            self._entry_inside_message = self._lines.index
        if not self._entries.read():
            self._entry_inside_message = earlier_entry
            return False

        self._require_description_ended()
        if self._suspect_line and not self._suspect_line.is_quotable:
            raise self._suspect_line.error
        self._suspect_line = None
        self._section = _Section.CHANGES
        self._files_listed.clear()
        self._entries_expected -= 1
        return True

    def _require_description_ended(self) -> None:
        """Text that runs straight into the diff may be the remains of an earlier entry, so it is refused."""
        if self._open_paragraph_start is not None:
            raise self._lines.error(causes.UNKNOWN_OPENING, self._open_paragraph_start)

    def _end_of_message_is_ahead(self) -> bool:
        """True if the "---" that ends a mail's message comes later in the current mail."""
        for line in self._lines.raw[self._lines.index :]:
            if line.rstrip() == "---":
                return True
            if mail.SEPARATOR.match(line):
                return False
        return False

    # Where commits begin and end

    def _read_commit_header(self) -> bool:
        """Read the lines that open a commit, if they start at the current line."""
        lines = self._lines
        line = lines.peek()
        if mail.SEPARATOR.match(line):
            self._begin_commit(_Section.MESSAGE, header_length=1)
            self._is_mail = True
            self._read_fields(after_separator=True)
            return True
        is_git_tag = line.startswith("tag ") and lines.peek(1).startswith("Tagger: ")
        if is_git_tag or line.startswith("# HG changeset patch"):
            self._begin_commit(_Section.MESSAGE, header_length=1)
            return True
        if self._read_fields(after_separator=False):
            return True

        # Prose may mention another commit at the start of a line. In a description, such a line opens a
        # commit only if git log's next line follows it.
        if self._section is _Section.MESSAGE:
            return False
        if self._section is _Section.DESCRIPTION and not lines.peek(1).startswith(("Author: ", "Merge: ")):
            return False

        if _COMMIT.match(line):
            self._begin_commit(_Section.LOG, header_length=1)
            self._may_lack_patch = lines.peek().startswith("Merge: ")
            return True
        if _ONE_LINE_COMMIT.match(line):
            self._begin_commit(_Section.NOTES, header_length=1)
            return True
        if self._section in (_Section.START, _Section.CHANGES) and subversion.skip_log_message(lines):
            # The whole message has just been skipped, so only changes may follow.
            self._begin_commit(_Section.CHANGES, header_length=0)
            return True
        return False

    def _read_fields(self, *, after_separator: bool) -> bool:
        """Read the "Name: value" lines that open a mail, a Debian patch or a commit of hg log, if any do.

        Args:
            after_separator: The previous line was the one that starts a mail in an mbox.
        """
        lines = self._lines
        if lines.index < self._end_of_fields:
            return False
        fields, length = mail.peek_fields(lines)
        self._end_of_fields = lines.index + length
        if not after_separator and _MESSAGE_FIELDS.isdisjoint(fields):
            return False

        if mail.is_encoded(fields):
            # `_read_encoded_mail` reads the header and the body, so only changes may follow.
            self._begin_commit(_Section.CHANGES, header_length=0)
            self._read_encoded_mail(length, _is_cover_letter(fields))
        elif "changeset" in fields:
            # Only hg log -v prints the whole message, which it puts under "description:".
            section = _Section.MESSAGE if "description" in fields else _Section.NOTES
            self._begin_commit(section, header_length=length)
        elif after_separator or self._section in (_Section.START, _Section.SIGNATURE, _Section.CHANGES):
            self._begin_commit(_Section.MESSAGE, header_length=length)
            self._is_mail = True
            self._may_lack_patch = _is_cover_letter(fields)
        else:
            return False  # These fields are inside a commit, as "Author:" is in git log.
        return True

    def _begin_commit(self, section: _Section, *, header_length: int) -> None:
        """End the previous commit, and skip the lines that open the new one."""
        lines = self._lines
        self._require_description_ended()
        self._end_commit()
        for ahead in range(header_length):
            if "\0" in lines.peek(ahead)[1:]:  # The first character is a NUL in git log -z.
                raise lines.error(causes.NUL, lines.index + ahead)
        lines.index += header_length
        self._section = section
        self._is_mail = False
        self._may_lack_patch = False
        self._entries.end_commit()

    def _end_commit(self) -> None:
        self._entry_inside_message = None
        if not self._may_lack_patch:
            if self._suspect_line:
                raise self._suspect_line.error
            self._require_expected_entries()
        self._suspect_line = None
        self._entries_expected = 0
        self._files_listed.clear()

    def _require_expected_entries(self) -> None:
        # A decoded mail's patch may be in another MIME part, so `_read_encoded_mail` checks the whole mail.
        if self._entries_expected > 0 and not self._is_decoded_mail:
            raise self._lines.error(causes.SUMMARY_WITHOUT_PATCH, self._summary_start)

    def _read_encoded_mail(self, header_length: int, is_cover_letter: bool) -> None:
        """Decode the mail that starts at the current line, and read each MIME part with a new reader."""
        lines = self._lines
        start = lines.index
        if self._is_decoded_mail:
            raise lines.error("it holds another encoded mail. Save each mail by itself, or as an mbox")

        has_summary = False
        has_patch = False
        for text in mail.take_encoded(lines, header_length):
            reader = _Reader(text, is_decoded_mail=True, is_cover_letter=is_cover_letter)
            try:
                files, skipped = reader.read()
            except DiffError as error:
                inner_cause = str(error).removesuffix(".").replace("Line", "line", 1)
                raise lines.error(f"in this mail, once decoded, {inner_cause}", start) from None
            for file in files:
                self._entries.append(file)
            self._entries.skipped += skipped
            if reader._summary_start is not None:
                has_summary = True
            if files:
                has_patch = True

        if has_summary and not has_patch and not is_cover_letter:
            raise lines.error(causes.SUMMARY_WITHOUT_PATCH, start)

    # The lines that start neither an entry nor a commit

    def _check_other_line(self) -> None:
        """Raise if the current line is not allowed in this section. The line may also start a new section."""
        line = self._lines.peek()
        if self._section is _Section.UNKNOWN:
            if cause := causes.sign_of_change(line):
                raise self._lines.error(cause)
        elif not line.strip():
            self._open_paragraph_start = None
            if self._section is _Section.SIGNATURE:
                self._section = _Section.CHANGES
        elif self._section is _Section.MESSAGE:
            self._check_message_line(line)
        elif self._count_summary_line(line) or _is_harmless(line):
            self._open_paragraph_start = None
        elif self._section is _Section.CHANGES:
            if not self._is_at_signature():
                raise self._stray_line_error(line)
            self._section = _Section.SIGNATURE
            self._entries.end_commit()
        elif not self._is_indented_message(line):
            self._check_prose_line(line)

    def _check_message_line(self, line: str) -> None:
        if self._is_mail and line.rstrip() == "---":
            self._section = _Section.NOTES
            self._suspect_line = None
            return
        if self._is_mail and line == "-- ":
            self._section = _Section.SIGNATURE
            return
        cause = causes.sign_of_change(line)
        if cause is None:
            return
        if cause is causes.NUL:
            raise self._lines.error(cause)
        # Only one suspect line is kept, normally the first. But a line that is not quotable is harder to
        # excuse, so it replaces a quotable one.
        is_quotable = causes.is_quotable(line)
        if self._suspect_line is None or (self._suspect_line.is_quotable and not is_quotable):
            self._suspect_line = _SuspectLine(self._lines.error(cause), is_quotable)

    def _count_summary_line(self, line: str) -> bool:
        """If the line belongs to a summary such as --stat, note how many entries must follow, and say so."""
        if total := _SUMMARY_TOTAL.match(line):
            summary_format = "total"
            files = int(total[1])
        elif _NUMSTAT_LINE.match(line):
            summary_format = "numstat"
            files = 1
        elif _RAW_LINE.match(line):
            summary_format = "raw"
            files = 1
        elif _STAT_LINE.match(line) and not causes.sign_of_change(line):
            summary_format = "stat"
            files = 0  # The total under these lines counts their files.
        else:
            return False

        if not self._files_listed:  # A new summary starts here, so the previous one must have been fulfilled.
            self._require_expected_entries()
            self._summary_start = self._lines.index
        self._files_listed[summary_format] += files
        # Git can print several formats at once, and each of them lists the same files.
        self._entries_expected = max(self._files_listed.values())
        if self._is_mail or self._section is _Section.DESCRIPTION:
            # People delete files from a saved patch and leave its summary as it was, so one entry is enough.
            self._entries_expected = min(self._entries_expected, 1)
        return True

    def _is_indented_message(self, line: str) -> bool:
        return self._section is _Section.LOG and line.startswith((" ", "\t")) and "\0" not in line

    def _is_at_signature(self) -> bool:
        """True at the "-- " above a mail's signature, or at the underscores above a mailing list's footer."""
        line = self._lines.peek()
        if line.rstrip(" ") != "--" and not line.startswith("_" * 20):
            return False
        # "-- " could also be a removed line of a hunk that is too long, so the next line must be prose.
        next_line = self._lines.peek(1)
        return next_line != "" and not next_line.startswith(("-", "+", " ", "@"))

    def _stray_line_error(self, line: str) -> DiffError:
        """The most specific error for a line that follows an entry and is not understood."""
        lines = self._lines
        if cause := causes.sign_of_change(line):
            return lines.error(cause)
        if line.startswith("--- ") and not lines.has_line(1):
            return lines.error(causes.TRUNCATED.format("it ends inside a header"))
        if line.startswith(("+", "-", " ")):
            return self._error_in_next_lines() or lines.error(causes.LONGER)
        if error := self._entries.missing_entry_error():
            return error
        return self._error_in_next_lines() or lines.error(causes.UNKNOWN)

    def _error_in_next_lines(self) -> DiffError | None:
        """The cause may show only a few lines later. The context format's stars are on its third line."""
        lines = self._lines
        for ahead in range(1, 4):
            line = lines.peek(ahead)
            if line.startswith(("@@ ", "diff ", "Binary ", "+", "-")):
                continue  # This may be an ordinary line of the diff, which would explain nothing.
            if cause := causes.sign_of_change(line):
                return lines.error(cause, lines.index + ahead)
        return None

    def _check_prose_line(self, line: str) -> None:
        lines = self._lines
        cause = causes.sign_of_change(line)
        # After its first line, a description may well quote the error that the patch fixes.
        may_quote_errors = self._section not in (_Section.START, _Section.SIGNATURE)
        if cause and not (cause is causes.COMMAND_FAILED and may_quote_errors):
            raise lines.error(cause)

        if self._section is _Section.START:
            self._section = _Section.UNKNOWN if _NOT_PROSE.match(line) else _Section.DESCRIPTION
            self._open_paragraph_start = lines.index
        if self._section is _Section.DESCRIPTION:
            # A comment needs no blank line after it, because its "#" shows that it is not part of a diff.
            if line.startswith("#") or line.rstrip() == "---":
                self._open_paragraph_start = None
            elif self._open_paragraph_start is None:
                self._open_paragraph_start = lines.index
        elif self._section is _Section.NOTES and _HEADING_OF_INDENTED_NOTES.match(line):
            self._section = _Section.LOG


def _is_cover_letter(fields: dict[str, str]) -> bool:
    return _COVER_LETTER.search(fields.get("subject", "")) is not None


def _is_harmless(line: str) -> bool:
    return _HARMLESS_LINE.match(line) is not None and not causes.sign_of_change(line)
