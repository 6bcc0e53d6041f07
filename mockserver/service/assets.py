"""A request's images: where their bytes are, whether they are allowed, and what they cost."""

import base64
from collections.abc import Iterator
from typing import Any

from typesafe_jev.images import image_tokens, inspect_image, reference_for, sides_allowed
from typesafe_jev.limits import MAX_BODY_BYTES, MAX_IMAGE_BYTES

from .body import Body
from .messages import Rejection, bad_image_request, usage_error

_MAX_REFERENCE_BYTES, _MAX_ALL_REFERENCE_BYTES = 1_024, 65_536
_MAX_ASSETS = 2_000  # The smallest image costs over 200 tokens, so more could never fit.


def _too_large() -> Rejection:
    return usage_error("Request exceeds size limits.", 413)


def strings(value: Any) -> Iterator[str]:
    """Every string value. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def image_bytes(body: Body) -> dict[str, bytes]:
    """Each reference's image, from its part or its base64."""
    unclaimed, images = dict(body.parts), {}
    try:
        for reference, asset in (body.document.get("assets") or {}).items():
            if asset.get("type", "image") != "image" or not reference.strip():
                raise bad_image_request()
            if asset.get("part") is not None:
                images[reference] = unclaimed.pop(asset["part"])
            elif asset["format"] in ("png", "jpg", "jpeg"):
                images[reference] = base64.b64decode(asset["data_base64"], validate=True)
            else:
                raise bad_image_request()
    except (KeyError, TypeError, ValueError, AttributeError):
        raise bad_image_request() from None
    if unclaimed:
        raise bad_image_request()
    return images


def image_costs(images: dict[str, bytes], content: list[Any], body_size: int) -> dict[str, int]:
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
    expanded = body_size  # The size if each use of an image had its own copy.
    for reference, data in images.items():
        found = inspect_image(data)
        uses = text.count(reference)
        if found is None or not uses:
            raise bad_image_request()
        if not sides_allowed(*found[1:]):
            raise usage_error("Invalid image dimensions.")
        costs[reference] = image_tokens(*found[1:])
        expanded += (uses - 1) * len(data)
    if expanded > MAX_BODY_BYTES:
        raise _too_large()
    return costs


def with_stable_references(value: Any, images: dict[str, bytes]) -> Any:
    """Clients name images at random. Naming them by content makes equal requests equal."""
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
