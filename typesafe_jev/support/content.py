"""Turning the caller's values into JSON values, refusing whatever JSON would change.

The result is a copy that is made only of `dict`, `list`, `str`, `int`, `float`, `bool` and `None`, in the
order given. Because it is a copy, later changes to the original cannot affect what is sent.

`_convert` walks those builtin types. It passes any other value to `_simplify`, which makes it one step
simpler, as by turning a dataclass into a dict. That repeats until the value is a builtin type or is refused.
The error then gives the value's path, such as `state["orders"][3]`.

An image cannot be written in JSON. It is replaced by its *reference*, a short text that names it, and the
image itself is collected in an `Images` dict to be sent beside the state.
"""

import dataclasses
import datetime
import json
import math
import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, TypeAlias
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import from_json, to_json, to_jsonable_python

from ..errors import InvalidRequestError
from ..images import (
    MENTION,
    MENTION_START,
    MENTIONED,
    Image,
    is_official_image,
    official_image_class,
    reference_of,
)
from ..limits import MAX_BODY_BYTES, MAX_DEPTH
from .frames import from_numpy, is_missing, is_numpy

Content: TypeAlias = str | Image | Mapping[str, Any] | Sequence[Any] | BaseModel
Images: TypeAlias = dict[str, Image]

_WRITTEN_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, Decimal, UUID, PurePath)
_BINARY = (bytes, bytearray, memoryview)
_STEPS_SHOWN = 10
_TOO_DEEP = f"nests deeper than the limit of {MAX_DEPTH} levels, or contains itself"

# pydantic-core initialises itself on first use. If another thread forked at that moment, the child would wait
# forever for the initialisation to finish. So the first use is here, during an import, which a fork waits
# for.
from_json(to_json({"text": [1, 0.5, True, None, to_jsonable_python(datetime.date.min)]}))


class SentAsText:
    """The base of a dataclass that stands for its `text`, such as a diff. Its fields are never sent."""

    __slots__ = ()

    @property
    def text(self) -> str:
        raise NotImplementedError


class _Unsendable(Exception):
    """A value cannot be sent.

    Each list or dict that the exception passes through appends its index or key to `path`. So no paths are
    built for input that has nothing wrong with it.
    """

    def __init__(self, problem: str) -> None:
        self.problem = problem
        self.path: list[object] = []


def as_json_value(value: object, name: str, images: Images, *, scalar_ok: bool = False) -> Any:
    """A copy of `value` that is made only of JSON's types.

    Args:
        name: What an error calls the value, such as "state".
        images: Each image in the value is added to this dict, under its reference.
        scalar_ok: Allow the value as a whole to be a number, a bool or None.
    """
    try:
        result = _convert(value, images, 1)
    except RecursionError:
        # `_convert` counts only lists and dicts as levels. This is some other wrapper that contains itself.
        raise InvalidRequestError(f"{name} {_TOO_DEEP}.") from None
    except _Unsendable as error:
        steps = [f"[{json.dumps(step, default=str)[:60]}]" for step in reversed(error.path)]
        where = "".join(steps[:_STEPS_SHOWN])
        if len(steps) > _STEPS_SHOWN:
            where += "..."
        raise InvalidRequestError(f"{name}{where} {error.problem}.") from None
    if not scalar_ok and not isinstance(result, str | dict | list):
        raise InvalidRequestError(f"{name} must be text, a mapping or a list, not {result!r}.")
    return result


def _convert(value: Any, images: Images, depth: int) -> Any:
    kind = type(value)  # Exact types are tested, so that a subclass such as an IntEnum goes to `_simplify`.
    if kind is str:
        if MENTION_START in value:
            value = _with_references(value, images)
        return value if value.isascii() else _valid_unicode(value)
    if kind is int or kind is bool or value is None:
        return value
    if kind is float:
        _refuse_lossy(value)
        return value
    if kind is not dict and kind is not list:
        return _convert(_simplify(value, images), images, depth)
    if depth > MAX_DEPTH:
        raise _Unsendable(_TOO_DEEP)
    step: object = None  # The index or key of the item being converted, for the path in an error.
    try:
        if kind is list:
            items = []
            for step, item in enumerate(value):  # noqa: B007 - the handler reads it
                items.append(_convert(item, images, depth + 1))
            return items
        members = {}
        for step, item in value.items():
            key = step if type(step) is str and step.isascii() else _convert_key(step)
            if MENTION_START in key and MENTION.search(key):
                raise _Unsendable("has an image in its key, where the model cannot see one")
            if key in members:
                raise _Unsendable("repeats a key once keys are written as text")
            members[key] = _convert(item, images, depth + 1)
        return members
    except _Unsendable as error:
        error.path.append(step)
        raise


def _with_references(text: str, images: Images) -> str:
    """Replace each *mention*, which is what an image becomes in an f-string, with the image's reference."""

    def reference(mention: re.Match[str]) -> str:
        image = MENTIONED.get(mention[0])
        if image is None:
            raise _Unsendable(
                "mentions an Image that no longer exists in this process; keep it in a variable until the "
                'call, or pass a list such as ["The customer sent", image]'
            )
        return _collect_image(image, images)

    return MENTION.sub(reference, text)


def _collect_image(image: Image, images: Images) -> str:
    """Add the image to `images`, and return the reference that takes its place in the JSON."""
    reference = reference_of(image)
    images[reference] = image
    return reference


def _simplify(value: Any, images: Images) -> Any:
    """One step from any supported type towards the builtin JSON types."""
    _refuse_lossy(value)
    if isinstance(value, Image):
        return _collect_image(value, images)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)  # `str(value)` would call the subclass's own `__str__`.
    if isinstance(value, int):
        return int(value)
    if isinstance(value, float):
        return float(value)
    if is_missing(value):  # This comes before dates, because pandas.NaT is an instance of `date`.
        return None
    if isinstance(value, PurePath):
        return str(value)
    if isinstance(value, _WRITTEN_AS_TEXT):
        return to_jsonable_python(value)
    if isinstance(value, SentAsText):
        return value.text
    # The official SDK's image is a dataclass, but its fields must not be sent, since they hold a local path.
    if is_official_image(value):
        return _from_official_image(value)
    if isinstance(value, BaseModel):
        return _dump_model(value, images)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple | deque | range):
        return list(value)
    if is_numpy(value):
        if value.size > MAX_BODY_BYTES // 2:  # Each element takes a digit and a comma at least.
            raise _Unsendable(f"has {value.size:,} elements, more than a request can hold")
        simpler = from_numpy(value)
        if simpler is not NotImplemented:
            return simpler
    raise _Unsendable(f"is of type {type(value).__name__}, which has no JSON form; convert it first")


def _from_official_image(image: Any) -> Image:
    source = image.data
    try:
        return Image(source if isinstance(source, os.PathLike) else memoryview(source).tobytes())
    except (InvalidRequestError, TypeError, ValueError) as error:
        raise _Unsendable(f"is a typesafe_sdk.Image that cannot be sent: {str(error).rstrip('.')}") from None


def _refuse_official_images(value: object) -> None:
    """Refuse a Pydantic model that holds an image of the official SDK at any depth.

    Pydantic would write only that image's reference, so Jev would be asked without the picture.
    """
    if is_official_image(value):
        raise _Unsendable("holds a typesafe_sdk.Image in a Pydantic model; use typesafe_jev.Image there")
    if isinstance(value, BaseModel):
        fields = type(value).model_fields
        excluded = {name for name, field in fields.items() if field.exclude}
        members: Iterable[object] = [member for name, member in value if name not in excluded]
    elif dataclasses.is_dataclass(value):
        members = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    elif isinstance(value, Mapping):
        members = value.values()
    elif isinstance(value, list | tuple | deque):
        members = value
    else:
        return
    for member in members:
        _refuse_official_images(member)


def _dump_model(model: BaseModel, images: Images) -> Any:
    try:
        if official_image_class():
            _refuse_official_images(model)
        # Pydantic's JSON turns NaN into null and bytes into text, so look for those first.
        _refuse_lossy_within(model.model_dump())
        return model.model_dump(mode="json", fallback=lambda unknown: _simplify(unknown, images))
    except (ValueError, RecursionError) as error:
        raise _Unsendable(f"cannot be written as JSON by Pydantic ({type(error).__name__})") from None


def _refuse_lossy(value: object) -> None:
    """Refuse a value that JSON would not carry faithfully."""
    if (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        raise _Unsendable(f"is {value}, which JSON cannot hold")
    if isinstance(value, _BINARY):
        raise _Unsendable("is bytes; decode it, or wrap it in Image")
    if isinstance(value, set | frozenset):
        raise _Unsendable("is a set, whose order changes between runs; pass a list")


def _refuse_lossy_within(value: object) -> None:
    """Check everything in the result of a `model_dump()`."""
    _refuse_lossy(value)
    if isinstance(value, str):
        _valid_unicode(value)
    elif isinstance(value, dict) and _is_dump_of_text(value):
        raise _Unsendable("is a diff, whose private fields Pydantic would send; give the model its text")
    elif isinstance(value, dict | list | tuple | deque):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for step, item in items:
            try:
                _refuse_missing_date(step)
                _refuse_lossy_within(item)
            except _Unsendable as error:
                error.path.append(step)
                raise
    elif is_numpy(value):
        _convert(value, {}, 1)  # Only its checks are needed.
    else:
        _refuse_missing_date(value)


def _is_dump_of_text(members: dict[Any, Any]) -> bool:
    """True if this dict is what Pydantic made of a `SentAsText`.

    Pydantic turns every dataclass into a dict, so the keys are the only trace of the original class.
    """
    return any(
        dataclasses.is_dataclass(kind) and members.keys() == kind.__dataclass_fields__.keys()
        for kind in SentAsText.__subclasses__()
    )


def _refuse_missing_date(value: object) -> None:
    if isinstance(value, datetime.date) and is_missing(value):
        raise _Unsendable("is NaT, which Pydantic would take for a date; give the model None instead")


def _convert_key(key: object) -> str:
    if isinstance(key, Enum):
        return _convert_key(key.value)
    if isinstance(key, (str, int, *_WRITTEN_AS_TEXT)) and not isinstance(key, bool):
        simpler = _simplify(key, {})
        if simpler is None:
            raise _Unsendable("has a missing date as its key; JSON keys are text")
        return _valid_unicode(str(simpler))
    if is_numpy(key):
        return _convert_key(_simplify(key, {}))
    raise _Unsendable(f"has a key of type {type(key).__name__}; JSON keys are text")


def _valid_unicode(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise _Unsendable(f"has a lone surrogate at character {error.start}") from None
    return text
