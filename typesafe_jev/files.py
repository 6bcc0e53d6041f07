"""Reading the caller's input, within the size limit."""

import os
from typing import BinaryIO, TypeAlias

from .errors import JevError, TooLargeError
from .limits import MAX_INPUT_BYTES

File: TypeAlias = str | os.PathLike[str] | BinaryIO


def read_bytes(file: File, error: type[JevError], limit: int = MAX_INPUT_BYTES) -> bytes:
    """Read one byte past the limit at most, so that an endless input is refused too."""
    try:
        if isinstance(file, str | os.PathLike):
            with open(file, "rb") as opened:
                return opened.read(limit + 1)
        return file.read(limit + 1)
    except OSError as cause:
        raise error(f"Cannot read {str(file)!r}: {cause.strerror}.") from None


def as_text(data: str | bytes) -> str:
    """Bytes are UTF-8 unless a BOM says otherwise. A byte that does not decode becomes U+FFFD."""
    import webencodings

    if len(data) > MAX_INPUT_BYTES:
        raise TooLargeError(
            f"The input is over the limit of {MAX_INPUT_BYTES >> 20} MiB. Judge it in pieces."
        )
    return data.removeprefix("\ufeff") if isinstance(data, str) else webencodings.decode(data, "utf-8")[0]
