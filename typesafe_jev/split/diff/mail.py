"""Patches sent as mail: where a mail starts and ends, and its text once the standard library decodes it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from ...support.locks import IMPORT_LOCK
from .lines import Lines

if TYPE_CHECKING:
    from email.message import Message

SEPARATOR = re.compile(r"From \S+ +\w{3} \w{3} [ 0-9]?[0-9] [0-9:]+ ")
_FIELD = re.compile(r"(?!Index: )([A-Za-z][\w-]*):(?:[ \t]|$)")
_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2} *|={1,2} *")
_STRAY_EQUALS = re.compile(r"=(?![0-9A-Fa-f]{2}|[ \t\r]*$)", re.M)
_PLAIN = ("", "7bit", "8bit", "binary")
_SIGNATURES = ("application/pgp-signature", "application/pkcs7-signature", "application/x-pkcs7-signature")


def fields_at(lines: Lines) -> tuple[dict[str, str], int]:
    """The `Name: value` lines that start here, by their names in lower case, and how many lines they take."""
    fields: dict[str, str] = {}
    length = 0
    while True:
        line = lines.peek(length)
        if field := _FIELD.match(line):
            fields.setdefault(field[1].lower(), line[field.end() :].strip())
        elif not (fields and line.startswith((" ", "\t")) and line.strip()):
            return fields, length
        length += 1


def is_encoded(fields: dict[str, str]) -> bool:
    in_parts = fields.get("content-type", "").lower().startswith(("multipart/", "message/", "text/html"))
    return in_parts or fields.get("content-transfer-encoding", "").lower() not in _PLAIN


def take_encoded(lines: Lines, header_length: int) -> list[str]:
    """The decoded text of each part of the mail that starts here."""
    with IMPORT_LOCK:
        import email.parser  # noqa: F401 - The two functions would import it later.
        from email import message_from_bytes, message_from_string

    start = lines.at
    header = "".join(lines.take() + "\n" for _ in range(header_length)) + "\n"
    if not lines.peek().strip():
        lines.at += 1
    body_start = lines.at
    _go_to_end(lines, message_from_string(header))
    body = "".join(line + "\n" for line in lines.raw[body_start : lines.at])
    try:
        return list(_texts(message_from_bytes((header + body).encode(errors="replace"))))
    except (ValueError, LookupError, RecursionError) as error:
        cause = "its parts are nested too deeply" if isinstance(error, RecursionError) else str(error)[:100]
        remedy = "Apply it with git am, and use Diff.from_git(base=...)"
        raise lines.error(f"the mail cannot be decoded: {cause}. {remedy}", start) from None


def _go_to_end(lines: Lines, header: "Message") -> None:
    """Stop as early as the encoding allows: a decoder would swallow a diff that was appended to the mail."""
    if _encoding(header) == "base64":
        lines.at += lines.next_filled()
        while _BASE64.fullmatch(lines.peek()):
            lines.at += 1
            if "=" in lines.raw[lines.at - 1]:
                break
        return
    boundary = header.get_boundary()
    last_line = f"--{boundary}--" if boundary else None
    while lines.remain() and (last_line or not SEPARATOR.match(lines.peek())):
        line = lines.peek()
        lines.at += 1
        if line.rstrip(" ") == last_line:
            break


def _encoding(part: "Message") -> str:
    return str(part.get("content-transfer-encoding", "")).strip().lower()


def _texts(part: "Message") -> Iterator[str]:
    kind, encoding, children = part.get_content_type(), _encoding(part), part.get_payload()
    if part.defects:
        raise ValueError("it is truncated, or its parts are not marked as its header says")
    if isinstance(children, list):
        messages = [child for child in children if not isinstance(child, str)]
        if kind == "multipart/alternative":  # The HTML says the same again.
            messages = [one for one in messages if one.get_content_type() != "text/html"] or messages
        for child in messages:
            yield from _texts(child)
    elif kind == "text/html":
        raise ValueError("it is HTML")
    elif encoding not in (*_PLAIN, "base64", "quoted-printable"):
        raise ValueError(f"its encoding, {encoding!r}, is unknown")
    elif encoding == "quoted-printable" and _STRAY_EQUALS.search(str(children)):
        raise ValueError("its quoted-printable is damaged, or other text was appended to it")
    elif kind not in _SIGNATURES:
        if encoding:  # The library knows an encoding only with no space around it.
            part.replace_header("content-transfer-encoding", encoding)
        if encoding == "base64":  # Spaces mean nothing there, but the library would report them as damage.
            part.set_payload(str(children).replace(" ", ""))
        content = part.get_payload(decode=True)
        if part.defects or not isinstance(content, bytes):
            raise ValueError("its base64 is truncated or damaged")
        # A part that was not encoded has been read as UTF-8 with the rest of the input.
        charset = "utf-8" if encoding in _PLAIN else part.get_content_charset("utf-8")
        yield content.decode("utf-8" if charset == "us-ascii" else charset, errors="replace")
