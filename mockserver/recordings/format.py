"""The recording file.

Format 1 is JSON Lines. The first line is `{"format": "jev-recording", "version": 1}`. Each other line has
`request` (the JSON body, with images named by their hash and their bytes left out), `status` and `response`.
"""

import json
import os
from typing import Any

import webencodings

from ..errors import MockError
from ..service import assets
from ..service.body import Body

HEADER = {"format": "jev-recording", "version": 1}
_MAX_BYTES = 2**30


def content_of(body: Body | None) -> Any:
    """What a request is matched on. Order counts everywhere but among the top-level fields."""
    if body is None or not isinstance(body.document, dict):
        return None
    fields = {name: body.document[name] for name in sorted(body.document) if name != "assets"}
    return assets.with_stable_references(fields, assets.image_bytes(body))


def read_recording(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], int]:
    """The entries, and how many bytes at the end are a line that a kill cut short."""
    try:
        with open(path, "rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise MockError(f"{path}: {error.strerror}.") from None
    if len(data) > _MAX_BYTES:
        raise MockError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB.")
    lines = webencodings.decode(data, "utf-8")[0].split("\n")
    entries, torn, has_header = list[Any](), 0, False
    for number, line in enumerate(lines, 1):
        try:
            entry = json.loads(line) if line.strip() else ()
        except (ValueError, RecursionError):
            entry = None
        match entry:
            case tuple():
                pass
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
