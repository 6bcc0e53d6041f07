"""Planning one item of a batch that does not fit in a request.

The state may be any JSON value, so one value inside it is chosen to be cut. The rest of the state is repeated
in every part. In `{"subject": "Refund", "body": "..."}`, for example, each part has the subject and a piece
of the body.

The longest text is tried first. If the rest would still be too large, as in a thread of many short messages,
the longest list is tried. Users' caches depend on the parts, so the way of choosing must not change.
"""

from collections.abc import Iterator
from typing import Any, TypeAlias

from pydantic_core import to_json

from ..errors import TooLargeError, detailed
from ..limits import LONG_CONTEXT, SERVICE, SERVICE_LONG_CONTEXT, Limits
from ..support.content import Images
from ..tokens.request import REQUEST_OVERHEAD, count_payload
from ..wire.request import EncodedQuestions, Payload
from .merge import Merge, MergeCheck, for_members
from .planner import Planner, capacity
from .records import Records
from .text import Text

Path: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead from a state to one value inside it."""

# No request has more tokens than this for each of its bytes.
_MOST_TOKENS_PER_BYTE = 2
# The rest of the state is billed again with each part. If it takes more than this share of a request, the
# parts would be mostly repetition, so the item is refused.
_LARGEST_FIXED_SHARE = 0.9
# The default limits leave a margin under the service's real ones. An item that falls within that margin is
# still sent whole, so `fits` compares it with the real limits.
_REAL_LIMITS = {Limits(): SERVICE, LONG_CONTEXT: SERVICE_LONG_CONTEXT}


def require_valid_rules(merge: Merge | None, fixed: EncodedQuestions | None) -> None:
    """Refuse an unknown rule, or a misspelt key, before the first item of a batch is sent."""
    if fixed is None:
        MergeCheck(merge, {})
    else:
        MergeCheck(for_members(merge, [fixed.shape]), fixed.questions)


def plainly_fits(payload: Payload, limits: Limits) -> bool:
    """True if the item is so few bytes that it must fit. Most items thus need no count of tokens."""
    most_tokens = REQUEST_OVERHEAD + _MOST_TOKENS_PER_BYTE * sum(map(len, payload.members))
    is_small = not payload.images and most_tokens <= min(limits.longest, limits.total)
    return is_small and not _has_too_many_questions(payload, limits)


def fits(payload: Payload, limits: Limits) -> bool:
    """True if the item can be sent as one request."""
    count = count_payload(payload)
    limits = _REAL_LIMITS.get(limits, limits)
    is_small = count.longest <= limits.longest and count.total <= limits.total
    return is_small and not _has_too_many_questions(payload, limits)


def _has_too_many_questions(payload: Payload, limits: Limits) -> bool:
    return limits.questions is not None and len(payload.encoded_questions.ids) > limits.questions


def planner_for(payload: Payload, limits: Limits) -> Planner:
    """A planner that cuts the item. Raises `TooLargeError` if cutting one value in it would not help."""
    questions = payload.encoded_questions.questions
    room = capacity(limits)
    state = _with_images(payload.state, payload.images) if payload.images else payload.state
    for path, value in _places_to_cut(payload.state, payload.images):
        without_value = payload._replace(state=_replaced(payload.state, path, ""))
        if count_payload(without_value).longest <= room * _LARGEST_FIXED_SHARE:
            return _planner_cutting_at(path, value, state, payload)
    tokens = count_payload(payload).longest
    if tokens <= room:  # The state fits, and only the questions need to be spread over several requests.
        return Planner(state, questions, None)
    error = TooLargeError(
        f"State plus one question is {tokens:,} tokens; the limit is {room:,}. Cutting its longest text or "
        "list does not help, because the rest goes with every part. Send less, or join the long texts."
    )
    raise detailed(error, tokens=tokens, limit=room)


def _planner_cutting_at(path: Path, value: str | list[Any], state: Any, payload: Payload) -> Planner:
    source = Text(value) if isinstance(value, str) else Records(_with_images(value, payload.images))

    def state_of(part: Text | Records[Any]) -> Any:
        if part is source:
            # Nothing was cut, so the state is sent exactly as it was. `Text` would change its line endings.
            return state
        piece = part.text if isinstance(part, Text) else part.state
        return _replaced(state, path, piece)

    return Planner(source, payload.encoded_questions.questions, state_of)


def _places_to_cut(state: Any, images: Images) -> Iterator[tuple[Path, Any]]:
    """Yield the longest text and then the longest list, each with its path."""
    texts: dict[Path, str] = {}
    lists: dict[Path, list[Any]] = {}
    for path, value in _walk(state, ()):
        if isinstance(value, str) and value.strip():
            # A text that refers to an image is left whole, because a cut could fall inside the reference.
            if not any(reference in value for reference in images):
                texts[path] = value
        elif isinstance(value, list) and len(value) > 1:
            lists[path] = value
    if texts:
        longest = max(texts, key=lambda path: len(texts[path]))
        yield longest, texts[longest]
    if lists:
        longest = max(lists, key=lambda path: len(to_json(lists[path])))
        yield longest, lists[longest]


def _walk(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    """Yield `value` and every value inside it, each with its path."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _walk(item, (*path, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _walk(item, (*path, index))


def _replaced(value: Any, path: Path, replacement: object) -> Any:
    """A copy of `value` that has `replacement` at `path`."""
    if not path:
        return replacement
    step = path[0]
    changed = value.copy()
    changed[step] = _replaced(value[step], path[1:], replacement)
    return changed


def _with_images(value: Any, images: Images) -> Any:
    """Put each image back in place of its reference, so that a payload's state can be encoded again."""
    if isinstance(value, dict):
        return {key: _with_images(item, images) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_images(item, images) for item in value]
    if isinstance(value, str):
        for reference, image in images.items():
            value = value.replace(reference, str(image))
    return value
