"""Images, which may stand anywhere in a state or a question.

In a request, an image is named by its *reference*, which is a digest of its content.

An image can also be formatted into text, as in `f"See {photo}"`. `str(image)` then gives a *mention*: a
placeholder that is registered in `MENTIONED`. When the text is encoded, each mention is replaced by its
image's reference. A mention cannot be guessed, so text from outside cannot pull in an image that this process
happens to hold.
"""

import hashlib
import io
import math
import os
import re
import sys
from weakref import WeakValueDictionary

from .errors import InvalidRequestError
from .limits import MAX_IMAGE_BYTES, MAX_IMAGE_SIDE, MIN_IMAGE_SIDE
from .support.files import read_bytes
from .support.locks import IMPORT_LOCK

MENTION_START = "<jev-image:"
MENTION = re.compile(MENTION_START + "[0-9a-f]{32}>")
MENTIONED: "WeakValueDictionary[str, Image]" = WeakValueDictionary()
"""By mention, the images that have been written into text and are still alive."""

_MENTION_SALT = os.urandom(16).hex()
_EXIF_MARK = b"Exif\x00\x00"


def inspect_image(data: bytes) -> tuple[str, int, int] | None:
    """Return the format, width and height of a still PNG or JPEG, and None for anything else."""
    with IMPORT_LOCK:
        import imagesize

    is_png = data.startswith(b"\x89PNG\r\n\x1a\n")
    animated = is_png and b"acTL" in data.partition(b"IDAT")[0]
    if animated or not (is_png or data.startswith(b"\xff\xd8\xff")):
        return None
    # The service ignores a photo's EXIF rotation. Newer versions of imagesize apply it, and older ones have
    # no option about it, so the EXIF block is hidden from both.
    unrotated = data if is_png else data.replace(_EXIF_MARK, bytes(len(_EXIF_MARK)))
    try:
        width, height = imagesize.get(io.BytesIO(unrotated))
    except Exception:  # A damaged header surfaces as any of several builtin errors.
        return None
    if min(width, height) <= 0:
        return None
    image_format = "png" if is_png else "jpeg"
    return image_format, width, height


def sides_allowed(width: int, height: int) -> bool:
    return min(width, height) >= MIN_IMAGE_SIDE and max(width, height) <= MAX_IMAGE_SIDE


def image_tokens(width: int, height: int) -> int:
    """Return the tokens that each use of an image costs, on top of the text of its reference."""
    return 2 + 2 * math.ceil(width / 28) * math.ceil(height / 28)


def reference_for(data: bytes) -> str:
    """Name an image by its content, so that equal requests have equal bytes and the cache finds them."""
    return f"<image:{hashlib.sha256(data).hexdigest()[:32]}>"


def official_image_class() -> type | None:
    """The official SDK's `Image`, if the program has imported that SDK."""
    return getattr(sys.modules.get("typesafe_sdk"), "Image", None)


def is_official_image(value: object) -> bool:
    image_class = official_image_class()
    return image_class is not None and isinstance(value, image_class)


class Image:
    """A still PNG or JPEG, from a path or from bytes: up to 16 MiB, each side 280 to 1,568 pixels.

    ```python
    jev.ask({"photo": Image("desk.png")}, {"tidy": Noul("Is the desk tidy?")})
    ```

    It can also stand inside text, as in `f"The customer sent {photo}."`, for as long as you keep the object.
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
        properties = inspect_image(self.data)
        if properties is None:
            raise InvalidRequestError("The image is not a still PNG or JPEG. Convert it first.")
        self.format, self.width, self.height = properties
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

    def __str__(self) -> str:
        digest = hashlib.sha256(f"{_MENTION_SALT}{id(self)}{self._reference}".encode()).hexdigest()
        mention = f"{MENTION_START}{digest[:32]}>"
        MENTIONED[mention] = self
        return mention

    def __repr__(self) -> str:
        return f"Image({self.format}, {self.width}x{self.height})"


def reference_of(image: Image) -> str:
    """Return the name by which a request refers to the image."""
    return image._reference
