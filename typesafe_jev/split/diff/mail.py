"""Patches that were sent as mail.

The parser reads a plain mail line by line, and needs only its header fields from here. A mail is *encoded* if
it has MIME parts, or uses base64 or quoted-printable. This file finds where such a mail ends, and has the
standard library decode it. A mail that is damaged in any way is refused, since a change could be lost in it.
"""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...support.locks import IMPORT_LOCK
from .lines import Lines

if TYPE_CHECKING:
    from email.message import Message

# The line that starts each mail in an mbox, such as "From 1a2b3c4 Mon Sep 17 00:00:00 2001".
SEPARATOR = re.compile(r"From \S+ +\w{3} \w{3} [ 0-9]?[0-9] [0-9:]+ ")
_FIELD = re.compile(r"(?!Index: )([A-Za-z][\w-]*):(?:[ \t]|$)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2} *|={1,2} *")
# In quoted-printable, every "=" either starts an escape or ends a line.
_STRAY_EQUALS = re.compile(r"=(?![0-9A-Fa-f]{2}|[ \t\r]*$)", re.M)
_PLAIN_ENCODINGS = ("", "7bit", "8bit", "binary")
_SIGNATURE_TYPES = (
    "application/pgp-signature",
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
)


def peek_fields(lines: Lines) -> tuple[dict[str, str], int]:
    """The "Name: value" fields that start at the current line, and how many lines they take.

    The names are put in lower case. Only the first line of each value is kept.
    """
    fields: dict[str, str] = {}
    length = 0
    while True:
        line = lines.peek(length)
        if field := _FIELD.match(line):
            name = field[1].lower()
            fields.setdefault(name, line[field.end() :].strip())
        elif not fields or not _continues_a_field(line):
            return fields, length
        length += 1


def _continues_a_field(line: str) -> bool:
    return line.startswith((" ", "\t")) and not line.isspace()


def is_encoded(fields: dict[str, str]) -> bool:
    """True if the mail's body cannot be read line by line. HTML counts, so that it is refused by name."""
    content_type = fields.get("content-type", "").lower()
    if content_type.startswith(("multipart/", "message/", "text/html")):
        return True
    return fields.get("content-transfer-encoding", "").lower() not in _PLAIN_ENCODINGS


def take_encoded(lines: Lines, header_length: int) -> list[str]:
    """Take the mail that starts at the current line, and return the decoded text of each of its parts."""
    with IMPORT_LOCK:
        import email.parser  # noqa: F401 - The functions below would import it later, without the lock.
        from email import message_from_bytes, message_from_string

    start = lines.index
    header = "".join(lines.take() + "\n" for _ in range(header_length)) + "\n"
    if not lines.peek().strip():
        lines.index += 1
    body_start = lines.index
    _skip_body(lines, message_from_string(header))
    body = "".join(line + "\n" for line in lines.raw[body_start : lines.index])
    try:
        message = message_from_bytes((header + body).encode(errors="replace"))
        return list(_decoded_texts(message))
    except RecursionError:
        cause = "its parts are nested too deeply"
    except (ValueError, LookupError) as error:
        cause = str(error)[:100]
    remedy = "Apply it with git am, and use Diff.from_git(base=...)"
    raise lines.error(f"the mail cannot be decoded: {cause}. {remedy}", start)


def _skip_body(lines: Lines, header: "Message") -> None:
    """Move to the end of the mail's body.

    This stops as early as the encoding allows. Another diff may have been appended to the mail, and the
    decoder would silently drop that diff if it were taken for a part of the body.
    """
    if _encoding(header) == "base64":
        lines.index += lines.count_empty()
        while _BASE64.fullmatch(lines.peek()):
            is_padded = "=" in lines.peek()  # Padding comes only at the very end.
            lines.index += 1
            if is_padded:
                break
    elif boundary := header.get_boundary():
        closing_line = f"--{boundary}--"
        while lines.has_line():
            line = lines.peek()
            lines.index += 1
            if line.rstrip(" ") == closing_line:
                break
    else:
        while lines.has_line() and not SEPARATOR.match(lines.peek()):
            lines.index += 1


def _encoding(part: "Message") -> str:
    return str(part.get("content-transfer-encoding", "")).strip().lower()


def _decoded_texts(part: "Message") -> Iterator[str]:
    """The text of this part, or of each part inside it. Raises `ValueError` with the reason if that fails."""
    content_type = part.get_content_type()
    encoding = _encoding(part)
    payload = part.get_payload()
    if part.defects:
        raise ValueError("it is truncated, or its parts are not marked as its header says")

    if isinstance(payload, list):
        children = [child for child in payload if not isinstance(child, str)]
        if content_type == "multipart/alternative":
            # An HTML alternative only repeats the plain text, so it is dropped if there is any other.
            without_html = [child for child in children if child.get_content_type() != "text/html"]
            children = without_html or children
        for child in children:
            yield from _decoded_texts(child)
        return

    if content_type == "text/html":
        raise ValueError("it is HTML")
    if encoding not in (*_PLAIN_ENCODINGS, "base64", "quoted-printable"):
        raise ValueError(f"its encoding, {encoding!r}, is unknown")
    if encoding == "quoted-printable" and _STRAY_EQUALS.search(str(payload)):
        raise ValueError("its quoted-printable is damaged, or other text was appended to it")
    if content_type not in _SIGNATURE_TYPES:
        yield _decode(part, encoding)


def _decode(part: "Message", encoding: str) -> str:
    if encoding:  # The library does not recognise an encoding whose name has spaces around it.
        part.replace_header("content-transfer-encoding", encoding)
    if encoding == "base64":  # Spaces mean nothing in base64, but the library would report them as damage.
        part.set_payload(str(part.get_payload()).replace(" ", ""))
    content = part.get_payload(decode=True)
    if part.defects or not isinstance(content, bytes):
        raise ValueError("its base64 is truncated or damaged")

    charset = part.get_content_charset("utf-8")
    # A part without an encoding was already read as UTF-8, along with the rest of the input.
    if encoding in _PLAIN_ENCODINGS or charset == "us-ascii":
        charset = "utf-8"
    return content.decode(charset, errors="replace")
