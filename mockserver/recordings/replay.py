"""Answering from a recording, and explaining a miss."""

import hashlib
import os
import re
import threading
from collections import Counter
from typing import Any

from ..errors import MockError
from ..service.body import Body
from ..service.checks import CURRENT_VERSION, MODEL_LIST
from ..service.messages import Outgoing, compact, shortened
from .format import content_of, read_recording

_ALIAS = re.compile(r"jev-(latest|preview)$")
_VERSION = re.compile(r"jev-(\d{1,4})\.(\d{1,4})")


class Replay:
    """Equal requests get their recorded replies in turn, and the last one repeats."""

    def __init__(self, path: str | os.PathLike[str] | None, advice: str = "") -> None:
        """With no path, the recording is empty. `advice` ends the message of a miss."""
        entries = [] if path is None else read_recording(path)[0]
        self._entries: dict[str, list[dict[str, Any]]] = {}
        for entry in entries:
            request = entry["request"] and dict(sorted(entry["request"].items()))
            self._entries.setdefault(compact(request), []).append(entry)
        self._advice = advice
        self._served: Counter[str] = Counter()
        self._lock = threading.Lock()
        self.digest = hashlib.sha256(compact(entries).encode(errors="backslashreplace")).hexdigest()
        self.notices = [f"{path}: {notice}" for notice in _moved_aliases(entries)]

    def rewind(self) -> None:
        with self._lock:
            self._served.clear()

    def holds(self, body: Body | None) -> bool:
        return compact(content_of(body)) in self._entries

    def reply(self, body: Body | None) -> Outgoing:
        """`body` is None for the list of models."""
        key = compact(content := content_of(body))
        if body is None and key not in self._entries:
            return Outgoing.json(200, MODEL_LIST)
        if key not in self._entries or (body is not None and content is None):
            raise MockError(
                f"No recording matches this request. {self._nearest(content)} {self._advice}".strip()
            )
        with self._lock:
            entry = self._entries[key][min(self._served[key], len(self._entries[key]) - 1)]
            self._served[key] += 1
        return Outgoing.json(entry["status"], entry["response"])

    def _nearest(self, content: Any) -> str:
        recorded = (entries[0]["request"] for entries in self._entries.values() if entries[0]["request"])
        found = min((_differences(one, content, "request") for one in recorded), key=_distance, default=None)
        if found is None:
            return "The recording is empty."
        more = f" (and in {len(found) - 2} more places)" if len(found) > 2 else ""
        return f"The nearest differs: {'; '.join(text for text, _ in found[:2])}{more}."


def _version(model: str) -> tuple[int, ...]:
    found = _VERSION.search(model)
    return tuple(map(int, found.groups())) if found else ()


def _moved_aliases(entries: list[dict[str, Any]]) -> list[str]:
    """Where an alias was answered by an older version than this release, or the recording itself, knows."""
    answered_by: dict[str, set[str]] = {}
    for entry in entries:
        match entry:
            case {"request": {"model": str(alias)}, "response": {"model": str(model)}}:
                if _ALIAS.search(alias) and _version(model):
                    answered_by.setdefault(alias, set()).add(model)
    notices = []
    for alias, models in answered_by.items():
        now = max([CURRENT_VERSION, *sorted(models)], key=_version)
        notices += [
            f"{shortened(ascii(alias), 60)} was {shortened(ascii(model), 60)} when this was recorded, and "
            f"has since moved to {shortened(ascii(now), 60)}. Record it again, or pin the model."
            for model in sorted(models)
            if _version(model) < _version(now)
        ]
    return notices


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
