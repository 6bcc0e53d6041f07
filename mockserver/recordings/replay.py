"""Answering from a recording. `format.py` describes its entries, and the counts that put them in order."""

import copy
import hashlib
import os
import re
import threading
from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterable
from itertools import chain
from typing import Any

from ..errors import MockError
from ..providers.dialect import Call, named_model, with_model
from ..service.body import Body
from ..service.checks import CURRENT_VERSION, MODEL_LIST, PREVIEW_VERSION
from ..service.messages import Outgoing, compact, shortened
from .format import content_of, count_in, read_recording
from .nearest import Nearest

_ALIAS = re.compile(r"jev-(latest|preview)$")
_VERSION = re.compile(r"jev-(\d{1,4})\.(\d{1,4})")


class _ReplyQueue:
    """The entries for one request that have not been served yet."""

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self._last = entries[-1]
        self._waiting = OrderedDict(enumerate(entries))
        """The entries by their index, from which any one can be removed quickly."""
        self._by_repeat: defaultdict[int, deque[int]] = defaultdict(deque)
        """For each repeat number, the indexes of the waiting entries that have it."""
        for index, entry in enumerate(entries):
            self._by_repeat[count_in(entry, "repeat")].append(index)

    def take(self, repeat: int) -> dict[str, Any]:
        """The next entry with this repeat number, or if there is none, the next entry with any number."""
        if not self._waiting:
            return self._last
        if not self._by_repeat.get(repeat):
            first_waiting = next(iter(self._waiting.values()))
            repeat = count_in(first_waiting, "repeat")
        index = self._by_repeat[repeat].popleft()
        return self._waiting.pop(index)


class Replay:
    """A recording that is being replayed. Equal requests get their replies in turn, and the last repeats.

    Args:
        path: The recording, or None for an empty one.
        advice: A sentence to add to the error for a request that the recording lacks.
    """

    def __init__(self, path: str | os.PathLike[str] | None, advice: str = "") -> None:
        entries = [] if path is None else read_recording(path)[0]
        self._entries = _group_by_request(entries)
        self._advice = advice
        self._queues: dict[str, _ReplyQueue] = {}
        self._nearest: Nearest | None = None
        self._lock = threading.Lock()
        self.digest = hashlib.sha256(compact(entries).encode(errors="backslashreplace")).hexdigest()
        replayed_entries = chain.from_iterable(self._entries.values())
        self.notices = [f"{path}: {notice}" for notice in _moved_aliases(replayed_entries)]

    def rewind(self) -> None:
        with self._lock:
            self._queues.clear()

    def fresh_copy(self) -> "Replay":
        """The same recording, with every reply still to be served."""
        replay = copy.copy(self)
        replay._queues = {}
        return replay

    def holds(self, body: Body | None) -> bool:
        return compact(content_of(body)) in self._entries

    def as_recorded(self, call: Call) -> Body:
        """The body to look up for this call: its own, or else the same body with the model `jev-latest`.

        A recording is usually made with `jev-latest`, but it should serve every provider's route. So a call
        that it lacks may use the entry for `jev-latest` in two cases. Either the call named a gateway's own
        alias for the latest model, or it named the very version that answered the recorded request.
        """
        if call.model is None or self.holds(call.body):
            return call.body
        under_alias = with_model(call.body, "jev-latest")
        entries = self._entries.get(compact(content_of(under_alias)))
        if not entries:
            return call.body
        is_same_version = entries[-1]["response"].get("model") == named_model(call.body)
        if is_same_version or call.names_own_alias:
            return under_alias
        return call.body

    def reply(self, body: Body | None, repeat: int) -> Outgoing:
        """The next reply for this request. `body` is None for a request for the list of models."""
        content = content_of(body)
        key = compact(content)
        if body is None and key not in self._entries:
            return Outgoing.json(200, MODEL_LIST)
        # A body that is no JSON object has the same key as the list of models, and must not get that reply.
        is_malformed = body is not None and content is None
        if key not in self._entries or is_malformed:
            raise MockError(self._explain_miss(content))
        with self._lock:
            if key not in self._queues:
                self._queues[key] = _ReplyQueue(self._entries[key])
            entry = self._queues[key].take(repeat)
        return Outgoing.json(entry["status"], entry["response"])

    def _explain_miss(self, content: Any) -> str:
        with self._lock:
            if self._nearest is None:
                requests = [entries[0]["request"] for entries in self._entries.values()]
                self._nearest = Nearest([request for request in requests if request])
        return f"No recording matches this request. {self._nearest.explain(content)} {self._advice}".strip()


def _group_by_request(entries: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """For each request's JSON, the entries to replay, in the order that their requests arrived."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for entry in entries:
        request = entry["request"]
        if request:
            request = dict(sorted(request.items()))
        group = groups.setdefault(compact(request), [])
        if group and count_in(group[-1], "run") != count_in(entry, "run"):
            group.clear()  # A later run recorded the request again.
        position = max(0, len(group) - count_in(entry, "overtaken_by"))
        group.insert(position, entry)
    return groups


def _version(model: str) -> tuple[int, ...]:
    """The major and minor version in a model's name. It is empty if the name has none."""
    match = _VERSION.search(model)
    return tuple(map(int, match.groups())) if match else ()


def _moved_aliases(entries: Iterable[dict[str, Any]]) -> list[str]:
    """A notice for each alias, such as `jev-latest`, that has moved to a newer model since the recording."""
    answered_by: dict[str, set[str]] = {}
    for entry in entries:
        match entry:
            case {"request": {"model": str(alias)}, "response": {"model": str(model)}}:
                if _ALIAS.search(alias) and _version(model):
                    answered_by.setdefault(alias, set()).add(model)
    notices = []
    for alias, models in answered_by.items():
        known_model = PREVIEW_VERSION if alias.endswith("preview") else CURRENT_VERSION
        # The recording itself may show a newer version than this release knows of.
        newest = max([known_model, *sorted(models)], key=_version)
        for model in sorted(models):
            if _version(model) < _version(newest):
                notices.append(
                    f"{_quoted(alias)} was {_quoted(model)} when this was recorded, and has since moved to "
                    f"{_quoted(newest)}. Record it again, or pin the model."
                )
    return notices


def _quoted(name: str) -> str:
    return shortened(ascii(name), 60)
