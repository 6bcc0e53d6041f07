"""Answering from a recording."""

import copy
import hashlib
import os
import re
import threading
from collections import OrderedDict, defaultdict, deque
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


class _Turns:
    """The entries for one request that have not been served yet."""

    def __init__(self, entries: list[dict[str, Any]]) -> None:
        self._last = entries[-1]
        self._waiting = OrderedDict(enumerate(entries))
        self._by_repeat: defaultdict[int, deque[int]] = defaultdict(deque)
        for index, entry in enumerate(entries):
            self._by_repeat[count_in(entry, "repeat")].append(index)

    def take(self, repeat: int) -> dict[str, Any]:
        """The next entry that was recorded with this repeat number, or else the next entry of all."""
        if not self._waiting:
            return self._last
        if not self._by_repeat.get(repeat):
            repeat = count_in(next(iter(self._waiting.values())), "repeat")
        return self._waiting.pop(self._by_repeat[repeat].popleft())


class Replay:
    """Equal requests get their recorded replies in turn, and the last one repeats."""

    def __init__(self, path: str | os.PathLike[str] | None, advice: str = "") -> None:
        """With no path, the recording is empty. `advice` ends the message of a miss."""
        entries = [] if path is None else read_recording(path)[0]
        self._entries: dict[str, list[dict[str, Any]]] = {}
        for entry in entries:
            request = entry["request"] and dict(sorted(entry["request"].items()))
            equal = self._entries.setdefault(compact(request), [])
            if equal and count_in(equal[-1], "run") != count_in(entry, "run"):
                equal.clear()  # The request was recorded again.
            equal.insert(max(0, len(equal) - count_in(entry, "overtaken_by")), entry)
        self._advice = advice
        self._turns: dict[str, _Turns] = {}
        self._nearest: Nearest | None = None
        self._lock = threading.Lock()
        self.digest = hashlib.sha256(compact(entries).encode(errors="backslashreplace")).hexdigest()
        replayed = [entry for equal in self._entries.values() for entry in equal]
        self.notices = [f"{path}: {notice}" for notice in _moved_aliases(replayed)]

    def rewind(self) -> None:
        with self._lock:
            self._turns.clear()

    def fresh_copy(self) -> "Replay":
        """The same recording, with every reply still to be served."""
        replay = copy.copy(self)
        replay._turns = {}
        return replay

    def holds(self, body: Body | None) -> bool:
        return compact(content_of(body)) in self._entries

    def as_recorded(self, call: Call) -> Body:
        """The call's body, or the same under `jev-latest` if that is how the recording holds it.

        A gateway may be asked for its own alias, or as a fallback for the version behind the service's.
        """
        if call.model is None or self.holds(call.body):
            return call.body
        under_alias = with_model(call.body, "jev-latest")
        entries = self._entries.get(compact(content_of(under_alias)))
        if not entries:
            return call.body
        is_same_version = entries[-1]["response"].get("model") == named_model(call.body)
        return under_alias if is_same_version or call.names_own_alias else call.body

    def reply(self, body: Body | None, repeat: int) -> Outgoing:
        """`body` is None for the list of models."""
        content = content_of(body)
        key = compact(content)
        if body is None and key not in self._entries:
            return Outgoing.json(200, MODEL_LIST)
        if key not in self._entries or (body is not None and content is None):
            raise MockError(self._explain_miss(content))
        with self._lock:
            if key not in self._turns:
                self._turns[key] = _Turns(self._entries[key])
            entry = self._turns[key].take(repeat)
        return Outgoing.json(entry["status"], entry["response"])

    def _explain_miss(self, content: Any) -> str:
        with self._lock:
            if self._nearest is None:
                requests = [entries[0]["request"] for entries in self._entries.values()]
                self._nearest = Nearest([request for request in requests if request])
        return f"No recording matches this request. {self._nearest.explain(content)} {self._advice}".strip()


def _version(model: str) -> tuple[int, ...]:
    found = _VERSION.search(model)
    return tuple(map(int, found.groups())) if found else ()


def _moved_aliases(entries: list[dict[str, Any]]) -> list[str]:
    """A notice for each alias, such as `jev-latest`, that has moved to a newer model since the recording."""
    answered_by: dict[str, set[str]] = {}
    for entry in entries:
        match entry:
            case {"request": {"model": str(alias)}, "response": {"model": str(model)}}:
                if _ALIAS.search(alias) and _version(model):
                    answered_by.setdefault(alias, set()).add(model)
    notices = []
    for alias, models in answered_by.items():
        known = PREVIEW_VERSION if alias.endswith("preview") else CURRENT_VERSION
        now = max([known, *sorted(models)], key=_version)
        notices += [
            f"{shortened(ascii(alias), 60)} was {shortened(ascii(model), 60)} when this was recorded, and "
            f"has since moved to {shortened(ascii(now), 60)}. Record it again, or pin the model."
            for model in sorted(models)
            if _version(model) < _version(now)
        ]
    return notices
