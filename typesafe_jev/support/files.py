"""Reading files within the size limit, turning bytes into text, and writing files whole.

Bytes are UTF-8 unless a BOM says UTF-16. A diff may hold files in several encodings, so it goes through
`as_text`, which replaces bad bytes. Prose and settings go through `strict_text`, which refuses them.

A file is never written in place. It grows as a `Draft` beside its target and is renamed at the end, so a full
disk, a kill or a second writer leaves either the earlier file or one whole new one.
"""

import os
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO, Self, TypeAlias

from ..errors import TooLargeError
from ..limits import MAX_INPUT_BYTES
from .locks import IMPORT_LOCK

FileName: TypeAlias = str | os.PathLike[str]
File: TypeAlias = FileName | BinaryIO
ErrorClass: TypeAlias = Callable[[str], Exception]

_BYTES_IN_A_READ = 1 << 20


def read_bytes(file: File, error: ErrorClass, limit: int = MAX_INPUT_BYTES) -> bytes:
    """Read a path or an open file, and raise `error` if that fails.

    Reading stops one byte past `limit`, so even an endless input ends. The caller must check the length, as
    `as_text` and `strict_text` do.
    """
    try:
        if isinstance(file, str | os.PathLike):
            with open(file, "rb") as opened:
                return _read_up_to(opened, limit + 1)
        return _read_up_to(file, limit + 1)
    except OSError as cause:
        raise error(f"Cannot read {str(file)!r}: {cause.strerror}.") from None


def _read_up_to(file: BinaryIO, size: int) -> bytes:
    """Read in pieces, because a single `read(size)` reserves `size` bytes however short the file is."""
    pieces = [file.read(min(size, _BYTES_IN_A_READ))]
    while pieces[-1]:
        size -= len(pieces[-1])
        pieces.append(file.read(min(size, _BYTES_IN_A_READ)))
    empty = pieces[-1]  # This is "" if the caller opened the file as text, and otherwise b"".
    return empty.join(pieces)


def as_text(data: str | bytes) -> str:
    """The data as text, without a BOM. A byte that does not decode becomes U+FFFD."""
    with IMPORT_LOCK:
        import webencodings

    _require_within_limit(data)
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    text: str = webencodings.decode(data, "utf-8")[0]
    return text


def read_text(file: File, error: ErrorClass, name: str | None = None) -> str:
    """Read a file as `strict_text` does. If `name` is given, messages call the file by that name."""
    return strict_text(read_bytes(file, error), error, name or str(file))


def strict_text(data: bytes, error: ErrorClass, name: str, *, allow_nul: bool = False) -> str:
    """The text, with LF line ends. A byte that does not decode is refused."""
    with IMPORT_LOCK:
        import webencodings

    _require_within_limit(data)
    try:
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except UnicodeDecodeError as cause:
        line = cause.object.count(b"\n", 0, cause.start) + 1
        raise error(f"{name} is not UTF-8 text, on line {line}. Save it as UTF-8.") from None
    if "\0" in text and not allow_nul:
        raise error(f"{name} has a NUL character, as binary files and UTF-16 without a BOM do.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _require_within_limit(data: str | bytes) -> None:
    if len(data) > MAX_INPUT_BYTES:
        raise TooLargeError(
            f"The input is over the limit of {MAX_INPUT_BYTES >> 20} MiB. Judge it in pieces."
        )


class Draft:
    """A new UTF-8 file beside `target`, with the target's mode. Its methods raise `OSError`.

    Leaving its `with` block deletes it, unless it was committed or `kept` is set.

    Args:
        name: The draft's file name, which must be free. By default it is hidden and unique.
    """

    def __init__(self, target: FileName, name: str | None = None) -> None:
        self.target = Path(os.path.realpath(target))  # Write through a symbolic link, and keep the link.
        self.path = self.target.parent / (name or f".{os.urandom(8).hex()}.tmp")
        self.kept = False
        earlier = self.target.stat() if self.target.exists() else None
        if earlier and not stat.S_ISREG(earlier.st_mode):
            raise OSError(0, "it is not a regular file")
        # The target may be private, so the draft starts out private too. Otherwise, someone who opened it
        # before its mode was copied could go on reading it.
        first_mode = 0o600 if earlier else 0o666
        self.stream = open(  # noqa: SIM115
            self.path,
            "x",
            encoding="utf-8",
            errors="backslashreplace",  # A lone surrogate becomes its escape, which JSON reads back.
            newline="",
            opener=lambda path, flags: os.open(path, flags, first_mode),
        )
        if earlier:
            self._take_permissions(earlier)

    def _take_permissions(self, earlier: os.stat_result) -> None:
        """Copy the owner, group and mode, as far as the user's rights and the file system allow."""
        if hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(self.path, -1, earlier.st_gid)
                os.chown(self.path, earlier.st_uid, -1)
        with suppress(OSError):
            self.path.chmod(stat.S_IMODE(earlier.st_mode))

    def sync(self) -> None:
        """Wait until what was written is on the disk."""
        self.stream.flush()
        os.fsync(self.stream.fileno())  # Some file systems report a full disk only here.

    def commit(self) -> None:
        """Replace the target with this draft."""
        self.sync()
        if os.name == "nt":  # Windows cannot rename an open file.
            self.stream.close()
        self.path.replace(self.target)
        self.kept = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # On a full disk, closing fails as the write before it did.
            self.stream.close()
        if not self.kept:
            self.path.unlink(missing_ok=True)


def write_whole(path: FileName, text: str | Iterable[str], error: ErrorClass) -> None:
    """Replace the file with the text or its pieces, or raise `error` and leave the file as it was."""
    try:
        with Draft(path) as draft:
            draft.stream.writelines([text] if isinstance(text, str) else text)
            draft.commit()
    except OSError as cause:
        raise error(cannot_write(path, cause)) from None


def require_writable(path: FileName, error: ErrorClass) -> None:
    """Find out, before anything is paid for, whether `write_whole` could begin."""
    try:
        with Draft(path):
            pass
    except OSError as cause:
        raise error(cannot_write(path, cause)) from None


def cannot_write(path: FileName, cause: OSError) -> str:
    return f"Cannot write {os.fspath(path)!r}: {cause.strerror}."
