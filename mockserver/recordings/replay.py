"""Answering from a recording, and explaining a miss."""

import os
from collections import Counter
from typing import Any

from ..errors import MockError
from ..service.body import Body
from ..service.checks import MODEL_LIST
from ..service.messages import compact, shortened
from .format import content_of, read_recording


class Replay:
    """Equal requests get their recorded replies in turn, and the last one repeats."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._entries: dict[str, list[dict[str, Any]]] = {}
        self.served: Counter[str] = Counter()
        for entry in read_recording(path)[0]:
            request = entry["request"] and dict(sorted(entry["request"].items()))
            self._entries.setdefault(compact(request), []).append(entry)

    def reply(self, body: Body | None) -> tuple[int, Any]:
        """`body` is None for the list of models."""
        key = compact(content := content_of(body))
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
