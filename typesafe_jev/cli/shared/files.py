"""A command's input and output: a named file, or the standard stream."""

import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from ... import files
from .stops import InputError, NotSaved, print_note


def read_text(name: str | Path) -> str:
    """A file, or standard input for `-`, with LF line ends. Bytes that are not UTF-8 are refused."""
    if name == "-":
        return files.read_text(sys.stdin.buffer, InputError, "The input")
    return files.read_text(name, InputError)


def require_writable(path: Path | None, *, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before anything is paid for, an output that cannot be written or would replace an input."""
    if path is None:
        return
    if any(one is not None and os.path.realpath(one) == os.path.realpath(path) for one in inputs):
        raise InputError(f"{path} is already in use by this command. Write to another file.")
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    if not _is_device(path):
        files.require_writable(path, InputError)


def has_content(path: Path | None) -> bool:
    """True if there is an earlier result at `path`, which a worse one must not replace."""
    return path is not None and path.is_file() and path.stat().st_size > 0


@dataclass
class Output:
    stream: TextIO
    is_worse: bool = False
    """Set this to leave an earlier file alone. What was written then stays in `NAME.partial`."""
    is_worthless: bool = False
    """Set this if nothing was judged. What was written is then dropped, unless it is the only result."""


@contextmanager
def open_output(path: Path | None) -> Iterator[Output]:
    """A UTF-8 stream to `path`, or to standard output.

    The file grows as `NAME.partial` and takes its name at the end. So a run that is killed leaves an earlier
    result alone, and what it wrote cannot be taken for the whole.

    Raises:
        NotSaved: The file could not be written, as on a full disk.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield Output(sys.stdout)
        return
    try:
        if _is_device(path):
            with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
                yield Output(stream)
        else:
            yield from _growing_beside(path)
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise NotSaved(files.cannot_write(path, cause)) from None


def _growing_beside(path: Path) -> Iterator[Output]:
    draft, leftovers = _new_partial(path)
    with draft:
        output = Output(draft.stream)
        try:
            yield output
        except BaseException:
            draft.kept = not output.is_worthless and has_content(draft.path)
            if draft.kept:
                print_note(f"What was written so far is in {draft.path}.")
            raise
        if has_content(path) and output.is_worthless:
            print_note(f"{path} is left as it was, because nothing was judged.")
        elif has_content(path) and output.is_worse:
            draft.stream.flush()
            draft.kept = True
            print_note(f"{path} is left as it was, because this run is incomplete. See {draft.path}.")
        else:
            draft.commit()
            if not output.is_worse:
                _delete_abandoned(leftovers)


def _new_partial(path: Path) -> tuple[files.Draft, list[Path]]:
    """A draft under the first free name of `NAME.partial`, `NAME.2.partial`, ..., and the taken ones."""
    target = Path(os.path.realpath(path))
    taken = []
    for number in itertools.count(1):
        name = f"{target.name}.partial" if number == 1 else f"{target.name}.{number}.partial"
        try:
            draft = files.Draft(target, name)
        except FileExistsError:
            taken.append(target.with_name(name))
        else:
            with suppress(OSError):  # Some file systems have no locks.
                _lock(draft.stream)
            return draft, taken
    raise AssertionError


def _delete_abandoned(partials: Iterable[Path]) -> None:
    """Delete the files of runs that ended. A live run holds a lock on its file, or on Windows has it open."""
    for partial in partials:
        with suppress(OSError):
            with partial.open(encoding="utf-8") as stream:
                _lock(stream)
            partial.unlink()


def _lock(stream: TextIO) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def printing_to(path: Path | None, *, is_worse: bool = False) -> Iterator[None]:
    """Send what is printed to `path`, if there is one. If it cannot be written, it is printed after all."""
    if path is None:
        yield
        return
    with redirect_stdout(io.StringIO()) as report:
        yield
    try:
        with open_output(path) as output:
            output.is_worse = is_worse
            output.stream.write(report.getvalue())
    except NotSaved:
        print(report.getvalue(), end="")
        raise
