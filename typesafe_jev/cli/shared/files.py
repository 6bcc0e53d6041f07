"""A command's input and output: a named file, or the standard stream.

Every result goes through `open_output`, which holds the rule that a worse run never destroys a better one.
"""

import io
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple, TextIO, TypeAlias

from ...support import files
from ...support.failures import InputError, NotSaved
from .stops import Tally, print_note


def read_text(name: str | Path) -> str:
    """A file, or standard input for `-`, with LF line ends. Bytes that are not UTF-8 are refused."""
    if name == "-":
        return files.read_text(sys.stdin.buffer, InputError, "The input")
    return files.read_text(name, InputError)


def require_writable(path: Path | None, *, inputs: Iterable[str | Path | None] = ()) -> None:
    """Refuse, before anything is paid for, an output that cannot be written or would replace an input."""
    if path is None:
        return
    require_unused(path, inputs)
    if path.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder.")
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"Cannot write {path}: permission denied.")
    if not _is_device(path):
        files.require_writable(path, InputError)


def require_unused(path: Path, inputs: Iterable[str | Path | None]) -> None:
    if any(name is not None and os.path.realpath(name) == os.path.realpath(path) for name in inputs):
        raise InputError(f"{path} is already in use by this command. Write to another file.")


def has_content(path: Path | None) -> bool:
    """True if there is an earlier result at `path`, which a worse one must not replace."""
    return path is not None and path.is_file() and path.stat().st_size > 0


class Counts(NamedTuple):
    """How many rows of a stored result have an answer, and how many have an error."""

    judged: int
    failed: int


CountRows: TypeAlias = Callable[[Path], Counts | None]
"""Counts the rows of an earlier result. It gives None for a file that it cannot read."""


@contextmanager
def open_output(
    path: Path | None,
    tally: Tally | None = None,
    count_rows: CountRows | None = None,
    *,
    is_report: bool = False,
) -> Iterator[TextIO]:
    """A UTF-8 stream to `path`, or to standard output.

    The file grows as `NAME.partial`, so what a killed run wrote cannot be taken for the whole. At the end it
    takes its name, unless the file of that name is a better result. A `.partial` file that another run left
    is deleted only when this run has made it useless.

    Args:
        tally: What the run has judged, which is read when the block ends. Without it, the run is whole.
        count_rows: Lets an incomplete run replace an earlier result that has no more answers than its own.
        is_report: What is written is worth keeping even if nothing was judged, because it says why.

    Raises:
        NotSaved: The file could not be written, as on a full disk.
    """
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
        yield sys.stdout
        return
    try:
        if _is_device(path):
            with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
                yield stream
        else:
            yield from _growing_beside(path, tally or Tally("row"), count_rows or _uncounted, is_report)
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise NotSaved(files.cannot_write(path, cause)) from None


def _uncounted(path: Path) -> None:
    return None


def _growing_beside(path: Path, tally: Tally, count_rows: CountRows, is_report: bool) -> Iterator[TextIO]:
    with _new_partial(path) as draft:
        try:
            yield draft.stream
        except BaseException:
            with suppress(OSError):
                draft.stream.flush()
            draft.kept = tally.judged > 0 and has_content(draft.path)
            if draft.kept:
                print_note(f"What was written so far is in {draft.path}.")
            raise
        # From here on the draft is whole, so an interrupt while files are compared must not delete it.
        draft.stream.flush()
        draft.kept = True
        if not _would_lose_answers(path, tally, count_rows):
            draft.commit()
            _delete_useless_partials(draft.target, tally, count_rows)
        elif tally.judged or is_report:
            print_note(f"{path} is left as it was, because this run is incomplete. See {draft.path}.")
        else:
            draft.kept = False
            print_note(f"{path} is left as it was, because nothing was judged.")


def _would_lose_answers(earlier: Path, tally: Tally, count_rows: CountRows) -> bool:
    """True if the file at `earlier` is a better result than that of this run."""
    is_whole = not tally.failed and not tally.cut_short
    if is_whole or not has_content(earlier):
        return False
    if not tally.judged:
        return True
    counts = count_rows(earlier)
    if counts is None:  # What cannot be compared may well be better than a run that was cut short.
        return tally.cut_short
    # A table may simply have become shorter, while the same few rows of it are refused every time.
    has_new_failures = tally.cut_short or tally.failed > counts.failed
    return has_new_failures and counts.judged > tally.judged


def _new_partial(path: Path) -> files.Draft:
    """A draft under the first free name of `NAME.partial`, `NAME.2.partial`, and so on."""
    target = Path(os.path.realpath(path))
    for number in itertools.count(1):
        name = f"{target.name}.partial" if number == 1 else f"{target.name}.{number}.partial"
        with suppress(FileExistsError):
            draft = files.Draft(target, name)
            with suppress(OSError):  # Some file systems have no locks.
                _lock(draft.stream)
            return draft
    raise AssertionError


def _delete_useless_partials(target: Path, tally: Tally, count_rows: CountRows) -> None:
    """Delete what runs that have ended left behind, unless it may hold answers that this run lacks."""
    for partial in _partials_of(target):
        with suppress(OSError):
            # A live run holds a lock on its file, or on Windows has it open, so this skips that file.
            with partial.open(encoding="utf-8") as stream:
                _lock(stream)
            if _is_useless(partial, tally, count_rows):
                partial.unlink()
            else:
                print_note(f"{partial} is from an earlier run. It is kept, as it may have other answers.")


def _partials_of(target: Path) -> list[Path]:
    partial_name = re.compile(rf"{re.escape(target.name)}(\.\d+)?\.partial")
    return sorted(path for path in target.parent.glob("*.partial") if partial_name.fullmatch(path.name))


def _is_useless(partial: Path, tally: Tally, count_rows: CountRows) -> bool:
    if not has_content(partial):
        return True
    if tally.cut_short:  # Even a shorter file may have answers for the rows that this run missed.
        return False
    counts = count_rows(partial)
    if counts is None:
        return not tally.failed
    return counts.judged <= tally.judged


def _lock(stream: TextIO) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def printing_to(path: Path | None, tally: Tally | None = None) -> Iterator[None]:
    """Send what is printed to `path`, if there is one. If it cannot be written, it is printed after all."""
    if path is None:
        yield
        return
    with redirect_stdout(io.StringIO()) as report:
        yield
    try:
        with open_output(path, tally, is_report=True) as stream:
            stream.write(report.getvalue())
    except NotSaved:
        print(report.getvalue(), end="")
        raise
