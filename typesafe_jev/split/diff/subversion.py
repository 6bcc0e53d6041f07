"""What `svn diff` and `svn log --diff` write around the unified format."""

import re

from . import causes
from .lines import Lines

_RULE = re.compile(r"={20,} *")
_PROPERTY = re.compile(r"(?:Added|Deleted|Modified): \S+ *")
_PROPERTY_HUNK = re.compile(r"## -[0-9]+(?:,([0-9]{1,12}))? \+[0-9]+(?:,([0-9]{1,12}))? ## *")
_MERGE = re.compile(r"   (?:Reverse-merged|Merged) /")
_PROPERTIES = "Property changes on:"
_HEADER = re.compile(r"diff --git |(?:old|new|new file|deleted file) mode |--- |\+\+\+ ")
_REVISION = re.compile(r"r[0-9]+ \| .* \| ([0-9]{1,9}) lines? *")


def index_path(lines: Lines) -> str | None:
    """The path of the entry that starts here."""
    if lines.peek().startswith("Index: ") and _RULE.fullmatch(lines.peek(1)):
        return lines.peek().removeprefix("Index: ").rstrip(" ")
    return None


def without_content(path: str) -> tuple[str, str]:
    """The path, and the reason to give in `skipped`, for an entry that ends at its rule."""
    for change in ("added", "deleted"):
        if path.endswith(f" ({change})"):
            return path.removesuffix(f" ({change})"), f"{change}, with no content in the diff"
    return path, "copied or empty, with no content in the diff"


def take_binary_notice(lines: Lines) -> list[str]:
    if not lines.peek().startswith("Cannot display: file marked as a binary type."):
        return []
    notice = [lines.take()]
    if lines.peek().startswith("svn:mime-type = "):
        notice.append(lines.take())
    return notice


def header_of_properties(lines: Lines) -> int | None:
    """The length of the header here, if properties follow it in place of hunks."""
    length = 0
    while length < 6 and _HEADER.match(lines.peek(length)):
        length += 1
    if not lines.peek(length).strip() and lines.peek(length + 1).startswith(_PROPERTIES):
        return length
    return None


def take_properties(lines: Lines) -> bool:
    """Pass over a block of changed properties, if one is here."""
    ahead = 0 if lines.peek().strip() else 1
    if not (lines.peek(ahead).startswith(_PROPERTIES) and lines.peek(ahead + 1).startswith("_____")):
        return False
    lines.at += ahead + 2
    while _PROPERTY.fullmatch(lines.peek()):
        lines.at += 1
        while header := _PROPERTY_HUNK.fullmatch(lines.peek()):
            lines.at += 1
            if not _MERGE.match(lines.peek()):
                _take_value(lines, olds=int(header[1] or 1), news=int(header[2] or 1))
            while _MERGE.match(lines.peek()):
                lines.at += 1
    return True


def _take_value(lines: Lines, olds: int, news: int) -> None:
    while olds > 0 or news > 0 or lines.peek().startswith("\\ "):
        marker = lines.peek()[:1] or " "
        if marker not in " +-\\" or not lines.remain():
            raise lines.error(causes.TRUNCATED.format("a property is shorter than its header says"))
        if marker in " -":
            olds -= 1
        if marker in " +":
            news -= 1
        lines.at += 1


def take_log_message(lines: Lines) -> bool:
    """Pass over the rule between revisions, and the message after it, whose lines the log counts."""
    if lines.peek().rstrip(" ") != "-" * 72:
        return False
    lines.at += 1
    if revision := _REVISION.fullmatch(lines.peek()):
        while lines.peek().strip():  # With -v, the changed paths.
            lines.at += 1
        lines.at += 1 + int(revision[1])
        if lines.at > len(lines.raw):
            raise lines.error(causes.TRUNCATED.format("it ends inside a log message"))
    return True
