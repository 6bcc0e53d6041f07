"""The recording file.

Format 1 is JSON Lines. The first line is `{"format": "jev-recording", "version": 1}`. Each other line is an
*entry*, which has `request`, `status` and `response`. The request is its JSON body, with images named by
their hash and their bytes left out. It is null for a request for the list of models.

The same request may be sent several times and get different replies. Three optional counts, each 0 if it is
absent, say which of those replies a replay gives, and in what order:

- `run` is the number of recording runs that added to the file before the run that wrote this entry. For each
  request, only the replies from the last run that sent it are replayed.
- `overtaken_by` restores the order of arrival. Entries are written as their replies finish, so this counts
  the identical requests that arrived later than this one, but were written above it.
- `repeat` is the request's number among the identical requests of one batch. The SDK sends it in a header,
  because its threads reach the mock in no fixed order. In a replay, a request gets the entry with its number.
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
    """The part of a request that is recorded and matched.

    The top-level fields are sorted, since their order means nothing. Within them, order can change an answer.
    """
    if body is None or not isinstance(body.document, dict):
        return None
    fields = {name: body.document[name] for name in sorted(body.document) if name != "assets"}
    return assets.with_stable_references(fields, assets.image_bytes(body))


def repeat_of(headers: Mapping[str, str]) -> int:
    """How many equal requests come before this one in its batch."""
    text = headers.get(REPEAT_HEADER, "")
    return int(text) if text.isdecimal() and len(text) < 10 else 0


def count_in(entry: dict[str, Any], name: str) -> int:
    """One of an entry's optional counts."""
    count = entry.get(name)
    return count if isinstance(count, int) else 0


def read_recording(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], int]:
    """Return the entries, and the length in bytes of a torn last line, or 0 if there is none.

    A line is torn if the recorder was killed while writing it. That is no error, and the line is left out.
    """
    data = read_bytes(path, MockError, _MAX_BYTES)
    if len(data) > _MAX_BYTES:
        raise MockError(f"{path} is over the limit of {_MAX_BYTES >> 20} MiB.")
    text, _ = webencodings.decode(data, "utf-8")
    lines = text.split("\n")
    entries: list[Any] = []
    torn_bytes = 0
    has_header = False
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            entry = json.loads(line)
        except (ValueError, RecursionError):
            entry = None
        match entry:
            # The header may come more than once, as it does when recordings have been joined with `cat`.
            case {"format": "jev-recording", "version": version}:
                if version != HEADER["version"]:
                    raise MockError(f"{path} has format {version!r}; this release reads only format 1.")
                has_header = True
            case {"request": dict() | None, "status": 200 | 400 | 413, "response": dict()} if has_header:
                entries.append(entry)
            case None if has_header and number == len(lines):
                torn_bytes = len(data) - data.rfind(b"\n") - 1
            case _:
                raise MockError(f"{path}, line {number}: this is not a line of a jev-mock recording.")
    if not has_header:
        raise MockError(f"{path} is empty. Make it with `jev-mock record`.")
    return entries, torn_bytes
