"""Explaining why a replay missed: which recorded request is nearest to the new one, and how they differ.

Rewording one question makes every request miss. If each miss were compared with the whole recording, the time
would grow with the square of its size. So a miss is compared with only a few candidates.

To find them, the recorded requests are sorted in four orders, and the new request's neighbours in each order
are taken. An edit usually leaves either the state or the questions untouched, and it leaves either the start
or the end of the other. There is one order for each of those four cases, so one of them usually puts the new
request next to its original.
"""

import os
from bisect import bisect_left
from typing import Any, NamedTuple

from typesafe_jev.support.wording import counted

from ..service.messages import compact, shortened

_SMALL_RECORDING = 32  # With at most this many requests, every one is a candidate.
_NEIGHBOURS_ON_EACH_SIDE = 2
_SHOWN_DIFFERENCES = 2


class _Difference(NamedTuple):
    description: str
    size: float
    """How much the two values differ at this place, from 0 to 1."""


class Nearest:
    def __init__(self, requests: list[dict[str, Any]]) -> None:
        self._requests = requests
        self._orders: list[list[tuple[tuple[str, str], int]]] = []
        """Each order is a sorted list of pairs: a request's key in that order, and the request's index."""
        keys_of_each_request = [_sort_keys(request) for request in requests]
        for keys_in_one_order in zip(*keys_of_each_request, strict=True):
            self._orders.append(sorted((key, index) for index, key in enumerate(keys_in_one_order)))

    def explain(self, request: dict[str, Any] | None) -> str:
        if not self._requests:
            return "The recording is empty."
        comparisons = (_differences(recorded, request, "request") for recorded in self._candidates(request))
        differences = min(comparisons, key=_distance)
        text = "; ".join(difference.description for difference in differences[:_SHOWN_DIFFERENCES])
        if len(differences) > _SHOWN_DIFFERENCES:
            text += f" (and in {counted(len(differences) - _SHOWN_DIFFERENCES, 'more place')})"
        return f"The nearest differs: {text}."

    def _candidates(self, request: dict[str, Any] | None) -> list[dict[str, Any]]:
        if len(self._requests) <= _SMALL_RECORDING:
            return self._requests
        indexes: set[int] = set()
        for order, key in zip(self._orders, _sort_keys(request or {}), strict=True):
            position = bisect_left(order, (key, 0))
            start = max(0, position - _NEIGHBOURS_ON_EACH_SIDE)
            neighbours = order[start : position + _NEIGHBOURS_ON_EACH_SIDE]
            indexes.update(index for _, index in neighbours)
        return [self._requests[index] for index in sorted(indexes)]


def _sort_keys(request: dict[str, Any]) -> list[tuple[str, str]]:
    """A request's key in each of the four orders. Reversing a text sorts it by its end."""
    state = compact(request.get("state"))
    questions = compact(request.get("questions"))
    return [(state, questions), (state, questions[::-1]), (questions, state), (questions, state[::-1])]


def _distance(differences: list[_Difference]) -> float:
    return sum(difference.size for difference in differences)


def _differences(old: Any, new: Any, path: str) -> list[_Difference]:
    """Each place where two JSON values differ. `path` says where the values are within their requests."""
    if isinstance(old, dict) and isinstance(new, dict):
        return _member_differences(old, new, path)
    if isinstance(old, list) and isinstance(new, list):
        return _member_differences(dict(enumerate(old)), dict(enumerate(new)), path)
    old_text = compact(old)
    new_text = compact(new)
    if old_text == new_text:
        return []
    return [_text_difference(old_text, new_text, path)]


def _member_differences(old: dict[Any, Any], new: dict[Any, Any], path: str) -> list[_Difference]:
    differences = []
    for key in old | new:
        member_path = f"{path}[{shortened(compact(key), 40)}]"
        if key not in new:
            differences.append(_Difference(f"{member_path} is missing", 1.0))
        elif key not in old:
            differences.append(_Difference(f"{member_path} is new", 1.0))
        else:
            differences += _differences(old[key], new[key], member_path)
    # The order of keys is part of the match, except at the top level.
    if not differences and list(old) != list(new) and path != "request":
        old_order = shortened(compact(list(old)), 80)
        differences.append(_Difference(f"{path} had its keys in the order {old_order}", 0.01))
    return differences


def _text_difference(old: str, new: str, path: str) -> _Difference:
    same_start = _common_prefix_length(old, new)
    same_end = _common_prefix_length(old[same_start:][::-1], new[same_start:][::-1])
    size = 1 - (same_start + same_end) / max(len(old), len(new))
    # Both excerpts begin a little before the first character that differs.
    excerpt_start = max(0, same_start - 20)
    ellipsis = "…" if excerpt_start else ""
    old_excerpt = ellipsis + shortened(old[excerpt_start:], 60)
    new_excerpt = ellipsis + shortened(new[excerpt_start:], 60)
    return _Difference(f"{path} was {old_excerpt}, and is now {new_excerpt}", size)


def _common_prefix_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 - these are not paths
