"""`per=`: taking a diff apart into files or hunks that are planned apart from each other."""

from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

from ...errors import InvalidRequestError
from . import Diff

Per: TypeAlias = Literal["file", "hunk"]


def take_apart(source: object, per: Per) -> Iterator[tuple[str, Diff]]:
    """Each text file or hunk as a diff of its own, with its path. A series of commits may repeat a path."""
    if per not in get_args(Per):
        raise InvalidRequestError(f'per is "file" or "hunk", not {per!r}.')
    if not isinstance(source, Diff):
        raise InvalidRequestError(f"per={per!r} needs a Diff, not {type(source).__name__}.")
    for file in source.files:
        if not file.binary:
            alone = type(source)((file,))
            for piece in _hunks(alone) if per == "hunk" else [alone]:
                yield file.path, piece


def _hunks(one_file: Diff) -> list[Diff]:
    """A file with no hunk, such as a rename, is still a change to judge."""
    if len(one_file.files[0].hunks) < 2:
        return [one_file]
    return [hunk for piece in one_file.split() for hunk in _hunks(piece)]
