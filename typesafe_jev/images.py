"""Images, which may stand anywhere in state or questions."""

import hashlib
import io
import math
import os

from .errors import InvalidRequestError
from .files import read_bytes
from .limits import MAX_IMAGE_BYTES, MAX_IMAGE_SIDE, MIN_IMAGE_SIDE


def inspect_image(data: bytes) -> tuple[str, int, int] | None:
    """The format, width and height of a still PNG or JPEG; None for anything else."""
    import imagesize

    is_png = data.startswith(b"\x89PNG\r\n\x1a\n")
    animated = is_png and b"acTL" in data.partition(b"IDAT")[0]
    if animated or not (is_png or data.startswith(b"\xff\xd8\xff")):
        return None
    try:
        width, height = imagesize.get(io.BytesIO(data))
    except Exception:  # A damaged header surfaces as any of several builtin errors.
        return None
    return ("png" if is_png else "jpeg", width, height) if min(width, height) > 0 else None


def sides_allowed(width: int, height: int) -> bool:
    return min(width, height) >= MIN_IMAGE_SIDE and max(width, height) <= MAX_IMAGE_SIDE


def image_tokens(width: int, height: int) -> int:
    """What each use costs, beyond the text of its reference."""
    return 2 + 2 * math.ceil(width / 28) * math.ceil(height / 28)


def reference_for(data: bytes) -> str:
    """Named by content, so that equal requests have equal bytes and the cache finds them."""
    return f"<image:{hashlib.sha256(data).hexdigest()[:32]}>"


class Image:
    """A still PNG or JPEG, from a path or from bytes: up to 16 MiB, each side 280 to 1,568 pixels.

    ```python
    jev.ask({"photo": Image("desk.png")}, {"tidy": Noul("Is the desk tidy?")})
    ```
    """

    data: bytes
    format: str
    width: int
    height: int

    def __init__(self, data: bytes | bytearray | memoryview | str | os.PathLike[str]) -> None:
        if isinstance(data, str | os.PathLike):
            data = read_bytes(data, InvalidRequestError, MAX_IMAGE_BYTES)
        if len(data) > MAX_IMAGE_BYTES:
            raise InvalidRequestError(f"The image is over the limit of {MAX_IMAGE_BYTES >> 20} MiB.")
        self.data = bytes(data)
        found = inspect_image(self.data)
        if found is None:
            raise InvalidRequestError("The image is not a still PNG or JPEG. Convert it first.")
        self.format, self.width, self.height = found
        if not sides_allowed(self.width, self.height):
            raise InvalidRequestError(
                f"The image is {self.width}x{self.height}; each side must be "
                f"{MIN_IMAGE_SIDE} to {MAX_IMAGE_SIDE} pixels. Resize it first."
            )
        self._reference = reference_for(self.data)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Image) and other._reference == self._reference

    def __hash__(self) -> int:
        return hash(self._reference)

    def __repr__(self) -> str:
        return f"Image({self.format}, {self.width}x{self.height})"
