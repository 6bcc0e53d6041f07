"""Reading what `svn diff` and `svn log --diff` write around the unified format.

Each entry starts with "Index: PATH" and a line of "=". A header and hunks usually follow, but a file that was
only copied, for example, has neither. The entry may end with a block of changed *properties*, which are
Subversion's metadata. Properties are never judged, so the functions here only find where they end.
"""

import re

from . import causes
from .lines import Lines

_INDEX_UNDERLINE = re.compile(r"={20,} *")
_PROPERTY = re.compile(r"(?:Added|Deleted|Modified): \S+ *")
_PROPERTY_HUNK = re.compile(r"## -[0-9]+(?:,([0-9]{1,12}))? \+[0-9]+(?:,([0-9]{1,12}))? ## *")
# The property svn:mergeinfo is written in lines of this form, and not as a diff of its value.
_MERGE = re.compile(r"   (?:Reverse-merged|Merged) /")
_PROPERTIES = "Property changes on:"
_HEADER = re.compile(r"diff --git |(?:old|new|new file|deleted file) mode |--- |\+\+\+ ")
_MAX_HEADER_LINES = 6
# This line starts a revision in the log, and ends with the length of its message.
_REVISION = re.compile(r"r[0-9]+ \| .* \| ([0-9]{1,9}) lines? *")


def index_path(lines: Lines) -> str | None:
    """The path in the "Index:" line, if an entry starts at the current line."""
    if lines.peek().startswith("Index: ") and _INDEX_UNDERLINE.fullmatch(lines.peek(1)):
        return lines.peek().removeprefix("Index: ").rstrip(" ")
    return None


def without_content(path: str) -> tuple[str, str]:
    """The path and the reason to list in `skipped`, for an entry that has nothing under its line of "="."""
    for change in ("added", "deleted"):
        if path.endswith(f" ({change})"):
            return path.removesuffix(f" ({change})"), f"{change}, with no content in the diff"
    return path, "copied or empty, with no content in the diff"


def take_binary_notice(lines: Lines) -> list[str]:
    """Take the lines that stand for a binary file's change. The list is empty if they are not here."""
    if not lines.peek().startswith("Cannot display: file marked as a binary type."):
        return []
    notice = [lines.take()]
    if lines.peek().startswith("svn:mime-type = "):
        notice.append(lines.take())
    return notice


def skip_header_without_hunks(lines: Lines) -> bool:
    """Skip the header at the current line if only properties follow it, and say whether it was skipped."""
    length = 0
    while length < _MAX_HEADER_LINES and _HEADER.match(lines.peek(length)):
        length += 1
    ends_at_blank_line = not lines.peek(length).strip()
    if ends_at_blank_line and lines.peek(length + 1).startswith(_PROPERTIES):
        lines.index += length
        return True
    return False


def skip_properties(lines: Lines) -> bool:
    """Skip a block of changed properties, and say whether there was one."""
    ahead = 0 if lines.peek().strip() else 1  # A blank line may come before the block.
    if not (lines.peek(ahead).startswith(_PROPERTIES) and lines.peek(ahead + 1).startswith("_____")):
        return False
    lines.index += ahead + 2
    while _PROPERTY.fullmatch(lines.peek()):
        lines.index += 1
        while header := _PROPERTY_HUNK.fullmatch(lines.peek()):
            lines.index += 1
            if not _MERGE.match(lines.peek()):
                _skip_value(lines, old_count=int(header[1] or 1), new_count=int(header[2] or 1))
            while _MERGE.match(lines.peek()):
                lines.index += 1
    return True


def _skip_value(lines: Lines, old_count: int, new_count: int) -> None:
    """Skip the diff of a property's value. Like a hunk, it ends where the counts in its header say."""
    while old_count > 0 or new_count > 0 or lines.peek().startswith("\\ "):
        marker = lines.peek()[:1] or " "
        if marker not in " +-\\" or not lines.has_line():
            raise lines.error(causes.TRUNCATED.format("a property is shorter than its header says"))
        if marker in " -":
            old_count -= 1
        if marker in " +":
            new_count -= 1
        lines.index += 1


def skip_log_message(lines: Lines) -> bool:
    """Skip the line of dashes between two revisions, and the message under it. False if they are not here."""
    if lines.peek().rstrip(" ") != "-" * 72:
        return False
    lines.index += 1
    if revision := _REVISION.fullmatch(lines.peek()):
        # The revision's header ends at a blank line. With -v, it also lists the changed paths.
        while lines.peek().strip():
            lines.index += 1
        message_length = int(revision[1])
        lines.index += 1 + message_length
        if lines.index > len(lines.raw):
            raise lines.error(causes.TRUNCATED.format("it ends inside a log message"))
    return True
