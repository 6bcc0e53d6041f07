"""Recording an upstream's replies, and serving them again.

Format 1 is JSON Lines. The first line is `{"format": "jev-recording", "version": 1}`. Each other line has
`request` (the JSON body, with images named by their hash and their bytes left out), `status` and `response`.
"""

import json
import os
import threading
from collections import Counter
from typing import Any

import httpx
import webencodings

from .errors import MockError
from .service import assets
from .service.body import Body
from .service.checks import ASK, MODEL_LIST, bearer
from .service.messages import Incoming, Outgoing, compact, named_error, shortened

_HEADER = {"format": "jev-recording", "version": 1}
_MAX_BYTES = 2**30
_NOT_FORWARDED = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "expect"}
_RELAYED = ("content-type", "retry-after", "retry-after-ms", "x-typesafe-request-id")


def _content(body: Body | None) -> Any:
    """What a request is matched on. Order counts everywhere but among the top-level fields."""
    if body is None or not isinstance(body.document, dict):
        return None
    fields = {name: body.document[name] for name in sorted(body.document) if name != "assets"}
    return assets.with_stable_references(fields, assets.image_bytes(body))


def _read(path: str | os.PathLike[str]) -> tuple[list[dict[str, Any]], int]:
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
                if version != _HEADER["version"]:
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


class Replay:
    """Equal requests get their recorded replies in turn, and the last one repeats."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._entries: dict[str, list[dict[str, Any]]] = {}
        self.served: Counter[str] = Counter()
        for entry in _read(path)[0]:
            request = entry["request"] and dict(sorted(entry["request"].items()))
            self._entries.setdefault(compact(request), []).append(entry)

    def reply(self, body: Body | None) -> tuple[int, Any]:
        """`body` is None for the list of models."""
        key = compact(content := _content(body))
        if body is None and key not in self._entries:
            return 200, MODEL_LIST
        if key not in self._entries or (body is not None and content is None):
            raise MockError(f"No recording matches this request. {self._nearest(content)}")
        entry = self._entries[key][min(self.served[key], len(self._entries[key]) - 1)]
        self.served[key] += 1
        return entry["status"], entry["response"]

    def _nearest(self, content: Any) -> str:
        recorded = (entries[0]["request"] for entries in self._entries.values() if entries[0]["request"])
        found = min((_differences(one, content, "request") for one in recorded), key=_distance, default=None)
        if found is None:
            return "The recording is empty."
        more = f" (and in {len(found) - 2} more places)" if len(found) > 2 else ""
        return f"The nearest differs: {'; '.join(text for text, _ in found[:2])}{more}."


def _distance(differences: list[tuple[str, float]]) -> float:
    return sum(weight for _, weight in differences)


def _differences(old: Any, new: Any, path: str) -> list[tuple[str, float]]:
    """Each place where two values differ, with how much, from 0 to 1."""
    if isinstance(old, dict | list) and type(old) is type(new):
        olds, news = (one if isinstance(one, dict) else dict(enumerate(one)) for one in (old, new))
        found = []
        for key in olds | news:
            at = f"{path}[{shortened(compact(key), 40)}]"
            if key in olds and key in news:
                found += _differences(olds[key], news[key], at)
            else:
                found.append((f"{at} is {'missing' if key in olds else 'new'}", 1.0))
        if not found and list(olds) != list(news) and path != "request":
            found.append((f"{path} had its keys in the order {shortened(compact(list(olds)), 80)}", 0.01))
        return found
    before, after = compact(old), compact(new)
    if before == after:
        return []
    same = len(os.path.commonprefix([before, after]))  # noqa: RUF071 - these are not paths
    same_ending = len(os.path.commonprefix([before[same:][::-1], after[same:][::-1]]))  # noqa: RUF071
    start = max(0, same - 20)
    was, now = (("…" if start else "") + shortened(text[start:], 60) for text in (before, after))
    return [(f"{path} was {was}, and is now {now}", 1 - (same + same_ending) / max(len(before), len(after)))]


class Recorder:
    """Forwards each request with its own key, and appends the replies that would come again."""

    def __init__(self, upstream: str, path: str | os.PathLike[str]) -> None:
        try:
            url = httpx.URL(upstream)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            raise MockError("The upstream must be an http:// or https:// URL without credentials.")
        self._upstream = upstream.rstrip("/").removesuffix("/v1")
        self._path, self._lock = path, threading.Lock()
        try:
            self._prepare()
        except OSError as error:
            raise MockError(f"{path}: {error.strerror}.") from None
        self._client = httpx.Client(timeout=120)

    def _prepare(self) -> None:
        with open(self._path, "ab+") as file:
            if not file.tell():
                self._append(_HEADER)
                return
            file.seek(0)
            if b"\0" in file.read(4):
                raise MockError(f"{self._path} is UTF-16, which cannot be appended to. Save it as UTF-8.")
            if torn := _read(self._path)[1]:
                file.truncate(file.seek(-torn, os.SEEK_END))
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")

    def _append(self, entry: object, key: str = "") -> None:
        line = compact(entry)
        if len(key) >= 8:  # A shorter one is a stand-in, and would match ordinary text.
            line = line.replace(compact(key)[1:-1], "[redacted]")
        with self._lock, open(self._path, "ab") as file:
            file.write(line.encode(errors="backslashreplace") + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def forward(self, incoming: Incoming, body: Body | None) -> Outgoing:
        headers = {
            name.encode("latin-1"): value.encode("latin-1")
            for name, value in incoming.headers.items()
            if name not in _NOT_FORWARDED
        }
        try:
            got = self._client.request(
                incoming.method, self._upstream + incoming.path, headers=headers, content=incoming.body
            )
        except httpx.HTTPError as error:
            return named_error(
                502, "mock_error", f"jev-mock: the upstream failed ({type(error).__name__})."
            ).reply()
        # A refusal for size is kept too: replaying a split needs it to cut the same way.
        if got.status_code in (200, 413) or (
            got.status_code == 400 and b"max_tokens_exceeded" in got.content
        ):
            self._keep(incoming, body, got)
        return Outgoing(
            got.status_code,
            got.content,
            {name: got.headers[name] for name in _RELAYED if name in got.headers},
        )

    def _keep(self, incoming: Incoming, body: Body | None, got: httpx.Response) -> None:
        try:
            response = got.json()
        except ValueError:
            return
        request = _content(body)
        if isinstance(response, dict) and (request is not None or incoming.path != ASK):
            try:
                self._append(
                    {"request": request, "status": got.status_code, "response": response},
                    bearer(incoming.headers),
                )
            except OSError as error:
                raise MockError(f"{self._path}: {error.strerror}.") from None

    def close(self) -> None:
        self._client.close()
