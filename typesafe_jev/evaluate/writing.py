"""Writing a file so that it is either whole or as it was."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from .errors import EvaluationError


def write_whole(path: str | os.PathLike[str], pieces: Iterable[str]) -> None:
    with _draft_of(path) as (draft, target):
        draft.writelines(pieces)
        draft.close()  # Windows cannot move an open file.
        os.replace(draft.name, target)


def require_writable(path: str | os.PathLike[str]) -> None:
    with _draft_of(path):
        pass


@contextmanager
def _draft_of(path: str | os.PathLike[str]) -> Iterator[tuple[TextIO, Path]]:
    target = Path(path).resolve()  # Through a link, which replacing would otherwise cut.
    if target.exists() and not target.is_file():
        raise EvaluationError(f"Cannot write {os.fspath(path)!r}: it is not a regular file.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        # A lone surrogate becomes its escape, which JSON reads back as it was.
        with open(draft, "x", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            try:
                yield file, target
            finally:
                file.close()
                draft.unlink(missing_ok=True)
    except OSError as cause:
        raise EvaluationError(f"Cannot write {os.fspath(path)!r}: {cause.strerror}.") from None
