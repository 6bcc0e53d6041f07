"""Passing requests on to an upstream, and keeping its replies."""

import os
import threading

import httpx

from ..errors import MockError
from ..service.body import Body
from ..service.checks import ASK, bearer
from ..service.messages import Incoming, Outgoing, compact, mock_error
from .format import HEADER, content_of, read_recording

_NOT_FORWARDED = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "expect"}
_RELAYED = ("content-type", "retry-after", "retry-after-ms", "x-typesafe-request-id")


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
                self._append(HEADER)
                return
            file.seek(0)
            if b"\0" in file.read(4):
                raise MockError(f"{self._path} is UTF-16, which cannot be appended to. Save it as UTF-8.")
            if torn := read_recording(self._path)[1]:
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
            return mock_error(502, f"the upstream failed ({type(error).__name__}).").reply()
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
        request = content_of(body)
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
