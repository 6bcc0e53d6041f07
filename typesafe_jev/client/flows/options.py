"""The keywords of the clients' methods."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias, TypedDict

if TYPE_CHECKING:
    from ...split.merge import Merge
    from ...split.per import Per


Progress: TypeAlias = Callable[[int, int | None], object]


class CallOptions(TypedDict, total=False):
    """Keywords that override the client's for one call."""

    model: str | None
    timeout: float | None


class BatchOptions(CallOptions, total=False):
    """The keywords of `ask_many` and `stream_many`."""

    progress: Progress | None
    """Called with how many are finished and the total, or None if the total is unknown."""


class SplitOptions(BatchOptions, total=False):
    """The keywords of `ask_split`."""

    per: "Per | None"
    """`"file"` or `"hunk"`: ask about each file or hunk of a `Diff` by itself, and fill `by_file`."""
    merge: "Merge | None"
    """`"max"`, `"min"`, `"mean"` or a function of the parts' answers; for all questions, or by key."""
    allow_partial: bool
    """Return what was judged, with the rest in `unjudged`, instead of raising `IncompleteError`."""
