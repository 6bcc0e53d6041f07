"""Forwarding requests to an upstream server, and recording its replies. `format.py` describes the file.

Only a reply that the same request would get again is recorded: an answer, or a refusal for being too large.
Any other reply is relayed to the client, but a replay must not repeat an outage or a rejected key.

Each entry is written and synced as soon as its reply arrives, so killing the process loses at most one.
"""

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

# These headers describe the connection to the mock, and not the request.
_NOT_FORWARDED = {
    *("host", "content-length", "transfer-encoding", "accept-encoding", "expect"),
    *("connection", "keep-alive", "te", "upgrade", "http2-settings", REPEAT_HEADER),
}
_VALID_KEY = re.compile("[!-~]+")
# The mock's own header is relayed too, so that an upstream which is itself a mock does not pass for real.
_RELAYED_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-typesafe-request-id", MOCK_HEADER)


class Recorder:
    """Forwards requests, and records the replies. Any number of threads may use it at once.

    Args:
        upstream: The base URL of the real server.
        path: The recording to create or add to.
        real_keys: For each placeholder key, the real key to send in its place. Any other key is sent as is.
        known: A replay that answers the requests which it holds. Those are not forwarded.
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
            url = httpx.URL()  # The next test refuses this.
        if url.scheme not in ("http", "https") or not url.host or url.userinfo:
            raise MockError("The upstream must be an http:// or https:// URL without credentials.")
        self._recipient = Recipient(url, real_keys.values())
        self._upstream = upstream.rstrip("/").removesuffix("/v1")
        if not all(_VALID_KEY.fullmatch(key.get_secret_value()) for key in real_keys.values()):
            raise MockError("TYPESAFE_API_KEY holds a character that no key has.")
        self._path = path
        self._real_keys = real_keys
        self._known = known
        self._lock = threading.Lock()
        self.digest = os.urandom(16).hex()
        """This is part of the cache's scope. It is random, so that a cache cannot hide any request."""
        self.recorded_count = 0
        self.was_cut_short = False
        """The command or the plugin sets this if the program that was being recorded was interrupted."""
        self._run = 0
        self._arrivals = itertools.count()
        self._recorded_arrivals: dict[int, list[int]] = {}
        """By a request's hash, the sorted arrival numbers of the copies of it that have been recorded."""
        self.unanswered: set[int] = set()
        """Hashes of the requests that got no answer because the upstream was down or refused the account."""
        try:
            self._prepare_file()
        except OSError as error:
            raise MockError(f"{path}: {error.strerror}.") from None
        self.client = httpx.Client(timeout=120, limits=httpx.Limits(max_connections=None))

    def _prepare_file(self) -> None:
        """Start a new file with its header, or make an existing file end in a whole line."""
        with open(self._path, "ab+") as file:
            if not file.tell():
                self._append(HEADER)
                return
            file.seek(0)
            if b"\0" in file.read(4):
                raise MockError(f"{self._path} is UTF-16, which cannot be appended to. Save it as UTF-8.")
            entries, torn_bytes = read_recording(self._path)
            self._run = max((count_in(entry, "run") + 1 for entry in entries), default=0)
            if torn_bytes:
                file.truncate(file.seek(-torn_bytes, os.SEEK_END))
            file.seek(-1, os.SEEK_END)
            if file.read() != b"\n":
                file.write(b"\n")

    def _append(self, entry: object, key: str = "") -> None:
        """Write one line. If the state or the reply happens to quote the key, the key is redacted."""
        line = compact(entry)
        if len(key) >= 8:  # A shorter key is only a stand-in, such as "k", and would match ordinary text.
            key_in_json = compact(key)[1:-1]
            line = line.replace(key_in_json, "[redacted]")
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
        request_hash = hash(compact(request))
        # The request counts as unanswered from here, in case an exception ends this method early.
        self.unanswered.add(request_hash)
        self._recipient.refuse_other_providers_key(key_in(incoming.headers))
        reply = self._forward(incoming)
        outcome = _outcome(reply, request)
        if outcome != "unanswered":
            self.unanswered.discard(request_hash)
        # In the file, a null request means the list of models, so a body that is no object cannot be stored.
        can_be_stored = request is not None or incoming.path != ASK
        if outcome == "lasting" and can_be_stored:
            self._record(request, reply, arrival, repeat, bearer(incoming.headers))
        return reply

    def _forward(self, incoming: Incoming) -> Outgoing:
        headers = {
            name.encode("latin-1"): value.encode("latin-1")
            for name, value in incoming.headers.items()
            if name not in _NOT_FORWARDED
        }
        try:
            response = self.client.request(
                incoming.method, self._upstream + incoming.path, headers=headers, content=incoming.body
            )
        except httpx.HTTPError as error:
            return mock_error(502, f"the upstream failed ({type(error).__name__}).").reply()
        relayed = {name: response.headers[name] for name in _RELAYED_HEADERS if name in response.headers}
        return Outgoing(response.status_code, response.content, relayed, is_relayed=True)

    def _record(self, request: Any, reply: Outgoing, arrival: int, repeat: int, key: str) -> None:
        try:
            response = json.loads(reply.body)
        except ValueError:
            return
        if reply.status not in (200, 400, 413) or not isinstance(response, dict):
            return  # The format has no place for such a reply.
        entry = {"request": request, "status": reply.status, "response": response}
        if self._run:
            entry["run"] = self._run
        if repeat:
            entry["repeat"] = repeat
        with self._lock:
            arrivals = self._recorded_arrivals.setdefault(hash(compact(request)), [])
            position = bisect(arrivals, arrival)
            if position < len(arrivals):
                entry["overtaken_by"] = len(arrivals) - position
            try:
                self._append(entry, key)
            except OSError as error:
                raise MockError(f"{self._path}: {error.strerror}.") from None
            arrivals.insert(position, arrival)
            self.recorded_count += 1

    def close(self) -> None:
        self.client.close()


def _outcome(reply: Outgoing, request: Any) -> Literal["lasting", "invalid", "unanswered"]:
    """Classify a reply. Only a "lasting" one, which the same request would get again, is recorded.

    An "invalid" request is the caller's mistake. An "unanswered" request met an outage, or a refusal of the
    account. The status is not enough to tell, since gateways send outages as 200 and spent budgets as 400.
    """
    try:
        document = read_document(Reply(reply.status, reply.headers, reply.body), (), PROVIDERS["typesafe"])
    except TooLargeError:
        return "lasting"  # `ask_split` reacts to this refusal, and must split the same way in a replay.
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
