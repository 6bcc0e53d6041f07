"""A request's images: where their bytes are, whether they are allowed, and what they cost.

An image appears in the state or a question as a *reference*, which is any text that the client chose. The
request's `assets` maps each reference to its image. The bytes are either there as base64, or in a named part
of a multipart body.
"""

import base64
from collections.abc import Iterator
from typing import Any

from typesafe_jev.images import image_tokens, inspect_image, reference_for, sides_allowed
from typesafe_jev.limits import MAX_BODY_BYTES, MAX_IMAGE_BYTES

from .body import Body
from .messages import Rejection, bad_image_request, usage_error

_MAX_REFERENCE_BYTES = 1_024
_MAX_ALL_REFERENCE_BYTES = 65_536
_MAX_ASSETS = 2_000  # The smallest image costs over 200 tokens, so more could never fit.


def _too_large() -> Rejection:
    return usage_error("Request exceeds size limits.", 413)


def strings(value: Any) -> Iterator[str]:
    """Every string within a JSON value, at any depth. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from strings(item)


def image_bytes(body: Body) -> dict[str, bytes]:
    """The bytes of each image, by its reference."""
    unused_parts = dict(body.parts)
    images = {}
    try:
        for reference, asset in (body.document.get("assets") or {}).items():
            if asset.get("type", "image") != "image" or not reference.strip():
                raise bad_image_request()
            if asset.get("part") is not None:
                images[reference] = unused_parts.pop(asset["part"])
            elif asset["format"] in ("png", "jpg", "jpeg"):
                images[reference] = base64.b64decode(asset["data_base64"], validate=True)
            else:
                raise bad_image_request()
    except (KeyError, TypeError, ValueError, AttributeError):
        raise bad_image_request() from None
    if unused_parts:
        raise bad_image_request()
    return images


def image_costs(images: dict[str, bytes], content: list[Any], body_size: int) -> dict[str, int]:
    """Check the images, and return what one use of each costs in tokens.

    Args:
        images: The bytes of each image, by its reference.
        content: The state, the instructions and the criteria. Each reference must appear in them.
        body_size: The size of the request, in bytes.
    """
    lengths = [len(reference.encode()) for reference in images]
    if (
        len(images) > _MAX_ASSETS
        or max(lengths) > _MAX_REFERENCE_BYTES
        or sum(lengths) > _MAX_ALL_REFERENCE_BYTES
        or max(map(len, images.values())) > MAX_IMAGE_BYTES
    ):
        raise _too_large()
    text = "\0".join(strings(content))
    costs = {}
    expanded_size = body_size  # The limit on size counts an image again for each time that it is used.
    for reference, data in images.items():
        details = inspect_image(data)
        uses = text.count(reference)
        if details is None or not uses:
            raise bad_image_request()
        _format, width, height = details
        if not sides_allowed(width, height):
            raise usage_error("Invalid image dimensions.")
        costs[reference] = image_tokens(width, height)
        expanded_size += (uses - 1) * len(data)
    if expanded_size > MAX_BODY_BYTES:
        raise _too_large()
    return costs


def with_stable_references(value: Any, images: dict[str, bytes]) -> Any:
    """The value, with each image's reference replaced by one that is made from the image's bytes.

    Some clients choose references at random. Two requests that differ only in those must count as equal.
    """
    if not images:
        return value
    names = {reference: reference_for(data) for reference, data in images.items()}

    def rename(item: Any) -> Any:
        if isinstance(item, str):
            for old, new in names.items():
                item = item.replace(old, new)
        elif isinstance(item, dict):
            return {key: rename(member) for key, member in item.items()}
        elif isinstance(item, list):
            return [rename(member) for member in item]
        return item

    return rename(value)
