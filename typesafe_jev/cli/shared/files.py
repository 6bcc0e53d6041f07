"""A command's input and output: a named file, or the standard stream."""

import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TextIO

import webencodings
from pydantic_core import from_json

from ...errors import InvalidRequestError
from ...files import as_text, read_bytes
from ...images import Image
from .stops import InputError


def read_text(name: str | Path) -> str:
    """A file, or standard input for `-`, with LF line ends. It is UTF-8, unless a BOM says UTF-16."""
    data = read_bytes(sys.stdin.buffer if name == "-" else name, InvalidRequestError)
    try:
        text = as_text(webencodings.decode(data, "utf-8", errors="strict")[0])
    except UnicodeDecodeError:
        raise InputError(f"{_title(name)} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{_title(name)} has a NUL character, as binary files and UTF-16 without a BOM do.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_state(name: str) -> object:
    """What to ask about: an image or a JSON document if the file's name says so, and otherwise text."""
    suffix = Path(name).suffix.lower()
    if suffix in (".png", ".jpg", ".jpeg"):
        return Image(name)
    text = read_text(name)
    if not text.strip():
        raise InputError(f"{_title(name)} is empty, so there is nothing to judge.")
    try:
        return from_json(text, allow_inf_nan=False) if suffix == ".json" else text
    except ValueError as error:
        raise InputError(f"{name} is not valid JSON: {error}.") from None


def _title(name: str | Path) -> str:
    return "The input" if name == "-" else str(name)


def require_writable(path: Path | None, *, inputs: Iterable[str | Path | None]) -> None:
    """Refuse, before anything is paid for, an output that cannot be written or would replace an input."""
    if path is None:
        return
    if any(one is not None and Path(one).resolve() == path.resolve() for one in inputs):
        raise InputError(f"{path} is already in use by this command. Write to another file.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")


@contextmanager
def open_output(path: Path | None) -> Iterator[TextIO]:
    """A UTF-8 stream to `path`, or to standard output.

    The file grows as `NAME.partial` and takes its name at the end. So a run that is killed leaves an earlier
    result alone, and what it wrote cannot be taken for the whole.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield sys.stdout
        return
    is_device = path.exists() and not path.is_file()
    final = path if is_device else path.resolve()
    growing = path if is_device else final.with_name(f"{final.name}.partial")
    with growing.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
        yield stream
    if not is_device:
        growing.replace(final)


@contextmanager
def printing_to(path: Path | None) -> Iterator[None]:
    """Send what is printed to `path`, if there is one."""
    if path is None:
        yield
    else:
        with open_output(path) as stream, redirect_stdout(stream):
            yield
