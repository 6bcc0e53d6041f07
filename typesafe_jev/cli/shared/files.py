"""A command's input and output: a named file, or the standard stream.

Every result is written through `open_output`, which never lets a worse run destroy a better one's result.

A run that is to write `out.csv` writes `out.csv.partial` first. If it judges every row, that file is renamed
to `out.csv`. If some rows failed, the answers in the two files are counted. When the earlier file is the
better one, both files are kept, and a note says so. A later run deletes a `.partial` file once that run's own
result makes it useless.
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
    """Refuse an output that is the same file as one of the inputs."""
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
"""A function that counts the rows of an earlier result. It returns None for a file that it cannot read."""


@contextmanager
def open_output(
    path: Path | None,
    tally: Tally | None = None,
    count_rows: CountRows | None = None,
    *,
    is_report: bool = False,
) -> Iterator[TextIO]:
    """Open a UTF-8 stream to `path`, or to standard output if `path` is None.

    The text is written to `NAME.partial`, so that what a killed run wrote cannot be taken for a whole result.
    When the block ends, that file replaces `path`, unless `path` holds a better result.

    Args:
        path: The file to write.
        tally: What the run has judged. It is read when the block ends. By default the run is complete.
        count_rows: Counts the answers in an earlier result, so that the two results can be compared.
        is_report: True if the output is worth keeping even when nothing was judged, because it says why.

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
            yield from _write_through_partial(
                path, tally or Tally("row"), count_rows or _cannot_count, is_report
            )
    except BrokenPipeError:
        raise
    except OSError as cause:
        raise NotSaved(files.cannot_write(path, cause)) from None


def _cannot_count(path: Path) -> None:
    return None


def _write_through_partial(
    path: Path, tally: Tally, count_rows: CountRows, is_report: bool
) -> Iterator[TextIO]:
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
        # The draft is finished. It is marked as kept now, so that an interrupt during the comparison below
        # does not delete it.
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
    is_complete = not tally.failed and not tally.cut_short
    if is_complete or not has_content(earlier):
        return False
    if not tally.judged:
        return True
    counts = count_rows(earlier)
    if counts is None:  # A file that cannot be counted may well be better than a run that was cut short.
        return tally.cut_short
    # Having fewer answers does not make this run worse by itself. The user may have shortened the table,
    # while the same few rows fail in every run.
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
    """Delete earlier runs' `.partial` files, unless they may hold answers that this run lacks."""
    for partial in _partials_of(target):
        with suppress(OSError):
            # A run that is still going holds a lock on its file, or on Windows has the file open. Locking or
            # deleting that file raises an OSError, so it is skipped.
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
    """True for a path such as `/dev/stdout` or a named pipe, which cannot be replaced by renaming."""
    return path.exists() and not path.is_file()


@contextmanager
def printing_to(path: Path | None, tally: Tally | None = None) -> Iterator[None]:
    """Send what the block prints to `path`, if there is one.

    If the file cannot be written, the text goes to standard output after all, so that it is not lost.
    """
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
