"""Planning one item of a batch that does not fit in a request.

The state is cut along its longest text, and the rest of it goes with each part. Where that leaves no room, as
in a thread of many short messages, it is cut along its longest list. Users' caches match on the parts, so how
that place is chosen must stay as it is.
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

_MOST_TOKENS_PER_BYTE = 2
# What goes with every part is billed for each. Past this share of a request, parts are mostly repetition.
_LARGEST_FIXED_SHARE = 0.9
# Parts are packed just under the service's limits, but an item that the service takes whole goes whole.
_REFUSED_PAST = {Limits(): SERVICE, LONG_CONTEXT: SERVICE_LONG_CONTEXT}


def require_valid_rules(merge: Merge | None, fixed: EncodedQuestions | None) -> None:
    """Refuse an unknown rule, or a misspelt key, before the first item of a batch is sent."""
    if fixed is None:
        MergeCheck(merge, {})
    else:
        MergeCheck(for_members(merge, [fixed.shape]), fixed.questions)


def plainly_fits(payload: Payload, limits: Limits) -> bool:
    """True for most items, without counting their tokens."""
    most_tokens = REQUEST_OVERHEAD + _MOST_TOKENS_PER_BYTE * sum(map(len, payload.members))
    is_small = not payload.images and most_tokens <= min(limits.longest, limits.total)
    return is_small and not _has_too_many_questions(payload, limits)


def fits(payload: Payload, limits: Limits) -> bool:
    count, limits = count_payload(payload), _REFUSED_PAST.get(limits, limits)
    is_small = count.longest <= limits.longest and count.total <= limits.total
    return is_small and not _has_too_many_questions(payload, limits)


def _has_too_many_questions(payload: Payload, limits: Limits) -> bool:
    return limits.questions is not None and len(payload.encoded_questions.ids) > limits.questions


def planner_for(payload: Payload, limits: Limits) -> Planner:
    """Raises `TooLargeError` if there is no place at which cutting would help."""
    questions, room = payload.encoded_questions.questions, capacity(limits)
    state = _with_images(payload.state, payload.images) if payload.images else payload.state
    for path, value in _places_to_cut(payload.state, payload.images):
        rest = payload._replace(state=_replaced(payload.state, path, ""))
        if count_payload(rest).longest <= room * _LARGEST_FIXED_SHARE:
            return _cutting_at(path, value, state, payload)
    tokens = count_payload(payload).longest
    if tokens <= room:  # Only its questions need spreading.
        return Planner(state, questions, None)
    error = TooLargeError(
        f"State plus one question is {tokens:,} tokens; the limit is {room:,}. Cutting its longest text or "
        "list does not help, because the rest goes with every part. Send less, or join the long texts."
    )
    raise detailed(error, tokens=tokens, limit=room)


def _cutting_at(path: Path, value: str | list[Any], state: Any, payload: Payload) -> Planner:
    source = Text(value) if isinstance(value, str) else Records(_with_images(value, payload.images))

    def state_of(part: Text | Records[Any]) -> Any:
        if part is source:  # Not cut after all, so even its line endings stay.
            return state
        return _replaced(state, path, part.text if isinstance(part, Text) else part.state)

    return Planner(source, payload.encoded_questions.questions, state_of)


def _places_to_cut(state: Any, images: Images) -> Iterator[tuple[Path, Any]]:
    """The longest text, and then the longest list. A text that shows an image is left whole."""
    values = list(_walk(state, ()))
    texts = [(path, one) for path, one in values if isinstance(one, str) and one.strip()]
    texts = [(path, text) for path, text in texts if not any(reference in text for reference in images)]
    if texts:
        yield max(texts, key=lambda found: len(found[1]))
    lists = [(path, one) for path, one in values if isinstance(one, list) and len(one) > 1]
    if lists:
        yield max(lists, key=lambda found: len(to_json(found[1])))


def _walk(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _walk(item, (*path, step))


def _replaced(value: Any, path: Path, new: object) -> Any:
    if not path:
        return new
    changed = value.copy()
    changed[path[0]] = _replaced(value[path[0]], path[1:], new)
    return changed


def _with_images(value: Any, images: Images) -> Any:
    """A payload's state has only references. This puts the images back, so that it can be encoded again."""
    if isinstance(value, dict):
        return {key: _with_images(item, images) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_images(item, images) for item in value]
    if isinstance(value, str):
        for reference, image in images.items():
            value = value.replace(reference, str(image))
    return value
