"""Turning the bytes of a request into its JSON document, with the service's errors for each step.

The steps are to check the size, to decompress, to separate the parts of a multipart body, and to parse JSON.

The wording of two errors is a guess. "Request contains invalid JSON." is given for a byte order mark or a
number that is not finite. "There was an error parsing the body" is given for bad compression, a broken
multipart body, or bytes that are not UTF-8.
"""

import gzip
import importlib
import io
import json
import math
import re
import sys
import zlib
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, NamedTuple

from typesafe_jev.limits import MAX_BODY_BYTES, MAX_DEPTH, SERVICE_LONG_CONTEXT

from .messages import (
    Incoming,
    Rejection,
    bad_image_request,
    named_error,
    shortened,
    too_deep,
    too_many_tokens,
    usage_error,
    violations,
)

_IMAGE_PART_TYPES = {b"image/png", b"image/jpeg", b"image/jpg", b"application/octet-stream", b""}
_MAX_PARTS = 2_000
# Parsed values take far more memory than their text, and this many could never be within the token limit.
_MAX_COMMAS = 4_000_000
_ZSTD_WINDOW_LOG = 23  # A frame may ask for a window of up to 2**23 bytes, which is 8 MiB.
_SURROGATE = re.compile("[\ud800-\udfff]")


class Body(NamedTuple):
    document: Any
    """The request's JSON, parsed. It has not been validated."""
    parts: dict[str, bytes]
    """The images of a multipart body, by the names of their parts."""
    json: bytes
    """The request's JSON as bytes, for the log."""
    size: int
    """The size of the whole body in bytes, after decompression."""
    may_be_too_deep: bool
    """If this is false, the JSON has too few brackets to exceed the limit on nesting."""


def declared_too_large(headers: Any) -> bool:
    """Whether Content-Length is over the limit. Its digits are counted first, as `int` refuses very many."""
    declared = headers.get("content-length", "")
    return declared.isdecimal() and (len(declared) > 20 or int(declared) > MAX_BODY_BYTES)


def read_body(incoming: Incoming) -> Body:
    if declared_too_large(incoming.headers):
        raise _too_large(incoming.headers["content-length"])
    data = incoming.body
    if len(data) <= MAX_BODY_BYTES:
        data = _decompress(data, incoming.headers.get("content-encoding", ""))
    if len(data) > MAX_BODY_BYTES:
        raise _too_large(MAX_BODY_BYTES + 1)
    content_type = incoming.headers.get("content-type", "")
    request = data
    parts: dict[str, bytes] = {}
    if content_type.lower().startswith("multipart/form-data"):
        request, parts = _read_multipart(data, content_type)
    may_be_too_deep = request.count(b"[") + request.count(b"{") > MAX_DEPTH
    return Body(_read_json(request, may_be_too_deep), parts, request, len(data), may_be_too_deep)


def _too_large(size: int | str) -> Rejection:
    return usage_error(
        f"Request body of at least {size} bytes exceeds the hard maximum of {MAX_BODY_BYTES} bytes.", 413
    )


def _unparsable() -> Rejection:
    return Rejection(400, "There was an error parsing the body")


def _from_server_extra(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ImportError:
        raise named_error(
            400, "mock_error", f"jev-mock needs {name}: install typesafe-jev[server]."
        ) from None


def _decompress(data: bytes, declared: str) -> bytes:
    """This stops one byte past the size limit, so a decompression bomb costs no more than a large body."""
    encoding = declared.strip().lower()
    if encoding in ("", "identity"):
        return data
    corruption_errors: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
    if encoding in ("gzip", "x-gzip"):
        reader: Any = gzip.GzipFile(fileobj=io.BytesIO(data))
    elif encoding == "zstd":
        zstd = _from_server_extra("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        reader = zstd.ZstdFile(
            io.BytesIO(data), options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
        )
        corruption_errors += (zstd.ZstdError,)
    else:
        raise usage_error(
            f"Unsupported Content-Encoding '{shortened(declared)}'; supported: gzip, zstd.", 415
        )
    try:
        with reader:
            return bytes(reader.read(MAX_BODY_BYTES + 1))
    except corruption_errors:
        raise _unparsable() from None


@dataclass
class _Part:
    """One part of a multipart body. The parser gives its headers and its content in pieces."""

    header_names: list[bytes] = field(default_factory=list)
    header_values: list[bytes] = field(default_factory=list)
    content: bytearray = field(default_factory=bytearray)


class _PartCollector:
    """The callbacks for python-multipart's parser."""

    def __init__(self) -> None:
        self.parts: list[_Part] = []
        self.has_ended = False

    def callbacks(self) -> dict[str, Any]:
        return {
            "on_part_begin": self._begin_part,
            "on_header_begin": self._begin_header,
            "on_header_field": self._add_to_header_name,
            "on_header_value": self._add_to_header_value,
            "on_part_data": self._add_to_content,
            "on_end": self._end,
        }

    def _begin_part(self) -> None:
        if len(self.parts) >= _MAX_PARTS:
            raise bad_image_request()
        self.parts.append(_Part())

    def _begin_header(self) -> None:
        self.parts[-1].header_names.append(b"")
        self.parts[-1].header_values.append(b"")

    def _add_to_header_name(self, chunk: bytes, start: int, end: int) -> None:
        self.parts[-1].header_names[-1] += chunk[start:end]

    def _add_to_header_value(self, chunk: bytes, start: int, end: int) -> None:
        self.parts[-1].header_values[-1] += chunk[start:end]

    def _add_to_content(self, chunk: bytes, start: int, end: int) -> None:
        self.parts[-1].content += chunk[start:end]

    def _end(self) -> None:
        self.has_ended = True


def _read_multipart(data: bytes, content_type: str) -> tuple[bytes, dict[str, bytes]]:
    """Return the first part, which is the JSON and must be named `request`, and the other parts by name."""
    multipart = _from_server_extra("python_multipart.multipart")
    collector = _PartCollector()
    contents: dict[str, bytes] = {}
    try:
        _, type_options = multipart.parse_options_header(content_type)
        multipart.MultipartParser(type_options[b"boundary"], collector.callbacks()).write(data)
        for part in collector.parts:
            headers = dict(zip(map(bytes.lower, part.header_names), part.header_values, strict=True))
            _, disposition_options = multipart.parse_options_header(headers[b"content-disposition"])
            part_type, _ = multipart.parse_options_header(headers.get(b"content-type", b""))
            name = disposition_options[b"name"].decode()
            is_first = not contents
            if name in contents or not (is_first or part_type in _IMAGE_PART_TYPES):
                raise bad_image_request()
            contents[name] = bytes(part.content)
    except (ValueError, LookupError, TypeError):
        raise _unparsable() from None
    if not collector.has_ended:
        raise _unparsable()
    first_name = next(iter(contents), None)
    if first_name != "request":
        raise bad_image_request()
    request = contents.pop("request")
    return request, contents


def _finite(text: str) -> float:
    """Python's parser accepts NaN, Infinity and 1e999, and the service does not."""
    number = float(text)
    if not math.isfinite(number):
        raise ValueError
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def _read_json(data: bytes, may_be_too_deep: bool) -> Any:
    if not data:
        raise violations([{"type": "missing", "loc": ["body"], "msg": "Field required", "input": None}])
    if len(data) > _MAX_COMMAS and data.count(b",") > _MAX_COMMAS:
        raise too_many_tokens()
    try:
        text = data.decode()
        if text.startswith("\ufeff"):  # A byte order mark gets the same error as NaN does.
            raise ValueError
        document = _decode(text)
    except UnicodeDecodeError:
        raise _unparsable() from None
    except RecursionError:
        raise too_deep() from None
    except json.JSONDecodeError as error:
        entry = {"type": "json_invalid", "loc": ["body", error.pos], "msg": "JSON decode error", "input": {}}
        raise violations([{**entry, "ctx": {"error": error.msg}}]) from None
    except ValueError:
        raise usage_error("Request contains invalid JSON.") from None
    # The limit applies to content, which starts up to four levels down. `check_content` checks it exactly.
    if may_be_too_deep and depth(document) > MAX_DEPTH + 4:
        raise too_deep()
    # A lone surrogate can come only from an escape such as \ud800, so most requests skip the slow search.
    may_have_surrogate = "\\ud" in text or "\\uD" in text
    if may_have_surrogate and _SURROGATE.search(json.dumps(document, ensure_ascii=False)):
        raise usage_error("Request contains invalid Unicode text.")
    return document


def depth(value: Any) -> int:
    """How deeply lists and objects are nested in a value. It goes a level at a time, with no recursion."""
    levels = 0
    members = [value]
    while containers := [member for member in members if isinstance(member, dict | list)]:
        if len(containers) > SERVICE_LONG_CONTEXT.total:  # Each costs at least one token.
            raise too_many_tokens()
        levels += 1
        members = []
        for container in containers:
            members += container.values() if isinstance(container, dict) else container
    return levels
