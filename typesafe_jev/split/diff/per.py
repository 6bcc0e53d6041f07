"""The `per=` option, which takes a diff apart into files or hunks that never share a request."""

from collections.abc import Iterator
from typing import Literal, TypeAlias, get_args

from ...errors import InvalidRequestError
from . import Diff

Per: TypeAlias = Literal["file", "hunk"]


def take_apart(source: object, per: Per) -> Iterator[tuple[str, Diff]]:
    """Yield a path and a diff for each text file, or for each hunk. A series of commits may repeat a path."""
    if per not in get_args(Per):
        raise InvalidRequestError(f'per is "file" or "hunk", not {per!r}.')
    if not isinstance(source, Diff):
        raise InvalidRequestError(f"per={per!r} needs a Diff, not {type(source).__name__}.")
    for file in source.files:
        if file.binary:
            continue
        file_diff = type(source)((file,))
        if per == "file":
            yield file.path, file_diff
        else:
            for hunk_diff in _split_into_hunks(file_diff):
                yield file.path, hunk_diff


def _split_into_hunks(file_diff: Diff) -> Iterator[Diff]:
    # A file without hunks, such as a renamed one, is still a change to judge.
    if len(file_diff.files[0].hunks) < 2:
        yield file_diff
        return
    # A change of type splits into its deletion and its addition first, so this may take two rounds.
    for piece in file_diff.split():
        yield from _split_into_hunks(piece)
