"""Passing requests on to an upstream, and keeping its replies."""

import itertools
import json
import os
import re
import threading
from bisect import bisect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import httpx
from pydantic import SecretStr

from typesafe_jev.errors import InvalidRequestError, JevError, TooLargeError
from typesafe_jev.wire.failures import Reply, read_document
from typesafe_jev.wire.providers import PROVIDERS

from ..errors import MockError
from ..keys import Recipient
from ..providers.dialect import questions_of
from ..service.body import Body
from ..service.checks import ASK, bearer, key_in
from ..service.messages import MOCK_HEADER, Incoming, Outgoing, compact, mock_error
from .format import HEADER, REPEAT_HEADER, content_of, count_in, read_recording
from .replay import Replay

# These describe the connection to the mock, and not the request.
_NOT_FORWARDED = {
    *("host", "content-length", "transfer-encoding", "accept-encoding", "expect"),
    *("connection", "keep-alive", "te", "upgrade", "http2-settings", REPEAT_HEADER),
}
_KEY = re.compile("[!-~]+")
# With the mock's header among these, an upstream that is itself a mock does not pass for real.
_RELAYED = ("content-type", "retry-after", "retry-after-ms", "x-typesafe-request-id", MOCK_HEADER)


class Recorder:
    """Forwards each request, and records each reply unless it is a temporary failure or a mistake.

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
        self._recipient = Recipient(url, real_keys.values())
        self._upstream = upstream.rstrip("/").removesuffix("/v1")
        if not all(_KEY.fullmatch(key.get_secret_value()) for key in real_keys.values()):
            raise MockError("TYPESAFE_API_KEY holds a character that no key has.")
        self._path, self._lock = path, threading.Lock()
        self._real_keys, self._known = real_keys, known
        self.digest = os.urandom(16).hex()  # So that no cache keeps a request from being recorded.
        self.kept = 0
        self.was_cut_short = False
        """Set by the owner if the program that was being recorded was interrupted."""
        self._run = 0
        self._arrivals = itertools.count()
        self._kept_arrivals: dict[int, list[int]] = {}
        self.unanswered: set[int] = set()
        """Hashes of the requests that got no answer because the upstream was down or refused the account."""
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
            entries, torn = read_recording(self._path)
            self._run = max((count_in(entry, "run") + 1 for entry in entries), default=0)
            if torn:
                file.truncate(file.seek(-torn, os.SEEK_END))
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")

    def _append(self, entry: object, key: str = "") -> None:
        line = compact(entry)
        if len(key) >= 8:  # A shorter one is a stand-in, and would match ordinary text.
            line = line.replace(compact(key)[1:-1], "[redacted]")
        with open(self._path, "ab") as file:
            file.write(line.encode(errors="backslashreplace") + b"\n")
            file.flush()
            os.fsync(file.fileno())

    def reply(self, incoming: Incoming, body: Body | None, repeat: int) -> Outgoing:
        arrival = next(self._arrivals)
        if self._known and self._known.holds(body):
            return self._known.reply(body, repeat)
        if key := self._real_keys.get(bearer(incoming.headers)):
            headers = {**incoming.headers, "authorization": f"Bearer {key.get_secret_value()}"}
            incoming = replace(incoming, headers=headers)
        request = content_of(body)
        identity = hash(compact(request))
        self.unanswered.add(identity)
        self._recipient.refuse_anothers_key(key_in(incoming.headers))
        reply = self._forward(incoming)
        outcome = _outcome(reply, request)
        if outcome != "unanswered":
            self.unanswered.discard(identity)
        if outcome == "lasting" and (request is not None or incoming.path != ASK):
            self._keep(request, reply, arrival, repeat, bearer(incoming.headers))
        return reply

    def _forward(self, incoming: Incoming) -> Outgoing:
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
        relayed = {name: got.headers[name] for name in _RELAYED if name in got.headers}
        return Outgoing(got.status_code, got.content, relayed, is_relayed=True)

    def _keep(self, request: Any, reply: Outgoing, arrival: int, repeat: int, key: str) -> None:
        try:
            response = json.loads(reply.body)
        except ValueError:
            return
        if reply.status not in (200, 400, 413) or not isinstance(response, dict):
            return  # The format has no place for it.
        entry = {"request": request, "status": reply.status, "response": response}
        if self._run:
            entry["run"] = self._run
        if repeat:
            entry["repeat"] = repeat
        with self._lock:
            arrivals = self._kept_arrivals.setdefault(hash(compact(request)), [])
            place = bisect(arrivals, arrival)
            if place < len(arrivals):
                entry["overtaken_by"] = len(arrivals) - place
            try:
                self._append(entry, key)
            except OSError as error:
                raise MockError(f"{self._path}: {error.strerror}.") from None
            arrivals.insert(place, arrival)
            self.kept += 1

    def close(self) -> None:
        self._client.close()


def _outcome(reply: Outgoing, request: Any) -> Literal["lasting", "invalid", "unanswered"]:
    """Classify a reply. Only a "lasting" one, which the same request would get again, is recorded.

    The body counts as well as the status, since gateways send outages as 200 and spent budgets as 400.
    """
    try:
        document = read_document(Reply(reply.status, reply.headers, reply.body), (), PROVIDERS["typesafe"])
    except TooLargeError:
        return "lasting"  # A replayed split needs the refusal, to cut the same way.
    except InvalidRequestError:
        return "invalid"
    except JevError:
        return "unanswered"
    if request is None:
        return "lasting"
    answers = document.get("answers")
    if isinstance(answers, dict) and answers.keys() >= questions_of(request).keys():
        return "lasting"
    return "unanswered"
