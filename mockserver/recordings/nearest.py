"""Explaining a miss: which recorded request is nearest, and how it differs.

One reworded question makes every request miss, so a miss must not look at the whole recording. The requests
are sorted four ways, and a miss is compared only with its neighbours in each. An edit usually leaves the
state or the questions whole, and the start or the end of the other, so one of the orders finds the original.
"""

import os
from bisect import bisect_left
from typing import Any

from typesafe_jev.support.wording import counted

from ..service.messages import compact, shortened

_COMPARED_WHOLE = 32
_NEIGHBOURS = 2  # On each side.


class Nearest:
    def __init__(self, requests: list[dict[str, Any]]) -> None:
        self._requests = requests
        keys = [_sort_keys(request) for request in requests]
        self._orders = [
            sorted((key, index) for index, key in enumerate(column)) for column in zip(*keys, strict=True)
        ]

    def explain(self, request: dict[str, Any] | None) -> str:
        if not self._requests:
            return "The recording is empty."
        compared = (_differences(self._requests[i], request, "request") for i in self._candidates(request))
        found = min(compared, key=_distance)
        more = f" (and in {counted(len(found) - 2, 'more place')})" if len(found) > 2 else ""
        return f"The nearest differs: {'; '.join(text for text, _ in found[:2])}{more}."

    def _candidates(self, request: dict[str, Any] | None) -> list[int]:
        if len(self._requests) <= _COMPARED_WHOLE:
            return list(range(len(self._requests)))
        indexes: set[int] = set()
        for order, key in zip(self._orders, _sort_keys(request or {}), strict=True):
            place = bisect_left(order, (key, 0))
            indexes.update(index for _, index in order[max(0, place - _NEIGHBOURS) : place + _NEIGHBOURS])
        return sorted(indexes)


def _sort_keys(request: dict[str, Any]) -> list[tuple[str, str]]:
    state, questions = compact(request.get("state")), compact(request.get("questions"))
    return [(state, questions), (state, questions[::-1]), (questions, state), (questions, state[::-1])]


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
    ellipsis = "…" if start else ""
    was, now = (ellipsis + shortened(text[start:], 60) for text in (before, after))
    return [(f"{path} was {was}, and is now {now}", 1 - (same + same_ending) / max(len(before), len(after)))]
