"""The recording file.

Format 1 is JSON Lines. The first line is `{"format": "jev-recording", "version": 1}`. Each other line has
`request` (the JSON body, with images named by their hash and their bytes left out), `status` and `response`.

Two optional counts say in which order to replay identical requests. The SDK numbers the repeats within a
batch in a header, since its threads reach the mock in no fixed order, and `repeat` holds that number. Other
requests are replayed in order of arrival. Lines are written as replies finish, so `overtaken_by` counts the
identical requests that arrived later than this one but were written above it.

A file may be added to by several recording runs. The optional count `run` says how many came before the one
that wrote the line. For each request, only the replies of the last run that sent it are replayed.
"""

import json
import os
from collections.abc import Mapping
from typing import Any

import webencodings

from typesafe_jev.support.files import read_bytes

from ..errors import MockError
from ..service import assets
from ..service.body import Body

HEADER = {"format": "jev-recording", "version": 1}
REPEAT_HEADER = "x-jev-mock-repeat"
_MAX_BYTES = 2**30


def content_of(body: Body | None) -> Any:
    """What a request is matched on. Order counts everywhere but among the top-level fields."""
    if body is None or not isinstance(body.document, dict):
        return None
    fields = {name: body.document[name] for name in sorted(body.document) if name != "assets"}
    return assets.with_stable_references(fields, assets.image_bytes(body))


def repeat_of(headers: Mapping[str, str]) -> int:
    """How many equal requests come before this one in its batch."""
    text = headers.get(REPEAT_HEADER, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def count_in(entry: dict[str, Any], name: str) -> int:
    count = entry.get(name)
    return count if isinstance(count, int) else 0


def read_recording(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], int]:
    """The entries, and how many bytes at the end are a line that a kill cut short."""
    data = read_bytes(path, MockError, _MAX_BYTES)
    if len(data) > _MAX_BYTES:
        raise MockError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB.")
    lines = webencodings.decode(data, "utf-8")[0].split("\n")
    entries: list[Any] = []
    torn = 0
    has_header = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        match entry:
            case {"format": "jev-recording", "version": version}:  # Repeats where files were concatenated.
                if version != HEADER["version"]:
                    raise MockError(f"{path} has format {version!r}; this release reads only format 1.")
                has_header = True
            case {"request": dict() | None, "status": 200 | 400 | 413, "response": dict()} if has_header:
                entries.append(entry)
            case None if has_header and number == len(lines):
                torn = len(data) - data.rfind(b"\n") - 1
            case _:
                raise MockError(f"{path}, line {number}: this is not a line of a jev-mock recording.")
    if not has_header:
        raise MockError(f"{path} is empty. Make it with `jev-mock record`.")
    return entries, torn
