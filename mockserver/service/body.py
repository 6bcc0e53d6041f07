"""From the bytes of a request to its JSON document: size, compression, multipart and syntax."""

import gzip
import importlib
import io
import json
import math
import re
import sys
import zlib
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

_PART_TYPES = {b"image/png", b"image/jpeg", b"image/jpg", b"application/octet-stream", b""}
_MAX_PARTS = 2_000
# Parsed values take far more memory than their text, and this many could never be within the token limit.
_MAX_COMMAS = 4_000_000
_ZSTD_WINDOW_LOG = 23
_SURROGATE = re.compile("[\ud800-\udfff]")


class Body(NamedTuple):
    document: Any
    parts: dict[str, bytes]
    json: bytes
    size: int
    deep: bool
    """True if it has so many brackets that it might exceed the nesting limit."""


def declared_too_large(headers: Any) -> bool:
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
    is_multipart = content_type.lower().startswith("multipart/form-data")
    request, parts = _read_multipart(data, content_type) if is_multipart else (data, {})
    deep = request.count(b"[") + request.count(b"{") > MAX_DEPTH
    return Body(_read_json(request, deep), parts, request, len(data), deep)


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
    """Stops one byte past the limit, so a bomb costs no more than a large body."""
    encoding = declared.strip().lower()
    if encoding in ("", "identity"):
        return data
    damaged: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
    if encoding in ("gzip", "x-gzip"):
        reader: Any = gzip.GzipFile(fileobj=io.BytesIO(data))
    elif encoding == "zstd":
        zstd = _from_server_extra("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        reader = zstd.ZstdFile(
            io.BytesIO(data), options={zstd.DecompressionParameter.window_log_max: _ZSTD_WINDOW_LOG}
        )
        damaged += (zstd.ZstdError,)
    else:
        raise usage_error(
            f"Unsupported Content-Encoding '{shortened(declared)}'; supported: gzip, zstd.", 415
        )
    try:
        with reader:
            return bytes(reader.read(MAX_BODY_BYTES + 1))
    except damaged:
        raise _unparsable() from None


def _read_multipart(data: bytes, content_type: str) -> tuple[bytes, dict[str, bytes]]:
    multipart = _from_server_extra("python_multipart.multipart")
    # Each part is its headers, as [name, value] pairs, and its content. The parser gives both in pieces.
    parts: list[tuple[list[list[bytes]], bytearray]] = []
    ended = []

    def begin_part() -> None:
        if len(parts) >= _MAX_PARTS:
            raise bad_image_request()
        parts.append(([], bytearray()))

    def header_piece(side: int, piece: bytes) -> None:
        parts[-1][0][-1][side] += piece

    callbacks = {
        "on_part_begin": begin_part,
        "on_header_begin": lambda: parts[-1][0].append([b"", b""]),
        "on_header_field": lambda chunk, start, end: header_piece(0, chunk[start:end]),
        "on_header_value": lambda chunk, start, end: header_piece(1, chunk[start:end]),
        "on_part_data": lambda chunk, start, end: parts[-1][1].extend(chunk[start:end]),
        "on_end": lambda: ended.append(True),
    }
    named: dict[str, bytes] = {}
    try:
        multipart.MultipartParser(
            multipart.parse_options_header(content_type)[1][b"boundary"], callbacks
        ).write(data)
        for pairs, content in parts:
            headers = {name.lower(): value for name, value in pairs}
            name = multipart.parse_options_header(headers[b"content-disposition"])[1][b"name"].decode()
            kind = multipart.parse_options_header(headers.get(b"content-type", b""))[0]
            if name in named or (named and kind not in _PART_TYPES):
                raise bad_image_request()
            named[name] = bytes(content)
    except (ValueError, LookupError, TypeError):
        raise _unparsable() from None
    if not ended:
        raise _unparsable()
    if next(iter(named), None) != "request":
        raise bad_image_request()
    return named.pop("request"), named


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError
    return number


_decode = json.JSONDecoder(parse_float=_finite, parse_constant=_finite).decode


def _read_json(data: bytes, deep: bool) -> Any:
    if not data:
        raise violations([{"type": "missing", "loc": ["body"], "msg": "Field required", "input": None}])
    if len(data) > _MAX_COMMAS and data.count(b",") > _MAX_COMMAS:
        raise too_many_tokens()
    try:
        text = data.decode()
        if text.startswith("\ufeff"):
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
    if deep and depth(document) > MAX_DEPTH + 4:
        raise too_deep()
    if ("\\ud" in text or "\\uD" in text) and _SURROGATE.search(json.dumps(document, ensure_ascii=False)):
        raise usage_error("Request contains invalid Unicode text.")
    return document


def depth(value: Any) -> int:
    levels, layer = 0, [value]
    while layer := [one for one in layer if isinstance(one, dict | list)]:
        if len(layer) > SERVICE_LONG_CONTEXT.total:  # Each costs a token at least.
            raise too_many_tokens()
        levels += 1
        layer = [item for one in layer for item in (one.values() if isinstance(one, dict) else one)]
    return levels
