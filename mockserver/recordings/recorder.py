"""Passing requests on to an upstream, and keeping its replies."""

import os
import re
import threading
from collections.abc import Mapping
from dataclasses import replace

import httpx
from pydantic import SecretStr

from ..errors import MockError
from ..service.body import Body
from ..service.checks import ASK, bearer
from ..service.messages import Incoming, Outgoing, compact, mock_error
from .format import HEADER, content_of, read_recording
from .replay import Replay

_NOT_FORWARDED = {"host", "connection", "content-length", "transfer-encoding", "accept-encoding", "expect"}
_KEY = re.compile("[!-~]+")
_RELAYED = ("content-type", "retry-after", "retry-after-ms", "x-typesafe-request-id")


class Recorder:
    """Forwards each request, and appends the replies that would come again.

    Args:
        real_keys: For a placeholder, the key to send in its place. Any other key goes as it is.
        known: Answers the requests that it holds, which are then not forwarded.
    """

    def __init__(
        self,
        upstream: str,
        path: str | os.PathLike[str],
        real_keys: Mapping[str, SecretStr],
        known: Replay | None = None,
    ) -> None:
        try:
            url = httpx.URL(upstream)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            raise MockError("The upstream must be an http:// or https:// URL without credentials.")
        self._upstream = upstream.rstrip("/").removesuffix("/v1")
        if not all(_KEY.fullmatch(key.get_secret_value()) for key in real_keys.values()):
            raise MockError("TYPESAFE_API_KEY holds a character that no key has.")
        self._path, self._lock = path, threading.Lock()
        self._real_keys, self._known = real_keys, known
        self.digest = os.urandom(16).hex()  # So that no cache keeps a request from being recorded.
        self.kept = 0
        self.unanswered: set[int] = set()
        """Hashes of the requests that the upstream has not judged: it was down, or refused the account."""
        try:
            self._prepare()
        except OSError as error:
            raise MockError(f"{path}: {error.strerror}.") from None
        self._client = httpx.Client(timeout=120, limits=httpx.Limits(max_connections=None))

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

    def reply(self, incoming: Incoming, body: Body | None) -> Outgoing:
        if self._known and self._known.holds(body):
            return self._known.reply(body)
        if key := self._real_keys.get(bearer(incoming.headers)):
            headers = {**incoming.headers, "authorization": f"Bearer {key.get_secret_value()}"}
            incoming = replace(incoming, headers=headers)
        self.unanswered.add(hash(incoming.body))
        reply = self._forward(incoming, body)
        if reply.status in (200, 400, 413, 422):
            self.unanswered.discard(hash(incoming.body))
        return reply

    def _forward(self, incoming: Incoming, body: Body | None) -> Outgoing:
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
            self.kept += 1

    def close(self) -> None:
        self._client.close()
